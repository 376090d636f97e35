package dwarfgen

import (
	"debug/dwarf"
	"math"
)

// Variable is a parameter, a local or a global. Its methods return it, so that
// they chain. Wherever it is given no location it reads as optimised out.
type Variable struct {
	m *Module
	h handle
}

type (
	variableID uint32
	liveID     uint32
)

type variableRecord struct {
	name      packedName
	pos       position
	typ       declID
	scope     scopeID // 0 for a global
	next      variableID
	lives     list[liveID] // a run of ids
	extra     extraID
	parameter uint16 // from 1; 0 for other variables
	flags     variableFlags
}

type variableFlags uint8

const (
	artificialVariable variableFlags = 1 << iota
	localVariable
	describedVariable
	inCode // it belongs to a routine
)

// Var returns a new local variable of s. A zero type means an unknown one.
func (s Scope) Var(name string, t Type) Variable {
	if !s.ok() {
		return Variable{m: s.m}
	}
	return s.m.addVariable(s.id(), &s.m.scopes.at(s.id()).variables, name, t)
}

// Param returns a new parameter of s. Numbers count from 1 and give the order.
func (s Scope) Param(number int, name string, t Type) Variable {
	v := s.Var(name, t)
	record := v.record()
	switch {
	case record == nil:
	case number < 1 || number > math.MaxUint16:
		s.m.failf(record.site(), ErrInvalid, "parameter number %d: want 1 to %d", number, math.MaxUint16)
	default:
		record.parameter, s.m.scopes.at(s.id()).hasParameters = uint16(number), true
	}
	return v
}

// Global returns a new variable that belongs to no function.
func (m *Module) Global(name string, t Type) Variable { return m.addVariable(0, &m.globals, name, t) }

func (m *Module) addVariable(scope scopeID, siblings *list[variableID], name string, t Type) Variable {
	packed, ok := m.packName(name)
	if t.h.stamp != m.stamp || !ok {
		at := site{scope: scope, variable: packed}
		m.typeOrVoid(at, t)
		m.checkText(at, "variable name", name)
	}
	if !m.usable() {
		return Variable{m: m}
	}
	id, record := m.variables.add()
	record.name, record.typ, record.scope = packed, declID(t.h.id), scope
	if scope != 0 && m.functionOf(scope).kernel != 0 {
		record.flags = inCode
	}
	if previous := siblings.push(id); previous != 0 {
		m.variables.at(previous).next = id
	}
	v := Variable{m, handle{m.stamp, uint32(id)}}
	m.grow(v.h, record)
	return v
}

// record returns nil if the variable cannot be used.
func (v Variable) record() *variableRecord {
	if v.m == nil || !v.m.owns(site{}, v.h, "variable") {
		return nil
	}
	return v.m.variables.at(variableID(v.h.id))
}

func (r *variableRecord) site() site { return site{scope: r.scope, variable: r.name} }

// DeclaredAt says where the source declares the variable.
func (v Variable) DeclaredAt(pos Pos) Variable {
	if v.m != nil && v.h == v.m.growing && v.m.growingRecord != nil && pos.stamp() == v.h.stamp {
		v.m.growingRecord.pos = pos.position()
	} else if record := v.record(); record != nil && v.m.checkPos(record.site(), pos) {
		record.pos = pos.position()
	}
	return v
}

// VariableInfo is what few variables have.
type VariableInfo struct {
	Artificial bool // made by the compiler, like this
	// The rest is for globals.
	LinkageName string
	Owner       Entity // a namespace or class; nil means the top level
	Local       bool   // not visible outside its file
}

// Describe adds to what is known of the variable. It may be called once.
func (v Variable) Describe(info VariableInfo) Variable {
	record := v.record()
	if record == nil {
		return v
	}
	m := v.m
	if record.flags&describedVariable != 0 {
		m.failf(record.site(), ErrConflict, "the variable is described twice")
	}
	record.flags |= describedVariable
	if info.Artificial {
		record.flags |= artificialVariable
	}
	if info.Local {
		record.flags |= localVariable
	}
	var declaration Type
	if info.Owner != nil {
		if record.scope != 0 {
			m.failf(record.site(), ErrInvalid, "only a global has an owner")
		}
		// The position may not be known yet. Readers take it from the definition.
		b := m.buildDecl(dwarf.TagVariable, m.unpackName(record.name), Pos{})
		b.reference(dwarf.AttrType, record.typ)
		b.flag(dwarf.AttrExternal, !info.Local)
		b.flag(dwarf.AttrDeclaration, true)
		declaration = b.intern(info.Owner, shape{kind: notAType})
	}
	if info.Owner != nil || info.LinkageName != "" {
		b := m.buildItems(record.site())
		b.text(dwarf.AttrLinkageName, info.LinkageName)
		b.reference(dwarf.AttrSpecification, declID(declaration.h.id))
		b.appendTo(&m.extraOf(&record.extra).attributes)
	}
	return v
}
