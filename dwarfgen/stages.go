package dwarfgen

import (
	"slices"
	"sync"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/encode"
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/resolve"
	"github.com/dwarfgen/dwarfgen/elfpack"
)

// stages is the two stages that follow recording, with their working memory.
type stages struct {
	resolver resolve.Resolver
	encoder  encode.Encoder
}

// idleStages lends stages to new modules. For a small kernel, allocating their
// memory afresh takes longer than writing the DWARF does.
var idleStages = sync.Pool{New: func() any { return new(stages) }}

// maxCopiedBytes is the largest output that is copied out of its stages, so that
// they can serve another module. The module of a larger one keeps them.
const maxCopiedBytes = 256 << 10

// write resolves and encodes the module for m.output. It shows each kernel to
// visit, unless that is nil.
func (m *Module) write(visit func(*resolve.Kernel)) (elfpack.Debug, error) {
	m.runStages(visit)
	if err := m.takeReport(); err != nil {
		return elfpack.Debug{}, err
	}
	debug := m.stages.encoder.Sections()
	if size := sizeOf(debug); size <= maxCopiedBytes && !m.isReused {
		debug = copyOf(debug, size)
		idleStages.Put(m.stages)
		m.stages = nil
	}
	return debug, nil
}

func sizeOf(debug elfpack.Debug) (size int) {
	for _, section := range debug.Sections {
		size += len(section.Data)
	}
	return size
}

// copyOf returns sections, whose data has the given size, in memory of their own.
func copyOf(debug elfpack.Debug, size int) elfpack.Debug {
	count := 0
	for i := range debug.Sections {
		count += len(debug.Sections[i].Relocations)
	}
	data, relocations := make([]byte, 0, size), make([]elfpack.Relocation, 0, count)
	debug.Sections = slices.Clone(debug.Sections)
	for i := range debug.Sections {
		section, start := &debug.Sections[i], len(data)
		data = append(data, section.Data...)
		section.Data = slices.Clip(data[start:])
		own := section.Relocations
		section.Relocations = nil
		if len(own) > 0 {
			relocations = append(relocations, own...)
			section.Relocations = slices.Clip(relocations[len(relocations)-len(own):])
		}
	}
	return debug
}

// takeReport keeps the warnings of an output, and returns its failure.
func (m *Module) takeReport() error {
	for _, warning := range m.report.Warnings {
		m.warnings = append(m.warnings, m.errorOf(warning))
	}
	if m.report.Failed() {
		return m.errorOf(*m.report.Failure)
	}
	return nil
}

// runStages stops at the first failure, so that the encoder sees only complete values.
func (m *Module) runStages(visit func(*resolve.Kernel)) {
	if m.stages == nil {
		m.stages = idleStages.Get().(*stages)
	}
	m.report = record.Report{}
	if orphanCalls.Load() != m.orphanCalls {
		m.report.Warnf(site{}, record.Invalid, "%w", errOrphanCall)
	}
	module := m.stages.resolver.Module(&m.recorded, &m.output, &m.report)
	if m.report.Failed() {
		return
	}
	m.stages.encoder.Begin(&m.recorded, module, &m.report)
	for i := range module.Units {
		unit := &module.Units[i]
		files := m.stages.encoder.BeginUnit(unit)
		for j := range unit.Placements {
			kernel := m.stages.resolver.Kernel(unit.FirstKernel+record.KernelID(j), files)
			if m.report.Failed() {
				return
			}
			if visit != nil {
				visit(kernel)
			}
			m.stages.encoder.Kernel(kernel)
		}
		m.stages.encoder.EndUnit()
	}
	m.stages.encoder.Finish()
}
