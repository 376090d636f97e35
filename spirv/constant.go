package spirv

import (
	"encoding/binary"
	"slices"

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

// zeroOf returns 0 in a core type, if that is a scalar of up to 64 bits.
func zeroOf(t *instruction) constant {
	switch {
	case t.op == opTypeBool:
		return constant{width: 1}
	case (t.op == opTypeInt || t.op == opTypeFloat) && t.arg(0) <= 64:
		return constant{width: int(t.arg(0)), signed: t.op == opTypeInt && t.arg(1) == 1}
	}
	return constant{}
}

func (im *Importer) constantOf(in *instruction) constant {
	if in.op < opConstantTrue || in.op > opSpecConstantOp {
		return constant{}
	}
	c := zeroOf(im.p.definition(in.typ))
	if !c.known() {
		return c
	}
	switch in.op {
	case opConstantTrue, opSpecConstantTrue:
		c.bits = 1
	case opConstant, opSpecConstant:
		c.bits = uint64(in.arg(0)) | uint64(in.arg(1))<<32
	case opSpecConstantOp:
		operation := im.evaluate(in, nil)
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

// maxConstantSize is the most bytes of a constant that are written out.
const maxConstantSize = 4096

// constantLocation returns the location that a use has without any binding.
func (im *Importer) constantLocation(u *use) (loc dwarfgen.Location, ok bool) {
	if u.isAddress || u.unreadable {
		return loc, false
	}
	switch c, t := im.scalarOf(u), u.typ.underlying(); {
	case u.image != nil:
		return dwarfgen.ConstantBytes(u.image), true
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
	}
	image := im.imageOf(u)
	return dwarfgen.ConstantBytes(image), image != nil
}

// scalarOf returns a use's value, if that is a constant scalar.
func (im *Importer) scalarOf(u *use) constant {
	c := u.literal
	if !c.known() {
		c = im.constantOf(u.value)
	}
	c.bits = (c.bits + uint64(u.addend)) & (1<<c.width - 1)
	return c
}

// imageOf returns the bytes of a use's value, if that is a constant, or else nil.
func (im *Importer) imageOf(u *use) []byte {
	c, t := im.scalarOf(u), u.typ.underlying()
	switch {
	case u.isAddress || u.unreadable || u.isFragment || t.innermost().kind == pointerKind:
		return nil
	case !c.known() && (u.addend != 0 || !isAggregateConstant(u.value)):
		return nil
	case t.size == 0 || t.size > maxConstantSize:
		im.warnf(u.in, "a constant of no size, or of more than %d bytes, is left out", maxConstantSize)
		return nil
	}
	image := make([]byte, t.size)
	im.spend(u.in, t.size/8)
	if c.known() && storeScalar(image, t, c) || !c.known() && im.storeConstant(image, t, u.value) {
		return image
	}
	return nil
}

// splitConstants cuts each constant of a DebugValue where another DebugValue's
// part of the variable starts or ends, so that the rest outlasts a change to that part.
func (im *Importer) splitConstants(uses []*use) []*use {
	borders := map[instance][]int64{} // in bits
	for _, u := range uses {
		if of := (instance{u.variable, u.call}); u.bits != 0 && !u.throughout {
			// A bit field takes the bytes around it along.
			borders[of] = append(borders[of], u.bitOffset&^7, (u.bitOffset+u.bits+7)&^7)
		}
	}
	for of, list := range borders {
		slices.Sort(list)
		borders[of] = slices.Compact(list)
	}
	var split []*use
	for _, u := range uses {
		cuts := borders[instance{u.variable, u.call}]
		first, _ := slices.BinarySearch(cuts, u.bitOffset+1)
		end, _ := slices.BinarySearch(cuts, u.bitOffset+8*int64(u.typ.underlying().size))
		var image []byte
		if first < end && !u.throughout && im.spend(u.in, end-first) {
			image = im.imageOf(u)
		}
		if image == nil {
			split = append(split, u)
			continue
		}
		from := u.bitOffset
		for _, to := range append(slices.Clone(cuts[first:end]), u.bitOffset+8*int64(len(image))) {
			part := *u
			part.bitOffset, part.bits, part.image = from, to-from, image[(from-u.bitOffset)/8:(to-u.bitOffset)/8]
			split, from = append(split, &part), to
		}
	}
	return split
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
