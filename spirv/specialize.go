package spirv

import "slices"

// This file evaluates OpSpecConstantOp. The opcodes are those of SPIRV-Headers.

const (
	opVectorShuffle    opcode = 79
	opCompositeExtract opcode = 81
	opCompositeInsert  opcode = 82
	opSelect           opcode = 169
)

func (c constant) int() int64 { return signExtend(c.bits, c.width) }

func truth(is bool) uint64 {
	if is {
		return 1
	}
	return 0
}

var unaryOperations = map[opcode]func(a constant) uint64{
	113: func(a constant) uint64 { return a.bits },          // UConvert
	114: func(a constant) uint64 { return uint64(a.int()) }, // SConvert
	126: func(a constant) uint64 { return -a.bits },         // SNegate
	168: func(a constant) uint64 { return ^a.bits },         // LogicalNot
	200: func(a constant) uint64 { return ^a.bits },         // Not
}

var binaryOperations = map[opcode]func(a, b constant) uint64{
	128: func(a, b constant) uint64 { return a.bits + b.bits },           // IAdd
	130: func(a, b constant) uint64 { return a.bits - b.bits },           // ISub
	132: func(a, b constant) uint64 { return a.bits * b.bits },           // IMul
	164: func(a, b constant) uint64 { return truth(a.bits == b.bits) },   // LogicalEqual
	165: func(a, b constant) uint64 { return truth(a.bits != b.bits) },   // LogicalNotEqual
	166: func(a, b constant) uint64 { return a.bits | b.bits },           // LogicalOr
	167: func(a, b constant) uint64 { return a.bits & b.bits },           // LogicalAnd
	170: func(a, b constant) uint64 { return truth(a.bits == b.bits) },   // IEqual
	171: func(a, b constant) uint64 { return truth(a.bits != b.bits) },   // INotEqual
	172: func(a, b constant) uint64 { return truth(a.bits > b.bits) },    // UGreaterThan
	173: func(a, b constant) uint64 { return truth(a.int() > b.int()) },  // SGreaterThan
	174: func(a, b constant) uint64 { return truth(a.bits >= b.bits) },   // UGreaterThanEqual
	175: func(a, b constant) uint64 { return truth(a.int() >= b.int()) }, // SGreaterThanEqual
	176: func(a, b constant) uint64 { return truth(a.bits < b.bits) },    // ULessThan
	177: func(a, b constant) uint64 { return truth(a.int() < b.int()) },  // SLessThan
	178: func(a, b constant) uint64 { return truth(a.bits <= b.bits) },   // ULessThanEqual
	179: func(a, b constant) uint64 { return truth(a.int() <= b.int()) }, // SLessThanEqual
	194: func(a, b constant) uint64 { return a.bits >> b.bits },          // ShiftRightLogical
	195: func(a, b constant) uint64 { return uint64(a.int() >> b.bits) }, // ShiftRightArithmetic
	196: func(a, b constant) uint64 { return a.bits << b.bits },          // ShiftLeftLogical
	197: func(a, b constant) uint64 { return a.bits | b.bits },           // BitwiseOr
	198: func(a, b constant) uint64 { return a.bits ^ b.bits },           // BitwiseXor
	199: func(a, b constant) uint64 { return a.bits & b.bits },           // BitwiseAnd
}

// divisions are the binary operations that have no result if b is 0.
var divisions = map[opcode]func(a, b constant) uint64{
	134: func(a, b constant) uint64 { return a.bits / b.bits },           // UDiv
	135: func(a, b constant) uint64 { return uint64(a.int() / b.int()) }, // SDiv
	137: func(a, b constant) uint64 { return a.bits % b.bits },           // UMod
	138: func(a, b constant) uint64 { return uint64(a.int() % b.int()) }, // SRem
	139: func(a, b constant) uint64 { // SMod, which has the sign of b
		rest := a.int() % b.int()
		if rest != 0 && rest^b.int() < 0 {
			rest += b.int()
		}
		return uint64(rest)
	},
}

// component is a scalar result, or with an index from 1 a component of a vector.
type component struct {
	id    ID
	index uint64
}

// scalarAt returns the scalar that a path of indexes selects in a constant.
func (im *Importer) scalarAt(in *instruction, path []uint32) constant {
	if len(path) == 0 {
		return im.constantOf(in)
	}
	switch in.op {
	case opConstantNull:
		return constant{width: 64}
	case opConstantComposite, opSpecComposite:
		if uint64(path[0]) < uint64(len(in.args)) {
			return im.scalarAt(im.p.peek(in, int(path[0])), path[1:])
		}
	case opReplicate, opSpecReplicate:
		return im.scalarAt(im.p.peek(in, 0), path[1:])
	case opSpecConstantOp:
		return im.evaluate(in, path)
	}
	return constant{}
}

// evaluate is scalarAt for an OpSpecConstantOp.
func (im *Importer) evaluate(in *instruction, path []uint32) constant {
	if !im.spend(in, len(in.args)+len(path)) || !im.enter(in) {
		return constant{}
	}
	defer im.leave()
	if len(path) > 1 {
		return im.operate(in, path)
	}
	key := component{id: in.id}
	if len(path) == 1 {
		key.index = uint64(path[0]) + 1
	}
	if _, seen := im.computed[key]; !seen {
		im.computed[key] = constant{} // which ends a cycle
		im.computed[key] = im.operate(in, path)
	}
	return im.computed[key]
}

func (im *Importer) operate(in *instruction, path []uint32) constant {
	operand := func(i int, path []uint32) constant { return im.scalarAt(im.p.peek(in, i), path) }
	indexes := func(from int) []uint32 { return in.args[min(from, len(in.args)):] }
	switch opcode(in.arg(0)) {
	case opCompositeExtract:
		return operand(1, slices.Concat(indexes(2), path))
	case opCompositeInsert:
		if n := len(indexes(3)); n <= len(path) && slices.Equal(indexes(3), path[:n]) {
			return operand(1, path[n:])
		}
		return operand(2, path)
	case opVectorShuffle:
		if len(path) != 1 || uint64(path[0]) >= uint64(len(indexes(3))) {
			return constant{}
		}
		chosen, inFirst := indexes(3)[path[0]], im.p.definition(im.p.peek(in, 1).typ).arg(1)
		if chosen < inFirst {
			return operand(1, []uint32{chosen})
		}
		return operand(2, []uint32{chosen - inFirst})
	case opSelect:
		condition := operand(1, nil)
		if !condition.known() { // there is one for each component
			condition = operand(1, path)
		}
		if !condition.known() {
			return constant{}
		}
		return operand(3-int(min(condition.bits, 1)), path)
	}
	return im.arithmetic(in, operand(1, path), operand(2, path))
}

// arithmetic works out one component, as wide as the result's type has it.
func (im *Importer) arithmetic(in *instruction, a, b constant) constant {
	const opBitcast = 124
	t := im.p.definition(in.typ)
	if t.op == opTypeVector {
		t = im.p.peek(t, 0)
	}
	c := zeroOf(t)
	switch op := opcode(in.arg(0)); {
	case !a.known() || !c.known():
		return constant{}
	case op == opBitcast && a.width == c.width:
		c.bits = a.bits
	case unaryOperations[op] != nil:
		c.bits = unaryOperations[op](a)
	case binaryOperations[op] != nil && b.known():
		c.bits = binaryOperations[op](a, b)
	case divisions[op] != nil && b.bits != 0:
		c.bits = divisions[op](a, b)
	default:
		return constant{}
	}
	c.bits &= 1<<c.width - 1
	return c
}
