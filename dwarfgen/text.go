package dwarfgen

import (
	"cmp"
	"io"
	"math"
	"slices"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/resolve"
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/text"
	"github.com/dwarfgen/dwarfgen/internal/arch"
)

// AttachText writes a copy of PTX or assembly with the module's debug information
// in place of any that it had: line directives, labels and sections. The rest of
// the text comes back unchanged. Kernels and device functions are found by name.
//
// The text is a virtual ISA in which an index is a line number, from 1. So record
// with [Scope.Begin], [Scope.End], [Variable.LiveIndexes] and
// [Routine.UnwindIndex]. A statement belongs to the line on which it starts.
//
// Nothing is written to w if the module has an error. A fault in the module or
// the text is an [*Error], and a failed write is the error of w.
func (m *Module) AttachText(w io.Writer, source []byte) error {
	switch err := m.Err(); {
	case err != nil:
		return err
	case w == nil:
		return m.errorf(site{}, ErrInvalid, "there is nowhere to write")
	}
	if err := m.checkForText(source); err != nil {
		return err
	}
	listing, err := text.Scan(&m.recorded, source)
	if err != nil {
		return m.errorf(site{}, ErrInvalid, "%w", err)
	}
	debug := new(text.Debug)
	if debug.Functions, err = m.placeInText(listing); err != nil {
		return err
	}
	m.runStages(func(k *resolve.Kernel) { debug.Rows = append(debug.Rows, slices.Clone(k.Rows)) })
	var result []byte
	if !m.report.Failed() {
		m.warnOfLostLines(listing)
		m.warnOfHiddenNames()
		debug.Symbols, debug.Sections = m.output.Symbols, m.stages.encoder.TextSections()
		debug.Files, debug.FileNumbers = m.stages.encoder.Files()
		result = listing.Attach(&m.recorded, debug, &m.report)
	}
	if err := m.takeReport(); err != nil {
		return err
	}
	_, err = w.Write(result)
	return err
}

// checkForText refuses what has a meaning only in a binary.
func (m *Module) checkForText(source []byte) error {
	r := &m.recorded
	switch {
	case r.Spec.Syntax == arch.NoSyntax:
		return m.errorf(site{}, ErrUnsupported, "target %v is for binaries: PTX needs the target ptx, and assembly amdgpu or x86-64", m.target)
	case uint64(len(source)) >= math.MaxUint32:
		return m.errorf(site{}, ErrLimit, "%d bytes of text are past the limit of 4 GiB", len(source))
	case r.Keep:
		return m.errorf(site{}, ErrUnsupported, "a text's own debug information cannot be kept")
	case r.Spec.Virtual && r.Version >= 5 && !r.LinesOnly:
		return m.errorf(site{}, ErrUnsupported, "the assembler of %v cannot read DWARF %d", m.target, r.Version)
	}
	const instead = "but in text only the assembler knows offsets: record by line number, as an index"
	for _, f := range r.Functions.All() {
		if f.Kernel == 0 {
			continue
		}
		switch k := r.Kernels.At(f.Kernel); {
		case r.Rows.AtMost(k) > 0:
			return m.errorf(f.Site(), ErrInvalid, "it has rows by offset, "+instead)
		case k.Stream != nil || f.Virtual != nil && f.Virtual.HasEntries:
			return m.errorf(f.Site(), ErrInvalid, "it has an index map or a debug stream, "+instead)
		case slices.ContainsFunc(f.Rules, func(rule record.Rule) bool { return !rule.ByIndex }):
			return m.errorf(f.Site(), ErrInvalid, "it has call-frame rules by offset, "+instead)
		case k.Size != 0:
			return m.errorf(f.Site(), ErrInvalid, "it has a size, "+instead)
		case r.Spec.Virtual && !f.IsKernel:
			return m.errorf(f.Site(), ErrUnsupported, "%v has no subroutines: describe a device function, beside the kernels", m.target)
		case r.Spec.Virtual && (len(f.Rules) > 0 || f.UsesFrame || f.FrameBase.Kind != record.Nowhere):
			return m.errorf(f.Site(), ErrUnsupported, "the assembler of %v lays out the frames, so it takes no frame base, frame offset or call-frame rule: name a local symbol", m.target)
		}
	}
	for _, v := range r.Variables.All() {
		if v.OverOffsets.First != 0 {
			return m.errorf(v.Site(), ErrInvalid, "it is placed over offsets, "+instead)
		}
	}
	return nil
}

// placeInText readies m.output, and returns the function of each kernel.
func (m *Module) placeInText(listing *text.Listing) ([]*text.Function, error) {
	if given := m.recorded.AddressSize; given != 0 && listing.AddressSize != 0 && given != listing.AddressSize {
		return nil, m.errorf(site{}, ErrConflict, "the module has %d-byte addresses, but the text has %d", given, listing.AddressSize)
	}
	out := m.newOutput()
	// A processor that is newer than our tables leaves the choice to the module.
	if found, err := m.target.WithProcessor(listing.Processor); err == nil && listing.Processor != "" {
		chosen := out.Processor
		out.Processor = arch.Ref(found).Processor()
		if disagree(chosen, out.Processor) {
			return nil, m.errorf(site{}, ErrConflict, "the module is for %s, but the text is for %s", chosen.Name, out.Processor.Name)
		}
	}
	out.AddressSize = cmp.Or(listing.AddressSize, out.AddressSize)
	out.InText, out.Attaching, out.Names = true, true, listing.Names
	var functions []*text.Function
	for id, k := range m.recorded.Kernels.All() {
		f, at := listing.Function(k.Name), m.recorded.KernelFunction(id).Site()
		switch {
		case f == nil:
			return nil, m.errorf(at, ErrInvalid, "the text defines no function of this name%s", listing.Summary())
		case len(f.Places) == 0:
			return nil, m.errorf(at, ErrInvalid, "it has no instruction in the text")
		}
		functions = append(functions, f)
		out.Placements = append(out.Placements, resolve.Placement{
			Start: out.AddSymbol(k.Name), Size: Offset(len(f.Places)), Lanes: listing.Lanes, Text: f.Text(),
		})
	}
	return functions, nil
}

func (m *Module) warnOfLostLines(listing *text.Listing) {
	for _, f := range listing.Functions() {
		if _, described := m.kernelNames[f.Name]; f.HadLines && !described {
			m.report.Warnf(site{}, record.Conflict, "function %q is not described, so it loses the lines that the text gave it", f.Name)
		}
	}
}

// warnOfHiddenNames reports the routines that a debugger calls by their symbol, though they were given another name.
func (m *Module) warnOfHiddenNames() {
	if r := &m.recorded; r.Spec.Dialect.SymbolAttribute == 0 || r.LinesOnly {
		return
	}
	for _, f := range m.recorded.Functions.All() {
		if f.Kernel != 0 && f.LinkageName != f.Symbol && (f.Name != f.Symbol || f.LinkageName != "") {
			m.report.Warnf(f.Site(), record.Unsupported, "the debugger finds virtual registers by the symbol, and so shows %q: for another name, mangle the symbol", f.Symbol)
		}
	}
}
