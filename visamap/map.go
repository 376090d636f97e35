package visamap

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"sort"
)

// Entry says that the code from Offset up to the next entry came from the
// virtual instruction Index. After scheduling, indexes repeat and go backwards.
type Entry struct {
	Offset Offset
	Index  Index
}

// Range is the half-open run of machine code [From, To).
type Range struct{ From, To Offset }

// Span is the half-open run of virtual instructions [First, End).
type Span struct{ First, End Index }

// Map answers questions about one function's code, in both directions. It is
// safe for concurrent use.
type Map struct {
	entries []Entry // by offset; none lies at or past end
	end     Offset
	spans   []span  // by index
	byOwner []span  // by instruction
	byIndex []int32 // positions in entries, by index and then offset
	bounds  []Span  // a binary tree over entries; see buildBounds
}

// Map joins the recorded instructions with the finalizer's entries, which may
// come in any order. The function's code stops at end; an entry there, such as
// the sentinel of a debug stream, covers nothing.
func (r *Recorder) Map(entries []Entry, end Offset) (*Map, error) {
	if r.err != nil {
		return nil, r.err
	}
	if r.open || r.marked {
		return nil, fmt.Errorf("index %d: %w: an instruction or mark was begun and not ended", r.start, ErrOrder)
	}
	m := &Map{entries: sortedByOffset(entries), end: end, spans: slices.Clone(r.spans), byOwner: slices.Clone(r.spans)}
	if n := len(m.entries); n > 0 && m.entries[n-1].Offset > end {
		return nil, fmt.Errorf("offset %#x is %w, which ends at %#x", m.entries[n-1].Offset, ErrRange, end)
	}
	for len(m.entries) > 0 && m.entries[len(m.entries)-1].Offset == end {
		m.entries = m.entries[:len(m.entries)-1]
	}
	slices.SortStableFunc(m.spans, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	for i := 1; i < len(m.spans); i++ {
		if a, b := m.spans[i-1], m.spans[i]; b.first < a.end {
			return nil, fmt.Errorf("%w: instruction %d owns indexes [%d, %d) and instruction %d owns [%d, %d)",
				ErrOverlap, a.owner, a.first, a.end, b.owner, b.first, b.end)
		}
	}
	m.buildIndex()
	return m, nil
}

func sortedByOffset(entries []Entry) []Entry {
	sorted := slices.Clone(entries)
	slices.SortStableFunc(sorted, func(a, b Entry) int { return cmp.Compare(a.Offset, b.Offset) })
	return sorted
}

// Owned yields, by rising offset, where each entry that has an owner starts.
func (m *Map) Owned() iter.Seq2[Offset, Instruction] {
	return func(yield func(Offset, Instruction) bool) {
		for _, e := range m.entries {
			if owner, ok := m.Owner(e.Index); ok && !yield(e.Offset, owner) {
				return
			}
		}
	}
}

// IndexAt returns the virtual instruction that the byte at offset came from:
// [Unmapped] before the first entry and in padding after the code.
func (m *Map) IndexAt(offset Offset) Index {
	i := sort.Search(len(m.entries), func(i int) bool { return m.entries[i].Offset > offset })
	if i == 0 || offset >= m.end {
		return Unmapped
	}
	return m.entries[i-1].Index
}

// Owner returns the IR instruction that owns a virtual one, if any does.
func (m *Map) Owner(index Index) (Instruction, bool) {
	i := sort.Search(len(m.spans), func(i int) bool { return m.spans[i].end > index })
	if i == len(m.spans) || m.spans[i].first > index {
		return 0, false
	}
	return m.spans[i].owner, true
}

// InstructionRanges returns the code of an IR instruction, by rising offset:
// none if it was optimised away.
func (m *Map) InstructionRanges(in Instruction) []Range {
	var all []Range
	i := sort.Search(len(m.byOwner), func(i int) bool { return m.byOwner[i].owner >= in })
	for ; i < len(m.byOwner) && m.byOwner[i].owner == in; i++ {
		all = append(all, m.Ranges(Span{m.byOwner[i].first, m.byOwner[i].end})...)
	}
	slices.SortFunc(all, func(a, b Range) int { return cmp.Compare(a.From, b.From) })
	var joined []Range
	for _, r := range all {
		joined = appendRange(joined, r)
	}
	return joined
}

// entryEnd returns where the code of entry i stops.
func (m *Map) entryEnd(i int) Offset {
	if i+1 < len(m.entries) {
		return m.entries[i+1].Offset
	}
	return m.end
}

// appendRange adds r, which starts no earlier than the last range ends.
func appendRange(ranges []Range, r Range) []Range {
	switch n := len(ranges); {
	case r.From == r.To:
		return ranges
	case n > 0 && ranges[n-1].To == r.From:
		ranges[n-1].To = r.To
		return ranges
	}
	return append(ranges, r)
}
