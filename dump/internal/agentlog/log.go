// Package agentlog reads a job's log: the waves that ROCr's debug agent printed, the
// errors that compute-sanitizer reported, and the lines with which drivers report a fault.
package agentlog

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dwarfgen/dwarfgen/dump/internal/amdcode"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/lazy"
	"github.com/dwarfgen/dwarfgen/internal/limit"
	"github.com/dwarfgen/dwarfgen/target"
)

// Limits on a log. The agent prints up to 700 KiB for a wave.
const (
	maxLogBytes   = 16 << 30
	maxLineBytes  = 256 << 20 // so that endless input which is no text is refused soon
	partBytes     = 64 << 10  // a longer line is read in parts
	maxLoggedData = 1 << 28   // words of registers and LDS, in all waves together
	maxLabelBytes = 1 << 10
	linesAhead    = 256 // that show which numbers of a prefix count on
	maxNotes      = 8   // that quote a fault line, or a wave's unknown reason
)

// reader reads one log. Any line may have a prefix, and lines of other programs
// and of other ranks may lie between.
type reader struct {
	dump     *crash.Dump
	line     int
	previous string // the line before this one
	words    int    // held by all waves and errors

	queue     []string // the lines after this one
	numbers   []int    // of those lines
	isUnended bool     // the file has been read, and its last line has no end

	waves     latest[wave]
	processes map[string]*amdcode.Process
	objects   map[amdcode.Object]bool
	names     map[string]string

	reports    latest[report]
	errors     []*report
	lastReport *report  // of any process
	hasBanner  bool     // the log has the start of a run of compute-sanitizer, and so is no excerpt
	hostErrors []string // its first lines on calls that failed

	faults []*faultLines // the vendors that have reported one
	pages  []loggedPage
}

var (
	waveLine      = lazy.Regexp(`wave_(\d+):\s+pc=0x([[:xdigit:]]{1,16})\s+\(`)
	entryPart     = lazy.Regexp(`kernel_code_entry=0x([[:xdigit:]]{1,16})\s+<(.*)>(?:,\s+kernargs=|\)(?:\s+\(|\s*$))`)
	argumentsPart = lazy.Regexp(`, kernargs=0x([[:xdigit:]]{1,16})\)`)
	reasonPart    = lazy.Regexp(`\((?:stopped,\s+reason:\s+([\w|]+)\)|running\))`)
	oldWaveLine   = lazy.Regexp(`(\d+) wavefront\(s\) found in (?:[\w ]+ )?@PC: 0x([[:xdigit:]]{16})`)

	laneLine        = lazy.Regexp(`(?:ACC )?Lane 0x([[:xdigit:]]{1,2})\b`)
	functionLine    = lazy.Regexp(`Disassembly(?: for function (.*))?:`)
	objectLine      = lazy.Regexp(`code object:\s+((?:file|memory)://\S*)`)
	loadedLine      = lazy.Regexp(`loaded at:\s+\[0x([[:xdigit:]]{1,16})-0x([[:xdigit:]]{1,16})\]`)
	instructionLine = lazy.Regexp(`(?:=>\s+)?0x([[:xdigit:]]{1,16})(?:\s+<([+-]\d+)>)?:\s+([a-z]+_\w+)(?:\s+(\w+))?`)
	sourceLine      = lazy.Regexp(`^([1-9]\d{0,6}) `)
	offsetLine      = lazy.Regexp(`PC offset: ([[:xdigit:]]{1,16})\b`)
)

var errTooLarge = fmt.Errorf("%w: a log may have %d GiB, with lines of %d MiB, %d waves or errors, %d code objects, and %d MiB of registers and LDS",
	limit.Err, maxLogBytes>>30, maxLineBytes>>20, amdcode.MaxWaves, amdcode.MaxObjects, maxLoggedData>>18)

// Read adds the waves of a log to d. The size of its file is 0 if not known.
func Read(d *crash.Dump, r io.Reader, size int64, progress func(task string)) error {
	if size > maxLogBytes {
		return errTooLarge
	}
	l := &reader{dump: d, processes: map[string]*amdcode.Process{}, objects: map[amdcode.Object]bool{}, names: map[string]string{}}
	ahead := func() []string { return l.queue }
	l.waves, l.reports = newLatest[wave](ahead), newLatest[report](ahead)
	counted := &crash.CountingReader{Reader: r}
	lines := bufio.NewReaderSize(transform.NewReader(counted, textunicode.BOMOverride(transform.Nop)), partBytes)
	var err error
	lineBytes := 0
	for number := 1; err == nil; {
		var line []byte
		line, err = lines.ReadSlice('\n')
		// A bare CR ends a line too, as after a progress bar.
		for part := range bytes.SplitSeq(line, []byte{'\r'}) {
			l.readLine(string(part), number)
		}
		l.isUnended = len(line) > 0 && err != nil && !bytes.ContainsAny(line[len(line)-1:], "\r\"}")
		if errors.Is(err, bufio.ErrBufferFull) {
			err = nil
			lineBytes += len(line)
		} else {
			number++
		}
		if len(line) < partBytes || bytes.IndexByte(line, '\r') >= 0 {
			lineBytes = 0
		}
		if number%(1<<14) == 0 {
			progress("reading the log")
		}
		if counted.Count > maxLogBytes || lineBytes > maxLineBytes || l.words > maxLoggedData ||
			len(d.Waves) > amdcode.MaxWaves || len(l.objects) > amdcode.MaxObjects || len(l.errors) > maxReportedErrors {
			return errTooLarge
		}
	}
	l.readQueue(0)
	return l.finish(err)
}

// finish takes the error that ended the reading.
func (l *reader) finish(end error) error {
	d := l.dump
	empty := len(d.Waves) == 0 && len(l.errors) == 0
	for _, text := range l.hostErrors {
		if empty {
			l.readFault(&logLine{text: text})
		}
	}
	switch cut := !errors.Is(end, io.EOF); {
	case empty && l.faults == nil && cut:
		return end
	case empty && l.faults == nil:
		return fmt.Errorf("%w: it is no core file, and has no wave from ROCr's debug agent, "+
			"no error in a kernel from compute-sanitizer and no line that reports a GPU's fault", crash.ErrNotDump)
	case cut:
		d.Note("Reading stopped at line %d: %v.", l.line, end)
	}
	for _, vendor := range l.faults {
		if empty {
			d.Note("%s", vendor.advice)
		}
	}
	if len(d.Waves) > 0 && len(l.errors) > 0 {
		d.Note("The log also has %d errors from compute-sanitizer. Explain those lines on their own.", len(l.errors))
	}
	isShared := slices.ContainsFunc(l.errors, func(r *report) bool { return l.reports.process(r.label) != l.reports.process(l.errors[0].label) })
	for _, r := range l.errors {
		if isShared {
			r.Process = l.reports.process(r.label)
		}
		d.Errors = append(d.Errors, &r.ReportedError)
	}
	l.findCode()
	return nil
}

// findCode sorts the waves into processes, and gives each its code and its wait.
func (l *reader) findCode() {
	waves := make([]*wave, len(l.dump.Waves))
	for i, added := range l.dump.Waves {
		w := added.State.(*wave)
		waves[i] = w
		w.finish()
		w.Process = l.waves.process(w.label)
		if l.processes[w.Process] == nil {
			l.processes[w.Process] = amdcode.NewProcess(l.dump, nil)
		}
		if w.object != nil {
			l.processes[w.Process].Add(*w.object)
		}
	}
	for _, w := range waves {
		l.processes[w.Process].Bind(w.Wave, w.object, w.listing)
	}
	for _, w := range waves {
		w.wait = cmp.Or(l.processes[w.Process].WaitOf(w.Wave), w.listedBarrier())
		w.wait.Set(w.Wave)
		if len(l.processes) == 1 {
			w.Process = ""
		}
	}
}

// readLine queues the lines in a line of the file, and reads those that have enough after them.
func (l *reader) readLine(line string, number int) {
	label, message := unwrap(line)
	for text := range strings.Lines(message) {
		l.queue, l.numbers = append(l.queue, label[:min(len(label), maxLabelBytes)]+text), append(l.numbers, number)
		l.readQueue(linesAhead)
	}
}

func (l *reader) readQueue(keep int) {
	for len(l.queue) > keep {
		text := l.queue[0]
		l.line, l.queue, l.numbers = l.numbers[0], l.queue[1:], l.numbers[1:]
		l.read(text)
		l.previous = text
	}
}

// endsInNumber matches a line whose last address or line number may lack digits.
var endsInNumber = lazy.Regexp(`(?:0x[[:xdigit:]]*|:\d+)$`)

// mayBeCut reports whether the file ends inside a number of the line that is being read.
func (l *reader) mayBeCut(text string) bool {
	return l.isUnended && len(l.queue) == 0 && endsInNumber().MatchString(text)
}

func (l *reader) read(text string) {
	line := &logLine{text: text}
	switch {
	case line.has("pc=0x", waveLine):
		l.readHeader(line)
	case line.has("@PC: ", oldWaveLine):
		w := l.begin(line, "the first of "+line.groups[1]+" waves")
		w.Lanes, w.old = 64, true
	case l.readSanitizer(text):
	case len(l.dump.Waves) > 0 && (l.readValues(text) || l.readListing(line)):
	default:
		l.readFault(line)
	}
}

// begin adds the wave of a line whose second group is the PC.
func (l *reader) begin(line *logLine, name string) *wave {
	w := &wave{reader: l, registers: map[string]*words{}}
	w.Wave = crash.NewWave(fmt.Sprintf("%s, at line %d", name, l.line), analysis{wave: w}, inspect.Stopped{Target: target.AMDGPU, State: w})
	w.PC = line.hex(2)
	w.label = l.waves.begin(line.prefix, w)
	l.words += len(line.text)
	l.dump.Add(w.Wave)
	return w
}

func (l *reader) readHeader(line *logLine) {
	w := l.begin(line, "wave_"+line.groups[1])
	if line.has("entry=", entryPart) {
		w.Kernel = crash.Function{Address: line.hex(1), Name: l.keep(line.groups[2])}
	}
	if line.has("kernargs=", argumentsPart) {
		w.argumentsAt = line.hex(1)
	}
	switch {
	case !line.has("(", reasonPart):
		w.note("The line that gives this wave's reason is cut short.")
	case line.groups[1] == "":
		w.note("%s", amdcode.NoteNotStopped)
	default:
		for name := range strings.SplitSeq(line.groups[1], "|") {
			cause := target.Cause(arch.Ref(target.AMDGPU).Spec().Evaluation.CauseNamed(cmp.Or(formerReasons[name], name)))
			w.Causes |= cause
			if cause == 0 && len(w.Notes) < maxNotes {
				w.note("The debug agent also gives the reason %.40s.", name)
			}
		}
	}
}

// formerReasons are the names that older agents print.
var formerReasons = map[string]string{"XNACK_ERROR": "MEMORY_VIOLATION", "APERTURE_VIOLATION": "ADDRESS_ERROR"}

// keep returns a name that the waves which have it share.
func (l *reader) keep(name string) string {
	kept, known := l.names[name]
	if !known {
		kept = strings.Clone(name)
		l.names[kept] = kept
		l.words += len(name)
	}
	return kept
}

// readListing reads the lines that say where a wave's code is.
func (l *reader) readListing(line *logLine) bool {
	var w *wave
	is := func(hint string, pattern func() *regexp.Regexp) bool {
		if line.has(hint, pattern) {
			w = l.waves.of(line.prefix)
		}
		return w != nil
	}
	switch {
	case is("Disassembly", functionLine):
		w.function = l.keep(line.groups[1])
	case is("code object:", objectLine):
		w.uri = l.keep(line.groups[1])
	case is("loaded at:", loadedLine):
		w.object = &amdcode.Object{Bias: line.hex(1), Size: line.hex(2) - line.hex(1), URI: w.uri}
		l.objects[*w.object] = true
	case is("PC offset", offsetLine):
		w.object = &amdcode.Object{Bias: w.PC - line.hex(1)}
		l.objects[*w.object] = true
	case is("Lane 0x", laneLine):
		w.lane = int(line.hex(1))
	case is("0x", instructionLine):
		address := line.hex(1)
		w.readInstruction(address, line.groups[3], line.groups[4])
		if offset, err := strconv.ParseInt(line.groups[2], 10, 64); err == nil && address == w.PC && w.function != "" {
			w.Function = crash.Function{Address: address - uint64(offset), Name: w.function}
		}
		l.list(w, line)
	}
	return w != nil
}

// list keeps an instruction of a wave's listing, with the source line that is printed just before it.
func (l *reader) list(w *wave, line *logLine) {
	const mostListed, longestInstruction, listedWords = 32, 20, 10
	if len(w.listing) == mostListed {
		return
	}
	in := amdcode.Listed{Address: line.hex(1), Mnemonic: l.keep(line.groups[3])}
	if source, found := strings.CutPrefix(l.previous, strings.TrimRight(line.prefix, " ")); found {
		if match := sourceLine().FindStringSubmatch(strings.TrimPrefix(source, " ")); match != nil {
			in.Line, _ = strconv.Atoi(match[1])
		}
	}
	if last := len(w.listing) - 1; last >= 0 && in.Address-w.listing[last].Address <= longestInstruction {
		w.listing[last].Bytes = int(in.Address - w.listing[last].Address)
	}
	w.listing = append(w.listing, in)
	l.words += listedWords
}
