package inspect

import (
	"errors"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/inspect/internal/page"
	"github.com/dwarfgen/dwarfgen/internal/eval"
	"github.com/dwarfgen/dwarfgen/internal/expr"
	"github.com/dwarfgen/dwarfgen/target"
)

// maxProbeSteps is enough to locate a variable and to read some hundred of its parts.
const maxProbeSteps = 8 << 10

// prober is the page's evaluator. It reads variables from a wave that has
// every register and all memory, so that whatever fails would fail in any wave.
type prober struct {
	file  *File
	types *typeReader
}

func newProber(f *File) prober {
	return prober{f, newTypeReader(f.program, eval.NewBudget(maxEvaluationSteps))}
}

func (p prober) Variables(s *model.Scope) []*model.Variable {
	return ownVariables(p.file.program.Spec(), s)
}

func (p prober) TypeName(v *model.Variable) string { return p.types.at(v.Type).name }

func (p prober) evaluatorAt(pc uint64, state State) (*evaluator, error) {
	return p.file.newEvaluator(p.file.place(pc), Wave{State: state}, p.file.Target())
}

func (p prober) Probe(v *model.Variable, pc uint64) page.Probe {
	state := new(fullState)
	e, err := p.evaluatorAt(pc, state)
	if err != nil {
		return page.Probe{Caveat: err.Error()}
	}
	e.budget = eval.NewBudget(maxProbeSteps)
	e.types = p.types
	t := p.types.at(v.Type)
	location, err := e.expressionOf(v, t)
	if err != nil {
		return page.Probe{Caveat: err.Error()}
	}
	_, hasVirtual := e.wordsIn(location)
	value := e.object(v).values([]int{0}, maxValueParts)[0]
	probe := page.Probe{Location: location, OptimisedOut: errors.Is(value.Err, ErrOptimisedOut)}
	if hasVirtual {
		probe.RealRegisters = state.registers
	}
	usesLane := slices.ContainsFunc(location, func(o expr.Op) bool { return o.Kind == expr.PushLane })
	if value.Err == nil && !state.wasRead && !usesLane {
		probe.Constant = value.String()
		if value.Kind == KindFloat && strings.Trim(value.Text, "-0123456789") == "" {
			probe.Constant += ".0" // the page shows no type beside it
		}
	}
	if reason := whyUnavailable(value); reason != nil {
		probe.Caveat = strings.TrimPrefix(reason.Error(), ErrUnavailable.Error()+": ")
	}
	return probe
}

// whyUnavailable returns the reason for the first unavailable part of a value,
// unless that is only the probe's own limit.
func whyUnavailable(v Value) error {
	if errors.Is(v.Err, ErrUnavailable) && !errors.Is(v.Err, ErrLimit) {
		return v.Err
	}
	for _, part := range v.Parts {
		if reason := whyUnavailable(part); reason != nil {
			return reason
		}
	}
	return nil
}

// fullState has 1 in every byte, since an expression may divide by what it reads.
type fullState struct {
	wasRead   bool
	registers []string // that were read, each once
}

func (s *fullState) ReadRegister(name string, _ int, into []byte) bool {
	if !slices.Contains(s.registers, name) {
		s.registers = append(s.registers, name)
	}
	return s.fill(into)
}

func (s *fullState) ReadMemory(_ target.Space, _ int, _ uint64, into []byte) bool {
	return s.fill(into)
}

func (s *fullState) fill(into []byte) bool {
	for i := range into {
		into[i] = 1
	}
	s.wasRead = true
	return true
}
