package elfpack

import (
	"debug/elf"
	"fmt"

	"github.com/dwarfgen/dwarfgen/internal/reloc"
	"github.com/dwarfgen/dwarfgen/internal/spell"
)

func (f *File) editRelocations(s *section, edit func(*relocation) error) error {
	data, err := f.contents(s)
	if err != nil {
		return err
	}
	list, err := f.enc.Relocations(&s.Section, data)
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

// relocator returns what relocations against the symbols of t refer to.
func (f *File) relocator(t *symbolTable) *reloc.File {
	return &reloc.File{
		Encoding: f.enc, Rules: f.container(), Symbols: t.symbols, SymbolTable: t.index,
		IsDebug: func(index int) bool { return f.sections[index].isDebug() }, Named: f.sectionNamed,
	}
}

// eachFixup visits the relocations in section list, which apply to contents.
// It leaves out those that change nothing and those that are the driver's.
func (f *File) eachFixup(list *section, contents []byte, visit func(*reloc.File, reloc.Fixup) error) error {
	entries, err := f.contents(list)
	if err != nil || len(entries) == 0 {
		return err
	}
	t, err := f.symbolTable(elf.SHT_SYMTAB)
	if err != nil {
		return err
	}
	r := f.relocator(t)
	for x, err := range r.Fixups(&list.Section, entries, contents) {
		switch {
		case x.Symbol == nil:
			return err
		case x.Symbol.IsUndefined() && hasAnyPrefix(x.Symbol.Name, r.Rules.DriverSymbols):
			continue
		case err == nil:
			err = visit(r, x)
		}
		if err != nil {
			return fmt.Errorf("cannot apply relocation %s against %q at offset %#x (%s): %w", x.Name, f.label(x.Symbol), x.Entry.Offset, spell.Printable(list.Name), err)
		}
	}
	return nil
}

func (f *File) errUnknownType() error {
	return fmt.Errorf("this type is not supported for machine %v", f.header.Machine)
}

// label names a symbol in a message.
func (f *File) label(s *symbol) string {
	if s.Name == "" {
		return f.sections[s.Section].Name
	}
	return s.Name
}
