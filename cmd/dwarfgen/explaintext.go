package main

import (
	"bufio"
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/explain"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/target"
)

const (
	maxSummaries = 20 // lines for the groups that are not explained in full
	mostWaveRuns = 4
)

// explanationPrinter prints reports as text.
type explanationPrinter struct {
	out        *bufio.Writer
	sourceDirs []string
	report     *explain.Report // the last one printed
}

func (p *explanationPrinter) line(format string, args ...any) {
	fmt.Fprintln(p.out, printable(fmt.Sprintf(format, args...)))
}

func (p *explanationPrinter) print(r *explain.Report) {
	if p.report != nil {
		p.line("")
		p.line("%s", strings.Repeat("-", 80))
	}
	p.report = r
	p.line("%s", r.Headline())
	if source := p.sourceLine(r.Frames); source != "" && (r.Group != nil || p.sourceDirs != nil) {
		p.line("%s", source)
	}
	if r.Group != nil {
		p.line("%s", describeGroup(r))
	}
	p.line("%s", whereabouts(r.Explanation))
	for _, note := range r.Notes {
		p.line("note: %s", note)
	}
	// Our name for this cause is AMD's for another.
	if names := r.Causes.AMDNames(); len(names) > 0 && (r.Group != nil || r.Causes&target.CauseMemoryViolation != 0) {
		p.line("note: AMD's tools call this %s.", strings.Join(names, "|"))
	}
	p.printFrames(r.Evaluation, nil)
	if len(r.Globals) > 0 {
		p.line("")
		p.line("globals")
		p.printVariables(r.Globals, r.Lanes)
	}
	for _, other := range r.Others {
		p.line("")
		if slices.Equal(other.Lanes, r.Lanes) {
			p.line("%s stopped at %s", laneRuns(other.Lanes), spellPC(other.Frames[0].PC, other.Frames[0].Place))
			p.printFrames(other, r.Frames)
		} else {
			p.line("%s diverged, at %s", laneRuns(other.Lanes), spellPC(other.Frames[0].PC, other.Frames[0].Place))
			p.printFrames(other, nil)
		}
	}
}

// describeGroup says which wave is shown, and which are like it.
func describeGroup(r *explain.Report) string {
	text := r.Group[0].String()
	switch threads := r.Threads(); {
	case len(threads) == 1:
		text += fmt.Sprintf(", thread %v", threads[0])
	case len(threads) > 1:
		text += fmt.Sprintf(", threads from %v to %v", threads[0], threads[len(threads)-1])
	}
	if alike := r.WaveNumbers()[1:]; len(alike) > 0 {
		text += fmt.Sprintf("; %d more alike: %s", len(alike), numberRuns("wave", alike, mostWaveRuns))
	}
	return text
}

func (p *explanationPrinter) summarize(others []explain.Summary, total int) {
	p.line("")
	p.line("other waves, of %d in the dump (--wave, --block, --thread or --all shows them in full)", total)
	for _, s := range others[:min(len(others), maxSummaries)] {
		p.line("%7d %s; %s", len(s.Waves), s.Headline, numberRuns("wave", s.Waves, mostWaveRuns))
	}
	if rest := len(others) - maxSummaries; rest > 0 {
		p.line("        and those in %d more places", rest)
	}
}

// printFrames leaves out the variables of frames that have been shown, which it
// tells by their distance from the outermost.
func (p *explanationPrinter) printFrames(e inspect.Evaluation, shown []inspect.EvaluatedFrame) {
	for i, frame := range e.Frames {
		if shown == nil {
			p.line("")
		}
		p.line("#%d %s (%s)", i, p.report.Name(frame.FrameDetail), sourcePosition(frame))
		at := len(shown) - len(e.Frames) + i
		if at < 0 || !reflect.DeepEqual(shown[at].Variables, frame.Variables) {
			p.printVariables(frame.Variables, e.Lanes)
		}
	}
	if e.Incomplete != nil {
		p.line("")
		p.line("further callers are not known: %v", e.Incomplete)
	}
}

func (p *explanationPrinter) printVariables(variables []inspect.Variable, lanes []int) {
	for _, v := range variables {
		for _, text := range variableLines(v, lanes) {
			p.line("    %s", text)
		}
	}
}

// sourceLine quotes the line of the innermost frame that has one, if its file can be read.
func (p *explanationPrinter) sourceLine(frames []inspect.EvaluatedFrame) string {
	const longest = 200 // characters
	at := slices.IndexFunc(frames, func(f inspect.EvaluatedFrame) bool { return f.Line != 0 })
	if at < 0 {
		return ""
	}
	source := frames[at].Source(p.sourceDirs...)
	text, doubt := source.Text, source.Doubt
	lines := strings.SplitN(text, "\n", frames[at].Line+1)
	if text == "" || frames[at].Line > len(lines) || frames[at].Line < 1 {
		return ""
	}
	quoted := fmt.Sprintf("%6d | %.*s", frames[at].Line, longest, strings.ReplaceAll(strings.TrimSpace(lines[frames[at].Line-1]), "\t", " "))
	if doubt != "" {
		quoted += "  (" + doubt + ")"
	}
	return quoted
}

func spellPC(pc uint64, at inspect.Place) string {
	if at.Kernel == "" {
		return fmt.Sprintf("pc %#x", pc)
	}
	return fmt.Sprintf("pc %#x (%s)", pc, at)
}

func whereabouts(x *inspect.Explanation) string {
	text := spellPC(x.PC, x.Place)
	switch {
	case x.Active == nil:
	case len(x.Active) == 0:
		text += "; no lane active"
	default:
		text += "; " + laneRuns(x.Active) + " active"
	}
	if !slices.Equal(x.Lanes, x.Active) {
		text += "; showing " + laneRuns(x.Lanes)
	}
	return text
}

func sourcePosition(frame inspect.EvaluatedFrame) string {
	if frame.File == "" && frame.Line == 0 {
		return fmt.Sprintf("no line, pc %#x", frame.PC)
	}
	text := fmt.Sprintf("%s:%d", cmp.Or(frame.File, "??"), frame.Line)
	if frame.Column != 0 {
		text += ":" + strconv.Itoa(frame.Column)
	}
	return text
}

// laneRuns spells lanes as "lanes 0-7, 9".
func laneRuns(lanes []int) string { return numberRuns("lane", lanes, len(lanes)) }

// numberRuns spells at most so many runs of numbers, after a noun.
func numberRuns(noun string, numbers []int, most int) string {
	if len(numbers) == 1 {
		return fmt.Sprintf("%s %d", noun, numbers[0])
	}
	var runs []string
	for len(numbers) > 0 {
		if len(runs) == most {
			runs = append(runs, "...")
			break
		}
		n := 1
		for n < len(numbers) && numbers[n] == numbers[0]+n {
			n++
		}
		run := strconv.Itoa(numbers[0])
		if n > 1 {
			run += "-" + strconv.Itoa(numbers[n-1])
		}
		runs, numbers = append(runs, run), numbers[n:]
	}
	return noun + "s " + strings.Join(runs, ", ")
}

// variableLines gives one value if all lanes agree, else a list of scalars, or
// else a line for each lane.
func variableLines(v inspect.Variable, lanes []int) []string {
	texts := make([]string, len(v.Values))
	same, scalar := true, true
	for i, value := range v.Values {
		texts[i] = value.String()
		same, scalar = same && texts[i] == texts[0], scalar && len(value.Parts) == 0
	}
	name, about := cmp.Or(v.Name, "??"), cmp.Or(v.Type, "unknown type")
	if !same {
		about += ", per lane"
	}
	if reason := explain.WhyUnavailable(v.Values...); reason != "" {
		about += "; " + reason
	}
	switch {
	case same:
		return []string{fmt.Sprintf("%s = %s  (%s)", name, texts[0], about)}
	case scalar:
		return []string{fmt.Sprintf("%s = {%s}  (%s)", name, strings.Join(texts, ", "), about)}
	}
	lines := []string{fmt.Sprintf("%s  (%s)", name, about)}
	for i, text := range texts {
		lines = append(lines, fmt.Sprintf("    lane %d: %s", lanes[i], text))
	}
	return lines
}
