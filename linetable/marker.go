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
	scopes := m.Scopes
	if len(scopes) == 0 {
		scopes = oneFunction
	}
	m.startRound(len(scopes))
	if err := m.survey(rows, scopes); err != nil {
		return err
	}
	if m.Policy == EveryLine {
		m.markEveryLine(rows, scopes)
	} else {
		m.markFirstVisits(rows, scopes)
	}
	return nil
}

// survey sorts the rows, checks their scopes and notes the ends of prologue
// that are given, in one pass when the rows are in order.
func (m *Marker) survey(rows []Row, scopes []Scope) error {
	known, last, sorted := ^uint64(0), Offset(0), true
	for i := range rows {
		r := &rows[i]
		if uint64(r.Scope) != known || r.PrologueEnd || r.Address < last {
			known, sorted = uint64(r.Scope), sorted && r.Address >= last
			if known >= uint64(len(scopes)) || uint64(scopes[known].Instance) >= uint64(len(scopes)) {
				return fmt.Errorf("offset %#x: %w: unknown scope %d", r.Address, ErrInvalid, r.Scope)
			}
			if r.PrologueEnd = r.PrologueEnd && r.Role&KeepPrologueEnd != 0; r.PrologueEnd {
				m.ended[scopes[known].Instance] = m.round
			}
		}
		last = r.Address
	}
	if !sorted {
		Sort(rows)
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
	var last uint64 // the file and line of the row before
	lastInstance := ^ScopeID(0)
	for i := 0; i < len(rows); {
		r := &rows[i]
		scope, instance, here := r.Scope, scopes[r.Scope].Instance, fileAndLine(r)
		if r.Role&KeepIsStmt == 0 {
			r.IsStmt = r.Line != 0 && (here != last || instance != lastInstance)
		}
		if r.Line != 0 {
			m.endPrologue(r, instance)
		}
		last, lastInstance = here, instance
		if i++; m.ended[instance] != m.round {
			continue
		}
		// Past the prologue, the rest of a scope's rows need only this.
		for ; i < len(rows) && rows[i].Scope == scope && rows[i].Role == 0 && rows[i].Line != 0; i++ {
			here = fileAndLine(&rows[i])
			rows[i].IsStmt, last = here != last, here
		}
	}
}

func fileAndLine(r *Row) uint64 { return uint64(r.File) | uint64(r.Line)<<32 }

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
