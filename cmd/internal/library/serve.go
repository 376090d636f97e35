// Package library is the C library that cmd/libdwarfgen/dwarfgen.h declares. A
// call enters in call.c, crosses into Go in export.go, and is served here.
package library

import (
	"bytes"
	"fmt"
	"io"
	"runtime"

	"github.com/spf13/pflag"

	"github.com/dwarfgen/dwarfgen/cmd/internal/flags"
)

// ballast is never touched, but counts as live heap. With next to nothing live,
// the collector would run every few dozen small calls and take a quarter of their time.
var ballast = make([]byte, 8<<20)

// request is a call, and what it has produced so far.
type request struct {
	command   string
	arguments []string
	// inputs is the caller's memory, by name. It is valid only during the call.
	inputs map[string][]byte

	out      bytes.Buffer
	warnings []string
}

// result is a dwarfgen_result. One with an error holds nothing else.
type result struct {
	data     []byte
	warnings []string
	err      error
}

var commands = map[string]func(*request) error{
	"emit":    (*request).emit,
	"pack":    (*request).pack,
	"explain": (*request).explain,
	"list":    (*request).list,
	"verify":  (*request).verify,
	"lookup":  (*request).lookup,
	"close":   (*request).closeSession,
}

// guarded turns a panic, which would end the host, into an error.
func guarded(serve func() result) (r result) {
	defer func() {
		if cause := recover(); cause != nil {
			r = result{err: fmt.Errorf("internal error: %v", cause)}
		}
	}()
	defer runtime.KeepAlive(ballast)
	return serve()
}

func (q *request) serve() result {
	command := commands[q.command]
	if command == nil {
		return result{err: fmt.Errorf("the library has no command %q", q.command)}
	}
	if err := command(q); err != nil {
		return result{err: err}
	}
	return result{data: q.out.Bytes(), warnings: q.warnings}
}

func (q *request) warn(warning error) { q.warnings = append(q.warnings, warning.Error()) }

// parse reads the arguments, with the flags that register declares.
func (q *request) parse(register func(*pflag.FlagSet)) (*pflag.FlagSet, error) {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	register(set)
	if err := set.Parse(q.arguments); err != nil {
		return nil, err
	}
	return set, flags.CheckNotEmpty(set)
}

func (q *request) streams() flags.Streams {
	streams := flags.Streams{}
	for name, data := range q.inputs {
		streams[name] = bytes.NewReader(data)
	}
	return streams
}
