package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/spell"
)

// Findings returns the lines that follow the headline: what the fault or the wait was, and the launch.
func (r *Report) Findings() (lines []string) {
	if r.reported != nil {
		return r.reportedLines()
	}
	if r.group == nil {
		return nil
	}
	if f := r.fault; f != nil {
		lines = r.faultLines(f)
	}
	if detail := r.group[0].Detail; detail != "" {
		lines = append(lines, "the driver says: "+detail)
	}
	if r.waiting != nil {
		lines = append(lines, r.waitLines()...)
	}
	lines = append(lines, r.blockLines()...)
	if r.launch != nil {
		lines = append(lines, r.launchLine())
	} else if kernel := r.group[0].Kernel.Name; kernel != "" && !strings.Contains(r.Headline(), " "+inspect.Demangle(kernel)) && !r.hasFrameNamed(kernel) {
		lines = append(lines, "the kernel is "+inspect.Demangle(kernel))
	}
	return lines
}

func (r *Report) hasFrameNamed(name string) bool {
	return slices.ContainsFunc(r.Frames, func(f inspect.EvaluatedFrame) bool { return f.Demangled() == name || f.Function == name })
}

func (r *Report) faultLines(f *crash.Fault) (lines []string) {
	if f.StackOverflow {
		lines = append(lines, "stack overflow: the calls are too deep for the thread's stack, whose size cudaLimitStackSize sets")
	}
	switch {
	case f.Assertion != nil:
		lines = append(lines, spellAssertion(f.Assertion))
		if len(r.Lanes) > 0 {
			lines = append(lines, "it failed in "+r.who(r.Lanes))
		}
	case f.Access != nil:
		lines = append(lines, r.accessLines(f.Access, f.MoreLanes)...)
	case f.Page != nil:
		lines = append(lines, r.pageLines(f.Page)...)
	case len(f.Lanes) > 0 && r.Exception == "trap":
		lines = append(lines, fmt.Sprintf("%s trapped at %s, as __trap() does", r.who(f.Lanes), r.offset()))
	case len(f.Lanes) > 0:
		lines = append(lines, fmt.Sprintf("%s ran the instruction at %s", r.who(f.Lanes), r.offset()))
	}
	return lines
}

func spellAssertion(a *crash.Assertion) string {
	text := "an assertion failed"
	if a.Text != "" {
		text = "assertion `" + a.Text + "` failed"
	}
	switch {
	case a.File != "" && a.Line != 0:
		return fmt.Sprintf("%s at %s:%d", text, a.File, a.Line)
	case a.Line != 0:
		return fmt.Sprintf("%s at line %d", text, a.Line)
	case a.File != "":
		return text + " in " + a.File
	}
	return text
}

func (r *Report) offset() string {
	if r.Place.Kernel == "" {
		return fmt.Sprintf("%#x", r.PC)
	}
	return fmt.Sprintf("+%#x", r.Place.Offset)
}

// who names the threads of some lanes of the wave that is shown.
func (r *Report) who(lanes []int) string {
	w := r.group[0]
	text := spell.Runs("lane", lanes, len(lanes))
	first, hasFirst := w.Thread(lanes[0])
	last, hasLast := w.Thread(lanes[len(lanes)-1])
	switch {
	case !hasFirst || !hasLast:
	case len(lanes) == 1:
		text = fmt.Sprintf("thread %v", first)
	case lanes[len(lanes)-1]-lanes[0] == len(lanes)-1:
		text = fmt.Sprintf("threads %v to %v", first, last)
	default:
		text = fmt.Sprintf("%d threads from %v to %v (%s)", len(lanes), first, last, text)
	}
	if w.Block != nil {
		text += fmt.Sprintf(" of block %v", w.Block)
	}
	return text
}

// launchLine spells the launch as CUDA's source does.
func (r *Report) launchLine() string {
	const longestValue, mostArguments = 120, 32
	l := r.launch
	text := "launched"
	if l.Block != (dump.Index{}) {
		text += fmt.Sprintf(" <<<%s, %s>>>", spellSize(l.Grid), spellSize(l.Block))
	}
	if kernel := spell.Untagged(inspect.Demangle(l.Kernel)); kernel != "" && !strings.HasSuffix(r.Headline(), " in "+kernel) {
		text = kernel + " " + text
	}
	if l.Cluster[0]*l.Cluster[1]*l.Cluster[2] > 1 {
		text += " in clusters of " + spellSize(l.Cluster)
	}
	if l.Arguments == nil {
		return text
	}
	var values []string
	for _, a := range l.Arguments[:min(len(l.Arguments), mostArguments)] {
		if len(a.Text) > longestValue {
			a.Text = fmt.Sprintf("%s, ... %d bytes}", a.Text[:max(0, strings.LastIndexByte(a.Text[:longestValue], ','))], len(a.Bytes))
		}
		values = append(values, strings.TrimPrefix(a.Name+" = ", " = ")+a.Text)
	}
	if len(l.Arguments) > mostArguments {
		values = append(values, "...")
	}
	if l.Unsplit {
		return text + " with arguments whose words are " + values[0]
	}
	return text + " with (" + strings.Join(values, ", ") + ")"
}

func spellSize(size dump.Index) string {
	if size[1] <= 1 && size[2] <= 1 {
		return fmt.Sprint(size[0])
	}
	return size.String()
}
