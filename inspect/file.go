// Package inspect reads the debug information of GPU binaries, ours and the
// vendors' alike: ZeBins, Intel's debug ELFs, AMD objects and code objects,
// cubins and x86-64 files.
//
// [Open] loads a binary. A [File] turns code into source positions and back,
// and draws both as a web page. [File.Explain] and [File.Evaluate] read the
// variables of a stopped wave. [Verify] checks a binary, even one too damaged
// to open.
package inspect

import (
	"errors"

	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/inspect/internal/wave"
	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/limit"
	"github.com/dwarfgen/dwarfgen/target"
)

var (
	// ErrMalformed is wrapped by the error for a damaged binary, or a file that is none.
	ErrMalformed = defect.ErrMalformed
	// ErrLimit is wrapped by the error for input past a limit, which it names.
	ErrLimit = limit.Err
	// ErrNoDebugInfo is the error for a binary with neither entries nor line tables.
	ErrNoDebugInfo = errors.New("the file has no debug information")
)

// File is a binary's debug information. It holds no open file, and its methods
// may be called from several goroutines.
type File struct {
	program *model.Program
	binary  *wave.Binary
	lost    *warnings
}

// Target returns the target that the debug information is for, with its
// processor if the file names one.
func (f *File) Target() target.Target { return f.program.Target }

// AddressSize returns the size in bytes of an address in the file: 4 or 8.
func (f *File) AddressSize() int { return f.program.Image.WordSize() }

// Kernel is a kernel, or a function whose code lies beside the kernels.
type Kernel struct {
	Name    string
	Address uint64 // in the file. Until they are loaded, several kernels may be at 0
	Size    uint64 // of its code, in bytes
}

// Kernels lists the file's kernels by address.
func (f *File) Kernels() []Kernel {
	kernels := make([]Kernel, len(f.program.Kernels))
	for i, k := range f.program.Kernels {
		kernels[i] = Kernel{k.Name, k.Address(k.Low), k.High - k.Low}
	}
	return kernels
}
