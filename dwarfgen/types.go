package dwarfgen

import (
	"debug/dwarf"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/target"
)

// Type is a type of the source language. The zero Type is void. Sizes and
// offsets are in bytes. Making an equal type again is cheap and returns the same
// handle, so a compiler needs no cache of its own.
type Type struct{ h handle }

// Entity is a [Namespace], a [Type] or a [Declaration]. Of these, namespaces,
// structs, classes and unions can own others.
type Entity interface{ handle() handle }

func (t Type) handle() handle        { return t.h }
func (n Namespace) handle() handle   { return n.h }
func (d Declaration) handle() handle { return d.h }

func (m *Module) typeOrVoid(at site, t Type) record.DeclID {
	if t == (Type{}) || !m.owns(at, t.h, "type") {
		return 0
	}
	return m.recorded.Decls.Use(t.h.id)
}

func (m *Module) baseType(name string, size int, encoding uint64, kind record.ShapeKind) Type {
	return m.buildBase(name, size, encoding).intern(nil, record.Shape{Kind: kind, Size: uint64(size)})
}

func (m *Module) buildBase(name string, size int, encoding uint64) *builder {
	b := m.buildDecl(dwarf.TagBaseType, name, Pos{})
	if name == "" || size < 1 {
		b.failf(ErrInvalid, "a base type needs a name and a size above 0")
	}
	b.add(record.NumberItem, dwarf.AttrEncoding, encoding)
	b.size(dwarf.AttrByteSize, "size", size)
	return b
}

func (m *Module) narrowType(name string, bits int, encoding uint64, kind record.ShapeKind) Type {
	size := (bits + 7) / 8
	b := m.buildBase(name, size, encoding)
	if bits%8 != 0 {
		b.size(dwarf.AttrBitSize, "bits", bits)
	}
	return b.intern(nil, record.Shape{Kind: kind, Size: uint64(size)})
}

// Signed returns a signed integer type.
func (m *Module) Signed(name string, size int) Type {
	return m.baseType(name, size, dw.ATESigned, record.SignedShape)
}

// Unsigned returns an unsigned integer type.
func (m *Module) Unsigned(name string, size int) Type {
	return m.baseType(name, size, dw.ATEUnsigned, record.UnsignedShape)
}

// SignedBits returns a signed integer type that need not fill its bytes, such as
// int4. It lies in their lowest bits; [Member.Bits] and [Layout.BitStride] pack it.
func (m *Module) SignedBits(name string, bits int) Type {
	return m.narrowType(name, bits, dw.ATESigned, record.SignedShape)
}

// UnsignedBits is [Module.SignedBits] for an unsigned type.
func (m *Module) UnsignedBits(name string, bits int) Type {
	return m.narrowType(name, bits, dw.ATEUnsigned, record.UnsignedShape)
}

// UTF returns a Unicode character type of 1, 2 or 4 bytes, such as char16_t or Rust's char.
func (m *Module) UTF(name string, size int) Type {
	if size != 1 && size != 2 && size != 4 {
		m.failf(site{}, ErrInvalid, "%q: a UTF character has 1, 2 or 4 bytes, not %d", name, size)
	}
	return m.baseType(name, size, dw.ATEUTF, record.UnsignedShape)
}

// SignedChar returns a signed integer type that prints as a character.
func (m *Module) SignedChar(name string, size int) Type {
	return m.baseType(name, size, dw.ATESignedChar, record.SignedShape)
}

// UnsignedChar returns an unsigned integer type that prints as a character.
func (m *Module) UnsignedChar(name string, size int) Type {
	return m.baseType(name, size, dw.ATEUnsignedChar, record.UnsignedShape)
}

// Bool returns a boolean type.
func (m *Module) Bool(name string, size int) Type {
	return m.baseType(name, size, dw.ATEBoolean, record.UnsignedShape)
}

// Address returns an integer type that holds a machine address.
func (m *Module) Address(name string, size int) Type {
	return m.baseType(name, size, dw.ATEAddress, record.UnsignedShape)
}

// Float returns a floating-point type. DWARF does not tell formats of one size
// apart, so readers go by the name. Two bytes are IEEE half unless the name holds
// "bf16" or "bfloat"; the name of a one-byte type should hold "e4m3" or "e5m2".
// gdb has no format of one byte, so it shows the bits of such a value.
func (m *Module) Float(name string, size int) Type {
	switch {
	case size == 1:
		b := m.buildBase(name, size, dw.ATEUnsigned)
		b.text(dwarf.AttrDescription, dw.FloatBits)
		return b.intern(nil, record.Shape{Kind: record.FloatShape, Size: 1})
	case size == 2 && name != dw.BFloat16 && dw.NamesBFloat16(name):
		return m.Typedef(Typedef{Name: name, Type: m.Float(dw.BFloat16, size)})
	}
	return m.baseType(name, size, dw.ATEFloat, record.FloatShape)
}

// Complex returns a pair of floating-point numbers, size bytes in all.
func (m *Module) Complex(name string, size int) Type {
	return m.baseType(name, size, dw.ATEComplexFloat, record.CompositeShape)
}

// Unspecified returns a type of which only the name is known, such as nullptr_t.
func (m *Module) Unspecified(name string) Type {
	b := m.buildDecl(dwarf.TagUnspecifiedType, name, Pos{})
	return b.intern(nil, record.Shape{Kind: record.UnsizedShape})
}

// Pointer returns a pointer into an address space, which decides its size.
//
// AMD's debugger tells a pointer of 4 bytes from one of 8 only if it leads into shared or
// private memory. So a reference into those is written as a pointer, and a pointer
// into [target.Region] or [target.PrivateWave] as an unsigned integer.
func (m *Module) Pointer(to Type, space target.Space) Type {
	return m.pointerType(dwarf.TagPointerType, to, space)
}

// Reference is [Module.Pointer] for a reference, as in C++.
func (m *Module) Reference(to Type, space target.Space) Type {
	return m.pointerType(dwarf.TagReferenceType, to, space)
}

// RvalueReference is [Module.Pointer] for C++'s &&.
func (m *Module) RvalueReference(to Type, space target.Space) Type {
	return m.pointerType(dwarf.TagRvalueReferenceType, to, space)
}

func (m *Module) pointerType(tag dwarf.Tag, to Type, space target.Space) Type {
	if !m.usable() {
		return Type{}
	}
	info := m.recorded.Spec.SpaceOf(arch.Space(space))
	shape := record.Shape{Kind: record.PointerShape, Space: arch.Space(space)}
	// ROCgdb would cut every other pointer to the same type down to this one's size.
	needsClass := info != nil && info.PointerBytes != 0 && m.recorded.Spec.Dialect.MergesPointers
	if needsClass && !info.HasPointerClass {
		m.typeOrVoid(site{}, to)
		return m.baseType(info.Names[0]+" address", info.PointerBytes, dw.ATEUnsigned, record.UnsignedShape)
	}
	if needsClass {
		tag = dwarf.TagPointerType
	}
	b := m.buildDecl(tag, "", Pos{})
	b.typeOrVoid(dwarf.AttrType, to)
	if needsClass {
		b.add(record.NumberItem, dwarf.AttrAddrClass, info.Number)
	}
	if space != target.DefaultSpace {
		if info == nil {
			b.failf(ErrUnsupported, "%s has no %v address space to point into", m.target, space)
			info = new(arch.SpaceInfo)
		}
		if info.Number != 0 {
			b.add(record.NumberItem, m.recorded.Spec.Dialect.PointerSpace, info.Number)
		}
		shape.Size = uint64(info.PointerBytes)
		if shape.Size != 0 {
			b.add(record.NumberItem, dwarf.AttrByteSize, shape.Size)
		}
	}
	return b.intern(nil, shape)
}

// MemberPointer returns the type of C++'s pointer to a member of class.
func (m *Module) MemberPointer(member, class Type) Type {
	b := m.buildDecl(dwarf.TagPtrToMemberType, "", Pos{})
	b.requiredType("a pointer to a member", member)
	if b.typeOrVoid(dwarf.AttrContainingType, class) == 0 {
		b.failf(ErrInvalid, "a pointer to a member has no class")
	}
	return b.intern(nil, record.Shape{Kind: record.PointerShape})
}

// Const returns t with the const qualifier.
func (m *Module) Const(t Type) Type { return m.alias(dwarf.TagConstType, Typedef{Type: t}) }

// Volatile returns t with the volatile qualifier.
func (m *Module) Volatile(t Type) Type { return m.alias(dwarf.TagVolatileType, Typedef{Type: t}) }

// Restrict returns t with the restrict qualifier.
func (m *Module) Restrict(t Type) Type { return m.alias(dwarf.TagRestrictType, Typedef{Type: t}) }

// Atomic returns t with the atomic qualifier.
func (m *Module) Atomic(t Type) Type { return m.alias(dwarf.TagAtomicType, Typedef{Type: t}) }

// Typedef is another name for a type.
type Typedef struct {
	Name  string
	Type  Type
	Pos   Pos
	Owner Entity // a namespace or class; nil means the top level
}

// Typedef returns the named type.
func (m *Module) Typedef(t Typedef) Type {
	m.checkName(site{}, "typedef name", t.Name)
	return m.alias(dwarf.TagTypedef, t)
}

func (m *Module) alias(tag dwarf.Tag, t Typedef) Type {
	b := m.buildDecl(tag, t.Name, t.Pos)
	return b.intern(t.Owner, record.Shape{Kind: record.AliasShape, Element: b.typeOrVoid(dwarf.AttrType, t.Type)})
}

// FunctionType returns the type of a function. A zero last parameter stands for "...".
func (m *Module) FunctionType(result Type, parameters ...Type) Type {
	b := m.buildDecl(dwarf.TagSubroutineType, "", Pos{})
	b.typeOrVoid(dwarf.AttrType, result)
	b.flag(dwarf.AttrPrototyped, true)
	b.parameters(parameters, false)
	return b.intern(nil, record.Shape{Kind: record.UnsizedShape})
}

func (b *builder) parameters(types []Type, hasThis bool) {
	for i, t := range types {
		if t == (Type{}) && i == len(types)-1 {
			b.open(dwarf.TagUnspecifiedParameters, "", Pos{})
		} else {
			b.open(dwarf.TagFormalParameter, "", Pos{})
			b.typeOrVoid(dwarf.AttrType, t)
			b.flag(dwarf.AttrArtificial, hasThis && i == 0)
		}
		b.close()
	}
}

// Forward returns a stand-in for a type that refers to itself. Use it in
// building that type, then pass both to [Module.Define].
func (m *Module) Forward() Type {
	if !m.usable() {
		return Type{}
	}
	id, decl := m.recorded.Decls.Add(nil)
	decl.Shape.Kind = record.ForwardShape
	m.recorded.Decls.HasForward = true
	return Type{handle{m.stamp, uint32(id)}}
}

// Define says which type a stand-in from [Module.Forward] stands for.
func (m *Module) Define(forward, t Type) {
	if !m.owns(site{}, forward.h, "forward type") || !m.owns(site{}, t.h, "definition of a forward type") {
		return
	}
	switch shape := &m.recorded.Decls.At(record.DeclID(forward.h.id)).Shape; {
	case shape.Kind != record.ForwardShape:
		m.failf(site{}, ErrInvalid, "only a type from Forward can be defined")
	case shape.Element != 0:
		m.failf(site{}, ErrConflict, "a forward type is defined twice")
	default:
		shape.Element = m.recorded.Decls.Use(t.h.id)
	}
}
