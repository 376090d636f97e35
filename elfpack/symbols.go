package elfpack

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"slices"
)

// sectionAddressSignificance is LLVM's list of ULEB128 symbol indexes.
const sectionAddressSignificance elf.SectionType = 0x6fff4c03

type symbol struct {
	name        string
	nameOffset  uint32 // 0 until a new symbol is stored
	info, other uint8
	value, size uint64
	section     int              // 0 for none
	special     elf.SectionIndex // such as SHN_ABS; 0 for none
}

func newSymbol(name string, bind elf.SymBind, typ elf.SymType, section int, value, size uint64) symbol {
	return symbol{name: name, info: elf.ST_INFO(bind, typ), section: section, value: value, size: size}
}

func (s *symbol) typ() elf.SymType  { return elf.ST_TYPE(s.info) }
func (s *symbol) isLocal() bool     { return elf.ST_BIND(s.info) == elf.STB_LOCAL }
func (s *symbol) isUndefined() bool { return s.section == 0 && s.special == 0 }
func (s *symbol) isFunction() bool  { return s.typ() == elf.STT_FUNC && s.section != 0 }

func (s *symbol) code(c *coder, shndx *elf.SectionIndex) {
	field(c, 4, &s.nameOffset)
	if !c.is64() {
		c.word(&s.value, &s.size)
	}
	field(c, 1, &s.info)
	field(c, 1, &s.other)
	field(c, 2, shndx)
	if c.is64() {
		c.word(&s.value, &s.size)
	}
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
			if s.name != "" && s.typ() != elf.STT_FILE {
				t.byName[s.name] = append(t.byName[s.name], i)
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
	t := &symbolTable{index: max(0, slices.IndexFunc(f.sections, func(s *section) bool { return s.typ == typ }))}
	if t.index != 0 {
		if err := f.parseSymbols(t); err != nil {
			return nil, fmt.Errorf("section %q: %w", f.sections[t.index].name, err)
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
		if s.typ == elf.SHT_SYMTAB_SHNDX && s.link == uint32(t.index) {
			return s
		}
	}
	return nil
}

// records returns the contents of a section of fixed-size records, and their count.
func (f *File) records(s *section, size uint64) (*coder, int, error) {
	if s.size%size != 0 || s.has(elf.SHF_COMPRESSED) {
		return nil, 0, malformedf("section %q does not hold whole entries of %d bytes", s.name, size)
	}
	data, err := f.contents(s)
	return f.reader(data), len(data) / int(size), err
}

func (f *File) parseSymbols(t *symbolTable) error {
	s := f.sections[t.index]
	if count := s.size / f.symbolSize(); count > maxSymbols {
		return limitf("%d symbols, and a table may have %d", count, maxSymbols)
	}
	records, count, err := f.records(s, f.symbolSize())
	if err != nil {
		return err
	}
	nameSection, err := f.linked(s, s.link)
	if err != nil {
		return err
	}
	names, err := f.stringTable(nameSection)
	if err != nil {
		return err
	}
	var wide []byte
	if w := f.wideIndexes(t); w != nil {
		if wide, err = f.contents(w); err != nil {
			return err
		}
	}
	t.symbols = make([]symbol, count)
	for i := range t.symbols {
		sym := &t.symbols[i]
		var shndx elf.SectionIndex
		sym.code(records, &shndx)
		if sym.name, err = names.at(sym.nameOffset); err == nil {
			err = f.setSymbolSection(sym, shndx, wide[min(4*i, len(wide)):])
		}
		if err != nil {
			return fmt.Errorf("symbol %d: %w", i, err)
		}
	}
	return nil
}

func (f *File) setSymbolSection(sym *symbol, shndx elf.SectionIndex, wide []byte) error {
	index := uint64(shndx)
	switch {
	case shndx == elf.SHN_XINDEX && len(wide) < 4:
		return malformedf("its extended section index is missing")
	case shndx == elf.SHN_XINDEX:
		index = uint64(f.order.Uint32(wide))
	case shndx >= elf.SHN_LORESERVE:
		sym.special = shndx
		return nil
	}
	if index >= uint64(len(f.sections)) {
		return malformedf("%q is in section %d, which does not exist", sym.name, index)
	}
	sym.section = int(index)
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
	data := make([]byte, uint64(len(t.symbols))*f.symbolSize())
	wide := make([]byte, 4*len(t.symbols))
	needsWide := false
	records := f.writer(data)
	for i := range t.symbols {
		sym := &t.symbols[i]
		shndx := max(sym.special, elf.SectionIndex(sym.section))
		if sym.section >= int(elf.SHN_LORESERVE) {
			shndx, needsWide = elf.SHN_XINDEX, true
			f.order.PutUint32(wide[4*i:], uint32(sym.section))
		}
		sym.code(records, &shndx)
	}
	f.sections[t.index].setData(data)
	if s := f.wideIndexes(t); s != nil {
		s.setData(wide)
	} else if needsWide {
		f.addSection(".symtab_shndx", sectionHeader{typ: elf.SHT_SYMTAB_SHNDX, link: uint32(t.index), align: 4, entrySize: 4}, wide)
	}
	return nil
}

func (f *File) storeSymbolNames(t *symbolTable) error {
	isNew := func(s symbol) bool { return s.name != "" && s.nameOffset == 0 }
	if !slices.ContainsFunc(t.symbols, isNew) {
		return nil
	}
	s := f.sections[f.sections[t.index].link]
	names, err := f.contents(s)
	if err != nil {
		return err
	}
	for i, sym := range t.symbols {
		if isNew(sym) {
			names, t.symbols[i].nameOffset = appendName(names, sym.name)
		}
	}
	s.setData(names)
	return nil
}

// firstGlobal returns the index at which local symbols end.
func (f *File) firstGlobal(t *symbolTable) int {
	return int(min(uint64(max(f.sections[t.index].info, 1)), uint64(len(t.symbols))))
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
			if s.link != uint32(t.index) || s.size == 0 {
				continue
			}
			if err := f.renumberSymbols(s, moved); err != nil {
				return err
			}
		}
	}
	t.symbols, t.byName = slices.Insert(t.symbols, at, locals...), nil
	f.sections[t.index].info = uint32(at + len(locals))
	return f.storeSymbols(t)
}

// renumberSymbols updates a section that refers to symbols by index.
func (f *File) renumberSymbols(s *section, moved func(uint32) uint32) error {
	switch s.typ {
	case elf.SHT_SYMTAB_SHNDX: // stored with the table
	case elf.SHT_GROUP:
		s.info = moved(s.info)
	case elf.SHT_REL, elf.SHT_RELA:
		return f.editRelocations(s, func(r *relocation) error {
			r.symbol = moved(r.symbol)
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
				return malformedf("section %q holds a broken symbol index", s.name)
			}
			data, old = binary.AppendUvarint(data, uint64(moved(uint32(index)))), old[n:]
		}
		s.setData(data)
	default:
		return fmt.Errorf("cannot add symbols: section %q, of unknown type %#x, may refer to them by index", s.name, uint32(s.typ))
	}
	return nil
}
