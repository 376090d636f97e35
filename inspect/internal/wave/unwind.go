package wave

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/dwarfgen/dwarfgen/inspect/internal/lookup"
	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/inspect/internal/value"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/eval"
	"github.com/dwarfgen/dwarfgen/internal/limit"
	"github.com/dwarfgen/dwarfgen/target"
)

// maxCallDepth bounds the real calls in one stack.
const maxCallDepth = 1024

// Stopped is inspect.Stopped, which explains the fields.
type Stopped struct {
	target.Stop
	Exception   string
	Target      target.Target
	State       State
	Lanes       int
	Code        func(pc uint64) (binary *Binary, loadBias uint64, err error)
	Kernel      string
	Trace       func(lane int) []uint64
	Faulted     uint64
	AddressMask target.AddressMask
	Notes       []string

	Earlier         func() *Moment
	IsReturnAddress func(pc uint64) bool
}

// Stack is the calls that brought some lanes of a wave to one place.
type Stack struct {
	Lanes  []int
	PC     uint64   // where the lanes are, in the running program
	Frames []*Frame // innermost first; none if no file describes the PC
	// Incomplete says why there may be callers beyond Frames, and is otherwise nil.
	Incomplete error
}

// Frame is a frame whose variables have not been read.
type Frame struct {
	Source  model.Frame
	Binary  *Binary // nil if the code is not known
	Place   lookup.Place
	PC      uint64 // in the running program; in a caller, the return address
	Inlined bool

	values *evaluator
	// ranOn is set if the lanes are elsewhere in a loop through Place. Values are then those of where they are.
	ranOn bool
	// unproved is set in the frame of a fault for which no lane is proved.
	unproved bool
}

// Active lists the lanes that were executing. It is nil, not empty, if the
// state has no execution mask.
func (s Stopped) Active() []int {
	registers := RegistersOf(s.State)
	mask, known := registers("exec")
	if own := arch.Ref(s.Target).Spec().Evaluation.Mask; !known && own != "" {
		mask, known = registers(own)
	}
	if !known {
		return nil
	}
	return LanesIn(mask, cmp.Or(s.Lanes, MaxLanes))
}

// LanesIn lists the lanes of a mask, of a wave with a count of lanes.
func LanesIn(mask uint64, count int) []int {
	lanes := []int{}
	for lane := range count {
		if mask>>lane&1 != 0 {
			lanes = append(lanes, lane)
		}
	}
	return lanes
}

// Stacks unwinds the given lanes. Lanes that are at the same place through the
// same calls share a stack, and stacks come in the order of their first lanes.
// With no lanes there is one stack, as far as it does not depend on the lane.
func (s Stopped) Stacks(lanes ...int) ([]*Stack, error) {
	u, err := s.unwinder()
	if err != nil {
		return nil, err
	}
	return u.stacks(lanes)
}

// unwinder holds what the frames of one wave share.
type unwinder struct {
	Stopped
	budget *limit.Budget
	types  map[*Binary]*value.Types
	traces map[int][]uint64 // by lane
	found  []*Stack
	// beyondTrace, if set, is why no caller is known but those that Trace gives.
	beyondTrace error
}

func (s Stopped) unwinder() (*unwinder, error) {
	switch {
	case s.State == nil || s.Code == nil || s.Target == (target.Target{}):
		return nil, errors.New("the wave needs a state, code and a target")
	case s.Lanes < 0 || s.Lanes > MaxLanes:
		return nil, fmt.Errorf("%w: a wave of %d lanes; the most is %d", limit.Err, s.Lanes, MaxLanes)
	}
	return &unwinder{
		Stopped: s, budget: eval.NewBudget(maxEvaluationSteps),
		types: map[*Binary]*value.Types{}, traces: map[int][]uint64{},
	}, nil
}

// trace returns a lane's PC and known return addresses, or none if it has exited.
func (u *unwinder) trace(lane int) []uint64 {
	if u.Trace == nil {
		return []uint64{u.PC}
	}
	if _, known := u.traces[lane]; !known {
		u.traces[lane] = u.Trace(lane)
	}
	return u.traces[lane]
}

// step is where a lane is at one level of its stack, or why that is not known.
type step struct {
	pc     uint64
	traced bool  // the state gave it, so it holds even where there is no code
	lost   bool  // .debug_frame gives another, and so cannot be trusted with registers
	err    error // errOutermost at the end of a whole stack
}

// laneGroup is the lanes that are at the same address, or return to it.
type laneGroup struct {
	step
	lanes []int
}

// split groups lanes by their next step. Those that fail stay together.
func split(lanes []int, next func(lane int) step) []laneGroup {
	var groups []laneGroup
	for _, lane := range lanes {
		s := next(lane)
		at := slices.IndexFunc(groups, func(p laneGroup) bool { return p.err != nil && s.err != nil || p.step == s })
		if at < 0 {
			at, groups = len(groups), append(groups, laneGroup{step: s})
		}
		groups[at].lanes = append(groups[at].lanes, lane)
	}
	return groups
}

func (u *unwinder) stacks(lanes []int) ([]*Stack, error) {
	if err := checkLanes(lanes, u.Lanes); err != nil {
		return nil, err
	}
	groups := []laneGroup{{step: step{pc: u.PC}}}
	if len(lanes) > 0 {
		groups = split(lanes, func(lane int) step {
			if trace := u.trace(lane); len(trace) > 0 {
				return step{pc: trace[0], traced: len(trace) > 1}
			}
			return step{err: fmt.Errorf("lane %d %w: it has exited, or never started", lane, lookup.ErrNotFound)}
		})
	}
	for _, p := range groups {
		if p.err != nil {
			return nil, p.err
		}
		if err := u.unwind(Stack{PC: p.pc}, p, nil, 0); err != nil {
			return nil, err
		}
	}
	if len(u.found) > 1 {
		slices.SortStableFunc(u.found, func(a, b *Stack) int { return slices.Index(lanes, a.Lanes[0]) - slices.Index(lanes, b.Lanes[0]) })
	}
	return u.found, nil
}

// unwind adds to a stack the frames where a group of lanes is and those of its callers,
// and appends each finished stack to u.found. Depth counts the real calls so far.
func (u *unwinder) unwind(stack Stack, p laneGroup, callee *evaluator, depth int) error {
	stack.Lanes = p.lanes
	finish := func(reason error) error {
		if !errors.Is(reason, errOutermost) {
			stack.Incomplete = reason
		}
		u.found = append(u.found, &stack)
		return nil
	}
	switch {
	case p.err != nil:
		return finish(p.err)
	case depth == maxCallDepth:
		return finish(fmt.Errorf("%w: the stack is more than %d calls deep", limit.Err, maxCallDepth))
	}
	e, frames, err := u.enter(p.pc, callee, depth > 0)
	switch {
	case errors.As(err, new(noCode)) && !p.traced:
		return finish(err)
	case errors.As(err, new(noCode)):
		frames = []*Frame{{PC: p.pc}}
	case err != nil:
		return err
	case depth > 0:
		e.lanes = p.lanes
		if p.lost {
			e.callee = nil
		}
		if !p.traced && e.repeats(callee) {
			return finish(errors.New(".debug_frame leads back to the same frame"))
		}
	}
	stack.Frames = slices.Concat(stack.Frames, frames)
	for _, next := range u.callers(p.lanes, e, err, depth+1) {
		if err := u.unwind(stack, next, e, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// callers splits lanes by where they return to from e, or from code that is
// unknown for a reason.
func (u *unwinder) callers(lanes []int, e *evaluator, reason error, depth int) []laneGroup {
	next := func(lane int) (s step) {
		s.err = reason
		if e != nil {
			s.pc, s.err = e.returnAddress(lane)
		}
		switch trace := u.trace(lane); {
		case depth < len(trace):
			return step{pc: trace[depth], traced: true, lost: s.err == nil && s.pc != trace[depth]}
		case u.beyondTrace != nil && !errors.Is(s.err, errOutermost):
			return step{err: u.beyondTrace}
		case s.err == nil && u.IsReturnAddress != nil && !u.IsReturnAddress(s.pc):
			return step{err: errGarbage}
		}
		return s
	}
	if len(lanes) > 0 {
		return split(lanes, next)
	}
	s := next(0)
	if arch.Ref(u.Target).Spec().Evaluation.OwnLane && !s.traced && !errors.Is(s.err, errOutermost) && u.beyondTrace == nil {
		s = step{err: errors.New("the return address depends on the lane, and there is none to show")}
	}
	return []laneGroup{{step: s}}
}

// repeats reports whether e is its callee over again.
func (e *evaluator) repeats(callee *evaluator) bool {
	if callee == nil || e.pc() != callee.pc() {
		return false
	}
	if rules, err := e.rules(); err == nil && e.isBareAMD(rules) {
		return e.amdRepeats(callee)
	}
	lane := 0
	if len(e.lanes) > 0 {
		lane = e.lanes[0]
	}
	own, _ := e.ruleHost(lane).CFA()
	other, _ := callee.ruleHost(lane).CFA()
	address, known := own.Address()
	otherAddress, _ := other.Address()
	return !known || address == otherAddress
}

// noCode is the reason why an address has no frames.
type noCode struct{ error }

// locate finds an address of the running program. Of kernels that share it, the
// one that the wave names is meant.
func (u *unwinder) locate(pc uint64) (*Binary, lookup.Place, uint64, error) {
	file, bias, err := u.Code(pc)
	if err != nil {
		return nil, lookup.Place{}, 0, noCode{err}
	}
	if u.Kernel != "" {
		near, err := file.In(u.Kernel, 0)
		if err != nil {
			return nil, lookup.Place{}, 0, noCode{err}
		}
		beside := near.PC + (pc - bias - near.Address)
		if section := file.Program.Image.CodeAt(beside); section != nil && section == file.Program.Image.CodeAt(near.PC) {
			return file, file.Place(beside), bias, nil
		}
	}
	at, err := file.At(pc - bias)
	if err != nil {
		err = noCode{err}
	}
	return file, at, bias, err
}

// enter returns the evaluator and the inline chain at a PC or a return address.
func (u *unwinder) enter(pc uint64, callee *evaluator, isCaller bool) (*evaluator, []*Frame, error) {
	// A return address may lie past the scopes of its call, or past its function.
	var back uint64
	if isCaller {
		back = 1
	}
	file, at, bias, err := u.locate(pc - back)
	if err != nil {
		return nil, nil, err
	}
	t := u.Target
	if t.Processor() == "" {
		t = file.Program.Target
	}
	e, err := file.newEvaluator(at, Wave{State: u.State, LoadBias: bias, Lanes: u.Lanes, AddressMask: u.AddressMask}, t)
	if err != nil {
		return nil, nil, err
	}
	if u.types[file] == nil {
		u.types[file] = value.NewTypes(file.Program, u.budget)
	}
	e.budget, e.types = u.budget, u.types[file]
	e.callee, e.isCaller = callee, isCaller
	switch frames := e.inlineChain(); {
	case len(frames) > 0:
		return e, frames, nil
	case isCaller:
		return nil, nil, noCode{fmt.Errorf("the return address %#x is in no code that the file describes", pc)}
	}
	return nil, nil, noCode{fmt.Errorf("the file describes no code at %#x, which is the PC less the load bias", at.Address)}
}
