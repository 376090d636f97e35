package record

import "github.com/dwarfgen/dwarfgen/internal/arch"

// MaxSize bounds a type's size in bytes, so that sizes in bits cannot overflow.
const MaxSize = 1 << 48

// ShapeKind is the sort of value that a type has.
type ShapeKind uint8

// The kinds of shape.
const (
	UnsizedShape ShapeKind = iota
	NotAType
	SignedShape
	UnsignedShape
	FloatShape
	PointerShape
	CompositeShape
	ArrayShape
	DescriptorShape // stands for an array that lies elsewhere
	AliasShape      // a typedef or a qualified type
	ForwardShape    // a stand-in for a type that is defined later
)

// IsInteger reports whether a value is a whole number, as a pointer is too.
func (k ShapeKind) IsInteger() bool {
	return k == SignedShape || k == UnsignedShape || k == PointerShape
}

// Shape is what is known of a decl without reading its items.
type Shape struct {
	Size       uint64 // in bytes; 0 where it follows from the rest
	Stride     uint64 // in bytes; 0 means packed
	Count      int64
	Element    DeclID // of an array; what an alias or a forward stands for
	Kind       ShapeKind
	Space      arch.Space // that a pointer points into
	CanOwn     bool       // other decls may be nested in it
	PlainArray bool       // an array around it may share its entry
	Dimensions uint8      // of a plain array, after the first
}

// Layout is what locating a value needs to know of its type. Sizes are in bytes.
type Layout struct {
	Kind ShapeKind // never an alias or a forward
	Size uint64    // 0 if unknown
	Used uint64    // Size without the padding at an array's end
	// Element is the size of the value if it is not an array, or else of the
	// innermost elements; 0 if those are not packed.
	Element uint64
}

// LayoutOf works out a type's layout. Pointers of no stated size take addressSize.
func (d *Decls) LayoutOf(id DeclID, addressSize int) Layout { return d.layoutOf(id, addressSize, 0) }

func (d *Decls) layoutOf(id DeclID, addressSize, depth int) Layout {
	if id == 0 || depth > MaxDepth {
		return Layout{}
	}
	shape := &d.At(id).Shape
	l := Layout{Kind: shape.Kind, Size: shape.Size}
	switch shape.Kind {
	case AliasShape, ForwardShape:
		return d.layoutOf(shape.Element, addressSize, depth+1)
	case ArrayShape:
		return shape.arrayLayout(d.layoutOf(shape.Element, addressSize, depth+1))
	case PointerShape:
		if l.Size == 0 {
			l.Size = uint64(addressSize)
		}
	}
	l.Used, l.Element = l.Size, l.Size
	return l
}

// SpaceOf returns the address space that a type points into, if it is a pointer.
func (d *Decls) SpaceOf(id DeclID) arch.Space {
	for depth := 0; id != 0 && depth <= MaxDepth; depth++ {
		shape := &d.At(id).Shape
		if shape.Kind != AliasShape && shape.Kind != ForwardShape {
			return shape.Space
		}
		id = shape.Element
	}
	return arch.SpaceDefault
}

func (s *Shape) arrayLayout(element Layout) Layout {
	l, stride := Layout{Kind: ArrayShape, Size: s.Size}, s.Stride
	if stride == 0 {
		stride = element.Size
	}
	if s.Count > 0 && stride <= MaxSize/uint64(s.Count) {
		l.Used = stride * uint64(s.Count)
	}
	if l.Size == 0 {
		l.Size = l.Used
	}
	if stride == element.Size && element.Used == element.Size {
		l.Element = element.Element
	} else {
		l.Used = l.Size
	}
	l.Used = min(l.Used, l.Size)
	return l
}

// OfPiece returns the layout of a piece of the value: some components of an
// array, or else one element.
func (l Layout) OfPiece(piece Piece) Layout {
	if piece.Size == 0 || piece.Size == 8*l.Size {
		return l
	}
	size := (piece.Size + 7) / 8
	part := Layout{Kind: UnsizedShape, Size: size, Used: size, Element: size}
	if l.Kind == ArrayShape && l.Element != 0 && size%l.Element == 0 {
		part.Element = l.Element
	}
	return part
}
