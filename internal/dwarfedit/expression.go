package dwarfedit

import (
	"math"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
	"github.com/dwarfgen/dwarfgen/internal/expr"
)

// dependence says which state of the running program a location depends on.
// A constant depends on none.
type dependence uint8

const (
	onRegister dependence = 1 << iota
	onMemory
	onFrame // the frame base, or the canonical frame address

	onState = onRegister | onMemory // what an instruction sets
)

func dependenceOf(e expr.Expression) (d dependence) {
	isAddress := false // the operators so far leave an address in memory
	for _, o := range e {
		switch o.Kind {
		case expr.Reg, expr.BaseReg, expr.RegType, expr.RegNumbered, expr.RegBits, expr.SpaceBaseReg, expr.External:
			d |= onRegister
		case expr.FrameOffset, expr.CallFrameCFA:
			d |= onFrame
		case expr.Deref, expr.SpaceDeref:
			d |= onMemory
		}
		if isAddress && (o.Kind == expr.Piece || o.Kind == expr.BitPiece) {
			d |= onMemory
		}
		isAddress = !slices.Contains([]expr.Kind{expr.StackValue, expr.ImplicitValue, expr.ImplicitPointer, expr.Piece, expr.BitPiece}, o.Kind)
	}
	if isAddress {
		d |= onMemory
	}
	return d
}

// refers holds the opcodes whose operands may be an address or refer to an entry.
var refers = func() (table [256]bool) {
	for _, opcode := range []byte{
		dw.OpAddr, dw.OpAddrx, dw.OpGNUAddrIndex, dw.OpCall2, dw.OpCall4, dw.OpCallRef, dw.OpGNUParameterRef, dw.OpGNUVariableValue,
		dw.OpImplicitPointer, dw.OpConstType, dw.OpRegvalType, dw.OpDerefType, dw.OpXderefType, dw.OpConvert, dw.OpReinterpret,
		dw.OpGNUImplicitPointer, dw.OpGNUConstType, dw.OpGNURegvalType, dw.OpGNUDerefType, dw.OpGNUConvert, dw.OpGNUReinterpret,
	} {
		table[opcode] = true
	}
	return table
}()

// An expressionWriter moves what expressions in one section refer to.
type expressionWriter struct {
	*writer
	section string
	format  expr.Format
	unit    *unit // nil in call frames
}

func (w *writer) newExpressionWriter(section string, format dwarfread.Format, u *unit) expressionWriter {
	f := expr.Format{AddressSize: format.AddressSize, OffsetSize: dw.Format(format).SizeOf(dw.FormRefAddr), Vendor: w.Spec.Evaluation.Operators}
	return expressionWriter{w, section, f, u}
}

// expressionFacts is what decoding an expression tells. Most occur many times.
type expressionFacts struct {
	dependence
	refers bool // some operator may hold an address, or refer to an entry
}

// convertExpression puts in w.expression the new form of code, which ends at an offset in a
// section. It reports false, and leaves that empty, if what the code refers to is gone.
func (w *unitWriter) convertExpression(section string, code []byte, end int) (_ dependence, ok bool) {
	facts, isKnown := w.expressions[string(code)]
	if !isKnown {
		e, err := expr.Decode(code, w.newExpressionWriter(section, w.Format, w.unit).format)
		facts = expressionFacts{dependenceOf(e), slices.ContainsFunc(e, func(o expr.Op) bool { return refers[o.Code] || o.Kind == expr.EntryValue })}
		if err != nil {
			facts = expressionFacts{onState | onFrame, true}
		}
		w.expressions[string(code)] = facts
	}
	w.expression.reset()
	if !facts.refers && len(w.relocatedIn(section, end-len(code), end)) == 0 {
		w.expression.addBytes(code...)
	} else if !w.newExpressionWriter(section, w.Format, w.unit).write(&w.expression, end-len(code), end, 0) {
		w.expression.reset()
		return 0, false
	}
	return facts.dependence, true
}

// maxNesting bounds the depth of DW_OP_entry_value within DW_OP_entry_value.
const maxNesting = 8

// write adds the expression in some bytes of the section to f.
func (x expressionWriter) write(f *fragment, start, end, depth int) (ok bool) {
	code := x.Sections[x.section][start:end]
	if !slices.ContainsFunc(code, func(b byte) bool { return refers[b] }) {
		return x.copyBytes(f, x.section, start, end)
	}
	ops, err := expr.Decode(code, x.format)
	if err != nil || depth > maxNesting {
		x.drop("an expression is dropped, since it cannot be read and may hold an address or refer to an entry")
		return false
	}
	starts := make([]int, len(ops)+1)
	for i, o := range ops {
		next := end
		if i+1 < len(ops) {
			next = start + ops[i+1].At
		}
		starts[i] = len(f.Data)
		if !x.writeOperator(f, o, start+o.At, next, depth) {
			return false
		}
	}
	starts[len(ops)] = len(f.Data)
	for i, o := range ops { // operators may have changed in size
		if o.Kind == expr.Branch || o.Kind == expr.Skip {
			distance := starts[o.Target] - starts[i+1]
			if distance < math.MinInt16 || distance > math.MaxInt16 {
				x.drop("an expression is dropped, since a branch in it no longer reaches")
				return false
			}
			putNumber(f.Data[starts[i+1]-2:][:2], uint64(distance))
		}
	}
	return true
}

// writeOperator adds the operator that lies in some bytes of the section to f.
func (x expressionWriter) writeOperator(f *fragment, o expr.Op, start, end, depth int) (ok bool) {
	switch o.Kind {
	case expr.Addr:
		if x.Relocated == nil { // otherwise it is a plain number unless it has a relocation
			f.addBytes(o.Code)
			return x.addMoved(f, Field{Size: end - start - 1}, o.Args[0])
		}
	case expr.AddrIndex:
		if x.unit == nil || !x.isElementLeft(o.Args[0]) {
			return false
		}
	case expr.EntryValue:
		var inner fragment
		ok = x.write(&inner, end-len(o.Block), end, depth+1)
		f.addBytes(o.Code)
		f.addULEB(uint64(len(inner.Data)))
		f.add(&inner)
		return ok
	case expr.ImplicitPointer:
		f.addBytes(o.Code)
		return x.addReference(f, nil, o.Args[0], x.format.OffsetSize) && x.copyBytes(f, x.section, start+1+x.format.OffsetSize, end)
	case expr.External, expr.ConstType, expr.RegType, expr.Deref, expr.SpaceDeref, expr.Convert, expr.Reinterpret:
		if refers[o.Code] {
			return x.unit != nil && x.writeEntryOperator(f, o)
		}
	}
	return x.copyBytes(f, x.section, start, end)
}

// isElementLeft reports whether an element of .debug_addr still points at something.
func (x expressionWriter) isElementLeft(index uint64) bool {
	address, at, ok := x.unit.Address(index)
	if relocated := x.relocatedIn(Addr, at.Offset, at.Offset+at.Size); !ok || x.Relocated != nil && (len(relocated) == 0 || relocated[0].Symbol != 0) {
		return ok
	}
	_, ok = x.m.pointer(address)
	return ok
}

// writeEntryOperator adds an operator that names an entry: a type, a procedure or a parameter.
func (x expressionWriter) writeEntryOperator(f *fragment, o expr.Op) (ok bool) {
	const asULEB = 0
	opcode, entry := o.Code, o.Args[0]
	if opcode == dw.OpCall2 {
		opcode = dw.OpCall4
	}
	f.addBytes(opcode)
	switch o.Kind {
	case expr.External:
		if opcode == dw.OpCallRef || opcode == dw.OpGNUVariableValue {
			return x.addReference(f, nil, entry, x.format.OffsetSize)
		}
		return x.addReference(f, x.unit, entry, 4)
	case expr.RegType:
		f.addULEB(o.Args[0])
		entry = o.Args[1]
	case expr.Deref, expr.SpaceDeref:
		f.addBytes(byte(o.Args[0]))
		entry = o.Args[1]
	}
	if entry == 0 { // the generic type
		f.addBytes(0)
	} else if !x.addReference(f, x.unit, entry, asULEB) {
		return false
	}
	if o.Kind == expr.ConstType {
		f.addBytes(byte(len(o.Block)))
		f.addBytes(o.Block...)
	}
	return true
}
