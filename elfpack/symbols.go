package elfpack

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/elffile"
)

// sectionAddressSignificance is LLVM's list of ULEB128 symbol indexes.
const sectionAddressSignificance elf.SectionType = 0x6fff4c03

func newSymbol(name string, bind elf.SymBind, typ elf.SymType, section int, value, size uint64) symbol {
	return symbol{Name: name, Info: elf.ST_INFO(bind, typ), Section: section, Value: value, Size: size, CodeSize: size}
}

func isFunction(s *symbol) bool {
	return s.Section != 0 && (s.Type() == elf.STT_FUNC || s.CodeSize != 0)
}

type symbolTable struct {
	index   int // of its section; 0 when the file has none
	symbols []symbol
	byName  map[string][]int // built by named
}

// named returns the indexes of the symbols called name.
func (t *symbolTable) named(name string) []int {
	if t.byName == nil {
		t.byName = make(map[string][]int, len(t.symbols))
		for i, s := range t.symbols {
			if s.Name != "" && s.Type() != elf.STT_FILE {
				t.byName[s.Name] = append(t.byName[s.Name], i)
			}
		}
	}
	return t.byName[name]
}

// symbolTable returns the file's table of a type, which is empty if there is none.
func (f *File) symbolTable(typ elf.SectionType) (*symbolTable, error) {
	if t := f.symbolTables[typ]; t != nil {
		return t, nil
	}
	t := &symbolTable{index: max(0, slices.IndexFunc(f.sections, func(s *section) bool { return s.Type == typ }))}
	if t.index != 0 {
		if err := f.readSymbols(t, typ); err != nil {
			return nil, err
		}
	}
	if f.symbolTables == nil {
		f.symbolTables = map[elf.SectionType]*symbolTable{}
	}
	f.symbolTables[typ] = t
	return t, nil
}

// symbols returns the full table, or the dynamic one of a stripped file.
func (f *File) symbols() (*symbolTable, error) {
	t, err := f.symbolTable(elf.SHT_SYMTAB)
	if err != nil || t.index != 0 || f.isMovable() {
		return t, err
	}
	return f.symbolTable(elf.SHT_DYNSYM)
}

// wideIndexes returns the section that holds a table's section indexes of
// more than 16 bits, or nil.
func (f *File) wideIndexes(t *symbolTable) *section {
	for _, s := range f.sections {
		if s.Type == elf.SHT_SYMTAB_SHNDX && s.Link == uint32(t.index) {
			return s
		}
	}
	return nil
}

func (f *File) readSymbols(t *symbolTable, typ elf.SectionType) (err error) {
	if t.symbols, err = f.source.Symbols(f.source.IndexOfType(typ)); err != nil {
		return err
	}
	for _, s := range t.symbols {
		if s.Section >= len(f.sections) {
			return elffile.Malformedf("symbol %q is in section %d, which does not exist", s.Name, s.Section)
		}
	}
	return nil
}

// storeSymbols encodes a table that has changed into its sections.
func (f *File) storeSymbols(t *symbolTable) error {
	if t.index == 0 {
		return nil
	}
	if err := f.storeSymbolNames(t); err != nil {
		return err
	}
	data, wide, needsWide := f.enc.EncodeSymbols(t.symbols)
	f.sections[t.index].setData(data)
	if s := f.wideIndexes(t); s != nil {
		s.setData(wide)
	} else if needsWide {
		f.addSection(".symtab_shndx", elffile.Section{Type: elf.SHT_SYMTAB_SHNDX, Link: uint32(t.index), Addralign: 4, Entsize: 4}, wide)
	}
	return nil
}

func (f *File) storeSymbolNames(t *symbolTable) error {
	isNew := func(s symbol) bool { return s.Name != "" && s.NameOffset == 0 }
	if !slices.ContainsFunc(t.symbols, isNew) {
		return nil
	}
	s := f.sections[f.sections[t.index].Link]
	names, err := f.contents(s)
	if err != nil {
		return err
	}
	for i, sym := range t.symbols {
		if isNew(sym) {
			names, t.symbols[i].NameOffset = appendName(names, sym.Name)
		}
	}
	s.setData(names)
	return nil
}

// firstGlobal returns the index at which local symbols end.
func (f *File) firstGlobal(t *symbolTable) int {
	return int(min(uint64(max(f.sections[t.index].Info, 1)), uint64(len(t.symbols))))
}

// insertLocals adds local symbols, which must precede the global ones, and
// updates whatever refers to those.
func (f *File) insertLocals(t *symbolTable, locals []symbol) error {
	at := f.firstGlobal(t)
	if at < len(t.symbols) {
		moved := func(index uint32) uint32 {
			if uint64(index) < uint64(at) {
				return index
			}
			return index + uint32(len(locals))
		}
		for _, s := range f.sections[1:] {
			if s.Link != uint32(t.index) || s.Size == 0 {
				continue
			}
			if err := f.renumberSymbols(s, moved); err != nil {
				return err
			}
		}
	}
	t.symbols, t.byName = slices.Insert(t.symbols, at, locals...), nil
	f.sections[t.index].Info = uint32(at + len(locals))
	return f.storeSymbols(t)
}

// renumberSymbols updates a section that refers to symbols by index.
func (f *File) renumberSymbols(s *section, moved func(uint32) uint32) error {
	switch s.Type {
	case elf.SHT_SYMTAB_SHNDX: // stored with the table
	case elf.SHT_GROUP:
		s.Info = moved(s.Info)
	case elf.SHT_REL, elf.SHT_RELA:
		return f.editRelocations(s, func(r *relocation) error {
			r.Symbol = moved(r.Symbol)
			return nil
		})
	case sectionAddressSignificance:
		old, err := f.contents(s)
		if err != nil {
			return err
		}
		var data []byte
		for len(old) > 0 {
			index, n := binary.Uvarint(old)
			if n <= 0 {
				return elffile.Malformedf("section %q holds a broken symbol index", s.Name)
			}
			data, old = binary.AppendUvarint(data, uint64(moved(uint32(index)))), old[n:]
		}
		s.setData(data)
	default:
		return fmt.Errorf("cannot add symbols: section %q, of unknown type %#x, may refer to them by index", s.Name, uint32(s.Type))
	}
	return nil
}
