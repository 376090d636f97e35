package image

import (
	"debug/elf"
	"encoding/binary"

	"github.com/dwarfgen/dwarfgen/inspect/internal/fault"
	"github.com/dwarfgen/dwarfgen/inspect/internal/scan"
)

var le = binary.LittleEndian

// Symbol is one entry of the symbol table.
type Symbol struct {
	Name         string
	Info         byte
	SectionIndex elf.SectionIndex
	Section      *Section // nil if it is in none
	Value, Size  uint64
	PC           uint64 // the value, where its section is taken to be loaded
}

// readSymbols decodes .symtab, or .dynsym if there is none. It does not use
// debug/elf, which copies a shared name once for each symbol without limit and
// ignores extended section indexes.
func (img *Image) readSymbols() error {
	var extended []byte
	for _, s := range img.Sections {
		switch {
		case s.Type == elf.SHT_SYMTAB_SHNDX:
			extended = s.Data
		case s.Type == elf.SHT_SYMTAB && (img.SymbolTable == nil || img.SymbolTable.Type == elf.SHT_DYNSYM),
			s.Type == elf.SHT_DYNSYM && img.SymbolTable == nil:
			img.SymbolTable = s
		}
	}
	table, size := img.SymbolTable, img.WordSize()*2+8
	if table == nil {
		return nil
	}
	names := img.section(uint64(table.Link))
	if names == nil || names.Type != elf.SHT_STRTAB || len(table.Data)%size != 0 {
		return fault.At(fault.ELF, table.Name, 0, "the table has no string table, or ends inside a symbol")
	}
	budget := fault.NewBudget(img.Size)
	img.Symbols = make([]Symbol, len(table.Data)/size)
	for i := range img.Symbols {
		s, nameOffset := img.decodeSymbol(table.Data[i*size:])
		name, ok := scan.StringAt(names.Data, uint64(nameOffset))
		if !ok && nameOffset != 0 {
			return fault.At(fault.ELF, table.Name, i*size, "symbol %d has its name outside the string table", i)
		}
		if err := budget.Spend(len(name)); err != nil {
			return err
		}
		if s.Name = string(name); s.SectionIndex == elf.SHN_XINDEX && len(extended)/4 > i {
			s.Section = img.section(uint64(le.Uint32(extended[4*i:])))
		} else if s.SectionIndex < elf.SHN_LORESERVE {
			s.Section = img.section(uint64(s.SectionIndex))
		}
		img.Symbols[i] = img.place(s)
	}
	return nil
}

func (img *Image) decodeSymbol(b []byte) (s Symbol, nameOffset uint32) {
	if img.Class == elf.ELFCLASS32 {
		s = Symbol{Value: uint64(le.Uint32(b[4:])), Size: uint64(le.Uint32(b[8:])), Info: b[12], SectionIndex: elf.SectionIndex(le.Uint16(b[14:]))}
	} else {
		s = Symbol{Info: b[4], SectionIndex: elf.SectionIndex(le.Uint16(b[6:])), Value: le.Uint64(b[8:]), Size: le.Uint64(b[16:])}
	}
	return s, le.Uint32(b)
}

// place gives a symbol its PC, and notes it if it is a function.
func (img *Image) place(s Symbol) Symbol {
	s.PC = s.Value
	if s.Section != nil {
		if s.PC += s.Section.Base; img.Linked() {
			s.PC -= s.Section.Addr
		}
	}
	home := img.CodeAt(s.PC)
	if elf.ST_TYPE(s.Info) == elf.STT_FUNC && s.Size > 0 && home != nil && (home == s.Section || s.SectionIndex == elf.SHN_ABS) {
		f := s
		f.Section, f.Size = home, min(s.Size, home.Base+home.Size-s.PC)
		img.Functions = append(img.Functions, f)
	}
	return s
}

// Linked reports whether symbols hold addresses, not offsets in their sections.
func (img *Image) Linked() bool { return img.Type == elf.ET_EXEC || img.Type == elf.ET_DYN }

// section returns nil for index 0 and for one that does not exist.
func (img *Image) section(index uint64) *Section {
	if index == 0 || index >= uint64(len(img.Sections)) {
		return nil
	}
	return img.Sections[index]
}

// WordSize returns the size of an address in the ELF structures.
func (img *Image) WordSize() int {
	if img.Class == elf.ELFCLASS32 {
		return 4
	}
	return 8
}
