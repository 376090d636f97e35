package resolve

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/leb"
	"github.com/dwarfgen/dwarfgen/internal/op"
	"github.com/dwarfgen/dwarfgen/target"
)

// add gives the variable one more [Location], made of pieces that hold together over code.
func (l *locator) add(code Range, pieces []bounded) {
	memory := l.memory
	start, firstAddress := len(memory.bytes), len(memory.addresses)
	l.expression.Bytes = memory.bytes
	if err := l.appendPieces(code, pieces); err != nil {
		l.fail(code, err)
		return
	}
	memory.bytes = l.expression.Bytes
	memory.addLocation(code, memory.bytes[start:]).Addresses = memory.addresses[firstAddress:]
}

func (m *memory) addLocation(code Range, expression []byte) *Location {
	// Filled in place for speed: a struct literal is built on the stack, and copying it stalls the processor.
	m.locations = append(m.locations, Location{})
	added := &m.locations[len(m.locations)-1]
	added.Range, added.Expression = code, expression
	return added
}

func (l *locator) fail(code Range, err error) {
	at, kind := l.variable.Site(), record.Invalid
	if code != everywhere {
		at = at.At(code.From)
	}
	if errors.Is(err, arch.ErrUnreadable) {
		if !l.warned {
			l.Warnf(at, record.Unsupported, "%w", err)
		}
		l.warned = true
		return
	}
	if errors.Is(err, target.ErrUnknown) {
		kind = record.Unsupported
	}
	l.Failf(at, kind, "%w", err)
}

// appendPieces appends a composite location description, or a simple one if the
// only piece is the whole value.
func (l *locator) appendPieces(code Range, pieces []bounded) error {
	x := &l.expression
	all, done := 8*l.layout.Size, uint64(0) // in bits
	for i := range pieces {
		piece := pieces[i].piece
		if end := piece.Offset + piece.Size; all != 0 && end > all {
			return fmt.Errorf("a piece ends at bit %d, but the type has %d", end, all)
		}
		if piece.Offset > done {
			x.Bytes = op.AppendPiece(x.Bytes, piece.Offset-done)
		}
		x.Pieces, x.InMemory, x.Space = 0, false, 0
		part := &pieces[i]
		if piece.Size != 0 && piece.Size != all {
			part = &bounded{location: l.asPiece(part.location, piece.Offset == 0), high: part.high}
		}
		if err := l.appendLocation(code, part, l.layout.OfPiece(piece)); err != nil {
			return err
		}
		if err := l.noteSpace(); err != nil {
			return err
		}
		done = piece.Offset + 8*x.Pieces
		switch {
		case x.Pieces != 0 && piece.Size%8 != 0:
			return errors.New("a piece that is not whole bytes must lie in one register, from its start")
		case x.Pieces == 0 && piece.Size != 0 && piece.Size != all:
			x.Bytes = op.AppendPiece(x.Bytes, piece.Size)
			done += piece.Size
		}
	}
	// Some debuggers show zeros for a tail that no piece accounts for.
	if done != 0 && done < all {
		x.Bytes = op.AppendPiece(x.Bytes, all-done)
	}
	return nil
}

// noteSpace makes sure that one address class can stand for all the variable's memory.
func (l *locator) noteSpace() error {
	if !l.expression.InMemory {
		return nil
	}
	if l.inMemory && l.space != l.expression.Space && l.m.Spec.Dialect.VariableSpace != 0 {
		return errors.New("its locations are in two address spaces, but this target gives a variable only one")
	}
	l.space, l.inMemory = l.expression.Space, true
	return nil
}

// appendLocation appends the operators for one location. The kinds that mean the
// same on every target are lowered here, and the others by the target's dialect.
func (l *locator) appendLocation(code Range, b *bounded, layout record.Layout) error {
	x := &l.expression
	switch location := b.location; location.Kind {
	case record.ShortExpression:
		x.Bytes = location.AppendExpression(x.Bytes)
	case record.Expression:
		x.Bytes = append(x.Bytes, l.m.OperandsOf(location).Text...)
	case record.IntegerConstant, record.FloatConstant, record.BytesConstant:
		var buffer [maxIntegerSize]byte
		value, err := l.constantBytes(&buffer, location, layout)
		x.Bytes = op.AppendBlock(append(x.Bytes, dw.OpImplicitValue), value)
		return err
	case record.AtSymbol:
		symbol := l.m.OperandsOf(location)
		declared, err := l.declared(symbol, location.Space, layout, code)
		if err != nil {
			return err
		}
		return l.appendSymbol(declared.Name, symbol.Offset, declared.Space)
	case record.Computed:
		return l.appendComputed(location, layout)
	case record.InLaneMask:
		return l.appendLaneMask(location, layout)
	case record.InFrame:
		return l.appendInFrame(location, layout)
	default:
		setPlace(&l.place, location, layout)
		if b.high.Kind != record.Nowhere {
			setPlace(&l.high, b.high, layout)
			l.place.High = &l.high
		}
		return l.m.Spec.Dialect.Locate(x, &l.place, &l.target)
	}
	return nil
}

var placeKinds = [...]arch.PlaceKind{
	record.InRegister: arch.PlaceRegister,
	record.InMemory:   arch.PlaceMemory,
	record.Indirect:   arch.PlaceIndirect,
	record.InSpill:    arch.PlaceSpill,
	record.InLaneMask: arch.PlaceRegister,
}

// setPlace puts a location and the layout of its value as a dialect takes them.
func setPlace(p *arch.Place, location record.Location, layout record.Layout) {
	*p = arch.Place{}
	p.Kind, p.PerLane = placeKinds[location.Kind.Base()], location.IsPerLane()
	p.Register, p.Space = arch.Register(location.Register), arch.Space(location.Space)
	p.Offset, p.Stride = int64(location.Value), int(location.Stride)
	p.Size, p.Used, p.Element = layout.Size, layout.Used, layout.Element
}

func (l *locator) appendSymbol(name string, offset uint64, space target.Space) error {
	info := l.m.Spec.SpaceOf(arch.Space(space))
	if info == nil || info.NoSymbols {
		return fmt.Errorf("%w address space: %s has no symbols in a %v space", target.ErrUnknown, l.m.Spec.Name, space)
	}
	if err := info.CheckReadable(); err != nil {
		return err
	}
	if l.dataSymbols[name] == 0 {
		if l.dataSymbols == nil {
			l.dataSymbols = map[string]uint32{}
		}
		l.dataSymbols[name] = l.output.AddSymbol(name).Symbol
	}
	x, memory := &l.expression, l.memory
	at := len(x.Bytes) - len(memory.bytes) + 1 // after the operator
	address := Address{l.dataSymbols[name], offset}
	if own := l.m.Spec.Dialect.AppendSymbol; own != nil {
		x.Bytes = own(x.Bytes, info, &l.target)
	} else {
		x.Bytes = op.AppendAddress(x.Bytes, 0, l.target.AddressSize)
	}
	if l.m.Spec.Virtual { // ptxas drops what is added to a symbol in local memory
		x.Bytes = op.AppendOffset(x.Bytes, int64(address.Offset))
		address.Offset = 0
	}
	memory.addresses = append(memory.addresses, AddressOperand{at, address})
	l.noteMemory(space)
	return nil
}

func (l *locator) noteMemory(space target.Space) {
	l.expression.InMemory = true
	if info := l.m.Spec.SpaceOf(arch.Space(space)); info != nil {
		l.expression.Space = info.Number
	}
}

func (l *locator) appendLaneMask(mask record.Location, layout record.Layout) error {
	locate := l.m.Spec.Dialect.LocateMask
	switch {
	case locate == nil:
		return fmt.Errorf("%w location: %s has no lane masks", target.ErrUnknown, l.m.Spec.Name)
	case layout.Kind == record.FloatShape || layout.Kind == record.ArrayShape || layout.Kind == record.CompositeShape:
		return errors.New("a bit of a lane mask needs a boolean or integer type")
	}
	setPlace(&l.place, mask, layout)
	return locate(&l.expression, &l.place, &l.target)
}

// appendInFrame uses the routine's frame base where the debugger can, and
// otherwise spells that base out.
func (l *locator) appendInFrame(location record.Location, layout record.Layout) error {
	if l.routine == nil {
		return errors.New("a global has no frame")
	}
	dialect, base := &l.m.Spec.Dialect, l.frameBaseOf(l.routine)
	if dialect.HasFrameBase {
		l.expression.Bytes = leb.AppendSigned(append(l.expression.Bytes, dw.OpFbreg), int64(location.Value))
		if base.Kind == record.Nowhere {
			base.Space = target.Space(dialect.FrameSpace)
		}
		l.noteMemory(base.Space)
		return nil
	}
	if base.Kind == record.Nowhere {
		return errors.New("it is placed in the frame, but its function has no frame base")
	}
	base.Value += location.Value
	if !base.IsPerLane() {
		base.Stride = location.Stride
	}
	setPlace(&l.place, base, layout)
	return dialect.Locate(&l.expression, &l.place, &l.target)
}

// enterRoutine returns the routine's DW_AT_frame_base, or nil if it needs none.
func (l *locator) enterRoutine(f *record.Function) []byte {
	l.routine = f
	dialect, x := &l.m.Spec.Dialect, &l.expression
	*x = arch.Expression{Bytes: l.memory.bytes}
	switch base := l.frameBaseOf(f); {
	case l.m.Spec.Virtual: // the assembler rewrites local symbols to count from it
		x.Bytes = append(x.Bytes, dw.OpCallFrameCFA)
	case !dialect.HasFrameBase:
	case base.Kind != record.Nowhere:
		setPlace(&l.place, base, record.Layout{})
		if err := dialect.Locate(x, &l.place, &l.target); err != nil {
			l.Failf(f.Site(), record.Unsupported, "frame base: %w", err)
			return nil
		}
	case f.UsesFrame:
		x.Bytes = append(x.Bytes, dw.OpCallFrameCFA)
	}
	start := len(l.memory.bytes)
	l.memory.bytes = x.Bytes
	return x.Bytes[start:]
}

const maxIntegerSize = 16 // bytes

func isConstant(kind record.LocationKind) bool {
	return kind == record.IntegerConstant || kind == record.FloatConstant || kind == record.BytesConstant
}

// setConstant gives a variable that is always one constant its DW_AT_const_value, or a location that holds the value.
func (l *locator) setConstant(v *Variable, constant record.Location) {
	var buffer [maxIntegerSize]byte
	value, err := l.constantBytes(&buffer, constant, l.layout)
	switch unused := 64 - 8*l.layout.Size; {
	case err != nil:
		l.fail(everywhere, err)
	case constant.Kind != record.IntegerConstant || l.layout.Size > 8:
		start := len(l.memory.bytes)
		if l.routine == nil {
			v.Class, l.memory.bytes = BlockConstant, append(l.memory.bytes, value...)
		} else { // gdb's "info locals" leaves out a variable whose DW_AT_const_value is a block
			l.memory.bytes = op.AppendBlock(append(l.memory.bytes, dw.OpImplicitValue), value)
		}
		l.memory.addLocation(everywhere, l.memory.bytes[start:])
	case l.layout.Kind == record.SignedShape:
		v.Class, v.Constant = SignedConstant, uint64(int64(constant.Value)<<unused>>unused)
	default:
		v.Class, v.Constant = UnsignedConstant, constant.Value<<unused>>unused
	}
}

// constantBytes returns a constant as the little-endian bytes of a value with the given layout.
func (l *locator) constantBytes(buffer *[maxIntegerSize]byte, constant record.Location, layout record.Layout) ([]byte, error) {
	size, bits := layout.Size, constant.Value
	switch kind := layout.Kind; {
	case constant.Kind == record.BytesConstant:
		value := l.m.OperandsOf(constant).Text
		if size != 0 && size != uint64(len(value)) {
			return nil, fmt.Errorf("the constant has %d bytes, but the value has %d", len(value), size)
		}
		return append(buffer[:0], value...), nil
	case constant.Kind == record.FloatConstant:
		// A piece has no shape of its own, and may be a floating-point component.
		if size != 4 && size != 8 || kind != record.FloatShape && kind != record.UnsizedShape {
			return nil, errors.New("a floating-point constant needs a floating-point type of 4 or 8 bytes")
		}
		if size == 4 {
			bits = uint64(math.Float32bits(float32(math.Float64frombits(bits))))
		}
	case size == 0 || size > maxIntegerSize || !kind.IsInteger() && kind != record.UnsizedShape:
		return nil, errors.New("an integer constant needs an integer, boolean, enumeration or pointer type of up to 16 bytes")
	case size < 8 && bits>>(8*size) != 0 && int64(bits)>>(8*size-1) != -1:
		return nil, fmt.Errorf("the constant %d does not fit in %d bytes", int64(bits), size)
	case kind != record.UnsignedShape:
		binary.LittleEndian.PutUint64(buffer[8:], uint64(int64(bits)>>63))
	}
	binary.LittleEndian.PutUint64(buffer[:], bits)
	return buffer[:size], nil
}
