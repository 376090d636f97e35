package spirv

import (
	"cmp"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/op"
)

// This file reads the arrays and strings whose shape is known only at run time,
// which the LLVM translator writes for Fortran.

// maxRank is the most dimensions that Fortran allows.
const maxRank = 15

// Operations that the translator adds, as its SPIRV.debug.h numbers them.
const (
	operationSigned        = 20
	operationPick          = 24
	operationLiteral0      = 46
	operationLiteral31     = 77
	operationDerefSize     = 146
	operationObjectAddress = 149
)

// plainOperators gives the DWARF operator for each operation that has no operand.
var plainOperators = map[uint32]byte{
	operationDeref: dw.OpDeref, operationPlus: dw.OpPlus, operationMinus: dw.OpMinus, operationSwap: dw.OpSwap,
	21: dw.OpDup, 22: dw.OpDrop, 23: dw.OpOver, 25: dw.OpRot, 26: dw.OpAbs, 27: dw.OpAnd, 28: dw.OpDiv, 29: dw.OpMod,
	30: dw.OpMul, 31: dw.OpNeg, 32: dw.OpNot, 33: dw.OpOr, 34: dw.OpShl, 35: dw.OpShr, 36: dw.OpShra, 37: dw.OpXor,
	39: dw.OpEq, 40: dw.OpGe, 41: dw.OpGt, 42: dw.OpLe, 43: dw.OpLt, 44: dw.OpNe, 148: dw.OpNop,
	operationObjectAddress: dw.OpPushObjectAddress,
}

// operators translates a DebugExpression. It returns nil for anything else, and
// for one that needs more than the descriptor and memory.
func (im *Importer) operators(in *instruction) (code []byte) {
	if in.op != debugExpression || !im.spend(in, len(in.args)) {
		return nil
	}
	for i := range in.args {
		step := im.operandOf(in, i, "an operation", debugOperation)
		switch kind := im.number(step, 0); {
		case step == none:
			return nil
		case plainOperators[kind] != 0:
			code = append(code, plainOperators[kind])
		case kind >= operationLiteral0 && kind <= operationLiteral31:
			code = op.AppendConstant(code, uint64(kind-operationLiteral0))
		case kind == operationConstant:
			code = op.AppendConstant(code, uint64(im.number(step, 1)))
		case kind == operationSigned:
			code = op.AppendSignedConstant(code, int64(int32(im.number(step, 1))))
		case kind == operationPlusConstant:
			code = op.AppendOffset(code, int64(im.number(step, 1)))
		case kind == operationPick:
			code = append(code, dw.OpPick, byte(im.number(step, 1)))
		case kind == operationDerefSize:
			code = append(code, dw.OpDerefSize, byte(im.number(step, 1)))
		default:
			return nil
		}
	}
	return code
}

// properties reads the operands of one type that are constants or expressions.
type properties struct {
	*Importer
	lost bool // one was neither, such as a variable
}

func (p *properties) read(in *instruction, i int) dwarfgen.Property {
	named := p.operand(in, i)
	if c := p.constantOf(named); c.known() {
		return dwarfgen.Fixed(c.int())
	}
	if code := p.operators(named); code != nil {
		return dwarfgen.RawProperty(code)
	}
	p.lost = p.lost || named != none
	return dwarfgen.Property{}
}

// isDynamic reports whether a DebugTypeArray has a subrange that only a descriptor can express.
func (im *Importer) isDynamic(in *instruction) bool {
	for i := 1; i < len(in.args); i++ {
		if subrange := im.p.peek(in, i); subrange.op == debugSubrange && im.spend(in, len(subrange.args)) {
			for j := range subrange.args {
				if bound := im.operand(subrange, j); bound.op == debugExpression || j == 3 && bound != none {
					return true
				}
			}
		}
	}
	return false
}

// dynamicArray reads a DebugTypeArrayDynamic, or a DebugTypeArray that isDynamic.
func (im *Importer) dynamicArray(in *instruction) *valueType {
	p, element, firstSubrange := properties{Importer: im}, im.requiredType(in, 0, storage{}), 1
	var d dwarfgen.Descriptor
	if in.op == debugDynamicArray {
		d.Data, d.Associated, d.Allocated = p.read(in, 1), p.read(in, 2), p.read(in, 3)
		p.lost = p.lost || im.operand(in, 4) != none // the rank varies
		firstSubrange = 5
	}
	for i := firstSubrange; i < len(in.args); i++ {
		subrange := im.operandOf(in, i, "a subrange", debugSubrange)
		index := dwarfgen.Dimension{LowerBound: p.read(subrange, 0), Stride: p.read(subrange, 3)}
		if count := im.operand(subrange, 2); count == none || im.constantOf(count).int() < 0 {
			index.UpperBound = p.read(subrange, 1)
		} else {
			index.Count = p.read(subrange, 2)
		}
		d.Dimensions = append(d.Dimensions, index)
	}
	if p.lost || len(d.Dimensions) == 0 || len(d.Dimensions) > maxRank {
		im.warnf(in, "an array whose rank varies, or whose shape lies in other variables, is left opaque")
		return im.opaque("dynamic array")
	}
	return &valueType{handle: im.m.DynamicArray(element.handle, d), depth: element.depth + 1}
}

// stringType reads a DebugTypeString as an array of characters.
func (im *Importer) stringType(in *instruction) *valueType {
	p, character := properties{Importer: im}, im.scalar("character", 1, encodingUnsignedChar)
	data, size, length := p.read(in, 2), im.byteSize(in, 3), im.operators(im.operand(in, 4))
	count := dwarfgen.Fixed(int64(size))
	if length != nil { // it gives the length's address
		count = dwarfgen.RawProperty(append(length, dw.OpDerefSize, byte(cmp.Or(im.byteSize(in, 5), im.p.pointerSize))))
	}
	switch {
	case p.lost || length == nil && size == 0:
		im.warnf(in, "a string whose length lies in another variable is left opaque")
		return im.opaque(cmp.Or(im.text(in, 0), "string"))
	case length == nil && data == dwarfgen.Property{}:
		return im.arrayOf(in, character, dimension{count: size}, 0)
	}
	return &valueType{handle: im.m.DynamicArray(character.handle, dwarfgen.Descriptor{Data: data, Dimensions: []dwarfgen.Dimension{{Count: count}}})}
}
