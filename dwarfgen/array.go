package dwarfgen

import (
	"debug/dwarf"
	"slices"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/internal/dw"
)

// UnknownCount is the count of an array whose length is not known.
const UnknownCount = -1

// Layout says how an array, vector or matrix differs from packed elements
// counted from 0. The functions that take layouts take at most one.
type Layout struct {
	// Stride is the bytes from one element to the next; in a matrix, from one
	// column to the next, or one row if RowMajor. 0 means packed.
	Stride int
	// BitStride is Stride in bits, for an array or vector of elements that share bytes.
	BitStride int
	// Size is the size with padding, such as 16 for OpenCL's float3. 0 means none.
	Size int
	// LowerBound is the first index, if HasLowerBound; otherwise the language decides.
	LowerBound    int
	HasLowerBound bool
	// RowMajor stores a matrix row by row, and a debugger shows it so. DWARF could
	// keep the columns first with interleaved strides, but gdb misreads those.
	RowMajor bool
}

func (m *Module) oneLayout(layouts []Layout) Layout {
	if len(layouts) > 1 {
		m.failf(site{}, ErrInvalid, "an array type has %d layouts, not one", len(layouts))
	}
	if len(layouts) == 0 {
		return Layout{}
	}
	return layouts[0]
}

// Array returns an array of count elements. An array of arrays has several dimensions.
func (m *Module) Array(of Type, count int, layout ...Layout) Type {
	return m.arrayType(of, count, m.oneLayout(layout), false)
}

// Vector returns a SIMD vector, such as float4.
func (m *Module) Vector(of Type, count int, layout ...Layout) Type {
	if count < 1 {
		m.failf(site{}, ErrInvalid, "a vector of %d elements", count)
	}
	return m.arrayType(of, count, m.oneLayout(layout), true)
}

// Matrix returns a matrix of scalars, as an array of column vectors, or of row
// vectors if its layout is RowMajor.
func (m *Module) Matrix(of Type, columns, rows int, layout ...Layout) Type {
	l := m.oneLayout(layout)
	if columns < 1 || rows < 1 {
		m.failf(site{}, ErrInvalid, "a matrix of %d columns and %d rows", columns, rows)
	}
	if l.BitStride != 0 {
		m.failf(site{}, ErrInvalid, "a matrix cannot have a stride in bits")
	}
	if l.RowMajor {
		columns, rows, l.RowMajor = rows, columns, false
	}
	return m.Array(m.Vector(of, rows), columns, l)
}

func (m *Module) arrayType(of Type, count int, l Layout, vector bool) Type {
	element := m.typeOrVoid(site{}, of)
	if element == 0 {
		m.failf(site{}, ErrInvalid, "an array, vector or matrix has no element type")
	}
	if l.RowMajor {
		m.failf(site{}, ErrInvalid, "only a matrix can be row-major")
	}
	if l.BitStride != 0 && l.Stride != 0 {
		m.failf(site{}, ErrInvalid, "an array has a stride both in bytes and in bits")
	}
	if !m.usable() {
		return Type{}
	}
	if l.BitStride == 0 && l.Stride == 0 {
		l.Stride = m.descriptorStride(element)
	}
	shape := record.Shape{Kind: record.ArrayShape, Element: element, Size: uint64(l.Size), Stride: uint64(l.Stride), Count: int64(count)}
	if l.BitStride > 0 && l.Size == 0 && count > 0 && int64(count) <= record.MaxSize/int64(l.BitStride) {
		shape.Size = (uint64(count)*uint64(l.BitStride) + 7) / 8
	}
	shape.PlainArray = !vector && l.Stride == 0 && l.BitStride == 0 && l.Size == 0 && !Language(m.recorded.Language).isColumnMajor()

	// Plain arrays of plain arrays become one entry with a subrange for each.
	var innerDimensions []record.Item
	if inner := m.recorded.Decls.At(element).Shape; shape.PlainArray && inner.PlainArray && inner.Dimensions < maxDimensions {
		items := m.recorded.Decls.ItemsOf(element) // open, element type, subranges, close
		element = record.DeclID(items[1].Value)
		innerDimensions = items[2 : len(items)-1]
		shape.Dimensions = inner.Dimensions + 1
	}
	b := m.buildDecl(dwarf.TagArrayType, "", Pos{})
	b.reference(dwarf.AttrType, element)
	// gdb would print the bytes of packed integers as a string, unless they are a vector.
	b.flag(dw.AttrGNUVector, vector || l.BitStride != 0)
	if l.Size != 0 {
		b.size(dwarf.AttrByteSize, "array size", l.Size)
	}
	if l.Stride != 0 {
		b.size(dwarf.AttrStride, "array stride", l.Stride)
	}
	if l.BitStride != 0 {
		b.size(dwarf.AttrStrideSize, "array stride", l.BitStride)
	}
	b.open(dwarf.TagSubrangeType, "", Pos{})
	if l.HasLowerBound {
		b.add(record.SignedItem, dwarf.AttrLowerBound, uint64(l.LowerBound))
	}
	if count != UnknownCount {
		b.size(dwarf.AttrCount, "array count", count)
	}
	b.close()
	m.recorded.Decls.Items = append(m.recorded.Decls.Items, innerDimensions...)
	return b.intern(nil, shape)
}

// isColumnMajor reports whether l is a Fortran, in which a debugger takes the
// first of an entry's subranges to vary fastest.
func (l Language) isColumnMajor() bool {
	return slices.Contains([]Language{0x07, 0x08, Fortran, 0x22, 0x23, 0x2d}, l)
}

// maxDimensions bounds the subranges of one entry; further ones nest.
const maxDimensions = 15
