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
	cache         registerCache
	lives         []liveRecord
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
		Offset: int64(p.value), Stride: int(p.stride),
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
