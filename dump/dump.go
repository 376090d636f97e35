// Package dump reads what a GPU's driver leaves behind after a crash, and
// gives the stopped waves in it: CUDA core dumps, AMD's core files, and the
// text of ROCr's debug agent within any log.
//
// [Open] lists the waves and reads little else. Registers, memory and code are
// read from the file when they are asked for, so a [Dump] must stay open while
// its waves are in use. It is for one goroutine at a time.
package dump

import (
	"slices"

	"github.com/dwarfgen/dwarfgen/dump/internal/crash"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/target"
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
	// Program is the code that ran. It stands in for a code object that the dump
	// only names. A CUDA core dump holds its code and takes none.
	Program *inspect.File
	// DebugDirs are searched for the separate debug files of the dump's code, as in [inspect.OpenOptions].
	DebugDirs []string
	// Progress, if set, is called now and then during long work. A total of 0
	// is not known.
	Progress func(task string, done, total int64)
}

// Dump is an open crash dump.
type Dump struct {
	Waves []*Wave // in the dump's order; there may be none
	// Notes are sentences about the whole dump, such as what is missing from it.
	Notes []string

	close func() error
}

// Close releases the dump's file.
func (d *Dump) Close() error {
	if d.close == nil {
		return nil
	}
	return d.close()
}

// Wave is a wave or a warp, as it was when the dump was made. It has the fields
// of the [inspect.Stopped] that its method Stopped returns, and also its Number in
// [Dump.Waves], its Name in the vendor's terms, and its Block.
type Wave = crash.Wave

// Index is the x, y and z of a block in its grid, or of a thread in its block.
type Index = crash.Index

// Group puts together waves that stopped in one place for one reason. Groups
// that faulted come first, and otherwise the larger before the smaller.
func Group(waves []*Wave) [][]*Wave {
	type key struct {
		stop               target.Stop
		exception, callers string
	}
	var groups [][]*Wave
	indexes := map[key]int{}
	for _, w := range waves {
		k := key{w.Stop, w.Exception, w.Callers}
		if _, known := indexes[k]; !known {
			indexes[k] = len(groups)
			groups = append(groups, nil)
		}
		groups[indexes[k]] = append(groups[indexes[k]], w)
	}
	slices.SortStableFunc(groups, func(a, b []*Wave) int {
		switch {
		case a[0].Faulted() == b[0].Faulted():
			return len(b) - len(a)
		case a[0].Faulted():
			return -1
		}
		return 1
	})
	return groups
}
