package spirv

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
)

// ID is a result id. No result has id 0.
type ID uint32

// Word names an instruction by its offset, in 32-bit words, from the start of
// the module. The first instruction is at word 5, so 0 means none.
type Word uint32

// Module is a parsed SPIR-V binary. It never changes, so goroutines may share it.
type Module struct {
	data         []byte
	generator    uint32
	instructions []instruction
	definitions  idTable
	names        map[subject]string
	decorations  map[decorated]uint32
	functions    []extent
	entryPoints  []EntryPoint

	pointerSize int
	isOpenCL    bool   // by its memory model
	language    uint32 // SPIR-V's number
	producer    string
	directory   string
}

// EntryPoint is what OpEntryPoint declares.
type EntryPoint struct {
	Name     string
	Function ID
}

// instruction is decoded as far as its result. Its args are the operands after
// that, or for a debug instruction those after its number.
type instruction struct {
	word    Word
	op      opcode
	id, typ ID
	dialect dialect
	isType  bool
	args    []uint32
}

// idTable gives each id the number, from 1, of its instruction. Ids are mostly
// dense, but nothing bounds them, and the header's bound may be wrong.
type idTable struct {
	low  []int32
	high map[ID]int32
}

func (t *idTable) get(id ID) int32 {
	if uint64(id) < uint64(len(t.low)) {
		return t.low[id]
	}
	return t.high[id]
}

func (t *idTable) set(id ID, n int32) {
	if uint64(id) < uint64(len(t.low)) {
		t.low[id] = n
	} else {
		t.high[id] = n
	}
}

// extent is the indexes of an OpFunction and its OpFunctionEnd.
type extent struct{ first, last int }

// subject is an id, or a member of the struct with that id.
type subject struct {
	id     ID
	member int // from 1; 0 for the id itself
}

type decorated struct {
	subject
	decoration decoration
}

// none stands for DebugInfoNone, an absent operand, and whatever cannot be read.
var none = &instruction{op: debugNone}

// arg returns operand i, or 0 if there are too few.
func (in *instruction) arg(i int) uint32 {
	if i < len(in.args) {
		return in.args[i]
	}
	return 0
}

// text returns the literal string that starts at operand i.
func (in *instruction) text(i int) string {
	words := in.args[min(i, len(in.args)):]
	b := make([]byte, 0, 4*len(words))
	for _, w := range words {
		b = binary.LittleEndian.AppendUint32(b, w)
	}
	if end := slices.Index(b, 0); end >= 0 {
		b = b[:end]
	}
	return string(b)
}

// definition returns the instruction whose result is id, or none.
func (p *Module) definition(id ID) *instruction {
	if n := p.definitions.get(id); n != 0 {
		return &p.instructions[n-1]
	}
	return none
}

// peek returns what operand i names, or none, and never complains.
func (p *Module) peek(in *instruction, i int) *instruction { return p.definition(ID(in.arg(i))) }

// pointee returns the type of the memory that a value points to, or none.
func (p *Module) pointee(value *instruction) *instruction {
	if value.op == opUntypedVariable {
		return p.peek(value, 1)
	}
	if t := p.definition(value.typ); t.op == opTypePointer {
		return p.peek(t, 1)
	}
	return none
}

func (p *Module) name(in *instruction) string { return p.names[subject{id: in.id}] }

// EntryPoints returns the module's entry points, in order.
func (p *Module) EntryPoints() []EntryPoint { return slices.Clone(p.entryPoints) }

// Options returns what the module says of its language, producer, working
// directory and 32-bit addressing, for [dwarfgen.New]. Put the compiler's own options after them.
func (p *Module) Options() []dwarfgen.Option {
	options := []dwarfgen.Option{dwarfgen.SourceLanguage(p.sourceLanguage())}
	if p.pointerSize == 4 {
		options = append(options, dwarfgen.AddressSize(4))
	}
	if p.producer != "" {
		options = append(options, dwarfgen.Producer(p.producer))
	}
	if p.directory != "" {
		options = append(options, dwarfgen.Directory(p.directory))
	}
	return options
}

// Source languages. Those from 200 on are the LLVM translator's.
const (
	languageESSL           = 1
	languageGLSL           = 2
	languageOpenCLC        = 3
	languageOpenCLCpp      = 4
	languageHLSL           = 5
	languageCppForOpenCL   = 6
	languageSYCL           = 7
	languageSlang          = 11
	languageRust           = 13
	languagePython         = 200
	languageJulia          = 201
	languageTranslatorRust = 202
	languageFirstFortran   = 204
	languageLastFortran    = 209
	languageFirstPlainCpp  = 214
	languageLastPlainCpp   = 219
)

// sourceLanguage picks, for the shading languages, which DWARF has no code for,
// the one whose expressions are nearest.
func (p *Module) sourceLanguage() dwarfgen.Language {
	switch p.language {
	case languageOpenCLC:
		return dwarfgen.OpenCL
	case languageOpenCLCpp, languageCppForOpenCL, languageSYCL, languageHLSL, languageSlang:
		return dwarfgen.CPlusPlus
	case languagePython:
		return dwarfgen.Python
	case languageJulia:
		return dwarfgen.Julia
	case languageRust, languageTranslatorRust:
		return dwarfgen.Rust
	}
	switch l := p.language; {
	case l >= languageFirstFortran && l <= languageLastFortran:
		return dwarfgen.Fortran
	case l >= languageFirstPlainCpp && l <= languageLastPlainCpp:
		return dwarfgen.CPlusPlus
	}
	return dwarfgen.C
}

// mainUnit returns the unit of the first DebugEntryPoint, or else the first unit,
// or none. Slang makes a unit of each file that is included.
func (p *Module) mainUnit() *instruction {
	first := none
	for i := range p.instructions {
		switch in := &p.instructions[i]; {
		case in.op == debugEntryPoint && p.peek(in, 1).op == debugUnit:
			return p.peek(in, 1)
		case in.op == debugUnit && first == none:
			first = in
		}
	}
	return first
}

// describeOrigin finds the language, producer and directory. The main unit's
// word outweighs that of OpSource.
func (p *Module) describeOrigin() {
	unit := p.mainUnit()
	for i := range p.instructions {
		switch in := &p.instructions[i]; {
		case in.op == opSource && p.language == 0:
			p.language = in.arg(0)
		case in.op == opModuleProcessed && p.producer == "":
			if producer, ok := strings.CutPrefix(in.text(0), "Debug info producer: "); ok {
				p.producer = producer
			}
		case in == unit:
			language := in.arg(3)
			if in.dialect != openCL {
				language = p.peek(in, 3).arg(0)
			}
			if language != 0 {
				p.language = language
			}
			if in.dialect == translator200 {
				setOnce(&p.producer, p.peek(in, 4))
			}
		case in.op == debugEntryPoint:
			setOnce(&p.producer, p.peek(in, 2))
			setOnce(&p.directory, p.peek(in, 4))
		}
	}
}

func setOnce(s *string, from *instruction) {
	if *s == "" && from.op == opString {
		*s = from.text(0)
	}
}
