package dwarfedit

import (
	"debug/dwarf"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// appendValid appends the new code in which something still holds that held
// throughout an old range. If it needsSetter, it is lost with the instruction just
// before the range, which is nearly always the one that set it.
func (w *writer) appendValid(list []ranges.Range, r ranges.Range, needsSetter bool) []ranges.Range {
	if moved, ok := w.m.whole(r); ok {
		return appendJoined(list, moved)
	}
	start := len(list)
	for _, piece := range w.m.overlapping(r) {
		switch g, old := piece.Value, intersect(r, piece.Range); {
		case old.Empty() || g.isDeleted() || !w.spend(1):
		case g.IsShifted():
			list = appendJoined(list, ranges.Range{Low: g.shift(old.Low), High: g.shift(old.High)})
		case !needsSetter || g.deletedBefore(old.Low) == old.Low:
			list = g.appendValid(list, old)
		}
	}
	w.spend(len(list) - start)
	return list
}

// movedBytes counts the bytes that came from an old range in the rewritten functions,
// and those of them that lie in some new ranges.
func (w *writer) movedBytes(old ranges.Range, valid []ranges.Range) (all, kept uint64) {
	for _, piece := range w.m.overlapping(old) {
		if g := piece.Value; g.isRewritten() && !old.Empty() {
			n := g.bytesFrom(intersect(old, g.old))
			all += n
			if g.copyIndex != nil || g.sameOrder { // then each part of the range is visited
				w.spend(int(min(n, uint64(len(g.moves)))) / (partsPerCharge * partsPerCharge))
			}
			for _, r := range valid {
				kept += g.movedBefore(r.High) - g.movedBefore(r.Low)
			}
		}
	}
	return all, kept
}

// A validity says where a location still holds.
type validity struct {
	code      []ranges.Range
	all, kept uint64 // see movedBytes
	isWhole   bool   // a single location still holds throughout its scope
}

// add adds the new code for an old range in which a location held.
func (v *validity) add(w *writer, old ranges.Range, depends dependence) {
	var room [4]ranges.Range
	valid := w.appendValid(room[:0], old, depends&onState != 0)
	if depends&onFrame != 0 && len(w.unsteadyFrame) > 0 {
		var steady []ranges.Range
		for _, r := range valid {
			steady = appendWithout(steady, r, w.unsteadyFrame)
		}
		valid = steady
		w.spend(len(valid))
	}
	all, kept := w.movedBytes(old, valid)
	v.code, v.all, v.kept = append(v.code, valid...), v.all+all, v.kept+kept
}

// count adds a variable's location to the loss.
func (l *Loss) count(v *validity) {
	l.LocationBytes += v.all
	if v.kept < v.all {
		l.Variables++
		l.LostLocationBytes += v.all - v.kept
	}
}

// writeLocationList writes an attribute that names a location list.
func (w *unitWriter) writeLocationList(f *dwarfread.Field) {
	list, err := w.readList(dwarfread.LocationList, f)
	if err != nil && f.Attr >= dw.AttrLoUser {
		w.drop("attribute %#x is dropped, since it is not known which section it refers to", uint32(f.Attr))
		return
	}
	w.fail(err)
	startsAtZero := w.startAtEntry(list)
	isChanged := slices.ContainsFunc(list, func(e dwarfread.ListEntry) bool {
		_, ok := w.m.whole(ranges.Range{Low: e.Low, High: e.High})
		return !ok
	})
	l := w.beginList(dwarfread.LocationList)
	// gcc's views number the rows at one address. Each entry has a pair, and an entry that is empty counts too.
	views, viewsAt := w.viewsOf(f, len(list)), len(l.Data)
	hasViews := len(views) > 0 && !isChanged
	if hasViews {
		l.addBytes(views...)
	}
	start := len(l.Data)
	v := validity{code: w.valid}
	for i, e := range list {
		old := ranges.Range{Low: e.Low, High: e.High}
		depends, ok := w.convertExpression(l.name, e.Expr, e.End)
		v.code = v.code[:0]
		switch {
		case !ok && !hasViews:
		case e.Default && !isChanged: // otherwise it would take the place of what is lost
			l.addBytes(dw.LLEDefaultLocation)
			l.addExpression(&w.expression)
		case e.Default:
		case !isChanged:
			moved, _ := w.m.whole(old)
			if i == 0 && startsAtZero {
				moved.Low = 0
			}
			if hasViews || l.canHold(moved) {
				v.code = append(v.code, moved)
			}
		default:
			v.add(w.writer, old, depends)
		}
		for _, r := range v.code {
			l.addRange(r)
			l.addExpression(&w.expression)
		}
	}
	w.valid = v.code
	if f.Attr == dwarf.AttrLocation {
		w.count(&v)
	}
	if len(l.Data) == start && isChanged {
		return
	}
	l.end()
	w.writeOffset(f.Attr, l.name, start)
	if hasViews {
		w.writeOffset(dw.AttrGNULocviews, l.name, viewsAt)
	}
}

// startAtEntry repairs a list whose first range runs from address 0 into the variable's
// function, as ptxas writes one that holds from the function's entry. It reports whether it did.
func (w *unitWriter) startAtEntry(list []dwarfread.ListEntry) bool {
	if len(list) == 0 || list[0].Low != 0 || w.m.regionAt(0) != nil || w.scope == nil || len(w.scope.old) == 0 {
		return false
	}
	g := w.m.regions.At(list[0].High - 1)
	if g == nil || !g.old.Contains(w.scope.old[0].Low) {
		return false
	}
	list[0].Low = g.old.Low
	return true
}

// viewsOf returns the pairs of view numbers that go with a location list of count entries, or nil.
func (w *unitWriter) viewsOf(list *dwarfread.Field, count int) []byte {
	views := w.field(dw.AttrGNULocviews)
	if views == nil || list.Attr != dwarf.AttrLocation {
		return nil
	}
	_, section := w.ListSection(dwarfread.LocationList)
	c := cursor.At(section, views.Number)
	for range 2 * count {
		c.SkipLEB()
	}
	if c.Failed() {
		return nil
	}
	return section[views.Number:c.Pos()]
}

// writeBlock writes an attribute that holds an expression or plain bytes.
func (w *unitWriter) writeBlock(f *dwarfread.Field) {
	end := f.Offset + f.Size
	start := end - len(f.Data)
	if !holdsExpression(f) {
		w.expression.reset()
		if w.copyBytes(&w.expression, w.unit.section, start, end) {
			w.addBlock(f)
		}
		return
	}
	mayLose := f.Attr == dwarf.AttrLocation && w.scope != nil && w.scope.isChanged && w.entry.Tag != dwarf.TagCallSiteParameter &&
		w.entry.Tag != dw.TagGNUCallSiteParameter
	depends, ok := w.convertExpression(w.unit.section, f.Data, end)
	switch {
	case !ok && w.fates[w.current] == hasData:
		w.drop("a variable outside any function loses its location, since its data is not found in the new file")
	case !ok:
	case mayLose && depends&^onMemory != 0:
		w.writeSingleLocation(f, depends)
	default:
		w.addBlock(f)
	}
}

// holdsExpression reports whether a block is an expression. Before DWARF 4 only the attribute tells.
func holdsExpression(f *dwarfread.Field) bool {
	if f.Attr >= dw.AttrLoUser {
		return f.Form == dw.FormExprloc || f.Attr >= dw.AttrGNUCallSiteValue && f.Attr <= dw.AttrGNUCallSiteTargetClobbered
	}
	return f.Form == dw.FormExprloc || f.Attr != dwarf.AttrConstValue && f.Attr != dwarf.AttrDiscrList && f.Attr != dwarf.AttrDefaultValue
}

// addBlock gives an attribute the bytes in w.expression.
func (w *unitWriter) addBlock(f *dwarfread.Field) {
	form, size := f.Form, uint64(len(w.expression.Data))
	switch {
	case form == dw.FormBlock1 && size < 1<<8:
		w.body.addNumber(size, 1)
	case form == dw.FormExprloc:
		w.body.addULEB(size)
	default:
		form = dw.FormBlock
		w.body.addULEB(size)
	}
	w.addSpec(f.Attr, form)
	w.body.add(&w.expression)
}

// writeSingleLocation writes the location in w.expression, which held throughout
// the variable's scope. If it no longer does, it becomes a list.
func (w *unitWriter) writeSingleLocation(f *dwarfread.Field, depends dependence) {
	s := w.scope
	// A slot in the frame is the variable's own, whatever is inserted or deleted.
	isSlot := depends == onFrame|onMemory
	if isSlot {
		depends = onFrame
	}
	v := s.valid[depends]
	if v == nil {
		v = new(validity)
		for _, r := range s.old {
			v.add(w.writer, r, depends)
		}
		v.code = ranges.Union(v.code)
		isLost := slices.ContainsFunc(s.new, func(r ranges.Range) bool { return !ranges.Set(v.code).Covers(r) })
		isUnsteady := slices.ContainsFunc(s.new, func(r ranges.Range) bool { return len(ranges.Set(w.unsteadyFrame).Overlapping(r)) > 0 })
		v.isWhole = !s.isDeleted && (!isLost || isSlot && !s.isReordered && !isUnsteady)
		s.valid[depends] = v
	}
	w.count(v)
	if v.isWhole {
		w.addBlock(f)
	} else if len(v.code) > 0 && w.spend(len(v.code)) {
		l := w.beginList(dwarfread.LocationList)
		w.writeOffset(f.Attr, l.name, len(l.Data))
		for _, r := range v.code {
			l.addRange(r)
			l.addExpression(&w.expression)
		}
		l.end()
	}
}
