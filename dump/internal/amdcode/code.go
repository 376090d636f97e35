// Package amdcode finds the code objects that AMD's core files and logs name but do not hold.
package amdcode

import (
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/dump/internal/crash"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/container"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
)

// Limits on a core file or a log. A node of eight of the largest GPUs runs 80,000
// waves, and a program that loads every ROCm library has a few thousand code objects.
const (
	MaxWaves   = 1 << 18
	MaxObjects = 1 << 16
)

// NoteNotStopped is the note of a wave that has no cause.
const NoteNotStopped = "The dump gives this wave no stop reason, so it is taken to have been running."

// maxLoadedBytes is how far a code object is taken to reach where the dump gives only its start.
const maxLoadedBytes = 1 << 32

// Object is what an AMD dump says of a code object. It holds none of them.
type Object struct {
	Bias uint64
	Size uint64 // as loaded; 0 if not known
	URI  string // "" if not known
}

func (o Object) holds(pc uint64) bool { return pc-o.Bias < cmp.Or(o.Size, maxLoadedBytes) }

// Function is a kernel or function whose start the dump gives.
type Function struct {
	Address uint64 // in the running program
	Name    string // demangled; "" if not known
}

// Modules makes modules of the code objects. The functions tell which of
// them the user's program stands in for. memory is nil for a dump that has none.
func Modules(d *crash.Dump, waves []*crash.Wave, objects []Object, functions map[Function]bool, memory io.ReaderAt) (modules crash.Modules) {
	// Of those that may reach a PC, the nearest below it is first.
	slices.SortFunc(objects, func(a, b Object) int {
		return cmp.Or(cmp.Compare(b.Bias, a.Bias), cmp.Compare(b.URI, a.URI), cmp.Compare(a.Size, b.Size))
	})
	objectAt := func(address uint64) int {
		i, _ := slices.BinarySearchFunc(objects, address, func(o Object, address uint64) int { return cmp.Compare(address, o.Bias) })
		if i < len(objects) && objects[i].holds(address) {
			return i
		}
		return -1
	}
	within := map[int][]Function{}
	for _, f := range slices.SortedFunc(maps.Keys(functions), func(a, b Function) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.Name, b.Name))
	}) {
		i := objectAt(f.Address)
		within[i] = append(within[i], f)
	}
	faulting := -1
	if len(waves) > 0 {
		first := max(0, slices.IndexFunc(waves, func(w *crash.Wave) bool { return w.Stop.Causes != 0 }))
		faulting = objectAt(waves[first].Stop.PC)
	}
	given := newGivenCode(d.Program)
	for i, o := range objects {
		m := &crash.Module{Name: cmp.Or(o.URI, fmt.Sprintf("the code object at %#x", o.Bias)), Bias: o.Bias, Holds: o.holds}
		m.Open = func() (*inspect.File, error) { return open(o, memory, d.OpenOptions()) }
		if given.file != nil {
			standIn(d, given, m, within[i], faulting >= 0 && (i == faulting || o.URI != "" && o.URI == objects[faulting].URI))
		}
		modules = append(modules, m)
	}
	// Where the dump names no code object, a kernel's name and address place the program.
	for _, f := range within[-1] {
		if k, ok := given.named(f.Name); ok {
			bias := f.Address - k.Address
			modules = append(modules, &crash.Module{Bias: bias, Holds: func(pc uint64) bool { return pc-bias < given.end }, Open: given.open})
		}
	}
	return modules
}

// givenCode is the program that the user gave, which may be nil.
type givenCode struct {
	file   *inspect.File
	byName map[string]inspect.Kernel // by symbol, and by demangled name with no spaces
	starts map[uint64]bool
	end    uint64 // of the last kernel
}

func newGivenCode(file *inspect.File) *givenCode {
	g := &givenCode{file: file, byName: map[string]inspect.Kernel{}, starts: map[uint64]bool{}}
	if file == nil {
		return g
	}
	for _, k := range file.Kernels() {
		g.byName[k.Name], g.byName[withoutSpaces(inspect.Demangle(k.Name))] = k, k
		g.starts[k.Address] = true
		g.end = max(g.end, k.Address+k.Size)
	}
	return g
}

// withoutSpaces drops what demanglers differ in.
func withoutSpaces(name string) string { return strings.ReplaceAll(name, " ", "") }

func (g *givenCode) open() (*inspect.File, error) { return g.file, nil }

func (g *givenCode) named(name string) (inspect.Kernel, bool) {
	k, ok := g.byName[withoutSpaces(name)]
	if !ok { // a compiler may have told us the name without its parameters
		bare, _, _ := strings.Cut(name, "(")
		k, ok = g.byName[bare]
	}
	return k, ok && name != ""
}

// standIn makes the given program the module's code if it has one of the
// functions that the dump places in the module. Addresses alone are alike in
// many code objects, so without names it serves only the faulting one.
func standIn(d *crash.Dump, given *givenCode, m *crash.Module, functions []Function, faulting bool) {
	fits := func(f Function) bool {
		if k, ok := given.named(f.Name); ok {
			return k.Address == f.Address-m.Bias
		}
		return faulting && f.Name == "" && given.starts[f.Address-m.Bias]
	}
	if faulting && len(functions) == 0 || slices.ContainsFunc(functions, fits) {
		m.Open = given.open
		return
	}
	for _, f := range functions {
		if k, ok := given.named(f.Name); ok {
			d.Problem("The given file has %s at %#x, and the code that ran had it at %#x. What is shown is wrong unless its instructions are the same.",
				k.Name, k.Address, f.Address-m.Bias)
			m.Bias, m.Open = f.Address-k.Address, given.open
			return
		}
	}
	if faulting && len(functions) > 0 {
		d.Problem("The given file is not the code that ran, and is not used: it has no %.200q at %#x.",
			cmp.Or(functions[0].Name, "kernel"), functions[0].Address-m.Bias)
	}
}

// open reads a code object from where its URI leads.
func open(o Object, memory io.ReaderAt, options inspect.OpenOptions) (*inspect.File, error) {
	const advice = "give the code object before the dump"
	if o.URI == "" {
		return nil, errors.New("the dump does not name its file; " + advice)
	}
	uri, err := container.ParseURI(o.URI)
	if err != nil {
		return nil, err
	}
	var source *io.SectionReader
	switch {
	case !uri.Memory:
		file, size, err := openRegular(uri.Path)
		if err != nil {
			return nil, fmt.Errorf("%w; %s", err, advice)
		}
		defer file.Close() //nolint:errcheck // only read
		source = io.NewSectionReader(io.NewSectionReader(file, 0, size), int64(uri.Offset), cmp.Or(int64(uri.Size), size))
	case memory != nil && readAll(memory, uri.Offset, 1) != nil:
		source = io.NewSectionReader(memory, int64(uri.Offset), int64(uri.Size))
	default:
		return nil, errors.New("it was in the host's memory, which the dump lacks; " + advice + " (the debug agent's --save-code-objects keeps a copy)")
	}
	if memory != nil && differs(source, memory, o.Bias) {
		return nil, errors.New("its code is not that in the core file, so it has changed since and is not used")
	}
	if uri.Memory {
		return inspect.ReadWith(source, options)
	}
	// Opened by its URI, it has a path from which to find its debug files.
	file, err := inspect.OpenContainer(o.URI)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // only read
	if len(file.Images) == 0 {
		return nil, errors.New("it holds no code")
	}
	return file.Images[0].OpenWith(options)
}

// openRegular opens a path that came from a dump. Opening a device or a pipe
// may block or act, and a path that names a Windows share reaches the network.
func openRegular(path string) (*os.File, int64, error) {
	if len(filepath.VolumeName(path)) > len("C:") {
		return nil, 0, fmt.Errorf("%q is not a local file", path)
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, err
	}
	if !info.Mode().IsRegular() {
		return nil, 0, fmt.Errorf("%q is not a regular file", path)
	}
	file, err := os.Open(path)
	return file, info.Size(), err
}

// differs reports whether a code object has other instructions than were loaded at bias.
func differs(source *io.SectionReader, memory io.ReaderAt, bias uint64) bool {
	const maxCompared = 64 << 20
	file, err := elffile.Read(source, source.Size())
	if err != nil {
		return false
	}
	i := slices.IndexFunc(file.Segments, func(s elf.ProgHeader) bool { return s.Type == elf.PT_LOAD && s.Flags&elf.PF_X != 0 })
	if i < 0 {
		return false
	}
	code, err := file.Bytes(file.Segments[i].Off, min(file.Segments[i].Filesz, maxCompared))
	loaded := readAll(memory, bias+file.Segments[i].Vaddr, len(code))
	return err == nil && loaded != nil && !bytes.Equal(code, loaded)
}

// readAll returns nil if memory lacks any of the bytes.
func readAll(memory io.ReaderAt, address uint64, size int) []byte {
	data := make([]byte, size)
	if _, err := memory.ReadAt(data, int64(address)); err != nil {
		return nil
	}
	return data
}
