package dap

import (
	"testing"

	protocol "github.com/google/go-dap"
	"github.com/stretchr/testify/assert"
)

// Each of these dumps is of a program that says in its source what it does wrong.

func TestTheLaunchIsShown(t *testing.T) {
	e, stop := launch(t, openDump(t, crash), nil)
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

func (e *editor) exception(thread int) string {
	e.Helper()
	return bodyOf[protocol.ExceptionInfoResponseBody](e, e.do("exceptionInfo", args{"threadId": thread})).Description
}
