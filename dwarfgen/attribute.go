package dwarfgen

import (
	"debug/dwarf"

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

func (m *Module) addAttribute(at site, to *record.ExtraID, a Attribute) {
	if a.name == 0 || a.name > dw.AttrHiUser {
		m.failf(at, ErrInvalid, "attribute %#x: want 1 to %#x", uint32(a.name), uint32(dw.AttrHiUser))
	}
	if !m.usable() || a.kind == record.StringItem && !m.checkText(at, "attribute", a.text) {
		return
	}
	if a.kind == record.StringItem || a.kind == record.ExpressionItem {
		a.number = m.recorded.Decls.AddString(a.text)
	}
	e := m.extraOf(to)
	e.Attributes = append(e.Attributes, record.Item{Kind: a.kind, Name: uint16(a.name), Value: a.number})
}
