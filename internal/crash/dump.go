// Package crash holds what the reader of each format fills in: the waves, notes
// about the dump, and the modules of code. Package dump is its public face, and
// explain, query and dap take from here what other programs do not need.
package crash

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/dwarfgen/dwarfgen/inspect"
)

var (
	// ErrNotDump is wrapped by the error for a file in none of the formats.
	ErrNotDump = errors.New("not a crash dump")
	// ErrMalformed is wrapped by the error for a dump too damaged to give anything.
	ErrMalformed = errors.New("damaged dump")
)

// Malformed returns an error that wraps [ErrMalformed].
func Malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrMalformed, fmt.Errorf(format, args...))
}

// Dump is a dump that is being read.
type Dump struct {
	// Given returns the user's files that have a function whose symbol is wanted, or the only one.
	Given     func(wanted func(symbol string) bool) []*inspect.File
	Files     *sync.Map // of the code objects that it names, which other dumps may share
	ReadFile  func(path string) ([]byte, error)
	DebugDirs []string
	Progress  func(task string, done, total int64)

	// ReadErr is what ended a piped or compressed core file early, or nil.
	ReadErr error

	Waves   []*Wave
	Modules []*Module
	Errors  []*ReportedError
	Notes   []string
	Idle    bool // it is whole, and no kernel was running
}

// OpenOptions are those for the dump's modules.
func (d *Dump) OpenOptions() inspect.OpenOptions {
	return inspect.OpenOptions{SymbolsSuffice: true, SkipDamage: true, DebugDirs: d.DebugDirs, ReadFile: d.ReadFile}
}

// Add gives a wave the next number and appends it.
func (d *Dump) Add(w *Wave) {
	w.Number = len(d.Waves)
	d.Waves = append(d.Waves, w)
}

// Note adds a sentence to the notes, unless it is there already.
func (d *Dump) Note(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if !slices.Contains(d.Notes, text) {
		d.Notes = append(d.Notes, text)
	}
}

// Problem is [Dump.Note] for damage that may repeat without end. Only the first few are listed.
func (d *Dump) Problem(format string, args ...any) {
	const most = 16
	if len(d.Notes) < most {
		d.Note(format, args...)
	} else {
		d.Note("There are more such problems than are listed.")
	}
}

// CountingReader counts the bytes that are read through it.
type CountingReader struct {
	io.Reader
	Count int64
}

func (c *CountingReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.Count += int64(n)
	return n, err
}
