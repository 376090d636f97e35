package explain

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/srcpath"
	"github.com/dwarfgen/dwarfgen/target"
)

// whyUnavailable returns the reason of the first value or part that is unavailable, or "".
func whyUnavailable(values ...inspect.Value) string {
	for _, v := range values {
		if errors.Is(v.Err, inspect.ErrUnavailable) {
			return strings.TrimPrefix(v.Err.Error(), inspect.ErrUnavailable.Error()+": ")
		}
		if reason := whyUnavailable(v.Parts...); reason != "" {
			return reason
		}
	}
	return ""
}

// namer spells the names of functions, and sentences that have them.
type namer struct{ demangle bool }

func (n namer) of(frame inspect.FrameDetail) string {
	if n.demangle || frame.Binary == nil {
		return cmp.Or(frame.Demangled(), "??")
	}
	return cmp.Or(frame.Qualified(), "??")
}

// situation is why and where some lanes stopped.
type situation struct {
	stop      target.Stop
	exception string
	wait      *crash.Wait
	frames    []inspect.FrameDetail
	wave      *dump.Wave // nil for a snapshot
	// ranOn is set if the place of a fault is not known, and frames are of where its lanes stopped.
	ranOn bool
}

func (s situation) cause() string {
	text := strings.Join(crash.Causes(s.stop, s.exception), ", ")
	switch {
	case s.stop.TrapID != 0:
		return fmt.Sprintf("%s (trap id %d)", cmp.Or(text, "stopped"), s.stop.TrapID)
	case text == "" && s.wait != nil:
		return spellWait(s.wait)
	}
	return cmp.Or(text, "stopped")
}

func spellWait(wait *crash.Wait) string {
	switch {
	case wait.Kind == crash.Barrier && wait.Number >= 0:
		return fmt.Sprintf("waiting at barrier %d", wait.Number)
	case wait.Kind == crash.MBarrier:
		return "waiting on an mbarrier"
	case wait.Kind == crash.Poll:
		return "polling memory"
	}
	return "waiting at a " + wait.Kind
}

// headline is the cause and the place in one sentence. With sites it tells apart the calls
// that lead to one line, and the places in code that has no lines.
func (n namer) headline(s situation, sites bool) string {
	switch {
	case len(s.frames) == 0:
		return s.cause() + namedPlace(s.wave, s.stop.PC, sites)
	case s.ranOn:
		return s.cause() + " at an unknown place; the lanes ran on and stopped" + n.chain(s.frames, sites, false)
	}
	return s.cause() + n.chain(s.frames, sites, s.wait != nil)
}

// namedPlace says where a PC is as far as a dump does without the code.
func namedPlace(w *dump.Wave, pc uint64, orAddress bool) string {
	if name, offset, known := placeWithoutCode(w, pc); known {
		return fmt.Sprintf(" in %s+%#x", inspect.Demangle(name), offset)
	}
	text := ""
	if w != nil && w.Kernel.Name != "" {
		text = " in a function that " + inspect.Demangle(w.Kernel.Name) + " called"
	}
	if orAddress {
		text += fmt.Sprintf(" at pc %#x", pc)
	}
	return text
}

// placeWithoutCode returns the function that the dump puts a PC in, or else the kernel if that starts shortly before.
func placeWithoutCode(w *dump.Wave, pc uint64) (name string, offset uint64, known bool) {
	const largestKernel = 1 << 20
	if w == nil {
		return "", 0, false
	}
	f := cmp.Or(w.Function, w.Kernel)
	return f.Name, pc - f.Address, f.Name != "" && (w.Function.Name != "" || pc-f.Address < largestKernel)
}

// chain spells the inline chain of the user's own line. Frames before it that have no line, as
// in a library, lead up to it; those in a vendor's header come last. With callers it
// also goes through real calls, of which it names the first few.
func (n namer) chain(frames []inspect.FrameDetail, sites, callers bool) string {
	const mostCalls = 4
	own, within := crash.OwnFrame(frames), ""
	if slices.ContainsFunc(frames[:own], func(f inspect.FrameDetail) bool { return f.Line != 0 }) {
		frames, own, within = frames[own:], 0, ", within "+n.of(frames[own-1])
	}
	text, joint, calls := "", " in ", 0
	for i, frame := range frames {
		switch hasLine := frame.Line != 0; {
		case hasLine && (i == own || sites || callers):
			text += fmt.Sprintf("%s%s, %s:%d", joint, n.of(frame), srcpath.Base(frame.File), frame.Line)
		case !hasLine && frames[own].Line == 0 && (sites || callers) && frame.Binary != nil:
			text += fmt.Sprintf("%s%s+%#x", joint, n.of(frame), frame.Place.Address-frame.Entry().Address)
		case !hasLine && frames[own].Line == 0 && i == 0:
			text += joint + namer{demangle: true}.of(frame)
		default:
			text += joint + n.of(frame)
		}
		joint = ", inlined in "
		if !frame.Inlined {
			joint, calls = ", called from ", calls+1
			if i >= own && (!callers || calls == mostCalls) {
				break
			}
		}
	}
	return text + within
}

// situationOf returns that of one lane of a wave, or for -1 of the lanes that are shown first. It reads no variable.
func situationOf(w *dump.Wave, lane int) situation {
	stopped := w.Stopped()
	s := situation{stop: w.Stop, exception: w.Exception, wait: w.Wait(), wave: w}
	var lanes []int
	switch active := stopped.Active(); {
	case lane >= 0:
		lanes = []int{lane}
	case w.Faulted():
	case stopped.Faulted != 0:
		lanes = lanesOf(stopped.Faulted)[:1]
	default:
		lanes = active[:min(len(active), 1)]
	}
	x, stacks, err := stopped.Outline(lanes...)
	if err != nil {
		return s
	}
	s.stop, s.exception, s.frames = x.Stop, x.Exception, crash.Details(stacks[0])
	if lane >= 0 {
		s.wait = w.WaitOf(lane)
	}
	if len(s.frames) == 0 && len(stacks) > 1 && isUnplaced(w) {
		s.frames, s.ranOn = crash.Details(stacks[1]), true
	}
	return s
}

// isUnplaced reports whether it is not known which instruction of a wave faulted.
func isUnplaced(w *dump.Wave) bool {
	if w == nil || w.Earlier == nil {
		return false
	}
	moment := w.Earlier()
	return moment != nil && moment.PC == 0
}

func lanesOf(mask uint64) (lanes []int) {
	for lane := range maxLanes {
		if mask>>lane&1 != 0 {
			lanes = append(lanes, lane)
		}
	}
	return lanes
}
