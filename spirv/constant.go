package spirv

import (
	"encoding/binary"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
)

// constant is a scalar of up to 64 bits. The zero constant is unknown.
type constant struct {
	bits   uint64 // zero-extended
	width  int
	signed bool // by its OpTypeInt, which OpenCL never says
}

func (c constant) known() bool { return c.width != 0 }

func signExtend(bits uint64, width int) int64 {
	if width <= 0 || width >= 64 {
		return int64(bits)
	}
	return int64(bits<<(64-width)) >> (64 - width)
}

// as returns the constant's value in the integer type t.
func (c constant) as(t *valueType) int64 {
	value := int64(c.bits)
	if c.signed {
		value = signExtend(c.bits, c.width)
	}
	if t = t.underlying(); t.signed && t.size < 8 {
		return signExtend(uint64(value), 8*t.size)
	}
	return value
}

func (im *Importer) constantOf(in *instruction) constant {
	if in.op < opConstantTrue || in.op > opSpecConstantOp {
		return constant{}
	}
	c := constant{width: 1}
	switch t := im.p.definition(in.typ); t.op {
	case opTypeBool:
	case opTypeInt, opTypeFloat:
		if t.arg(0) > 64 {
			return constant{}
		}
		c.width, c.signed = int(t.arg(0)), t.op == opTypeInt && t.arg(1) == 1
	default:
		return constant{}
	}
	switch in.op {
	case opConstantTrue, opSpecConstantTrue:
		c.bits = 1
	case opConstant, opSpecConstant:
		c.bits = uint64(in.arg(0)) | uint64(in.arg(1))<<32
	case opSpecConstantOp:
		operation := im.evaluate(in)
		if !operation.known() {
			return constant{}
		}
		c.bits = operation.bits
	}
	if specID, ok := im.p.decorations[decorated{subject{id: in.id}, decorationSpecID}]; ok {
		if value, given := im.options.Specialization[specID]; given {
			if c.bits = value; c.width == 1 {
				c.bits = min(value, 1)
			}
		}
	}
	c.bits &= 1<<c.width - 1
	return c
}

// evaluate works out an OpSpecConstantOp, if it is integer arithmetic of the
// kind that array sizes use.
func (im *Importer) evaluate(in *instruction) constant {
	if c, seen := im.computed[in.id]; seen || !im.enter(in) {
		return c
	}
	defer im.leave()
	im.computed[in.id] = constant{} // which ends a cycle
	const uConvert, sConvert, add, subtract, multiply, uDivide, sDivide, shiftRight, shiftLeft = 113, 114, 128, 130, 132, 134, 135, 194, 196
	a, b := im.constantOf(im.p.peek(in, 1)), im.constantOf(im.p.peek(in, 2))
	c := constant{width: 64}
	switch op := in.arg(0); {
	case !a.known():
		return constant{}
	case op == uConvert:
		c.bits = a.bits
	case op == sConvert:
		c.bits = uint64(signExtend(a.bits, a.width))
	case !b.known():
		return constant{}
	case op == add:
		c.bits = a.bits + b.bits
	case op == subtract:
		c.bits = a.bits - b.bits
	case op == multiply:
		c.bits = a.bits * b.bits
	case op == uDivide && b.bits != 0:
		c.bits = a.bits / b.bits
	case op == sDivide && b.bits != 0:
		c.bits = uint64(signExtend(a.bits, a.width) / signExtend(b.bits, b.width))
	case op == shiftRight:
		c.bits = a.bits >> b.bits
	case op == shiftLeft:
		c.bits = a.bits << b.bits
	default:
		return constant{}
	}
	im.computed[in.id] = c
	return c
}

// maxConstantSize is the most bytes of a constant that are written out.
const maxConstantSize = 4096

// constantLocation returns the location that a use has without any binding.
func (im *Importer) constantLocation(u *use) (loc dwarfgen.Location, ok bool) {
	if u.isAddress || u.unreadable {
		return loc, false
	}
	c := u.literal
	if !c.known() {
		c = im.constantOf(u.value)
	}
	t := u.typ.underlying()
	if c.known() && u.addend != 0 {
		c.bits = (c.bits + uint64(u.addend)) & (1<<c.width - 1)
	}
	switch {
	case c.known() && u.isFragment:
		if u.bits > int64(max(c.width, 8)) {
			return loc, false
		}
		return dwarfgen.ConstantBytes(binary.LittleEndian.AppendUint64(nil, c.bits)[:(u.bits+7)/8]), true
	case c.known() && t.kind == integerKind && t.size <= 8 && u.bits == 0:
		if t.signed && c.width > 1 && c.width < 8*t.size {
			c.signed = true
		}
		return dwarfgen.Constant(signExtend(uint64(c.as(t)), 8*t.size)), true
	case t.innermost().kind == pointerKind: // the target decides their size
		return dwarfgen.Constant(0), t.kind == pointerKind && u.value.op == opConstantNull && u.addend == 0 && !u.isFragment
	case u.isFragment || !c.known() && (u.addend != 0 || !isAggregateConstant(u.value)):
		return loc, false
	case t.size == 0 || t.size > maxConstantSize:
		im.warnf(u.in, "a constant of no size, or of more than %d bytes, is left out", maxConstantSize)
		return loc, false
	}
	image := make([]byte, t.size)
	im.spend(u.in, t.size/8)
	if c.known() {
		ok = storeScalar(image, t, c)
	} else {
		ok = im.storeConstant(image, t, u.value)
	}
	return dwarfgen.ConstantBytes(image), ok
}

func isAggregateConstant(in *instruction) bool {
	return in.op == opConstantNull || in.op == opConstantComposite || in.op == opSpecComposite
}

func storeScalar(image []byte, t *valueType, c constant) bool {
	fits := t.kind == integerKind || t.kind == floatKind && (c.width == 8*t.size || c.width == 64 && c.bits>>(8*t.size) == 0)
	if fits = fits && t.size <= min(8, len(image)); fits {
		copy(image, binary.LittleEndian.AppendUint64(nil, uint64(c.as(t)))[:t.size])
	}
	return fits
}

// storeConstant lays a constant out as type t in image, which starts zeroed.
func (im *Importer) storeConstant(image []byte, t *valueType, in *instruction) bool {
	if c := im.constantOf(in); c.known() {
		return storeScalar(image, t.underlying(), c)
	}
	if !isAggregateConstant(in) || !im.spend(in, len(in.args)) || !im.enter(in) {
		return false
	}
	defer im.leave()
	for i := range in.args {
		part, ok := im.partOf(t, uint64(i))
		if !ok || part.bits != 0 || part.offset > len(image) || !im.storeConstant(image[part.offset:], part.typ, im.p.peek(in, i)) {
			return false
		}
	}
	return in.op == opConstantNull || len(in.args) == t.underlying().parts()
}
