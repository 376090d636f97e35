package dwarfgen

import (
	"debug/dwarf"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/leb"
	"github.com/dwarfgen/dwarfgen/internal/op"
	"github.com/dwarfgen/dwarfgen/target"
)

// locator holds the state of the variable whose location is being written.
type locator struct {
	stays, active []stay
	shape         valueShape
	frameBase     *place // of the current routine

	expression  arch.Expression
	place, high arch.Place
	symbols     []symbolUse // in the expression
	// space is that of the variable's memory locations, if inMemory.
	space    uint64
	inMemory bool
}

type symbolUse struct {
	at      int
	address address
}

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
	lives := e.m.lives.run(v.lives.first, v.lives.last)
	var before liveRecord
	for _, live := range lives {
		if live.packed&0xff >= storedTag || live.from >= live.to || live.from < before.to || live.from == before.to && live.packed == before.packed {
			return false
		}
		before = live
	}
	if lives == nil || Offset(before.to) > e.kernel.size {
		return false
	}
	list := e.beginLocationList()
	list.enter(e.kernel.start)
	for _, live := range lives {
		sp := span{Offset(live.from), Offset(live.to)}
		if size := live.packed.tag(); size <= maxShortRaw {
			list.addShort(sp, uint64(live.packed>>8), int(size))
			continue
		}
		e.locator.stays = append(e.locator.stays[:0], stay{span: sp, place: live.packed})
		e.addLocation(&list, v, sp, e.locator.stays)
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
		e.sweep(v, stays, func(sp span, stays []stay) { e.addLocation(&list, v, sp, stays) })
		stays = nil
	}
	for i := 0; i < len(stays); i++ {
		sp := stays[i].span
		for i+1 < len(stays) && stays[i+1].from == sp.to && e.m.locations.sameStay(&stays[i], &stays[i+1]) {
			i++
			sp.to = stays[i].to
		}
		e.addLocation(&list, v, sp, stays[i:i+1])
	}
	list.end()
}

func (e *encoder) addLocation(list *listWriter, v *variableRecord, sp span, stays []stay) {
	expression := e.build(v, sp, stays)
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

// build returns the expression for stays that hold together. It is valid until the next call.
func (e *encoder) build(v *variableRecord, sp span, stays []stay) []byte {
	l := &e.locator
	l.symbols = l.symbols[:0]
	l.expression.Bytes = l.expression.Bytes[:0]
	if err := e.appendStays(stays); err != nil {
		at, kind := v.site(), ErrInvalid
		if sp != everywhere {
			at = at.at(sp.from)
		}
		if errors.Is(err, target.ErrUnknown) {
			kind = ErrUnsupported
		}
		e.failf(at, kind, "%w", err)
	}
	return l.expression.Bytes
}

func (e *encoder) appendStays(stays []stay) error {
	l := &e.locator
	x, all := &l.expression, 8*l.shape.size
	var done uint64 // bits
	for i := range stays {
		s, shape := &stays[i], l.shape
		if end := s.piece.offset + s.piece.size; all != 0 && end > all {
			return fmt.Errorf("a piece ends at bit %d, but the type has %d", end, all)
		}
		if s.piece.offset > done {
			x.Bytes = op.AppendPiece(x.Bytes, s.piece.offset-done)
		}
		isPart := s.piece.size != 0 && s.piece.size != all
		if isPart {
			shape = shape.part(s.piece)
		}
		x.Pieces, x.InMemory = 0, false
		if err := e.appendPlace(s, shape); err != nil {
			return err
		}
		if err := l.noteSpace(e.dialect); err != nil {
			return err
		}
		switch done = s.piece.offset + 8*x.Pieces; {
		case x.Pieces != 0 && s.piece.size%8 != 0:
			return errors.New("a piece that is not whole bytes must lie in one register, from its start")
		case x.Pieces == 0 && isPart:
			x.Bytes, done = op.AppendPiece(x.Bytes, s.piece.size), done+s.piece.size
		}
	}
	// Some debuggers show zeros for a tail that no piece accounts for.
	if done != 0 && done < all {
		x.Bytes = op.AppendPiece(x.Bytes, all-done)
	}
	return nil
}

// part returns the shape of a piece: components of an array, or else one element.
func (v valueShape) part(piece bitRange) valueShape {
	size := (piece.size + 7) / 8
	part := valueShape{kind: unsizedShape, size: size, used: size, element: size}
	if v.kind == arrayShape && v.element != 0 && size%v.element == 0 {
		part.element = v.element
	}
	return part
}

// noteSpace makes sure that one address class can stand for all the variable's memory.
func (l *locator) noteSpace(d *arch.Dialect) error {
	if !l.expression.InMemory {
		return nil
	}
	if l.inMemory && l.space != l.expression.Space && d.VariableSpace != 0 {
		return errors.New("its locations are in two address spaces, but this target gives a variable only one")
	}
	l.space, l.inMemory = l.expression.Space, true
	return nil
}

func (e *encoder) appendPlace(s *stay, shape valueShape) error {
	l, store := &e.locator, &e.m.locations
	x, p := &l.expression, store.place(s.place)
	x.Space = 0
	switch p.kind {
	case rawExpression:
		x.Bytes = store.appendBytes(x.Bytes, s.place)
		return nil
	case integerConstant, floatConstant, bytesConstant:
		return e.appendConstant(p, shape)
	case atSymbol:
		symbol := store.rareOf(p)
		l.symbols = append(l.symbols, symbolUse{len(x.Bytes) + 1, address{e.dataSymbol(symbol.name), symbol.offset}})
		x.Bytes = op.AppendAddress(x.Bytes, symbol.offset, e.addressSize)
		e.noteMemory(target.Global)
		return nil
	case inFrame:
		return e.appendInFrame(p, shape)
	}
	l.place = p.forTarget(shape)
	if s.high != 0 {
		l.high = store.place(s.high).forTarget(shape)
		l.place.High = &l.high
	}
	return e.dialect.Locate(x, &l.place, &e.kernel.target)
}

func (e *encoder) noteMemory(space target.Space) {
	x := &e.locator.expression
	x.InMemory = true
	if info := e.spec.SpaceOf(arch.Space(space)); info != nil {
		x.Space = info.Number
	}
}

var placeKinds = [...]arch.PlaceKind{
	inRegister: arch.PlaceRegister, inMemory: arch.PlaceMemory, indirect: arch.PlaceIndirect, inSpill: arch.PlaceSpill,
}

func (p place) forTarget(shape valueShape) arch.Place {
	return arch.Place{
		Kind: placeKinds[p.kind], PerLane: p.perLane, Register: arch.Register(p.register), Space: arch.Space(p.space),
		Offset: int64(p.value), Stride: int(p.stride), SpilledRegister: p.spilledRegister,
		Size: shape.size, Used: shape.used, Element: shape.element,
	}
}

func (e *encoder) appendConstant(p place, shape valueShape) error {
	var buffer [16]byte
	value := binary.LittleEndian.AppendUint64(buffer[:0], p.value)
	switch size, isPiece := shape.size, shape.kind == unsizedShape; {
	case p.kind == bytesConstant:
		if value = e.m.locations.bytesOf(p); size != 0 && size != uint64(len(value)) {
			return fmt.Errorf("the constant has %d bytes, but the value has %d", len(value), size)
		}
	case p.kind == floatConstant:
		if size != 4 && size != 8 || shape.kind != floatShape && !isPiece {
			return errors.New("a floating-point constant needs a floating-point type of 4 or 8 bytes")
		}
		if size == 4 {
			value = binary.LittleEndian.AppendUint32(buffer[:0], math.Float32bits(float32(math.Float64frombits(p.value))))
		}
	case size == 0 || size > uint64(len(buffer)) || shape.kind == floatShape || shape.kind == arrayShape || shape.kind == compositeShape:
		return errors.New("an integer constant needs an integer, boolean, enumeration or pointer type of up to 16 bytes")
	case size < 8 && p.value>>(8*size) != 0 && int64(p.value)>>(8*size-1) != -1:
		return fmt.Errorf("the constant %d does not fit in %d bytes", int64(p.value), size)
	case shape.kind == unsignedShape:
		value = buffer[:size]
	default:
		value = binary.LittleEndian.AppendUint64(value, uint64(int64(p.value)>>63))[:size]
	}
	x := &e.locator.expression
	x.Bytes = op.AppendBlock(append(x.Bytes, op.ImplicitValue), value)
	return nil
}

// appendInFrame uses the function's frame base where the debugger can, and
// otherwise spells that base out.
func (e *encoder) appendInFrame(p place, shape valueShape) error {
	l := &e.locator
	base := l.frameBase
	switch {
	case base == nil:
		return errors.New("a global has no frame")
	case e.dialect.HasFrameBase:
		l.expression.Bytes = leb.AppendSigned(append(l.expression.Bytes, op.Fbreg), int64(p.value))
		if base.kind == nowhere {
			e.noteMemory(target.Space(e.dialect.FrameSpace))
		} else {
			e.noteMemory(base.space)
		}
		return nil
	case base.kind == nowhere:
		return errors.New("it is placed in the frame, but its function has no frame base")
	}
	l.place = base.forTarget(shape)
	l.place.Offset += int64(p.value)
	if !base.perLane {
		l.place.Stride = int(p.stride)
	}
	return e.dialect.Locate(&l.expression, &l.place, &e.kernel.target)
}

// writeFrameBase gives the open entry of a routine its DW_AT_frame_base, if it needs one.
func (e *encoder) writeFrameBase(f *functionRecord) {
	l, w := &e.locator, &e.entries
	l.frameBase = &f.frameBase
	if !e.dialect.HasFrameBase || !f.usesFrame && f.frameBase.kind == nowhere {
		return
	}
	x := &l.expression
	x.Bytes = append(x.Bytes[:0], op.CallFrameCFA)
	if f.frameBase.kind != nowhere {
		x.Bytes, l.place = x.Bytes[:0], f.frameBase.forTarget(valueShape{})
		if err := e.dialect.Locate(x, &l.place, &e.kernel.target); err != nil {
			e.failf(site{scope: f.scope}, ErrUnsupported, "frame base: %w", err)
		}
	}
	w.attribute(dwarf.AttrFrameBase, formExpression)
	w.info.data = op.AppendBlock(w.info.data, x.Bytes)
}
