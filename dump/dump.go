// Package dump reads what a GPU's driver leaves behind after a crash, and
// gives the stopped waves in it: CUDA core dumps, AMD's core files, and the
// text of ROCr's debug agent within any log.
//
// [Open] lists the waves and reads little else. Registers, memory and code are
// read from the file when they are asked for, so a [Dump] must stay open while
// its waves are in use. It is for one goroutine at a time.
package dump

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dwarfgen/dwarfgen/inspect"
)

var (
	// ErrNotDump is wrapped by the error for a file in none of the formats.
	ErrNotDump = errors.New("not a crash dump")
	// ErrMalformed is wrapped by the error for a dump too damaged to give anything.
	ErrMalformed = errors.New("damaged dump")
	// ErrLimit is wrapped by the error for input past a limit, which it names.
	ErrLimit = inspect.ErrLimit
)

// Options are the choices of [Open] and [Read]. The zero value is the usual one.
type Options struct {
	// Program is the code that ran. It stands in for a code object that the dump
	// only names. A CUDA core dump holds its code and takes none.
	Program *inspect.File
	// Progress, if set, is called now and then during long work. A total of 0
	// is not known.
	Progress func(task string, done, total int64)
}

// Dump is an open crash dump.
type Dump struct {
	Waves []*Wave // in the dump's order; there may be none
	// Notes are sentences about the whole dump, such as what is missing from it.
	Notes []string

	options Options
	modules []*module
	close   func() error
}

// Close releases the dump's file.
func (d *Dump) Close() error {
	if d.close == nil {
		return nil
	}
	return d.close()
}

// note adds a sentence to the notes, once.
func (d *Dump) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(d.Notes, text) {
		d.Notes = append(d.Notes, text)
	}
}

// add numbers a wave and appends it.
func (d *Dump) add(w *Wave) {
	w.Number, w.dump = len(d.Waves), d
	d.Waves = append(d.Waves, w)
}

func (d *Dump) progress(task string, done, total int64) {
	if d.options.Progress != nil {
		d.options.Progress(task, done, total)
	}
}

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrMalformed, fmt.Errorf(format, args...))
}
