package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/cxxname"
	"github.com/dwarfgen/dwarfgen/internal/lazy"
	"github.com/dwarfgen/dwarfgen/target"
)

// reported is a group of errors that compute-sanitizer reported at one place. The first is the one shown.
type reported struct {
	Errors []*dump.ReportedError
	// Roles names the access of the report's own frames and of each of its Others, in a race.
	Roles []string
}

// groupErrors keeps the order of the log, since later errors often follow from the first.
func groupErrors(errors []*dump.ReportedError) (groups [][]*dump.ReportedError) {
	indexes := map[string]int{}
	for _, e := range errors {
		key := errorKey(e)
		if _, known := indexes[key]; !known {
			indexes[key] = len(groups)
			groups = append(groups, nil)
		}
		groups[indexes[key]] = append(groups[indexes[key]], e)
	}
	return groups
}

func errorKey(e *dump.ReportedError) string {
	key := causeOfError(e)
	for _, stack := range e.Stacks {
		for _, p := range stack {
			key += fmt.Sprintf(" %s+%d:%d", p.Function, p.Offset, p.Line)
		}
	}
	return key
}

var (
	titleNoise   = lazy.Regexp(`^\(?(?:Error|ERROR|Warning|WARN)\)?: ?| at __shared__ 0x.*| in block \(.*`)
	invalidTitle = lazy.Regexp(`^(?:Invalid|Uninitialized) __(\w+)__ (?:memory )?(read|write|atomic) of size (\d{1,9})`)
	addressLine  = lazy.Regexp(`^(?:Address|Access (?:at|to)) 0x([[:xdigit:]]{1,16})\b`)
)

func causeOfError(e *dump.ReportedError) string {
	return strings.TrimRight(titleNoise().ReplaceAllString(e.Title, ""), ".:")
}

// accessOf returns what a report says of its access, or nil. It names a thread and no lane.
func accessOf(e *dump.ReportedError) *accessJSON {
	match := invalidTitle().FindStringSubmatch(e.Title)
	if match == nil {
		return nil
	}
	kinds := map[string]string{"read": "load", "write": "store", "atomic": "atomic"}
	a := &accessJSON{Kind: kinds[match[2]], Space: match[1], Addresses: []addressJSON{}, Suspects: []int{}}
	a.Size, _ = strconv.Atoi(match[3])
	for _, line := range e.Details {
		if address := addressLine().FindStringSubmatch(line); address != nil {
			a.Addresses = []addressJSON{{Address: "0x" + address[1]}}
		}
	}
	return a
}

// explainErrors finds the places of a group's first error in the user's file.
func (c *Crash) explainErrors(group []*dump.ReportedError) *Report {
	e := group[0]
	x := &inspect.Explanation{Exception: causeOfError(e), Target: target.NVIDIA}
	r := &Report{Explanation: x, reported: &reported{Errors: group}, names: c.names}
	for i, stack := range e.Stacks {
		frames, note := c.resolve(stack)
		var evaluation inspect.Evaluation
		for _, f := range frames {
			evaluation.Frames = append(evaluation.Frames, inspect.EvaluatedFrame{FrameDetail: f})
		}
		if i == 0 {
			x.Evaluation, x.Place = evaluation, frames[0].Place
		} else {
			x.Others = append(x.Others, evaluation)
		}
		r.reported.Roles = append(r.reported.Roles, stack[0].Role)
		if note != "" && !slices.Contains(x.Notes, note) {
			x.Notes = append(x.Notes, note)
		}
	}
	if x.Frames[0].Binary != nil {
		x.Target, x.Notes = x.Frames[0].Binary.Target(), append(x.Notes, crash.Advice(details(x.Frames))...)
	}
	return r
}

// resolve turns the places of one access into frames, of which there is at least one.
// The places that it cannot find stay as the report has them, and a note says why.
func (c *Crash) resolve(stack []crash.NamedPlace) (frames []inspect.FrameDetail, note string) {
	for len(stack) > 0 {
		chain, used, why := c.findPlace(stack)
		if chain == nil {
			p := stack[0]
			chain = []inspect.FrameDetail{{Frame: inspect.Frame{Function: p.Function, File: p.File, Line: p.Line}}}
			if !p.NoOffset {
				chain[0].Place, note = inspect.Place{Kernel: p.Function, Offset: p.Offset}, cmp.Or(note, why)
			}
		} else if frames != nil { // those have the calls that are inlined here
			chain = chain[slices.IndexFunc(chain, func(f inspect.FrameDetail) bool { return isFrame(f, stack[0]) }):]
		}
		frames, stack = append(frames, chain...), stack[max(used, 1):]
	}
	return frames, note
}

// findPlace returns the inline chain at the first of some places, and how many of them
// that stands for. The report names an inlined function with an offset in the function
// that holds it, and then the functions that it is inlined in.
func (c *Crash) findPlace(stack []crash.NamedPlace) (chain []inspect.FrameDetail, used int, why string) {
	if c.options.Program == nil || stack[0].NoOffset {
		return nil, 0, "Give the program or its cubin before the log, for source lines and inlined calls."
	}
	p := stack[0]
	holders := []string{p.Within}
	if p.Within == "" {
		holders = nil
		for _, outer := range stack {
			holders = append(holders, outer.Function)
		}
	}
	var matchers []func(string) bool
	for _, name := range holders {
		matchers = append(matchers, cxxname.Matcher(name, inspect.Demangle))
	}
	isHolder := func(symbol string) bool {
		return slices.ContainsFunc(matchers, func(matches func(string) bool) bool { return matches(symbol) })
	}
	found := chainsAt(c.programs(isHolder), p, func(*inspect.File) []string { return holders })
	// A race is reported without the functions that its places are inlined in, so any kernel may hold them.
	if found == nil && p.Role != "" {
		found = chainsAt(c.programs(func(string) bool { return true }), p, func(file *inspect.File) (names []string) {
			for _, k := range file.Kernels() {
				names = append(names, k.Name)
			}
			return names
		})
	}
	switch {
	case len(found) == 0:
		return nil, 0, fmt.Sprintf("The given file has no %.200s+%#x, so it may not be the program that ran.", p.Function, p.Offset)
	case len(found) > 1:
		return nil, 0, fmt.Sprintf("Several functions or images of the given file may hold %.200s+%#x. "+
			"If it has several architectures, choose one with --arch.", p.Function, p.Offset)
	}
	chain = found[0]
	for used < len(stack) && slices.ContainsFunc(chain[min(used, len(chain)):], func(f inspect.FrameDetail) bool { return isFrame(f, stack[used]) }) {
		used++
	}
	return chain, used, ""
}

// chainsAt returns the different inline chains that agree with a place, at its offset in some functions of each file.
func chainsAt(files []*inspect.File, p crash.NamedPlace, functions func(*inspect.File) []string) (chains [][]inspect.FrameDetail) {
	for _, file := range files {
		for _, function := range functions(file) {
			at, err := file.In(function, p.Offset)
			if err != nil {
				continue
			}
			chain := file.AppendFrameDetails(nil, at)
			isSame := func(other []inspect.FrameDetail) bool {
				return slices.EqualFunc(chain, other, func(a, b inspect.FrameDetail) bool { return a.Frame == b.Frame })
			}
			if slices.ContainsFunc(chain, func(f inspect.FrameDetail) bool { return isFrame(f, p) }) && !slices.ContainsFunc(chains, isSame) {
				chains = append(chains, chain)
			}
		}
	}
	return chains
}

func isFrame(f inspect.FrameDetail, p crash.NamedPlace) bool {
	return (f.Function == p.Function || cxxname.Same(f.Demangled(), inspect.Demangle(p.Function))) && (p.Line == 0 || f.Line == 0 || f.Line == p.Line)
}

func (r *Report) reportedLines() (lines []string) {
	e := r.reported.Errors[0]
	if e.Thread != nil {
		lines = append(lines, fmt.Sprintf("by thread %v of block %v", e.Thread, e.Block))
	}
	for i, role := range r.reported.Roles {
		if role != "" {
			frames := details(append([]inspect.Evaluation{r.Evaluation}, r.Others...)[i].Frames)
			lines = append(lines, role+r.names.chain(frames, true, false))
		}
	}
	return append(lines, e.Details...)
}

// processes lists the labels of the processes that have the report's waves or errors, if they share a log.
func (r *Report) processes() (labels []string) {
	for _, w := range r.group {
		labels = append(labels, w.Process)
	}
	if r.reported != nil {
		for _, e := range r.reported.Errors {
			labels = append(labels, e.Process)
		}
	}
	listed := map[string]bool{"": true}
	return slices.DeleteFunc(labels, func(label string) bool {
		again := listed[label]
		listed[label] = true
		return again
	})
}

func (r *Report) processNames() (names []string) {
	for _, label := range r.processes() {
		names = append(names, crash.ProcessName(label))
	}
	return names
}
