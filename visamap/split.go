package visamap

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
)

// Part is one function's share of code that several functions were finalized into.
type Part struct {
	Code    Range // empty if none of the function is left
	Entries []Entry
}

// Split divides code among functions that share one index space, such as a
// kernel and its subroutines. It takes the indexes of each and returns the part
// of each, in the same order.
//
// A function's code is contiguous, but a finalizer gives the instructions that
// it adds whichever index is at hand, often another function's. Each border is
// therefore put where the most entries agree with it, not at the first index
// that belongs elsewhere.
func Split(entries []Entry, code Range, functions []Span) ([]Part, error) {
	entries = sortedByOffset(entries)
	if n := len(entries); n > 0 && entries[n-1].Offset > code.To {
		return nil, fmt.Errorf("offset %#x is %w, which ends at %#x", entries[n-1].Offset, ErrRange, code.To)
	}
	if len(entries) > 0 && entries[0].Offset < code.From {
		return nil, fmt.Errorf("offset %#x is %w: the code starts at %#x", entries[0].Offset, ErrOrder, code.From)
	}
	entries = entries[:sort.Search(len(entries), func(i int) bool { return entries[i].Offset == code.To })]
	owners, err := functionsOf(entries, functions)
	if err != nil {
		return nil, err
	}
	anchors := findAnchors(entries, owners, len(functions))
	parts := make([]Part, len(functions))
	if len(anchors) == 0 && len(parts) > 0 {
		parts[0] = Part{code, entries}
	}
	last := lastOfHighest(entries)
	first, from := 0, code.From
	for i, a := range anchors {
		end, to := len(entries), code.To
		if i+1 < len(anchors) {
			end = border(entries, owners, last, a, anchors[i+1])
			to = entries[end].Offset
		}
		parts[a.function] = Part{Range{from, to}, entries[first:end:end]}
		first, from = end, to
	}
	return parts, nil
}

const noFunction = -1

// functionsOf returns, for each entry, the function that its index belongs to.
func functionsOf(entries []Entry, functions []Span) ([]int, error) {
	var order []int
	for f, s := range functions {
		if s.First < s.End {
			order = append(order, f)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(functions[a].First, functions[b].First) })
	for i := 1; i < len(order); i++ {
		if a, b := functions[order[i-1]], functions[order[i]]; b.First < a.End {
			return nil, fmt.Errorf("%w: one function has indexes [%d, %d) and another [%d, %d)", ErrOverlap, a.First, a.End, b.First, b.End)
		}
	}
	owners := make([]int, len(entries))
	for i, e := range entries {
		owners[i] = noFunction
		j := sort.Search(len(order), func(j int) bool { return functions[order[j]].End > e.Index })
		if j < len(order) && functions[order[j]].First <= e.Index {
			owners[i] = order[j]
		}
	}
	return owners, nil
}

// anchor is an entry that is taken to lie in the function whose index it has.
type anchor struct{ function, entry int }

// findAnchors returns, in code order, the median entry of each function that
// has code. Each index counts once, at its last entry, so that strays, which
// repeat one index early, cannot outvote a short function.
func findAnchors(entries []Entry, owners []int, functions int) []anchor {
	seen := map[Index]bool{}
	positions := make([][]int, functions)
	for i, e := range slices.Backward(entries) {
		if f := owners[i]; f != noFunction && !seen[e.Index] {
			seen[e.Index] = true
			positions[f] = append(positions[f], i)
		}
	}
	var anchors []anchor
	for f, p := range positions {
		if len(p) > 0 {
			anchors = append(anchors, anchor{f, p[len(p)/2]})
		}
	}
	slices.SortFunc(anchors, func(a, b anchor) int { return cmp.Compare(a.entry, b.entry) })
	return anchors
}

// lastOfHighest returns the position of the last entry that has the highest index.
func lastOfHighest(entries []Entry) int {
	last, highest := 0, Index(0)
	for i, e := range entries {
		if e.Index != Unmapped && e.Index >= highest {
			last, highest = i, e.Index
		}
	}
	return last
}

// border returns the position of the first entry of the later of two neighbouring
// functions. Of the entries with the highest index only the last is counted, since the
// finalizer gives that index to the instructions it adds. Code whose index belongs to
// neither function stays with the earlier one.
func border(entries []Entry, owners []int, last int, left, right anchor) int {
	best, score, bestScore := left.entry+1, 0, 0
	for i := left.entry + 1; i < right.entry; i++ {
		switch {
		case i != last && entries[i].Index == entries[last].Index:
		case owners[i] == left.function:
			score++
		case owners[i] == right.function:
			score--
		}
		if score >= bestScore {
			best, bestScore = i+1, score
		}
	}
	return best
}
