package inspect

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/eval"
	"github.com/dwarfgen/dwarfgen/internal/limit"
	"github.com/dwarfgen/dwarfgen/target"
)

// maxCallDepth bounds the real calls in one stack.
const maxCallDepth = 1024

// Stopped is a wave that is not running, whether a crash dump, a simulator or a
// debugger holds it. Nothing is read until it is asked for. What a Stopped
// returns is for one goroutine at a time, and only until the wave runs again.
type Stopped struct {
	target.Stop
	// Exception is a cause that [target.Cause] has no name for, as are NVIDIA's.
	Exception string
	Target    target.Target
	State     State // its register "exec", if it has one, is the mask of active lanes
	Lanes     int   // 0 leaves the count to the file

	// Code returns the file that holds an address of the running program, and
	// what was added to the file's addresses when it was loaded.
	Code func(pc uint64) (file *File, loadBias uint64, err error)
	// Trace is nil where all lanes are at Stop.PC. Otherwise it returns a lane's
	// own PC, then any return addresses that are known without unwinding. It
	// returns none for a lane that has exited.
	Trace func(lane int) []uint64
	// Faulted is the mask of the lanes that Stop is about. 0 means the active ones.
	Faulted uint64

	// AddressMask, if not 0, makes pointers print with their space's tag.
	AddressMask target.AddressMask

	// start, if valid, is the place of Stop.PC, which its address may not tell.
	start Place
	// snapshot is set if Stop was worked out from the registers.
	snapshot bool
}

// Stack is the calls that brought some lanes of a wave to one place.
type Stack struct {
	Lanes  []int
	PC     uint64        // where the lanes are, in the running program
	Frames []*StackFrame // innermost first; none if no file describes the PC
	// Incomplete says why there may be callers beyond Frames, and is otherwise nil.
	Incomplete error
}

// StackFrame is a frame whose variables have not been read.
type StackFrame struct {
	Frame
	Call

	values *evaluator
	// ranOn is set if the lanes are no longer at Place. Values are then those of
	// where the lanes are, if that is in the same call.
	ranOn bool
}

// Active lists the lanes that were executing. It is nil, not empty, if the
// state has no execution mask.
func (s Stopped) Active() []int {
	registers := registersOf(s.State)
	mask, known := registers("exec")
	if own := arch.Ref(s.Target).Spec().Evaluation.Mask; !known && own != "" {
		mask, known = registers(own)
	}
	if !known {
		return nil
	}
	return lanesIn(mask, cmp.Or(s.Lanes, maxLanes))
}

func lanesIn(mask uint64, count int) []int {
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
	types  map[*File]*typeReader
	traces map[int][]uint64 // by lane
	found  []*Stack
}

func (s Stopped) unwinder() (*unwinder, error) {
	switch {
	case s.State == nil || s.Code == nil || s.Target == (target.Target{}):
		return nil, errors.New("the wave needs a state, code and a target")
	case s.Lanes < 0 || s.Lanes > maxLanes:
		return nil, fmt.Errorf("%w: a wave of %d lanes; the most is %d", ErrLimit, s.Lanes, maxLanes)
	}
	return &unwinder{
		Stopped: s, budget: eval.NewBudget(maxEvaluationSteps),
		types: map[*File]*typeReader{}, traces: map[int][]uint64{},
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

// party is lanes that take the same step.
type party struct {
	step
	lanes []int
}

// split parts lanes by their next step. Those that fail stay together.
func split(lanes []int, next func(lane int) step) []party {
	var parties []party
	for _, lane := range lanes {
		s := next(lane)
		at := slices.IndexFunc(parties, func(p party) bool { return p.err != nil && s.err != nil || p.step == s })
		if at < 0 {
			at, parties = len(parties), append(parties, party{step: s})
		}
		parties[at].lanes = append(parties[at].lanes, lane)
	}
	return parties
}

func (u *unwinder) stacks(lanes []int) ([]*Stack, error) {
	if err := checkLanes(lanes, u.Lanes); err != nil {
		return nil, err
	}
	parties := []party{{step: step{pc: u.PC}}}
	if len(lanes) > 0 {
		parties = split(lanes, func(lane int) step {
			if trace := u.trace(lane); len(trace) > 0 {
				return step{pc: trace[0], traced: len(trace) > 1}
			}
			return step{err: fmt.Errorf("lane %d %w: it has exited, or never started", lane, ErrNotFound)}
		})
	}
	for _, p := range parties {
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

// unwind adds to a stack the frames of a party's step and those of its callers,
// and appends each finished stack to u.found. Depth counts the real calls so far.
func (u *unwinder) unwind(stack Stack, p party, callee *evaluator, depth int) error {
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
		return finish(fmt.Errorf("%w: the stack is more than %d calls deep", ErrLimit, maxCallDepth))
	}
	e, frames, err := u.enter(p.pc, callee, depth > 0)
	switch {
	case errors.As(err, new(noCode)) && !p.traced:
		return finish(err)
	case errors.As(err, new(noCode)):
		frames = []*StackFrame{{Call: Call{PC: p.pc}}}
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
func (u *unwinder) callers(lanes []int, e *evaluator, reason error, depth int) []party {
	next := func(lane int) (s step) {
		if s.err = reason; e != nil {
			s.pc, s.err = e.returnAddress(lane)
		}
		if trace := u.trace(lane); depth < len(trace) {
			return step{pc: trace[depth], traced: true, lost: s.err == nil && s.pc != trace[depth]}
		}
		return s
	}
	if len(lanes) > 0 {
		return split(lanes, next)
	}
	s := next(0)
	if arch.Ref(u.Target).Spec().Evaluation.OwnLane && !errors.Is(s.err, errOutermost) {
		s = step{err: errors.New("the return address depends on the lane, and there is none to show")}
	}
	return []party{{step: s}}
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
// one that the wave started from is meant.
func (u *unwinder) locate(pc uint64) (*File, Place, uint64, error) {
	file, bias, err := u.Code(pc)
	if err != nil {
		return nil, Place{}, 0, noCode{err}
	}
	if near := u.start; near.valid {
		beside := near.pc + (pc - bias - near.Address)
		if section := file.program.Image.CodeAt(beside); beside == near.pc || section != nil && section == file.program.Image.CodeAt(near.pc) {
			return file, file.place(beside), bias, nil
		}
	}
	at, err := file.At(pc - bias)
	if err != nil {
		err = noCode{err}
	}
	return file, at, bias, err
}

// enter returns the evaluator and the inline chain at a PC or a return address.
func (u *unwinder) enter(pc uint64, callee *evaluator, isCaller bool) (*evaluator, []*StackFrame, error) {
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
		t = file.Target()
	}
	e, err := file.newEvaluator(at, Wave{State: u.State, LoadBias: bias, Lanes: u.Lanes, AddressMask: u.AddressMask}, t)
	if err != nil {
		return nil, nil, err
	}
	if u.types[file] == nil {
		u.types[file] = newTypeReader(file.program, u.budget)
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

// atFault returns a stack as it was at Stop.PC, which its lanes may have run on
// from. If they have returned since, a caller is known only where a function is
// called from one place.
func (u *unwinder) atFault(now *Stack) (*Stack, error) {
	const mostReturns = 16
	if now.PC == u.PC {
		return now, nil
	}
	then := &Stack{Lanes: now.Lanes, PC: u.PC, Incomplete: errors.New("the lanes have since left this function")}
	for pc, returns, known := u.PC, 0, true; known && returns < mostReturns; returns++ {
		e, frames, err := u.enter(pc, nil, returns > 0)
		if errors.As(err, new(noCode)) {
			then.Incomplete = err
			break
		} else if err != nil {
			return nil, err
		}
		function := frames[len(frames)-1]
		at := slices.IndexFunc(now.Frames, func(f *StackFrame) bool { return !f.Inlined && f.sameFunction(function) })
		if e.left = true; at >= 0 {
			e = now.Frames[at].values
		}
		for _, f := range frames {
			f.ranOn, f.values = true, e
		}
		then.Frames = append(then.Frames, frames...)
		if at >= 0 {
			then.Frames, then.Incomplete = append(then.Frames, now.Frames[at+1:]...), now.Incomplete
			break
		}
		if _, err := e.returnAddress(0); errors.Is(err, errOutermost) {
			then.Incomplete = nil
			break
		}
		pc, known = e.soleCall()
	}
	return then, nil
}

func (f *StackFrame) sameFunction(other *StackFrame) bool {
	if f.source.Scope != nil && other.source.Scope != nil {
		return f.source.Scope.Function == other.source.Scope.Function
	}
	return f.Binary == other.Binary && f.Place.Kernel == other.Place.Kernel && f.Function == other.Function
}
