package description

import (
	"github.com/dwarfgen/dwarfgen/dwarfgen"
)

// This file builds the types whose shape depends on the value.

func (b *builder) taggedUnion(t *typeEntry, u dwarfgen.TaggedUnion) dwarfgen.Type {
	u.Size, u.Templates = t.Size.int(), b.templates(t.Templates)
	file := b.file(&t.position, noFile)
	if t.Tag != nil {
		u.Tag = b.member(t.Tag, file)
	}
	for i := range t.Variants {
		v := &t.Variants[i]
		u.Variants = append(u.Variants, dwarfgen.Variant{
			Name: v.Name, Value: int64(v.Value.Value), Default: !v.Value.Set,
			Pos: b.pos(&v.position, file), Members: b.members(v.Members, file, true),
		})
	}
	return b.m.TaggedUnion(u)
}

func (b *builder) dynamicArray(t *typeEntry, of dwarfgen.Type) dwarfgen.Type {
	d := dwarfgen.Descriptor{
		Size: t.Size.int(), Data: b.property(t.Data), Offset: b.property(t.DataOffset),
		Allocated: b.property(t.Allocated), Associated: b.property(t.Associated),
	}
	for _, index := range t.Dimensions {
		d.Dimensions = append(d.Dimensions, dwarfgen.Dimension{
			Count: b.property(index.Count), Stride: b.property(index.Stride),
			LowerBound: b.property(index.LowerBound), UpperBound: b.property(index.UpperBound),
		})
	}
	return b.m.DynamicArray(of, d)
}

func (b *builder) property(p *property) dwarfgen.Property {
	switch {
	case p == nil:
		return dwarfgen.Property{}
	case p.Has("constant"):
		return dwarfgen.Fixed(p.Constant)
	case p.Has("expression"):
		return dwarfgen.RawProperty(p.Expression)
	}
	return dwarfgen.Field(b.typeOf(p.Type, p.Place, "type"), p.Offset.int()).Times(p.Scale.Or(1))
}
