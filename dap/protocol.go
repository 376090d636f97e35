package dap

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	protocol "github.com/google/go-dap"

	"github.com/dwarfgen/dwarfgen/internal/limit"
)

// maxMessageBytes is the protocol library's limit on a message's content. With
// room for a header, it also bounds what is read while looking for the header's end.
const maxMessageBytes, maxHeaderBytes = 4 << 20, 1 << 10

// incoming is the content of one message, or why there are no more.
type incoming struct {
	content []byte
	err     error
}

// receive reads messages in the background, so that a running machine can be paused.
func receive(in io.Reader, done <-chan struct{}) <-chan incoming {
	messages := make(chan incoming)
	go func() {
		allowed := &io.LimitedReader{R: in}
		reader := bufio.NewReader(allowed)
		for m := (incoming{}); m.err == nil; {
			m.content, m.err = readMessage(reader, allowed)
			select {
			case messages <- m:
			case <-done:
				return
			}
		}
	}()
	return messages
}

// readMessage reads one message from a buffer over allowed. It returns [io.EOF] only between messages.
func readMessage(reader *bufio.Reader, allowed *io.LimitedReader) ([]byte, error) {
	allowed.N = maxMessageBytes + maxHeaderBytes
	if _, err := reader.Peek(1); err != nil {
		return nil, err
	}
	content, err := protocol.ReadBaseMessage(reader)
	switch {
	case !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF):
		return content, err
	case allowed.N == 0:
		return nil, limit.Errorf("its header is over the limit of %d MiB", maxMessageBytes>>20)
	}
	return nil, errors.New("the input ends in the middle of it; a header must end with CR LF CR LF")
}

type request struct {
	protocol.Request
	Arguments json.RawMessage `json:"arguments"`
}

type response struct {
	protocol.Response
	Body any `json:"body,omitempty"`
}

type event struct {
	protocol.Event
	Body any `json:"body,omitempty"`
}

// client is the editor's end of a session.
type client struct {
	out    io.Writer
	err    error // of the first write that failed
	sent   int
	events []event // held back, since they follow the reply to the request that caused them
}

func (c *client) header(kind string) protocol.ProtocolMessage {
	c.sent++
	return protocol.ProtocolMessage{Seq: c.sent, Type: kind}
}

func (c *client) send(m protocol.Message) {
	if c.err == nil {
		c.err = protocol.WriteProtocolMessage(c.out, m)
	}
}

func (c *client) reply(to request, body any, err error) {
	r := protocol.Response{ProtocolMessage: c.header("response"), RequestSeq: to.Seq, Command: to.Command, Success: err == nil}
	if err != nil {
		r.Message = err.Error()
		// Braces in a format would be taken for variables, so the text is one itself.
		failure := &protocol.ErrorMessage{Id: 1, Format: r.Message}
		if strings.Contains(r.Message, "{") {
			failure.Format, failure.Variables = "{_text}", map[string]string{"_text": r.Message}
		}
		body = protocol.ErrorResponseBody{Error: failure}
	}
	c.send(&response{r, body})
}

// announce queues an event.
func (c *client) announce(name string, body any) {
	c.events = append(c.events, event{protocol.Event{Event: name}, body})
}

func (c *client) flush() {
	for _, e := range c.events {
		e.ProtocolMessage = c.header("event")
		c.send(&e)
	}
	c.events = nil
}

// Write shows text in the editor's console.
func (c *client) Write(text []byte) (int, error) {
	c.announce("output", protocol.OutputEventBody{Category: "console", Output: string(text)})
	return len(text), nil
}

func (c *client) say(format string, args ...any) { fmt.Fprintf(c, format+"\n", args...) }

// handler answers one kind of request with the body of its reply.
type handler func(s *session, arguments json.RawMessage) (body any, err error)

// taking makes a handler of a method that takes its arguments decoded.
func taking[A any](method func(*session, A) (any, error)) handler {
	return func(s *session, text json.RawMessage) (any, error) {
		var arguments A
		if len(text) > 0 {
			if err := json.Unmarshal(text, &arguments); err != nil {
				return nil, fmt.Errorf("bad arguments: %w", err)
			}
		}
		return method(s, arguments)
	}
}

// handles gives numbers to what the client may ask about later. A number is never
// given twice, so one that outlives its stop finds nothing.
type handles[T any] struct {
	dropped int
	items   []T
}

func (h *handles[T]) add(item T) int {
	h.items = append(h.items, item)
	return h.dropped + len(h.items)
}

func (h *handles[T]) get(what string, number int) (item T, err error) {
	if number <= h.dropped || number > h.dropped+len(h.items) {
		return item, fmt.Errorf("there is no %s %d at this stop", what, number)
	}
	return h.items[number-h.dropped-1], nil
}

func (h *handles[T]) clear() { *h = handles[T]{dropped: h.dropped + len(h.items)} }

// window returns the bounds of the items that a request asks for, of a total. A count of 0 means the rest.
func window(start, count int, total uint64) (from, to uint64) {
	from = min(uint64(max(start, 0)), total)
	if count <= 0 {
		return from, total
	}
	return from, from + min(uint64(count), total-from)
}
