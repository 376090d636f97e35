package spirv

import "github.com/dwarfgen/dwarfgen/dwarfgen"

// expression is what a DebugExpression makes of its value.
type expression struct {
	addend          int64
	literal         constant // stands in place of the value
	bitOffset, bits int64    // the part of the variable; bits is 0 for all
	isFragment      bool
	isAddress       bool
	unreadable      bool
}

// Operations of DebugOperation.
const (
	operationDeref = iota
	operationPlus
	operationMinus
	operationPlusConstant
	operationBitPiece
	operationSwap
	operationXderef
	operationStackValue
	operationConstant
	operationFragment
)

type operation struct{ code, first, second uint32 }

// expressionOf reduces a DebugExpression, or none, to a constant added, a
// dereference and a fragment. Anything else makes it unreadable.
func (im *Importer) expressionOf(in *instruction) expression {
	var e expression
	if !im.spend(in, len(in.args)) {
		return e
	}
	operations := make([]operation, 0, 8)
	for i := range in.args {
		if op := im.operandOf(in, i, "an operation", debugOperation); op != none {
			operations = append(operations, im.operationOf(op))
		} else {
			e.unreadable = true
		}
	}
	for len(operations) > 0 {
		operations = operations[e.apply(operations):]
	}
	if e.unreadable {
		im.warnf(in, "a location with an expression that cannot be carried over is left out")
	}
	return e
}

func (im *Importer) operationOf(in *instruction) operation {
	op := operation{code: im.number(in, 0)}
	if op.code <= operationFragment { // the operands of others need not be numbers
		op.first, op.second = im.number(in, 1), im.number(in, 2)
	}
	return op
}

// apply takes in the operations that rest starts with, and returns how many.
func (e *expression) apply(rest []operation) int {
	op := rest[0]
	next := func(i int, code uint32) bool { return i < len(rest) && rest[i].code == code }
	switch {
	case op.code == operationConstant && next(1, operationSwap) && next(2, operationXderef):
		return 3 // clang's tag for the address space, which is not to be evaluated
	case op.code == operationFragment, op.code == operationBitPiece && op.first == 0:
		e.isFragment, e.bitOffset, e.bits = true, int64(op.first), int64(op.second)
	case op.code == operationStackValue:
	case e.isAddress:
		e.unreadable = true
	case op.code == operationDeref:
		e.isAddress = true
	case op.code == operationPlusConstant:
		e.addend += int64(op.first)
	case op.code == operationConstant && next(1, operationPlus):
		e.addend += int64(op.first)
		return 2
	case op.code == operationConstant && next(1, operationMinus):
		e.addend -= int64(op.first)
		return 2
	case op.code == operationConstant && next(1, operationStackValue):
		e.literal, e.addend = constant{bits: uint64(op.first), width: 32}, 0
	default:
		e.unreadable = true
	}
	return 1
}

// piece returns loc as the place of the expression's part of the variable.
func (e *expression) piece(loc dwarfgen.Location) dwarfgen.Location {
	if e.bits == 0 {
		return loc
	}
	return loc.BitPiece(int(e.bitOffset), int(e.bits))
}
