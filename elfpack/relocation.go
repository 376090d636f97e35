package elfpack

import (
	"debug/elf"
	"fmt"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
)

// sectionCompactRelocations is LLVM's SHT_CREL, which is copied but not read.
const sectionCompactRelocations elf.SectionType = 0x40000014

func (s *section) isRelocations() bool {
	return s.Type == elf.SHT_REL || s.Type == elf.SHT_RELA || s.Type == sectionCompactRelocations
}

func (f *File) relocations(s *section) ([]relocation, error) {
	if s.Type == sectionCompactRelocations {
		return nil, fmt.Errorf("cannot read section %q: its relocations are of type SHT_CREL", s.Name)
	}
	data, err := f.contents(s)
	if err != nil {
		return nil, err
	}
	return f.enc.Relocations(&s.Section, data)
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
	s.setData(f.enc.EncodeRelocations(s.Type, list))
	return nil
}

// A fixup is a relocation that is checked against its section, as far as its type is known.
type fixup struct {
	arch.RelocationType
	known  bool
	entry  relocation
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
	if t.index == 0 || list.Link != uint32(t.index) {
		return elffile.Malformedf("section %q does not refer to the symbol table", list.Name)
	}
	c := f.container()
	for _, r := range entries {
		if uint64(r.Symbol) >= uint64(len(t.symbols)) {
			return elffile.Malformedf("section %q refers to symbol %d, which does not exist", list.Name, r.Symbol)
		}
		x := fixup{entry: r, symbol: &t.symbols[r.Symbol], addend: r.Addend}
		x.RelocationType, x.known = c.Relocation(r.Type)
		if x.known && x.Size == 0 || x.symbol.IsUndefined() && hasAnyPrefix(x.symbol.Name, c.DriverSymbols) {
			continue
		}
		if err = f.complete(&x, list.Type, contents); err == nil {
			err = visit(x)
		}
		if err != nil {
			return fmt.Errorf("cannot apply relocation %s against %q at offset %#x (%s): %w", x.Name, f.label(x.symbol), r.Offset, printable(list.Name), err)
		}
	}
	return nil
}

func (f *File) errUnknownType() error {
	return fmt.Errorf("this type is not supported for machine %v", f.header.Machine)
}

// complete finds a fixup's field, its addend and its home.
func (f *File) complete(x *fixup, form elf.SectionType, contents []byte) (err error) {
	if !x.known {
		return nil
	}
	if !elffile.Within(x.entry.Offset, uint64(x.Size), uint64(len(contents))) {
		return elffile.Malformedf("the field is outside its section")
	}
	x.field = contents[x.entry.Offset:][:x.Size]
	if form == elf.SHT_REL && !f.container().RELOverwrites {
		x.addend = f.enc.SignedField(x.field)
	}
	x.home, err = f.homeOf(x.symbol)
	return err
}

// homeOf returns the section whose address a symbol moves with. IGC refers to
// a kernel through a symbol that is defined in the debug section itself and
// only named after the kernel's section.
func (f *File) homeOf(s *symbol) (int, error) {
	if !f.isStandIn(s) || !strings.HasPrefix(s.Name, kernelPrefix) {
		return s.Section, nil
	}
	if home := f.sectionNamed(s.Name); home != 0 {
		return home, nil
	}
	return 0, elffile.Malformedf("symbol %q stands for a section that does not exist", s.Name)
}

// isStandIn reports whether s is one of IGC's stand-ins for section symbols.
// Only the names of those for code can be trusted.
func (f *File) isStandIn(s *symbol) bool {
	return s.Type() == elf.STT_OBJECT && f.sections[s.Section].isDebug()
}

// label names a symbol in a message.
func (f *File) label(s *symbol) string {
	if s.Name == "" {
		return f.sections[s.Section].Name
	}
	return s.Name
}
