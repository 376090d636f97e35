// Package ranges holds ranges of code addresses, sets of them, and indexes that
// find what lies at an address.
package ranges

import (
	"cmp"
	"container/heap"
	"math"
	"math/bits"
	"slices"
	"sort"
)

// Range is the PCs from Low up to but not including High.
type Range struct{ Low, High uint64 }

// Everything holds every PC that code can be at.
var Everything = Range{0, math.MaxUint64}

// Empty reports whether the range holds no PC, as a reversed one does not.
func (r Range) Empty() bool { return r.High <= r.Low }

// Contains reports whether pc lies in the range.
func (r Range) Contains(pc uint64) bool { return r.Low <= pc && pc < r.High }

// Set is ranges that are sorted, not empty, and neither overlap nor touch.
type Set []Range

// Union returns the PCs that lie in any of the ranges.
func Union(ranges []Range) Set {
	sorted := slices.DeleteFunc(slices.Clone(ranges), Range.Empty)
	slices.SortFunc(sorted, func(a, b Range) int { return cmp.Compare(a.Low, b.Low) })
	set := Set(sorted[:0])
	for _, r := range sorted {
		if last := len(set) - 1; last >= 0 && r.Low <= set[last].High {
			set[last].High = max(set[last].High, r.High)
		} else {
			set = append(set, r)
		}
	}
	return set
}

// Overlapping returns the ranges that share a PC with r. They are not cut to it.
func (s Set) Overlapping(r Range) Set {
	if r.Empty() {
		return nil
	}
	s = s[sort.Search(len(s), func(i int) bool { return s[i].High > r.Low }):]
	return s[:sort.Search(len(s), func(i int) bool { return s[i].Low >= r.High })]
}

// Contains reports whether pc lies in the set.
func (s Set) Contains(pc uint64) bool { return len(s.Overlapping(Range{pc, pc + 1})) > 0 }

// Covers reports whether every PC of r lies in the set.
func (s Set) Covers(r Range) bool {
	near := s.Overlapping(r)
	return r.Empty() || len(near) == 1 && near[0].Low <= r.Low && r.High <= near[0].High
}

// Clip returns the part of the set that lies in r.
func (s Set) Clip(r Range) Set {
	part := slices.Clone(s.Overlapping(r))
	if n := len(part); n > 0 {
		part[0].Low, part[n-1].High = max(part[0].Low, r.Low), min(part[n-1].High, r.High)
	}
	return part
}

// Bounds returns the smallest range that holds the set.
func (s Set) Bounds() Range {
	if len(s) == 0 {
		return Range{}
	}
	return Range{s[0].Low, s[len(s)-1].High}
}

// Bytes counts the PCs.
func (s Set) Bytes() (n uint64) {
	for _, r := range s {
		n += r.High - r.Low
	}
	return n
}

// Piece is a range and what lies there.
type Piece[T any] struct {
	Range
	Value T
}

// Index is pieces that are sorted and do not overlap.
type Index[T any] []Piece[T]

// NewIndex cuts pieces where they overlap. The later piece wins. If they
// are an index already, it returns them.
func NewIndex[T any](pieces []Piece[T]) Index[T] {
	if Index[T](pieces).Valid() {
		return pieces
	}
	starts := Order(nil, len(pieces), func(i int) uint64 { return pieces[i].Low })
	index := make(Index[T], 0, len(pieces)*3/2)
	var open latestFirst
	for pc := uint64(0); len(starts) > 0 || len(open.IntSlice) > 0; {
		if len(open.IntSlice) == 0 {
			pc = pieces[starts[0]].Low
		}
		for ; len(starts) > 0 && pieces[starts[0]].Low <= pc; starts = starts[1:] {
			heap.Push(&open, &starts[0])
		}
		top := pieces[open.IntSlice[0]]
		if top.High <= pc {
			heap.Pop(&open)
			continue
		}
		top.Low = pc
		if len(starts) > 0 {
			top.High = min(top.High, pieces[starts[0]].Low)
		}
		index, pc = append(index, top), top.High
	}
	return index
}

// Valid reports whether the pieces are sorted, not empty, and do not overlap.
func (x Index[T]) Valid() bool {
	for i, piece := range x {
		if piece.Empty() || i > 0 && piece.Low < x[i-1].High {
			return false
		}
	}
	return true
}

// latestFirst is a heap of indexes with the greatest on top. Push takes a pointer,
// which unlike a number needs no allocation.
type latestFirst struct{ sort.IntSlice }

func (h *latestFirst) Less(i, j int) bool { return h.IntSlice[i] > h.IntSlice[j] }
func (h *latestFirst) Push(x any)         { h.IntSlice = append(h.IntSlice, int(*x.(*uint64))) }
func (h *latestFirst) Pop() any {
	h.IntSlice = h.IntSlice[:len(h.IntSlice)-1]
	return nil
}

// From returns the pieces that end after pc.
func (x Index[T]) From(pc uint64) Index[T] {
	return x[sort.Search(len(x), func(i int) bool { return x[i].High > pc }):]
}

// Overlapping returns the pieces that share a PC with r. They are not cut to it.
func (x Index[T]) Overlapping(r Range) Index[T] {
	x = x.From(r.Low)
	return x[:sort.Search(len(x), func(i int) bool { return x[i].Low >= r.High })]
}

// At returns what lies at pc, or the zero T.
func (x Index[T]) At(pc uint64) (value T) {
	if rest := x.From(pc); len(rest) > 0 && rest[0].Low <= pc {
		return rest[0].Value
	}
	return value
}

// Order returns the numbers below n, sorted by an address and then by themselves.
// It uses the memory of room, which may be nil.
func Order(room []uint64, n int, address func(i int) uint64) []uint64 {
	order, lowest, highest := slices.Grow(room[:0], n)[:n], uint64(math.MaxUint64), uint64(0)
	for i := range order {
		order[i] = address(i)
		lowest, highest = min(lowest, order[i]), max(highest, order[i])
	}
	// Sorting plain numbers takes a third of the time that a comparison function
	// does, so each address shares a word with its index where both fit.
	shift := bits.Len(uint(n))
	fits := bits.Len64(highest-lowest)+shift <= 64
	for i := range order {
		order[i] = (order[i]-lowest)<<shift | uint64(i)
	}
	if fits {
		slices.Sort(order)
	}
	for i := range order {
		order[i] &= 1<<shift - 1
	}
	if !fits {
		slices.SortStableFunc(order, func(a, b uint64) int { return cmp.Compare(address(int(a)), address(int(b))) })
	}
	return order
}
