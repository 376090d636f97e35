package inspect

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

var (
	// ErrNotFound is wrapped by the error for a kernel, an offset or a source
	// line that the file does not have.
	ErrNotFound = errors.New("not found")
	// ErrAmbiguous is wrapped by the error for an address or a name that
	// several kernels share.
	ErrAmbiguous = errors.New("ambiguous")
)

// Place is one byte of a file's code. Only the File that returned it can use it.
type Place struct {
	Kernel  string // "" outside every kernel
	Offset  uint64 // from the kernel's start
	Address uint64 // in the file, before any load bias

	pc    uint64
	valid bool
}

// String spells the place as "kernel+0x10", or as an address outside every kernel.
func (p Place) String() string {
	if p.Kernel == "" {
		return fmt.Sprintf("%#x", p.Address)
	}
	return fmt.Sprintf("%s+%#x", p.Kernel, p.Offset)
}

// Frame is one level of an inline chain. What is not known is empty or 0.
type Frame struct {
	Function string
	File     string
	Line     int // from 1; 0 also marks code that has no source
	Column   int // from 1
}

// FrameDetail is a [Frame] with what fewer callers need.
type FrameDetail struct {
	Frame
	// LinkageName is the function's mangled name, and "" if it has none.
	LinkageName string
	// Discriminator tells apart the blocks of code of one line. Only the innermost frame has one.
	Discriminator int

	program *model.Program
	frame   model.Frame
}

// Demangled returns the function's full name: its linkage name demangled, as in
// "ns::f(int)", or else its name after those of the namespaces and types around it.
func (d FrameDetail) Demangled() string {
	if d.program == nil {
		return Demangle(d.Function)
	}
	d.frame.LinkageName = d.LinkageName
	return d.program.Demangled(d.frame)
}

// FileAsWritten returns File with the "." and ".." that the compiler left in it.
func (d FrameDetail) FileAsWritten() string {
	return cmp.Or(d.frame.Table.Spelling(d.frame.File), d.File)
}

// Demangle spells a C++ or Rust linkage name, such as a kernel's, as its source
// does. It returns any other name as it is.
func Demangle(name string) string { return model.Demangle(name) }

func (f *File) place(pc uint64) Place {
	place := Place{Address: pc, pc: pc, valid: true}
	if k := f.program.KernelAt(pc); k != nil {
		place.Kernel, place.Offset, place.Address = k.Name, pc-k.Low, k.Address(pc)
	} else if s := f.program.Image.CodeAt(pc); s != nil {
		place.Address = pc - s.Base + s.Addr
	}
	return place
}

// readPlace is place for a PC whose unit may not have been read.
func (f *File) readPlace(pc uint64) (Place, error) {
	if err := f.program.Damage(pc); err != nil {
		return Place{}, err
	}
	return f.place(pc), nil
}

// At returns the place at an address in the file. An address outside the code
// is no error, and has no frames. Where kernels share addresses, as all do at
// 0 in a ZeBin or a cubin, the error wraps [ErrAmbiguous]: use [File.In].
func (f *File) At(address uint64) (Place, error) {
	if !f.program.Image.Moved {
		return f.readPlace(address)
	}
	sections := f.names.sections()
	if s := sections.shared.At(address); s != nil {
		return Place{}, fmt.Errorf("address %#x is %w: %s and %s share addresses; name a kernel and an offset",
			address, ErrAmbiguous, s[0].Name, s[1].Name)
	}
	if s := sections.all.At(address); s != nil {
		return f.readPlace(address - s.Addr + s.Base)
	}
	return Place{Address: address}, nil
}

// In returns the place at an offset from the start of a kernel or a function.
// Its name may be mangled, demangled, or as in the source.
func (f *File) In(name string, offset uint64) (Place, error) {
	r, err := f.named(name)
	if err != nil {
		return Place{}, err
	}
	if offset >= r.High-r.Low {
		return Place{}, fmt.Errorf("offset %#x %w: %s has %#x bytes", offset, ErrNotFound, name, r.High-r.Low)
	}
	return f.readPlace(r.Low + offset)
}

// Frames returns the inline chain at a place, innermost frame first. Each
// outer frame has the position of its call.
func (f *File) Frames(at Place) []Frame {
	if !at.valid {
		return nil
	}
	chain := f.program.AppendFrames(make([]model.Frame, 0, 8), at.pc)
	frames := make([]Frame, len(chain))
	for i, from := range chain {
		frames[i] = frameOf(from)
	}
	return frames
}

// AppendFrameDetails appends what [File.Frames] returns, with details.
func (f *File) AppendFrameDetails(details []FrameDetail, at Place) []FrameDetail {
	if !at.valid {
		return details
	}
	p := f.program
	for _, from := range p.AppendFrames(make([]model.Frame, 0, 8), at.pc) {
		details = append(details, FrameDetail{frameOf(from), p.LinkageName(from), int(from.Discriminator), p, from})
	}
	return details
}

func frameOf(from model.Frame) Frame {
	frame := Frame{Function: from.Name, Line: from.Line, Column: from.Column}
	if from.File != nil {
		frame.File = from.File.Path
	}
	return frame
}

// PrologueEnd returns where a breakpoint on a kernel or a function belongs: its
// first row marked prologue_end. With no such row it is, as in debuggers, the
// first statement after the entry, or else the entry itself.
func (f *File) PrologueEnd(name string) (Place, error) {
	r, err := f.named(name)
	if err != nil {
		return Place{}, err
	}
	return f.readPlace(f.prologueEnd(r))
}

func (f *File) prologueEnd(r ranges.Range) uint64 {
	// A kernel's section may hold subroutines too, with prologues of their own.
	if s := f.program.ScopeAt(r.Low); s != nil && s.Function.Code.Bounds().Contains(r.Low) {
		r.High = min(r.High, s.Function.Code.Bounds().High)
	}
	fallback := r.Low
	for sequence, i := range f.program.RowsIn(r) {
		row := sequence.Rows[i]
		if row.PrologueEnd {
			return row.PC
		}
		if fallback == r.Low && row.IsStmt && row.Line != 0 {
			fallback = row.PC
		}
	}
	return fallback
}

// FunctionBreakpoints returns where a breakpoint on a name belongs: the
// [File.PrologueEnd] of each function that has it, then the start of each call
// of them that was inlined.
func (f *File) FunctionBreakpoints(name string) ([]Place, error) {
	if err := f.program.LoadAll(); err != nil {
		return nil, err
	}
	found := f.names.everyCopy(name)
	var places []Place
	seen := map[uint64]bool{}
	add := func(pc uint64) {
		if !seen[pc] {
			seen[pc], places = true, append(places, f.place(pc))
		}
	}
	for _, r := range found.functions {
		add(f.prologueEnd(r))
	}
	for _, pc := range slices.Sorted(slices.Values(found.inlined)) {
		add(pc)
	}
	if places == nil {
		return nil, noFunction(name)
	}
	return places, nil
}

// Breakpoints returns where a breakpoint on a source line belongs: the line's
// first statement in each function and inlined call that has one. A line with
// no statement moves on to the next that has. The file is a whole path or its
// last elements.
func (f *File) Breakpoints(file string, line int) ([]Place, error) {
	if err := f.program.LoadAll(); err != nil {
		return nil, err
	}
	var best []statement
	known := false
	for _, source := range f.names.sources().byBase[path.Base(slashed(file))] {
		if !pathMatches(source.Path, file) {
			continue
		}
		known = true
		switch next := f.names.sources().statementsFrom(source, line); {
		case len(next) == 0:
		case len(best) == 0 || next[0].line < best[0].line:
			best = next
		case next[0].line == best[0].line:
			best = slices.Concat(best, next)
		}
	}
	if !known {
		return nil, fmt.Errorf("source file %q %w", file, ErrNotFound)
	}
	if len(best) == 0 || line < 1 {
		return nil, fmt.Errorf("%s:%d %w: no code is on or after that line", file, line, ErrNotFound)
	}
	return f.firstInEachFrame(best), nil
}

func (f *File) firstInEachFrame(statements []statement) []Place {
	type owner struct {
		frame  *model.Scope
		kernel *model.Kernel
	}
	seen := map[owner]bool{}
	var places []Place
	for _, s := range slices.SortedFunc(slices.Values(statements), func(a, b statement) int { return cmp.Compare(a.pc, b.pc) }) {
		key := owner{kernel: f.program.KernelAt(s.pc)}
		if scope := f.program.ScopeAt(s.pc); scope != nil {
			key.frame = scope.Frame
		}
		if !seen[key] {
			seen[key], places = true, append(places, f.place(s.pc))
		}
	}
	return places
}

func slashed(name string) string { return path.Clean(strings.ReplaceAll(name, `\`, "/")) }

func pathMatches(whole, tail string) bool {
	whole, tail = slashed(whole), slashed(tail)
	return whole == tail || strings.HasSuffix(whole, "/"+tail)
}
