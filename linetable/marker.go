package linetable

import (
	"fmt"
	"math/bits"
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

	// Of the row before.
	lastInstance ScopeID
	lastPlace    uint64 // its file and line
	lastCallLine uint32 // of its instance; 0 if there is no call to return from
}

// prologue says where the prologue of a function or inlined call ends. It is valid
// only if its round equals the marker's, which spares clearing the table for each sequence.
type prologue struct {
	round   uint32
	derived *Row // nil if the caller gave the end
}

// lineBlock is 64 consecutive lines of a file, within one function or inlined call.
type lineBlock struct {
	instance ScopeID
	file     FileNumber
	number   uint32 // the first line, divided by 64
}

// visitedLines has a bit for each line of a block.
type visitedLines struct {
	lineBlock
	round uint32 // the slot is free unless this is the marker's
	lines uint64
}

// visitSet is an open-addressed hash table. Most rows stay in the block of the row
// before, so they need no lookup. With a map of lines in its place, marking takes
// longer than all else that is done to a row.
type visitSet []visitedLines

// reserve makes room for more blocks than there are rows. It may drop what the set holds.
func (s *visitSet) reserve(rows int) {
	size := 1 << bits.Len(uint(rows+rows/4))
	if cap(*s) < size {
		*s = make(visitSet, size)
	}
	*s = (*s)[:size]
}

func blockOf(instance ScopeID, r *Row) lineBlock { return lineBlock{instance, r.File, r.Line / 64} }

// find returns the bits of a block.
func (s visitSet) find(block lineBlock, round uint32) *uint64 {
	for i := (uint64(block.instance)<<32 ^ uint64(block.file)<<20 ^ uint64(block.number)) * 0x9e3779b97f4a7c15 >> 32; ; i++ {
		slot := &s[i&uint64(len(s)-1)]
		if slot.round != round {
			slot.lineBlock, slot.round, slot.lines = block, round, 0
			return &slot.lines
		}
		if slot.lineBlock == block {
			return &slot.lines
		}
	}
}

// visit notes a line among the bits of its block, and reports whether it is new.
func visit(lines *uint64, line uint32) bool {
	before := *lines
	*lines |= 1 << (line % 64)
	return *lines != before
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
		m.reserve(len(rows))
		done := m.markRows(rows, scopes)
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
	m.lastInstance, m.lastPlace, m.lastCallLine = ^ScopeID(0), 0, 0
	m.round++
	if m.round == 0 {
		clear(m.prologues)
		m.visited = nil
		m.round = 1
	}
}

// markPrologue sets PrologueEnd on the first suitable row of a function or inlined call.
// It clears that flag again if a later row was given the flag explicitly.
func (m *Marker) markPrologue(r *Row, instance ScopeID) {
	p := &m.prologues[instance]
	switch {
	case r.Role&KeepPrologueEnd == 0:
		r.PrologueEnd = r.Line != 0 && p.round != m.round && r.Role&Entry == 0
		if r.PrologueEnd {
			*p = prologue{m.round, r}
		}
	case r.PrologueEnd:
		if p.round == m.round && p.derived != nil {
			p.derived.PrologueEnd = false
		}
		*p = prologue{round: m.round}
	}
}

func (m *Marker) reserve(rows int) {
	if m.Policy != EveryLine {
		m.visited.reserve(rows)
	}
}

// markRows goes on from the rows marked before in this round. It returns how many it could mark.
func (m *Marker) markRows(rows []Row, scopes []Scope) int {
	if m.Policy == EveryLine {
		return m.markEveryLine(rows, scopes)
	}
	return m.markFirstVisits(rows, scopes)
}

func (m *Marker) markEveryLine(rows []Row, scopes []Scope) int {
	for i := 0; i < len(rows); {
		if !canMark(rows, i, scopes) {
			return i
		}
		r := &rows[i]
		instance, here := scopes[r.Scope].Instance, fileAndLine(r)
		if r.Role&KeepIsStmt == 0 {
			r.IsStmt = r.Line != 0 && (here != m.lastPlace || instance != m.lastInstance)
		}
		m.markPrologue(r, instance)
		if m.prologues[instance].round == m.round {
			i += markRun(rows[i:])
		}
		m.lastPlace, m.lastInstance = fileAndLine(&rows[i]), instance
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
	for i := 0; i < len(rows); i++ {
		if !canMark(rows, i, scopes) {
			return i
		}
		r := &rows[i]
		instance := scopes[r.Scope].Instance
		m.markPrologue(r, instance)
		isStmt := true
		if r.Role&Entry != 0 {
			m.lastCallLine = 0
		} else {
			isStmt = visit(m.visited.find(blockOf(instance, r), m.round), r.Line) ||
				m.lastCallLine != 0 && m.lastCallLine == r.Line && m.returns(m.lastInstance, r, scopes)
			m.lastInstance, m.lastCallLine = instance, scopes[instance].CallLine
		}
		if r.Role&KeepIsStmt == 0 {
			r.IsStmt = isStmt
		}
		if r.Role&Entry == 0 && m.prologues[instance].round == m.round {
			i += m.markVisitRun(rows[i:], instance, m.lastCallLine)
		}
	}
	return len(rows)
}

// markVisitRun is markRun for first visits. It leaves out rows on the line that
// the instance was called from, which may be returns.
func (m *Marker) markVisitRun(rows []Row, instance ScopeID, callLine uint32) int {
	const inBlock = 63 << 32 // the bits of fileAndLine that differ within a block
	scope, address := rows[0].Scope, rows[0].Address
	var block uint64
	var lines *uint64
	for i := 1; i < len(rows); i++ {
		r := &rows[i]
		if r.Scope != scope || r.Role != 0 || r.Line == callLine || r.Address < address {
			return i - 1
		}
		if here := fileAndLine(r) | inBlock; here != block {
			block, lines = here, m.visited.find(blockOf(instance, r), m.round)
		}
		r.IsStmt, r.PrologueEnd, address = visit(lines, r.Line), false, r.Address
	}
	return len(rows) - 1
}

// returns reports whether a row on the line of the inlined call that it
// follows counts as the return from that call.
func (m *Marker) returns(call ScopeID, r *Row, scopes []Scope) bool {
	return m.Policy == FirstVisit && (scopes[call].Caller == r.Scope || m.SameSource != nil && m.SameSource(call, *r))
}
