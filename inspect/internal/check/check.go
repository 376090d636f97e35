// Package check looks for what is wrong with a debug binary, and measures how
// much of it the debug information covers.
package check

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dwarfgen/dwarfgen/inspect/internal/debugfile"
	"github.com/dwarfgen/dwarfgen/inspect/internal/image"
	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
	"github.com/dwarfgen/dwarfgen/internal/limit"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
	"github.com/dwarfgen/dwarfgen/target"
)

const (
	// maxFindings is how many findings of one rule are kept; the rest are counted.
	maxFindings = 50
	// maxNameBytes is how much of a name a message quotes.
	maxNameBytes = 200
)

// Finding is one breach of a rule.
type Finding struct {
	*Rule
	Place, Message string
}

// Result is what was found in a file.
type Result struct {
	Target           target.Target
	Findings         []Finding
	Errors, Warnings int       // also those left out of Findings
	Allowed          int       // breaches that are neither
	Coverage         *Coverage // nil if the file could not be loaded
}

type checker struct {
	Result
	img     *image.Image
	program *model.Program
	symbols symbols
	counts  map[string]int
	allowed []string
	// unplaced is set where code addresses are not final without relocations.
	unplaced    bool
	unitHasBase bool                    // of the unit whose entries are being checked
	users       map[uint64]*model.Scope // the function with variables in each register, or nil for several
	meanings    map[expressionKey]*explained
	budget      *limit.Budget
}

func newChecker(allowed []string) *checker {
	return &checker{allowed: allowed, counts: map[string]int{}, meanings: map[expressionKey]*explained{}, users: map[uint64]*model.Scope{}}
}

// Failure is the result for a binary that a fault keeps from being checked.
func Failure(err error, allowed []string) *Result {
	c := newChecker(allowed)
	c.fault(err)
	return &c.Result
}

// Run checks a file. Damage that stops it from loading is the last finding.
// The rules that are allowed, by name, are only counted. finder looks for the
// debug file of a stripped binary.
func Run(raw []byte, allowed []string, finder debugfile.Finder) *Result {
	c := newChecker(allowed)
	var err error
	if c.img, err = image.Read(raw); err != nil {
		c.fault(err)
		return &c.Result
	}
	c.Target = c.img.Target
	c.checkLayout()
	absent := "the file has neither .debug_info nor .debug_line"
	finder.Warn = func(warning error) { absent += ", and " + warning.Error() }
	if whole, err := finder.Separate(c.img); err != nil {
		finder.Warn(err)
	} else {
		c.img = whole
	}
	c.budget = defect.NewBudget(c.img.Size)
	for _, f := range c.img.Faults {
		c.fault(f)
	}
	if c.program, err = model.Load(c.img); err != nil {
		c.fault(err)
		return &c.Result
	}
	c.Target, c.unplaced = c.program.Target, c.isUnplaced()
	switch {
	case len(c.program.Units) > 0 || len(c.program.Tables) > 0:
		c.checkContent()
	case c.img.Debug(".debug_info.dwo") != nil:
		c.report(onlySplitUnits, nil, "the file has only split units")
	default:
		c.report(noDebugInfo, nil, "%s", absent)
	}
	c.checkDemands()
	c.Coverage = measure(c.program)
	return &c.Result
}

func (c *checker) checkContent() {
	for _, err := range slices.Concat(c.program.Faults, c.program.LoadVariables()) {
		// These are found again below, together with those that loading does not meet.
		if f := asFault(err); f.Kind != defect.Unrelocated {
			c.fault(err)
		}
	}
	c.symbols = indexSymbols(c.img)
	c.checkDiscarded()
	c.checkEntries()
	for _, u := range c.program.Units {
		c.checkTypesInGDB(u)
	}
	c.checkScopes()
	c.checkKernels()
	c.checkLines()
	c.checkVariables()
	c.checkListHeaders()
	c.checkAranges()
	c.checkFrames()
}

func asFault(err error) *defect.Error {
	f := defect.Whole(defect.ELF, "%v", err)
	errors.As(err, &f)
	return f
}

func (c *checker) fault(err error) {
	f := asFault(err)
	i := slices.IndexFunc(Rules, func(r *Rule) bool { return r.Name == string(f.Kind) })
	c.report(Rules[i], text(f.Place()), "%s", f.Message)
}

// report notes a finding. Places and names are spelt only if it is kept.
func (c *checker) report(rule *Rule, place fmt.Stringer, format string, args ...any) {
	c.counts[rule.Name]++
	switch {
	case slices.Contains(c.allowed, rule.Name):
		c.Allowed++
		return
	case rule.Error:
		c.Errors++
	default:
		c.Warnings++
	}
	if c.counts[rule.Name] > maxFindings {
		return
	}
	f := Finding{Rule: rule, Message: fmt.Sprintf(format, args...)}
	if place != nil {
		f.Place = place.String()
	}
	c.Findings = append(c.Findings, f)
}

// spend charges for work that shared data multiplies, and reports the limit once.
func (c *checker) spend(n int) bool {
	err := c.budget.Spend(n)
	if err != nil && c.counts[string(defect.Limit)] == 0 {
		c.fault(err)
	}
	return err == nil
}

// text is a place that is already spelt.
type text string

func (t text) String() string { return string(t) }

// inSection is a place in a section.
type inSection struct {
	name   string
	offset int
}

func (s inSection) String() string { return fmt.Sprintf("%s+%#x", s.name, s.offset) }

func inInfo[T ~int | ~uint32](offset T) inSection { return inSection{".debug_info", int(offset)} }

// code spells a PC, or a range, by its kernel.
type code struct {
	program *model.Program
	ranges.Range
	isRange bool
}

func (c *checker) pc(pc uint64) code        { return code{c.program, ranges.Range{Low: pc}, false} }
func (c *checker) span(r ranges.Range) code { return code{c.program, r, true} }

func (c code) String() string {
	name, start := c.program.Origin(c.Low)
	if name != "" {
		name = fmt.Sprintf("%.*s+", maxNameBytes, name)
	}
	switch {
	case !c.isRange:
		return fmt.Sprintf("%s%#x", name, c.Low-start)
	case c.High < start:
		return fmt.Sprintf("[%s%#x, %#x)", name, c.Low-start, c.High)
	}
	return fmt.Sprintf("%s[%#x, %#x)", name, c.Low-start, c.High-start)
}

// subject names what a finding is about.
type subject struct{ kind, name string }

func (s subject) String() string {
	if s.name == "" {
		return "the " + s.kind
	}
	return fmt.Sprintf("%s %.*q", s.kind, maxNameBytes, s.name)
}

func scopeSubject(s *model.Scope) subject {
	switch s.Kind {
	case model.Function:
		return subject{"function", s.Name}
	case model.InlinedCall:
		return subject{"inlined call of", s.Name}
	}
	return subject{"a block of", s.Frame.Name}
}

func rangeOf(r dwarfread.CodeRange) ranges.Range { return ranges.Range{Low: r.Low, High: r.High} }
