package visamap

import (
	"cmp"
	"slices"
	"sort"
)

func (m *Map) buildIndex() {
	m.byIndex = make([]int32, len(m.entries))
	for i := range m.byIndex {
		m.byIndex[i] = int32(i)
	}
	slices.SortFunc(m.byIndex, func(a, b int32) int {
		return cmp.Or(cmp.Compare(m.entries[a].Index, m.entries[b].Index), cmp.Compare(a, b))
	})
	if n := len(m.entries); n > 0 {
		m.bounds = make([]Span, 2*n-1)
		m.buildBounds(0, 0, n)
	}
}

// buildBounds stores at node the lowest and the highest index of entries
// [lo, hi). With these a query costs what it returns, not what it spans, which
// matters when many variables live through a long function.
func (m *Map) buildBounds(node, lo, hi int) Span {
	b := Span{m.entries[lo].Index, m.entries[lo].Index}
	if hi-lo > 1 {
		mid := (lo + hi) / 2
		left, right := m.buildBounds(node+1, lo, mid), m.buildBounds(node+2*(mid-lo), mid, hi)
		b = Span{min(left.First, right.First), max(left.End, right.End)}
	}
	m.bounds[node] = b
	return b
}

// Ranges returns the code that came from a span of virtual instructions, by
// rising offset.
func (m *Map) Ranges(s Span) []Range {
	if len(m.entries) == 0 {
		return nil
	}
	return m.collect(nil, s, 0, 0, len(m.entries))
}

func (m *Map) collect(ranges []Range, s Span, node, lo, hi int) []Range {
	switch lowest, highest := m.bounds[node].First, m.bounds[node].End; {
	case highest < s.First || lowest >= s.End:
		return ranges
	case lowest >= s.First && highest < s.End:
		return appendRange(ranges, Range{m.entries[lo].Offset, m.entryEnd(hi - 1)})
	}
	mid := (lo + hi) / 2
	ranges = m.collect(ranges, s, node+1, lo, mid)
	return m.collect(ranges, s, node+2*(mid-lo), mid, hi)
}

// Lifetime returns the code over which a value stays in place, given the
// instruction that writes it and the last that reads it. Scheduling moves other
// instructions into and out of that stretch, so it is found from those two
// alone: it starts after the write and ends with the read. A first of 0 means
// that the value is there on entry. The range is empty if no code is left.
func (m *Map) Lifetime(first, last Index) Range {
	indexOf := func(i int) Index { return m.entries[m.byIndex[i]].Index }
	last = min(last, Unmapped-1)
	lo := sort.Search(len(m.byIndex), func(i int) bool { return indexOf(i) >= first })
	hi := sort.Search(len(m.byIndex), func(i int) bool { return indexOf(i) > last })
	if lo >= hi {
		return Range{}
	}
	r := Range{m.entries[m.byIndex[lo]].Offset, m.entryEnd(int(m.byIndex[hi-1]))}
	if first != 0 && indexOf(lo) == first {
		afterWrite := sort.Search(len(m.byIndex), func(i int) bool { return indexOf(i) > first })
		r.From = m.entryEnd(int(m.byIndex[afterWrite-1]))
	}
	if r.From >= r.To {
		return Range{}
	}
	return r
}
