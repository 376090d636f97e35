package explain

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/spell"
	"github.com/dwarfgen/dwarfgen/target"
)

const (
	maxSummaries = 20 // lines for the groups that are not explained in full
	mostWaveRuns = 4
)

// WriteText writes the report of the group that matters most and a summary of the others, or
// each report if all are chosen. Where only some lanes of an access are bad, it shows those.
func (c *Crash) WriteText(w io.Writer, choice Choice) error {
	choice.brief = true
	p := &printer{out: bufio.NewWriter(w), sourceDirs: c.options.SourceDirs}
	others, err := c.explain(choice, func(r *Report) error {
		p.print(r)
		return p.out.Flush()
	})
	if len(others) > 0 {
		p.summarize(others, c.Dump)
	}
	return cmp.Or(err, p.out.Flush())
}

// printer prints reports as text.
type printer struct {
	out        *bufio.Writer
	sourceDirs []string
	last       *Report
}

func (p *printer) line(format string, args ...any) {
	fmt.Fprintln(p.out, spell.Printable(fmt.Sprintf(format, args...)))
}

func (p *printer) print(r *Report) {
	if p.last != nil {
		p.line("")
		p.line("%s", strings.Repeat("-", 80))
	}
	p.last = r
	p.line("%s", r.Headline())
	isSnapshot := r.group == nil && r.reported == nil
	if source := p.sourceLine(r.OwnFrame()); source != "" && (!isSnapshot || p.sourceDirs != nil) {
		p.line("%s", source)
	}
	for _, finding := range r.Findings() {
		p.line("  %s", finding)
	}
	if r.job != nil {
		p.printJob(r.job)
	}
	if !isSnapshot {
		p.line("%s", describeGroup(r))
	}
	if r.reported == nil {
		p.line("%s", whereabouts(r.Explanation))
	}
	for _, note := range r.Notes {
		p.line("note: %s", note)
	}
	// Our name for this cause is AMD's for another.
	if names := r.Causes.AMDNames(); len(names) > 0 && (!isSnapshot || r.Causes&target.CauseMemoryViolation != 0) {
		p.line("note: AMD's tools call this %s.", strings.Join(names, "|"))
	}
	p.printFrames(r.Evaluation, nil)
	if len(r.Globals) > 0 {
		p.line("")
		p.line("globals")
		p.printVariables(r.Globals, r.Lanes)
	}
	for i, other := range r.Others {
		p.line("")
		p.line("%s", describeOther(r, i))
		if slices.Equal(other.Lanes, r.Lanes) && r.reported == nil {
			p.printFrames(other, r.Frames)
		} else {
			p.printFrames(other, nil)
		}
	}
}

// describeOther says how one of the other stacks relates to the first.
func describeOther(r *Report, index int) string {
	if r.reported != nil {
		return r.reported.Roles[index+1]
	}
	other := r.Others[index]
	ranOn := len(r.Lanes) == 0 || slices.ContainsFunc(other.Lanes, func(lane int) bool { return slices.Contains(r.Lanes, lane) })
	at := spellPC(other.Frames[0].PC, other.Frames[0].Place)
	if ranOn {
		return fmt.Sprintf("%s stopped at %s, after the fault", laneRuns(other.Lanes), at)
	}
	return fmt.Sprintf("%s diverged, at %s", laneRuns(other.Lanes), at)
}

// describeGroup says which wave is shown, and which are like it.
func describeGroup(r *Report) string {
	if r.reported != nil {
		text := strings.TrimSuffix(fmt.Sprintf("line %d of the log; %d more alike", r.reported.Errors[0].Line, r.count-1), "; 0 more alike")
		names := r.processNames()
		if names != nil {
			text += "; in " + spellNames(names)
		}
		return inDump(r, text)
	}
	text := r.group[0].String()
	if process := r.group[0].Process; process != "" {
		text = crash.ProcessName(process) + ": " + text
	}
	switch threads := r.threads(); {
	case len(threads) == 1:
		text += fmt.Sprintf(", thread %v", threads[0])
	case len(threads) > 1:
		text += fmt.Sprintf(", threads from %v to %v", threads[0], threads[len(threads)-1])
	}
	if alike := numbersOf(r.group)[1:]; len(alike) > 0 {
		text += fmt.Sprintf("; %d more alike: %s", len(alike), spell.Runs("wave", alike, mostWaveRuns))
	}
	return inDump(r, text)
}

func inDump(r *Report, text string) string {
	if r.path == "" {
		return text
	}
	if others := len(r.paths) - 1; others > 0 {
		text += "; also in " + spell.Counted(others, "other dump")
	}
	return r.path + ": " + text
}

// printFrames leaves out the variables of frames that have been shown, which it
// tells by their distance from the outermost.
func (p *printer) printFrames(e inspect.Evaluation, shown []inspect.EvaluatedFrame) {
	for i, frame := range e.Frames {
		if shown == nil {
			p.line("")
		}
		p.line("#%d %s (%s)", i, p.last.names.of(frame.FrameDetail), sourcePosition(frame))
		at := len(shown) - len(e.Frames) + i
		if at < 0 || !reflect.DeepEqual(shown[at].Variables, frame.Variables) {
			p.printVariables(frame.Variables, e.Lanes)
		}
	}
	switch {
	case e.Incomplete == nil:
	case len(e.Frames) == 0:
		p.line("")
		p.line("there are no frames: %v", e.Incomplete)
	default:
		p.line("")
		p.line("further callers are not known: %v", e.Incomplete)
	}
}

func (p *printer) printVariables(variables []inspect.Variable, lanes []int) {
	for _, v := range variables {
		for _, text := range variableLines(v, lanes) {
			p.line("    %s", text)
		}
	}
}

// sourceLine quotes the line of a frame, if it has one and its file can be read.
func (p *printer) sourceLine(frame *inspect.EvaluatedFrame) string {
	const longest = 200 // characters
	if frame == nil || frame.Line < 1 {
		return ""
	}
	source := frame.Source(p.sourceDirs...)
	if source.LeftOut {
		return fmt.Sprintf("%6d | (%s)", frame.Line, source.Doubt)
	}
	lines := strings.SplitN(source.Text, "\n", frame.Line+1)
	if source.Text == "" || frame.Line > len(lines) {
		return ""
	}
	quoted := fmt.Sprintf("%6d | %.*s", frame.Line, longest, strings.ReplaceAll(strings.TrimSpace(lines[frame.Line-1]), "\t", " "))
	if source.Doubt != "" {
		quoted += "  (" + source.Doubt + ")"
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
	if len(x.Lanes) > 0 && !slices.Equal(x.Lanes, x.Active) {
		text += "; showing " + laneRuns(x.Lanes)
	}
	return text
}

func sourcePosition(frame inspect.EvaluatedFrame) string {
	if frame.File == "" && frame.Line == 0 && frame.PC == 0 && frame.Place.Kernel != "" {
		return fmt.Sprintf("no line, +%#x", frame.Place.Offset)
	}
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
func laneRuns(lanes []int) string { return spell.Runs("lane", lanes, len(lanes)) }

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
	if reason := whyUnavailable(v.Values...); reason != "" {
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
