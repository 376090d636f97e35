package dwarfgen

type shapeKind uint8

const (
	unsizedShape shapeKind = iota
	notAType
	signedShape
	unsignedShape
	floatShape
	pointerShape
	compositeShape
	arrayShape
	aliasShape
	forwardShape
)

// shape is what placing a value needs to know of its type.
type shape struct {
	size       uint64 // 0 where it follows from the rest
	stride     uint64
	count      int64
	element    declID // of an array; what an alias or a forward stands for
	kind       shapeKind
	canOwn     bool
	plainArray bool
	dimensions uint8 // of a plain array, after the first
}

// valueShape is a type's shape with aliases followed.
type valueShape struct {
	kind shapeKind
	size uint64 // 0 if unknown
	used uint64 // size without the padding at an array's end
	// element is the size of the value if it is not an array, or else of the
	// innermost elements; 0 if those are not packed.
	element uint64
}

// sizeOf works out a type's shape. Pointers of no stated size take addressSize.
func (m *Module) sizeOf(id declID, addressSize int) valueShape {
	return m.shapeAtDepth(id, addressSize, 0)
}

func (m *Module) shapeAtDepth(id declID, addressSize, depth int) valueShape {
	if id == 0 || depth > maxDepth {
		return valueShape{}
	}
	sh := &m.decls.records.at(id).shape
	v := valueShape{kind: sh.kind, size: sh.size}
	switch sh.kind {
	case aliasShape, forwardShape:
		return m.shapeAtDepth(sh.element, addressSize, depth+1)
	case arrayShape:
		inner := m.shapeAtDepth(sh.element, addressSize, depth+1)
		stride := sh.stride
		if stride == 0 {
			stride = inner.size
		}
		if sh.count > 0 && stride <= maxSize/uint64(sh.count) {
			v.used = stride * uint64(sh.count)
		}
		if v.size == 0 {
			v.size = v.used
		}
		if stride == inner.size && inner.used == inner.size {
			v.element = inner.element
		} else {
			v.used = v.size
		}
		v.used = min(v.used, v.size)
		return v
	case pointerShape:
		if v.size == 0 {
			v.size = uint64(addressSize)
		}
	}
	v.used, v.element = v.size, v.size
	return v
}
