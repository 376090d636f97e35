package resolve

import (
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/linetable"
)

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
func (s *sequencer) sameSource(call linetable.ScopeID, row linetable.Row) bool {
	caller := s.marker.Scopes[call].Caller
	if !s.sameFunction(s.marker.Scopes[caller].Instance, s.marker.Scopes[row.Scope].Instance) {
		return false
	}
	a, b := s.m.Scopes.At(record.ScopeID(caller)), s.m.Scopes.At(record.ScopeID(row.Scope))
	placed := true
	for a.Kind == record.LexicalBlock && b.Kind == record.LexicalBlock && a.Pos == b.Pos {
		placed = placed && a.Pos.File != 0
		a, b = s.m.Scopes.At(a.Parent), s.m.Scopes.At(b.Parent)
	}
	if a == b || a.Kind == record.LexicalBlock || b.Kind == record.LexicalBlock {
		return false
	}
	// These blocks have no position. Treat them as different if a line in one lies in
	// some other block of the other inlined copy.
	return placed || !s.liesOutside(row.Scope, s.callPoint(call)) && !s.liesOutside(caller, rowPoint(row))
}

// mayReturnToItself reports whether a scope lies in a recursive inlined call. A row of
// such a call may count as a return from it, though the row before is in the same scope.
func (s *sequencer) mayReturnToItself(scope record.ScopeID) bool {
	instance := s.marker.Scopes[scope].Instance
	caller := s.marker.Scopes[instance].Caller
	return caller != 0 && s.sameFunction(s.marker.Scopes[caller].Instance, instance)
}

// sameFunction reports whether two routines or inlined calls come from one declaration.
func (s *sequencer) sameFunction(a, b linetable.ScopeID) bool {
	declaration := func(id linetable.ScopeID) *record.Scope {
		scope := s.m.Scopes.At(record.ScopeID(id))
		if scope.Kind == record.InlinedSubroutine {
			return s.m.Scopes.At(scope.Callee)
		}
		return scope
	}
	x, y := declaration(a), declaration(b)
	return x.Pos == y.Pos && s.m.Functions.At(x.Function).Name == s.m.Functions.At(y.Function).Name
}

func rowPoint(r linetable.Row) sourcePoint { return sourcePoint{line: r.Line, column: r.Column} }

func (s *sequencer) callPoint(call linetable.ScopeID) sourcePoint {
	pos := s.m.Scopes.At(record.ScopeID(call)).Pos
	return sourcePoint{pos.Line, pos.Column, true}
}

// liesOutside reports whether the point occurs in the routine or inlined call that
// holds scope, and yet does not occur in scope itself.
func (s *sequencer) liesOutside(scope linetable.ScopeID, point sourcePoint) bool {
	if s.points == nil {
		var all record.Unpacked // with the rows that are packed
		if len(s.rows.Runs) > 0 {
			all.Rows = make([]linetable.Row, 0, s.m.Rows.AtMost(s.kernel))
			s.m.Rows.Unpack(&all, s.kernel, s.files.Number, func(record.ScopeID) bool { return false })
		}
		s.points = s.gatherPoints(append(all.Rows, s.rows.Rows...))
	}
	return s.points.inInstance[pointInScope{point, s.marker.Scopes[scope].Instance}] && !s.points.inScope[pointInScope{point, scope}]
}

func (s *sequencer) gatherPoints(rows []linetable.Row) *sourcePoints {
	points := &sourcePoints{map[pointInScope]bool{}, map[pointInScope]bool{}}
	for _, r := range rows {
		// The row comes first, then each call that leads to it.
		for at := (pointInScope{rowPoint(r), r.Scope}); at.scope != 0 && !points.inScope[at]; {
			instance := s.marker.Scopes[at.scope].Instance
			points.inScope[at], points.inInstance[pointInScope{at.sourcePoint, instance}] = true, true
			at = pointInScope{s.callPoint(instance), s.marker.Scopes[instance].Caller}
		}
	}
	return points
}
