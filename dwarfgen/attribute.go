package dwarfgen

import (
	"debug/dwarf"
	"slices"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/internal/dw"
)

// Attribute is a DWARF attribute written as given: the way out when this
// package has no word for something. One that the package writes on the same
// entry is refused.
type Attribute struct {
	name   dwarf.Attr
	kind   record.ItemKind
	number uint64
	text   string
}

// FlagAttribute is an attribute that is present, with no value.
func FlagAttribute(name dwarf.Attr) Attribute { return Attribute{name: name, kind: record.FlagItem} }

// NumberAttribute is an attribute whose value is a constant.
func NumberAttribute(name dwarf.Attr, value int64) Attribute {
	if value < 0 {
		return Attribute{name: name, kind: record.SignedItem, number: uint64(value)}
	}
	return Attribute{name: name, kind: record.NumberItem, number: uint64(value)}
}

// StringAttribute is an attribute whose value is a string.
func StringAttribute(name dwarf.Attr, value string) Attribute {
	return Attribute{name: name, kind: record.StringItem, text: value}
}

// ExpressionAttribute is an attribute whose value is a DWARF expression.
func ExpressionAttribute(name dwarf.Attr, value []byte) Attribute {
	return Attribute{name: name, kind: record.ExpressionItem, text: string(value)}
}

// extraOf returns the extra that id names, making one if it is 0.
func (m *Module) extraOf(id *record.ExtraID) *record.Extra {
	if *id == 0 {
		*id, _ = m.recorded.Extras.Add(nil)
	}
	return m.recorded.Extras.At(*id)
}

// AddAttribute adds an attribute to each of the module's units.
func (m *Module) AddAttribute(a Attribute) { m.addAttribute(site{}, &m.recorded.UnitExtra, a) }

// AddAttribute adds an attribute to the entry of the function, block or call.
func (s Scope) AddAttribute(a Attribute) {
	if s.ok() {
		s.m.addAttribute(s.site(), &s.m.recorded.Scopes.At(s.id()).Extra, a)
	}
}

// AddAttribute adds an attribute to the variable's entry.
func (v Variable) AddAttribute(a Attribute) Variable {
	if variable := v.recorded(); variable != nil {
		v.m.addAttribute(variable.Site(), &variable.Extra, a)
	}
	return v
}

// WithAttributes returns a type that is t with more attributes on its entry.
// t itself is then written only if something else refers to it.
func (m *Module) WithAttributes(t Type, attributes ...Attribute) Type {
	if !m.owns(site{}, t.h, "type") || len(attributes) == 0 {
		return t
	}
	decls, id := &m.recorded.Decls, record.DeclID(t.h.id)
	plain, items := *decls.At(id), decls.ItemsOf(id)
	if plain.Shape.Kind == record.ForwardShape {
		m.failf(site{}, ErrInvalid, "a type from Forward cannot take attributes: give them to its definition")
		return Type{}
	}
	decls.At(id).Copied = true
	end := 1 // of the entry's own attributes
	for items[end].Kind > record.CloseItem {
		end++
	}
	b := m.buildItems(site{})
	b.name = decls.NameOf(id)
	decls.Items = append(decls.Items, items[:end]...)
	b.raw(b.firstItem, attributes)
	decls.Items = append(decls.Items, items[end:len(items)-1]...)
	var owner Entity
	if plain.Owner != 0 {
		owner = Type{handle{m.stamp, uint32(plain.Owner)}}
	}
	plain.Shape.PlainArray = false
	return b.intern(owner, plain.Shape)
}

// WithAttributes returns the member with these attributes on its entry.
func (f Member) WithAttributes(attributes ...Attribute) Member {
	if f.attributes != nil {
		attributes = slices.Concat(*f.attributes, attributes)
	}
	if len(attributes) > 0 {
		f.attributes = &attributes
	}
	return f
}

// raw adds attributes to the entry that the item at index entry opens.
func (b *builder) raw(entry int, attributes []Attribute) {
	decls := &b.m.recorded.Decls
	for _, a := range attributes {
		item := b.m.itemOf(b.at, a)
		if slices.ContainsFunc(decls.Items[entry+1:], func(other record.Item) bool { return other.Name == item.Name }) {
			b.failf(ErrConflict, "the entry has attribute %#x (%v) already", uint32(a.name), a.name)
		}
		decls.Items = append(decls.Items, item)
	}
}

func (m *Module) addAttribute(at site, to *record.ExtraID, a Attribute) {
	if item := m.itemOf(at, a); m.usable() {
		e := m.extraOf(to)
		e.Attributes = append(e.Attributes, item)
	}
}

// itemOf checks an attribute and stores its text.
func (m *Module) itemOf(at site, a Attribute) record.Item {
	if a.name == 0 || a.name > dw.AttrHiUser {
		m.failf(at, ErrInvalid, "attribute %#x: want 1 to %#x", uint32(a.name), uint32(dw.AttrHiUser))
	}
	if a.kind == record.StringItem {
		m.checkText(at, "attribute", a.text)
	}
	if a.kind.IsText() {
		a.number = m.recorded.Decls.AddString(a.text)
	}
	return record.Item{Kind: a.kind, Name: uint16(a.name), Value: a.number}
}
