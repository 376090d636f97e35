package elfpack

import (
	"debug/elf"
	"fmt"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/arch"
)

// sectionCompactRelocations is LLVM's SHT_CREL, which is copied but not read.
const sectionCompactRelocations elf.SectionType = 0x40000014

// relocation is an entry of a REL or RELA section.
type relocation struct {
	offset      uint64
	symbol, typ uint32
	addend      uint64 // two's complement; 0 in REL
}

func (s *section) isRelocations() bool {
	return s.typ == elf.SHT_REL || s.typ == elf.SHT_RELA || s.typ == sectionCompactRelocations
}

func (e encoding) relocationSize(typ elf.SectionType) uint64 {
	if typ == elf.SHT_RELA {
		return 3 * e.wordSize()
	}
	return 2 * e.wordSize()
}

func (r *relocation) code(c *coder, typ elf.SectionType) {
	typeBits := c.byClass(8, 32)
	info := uint64(r.symbol)<<typeBits | uint64(r.typ)
	c.word(&r.offset, &info)
	r.symbol, r.typ = uint32(info>>typeBits), uint32(info&(1<<typeBits-1))
	if typ == elf.SHT_RELA {
		c.word(&r.addend)
		r.addend = signExtend(r.addend, c.wordSize())
	}
}

func signExtend(v, size uint64) uint64 {
	unused := 64 - 8*size
	return uint64(int64(v<<unused) >> unused)
}

func (f *File) relocations(s *section) ([]relocation, error) {
	if s.typ == sectionCompactRelocations {
		return nil, fmt.Errorf("cannot read section %q: its relocations are of type SHT_CREL", s.name)
	}
	records, count, err := f.records(s, f.relocationSize(s.typ))
	if err != nil {
		return nil, err
	}
	list := make([]relocation, count)
	for i := range list {
		list[i].code(records, s.typ)
	}
	return list, nil
}

func (f *File) setRelocations(s *section, list []relocation) {
	data := make([]byte, uint64(len(list))*f.relocationSize(s.typ))
	records := f.writer(data)
	for _, r := range list {
		r.code(records, s.typ)
	}
	s.setData(data)
}

func (f *File) editRelocations(s *section, edit func(*relocation) error) error {
	list, err := f.relocations(s)
	if err != nil {
		return err
	}
	for i := range list {
		if err := edit(&list[i]); err != nil {
			return err
		}
	}
	f.setRelocations(s, list)
	return nil
}

// A fixup is a relocation that is understood and checked against its section.
type fixup struct {
	arch.RelocationType
	offset uint64
	field  []byte // within the section's contents
	symbol *symbol
	home   int // the section whose address the symbol moves with; 0 for none
	addend uint64
}

// eachFixup visits the relocations in section list, which apply to contents.
// It leaves out those that change nothing and those that are the driver's.
func (f *File) eachFixup(list *section, contents []byte, visit func(fixup) error) error {
	entries, err := f.relocations(list)
	if err != nil || len(entries) == 0 {
		return err
	}
	t, err := f.symbolTable(elf.SHT_SYMTAB)
	if err != nil {
		return err
	}
	if t.index == 0 || list.link != uint32(t.index) {
		return malformedf("section %q does not refer to the symbol table", list.name)
	}
	c := f.container()
	for _, r := range entries {
		if uint64(r.symbol) >= uint64(len(t.symbols)) {
			return malformedf("section %q refers to symbol %d, which does not exist", list.name, r.symbol)
		}
		x := fixup{offset: r.offset, symbol: &t.symbols[r.symbol], addend: r.addend}
		var known bool
		x.RelocationType, known = c.Relocation(r.typ)
		if known && x.Size == 0 || x.symbol.isUndefined() && hasAnyPrefix(x.symbol.name, c.DriverSymbols) {
			continue
		}
		if !known {
			err = fmt.Errorf("this type is not supported for machine %v", f.header.machine)
		} else if err = f.complete(&x, list.typ, contents); err == nil {
			err = visit(x)
		}
		if err != nil {
			return fmt.Errorf("cannot apply relocation %s against %q at offset %#x (%s): %w", x.Name, f.label(x.symbol), r.offset, list.name, err)
		}
	}
	return nil
}

// complete finds a fixup's field, its addend and its home.
func (f *File) complete(x *fixup, form elf.SectionType, contents []byte) (err error) {
	if !within(x.offset, uint64(x.Size), uint64(len(contents))) {
		return malformedf("the field is outside its section")
	}
	x.field = contents[x.offset:][:x.Size]
	if form == elf.SHT_REL && !f.container().RELOverwrites {
		x.addend = signExtend(f.getField(x.field), uint64(x.Size))
	}
	x.home, err = f.homeOf(x.symbol)
	return err
}

// homeOf returns the section whose address a symbol moves with. IGC refers to
// a kernel through a symbol that is defined in the debug section itself and
// only named after the kernel's section.
func (f *File) homeOf(s *symbol) (int, error) {
	if !f.isStandIn(s) || !strings.HasPrefix(s.name, kernelPrefix) {
		return s.section, nil
	}
	if home := f.sectionNamed(s.name); home != 0 {
		return home, nil
	}
	return 0, malformedf("symbol %q stands for a section that does not exist", s.name)
}

// isStandIn reports whether s is one of IGC's stand-ins for section symbols.
// Only the names of those for code can be trusted.
func (f *File) isStandIn(s *symbol) bool {
	return s.typ() == elf.STT_OBJECT && f.sections[s.section].isDebug()
}

// label names a symbol in a message.
func (f *File) label(s *symbol) string {
	if s.name == "" {
		return f.sections[s.section].name
	}
	return s.name
}
