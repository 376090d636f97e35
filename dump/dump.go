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
	"slices"
	"sync"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/crash"
)

var (
	// ErrNotDump is wrapped by the error for a file in none of the formats.
	ErrNotDump = crash.ErrNotDump
	// ErrMalformed is wrapped by the error for a dump too damaged to give anything.
	ErrMalformed = crash.ErrMalformed
	// ErrLimit is wrapped by the error for input past a limit, which it names.
	ErrLimit = inspect.ErrLimit
)

// Options are the choices of [Open] and [Read]. The zero value is the usual one.
type Options struct {
	// Program is the code that ran. It stands in for a code object that the dump only
	// names, and gives its debug information to a module that has none. It is not
	// used where the dump shows it to be other code.
	Program *inspect.File
	// Programs, if set, is asked in place of Program. It returns those of the user's
	// files that have a function whose symbol is wanted.
	Programs func(wanted func(symbol string) bool) []*inspect.File
	// HostCore is the path of the host's core file that goes with an AMD GPU's.
	HostCore string
	// Files, if set, lets several dumps share the code objects that they name. Its contents are this package's.
	Files *sync.Map
	// DebugDirs and ReadFile are for the separate debug files of the dump's code, as in [inspect.OpenOptions].
	DebugDirs []string
	ReadFile  func(path string) ([]byte, error)
	// Progress, if set, is called now and then during long work. A total of 0
	// is not known.
	Progress func(task string, done, total int64)
}

// Dump is an open crash dump.
type Dump struct {
	Waves   []*Wave          // in the dump's order; there may be none
	Modules []*Module        // the code that was loaded
	Errors  []*ReportedError // those of compute-sanitizer, in a log
	Idle    bool             // the dump is whole, and no kernel was running

	contents *crash.Dump
	closers  []func() error
}

// Notes returns sentences about the whole dump, such as what is missing from it.
// There may be more once its code has been read.
func (d *Dump) Notes() []string { return slices.Clip(d.contents.Notes) }

// Close releases the dump's files.
func (d *Dump) Close() (err error) {
	for _, closeFile := range d.closers {
		err = errors.Join(err, closeFile())
	}
	d.closers = nil
	return err
}

// Wave is a wave or a warp, as it was when the dump was made. These of its fields and methods are for other programs:
//
//	Number  int    // in Dump.Waves
//	Name    string // in the vendor's terms
//	Block   *Index // nil if the dump does not say
//	Process string // its rank's label, in a log of several
//
//	Stopped() inspect.Stopped      // for its calls and variables
//	Faulted() bool                 // it stopped for a reason of its own
//	Thread(lane int) (Index, bool) // false if it is not known
type Wave = crash.Wave

// Index is the x, y and z of a block in its grid, or of a thread in its block.
type Index = crash.Index

// Module is a binary that was loaded, with its Name and load Bias. File returns its debug information.
type Module = crash.Module

// ReportedError has the Title and the Details of an error that compute-sanitizer reported.
type ReportedError = crash.ReportedError

// Group puts together waves that stopped in one place for one reason, through the same
// calls, even if their processes loaded the code at different addresses. Groups that
// faulted come first, and otherwise the larger before the smaller.
func Group(waves []*Wave) [][]*Wave { return crash.Group(waves) }
