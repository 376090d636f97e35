package dwarfedit

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// Move says that Size bytes at the old address From are now at the new address To.
type Move struct{ From, To, Size uint64 }

// Offsets is a [Move] within a function, from an offset in the old one to an offset in the new.
type Offsets = struct{ From, To, Size uint64 }

func (m Move) old() ranges.Range { return ranges.Range{Low: m.From, High: m.From + m.Size} }

// A Region is some old addresses and what became of them: a function that was
// rewritten, or code or data that was shifted as a whole or deleted.
type Region struct {
	old, new ranges.Range
	moves    []Offsets // in order of To; none if the region was deleted
	*order             // nil unless the region was rewritten
	// HadRows is set by [Rewrite] for a deleted region in which rows started.
	HadRows bool
}

// Shifted returns a region whose bytes have not changed, and now start at an address.
func Shifted(old ranges.Range, to uint64) *Region {
	size := old.High - old.Low
	return &Region{old: old, new: ranges.Range{Low: to, High: to + size}, moves: []Offsets{{Size: size}}}
}

// Deleted returns a region of which nothing is left.
func Deleted(old ranges.Range) *Region { return &Region{old: old} }

// MaxRewritten is the size of the largest function that can be rewritten.
const MaxRewritten = math.MaxUint32

// Rewritten returns the region of a function that lay at from and now lies at to, neither larger than [MaxRewritten].
// The moves, which it keeps and does not change, lie within those ranges, are not empty, and are sorted
// by To without overlapping there. With sameOrder, jumps make the moved instructions
// run in their old order. Otherwise they are taken to run in the order they now lie in.
func Rewritten(from, to ranges.Range, moves []Offsets, sameOrder bool) *Region {
	g := &Region{old: from, new: to, moves: joined(moves)}
	isShift := len(g.moves) == 1 && g.move(0).old() == from && g.moves[0].Size == to.High-to.Low
	if len(g.moves) > 0 && !isShift {
		g.index(sameOrder)
	}
	return g
}

// joined makes one move of those that follow each other in both functions. It copies the list only if there are some.
func joined(moves []Offsets) []Offsets {
	list := moves[:0]
	for i, m := range moves {
		switch last := len(list) - 1; {
		case last >= 0 && list[last].From+list[last].Size == m.From && list[last].To+list[last].Size == m.To:
			if len(list) == i {
				list = slices.Clone(list)
			}
			list[last].Size += m.Size
		case len(list) == i:
			list = moves[:i+1]
		default:
			list = append(list, m)
		}
	}
	return list
}

// move returns the move with an index.
func (g *Region) move(i int) Move {
	m := g.moves[i]
	return Move{g.old.Low + m.From, g.new.Low + m.To, m.Size}
}

func (g *Region) isDeleted() bool { return len(g.moves) == 0 }

func (g *Region) isRewritten() bool { return g.order != nil }

// IsShifted reports whether the region has only moved as a whole.
func (g *Region) IsShifted() bool { return !g.isDeleted() && !g.isRewritten() }

// shift returns the new address of a byte in a shifted region.
func (g *Region) shift(address uint64) uint64 { return address - g.old.Low + g.new.Low }

// A part is the share that one move has of some old range.
type part struct {
	old  ranges.Range
	to   uint64
	move int
}

func (p part) end() uint64 { return p.to + p.old.High - p.old.Low }

// appendParts appends where the bytes of an old range now are, in their new order.
func (g *Region) appendParts(parts []part, r ranges.Range) []part {
	start, r := len(parts), intersect(r, g.old)
	add := func(i int) {
		m := g.move(i)
		if old := intersect(m.old(), r); !old.Empty() {
			parts = append(parts, part{old, m.To + old.Low - m.From, i})
		}
	}
	switch {
	case !g.isRewritten() || r == g.old:
		for i := range g.moves {
			add(i)
		}
		return parts
	case g.copyIndex != nil:
		g.eachOverlapping(r, 0, len(g.moves), add)
	default:
		first := g.boundaryAt(r.Low).index
		end, lowest, highest := first, len(g.moves), 0
		for ; g.oldAt(g.stretches[end].low) < r.High; end++ {
			lowest, highest = min(lowest, int(g.stretches[end].move)), max(highest, int(g.stretches[end].move))
		}
		if highest-lowest < 4*(end-first) { // the code has stayed together, so passing over other moves costs less than sorting
			for i := lowest; i <= highest; i++ {
				add(i)
			}
			return parts
		}
		for _, s := range g.stretches[first:end] {
			add(int(s.move))
		}
	}
	slices.SortFunc(parts[start:], func(a, b part) int { return a.move - b.move })
	return parts
}

func intersect(a, b ranges.Range) ranges.Range {
	return ranges.Range{Low: max(a.Low, b.Low), High: min(a.High, b.High)}
}

// insertedAfter returns the new code that follows a part directly and is in no move.
func (g *Region) insertedAfter(p part) ranges.Range {
	inserted := ranges.Range{Low: p.end(), High: g.new.High}
	switch {
	case p.old.High != g.move(p.move).old().High:
		inserted.High = inserted.Low
	case p.move+1 < len(g.moves):
		inserted.High = g.move(p.move + 1).To
	}
	return inserted
}

// appendJoined appends a range, or extends the last one if the two touch.
func appendJoined(list []ranges.Range, r ranges.Range) []ranges.Range {
	switch last := len(list) - 1; {
	case r.Empty():
	case last >= 0 && list[last].High == r.Low:
		list[last].High = r.High
	default:
		list = append(list, r)
	}
	return list
}

// Map says where all the addresses of a file go. An address that lies in none of
// its regions, as that of code which a linker has discarded, stays as it is.
type Map struct {
	regions ranges.Index[*Region]
	new     ranges.Set            // all that the regions lead to
	last    ranges.Index[*Region] // the region that was found last, since DWARF lists a function's addresses together
}

// NewMap returns the map of some regions, whose old addresses do not overlap.
func NewMap(regions []*Region) *Map {
	m := new(Map)
	var to []ranges.Range
	for _, g := range regions {
		if !g.old.Empty() {
			m.regions = append(m.regions, ranges.Piece[*Region]{Range: g.old, Value: g})
			to = append(to, g.new)
		}
	}
	slices.SortFunc(m.regions, func(a, b ranges.Piece[*Region]) int { return cmp.Compare(a.Low, b.Low) })
	m.new = ranges.Union(to)
	return m
}

// Without returns the map that leaves some of a file's addresses out, and changes no others.
func Without(all, forgotten ranges.Set) *Map {
	var regions []*Region
	for _, r := range all {
		for _, kept := range appendWithout(nil, r, forgotten) {
			regions = append(regions, Shifted(kept, kept.Low))
		}
		for _, gone := range forgotten.Clip(r) {
			regions = append(regions, Deleted(gone))
		}
	}
	return NewMap(regions)
}

// appendWithout appends the parts of r that are not in a set.
func appendWithout(list []ranges.Range, r ranges.Range, set ranges.Set) []ranges.Range {
	for _, cut := range set.Overlapping(r) {
		list = appendJoined(list, ranges.Range{Low: r.Low, High: cut.Low})
		r.Low = cut.High
	}
	return appendJoined(list, r)
}

// regionAt returns the region that holds an address, or else one that ends there, or nil.
func (m *Map) regionAt(address uint64) *Region {
	if found := m.overlapping(ranges.Range{Low: address, High: address + 1}); len(found) > 0 {
		return found[0].Value
	}
	return m.regions.At(address - 1)
}

// overlapping returns the regions that share an old address with r.
func (m *Map) overlapping(r ranges.Range) ranges.Index[*Region] {
	if len(m.last) == 1 && m.last[0].Contains(r.Low) && r.High <= m.last[0].High && !r.Empty() {
		return m.last
	}
	m.last = m.regions.Overlapping(r)
	return m.last
}

// whole returns the new place of a range that has not changed within. That is so
// of one in a single shifted region, and of one that starts outside all regions.
func (m *Map) whole(r ranges.Range) (_ ranges.Range, ok bool) {
	g := m.regionAt(r.Low)
	switch {
	case g == nil:
		return r, true
	case g.IsShifted() && r.High <= g.old.High:
		return ranges.Range{Low: g.shift(r.Low), High: g.shift(r.High)}, true
	}
	return ranges.Range{}, false
}

// pointer returns what a pointer to an old address now is. One to the start of a
// function still is, whatever instruction now comes first.
func (m *Map) pointer(address uint64) (_ uint64, ok bool) {
	if g := m.regionAt(address); g != nil && g.isRewritten() && address == g.old.Low {
		return g.new.Low, true
	}
	return m.label(address)
}

// label returns the new address of the instruction at an old one, or of its first
// copy. Like an assembler's label, it passes to the next instruction if that one was deleted.
func (m *Map) label(address uint64) (_ uint64, ok bool) {
	g := m.regionAt(address)
	if g == nil || !g.isRewritten() {
		r, ok := m.whole(ranges.Range{Low: address, High: address})
		return r.Low, ok
	}
	b := g.boundaryAt(address)
	return g.newAt(b.to + b.within), b.low < b.high || address == g.old.High
}

// copies returns the new address of each copy of the byte at an old address.
func (m *Map) copies(address uint64) (list []uint64) {
	g := m.regions.At(address)
	if g == nil {
		return []uint64{address}
	}
	for _, p := range g.appendParts(nil, ranges.Range{Low: address, High: address + 1}) {
		list = append(list, p.to)
	}
	return list
}

// isNew reports whether a new address lies in the file, or at the end of a part of it.
func (m *Map) isNew(address uint64) bool {
	if len(m.last) == 1 && m.last[0].Value.new.Contains(address) {
		return true
	}
	i := sort.Search(len(m.new), func(i int) bool { return m.new[i].High >= address })
	return i < len(m.new) && m.new[i].Low <= address
}
