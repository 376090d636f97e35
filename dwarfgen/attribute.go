package dwarfgen

import "debug/dwarf"

// Attribute is a DWARF attribute written as given: the way out when this
// package has no word for something. One that the package writes on the same
// entry is refused.
type Attribute struct {
	name   dwarf.Attr
	kind   itemKind
	number uint64
	text   string
}

// FlagAttribute is an attribute that is present, with no value.
func FlagAttribute(name dwarf.Attr) Attribute { return Attribute{name: name, kind: flagItem} }

// NumberAttribute is an attribute whose value is a constant.
func NumberAttribute(name dwarf.Attr, value int64) Attribute {
	if value < 0 {
		return Attribute{name: name, kind: signedItem, number: uint64(value)}
	}
	return Attribute{name: name, kind: numberItem, number: uint64(value)}
}

// StringAttribute is an attribute whose value is a string.
func StringAttribute(name dwarf.Attr, value string) Attribute {
	return Attribute{name: name, kind: textItem, text: value}
}

// ExpressionAttribute is an attribute whose value is a DWARF expression.
func ExpressionAttribute(name dwarf.Attr, value []byte) Attribute {
	return Attribute{name: name, kind: expressionItem, text: string(value)}
}

type extraID uint32

// extra is what few entries have beyond their record.
type extra struct{ attributes, children []item }

// extraOf returns the extra that id names, making one if it is 0.
func (m *Module) extraOf(id *extraID) *extra {
	if *id == 0 {
		*id, _ = m.extras.add()
	}
	return m.extras.at(*id)
}

// AddAttribute adds an attribute to each of the module's units.
func (m *Module) AddAttribute(a Attribute) { m.addAttribute(site{}, &m.unitExtra, a) }

// AddAttribute adds an attribute to the entry of the function, block or call.
func (s Scope) AddAttribute(a Attribute) {
	if s.ok() {
		s.m.addAttribute(s.site(), &s.m.scopes.at(s.id()).extra, a)
	}
}

// AddAttribute adds an attribute to the variable's entry.
func (v Variable) AddAttribute(a Attribute) Variable {
	if record := v.record(); record != nil {
		v.m.addAttribute(record.site(), &record.extra, a)
	}
	return v
}

func (m *Module) addAttribute(at site, to *extraID, a Attribute) {
	const highestAttribute = 0x3fff // DW_AT_hi_user
	if a.name == 0 || a.name > highestAttribute {
		m.failf(at, ErrInvalid, "attribute %#x: want 1 to %#x", uint32(a.name), highestAttribute)
	}
	if !m.usable() || a.kind == textItem && !m.checkText(at, "attribute", a.text) {
		return
	}
	if a.kind == textItem || a.kind == expressionItem {
		a.number = m.decls.addText(a.text)
	}
	e := m.extraOf(to)
	e.attributes = append(e.attributes, item{a.kind, uint16(a.name), a.number})
}
