// Package explain says why a kernel died or hangs. It reads crash dumps and
// snapshots, chooses the waves to show, and gives each group of like waves a
// [Report], in sentences and as JSON. The command, the debug adapter, C and
// Python all present a stop through it.
package explain

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/filetype"
	"github.com/dwarfgen/dwarfgen/internal/input"
	"github.com/dwarfgen/dwarfgen/internal/limit"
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
	// Program is the code that ran. A snapshot needs it.
	dump.Options
	// Stdin is read for the path "-".
	Stdin io.Reader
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

// Crash is an open dump or snapshot. It is for one goroutine at a time.
type Crash struct {
	Dump *dump.Dump // nil for a snapshot

	options  Options
	snapshot *inspect.Snapshot
	file     *os.File // nil for standard input
}

// Open reads the crash dump or the snapshot at a path. A dump with no waves is an error.
func Open(path string, options Options) (*Crash, error) {
	c, in, name := &Crash{options: options}, options.Stdin, "standard input"
	if path != "-" || in == nil {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		c.file, in, name = file, file, path
	}
	err := c.read(in)
	if err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	} else if c.Dump != nil {
		err = c.prepareDump()
	}
	if err != nil {
		c.Close()
		return nil, withProcessorHint(err)
	}
	return c, nil
}

// Close releases the input. It was only read, so there is no error to report.
func (c *Crash) Close() {
	if c.Dump != nil {
		_ = c.Dump.Close()
	}
	if c.file != nil {
		_ = c.file.Close()
	}
}

// read tells a dump from a snapshot. A log may start as JSON does, so text that
// is no snapshot is still searched for a dump.
func (c *Crash) read(in io.Reader) (err error) {
	start, in := input.Peek(in)
	kind := filetype.Of(start)
	mayBeSnapshot := kind == filetype.JSON || len(bytes.TrimSpace(start)) == 0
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
		if notSnapshot == nil || errors.As(notSnapshot, new(OptionError)) {
			return notSnapshot
		}
		in = bytes.NewReader(text)
	}
	c.Dump, err = dump.Read(in, c.options.Options)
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

func (c *Crash) readSnapshot(in io.Reader) error {
	o := &c.options
	t, err := c.withProcessor(o.Program.Target())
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

func (c *Crash) prepareDump() (err error) {
	if len(c.Dump.Waves) == 0 {
		return errors.New(strings.Join(c.Dump.Notes, " "))
	}
	for _, w := range c.Dump.Waves {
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
	wave, err := c.options.Program.Stopped(c.snapshot, c.snapshotOptions(nil))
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
