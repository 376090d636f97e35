package dwarfedit

import (
	"cmp"
	"slices"
	"sort"

	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// An order indexes the moves of a rewritten function by their old addresses, so
// that a question about any old range takes one binary search for each of its ends.
type order struct {
	sameOrder   bool // see Rewritten
	isReordered bool // some move goes back in the old code
	movedBytes  uint64

	// stretches holds the old code that is left, in order, and then an empty one at the function's end.
	stretches  []stretch
	deletes    bool     // some old code is in no move
	inserted   []uint64 // for each move, the inserted bytes before it; nil if there are none at all
	*copyIndex          // nil unless some old code is in several moves
}

// A stretch is old code whose first copy lies in one move.
type stretch struct {
	ranges.Range
	to   uint64 // the new address of its first byte
	move int
	// earlierRunAt is the new address by which all stretches before this one have run.
	// laterRunAt is the lowest new address of this stretch and all those after it.
	earlierRunAt, laterRunAt uint64
	bytesBefore              uint64 // in the stretches before this one
}

// A copyIndex answers for the later copies, which stretches leave out.
type copyIndex struct {
	// byFrom lists the moves in order of From. It is read as a balanced tree, with
	// the middle of each slice as its root. reach is the highest old end under each root.
	byFrom     []int32
	reach      []uint64
	repeats    []Move   // the moves that hold a later copy of some byte
	lowestLeft []uint64 // for each move, the lowest old start among it and the moves after
}

func (g *Region) index(sameOrder bool) {
	o := &order{sameOrder: sameOrder, stretches: make([]stretch, 0, len(g.moves)+1)}
	byFrom := make([]int32, len(g.moves))
	for i, m := range g.moves {
		o.isReordered = o.isReordered || i > 0 && m.From < g.moves[i-1].old().High
		byFrom[i], o.movedBytes = int32(i), o.movedBytes+m.Size
	}
	g.order = o
	slices.SortFunc(byFrom, func(a, b int32) int { return cmp.Compare(g.moves[a].From, g.moves[b].From) })
	for n, i := range byFrom {
		if n > 0 && g.moves[i].From < o.stretches[n-1].High {
			g.indexCopies(byFrom)
			break
		}
		o.stretches = append(o.stretches, stretch{Range: g.moves[i].old(), to: g.moves[i].To, move: int(i)})
	}
	o.stretches = append(o.stretches, stretch{Range: ranges.Range{Low: g.old.High, High: g.old.High}, to: g.new.High})
	earlier, later, bytes := g.new.Low, g.new.High, uint64(0)
	for i := range o.stretches {
		s, fromEnd := &o.stretches[i], &o.stretches[len(o.stretches)-1-i]
		s.earlierRunAt, s.bytesBefore = earlier, bytes
		earlier, later, bytes = max(earlier, s.to+s.High-s.Low), min(later, fromEnd.to), bytes+s.High-s.Low
		fromEnd.laterRunAt = later
	}
	o.deletes = bytes < g.old.High-g.old.Low
	if o.movedBytes < g.new.High-g.new.Low {
		o.inserted = make([]uint64, len(g.moves))
		moved := g.new.Low
		for i, m := range g.moves {
			o.inserted[i], moved = m.To-moved, moved+m.Size
		}
	}
}

// indexCopies sets stretches and copyIndex for moves that overlap in the old code.
func (g *Region) indexCopies(byFrom []int32) {
	n := len(g.moves)
	g.copyIndex = &copyIndex{byFrom: byFrom, reach: make([]uint64, n), lowestLeft: make([]uint64, n)}
	g.setReach(0, n)
	var pieces []ranges.Piece[int] // in an index the later piece wins
	lowest := g.old.High
	for i, m := range slices.Backward(g.moves) {
		lowest = min(lowest, m.From)
		pieces, g.lowestLeft[i] = append(pieces, ranges.Piece[int]{Range: m.old(), Value: i}), lowest
	}
	g.stretches = g.stretches[:0]
	firstBytes := make([]uint64, n)
	for _, p := range ranges.NewIndex(pieces) {
		m := g.moves[p.Value]
		g.stretches = append(g.stretches, stretch{Range: p.Range, to: m.To + p.Low - m.From, move: p.Value})
		firstBytes[p.Value] += p.High - p.Low
	}
	for i, m := range g.moves {
		if firstBytes[i] < m.Size {
			g.repeats = append(g.repeats, m)
		}
	}
}

func (g *Region) setReach(start, end int) uint64 {
	if start == end {
		return 0
	}
	root := (start + end) / 2
	g.reach[root] = max(g.moves[g.byFrom[root]].old().High, g.setReach(start, root), g.setReach(root+1, end))
	return g.reach[root]
}

// eachOverlapping visits the moves in byFrom[start:end] that may share old bytes with r.
func (g *Region) eachOverlapping(r ranges.Range, start, end int, visit func(move int)) {
	for start < end {
		root := (start + end) / 2
		if g.reach[root] <= r.Low {
			return
		}
		g.eachOverlapping(r, start, root, visit)
		if g.moves[g.byFrom[root]].From >= r.High {
			return
		}
		visit(int(g.byFrom[root]))
		start = root + 1
	}
}

// A boundary is an old address in a rewritten function, between the instructions before it and those after.
type boundary struct {
	*stretch        // the first that ends after the address, or else the empty one
	index    int    // of that stretch
	within   uint64 // how many of its bytes lie before the address
}

func (g *Region) boundaryAt(address uint64) boundary {
	low, count := 0, len(g.stretches)
	for count > 1 { // this form of binary search compiles without a branch
		half := count / 2
		if g.stretches[low+half-1].High <= address {
			low += half
		}
		count -= half
	}
	s := &g.stretches[low]
	return boundary{s, low, max(address, s.Low) - s.Low}
}

// allRun returns the new address by which every instruction before the boundary has run once.
func (b boundary) allRun() uint64 {
	if b.within == 0 {
		return b.earlierRunAt
	}
	return max(b.earlierRunAt, b.to+b.within)
}

// noneRun returns the new address up to which no instruction has run that ends at
// or after an old address. Nothing runs after a function's end.
func (g *Region) noneRun(address uint64) uint64 {
	if address >= g.old.High {
		return g.new.High
	}
	last := g.boundaryAt(address - 1)
	if last.Low >= address { // the byte before the address was deleted
		return last.laterRunAt
	}
	return min(last.to+last.within+1, g.stretches[last.index+1].laterRunAt)
}

// undecided returns the new code in which the instructions before an old address
// have not all run, and yet some of those after it have.
func (g *Region) undecided(address uint64) ranges.Range {
	if g.sameOrder || address == g.old.Low {
		return ranges.Range{}
	}
	return ranges.Range{Low: g.noneRun(address), High: g.boundaryAt(address).allRun()}
}

// deletedBefore returns where the deleted code starts that ends at an old address,
// or that address itself if the instruction before it is left.
func (g *Region) deletedBefore(address uint64) uint64 {
	if !g.isRewritten() || !g.deletes {
		return address
	}
	switch b := g.boundaryAt(address); {
	case b.within > 0:
		return address
	case b.index == 0:
		return g.old.Low
	default:
		return g.stretches[b.index-1].High
	}
}

// appendValid appends the new code in which a fact holds that held throughout the
// old range r, such as a variable's location or a call-frame rule.
//
// DWARF does not say which instructions such a fact depends on. Any instruction
// before r may help to set it up, and the last one in r, or any after it, may
// destroy it. So it holds only where all of the former have run and none of the latter.
// Inserted code is taken to change nothing, so it has the state that the code before it left.
func (g *Region) appendValid(list []ranges.Range, r ranges.Range) []ranges.Range {
	if g.sameOrder {
		return g.appendValidInPlace(list, r)
	}
	valid := ranges.Range{Low: g.boundaryAt(r.Low).allRun(), High: g.noneRun(r.High)}
	if g.deletedBefore(r.Low) < r.Low { // code that was put in its place belongs to the range before
		next := sort.Search(len(g.moves), func(i int) bool { return g.moves[i].To >= valid.Low })
		if next == len(g.moves) {
			return list
		}
		valid.Low = g.moves[next].To
	}
	if g.copyIndex == nil {
		return appendJoined(list, valid)
	}
	earlier, _ := slices.BinarySearch(g.lowestLeft, r.Low)
	if earlier == 0 {
		return appendJoined(list, valid)
	}
	last := g.moves[earlier-1] // the last move that has code from before r
	again := last.To + min(last.Size, r.Low-last.From)
	if again <= valid.Low {
		return appendJoined(list, valid)
	}
	// A copy runs code from before r once more, which may overwrite anything.
	// The fact returns only if that code leads up to r again.
	repeat := sort.Search(len(g.repeats), func(i int) bool { return g.repeats[i].To+g.repeats[i].Size > valid.Low })
	list = appendJoined(list, ranges.Range{Low: valid.Low, High: min(valid.High, g.repeats[repeat].To)})
	if last.old().High >= r.Low {
		list = appendJoined(list, ranges.Range{Low: again, High: valid.High})
	}
	return list
}

// appendValidInPlace is appendValid for code that runs in its old order. Each
// instruction has what it had. Inserted code may be reached from the code before it
// or lead to the code after it, so it has only what holds at both.
func (g *Region) appendValidInPlace(list []ranges.Range, r ranges.Range) []ranges.Range {
	holdsAfter := func(m Move) bool { return r.Contains(m.old().High) || m.old().High == g.old.High }
	for _, p := range g.appendParts(nil, r) {
		valid := ranges.Range{Low: p.to, High: p.end()}
		switch {
		case p.to != g.moves[p.move].To:
		case p.move == 0 && r.Low == g.old.Low:
			valid.Low = g.new.Low
		case p.move > 0 && holdsAfter(g.moves[p.move-1]):
			valid.Low = g.moves[p.move-1].To + g.moves[p.move-1].Size
		}
		if p.move == len(g.moves)-1 && holdsAfter(g.moves[p.move]) {
			valid.High = g.insertedAfter(p).High
		}
		list = appendJoined(list, valid)
	}
	return list
}

// bytesFrom counts the bytes of the new code that came from an old range.
func (g *Region) bytesFrom(r ranges.Range) (n uint64) {
	if g.copyIndex == nil {
		low, high := g.boundaryAt(r.Low), g.boundaryAt(r.High)
		return high.bytesBefore + high.within - low.bytesBefore - low.within
	}
	for _, p := range g.appendParts(nil, r) {
		n += p.old.High - p.old.Low
	}
	return n
}

// movedBefore counts the bytes before a new address that came from the old code.
func (g *Region) movedBefore(address uint64) uint64 {
	address = min(max(address, g.new.Low), g.new.High)
	if g.inserted == nil {
		return address - g.new.Low
	}
	i := sort.Search(len(g.moves), func(i int) bool { return g.moves[i].To+g.moves[i].Size > address })
	if i == len(g.moves) {
		return g.movedBytes
	}
	return max(address, g.moves[i].To) - g.new.Low - g.inserted[i]
}
