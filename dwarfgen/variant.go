package dwarfgen

import (
	"cmp"
	"debug/dwarf"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
)

// TaggedUnion is a type whose tag says which of its variants a value is, such as
// an enum of Rust. All offsets in it count from the start of the whole value.
type TaggedUnion struct {
	Name string
	Size int
	// Tag is an integer, enumeration or pointer of up to 8 bytes. It may share its
	// bytes with a member of the default variant. Its name defaults to "tag".
	// A type with only a default variant may leave it out.
	Tag       Member
	Variants  []Variant
	Pos       Pos
	Owner     Entity // a namespace or class; nil means the top level
	Templates []TemplateParameter
}

// Variant is one of the alternatives of a [TaggedUnion].
type Variant struct {
	Name  string
	Value int64 // of the tag; convert a large unsigned one to int64
	// Default makes it the variant for every tag that no other has, as when the
	// tag is kept in a niche of one of its members.
	Default bool
	Members []Member
	Pos     Pos
}

// TaggedUnion returns a tagged union. It is written as rustc writes an enum: a
// struct with a variant part, in which each variant has one member, a struct
// that bears its name. cuda-gdb would choose the wrong variant, so on NVIDIA it
// is shown the tag and all variants, and the variant part lies in a nested type.
func (m *Module) TaggedUnion(u TaggedUnion) Type {
	b := m.buildDecl(dwarf.TagStructType, u.Name, u.Pos)
	b.size(dwarf.AttrByteSize, "size", u.Size)
	b.templates(u.Templates)
	structs := make([]uint64, len(u.Variants))
	for i, v := range u.Variants {
		m.checkName(site{}, "variant name", v.Name)
		structs[i] = b.entries
		b.open(dwarf.TagStructType, v.Name, v.Pos)
		b.size(dwarf.AttrByteSize, "size", u.Size)
		for j := range v.Members {
			b.member(&v.Members[j], u.Size)
		}
		b.close()
	}
	member := func(i int) {
		b.open(dwarf.TagMember, u.Variants[i].Name, u.Variants[i].Pos)
		b.entry(dwarf.AttrType, structs[i])
		b.add(record.NumberItem, dwarf.AttrDataMemberLoc, 0)
		b.close()
	}
	hidesPart := m.usable() && m.recorded.Spec.Dialect.MisreadsTags && u.hasTag()
	if hidesPart {
		b.member(u.tagMember(), u.Size)
		for i := range u.Variants {
			member(i)
		}
		b.open(dwarf.TagStructType, "", Pos{})
		b.size(dwarf.AttrByteSize, "size", u.Size)
		b.flag(dwarf.AttrArtificial, true)
	}
	b.open(dwarf.TagVariantPart, "", Pos{})
	tag := b.tag(&u)
	for i, v := range u.Variants {
		b.open(dwarf.TagVariant, "", Pos{})
		if !v.Default {
			b.add(tag.kind(), dwarf.AttrDiscrValue, tag.wrap(v.Value))
		}
		member(i)
		b.close()
	}
	b.close()
	if hidesPart {
		b.close()
	}
	return b.intern(u.Owner, record.Shape{Kind: record.CompositeShape, Size: uint64(u.Size), CanOwn: true})
}

func (u *TaggedUnion) hasTag() bool {
	return u.Tag != (Member{}) || len(u.Variants) > 1 || len(u.Variants) == 1 && !u.Variants[0].Default
}

func (u *TaggedUnion) tagMember() *Member {
	member := u.Tag
	member.Name, member.Artificial = cmp.Or(member.Name, "tag"), true
	return &member
}

// tag adds the discriminant to the open variant part, and checks that it tells the variants apart.
func (b *builder) tag(u *TaggedUnion) integer {
	if !u.hasTag() {
		return integer{}
	}
	member := u.tagMember()
	b.entry(dwarf.AttrDiscr, b.entries)
	b.member(member, u.Size)
	tag := b.integer("the tag", member.Type)
	if member.Static {
		b.failf(ErrInvalid, "the tag cannot be static")
	}
	if member.Bits > 0 {
		tag.bits = min(tag.bits, member.Bits)
	}

	type choice struct {
		value     uint64
		isDefault bool
	}
	taken := map[choice]string{}
	for _, v := range u.Variants {
		c := choice{tag.wrap(v.Value), v.Default}
		switch {
		case v.Default && v.Value != 0:
			b.failf(ErrInvalid, "variant %q is the default, and so has no value", v.Name)
		case !tag.holds(v.Value):
			b.failf(ErrRange, "the value %d of variant %q does not fit in the tag's %d bits", v.Value, v.Name, tag.bits)
		case taken[c] != "":
			b.failf(ErrConflict, "the tag does not tell variants %q and %q apart", taken[c], v.Name)
		}
		taken[c] = v.Name
	}
	return tag
}

// integer is how a tag or a descriptor's field is stored.
type integer struct {
	bits   int
	signed bool
}

// integer checks that t is a whole number that fits on a debugger's stack.
func (b *builder) integer(what string, t Type) integer {
	const widest = 8 // bytes
	l := b.m.recorded.Decls.LayoutOf(b.m.typeOrVoid(b.at, t), cmp.Or(b.m.recorded.AddressSize, widest))
	if !l.Kind.IsInteger() || l.Size == 0 || l.Size > widest {
		b.failf(ErrInvalid, "%s needs an integer, enumeration or pointer type of up to %d bytes", what, widest)
		return integer{bits: 8 * widest}
	}
	return integer{8 * int(l.Size), l.Kind == record.SignedShape}
}

// holds reports whether value fits, read with or without a sign.
func (i integer) holds(value int64) bool { return value>>i.bits == 0 || value>>(i.bits-1) == -1 }

// wrap returns what a debugger reads where value was stored.
func (i integer) wrap(value int64) uint64 {
	unused := 64 - i.bits
	if i.signed {
		return uint64(value << unused >> unused)
	}
	return uint64(value) << unused >> unused
}

func (i integer) kind() record.ItemKind {
	if i.signed {
		return record.SignedItem
	}
	return record.UnsignedItem
}
