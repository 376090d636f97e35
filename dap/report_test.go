package dap

import (
	"fmt"
	"strings"
	"testing"

	protocol "github.com/google/go-dap"
	"github.com/stretchr/testify/assert"
)

// Each of these dumps is of a program that says in its source what it does wrong.

func TestTheLaunchIsShown(t *testing.T) {
	e, stop := launch(t, openDump(t, crashPath), nil)
	frame := e.stack(stop.ThreadId)[0].Id
	scope := e.scope(frame, "Launch")
	for name, want := range map[string]string{"kernel": "saxpy", "gridDim": "(1,1,1)", "blockDim": "(64,1,1)", "argument 2 (a)": "2", "argument 3 (n)": "64"} {
		assert.Equal(t, want, scope[name].Value, name)
	}
	assert.Contains(t, scope["argument 0 (x)"].MemoryReference, scope["argument 0 (x)"].Value)
	assert.Empty(t, scope["argument 3 (n)"].MemoryReference)
	assert.Equal(t, []string{"64", "1"}, []string{e.watch(frame, "blockDim.x").Result, e.watch(frame, "gridDim.x").Result})

	const headline = "warp illegal address in put, crash.cu:4, inlined in store"
	assert.Equal(t, headline, e.scope(frame, "Why it stopped")["1"].Value)
	assert.Equal(t, headline+"\n", bodyOf[protocol.OutputEventBody](e, e.await("output")).Output)
	assert.Contains(t, e.exception(stop.ThreadId), "launched <<<1, 64>>>")
}

func TestTheFaultingAccessIsShown(t *testing.T) {
	e, stop := launch(t, openDump(t, "cuda/planted/gather-bare.nvcudmp.gz"), nil)
	assert.Contains(t, e.exception(stop.ThreadId), "thread (45,0,0) of block (1,0,0) loads 4 bytes at 0x7f7f8fe00000")
	lanes := e.scope(e.stack(stop.ThreadId)[0].Id, "Lanes")
	assert.Regexp(t, `^thread \(45,0,0\), .*; load at 0x7f7f8fe00000, which is bad$`, lanes["lane 13"].Value)
	assert.Regexp(t, `; load at 0x7f3f8fe00000$`, lanes["lane 12"].Value)
}

func TestAnAssertsTextIsShown(t *testing.T) {
	e, stop := launch(t, openDump(t, "cuda/planted/assert.nvcudmp.gz"), nil)
	assert.Contains(t, e.exception(stop.ThreadId), `id < rows && "token id out of range"`)
}

func TestWhatAWaveWaitsForIsShown(t *testing.T) {
	e, stop := launch(t, openDump(t, "cuda/planted/hang-barrier.nvcudmp.gz"), nil)
	assert.Equal(t, []string{"pause", "waiting at barrier 1 in pipeline, barrier.cu:6"}, []string{stop.Reason, stop.Description})
	assert.Contains(t, string(e.do("threads", nil).Body), "warp 2), block (0,0,0): waits at barrier 2")
	frame := e.stack(stop.ThreadId)[0].Id
	assert.Contains(t, e.scope(frame, "Why it stopped")["2"].Value, "64 of 96 threads have arrived")
	assert.Contains(t, e.scope(frame, "Lanes")["lane 07"].Value, "waits at barrier 1")
}

func TestAVendorsHeaderIsPlayedDown(t *testing.T) {
	e, _ := launch(t, openDump(t, "cuda/planted/hang-barrier.nvcudmp.gz"), args{"sourceDirs": []string{"../dump/testdata/cuda/planted"}})
	frames := e.stack(threadOf(4))
	assert.Contains(t, frames[0].Name, "__nanosleep")
	assert.Equal(t, "deemphasize", frames[0].Source.PresentationHint)
	assert.Equal(t, []string{"pipeline", ""}, []string{frames[1].Name, frames[1].Source.PresentationHint})
}

func TestValuesAreNotThoseOfALaterTurn(t *testing.T) {
	e, stop := launch(t, openDump(t, "cuda/planted/wrong-turn.nvcudmp.gz"), nil)
	frame := e.stack(stop.ThreadId)[0].Id
	assert.Equal(t, []string{"2", "(8,1,1)"}, []string{e.watch(frame, "count").Result, e.watch(frame, "blockDim").Result})
	for _, expression := range []string{"k", "threadIdx.x", "$r4"} {
		assert.Contains(t, e.watch(frame, expression).Result, "<unavailable", expression)
	}
	known := func() (count int) {
		for n := range 16 {
			count += strings.Count(e.watch(frame, fmt.Sprintf("$r%d@0", n)).Result, "0x")
		}
		return count
	}
	assert.Less(t, known(), 16, "the loop has overwritten some registers")
	e.do("evaluate", args{"expression": "lane 0", "context": "repl"}) // as it was when it stopped
	frame = e.stack(e.stopped().ThreadId)[0].Id
	assert.Equal(t, "1", e.watch(frame, "k").Result)
	assert.Equal(t, 16, known())
}

func (e *editor) exception(thread int) string {
	e.Helper()
	return bodyOf[protocol.ExceptionInfoResponseBody](e, e.do("exceptionInfo", args{"threadId": thread})).Description
}
