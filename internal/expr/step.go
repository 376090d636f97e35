package expr

// step runs one operator and reports whether it branches.
func (r *run) step(o *Op) (branch bool) {
	switch o.Kind {
	case Nop:
	case Skip:
		return true
	case Branch:
		return r.popNumber() != 0
	case Addr, AddrIndex, Const, ConstIndex, ConstType, PushLane:
		r.constant(o)
	case Dup, Drop, Over, Pick, Swap, Rot:
		r.shuffle(o)
	case Abs, Neg, Not, PlusConst, Convert, Reinterpret:
		r.unary(o)
	case And, Div, Minus, Mod, Mul, Or, Plus, Shl, Shr, Shra, Xor, Eq, Ge, Gt, Le, Lt, Ne:
		r.binary(o)
	case Deref, SpaceDeref, RegType, RegBits, PushBits:
		r.load(o)
	case Piece, BitPiece, PieceStack, BitPieceStack, PieceEnd, Extend, SelectBits:
		r.compose(o)
	case Offset, OffsetConst, BitOffset:
		r.move(o)
	case StackValue:
		r.makeResult()
	default:
		r.locate(o)
	}
	return false
}

func (r *run) constant(o *Op) {
	n := o.Args[0]
	if o.Kind == AddrIndex || o.Kind == ConstIndex {
		var err error
		n, err = r.Host.Indexed(n)
		r.fail(err)
	}
	switch o.Kind {
	case Addr, AddrIndex:
		r.pushNumber(r.Host.Relocate(n))
	case ConstType:
		r.pushBits(Implicit(o.Block), 8*uint64(len(o.Block)), r.typeAt(n))
	case PushLane:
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

func (r *run) shuffle(o *Op) {
	switch o.Kind {
	case Dup:
		r.push(r.peek(0))
	case Over:
		r.push(r.peek(1))
	case Pick:
		r.push(r.peek(o.Args[0]))
	case Drop:
		r.pop()
	case Swap:
		top, second := r.pop(), r.pop()
		r.stack = append(r.stack, top, second)
	case Rot:
		top, second, third := r.pop(), r.pop(), r.pop()
		r.stack = append(r.stack, top, third, second)
	}
}

func (r *run) load(o *Op) {
	bits := 8 * o.Args[0]
	if len(o.Operands) == 0 {
		bits = uint64(r.generic().bits())
	}
	switch o.Kind {
	case Deref:
		r.pushBits(r.popLocation(), bits, r.typeAt(o.Args[1]))
	case SpaceDeref:
		address, space := r.popNumber(), r.popNumber()
		r.pushBits(inSpace(space, address), bits, r.typeAt(o.Args[1]))
	case RegType:
		t := r.typeAt(o.Args[1])
		r.pushBits(InRegister(o.Args[0]), uint64(t.bits()), t)
	case RegBits:
		offset, register := r.popSigned(), r.popNumber()
		r.pushBits(InRegister(register).PlusBits(offset), o.Args[0], r.generic())
	case PushBits:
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

func (r *run) move(o *Op) {
	distance := int64(o.Args[0])
	if o.Kind != OffsetConst {
		distance = r.popSigned()
	}
	if l := r.popLocation(); o.Kind == BitOffset {
		r.pushLocation(l.PlusBits(distance))
	} else {
		r.pushLocation(l.Plus(distance))
	}
}

func (r *run) locate(o *Op) {
	switch o.Kind {
	case Reg:
		r.pushLocation(InRegister(o.Args[0]))
	case RegNumbered:
		r.pushLocation(InRegister(r.popNumber()))
	case BaseReg:
		base, err := r.Base(InRegister(o.Args[0]))
		r.pushFound(base.Plus(int64(o.Args[1])), err)
	case SpaceBaseReg:
		space := r.popNumber()
		base, err := r.Base(InRegister(o.Args[0]))
		r.pushFound(base.Plus(int64(o.Args[1])).Within(space), err)
	case SpaceAddress:
		space, address := r.popNumber(), r.popNumber()
		r.pushLocation(inSpace(space, address))
	case FrameOffset:
		base, err := r.Host.FrameBase()
		r.pushFound(base.Plus(int64(o.Args[0])), err)
	case CallFrameCFA:
		r.pushFound(r.Host.CFA())
	case EntryReg:
		r.pushFound(r.Host.AtEntry(o.Args[0]))
	case ImplicitValue:
		r.pushLocation(Implicit(o.Block))
	case Undefined:
		r.pushLocation(Location{})
	case Uninitialized:
		r.failf("the variable is not initialised yet")
	case ImplicitPointer:
		r.fail(ErrOptimisedOut) // the pointer is; what it points to may not be
	default:
		r.failf("%s cannot be evaluated from one stopped frame", o.Name)
	}
}

func (r *run) compose(o *Op) {
	switch o.Kind {
	case Piece:
		r.piece(bytesToBits(o.Args[0]), 0)
	case BitPiece:
		r.piece(o.Args[0], o.Args[1])
	case PieceStack:
		r.piece(bytesToBits(r.popNumber()), 0)
	case BitPieceStack:
		offset, bits := r.popNumber(), r.popNumber()
		r.piece(bits, offset)
	case PieceEnd:
		if !r.topIsOpen() {
			r.failf("%s follows no piece", o.Name)
			return
		}
		r.stack[len(r.stack)-1].role = isLocation
	case Extend:
		l := r.popLocation()
		r.repeat(o, func(uint64) Location { return l })
	case SelectBits:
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
func (r *run) repeat(o *Op, part func(i uint64) Location) {
	bits, count := o.Args[0], o.Args[1]
	if r.repeated += min(count, MaxSteps+1); r.repeated > MaxSteps {
		r.failf("%w: the expression makes more than %d pieces", ErrLimit, MaxSteps)
	}
	r.fail(r.Budget.Spend(min(count, MaxSteps)))
	var l Location
	for i := uint64(0); i < count && r.err == nil; i++ {
		r.fail(l.add(part(i), bits))
	}
	r.pushLocation(l)
}
