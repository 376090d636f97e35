// Package agentlog reads the text of ROCr's debug agent out of a job's log.
package agentlog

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

	"github.com/dwarfgen/dwarfgen/dump/internal/amdcode"
	"github.com/dwarfgen/dwarfgen/dump/internal/crash"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/limit"
	"github.com/dwarfgen/dwarfgen/target"
)

// Limits on a log. The agent prints up to 700 KiB for a wave.
const (
	maxLogBytes   = 16 << 30
	maxLineBytes  = 256 << 20 // so that endless input which is no text is refused soon
	partBytes     = 64 << 10  // a longer line is read in parts
	maxLoggedData = 1 << 28   // words of registers and LDS, in all waves together
	maxNotes      = 8         // that quote a fault line, or a wave's unknown reason
)

// reader reads one log. Any line may have
// a prefix, and lines of other programs and of other ranks may lie between.
type reader struct {
	dump  *crash.Dump
	line  int
	words int // held by all waves

	// The wave that each source of lines is printing, by its prefix without the
	// times; and the last that was begun, by its prefix without any numbers.
	bySource, byShape map[string]*wave

	objects   map[amdcode.Object]bool
	functions map[amdcode.Function]bool
	modules   crash.Modules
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

var errTooLarge = fmt.Errorf("%w: a log may have %d GiB, with lines of %d MiB, %d waves, %d code objects, and %d MiB of registers and LDS",
	limit.Err, maxLogBytes>>30, maxLineBytes>>20, amdcode.MaxWaves, amdcode.MaxObjects, maxLoggedData>>18)

// Read adds the waves of a log to d. The size of its file is 0 if not known.
func Read(d *crash.Dump, r io.Reader, size int64, progress func(task string)) error {
	if size > maxLogBytes {
		return errTooLarge
	}
	l := &reader{
		dump: d, bySource: map[string]*wave{}, byShape: map[string]*wave{},
		objects: map[amdcode.Object]bool{}, functions: map[amdcode.Function]bool{},
	}
	counted := &crash.CountingReader{Reader: r}
	lines := bufio.NewReaderSize(transform.NewReader(counted, textunicode.BOMOverride(transform.Nop)), partBytes)
	var err error
	lineBytes := 0
	for l.line = 1; err == nil; {
		var line []byte
		line, err = lines.ReadSlice('\n')
		// A bare CR ends a line too, as after a progress bar.
		for part := range bytes.SplitSeq(line, []byte{'\r'}) {
			l.read(string(part))
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			err = nil
			lineBytes += len(line)
		} else {
			l.line++
		}
		if len(line) < partBytes || bytes.IndexByte(line, '\r') >= 0 {
			lineBytes = 0
		}
		if l.line%(1<<14) == 0 {
			progress("reading the log")
		}
		if counted.Count > maxLogBytes || lineBytes > maxLineBytes || l.words > maxLoggedData ||
			len(d.Waves) > amdcode.MaxWaves || len(l.objects) > amdcode.MaxObjects {
			return errTooLarge
		}
	}
	return l.finish(err)
}

// finish takes the error that ended the reading.
func (l *reader) finish(end error) error {
	d := l.dump
	switch cut := !errors.Is(end, io.EOF); {
	case len(d.Waves) == 0 && l.faults == 0 && cut:
		return end
	case len(d.Waves) == 0 && l.faults == 0:
		return fmt.Errorf("%w: it is no core file, and has neither a wave from ROCr's debug agent nor an AMD GPU's fault line", crash.ErrNotDump)
	case cut:
		d.Note("Reading stopped at line %d: %v.", l.line-1, end)
	}
	if len(d.Waves) == 0 {
		d.Note("%s", noteNoWaves)
	}
	for _, w := range d.Waves {
		w.State.(*wave).finish()
	}
	l.modules = amdcode.Modules(d, d.Waves, slices.Collect(maps.Keys(l.objects)), l.functions, nil)
	return nil
}

// logLine is a line that a pattern may match.
type logLine struct {
	text   string
	prefix string   // what came before the match
	groups []string // from 1, as the pattern counts them
}

// has matches the line against a pattern. The hint is text that every match
// contains, which is quicker to look for.
func (l *logLine) has(hint string, pattern *regexp.Regexp) bool {
	if !strings.Contains(l.text, hint) {
		return false
	}
	l.groups = pattern.FindStringSubmatch(l.text)
	if l.groups != nil {
		l.prefix, _, _ = strings.Cut(l.text, l.groups[0])
	}
	return l.groups != nil
}

// hex returns a group that has at most 16 digits.
func (l *logLine) hex(group int) uint64 {
	n, _ := strconv.ParseUint(l.groups[group], 16, 64)
	return n
}

func (l *reader) read(text string) {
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
		l.faults++
		if len(l.dump.Notes) < maxNotes {
			l.dump.Note("The log says: %.300q", strings.Join(strings.Fields(line.groups[0]), " "))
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

// shape is a source without its digits. It matches prefixes that have a counter, such as a line number.
func shape(source string) string {
	return strings.Join(strings.FieldsFunc(source, unicode.IsDigit), "")
}

// waveOf returns the wave that a line with a prefix belongs to, or nil.
func (l *reader) waveOf(prefix string) *wave {
	from := source(prefix)
	return cmp.Or(l.bySource[from], l.byShape[shape(from)])
}

// begin adds the wave of a line whose second group is the PC.
func (l *reader) begin(line *logLine, name string) *wave {
	w := &wave{registers: map[string]*words{}}
	w.Wave = crash.NewWave(fmt.Sprintf("%s, at line %d", name, l.line), inspect.Stopped{Target: target.AMDGPU, State: w, Code: l.modules.CodeAt})
	w.Stop.PC = line.hex(2)
	from := source(line.prefix)
	l.bySource[from], l.byShape[shape(from)] = w, w
	l.words += len(from)
	l.dump.Add(w.Wave)
	return w
}

func (l *reader) readHeader(line *logLine) {
	w := l.begin(line, "wave_"+line.groups[1])
	if line.has("entry=", entryPart) {
		l.addFunction(line.hex(1), line.groups[2])
	}
	switch {
	case !line.has("(", reasonPart):
		w.note("The line that gives this wave's reason is cut short.")
	case line.groups[1] == "":
		w.note("%s", amdcode.NoteNotStopped)
	default:
		for name := range strings.SplitSeq(line.groups[1], "|") {
			cause := target.Cause(arch.Ref(target.AMDGPU).Spec().Evaluation.CauseNamed(cmp.Or(formerReasons[name], name)))
			w.Stop.Causes |= cause
			if cause == 0 && len(w.Notes) < maxNotes {
				w.note("The debug agent also gives the reason %.40s.", name)
			}
		}
	}
}

// formerReasons are the names that older agents print.
var formerReasons = map[string]string{"XNACK_ERROR": "MEMORY_VIOLATION", "APERTURE_VIOLATION": "ADDRESS_ERROR"}

func (l *reader) addFunction(address uint64, name string) {
	if f := (amdcode.Function{Address: address, Name: name}); !l.functions[f] {
		l.functions[f] = true
		l.words += len(name)
	}
}

// readListing reads the lines that say where a wave's code is.
func (l *reader) readListing(line *logLine) bool {
	var w *wave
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
		object := amdcode.Object{Bias: line.hex(1), Size: line.hex(2) - line.hex(1), URI: w.uri}
		if w.mixed {
			object.URI = "" // it may be another process's
		}
		if !l.objects[object] {
			l.objects[object] = true
			l.words += len(object.URI)
		}
	case is("PC offset", offsetLine):
		l.objects[amdcode.Object{Bias: w.Stop.PC - line.hex(1)}] = true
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
