package dwarfgen

import (
	"debug/dwarf"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/internal/dw"
)

// Access is who may use a member. Zero means the language's default.
type Access uint8

// The kinds of access.
const (
	Public Access = iota + 1
	Protected
	Private
)

// Composite is a struct, class or union.
type Composite struct {
	Name        string // empty for an anonymous type
	Size        int
	Pos         Pos
	Owner       Entity // a namespace or class; nil means the top level
	Bases       []Base
	Members     []Member
	Templates   []TemplateParameter
	LinkageName string
	// DeclaredOnly is a type whose size and members are not known.
	DeclaredOnly bool
}

// Member is a field of a [Composite].
type Member struct {
	Name   string
	Type   Type
	Offset int
	// Bits is a bit field's width; it starts BitOffset bits after Offset,
	// counted from the lowest. Zero means a whole member.
	Bits, BitOffset int
	Pos             Pos
	Access          Access
	Static          bool // stored outside the object, so it has no offset
	Artificial      bool
	// HasValue makes a static member the constant Value; for a float, those are its bits.
	HasValue bool
	Value    int64

	attributes *[]Attribute // a pointer, so that members can be compared
}

// Base is a class that another inherits from, and where it lies in that one.
type Base struct {
	Type   Type
	Offset int
	Access Access
}

// TemplateParameter is an argument of a template or generic function: a type,
// unless one of the fields after Type says otherwise.
type TemplateParameter struct {
	Name     string
	Type     Type
	HasValue bool // the argument is Value, which has the type Type
	Value    int64
	Template string // the argument is the template of this name
	IsPack   bool   // the arguments are those in Pack
	Pack     []TemplateParameter
}

// Struct returns a struct type.
func (m *Module) Struct(c Composite) Type { return m.compositeType(dwarf.TagStructType, &c) }

// Class returns a class type. Its methods come from [Module.Declare].
func (m *Module) Class(c Composite) Type { return m.compositeType(dwarf.TagClassType, &c) }

// Union returns a union type.
func (m *Module) Union(c Composite) Type { return m.compositeType(dwarf.TagUnionType, &c) }

func (m *Module) compositeType(tag dwarf.Tag, c *Composite) Type {
	b := m.buildDecl(tag, c.Name, c.Pos)
	b.text(dwarf.AttrLinkageName, c.LinkageName)
	shape := record.Shape{Kind: record.CompositeShape, Size: uint64(c.Size), CanOwn: true}
	if c.DeclaredOnly {
		b.flag(dwarf.AttrDeclaration, true)
		if c.Size != 0 || len(c.Members)+len(c.Bases) > 0 {
			b.failf(ErrInvalid, "a type that is only declared has no size or members")
		}
	} else {
		b.size(dwarf.AttrByteSize, "size", c.Size)
	}
	b.templates(c.Templates)
	for _, base := range c.Bases {
		b.open(dwarf.TagInheritance, "", Pos{})
		b.requiredType("a base", base.Type)
		b.size(dwarf.AttrDataMemberLoc, "base offset", base.Offset)
		b.access(base.Access)
		b.close()
	}
	for i := range c.Members {
		b.member(&c.Members[i], c.Size)
	}
	return b.intern(c.Owner, shape)
}

func (b *builder) member(f *Member, ownerSize int) {
	first := len(b.m.recorded.Decls.Items)
	b.open(dwarf.TagMember, f.Name, f.Pos)
	typ := b.typeOrVoid(dwarf.AttrType, f.Type)
	if typ == 0 {
		b.failf(ErrInvalid, "member %q has no type", f.Name)
	}
	// Only a scalar must fit whole: a struct may end within an array's padding.
	bits := int64(f.Bits)
	if v := b.m.recorded.Decls.LayoutOf(typ, 0); bits == 0 && v.Kind != record.ArrayShape && v.Kind != record.CompositeShape {
		bits = 8 * int64(v.Size)
	}
	switch start := 8*int64(f.Offset) + int64(f.BitOffset); {
	case f.Static:
		b.flag(dwarf.AttrExternal, true)
		b.flag(dwarf.AttrDeclaration, true)
	case f.Offset < 0 || f.Offset > ownerSize || f.BitOffset < 0 || f.Bits < 0 || start > 8*int64(ownerSize)-bits:
		b.failf(ErrRange, "member %q lies outside the type's %d bytes", f.Name, ownerSize)
	case f.Bits != 0:
		b.add(record.NumberItem, dwarf.AttrBitSize, uint64(f.Bits))
		b.add(record.NumberItem, dwarf.AttrDataBitOffset, uint64(start))
	case f.BitOffset != 0:
		b.failf(ErrInvalid, "member %q has a bit offset but no width", f.Name)
	default:
		b.add(record.NumberItem, dwarf.AttrDataMemberLoc, uint64(f.Offset))
	}
	if f.HasValue {
		if !f.Static {
			b.failf(ErrInvalid, "member %q has a value, but is not static", f.Name)
		}
		b.constant(typ, f.Value)
	}
	b.access(f.Access)
	b.flag(dwarf.AttrArtificial, f.Artificial)
	if f.attributes != nil {
		b.raw(first, *f.attributes)
	}
	b.close()
}

func (b *builder) access(a Access) {
	if a > Private {
		b.failf(ErrInvalid, "unknown access %d", a)
	}
	if a != 0 {
		b.add(record.NumberItem, dwarf.AttrAccessibility, uint64(a))
	}
}

func (b *builder) templates(parameters []TemplateParameter) {
	for _, p := range parameters {
		if !p.IsPack {
			b.template(p)
			continue
		}
		b.open(dw.TagGNUTemplateParameterPack, p.Name, Pos{})
		for _, inner := range p.Pack {
			b.template(inner)
		}
		b.close()
	}
}

func (b *builder) template(p TemplateParameter) {
	switch {
	case p.IsPack || len(p.Pack) > 0:
		b.failf(ErrInvalid, "template parameter %q: packs need IsPack and do not nest", p.Name)
		return
	case p.Template != "":
		b.open(dw.TagGNUTemplateTemplateParam, p.Name, Pos{})
		b.text(dw.AttrGNUTemplateName, p.Template)
	case p.HasValue:
		b.open(dwarf.TagTemplateValueParameter, p.Name, Pos{})
		b.constant(b.typeOrVoid(dwarf.AttrType, p.Type), p.Value)
	default:
		b.open(dwarf.TagTemplateTypeParameter, p.Name, Pos{})
		b.typeOrVoid(dwarf.AttrType, p.Type)
	}
	b.close()
}

// constant adds a value whose sign is that of its type; signed if that is unknown.
func (b *builder) constant(typ record.DeclID, value int64) {
	v := b.m.recorded.Decls.LayoutOf(typ, 0)
	if v.Kind != record.UnsignedShape {
		b.add(record.SignedItem, dwarf.AttrConstValue, uint64(value))
		return
	}
	if v.Size < 8 && value < 0 {
		value &= 1<<(8*v.Size) - 1
	}
	b.add(record.UnsignedItem, dwarf.AttrConstValue, uint64(value))
}

// Enum is an enumeration.
type Enum struct {
	Name string
	// Type is the underlying integer type, which may be left out if Size is given.
	Type         Type
	Size         int // 0 means that of Type
	Values       []Enumerator
	Pos          Pos
	Owner        Entity
	Scoped       bool // C++'s enum class
	DeclaredOnly bool
}

// Enumerator is a named value. Convert a large unsigned one to int64.
type Enumerator struct {
	Name  string
	Value int64
}

// Enum returns an enumeration type.
func (m *Module) Enum(e Enum) Type {
	b := m.buildDecl(dwarf.TagEnumerationType, e.Name, e.Pos)
	underlying := b.typeOrVoid(dwarf.AttrType, e.Type)
	v := m.recorded.Decls.LayoutOf(underlying, 0)
	if e.Size == 0 {
		e.Size = int(v.Size)
	}
	if e.Size != 0 {
		b.size(dwarf.AttrByteSize, "size", e.Size)
	} else if !e.DeclaredOnly {
		b.failf(ErrInvalid, "an enumeration needs a size or an underlying type")
	}
	b.flag(dwarf.AttrEnumClass, e.Scoped)
	b.flag(dwarf.AttrDeclaration, e.DeclaredOnly)
	for _, value := range e.Values {
		m.checkName(site{}, "enumerator name", value.Name)
		b.open(dwarf.TagEnumerator, value.Name, Pos{})
		b.constant(underlying, value.Value)
		b.close()
	}
	shape := record.Shape{Kind: record.SignedShape, Size: uint64(e.Size)}
	if v.Kind == record.UnsignedShape {
		shape.Kind = record.UnsignedShape
	}
	return b.intern(e.Owner, shape)
}
