package elffile

import (
	"debug/elf"
	"fmt"
	"slices"
	"strings"
)

// Symbol is an entry of a symbol table, with its name.
type Symbol struct {
	Name        string
	NameOffset  uint32
	Info, Other uint8
	Value, Size uint64
	// Section is the index of the symbol's section, or 0 for none. In a
	// damaged file that section may not exist.
	Section int
	Special elf.SectionIndex // such as SHN_ABS; 0 for none

	// CodeSize is how many bytes of code a function has, and 0 for any other
	// symbol. Hand-written assembly often gives a function no Size. Its code then
	// reaches to the next function, or to the end of the section.
	CodeSize uint64
}

// Type returns what kind of thing the symbol names.
func (s *Symbol) Type() elf.SymType { return elf.ST_TYPE(s.Info) }

// IsLocal reports whether the symbol is hidden from other objects.
func (s *Symbol) IsLocal() bool { return elf.ST_BIND(s.Info) == elf.STB_LOCAL }

// IsUndefined reports whether another file must define the symbol.
func (s *Symbol) IsUndefined() bool { return s.Section == 0 && s.Special == 0 }

func (s *Symbol) code(c *coder, shndx *elf.SectionIndex) {
	field(c, 4, &s.NameOffset)
	if !c.Is64() {
		c.word(&s.Value, &s.Size)
	}
	field(c, 1, &s.Info)
	field(c, 1, &s.Other)
	field(c, 2, shndx)
	if c.Is64() {
		c.word(&s.Value, &s.Size)
	}
}

// SymbolSize returns the size of an entry of a symbol table in bytes.
func (e Encoding) SymbolSize() uint64 { return e.byClass(elf.Sym32Size, elf.Sym64Size) }

// Symbols decodes the table in the section with an index, the null symbol
// included. Index 0 gives none.
func (f *File) Symbols(index int) ([]Symbol, error) {
	if index == 0 {
		return nil, nil
	}
	symbols, err := f.readSymbols(index)
	if err != nil {
		return nil, fmt.Errorf("section %q: %w", f.Sections[index].Name, err)
	}
	return symbols, nil
}

func (f *File) readSymbols(index int) ([]Symbol, error) {
	table := &f.Sections[index]
	count := table.FileSize() / f.SymbolSize()
	switch {
	case count > maxSymbols:
		return nil, Limitf("%d symbols, and a table may have %d", count, maxSymbols)
	case table.Size%f.SymbolSize() != 0 || table.Has(elf.SHF_COMPRESSED):
		return nil, Malformedf("it does not hold whole entries of %d bytes", f.SymbolSize())
	case uint64(table.Link) >= uint64(len(f.Sections)):
		return nil, Malformedf("its names are in section %d, which does not exist", table.Link)
	}
	data, err := f.Bytes(table.Offset, table.FileSize())
	if err != nil {
		return nil, err
	}
	names, err := f.stringTable(&f.Sections[table.Link])
	if err != nil {
		return nil, err
	}
	var wide []byte // section indexes of more than 16 bits
	isWide := func(s Section) bool { return s.Type == elf.SHT_SYMTAB_SHNDX && s.Link == uint32(index) }
	if i := slices.IndexFunc(f.Sections, isWide); i >= 0 {
		if wide, err = f.Contents(&f.Sections[i]); err != nil {
			return nil, err
		}
	}
	symbols, records := make([]Symbol, count), f.reader(data)
	for i := range symbols {
		s := &symbols[i]
		var shndx elf.SectionIndex
		s.code(records, &shndx)
		if s.Name, err = names.at(s.NameOffset); err != nil {
			return nil, fmt.Errorf("symbol %d: %w", i, err)
		}
		switch {
		case shndx < elf.SHN_LORESERVE:
			s.Section = int(shndx)
		case shndx != elf.SHN_XINDEX:
			s.Special = shndx
		case i >= len(wide)/4:
			return nil, Malformedf("the extended section index of symbol %d is missing", i)
		default:
			s.Section = int(min(f.Order.Uint32(wide[4*i:]), maxTableEntries+1))
		}
	}
	f.measureCode(symbols)
	return symbols, nil
}

// EncodeSymbols returns the bytes of a symbol table and of its extended section
// indexes, and whether the table needs those.
func (e Encoding) EncodeSymbols(symbols []Symbol) (table, wide []byte, needsWide bool) {
	c, table := e.writer(len(symbols), e.SymbolSize())
	wide = make([]byte, 4*len(symbols))
	for i := range symbols {
		s := &symbols[i]
		shndx := max(s.Special, elf.SectionIndex(s.Section))
		if s.Section >= int(elf.SHN_LORESERVE) {
			shndx, needsWide = elf.SHN_XINDEX, true
			e.Order.PutUint32(wide[4*i:], uint32(s.Section))
		}
		s.code(c, &shndx)
	}
	return table, wide, needsWide
}

// stringTable hands out the names in a string table.
type stringTable struct {
	text   string
	budget int64 // bytes of names left to hand out
}

func (f *File) stringTable(s *Section) (*stringTable, error) {
	if s.Type != elf.SHT_STRTAB || s.Has(elf.SHF_COMPRESSED) {
		return nil, Malformedf("names are said to be in a section of type %v that is no plain string table", s.Type)
	}
	data, err := f.Contents(s)
	const spare = 1 << 26 // many symbols may well share one short name
	return &stringTable{string(data), spare + maxNameSharing*int64(len(data))}, err
}

func (t *stringTable) at(offset uint32) (string, error) {
	if offset == 0 {
		return "", nil
	}
	if uint64(offset) >= uint64(len(t.text)) {
		return "", Malformedf("its name at offset %#x is outside the string table", offset)
	}
	name, _, terminated := strings.Cut(t.text[offset:], "\x00")
	if !terminated {
		return "", Malformedf("its name at offset %#x has no end", offset)
	}
	t.budget -= int64(len(name))
	if t.budget < 0 {
		return "", Limitf("names overlap, and together may have %d times the size of their table", maxNameSharing)
	}
	return name, nil
}
