package bench

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/spirv"
	"github.com/dwarfgen/dwarfgen/target"
)

// Opcodes of SPIR-V.
const (
	opString            = 7
	opLine              = 8
	opExtInstImport     = 11
	opExtInst           = 12
	opMemoryModel       = 14
	opTypeVoid          = 19
	opTypeBool          = 20
	opTypeInt           = 21
	opTypeFunction      = 33
	opConstant          = 43
	opFunction          = 54
	opFunctionEnd       = 56
	opIAdd              = 128
	opIEqual            = 170
	opLabel             = 248
	opBranch            = 249
	opBranchConditional = 250
	opReturn            = 253
)

// Instructions of OpenCL.DebugInfo.100.
const (
	debugInfoNone        = 0
	debugCompilationUnit = 1
	debugTypeBasic       = 2
	debugTypeFunction    = 8
	debugTypeComposite   = 10
	debugTypeMember      = 11
	debugFunction        = 20
	debugScope           = 23
	debugInlinedAt       = 25
	debugLocalVariable   = 26
	debugValue           = 29
	debugExpression      = 31
	debugSource          = 35
)

// shader is a generated SPIR-V module, and what a back end knows of it.
type shader struct {
	words   []uint32
	bound   uint32
	kernels []shaderKernel

	// Ids that every function uses.
	set, void, boolean, integer, signature, zero, bits               uint32
	file, source, unit, debugInteger, debugSignature, noOps, inlined uint32
}

type shaderKernel struct {
	name     string
	function spirv.ID
	values   []shaderValue // an instruction of machine code each
}

type shaderValue struct {
	word spirv.Word
	id   spirv.ID
	life int // in instructions
}

// step is what a basic block does: it gives a variable a new value.
type step struct {
	variable uint32
	scope    []uint32 // operands of DebugScope
}

func (s *shader) op(opcode uint32, operands ...uint32) {
	s.words = append(append(s.words, uint32(1+len(operands))<<16|opcode), operands...)
}

func (s *shader) newID() uint32 {
	s.bound++
	return s.bound - 1
}

// define adds an instruction whose first operand is a new id.
func (s *shader) define(opcode uint32, operands ...uint32) uint32 {
	id := s.newID()
	s.op(opcode, append([]uint32{id}, operands...)...)
	return id
}

// value adds an instruction whose result has a type.
func (s *shader) value(opcode, resultType uint32, operands ...uint32) uint32 {
	id := s.newID()
	s.op(opcode, append([]uint32{resultType, id}, operands...)...)
	return id
}

func (s *shader) debug(instruction uint32, operands ...uint32) uint32 {
	return s.value(opExtInst, s.void, append([]uint32{s.set, instruction}, operands...)...)
}

func (s *shader) text(opcode uint32, text string) uint32 {
	words := make([]uint32, len(text)/4+1)
	for i, c := range []byte(text) {
		words[i/4] |= uint32(c) << (8 * (i % 4))
	}
	return s.define(opcode, words...)
}

func newShader() *shader {
	const magic, version, physical64, openCL, openCLC, signed = 0x07230203, 0x10000, 2, 2, 3, 4
	s := &shader{words: []uint32{magic, version, 0, 0, 0}, bound: 1}
	s.set = s.text(opExtInstImport, "OpenCL.DebugInfo.100")
	s.op(opMemoryModel, physical64, openCL)
	s.file = s.text(opString, "k.cl")
	s.void, s.boolean, s.integer = s.define(opTypeVoid), s.define(opTypeBool), s.define(opTypeInt, 32, 0)
	s.signature = s.define(opTypeFunction, s.void)
	s.zero, s.bits = s.value(opConstant, s.integer, 0), s.value(opConstant, s.integer, 32)
	s.source = s.debug(debugSource, s.file)
	s.unit = s.debug(debugCompilationUnit, version, 4, s.source, openCLC)
	s.debugInteger = s.debug(debugTypeBasic, s.text(opString, "int"), s.bits, signed)
	s.debugSignature = s.debug(debugTypeFunction, 0, s.void)
	s.noOps = s.debug(debugExpression)
	s.inlined = s.describeFunction("helper", s.debug(debugInfoNone))
	return s
}

func (s *shader) describeFunction(name string, function uint32) uint32 {
	const isDefinition = 8
	id := s.text(opString, name)
	return s.debug(debugFunction, id, s.debugSignature, s.source, 1, 1, s.unit, id, isDefinition, 1, function)
}

func (s *shader) variable(i int, debugType, scope uint32) uint32 {
	return s.debug(debugLocalVariable, s.text(opString, fmt.Sprint("v", i)), debugType, s.source, uint32(1+i), 1, scope, 0)
}

// structure returns a new type of one member, whose parent is the id after its own.
func (s *shader) structure(i int) uint32 {
	const structureTag = 1
	name := s.text(opString, fmt.Sprint("s", i))
	member := s.debug(debugTypeMember, name, s.debugInteger, s.source, 1, 1, s.bound+1, s.zero, s.bits, 0)
	return s.debug(debugTypeComposite, name, structureTag, s.source, 1, 1, s.unit, name, s.bits, 0, member)
}

// kernel adds a function of n basic blocks, every other of which may be skipped.
func (s *shader) kernel(name string, n int, describe func(i int, function uint32) step) {
	k := shaderKernel{name: name, function: spirv.ID(s.newID())}
	function := s.describeFunction(name, uint32(k.function))
	steps, labels := make([]step, n), make([]uint32, n+1)
	for i := range steps {
		steps[i], labels[i] = describe(i, function), s.newID()
	}
	labels[n] = s.newID()
	s.op(opFunction, s.void, uint32(k.function), 0, s.signature)
	for i, step := range steps {
		s.op(opLabel, labels[i])
		s.debug(debugScope, step.scope...)
		s.op(opLine, s.file, uint32(2+i), 1)
		word := spirv.Word(len(s.words))
		sum := s.value(opIAdd, s.integer, s.zero, s.bits)
		k.values = append(k.values, shaderValue{word, spirv.ID(sum), 2})
		s.debug(debugValue, step.variable, sum, s.noOps)
		if i%2 == 0 && i+2 <= n {
			s.op(opBranchConditional, s.value(opIEqual, s.boolean, sum, s.zero), labels[i+1], labels[i+2])
		} else {
			s.op(opBranch, labels[i+1])
		}
	}
	s.op(opLabel, labels[n])
	s.op(opReturn)
	s.op(opFunctionEnd)
	s.kernels = append(s.kernels, k)
}

// newVariable is a step with a variable of its own.
func (s *shader) newVariable(i int, function uint32) step {
	return step{s.variable(i, s.debugInteger, function), []uint32{function}}
}

func shaderKernels(s *shader, n int) {
	for _, name := range numbered("k%d", n) {
		s.kernel(name, 4, s.newVariable)
	}
}

func shaderVariables(s *shader, n int) { s.kernel("k", n, s.newVariable) }

// shaderLongLives keeps every variable in its register until the kernel ends.
func shaderLongLives(s *shader, n int) {
	shaderVariables(s, n)
	for i := range n {
		s.kernels[0].values[i].life = n - i
	}
}

// shaderValues gives one variable many values.
func shaderValues(s *shader, n int) {
	var only step
	s.kernel("k", n, func(i int, function uint32) step {
		if i == 0 {
			only = s.newVariable(i, function)
		}
		return only
	})
}

func shaderTypes(s *shader, n int) {
	s.kernel("k", n, func(i int, function uint32) step {
		return step{s.variable(i, s.structure(i), function), []uint32{function}}
	})
}

func shaderCalls(s *shader, n int) {
	v := s.variable(0, s.debugInteger, s.inlined)
	s.kernel("k", n, func(i int, function uint32) step {
		return step{v, []uint32{s.inlined, s.debug(debugInlinedAt, uint32(2+i), function)}}
	})
}

// imported makes a growth of a function that fills a SPIR-V module.
func imported(fill func(*shader, int)) preparer {
	return func(t target.Target, n int) func() error {
		const boundWord = 3
		s := newShader()
		fill(s, n)
		s.words[boundWord] = s.bound
		var module []byte
		for _, word := range s.words {
			module = binary.LittleEndian.AppendUint32(module, word)
		}
		code, kernels := make([]byte, offset(n+smallKernel)), s.kernels
		return func() error { return compile(t, module, kernels, code) }
	}
}

// compile acts as a back end that keeps each value in a register.
func compile(t target.Target, module []byte, kernels []shaderKernel, code []byte) error {
	parsed, err := spirv.Parse(module)
	if err != nil {
		return err
	}
	m := dwarfgen.New(t, parsed.Options()...)
	importer, err := parsed.Import(m)
	if err != nil {
		return err
	}
	for _, k := range kernels {
		c := importer.Kernel(k.name, k.function, code[:offset(len(k.values)+2)])
		setLanes(t, c.Kernel())
		for i, v := range k.values {
			c.At(offset(i), v.word)
			c.Bind(v.id, offset(i+1), offset(i+1+v.life), register(t, i))
		}
	}
	if err := importer.Finish(); err != nil {
		return err
	}
	if warnings := importer.Warnings(); len(warnings) > 0 {
		return warnings[0] // some of the work was skipped
	}
	return m.WriteELF(io.Discard)
}
