package dump

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/target"
)

// Limits on a log. The agent prints up to 700 KiB for a wave.
const (
	maxLogBytes   = 16 << 30
	maxLineBytes  = 64 << 10 // a longer line is read in parts
	maxLoggedData = 1 << 28  // words of registers and LDS, in all waves together
	maxNotes      = 8        // that quote a fault line, or a wave's unknown reason
)

// agentLog reads the text of ROCr's debug agent out of a log. Any line may have
// a prefix, and lines of other programs and of other ranks may lie between.
type agentLog struct {
	dump  *Dump
	line  int
	words int // held by all waves

	// The wave that each source of lines is printing, by its prefix without the
	// times; and the last that was begun, by its prefix without any numbers.
	bySource, byShape map[string]*loggedWave

	objects   map[amdCodeObject]bool
	functions map[amdFunction]bool
	faults    int // lines that report one
}

var (
	colourCode = regexp.MustCompile("\x1b\\[[0-9;?]*[ -/]*[@-~]")
	timeStamp  = regexp.MustCompile(`\d{4}[-/]\d\d[-/]\d\d|\d\d:\d\d:\d\d(?:[.,]\d+)?|\d+\.\d+`)

	waveLine    = regexp.MustCompile(`wave_(\d+):\s+pc=0x([[:xdigit:]]{1,16})\s+\(`)
	entryPart   = regexp.MustCompile(`kernel_code_entry=0x([[:xdigit:]]{1,16})\s+<(.*)>(?:,\s+kernargs=|\)(?:\s+\(|\s*$))`)
	reasonPart  = regexp.MustCompile(`\((?:stopped,\s+reason:\s+([\w|]+)\)|running\))`)
	oldWaveLine = regexp.MustCompile(`(\d+) wavefront\(s\) found in (?:[\w ]+ )?@PC: 0x([[:xdigit:]]{16})`)

	laneLine        = regexp.MustCompile(`(?:ACC )?Lane 0x([[:xdigit:]]{1,2})\b`)
	functionLine    = regexp.MustCompile(`Disassembly(?: for function (.*))?:`)
	objectLine      = regexp.MustCompile(`code object:\s+((?:file|memory)://\S*)`)
	loadedLine      = regexp.MustCompile(`loaded at:\s+\[0x([[:xdigit:]]{1,16})-0x([[:xdigit:]]{1,16})\]`)
	instructionLine = regexp.MustCompile(`(?:=>\s+)?0x([[:xdigit:]]{1,16})(?:\s+<([+-]\d+)>)?:\s+([a-z]+_\w+)(?:\s+(\w+))?`)
	offsetLine      = regexp.MustCompile(`PC offset: ([[:xdigit:]]{1,16})\b`)

	// faultLine matches what ROCr, the runtimes above it, the agent and the kernel say of a fault.
	faultLine = regexp.MustCompile(`(?:[Mm]emory access fault (?:by|at) GPU|HW Exception by GPU|aborting with error ?: HSA_STATUS_` +
		`|Queue error (?:\(|state)|System event \(HSA_|Faulting page: |Address: 0x[[:xdigit:]]*xxx |GPU core dump ` +
		`|\[(?:gfx|mm)hub\d*\] [\w -]*page fault|in page starting at address |VM fault \(0x).*`)
	// faultWords has a part of each, since few lines are worth a regular expression.
	faultWords = []string{" GPU", "GPU core", "HSA_", "Queue error", "Faulting page", "xxx ", "page fault", "in page", "VM fault"}
)

const noteNoWaves = "The log reports a fault but holds no waves, and a fault line has no PC, so it leads to no source line. " +
	"To get a dump, run again with HSA_TOOLS_LIB=librocm-debug-agent.so.2 and HSA_ENABLE_DEBUG=1, and explain that log; " +
	"or run after `ulimit -c unlimited`, and explain the file gpucore.PID that ROCr writes."

func (d *Dump) readAgentText(r io.Reader) error {
	l := &agentLog{
		dump: d, bySource: map[string]*loggedWave{}, byShape: map[string]*loggedWave{},
		objects: map[amdCodeObject]bool{}, functions: map[amdFunction]bool{},
	}
	counted := &countingReader{Reader: r}
	lines := bufio.NewReaderSize(transform.NewReader(counted, textunicode.BOMOverride(transform.Nop)), maxLineBytes)
	var err error
	for l.line = 1; err == nil; {
		var line []byte
		line, err = lines.ReadSlice('\n')
		// A bare CR ends a line too, as after a progress bar.
		for part := range bytes.SplitSeq(line, []byte{'\r'}) {
			l.read(string(part))
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			err = nil
		} else if l.line++; l.line%(1<<14) == 0 {
			d.progress("reading the log", counted.done, 0)
		}
		if counted.done > maxLogBytes || l.words > maxLoggedData || len(d.Waves) > maxAMDWaves || len(l.objects) > maxAMDCodeObjects {
			return fmt.Errorf("%w: a log may have %d GiB, with %d waves, %d code objects, and %d MiB of registers and LDS",
				ErrLimit, maxLogBytes>>30, maxAMDWaves, maxAMDCodeObjects, maxLoggedData>>18)
		}
	}
	return l.finish(err)
}

// finish takes the error that ended the reading.
func (l *agentLog) finish(end error) error {
	d := l.dump
	switch cut := !errors.Is(end, io.EOF); {
	case len(d.Waves) == 0 && l.faults == 0 && cut:
		return end
	case len(d.Waves) == 0 && l.faults == 0:
		return fmt.Errorf("%w: it is no core file, and has neither a wave from ROCr's debug agent nor an AMD GPU's fault line", ErrNotDump)
	case cut:
		d.note("Reading stopped at line %d: %v.", l.line-1, end)
	}
	if len(d.Waves) == 0 {
		d.note("%s", noteNoWaves)
	}
	for _, w := range d.Waves {
		w.State.(*loggedWave).finish()
	}
	d.addCodeObjects(slices.SortedFunc(maps.Keys(l.objects), func(a, b amdCodeObject) int {
		return cmp.Or(cmp.Compare(b.uri, a.uri), cmp.Compare(a.bias, b.bias), cmp.Compare(a.size, b.size))
	}), l.functions, nil)
	return nil
}

// logLine is a line that a pattern may match.
type logLine struct {
	text   string
	prefix string   // what came before the match
	groups []string // from 1, as the pattern counts them
}

// has matches the line, if it holds a hint that every match has.
func (l *logLine) has(hint string, pattern *regexp.Regexp) bool {
	if !strings.Contains(l.text, hint) {
		return false
	}
	if l.groups = pattern.FindStringSubmatch(l.text); l.groups != nil {
		l.prefix, _, _ = strings.Cut(l.text, l.groups[0])
	}
	return l.groups != nil
}

// hex returns a group that has at most 16 digits.
func (l *logLine) hex(group int) uint64 {
	n, _ := strconv.ParseUint(l.groups[group], 16, 64)
	return n
}

func (l *agentLog) read(text string) {
	if strings.Contains(text, "\x1b") {
		text = colourCode.ReplaceAllString(text, "")
	}
	line := &logLine{text: text}
	switch {
	case line.has("pc=0x", waveLine):
		l.readHeader(line)
	case line.has("@PC: ", oldWaveLine):
		w := l.begin(line, "the first of "+line.groups[1]+" waves")
		w.Lanes, w.old = 64, true
	case len(l.dump.Waves) > 0 && (l.readValues(text) || l.readListing(line)):
	case slices.ContainsFunc(faultWords, func(word string) bool { return line.has(word, faultLine) }):
		if l.faults++; len(l.dump.Notes) < maxNotes {
			l.dump.note("The log says: %.300q", strings.Join(strings.Fields(line.groups[0]), " "))
		}
	}
}

// source returns what tells apart the ranks that share a log.
func source(prefix string) string {
	if strings.ContainsAny(prefix, "-/:.") {
		prefix = timeStamp.ReplaceAllString(prefix, "")
	}
	return strings.Join(strings.Fields(prefix), "")
}

// shape is for prefixes with a number that changes from line to line.
func shape(source string) string {
	return strings.Join(strings.FieldsFunc(source, unicode.IsDigit), "")
}

// waveOf returns the wave that a line with a prefix belongs to, or nil.
func (l *agentLog) waveOf(prefix string) *loggedWave {
	from := source(prefix)
	return cmp.Or(l.bySource[from], l.byShape[shape(from)])
}

// begin adds the wave of a line whose second group is the PC.
func (l *agentLog) begin(line *logLine, name string) *loggedWave {
	w := &loggedWave{registers: map[string]*loggedWords{}}
	w.Wave = &Wave{Name: fmt.Sprintf("%s, at line %d", name, l.line), Target: target.AMDGPU, State: w}
	w.Stop.PC = line.hex(2)
	from := source(line.prefix)
	l.bySource[from], l.byShape[shape(from)] = w, w
	l.words += len(from)
	l.dump.add(w.Wave)
	return w
}

func (l *agentLog) readHeader(line *logLine) {
	w := l.begin(line, "wave_"+line.groups[1])
	if line.has("entry=", entryPart) {
		l.addFunction(line.hex(1), line.groups[2])
	}
	switch {
	case !line.has("(", reasonPart):
		w.note("The line that gives this wave's reason is cut short.")
	case line.groups[1] == "":
		w.note("%s", noteNotStopped)
	default:
		for name := range strings.SplitSeq(line.groups[1], "|") {
			cause := target.Cause(arch.Ref(target.AMDGPU).Spec().Evaluation.CauseNamed(cmp.Or(formerReasons[name], name)))
			if w.Stop.Causes |= cause; cause == 0 && len(w.Notes) < maxNotes {
				w.note("The debug agent also gives the reason %.40s.", name)
			}
		}
	}
}

// formerReasons are the names that older agents print.
var formerReasons = map[string]string{"XNACK_ERROR": "MEMORY_VIOLATION", "APERTURE_VIOLATION": "ADDRESS_ERROR"}

func (l *agentLog) addFunction(address uint64, name string) {
	if f := (amdFunction{address, name}); !l.functions[f] {
		l.functions[f] = true
		l.words += len(name)
	}
}

// readListing reads the lines that say where a wave's code is.
func (l *agentLog) readListing(line *logLine) bool {
	var w *loggedWave
	is := func(hint string, pattern *regexp.Regexp) bool {
		if line.has(hint, pattern) {
			w = l.waveOf(line.prefix)
		}
		return w != nil
	}
	switch {
	case is("Disassembly", functionLine):
		w.function = line.groups[1]
	case is("code object:", objectLine):
		w.uri = line.groups[1]
	case is("loaded at:", loadedLine):
		object := amdCodeObject{bias: line.hex(1), size: line.hex(2) - line.hex(1), uri: w.uri}
		if w.mixed {
			object.uri = "" // it may be another process's
		}
		if !l.objects[object] {
			l.objects[object] = true
			l.words += len(object.uri)
		}
	case is("PC offset", offsetLine):
		l.objects[amdCodeObject{bias: w.Stop.PC - line.hex(1)}] = true
	case is("Lane 0x", laneLine):
		w.lane = int(line.hex(1))
	case is("0x", instructionLine):
		address := line.hex(1)
		w.readInstruction(address, line.groups[3], line.groups[4])
		if offset, err := strconv.ParseInt(line.groups[2], 10, 64); err == nil && address == w.Stop.PC && w.function != "" {
			l.addFunction(address-uint64(offset), w.function)
		}
	}
	return w != nil
}
