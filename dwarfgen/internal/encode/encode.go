// Package encode is the writer's last stage: it turns the values of package
// resolve into DWARF sections. It reads names and types from the recorded module,
// and knows no container: addresses stay a symbol plus an offset.
package encode

import (
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/resolve"
	"github.com/dwarfgen/dwarfgen/elfpack"
)

// Encoder writes one output at a time. The calls are Begin; for each unit
// BeginUnit, Kernel for each of its kernels, and EndUnit; and Finish. The zero
// Encoder is ready, and one that is used again reuses its memory.
type Encoder struct {
	m      *record.Module
	module *resolve.Module
	*record.Report

	out     sections
	entries entryWriter
	// Where the shared entries are in .debug_info; 0 until written.
	declOffsets     []uint32 // by DeclID
	abstractOffsets []uint32 // by AbstractID
	// Whether any kernel so far has the flag of that name.
	hasRules, lacksRules bool
	cieOffsets           map[*resolve.CIE]int // in .debug_frame

	// Of the current unit and kernel.
	unit                      *resolve.Unit
	unitStart                 int // in .debug_info, after its length
	lines                     lineWriter
	rangeLists, locationLists listWriter
	kernel                    *resolve.Kernel
}

// Begin starts an output, and overwrites the one before.
func (e *Encoder) Begin(m *record.Module, module *resolve.Module, report *record.Report) {
	e.m, e.module, e.Report = m, module, report
	e.out.reset(m, module.Output)
	e.entries.reset(&e.out, report)
	e.entries.misreads = m.Spec.Dialect.Misreads
	e.declOffsets = record.Zeroed(e.declOffsets, len(module.Decls))
	e.abstractOffsets = record.Zeroed(e.abstractOffsets, len(module.Abstracts))
	e.hasRules, e.lacksRules = false, false
	clear(e.cieOffsets)
	e.reserve()
}

// reserve sizes the sections from the sizes of a typical entry and location.
func (e *Encoder) reserve() {
	const entrySize, locationSize, itemsPerEntry = 24, 36, 4
	m := e.m
	variables, locations := uint64(m.Variables.Last()), uint64(m.LiveRanges.Last())
	if m.LinesOnly {
		variables, locations = 0, 0
	}
	entries := 8 + variables + uint64(m.Scopes.Last()) + uint64(len(m.Decls.Items))/itemsPerEntry
	lists := min(variables, locations)
	e.out.all[infoSection].reserve(entrySize*entries, variables+lists+2*uint64(m.Kernels.Last())+4)
	e.out.all[locationSection].reserve(locationSize*locations+2*uint64(e.module.AddressSize)*lists, 0)
	e.out.all[abbrevSection].reserve(128, 0)
}

// Kernel writes a kernel of the current unit. It may change the addresses of its rows.
func (e *Encoder) Kernel(k *resolve.Kernel) {
	e.kernel = k
	e.addSequence(k)
	for i := range k.Routines {
		e.writeScope(&k.Routines[i])
	}
	e.writeFrames(k)
}

// Finish ends the output.
func (e *Encoder) Finish() {
	e.out.all[abbrevSection].uint8(0)
	if !e.wantsFrames() {
		e.out.all[frameSection].clear()
	}
	for id := range sectionCount {
		if size := e.out.all[id].size(); uint64(size) >= MaxSectionSize {
			e.Failf(record.Site{}, record.PastLimit, "%s would hold %d bytes, past the limit of 32-bit DWARF", e.out.name(id), size)
		}
	}
}

// Sections returns the sections of a finished output, once. They are valid until the next Begin.
func (e *Encoder) Sections() elfpack.Debug {
	return e.out.finish(e.module.Symbols, e.module.OwnFile && !e.hasRules)
}
