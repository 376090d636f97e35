package dwarfgen

import (
	"debug/dwarf"
	"math"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
)

// Variable is a parameter, a local or a global. Its methods return it, so that
// they chain. Wherever it is given no location it reads as optimised out.
type Variable struct {
	m *Module
	h handle
}

// Var returns a new local variable of s. A zero type means an unknown one.
func (s Scope) Var(name string, t Type) Variable {
	if !s.ok() {
		return Variable{m: s.m}
	}
	return s.m.addVariable(s.id(), &s.m.recorded.Scopes.At(s.id()).Variables, name, t)
}

// Param returns a new parameter of s. Numbers count from 1 and give the order.
func (s Scope) Param(number int, name string, t Type) Variable {
	v := s.Var(name, t)
	variable := v.recorded()
	switch {
	case variable == nil:
	case number < 1 || number > math.MaxUint16:
		s.m.failf(variable.Site(), ErrInvalid, "parameter number %d: want 1 to %d", number, math.MaxUint16)
	default:
		variable.Parameter = uint16(number)
		s.m.recorded.Scopes.At(s.id()).HasParameters = true
	}
	return v
}

// Global returns a new variable that belongs to no function.
func (m *Module) Global(name string, t Type) Variable {
	return m.addVariable(0, &m.recorded.Globals, name, t)
}

func (m *Module) addVariable(scope record.ScopeID, siblings *record.List[record.VariableID], name string, t Type) Variable {
	at := site{Scope: scope, Variable: name}
	typ := m.typeOrVoid(at, t)
	if !m.checkText(at, "variable name", name) {
		return Variable{m: m}
	}
	id, variable := m.recorded.Variables.Add(siblings)
	variable.Name, variable.Type, variable.Scope = name, typ, scope
	variable.InRoutine = scope != 0 && m.recorded.FunctionOf(scope).Kernel != 0
	added := Variable{m, handle{m.stamp, uint32(id)}}
	m.lastLocal = handle{}
	if variable.InRoutine {
		m.lastLocal = added.h
	}
	return added
}

// recorded returns nil if the variable cannot be used.
func (v Variable) recorded() *record.Variable {
	if !hasModule(v.m) || !v.m.has(v.h) && !v.m.owns(site{}, v.h, "variable") {
		return nil
	}
	return v.m.recorded.Variables.At(record.VariableID(v.h.id))
}

// DeclaredAt says where the source declares the variable.
func (v Variable) DeclaredAt(pos Pos) Variable {
	if variable := v.recorded(); variable != nil && (pos.stamp() == v.h.stamp || v.m.checkPos(variable.Site(), pos)) {
		variable.Pos = pos.position()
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
	variable := v.recorded()
	if variable == nil {
		return v
	}
	m := v.m
	if variable.Described {
		m.failf(variable.Site(), ErrConflict, "the variable is described twice")
	}
	variable.Described = true
	variable.Artificial, variable.Local = info.Artificial, info.Local
	var declaration Type
	if info.Owner != nil {
		if variable.Scope != 0 {
			m.failf(variable.Site(), ErrInvalid, "only a global has an owner")
		}
		// The position may not be known yet. Readers take it from the definition.
		b := m.buildDecl(dwarf.TagVariable, variable.Name, Pos{})
		b.reference(dwarf.AttrType, variable.Type)
		b.flag(dwarf.AttrExternal, !info.Local)
		b.flag(dwarf.AttrDeclaration, true)
		declaration = b.intern(info.Owner, record.Shape{Kind: record.NotAType})
	}
	if info.Owner != nil || info.LinkageName != "" {
		b := m.buildItems(variable.Site())
		b.text(dwarf.AttrLinkageName, info.LinkageName)
		b.reference(dwarf.AttrSpecification, record.DeclID(declaration.h.id))
		b.appendTo(&m.extraOf(&variable.Extra).Attributes)
	}
	return v
}
