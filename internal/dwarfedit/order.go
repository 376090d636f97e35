package dwarfedit

import (
	"cmp"
	"slices"
	"sort"

	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// An order indexes the moves of a rewritten function, so that a question about
// any old range takes a few binary searches.
type order struct {
	sameOrder   bool // see Rewritten
	isReordered bool // some move goes back in the old code

	// byFrom lists the moves in order of From. It is read as a balanced tree, with
	// the middle of each slice as its root. reach is the highest old end under each root.
	byFrom []int32
	reach  []uint64

	// firstCopies gives the move that holds the first copy of each old byte.
	// allRunAt[i] is the new address by which firstCopies[:i+1] have all run.
	firstCopies ranges.Index[int32]
	allRunAt    []uint64
	repeats     []int32 // the moves that hold a later copy of some byte

	highestRun []uint64 // for each move, the highest old end among it and the moves before
	lowestLeft []uint64 // for each move, the lowest old start among it and the moves after

	oldBytes, newBytes byteCount
}

func newOrder(moves []Move, sameOrder bool) *order {
	n := len(moves)
	o := &order{
		sameOrder: sameOrder, byFrom: make([]int32, n), reach: make([]uint64, n),
		highestRun: make([]uint64, n), lowestLeft: make([]uint64, n),
	}
	var highest uint64
	lowest := moves[n-1].From
	for i, m := range moves {
		o.isReordered = o.isReordered || m.From < highest
		highest, lowest = max(highest, m.old().High), min(lowest, moves[n-1-i].From)
		o.byFrom[i], o.highestRun[i], o.lowestLeft[n-1-i] = int32(i), highest, lowest
	}
	slices.SortFunc(o.byFrom, func(a, b int32) int { return cmp.Compare(moves[a].From, moves[b].From) })
	o.setReach(moves, 0, n)
	o.findFirstCopies(moves)
	o.oldBytes = newByteCount(n, func(i int) ranges.Range { return moves[o.byFrom[i]].old() })
	o.newBytes = newByteCount(n, func(i int) ranges.Range { return ranges.Range{Low: moves[i].To, High: moves[i].To + moves[i].Size} })
	return o
}

func (o *order) setReach(moves []Move, start, end int) uint64 {
	if start == end {
		return 0
	}
	root := (start + end) / 2
	o.reach[root] = max(moves[o.byFrom[root]].old().High, o.setReach(moves, start, root), o.setReach(moves, root+1, end))
	return o.reach[root]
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

func (o *order) findFirstCopies(moves []Move) {
	pieces := make([]ranges.Piece[int32], len(moves))
	hasCopies := false
	for i, move := range o.byFrom {
		pieces[i] = ranges.Piece[int32]{Range: moves[move].old(), Value: move}
		hasCopies = hasCopies || i > 0 && pieces[i].Low < pieces[i-1].High
	}
	if hasCopies { // in an index the later piece wins
		slices.SortFunc(pieces, func(a, b ranges.Piece[int32]) int { return cmp.Compare(b.Value, a.Value) })
	}
	o.firstCopies = ranges.NewIndex(pieces)
	o.allRunAt = make([]uint64, len(o.firstCopies))
	firstBytes := make([]uint64, len(moves))
	var at uint64
	for i, p := range o.firstCopies {
		at = max(at, moves[p.Value].To+p.High-moves[p.Value].From)
		o.allRunAt[i] = at
		firstBytes[p.Value] += p.High - p.Low
	}
	for i, m := range moves {
		if firstBytes[i] < m.Size {
			o.repeats = append(o.repeats, int32(i))
		}
	}
}

// allRun returns the new address by which every instruction before an old address has run once.
func (g *Region) allRun(address uint64) uint64 {
	n := sort.Search(len(g.firstCopies), func(i int) bool { return g.firstCopies[i].Low >= address })
	if n == 0 {
		return g.new.Low
	}
	last := g.firstCopies[n-1]
	at := g.moves[last.Value].To + min(address, last.High) - g.moves[last.Value].From
	if n > 1 {
		at = max(at, g.allRunAt[n-2])
	}
	return at
}

// noneRun returns the new address up to which no instruction has run that ends at or
// after an old address. Nothing runs after a function's end.
func (g *Region) noneRun(address uint64) uint64 {
	i, _ := slices.BinarySearch(g.highestRun, address)
	if i == len(g.moves) || address >= g.old.High {
		return g.new.High
	}
	m := g.moves[i]
	return m.To + max(address, m.From) - m.From
}

// undecided returns the new code in which the instructions before an old address
// have not all run, and yet some of those after it have.
func (g *Region) undecided(address uint64) ranges.Range {
	if g.sameOrder {
		return ranges.Range{}
	}
	return ranges.Range{Low: g.noneRun(address), High: g.allRun(address)}
}

// followsDeleted reports whether the instruction before an old address was deleted.
func (g *Region) followsDeleted(address uint64) bool {
	rest := g.firstCopies.From(address - 1)
	return address > g.old.Low && (len(rest) == 0 || rest[0].Low >= address)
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
	if g.followsDeleted(r.Low) { // code that was put in its place belongs to the range before
		next := sort.Search(len(g.moves), func(i int) bool { return g.moves[i].To >= valid.Low })
		if next == len(g.moves) {
			return list
		}
		valid.Low = g.moves[next].To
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
	repeat := sort.Search(len(g.repeats), func(i int) bool { return g.moves[g.repeats[i]].To+g.moves[g.repeats[i]].Size > valid.Low })
	list = appendJoined(list, ranges.Range{Low: valid.Low, High: min(valid.High, g.moves[g.repeats[repeat]].To)})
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

// A byteCount tells how many bytes of some ranges, which may overlap, lie in another range.
type byteCount struct{ lows, highs sums }

func newByteCount(n int, at func(int) ranges.Range) byteCount {
	lows, highs := make([]uint64, n), make([]uint64, n)
	for i := range n {
		r := at(i)
		lows[i], highs[i] = r.Low, r.High
	}
	return byteCount{newSums(lows), newSums(highs)}
}

func (c byteCount) in(r ranges.Range) uint64 {
	return c.lows.distancesTo(r.High) - c.highs.distancesTo(r.High) - c.lows.distancesTo(r.Low) + c.highs.distancesTo(r.Low)
}

// sums holds the running totals of some sorted numbers, from 0. They may wrap around.
type sums []uint64

func newSums(numbers []uint64) sums {
	slices.Sort(numbers)
	s := make(sums, len(numbers)+1)
	for i, n := range numbers {
		s[i+1] = s[i] + n
	}
	return s
}

// distancesTo adds up how far each number that is below x is below it.
func (s sums) distancesTo(x uint64) uint64 {
	n := sort.Search(len(s)-1, func(i int) bool { return s[i+1]-s[i] >= x })
	return uint64(n)*x - s[n]
}
