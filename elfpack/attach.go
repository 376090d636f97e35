package elfpack

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/dwarfedit"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
)

const (
	frameName = ".debug_frame"
	// fallbackSymbol keeps Section.Fallback in a file from New, for AttachFrom.
	fallbackSymbol = "dwarfgen.fallback_frames"
)

// Attach adds a copy of d to the file, in place of any debug sections that it
// has. Only a ".debug_frame" stays, unless d brings one that is no fallback.
// [File.Warnings] then names the functions that have lost their lines, which
// [File.Keep] prevents.
//
// Symbols are found by name. In a linked file their addresses are filled in.
// An object or a cubin gets relocations, with each addend also in place,
// except on Intel, whose gdb would add the two. A file from [New] gains an
// undefined symbol for a name that it lacks.
//
// Loaded bytes and section indexes do not change: an old debug section that
// d has no use for stays, empty. Symbol indexes change only in
// objects that are meant for a linker.
func (f *File) Attach(d Debug) error {
	return f.change(func() error {
		t, err := f.symbols()
		if err != nil {
			return err
		}
		origins := make([]addressOrigin, len(d.Symbols))
		for i, name := range d.Symbols {
			if origins[i], err = f.resolve(t, name); err != nil {
				return err
			}
		}
		for _, k := range d.Kernels {
			f.checkSize(k.Name, k.Size)
		}
		sections := slices.Clone(d.Sections)
		for i, s := range sections {
			sections[i].Data = bytes.Clone(s.Data)
		}
		if err := f.attach(t, nil, &pendingDebug{sections: sections, origins: origins, keptPaths: d.Paths}); err != nil {
			return err
		}
		if f.source != nil && d.Paths != nil {
			if err := f.hideDirectories(d.Paths); err != nil {
				return err
			}
		}
		if f.source == nil && !f.keep && shareASection(origins) {
			f.addSection(apartName, elffile.Section{Type: elf.SHT_PROGBITS, Addralign: 1}, apartMark(d.Sections))
		}
		return nil
	})
}

// An addressOrigin is what an address in a debug section counts from: a place in
// a section, or else a data symbol that is known only by its name.
type addressOrigin struct {
	name    string
	section int // 0 for a data symbol
	offset  uint64
}

func isData(s *symbol) bool { return !isFunction(s) }

func (f *File) resolve(t *symbolTable, name string) (addressOrigin, error) {
	p, found, err := f.findCode(t, name)
	if err != nil || found {
		return addressOrigin{name, p.Section, p.Offset}, err
	}
	index, err := f.findSymbol(t, name, isData)
	switch {
	case err != nil || index != 0:
		return addressOrigin{name: name}, err
	case f.source != nil:
		return addressOrigin{}, fmt.Errorf("no symbol %q, and %w", name, f.missingKernel(t, name))
	}
	if err := checkName("symbol", name); err != nil {
		return addressOrigin{}, err
	}
	t.byName[name] = append(t.byName[name], len(t.symbols))
	t.symbols = append(t.symbols, newSymbol(name, elf.STB_GLOBAL, elf.STT_NOTYPE, 0, 0, 0))
	return addressOrigin{name: name}, nil
}

// attach stores the pending sections, whose bytes become the file's. From is the debug files that they were taken from, if any.
func (f *File) attach(t *symbolTable, from []*File, pending ...*pendingDebug) error {
	if _, err := f.Target(); err != nil {
		return err
	}
	if f.enc.Order != binary.LittleEndian {
		return errors.New("cannot attach little-endian debug sections to a big-endian file")
	}
	for _, p := range pending {
		if err := checkDebug(p.sections, len(p.origins)); err != nil {
			return err
		}
	}
	if err := f.checkSectionTable("debug sections"); err != nil {
		return err
	}
	if err := f.dropDebugLink(t, from, pending); err != nil {
		return err
	}
	supplement, err := f.supplementLink(from)
	if err != nil {
		return err
	}
	var oldNames []string
	if !pending[0].hasStaleCopy() { // otherwise the new DWARF has the same names
		oldNames = f.sourceNames()
	}
	p, err := f.join(t, pending)
	if err != nil {
		return err
	}
	if err := f.store(t, p.sections, p.origins); err != nil {
		return err
	}
	if f.source == nil {
		return nil
	}
	if err := f.dropBytecode(); err != nil {
		return err
	}
	if f.keep {
		f.dropSecondCopy()
	} else if err := f.removeOtherDebug(oldNames); err != nil {
		return err
	}
	if supplement != nil {
		f.setSection(supplementLinkName, elffile.Section{Type: elf.SHT_PROGBITS, Addralign: 1}, supplement)
	}
	if pending[0].rewritten == nil { // otherwise they came through the map
		if err := f.copyVendorDebug(from); err != nil {
			return err
		}
	}
	return f.renewIDs()
}

// store puts sections in place of the file's debug sections.
func (f *File) store(t *symbolTable, sections []Section, origins []addressOrigin) error {
	movable := f.isMovable()
	sections = f.yieldFrames(sections)
	slots := f.replaceDebug(sections)
	if i := slices.IndexFunc(sections, isFallback); i >= 0 && f.source == nil {
		mark := newSymbol(fallbackSymbol, elf.STB_LOCAL, elf.STT_NOTYPE, slots[i], 0, 0)
		if err := f.insertLocals(t, []symbol{mark}); err != nil {
			return err
		}
	}
	addresses, offsets := make([]base, len(origins)), make([]base, len(sections))
	var err error
	if movable {
		err = f.symbolicBases(t, sections, slots, origins, addresses, offsets)
	} else {
		err = f.finalBases(t, origins, addresses)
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
		case !hasAnyPrefix(s.Name, []string{elffile.DebugPrefix, dwarfedit.PTXPrefix}) || strings.Contains(s.Name, "\x00"):
			return fmt.Errorf("%q is not the name of a debug section", s.Name)
		case seen[s.Name]:
			return fmt.Errorf("section %q is given twice", s.Name)
		}
		seen[s.Name] = true
		counts := [...]int{SymbolAddress: symbolCount, SectionOffset: len(sections), genericAddress: symbolCount, threadOffset: symbolCount}
		for _, r := range s.Relocations {
			if r.Size != 4 && r.Size != 8 || !elffile.Within(uint64(r.Offset), uint64(r.Size), uint64(len(s.Data))) {
				return fmt.Errorf("section %q has no field of %d bytes at offset %#x to relocate", s.Name, r.Size, r.Offset)
			}
			if int(r.Kind) >= len(counts) || uint64(r.Index) >= uint64(counts[r.Kind]) {
				return fmt.Errorf("section %q: the relocation at offset %#x has an unknown kind or index", s.Name, r.Offset)
			}
		}
	}
	return nil
}

func isFallback(s Section) bool { return s.Fallback && s.Name == frameName }

func (f *File) hasFrames() bool {
	return slices.ContainsFunc(f.sections, func(s *section) bool { return s.PlainName() == frameName && s.FileSize() > 0 })
}

// HasDebugInformation reports whether the file has more DWARF than call frames.
func (f *File) HasDebugInformation() bool {
	return slices.ContainsFunc(f.sections, func(s *section) bool { return s.isDebug() && s.FileSize() > 0 && s.PlainName() != frameName })
}

// replacesFrames reports whether p has call frames that the file's own must yield to.
func (p *pendingDebug) replacesFrames() bool {
	return slices.ContainsFunc(p.sections, func(s Section) bool { return s.Name == frameName && len(s.Data) > 0 && !s.Fallback })
}

// yieldFrames returns sections with a fallback emptied, if the file has frames of its own.
func (f *File) yieldFrames(sections []Section) []Section {
	i := slices.IndexFunc(sections, isFallback)
	if i < 0 || !f.hasFrames() {
		return sections
	}
	sections = slices.Clone(sections)
	sections[i] = Section{Name: frameName}
	return sections
}

// replaceDebug empties the old debug sections, stores the new ones, and returns
// the index of each.
func (f *File) replaceDebug(sections []Section) []int {
	keepFrame := !slices.ContainsFunc(sections, func(s Section) bool { return s.Name == frameName && len(s.Data) > 0 })
	f.emptySections(func(s *section) bool {
		return s.holdsDWARF() && (!keepFrame || s.PlainName() != frameName) || s.isPTXDebug()
	})
	free := map[string]int{}
	for i, s := range slices.Backward(f.sections) {
		if (s.isDebug() || s.isPTXDebug()) && !s.Has(elf.SHF_GROUP) {
			free[s.PlainName()] = i
		}
	}
	slots := make([]int, len(sections))
	for i, s := range sections {
		if slots[i] = free[s.Name]; slots[i] == 0 {
			slots[i] = f.addSection(s.Name, elffile.Section{}, nil)
		} else if s.Name == frameName && keepFrame {
			continue
		}
		slot := f.sections[slots[i]]
		slot.Section = elffile.Section{Name: slot.Name, NameOffset: slot.NameOffset, Type: elf.SHT_PROGBITS, Addralign: 1}
		if f.holdsMergeableStrings(s) {
			slot.Flags, slot.Entsize = uint64(elf.SHF_MERGE|elf.SHF_STRINGS), 1
		}
		slot.setData(s.Data)
	}
	return slots
}

// holdsMergeableStrings reports whether a linker may drop repeated strings from s.
func (f *File) holdsMergeableStrings(s Section) bool {
	return (s.Name == ".debug_str" || s.Name == ".debug_line_str") && !f.container().FixedSymbols &&
		bytes.HasSuffix(s.Data, []byte{0})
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
		if value > math.MaxUint32 && (r.Size == 4 || !f.enc.Is64()) {
			return nil, fmt.Errorf("the field at offset %#x cannot hold %#x in 32 bits", r.Offset, value)
		}
		field := s.data[r.Offset:][:r.Size]
		f.enc.PutField(field, value)
		if !b.relocated {
			continue
		}
		if c.DebuggerAddsFields {
			clear(field)
		}
		wanted := arch.RelocationType{Size: r.Size}
		switch r.Kind {
		case genericAddress:
			wanted.Origin = arch.GenericSpace
		case threadOffset:
			wanted.Origin = arch.ThreadBlock
		}
		typ, ok := c.Like(wanted)
		if !ok {
			return nil, fmt.Errorf("the target has no relocation for the %d-byte field at offset %#x", r.Size, r.Offset)
		}
		if entries == nil {
			entries = make([]relocation, 0, len(fields))
		}
		entries = append(entries, relocation{Offset: uint64(r.Offset), Symbol: b.symbol, Type: typ.Type, Addend: value})
	}
	return entries, nil
}

// relocated returns the section that s holds relocations for, or nil.
func (f *File) relocated(s *section) *section {
	if !s.IsRelocations() || uint64(s.Info) >= uint64(len(f.sections)) {
		return nil
	}
	return f.sections[s.Info]
}

// relocationLists returns the relocation sections by the index of the section
// that they apply to.
func (f *File) relocationLists() map[int][]*section {
	lists := map[int][]*section{}
	for _, s := range f.sections {
		if f.relocated(s) != nil {
			lists[int(s.Info)] = append(lists[int(s.Info)], s)
		}
	}
	return lists
}

// addRelocations stores a section's relocations, in one of its emptied lists
// if it had any.
func (f *File) addRelocations(t *symbolTable, index int, emptied []*section, entries []relocation) {
	name := ".rela" + f.sections[index].Name
	var list *section
	if len(emptied) > 0 {
		list = emptied[0]
	} else {
		list = f.sections[f.addSection(name, elffile.Section{}, nil)]
	}
	if list.Name != name {
		f.rename(list, name)
	}
	list.Section = elffile.Section{
		Name: name, NameOffset: list.NameOffset, Type: elf.SHT_RELA, Flags: uint64(elf.SHF_INFO_LINK),
		Link: uint32(t.index), Info: uint32(index), Addralign: f.enc.WordSize(), Entsize: f.enc.RelocationSize(elf.SHT_RELA),
	}
	list.setData(f.enc.EncodeRelocations(list.Type, entries))
}
