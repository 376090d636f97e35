package spirv

import (
	"encoding/binary"
	"fmt"
	"slices"
)

// assembler writes modules word by word, in shapes that no tool at hand produces.
type assembler struct {
	head, body []uint32 // strings and constants go to head whenever they are first named
	last       ID
	dialect    dialect
	constants  map[uint32]ID

	set, void, uint, float ID // core
	source, unit, none     ID
	intType, empty         ID // debug: a signed int, and the empty expression
}

// num is a number that the dialect writes as a literal or as a constant; size is always a constant.
type (
	num  uint32
	size uint32
	lit  string // a literal string; a plain string becomes an OpString
)

const (
	openCLSet = "OpenCL.DebugInfo.100"
	shaderSet = "NonSemantic.Shader.DebugInfo.100"
	set200    = "NonSemantic.Shader.DebugInfo.200"
)

func newAssembler(set string) *assembler {
	a := &assembler{dialect: dialectOf(set), constants: map[uint32]ID{}}
	a.set = a.def(opExtInstImport, lit(set))
	if a.dialect == openCL {
		a.op(opMemoryModel, 2, 2)
	}
	a.void, a.uint, a.float = a.def(opTypeVoid), a.def(opTypeInt, 32, 0), a.def(opTypeFloat, 32)
	a.head, a.body = a.body, nil
	a.none = a.debug(debugNone)
	a.source = a.debug(debugSource, "k.cl")
	a.unit = a.debug(debugUnit, num(1), num(4), a.source, num(languageOpenCLC))
	a.intType, a.empty = a.basic("int", 32, encodingSigned), a.debug(debugExpression)
	return a
}

func (a *assembler) id() ID { a.last++; return a.last }

func (a *assembler) encode(op opcode, operands ...any) []uint32 {
	words := []uint32{0}
	for _, operand := range operands {
		switch v := operand.(type) {
		case int:
			words = append(words, uint32(v))
		case uint32:
			words = append(words, v)
		case ID:
			words = append(words, uint32(v))
		case size:
			words = append(words, uint32(a.constant(uint32(v))))
		case num:
			if a.dialect != openCL {
				v = num(a.constant(uint32(v)))
			}
			words = append(words, uint32(v))
		case string:
			id := a.id()
			a.head, words = append(a.head, a.encode(opString, id, lit(v))...), append(words, uint32(id))
		case lit:
			for chunk := range slices.Chunk(append([]byte(v), make([]byte, 4-len(v)%4)...), 4) {
				words = append(words, binary.LittleEndian.Uint32(chunk))
			}
		default:
			panic(fmt.Sprintf("operand of type %T", v))
		}
	}
	words[0] = uint32(len(words))<<16 | uint32(op)
	return words
}

func (a *assembler) constant(value uint32) ID {
	if a.constants[value] == 0 {
		a.constants[value] = a.id()
		a.head = append(a.head, a.encode(opConstant, a.uint, a.constants[value], value)...)
	}
	return a.constants[value]
}

func (a *assembler) op(op opcode, operands ...any) {
	a.body = append(a.body, a.encode(op, operands...)...)
}

// def adds an instruction that has a result id and no type.
func (a *assembler) def(op opcode, operands ...any) ID {
	id := a.id()
	a.op(op, append([]any{id}, operands...)...)
	return id
}

func (a *assembler) value(op opcode, typ ID, operands ...any) ID {
	id := a.id()
	a.op(op, append([]any{typ, id}, operands...)...)
	return id
}

// work adds an instruction that executes.
func (a *assembler) work() ID {
	const opIAdd = 128
	return a.value(opIAdd, a.uint, size(1), size(1))
}

func (a *assembler) debug(op opcode, operands ...any) ID { return a.debugAs(a.id(), op, operands...) }

func (a *assembler) debugAs(id ID, op opcode, operands ...any) ID {
	a.op(opExtInst, append([]any{a.void, id, a.set, uint32(op - debugBase)}, operands...)...)
	return id
}

func (a *assembler) basic(name string, bits size, encoding num) ID {
	return a.debug(debugBasic, name, bits, encoding)
}

func (a *assembler) member(name string, typ ID, offset, bits size, flags num) ID {
	operands := []any{name, typ, a.source, num(1), num(0), a.none, offset, bits, flags}
	if a.dialect != openCL {
		operands = slices.Delete(operands, 5, 6)
	}
	return a.debug(debugMember, operands...)
}

func (a *assembler) structAs(id ID, name string, bits size, members ...any) ID {
	return a.debugAs(id, debugComposite, append([]any{name, num(1), a.source, num(1), num(0), a.unit, a.none, bits, num(0)}, members...)...)
}

func (a *assembler) structure(name string, bits size, members ...any) ID {
	return a.structAs(a.id(), name, bits, members...)
}

func (a *assembler) function(name string, line num, parent ID) ID {
	return a.debug(debugFunction, name, a.none, a.source, line, num(0), parent, a.none, num(0), line)
}

func (a *assembler) block(line num, parent ID) ID {
	return a.debug(debugBlock, a.source, line, num(0), parent)
}

func (a *assembler) local(name string, typ, scope ID, parameter ...any) ID {
	return a.debug(debugLocal, append([]any{name, typ, a.source, num(2), num(0), scope, num(flagLocal)}, parameter...)...)
}

func (a *assembler) global(name string, typ, value ID) ID {
	return a.debug(debugGlobal, name, typ, a.source, num(1), num(0), a.unit, a.none, value, num(0))
}

func (a *assembler) variable(core ID, class int) ID {
	return a.value(opVariable, a.def(opTypePointer, class, core), class)
}

func (a *assembler) expression(operations ...[]any) ID {
	var ids []any
	for _, operands := range operations {
		ids = append(ids, a.debug(debugOperation, operands...))
	}
	return a.debug(debugExpression, ids...)
}

// begin starts a function's code, which the scope ties to its description.
func (a *assembler) begin(described ID) ID {
	id := a.value(opFunction, a.void, 0, 0)
	a.def(opLabel)
	a.debug(debugScope, described)
	return id
}

func (a *assembler) line(line int) {
	if a.dialect == openCL {
		a.op(opLine, "k.cl", line, 0)
		return
	}
	a.debug(debugLine, a.source, num(line), num(line), num(0), num(0))
}

func (a *assembler) end() {
	const opReturn = 253
	a.op(opReturn)
	a.op(opFunctionEnd)
}

func (a *assembler) bytes() []byte {
	var data []byte
	for _, w := range slices.Concat([]uint32{magic, 0x10000, 0, 0, 0}, a.head, a.body) { // the bound is not to be trusted
		data = binary.LittleEndian.AppendUint32(data, w)
	}
	return data
}
