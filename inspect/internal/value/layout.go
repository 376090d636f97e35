package value

import (
	"cmp"
	"debug/dwarf"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/expr"
)

// The languages whose arrays start at 1 unless they say otherwise, by DW_LANG code.
var (
	fortrans      = []int64{0x07, 0x08, 0x0e, 0x22, 0x23, 0x2d}
	countsFromOne = append([]int64{0x03, 0x05, 0x06, 0x09, 0x0a, 0x0d, 0x0f, 0x17, 0x1f, 0x2e, 0x2f}, fortrans...)
)

// dimension is one index of an array.
type dimension struct {
	count  uint64
	known  bool
	stride int64 // in bits
	packed bool  // it has no stride of its own
}

func (r *Types) language(e *dwarf.Entry) int64 {
	u, _ := r.program.FindEntry(e.Offset)
	return constantOf(u.Root, dwarf.AttrLanguage)
}

func (r *Types) subranges(array *dwarf.Entry) ([]*dwarf.Entry, error) {
	const most = 32
	ranges, err := r.children(array, func(tag dwarf.Tag) bool {
		return tag == dwarf.TagSubrangeType || tag == dwarf.TagEnumerationType || tag == dwarf.TagGenericSubrange
	})
	if len(ranges) > most {
		return nil, fmt.Errorf("its type has more than the limit of %d dimensions", most)
	}
	return ranges, err
}

func (r *Types) dimensions(array *dwarf.Entry, ranges []*dwarf.Entry) []dimension {
	dimensions := make([]dimension, max(len(ranges), 1))
	for i, e := range ranges {
		lower, hasLower := e.Val(dwarf.AttrLowerBound).(int64)
		if !hasLower && slices.Contains(countsFromOne, r.language(array)) {
			lower = 1
		}
		count, known := e.Val(dwarf.AttrCount).(int64)
		if upper, ok := e.Val(dwarf.AttrUpperBound).(int64); ok && !known {
			count, known = upper-lower+1, !isComputed(e, dwarf.AttrLowerBound)
		}
		known = known && count >= 0 && !isComputed(e, dwarf.AttrStride, dwarf.AttrStrideSize)
		packed := e.AttrField(dwarf.AttrStride) == nil && e.AttrField(dwarf.AttrStrideSize) == nil
		dimensions[i] = dimension{uint64(count), known, bitsOf(e, dwarf.AttrStrideSize, dwarf.AttrStride), packed}
	}
	return dimensions
}

func (r *Types) arrayName(e *dwarf.Entry, depth int) string {
	ranges, _ := r.subranges(e)
	element := r.nameAt(typeOf(e), depth+1)
	// An element's own indexes come after the array's.
	base, inner := element, ""
	if at := strings.IndexByte(element, '['); at > 0 && strings.HasSuffix(element, "]") {
		base, inner = element[:at], element[at:]
	}
	for _, d := range r.dimensions(e, ranges) {
		if d.known {
			base += fmt.Sprintf("[%d]", d.count)
		} else {
			base += "[]"
		}
	}
	return base + inner
}

func (r *Types) array(e *dwarf.Entry) *Type {
	element := r.At(typeOf(e))
	ranges, err := r.subranges(e)
	if err = cmp.Or(err, element.err); err != nil {
		return &Type{err: err}
	}
	varies := func(e *dwarf.Entry) bool { return slices.ContainsFunc(e.Field, isDynamic) }
	if varies(e) || slices.ContainsFunc(ranges, varies) {
		return dynamicArray(element, e, ranges)
	}
	return r.layOut(e, ranges)
}

// layOut nests an array's dimensions in the order in which they are indexed,
// whatever their order in memory.
func (r *Types) layOut(e *dwarf.Entry, ranges []*dwarf.Entry) *Type {
	const columnMajor = 1
	t, dimensions := r.At(typeOf(e)), r.dimensions(e, ranges)
	if isComputed(e, dwarf.AttrStride, dwarf.AttrStrideSize) || slices.ContainsFunc(dimensions, func(d dimension) bool { return !d.known }) {
		return unreadable("the array's length is not a constant")
	}
	if t.countVaries && bitsOf(e, dwarf.AttrStrideSize, dwarf.AttrStride) == 0 || isComputed(e, dwarf.AttrAllocated, dwarf.AttrAssociated) {
		return unreadable("its type's layout is computed at run time")
	}
	fastestFirst := slices.Backward(dimensions)
	if order, given := e.Val(dwarf.AttrOrdering).(int64); order == columnMajor || !given && slices.Contains(fortrans, r.language(e)) {
		fastestFirst = slices.All(dimensions)
	}
	packed, span := cmp.Or(bitsOf(e, dwarf.AttrStrideSize, dwarf.AttrStride), t.storedBits()), t.bits
	for i, d := range fastestFirst {
		stride := d.stride
		if d.packed {
			stride = packed
		}
		whole := arrayOf(t, d.count, stride)
		if whole.err != nil {
			return whole
		}
		dimensions[i].stride, packed, span = stride, stride*int64(d.count), max(whole.bits, span)
		if d.count == 0 {
			span = 0
		}
	}
	for _, d := range slices.Backward(dimensions) {
		t = arrayOf(t, d.count, d.stride)
	}
	t.bits = cmp.Or(sizeOf(e), span)
	// clang packs a vector of bool into bits and does not say so.
	if len(dimensions) == 1 && t.count > 0 && t.stride > 0 && t.bits <= (t.count-1)*uint64(t.stride) {
		return unreadable("the array is smaller than its elements")
	}
	return t
}

func arrayOf(element *Type, count uint64, stride int64) *Type {
	step := uint64(max(stride, -stride))
	overflow, size := bits.Mul64(count, step)
	if overflow != 0 || size > maxTypeBits || step > maxTypeBits {
		return unreadable("its type has an impossible size")
	}
	return &Type{kind: KindArray, bits: size, element: element, count: count, stride: stride}
}

func (r *Types) composite(e *dwarf.Entry) *Type {
	children, err := r.children(e, func(tag dwarf.Tag) bool {
		return tag == dwarf.TagMember || tag == dwarf.TagInheritance || tag == dwarf.TagVariantPart || tag == dwarf.TagStructType
	})
	t := &Type{kind: KindStruct, bits: sizeOf(e), err: err}
	for _, c := range children {
		switch {
		case c.Tag == dwarf.TagStructType:
			// Where a debugger is to see a tagged union as a plain one, its variant part lies in such a type.
			if c.Val(dwarf.AttrArtificial) == true && nameOf(c) == "" {
				if tagged := r.At(c.Offset); tagged.hasVariants {
					t.members, t.tag, t.variants, t.hasVariants, t.err = tagged.members, tagged.tag, tagged.variants, true, tagged.err
					return t
				}
			}
		case c.Tag == dwarf.TagVariantPart:
			t.err = cmp.Or(t.err, r.addVariants(t, c))
		case c.Val(dwarf.AttrDeclaration) == true || c.Val(dwarf.AttrExternal) == true: // static
		default:
			t.members = append(t.members, r.member(c))
		}
	}
	return t
}

func (r *Types) member(e *dwarf.Entry) member {
	m := member{Type: r.At(typeOf(e)), name: nameOf(e)}
	if e.Tag == dwarf.TagInheritance {
		m.name = "<" + m.Name + ">"
	}
	bytes, ok := r.memberBytes(e)
	if !ok || isComputed(e, dwarf.AttrDataBitOffset, dwarf.AttrBitOffset, dwarf.AttrBitSize) {
		m.Type = unreadable("the member's place is computed at run time")
		return m
	}
	m.offset = 8*bytes + constantOf(e, dwarf.AttrDataBitOffset)
	width := constantOf(e, dwarf.AttrBitSize)
	if fromTop, old := e.Val(dwarf.AttrBitOffset).(int64); old { // before DWARF 4
		m.offset += cmp.Or(8*constantOf(e, dwarf.AttrByteSize), int64(m.bits)) - fromTop - width
	}
	if width != 0 && uint64(width) != m.bits && m.err == nil {
		m.Type = bitField(*m.Type, uint64(width))
	}
	return m
}

func bitField(t Type, width uint64) *Type {
	if t.kind != KindSigned && t.kind != KindUnsigned && t.kind != KindBool && t.kind != KindEnum {
		return unreadable("the bit field is no integer")
	}
	t.bits = min(width, t.bits)
	return &t
}

// memberBytes reads a member's offset, which older producers give as an
// expression that adds a constant.
func (r *Types) memberBytes(e *dwarf.Entry) (int64, bool) {
	const longestSum = 12
	code, ok := e.Val(dwarf.AttrDataMemberLoc).([]byte)
	if !ok || len(code) > longestSum {
		return constantOf(e, dwarf.AttrDataMemberLoc), !isComputed(e, dwarf.AttrDataMemberLoc)
	}
	ops, err := expr.Decode(code, expr.Format{})
	adds := len(ops) == 1 && ops[0].Kind == expr.PlusConst || len(ops) == 2 && ops[0].Kind == expr.Const && ops[1].Kind == expr.Plus
	if err != nil || !adds {
		return 0, false
	}
	return int64(ops[0].Args[0]), true
}
