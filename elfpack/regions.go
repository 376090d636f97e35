package elfpack

import (
	"cmp"
	"debug/elf"
	"fmt"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/dwarfedit"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// A regionBuilder works out where each address of one file lies in another. Functions
// and objects are found by name, and those that the map names get its moves.
type regionBuilder struct {
	from, to *editor
	kernels  []KernelMap

	mapped    map[string]int          // the indexes in kernels, by name
	oldByName map[string][]namedRange // in order of address
	newByName map[string][]namedRange

	regions   []*dwarfedit.Region
	unnamed   []*dwarfedit.Region // deleted code between functions
	functions map[string]dwarfedit.Move
	code      []ranges.Range // of the new functions that come from old ones
	isChanged bool           // some code was rewritten, or has another address
	missing   []*match       // old functions that the new file lacks
}

// extentsIn returns the functions or objects of a section. A kernel's own section needs no symbol.
func (e *editor) extentsIn(section int) (list []namedRange) {
	list = slices.Grow(list, len(e.extents[section]))
	for _, x := range e.extents[section] {
		if elffile.Within(x.offset, x.size, e.sections[section].Size) {
			list = append(list, e.rangeOf(section, x))
		}
	}
	if name, isOwn := strings.CutPrefix(e.sections[section].Name, kernelPrefix); isOwn && len(list) == 0 {
		return []namedRange{{name, e.sectionRange(section)}}
	}
	return list
}

func (e *editor) extentsByName() map[string][]namedRange {
	all := make(map[string][]namedRange, len(e.table.symbols))
	for _, p := range e.placed {
		for _, x := range e.extentsIn(p.Value) {
			all[x.name] = append(all[x.name], x)
		}
	}
	return all
}

func (b *regionBuilder) build() error {
	b.oldByName, b.newByName = b.from.extentsByName(), b.to.extentsByName()
	b.mapped, b.functions = make(map[string]int, len(b.kernels)), make(map[string]dwarfedit.Move, len(b.oldByName))
	for i, k := range b.kernels {
		if err := b.checkKernel(k); err != nil {
			return &MapError{i, -1, err}
		}
		b.mapped[k.Name] = i
	}
	for _, p := range b.from.placed {
		if p.Range == b.from.sectionRange(p.Value) { // otherwise it overlaps another, and its addresses mean nothing
			if err := b.addSection(p.Value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *regionBuilder) checkKernel(k KernelMap) error {
	if _, isRepeated := b.mapped[k.Name]; isRepeated {
		return fmt.Errorf("%q is named twice", k.Name)
	}
	for _, side := range []struct {
		*editor
		file  string
		found []namedRange
	}{{b.from, "old", b.oldByName[k.Name]}, {b.to, "new", b.newByName[k.Name]}} {
		switch {
		case len(side.found) == 0 && side.editor == b.to && len(k.Moves) == 0: // it was deleted whole
		case len(side.found) == 0 || !side.sections[side.placed.At(side.found[0].Low)].isCode():
			return fmt.Errorf("in the %s file there is %w", side.file, side.missingKernel(side.table, k.Name))
		case len(side.found) > 1:
			return fmt.Errorf("the %s file has %d functions called %q", side.file, len(side.found), k.Name)
		case side.found[0].High-side.found[0].Low > dwarfedit.MaxRewritten:
			return elffile.Limitf("in the %s file %q has 4 GiB of code or more", side.file, k.Name)
		}
	}
	return nil
}

// counterpart returns what a function or an object of the old file is in the new one.
// Several of one name, such as static functions, are taken to have kept their order.
func (b *regionBuilder) counterpart(old namedRange) (_ namedRange, found bool) {
	olds, news := b.oldByName[old.name], b.newByName[old.name]
	i, _ := slices.BinarySearchFunc(olds, old.Low, func(x namedRange, low uint64) int { return cmp.Compare(x.Low, low) })
	if len(olds) != len(news) || i == len(olds) {
		return namedRange{}, false
	}
	return news[i], true
}

// A match is an old function or object that lies within no other, and its place in the new file.
type match struct {
	old, new namedRange
	region   *dwarfedit.Region // nil if it has only moved as a whole
}

func (m *match) shift() uint64 { return m.new.Low - m.old.Low }

// addSection adds regions that cover a section of the old file.
func (b *regionBuilder) addSection(section int) error {
	isCode := b.from.sections[section].isCode()
	extents := b.from.extentsIn(section)
	rank := func(x namedRange) int { // of two names for one function, the better comes first
		if _, isMapped := b.mapped[x.name]; isMapped {
			return 0
		}
		return len(b.oldByName[x.name]) + max(1-len(b.newByName[x.name]), 0)*len(b.oldByName)
	}
	slices.SortStableFunc(extents, func(x, y namedRange) int {
		return cmp.Or(cmp.Compare(x.Low, y.Low), cmp.Compare(y.High, x.High), rank(x)-rank(y))
	})
	if b.to.sections[b.to.table.index].Type == elf.SHT_DYNSYM { // it is stripped, so what it does not name may still be there
		extents = slices.DeleteFunc(extents, func(x namedRange) bool { return len(b.newByName[x.name]) != len(b.oldByName[x.name]) && rank(x) != 0 })
	}
	var matches []*match
	for _, x := range extents {
		var m *match
		if last := len(matches) - 1; last >= 0 && x.Low < matches[last].old.High {
			m = matches[last]
			if k, isMapped := b.mapped[x.name]; isMapped {
				return &MapError{k, -1, fmt.Errorf("%q lies within %q: give its moves among those of that function", x.name, m.old.name)}
			}
		} else {
			var err error
			if m, err = b.match(x, isCode); err != nil {
				return err
			}
			matches = append(matches, m)
			b.isChanged = b.isChanged || isCode && (m.region != nil || m.shift() != 0 && !b.to.isMovable())
		}
		if to, found := b.counterpart(x); found && !m.new.Empty() {
			b.functions[x.name] = dwarfedit.Move{From: x.Low, To: to.Low}
		}
	}
	b.addRegions(section, matches)
	return nil
}

// match finds out what became of a function or an object.
func (b *regionBuilder) match(old namedRange, isCode bool) (*match, error) {
	to, found := b.counterpart(old)
	m := &match{old: old, new: to}
	if isCode {
		b.code = append(b.code, to.Range)
	}
	k, isMapped := b.mapped[old.name]
	oldSize, newSize := old.High-old.Low, to.High-to.Low
	switch {
	case isMapped:
		moves, err := checkedMoves(k, b.kernels[k], old, to)
		m.region = dwarfedit.Rewritten(old.Range, to.Range, moves, b.kernels[k].SameOrder)
		if len(moves) == 0 {
			m.new = namedRange{}
		} else if m.region.IsShifted() {
			m.region = nil
		}
		return m, err
	case !found || !isCode && oldSize > newSize:
		m.region, m.new = dwarfedit.Deleted(old.Range), namedRange{}
		if isCode {
			b.missing = append(b.missing, m)
		}
	case isCode && oldSize != newSize && (oldSize > newSize || !b.to.differByPadding(oldSize, newSize)):
		return nil, fmt.Errorf("function %q had %#x bytes and now has %#x, but the map does not name it", old.name, oldSize, newSize)
	}
	return m, nil
}

// checkedMoves returns the moves of the kernel with an index that are not empty, sorted by where
// they lead. There may be one for each instruction, so it copies them only if they are not so already.
func checkedMoves(index int, k KernelMap, from, to namedRange) ([]Move, error) {
	isTidy := true
	for i, m := range k.Moves {
		var err error
		switch {
		case !elffile.Within(m.From, m.Size, from.High-from.Low):
			err = fmt.Errorf("%#x bytes from offset %#x leave the old %q, which has %#x", m.Size, m.From, k.Name, from.High-from.Low)
		case !elffile.Within(m.To, m.Size, to.High-to.Low):
			err = fmt.Errorf("%#x bytes to offset %#x leave the new %q, which has %#x", m.Size, m.To, k.Name, to.High-to.Low)
		case m.Size == 0 || i > 0 && m.To < k.Moves[i-1].To+k.Moves[i-1].Size:
			isTidy = false
		}
		if err != nil {
			return nil, &MapError{index, i, err}
		}
	}
	if isTidy {
		return k.Moves, nil
	}
	moves := slices.DeleteFunc(slices.Clone(k.Moves), func(m Move) bool { return m.Size == 0 })
	slices.SortFunc(moves, func(a, b Move) int { return cmp.Compare(a.To, b.To) })
	for i := 1; i < len(moves); i++ {
		if moves[i].To >= moves[i-1].To+moves[i-1].Size {
			continue
		}
		offset := moves[i].To
		covers := func(m Move) bool { return offset-m.To < m.Size }
		first := slices.IndexFunc(k.Moves, covers)
		second := first + 1 + slices.IndexFunc(k.Moves[first+1:], covers)
		return nil, &MapError{index, second, fmt.Errorf("it overlaps move %d at offset %#x of the new %q", first, offset, k.Name)}
	}
	return moves, nil
}

// addRegions adds the regions of a section's matches and of the bytes between them. Those
// bytes, such as padding or unnamed constants, stay where all around them has moved alike.
func (b *regionBuilder) addRegions(section int, matches []*match) {
	s, whole := b.from.sections[section], b.from.sectionRange(section)
	// The section's ends count as matches, if the new file has a section like it.
	like := b.to.sectionNamed(s.Name)
	if len(matches) > 0 && !matches[0].new.Empty() {
		like = b.to.placed.At(matches[0].new.Low)
	}
	start, end := &match{}, &match{}
	start.old.Range, end.old.Range = ranges.Range{Low: whole.Low, High: whole.Low}, ranges.Range{Low: whole.High, High: whole.High}
	if b.to.isPlaced(like) {
		start.new.Low, end.new.Low = b.to.sectionRange(like).Low, b.to.sectionRange(like).High
	} else {
		start.region, end.region = dwarfedit.Deleted(start.old.Range), dwarfedit.Deleted(end.old.Range)
	}
	run := start // the first of the matches that have moved alike up to last
	last := start
	for _, m := range append(matches, end) {
		if last.region == nil && m.region == nil && m.shift() == last.shift() {
			last = m
			continue
		}
		gap := dwarfedit.Deleted(ranges.Range{Low: last.old.High, High: m.old.Low})
		b.regions = append(b.regions, run.regionUpTo(last), gap)
		if s.isCode() && m.old.Low-last.old.High >= s.Addralign { // gcc may give padding a row
			b.unnamed = append(b.unnamed, gap)
		}
		run, last = m, m
	}
	b.regions = append(b.regions, run.regionUpTo(last))
}

// regionUpTo returns the region from one match up to another that has moved alike.
func (m *match) regionUpTo(last *match) *dwarfedit.Region {
	if m.region != nil {
		return m.region
	}
	return dwarfedit.Shifted(ranges.Range{Low: m.old.Low, High: last.old.High}, m.new.Low)
}
