package dap

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	protocol "github.com/google/go-dap"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/description"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

// toyDescription has no call frames, so its stacks cannot be unwound. All of
// line 11 is an inlined call, and line 12 makes a real one. examples/mgpusim tests real code.
const toyDescription = `{
	"version": 1, "target": "amdgpu", "processor": "gfx942", "directory": "/build",
	"files": {"k.c": {"text": "the source"}},
	"types": {"int": {"kind": "signed", "size": 4}, "big": {"kind": "array", "of": "int", "count": 2500000}},
	"kernels": [{
		"name": "k", "file": "k.c", "line": 9, "code": {"hex": "%[1]s"}, "lanes": 64, "address": "0x1000",
		"scopes": {"c": {"inlined": "twice", "line": 1, "call": {"line": 11}}},
		"lines": [
			{"offset": 0, "line": 9}, {"offset": 4, "line": 10, "prologue_end": true},
			{"offset": 8, "line": 2, "scope": "c"}, {"offset": 12, "line": 3, "scope": "c"},
			{"offset": 16, "line": 12}, {"offset": 24, "line": 13}, {"offset": 28, "line": 14}, {"offset": 32, "line": 16}],
		"variables": [
			{"name": "i", "type": "int", "locations": [{"register": "v0", "per_lane": true}]},
			{"name": "big", "type": "big", "locations": [{"space": "global", "address": 0}]}]
	}, {
		"name": "helper", "file": "k.c", "line": 20, "code": {"hex": "%[1]s"}, "lanes": 64, "address": "0x1100",
		"lines": [{"offset": 0, "line": 20}, {"offset": 4, "line": 21, "prologue_end": true}, {"offset": 8, "line": 22}]
	}]
}`

func toyBinary(t testing.TB) *inspect.File { return binaryOf(t, toyDescription) }

// binaryOf fills in a description's code.
func binaryOf(t testing.TB, format string) *inspect.File {
	d, err := description.Read(strings.NewReader(fmt.Sprintf(format, strings.Repeat("00", 40))))
	require.NoError(t, err)
	var elf bytes.Buffer
	require.NoError(t, d.Emit(&elf, description.Options{}))
	file, err := inspect.Read(&elf)
	require.NoError(t, err)
	return file
}

// moment is a toy wave before one instruction.
type moment struct{ offset, exec uint64 }

// toyRun has only lane 1 in line 13, and no lane in line 14.
var toyRun = []moment{{0, 7}, {4, 7}, {8, 7}, {12, 7}, {16, 7}, {0x100, 7}, {0x104, 7}, {0x108, 7}, {20, 7}, {24, 2}, {28, 0}, {32, 7}}

// toy is a machine whose waves replay what they are given.
type toy struct {
	binary *inspect.File
	runs   [][]moment
	// hold, if set, may keep a wave at its instruction.
	hold func(wave int) (held bool, progress Progress, err error)
	// unborn counts the last waves, which have not started yet.
	unborn int
}

func newToy(binary *inspect.File, runs ...[]moment) *toy { return &toy{binary: binary, runs: runs} }

func (m *toy) Waves() (waves []int) {
	for wave, run := range m.runs[:len(m.runs)-m.unborn] {
		if len(run) > 0 {
			waves = append(waves, wave)
		}
	}
	return waves
}

func (m *toy) Name(wave int) string { return fmt.Sprint("toy ", wave) }

func (m *toy) Stopped(wave int) inspect.Stopped {
	const bias = 0x70000
	return inspect.Stopped{
		Stop: target.Stop{PC: bias + 0x1000 + m.runs[wave][0].offset}, Target: m.binary.Target(), State: m.runs[wave][0], Lanes: 64,
		Code: func(uint64) (*inspect.File, uint64, error) { return m.binary, bias, nil },
	}
}

func (m *toy) Step(wave int) (Progress, error) {
	if m.hold != nil {
		if held, progress, err := m.hold(wave); held {
			return progress, err
		}
	}
	m.runs[wave] = m.runs[wave][1:]
	if len(m.runs[wave]) == 0 {
		return Ended, nil
	}
	return Ran, nil
}

// ReadRegister gives each lane its number in v0, and in v1 whether it is active.
func (m moment) ReadRegister(name string, offset int, into []byte) bool {
	value, known := map[string]uint64{"exec": m.exec, "v0": uint64(offset / 4), "v1": m.exec >> (offset / 4) & 1}[name]
	return known && copy(into, binary.LittleEndian.AppendUint64(nil, value)) == len(into)
}

// ReadMemory gives each word its index.
func (moment) ReadMemory(_ target.Space, _ int, address uint64, into []byte) bool {
	return copy(into, binary.LittleEndian.AppendUint32(nil, uint32(address/4))) == len(into)
}

var onEntry = args{"stopOnEntry": true}

// walk makes each step in turn, and spells where they end.
func (e *editor) walk(commands string) (stops []string) {
	for command := range strings.FieldsSeq(commands) {
		e.do(command, args{"threadId": 1})
		stops = append(stops, spell(e.stack(e.stopped().ThreadId)))
	}
	return stops
}

func TestSteps(t *testing.T) {
	binary := toyBinary(t)
	for _, c := range []struct {
		lane            int
		commands, stops string
	}{
		{anyLane, "next next next next next", "k:10, k:11, k:12, k:13, k:16"},
		{0, "next next next next", "k:10, k:11, k:12, k:16"},
		{1, "next next next next", "k:10, k:11, k:12, k:13"},
		{0, "stepIn stepIn stepIn stepIn stepIn stepIn stepIn stepIn", "k:10, k:11, twice:2 k:11, twice:3 k:11, k:12, helper:21, helper:22, k:16"},
		{anyLane, "next next stepIn stepOut stepIn stepOut", "k:10, k:11, twice:2 k:11, k:12, helper:21, k:13"},
	} {
		e, stop := launch(t, newToy(binary, toyRun), args{"stopOnEntry": true, "lane": c.lane})
		assert.Equal(t, "entry", stop.Reason)
		assert.Equal(t, c.stops, strings.Join(e.walk(c.commands), ", "), "lane %d", c.lane)
	}
}

func TestBreakpoints(t *testing.T) {
	e, _ := launch(t, newToy(toyBinary(t), toyRun, toyRun), onEntry)
	set := bodyOf[protocol.SetBreakpointsResponseBody](e, e.do("setBreakpoints", args{"source": args{"path": `C:\elsewhere\k.c`}, "breakpoints": []args{
		{"line": 13, "condition": "lane == 0"}, {"line": 13, "condition": "lane == 1 && wave == 1"}, {"line": 14}, {"line": 15, "condition": "wave 0"},
		{"line": 99}, {"line": 10, "condition": "i > 3"}, {"line": 10, "logMessage": "here"},
	}})).Breakpoints
	for i, b := range set {
		assert.Equal(t, []bool{i < 4, i < 4}, []bool{b.Verified, b.Message == ""}, "%+v", b)
	}
	assert.Equal(t, 16, set[3].Line)
	e.do("setFunctionBreakpoints", args{"breakpoints": []args{{"name": "twice", "condition": "wave == 0"}, {"name": "helper", "condition": "wave == 1"}}})
	var stops []string
	for thread := 1; len(stops) < 4; {
		e.do("continue", args{"threadId": thread})
		stop := e.stopped()
		thread = stop.ThreadId
		stops = append(stops, fmt.Sprintf("%s %v in %d at %s", stop.Reason, stop.HitBreakpointIds, thread, spell(e.stack(thread))))
	}
	assert.Equal(t, []string{
		"function breakpoint [8] in 1 at twice:2 k:11", "breakpoint [4] in 1 at k:16",
		"function breakpoint [9] in 2 at helper:21", "breakpoint [2] in 2 at k:13",
	}, stops)
	assert.JSONEq(t, `{"reason": "exited", "threadId": 1}`, string(e.await("thread").Body))

	i := e.watch(0, "i")
	assert.Regexp(t, `^\[\(0\), 1, \(2\), `, i.Result)
	assert.Equal(t, "lane 02 (inactive)", e.open(i.VariablesReference)[2].Name)
	e.do("continue", args{"threadId": 2})
	assert.Equal(t, "terminated", e.await("stopped", "terminated").Event)
}

func TestABreakpointSetBeforeTheLaunchWaitsForTheCode(t *testing.T) {
	e := connect(t, newToy(toyBinary(t), toyRun))
	for _, line := range []int{9, 12} { // the second replaces the first
		e.do("setBreakpoints", args{"source": args{"path": "/build/k.c"}, "breakpoints": []args{{"line": line}}})
	}
	e.do("launch", nil)
	assert.Equal(t, protocol.Breakpoint{Id: 2, Verified: true, Line: 12}, bodyOf[protocol.BreakpointEventBody](e, e.await("breakpoint")).Breakpoint)
	e.do("configurationDone", nil)
	assert.Equal(t, "k:12", spell(e.stack(e.stopped().ThreadId)))
}

func TestABreakpointOnALineThatHoldsOnlyAnInlinedCall(t *testing.T) {
	e, _ := launch(t, newToy(toyBinary(t), toyRun), onEntry)
	set := bodyOf[protocol.SetBreakpointsResponseBody](e, e.do("setBreakpoints", args{"source": args{"path": "/build/k.c"}, "breakpoints": []args{{"line": 11}}}))
	assert.Equal(t, []protocol.Breakpoint{{Id: 1, Verified: true, Line: 11}}, set.Breakpoints)
	assert.Equal(t, []string{"k:11", "twice:2 k:11", "k:12"}, e.walk("continue stepIn stepOut"))
}

func TestABreakpointInAnotherFileOfTheSameNameIsRefused(t *testing.T) {
	compiled := testtool.WriteTemp(t, "k.c", []byte("the source"))
	e, _ := launch(t, newToy(toyBinary(t), toyRun), args{"stopOnEntry": true, "sourceDirs": []string{filepath.Dir(compiled)}})
	for text, verified := range map[string]bool{"the source": true, "another source": false} {
		path := testtool.WriteTemp(t, "k.c", []byte(text))
		set := bodyOf[protocol.SetBreakpointsResponseBody](e, e.do("setBreakpoints", args{"source": args{"path": path}, "breakpoints": []args{{"line": 12}}}))
		assert.Equal(t, verified, set.Breakpoints[0].Verified, text)
	}
}

func TestBreakpointsCountLinesAsTheClientDoes(t *testing.T) {
	e := connect(t, newToy(toyBinary(t), toyRun))
	e.do("initialize", args{"linesStartAt1": false})
	e.do("launch", nil)
	set := bodyOf[protocol.SetBreakpointsResponseBody](e, e.do("setBreakpoints", args{"source": args{"path": "/build/k.c"}, "breakpoints": []args{{"line": 12}}}))
	assert.Equal(t, []protocol.Breakpoint{{Id: 1, Verified: true, Line: 12}}, set.Breakpoints)
	e.do("configurationDone", nil)
	frame := e.stack(e.stopped().ThreadId)[0]
	assert.Equal(t, []any{12, "0x71018"}, []any{frame.Line, frame.InstructionPointerReference}, "the binary's line 13")
}

func TestAWaveThatNeverEndsCanBePaused(t *testing.T) {
	m := newToy(toyBinary(t), toyRun, toyRun)
	m.hold = func(wave int) (bool, Progress, error) { return wave == 0, Ran, nil }
	e, _ := launch(t, m, onEntry)
	e.do("next", args{"threadId": 1})
	assert.Contains(t, e.refused("stackTrace", args{"threadId": 1}), "running")
	e.do("pause", args{"threadId": 1})
	assert.Equal(t, "pause", e.stopped().Reason)
	e.do("continue", args{"threadId": 1}) // and the session still ends when its client does
}

func TestAMachineThatCannotGoOnStops(t *testing.T) {
	for want, err := range map[string]error{"deadlock: every wave waits for another": nil, "no such instruction": errors.New("no such instruction")} {
		m := newToy(toyBinary(t), toyRun, toyRun)
		m.hold = func(int) (bool, Progress, error) { return true, Waiting, err }
		e, stop := launch(t, m, nil)
		assert.Equal(t, "exception", stop.Reason)
		info := bodyOf[protocol.ExceptionInfoResponseBody](e, e.do("exceptionInfo", args{"threadId": stop.ThreadId}))
		assert.Equal(t, want, info.ExceptionId)
		assert.Contains(t, info.Description, want)
	}
}

func TestAStepOffTheEndGoesToAnotherWave(t *testing.T) {
	e, _ := launch(t, newToy(toyBinary(t), toyRun, toyRun), onEntry)
	e.do("stepOut", args{"threadId": 1})
	assert.Equal(t, 2, e.stopped().ThreadId)
}

func TestEmbeddedSourceAndLongArrays(t *testing.T) {
	e, _ := launch(t, newToy(toyBinary(t), toyRun), onEntry)
	frame := e.stack(1)[0]
	assert.JSONEq(t, `{"content": "the source"}`, string(e.do("source", args{"sourceReference": frame.Source.SourceReference}).Body))

	// A client that does not page gets ranges.
	reference := e.watch(frame.Id, "big").VariablesReference
	var last protocol.Variable
	for _, want := range []string{"[2000000..2499999]", "[2499000..2499999]", "[2499999]"} {
		parts := e.open(reference)
		last = parts[len(parts)-1]
		require.Equal(t, want, last.Name)
		reference = last.VariablesReference
	}
	assert.Equal(t, "2499999", last.Value)
}
