package elfpack

import (
	"cmp"
	"debug/elf"
	"fmt"
	"slices"
	"strings"
)

// A landmark is a named range of a section.
type landmark struct {
	name         string
	offset, size uint64
	local        bool // a linker or strip may drop it
}

// A matcher finds places of one file in another, by the names of symbols.
type matcher struct {
	from, to               *File
	fromSymbols, toSymbols *symbolTable
	// The landmarks of each file by section, in order of offset.
	fromMarks, toMarks map[int][]landmark

	referents []referent // in to
	named     map[string]uint32
	anchors   map[block]landmark // for each that has been matched
	apart     bool               // the kernels of a section may move one by one
	inPlace   bool               // from is to, so each place is its own match
}

// A block is code of the debug file that moves as a whole: a section, or one
// kernel of it with its subroutines.
type block struct {
	section int
	kernel  landmark // zero for the whole section
}

func newMatcher(from, to *File, toSymbols *symbolTable, toMarks map[int][]landmark) (*matcher, error) {
	fromSymbols, err := from.symbols()
	if err != nil {
		return nil, fmt.Errorf("the debug file: %w", err)
	}
	return &matcher{
		from: from, to: to, fromSymbols: fromSymbols, toSymbols: toSymbols,
		fromMarks: from.landmarks(fromSymbols), toMarks: toMarks,
		named: map[string]uint32{}, anchors: map[block]landmark{},
	}, nil
}

// landmarks returns the functions in code sections and the objects in others.
func (f *File) landmarks(t *symbolTable) map[int][]landmark {
	marks := map[int][]landmark{}
	for i := range t.symbols {
		s := &t.symbols[i]
		size := s.CodeSize
		if !f.sections[s.Section].Has(elf.SHF_EXECINSTR) && s.Type() == elf.STT_OBJECT {
			size = s.Size
		}
		if s.Section != 0 && size != 0 && s.Name != "" {
			local := s.IsLocal() || elf.ST_VISIBILITY(s.Other) == elf.STV_HIDDEN
			marks[s.Section] = append(marks[s.Section], landmark{s.Name, f.offsetOf(s), size, local})
		}
	}
	for _, list := range marks {
		slices.SortStableFunc(list, func(a, b landmark) int { return cmp.Compare(a.offset, b.offset) })
	}
	return marks
}

// firstFrom returns the index of the first landmark at or after offset.
func firstFrom(marks []landmark, offset uint64) int {
	i, _ := slices.BinarySearchFunc(marks, offset, func(m landmark, offset uint64) int { return cmp.Compare(m.offset, offset) })
	return i
}

// byName returns the index of a symbol's referent.
func (m *matcher) byName(name string) (uint32, error) {
	index, known := m.named[name]
	if !known {
		r, err := m.to.resolve(m.toSymbols, name)
		if err != nil {
			return 0, err
		}
		index = uint32(len(m.referents))
		m.named[name], m.referents = index, append(m.referents, r)
	}
	return index, nil
}

// match returns the referent and the addend for an offset in a section of from.
func (m *matcher) match(section int, offset uint64) (index uint32, addend uint64, err error) {
	if m.inPlace {
		home := sectionReferent(section, m.toMarks)
		m.referents = append(m.referents, home)
		return uint32(len(m.referents) - 1), offset - home.offset, nil
	}
	var mark landmark
	if m.from.sections[section].Has(elf.SHF_EXECINSTR) {
		mark, err = m.anchor(m.blockAt(section, offset))
	} else {
		mark, err = m.objectAt(section, offset)
	}
	if err != nil {
		return 0, 0, err
	}
	index, err = m.byName(mark.name)
	return index, offset - mark.offset, err
}

func (m *matcher) blockAt(section int, offset uint64) block {
	marks := m.fromMarks[section]
	for i := firstFrom(marks, offset+1) - 1; i >= 0 && m.apart; i-- {
		if !marks[i].local {
			return block{section, marks[i]}
		}
	}
	return block{section: section}
}

// marksOf returns what a block is recognized by.
func (m *matcher) marksOf(b block) []landmark {
	if b.kernel.name == "" {
		return m.kernelsIn(b.section)
	}
	marks := m.fromMarks[b.section]
	marks = marks[firstFrom(marks, b.kernel.offset):]
	return marks[:firstFrom(marks, b.kernel.offset+b.kernel.size)]
}

func (m *matcher) objectAt(section int, offset uint64) (landmark, error) {
	marks := m.fromMarks[section]
	if i := firstFrom(marks, offset+1) - 1; i >= 0 && offset-marks[i].offset <= marks[i].size {
		return marks[i], nil
	}
	return landmark{}, fmt.Errorf("no symbol names offset %#x of section %q, so it cannot be found in the binary", offset, m.from.sections[section].Name)
}

// kernelsIn returns what a code section of from is recognized by. Subroutines
// do not count in a kernel's own section: their names repeat from kernel to kernel.
func (m *matcher) kernelsIn(section int) []landmark {
	s, marks := m.from.sections[section], m.fromMarks[section]
	owner, owned := strings.CutPrefix(s.Name, kernelPrefix)
	switch {
	case owned && len(marks) == 0:
		return []landmark{{name: owner, size: s.Size}}
	case owned && slices.ContainsFunc(marks, func(k landmark) bool { return k.name == owner }):
		marks = slices.DeleteFunc(slices.Clone(marks), func(k landmark) bool { return k.local && k.name != owner })
		for i := range marks {
			marks[i].local = false
		}
	}
	return marks
}

// anchor returns the kernel from which addresses in a block are
// counted. Debug sections hold distances within a block that no relocation
// covers, so all its kernels must have moved alike.
func (m *matcher) anchor(b block) (landmark, error) {
	if first, done := m.anchors[b]; done {
		return first, nil
	}
	var first landmark
	var home Placement
	for _, k := range m.marksOf(b) {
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
	marks := m.toMarks[p.Section]
	if i := firstFrom(marks, p.Offset+p.Size); i < len(marks) && !m.to.container().SectionPerKernel {
		return marks[i].offset - p.Offset
	}
	return m.to.sections[p.Section].Size - p.Offset
}
