package dump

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

	"github.com/ianlancetaylor/demangle"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/container"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
)

// maxLoadedBytes is how far a code object is taken to reach where the dump gives only its start.
const maxLoadedBytes = 1 << 32

// amdCodeObject is what an AMD dump says of a code object. It holds none of them.
type amdCodeObject struct {
	bias uint64
	size uint64 // as loaded; 0 if not known
	uri  string // "" if not known
}

func (o amdCodeObject) holds(pc uint64) bool { return pc-o.bias < cmp.Or(o.size, maxLoadedBytes) }

// amdFunction is a kernel or function whose start the dump gives.
type amdFunction struct {
	address uint64 // in the running program
	name    string // demangled; "" if not known
}

// addCodeObjects makes modules of the code objects. The functions tell which of
// them the user's program stands in for. memory is nil for a dump that has none.
func (d *Dump) addCodeObjects(objects []amdCodeObject, functions map[amdFunction]bool, memory *coreMemory) {
	// Of those that may reach a PC, the nearest below it is first.
	slices.SortStableFunc(objects, func(a, b amdCodeObject) int { return cmp.Compare(b.bias, a.bias) })
	objectAt := func(address uint64) int {
		i, _ := slices.BinarySearchFunc(objects, address, func(o amdCodeObject, address uint64) int { return cmp.Compare(address, o.bias) })
		if i < len(objects) && objects[i].holds(address) {
			return i
		}
		return -1
	}
	within := map[int][]amdFunction{}
	for _, f := range slices.SortedFunc(maps.Keys(functions), func(a, b amdFunction) int {
		return cmp.Or(cmp.Compare(a.address, b.address), cmp.Compare(a.name, b.name))
	}) {
		i := objectAt(f.address)
		within[i] = append(within[i], f)
	}
	faulting := -1
	if len(d.Waves) > 0 {
		first := max(0, slices.IndexFunc(d.Waves, func(w *Wave) bool { return w.Stop.Causes != 0 }))
		faulting = objectAt(d.Waves[first].Stop.PC)
	}
	given := newGivenCode(d.options.Program)
	for i, o := range objects {
		m := &module{name: cmp.Or(o.uri, fmt.Sprintf("the code object at %#x", o.bias)), bias: o.bias, holds: o.holds}
		m.open = func() (*inspect.File, error) { return d.openCodeObject(o, memory) }
		if given.file != nil {
			d.standIn(given, m, within[i], faulting >= 0 && (i == faulting || o.uri != "" && o.uri == objects[faulting].uri))
		}
		d.modules = append(d.modules, m)
	}
	// Where the dump names no code object, a kernel's name and address place the program.
	for _, f := range within[-1] {
		if k, ok := given.named(f.name); ok {
			bias := f.address - k.Address
			d.modules = append(d.modules, &module{bias: bias, holds: func(pc uint64) bool { return pc-bias < given.end }, open: given.open})
		}
	}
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
		g.byName[k.Name], g.byName[withoutSpaces(demangle.Filter(k.Name))] = k, k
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
func (d *Dump) standIn(given *givenCode, m *module, functions []amdFunction, faulting bool) {
	fits := func(f amdFunction) bool {
		if k, ok := given.named(f.name); ok {
			return k.Address == f.address-m.bias
		}
		return faulting && f.name == "" && given.starts[f.address-m.bias]
	}
	if faulting && len(functions) == 0 || slices.ContainsFunc(functions, fits) {
		m.open = given.open
		return
	}
	for _, f := range functions {
		if k, ok := given.named(f.name); ok {
			d.problem("The given file has %s at %#x, and the code that ran had it at %#x. What is shown is wrong unless its instructions are the same.",
				k.Name, k.Address, f.address-m.bias)
			m.bias, m.open = f.address-k.Address, given.open
			return
		}
	}
	if faulting && len(functions) > 0 {
		d.problem("The given file is not the code that ran, and is not used: it has no %.200q at %#x.",
			cmp.Or(functions[0].name, "kernel"), functions[0].address-m.bias)
	}
}

// problem notes something that is left out or in doubt, unless there are many notes already.
func (d *Dump) problem(format string, args ...any) {
	const most = 16
	if len(d.Notes) < most {
		d.note(format, args...)
	} else {
		d.note("There are more such problems than are listed.")
	}
}

// openCodeObject reads a code object from where its URI leads.
func (d *Dump) openCodeObject(o amdCodeObject, memory *coreMemory) (*inspect.File, error) {
	const advice = "give the code object before the dump"
	if o.uri == "" {
		return nil, errors.New("the dump does not name its file; " + advice)
	}
	uri, err := container.ParseURI(o.uri)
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
	case memory != nil && memory.record(uri.Offset, 1) != nil:
		source = io.NewSectionReader(memory, int64(uri.Offset), int64(uri.Size))
	default:
		return nil, errors.New("it was in the host's memory, which the dump lacks; " + advice + " (the debug agent's --save-code-objects keeps a copy)")
	}
	if memory != nil && differs(source, memory, o.bias) {
		d.note("The code in %q is not that in the core file. If it was built again since, what is shown is wrong.", o.uri)
	}
	return inspect.ReadWith(source, inspect.OpenOptions{SymbolsSuffice: true})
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
func differs(source *io.SectionReader, memory *coreMemory, bias uint64) bool {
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
	loaded := memory.record(bias+file.Segments[i].Vaddr, len(code))
	return err == nil && loaded != nil && !bytes.Equal(code, loaded)
}
