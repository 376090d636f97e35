package linetable

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"
)

// Policy decides which rows are statements: where a debugger stops on a step
// and plants a breakpoint. Under every policy the prologue ends at the first
// row of each function and of each inlined call that has a line, the entry row aside.
type Policy uint8

// The policies.
const (
	// FirstVisit marks the first row of each line in each function or inlined
	// call, and a row that returns from inlined code to the line of the call.
	// It is the rule of Intel's compiler, and like it counts line 0 as a line.
	// Unlike it, it tells the lines of two files apart.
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
	// SameSource, if set, reports whether a row is in the block of the source
	// that made an inlined call, but in another call of that block's function.
	// [FirstVisit] counts a step from the call to such a row as a return too.
	SameSource func(call ScopeID, row Row) bool

	visited   visitSet
	prologues []prologue // by instance
	round     uint32
}

// prologue says where an instance's prologue ends, if round is the marker's.
type prologue struct {
	round   uint32
	derived *Row // nil if the caller gave the end
}

type visit struct {
	instance ScopeID
	file     FileNumber
	line     uint32
}

// visitSet is an open-addressed hash set. With a map in its place, marking takes
// longer than all else that is done to a row.
type visitSet []visit

// reset makes the set empty, with twice the room that the rows can need.
func (s *visitSet) reset(rows int) {
	size := 2 << bits.Len(uint(rows))
	*s = slices.Grow((*s)[:0], size)[:size]
	clear(*s)
}

// add reports whether v is new.
func (s visitSet) add(v visit) bool {
	v.instance++ // the zero visit marks a free slot
	for i := (uint64(v.instance)<<32 ^ uint64(v.file)<<20 ^ uint64(v.line)) * 0x9e3779b97f4a7c15 >> 32; ; i++ {
		switch slot := &s[i&uint64(len(s)-1)]; *slot {
		case v:
			return false
		case visit{}:
			*slot = v
			return true
		}
	}
}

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
	// Rows are nearly always in order, so marking is what finds out.
	for range 2 {
		m.startRound(len(scopes))
		done := 0
		if m.Policy == EveryLine {
			done = m.markEveryLine(rows, scopes)
		} else {
			done = m.markFirstVisits(rows, scopes)
		}
		if done == len(rows) {
			break
		}
		if r := rows[done]; !known(r.Scope, scopes) {
			return fmt.Errorf("offset %#x: %w: unknown scope %d", r.Address, ErrInvalid, r.Scope)
		}
		sortRows(rows)
	}
	return nil
}

func known(id ScopeID, scopes []Scope) bool {
	return uint64(id) < uint64(len(scopes)) && uint64(scopes[id].Instance) < uint64(len(scopes))
}

// canMark reports whether row i is in order and in a known scope.
func canMark(rows []Row, i int, scopes []Scope) bool {
	return known(rows[i].Scope, scopes) && (i == 0 || rows[i-1].Address <= rows[i].Address)
}

func (m *Marker) startRound(scopes int) {
	if missing := scopes - len(m.prologues); missing > 0 {
		m.prologues = append(m.prologues, make([]prologue, missing)...)
	}
	if m.round++; m.round == 0 {
		clear(m.prologues)
		m.round = 1
	}
}

// markPrologue ends the instance's prologue at r if r is its first candidate,
// and takes that back when the caller's own end turns up.
func (m *Marker) markPrologue(r *Row, instance ScopeID) {
	p := &m.prologues[instance]
	switch {
	case r.Role&KeepPrologueEnd == 0:
		if r.PrologueEnd = r.Line != 0 && p.round != m.round && r.Role&Entry == 0; r.PrologueEnd {
			*p = prologue{m.round, r}
		}
	case r.PrologueEnd:
		if p.round == m.round && p.derived != nil {
			p.derived.PrologueEnd = false
		}
		*p = prologue{round: m.round}
	}
}

// markEveryLine and markFirstVisits return how many rows they could mark.
func (m *Marker) markEveryLine(rows []Row, scopes []Scope) int {
	var last uint64 // the file and line of the row before
	lastInstance := ^ScopeID(0)
	for i := 0; i < len(rows); {
		if !canMark(rows, i, scopes) {
			return i
		}
		r := &rows[i]
		instance, here := scopes[r.Scope].Instance, fileAndLine(r)
		if r.Role&KeepIsStmt == 0 {
			r.IsStmt = r.Line != 0 && (here != last || instance != lastInstance)
		}
		m.markPrologue(r, instance)
		if m.prologues[instance].round == m.round {
			i += markRun(rows[i:])
		}
		last, lastInstance = fileAndLine(&rows[i]), instance
		i++
	}
	return len(rows)
}

// markRun marks the ordinary rows that follow rows[0] in its scope, whose
// prologue has ended, and returns how many there are.
func markRun(rows []Row) int {
	scope, address, last := rows[0].Scope, rows[0].Address, fileAndLine(&rows[0])
	for i := 1; i < len(rows); i++ {
		r := &rows[i]
		if r.Scope != scope || r.Role != 0 || r.Line == 0 || r.Address < address {
			return i - 1
		}
		here := fileAndLine(r)
		r.IsStmt, r.PrologueEnd, address, last = here != last, false, r.Address, here
	}
	return len(rows) - 1
}

func fileAndLine(r *Row) uint64 { return uint64(r.File) | uint64(r.Line)<<32 }

func (m *Marker) markFirstVisits(rows []Row, scopes []Scope) int {
	m.visited.reset(len(rows))
	last := visit{instance: ^ScopeID(0)}
	var lastCallLine uint32 // of last.instance; 0 if there is no call to return from
	for i := range rows {
		if !canMark(rows, i, scopes) {
			return i
		}
		r := &rows[i]
		m.markPrologue(r, scopes[r.Scope].Instance)
		isStmt := true
		if r.Role&Entry != 0 {
			lastCallLine = 0
		} else {
			here := visit{scopes[r.Scope].Instance, r.File, r.Line}
			isStmt = m.visited.add(here) || lastCallLine != 0 && lastCallLine == r.Line && m.returns(last.instance, r, scopes)
			last, lastCallLine = here, scopes[here.instance].CallLine
		}
		if r.Role&KeepIsStmt == 0 {
			r.IsStmt = isStmt
		}
	}
	return len(rows)
}

// returns reports whether a row on the line of the inlined call that it
// follows counts as the return from that call.
func (m *Marker) returns(call ScopeID, r *Row, scopes []Scope) bool {
	return m.Policy == FirstVisit && (scopes[call].Caller == r.Scope || m.SameSource != nil && m.SameSource(call, *r))
}
