package eval

import (
	"github.com/dwarfgen/dwarfgen/internal/expr"
	"github.com/dwarfgen/dwarfgen/internal/limit"
)

// step runs one operator and reports whether it branches.
func (r *run) step(o *expr.Op) (branch bool) {
	switch o.Kind {
	case expr.Nop:
	case expr.Skip:
		return true
	case expr.Branch:
		return r.popNumber() != 0
	case expr.Addr, expr.AddrIndex, expr.Const, expr.ConstIndex, expr.ConstType, expr.PushLane:
		r.constant(o)
	case expr.Dup, expr.Drop, expr.Over, expr.Pick, expr.Swap, expr.Rot:
		r.shuffle(o)
	case expr.PlusConst:
		// A descriptor's fields are found so, in whatever space or registers it lies.
		if r.Object != nil && r.peek(0).role == isLocation {
			r.pushLocation(r.popLocation().Plus(int64(o.Args[0])))
		} else {
			r.unary(o)
		}
	case expr.Abs, expr.Neg, expr.Not, expr.Convert, expr.Reinterpret:
		r.unary(o)
	case expr.And, expr.Div, expr.Minus, expr.Mod, expr.Mul, expr.Or, expr.Plus, expr.Shl, expr.Shr, expr.Shra, expr.Xor, expr.Eq, expr.Ge, expr.Gt, expr.Le, expr.Lt, expr.Ne:
		r.binary(o)
	case expr.Deref, expr.SpaceDeref, expr.RegType, expr.RegBits, expr.PushBits:
		r.load(o)
	case expr.Piece, expr.BitPiece, expr.PieceStack, expr.BitPieceStack, expr.PieceEnd, expr.Extend, expr.SelectBits:
		r.compose(o)
	case expr.Offset, expr.OffsetConst, expr.BitOffset:
		r.move(o)
	case expr.StackValue:
		r.makeResult()
	default:
		r.locate(o)
	}
	return false
}

func (r *run) constant(o *expr.Op) {
	n := o.Args[0]
	if o.Kind == expr.AddrIndex || o.Kind == expr.ConstIndex {
		var err error
		n, err = r.Host.Indexed(n)
		r.fail(err)
	}
	switch o.Kind {
	case expr.Addr, expr.AddrIndex:
		r.pushNumber(r.Host.Relocate(n))
	case expr.ConstType:
		r.pushBits(Implicit(o.Block), 8*uint64(len(o.Block)), r.typeAt(n))
	case expr.PushLane:
		r.pushNumber(r.Host.Lane())
	default:
		r.pushNumber(n)
	}
}

// typeAt returns the base type at an offset in the unit; 0 is the generic type.
func (r *run) typeAt(offset uint64) Type {
	const widest = 64
	if offset == 0 {
		return r.generic()
	}
	t, err := r.Host.BaseType(offset)
	r.fail(err)
	if t.Bytes <= 0 || t.Bytes > widest {
		r.failf("the expression uses a type of %d bytes", t.Bytes)
		return r.generic()
	}
	return t
}

func (r *run) shuffle(o *expr.Op) {
	switch o.Kind {
	case expr.Dup:
		r.push(r.peek(0))
	case expr.Over:
		r.push(r.peek(1))
	case expr.Pick:
		r.push(r.peek(o.Args[0]))
	case expr.Drop:
		r.pop()
	case expr.Swap:
		top, second := r.pop(), r.pop()
		r.stack = append(r.stack, top, second)
	case expr.Rot:
		top, second, third := r.pop(), r.pop(), r.pop()
		r.stack = append(r.stack, top, third, second)
	}
}

func (r *run) load(o *expr.Op) {
	bits := 8 * o.Args[0]
	if len(o.Operands) == 0 {
		bits = uint64(r.generic().bits())
	}
	switch o.Kind {
	case expr.Deref:
		r.pushBits(r.popLocation(), bits, r.typeAt(o.Args[1]))
	case expr.SpaceDeref:
		address, space := r.popNumber(), r.popNumber()
		r.pushBits(InSpace(space, address), bits, r.typeAt(o.Args[1]))
	case expr.RegType:
		t := r.typeAt(o.Args[1])
		r.pushBits(InRegister(o.Args[0]), uint64(t.bits()), t)
	case expr.RegBits:
		offset, register := r.popSigned(), r.popNumber()
		r.pushBits(InRegister(register).PlusBits(offset), o.Args[0], r.generic())
	case expr.PushBits:
		count, offset := r.popNumber(), r.popSigned()
		r.pushBits(r.popLocation().PlusBits(offset), count, r.generic())
	}
}

// makeResult leaves the value usable, because IGC goes on computing after
// DW_OP_stack_value.
func (r *run) makeResult() {
	if r.peek(0).role != isValue {
		r.pushValue(r.popValue())
	}
	if r.err == nil {
		r.stack[len(r.stack)-1].final = true
	}
}

func (r *run) move(o *expr.Op) {
	distance := int64(o.Args[0])
	if o.Kind != expr.OffsetConst {
		distance = r.popSigned()
	}
	if l := r.popLocation(); o.Kind == expr.BitOffset {
		r.pushLocation(l.PlusBits(distance))
	} else {
		r.pushLocation(l.Plus(distance))
	}
}

func (r *run) locate(o *expr.Op) {
	switch o.Kind {
	case expr.Reg:
		r.pushLocation(InRegister(o.Args[0]))
	case expr.RegNumbered:
		r.pushLocation(InRegister(r.popNumber()))
	case expr.BaseReg:
		base, err := r.Base(InRegister(o.Args[0]))
		r.pushFound(base.Plus(int64(o.Args[1])), err)
	case expr.SpaceBaseReg:
		space := r.popNumber()
		base, err := r.Base(InRegister(o.Args[0]))
		r.pushFound(base.Plus(int64(o.Args[1])).Within(space), err)
	case expr.SpaceAddress:
		space, address := r.popNumber(), r.popNumber()
		r.pushLocation(InSpace(space, address))
	case expr.FrameOffset:
		base, err := r.Host.FrameBase()
		r.pushFound(base.Plus(int64(o.Args[0])), err)
	case expr.ObjectAddress:
		if r.Object == nil {
			r.failf("%s has no object here", o.Name)
			return
		}
		r.pushLocation(*r.Object)
	case expr.CallFrameCFA:
		r.pushFound(r.Host.CFA())
	case expr.EntryReg:
		r.pushFound(r.Host.AtEntry(o.Args[0]))
	case expr.ImplicitValue:
		r.pushLocation(Implicit(o.Block))
	case expr.Undefined:
		r.pushLocation(Location{})
	case expr.Uninitialized:
		r.failf("the variable is not initialised yet")
	case expr.ImplicitPointer:
		r.fail(ErrOptimisedOut) // the pointer is; what it points to may not be
	default:
		r.failf("%s cannot be evaluated from one stopped frame", o.Name)
	}
}

func (r *run) compose(o *expr.Op) {
	switch o.Kind {
	case expr.Piece:
		r.piece(bytesToBits(o.Args[0]), 0)
	case expr.BitPiece:
		r.piece(o.Args[0], o.Args[1])
	case expr.PieceStack:
		r.piece(bytesToBits(r.popNumber()), 0)
	case expr.BitPieceStack:
		offset, bits := r.popNumber(), r.popNumber()
		r.piece(bits, offset)
	case expr.PieceEnd:
		if !r.topIsOpen() {
			r.failf("%s follows no piece", o.Name)
			return
		}
		r.stack[len(r.stack)-1].role = isLocation
	case expr.Extend:
		l := r.popLocation()
		r.repeat(o, func(uint64) Location { return l })
	case expr.SelectBits:
		mask, one, zero := r.popValue(), r.popLocation(), r.popLocation()
		if o.Args[1] > uint64(mask.bits()) {
			r.failf("%s has a mask of fewer than %d bits", o.Name, o.Args[1])
		}
		r.repeat(o, func(i uint64) Location {
			return [...]Location{zero, one}[mask.raw>>i&1].PlusBits(int64(i * o.Args[0]))
		})
	}
}

// bytesToBits saturates at a size that no composite accepts.
func bytesToBits(bytes uint64) uint64 { return 8 * min(bytes, maxBits) }

func (r *run) piece(bits, offset uint64) {
	var l Location
	if len(r.stack) > 0 && !r.topIsOpen() {
		l = r.popLocation().PlusBits(int64(offset))
	}
	if !r.topIsOpen() {
		r.push(entry{role: isOpen})
	}
	if r.err == nil {
		r.fail(r.stack[len(r.stack)-1].where.add(l, bits))
	}
}

// repeat pushes a composite whose size and number of parts are o's arguments.
func (r *run) repeat(o *expr.Op, part func(i uint64) Location) {
	bits, count := o.Args[0], o.Args[1]
	r.repeated += min(count, MaxSteps+1)
	if r.repeated > MaxSteps {
		r.failf("%w: the expression makes more than %d pieces", limit.Err, MaxSteps)
	}
	r.fail(r.Budget.Spend(int(min(count, MaxSteps))))
	var l Location
	for i := uint64(0); i < count && r.err == nil; i++ {
		r.fail(l.add(part(i), bits))
	}
	r.pushLocation(l)
}
