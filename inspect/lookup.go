package inspect

import "github.com/dwarfgen/dwarfgen/inspect/internal/lookup"

var (
	// ErrNotFound is wrapped by the error for a kernel, an offset or a source
	// line that the file does not have.
	ErrNotFound = lookup.ErrNotFound
	// ErrAmbiguous is wrapped by the error for an address or a name that
	// several kernels share.
	ErrAmbiguous = lookup.ErrAmbiguous
)

// Place is one byte of a file's code. Only the File that returned it can use it.
type Place struct {
	Kernel  string // "" outside every kernel
	Offset  uint64 // from the kernel's start
	Address uint64 // in the file, before any load bias

	pc    uint64
	hasPC bool
}

func placeOf(p lookup.Place) Place { return Place{p.Kernel, p.Offset, p.Address, p.PC, p.HasPC} }

func (p Place) inner() lookup.Place {
	return lookup.Place{Kernel: p.Kernel, Offset: p.Offset, Address: p.Address, PC: p.pc, HasPC: p.hasPC}
}

func placeOr(p lookup.Place, err error) (Place, error) { return placeOf(p), err }

func placesOr(found []lookup.Place, err error) (places []Place, _ error) {
	for _, p := range found {
		places = append(places, placeOf(p))
	}
	return places, err
}

// String spells the place as "kernel+0x10", or as an address outside every kernel.
func (p Place) String() string { return p.inner().String() }

// At returns the place at an address in the file. An address outside the code
// is no error, and has no frames. Where kernels share addresses, as all do at
// 0 in a ZeBin or a cubin, the error wraps [ErrAmbiguous]: use [File.In].
func (f *File) At(address uint64) (Place, error) {
	return placeOr(f.binary.At(address))
}

// In returns the place at an offset from the start of a kernel or a function.
// Its name may be mangled, demangled, or as in the source.
func (f *File) In(name string, offset uint64) (Place, error) {
	return placeOr(f.binary.In(name, offset))
}

// PrologueEnd returns where a breakpoint on a kernel or a function belongs: its
// first row marked prologue_end. With no such row it is, as in debuggers, the
// first statement after the entry, or else the entry itself.
func (f *File) PrologueEnd(name string) (Place, error) {
	return placeOr(f.binary.PrologueEnd(name))
}

// FunctionBreakpoints returns where a breakpoint on a name belongs: the
// [File.PrologueEnd] of each function that has it, then the start of each call
// of them that was inlined.
func (f *File) FunctionBreakpoints(name string) ([]Place, error) {
	return placesOr(f.binary.FunctionBreakpoints(name))
}

// Breakpoints returns where a breakpoint on a source line belongs: the line's
// first statement in each function and inlined call that has one, or else the
// entry of the call that is inlined on that line. A line with neither moves on
// to the next that has. The file is a whole path or its last elements.
func (f *File) Breakpoints(file string, line int) ([]Place, error) {
	return placesOr(f.binary.Breakpoints(file, line))
}

// IsStatement reports whether a step by source line may end at a place: a row with
// is_stmt and a line starts there, and the function's prologue_end is not further on.
func (f *File) IsStatement(at Place) bool { return at.hasPC && f.binary.IsStatement(at.pc) }
