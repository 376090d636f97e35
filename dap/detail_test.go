package dap

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	protocol "github.com/google/go-dap"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

// nestedDescription starts two inlined calls at once on line 2, and then has a line 2 in another file.
const nestedDescription = `{
	"version": 1, "target": "amdgpu", "processor": "gfx942", "directory": "/build",
	"types": {"int": {"kind": "signed", "size": 4}},
	"globals": [{"name": "total", "type": "int", "locations": [{"space": "global", "address": 28}]}],
	"kernels": [{
		"name": "k", "file": "k.c", "line": 1, "code": {"hex": "%[1]s"}, "lanes": 64, "address": "0x1000",
		"scopes": {
			"outer": {"inlined": "outer", "line": 20, "call": {"line": 2}},
			"inner": {"inlined": "inner", "line": 30, "call": {"line": 21}, "parent": "outer"},
			"block": {"line": 3}},
		"lines": [
			{"offset": 0, "line": 1, "column": 7, "prologue_end": true}, {"offset": 4, "line": 31, "scope": "inner"},
			{"offset": 8, "line": 3, "scope": "block"}, {"offset": 12, "file": "body.inc", "line": 3}, {"offset": 16, "line": 4}],
		"variables": [
			{"name": "i", "type": "int", "locations": [{"constant": 1}]},
			{"name": "i", "type": "int", "scope": "block", "locations": [{"constant": 2}]},
			{"name": "flag", "type": "int", "locations": [{"register": "v1", "per_lane": true}]}]
	}]
}`

var nestedRun = []moment{{0, 6}, {4, 6}, {8, 6}, {12, 6}, {16, 6}}

func (e *editor) setLines(path string, breakpoints ...args) []protocol.Breakpoint {
	e.Helper()
	reply := e.do("setBreakpoints", args{"source": args{"path": path}, "breakpoints": breakpoints})
	return bodyOf[protocol.SetBreakpointsResponseBody](e, reply).Breakpoints
}

func TestStepsEnterOneCallAtATimeAndTellFilesApart(t *testing.T) {
	m := newToy(binaryOf(t, nestedDescription), nestedRun, nestedRun[1:])
	e, _ := launch(t, m, onEntry)
	assert.Equal(t, []string{"k:2"}, e.walk("next"))
	assert.Equal(t, "inner:31 outer:21 k:2", spell(e.stack(2)), "only the wave that stepped has calls hidden")
	assert.Equal(t, []string{"outer:21 k:2", "inner:31 outer:21 k:2", "k:3", "k:3"}, e.walk("stepIn stepIn next next"))
	assert.Equal(t, protocol.Source{Name: "body.inc", PresentationHint: "deemphasize"}, *e.stack(1)[0].Source)
}

func TestTheEditorIsGivenNoPathThatIsLeftOut(t *testing.T) {
	key := filepath.ToSlash(testtool.WriteTemp(t, "key.pem", []byte("a dummy\n")))
	e, _ := launch(t, newToy(binaryOf(t, strings.Replace(nestedDescription, "k.c", key, 1)), nestedRun), onEntry)
	assert.Equal(t, protocol.Source{Name: "key.pem", PresentationHint: "deemphasize"}, *e.stack(1)[0].Source)
}

func TestExecIsNotThatOfOtherLanes(t *testing.T) {
	e, stop := launch(t, openDump(t, "cuda/planted/hang-spin.nvcudmp.gz"), nil) // in which lane 0 polls while the others run
	assert.Equal(t, "<unavailable: other lanes were running>", e.watch(e.stack(stop.ThreadId)[0].Id, "$exec").Result)
	e.do("evaluate", args{"expression": "lane 1", "context": "repl"})
	assert.Equal(t, "0xfffffffe", e.watch(e.stack(e.stopped().ThreadId)[0].Id, "$exec").Result)
}

func TestColumnsCountAsTheClientDoes(t *testing.T) {
	for fromOne, want := range map[bool]int{true: 7, false: 6} {
		e := connect(t, newToy(binaryOf(t, nestedDescription), nestedRun))
		e.do("initialize", args{"columnsStartAt1": fromOne})
		e.do("launch", onEntry)
		e.do("configurationDone", nil)
		assert.Equal(t, want, e.stack(e.stopped().ThreadId)[0].Column)
	}
}

func TestScopesTellVariablesAndLanesApart(t *testing.T) {
	e, _ := launch(t, newToy(binaryOf(t, nestedDescription), nestedRun[2:]), onEntry)
	frame := e.stack(1)[0].Id
	locals := e.scope(frame, "Locals")
	assert.Equal(t, []string{"2", "1", ""}, []string{locals["i"].Value, locals["i (shadowed 1)"].Value, locals["i (shadowed 1)"].EvaluateName})
	assert.Equal(t, "1 in the active lanes", locals["flag"].Value)
	assert.Equal(t, "7", e.scope(frame, "Globals")["total"].Value)
	assert.Equal(t, "masked off", e.scope(frame, "Lanes")["lane 00 (inactive)"].Value)

	e.walk("next")
	assert.Contains(t, e.refused("variables", args{"variablesReference": locals["flag"].VariablesReference}), "at this stop")
}

func TestAValueOpensAsItIsInALaneThatIsThere(t *testing.T) {
	e, stop := launch(t, openDump(t, "cuda/divergence.nvcudmp.gz"), nil) // in which lane 0 has exited
	frames := e.stack(stop.ThreadId)
	out := e.watch(frames[1].Id, "out")
	assert.NotEmpty(t, out.MemoryReference)
	assert.Len(t, e.open(out.VariablesReference), 1, "it opens into what it points to")
}

func TestACallerHasOnlyTheRegistersThatWereKept(t *testing.T) {
	e, stop := launch(t, openDump(t, crashPath), nil)
	frames := e.stack(stop.ThreadId)
	assert.NotContains(t, e.watch(frames[1].Id, "$r4@0").Result, "unavailable", "an inlined call shares its caller's")
	assert.Equal(t, "<unavailable: a callee may have changed it>", e.watch(frames[2].Id, "$r4@0").Result)
}

func TestBreakpointsThatCannotHoldAreNotVerified(t *testing.T) {
	e, _ := launch(t, newToy(toyBinary(t), toyRun), onEntry)
	set := e.setLines("k.c", args{"line": 12, "condition": "lane == 63"}, args{"line": 12, "condition": "lane == 64"}, args{"line": 12, "hitCondition": "3"})
	assert.Equal(t, []bool{true, false, false}, []bool{set[0].Verified, set[1].Verified, set[2].Verified})
	assert.Contains(t, connect(t, nil).refused("launch", args{"lane": 64}), "no lane")
}

func TestBreakpointsAreReplaced(t *testing.T) {
	e, _ := launch(t, newToy(toyBinary(t), toyRun), onEntry)
	e.setLines("k.c", args{"line": 10})
	e.setLines("k.c", args{"line": 12})
	assert.Equal(t, []string{"k:12"}, e.walk("continue"))
}

func TestABreakpointAtAWavesFirstInstruction(t *testing.T) {
	e, _ := launch(t, newToy(toyBinary(t), toyRun[2:], toyRun[1:]), onEntry)
	e.setLines("k.c", args{"line": 10})
	e.do("continue", args{"threadId": 1})
	assert.Equal(t, protocol.StoppedEventBody{Reason: "breakpoint", ThreadId: 2, HitBreakpointIds: []int{1}, AllThreadsStopped: true}, e.stopped())
}

func TestStepsFollowTheLaneThatWasChosenLast(t *testing.T) {
	for choice, want := range map[string]string{"": "k:16", "lane 1": "k:13", "lane any": "k:13"} {
		e, _ := launch(t, newToy(toyBinary(t), toyRun), onEntry)
		e.setLines("k.c", args{"line": 12, "condition": "lane == 0"})
		e.walk("continue")
		e.refused("evaluate", args{"expression": "lane 1", "context": "watch"})
		if choice != "" {
			e.do("evaluate", args{"expression": choice, "context": "repl"})
		}
		assert.Equal(t, []string{want}, e.walk("next"), choice)
	}
}

// The wave that steps waits until the other has come to line 12, where that one waits in turn.
func TestOtherWavesRunWhileAStepWaits(t *testing.T) {
	m := newToy(toyBinary(t), toyRun, toyRun, toyRun)
	m.unborn = 1
	turns := 0
	m.hold = func(wave int) (bool, Progress, error) {
		m.unborn = 0
		if wave > 0 {
			return m.runs[wave][0].offset == 16, Waiting, nil
		}
		turns++
		return turns <= 2, Waiting, nil // the barrier is seen to be open only in a second round
	}
	e, _ := launch(t, m, onEntry)
	e.do("next", args{"threadId": 1})
	assert.Equal(t, protocol.StoppedEventBody{Reason: "step", ThreadId: 1, AllThreadsStopped: true}, e.stopped())
	assert.Equal(t, []string{"k:10", "k:12"}, []string{spell(e.stack(1)), spell(e.stack(2))})
	assert.JSONEq(t, `{"reason": "started", "threadId": 3}`, string(e.await("thread").Body))
}

func TestPauseStopsInTheWaveThatIsNamed(t *testing.T) {
	m := newToy(toyBinary(t), toyRun, toyRun, toyRun)
	m.hold = func(int) (bool, Progress, error) { return true, Ran, nil }
	e, _ := launch(t, m, onEntry)
	e.do("continue", args{"threadId": 1})
	e.do("pause", args{"threadId": 2})
	assert.Equal(t, 2, e.stopped().ThreadId)
}

func TestBracesInAnErrorAreNoVariables(t *testing.T) {
	var body protocol.ErrorResponseBody
	require.NoError(t, json.Unmarshal(connect(t, nil).try("{a}", nil).Body, &body))
	shown := strings.ReplaceAll(body.Error.Format, "{_text}", body.Error.Variables["_text"])
	assert.Equal(t, []string{"{_text}", `the request "{a}" is not supported`}, []string{body.Error.Format, shown})
}

func TestABreakpointThatMovesCountsLinesAsTheClientDoes(t *testing.T) {
	for fromOne, line := range map[bool]int{true: 15, false: 14} { // which has no code, but the next has
		e := connect(t, newToy(toyBinary(t), toyRun))
		e.do("initialize", args{"linesStartAt1": fromOne})
		e.do("launch", nil)
		assert.Equal(t, []protocol.Breakpoint{{Id: 1, Verified: true, Line: line + 1}}, e.setLines("/build/k.c", args{"line": line}))
	}
}
