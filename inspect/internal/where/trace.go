// Package where works out what a location expression means without a running
// program. It follows the operators for one lane, keeping numbers where it has
// them and names where a register or memory would supply one.
package where

import (
	"errors"
	"fmt"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/eval"
	"github.com/dwarfgen/dwarfgen/internal/expr"
)

const (
	// Loops may repeat an expression once for each lane, up to this many steps.
	maxRepeats, maxRepeatedSteps = 64, 8192
	maxNameBytes                 = 80
)

type kind uint8

const (
	number       kind = iota // base plus n; an address if nothing says otherwise
	inRegister               // the location: bit n of reg
	inMemory                 // the location: base plus n in a space
	registerBits             // the value read from bit n of reg
	loaded                   // the value read from base plus n in a space
	computed                 // base plus n is the value itself
	nowhere
	composite // too intricate for words
)

// item is an entry of the stack, or a finished piece.
type item struct {
	kind     kind
	base     string // "" where the number is known
	n        int64
	reg      uint64
	space    uint64
	hasSpace bool
	isValue  bool // what was read is the value; otherwise it is the value's address
}

func (it item) known() bool { return it.kind == number && it.base == "" }

// trace is one lane's run through an expression.
type trace struct {
	*Context
	lane      int
	stack     []item
	pieces    []item
	bits      uint64 // that the pieces add up to
	registers []uint64
	spaces    []uint64
	guessed   bool // a branch depended on the program's state
	ended     bool // the last operator made a value that only a piece may follow
	err       error
}

func (c *Context) follow(e expr.Expression, lane int, initial int) *trace {
	t := &trace{Context: c, lane: lane}
	for range initial {
		t.push(item{base: "object"})
	}
	for i, steps := 0, 0; i < len(e) && t.err == nil; steps++ {
		if steps > len(e)+min(maxRepeats*len(e), maxRepeatedSteps) {
			if !t.guessed {
				t.err = errors.New("it loops without end")
			}
			return t
		}
		o := e[i]
		i++
		if t.step(o) {
			i = o.Target
		}
		if t.err != nil {
			t.err = fmt.Errorf("byte %d of the expression: %s %w", o.At, o.Name, t.err)
		}
	}
	if len(t.stack) > 0 && len(t.pieces) == 0 {
		t.pieces = []item{t.popLocation()}
	}
	return t
}

func (t *trace) push(items ...item) { t.stack = append(t.stack, items...) }

func (t *trace) pop() item {
	it := t.peek(0)
	t.stack = t.stack[:max(len(t.stack)-1, 0)]
	return it
}

func (t *trace) peek(depth uint64) item {
	if depth >= uint64(len(t.stack)) {
		t.err = errors.New("needs more than the stack holds")
		return item{}
	}
	return t.stack[len(t.stack)-1-int(depth)]
}

// popNumber pops an item as an operand of arithmetic.
func (t *trace) popNumber() item {
	switch it := t.pop(); it.kind {
	case number, inMemory, computed:
		return item{base: it.base, n: it.n}
	case inRegister, registerBits:
		if it.n != 0 {
			return item{base: "(" + t.registerAt(it) + ")"}
		}
		return item{base: t.registerAt(it)}
	case loaded:
		return named("[" + sum(it) + "]")
	}
	return item{base: "?"}
}

// popLocation pops a result. A number that was read is an address, unless
// DW_OP_stack_value has said otherwise.
func (t *trace) popLocation() item {
	if it := t.peek(0); (it.kind == loaded || it.kind == registerBits) && !it.isValue {
		return t.popNumber()
	}
	return t.pop()
}

func named(name string) item {
	if len(name) > maxNameBytes {
		name = "?"
	}
	return item{base: name}
}

// step runs one operator, and reports whether it jumps.
func (t *trace) step(o expr.Op) (jump bool) {
	if reg, ok := o.Register(); ok {
		t.registers = append(t.registers, reg)
	}
	wasEnded := t.ended
	switch o.Kind {
	case expr.Nop, expr.Uninitialized:
	case expr.Skip:
		return true
	case expr.Piece, expr.BitPiece, expr.PieceStack, expr.BitPieceStack:
		t.piece(o)
	case expr.Branch:
		condition := t.popNumber()
		t.guessed = t.guessed || !condition.known()
		return condition.known() && condition.n != 0
	default:
		if !t.stepStack(o) && !t.stepSource(o) && !t.stepLocation(o) {
			t.stepArithmetic(o)
		}
		// AMD's extensions let a value be moved and repeated like any location.
		if wasEnded && len(t.Spec.Evaluation.Operators) == 0 && o.Kind != expr.StackValue {
			t.err = errors.New("follows a value that only a piece may follow")
		}
	}
	return false
}

func (t *trace) stepStack(o expr.Op) bool {
	switch o.Kind {
	case expr.Dup:
		t.push(t.peek(0))
	case expr.Over:
		t.push(t.peek(1))
	case expr.Pick:
		t.push(t.peek(o.Args[0]))
	case expr.Drop:
		t.pop()
	case expr.Swap:
		t.push(t.pop(), t.pop())
	case expr.Rot:
		first, second, third := t.pop(), t.pop(), t.pop()
		t.push(first, third, second)
	case expr.Convert, expr.Reinterpret:
		t.peek(0)
	default:
		return false
	}
	return true
}

// stepSource runs the operators that bring in a number.
func (t *trace) stepSource(o expr.Op) bool {
	switch o.Kind {
	case expr.Const, expr.Addr:
		t.push(item{n: int64(o.Args[0])})
	case expr.PushLane:
		t.push(item{n: int64(t.lane)})
	case expr.AddrIndex, expr.ConstIndex:
		t.push(t.indexed(o.Args[0]))
	case expr.BaseReg:
		t.push(item{base: t.registerName(o.Args[0]), n: int64(o.Args[1])})
	case expr.RegType:
		t.push(item{kind: registerBits, reg: o.Args[0]})
	case expr.FrameOffset:
		t.push(item{base: "frame base", n: int64(o.Args[0])})
	case expr.CallFrameCFA:
		t.push(item{base: "CFA"})
	case expr.ConstType, expr.EntryValue, expr.ObjectAddress, expr.External:
		t.push(item{base: "?"})
		t.guessed = true
	default:
		return false
	}
	return true
}

func (t *trace) indexed(index uint64) item {
	address, ok := t.Address(index)
	if !ok {
		t.err = errors.New("has an index outside .debug_addr")
	}
	return item{n: int64(address)}
}

// stepLocation runs the operators that make, move or read a location.
func (t *trace) stepLocation(o expr.Op) bool {
	switch o.Kind {
	case expr.Reg, expr.EntryReg:
		t.guessed = t.guessed || o.Kind == expr.EntryReg
		t.push(item{kind: inRegister, reg: o.Args[0]})
	case expr.RegNumbered:
		t.push(t.popRegister())
	case expr.RegBits:
		offset := t.popNumber()
		t.push(read(t.moved(t.popRegister(), offset, 1)))
	case expr.PushBits:
		// IGC does not always follow this with DW_OP_stack_value.
		_, offset := t.pop(), t.popNumber()
		it := read(t.moved(t.pop(), offset, 1))
		it.isValue = true
		t.push(it)
	case expr.Deref:
		t.push(read(t.pop()))
	case expr.SpaceDeref: // compilers end with it to say which space an address is in
		address := t.pop()
		t.push(t.inSpace(address, t.popNumber()))
	case expr.SpaceAddress:
		space := t.popNumber()
		t.push(t.inSpace(t.popNumber(), space))
	case expr.SpaceBaseReg:
		t.push(t.inSpace(item{base: t.registerName(o.Args[0]), n: int64(o.Args[1])}, t.popNumber()))
	case expr.Offset:
		offset := t.popNumber()
		t.push(t.moved(t.pop(), offset, 8))
	case expr.BitOffset:
		offset := t.popNumber()
		t.push(t.moved(t.pop(), offset, 1))
	case expr.OffsetConst:
		t.push(t.moved(t.pop(), item{n: int64(o.Args[0])}, 8))
	default:
		return t.stepValue(o)
	}
	return true
}

// stepValue runs the operators whose result is in neither a register nor memory.
func (t *trace) stepValue(o expr.Op) bool {
	switch o.Kind {
	case expr.StackValue:
		it := t.pop()
		if it.kind == number {
			it.kind = computed
		}
		it.isValue = true
		t.push(it)
		t.ended = true
	case expr.ImplicitValue:
		t.push(item{kind: computed, n: int64(cursor.Uint(o.Block))})
		t.guessed, t.ended = t.guessed || len(o.Block) > 8, true
	case expr.ImplicitPointer:
		t.push(item{kind: composite})
	case expr.Undefined:
		t.push(item{kind: nowhere})
	case expr.PieceEnd:
		t.pieces, t.bits = nil, 0
		t.push(item{kind: composite})
	case expr.SelectBits:
		t.pop()
		t.pop()
		fallthrough
	case expr.Extend:
		t.pop()
		t.push(item{kind: composite})
	default:
		return false
	}
	return true
}

func (t *trace) popRegister() item {
	it := t.popNumber()
	if !it.known() {
		return item{kind: composite}
	}
	t.registers = append(t.registers, uint64(it.n))
	return item{kind: inRegister, reg: uint64(it.n)}
}

func (t *trace) inSpace(address, space item) item {
	switch {
	case !space.known():
		return item{kind: composite}
	case address.kind == number:
		address.kind, address.space, address.hasSpace = inMemory, uint64(space.n), true
	}
	t.spaces = append(t.spaces, uint64(space.n))
	return address
}

// moved returns a location that lies count units of the given bits further on.
func (t *trace) moved(it, count item, unitBits int64) item {
	switch {
	case !count.known() || it.kind != inRegister && it.kind != inMemory && it.kind != number:
		return item{kind: composite}
	case it.kind == inRegister:
		it.n += count.n * unitBits
	default:
		it.n += count.n * unitBits / 8
	}
	return it
}

// read returns the value at a location.
func read(it item) item {
	switch it.kind {
	case inRegister:
		it.kind = registerBits
	case number, inMemory:
		it.kind = loaded
	default:
		it.kind = composite
	}
	return it
}

func (t *trace) piece(o expr.Op) {
	bits, offset := item{n: int64(o.Args[0])}, item{n: int64(o.Args[1])}
	switch o.Kind {
	case expr.BitPieceStack:
		offset, bits = t.popNumber(), t.popNumber()
	case expr.PieceStack:
		bits = t.popNumber()
		fallthrough
	case expr.Piece:
		bits.n *= 8
	}
	it := item{kind: nowhere}
	if len(t.stack) > 0 {
		it = t.popLocation()
	}
	if offset != (item{}) && it.kind == inRegister {
		it = t.moved(it, offset, 1)
	}
	t.pieces, t.bits, t.ended = append(t.pieces, it), t.bits+uint64(bits.n), false
}

var symbols = map[expr.Kind]string{
	expr.And: "&", expr.Div: "/", expr.Minus: "-", expr.Mod: "%", expr.Mul: "*", expr.Or: "|", expr.Plus: "+",
	expr.Shl: "<<", expr.Shr: ">>", expr.Shra: ">>", expr.Xor: "^",
	expr.Eq: "==", expr.Ge: ">=", expr.Gt: ">", expr.Le: "<=", expr.Lt: "<", expr.Ne: "!=",
}

func (t *trace) stepArithmetic(o expr.Op) {
	b := t.popNumber()
	switch o.Kind {
	case expr.PlusConst:
		b.n += int64(o.Args[0])
		t.push(b)
	case expr.Neg:
		t.push(t.combine(expr.Minus, item{}, b))
	case expr.Not:
		t.push(t.combine(expr.Xor, b, item{n: -1}))
	case expr.Abs:
		if !b.known() {
			b = named("|" + sum(b) + "|")
		}
		b.n = max(b.n, -b.n)
		t.push(b)
	default:
		t.push(t.combine(o.Kind, t.popNumber(), b))
	}
}

func (t *trace) combine(op expr.Kind, a, b item) item {
	switch {
	case a.known() && b.known():
		if b.n == 0 && (op == expr.Div || op == expr.Mod) {
			t.err = errors.New("divides by zero")
			return item{}
		}
		return item{n: eval.Fold(op, a.n, b.n)}
	case op == expr.Plus && (a.known() || b.known()):
		return item{base: a.base + b.base, n: a.n + b.n}
	case op == expr.Plus:
		it := named(a.base + "+" + b.base)
		it.n = a.n + b.n
		return it
	case op == expr.Minus && b.known():
		return item{base: a.base, n: a.n - b.n}
	}
	return named("(" + operand(a) + symbols[op] + operand(b) + ")")
}

func operand(it item) string {
	if it.base != "" && it.n != 0 {
		return "(" + sum(it) + ")"
	}
	return sum(it)
}
