package dap

import (
	"bufio"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	protocol "github.com/google/go-dap"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dump"
)

// patience is how long a test waits for the adapter before it fails.
const patience = 30 * time.Second

// within returns what a function that may block returns, or fails the test if it takes too long.
func within[T any](t testing.TB, what string, wait func() T) T {
	t.Helper()
	done := make(chan T, 1)
	go func() { done <- wait() }()
	select {
	case result := <-done:
		return result
	case <-time.After(patience):
		t.Fatalf("waited %v for %s", patience, what)
		return *new(T)
	}
}

// served returns what [Serve] returns for a stream of requests.
func served(t testing.TB, in io.Reader, out io.Writer, d Debuggee) error {
	t.Helper()
	launch := func(json.RawMessage, io.Writer) (Debuggee, error) { return d, nil }
	return within(t, "the adapter to end", func() error { return Serve(in, out, launch) })
}

type args = map[string]any

type message struct {
	Type, Event, Message string
	RequestSeq           int `json:"request_seq"`
	Success              bool
	Body                 json.RawMessage
}

// editor drives a session as an editor would.
type editor struct {
	*testing.T
	requests *io.PipeWriter
	messages chan message
	events   []message
	sent     int
	ended    chan error
}

func connect(t *testing.T, d Debuggee) *editor {
	in, requests := io.Pipe()
	replies, out := io.Pipe()
	e := &editor{T: t, requests: requests, messages: make(chan message, 1000), ended: make(chan error, 1)}
	go func() {
		e.ended <- Serve(in, out, func(json.RawMessage, io.Writer) (Debuggee, error) { return d, nil })
		_ = out.Close()
	}()
	go func() {
		defer close(e.messages)
		for reader := bufio.NewReader(replies); ; {
			var m message
			content, err := protocol.ReadBaseMessage(reader)
			if err != nil || json.Unmarshal(content, &m) != nil {
				return
			}
			e.messages <- m
		}
	}()
	t.Cleanup(func() {
		require.NoError(t, requests.Close())
		require.NoError(t, within(t, "the adapter to end", func() error { return <-e.ended }))
	})
	return e
}

// launch starts a session, and returns its first stop.
func launch(t *testing.T, d Debuggee, configuration args) (*editor, protocol.StoppedEventBody) {
	e := connect(t, d)
	e.do("initialize", args{})
	e.do("launch", configuration)
	e.do("configurationDone", nil)
	return e, e.stopped()
}

func openDump(t testing.TB, name string) Debuggee {
	d, err := dump.Open("../dump/testdata/"+name, dump.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, d.Close()) })
	return OfDump(d)
}

func (e *editor) raw(content []byte) message {
	e.Helper()
	require.NoError(e, within(e, "the adapter to read", func() error { return protocol.WriteBaseMessage(e.requests, content) }))
	for {
		m := e.receive("a reply")
		if m.Type == "response" {
			return m
		}
		e.events = append(e.events, m)
	}
}

func (e *editor) receive(what string) message {
	e.Helper()
	m := within(e, what, func() message { return <-e.messages })
	require.NotEmpty(e, m.Type, "the adapter ended before %s", what)
	return m
}

func (e *editor) try(command string, arguments any) message {
	e.Helper()
	e.sent++
	content, err := json.Marshal(args{"seq": e.sent, "type": "request", "command": command, "arguments": arguments})
	require.NoError(e, err)
	reply := e.raw(content)
	require.Equal(e, e.sent, reply.RequestSeq)
	return reply
}

func (e *editor) do(command string, arguments any) message {
	e.Helper()
	reply := e.try(command, arguments)
	require.True(e, reply.Success, "%s: %s", command, reply.Message)
	return reply
}

func (e *editor) refused(command string, arguments any) string {
	e.Helper()
	reply := e.try(command, arguments)
	require.False(e, reply.Success, "%s %v", command, arguments)
	return reply.Message
}

func bodyOf[T any](e *editor, m message) (body T) {
	e.Helper()
	require.NoError(e, json.Unmarshal(m.Body, &body))
	return body
}

// await returns the next event with one of the names.
func (e *editor) await(names ...string) message {
	e.Helper()
	for {
		if at := slices.IndexFunc(e.events, func(m message) bool { return slices.Contains(names, m.Event) }); at >= 0 {
			found := e.events[at]
			e.events = slices.Delete(e.events, at, at+1)
			return found
		}
		e.events = append(e.events, e.receive(strings.Join(names, " or ")))
	}
}

func (e *editor) stopped() protocol.StoppedEventBody {
	e.Helper()
	m := e.await("stopped", "terminated")
	require.Equal(e, "stopped", m.Event)
	return bodyOf[protocol.StoppedEventBody](e, m)
}

func (e *editor) stack(thread int) []protocol.StackFrame {
	e.Helper()
	return bodyOf[protocol.StackTraceResponseBody](e, e.do("stackTrace", args{"threadId": thread})).StackFrames
}

func (e *editor) open(reference int) []protocol.Variable {
	e.Helper()
	return bodyOf[protocol.VariablesResponseBody](e, e.do("variables", args{"variablesReference": reference})).Variables
}

func (e *editor) scope(frame int, name string) map[string]protocol.Variable {
	e.Helper()
	variables := map[string]protocol.Variable{}
	for _, scope := range bodyOf[protocol.ScopesResponseBody](e, e.do("scopes", args{"frameId": frame})).Scopes {
		if scope.Name == name {
			for _, v := range e.open(scope.VariablesReference) {
				variables[v.Name] = v
			}
		}
	}
	return variables
}

func (e *editor) watch(frame int, expression string) protocol.EvaluateResponseBody {
	e.Helper()
	return bodyOf[protocol.EvaluateResponseBody](e, e.do("evaluate", args{"frameId": frame, "expression": expression}))
}
