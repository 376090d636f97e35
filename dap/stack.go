package dap

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	protocol "github.com/google/go-dap"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/srcpath"
)

// view is a wave at one stop, as the user sees it.
type view struct {
	inspect.Stopped
	wave   int
	grid   Grid    // nil unless the debuggee is one
	report *report // nil unless it is from a dump
	lanes  int     // how many it has
	active []int   // nil if not known

	stacks []*inspect.Stack
	shown  *inspect.Stack // that of the chosen lane, or else the first
	frames []int          // the handles of its frames
	// registers are those of the stack that is shown. At a fault that the lanes have run on from, they are not State.
	registers inspect.State
}

// frame is one frame of a view. Where the code is not known, it has no variables.
type frame struct {
	*inspect.StackFrame
	view   *view
	caller bool // it waits for a real call to return
}

func (s *session) viewOf(thread int) (*view, error) {
	wave, err := s.waveOf(thread)
	if err != nil {
		return nil, err
	}
	if v := s.views[wave]; v != nil {
		return v, nil
	}
	v := newView(s.debuggee.Stopped(wave), s.lane)
	v.wave, v.report = wave, s.reportOf(wave)
	v.grid, _ = s.debuggee.(Grid)
	frames := v.shown.Frames
	if len(frames) == 0 {
		frames = []*inspect.StackFrame{{FrameDetail: inspect.FrameDetail{PC: v.shown.PC}}}
	}
	if wave == s.stop.wave {
		frames = frames[min(s.stop.hidden, len(frames)-1):]
	}
	caller := false
	for _, f := range frames {
		v.frames = append(v.frames, s.frames.add(&frame{f, v, caller}))
		caller = caller || !f.Inlined
	}
	s.views[wave] = v
	return v, nil
}

// topFrame returns the innermost frame that is shown of a wave.
func (s *session) topFrame(wave int) (*frame, error) {
	v, err := s.viewOf(threadOf(wave))
	if err != nil {
		return nil, err
	}
	return s.frames.get("frame", v.frames[0])
}

func newView(wave inspect.Stopped, chosen int) *view {
	v := &view{Stopped: wave, lanes: min(max(wave.Lanes, 1), maxLanes), active: wave.Active()}
	if len(v.active) > 0 {
		v.lanes = max(v.lanes, slices.Max(v.active)+1)
	}
	// Lanes that share a PC are all shown in one stack, which is best an active lane's.
	var lanes []int
	if wave.Trace == nil {
		lanes = slices.Clone(v.active)
		for lane := range v.lanes {
			if !slices.Contains(v.active, lane) {
				lanes = append(lanes, lane)
			}
		}
	}
	var err error
	_, v.stacks, err = wave.Outline(lanes...)
	if err != nil {
		v.stacks = []*inspect.Stack{{PC: wave.PC, Lanes: lanes, Incomplete: err}}
	}
	v.shown = cmp.Or(v.stackOf(chosen), v.stacks[0])
	v.registers = wave.State
	if wave.Earlier != nil && v.shown == v.stacks[0] {
		if then := wave.Earlier(); then != nil && then.State != nil && then.PC == v.shown.PC {
			v.registers = then.State
		}
	}
	return v
}

// stackOf returns nil for a lane that has exited or never started.
func (v *view) stackOf(lane int) *inspect.Stack {
	for _, stack := range v.stacks {
		if slices.Contains(stack.Lanes, lane) {
			return stack
		}
	}
	return nil
}

// hasNoLanes reports whether the stack shown is that of a fault whose lanes are not known.
func (v *view) hasNoLanes() bool { return v.Trace != nil && len(v.shown.Lanes) == 0 }

// isHere reports whether a lane is at the PC of the stack that is shown.
func (v *view) isHere(lane int) bool { return v.Trace == nil || slices.Contains(v.shown.Lanes, lane) }

// isActive is also true of diverged lanes while theirs is the stack that is shown.
func (v *view) isActive(lane int) bool {
	if v.Trace != nil {
		return v.isHere(lane)
	}
	return v.active == nil || slices.Contains(v.active, lane)
}

func (v *view) laneName(lane int) string {
	name := "lane " + padded(uint64(lane), uint64(v.lanes-1))
	if !v.isActive(lane) {
		name += " (inactive)"
	}
	return name
}

// padded spells a number with as many digits as the last of its list, since some editors sort names as text.
func padded(n, last uint64) string { return fmt.Sprintf("%0*d", len(fmt.Sprint(last)), n) }

// whereIs says where a lane is.
func (v *view) whereIs(lane int) string {
	stack := v.stackOf(lane)
	switch {
	case v.Trace == nil && !v.isActive(lane):
		return "masked off"
	case stack == nil:
		return "exited"
	case len(stack.Frames) == 0 || stack.Frames[0].Line == 0:
		return fmt.Sprintf("at pc %#x", stack.PC)
	}
	f := stack.Frames[0]
	return fmt.Sprintf("in %s, %s:%d", f.Qualified(), path.Base(srcpath.Slashed(f.File)), f.Line)
}

func (v *view) listLanes(protocol.VariablesArguments) []protocol.Variable {
	lanes := make([]protocol.Variable, v.lanes)
	for lane := range lanes {
		lanes[lane] = protocol.Variable{Name: v.laneName(lane), Value: v.whereIs(lane)}
		if thread, err := (builtin{"threadIdx", -1}).textIn(v, lane); err == nil {
			lanes[lane].Value = fmt.Sprintf("thread %v, %s", thread, lanes[lane].Value)
		}
		v.addFindings(&lanes[lane], lane)
	}
	return lanes
}

func (s *session) stackTrace(a protocol.StackTraceArguments) (any, error) {
	v, err := s.viewOf(a.ThreadId)
	if err != nil {
		return nil, err
	}
	frames := make([]protocol.StackFrame, 0, len(v.frames)+1)
	var details []inspect.FrameDetail
	for _, id := range v.frames {
		f, err := s.frames.get("frame", id)
		if err != nil {
			return nil, err
		}
		frames, details = append(frames, s.describeFrame(id, f)), append(details, f.FrameDetail)
	}
	// After a crash an editor opens the first source that is not played down, which is best the user's own.
	for i := 0; v.report != nil && i < crash.OwnFrame(details); i++ {
		if source := frames[i].Source; source != nil {
			frames[i].Source = new(*source)
			frames[i].Source.PresentationHint = "deemphasize"
		}
	}
	if reason := v.shown.Incomplete; reason != nil {
		frames = append(frames, protocol.StackFrame{Name: "no further frames: " + reason.Error(), PresentationHint: "label"})
	}
	from, to := window(a.StartFrame, a.Levels, uint64(len(frames)))
	return protocol.StackTraceResponseBody{StackFrames: frames[from:to], TotalFrames: len(frames)}, nil
}

func (s *session) describeFrame(id int, f *frame) protocol.StackFrame {
	pc := fmt.Sprintf("%#x", f.PC)
	described := protocol.StackFrame{Id: id, Name: cmp.Or(f.Qualified(), "pc "+pc), InstructionPointerReference: pc}
	if f.File == "" || f.Line == 0 {
		described.PresentationHint = "subtle"
		return described
	}
	described.Source = s.sourceOf(f.StackFrame)
	described.Line = f.Line - 1 + s.firstLine
	described.Column = max(f.Column, 1) - 1 + s.firstColumn
	return described
}
