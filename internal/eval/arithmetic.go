package eval

import (
	"cmp"
	"math"

	"github.com/dwarfgen/dwarfgen/internal/expr"
)

// Encoding says how a value's bits are understood.
type Encoding uint8

// The encodings. Generic is that of addresses and constants.
const (
	Generic Encoding = iota
	Signed
	Unsigned
	Float
)

// Type is the type of a value on the stack.
type Type struct {
	Bytes    int
	Encoding Encoding
}

func (t Type) bits() int { return 8 * t.Bytes }

// value has zeros in the bits of raw above its type's.
type value struct {
	Type
	raw uint64
}

func (v value) wrapped() value {
	v.raw &= 1<<v.bits() - 1
	return v
}

func (v value) signed() int64 { return int64(expr.SignExtend(v.raw, v.bits())) }

func (r *run) float(v value) float64 {
	r.checkFloat(v.Type)
	if v.Bytes == 4 {
		return float64(math.Float32frombits(uint32(v.raw)))
	}
	return math.Float64frombits(v.raw)
}

func (r *run) pushFloat(t Type, f float64) {
	r.checkFloat(t)
	if t.Bytes == 4 {
		r.pushValue(value{t, uint64(math.Float32bits(float32(f)))})
	} else {
		r.pushValue(value{t, math.Float64bits(f)})
	}
}

func (r *run) checkFloat(t Type) {
	if t.Bytes != 4 && t.Bytes != 8 {
		r.failf("the expression computes with a floating-point type of %d bytes", t.Bytes)
	}
}

func (r *run) unary(o *expr.Op) {
	v := r.popValue()
	switch {
	case o.Kind == expr.Convert || o.Kind == expr.Reinterpret:
		r.convert(v, r.typeAt(o.Args[0]), o.Kind == expr.Reinterpret)
		return
	case v.Encoding == Float && o.Kind == expr.Neg:
		v.raw ^= 1 << (v.bits() - 1)
	case v.Encoding == Float && o.Kind == expr.Abs:
		v.raw &^= 1 << (v.bits() - 1)
	case v.Encoding == Float:
		r.failf("%s of a floating-point value", o.Name)
	case o.Kind == expr.Neg, o.Kind == expr.Abs && v.Encoding != Unsigned && v.signed() < 0:
		v.raw = -v.raw
	case o.Kind == expr.Not:
		v.raw = ^v.raw
	case o.Kind == expr.PlusConst:
		v.raw += o.Args[0]
	}
	r.pushValue(v)
}

func (r *run) convert(v value, to Type, keepBits bool) {
	switch {
	case to.bits() > 64:
		r.failf("the expression computes with a value wider than 64 bits")
	case keepBits && to.Bytes != v.Bytes:
		r.failf("the expression reinterprets %d bytes as %d", v.Bytes, to.Bytes)
	case keepBits:
		r.pushValue(value{to, v.raw})
	case v.Encoding == Float && to.Encoding == Float:
		r.pushFloat(to, r.float(v))
	case v.Encoding == Float:
		r.truncate(r.float(v), to)
	case to.Encoding == Float && v.Encoding == Signed:
		r.pushFloat(to, float64(v.signed()))
	case to.Encoding == Float:
		r.pushFloat(to, float64(v.raw))
	case v.Encoding == Signed:
		r.pushValue(value{to, uint64(v.signed())})
	default:
		r.pushValue(value{to, v.raw})
	}
}

func (r *run) truncate(f float64, to Type) {
	switch {
	case f >= 0 && f < 1<<64:
		r.pushValue(value{to, uint64(f)})
	case f < 0 && f >= math.MinInt64:
		r.pushValue(value{to, uint64(int64(f))})
	default:
		r.failf("the expression converts %g to a whole number", f)
	}
}

func (r *run) binary(o *expr.Op) {
	b, a := r.popValue(), r.popValue()
	isShift := o.Kind == expr.Shl || o.Kind == expr.Shr || o.Kind == expr.Shra
	switch {
	case a.Type != b.Type && (!isShift || b.Encoding == Float):
		r.failf("%s of values of different types", o.Name)
	case a.Encoding == Float:
		r.floatBinary(o, a.Type, r.float(a), r.float(b))
	case o.Kind >= expr.Eq && o.Kind <= expr.Ne:
		r.pushNumber(integerBinary(o.Kind, a, b))
	case (o.Kind == expr.Div || o.Kind == expr.Mod) && b.raw == 0:
		r.failf("the expression divides by zero")
	default:
		r.pushValue(value{a.Type, integerBinary(o.Kind, a, b)})
	}
}

// integerBinary treats the generic type as signed in division and as unsigned
// in the remainder, as gdb does.
func integerBinary(kind expr.Kind, a, b value) uint64 {
	switch kind {
	case expr.And:
		return a.raw & b.raw
	case expr.Or:
		return a.raw | b.raw
	case expr.Xor:
		return a.raw ^ b.raw
	case expr.Plus:
		return a.raw + b.raw
	case expr.Minus:
		return a.raw - b.raw
	case expr.Mul:
		return a.raw * b.raw
	case expr.Shl:
		return a.raw << b.raw
	case expr.Shr:
		return a.raw >> b.raw
	case expr.Shra:
		return uint64(a.signed() >> b.raw)
	case expr.Div:
		if a.Encoding == Unsigned {
			return a.raw / b.raw
		}
		return uint64(a.signed() / b.signed())
	case expr.Mod:
		if a.Encoding == Signed {
			return uint64(a.signed() % b.signed())
		}
		return a.raw % b.raw
	}
	if a.Encoding == Unsigned {
		return compare(kind, a.raw, b.raw)
	}
	return compare(kind, a.signed(), b.signed())
}

// Fold applies a binary operator to two 64-bit numbers of the generic type. A divisor must not be 0.
func Fold(kind expr.Kind, a, b int64) int64 {
	return int64(integerBinary(kind, value{Type{Bytes: 8}, uint64(a)}, value{Type{Bytes: 8}, uint64(b)}))
}

func (r *run) floatBinary(o *expr.Op, t Type, a, b float64) {
	switch o.Kind {
	case expr.Plus:
		r.pushFloat(t, a+b)
	case expr.Minus:
		r.pushFloat(t, a-b)
	case expr.Mul:
		r.pushFloat(t, a*b)
	case expr.Div:
		r.pushFloat(t, a/b)
	case expr.Eq, expr.Ge, expr.Gt, expr.Le, expr.Lt, expr.Ne:
		r.pushNumber(compare(o.Kind, a, b))
	default:
		r.failf("%s of floating-point values", o.Name)
	}
}

func compare[T cmp.Ordered](kind expr.Kind, a, b T) uint64 {
	if kind == expr.Eq && a == b || kind == expr.Ne && a != b ||
		kind == expr.Ge && a >= b || kind == expr.Gt && a > b || kind == expr.Le && a <= b || kind == expr.Lt && a < b {
		return 1
	}
	return 0
}
