package dwarfgen

import (
	"cmp"
	"debug/elf"
	"io"
	"math"

	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/internal/arch"
)

// Sections returns the debug sections and their relocations, for a compiler
// that writes its own container. Addresses are relocated against the kernels'
// names, except those of a kernel with [Kernel.SetAddress]. The result shares
// the module's memory, and is valid until the module is next written.
// Every error is an [*Error].
func (m *Module) Sections() (elfpack.Debug, error) {
	if err := m.Err(); err != nil {
		return elfpack.Debug{}, err
	}
	e := m.begin(arch.Ref(m.target).Processor(), cmp.Or(m.config.addressSize, 8))
	for id := kernelID(1); id <= m.kernels.last; id++ {
		k := m.kernels.at(id)
		start := address{offset: k.address}
		if !k.hasAddress {
			start = address{symbol: e.addSymbol(k.name)}
		}
		e.place(id, start, Offset(len(k.code)), 0)
	}
	e.checkPlacements()
	return e.encode()
}

// WriteELF writes a debug ELF that holds the code, a symbol for each function
// and the DWARF. It takes at most one [elfpack.Options], in which a zero Type
// means an executable. Nothing is written to w if the module has an error.
//
// A fault in the module is an [*Error]. Options that cannot be met give package
// elfpack's error, and a failed write wraps or is the error of w.
func (m *Module) WriteELF(w io.Writer, options ...elfpack.Options) error {
	o, err := m.checkOutput(w, options)
	if err != nil {
		return err
	}
	o.Type = cmp.Or(o.Type, elf.ET_EXEC)
	class := elf.ELFCLASS64
	if m.config.addressSize == 4 {
		class = elf.ELFCLASS32
	}
	e := m.begin(arch.Ref(m.target).Processor(), cmp.Or(m.config.addressSize, 8))
	kernels := e.listKernels()
	if e.err != nil {
		return e.err
	}
	for i, k := range kernels {
		// A kernel with an address gets a section of its own, and so can move alone.
		if address, ok := o.KernelBases[k.Name]; ok {
			kernels[i].Address, kernels[i].HasAddress = address, true
		}
	}
	// The DWARF needs the kernels' places, and the symbols need the subroutines'
	// ranges, which come with the DWARF. Symbols do not move code.
	file, err := elfpack.New(m.target, class, kernels)
	if err != nil {
		return err
	}
	e.routines = make([][]elfpack.Function, len(kernels)+1)
	debug, err := e.encodeFor(file)
	if err != nil {
		return err
	}
	for i := range debug.Sections {
		s := &debug.Sections[i]
		s.Fallback = !e.hasRules && s.Name == sectionNames[e.version][frameSection]
	}
	hasSubroutines := false
	for i := range kernels {
		kernels[i].Functions = e.routines[i+1]
		hasSubroutines = hasSubroutines || len(kernels[i].Functions) > 0
	}
	if hasSubroutines {
		if file, err = elfpack.New(m.target, class, kernels); err != nil {
			return err
		}
	}
	return finish(w, file, debug, &o)
}

// Binary is an ELF file to read, such as a [bytes.Reader] or an [io.SectionReader].
type Binary interface {
	io.ReaderAt
	Size() int64
}

// Attach writes a copy of a ZeBin, AMD code object, cubin or other ELF file with
// the module's DWARF in place of any that it had. Kernels are found by name. The
// binary gives their sizes, and the processor and lane counts where it knows them
// and the module does not. Attach takes at most one [elfpack.Options], to repack
// the result. Nothing is written to w if the module has an error.
//
// Errors are those of [Module.WriteELF], and package elfpack's for a fault in the
// binary. That wraps a [*elfpack.MissingKernelError] if a kernel is not there,
// [elfpack.ErrMalformed] if the file is damaged, and target.ErrUnknown if its
// machine is no target's.
func (m *Module) Attach(w io.Writer, binary Binary, options ...elfpack.Options) error {
	o, err := m.checkOutput(w, options)
	if err != nil {
		return err
	}
	if binary == nil {
		return m.errorf(site{}, ErrInvalid, "there is no binary to attach to")
	}
	file, err := elfpack.Read(binary, binary.Size())
	if err != nil {
		return err
	}
	found, err := file.Target()
	if err != nil {
		return err
	}
	addressSize := 8
	if file.Class() == elf.ELFCLASS32 {
		addressSize = 4
	}
	processor := arch.Ref(found).Processor()
	switch chosen := arch.Ref(m.target).Processor(); {
	case found.Machine() != m.target.Machine():
		return m.errorf(site{}, ErrConflict, "the module is for %v, but the binary is for %v", m.target, found)
	case m.config.addressSize != 0 && m.config.addressSize != addressSize:
		return m.errorf(site{}, ErrConflict, "the module has %d-byte addresses, but the binary is %v", m.config.addressSize, file.Class())
	case processor.Name == "":
		processor = chosen
	case chosen.Name != "" && (chosen.RegisterBytes != processor.RegisterBytes || chosen.ScaledStack != processor.ScaledStack):
		return m.errorf(site{}, ErrConflict, "the module is for %s, but the binary is for %s", chosen.Name, processor.Name)
	}
	e := m.begin(processor, addressSize)
	e.attaching = true
	debug, err := e.encodeFor(file)
	if err != nil {
		return err
	}
	if len(options) == 0 {
		return finish(w, file, debug, nil)
	}
	return finish(w, file, debug, &o)
}

// checkOutput returns the one set of options, if any is given.
func (m *Module) checkOutput(w io.Writer, options []elfpack.Options) (elfpack.Options, error) {
	switch err := m.Err(); {
	case err != nil:
		return elfpack.Options{}, err
	case w == nil:
		return elfpack.Options{}, m.errorf(site{}, ErrInvalid, "there is nowhere to write")
	case len(options) == 0:
		return elfpack.Options{}, nil
	case len(options) > 1:
		return elfpack.Options{}, m.errorf(site{}, ErrInvalid, "%d sets of options are given, not one", len(options))
	}
	return options[0], nil
}

func finish(w io.Writer, file *elfpack.File, debug elfpack.Debug, o *elfpack.Options) error {
	if err := file.Attach(debug); err != nil {
		return err
	}
	if o != nil {
		if err := file.Pack(*o); err != nil {
			return err
		}
	}
	_, err := file.WriteTo(w)
	return err
}

func (e *encoder) listKernels() []elfpack.Kernel {
	kernels := make([]elfpack.Kernel, e.m.kernels.last)
	for i := range kernels {
		id := kernelID(i + 1)
		k := e.m.kernels.at(id)
		if len(k.code) == 0 {
			e.failf(e.m.kernelSite(id), ErrInvalid, "it has no code to put in the file")
		}
		e.place(id, address{}, Offset(len(k.code)), 0)
		kernels[i] = elfpack.Kernel{Name: k.name, Code: k.code, Size: uint64(e.placements[id].size), Address: k.address, HasAddress: k.hasAddress}
	}
	return kernels
}

// encodeFor encodes the module for the kernels as they lie in file. In a binary,
// those of one section count from the first of them, so that lists need no
// relocations. In a debug ELF each counts from itself, and so can move alone.
func (e *encoder) encodeFor(file *elfpack.File) (elfpack.Debug, error) {
	m := e.m
	found := make([]elfpack.Placement, m.kernels.last+1)
	lowest := map[int]kernelID{} // by section
	for id := kernelID(1); id <= m.kernels.last; id++ {
		p, err := file.Locate(m.kernels.at(id).name)
		if err != nil {
			return elfpack.Debug{}, err
		}
		if p.Size > math.MaxUint32 {
			return elfpack.Debug{}, m.errorf(m.kernelSite(id), ErrLimit, "%d bytes of code are past the limit of 4 GiB", p.Size)
		}
		if found[id] = p; lowest[p.Section] == 0 || p.Offset < found[lowest[p.Section]].Offset {
			lowest[p.Section] = id
		}
	}
	symbols := make([]symbolIndex, len(found))
	for id := kernelID(1); id <= m.kernels.last; id++ {
		p := found[id]
		first := id
		if e.attaching {
			first = lowest[p.Section]
		}
		if symbols[first] == 0 {
			symbols[first] = e.addSymbol(m.kernels.at(first).name)
		}
		e.place(id, address{symbols[first], p.Offset - found[first].Offset}, Offset(p.Size), p.Lanes)
	}
	e.checkPlacements()
	return e.encode()
}

// place settles a kernel's size and lane count, given the bytes of code and the
// lanes that the output has for it. Either is 0 if not known.
func (e *encoder) place(id kernelID, start address, room Offset, lanes int) {
	k, processor := e.m.kernels.at(id), e.kernel.target.Processor
	size := cmp.Or(k.size, room)
	if k.size == 0 && k.stream != nil {
		size = unpaddedSize(k.stream, k.code, room)
	}
	switch lanes = cmp.Or(lanes, processor.Lanes); {
	case size == 0:
		e.failf(e.m.kernelSite(id), ErrInvalid, "it has neither code nor a size")
	case room != 0 && size > room:
		e.failf(e.m.kernelSite(id).at(size), ErrRange, "the size is past the code, which ends at %#x", room)
	case k.lanes != 0 && lanes != 0 && k.lanes != lanes:
		e.failf(e.m.kernelSite(id), ErrConflict, "it is given %d lanes, but its processor or binary runs %d", k.lanes, lanes)
	}
	e.placements[id] = placement{start, size, cmp.Or(k.lanes, lanes)}
}
