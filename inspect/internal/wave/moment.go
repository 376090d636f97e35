package wave

import (
	"errors"
	"slices"

	"github.com/dwarfgen/dwarfgen/target"
)

// Moment is inspect.Moment, which explains the fields.
type Moment struct {
	PC          uint64
	State       State
	Lanes, Also uint64
	Callers     []uint64
	Incomplete  error
	Notes       []string
}

// inLoop returns a stack with its lanes at a place in the loop that they are running. The
// values stay those of where they are. It returns the stack itself if it is not in that function.
func (u *unwinder) inLoop(now *Stack, pc uint64) *Stack {
	_, frames, err := u.enter(pc, nil, false)
	if err != nil || now.PC == pc {
		return now
	}
	function := frames[len(frames)-1]
	at := slices.IndexFunc(now.Frames, func(f *Frame) bool { return !f.Inlined && f.sameFunction(function) })
	if at < 0 {
		return now
	}
	for _, f := range frames {
		f.ranOn, f.values = true, now.Frames[at].values
	}
	return &Stack{Lanes: now.Lanes, PC: pc, Frames: append(frames, now.Frames[at+1:]...), Incomplete: now.Incomplete}
}

func (f *Frame) sameFunction(other *Frame) bool {
	if f.Source.Scope != nil && other.Source.Scope != nil {
		return f.Source.Scope.Function == other.Source.Scope.Function
	}
	return f.Binary == other.Binary && f.Place.Kernel == other.Place.Kernel && f.Source.Name == other.Source.Name
}

// atMoment returns the stack that lanes had at a fault, or that of the first if their callers differ.
func (u *unwinder) atMoment(m *Moment, lanes []int) (*Stack, error) {
	if m.PC == 0 {
		return &Stack{PC: u.PC, Incomplete: m.Incomplete}, nil
	}
	then := *u
	then.PC, then.State, then.beyondTrace = m.PC, m.State, m.Incomplete
	then.traces, then.found = map[int][]uint64{}, nil
	then.Trace = func(int) []uint64 { return append([]uint64{m.PC}, m.Callers...) }
	stacks, err := then.stacks(lanes)
	if err != nil {
		return nil, err
	}
	for _, f := range stacks[0].Frames {
		f.unproved = len(lanes) == 0
	}
	return stacks[0], nil
}

// faultFirst puts in front the stack of the lanes that the stop is about, as it was at the
// moment of their fault or their wait. Asked lists the lanes that were chosen, if any were.
func (x *Outline) faultFirst(u *unwinder, stacks []*Stack, faulted, asked []int) ([]*Stack, error) {
	var m *Moment
	if u.Earlier != nil {
		m = u.Earlier()
	}
	isFault := m != nil && m.State != nil
	if isFault && m.PC != 0 {
		faulted = LanesIn(m.Lanes|m.Also, MaxLanes)
	}
	at := slices.IndexFunc(stacks, func(s *Stack) bool {
		return len(s.Lanes) == 0 || slices.ContainsFunc(s.Lanes, func(lane int) bool { return slices.Contains(faulted, lane) })
	})
	switch {
	case at >= 0:
		first := stacks[at]
		stacks = slices.Insert(slices.Delete(stacks, at, at+1), 0, first)
	case len(asked) > 0 || !isFault:
		if x.Exception != "" {
			x.note("Other lanes of this wave have the exception: %s at %#x.", x.Exception, x.PC)
		}
		x.Stop, x.Exception = target.Stop{PC: stacks[0].PC}, ""
		return stacks, nil
	}
	if m == nil {
		return stacks, nil
	}
	if !isFault {
		stacks[0] = u.inLoop(stacks[0], m.PC)
		x.PC = stacks[0].PC
		return stacks, nil
	}
	lanes := LanesIn(m.Lanes, MaxLanes)
	if len(asked) > 0 {
		lanes = slices.DeleteFunc(slices.Clone(asked), func(lane int) bool { return !slices.Contains(faulted, lane) })
	}
	then, err := u.atMoment(m, lanes)
	if err != nil {
		return nil, err
	}
	x.PC, x.Notes = then.PC, append(x.Notes, m.Notes...)
	for _, lane := range then.Lanes {
		if m.Lanes>>lane&1 == 0 {
			x.note("Lane %d may not have run the instruction that faulted.", lane)
		}
	}
	if m.PC != 0 && stacks[0].PC == m.PC && slices.Equal(stacks[0].Lanes, then.Lanes) && len(stacks[0].Frames) <= len(then.Frames) {
		stacks = stacks[1:] // they have not moved
	}
	return slices.Insert(stacks, 0, then), nil
}

var errGarbage = errors.New("the register or the slot that should hold the return address has something else")
