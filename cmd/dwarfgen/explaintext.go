package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/inspect"
)

func printExplanation(w io.Writer, x *inspect.Explanation) {
	line := func(format string, args ...any) { fmt.Fprintln(w, printable(fmt.Sprintf(format, args...))) }
	line("%s", headline(x))
	line("%s", whereabouts(x))
	for _, note := range x.Notes {
		line("note: %s", note)
	}
	printVariables := func(variables []inspect.Variable) {
		for _, v := range variables {
			for _, text := range variableLines(v, x.Lanes) {
				line("    %s", text)
			}
		}
	}
	for i, frame := range x.Frames {
		line("")
		line("#%d %s (%s)", i, cmp.Or(frame.Function, "??"), sourcePosition(frame.Frame))
		printVariables(frame.Variables)
	}
	if len(x.Globals) > 0 {
		line("")
		line("globals")
		printVariables(x.Globals)
	}
}

// headline is the cause and the inline chain in one sentence.
func headline(x *inspect.Explanation) string {
	text := cmp.Or(x.Causes.String(), "stopped")
	if x.TrapID != 0 {
		text += fmt.Sprintf(" (trap id %d)", x.TrapID)
	}
	for i, frame := range x.Frames {
		function := cmp.Or(frame.Function, "??")
		if i > 0 {
			text += ", inlined in " + function
			continue
		}
		if text += " in " + function; frame.Line != 0 {
			text += fmt.Sprintf(", %s:%d", frame.File[strings.LastIndexAny(frame.File, `/\`)+1:], frame.Line)
		}
	}
	return text
}

func whereabouts(x *inspect.Explanation) string {
	text := fmt.Sprintf("pc %#x", x.PC)
	if x.Place.Kernel != "" {
		text += fmt.Sprintf(" (%s)", x.Place)
	}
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

func sourcePosition(frame inspect.Frame) string {
	text := fmt.Sprintf("%s:%d", cmp.Or(frame.File, "??"), frame.Line)
	if frame.Column != 0 {
		text += ":" + strconv.Itoa(frame.Column)
	}
	return text
}

// laneRuns spells lanes as "lanes 0-7, 9".
func laneRuns(lanes []int) string {
	if len(lanes) == 1 {
		return fmt.Sprintf("lane %d", lanes[0])
	}
	var runs []string
	for len(lanes) > 0 {
		n := 1
		for n < len(lanes) && lanes[n] == lanes[0]+n {
			n++
		}
		run := strconv.Itoa(lanes[0])
		if n > 1 {
			run += "-" + strconv.Itoa(lanes[n-1])
		}
		runs, lanes = append(runs, run), lanes[n:]
	}
	return "lanes " + strings.Join(runs, ", ")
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
	if reason := whyUnavailable(v.Values); reason != "" {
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

// whyUnavailable returns the reason of the first value or part that is unavailable, or "".
func whyUnavailable(values []inspect.Value) string {
	for _, v := range values {
		if errors.Is(v.Err, inspect.ErrUnavailable) {
			return strings.TrimPrefix(v.Err.Error(), inspect.ErrUnavailable.Error()+": ")
		}
		if reason := whyUnavailable(v.Parts); reason != "" {
			return reason
		}
	}
	return ""
}
