package dwarfedit

import (
	"math/bits"
	"slices"
	"sort"

	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// An order indexes the moves of a rewritten function by their old addresses, so
// that a question about any old range takes one short search for each of its ends.
type order struct {
	sameOrder   bool // see Rewritten
	isReordered bool // some move goes back in the old code
	movedBytes  uint64

	// stretches holds the old code that is left, in order, and then an empty one at the function's end.
	stretches []stretch
	// atStep has the index of the boundary at every 1<<stepBits old bytes, which is about one for each stretch.
	// A search then reads one or two stretches. One through all of them spent a tenth of the time waiting for memory.
	atStep     []uint32
	stepBits   int
	deletes    bool     // some old code is in no move
	inserted   []uint64 // for each move, the inserted bytes before it; nil if there are none at all
	*copyIndex          // nil unless some old code is in several moves
}

// A stretch is old code whose first copy lies in one move. There may be one for each
// instruction, so it holds offsets into the old and the new function, half the size of addresses.
// The layout of this index takes more than a tenth off the time of a rewrite.
type stretch struct {
	low, high uint32
	to        uint32 // the new offset of its first byte
	move      uint32
	// earlierRunAt is the new offset by which all stretches before this one have run.
	// laterRunAt is the lowest new offset of this stretch and all those after it.
	earlierRunAt, laterRunAt uint32
	bytesBefore              uint32 // in the stretches before this one
}

// addStretch adds some of the old code of a move.
func (g *Region) addStretch(old ranges.Range, move int) {
	m := g.move(move)
	g.stretches = append(g.stretches, stretch{
		low: uint32(old.Low - g.old.Low), high: uint32(old.High - g.old.Low),
		to: uint32(m.To + old.Low - m.From - g.new.Low), move: uint32(move),
	})
}

// A copyIndex answers for the later copies, which stretches leave out.
type copyIndex struct {
	// byFrom lists the moves in order of From. It is read as a balanced tree, with
	// the middle of each slice as its root. reach is the highest old end under each root.
	byFrom     []moveKey
	reach      []uint64
	repeats    []Move   // the moves that hold a later copy of some byte
	lowestLeft []uint64 // for each move, the lowest old start among it and the moves after
}

// A moveKey has a move's old offset above its index, so that keys sort as plain numbers.
type moveKey uint64

func (k moveKey) move() int { return int(uint32(k)) }

func (g *Region) index(sameOrder bool) {
	o := &order{sameOrder: sameOrder, stretches: make([]stretch, 0, len(g.moves)+1)}
	byFrom := make([]moveKey, 0, 256) // on the stack, for most functions
	byFrom = slices.Grow(byFrom, len(g.moves))
	for i, m := range g.moves {
		o.isReordered = o.isReordered || i > 0 && m.From < g.moves[i-1].From+g.moves[i-1].Size
		byFrom, o.movedBytes = append(byFrom, moveKey(m.From<<32|uint64(i))), o.movedBytes+m.Size
	}
	g.order = o
	slices.Sort(byFrom)
	end := g.old.Low
	for _, key := range byFrom {
		old := g.move(key.move()).old()
		if old.Low < end {
			g.indexCopies(slices.Clone(byFrom))
			break
		}
		g.addStretch(old, key.move())
		end = old.High
	}
	oldSize, newSize := uint32(g.old.High-g.old.Low), uint32(g.new.High-g.new.Low)
	o.stretches = append(o.stretches, stretch{low: oldSize, high: oldSize, to: newSize})
	earlier, later, bytes := uint32(0), newSize, uint32(0)
	for i := range o.stretches {
		s, fromEnd := &o.stretches[i], &o.stretches[len(o.stretches)-1-i]
		s.earlierRunAt, s.bytesBefore = earlier, bytes
		earlier, later, bytes = max(earlier, s.to+s.high-s.low), min(later, fromEnd.to), bytes+s.high-s.low
		fromEnd.laterRunAt = later
	}
	o.deletes = bytes < oldSize
	o.indexSteps(oldSize)
	if o.movedBytes < g.new.High-g.new.Low {
		o.inserted = make([]uint64, len(g.moves))
		var moved uint64
		for i, m := range g.moves {
			o.inserted[i], moved = m.To-moved, moved+m.Size
		}
	}
}

// indexSteps sets atStep, up to the step after the one in which the old function ends.
func (o *order) indexSteps(oldSize uint32) {
	o.stepBits = bits.Len32(oldSize / uint32(len(o.stretches)))
	o.atStep = make([]uint32, int(oldSize>>o.stepBits)+2)
	i, last := 0, len(o.stretches)-1
	for step := range o.atStep {
		for i < last && uint64(o.stretches[i].high) <= uint64(step)<<o.stepBits {
			i++
		}
		o.atStep[step] = uint32(i)
	}
}

// indexCopies sets stretches and copyIndex for moves that overlap in the old code.
func (g *Region) indexCopies(byFrom []moveKey) {
	n := len(g.moves)
	g.copyIndex = &copyIndex{byFrom: byFrom, reach: make([]uint64, n), lowestLeft: make([]uint64, n)}
	g.setReach(0, n)
	var pieces []ranges.Piece[int] // in an index the later piece wins
	lowest := g.old.High
	for i := range slices.Backward(g.moves) {
		m := g.move(i)
		lowest = min(lowest, m.From)
		pieces, g.lowestLeft[i] = append(pieces, ranges.Piece[int]{Range: m.old(), Value: i}), lowest
	}
	g.stretches = g.stretches[:0]
	firstBytes := make([]uint64, n)
	for _, p := range ranges.NewIndex(pieces) {
		g.addStretch(p.Range, p.Value)
		firstBytes[p.Value] += p.High - p.Low
	}
	for i, m := range g.moves {
		if firstBytes[i] < m.Size {
			g.repeats = append(g.repeats, g.move(i))
		}
	}
}

func (g *Region) setReach(start, end int) uint64 {
	if start == end {
		return 0
	}
	root := (start + end) / 2
	g.reach[root] = max(g.move(g.byFrom[root].move()).old().High, g.setReach(start, root), g.setReach(root+1, end))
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
		if g.move(g.byFrom[root].move()).From >= r.High {
			return
		}
		visit(g.byFrom[root].move())
		start = root + 1
	}
}

// A boundary is an old address in a rewritten function, between the instructions before it and those after.
type boundary struct {
	*stretch        // the first that ends after the address, or else the empty one
	index    int    // of that stretch
	within   uint32 // how many of its bytes lie before the address
}

func (g *Region) boundaryAt(address uint64) boundary {
	offset := uint32(min(max(address, g.old.Low), g.old.High) - g.old.Low)
	step := offset >> g.stepBits
	low, high := int(g.atStep[step]), int(g.atStep[step+1])
	low += sort.Search(high-low, func(i int) bool { return g.stretches[low+i].high > offset })
	s := &g.stretches[low]
	return boundary{s, low, max(offset, s.low) - s.low}
}

func (g *Region) oldAt(offset uint32) uint64 { return g.old.Low + uint64(offset) }

func (g *Region) newAt(offset uint32) uint64 { return g.new.Low + uint64(offset) }

// allRun returns the new address by which every instruction before an old one has run once.
func (g *Region) allRun(address uint64) uint64 {
	b := g.boundaryAt(address)
	if b.within == 0 {
		return g.newAt(b.earlierRunAt)
	}
	return g.newAt(max(b.earlierRunAt, b.to+b.within))
}

// noneRun returns the new address up to which no instruction has run that ends at
// or after an old address. Nothing runs after a function's end.
func (g *Region) noneRun(address uint64) uint64 {
	if address >= g.old.High {
		return g.new.High
	}
	last := g.boundaryAt(address - 1)
	if g.oldAt(last.low) >= address { // the byte before the address was deleted
		return g.newAt(last.laterRunAt)
	}
	return g.newAt(min(last.to+last.within+1, g.stretches[last.index+1].laterRunAt))
}

// undecided returns the new code in which the instructions before an old address
// have not all run, and yet some of those after it have.
func (g *Region) undecided(address uint64) ranges.Range {
	if g.sameOrder || address == g.old.Low {
		return ranges.Range{}
	}
	return ranges.Range{Low: g.noneRun(address), High: g.allRun(address)}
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
		return g.oldAt(g.stretches[b.index-1].high)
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
	valid := ranges.Range{Low: g.allRun(r.Low), High: g.noneRun(r.High)}
	if g.deletedBefore(r.Low) < r.Low { // code that was put in its place belongs to the range before
		next := sort.Search(len(g.moves), func(i int) bool { return g.move(i).To >= valid.Low })
		if next == len(g.moves) {
			return list
		}
		valid.Low = g.move(next).To
	}
	if g.copyIndex == nil {
		return appendJoined(list, valid)
	}
	earlier, _ := slices.BinarySearch(g.lowestLeft, r.Low)
	if earlier == 0 {
		return appendJoined(list, valid)
	}
	last := g.move(earlier - 1) // the last move that has code from before r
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
		case p.to != g.move(p.move).To:
		case p.move == 0 && r.Low == g.old.Low:
			valid.Low = g.new.Low
		case p.move > 0 && holdsAfter(g.move(p.move-1)):
			valid.Low = g.move(p.move-1).To + g.move(p.move-1).Size
		}
		if p.move == len(g.moves)-1 && holdsAfter(g.move(p.move)) {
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
		return uint64(high.bytesBefore + high.within - low.bytesBefore - low.within)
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
	i := sort.Search(len(g.moves), func(i int) bool { return g.move(i).To+g.move(i).Size > address })
	if i == len(g.moves) {
		return g.movedBytes
	}
	return max(address, g.move(i).To) - g.new.Low - g.inserted[i]
}
