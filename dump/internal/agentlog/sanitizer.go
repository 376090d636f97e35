package agentlog

import (
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/cxxname"
	"github.com/dwarfgen/dwarfgen/internal/lazy"
)

// compute-sanitizer starts each of its lines with a mark. A line that is not
// indented after it begins a report, which is an error if it names a place in the code:
//
//	========= Invalid __global__ write of size 4 bytes
//	=========     at void put<int>(T1 *)+0x40 in put.h:7
//	=========     by thread (3,0,0) in block (0,0,0)
//	=========     Device Frame: fill(int *)+0x20 in fill.cu:12
//
// In older versions a place is "0x40 in put.h:7:put(int *)", and newer ones may give no offset.
const sanitizerMark = "========= "

const (
	maxReportedErrors = 1 << 18
	maxReportLines    = 256 // that are kept of one error
)

var (
	placePart    = lazy.Regexp(`^(.+)\+0x([[:xdigit:]]{1,16})(?: in (.+):(\d{1,9}))?(?: \[.*\])?$`)
	oldPlacePart = lazy.Regexp(`^0x([[:xdigit:]]{1,16}) in (?:(.+?):(\d{1,9}):)?(.+?)(?: \[\d+ hazards?\])?$`)
	oldFramePart = lazy.Regexp(`^(?:(.+?):(\d{1,9}):)?(.+) \[0x([[:xdigit:]]{1,16})\]$`)
	linePart     = lazy.Regexp(`^(.+) in (.+):(\d{1,9})(?: \[.*\])?$`)
	// oldestFramePart matches cuda-memcheck's, whose offsets count in another way.
	oldestFramePart = lazy.Regexp(`^(?:(.+?):(\d{1,9}):)?(.+?) \(.+ : 0x[[:xdigit:]]+\)$`)

	// accessPart matches the line of one side of a race.
	accessPart = lazy.Regexp(`^(.*?)(?:\b(?:between|and) )?((?:Read|Write) (?:access|Thread \(\d+, ?\d+, ?\d+\))) at (.*)`)
	hazardPart = lazy.Regexp(`at __\w+__ 0x\w+ in block \((\d+), ?(\d+), ?(\d+)\)`)
	threadPart = lazy.Regexp(`^by thread \((\d+),(\d+),(\d+)\) in block \((\d+),(\d+),(\d+)\)`)
)

// report is the report that compute-sanitizer is printing.
type report struct {
	crash.ReportedError
	label label
	lines int
}

// readSanitizer reads a line if it has compute-sanitizer's mark.
func (l *reader) readSanitizer(line string) bool {
	prefix, text, found := strings.Cut(line, sanitizerMark)
	if !found || strings.HasSuffix(prefix, "=") { // a ruler is longer
		return false
	}
	text = strings.TrimSpace(text)
	l.hasBanner = l.hasBanner || text == "COMPUTE-SANITIZER"
	if text == "" || l.hasBanner && l.mayBeCut(line) {
		return true
	}
	if strings.HasPrefix(text, "Program hit ") && len(l.hostErrors) < maxNotes {
		l.hostErrors = append(l.hostErrors, text)
	}
	race := accessPart().FindStringSubmatch(text)
	var r *report
	if !beginsReport(text) {
		// The program may have left a line unended, which then seems part of the title's label.
		last := l.lastReport
		if last != nil && last.lines == 0 && last.label.extends(l.reports.labelOf(prefix)) {
			last.label = l.reports.begin(prefix, last)
		}
		r = l.reports.of(prefix)
		if r == nil { // the log lacks its first line
			return true
		}
	} else {
		r = &report{ReportedError: crash.ReportedError{Title: text, Line: l.line}}
		r.label, l.lastReport = l.reports.begin(prefix, r), r
		l.words += len(line)
		hazard := hazardPart().FindStringSubmatch(text)
		if hazard != nil {
			r.Block, r.Details = indexOf(hazard[1:]), []string{hazard[0]}
		}
		if race == nil {
			return true
		}
		r.Title = strings.TrimSpace(race[1])
	}
	r.lines++
	if r.lines > maxReportLines {
		return true
	}
	if race != nil {
		l.addPlace(r, race[2], race[3], true)
	} else if place, found := strings.CutPrefix(text, "at "); found {
		l.addPlace(r, "", place, true)
	} else if place, found := strings.CutPrefix(text, "Device Frame:"); found {
		l.addPlace(r, "", strings.TrimSpace(place), false)
	} else if match := threadPart().FindStringSubmatch(text); match != nil {
		r.Thread, r.Block = indexOf(match[1:4]), indexOf(match[4:7])
	} else if r.Stacks != nil && !strings.HasPrefix(text, "Host Frame:") && !strings.HasPrefix(text, "Saved host backtrace") {
		r.Details = append(r.Details, strings.Clone(text))
		l.words += len(text)
	}
	return true
}

// beginsReport goes by the words, since the indentation is lost where a report is pasted.
func beginsReport(text string) bool {
	for _, start := range []string{
		"at ", "by thread ", "and ", "Device Frame:", "Host Frame:", "Saved host", "Address ", "Access ", "Barrier is ",
		"Read Thread ", "Write Thread ", "Current Value",
	} {
		if strings.HasPrefix(text, start) {
			return false
		}
	}
	return true
}

func (l *reader) addPlace(r *report, role, text string, beginsStack bool) {
	var function, offset, file, line string
	if m := placePart().FindStringSubmatch(text); m != nil {
		function, offset, file, line = m[1], m[2], m[3], m[4]
	} else if m := oldPlacePart().FindStringSubmatch(text); m != nil {
		function, offset, file, line = m[4], m[1], m[2], m[3]
	} else if m := oldFramePart().FindStringSubmatch(text); m != nil {
		function, offset, file, line = m[3], m[4], m[1], m[2]
	} else if m := oldestFramePart().FindStringSubmatch(text); m != nil {
		function, file, line = m[3], m[1], m[2]
	} else if m := linePart().FindStringSubmatch(text); m != nil {
		function, file, line = m[1], m[2], m[3]
	} else {
		return
	}
	place := crash.NamedPlace{Role: role, File: file, NoOffset: offset == ""}
	place.Within, place.Function, _ = cxxname.CutClone(function)
	place.Offset, _ = strconv.ParseUint(offset, 16, 64)
	place.Line, _ = strconv.Atoi(line)
	l.words += len(text)
	switch last := len(r.Stacks) - 1; {
	case beginsStack:
		r.Stacks = append(r.Stacks, []crash.NamedPlace{place})
		if last < 0 {
			l.errors = append(l.errors, r)
		}
	case last >= 0 && place.NoOffset && len(r.Stacks[last]) == 1 && r.Stacks[last][0].Function == place.Function && r.Stacks[last][0].Line == place.Line:
		// cuda-memcheck repeats the place as the first frame.
	case last >= 0:
		r.Stacks[last] = append(r.Stacks[last], place)
	}
}

func indexOf(numbers []string) *crash.Index {
	var index crash.Index
	for i, text := range numbers {
		n, _ := strconv.ParseUint(text, 10, 32)
		index[i] = uint32(n)
	}
	return &index
}
