package image

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
)

var le = binary.LittleEndian

// Symbol is one entry of the symbol table.
type Symbol struct {
	Name         string
	Info, Other  byte
	SectionIndex elf.SectionIndex
	Section      *Section // nil if it is in none
	Value, Size  uint64
	PC           uint64 // the value, where its section is taken to be loaded
}

// readSymbols decodes .symtab, or .dynsym if there is none.
func (img *Image) readSymbols() error {
	index := cmp.Or(img.File.IndexOfType(elf.SHT_SYMTAB), img.File.IndexOfType(elf.SHT_DYNSYM))
	symbols, err := img.File.Symbols(index)
	if err != nil {
		return asFault(err)
	}
	img.SymbolTable = img.section(uint64(index))
	img.Symbols = make([]Symbol, len(symbols))
	img.Functions = make([]Symbol, 0, len(symbols)) // growing it would cost more than all else here
	for i, s := range symbols {
		img.Symbols[i] = img.place(Symbol{
			Name: s.Name, Info: s.Info, Other: s.Other, Value: s.Value, Size: s.Size,
			SectionIndex: cmp.Or(s.Special, elf.SectionIndex(s.Section)), Section: img.section(uint64(s.Section)),
		}, s.CodeSize)
	}
	return nil
}

// place gives a symbol its PC, and notes it if it is a function.
func (img *Image) place(s Symbol, codeSize uint64) Symbol {
	s.PC = s.Value
	if s.Section != nil {
		if s.PC += s.Section.Base; img.Linked() {
			s.PC -= s.Section.Addr
		}
	}
	if codeSize == 0 {
		return s
	}
	if home := img.CodeAt(s.PC); home != nil && (home == s.Section || s.Section == nil && s.SectionIndex == elf.SHN_ABS) {
		f := s
		f.Section, f.Size = home, min(codeSize, home.Base+home.Size-s.PC)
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
func (img *Image) WordSize() int { return int(img.File.WordSize()) }
