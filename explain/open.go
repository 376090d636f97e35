// Package explain says why a kernel died or hangs. [Open] reads crash dumps or a
// snapshot, and [Crash.WriteText] and [Crash.WriteJSON] print what the command does.
// [Crash.Explain] gives a [Report] for each group of like waves.
package explain

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/filetype"
	"github.com/dwarfgen/dwarfgen/internal/input"
	"github.com/dwarfgen/dwarfgen/internal/limit"
	"github.com/dwarfgen/dwarfgen/query"
	"github.com/dwarfgen/dwarfgen/target"
)

const (
	maxRecordBytes   = 4 << 20 // well above a wave with every register and all of its LDS
	maxSnapshotBytes = 1 << 30
)

// OptionError is an error in the options, and not in an input.
type OptionError struct{ error }

// Options say how to read the input. The zero value suits a dump that holds or names its code.
type Options struct {
	// Program is the file with the code that ran, or nil. A snapshot needs it, and so
	// does a dump that neither holds its code nor can find it. [Crash.Close] closes it.
	Program *query.Binary
	// DebugDirs are searched for the separate debug files of a dump's code.
	DebugDirs []string
	// SourceDirs are searched for the source that the text quotes.
	SourceDirs []string
	// Streams are read in place of the paths that are their keys, such as "-".
	Streams map[string]io.Reader
	// Progress, if set, is called now and then during long work. A total of 0 is not known.
	Progress func(task string, done, total int64)
	// Warn, if set, is told of each file of a job that [Crash.WriteJSON] could not read.
	Warn func(error)
	// Processor, such as "gfx90a", replaces the one that the input names.
	Processor string
	// AddressMask, if not 0, says that addresses may carry their space's tag.
	AddressMask target.AddressMask
	// Demangle spells functions with the types of their parameters.
	Demangle bool

	// The rest apply only to a snapshot. Kernel and LoadBias replace its own.
	Kernel   string
	LoadBias *uint64
	Traps    target.TrapConvention
	// Record, if set, says that the input is an AMD context-save record of this shape.
	Record *target.RecordShape
}

// Crash is an open snapshot, a dump, or the dumps of a job. It is for one goroutine at a time.
type Crash struct {
	Dump *dump.Dump // nil unless it is one dump

	options  Options
	names    namer
	input    *openDump
	members  []*member // of a job
	snapshot *inspect.Snapshot
	program  *inspect.File // of the snapshot

	files      sync.Map
	programMu  sync.Mutex // the dumps of a job are read at once
	programErr error
}

// openDump is an input, and the dump in it once that has been read.
type openDump struct {
	*dump.Dump
	name string // for messages
	in   io.Reader
	file *os.File // nil for a stream
}

// close has no error to report, since the input was only read.
func (d *openDump) close() {
	if d.Dump != nil {
		_ = d.Close()
	}
	if d.file != nil {
		_ = d.file.Close()
	}
}

// Open reads a snapshot or a crash dump. Several paths, or that of a folder, are the
// dumps of a job, which are read only by [Crash.Explain]. One dump that has neither a
// wave nor a reported error is an error, which says how to get a better one.
func Open(paths []string, options Options) (*Crash, error) {
	if options.Progress == nil {
		options.Progress = func(string, int64, int64) {}
	}
	c := &Crash{options: options, names: namer{options.Demangle}}
	if err := c.open(paths); err != nil {
		c.Close()
		return nil, withProcessorHint(err)
	}
	return c, nil
}

func (c *Crash) open(paths []string) error {
	members, err := c.findMembers(paths)
	if err != nil {
		return err
	}
	// A GPU's core and its host's are one dump.
	if len(members) != 1 || !slices.Contains(paths, members[0].path) {
		c.members = append([]*member{}, members...)
		return nil
	}
	if c.input, err = c.openInput(members[0].path); err != nil {
		return err
	}
	if err := c.read(members[0]); err != nil {
		if errors.As(err, new(programError)) {
			return err
		}
		return fmt.Errorf("%s: %w", c.input.name, err)
	}
	c.Dump = c.input.Dump
	switch {
	case c.Dump == nil:
		return nil
	case len(c.Dump.Waves) == 0 && len(c.Dump.Errors) == 0:
		return errors.New(strings.Join(c.Dump.Notes(), " "))
	}
	return c.prepare(c.Dump)
}

func (c *Crash) openInput(path string) (*openDump, error) {
	if stream := c.options.Streams[path]; stream != nil {
		if path == "-" {
			path = "standard input"
		}
		return &openDump{name: path, in: stream}, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return &openDump{name: path, in: file, file: file}, nil
}

// IsSnapshot reports whether the crash is the snapshot of one wave.
func (c *Crash) IsSnapshot() bool { return c.snapshot != nil }

// Explain calls show with the report of the group that matters most, or of each if all are chosen.
func (c *Crash) Explain(choice Choice, show func(*Report) error) error {
	_, err := c.explain(choice, show)
	return err
}

// explain also returns a summary of the other groups, unless the first report's job has that.
func (c *Crash) explain(choice Choice, show func(*Report) error) ([]summary, error) {
	if choice.Thread != nil && len(choice.Lanes) > 0 {
		return nil, OptionError{errors.New("--thread and --lane both choose a lane")}
	}
	checked := func(r *Report) error {
		if c.programErr != nil {
			return c.programErr
		}
		return show(r)
	}
	switch {
	case c.members != nil:
		return nil, c.explainJob(choice, checked)
	case c.Dump != nil:
		return c.explainDump(choice, checked)
	}
	x, err := c.program.Explain(c.snapshot, c.snapshotOptions(choice.Lanes))
	if err != nil {
		return nil, withProcessorHint(err)
	}
	return nil, show(&Report{Explanation: x, names: c.names})
}

// programs is [dump.Options.Programs]. It keeps the first error for [Crash.Explain] to return.
func (c *Crash) programs(wanted func(symbol string) bool) []*inspect.File {
	if c.options.Program == nil {
		return nil
	}
	c.programMu.Lock()
	defer c.programMu.Unlock()
	files, err := c.options.Program.Files(wanted)
	c.programErr = cmp.Or(c.programErr, err)
	return files
}

// dumpOptions has debug files looked for beside the dump too.
func (c *Crash) dumpOptions(m *member) dump.Options {
	return dump.Options{
		Programs: c.programs, HostCore: m.host, Files: &c.files, Progress: c.options.Progress,
		DebugDirs: append(slices.Clip(c.options.DebugDirs), filepath.Dir(m.path)),
	}
}

// Close releases the input. It was only read, so there is no error to report.
func (c *Crash) Close() {
	if c.input != nil {
		c.input.close()
	}
	for _, m := range c.members {
		if m.kept != nil {
			m.kept.close()
		}
	}
	if c.options.Program != nil {
		_ = c.options.Program.Close()
	}
}

// read tells a dump from a snapshot. A log may start as JSON does, so text that
// is no snapshot is still searched for a dump.
func (c *Crash) read(m *member) (err error) {
	start, in := input.Peek(c.input.in)
	kind := filetype.Of(start)
	// A snapshot is one object, and a log of JSON lines has one on each line.
	mayBeSnapshot := kind == filetype.JSON && !bytes.Contains(start, []byte("}\n{")) || len(bytes.TrimSpace(start)) == 0
	var notSnapshot error
	switch {
	case c.options.Program == nil:
	case c.options.Record != nil:
		return c.readSnapshot(in)
	case mayBeSnapshot:
		text, err := limit.ReadAll(in, maxSnapshotBytes)
		if err != nil {
			return err
		}
		notSnapshot = c.readSnapshot(bytes.NewReader(text))
		if notSnapshot == nil {
			return nil
		}
		in = bytes.NewReader(text)
	}
	c.input.Dump, err = dump.Read(in, c.dumpOptions(m))
	switch {
	case !errors.Is(err, dump.ErrNotDump):
		return err
	case c.options.Program != nil:
		return cmp.Or(notSnapshot, fmt.Errorf("%w, and no snapshot, which is a JSON object", err))
	case kind == filetype.ELF || kind == filetype.JSON:
		return OptionError{fmt.Errorf("%w; to explain a snapshot, give FILE and then the snapshot", err)}
	}
	return err
}

// programError is an error in the program, which names that file itself.
type programError struct{ error }

func (e programError) Unwrap() error { return e.error }

func (c *Crash) readSnapshot(in io.Reader) (err error) {
	o := &c.options
	if c.program, err = o.Program.File(o.Kernel); err != nil {
		return programError{err}
	}
	t, err := c.withProcessor(c.program.Target())
	if err != nil {
		return err
	}
	if o.Record == nil {
		c.snapshot, err = inspect.ReadSnapshot(in, t)
	} else if data, readErr := limit.ReadAll(in, maxRecordBytes); readErr != nil {
		return fmt.Errorf("context-save record: %w", readErr)
	} else {
		c.snapshot, err = inspect.SnapshotOfRecord(t, data, *o.Record)
	}
	if err != nil {
		return err
	}
	if o.LoadBias != nil {
		c.snapshot.LoadBias = *o.LoadBias
	}
	c.snapshot.Kernel = cmp.Or(o.Kernel, c.snapshot.Kernel)
	return nil
}

func (c *Crash) prepare(d *dump.Dump) (err error) {
	for _, w := range d.Waves {
		w.AddressMask = c.options.AddressMask
		if w.Target, err = c.withProcessor(w.Target); err != nil {
			return err
		}
	}
	return nil
}

func (c *Crash) withProcessor(t target.Target) (target.Target, error) {
	if c.options.Processor == "" {
		return t, nil
	}
	t, err := t.WithProcessor(c.options.Processor)
	if err != nil {
		return t, OptionError{fmt.Errorf("--processor: %w", err)}
	}
	return t, nil
}

// Snapshot returns the wave of a crash that is no dump.
func (c *Crash) Snapshot() (inspect.Stopped, error) {
	wave, err := c.program.Stopped(c.snapshot, c.snapshotOptions(nil))
	return wave, withProcessorHint(err)
}

func (c *Crash) snapshotOptions(lanes []int) inspect.ExplainOptions {
	return inspect.ExplainOptions{Lanes: lanes, Convention: c.options.Traps, AddressMask: c.options.AddressMask}
}

func withProcessorHint(err error) error {
	if errors.Is(err, target.ErrNeedsProcessor) {
		return fmt.Errorf("%w; name it with --processor", err)
	}
	return err
}
