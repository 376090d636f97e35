package dwarfgen

import (
	"github.com/dwarfgen/dwarfgen/visamap"
)

// extent says what a liveRecord's bounds count. Its values fit in the bits that a
// placeRef leaves free.
type extent placeRef

const (
	overOffsets extent = iota << 4
	overIndexes
	always
	// earlierLives is no range: its bounds are the ids of more of the variable's records.
	earlierLives
	extentMask = earlierLives
)

// liveRecord is one call of Live or its kin. A variable's records are
// consecutive; when another's come between, it starts a new run with a link to
// the old one.
type liveRecord struct {
	from, to uint32
	packed   placeRef // with the extent
}

func (r *liveRecord) extent() extent { return extent(r.packed) & extentMask }

func (r *liveRecord) place() placeRef { return r.packed &^ placeRef(extentMask) }

// Always places the variable for as long as its scope lasts.
func (v Variable) Always(loc Location) Variable {
	v.addLive(always, 0, 0, loc)
	return v
}

// Live places the variable while the program counter is in [from, to). Ranges
// may come in any order. They may overlap only where they agree, or place
// different pieces of the variable. An empty range is ignored.
func (v Variable) Live(from, to Offset, loc Location) Variable {
	// Most ranges are the next of the newest variable, in a place that fits in a word.
	if m := v.m; m != nil && v.h == m.growing && m.growingRecord != nil && from <= to && loc.rare == nil && loc.head.tag()-1 < perLaneTag {
		*m.lives.next() = liveRecord{uint32(from), uint32(to), loc.head}
		m.growingRecord.lives.push(m.lives.last)
		return v
	}
	v.addLive(overOffsets, uint32(from), uint32(to), loc)
	return v
}

// LiveIndexes is [Variable.Live] over the code that came from the virtual
// instructions [first, end) of the variable's routine, wherever it was scheduled.
// The value must be in place before first runs, so first is the one after the write.
func (v Variable) LiveIndexes(first, end visamap.Index, loc Location) Variable {
	v.addLive(overIndexes, uint32(first), uint32(end), loc)
	return v
}

func (v Variable) addLive(e extent, from, to uint32, loc Location) {
	record := v.record()
	if record == nil {
		return
	}
	m := v.m
	switch {
	case from > to && e == overIndexes:
		m.failf(record.site(), ErrRange, "the range of indexes [%d, %d) is reversed", from, to)
	case from > to:
		m.failf(record.site(), ErrRange, "the range [%#x, %#x) is reversed", from, to)
	case record.scope == 0 && e != always:
		m.failf(record.site(), ErrInvalid, "a global belongs to no code, so its location must hold always")
	case record.flags&inCode == 0 && record.scope != 0 && (e != always || !loc.isStatic()):
		m.failf(record.site(), ErrInvalid, "a source function's variable can only be static or constant: place others in a scope from Inline")
	case loc.place().kind == inFrame && record.flags&inCode != 0:
		m.functionOf(record.scope).usesFrame = true
	}
	r, err := m.locations.store(loc)
	if err != nil {
		m.failf(record.site(), ErrInvalid, "%w", err)
	}
	if !m.usable() {
		return
	}
	if run := record.lives; run.last != 0 && run.last != m.lives.last {
		record.lives.first = m.lives.push(liveRecord{uint32(run.first), uint32(run.last), placeRef(earlierLives)})
	}
	record.lives.push(m.lives.push(liveRecord{from, to, r | placeRef(e)}))
	m.grow(v.h, record)
}

// grow makes a variable the one whose run of live records may simply go on.
func (m *Module) grow(h handle, record *variableRecord) {
	m.growing, m.growingRecord = h, nil
	if record.flags&inCode != 0 {
		m.growingRecord = record
	}
}
