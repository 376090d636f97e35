package value

import (
	"cmp"
	"debug/dwarf"
	"errors"
	"fmt"
	"strconv"

	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/expr"
	"github.com/dwarfgen/dwarfgen/internal/floats"
	"github.com/dwarfgen/dwarfgen/internal/limit"
)

const (
	maxTypeDepth  = 200
	maxScalarBits = 1024
	maxTypeBits   = 1 << 50 // times maxElements, this still fits in 63 bits
	entrySteps    = 32      // what decoding an entry takes from the budget
)

// Type says how to read a value. Typedefs and qualifiers leave only their name.
type Type struct {
	Name    string
	kind    Kind
	bits    uint64
	padding uint64 // bits that an integer leaves free in its last byte
	err     error  // why values of the type cannot be read

	signed      bool
	float       floats.Format
	space       uint64            // that a pointer points into
	pointee     dwarf.Offset      // the type that it points to
	enumerators map[string]string // by value, in decimal

	element *Type
	count   uint64
	stride  int64 // in bits
	members []member

	countVaries bool           // count and stride are only known from a descriptor
	entries     []*dwarf.Entry // of a descriptor's array type, and then its subranges
	hasVariants bool
	tag         member // has no type if there is only a default variant
	variants    []*variant
}

type member struct {
	*Type
	name    string
	offset  int64    // in bits
	variant *variant // that it belongs to, if not to all
}

// storedBits is the room that a value takes in an array.
func (t *Type) storedBits() int64 { return int64(t.bits + t.padding) }

// Bytes returns the size of a value.
func (t *Type) Bytes() int { return int(t.storedBits() / 8) }

func unreadable(format string, args ...any) *Type {
	return &Type{err: fmt.Errorf(format, args...)}
}

// Types decodes types. debug/dwarf's own reader knows neither vectors nor
// strides, and does not bound its work.
type Types struct {
	program *model.Program
	budget  *limit.Budget
	known   map[dwarf.Offset]*Type
	depth   int
}

// NewTypes returns a decoder of a program's types that works within a budget.
func NewTypes(p *model.Program, budget *limit.Budget) *Types {
	untyped := &Type{err: errors.New("its type is not given")}
	return &Types{program: p, budget: budget, known: map[dwarf.Offset]*Type{0: untyped}}
}

// At returns the type whose entry is at offset. It is never nil.
func (r *Types) At(offset dwarf.Offset) *Type {
	if t := r.known[offset]; t != nil {
		return t
	}
	if r.depth == maxTypeDepth {
		return unreadable("its type nests deeper than the limit of %d", maxTypeDepth)
	}
	r.depth++
	r.known[offset] = unreadable("its type contains itself")
	e, err := r.entry(offset)
	t := Type{err: err}
	if err == nil {
		t = *r.decode(e)
	}
	if t.bits > maxTypeBits {
		t.bits, t.err = 0, errors.New("its type has an impossible size")
	}
	t.Name = r.nameAt(offset, 0)
	r.depth--
	r.known[offset] = &t
	return &t
}

func (r *Types) entry(offset dwarf.Offset) (*dwarf.Entry, error) {
	if err := r.budget.Spend(entrySteps); err != nil {
		return nil, err
	}
	e, err := r.program.Entry(offset)
	if err == nil {
		err = r.budget.Spend(len(e.Field) + len(nameOf(e)))
	}
	return e, err
}

// children decodes the children of e that have one of the tags.
func (r *Types) children(e *dwarf.Entry, wanted func(dwarf.Tag) bool) ([]*dwarf.Entry, error) {
	all := r.program.Children(e.Offset)
	if err := r.budget.Spend(len(all)); err != nil {
		return nil, err
	}
	var children []*dwarf.Entry
	for _, c := range all {
		if !wanted(c.Tag) {
			continue
		}
		child, err := r.entry(c.Offset)
		if err != nil {
			return nil, err
		}
		children = append(children, child)
	}
	return children, nil
}

func nameOf(e *dwarf.Entry) string {
	name, _ := e.Val(dwarf.AttrName).(string)
	return name
}

func typeOf(e *dwarf.Entry) dwarf.Offset {
	offset, _ := e.Val(dwarf.AttrType).(dwarf.Offset)
	return offset
}

// constantOf returns an attribute, or 0 if it is absent or has to be computed.
func constantOf(e *dwarf.Entry, attr dwarf.Attr) int64 {
	n, _ := e.Val(attr).(int64)
	return n
}

// isComputed reports whether e has any of the attributes in a form other than a constant.
func isComputed(e *dwarf.Entry, attrs ...dwarf.Attr) bool {
	for _, attr := range attrs {
		if _, constant := e.Val(attr).(int64); !constant && e.AttrField(attr) != nil {
			return true
		}
	}
	return false
}

// bitsOf returns a size or a stride that is given in bits or in bytes, or 0.
// One too large to be real comes back just over maxTypeBits.
func bitsOf(e *dwarf.Entry, inBits, inBytes dwarf.Attr) int64 {
	clamp := func(n int64) int64 { return min(max(n, -maxTypeBits-1), maxTypeBits+1) }
	return clamp(cmp.Or(constantOf(e, inBits), 8*clamp(constantOf(e, inBytes))))
}

func sizeOf(e *dwarf.Entry) uint64 { return uint64(bitsOf(e, dwarf.AttrBitSize, dwarf.AttrByteSize)) }

var qualifiers = map[dwarf.Tag]string{
	dwarf.TagConstType: "const", dwarf.TagVolatileType: "volatile", dwarf.TagRestrictType: "restrict",
	dwarf.TagAtomicType: "_Atomic", dwarf.TagImmutableType: "immutable", dwarf.TagSharedType: "shared",
}

var pointerMarks = map[dwarf.Tag]string{
	dwarf.TagPointerType: "*", dwarf.TagReferenceType: "&", dwarf.TagRvalueReferenceType: "&&",
}

var compositeWords = map[dwarf.Tag]string{
	dwarf.TagStructType: "struct", dwarf.TagClassType: "class", dwarf.TagUnionType: "union", dwarf.TagEnumerationType: "enum",
}

func (r *Types) decode(e *dwarf.Entry) *Type {
	const bigEndian = 1
	switch {
	case e.Val(dwarf.AttrDeclaration) == true:
		return unreadable("its type is only declared")
	case isComputed(e, dwarf.AttrByteSize, dwarf.AttrBitSize) || e.Tag != dwarf.TagArrayType && isComputed(e, dwarf.AttrDataLocation):
		return unreadable("its type's layout is computed at run time")
	case constantOf(e, dwarf.AttrEndianity) == bigEndian:
		return unreadable("its type is big-endian")
	case e.Tag == dwarf.TagTypedef || qualifiers[e.Tag] != "":
		return r.At(typeOf(e))
	case e.Tag == dwarf.TagBaseType:
		return baseType(e)
	case pointerMarks[e.Tag] != "":
		return r.pointer(e)
	case e.Tag == dwarf.TagEnumerationType:
		return r.enumeration(e)
	case e.Tag == dwarf.TagArrayType:
		return r.array(e)
	case compositeWords[e.Tag] != "" && floats.IsWrapper(nameOf(e)) && sizeOf(e) <= 16:
		return encodedType(nameOf(e), dw.ATEFloat, sizeOf(e))
	case compositeWords[e.Tag] != "":
		return r.composite(e)
	}
	return scalar(Type{kind: KindOpaque, bits: sizeOf(e)})
}

func scalar(t Type) *Type {
	switch {
	case t.bits == 0:
		return unreadable("its type has no size")
	case t.bits > maxScalarBits:
		return unreadable("its type is a scalar over the limit of %d bits", maxScalarBits)
	case t.bits > 64 && (t.kind == KindBool || t.kind == KindPointer):
		t.kind = KindOpaque
	}
	return &t
}

func baseType(e *dwarf.Entry) *Type {
	encoding := constantOf(e, dwarf.AttrEncoding)
	if description, _ := e.Val(dwarf.AttrDescription).(string); description == dw.FloatBits {
		encoding = dw.ATEFloat
	}
	t := encodedType(nameOf(e), encoding, sizeOf(e))
	if constantOf(e, dwarf.AttrDataBitOffset) != 0 || constantOf(e, dwarf.AttrBitOffset) != 0 {
		return unreadable("its type starts inside a byte")
	}
	if stored := 8 * uint64(constantOf(e, dwarf.AttrByteSize)); stored > t.bits && stored <= maxScalarBits {
		t.padding = stored - t.bits
	}
	if count := constantOf(e, dw.AttrLLVMVectorSize); count > 0 {
		return arrayOf(t, uint64(count), int64(t.bits))
	}
	return t
}

func encodedType(name string, encoding int64, bits uint64) *Type {
	t := Type{kind: KindOpaque, bits: bits}
	switch encoding {
	case dw.ATEAddress:
		t.kind = KindPointer
	case dw.ATEBoolean:
		t.kind = KindBool
	case dw.ATESigned, dw.ATESignedChar:
		t.kind, t.signed = KindSigned, true
	case dw.ATEUnsigned, dw.ATEUnsignedChar, dw.ATEUTF:
		t.kind = KindUnsigned
	case dw.ATEFloat:
		if format, known := floats.Of(name, bits); known {
			t.kind, t.float = KindFloat, format
		}
	case dw.ATEComplexFloat:
		half := encodedType(name, dw.ATEFloat, bits/2)
		return &Type{kind: KindStruct, bits: bits, members: []member{
			{Type: half, name: "re"}, {Type: half, name: "im", offset: int64(half.bits)},
		}}
	}
	return scalar(t)
}

func (r *Types) pointer(e *dwarf.Entry) *Type {
	spec := r.program.Spec()
	space := uint64(cmp.Or(constantOf(e, spec.Dialect.PointerSpace), constantOf(e, dwarf.AttrAddrClass)))
	u, _ := r.program.FindEntry(e.Offset)
	bytes := u.AddressSize
	if info := spec.SpaceOfNumber(space); info != nil {
		bytes = cmp.Or(info.PointerBytes, bytes)
	}
	return scalar(Type{kind: KindPointer, space: space, pointee: typeOf(e), bits: cmp.Or(sizeOf(e), 8*uint64(bytes))})
}

func (r *Types) enumeration(e *dwarf.Entry) *Type {
	enumerators, err := r.children(e, func(tag dwarf.Tag) bool { return tag == dwarf.TagEnumerator })
	if err != nil {
		return &Type{err: err}
	}
	under := r.At(typeOf(e))
	t := Type{kind: KindEnum, bits: cmp.Or(sizeOf(e), under.bits), signed: under.signed, enumerators: map[string]string{}}
	for _, c := range enumerators {
		t.signed = t.signed || typeOf(e) == 0 && constantOf(c, dwarf.AttrConstValue) < 0
	}
	width := int(min(t.bits, 64))
	for _, c := range enumerators {
		raw, ok := c.Val(dwarf.AttrConstValue).(int64)
		number := strconv.FormatUint(uint64(raw)&(1<<width-1), 10)
		if t.signed {
			number = strconv.FormatInt(int64(expr.SignExtend(uint64(raw), width)), 10)
		}
		if ok && nameOf(c) != "" && t.enumerators[number] == "" {
			t.enumerators[number] = nameOf(c)
		}
	}
	return scalar(t)
}

// nameAt spells a type much as C does. It decodes no more than the name needs,
// so a pointer does not pull in all that it leads to.
func (r *Types) nameAt(offset dwarf.Offset, depth int) string {
	const longestChain = 16
	if offset == 0 {
		return "void"
	}
	e, err := r.entry(offset)
	switch {
	case err != nil || depth == longestChain:
		return "?"
	case nameOf(e) != "":
		return nameOf(e)
	case compositeWords[e.Tag] != "":
		return compositeWords[e.Tag] + " {...}"
	case e.Tag == dwarf.TagSubroutineType:
		return "function"
	case e.Tag == dwarf.TagArrayType:
		return r.arrayName(e, depth)
	case pointerMarks[e.Tag] != "":
		return r.nameAt(typeOf(e), depth+1) + " " + pointerMarks[e.Tag]
	case qualifiers[e.Tag] == "":
		return "?"
	}
	inner := r.nameAt(typeOf(e), depth+1)
	if last := inner[len(inner)-1]; last == '*' || last == '&' {
		return inner + " " + qualifiers[e.Tag]
	}
	return qualifiers[e.Tag] + " " + inner
}
