package dap

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	protocol "github.com/google/go-dap"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/inspect"
)

const crashPath = "cuda/crash.nvcudmp.gz"

var withSources = args{"sourceDirs": []string{"../dump/testdata/cuda"}}

func spell(frames []protocol.StackFrame) string {
	var words []string
	for _, f := range frames {
		if f.Id != 0 {
			words = append(words, fmt.Sprintf("%s:%d", f.Name, f.Line))
		}
	}
	return strings.Join(words, " ")
}

func TestADumpStopsInTheFaultingWave(t *testing.T) {
	e, stop := launch(t, openDump(t, crashPath), withSources)
	assert.Equal(t, protocol.StoppedEventBody{
		Reason: "exception", ThreadId: 2, Description: "warp illegal address", Text: "warp illegal address", AllThreadsStopped: true,
	}, stop)
	threads := bodyOf[protocol.ThreadsResponseBody](e, e.do("threads", nil)).Threads
	require.Len(t, threads, 2)
	assert.Equal(t, protocol.Thread{Id: 2, Name: "wave 1 (device 0, SM 124, warp 1), block (0,0,0): warp illegal address"}, threads[0])
	assert.Contains(t, string(e.do("exceptionInfo", args{"threadId": 2}).Body), "warp illegal address")

	frames := e.stack(2)
	assert.Equal(t, "put:4 store:8 saxpy:19", spell(frames))
	source, err := filepath.Abs("../dump/testdata/cuda/crash.cu")
	require.NoError(t, err)
	assert.Equal(t, source, frames[0].Source.Path)
	page := bodyOf[protocol.StackTraceResponseBody](e, e.do("stackTrace", args{"threadId": 2, "startFrame": 1, "levels": 1}))
	assert.Equal(t, protocol.StackTraceResponseBody{StackFrames: frames[1:2], TotalFrames: 3}, page)
}

func TestVariablesOpenIntoLanesAndParts(t *testing.T) {
	e, stop := launch(t, openDump(t, crashPath), nil)
	kernel := e.stack(stop.ThreadId)[2].Id
	locals := e.scope(kernel, "Locals")
	assert.Equal(t, "64", locals["n"].Value)
	assert.Regexp(t, `^\[32, 33, .*, 63\]$`, locals["i"].Value)

	lanes := e.open(locals["p"].VariablesReference)
	require.Len(t, lanes, 32)
	assert.True(t, slices.IsSortedFunc(lanes, func(a, b protocol.Variable) int { return strings.Compare(a.Name, b.Name) }))
	assert.Equal(t, []string{"lane 05", "{lo = 2, hi = 37}"}, []string{lanes[5].Name, lanes[5].Value})
	assert.Equal(t, protocol.Variable{Name: "hi", Value: "37", Type: "int", EvaluateName: "p.hi@5"}, e.open(lanes[5].VariablesReference)[1])

	tile := locals["tile"]
	assert.Equal(t, 64, tile.IndexedVariables)
	page := bodyOf[protocol.VariablesResponseBody](e, e.do("variables", args{"variablesReference": tile.VariablesReference, "filter": "indexed", "start": 62, "count": 10}))
	require.Len(t, page.Variables, 2)
	assert.Equal(t, []string{"[63]", "126", "tile[63]"}, []string{page.Variables[1].Name, page.Variables[1].Value, page.Variables[1].EvaluateName})
	assert.JSONEq(t, `{"variables": []}`, string(e.do("variables", args{"variablesReference": tile.VariablesReference, "filter": "named"}).Body))

	assert.Equal(t, "0xffffffff", e.scope(e.stack(1)[0].Id, "Registers")["exec"].Value)
	assert.Contains(t, e.scope(kernel, "Lanes")["lane 05"].Value, "thread (37,0,0), in put, crash.cu:4")
}

func TestWatches(t *testing.T) {
	e, stop := launch(t, openDump(t, crashPath), nil)
	kernel := e.stack(stop.ThreadId)[2].Id
	for expression, want := range map[string]string{
		"a": "2", " p.lo ": "2", "p.hi@5": "37", "tile[3]": "6", "arr[2]": "20",
		"tile[i]@5": "74", "tile[ p.hi ] @ 0": "64", "tile[arr[1]]": "20", "$pc": "0x7f59df7ad160", "$R1": "0x00fffc48",
	} {
		assert.Equal(t, want, e.watch(kernel, expression).Result, expression)
	}
	assert.Regexp(t, `^\[64, 66, .*, 126\]$`, e.watch(kernel, "tile[i]").Result)
	for expression, want := range map[string]string{
		"nothing": "not found", "p.mid": "not found", "tile[64]": "not found", "arr[i]": "not found", "tile[a]": "no integer",
		"i+1": "no arithmetic", "i = 3": "no arithmetic", "tile[i - 1]": "no arithmetic", "threadIdx.x*4": "no arithmetic",
		"i@32": "no lane", "$v0": "not found", "": "name", "tile[": "neither", strings.Repeat("a", 2000): "longer",
	} {
		assert.Contains(t, e.refused("evaluate", args{"frameId": kernel, "expression": expression}), want, expression)
	}
}

func TestIndexesAndPredicatesInWatches(t *testing.T) {
	e, stop := launch(t, openDump(t, crashPath), nil)
	frames := e.stack(stop.ThreadId)
	for expression, want := range map[string]string{
		"threadIdx@5": "(37,0,0)", "threadIdx.x@5": "37", "threadIdx.y": "0", "blockIdx": "(0,0,0)", "tile[threadIdx.x]@5": "74",
	} {
		assert.Equal(t, want, e.watch(frames[2].Id, expression).Result, expression)
	}
	all := e.watch(frames[2].Id, "threadIdx.x")
	assert.Regexp(t, `^\[32, 33, .*, 63\]$`, all.Result)
	assert.Equal(t, "34", e.open(all.VariablesReference)[2].Value)
	assert.Contains(t, e.scope(frames[0].Id, "Registers"), "up0")

	// The source has odd = id % 2, which ptxas keeps in a predicate.
	e, stop = launch(t, openDump(t, "cuda/registers.nvcudmp.gz"), nil)
	var predicates []string
	for n := range 7 {
		predicates = append(predicates, e.watch(e.stack(stop.ThreadId)[0].Id, fmt.Sprint("$P", n)).Result)
	}
	assert.Regexp(t, `\[false, true, false, true, -`, predicates)

	e, _ = launch(t, newToy(toyBinary(t), toyRun), onEntry)
	assert.Equal(t, "<unavailable: blockIdx is not known>", e.watch(0, "blockIdx.x").Result)
}

func TestReadingMemory(t *testing.T) {
	e, stop := launch(t, openDump(t, crashPath), nil)
	kernel := e.stack(stop.ThreadId)[2].Id
	read := func(reference string, offset, count int) (data []byte, body protocol.ReadMemoryResponseBody) {
		body = bodyOf[protocol.ReadMemoryResponseBody](e, e.do("readMemory", args{"memoryReference": reference, "offset": offset, "count": count}))
		data, err := base64.StdEncoding.DecodeString(body.Data)
		require.NoError(t, err)
		return data, body
	}
	// The kernel stores 2*i in tile[i], as floats in shared memory.
	tile := e.scope(kernel, "Locals")["tile"].MemoryReference
	data, body := read(tile, 4, 8)
	assert.Equal(t, []byte{0, 0, 0, 0x40, 0, 0, 0x80, 0x40}, data)
	assert.Equal(t, "0x404", body.Address)
	data, body = read(tile, 0, 1<<20)
	assert.Equal(t, 1<<20, len(data)+body.UnreadableBytes)
	assert.GreaterOrEqual(t, len(data), 64*4)

	// Each lane has its own p.
	for lane, want := range map[int]byte{5: 37, 9: 41} {
		data, _ = read(e.watch(kernel, fmt.Sprint("p@", lane)).MemoryReference, 4, 1)
		assert.Equal(t, []byte{want}, data)
	}
	for command, want := range map[string]string{
		"memory tile 20":         "0x400  00 00 00 00 00 00 00 40 00 00 80 40 00 00 c0 40\n0x410  00 00 00 41",
		"memory shared#0x404 4":  "0x404  00 00 00 40",
		"memory tile[i]@1 4":     "0x484  00 00 84 42",
		"memory global#0x10 400": "global memory at 0x10 is not known",
	} {
		assert.Equal(t, want, e.watch(kernel, command).Result, command)
	}
	assert.Contains(t, e.watch(kernel, "memory x 8").Result, e.watch(kernel, "x").Result, "a pointer stands for what it points to")
	for command, want := range map[string]string{"memory i": "not in memory", "memory flash#0": "address space", "memory tile 9999": "1 to 4096"} {
		assert.Contains(t, e.refused("evaluate", args{"frameId": kernel, "expression": command}), want, command)
	}
	for _, reference := range []string{"", "0x0@32", "0x0 in wave 2", "0x10000000000000000"} {
		e.refused("readMemory", args{"memoryReference": reference, "count": 1})
	}
}

func TestChoosingALaneShowsItsStack(t *testing.T) {
	e, stop := launch(t, openDump(t, "cuda/divergence.nvcudmp.gz"), nil)
	frames := e.stack(stop.ThreadId)
	assert.Equal(t, "fail:57 divergence:66", spell(frames))
	twice := e.watch(frames[0].Id, "twice")
	assert.Regexp(t, `^\[-, -, -, -, 8, -, 12, `, twice.Result)
	lanes := e.open(twice.VariablesReference)
	assert.Equal(t, []string{"lane 00 (inactive)", "<exited>", "lane 04", "8"}, []string{lanes[0].Name, lanes[0].Value, lanes[4].Name, lanes[4].Value})

	e.do("evaluate", args{"expression": "lane 5", "context": "repl"})
	e.stopped()
	e.refused("scopes", args{"frameId": frames[0].Id})
	frames = e.stack(stop.ThreadId)
	assert.Contains(t, spell(frames), "wait:50 divergence:65")
	assert.Equal(t, "15", e.watch(frames[len(frames)-2].Id, "triple@5").Result)
}

func TestAWaveWithoutCodeStillHasRegisters(t *testing.T) {
	e, stop := launch(t, openDump(t, "amd/gfx90a.core"), nil)
	frames := e.stack(stop.ThreadId)
	require.Len(t, frames, 2)
	assert.Equal(t, "pc 0x7f3a0000132c", frames[0].Name)
	assert.Contains(t, frames[1].Name, "d5.hsaco")
	assert.Contains(t, e.scope(frames[0].Id, "Registers")["v0"].Value, "0x00000003, (0x00000000)")
}

func TestBadRequestsGetAnErrorAndTheSessionGoesOn(t *testing.T) {
	e := connect(t, openDump(t, crashPath))
	e.do("initialize", args{"linesStartAt1": false})
	assert.Contains(t, e.refused("stackTrace", args{"threadId": 2}), "launched")
	assert.Contains(t, e.refused("launch", args{"sourceDirs": "one"}), "bad arguments")
	e.do("configurationDone", nil) // the two may come in either order
	e.do("launch", nil)
	e.stopped()
	for _, content := range []string{"", "{", "[]", `{"seq": "one"}`, `{"type": "event"}`, `{"type": "request"}`} {
		assert.False(t, e.raw([]byte(content)).Success, content)
	}
	for command, arguments := range map[string]args{
		"launch": {}, "attach": {}, "disassemble": {}, "pause": {}, "continue": {"threadId": 2}, "next": {"threadId": 2},
		"stackTrace": {"threadId": 3}, "scopes": {"frameId": -1}, "variables": {"variablesReference": "one"},
		"source": {"sourceReference": 1}, "exceptionInfo": {"threadId": 1}, "setBreakpoints": {},
	} {
		assert.NotEmpty(t, e.refused(command, arguments), command)
	}
	set := bodyOf[protocol.SetBreakpointsResponseBody](e, e.do("setBreakpoints", args{"source": args{"path": "crash.cu"}, "breakpoints": []args{{"line": 7}}}))
	assert.Equal(t, []protocol.Breakpoint{{Id: 1, Line: 7, Message: errCannotRun.Error()}}, set.Breakpoints)
	assert.Equal(t, "put:3 store:7 saxpy:18", spell(e.stack(2)), "lines count from 0 for this client")
}

func TestTheAdapterEndsWithItsClient(t *testing.T) {
	open, client := io.Pipe()
	defer client.Close() //nolint:errcheck // a pipe in memory
	assert.NoError(t, served(t, io.MultiReader(script(`{"type": "request", "command": "disconnect"}`), open), io.Discard, nil))
	assert.NoError(t, served(t, strings.NewReader(""), io.Discard, nil))
	assert.ErrorContains(t, served(t, strings.NewReader("hello\r\n\r\n"), io.Discard, nil), "header")
}

func TestAMessageThatNeverEndsIsAnError(t *testing.T) {
	long := strings.NewReader(strings.Repeat("x", 2*maxMessageBytes))
	assert.ErrorIs(t, served(t, long, io.Discard, nil), inspect.ErrLimit)
	assert.NotZero(t, long.Len(), "it is not read to its end")
	for _, cut := range []string{"Content-Le", "Content-Length: 2\n\n{}", "Content-Length: 2\r", "Content-Length: 2\r\n\r\n", "Content-Length: 2\r\n\r\n{"} {
		assert.ErrorContains(t, served(t, strings.NewReader(cut), io.Discard, nil), "ends in the middle", cut)
	}
	largest := "{}" + strings.Repeat(" ", maxMessageBytes-2)
	assert.NoError(t, served(t, script(largest, largest), io.Discard, nil))
}

func TestARefusedStepIsFollowedByAStop(t *testing.T) {
	e, first := launch(t, openDump(t, crashPath), nil)
	frame := e.stack(first.ThreadId)[2].Id
	for _, command := range []string{"continue", "next", "stepIn", "stepOut"} {
		e.refused(command, args{"threadId": first.ThreadId})
		assert.Equal(t, first, e.stopped(), command)
	}
	assert.Equal(t, "64", e.watch(frame, "n").Result, "the frames are still good")
	e.refused("next", args{"threadId": 1})
	assert.Equal(t, protocol.StoppedEventBody{Reason: "pause", ThreadId: 1, AllThreadsStopped: true}, e.stopped())

	e, first = launch(t, newToy(toyBinary(t), toyRun), onEntry)
	e.refused("next", args{"threadId": 1, "granularity": "instruction"})
	assert.Equal(t, first, e.stopped())
}

func script(contents ...string) io.Reader {
	var stream bytes.Buffer
	for _, content := range contents {
		_ = protocol.WriteBaseMessage(&stream, []byte(content)) // a buffer takes all
	}
	return &stream
}

// FuzzRequest sends a request and a watch, at a stop in a dump and at one in a machine. Each must get a reply.
func FuzzRequest(f *testing.F) {
	f.Add("variables", `{"variablesReference": 4, "start": 1, "count": 2}`, "tile[arr[1]]@3")
	f.Add("stackTrace", `{"threadId": 2, "startFrame": 9}`, "*x")
	f.Add("evaluate", `{"expression": "lane 03"}`, "$r1@2")
	f.Add("setBreakpoints", `{"source": {"path": "/a/k.c"}, "breakpoints": [{"line": 11, "condition": "lane == 1"}]}`, "p.hi")
	f.Add("setFunctionBreakpoints", `{"breakpoints": [{"name": "twice"}]}`, "big[i]")
	f.Add("stepOut", `{"threadId": 1}`, "big")
	dump, binary := openDump(f, crashPath), toyBinary(f)
	f.Fuzz(func(t *testing.T, command, arguments, expression string) {
		ask := func(command, arguments string) string {
			name, _ := json.Marshal(command)
			return fmt.Sprintf(`{"type": "request", "command": %s, "arguments": %s}`, name, arguments)
		}
		quoted, _ := json.Marshal(expression)
		for debuggee, frame := range map[Debuggee]int{dump: 3, newToy(binary, toyRun): 1} {
			requests := []string{
				ask("launch", `{"stopOnEntry": true}`), ask("configurationDone", "{}"),
				ask("evaluate", `{"expression": "i"}`), ask("scopes", fmt.Sprintf(`{"frameId": %d}`, frame)),
				ask("evaluate", fmt.Sprintf(`{"frameId": %d, "expression": %s}`, frame, quoted)), ask(command, arguments),
			}
			var out strings.Builder
			require.NoError(t, served(t, script(requests...), &out, debuggee))
			require.Equal(t, len(requests), strings.Count(out.String(), `"type":"response"`))
		}
	})
}

func TestThreadsOfALogNameTheirRanks(t *testing.T) {
	d, err := dump.Read(strings.NewReader("0: wave_1: pc=0x10 (running)\n3: wave_1: pc=0x10 (running)\n"), dump.Options{})
	require.NoError(t, err)
	assert.Equal(t, "rank 3: wave 1 (wave_1, at line 2)", OfDump(d).Name(1))
}
