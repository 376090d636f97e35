package wave

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/inspect/internal/value"
	"github.com/dwarfgen/dwarfgen/internal/eval"
	"github.com/dwarfgen/dwarfgen/internal/expr"
	"github.com/dwarfgen/dwarfgen/internal/limit"
	"github.com/dwarfgen/dwarfgen/target"
)

// maxProbeSteps is enough to locate a variable and to read some hundred of its parts.
const maxProbeSteps = 8 << 10

// Prober evaluates variables for the page, so that it agrees with explain. It reads them
// from a wave that has every register and all memory, so whatever fails would fail in any wave.
type Prober struct {
	*Binary
	types *value.Types
}

// Probe is what the evaluator makes of a variable when all registers and memory are known.
type Probe struct {
	// Location is the expression that it runs, after any allowance for the
	// compiler. It is nil if the evaluator refuses the one that is written.
	Location expr.Expression
	Constant string // the value, if it takes no register, memory or lane
	Caveat   string // why the value is unavailable even so

	OptimisedOut  bool
	RealRegisters []string // that it reads in place of the expression's virtual ones
	SpillSlots    []string // that it reads in place of them, as in "R1+0x10"
}

// NewProber returns the prober of a binary.
func NewProber(b *Binary) *Prober {
	return &Prober{b, value.NewTypes(b.Program, eval.NewBudget(maxEvaluationSteps))}
}

// Variables lists a scope's own variables.
func (p *Prober) Variables(s *model.Scope) []*model.Variable {
	return ownVariables(p.Program.Spec(), s)
}

// TypeName spells a variable's type.
func (p *Prober) TypeName(v *model.Variable) string { return p.types.At(v.Type).Name }

func (p *Prober) evaluatorAt(pc uint64, state State) (*evaluator, error) {
	return p.newEvaluator(p.Place(pc), Wave{State: state}, p.Program.Target)
}

// Probe evaluates a variable at a PC.
func (p *Prober) Probe(v *model.Variable, pc uint64) Probe {
	state := new(fullState)
	e, err := p.evaluatorAt(pc, state)
	if err != nil {
		return Probe{Caveat: err.Error()}
	}
	e.budget = eval.NewBudget(maxProbeSteps)
	e.types = p.types
	t := p.types.At(v.Type)
	location, err := e.expressionOf(v, t)
	if err != nil {
		return Probe{Caveat: err.Error()}
	}
	words, hasVirtual := e.wordsIn(location)
	read := e.object(v).values([]int{0}, value.MaxParts)[0]
	probe := Probe{Location: location, OptimisedOut: errors.Is(read.Err, value.ErrOptimisedOut)}
	if hasVirtual {
		probe.RealRegisters = state.registers
	}
	for _, w := range words {
		if w.Contains(pc) && w.place>>classShift == classStackSlot {
			base := fmt.Sprint("r", w.place&numberMask>>16)
			probe.RealRegisters = slices.DeleteFunc(probe.RealRegisters, func(name string) bool { return name == base })
			probe.SpillSlots = append(probe.SpillSlots, fmt.Sprintf("%s+%#x", strings.ToUpper(base), w.place&0xffff))
		}
	}
	usesLane := slices.ContainsFunc(location, func(o expr.Op) bool { return o.Kind == expr.PushLane })
	if read.Err == nil && !state.wasRead && !usesLane {
		probe.Constant = read.String()
		if read.Kind == value.KindFloat && strings.Trim(read.Text, "-0123456789") == "" {
			probe.Constant += ".0" // the page shows no type beside it
		}
	}
	if reason := whyUnavailable(read); reason != nil {
		probe.Caveat = strings.TrimPrefix(reason.Error(), value.ErrUnavailable.Error()+": ")
	}
	return probe
}

// whyUnavailable returns the reason for the first unavailable part of a value,
// unless that is only the probe's own limit.
func whyUnavailable(v value.Value) error {
	if errors.Is(v.Err, value.ErrUnavailable) && !errors.Is(v.Err, limit.Err) {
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
