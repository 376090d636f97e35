package elfpack

import (
	"debug/elf"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// A base is how a relocation reaches an address origin or a debug section.
type base struct {
	symbol uint32
	bias   uint64 // added to the addend
	value  uint64 // of the symbol, as far as it is known now
	// relocated is unset where the field is final and needs no relocation.
	relocated bool
}

// finalBases gives the addresses that origins have in a linked file.
func (f *File) finalBases(t *symbolTable, origins []addressOrigin, addresses []base) error {
	for i, r := range origins {
		if r.section != 0 {
			addresses[i].value = f.sections[r.section].Addr + r.offset
			continue
		}
		index, err := f.findSymbol(t, r.name, isData)
		if err != nil {
			return err
		}
		sym := &t.symbols[index]
		if sym.Section == 0 && sym.Special != elf.SHN_ABS || sym.Type() == elf.STT_TLS {
			return fmt.Errorf("symbol %q has no address in this file", r.name)
		}
		addresses[i].value = sym.Value
	}
	return nil
}

// symbolicBases picks the symbols that relocations refer to. Code and debug
// sections are reached through a symbol at their start, so that the addend in
// place is the whole offset, even for a reader that cannot relocate.
func (f *File) symbolicBases(t *symbolTable, sections []Section, slots []int, origins []addressOrigin, addresses, offsets []base) error {
	if len(t.symbols) == 0 {
		return errors.New("the file has no symbol table for relocations to refer to")
	}
	// A linker may yet join a compiler's object with others.
	c := f.container()
	relocateOffsets := !c.OffsetsInPlace || f.source != nil && f.isObject() && !c.DebuggerAddsFields
	wanted := map[int]bool{}
	for _, s := range sections {
		for _, r := range s.Relocations {
			if r.Kind == SectionOffset && relocateOffsets {
				wanted[slots[r.Index]] = true
			}
		}
	}
	for _, r := range origins {
		if r.section != 0 {
			wanted[r.section] = true
		}
	}
	starts, err := f.startSymbols(t, slices.Sorted(maps.Keys(wanted)))
	if err != nil {
		return err
	}
	// A debug section with no symbol is reached from symbol 0. That is right
	// as long as no linker joins the file with another.
	for i, slot := range slots {
		offsets[i] = base{symbol: uint32(starts[slot]), relocated: relocateOffsets}
	}
	for i, r := range origins {
		index, bias := starts[r.section], r.offset
		if index == 0 {
			bias = 0
			if index, err = f.findSymbol(t, r.name, func(s *symbol) bool { return isData(s) == (r.section == 0) }); err != nil {
				return err
			}
		}
		if index == 0 {
			return fmt.Errorf("kernel %q has no symbol for relocations to refer to", r.name)
		}
		addresses[i] = base{symbol: uint32(index), bias: bias, relocated: true}
	}
	return nil
}

// startSymbols returns, by section, a symbol at the section's start. It adds
// section symbols for the wanted ones unless that would move a symbol that a
// driver knows by its index.
func (f *File) startSymbols(t *symbolTable, wanted []int) (map[int]int, error) {
	fixed := f.container().FixedSymbols
	scan := func() map[int]int {
		starts := map[int]int{}
		for i := range t.symbols {
			switch s := &t.symbols[i]; {
			case s.Section == 0 || s.Value != 0:
			case fixed && isFunction(s) && f.ownsSection(s), s.Type() == elf.STT_SECTION && starts[s.Section] == 0:
				starts[s.Section] = i
			}
		}
		return starts
	}
	starts := scan()
	var added []symbol
	for _, section := range wanted {
		if starts[section] == 0 {
			added = append(added, newSymbol("", elf.STB_LOCAL, elf.STT_SECTION, section, 0, 0))
		}
	}
	if f.source != nil && (len(added) == 0 || fixed && f.firstGlobal(t) < len(t.symbols)) {
		return starts, nil
	}
	if err := f.insertLocals(t, added); err != nil {
		return nil, err
	}
	return scan(), nil
}
