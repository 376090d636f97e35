package dwarfgen

import (
	"debug/dwarf"
	"encoding/binary"
	"math"

	"github.com/dwarfgen/dwarfgen/internal/leb"
)

// writeLocation gives the open entry the variable's location or constant value.
func (e *encoder) writeLocation(v *variableRecord) {
	if v.lives.first == 0 {
		return
	}
	l := &e.locator
	l.shape, l.space, l.inMemory = e.shapeOf(v.typ), 0, false
	if !e.writeShortLocations(v) {
		e.writeStays(v, e.gatherStays(v))
	}
	if l.space != 0 && e.dialect.VariableSpace != 0 {
		e.entries.number(e.dialect.VariableSpace, l.space)
	}
}

// writeShortLocations does the usual list straight from its records, and reports
// whether this is one: rising ranges of offsets, each in another place that fits in a word.
func (e *encoder) writeShortLocations(v *variableRecord) bool {
	lives := e.m.lives.run(v.lives.first, v.lives.last, &e.locator.lives)
	var before liveRecord
	for _, live := range lives {
		if live.packed&0xff >= storedTag || live.from >= live.to || live.from < before.to || live.from == before.to && live.packed == before.packed {
			return false
		}
		before = live
	}
	if Offset(before.to) > e.kernel.size {
		return false
	}
	list := e.beginLocationList()
	list.enter(e.kernel.start)
	for lives = list.addShort(lives); len(lives) > 0; lives = list.addShort(lives[1:]) {
		sp := span{Offset(lives[0].from), Offset(lives[0].to)}
		e.addLocation(list, v, sp, e.registerExpression(v, sp, lives[0].packed))
	}
	list.end()
	return true
}

func (e *encoder) writeStays(v *variableRecord, stays []stay) {
	if len(stays) == 0 || e.err != nil {
		return
	}
	if e.holdsAlways(v, stays) {
		e.sweep(v, stays, func(_ span, stays []stay) { e.writeSingleLocation(v, stays) })
	} else {
		e.writeLocationList(v, stays)
	}
}

// holdsAlways reports whether the variable needs no list. If it does, stays
// that hold always are cut to its scope.
func (e *encoder) holdsAlways(v *variableRecord, stays []stay) bool {
	count := 0
	for i := range stays {
		if stays[i].span == everywhere {
			count++
		}
	}
	for i := 0; i < len(stays) && 0 < count && count < len(stays); i++ {
		if stays[i].span == everywhere && e.coverage.hasCode(v.scope) {
			stays[i].span = e.coverage.bounds(v.scope)
		}
	}
	return count == len(stays)
}

// checkLives finds the faults in the locations of a variable that is not written.
func (e *encoder) checkLives(v *variableRecord) {
	l := &e.locator
	l.shape, l.space, l.inMemory = e.shapeOf(v.typ), 0, false
	e.sweep(v, e.gatherStays(v), func(sp span, stays []stay) { e.build(v, sp, stays) })
}

func (e *encoder) writeSingleLocation(v *variableRecord, stays []stay) {
	l, w := &e.locator, &e.entries
	expression := e.build(v, everywhere, stays)
	switch p := e.m.locations.place(stays[0].place); {
	case e.err != nil:
	case stays[0].piece.size != 0 || p.kind < integerConstant || p.kind > bytesConstant:
		w.attribute(dwarf.AttrLocation, formExpression)
		w.info.data = leb.AppendUnsigned(w.info.data, uint64(len(expression)))
		e.appendExpression(w.info, expression)
	case p.kind == integerConstant && l.shape.size <= 8:
		if unused := 64 - 8*l.shape.size; l.shape.kind == signedShape {
			w.signed(dwarf.AttrConstValue, int64(p.value)<<unused>>unused)
		} else {
			w.unsigned(dwarf.AttrConstValue, p.value<<unused>>unused)
		}
	default:
		w.attribute(dwarf.AttrConstValue, formBlock)
		w.info.data = append(w.info.data, expression[1:]...) // the block of DW_OP_implicit_value
	}
}

func (e *encoder) writeLocationList(v *variableRecord, stays []stay) {
	list := e.beginLocationList()
	list.enter(e.kernel.start)
	if !areApart(stays) {
		e.sweep(v, stays, func(sp span, stays []stay) { e.addLocation(list, v, sp, e.build(v, sp, stays)) })
		stays = nil
	}
	for i := 0; i < len(stays); i++ {
		sp := stays[i].span
		for i+1 < len(stays) && stays[i+1].from == sp.to && e.m.locations.sameStay(&stays[i], &stays[i+1]) {
			i++
			sp.to = stays[i].to
		}
		e.addLocation(list, v, sp, e.build(v, sp, stays[i:i+1]))
	}
	list.end()
}

func (e *encoder) addLocation(list *listWriter, v *variableRecord, sp span, expression []byte) {
	list.add(sp)
	switch s := list.s; {
	case list.version5:
		s.data = leb.AppendUnsigned(s.data, uint64(len(expression)))
	case len(expression) > math.MaxUint16:
		e.failf(v.site().at(sp.from), ErrLimit, "its location takes %d bytes, past DWARF 4's limit of %d", len(expression), math.MaxUint16)
	default:
		s.data = binary.LittleEndian.AppendUint16(s.data, uint16(len(expression)))
	}
	e.appendExpression(list.s, expression)
}

func (e *encoder) appendExpression(s *section, expression []byte) {
	for _, use := range e.locator.symbols {
		s.relocate(len(s.data)+use.at, use.address, e.addressSize)
	}
	s.data = append(s.data, expression...)
}
