package spirv

import (
	"cmp"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
)

// ArrayLayout is one dimension of an array, or a matrix, as [Options] shows it
// to the compiler. Only Stride may be changed.
type ArrayLayout struct {
	ID          ID // of the type
	Origin      Origin
	Count       int // dwarfgen.UnknownCount if it is not known
	ElementSize int // in a matrix, of a column, or of a row if it is row-major
	Stride      int
}

// dimension is one of an array's.
type dimension struct {
	count  int
	layout dwarfgen.Layout
}

// count returns the number of elements that operand i gives.
func (im *Importer) count(in *instruction, i int) int {
	named := im.operand(in, i)
	c := im.constantOf(named)
	if named != none && !c.known() {
		im.warnf(in, "an array length that is not a constant is left out")
	}
	if c.bits == 0 || signExtend(c.bits, c.width) == -1 && c.width >= 32 {
		return dwarfgen.UnknownCount
	}
	return im.size(in, c.bits)
}

func (im *Importer) arrayType(in *instruction, s storage) *valueType {
	dimensions := im.dimensions(in)
	if !im.checkDepth(in, len(dimensions)) {
		return void
	}
	strides := make([]uint32, len(dimensions))
	for i := range dimensions {
		strides[i], s = im.elementStorage(in, s)
	}
	t := im.requiredType(in, 0, s)
	for i := len(dimensions) - 1; i >= 0; i-- {
		t = im.arrayOf(in, t, dimensions[i], strides[i])
	}
	return t
}

// elementStorage returns the decorated stride of an array, or 0, and how its
// elements are stored.
func (im *Importer) elementStorage(at *instruction, s storage) (stride uint32, element storage) {
	switch core := im.p.definition(s.core); core.op {
	case opTypeArray, opTypeRuntimeArray:
		s.core, s.room = ID(core.arg(0)), im.p.decorations[decorated{subject{id: core.id}, decorationArrayStride}]
		return s.room, s
	case opTypeMatrix:
		if s.rowMajor {
			im.warnf(at, "an array that is stored as a row-major matrix is shown as it lies in memory")
		}
		return s.matrixStride, storage{}
	}
	return 0, storage{}
}

// dimensions reads those of a DebugTypeArray, outermost first.
func (im *Importer) dimensions(in *instruction) []dimension {
	n := len(in.args) - 1
	hasBounds := im.hasLowerBounds(in)
	if hasBounds {
		n /= 2
	}
	dimensions := make([]dimension, max(n, 1))
	for i := range dimensions {
		d := &dimensions[i]
		if subrange := im.p.peek(in, 1+i); subrange.op == debugSubrange {
			*d = im.subrange(subrange)
		} else if d.count = im.count(in, 1+i); hasBounds {
			d.setLowerBound(im.constantOf(im.operand(in, 1+n+i)))
		}
	}
	return dimensions
}

// hasLowerBounds reports whether the counts are followed by as many lower
// bounds, as the LLVM translator writes them. In C they are None or 0, which an
// inner count never is.
func (im *Importer) hasLowerBounds(in *instruction) bool {
	const translator = 6
	n := len(in.args) - 1
	if n == 0 || n%2 != 0 || im.p.peek(in, 1).op == debugSubrange {
		return false
	}
	for i := 1 + n/2; i <= n; i++ {
		bound := im.operand(in, i)
		if c := im.constantOf(bound); bound != none && (!c.known() || c.bits != 0) {
			return im.p.generator == translator && (im.p.language == 0 || im.p.sourceLanguage() == dwarfgen.Fortran)
		}
	}
	return true
}

func (d *dimension) setLowerBound(c constant) {
	d.layout.LowerBound, d.layout.HasLowerBound = int(signExtend(c.bits, c.width)), c.known()
}

func (im *Importer) subrange(in *instruction) dimension {
	d := dimension{count: im.count(in, 2)}
	lower, upper := im.constantOf(im.operand(in, 0)), im.constantOf(im.operand(in, 1))
	d.setLowerBound(lower)
	if d.count == dwarfgen.UnknownCount && upper.known() && (lower.known() || im.operand(in, 0) == none) {
		first := int64(d.layout.LowerBound)
		if !lower.known() && im.p.sourceLanguage() == dwarfgen.Fortran {
			first = 1
		}
		d.count = im.size(in, uint64(max(signExtend(upper.bits, upper.width)-first+1, 0)))
	}
	return d
}

// strideOf settles a stride: the compiler's, the decorated one, or else packed.
func (im *Importer) strideOf(in *instruction, count, elementSize int, decorated uint32) int {
	l := ArrayLayout{ID: in.id, Origin: Assumed, Count: count, ElementSize: elementSize, Stride: elementSize}
	if decorated != 0 {
		l.Origin, l.Stride = Decorated, im.size(in, uint64(decorated))
	} else if im.p.isOpenCL {
		l.Origin = Stated
	}
	if im.options.Array != nil {
		im.options.Array(&l)
		if l.Stride < elementSize {
			im.fail(in, dwarfgen.ErrInvalid, "a stride of %d is less than the element's %d bytes", l.Stride, elementSize)
		}
	}
	return im.size(in, uint64(l.Stride))
}

func (im *Importer) arrayOf(in *instruction, element *valueType, d dimension, decoratedStride uint32) *valueType {
	e := im.sized(element)
	t := &valueType{
		kind: arrayKind, element: element, count: d.count, align: e.align, assumed: e.assumed, depth: element.depth + 1,
		stride: im.strideOf(in, d.count, e.size, decoratedStride),
	}
	if t.size = im.product(in, t.stride, max(t.count, 0)); t.stride != e.size {
		d.layout.Stride, d.layout.Size = t.stride, t.size
	}
	t.handle = im.m.Array(element.handle, d.count, d.layout)
	return t
}

func (im *Importer) vectorOf(in *instruction, element *valueType, count int) *valueType {
	if count < 1 {
		im.warnf(in, "a vector of no known length is left opaque")
		return im.opaque("vector")
	}
	e := im.sized(element)
	t := &valueType{
		kind: arrayKind, element: element, count: count, stride: e.size, depth: element.depth + 1,
		size: im.product(in, e.size, count), align: e.align,
	}
	var layout dwarfgen.Layout
	if im.p.isOpenCL {
		if count == 3 {
			t.size = im.product(in, e.size, 4)
			layout.Size = t.size
		}
		t.align = t.size
	}
	t.handle = im.m.Vector(element.handle, count, layout)
	return t
}

func (im *Importer) matrixOf(in *instruction, column *valueType, columns int, s storage) *valueType {
	vector := column.underlying()
	if !s.rowMajor || vector.kind != arrayKind || vector.count < 1 || vector.stride == 0 || columns < 1 {
		return im.arrayOf(in, column, dimension{count: columns}, s.matrixStride)
	}
	scalar, rows := vector.element, vector.count
	stride := im.strideOf(in, rows, im.product(in, vector.stride, columns), s.matrixStride)
	size := im.product(in, stride, rows)
	return &valueType{
		handle: im.m.Matrix(scalar.handle, columns, rows, dwarfgen.Layout{Stride: stride, RowMajor: true}),
		kind:   arrayKind, size: size, align: cmp.Or(vector.align, 1), count: columns, stride: vector.stride, depth: column.depth + 1,
		element: &valueType{kind: arrayKind, element: scalar, count: rows, stride: stride, scattered: true},
	}
}

// part is a member or element, and where it lies in its owner.
type part struct {
	typ             *valueType
	offset          int
	bits, bitOffset int // of a bit field
}

// parts returns how many members or elements t has.
func (t *valueType) parts() int {
	if t.composite != nil {
		return len(t.composite.parts)
	}
	return t.count
}

// partOf returns the member or element that an index selects.
func (im *Importer) partOf(t *valueType, index uint64) (part, bool) {
	t = t.underlying()
	if im.complete(t); t.parts() < 1 || index >= uint64(t.parts()) {
		return part{}, false
	}
	if t.composite != nil {
		return t.composite.parts[index], true
	}
	return part{typ: t.element, offset: int(index) * t.stride}, true
}
