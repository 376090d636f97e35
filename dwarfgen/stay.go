package dwarfgen

import (
	"cmp"
	"slices"

	"github.com/dwarfgen/dwarfgen/visamap"
)

// stay is a variable, or a piece of one, in one place over a span of code.
type stay struct {
	span
	piece bitRange
	place placeRef
	high  placeRef // the upper lanes' place, if apart
}

// everywhere is the span of a location that holds always.
var everywhere = span{0, ^Offset(0)}

// gatherStays turns a variable's recorded ranges into spans of machine code.
func (e *encoder) gatherStays(v *variableRecord) []stay {
	m, stays := e.m, e.locator.stays[:0]
	for run := v.lives; run.first != 0; {
		first, last := run.first, run.last
		run.first = 0
		for id := first; id <= last; id++ {
			live := m.lives.at(id)
			switch {
			case live.extent() == earlierLives:
				run = list[liveID]{liveID(live.from), liveID(live.to)}
			case live.extent() == overOffsets && Offset(live.to) > e.kernel.size:
				e.failf(v.site().at(Offset(live.to)), ErrRange, "the range [%#x, %#x) runs past the code, which ends at %#x", live.from, live.to, e.kernel.size)
			default:
				stays = e.appendLive(stays, v, live)
			}
		}
	}
	e.locator.stays = stays
	return stays
}

func (e *encoder) appendLive(stays []stay, v *variableRecord, live *liveRecord) []stay {
	store := &e.m.locations
	s := stay{span: span{Offset(live.from), Offset(live.to)}, place: live.place()}
	if s.place.tag() == storedTag {
		if p := store.place(s.place); p.kind == inPiece {
			s.piece, s.place = store.rareOf(p).piece, store.rareOf(p).first
		}
		if p := store.place(s.place); p.kind == inHalves {
			s.place, s.high = store.rareOf(p).first, store.rareOf(p).high
		}
	}
	switch live.extent() {
	case always:
		s.span = everywhere
	case overIndexes:
		code := e.virtualCodeOf(v)
		if code == nil {
			return stays
		}
		for _, r := range code.Ranges(visamap.Span{First: visamap.Index(live.from), End: visamap.Index(live.to)}) {
			s.span = span{r.From, r.To}
			stays = e.appendResolved(stays, v, s)
		}
		return stays
	}
	return e.appendResolved(stays, v, s)
}

func (e *encoder) virtualCodeOf(v *variableRecord) *virtualCode {
	var code *virtualCode
	if v.scope != 0 {
		code = e.kernel.virtual[e.m.scopes.at(v.scope).function]
	}
	if code == nil {
		e.failf(v.site(), ErrInvalid, "its location is in terms of a virtual ISA, but its function has no index map or debug stream")
	}
	return code
}

func (s *locationStore) sameStay(a, b *stay) bool {
	return a.piece == b.piece && s.same(a.place, b.place) && s.same(a.high, b.high)
}

// areApart reports whether stays are whole values in rising order that do not
// overlap, as most are.
func areApart(stays []stay) bool {
	for i := range stays {
		if stays[i].piece.size != 0 || i > 0 && stays[i].from < stays[i-1].to {
			return false
		}
	}
	return true
}

// sweep cuts overlapping stays at every border, and visits each stretch with the
// stays that hold over it, ordered by piece.
func (e *encoder) sweep(v *variableRecord, stays []stay, visit func(span, []stay)) {
	slices.SortStableFunc(stays, func(a, b stay) int { return cmp.Compare(a.from, b.from) })
	active := e.locator.active[:0]
	for at := Offset(0); (len(stays) > 0 || len(active) > 0) && e.err == nil; {
		if len(active) == 0 {
			at = stays[0].from
		}
		for ; len(stays) > 0 && stays[0].from == at; stays = stays[1:] {
			active = e.activate(v, active, stays[0])
		}
		for len(stays) > 0 && stays[0].from <= firstEnd(active) && e.prolong(active, &stays[0]) {
			stays = stays[1:]
		}
		end := firstEnd(active)
		if len(stays) > 0 {
			end = min(end, stays[0].from)
		}
		visit(span{at, end}, active)
		active, at = slices.DeleteFunc(active, func(s stay) bool { return s.to == end }), end
	}
	e.locator.active = active
}

func firstEnd(stays []stay) Offset {
	end := everywhere.to
	for i := range stays {
		end = min(end, stays[i].to)
	}
	return end
}

// prolong merges s into the active stay that says the same, if there is one.
func (e *encoder) prolong(active []stay, s *stay) bool {
	for i := range active {
		if e.m.locations.sameStay(&active[i], s) {
			active[i].to = max(active[i].to, s.to)
			return true
		}
	}
	return false
}

// activate adds s to the stays that hold at its start, which it must not contradict.
func (e *encoder) activate(v *variableRecord, active []stay, s stay) []stay {
	i, _ := slices.BinarySearchFunc(active, s, func(a, b stay) int { return cmp.Compare(a.piece.offset, b.piece.offset) })
	for j := max(i-1, 0); j < min(i+1, len(active)); j++ {
		other := &active[j]
		if e.prolong(active[j:j+1], &s) {
			return active
		}
		if a, b := other.piece, s.piece; a.size == 0 || b.size == 0 || a.offset < b.offset+b.size && b.offset < a.offset+a.size {
			if end := min(other.to, s.to); end == everywhere.to {
				e.failf(v.site(), ErrConflict, "it is given two different locations that both hold always")
			} else {
				e.failf(v.site().at(s.from), ErrConflict, "it is given two different locations over [%#x, %#x)", s.from, end)
			}
			return active
		}
	}
	return slices.Insert(active, i, s)
}
