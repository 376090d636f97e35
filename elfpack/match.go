package elfpack

import (
	"bytes"
	"cmp"
	"debug/elf"
	"fmt"
	"slices"
	"strings"
)

// A symbolExtent is the bytes of a section that a symbol names.
type symbolExtent struct {
	name         string
	offset, size uint64
	local        bool // a linker or strip may drop it
}

// A matcher finds places of one file in another, by the names of symbols.
type matcher struct {
	from, to               *File
	fromSymbols, toSymbols *symbolTable
	// The extents of each file by section, in order of offset.
	fromExtents, toExtents map[int][]symbolExtent

	origins   []addressOrigin        // in to
	named     map[string]uint32      // indexes in origins
	bySection map[int]uint32         // likewise, by a section of to
	twins     map[int]int            // see twinOf
	anchors   map[block]symbolExtent // for each that has been matched
	apart     bool                   // the kernels of a section may move one by one
	inPlace   bool                   // from is to, so each place is its own match
}

// A block is code of the debug file that moves as a whole: a section, or one
// kernel of it with its subroutines.
type block struct {
	section int
	kernel  symbolExtent // zero for the whole section
}

func newMatcher(from, to *File, toSymbols *symbolTable, toExtents map[int][]symbolExtent) (*matcher, error) {
	fromSymbols, err := from.symbols()
	if err != nil {
		return nil, fmt.Errorf("the debug file: %w", err)
	}
	return &matcher{
		from: from, to: to, fromSymbols: fromSymbols, toSymbols: toSymbols,
		fromExtents: from.symbolExtents(fromSymbols), toExtents: toExtents,
		named: map[string]uint32{}, bySection: map[int]uint32{}, twins: map[int]int{}, anchors: map[block]symbolExtent{},
	}, nil
}

// symbolExtents returns, by section, the functions in code sections and the objects in others.
func (f *File) symbolExtents(t *symbolTable) map[int][]symbolExtent {
	extents := map[int][]symbolExtent{}
	for i := range t.symbols {
		s := &t.symbols[i]
		size := s.CodeSize
		if !f.sections[s.Section].Has(elf.SHF_EXECINSTR) && s.Type() == elf.STT_OBJECT {
			size = s.Size
		}
		if s.Section != 0 && size != 0 && s.Name != "" {
			local := s.IsLocal() || elf.ST_VISIBILITY(s.Other) == elf.STV_HIDDEN
			extents[s.Section] = append(extents[s.Section], symbolExtent{s.Name, f.offsetOf(s), size, local})
		}
	}
	for _, list := range extents {
		slices.SortStableFunc(list, func(a, b symbolExtent) int { return cmp.Compare(a.offset, b.offset) })
	}
	return extents
}

// firstFrom returns the index of the first extent at or after offset.
func firstFrom(extents []symbolExtent, offset uint64) int {
	i, _ := slices.BinarySearchFunc(extents, offset, func(m symbolExtent, offset uint64) int { return cmp.Compare(m.offset, offset) })
	return i
}

// byName returns the index in origins of the symbol with a name.
func (m *matcher) byName(name string) (uint32, error) {
	index, known := m.named[name]
	if !known {
		r, err := m.to.resolve(m.toSymbols, name)
		if err != nil {
			return 0, err
		}
		index = uint32(len(m.origins))
		m.named[name], m.origins = index, append(m.origins, r)
	}
	return index, nil
}

// match returns the origin and the addend that stand, in to, for an offset in a section of from.
func (m *matcher) match(section int, offset uint64) (index uint32, addend uint64, err error) {
	if m.inPlace {
		index, addend = m.inSection(section, offset)
		return index, addend, nil
	}
	var mark symbolExtent
	if m.from.sections[section].Has(elf.SHF_EXECINSTR) {
		mark, err = m.anchor(m.blockAt(section, offset))
	} else {
		mark, err = m.objectAt(section, offset)
		if err != nil && m.twinOf(section) != 0 {
			index, addend = m.inSection(m.twinOf(section), offset)
			return index, addend, nil
		}
	}
	if err != nil {
		return 0, 0, err
	}
	index, err = m.byName(mark.name)
	return index, offset - mark.offset, err
}

// inSection returns the origin and the addend for an offset in a section of to.
func (m *matcher) inSection(section int, offset uint64) (index uint32, addend uint64) {
	home := sectionOrigin(section, m.toExtents)
	if _, known := m.bySection[section]; !known {
		m.bySection[section], m.origins = uint32(len(m.origins)), append(m.origins, home)
	}
	return m.bySection[section], offset - home.offset
}

// twinOf returns the section of to that has the name, the size and the bytes of one in from, or 0.
// That is how data without a symbol is found, such as a string. A file that was split off has no bytes to compare.
func (m *matcher) twinOf(section int) int {
	twin, isKnown := m.twins[section]
	if isKnown {
		return twin
	}
	s := m.from.sections[section]
	twin = m.to.sectionNamed(s.Name)
	a, errA := m.from.contents(s)
	b, errB := m.to.contents(m.to.sections[twin])
	if m.from.sectionNamed(s.Name) != section || s.Size != m.to.sections[twin].Size || errA != nil || errB != nil || !s.IsNoBits() && !bytes.Equal(a, b) {
		twin = 0
	}
	m.twins[section] = twin
	return twin
}

func (m *matcher) blockAt(section int, offset uint64) block {
	extents := m.fromExtents[section]
	for i := firstFrom(extents, offset+1) - 1; i >= 0 && m.apart; i-- {
		if !extents[i].local {
			return block{section, extents[i]}
		}
	}
	return block{section: section}
}

// extentsOf returns the symbols by which a block is found in the other file.
func (m *matcher) extentsOf(b block) []symbolExtent {
	if b.kernel.name == "" {
		return m.kernelsIn(b.section)
	}
	extents := m.fromExtents[b.section]
	extents = extents[firstFrom(extents, b.kernel.offset):]
	return extents[:firstFrom(extents, b.kernel.offset+b.kernel.size)]
}

func (m *matcher) objectAt(section int, offset uint64) (symbolExtent, error) {
	extents := m.fromExtents[section]
	if i := firstFrom(extents, offset+1) - 1; i >= 0 && offset-extents[i].offset <= extents[i].size {
		return extents[i], nil
	}
	return symbolExtent{}, fmt.Errorf("no symbol names offset %#x of section %q, so it cannot be found in the binary", offset, m.from.sections[section].Name)
}

// kernelsIn returns the symbols by which a code section of from is found in to.
// Subroutines
// do not count in a kernel's own section: their names repeat from kernel to kernel.
func (m *matcher) kernelsIn(section int) []symbolExtent {
	s, extents := m.from.sections[section], m.fromExtents[section]
	owner, owned := strings.CutPrefix(s.Name, kernelPrefix)
	switch {
	case owned && len(extents) == 0:
		return []symbolExtent{{name: owner, size: s.Size}}
	case owned && slices.ContainsFunc(extents, func(k symbolExtent) bool { return k.name == owner }):
		extents = slices.DeleteFunc(slices.Clone(extents), func(k symbolExtent) bool { return k.local && k.name != owner })
		for i := range extents {
			extents[i].local = false
		}
	}
	return extents
}

// anchor returns the kernel from which addresses in a block are
// counted. Debug sections hold distances within a block that no relocation
// covers, so all its kernels must have moved alike.
func (m *matcher) anchor(b block) (symbolExtent, error) {
	if first, done := m.anchors[b]; done {
		return first, nil
	}
	var first symbolExtent
	var home Placement
	for _, k := range m.extentsOf(b) {
		if k.local && len(m.toSymbols.named(k.name)) != 1 { // a binary need not name a subroutine, nor only once
			continue
		}
		p, found, err := m.to.findCode(m.toSymbols, k.name)
		switch {
		case k.local && (err != nil || !found):
			continue
		case err != nil:
			return first, err
		case !found:
			return first, m.to.missingKernel(m.toSymbols, k.name)
		case k.size > m.room(p):
			return first, fmt.Errorf("kernel %q has %#x bytes in the debug file and %#x in the binary: it is not the same code", k.name, k.size, p.Size)
		case first.name == "":
			first, home = k, p
		case p.Section != home.Section || p.Offset-home.Offset != k.offset-first.offset:
			return first, fmt.Errorf("kernels %q and %q do not lie as far apart in the binary as in the debug file: "+
				"write the debug information for this binary instead (emit --attach)", first.name, k.name)
		}
		if !k.local {
			m.to.checkSize(k.name, k.size)
		}
	}
	if first.name == "" {
		return first, fmt.Errorf("section %q of the debug file names no kernel that the binary has: name it (pack --kernel)", m.from.sections[b.section].Name)
	}
	m.anchors[b] = first
	return first, nil
}

// room returns a kernel's size together with the padding that follows it.
func (m *matcher) room(p Placement) uint64 {
	extents := m.toExtents[p.Section]
	if i := firstFrom(extents, p.Offset+p.Size); i < len(extents) && !m.to.container().SectionPerKernel {
		return extents[i].offset - p.Offset
	}
	return m.to.sections[p.Section].Size - p.Offset
}
