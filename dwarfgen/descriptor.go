package dwarfgen

import (
	"cmp"
	"debug/dwarf"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/op"
)

// Descriptor is a value that says at run time where an array lies and what shape
// it has: a slice, a tensor or an array of Fortran.
type Descriptor struct {
	Size int // of the descriptor itself
	// Data is the address of the first element. For a [Field], the pointer's type
	// gives the address space.
	Data Property
	// Offset, if given, is added to Data, in bytes.
	Offset Property
	// Allocated and Associated, if given, are 0 while there is no array.
	Allocated, Associated Property
	// Dimensions are in the order of the source's indexes. Without strides the
	// last varies fastest, or in Fortran the first.
	Dimensions []Dimension
}

// Dimension is one index of an array that a [Descriptor] describes. It needs a
// Count or an UpperBound for its elements to be shown.
type Dimension struct {
	Count      Property
	LowerBound Property // the first index; by default the language decides
	UpperBound Property // the last index
	Stride     Property // in bytes; by default the elements are packed
}

// Property is a number that describes an array. The zero Property is not given.
type Property struct {
	kind   propertyKind
	number int64 // the constant, or the factor of the others
	field  Member
	code   string
}

type propertyKind uint8

const (
	noProperty propertyKind = iota
	fixedProperty
	fieldProperty
	rawProperty
)

// Fixed is a property that is known at compile time.
func Fixed(n int64) Property { return Property{kind: fixedProperty, number: n} }

// Field is a property that the descriptor holds at an offset, as an integer or a pointer.
func Field(t Type, offset int) Property {
	return Property{kind: fieldProperty, number: 1, field: Member{Type: t, Offset: offset}}
}

// RawProperty is a property that a DWARF expression gives, in which
// DW_OP_push_object_address is the descriptor. It is not checked.
func RawProperty(expression []byte) Property {
	return Property{kind: rawProperty, number: 1, code: string(expression)}
}

// Times returns p multiplied by n, as for a stride that counts elements.
func (p Property) Times(n int64) Property {
	p.number *= n
	return p
}

// DynamicArray returns the type of a descriptor, which a debugger shows as the
// array that it describes. A variable of the type is placed where the descriptor is.
func (m *Module) DynamicArray(of Type, d Descriptor) Type {
	if !m.usable() {
		return Type{}
	}
	b := descriptorBuilder{m.buildDecl(dwarf.TagArrayType, "", Pos{}), d.Size}
	element := b.requiredType("an array's element", of)
	if d.Size < 0 || int64(d.Size) > record.MaxSize || len(d.Dimensions) == 0 || len(d.Dimensions) > maxDimensions {
		b.failf(ErrInvalid, "a descriptor of %d bytes has %d dimensions: want 1 to %d", d.Size, len(d.Dimensions), maxDimensions)
	}
	if stride := m.descriptorStride(element); stride != 0 {
		b.size(dwarf.AttrStride, "array stride", stride)
	}
	b.dataLocation(d.Data, d.Offset)
	b.property(dwarf.AttrAllocated, d.Allocated)
	b.property(dwarf.AttrAssociated, d.Associated)
	for _, index := range d.Dimensions {
		if index.Count.kind != noProperty && index.UpperBound.kind != noProperty {
			b.failf(ErrInvalid, "a dimension has both a count and an upper bound")
		}
		if index.Count.kind == fixedProperty && index.Count.number < 0 {
			b.failf(ErrInvalid, "a dimension of %d elements", index.Count.number)
		}
		b.open(dwarf.TagSubrangeType, "", Pos{})
		b.property(dwarf.AttrLowerBound, index.LowerBound)
		b.property(dwarf.AttrUpperBound, index.UpperBound)
		b.property(dwarf.AttrCount, index.Count)
		b.property(dwarf.AttrStride, index.Stride)
		b.close()
	}
	return b.intern(nil, record.Shape{Kind: record.DescriptorShape, Size: uint64(d.Size), Element: element})
}

// descriptorStride returns the size of an element that is a descriptor, or else
// 0. An array of them has to state it, since their own type gives only the size
// of what they describe.
func (m *Module) descriptorStride(element record.DeclID) int {
	if l := m.recorded.Decls.LayoutOf(element, 0); l.Kind == record.DescriptorShape {
		return int(l.Size)
	}
	return 0
}

type descriptorBuilder struct {
	*builder
	bytes int // of the descriptor
}

func (b descriptorBuilder) property(name dwarf.Attr, p Property) {
	switch p.kind {
	case noProperty:
	case fixedProperty:
		b.add(record.SignedItem, name, uint64(p.number))
	default:
		b.expression(name, b.push(nil, p))
	}
}

func (b descriptorBuilder) dataLocation(data, offset Property) {
	if data.kind == noProperty {
		if offset.kind != noProperty {
			b.failf(ErrInvalid, "a descriptor has an offset, but no data to count it from")
		}
		return // the elements are where the variable is
	}
	code := b.push(nil, data)
	if offset.kind != noProperty {
		code = append(b.push(code, offset), dw.OpPlus)
	}
	spec := b.m.recorded.Spec
	switch space := b.m.recorded.Decls.SpaceOf(b.m.typeOrVoid(b.at, data.field.Type)); {
	case space == arch.SpaceDefault || spec.SpaceOf(space) == nil:
	case space != arch.SpaceGlobal && space != arch.SpaceGeneric && spec.SpaceOf(space).Number != 0:
		b.failf(ErrUnsupported, "on %s a descriptor's data must be a global or generic pointer", b.m.target)
	}
	b.expression(dwarf.AttrDataLocation, code)
}

// push appends the operators that push p's value.
func (b descriptorBuilder) push(code []byte, p Property) []byte {
	switch p.kind {
	case fixedProperty:
		return op.AppendSignedConstant(code, p.number)
	case rawProperty:
		if p.code == "" {
			b.failf(ErrInvalid, "a raw property is empty")
		}
		return op.AppendFactor(append(code, p.code...), p.number)
	}
	field, offset := b.integer("a descriptor's field", p.field.Type), p.field.Offset
	addressBits := 8 * cmp.Or(b.m.recorded.AddressSize, 8)
	if offset < 0 || offset > b.bytes-field.bits/8 {
		b.failf(ErrRange, "the field at offset %d lies outside the descriptor's %d bytes", offset, b.bytes)
	}
	code = append(code, dw.OpPushObjectAddress)
	code = op.AppendOffset(code, int64(offset))
	// The stack is as wide as an address, so the rest of a wider field is left out.
	code = append(code, dw.OpDerefSize, byte(min(field.bits, addressBits)/8))
	if field.signed && field.bits < addressBits {
		code = op.AppendSignExtension(code, field.bits)
	}
	return op.AppendFactor(code, p.number)
}
