package explain

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/target"
)

// Causes names why a wave stopped. There are none for a wave that was running.
func Causes(stop target.Stop, exception string) []string {
	if exception != "" {
		return append(stop.Causes.Names(), exception)
	}
	return stop.Causes.Names()
}

// WhyUnavailable returns the reason of the first value or part that is unavailable, or "".
func WhyUnavailable(values ...inspect.Value) string {
	for _, v := range values {
		if errors.Is(v.Err, inspect.ErrUnavailable) {
			return strings.TrimPrefix(v.Err.Error(), inspect.ErrUnavailable.Error()+": ")
		}
		if reason := WhyUnavailable(v.Parts...); reason != "" {
			return reason
		}
	}
	return ""
}

// namer spells the names of functions, and sentences that have them.
type namer struct{ demangle bool }

func (n namer) of(frame inspect.FrameDetail) string {
	if n.demangle {
		return cmp.Or(frame.Demangled(), "??")
	}
	return cmp.Or(frame.Qualified(), "??")
}

// Name spells a frame's function as the options ask.
func (r *Report) Name(frame inspect.FrameDetail) string { return r.names.of(frame) }

// Headline is the cause and the calls that lead to the first line, in one sentence.
func (r *Report) Headline() string { return r.names.headline(r.Stop, r.Exception, details(r.Frames)) }

func (n namer) headline(stop target.Stop, exception string, frames []inspect.FrameDetail) string {
	text := cmp.Or(strings.Join(Causes(stop, exception), ", "), "stopped")
	if stop.TrapID != 0 {
		text += fmt.Sprintf(" (trap id %d)", stop.TrapID)
	}
	return text + n.chain(frames)
}

// chain spells the innermost inline chain. Where that has no line, as in a
// library's function, it goes on to the first caller that has.
func (n namer) chain(frames []inspect.FrameDetail) string {
	text, joint := "", " in "
	first := max(0, slices.IndexFunc(frames, func(f inspect.FrameDetail) bool { return f.Line != 0 }))
	for i, frame := range frames {
		text += joint + n.of(frame)
		if i == first && frame.Line != 0 {
			text += fmt.Sprintf(", %s:%d", frame.File[strings.LastIndexAny(frame.File, `/\`)+1:], frame.Line)
		}
		switch {
		case frame.Inlined:
			joint = ", inlined in "
		case i < first:
			joint = ", called from "
		default:
			return text
		}
	}
	return text
}

// Summary is the waves that stopped on one source line for one reason.
type Summary struct {
	Headline string
	Faulted  bool
	Waves    []int // their numbers, rising
}

// summarize puts those that faulted first, and otherwise the larger before the smaller.
func (n namer) summarize(groups [][]*dump.Wave) (summaries []Summary) {
	indexes := map[string]int{}
	for _, group := range groups {
		headline := n.summary(group[0])
		if _, known := indexes[headline]; !known {
			indexes[headline] = len(summaries)
			summaries = append(summaries, Summary{Headline: headline, Faulted: group[0].Faulted()})
		}
		s := &summaries[indexes[headline]]
		s.Waves = append(s.Waves, numbersOf(group)...)
	}
	for _, s := range summaries {
		slices.Sort(s.Waves)
	}
	slices.SortStableFunc(summaries, func(a, b Summary) int {
		if a.Faulted != b.Faulted {
			return 0 // the groups that faulted came first already
		}
		return len(b.Waves) - len(a.Waves)
	})
	return summaries
}

// summary is a wave's headline, for which no variable is read.
func (n namer) summary(w *dump.Wave) string {
	stopped := w.Stopped()
	lanes := stopped.Active()
	if w.Faulted() { // its lanes may be elsewhere by now
		stopped.Trace = nil
	}
	stacks, err := stopped.Stacks(lanes[:min(len(lanes), 1)]...)
	if err != nil || len(stacks[0].Frames) == 0 {
		return fmt.Sprintf("%s at pc %#x", n.headline(w.Stop, w.Exception, nil), w.Stop.PC)
	}
	return n.headline(w.Stop, w.Exception, stackDetails(stacks[0]))
}
