package dwarfgen

import (
	"cmp"
	"debug/elf"
	"errors"
	"io"
	"math"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/resolve"
	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/filetype"
)

// Sections returns the debug sections and their relocations, for a compiler
// that writes its own container. Addresses are relocated against the kernels'
// names, except those of a kernel with [Kernel.SetAddress]. The result shares
// the module's memory, and is valid until the module is next written.
// Every error is an [*Error].
func (m *Module) Sections() (elfpack.Debug, error) {
	if err := m.checkForBinary(); err != nil {
		return elfpack.Debug{}, err
	}
	out := m.newOutput()
	for _, k := range m.recorded.Kernels.All() {
		start := resolve.Address{Offset: k.Address}
		if !k.HasAddress {
			start = out.AddSymbol(k.Name)
		}
		out.Placements = append(out.Placements, resolve.Placement{Start: start, Size: Offset(len(k.Code))})
	}
	return m.write(nil)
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
	// Each kernel counts from its own symbol, so the DWARF does not depend on the file's layout.
	out := m.newOutput()
	out.OwnFile = true
	out.ZeroFields = m.recorded.Spec.Container.DebuggerAddsFields && o.Type == elf.ET_REL
	for id, k := range m.recorded.Kernels.All() {
		if len(k.Code) == 0 {
			return m.errorf(m.recorded.KernelFunction(id).Site(), ErrInvalid, "it has no code to put in the file")
		}
		out.Placements = append(out.Placements, resolve.Placement{Start: out.AddSymbol(k.Name), Size: Offset(len(k.Code))})
	}
	kernels := make([]elfpack.Kernel, 0, len(out.Placements))
	debug, err := m.write(func(k *resolve.Kernel) { kernels = append(kernels, m.elfKernel(k, o.KernelBases)) })
	if err != nil {
		return err
	}
	class := elf.ELFCLASS64
	if out.AddressSize == 4 {
		class = elf.ELFCLASS32
	}
	file, err := elfpack.New(m.target, class, kernels)
	if err != nil {
		return err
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
// [Module.Warnings] names the functions that lose their lines, which [Keep]
// prevents, and a kernel whose size is not the binary's. A binary with a bare
// header has no names, so its kernels are found by [Kernel.SetAddress].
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
	if errors.Is(err, elfpack.ErrBare) {
		found, err = m.target, m.declareIn(file)
	}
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
		headers, _ := elffile.Read(binary, binary.Size()) // they have been read once
		if err := filetype.CheckNotHost(headers); err != nil {
			return err
		}
		return m.errorf(site{}, ErrConflict, "the module is for %v, but the binary is for %v", m.target, found)
	case m.recorded.AddressSize != 0 && m.recorded.AddressSize != addressSize:
		return m.errorf(site{}, ErrConflict, "the module has %d-byte addresses, but the binary is %v", m.recorded.AddressSize, file.Class())
	case processor.Name == "" && chosen.Name == "":
		if err := m.checkProcessorKnown(binary); err != nil {
			return err
		}
	case processor.Name == "":
		processor = chosen
	case disagree(chosen, processor):
		return m.errorf(site{}, ErrConflict, "the module is for %s, but the binary is for %s", chosen.Name, processor.Name)
	}
	out := m.newOutput()
	out.Processor, out.AddressSize = processor, addressSize
	out.Attaching = true
	out.ZeroFields = m.recorded.Spec.Container.DebuggerAddsFields && o.Type != elf.ET_EXEC
	if err := m.placeIn(file, out); err != nil {
		return err
	}
	debug, err := m.write(nil)
	if err != nil {
		return err
	}
	for _, k := range m.recorded.Kernels.All() {
		if size := cmp.Or(uint64(k.Size), uint64(len(k.Code))); size != 0 {
			debug.Kernels = append(debug.Kernels, elfpack.Kernel{Name: k.Name, Size: size})
		}
	}
	debug.Paths = pathMap(m.recorded.Prefixes)
	if m.recorded.Keep {
		file.Keep()
	}
	if len(options) == 0 {
		err = finish(w, file, debug, nil)
	} else {
		err = finish(w, file, debug, &o)
	}
	for _, warning := range file.Warnings() {
		m.warnings = append(m.warnings, m.errorf(site{}, ErrConflict, "%w", warning))
	}
	return err
}

// checkProcessorKnown refuses a binary whose processor is too new for its registers to be known.
func (m *Module) checkProcessorKnown(binary Binary) error {
	check := m.recorded.Spec.Container.CheckKnown
	if check == nil {
		return nil
	}
	file, err := elffile.Read(binary, binary.Size())
	if err != nil {
		return err
	}
	if err := check(file); err != nil {
		return m.errorf(site{}, ErrUnsupported, "%w", err)
	}
	return nil
}

// disagree reports whether the processor that a module chose needs other locations than the one found.
func disagree(chosen, found *arch.Processor) bool {
	return chosen.Name != "" && (chosen.RegisterBytes != found.RegisterBytes || chosen.ScaledStack != found.ScaledStack)
}

// declareIn tells a binary with a bare header its target, and where its kernels lie.
func (m *Module) declareIn(file *elfpack.File) error {
	var kernels []elfpack.Kernel
	for _, k := range m.recorded.Kernels.All() {
		kernels = append(kernels, elfpack.Kernel{Name: k.Name, Code: k.Code, Size: uint64(k.Size), Address: k.Address, HasAddress: k.HasAddress})
	}
	return file.Declare(m.target, kernels)
}

// checkForBinary returns the module's error, or else one if its target has no binaries.
func (m *Module) checkForBinary() error {
	if m.usable() && m.recorded.Spec.Virtual {
		return m.errorf(site{}, ErrUnsupported, "target %v has no binaries: attach to its text", m.target)
	}
	return m.Err()
}

// checkOutput returns the one set of options, if any is given.
func (m *Module) checkOutput(w io.Writer, options []elfpack.Options) (elfpack.Options, error) {
	switch err := m.checkForBinary(); {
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

// elfKernel returns a kernel's code and symbols for a debug ELF.
func (m *Module) elfKernel(k *resolve.Kernel, bases map[string]uint64) elfpack.Kernel {
	recorded := m.recorded.Kernels.At(k.ID)
	kernel := elfpack.Kernel{Name: recorded.Name, Code: recorded.Code, Size: uint64(k.Size), Address: recorded.Address, HasAddress: recorded.HasAddress}
	// A kernel with an address gets a section of its own, and so can move alone.
	if address, ok := bases[recorded.Name]; ok {
		kernel.Address, kernel.HasAddress = address, true
	}
	for _, routine := range k.Routines {
		if f, code := m.recorded.FunctionOf(routine.ID), routine.Ranges[0]; !f.IsKernel {
			kernel.Functions = append(kernel.Functions, elfpack.Function{Name: f.Symbol, Offset: uint64(code.From), Size: uint64(code.To - code.From)})
		}
	}
	return kernel
}

// placeIn finds the kernels in a binary. Those of one section count from the
// first of them, so that lists need no relocations.
func (m *Module) placeIn(file *elfpack.File, out *resolve.Output) error {
	found := make([]elfpack.Placement, m.recorded.Kernels.Last()+1)
	lowest := map[int]record.KernelID{} // by section
	for id, k := range m.recorded.Kernels.All() {
		p, err := file.Locate(k.Name)
		if err != nil {
			return err
		}
		if p.Size > math.MaxUint32 {
			return m.errorf(m.recorded.KernelFunction(id).Site(), ErrLimit, "%d bytes of code are past the limit of 4 GiB", p.Size)
		}
		found[id] = p
		if first := lowest[p.Section]; first == 0 || p.Offset < found[first].Offset {
			lowest[p.Section] = id
		}
	}
	symbols := map[record.KernelID]resolve.Address{}
	for _, p := range found[1:] {
		first := lowest[p.Section]
		if _, known := symbols[first]; !known {
			symbols[first] = out.AddSymbol(m.recorded.Kernels.At(first).Name)
		}
		start := symbols[first]
		start.Offset = p.Offset - found[first].Offset
		out.Placements = append(out.Placements, resolve.Placement{Start: start, Size: Offset(p.Size), Lanes: p.Lanes})
	}
	return nil
}

// newOutput readies m.output, to which the caller adds the kernels' placements.
func (m *Module) newOutput() *resolve.Output {
	m.warnings = nil
	m.output = resolve.Output{
		Processor: arch.Ref(m.target).Processor(), AddressSize: cmp.Or(m.recorded.AddressSize, 8),
		Placements: m.output.Placements[:0], Symbols: m.output.Symbols[:0],
	}
	return &m.output
}
