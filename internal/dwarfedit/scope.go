package dwarfedit

import (
	"debug/dwarf"
	"math"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// A scope is the code of a unit, a function, an inlined call or a block.
type scope struct {
	old, new    []ranges.Range
	isChanged   bool // it did not move as a whole
	isReordered bool
	isDeleted   bool
	// valid holds where a single location still holds, by what it depends on.
	valid [(onState | onFrame) + 1]*validity
}

func hasCodeAttribute(e dwarfread.Entry) bool {
	return e.Has(dwarf.AttrRanges) || e.Has(dwarf.AttrHighpc) && e.Has(dwarf.AttrLowpc)
}

// oldCode returns the code of an entry that has some.
func (w *unitWriter) oldCode(e dwarfread.Entry, fields []dwarfread.Field) []ranges.Range {
	if list := findIn(fields, dwarf.AttrRanges); list != nil {
		return w.rangeList(list)
	}
	low, high := findIn(fields, dwarf.AttrLowpc), findIn(fields, dwarf.AttrHighpc)
	if low == nil || high == nil {
		return nil
	}
	r := ranges.Range{Low: w.addressOf(e, low), High: w.addressOf(e, high)}
	if !high.IsAddress() {
		r.High += r.Low
	}
	return []ranges.Range{r}
}

// settleScope moves the code of the entry that is being written, and records its fate.
func (w *unitWriter) settleScope(index int) {
	fate := &w.fates[w.current]
	if hasCodeAttribute(w.entry) {
		isWhole := index == 0 || w.entry.Tag == dwarf.TagSubprogram
		w.scope = w.moveCode(w.oldCode(w.entry, w.fields), isWhole)
		if slices.ContainsFunc(w.scope.new, func(r ranges.Range) bool { return !r.Empty() && w.m.isNew(r.Low) }) {
			*fate = hasCode
		}
	}
	switch {
	case index == 0:
		*fate = hasNothing
		if w.scope != nil && len(w.scope.new) == 1 && !w.entry.Has(dwarf.AttrRanges) {
			w.newBase = w.scope.new[0]
		}
	case *fate == hasCode:
	case w.scope != nil && w.scope.isDeleted, w.fates[w.first+int(w.entry.Parent)] == isDeleted:
		*fate = isDeleted
	case w.scope == nil && w.entry.Tag == dwarf.TagVariable && w.entry.Has(dwarf.AttrLocation):
		*fate = hasData
	}
}

// moveCode returns the scope of some old ranges. Inserted code belongs to the scopes of the
// instruction before it. At the start of a function, it belongs only to a scope that isWhole.
func (w *writer) moveCode(old []ranges.Range, isWhole bool) *scope {
	s := &scope{old: old, new: w.moved[:0]}
	for _, r := range old {
		if moved, ok := w.m.whole(r); ok {
			s.new = append(s.new, moved)
			continue
		}
		s.isChanged = true
		if address, ok := w.m.label(r.Low); ok && r.Empty() {
			s.new = append(s.new, ranges.Range{Low: address, High: address})
		}
		for _, piece := range w.m.overlapping(r) {
			g := piece.Value
			s.isReordered = s.isReordered || g.isRewritten() && g.isReordered && !g.sameOrder
			if isWhole && intersect(r, g.old) == g.old && !g.isDeleted() {
				s.new = appendJoined(s.new, g.new)
				continue
			}
			w.parts = g.appendParts(w.parts[:0], r)
			if !w.spend(1 + len(w.parts)/partsPerCharge) {
				return s
			}
			for _, p := range w.parts {
				if isWhole && p.move == 0 && p.to == g.move(0).To {
					s.new = appendJoined(s.new, ranges.Range{Low: g.new.Low, High: p.to})
				}
				s.new = appendJoined(s.new, ranges.Range{Low: p.to, High: g.insertedAfter(p).High})
			}
		}
	}
	s.isDeleted, w.moved = s.isChanged && len(s.new) == 0, s.new
	if !s.isChanged || len(s.new) <= 1 || !w.spend(len(s.new)) {
		s.new = slices.Clone(s.new)
	} else {
		s.new = ranges.Union(s.new)
		// Debuggers take the first range of a function for its entry.
		entry, _ := w.m.pointer(old[0].Low)
		if i := slices.IndexFunc(s.new, func(r ranges.Range) bool { return r.Contains(entry) }); isWhole && i > 0 {
			s.new = slices.Concat(s.new[i:], s.new[:i])
		}
	}
	return s
}

// partsPerCharge is how many parts of moves may be looked at for the cost of writing one range.
const partsPerCharge = 8

// writeCodeAttribute writes DW_AT_low_pc, DW_AT_high_pc or DW_AT_ranges.
func (w *unitWriter) writeCodeAttribute(f *dwarfread.Field) {
	isRoot := w.current == w.first
	if !hasCodeAttribute(w.entry) {
		w.writeLoneAddress(f, isRoot)
		return
	}
	code, hadList := w.scope.new, w.entry.Has(dwarf.AttrRanges)
	switch isOneRange := len(code) == 1 && !hadList; {
	case f.Attr == dwarf.AttrLowpc && isOneRange:
		w.writeAddress(f, code[0].Low)
	case f.Attr == dwarf.AttrLowpc && isRoot:
		w.writeAddress(f, 0)
	case f.Attr == dwarf.AttrLowpc && hadList:
		w.writeLoneAddress(f, false)
	case f.Attr == dwarf.AttrLowpc, w.scope.isDeleted, f.Attr == dwarf.AttrHighpc && hadList:
	case !isOneRange:
		w.writeRangeList(dwarf.AttrRanges, code)
	case f.IsAddress():
		w.writeAddress(f, code[0].High)
	case code[0].High-code[0].Low > math.MaxUint32 || f.Form == dw.FormData8:
		w.addSpec(f.Attr, dw.FormData8)
		w.body.addNumber(code[0].High-code[0].Low, 8)
	default:
		w.addSpec(f.Attr, dw.FormData4)
		w.body.addNumber(code[0].High-code[0].Low, 4)
	}
}

// writeLoneAddress writes a DW_AT_low_pc that starts no range: that of a label, of a
// call site before DWARF 5, or of a root, where it is only the base of lists.
func (w *unitWriter) writeLoneAddress(f *dwarfread.Field, isRoot bool) {
	old := w.addressOf(w.entry, f)
	address, ok := w.m.label(old)
	switch {
	case !f.IsAddress():
		return
	case isRoot:
		address, ok = 0, true
	case w.entry.Tag == dw.TagGNUCallSite:
		address, ok = old+w.callShift, true
	case w.entry.Tag == dwarf.TagSubprogram:
		address, ok = w.m.pointer(old)
	}
	if ok {
		w.writeAddress(f, address)
	}
}

func (w *unitWriter) writeEntryPC(f *dwarfread.Field) {
	old := w.addressOf(w.entry, f)
	if !f.IsAddress() { // it counts from the entry's first address
		if !hasCodeAttribute(w.entry) || len(w.scope.old) == 0 {
			return
		}
		old += w.scope.old[0].Low
	}
	address, ok := w.m.label(old)
	if w.entry.Tag != dwarf.TagInlinedSubroutine && w.entry.Tag != dwarf.TagLexDwarfBlock {
		address, ok = w.m.pointer(old)
	}
	if hasCodeAttribute(w.entry) && w.scope.isChanged {
		ok = ok && slices.ContainsFunc(w.scope.new, func(r ranges.Range) bool { return r.Contains(address) })
	}
	if ok {
		w.writeAddress(f, address)
	}
}
