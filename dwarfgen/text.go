package dwarfgen

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/resolve"
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/text"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/lazy"
)

// AttachText writes a copy of PTX or assembly with the module's debug information
// in place of any that it had: line directives, labels and sections. Kernels and
// device functions are found by name. A PTX register or local symbol is renamed
// if a debugger could not read it by its own name. The rest comes back unchanged.
//
// The text is a virtual ISA in which an index is a line number, from 1. So record
// with [Scope.Begin], [Scope.End], [Variable.LiveIndexes] and
// [Routine.UnwindIndex]. A statement belongs to the line on which it starts. With
// [Keep], a function that is given no instructions keeps the text's own lines and
// inlined calls. Text that AttachText has written is refused, since its lines have moved.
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
	m.warnings = nil
	if err := m.checkForText(source); err != nil {
		return err
	}
	listing, err := text.Scan(&m.recorded, source)
	if err != nil {
		return m.errorOfScan(err)
	}
	if listing.TakesEntries && m.recorded.Version >= 5 {
		return m.errorf(site{}, ErrUnsupported, "the assembler of %v cannot read DWARF %d", m.target, m.recorded.Version)
	}
	// The module itself is left as it is, so that it can be written again.
	whole, debug := m, new(text.Debug)
	var kept map[*text.Function]bool
	if listing.Old != nil {
		whole = m.clone()
		debug.OldFiles, kept = whole.addOld(listing)
	}
	if listing.TakesEntries {
		whole = whole.withSpellableFiles()
	}
	memory := idleTextMemory.Get().(*text.Memory)
	defer idleTextMemory.Put(memory)
	result, err := whole.attachToListing(listing, debug, kept, memory)
	m.warnings = sumUp(whole.warnings)
	if err != nil {
		return err
	}
	_, err = w.Write(result)
	return err
}

// idleTextMemory lends buffers to [Module.AttachText]. They are several times the size of
// the text, and allocating them afresh would be most of a JIT's garbage.
var idleTextMemory = sync.Pool{New: func() any { return new(text.Memory) }}

// withSpellableFiles returns m, or a copy with a directory that takes what PTX cannot spell
// out of the files' names. The unit's entry holds that directory, and can spell anything.
func (m *Module) withSpellableFiles() *Module {
	directory := ""
	for _, file := range m.recorded.Files.All() {
		if !text.IsAbsolute(file.Name) || m.recorded.Directory != "" {
			return m
		}
		directory = cmp.Or(directory, text.UnspellableDirectory(file.Name))
	}
	if directory == "" || m.err != nil {
		return m
	}
	c := m.clone()
	c.recorded.Directory = directory
	for _, file := range c.recorded.Files.All() {
		file.Name = strings.TrimPrefix(file.Name, directory+"/")
	}
	return c
}

func (m *Module) errorOfScan(err error) *Error {
	e := m.errorf(site{}, ErrInvalid, "%w", err)
	if fault, ok := errors.AsType[*text.Error](err); ok {
		e.TextLine, e.Err = int(fault.Line), fault.Err
	}
	if errors.Is(err, ErrLimit) {
		e.Kind = ErrLimit
	}
	return e
}

// attachToListing returns the whole output. kept has the functions whose rows came from the text.
func (m *Module) attachToListing(listing *text.Listing, debug *text.Debug, kept map[*text.Function]bool, memory *text.Memory) (result []byte, err error) {
	if m.err != nil {
		return nil, m.err
	}
	debug.Kernels, err = m.placeInText(listing)
	if err != nil {
		return nil, err
	}
	m.runStages(func(k *resolve.Kernel) {
		kernel := &debug.Kernels[k.ID-1]
		kernel.Rows, kernel.IsKept = slices.Clone(k.Rows), kept[kernel.Function]
	})
	if !m.report.Failed() {
		m.warnOfLostDebug(listing)
		m.warnOfHiddenNames()
		debug.Symbols, debug.Sections = m.output.Symbols, m.stages.encoder.TextSections()
		debug.Files, debug.FileNumbers = m.stages.encoder.Files()
		result = listing.Attach(&m.recorded, debug, &m.report, memory)
	}
	err = m.takeReport()
	if !m.isReused { // the result holds none of their memory
		idleStages.Put(m.stages)
		m.stages = nil
	}
	return result, err
}

// particulars are the names and numbers in which warnings of one kind differ.
var particulars = lazy.Regexp(`"(?:[^"\\]|\\.)*"|\d+`)

// sumUp replaces many warnings of one kind by the first, with their number. A compiler
// that does something once tends to do it for each of thousands of variables.
func sumUp(warnings []error) (summed []error) {
	const mostAlike = 3
	if len(warnings) <= mostAlike {
		return warnings
	}
	kinds, counts := make([]string, len(warnings)), map[string]int{}
	for i, warning := range warnings {
		e, _ := errors.AsType[*Error](warning)
		kinds[i] = particulars().ReplaceAllString(e.Err.Error(), "")
		counts[kinds[i]]++
	}
	for i, warning := range warnings {
		count := counts[kinds[i]]
		if count > mostAlike {
			e, _ := errors.AsType[*Error](warning)
			e.Err = fmt.Errorf("%w (and %d more warnings of this kind)", e.Err, count-1)
			counts[kinds[i]] = 0
		}
		if count > 0 {
			summed = append(summed, warning)
		}
	}
	return summed
}

// checkForText refuses what has a meaning only in a binary.
func (m *Module) checkForText(source []byte) error {
	r := &m.recorded
	switch {
	case r.Spec.Syntax == arch.NoSyntax:
		return m.errorf(site{}, ErrUnsupported, "target %v is for binaries: PTX needs the target ptx, and assembly amdgpu or x86-64", m.target)
	case uint64(len(source)) >= math.MaxUint32:
		return m.errorf(site{}, ErrLimit, "%d bytes of text are past the limit of 4 GiB", len(source))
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
func (m *Module) placeInText(listing *text.Listing) ([]text.Kernel, error) {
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
	var kernels []text.Kernel
	for id, k := range m.recorded.Kernels.All() {
		f, at := listing.Function(k.Name), m.recorded.KernelFunction(id).Site()
		switch {
		case f == nil:
			return nil, m.errorf(at, ErrInvalid, "the text defines no function of this name%s", listing.Summary())
		case len(f.Lines) == 0:
			return nil, m.errorf(at, ErrInvalid, "it has no instruction in the text")
		}
		kernels = append(kernels, text.Kernel{Function: f})
		out.Placements = append(out.Placements, resolve.Placement{
			Start: out.AddSymbol(k.Name), Size: Offset(len(f.Lines)), Lanes: listing.Lanes, Text: &f.Text,
		})
	}
	return kernels, nil
}

// warnOfLostDebug reports what the text said, and the output does not.
func (m *Module) warnOfLostDebug(listing *text.Listing) {
	if old := listing.Old; old != nil {
		if old.Err != nil {
			m.report.Warnf(site{}, record.Invalid, "the text's own debugging entries cannot be read, so the inlined calls in them are lost: %w", old.Err)
		}
		if old.HasLineTable {
			m.report.Warnf(site{}, record.Unsupported, "the text's own line table is data, and only .loc directives are kept: compile with -gas-loc-support")
		}
		if old.HasVariables && !m.recorded.LinesOnly {
			m.report.Warnf(site{}, record.Unsupported, "the text's own variables and types are not kept: only its lines and inlined calls are")
		}
		return
	}
	hasRows := map[string]bool{}
	for id, k := range m.recorded.Kernels.All() {
		hasRows[k.Name] = m.recorded.KernelFunction(id).HasInstructions()
	}
	for _, f := range listing.Functions() {
		if f.HadLines && !hasRows[f.Name] {
			m.report.Warnf(site{}, record.Conflict, "function %q is given no instructions, so it loses the lines that the text gave it: keep them with --keep", f.Name)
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
