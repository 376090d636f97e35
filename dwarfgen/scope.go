package dwarfgen

import "github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"

// Scope is the body of a function, a block in it, or an inlined call. The code
// that a scope covers follows from the rows recorded in it and in the scopes
// inside it, and need not be contiguous. A scope with no code is left out.
type Scope struct {
	m *Module
	h handle
}

func (s Scope) id() record.ScopeID { return record.ScopeID(s.h.id) }

func (s Scope) site() site { return site{Scope: s.id()} }

// ok reports whether s is a scope of a module that has no error.
func (s Scope) ok() bool { return hasModule(s.m) && (s.m.has(s.h) || s.m.owns(site{}, s.h, "scope")) }

// hasCode is ok for a scope that can hold rows.
func (s Scope) hasCode() bool {
	if s.ok() && s.m.recorded.FunctionOf(s.id()).Kernel == 0 {
		s.m.failf(s.site(), ErrInvalid, "a source function has no code of its own: record it in a scope from Inline")
	}
	return s.ok()
}

// Block returns a new lexical block inside s, which opens at pos.
func (s Scope) Block(pos Pos) Scope {
	if !s.ok() || !s.m.checkPos(s.site(), pos) {
		return Scope{m: s.m}
	}
	return s.m.addChild(s.id(), record.LexicalBlock, pos.position())
}

// Inline returns a new call of f, made at call and inlined into s. The function
// comes from [Module.Function]. Each call needs a scope of its own, even on one line.
func (s Scope) Inline(f Function, call Pos) Scope {
	m := s.m
	if !s.hasCode() || !m.owns(s.site(), f.h, "inlined function") || !m.checkPos(s.site(), call) {
		return Scope{m: m}
	}
	callee := m.recorded.FunctionOf(f.id())
	if callee.Kernel != 0 || callee.Scope != f.id() {
		m.failf(s.site(), ErrInvalid, "%q cannot be inlined: it does not come from Module.Function", callee.Name)
		return Scope{m: m}
	}
	child := m.addChild(s.id(), record.InlinedSubroutine, call.position())
	if m.usable() {
		callee.Inlined = true
		m.recorded.Scopes.At(child.id()).Callee = f.id()
	}
	return child
}

func (m *Module) addChild(parentID record.ScopeID, kind record.ScopeKind, pos record.Position) Scope {
	parent := m.recorded.Scopes.At(parentID)
	if parent.Depth >= record.MaxDepth {
		m.failf(site{Scope: parentID}, ErrLimit, "scopes nest deeper than the limit of %d", record.MaxDepth)
		return Scope{m: m}
	}
	id, scope := m.recorded.Scopes.Add(&parent.Children)
	*scope = record.Scope{Kind: kind, Depth: parent.Depth + 1, Function: parent.Function, Parent: parentID, Pos: pos}
	return Scope{m, handle{m.stamp, uint32(id)}}
}
