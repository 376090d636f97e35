// Package reloc applies an ELF file's relocations by the rules of its target.
// Callers decide where each section lies, and which relocations to apply.
package reloc

import (
	"debug/elf"
	"fmt"
	"iter"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
)

// File is what the relocations of one file refer to.
type File struct {
	elffile.Encoding
	Rules       *arch.Container
	Symbols     []elffile.Symbol
	SymbolTable int // the index of the section that holds Symbols; 0 for none
	// IsDebug reports whether the section with an index exists and holds DWARF.
	IsDebug func(index int) bool
	// Named returns the index of the section with a name, or 0.
	Named func(name string) int
}

// Fixup is a relocation that has been checked against its section. Field, Home
// and Addend are filled in only if its type is Known.
type Fixup struct {
	arch.RelocationType
	Known  bool
	Entry  elffile.Relocation
	Symbol *elffile.Symbol // nil if it does not exist, which is an error
	Field  []byte          // the bytes to fill in, within the section's contents
	Home   int             // the section whose address the symbol moves with; 0 for none
	Addend uint64
}

// Fixups yields the entries of a relocation section, whose own bytes are in entries
// and which applies to contents. It leaves out those that change nothing. An entry
// that is damaged comes with an error; a table that cannot be read yields only that.
func (f *File) Fixups(table *elffile.Section, entries, contents []byte) iter.Seq2[Fixup, error] {
	return func(yield func(Fixup, error) bool) {
		list, err := f.Relocations(table, entries)
		if len(list) > 0 && (f.SymbolTable == 0 || table.Link != uint32(f.SymbolTable)) {
			err = elffile.Malformedf("section %q does not refer to the symbol table", table.Name)
		}
		if err != nil {
			yield(Fixup{}, err)
			return
		}
		for _, entry := range list {
			x := Fixup{Entry: entry, Addend: entry.Addend}
			x.RelocationType, x.Known = f.Rules.Relocation(entry.Type)
			if entry.Type == 0 || x.Known && x.Size == 0 {
				continue
			}
			err := f.complete(&x, table.Type, contents)
			if !yield(x, err) {
				return
			}
		}
	}
}

// complete finds a fixup's symbol, field, addend and home.
func (f *File) complete(x *Fixup, form elf.SectionType, contents []byte) (err error) {
	if uint64(x.Entry.Symbol) >= uint64(len(f.Symbols)) {
		return elffile.Malformedf("a relocation refers to symbol %d, which does not exist", x.Entry.Symbol)
	}
	x.Symbol = &f.Symbols[x.Entry.Symbol]
	if !x.Known {
		return nil
	}
	if !elffile.Within(x.Entry.Offset, uint64(x.Size), uint64(len(contents))) {
		return elffile.Malformedf("a relocated field is outside its section")
	}
	x.Field = contents[x.Entry.Offset:][:x.Size]
	if form == elf.SHT_REL && !f.Rules.RELOverwrites {
		x.Addend = f.SignedField(x.Field)
	}
	x.Home, err = f.Home(x.Symbol)
	return err
}

// Home returns the index of the section whose address a symbol moves with.
func (f *File) Home(s *elffile.Symbol) (int, error) {
	if !f.IsStandIn(s) || !strings.HasPrefix(s.Name, elffile.KernelPrefix) {
		return s.Section, nil
	}
	if home := f.Named(s.Name); home != 0 {
		return home, nil
	}
	return 0, elffile.Malformedf("symbol %q stands for a section that does not exist", s.Name)
}

// IsStandIn reports whether s is what IGC writes in place of a section symbol: an
// object that is defined in the debug section itself, and is only named after the
// section that it means. Only the names of code sections can be trusted.
func (f *File) IsStandIn(s *elffile.Symbol) bool {
	return s.Type() == elf.STT_OBJECT && f.IsDebug(s.Section)
}

// Apply fills in the field of a known fixup. Its symbol lies at address, and the
// section that holds the field at base.
func (f *File) Apply(x Fixup, address, base uint64) error {
	sum := address + x.Addend
	if !x.PCRelative {
		sum &= f.MaxWord()
	}
	value, fits := x.Value(sum, base+x.Entry.Offset)
	if !fits {
		return fmt.Errorf("%#x does not fit in %d bytes", value, x.Size)
	}
	f.PutField(x.Field, value)
	return nil
}
