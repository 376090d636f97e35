package dwarfgen

import "github.com/dwarfgen/dwarfgen/linetable"

// Each inlined call of a function has scopes of its own. Intel's rule for
// statements asks which of them stand for the same block of the source.

// sourcePoint is where a row or an inlined call lies within its function. A
// call is kept apart from a row, because a condition can share its column.
type sourcePoint struct {
	line, column uint32
	isCall       bool
}

type pointInScope struct {
	sourcePoint
	scope linetable.ScopeID
}

// sourcePoints says which scopes of a kernel hold each point.
type sourcePoints struct {
	inScope    map[pointInScope]bool
	inInstance map[pointInScope]bool // by the routine or inlined call around the scope
}

// sameSource reports whether the row's scope is a copy, in another call of the
// same function, of the scope in which call was made.
func (e *encoder) sameSource(call linetable.ScopeID, row linetable.Row) bool {
	m := e.m
	caller := m.lineScopes[call].Caller
	if !m.sameFunction(m.lineScopes[caller].Instance, m.lineScopes[row.Scope].Instance) {
		return false
	}
	a, b := m.scopes.at(scopeID(caller)), m.scopes.at(scopeID(row.Scope))
	placed := true
	for a.kind == blockScope && b.kind == blockScope && a.pos == b.pos {
		placed = placed && a.pos.file != 0
		a, b = m.scopes.at(a.parent), m.scopes.at(b.parent)
	}
	if a == b || a.kind == blockScope || b.kind == blockScope {
		return false
	}
	// Blocks without positions differ if what one holds is, in the other's call, in another block.
	return placed || !e.liesOutside(row.Scope, m.callPoint(call)) && !e.liesOutside(caller, rowPoint(row))
}

// sameFunction reports whether two routines or inlined calls come from one declaration.
func (m *Module) sameFunction(a, b linetable.ScopeID) bool {
	declaration := func(id linetable.ScopeID) *scopeRecord {
		s := m.scopes.at(scopeID(id))
		if s.kind == inlinedScope {
			return m.scopes.at(s.origin)
		}
		return s
	}
	x, y := declaration(a), declaration(b)
	return x.pos == y.pos && m.functions.at(x.function).name == m.functions.at(y.function).name
}

func rowPoint(r linetable.Row) sourcePoint { return sourcePoint{line: r.Line, column: r.Column} }

func (m *Module) callPoint(call linetable.ScopeID) sourcePoint {
	pos := m.scopes.at(scopeID(call)).pos
	return sourcePoint{pos.line, pos.column, true}
}

// liesOutside reports whether the routine or call around scope has the point,
// but only in other scopes.
func (e *encoder) liesOutside(scope linetable.ScopeID, point sourcePoint) bool {
	k := &e.kernel
	if k.points == nil {
		k.points = e.m.gatherPoints(k.rows)
	}
	return k.points.inInstance[pointInScope{point, e.m.lineScopes[scope].Instance}] && !k.points.inScope[pointInScope{point, scope}]
}

func (m *Module) gatherPoints(rows []linetable.Row) *sourcePoints {
	points := &sourcePoints{map[pointInScope]bool{}, map[pointInScope]bool{}}
	for _, r := range rows {
		// The row comes first, then each call that leads to it.
		for at := (pointInScope{rowPoint(r), r.Scope}); at.scope != 0 && !points.inScope[at]; {
			instance := m.lineScopes[at.scope].Instance
			points.inScope[at], points.inInstance[pointInScope{at.sourcePoint, instance}] = true, true
			at = pointInScope{m.callPoint(instance), m.lineScopes[instance].Caller}
		}
	}
	return points
}
