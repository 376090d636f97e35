package linetable

import (
	"fmt"
	"strings"
)

// Policy decides which rows are statements: where a debugger stops on a step
// and plants a breakpoint. Under every policy the prologue ends at the first
// row of each function and of each inlined call, the entry row aside.
type Policy uint8

// The policies.
const (
	// FirstVisit marks the first row of each line in each function or inlined
	// call, and a row that returns from inlined code to the line of the call.
	// It is the rule of Intel's compiler, and like it counts line 0 as a line
	// and does not tell files apart.
	FirstVisit Policy = iota
	// FirstVisitStrict is FirstVisit without the return from inlined code, as
	// in Intel's compiler of 2022.
	FirstVisitStrict
	// EveryLine marks each row whose file, line or inlined call differs from
	// the row before, line 0 excepted.
	EveryLine
)

var policyNames = [...]string{"first-visit", "first-visit-strict", "every-line"}

// String returns the name that [ParsePolicy] accepts.
func (p Policy) String() string {
	if int(p) < len(policyNames) {
		return policyNames[p]
	}
	return fmt.Sprintf("policy(%d)", uint8(p))
}

// ParsePolicy returns the policy with the given name, in any letter case.
func ParsePolicy(name string) (Policy, error) {
	for p, known := range policyNames {
		if strings.EqualFold(known, name) {
			return Policy(p), nil
		}
	}
	return 0, fmt.Errorf("%w: statement policy %q: want one of %s", ErrInvalid, name, strings.Join(policyNames[:], ", "))
}

// ScopeID is an index into [Marker.Scopes].
type ScopeID uint32

// Scope is a function, a block or an inlined call.
type Scope struct {
	// Instance is the nearest function or inlined call: the scope itself,
	// unless it is a block.
	Instance ScopeID
	// Caller and CallLine say where an inlined call was made. Both are zero in
	// other scopes.
	Caller   ScopeID
	CallLine uint32
}

// Marker derives IsStmt and PrologueEnd. One may be reused, which saves its
// allocations.
type Marker struct {
	Policy Policy
	// Scopes may be empty when all rows are of one function and in scope 0.
	Scopes []Scope

	visited map[visit]struct{}
	ended   []uint32 // by instance: the round in which its prologue ended
	round   uint32
}

type visit struct {
	instance ScopeID
	line     uint32
}

// maxKeptVisits bounds the set that is cleared rather than made anew: clearing
// costs its capacity, which small functions must not pay for a large one.
const maxKeptVisits = 1024

var oneFunction = []Scope{{}}

// Mark sorts the rows of one sequence and sets their flags.
func (m *Marker) Mark(rows []Row) error {
	if m.Policy > EveryLine {
		return fmt.Errorf("%w: %v", ErrInvalid, m.Policy)
	}
	Sort(rows)
	scopes := m.Scopes
	if len(scopes) == 0 {
		scopes = oneFunction
	}
	m.startRound(len(scopes))
	// A run is the rows of one scope, which is looked up once for all of them.
	for start, end := 0, 0; start < len(rows); start = end {
		id := rows[start].Scope
		if uint64(id) >= uint64(len(scopes)) || uint64(scopes[id].Instance) >= uint64(len(scopes)) {
			return fmt.Errorf("offset %#x: %w: unknown scope %d", rows[start].Address, ErrInvalid, id)
		}
		for end = start; end < len(rows) && rows[end].Scope == id; end++ {
			if r := &rows[end]; r.Role&KeepPrologueEnd == 0 {
				r.PrologueEnd = false
			} else if r.PrologueEnd {
				m.ended[scopes[id].Instance] = m.round
			}
		}
	}
	if m.Policy == EveryLine {
		m.markEveryLine(rows, scopes)
	} else {
		m.markFirstVisits(rows, scopes)
	}
	return nil
}

func (m *Marker) startRound(scopes int) {
	if missing := scopes - len(m.ended); missing > 0 {
		m.ended = append(m.ended, make([]uint32, missing)...)
	}
	if m.round++; m.round == 0 {
		clear(m.ended)
		m.round = 1
	}
}

// endPrologue marks r if it is the first candidate of its instance.
func (m *Marker) endPrologue(r *Row, instance ScopeID) {
	if m.ended[instance] != m.round && r.Role&(KeepPrologueEnd|Entry) == 0 {
		m.ended[instance], r.PrologueEnd = m.round, true
	}
}

func (m *Marker) markEveryLine(rows []Row, scopes []Scope) {
	var last Row
	lastInstance := ^ScopeID(0)
	for i := range rows {
		r := &rows[i]
		instance := scopes[r.Scope].Instance
		// One test of all three differences: lines change too often to predict.
		moved := (r.Line^last.Line)|uint32(r.File^last.File)|uint32(instance^lastInstance) != 0
		if r.Role&KeepIsStmt == 0 {
			r.IsStmt = moved
			if r.Line == 0 {
				r.IsStmt = false
			}
		}
		if r.Line != 0 {
			m.endPrologue(r, instance)
		}
		last.Line, last.File, lastInstance = r.Line, r.File, instance
	}
}

func (m *Marker) markFirstVisits(rows []Row, scopes []Scope) {
	if m.visited == nil || len(m.visited) > maxKeptVisits {
		m.visited = map[visit]struct{}{}
	}
	clear(m.visited)
	last := visit{instance: ^ScopeID(0)}
	var lastCall Scope
	for i := range rows {
		r := &rows[i]
		isStmt := true
		if r.Role&Entry != 0 {
			lastCall = Scope{}
		} else {
			here := visit{scopes[r.Scope].Instance, r.Line}
			before := len(m.visited)
			if here != last {
				m.visited[here] = struct{}{}
			}
			returned := lastCall.CallLine != 0 && lastCall.CallLine == r.Line && lastCall.Caller == r.Scope
			isStmt = len(m.visited) > before || returned && m.Policy == FirstVisit
			m.endPrologue(r, here.instance)
			last, lastCall = here, scopes[here.instance]
		}
		if r.Role&KeepIsStmt == 0 {
			r.IsStmt = isStmt
		}
	}
}
