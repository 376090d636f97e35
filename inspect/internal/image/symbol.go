package image

import (
	"cmp"
	"debug/elf"

	"github.com/dwarfgen/dwarfgen/internal/elffile"
)

// Symbol is one entry of the symbol table, placed.
type Symbol struct {
	*elffile.Symbol
	Home *Section // nil if it is in none
	PC   uint64   // the value, where its section is taken to be loaded
}

// End returns the PC after a function's code, which stops at the end of its section.
func (s *Symbol) End() uint64 { return s.PC + min(s.CodeSize, s.Home.Base+s.Home.Size-s.PC) }

// readSymbols decodes .symtab, or .dynsym if there is none, and returns its entries.
func (img *Image) readSymbols() ([]elffile.Symbol, error) {
	index := cmp.Or(img.File.IndexOfType(elf.SHT_SYMTAB), img.File.IndexOfType(elf.SHT_DYNSYM))
	symbols, err := img.File.Symbols(index)
	if err != nil {
		return nil, asFault(err)
	}
	img.SymbolTable = img.section(uint64(index))
	img.Symbols = make([]Symbol, len(symbols))
	img.Functions = make([]Symbol, 0, len(symbols)) // growing it would cost more than all else here
	for i := range symbols {
		img.Symbols[i] = img.place(&symbols[i])
	}
	return symbols, nil
}

// place gives a symbol its PC, and notes it if it is a function.
func (img *Image) place(entry *elffile.Symbol) Symbol {
	s := Symbol{entry, img.section(uint64(entry.Section)), entry.Value}
	if s.Home != nil {
		s.PC += s.Home.Base
		if img.Linked() {
			s.PC -= s.Home.Addr
		}
	}
	if s.CodeSize == 0 {
		return s
	}
	if code := img.CodeAt(s.PC); code != nil && (code == s.Home || s.Home == nil && s.Special == elf.SHN_ABS) {
		img.Functions = append(img.Functions, Symbol{entry, code, s.PC})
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
