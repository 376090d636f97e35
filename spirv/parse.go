package spirv

import (
	"bytes"
	"encoding/binary"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
)

// MaxSize is the size in bytes of the largest module that [Parse] takes.
const MaxSize = 256 << 20

const (
	maxInstructions = 1 << 24
	magic           = 0x07230203
	headerWords     = 5
)

// Parse splits a SPIR-V binary of either byte order into its instructions. The
// module keeps data and does not copy it. Every error is an [*Error].
func Parse(data []byte) (*Module, error) {
	words, err := toWords(data)
	if err != nil {
		return nil, err
	}
	count, err := countInstructions(words)
	if err != nil {
		return nil, err
	}
	r := parser{sets: map[ID]dialect{}, guessed: map[ID]bool{}, open: -1, Module: &Module{
		data: data, generator: words[2] >> 16, pointerSize: 8,
		instructions: make([]instruction, 0, count), definitions: idTable{make([]int32, 2*count), map[ID]int32{}},
		names: map[subject]string{}, decorations: map[decorated]uint32{},
	}}
	for at := headerWords; at < len(words); {
		end := at + int(words[at]>>16)
		if err := r.add(instruction{word: Word(at), op: opcode(words[at] & 0xffff), args: words[at+1 : end]}); err != nil {
			return nil, err
		}
		at = end
	}
	if r.open >= 0 {
		return nil, errorf(&r.instructions[r.open], ErrMalformed, "the module ends inside this function")
	}
	r.describeOrigin()
	return r.Module, nil
}

func toWords(data []byte) ([]uint32, error) {
	var order binary.ByteOrder
	switch {
	case len(data) > MaxSize:
		return nil, errorf(none, dwarfgen.ErrLimit, "the module is larger than the limit of %d MiB", MaxSize>>20)
	case len(data) >= 4 && binary.LittleEndian.Uint32(data) == magic:
		order = binary.LittleEndian
	case len(data) >= 4 && binary.BigEndian.Uint32(data) == magic:
		order = binary.BigEndian
	case isAssembly(data):
		return nil, errorf(none, ErrAssembly, "this is SPIR-V assembly text: assemble it with `spirv-as --preserve-numeric-ids FILE -o module.spv`")
	default:
		return nil, errorf(none, ErrMalformed, "not a SPIR-V module: it does not start with the magic number %#08x", magic)
	}
	words := make([]uint32, len(data)/4)
	if len(words) < headerWords || len(data)%4 != 0 {
		return nil, errorf(none, ErrMalformed, "the module is cut short at word %d, after %d bytes", len(words), len(data))
	}
	for i := range words {
		words[i] = order.Uint32(data[4*i:])
	}
	return words, nil
}

func isAssembly(data []byte) bool {
	head := data[:min(len(data), 64<<10)]
	return bytes.IndexByte(head, 0) < 0 &&
		(bytes.Contains(head, []byte("OpCapability")) || bytes.Contains(head, []byte("OpMemoryModel")) || bytes.Contains(head, []byte("; SPIR-V")))
}

// countInstructions checks that the word counts tile the module.
func countInstructions(words []uint32) (int, error) {
	count := 0
	for at := headerWords; at < len(words); count++ {
		size, in := int(words[at]>>16), instruction{word: Word(at)}
		switch {
		case size == 0:
			return 0, errorf(&in, ErrMalformed, "opcode %d has a word count of 0", words[at])
		case size > len(words)-at:
			return 0, errorf(&in, ErrMalformed, "opcode %d has %d words, but only %d are left", words[at]&0xffff, size, len(words)-at)
		case count == maxInstructions:
			return 0, errorf(&in, dwarfgen.ErrLimit, "the module has more instructions than the limit of %d", maxInstructions)
		}
		at += size
	}
	return count, nil
}

type parser struct {
	*Module
	sets    map[ID]dialect
	guessed map[ID]bool // types that an unknown opcode seems to define
	open    int         // the OpFunction that has not ended, or -1
}

func (r *parser) add(in instruction) error {
	if err := r.takeResult(&in); err != nil {
		return err
	}
	index := len(r.instructions)
	switch in.op {
	case opExtInstImport:
		r.sets[in.id] = dialectOf(in.text(0))
	case opExtInst, opExtInstForwardRefs:
		if err := r.decodeExtended(&in); err != nil {
			return err
		}
	case opMemoryModel:
		const physical32, openCLModel = 1, 2
		if in.arg(0) == physical32 {
			r.pointerSize = 4
		}
		r.isOpenCL = in.arg(1) == openCLModel
	case opEntryPoint:
		r.entryPoints = append(r.entryPoints, EntryPoint{in.text(2), ID(in.arg(1))})
	case opName:
		r.names[subject{id: ID(in.arg(0))}] = in.text(1)
	case opMemberName:
		r.names[subject{ID(in.arg(0)), int(in.arg(1)) + 1}] = in.text(2)
	case opDecorate:
		r.decorations[decorated{subject{id: ID(in.arg(0))}, decoration(in.arg(1))}] = in.arg(2)
	case opMemberDecorate:
		r.decorations[decorated{subject{ID(in.arg(0)), int(in.arg(1)) + 1}, decoration(in.arg(2))}] = in.arg(3)
	case opGroupDecorate:
		for i := 1; i < len(in.args); i++ {
			r.copyDecorations(ID(in.arg(0)), subject{id: ID(in.arg(i))})
		}
	case opGroupMemberDecorate:
		for i := 1; i+1 < len(in.args); i += 2 {
			r.copyDecorations(ID(in.arg(0)), subject{ID(in.arg(i)), int(in.arg(i+1)) + 1})
		}
	case opFunction:
		if r.open >= 0 {
			return errorf(&in, ErrMalformed, "the function starts inside function %d", r.instructions[r.open].id)
		}
		r.open = index
	case opFunctionEnd:
		if r.open < 0 {
			return errorf(&in, ErrMalformed, "OpFunctionEnd ends no function")
		}
		r.functions, r.open = append(r.functions, extent{r.open, index}), -1
	}
	r.instructions = append(r.instructions, in)
	return nil
}

func (r *parser) copyDecorations(group ID, to subject) {
	for _, d := range []decoration{decorationRowMajor, decorationArrayStride, decorationMatrixStride, decorationOffset} {
		if value, ok := r.decorations[decorated{subject{id: group}, d}]; ok {
			r.decorations[decorated{to, d}] = value
		}
	}
}

// resultWords returns how many operands are the result type and id: 0, 1 (an id
// alone) or 2. An opcode that we do not know is judged by its first operand, so
// that no grammar is needed, nor one as new as the producer's.
func (r *parser) resultWords(in *instruction) (n int, certain bool) {
	switch op := in.op; op {
	case opString, opExtInstImport, opLabel, opTypeUntypedPointer:
		return 1, true
	case opUndef, opExtInst, opExtInstForwardRefs, opFunction, opFunctionParameter, opFunctionCall, opVariable, opUntypedVariable, opReplicate, opSpecReplicate:
		return 2, true
	case opSourceContinued, opSource, opSourceExtension, opName, opMemberName, opLine, opExtension, opMemoryModel,
		opEntryPoint, opExecutionMode, opCapability, opTypeForwardPointer, opDecorate, opMemberDecorate, opGroupDecorate,
		opGroupMemberDecorate, opModuleProcessed, opExecutionModeID, opDecorateID, opDecorateString, opMemberDecorateString, opLoopControl:
		return 0, true
	default:
		switch {
		case op >= opTypeVoid && op <= opTypePipe:
			return 1, true
		case op >= opConstantTrue && op <= opSpecConstantOp:
			return 2, true
		case len(in.args) >= 2 && r.peek(in, 0).isType:
			return 2, false
		case len(in.args) >= 1 && r.open < 0:
			return 1, false
		}
		return 0, false
	}
}

func (r *parser) takeResult(in *instruction) error {
	n, certain := r.resultWords(in)
	if n == 0 {
		return nil
	}
	if len(in.args) < n || in.args[n-1] == 0 && certain {
		return errorf(in, ErrMalformed, "opcode %d has no result id", in.op)
	}
	id := ID(in.args[n-1])
	earlier := r.definition(id)
	if !certain && (earlier != none || id == 0) {
		return nil
	}
	if n == 2 {
		in.typ = ID(in.args[0])
	}
	in.id, in.args = id, in.args[n:]
	in.isType = n == 1 && in.op != opString && in.op != opExtInstImport && in.op != opLabel
	if earlier != none && !r.guessed[id] {
		return errorf(in, ErrMalformed, "the id is already defined at word %d", earlier.word)
	}
	if r.open < 0 && !certain {
		r.guessed[id] = true
	}
	r.definitions.set(id, int32(len(r.instructions)+1))
	return nil
}

func dialectOf(name string) dialect {
	if name == "OpenCL.DebugInfo.100" || name == "SPIRV.debug" {
		return openCL
	}
	suffix, ok := strings.CutPrefix(name, "NonSemantic.Shader.DebugInfo.")
	switch version, err := strconv.Atoi(suffix); {
	case !ok || err != nil || version < 100:
		return notDebug
	case version/100 == 2:
		return translator200
	}
	return shader
}

// decodeExtended gives an instruction of a debug set its own opcode.
func (r *parser) decodeExtended(in *instruction) error {
	if len(in.args) < 2 {
		return errorf(in, ErrMalformed, "OpExtInst has no set or no instruction number")
	}
	set, known := r.sets[ID(in.args[0])]
	if !known {
		return errorf(in, ErrMalformed, "id %d is not an imported instruction set", in.args[0])
	}
	if in.dialect = set; set == notDebug {
		return nil
	}
	number := in.args[1]
	op := debugBase + opcode(min(number, 0xffff))
	fewest, known := fewestOperands[op]
	switch {
	case !known || set == openCL && op > debugModuleIntel || set == shader && op >= debugModule:
		in.op, in.args = debugUnknown, in.args[1:2]
	case len(in.args)-2 < fewest:
		in.op, in.args = debugUnknown, []uint32{number, uint32(fewest)}
	default:
		in.op, in.args = op, in.args[2:]
	}
	return nil
}
