package inspect_test

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/inspect/internal/image"
	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/internal/dw"
)

// patient is a sound ELF64 file to plant one fault in.
type patient struct {
	t       *testing.T
	raw     []byte
	program *model.Program // of the sound file
}

func newPatient(t *testing.T, raw []byte) *patient {
	t.Helper()
	img, err := image.Read(raw)
	require.NoError(t, err)
	program, err := model.Load(img)
	require.NoError(t, err)
	return &patient{t, slices.Clone(raw), program}
}

func (p *patient) find(name string) *image.Section {
	i := slices.IndexFunc(p.program.Image.Sections, func(s *image.Section) bool { return s.Name == name })
	require.Positive(p.t, i, name)
	return p.program.Image.Sections[i]
}

func (p *patient) section(name string) []byte {
	s := p.find(name)
	return p.raw[s.Offset:][:s.FileSize()]
}

// header returns a section's header, and segment a segment's.
func (p *patient) header(name string) []byte {
	return p.raw[binary.LittleEndian.Uint64(p.raw[40:]):][64*p.find(name).Index:]
}

func (p *patient) segment(index int) []byte {
	return p.raw[binary.LittleEndian.Uint64(p.raw[32:]):][56*index:]
}

func (p *patient) symbol(name string) []byte {
	return p.section(".symtab")[24*slices.IndexFunc(p.program.Image.Symbols, func(s image.Symbol) bool { return s.Name == name }):]
}

// field returns an attribute of the entry at an offset, with the expression's length left out.
func (p *patient) field(offset dwarf.Offset, attr dwarf.Attr) []byte {
	u, index := p.program.FindEntry(offset)
	require.NotNil(p.t, u)
	for f := range u.Fields(u.Entries[index]) {
		if f.Attr == attr {
			whole := p.section(".debug_info")[f.Offset:][:f.Size]
			if f.Data != nil {
				return whole[len(whole)-len(f.Data):]
			}
			return whole
		}
	}
	require.Fail(p.t, "no such attribute", "%v at %#x", attr, offset)
	return nil
}

// respell changes an attribute in the abbreviation of the entry at an offset.
func (p *patient) respell(offset dwarf.Offset, attr dwarf.Attr, form dw.Form, to ...byte) {
	u, index := p.program.FindEntry(offset)
	p.replace(p.section(".debug_abbrev")[u.Entries[index].At+3:], []byte{byte(attr), byte(form)}, to)
}

func (p *patient) replace(in, old, with []byte) {
	i := bytes.Index(in, old)
	require.GreaterOrEqual(p.t, i, 0, "% x", old)
	copy(in[i:], with)
}

// expression overwrites a location, and fills the rest with DW_OP_nop.
func (p *patient) expression(offset dwarf.Offset, code ...byte) {
	field := p.field(offset, dwarf.AttrLocation)
	require.LessOrEqual(p.t, len(code), len(field))
	copy(field, append(code, bytes.Repeat([]byte{0x96}, len(field))...))
}

// rows overwrites the line program after its first DW_LNE_set_address, and ends it with filler.
func (p *patient) rows(code ...byte) {
	const setBasicBlock = 7
	first := p.program.Tables[0].Addresses[0]
	rest := p.section(".debug_line")[first.Offset+first.Size:]
	copy(rest, append(code, bytes.Repeat([]byte{setBasicBlock}, len(rest))...))
}

func put(field []byte, value uint64) { copy(field, binary.LittleEndian.AppendUint64(nil, value)) }

func setAddress(address uint64) []byte {
	return binary.LittleEndian.AppendUint64([]byte{0, 9, 2}, address)
}

// The entries of the AMD file, as llvm-dwarfdump lists them. Its code is [0x1600, 0x1c40).
const (
	atUnit, atBlend, atListed, atParameter = 0x0b, 0x2a, 0x44, 0x53
	atPointer, atInt, atKernel             = 0xa5, 0xaa, 0xd0
	atOuterCall, atInnerCall               = 0xef, 0x115
)

const (
	linked = "amdgpu/calls-gfx90a-O2-dw4/calls.hsaco"
	object = "amdgpu/calls-gfx90a-O2-dw4/calls.o"
	zebin  = "intel/v17537_two_kernels/module.zebin"
	cubin  = "nvidia/saxpy/full.cubin"
)

var (
	row         = []byte{1} // DW_LNS_copy
	advance     = []byte{2, 1}
	endSequence = []byte{0, 1, 1}
)

var plantedFaults = []struct {
	check, name, file string
	plant             func(p *patient)
}{
	{"elf-unreadable", "cut short", linked, func(p *patient) { p.raw = p.raw[:len(p.raw)-100] }},
	{"elf-overlap", "sections share bytes", linked, func(p *patient) { put(p.header(".debug_frame")[24:32], p.find(".debug_line").Offset) }},
	{"elf-section-alignment", "odd address", linked, func(p *patient) { put(p.header(".rodata")[16:24], p.find(".rodata").Addr+1) }},
	{"elf-segment", "offset and address disagree", linked, func(p *patient) { p.segment(2)[16]++ }},
	{"elf-segment", "smaller in memory", linked, func(p *patient) { put(p.segment(2)[40:48], 1) }},
	{"symbol-order", "sh_info", object, func(p *patient) { p.header(".symtab")[44] = 1 }},
	{"symbol-range", "too large", linked, func(p *patient) { put(p.symbol("calls")[16:24], 1<<20) }},
	{"symbol-range", "no such section", linked, func(p *patient) { put(p.symbol("calls")[6:8], 999) }},
	{"function-name", "another's name", linked, func(p *patient) { copy(p.field(atKernel, dwarf.AttrName), p.field(atInt, dwarf.AttrName)) }},
	{"compression", "flag without data", linked, func(p *patient) {
		p.header(".debug_str")[9] |= byte(elf.SHF_COMPRESSED >> 8)
		copy(p.section(".debug_str"), append([]byte{1, 0, 0, 0, 0, 0, 0, 0, 9, 0, 0, 0, 0, 0, 0, 0, 1}, make([]byte, 7)...))
	}},

	{"relocation-invalid", "unknown type", zebin, func(p *patient) { p.section(".rela.debug_info")[8] = 99 }},
	{"relocation-invalid", "outside the section", object, func(p *patient) { put(p.section(".rela.debug_info")[:8], 1<<20) }},
	{"relocation-invalid", "no such symbol", object, func(p *patient) { p.section(".rela.debug_info")[13] = 9 }},
	{"relocation-unknown", "in call frames", cubin, func(p *patient) { p.section(".rela.debug_frame")[8] = 99 }},
	{"relocation-missing", "offset", object, func(p *patient) { p.section(".rela.debug_info")[8] = 0 }},
	{"relocation-missing", "shared address", zebin, func(p *patient) { p.section(".rela.debug_line")[8] = 0 }},
	{"relocation-missing", "executable cubin", cubin, func(p *patient) { p.section(".rela.debug_line")[8] = 0 }},
	{"relocation-missing", "string index", "amdgpu/calls-gfx90a-O2-dw5/calls.o", func(p *patient) { p.section(".rela.debug_str_offsets")[8] = 0 }},
	{"relocation-missing", "list base", cubin, func(p *patient) { p.section(".rela.debug_loc")[8] = 0 }},
	{"relocation-target", "size", zebin, func(p *patient) { p.section(".rela.debug_line")[8] = 2 }},
	{"relocation-target", "code in strings", object, func(p *patient) { copy(p.section(".rela.debug_line")[12:16], p.section(".rela.debug_info")[36:40]) }},
	{"relocation-target", "section", object, func(p *patient) { copy(p.section(".rela.debug_info")[12:16], p.section(".rela.debug_info")[36:40]) }},

	{"unit-header", "length", linked, func(p *patient) { p.section(".debug_info")[1] += 4 }},
	{"unit-header", "version", linked, func(p *patient) { p.section(".debug_info")[4] = 9 }},
	{"unit-header", "address size", linked, func(p *patient) { p.section(".debug_info")[10] = 3 }},
	{"unit-header", "abbreviation offset", linked, func(p *patient) { p.section(".debug_info")[8] = 1 }},
	{"unit-root", "no unit", linked, func(p *patient) { p.section(".debug_abbrev")[1] = byte(dwarf.TagNamespace) }},
	{"children-unclosed", "last null lost", linked, func(p *patient) {
		p.section(".debug_info")[0]--
		p.header(".debug_info")[32]--
	}},
	{"entry-unreadable", "cut in an entry", linked, func(p *patient) {
		put(p.section(".debug_info")[:4], atBlend)
		put(p.header(".debug_info")[32:40], atBlend+4)
	}},
	{"abbreviation", "unknown code", linked, func(p *patient) { p.section(".debug_info")[atInt] = 0x7f }},
	{"abbreviation", "unknown form", linked, func(p *patient) { p.respell(atInt, dwarf.AttrName, dw.FormStrp, 3, 0x7f) }},
	{"attribute-repeated", "line twice", linked, func(p *patient) { p.respell(atBlend, dwarf.AttrDeclFile, dw.FormData1, byte(dwarf.AttrDeclLine)) }},
	{"attribute-form", "a number for a name", linked, func(p *patient) { p.respell(atInt, dwarf.AttrName, dw.FormStrp, 3, byte(dw.FormData4)) }},
	{"attribute-form", "an end with no start", linked, func(p *patient) { p.respell(atBlend, dwarf.AttrLowpc, dw.FormAddr, byte(dwarf.AttrEntrypc)) }},
	{"attribute-form", "rows with short addresses", linked, func(p *patient) {
		p.rows()
		p.replace(p.section(".debug_line"), setAddress(0x1600), slices.Concat([]byte{0, 5, 2, 0, 0x16, 0, 0}, row, endSequence))
	}},
	{"form-version", "version 4 in 3", linked, func(p *patient) { p.section(".debug_info")[4] = 3 }},
	{"string-offset", "past the end", linked, func(p *patient) { put(p.field(atInt, dwarf.AttrName), 1<<20) }},
	{"reference", "into an entry", linked, func(p *patient) { put(p.field(atPointer, dwarf.AttrType), atInt+1) }},
	{"reference", "a type as sibling", linked, func(p *patient) { p.respell(atParameter, dwarf.AttrType, dw.FormRef4, byte(dwarf.AttrSibling)) }},
	{"reference", "origin loop", linked, func(p *patient) { put(p.field(atInnerCall, dwarf.AttrAbstractOrigin), atInnerCall) }},
	{"reference", "line table", linked, func(p *patient) { put(p.field(atUnit, dwarf.AttrStmtList), 2) }},
	{"reference-kind", "function as type", linked, func(p *patient) { put(p.field(atParameter, dwarf.AttrType), atKernel) }},
	{"type-loop", "const of itself", cubin, func(p *patient) { put(p.field(0x1fb, dwarf.AttrType), 0x1fb) }},
	{"file-number", "call_file", linked, func(p *patient) { put(p.field(atInnerCall, dwarf.AttrCallFile), 9) }},
	{"inlined-call", "no line", linked, func(p *patient) { p.respell(atInnerCall, dwarf.AttrCallLine, dw.FormData1, byte(dwarf.AttrDeclLine)) }},
	{"unit-lines", "no table", linked, func(p *patient) { p.respell(atUnit, dwarf.AttrStmtList, dw.FormSecOffset, byte(dwarf.AttrMacroInfo)) }},

	{"range-reversed", "function", cubin, func(p *patient) { put(p.section(".rela.debug_info")[16:24], 0x10) }},
	{"range-outside-code", "function", linked, func(p *patient) { put(p.field(atKernel, dwarf.AttrHighpc), 0x5000) }},
	{"range-outside-code", "function that only looks discarded", linked, func(p *patient) { put(p.field(atKernel, dwarf.AttrLowpc), 0) }},
	{"function-empty", "no length", linked, func(p *patient) { put(p.field(atBlend, dwarf.AttrHighpc), 0) }},
	{"scope-empty", "no length", linked, func(p *patient) { put(p.field(atInnerCall, dwarf.AttrHighpc), 0) }},
	{"scope-outside-parent", "call", linked, func(p *patient) { put(p.field(atOuterCall, dwarf.AttrHighpc), 0x40) }},
	{"scope-outside-parent", "function", linked, func(p *patient) { put(p.field(atUnit, dwarf.AttrHighpc), 0x14) }},
	{"scope-overlap", "functions", linked, func(p *patient) { put(p.field(atBlend, dwarf.AttrLowpc), 0x1704) }},

	{"line-header", "line_range", linked, func(p *patient) { p.section(".debug_line")[14] = 0 }},
	{"line-header", "header_length short", linked, func(p *patient) { p.section(".debug_line")[6] -= 2 }},
	{"line-header", "length", linked, func(p *patient) { p.section(".debug_line")[1] += 4 }},
	{"line-header-length", "header_length long", linked, func(p *patient) { p.section(".debug_line")[6] += 11 }},
	{"line-program", "extended opcode", linked, func(p *patient) { p.rows(0, 2, 1, 0) }},
	{"sequence-unclosed", "no end", linked, func(p *patient) { p.rows(slices.Concat(row, advance, row)...) }},
	{"sequence-order", "falls", linked, func(p *patient) { p.rows(slices.Concat(advance, row, setAddress(0x1600), row, endSequence)...) }},
	{"sequence-overlap", "twice", linked, func(p *patient) {
		once := slices.Concat(row, advance, endSequence)
		p.rows(slices.Concat(once, setAddress(0x1600), once)...)
	}},
	{"row-outside-code", "ends late", linked, func(p *patient) { p.rows(slices.Concat(row, []byte{2, 0xff, 0x7f}, endSequence)...) }},
	{"row-outside-code", "all look discarded", linked, func(p *patient) { p.rows(slices.Concat(setAddress(0), row, advance, endSequence)...) }},
	{"row-outside-unit", "in padding", linked, func(p *patient) { p.rows(slices.Concat(setAddress(0x1900), row, advance, endSequence)...) }},
	{"row-alignment", "mid-instruction", linked, func(p *patient) { p.rows(slices.Concat(setAddress(0x1601), row, advance, endSequence)...) }},
	{"row-line", "negative", linked, func(p *patient) { p.rows(slices.Concat([]byte{3, 0x70}, row, advance, endSequence)...) }},
	{"file-number", "row", linked, func(p *patient) { p.rows(slices.Concat([]byte{4, 9}, row, advance, endSequence)...) }},
	{"code-without-lines", "one row only", linked, func(p *patient) { p.rows(slices.Concat(row, advance, endSequence)...) }},

	{"list-unreadable", "past the end", linked, func(p *patient) { put(p.field(atListed, dwarf.AttrLocation), 1<<20) }},
	{"range-reversed", "location", linked, func(p *patient) { put(p.section(".debug_loc")[:8], 12) }},
	{"range-outside-code", "location", linked, func(p *patient) { put(p.section(".debug_loc")[8:16], 0x108) }},
	{"location-overlap", "two registers", cubin, func(p *patient) { put(p.section(".rela.debug_loc")[40:48], 0x100) }},
	{"expression", "operand cut", linked, func(p *patient) { p.expression(atParameter, 0x0e) }},
	{"expression", "stack underflow", linked, func(p *patient) { p.expression(atParameter, 0x30, 0x22) }},
	{"expression", "branch into an operand", linked, func(p *patient) { p.expression(atParameter, 0x2f, 0xfe, 0xff) }},
	{"expression", "endless loop", linked, func(p *patient) { p.expression(atParameter, 0x2f, 0xfd, 0xff) }},
	{"expression", "operator after stack_value", cubin, func(p *patient) { p.expression(0xea, 0x30, 0x9f, 0x30) }},
	{"operator-unknown", "Intel's on AMD", linked, func(p *patient) { p.expression(atParameter, 0xed) }},
	{"register-unknown", "no such number", linked, func(p *patient) { p.expression(atParameter, 0x90, 0xff, 0x7f) }},
	{"register-unknown", "wave32 number in wave64", linked, func(p *patient) { p.expression(atParameter, 0x90, 0x85, 0x0c) }},
	{"address-space-unknown", "operator", linked, func(p *patient) { p.expression(atParameter, 0x30, 0x39, 0xe9, 2) }},
	{"address-space-unknown", "attribute", cubin, func(p *patient) { put(p.field(0xea, dwarf.AttrAddrClass), 99) }},
	{"frame-base", "kernel has none", linked, func(p *patient) { p.expression(0x129, 0x91, 0) }},
	{"pieces-size", "8 bytes of an int", linked, func(p *patient) { p.expression(atParameter, 0x90, 0x24, 0x93, 8) }},
	{"frame-unreadable", "CIE pointer", linked, func(p *patient) { p.section(".debug_frame")[0x14] = 3 }},
	{"range-outside-code", "call frame", linked, func(p *patient) { put(p.section(".debug_frame")[0x20:0x28], 1<<20) }},

	{"nvidia-producer", "none", cubin, func(p *patient) { p.respell(atUnit, dwarf.AttrProducer, dw.FormString, byte(dwarf.AttrDescription)) }},
	{"nvidia-instruction-length", "is 2", cubin, func(p *patient) { p.section(".debug_line")[10] = 2 }},
	{"intel-zebin-section", ".comment", zebin, func(p *patient) {
		p.replace(p.section(".strtab"), []byte(".misc.buildOptions"), []byte(".comment\x00"))
		put(p.header(".misc.buildOptions")[4:8], uint64(elf.SHT_PROGBITS))
	}},
	{"amd-stale-attribute", "0x3e08", linked, func(p *patient) { p.replace(p.section(".debug_abbrev"), []byte{0x97, 0x42}, []byte{0x88, 0x7c}) }},
	{"variable-type", "none", linked, func(p *patient) {
		p.respell(atParameter, dwarf.AttrType, dw.FormRef4, byte(dwarf.AttrContainingType))
	}},
	{"line-table-unused", "no unit", linked, func(p *patient) { put(p.field(atUnit, dwarf.AttrStmtList), 2) }},
	{"line-opcode-base", "10 in version 3", cubin, func(p *patient) { p.section(".debug_line")[4] = 3 }},
	{"amd-loader-section", "second null", linked, func(p *patient) { put(p.header(".comment")[4:8], 0) }},
	{"amd-loader-symbols", "stripped", linked, func(p *patient) { put(p.header(".symtab")[4:8], uint64(elf.SHT_PROGBITS)) }},
}

func TestVerifyCatchesPlantedFaults(t *testing.T) {
	for _, fault := range plantedFaults {
		t.Run(fault.check+"/"+fault.name, func(t *testing.T) {
			p := newPatient(t, corpusBytes(t, fault.file))
			require.NotContains(t, checksOf(verified(t, p.raw)), fault.check)
			fault.plant(p)
			report := verified(t, p.raw)
			assert.Contains(t, checksOf(report), fault.check, report.Findings)
			for _, f := range report.Findings {
				assert.NotEmpty(t, f.Consequence)
				assert.NotContains(t, f.Message, "%!")
			}
			exercise(t, p.raw)
		})
	}
}

func TestReadRefusesToGuessWhichKernelIsMeant(t *testing.T) {
	for _, table := range []string{".rela.debug_line", ".rela.debug_info"} {
		p := newPatient(t, corpusBytes(t, zebin))
		for relocation := range slices.Chunk(p.section(table), 24) {
			if relocation[8] == 1 { // an address
				relocation[8] = 0
			}
		}
		_, err := inspect.Read(bytes.NewReader(p.raw))
		assert.ErrorContains(t, err, "kernels share an address", table)
	}
}
