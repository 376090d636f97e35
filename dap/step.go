package dap

import (
	"errors"
	"slices"

	protocol "github.com/google/go-dap"

	"github.com/dwarfgen/dwarfgen/inspect"
)

type stepKind uint8

const (
	stepIn stepKind = iota
	stepOver
	stepOut
)

// step is a step by source line that is under way. It ends by comparing the
// wave's calls with those that it started in.
type step struct {
	kind       stepKind
	wave, lane int
	from       calls
	// returnPC is where the real call that it started in returns to, or 0.
	returnPC uint64
	returned bool // the wave has come to returnPC, and to no code with a line since

	// These tell a call from a return where a stack cannot be unwound.
	function address // the entry of the function that it started in
	away     bool    // the wave is outside that function
	called   bool    // it left for the entry of another
}

// calls is a stack from the outside in, so that two can be compared from their start.
type calls struct {
	frames []*inspect.StackFrame
	whole  bool
	// wrapped is set if a frame is left out: clang calls an OpenCL kernel's body
	// from a wrapper of the same name, and that is no call to step over.
	wrapped bool
}

// callsOf unwinds one lane.
func callsOf(wave inspect.Stopped, lane int) calls {
	stacks, err := wave.Stacks(lane)
	if err != nil {
		return calls{}
	}
	frames := stacks[0].Frames
	slices.Reverse(frames)
	c := calls{frames: frames, whole: stacks[0].Incomplete == nil}
	if len(frames) > 1 && !sameCode(frames[1], frames[0]) && frames[1].Demangled() == frames[0].Demangled() {
		c.frames, c.wrapped = frames[1:], true
	}
	return c
}

// innermost returns the frames of the innermost real call: its function, and those inlined in it.
func (c calls) innermost() []*inspect.StackFrame {
	for i, f := range slices.Backward(c.frames) {
		if !f.Inlined {
			return c.frames[i:]
		}
	}
	return c.frames
}

func stepping(kind stepKind) handler {
	return resuming(func(s *session, wave int, a protocol.NextArguments) (any, error) {
		if a.Granularity == "instruction" {
			return nil, errors.New("steps go by line, and not by instruction")
		}
		hidden := 0
		if wave == s.stop.wave {
			hidden = s.stop.hidden
		}
		if kind == stepIn && hidden > 0 {
			s.halt(stop{reason: "step", wave: wave, hidden: hidden - 1})
		} else {
			s.run(wave, s.newStep(kind, wave, hidden))
		}
		return nil, nil
	})
}

func (s *session) newStep(kind stepKind, wave, hidden int) *step {
	now := s.runner.Stopped(wave)
	at, site := s.siteOf(now)
	st := &step{kind: kind, wave: wave, lane: s.lane, function: address{at.binary, site.function}}
	st.from = callsOf(now, max(activeLane(now, s.lane), activeLane(now, anyLane), 0))
	frames := st.from.frames[:max(len(st.from.frames)-hidden, 0)]
	if n := len(frames); n > 1 && !frames[n-1].Inlined {
		st.returnPC = frames[n-2].PC
	}
	st.from.frames = frames
	return st
}

// endsAt reports whether the step ends at the instruction that its wave has come
// to, and how many inlined calls that start there the user is yet to step into.
func (st *step) endsAt(wave inspect.Stopped, at address, site codeSite) (hidden int, ends bool) {
	away := address{at.binary, site.function} != st.function
	if away && !st.away {
		st.called = at.inFile == site.function
	}
	st.away = away
	// A step out ends in the middle of the caller's line, before it makes another call.
	if st.kind == stepOut && wave.PC == st.returnPC {
		st.returned = true
	}
	if !site.statement && !st.returned {
		return 0, false
	}
	lane := activeLane(wave, st.lane)
	if lane == anyLane {
		st.returned = false
		return 0, false
	}
	from, now := st.aligned(callsOf(wave, lane))
	st.returned = len(now) > 0 && now[len(now)-1].Line == 0
	if st.returned {
		return 0, false
	}
	return st.kind.ends(from, now)
}

// ends is [step.endsAt] for the stack that a step began with and the one that it has now.
func (kind stepKind) ends(from, now []*inspect.StackFrame) (hidden int, ends bool) {
	shared := sharedCalls(from, now)
	left := shared < len(from)
	movedOn := shared > 0 && (from[shared-1].Line != now[shared-1].Line || from[shared-1].File != now[shared-1].File)
	inCall := slices.ContainsFunc(now[shared:], func(f *inspect.StackFrame) bool { return !f.Inlined })
	switch {
	case shared == 0:
		return 0, len(now) > 0
	case inCall: // a real one, which cannot be hidden
		return len(calls{frames: now}.innermost()) - 1, kind == stepIn
	case left || movedOn && kind != stepOut:
		return len(now) - shared, true
	}
	return max(len(now)-shared-1, 0), kind == stepIn && len(now) > shared
}

// aligned returns the step's first stack and a later one from the same outermost frame.
func (st *step) aligned(later calls) (from, now []*inspect.StackFrame) {
	// A function that is described as a kernel has a whole stack, and may still have been called.
	if st.from.whole && later.whole && (later.wrapped || sharedCalls(st.from.frames, later.frames) > 0) {
		return st.from.frames, later.frames
	}
	from, now = st.from.innermost(), later.innermost()
	if st.away && st.called {
		now = slices.Concat(from, now)
	}
	return from, now
}

// sameCode reports whether two frames run the same function and, if it is inlined, the same copy of it.
func sameCode(a, b *inspect.StackFrame) bool {
	return a.Binary == b.Binary && a.Function == b.Function && a.Inlined == b.Inlined && a.Entry() == b.Entry()
}

// sharedCalls counts the frames at the start of two stacks that are the same calls.
func sharedCalls(a, b []*inspect.StackFrame) int {
	n := 0
	for ; n < min(len(a), len(b)) && sameCode(a[n], b[n]); n++ {
		// Each call of one function is made from a place of its own.
		if n > 0 && (a[n-1].Frame != b[n-1].Frame || !a[n].Inlined && a[n-1].PC != b[n-1].PC) {
			break
		}
	}
	return n
}
