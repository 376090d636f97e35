// Libdwarfgen is the C library that dwarfgen.h declares. Build it with
// -buildmode=c-shared or -buildmode=c-archive, as docs/embedding.md says.
//
// A call enters in call.c, crosses into Go in export.go, and is served here.
package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"runtime"

	"github.com/spf13/pflag"

	"github.com/dwarfgen/dwarfgen/cmd/internal/flags"
	"github.com/dwarfgen/dwarfgen/description"
)

func main() {} // required of a library, and never run

// ballast is never touched, but counts as live heap. With next to nothing live,
// the collector would run every few dozen small calls and take a quarter of their time.
var ballast = make([]byte, 8<<20)

// request holds a call's arguments. attach is nil if there is nothing to attach to.
type request struct {
	description, attach []byte
	options             []string
}

// result is a dwarfgen_result. One with an error holds nothing else.
type result struct {
	data     []byte
	warnings []string
	err      error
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

func (q request) serve() result {
	options, err := q.parseOptions()
	if err != nil {
		return result{err: err}
	}
	d, err := description.Read(bytes.NewReader(q.description))
	if err != nil {
		return result{err: err}
	}
	if q.attach != nil {
		if options.Attach, err = description.NewBinary(q.attach); err != nil {
			return result{err: fmt.Errorf("attach: %w", err)}
		}
	}
	var out bytes.Buffer
	var warnings []string
	options.Warn = func(warning error) { warnings = append(warnings, warning.Error()) }
	if err := d.Emit(&out, options); err != nil {
		return result{err: err}
	}
	return result{data: out.Bytes(), warnings: warnings}
}

func (q request) parseOptions() (description.Options, error) {
	var emit flags.Emit
	dir := "."
	if len(q.options) > 0 { // declaring the flags would be a good part of a small call
		set := pflag.NewFlagSet("", pflag.ContinueOnError)
		set.SetOutput(io.Discard)
		set.Func("files-in", "what the description's paths are relative to", func(value string) error {
			dir = cmp.Or(value, ".")
			return nil
		})
		emit.Register(set)
		switch err := set.Parse(q.options); {
		case err != nil:
			return description.Options{}, err
		case set.NArg() > 0:
			return description.Options{}, fmt.Errorf("option %q is not a flag", set.Arg(0))
		}
		if err := flags.CheckNotEmpty(set); err != nil {
			return description.Options{}, err
		}
	}
	options, err := emit.Options(q.attach != nil)
	options.ReadFile = description.FilesIn(dir)
	return options, err
}
