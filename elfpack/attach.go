package elfpack

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/arch"
)

const frameName = ".debug_frame"

// Attach adds a copy of d to the file, in place of any debug sections that it
// has. Only a ".debug_frame" stays, unless d brings one.
//
// Symbols are found by name. In a linked file their addresses are filled in.
// An object or a cubin gets relocations, with each addend also in place. A
// file from [New] gains an undefined symbol for a name that it lacks.
//
// Loaded bytes, segments and section indexes do not change: an old debug
// section that d has no use for stays, empty. Symbol indexes change only in
// objects that are meant for a linker.
func (f *File) Attach(d Debug) error {
	return f.change(func() error {
		t, err := f.symbols()
		if err != nil {
			return err
		}
		referents := make([]referent, len(d.Symbols))
		for i, name := range d.Symbols {
			if referents[i], err = f.resolve(t, name); err != nil {
				return err
			}
		}
		return f.attach(t, d.Sections, referents)
	})
}

// A referent is what an address is counted from: a place in code, or else a
// data symbol.
type referent struct {
	name    string
	section int // 0 for a data symbol
	offset  uint64
}

func isData(s *symbol) bool { return !s.isFunction() }

func (f *File) resolve(t *symbolTable, name string) (referent, error) {
	p, found, err := f.findCode(t, name)
	if err != nil || found {
		return referent{name, p.Section, p.Offset}, err
	}
	index, err := f.findSymbol(t, name, isData)
	switch {
	case err != nil || index != 0:
		return referent{name: name}, err
	case f.source != nil:
		return referent{}, fmt.Errorf("no symbol %q, and %w", name, f.missingKernel(t, name))
	}
	if err := checkName("symbol", name); err != nil {
		return referent{}, err
	}
	t.byName[name] = append(t.byName[name], len(t.symbols))
	t.symbols = append(t.symbols, newSymbol(name, elf.STB_GLOBAL, elf.STT_NOTYPE, 0, 0, 0))
	return referent{name: name}, nil
}

// A base is how a relocation reaches a referent or a debug section.
type base struct {
	symbol uint32
	bias   uint64 // added to the addend
	value  uint64 // of the symbol, as far as it is known now
	// relocated is unset where the field is final and needs no relocation.
	relocated bool
}

func (f *File) attach(t *symbolTable, sections []Section, referents []referent) error {
	if _, err := f.Target(); err != nil {
		return err
	}
	if f.header.ident[elf.EI_DATA] != byte(elf.ELFDATA2LSB) {
		return errors.New("cannot attach little-endian debug sections to a big-endian file")
	}
	if err := checkDebug(sections, len(referents)); err != nil {
		return err
	}
	if len(f.sections) == 0 {
		return errors.New("cannot attach debug sections to a file that has no section table")
	}
	if f.names == 0 {
		f.addNameTable()
	}
	movable := f.isMovable()
	slots := f.replaceDebug(sections)
	addresses, offsets := make([]base, len(referents)), make([]base, len(sections))
	var err error
	if movable {
		err = f.symbolicBases(t, sections, slots, referents, addresses, offsets)
	} else {
		err = f.finalBases(t, referents, addresses)
	}
	if err != nil {
		return err
	}
	lists := f.relocationLists()
	for i, s := range sections {
		entries, err := f.fill(f.sections[slots[i]], s.Relocations, addresses, offsets)
		if err != nil {
			return fmt.Errorf("section %q: %w", s.Name, err)
		}
		if len(entries) > 0 {
			f.addRelocations(t, slots[i], lists[slots[i]], entries)
		}
	}
	return nil
}

func checkDebug(sections []Section, symbolCount int) error {
	seen := map[string]bool{}
	for _, s := range sections {
		switch {
		case !strings.HasPrefix(s.Name, debugPrefix) || strings.Contains(s.Name, "\x00"):
			return fmt.Errorf("%q is not the name of a debug section", s.Name)
		case seen[s.Name]:
			return fmt.Errorf("section %q is given twice", s.Name)
		}
		seen[s.Name] = true
		counts := [...]int{SymbolAddress: symbolCount, SectionOffset: len(sections)}
		for _, r := range s.Relocations {
			if r.Size != 4 && r.Size != 8 || !within(uint64(r.Offset), uint64(r.Size), uint64(len(s.Data))) {
				return fmt.Errorf("section %q has no field of %d bytes at offset %#x to relocate", s.Name, r.Size, r.Offset)
			}
			if int(r.Kind) >= len(counts) || uint64(r.Index) >= uint64(counts[r.Kind]) {
				return fmt.Errorf("section %q: the relocation at offset %#x has an unknown kind or index", s.Name, r.Offset)
			}
		}
	}
	return nil
}

// replaceDebug empties the old debug sections and their relocations, stores
// the new ones, and returns the index of each.
func (f *File) replaceDebug(sections []Section) []int {
	keepFrame := !slices.ContainsFunc(sections, func(s Section) bool { return s.Name == frameName && len(s.Data) > 0 })
	isStale := func(s *section) bool {
		if !s.isAnnex() || keepFrame && s.plainName() == frameName {
			return false
		}
		return s.isDebug() || s.name == recordName || s.name == ".gdb_index"
	}
	free := map[string]int{}
	for i, s := range f.sections {
		if s.isRelocations() && uint64(s.info) < uint64(len(f.sections)) && isStale(f.sections[s.info]) {
			s.setData(nil)
		}
		if s.isDebug() && !s.has(elf.SHF_GROUP) && free[s.plainName()] == 0 {
			free[s.plainName()] = i
		}
	}
	for _, s := range f.sections {
		if isStale(s) {
			f.setPlain(s, nil, 1)
		}
	}
	slots := make([]int, len(sections))
	for i, s := range sections {
		if slots[i] = free[s.Name]; slots[i] == 0 {
			slots[i] = f.addSection(s.Name, sectionHeader{}, nil)
		} else if s.Name == frameName && keepFrame {
			continue
		}
		slot := f.sections[slots[i]]
		slot.sectionHeader = sectionHeader{nameOffset: slot.nameOffset, typ: elf.SHT_PROGBITS, align: 1}
		if f.holdsMergeableStrings(s) {
			slot.flags, slot.entrySize = uint64(elf.SHF_MERGE|elf.SHF_STRINGS), 1
		}
		slot.setData(bytes.Clone(s.Data))
	}
	return slots
}

// holdsMergeableStrings reports whether a linker may drop repeated strings from s.
func (f *File) holdsMergeableStrings(s Section) bool {
	return (s.Name == ".debug_str" || s.Name == ".debug_line_str") && !f.container().FixedSymbols &&
		bytes.HasSuffix(s.Data, []byte{0})
}

// finalBases gives the addresses that referents have in a linked file.
func (f *File) finalBases(t *symbolTable, referents []referent, addresses []base) error {
	for i, r := range referents {
		if r.section != 0 {
			addresses[i].value = f.sections[r.section].addr + r.offset
			continue
		}
		index, err := f.findSymbol(t, r.name, isData)
		if err != nil {
			return err
		}
		sym := &t.symbols[index]
		if sym.section == 0 && sym.special != elf.SHN_ABS || sym.typ() == elf.STT_TLS {
			return fmt.Errorf("symbol %q has no address in this file", r.name)
		}
		addresses[i].value = sym.value
	}
	return nil
}

// symbolicBases picks the symbols that relocations refer to. Code and debug
// sections are reached through a symbol at their start, so that the addend in
// place is the whole offset, even for a reader that cannot relocate.
func (f *File) symbolicBases(t *symbolTable, sections []Section, slots []int, referents []referent, addresses, offsets []base) error {
	if len(t.symbols) == 0 {
		return errors.New("the file has no symbol table for relocations to refer to")
	}
	relocateOffsets := !f.container().OffsetsInPlace
	wanted := map[int]bool{}
	for _, s := range sections {
		for _, r := range s.Relocations {
			if r.Kind == SectionOffset && relocateOffsets {
				wanted[slots[r.Index]] = true
			}
		}
	}
	for _, r := range referents {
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
	for i, r := range referents {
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
			case s.section == 0 || s.value != 0:
			case fixed && s.isFunction() && f.ownsSection(s), s.typ() == elf.STT_SECTION && starts[s.section] == 0:
				starts[s.section] = i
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

// fill writes each field of a debug section and returns the relocations that
// it still needs.
func (f *File) fill(s *section, fields []Relocation, addresses, offsets []base) ([]relocation, error) {
	var entries []relocation
	c := f.container()
	for _, r := range fields {
		bases := addresses
		if r.Kind == SectionOffset {
			bases = offsets
		}
		b := bases[r.Index]
		value := b.value + b.bias + r.Addend
		if value > math.MaxUint32 && (r.Size == 4 || !f.is64()) {
			return nil, fmt.Errorf("the field at offset %#x cannot hold %#x in 32 bits", r.Offset, value)
		}
		f.putField(s.data[r.Offset:][:r.Size], value)
		if !b.relocated {
			continue
		}
		typ, ok := c.Like(arch.RelocationType{Size: r.Size})
		if !ok {
			return nil, fmt.Errorf("the target has no relocation for the %d-byte field at offset %#x", r.Size, r.Offset)
		}
		if entries == nil {
			entries = make([]relocation, 0, len(fields))
		}
		entries = append(entries, relocation{offset: uint64(r.Offset), symbol: b.symbol, typ: typ.Type, addend: value})
	}
	return entries, nil
}

// relocationLists returns the relocation sections by the index of the section
// that they apply to.
func (f *File) relocationLists() map[int][]*section {
	lists := map[int][]*section{}
	for _, s := range f.sections {
		if s.isRelocations() && uint64(s.info) < uint64(len(f.sections)) {
			lists[int(s.info)] = append(lists[int(s.info)], s)
		}
	}
	return lists
}

// addRelocations stores a section's relocations, in one of its emptied lists
// if it had any.
func (f *File) addRelocations(t *symbolTable, index int, emptied []*section, entries []relocation) {
	name := ".rela" + f.sections[index].name
	var list *section
	if len(emptied) > 0 {
		list = emptied[0]
	} else {
		list = f.sections[f.addSection(name, sectionHeader{}, nil)]
	}
	if list.name != name {
		f.rename(list, name)
	}
	list.sectionHeader = sectionHeader{
		nameOffset: list.nameOffset, typ: elf.SHT_RELA, flags: uint64(elf.SHF_INFO_LINK),
		link: uint32(t.index), info: uint32(index), align: f.wordSize(), entrySize: f.relocationSize(elf.SHT_RELA),
	}
	f.setRelocations(list, entries)
}
