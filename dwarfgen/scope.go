package dwarfgen

import "github.com/dwarfgen/dwarfgen/linetable"

// maxDepth bounds the nesting of scopes and of namespaces and types. Readers
// recurse over it, and so does the encoder.
const maxDepth = 1000

// Scope is the body of a function, a block in it, or an inlined call. The code
// that a scope covers follows from the rows recorded in it and in the scopes
// inside it, and need not be contiguous. A scope with no code is left out.
type Scope struct {
	m *Module
	h handle
}

type scopeID uint32

type scopeKind uint8

const (
	functionScope scopeKind = iota
	blockScope
	inlinedScope
)

type scopeRecord struct {
	kind          scopeKind
	hasParameters bool
	depth         uint16
	function      functionID // whose code or source the scope is part of
	parent        scopeID
	next          scopeID
	children      list[scopeID]
	variables     list[variableID]
	pos           position // of the declaration, the block or the call
	origin        scopeID  // the source function of an inlined call
	extra         extraID
}

func (s Scope) id() scopeID { return scopeID(s.h.id) }

func (s Scope) site() site { return site{scope: s.id()} }

// ok reports whether s is a scope of a module that has no error.
func (s Scope) ok() bool { return s.m != nil && s.m.owns(site{}, s.h, "scope") }

// hasCode is ok for a scope that can hold rows.
func (s Scope) hasCode() bool {
	if s.ok() && s.m.functionOf(s.id()).kernel == 0 {
		s.m.failf(s.site(), ErrInvalid, "a source function has no code of its own: record it in a scope from Inline")
	}
	return s.ok()
}

func (m *Module) functionOf(id scopeID) *functionRecord {
	return m.functions.at(m.scopes.at(id).function)
}

// Block returns a new lexical block inside s, which opens at pos.
func (s Scope) Block(pos Pos) Scope {
	if !s.ok() || !s.m.checkPos(s.site(), pos) {
		return Scope{m: s.m}
	}
	return s.m.addChild(s.id(), blockScope, pos.position())
}

// Inline returns a new call of f, made at call and inlined into s. The function
// comes from [Module.Function]. Each call needs a scope of its own, even on one line.
func (s Scope) Inline(f Function, call Pos) Scope {
	m := s.m
	if !s.hasCode() || !m.owns(s.site(), f.h, "inlined function") || !m.checkPos(s.site(), call) {
		return Scope{m: m}
	}
	callee := m.functionOf(f.id())
	if callee.kernel != 0 || callee.scope != f.id() {
		m.failf(s.site(), ErrInvalid, "%q cannot be inlined: it does not come from Module.Function", callee.name)
		return Scope{m: m}
	}
	child := m.addChild(s.id(), inlinedScope, call.position())
	if m.usable() {
		callee.inlined = true
		m.scopes.at(child.id()).origin = f.id()
		m.lineScopes[child.id()] = linetable.Scope{
			Instance: linetable.ScopeID(child.id()), Caller: linetable.ScopeID(s.id()), CallLine: call.position().line,
		}
	}
	return child
}

func (m *Module) addChild(parentID scopeID, kind scopeKind, pos position) Scope {
	parent := m.scopes.at(parentID)
	if parent.depth >= maxDepth {
		m.failf(site{scope: parentID}, ErrLimit, "scopes nest deeper than the limit of %d", maxDepth)
		return Scope{m: m}
	}
	id, record := m.scopes.add()
	*record = scopeRecord{kind: kind, depth: parent.depth + 1, function: parent.function, parent: parentID, pos: pos}
	if previous := parent.children.push(id); previous != 0 {
		m.scopes.at(previous).next = id
	}
	m.lineScopes = append(m.lineScopes, linetable.Scope{Instance: m.lineScopes[parentID].Instance})
	return Scope{m, handle{m.stamp, uint32(id)}}
}
