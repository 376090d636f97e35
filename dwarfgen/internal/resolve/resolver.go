package resolve

import (
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
)

// Resolver resolves a module, and then its kernels one at a time, so that only
// one kernel's rows are ever unpacked. The zero Resolver is ready, and one that
// is used again reuses its memory. Once the report has failed, what it returns
// is incomplete.
type Resolver struct {
	m *record.Module
	*record.Report
	module Module
	kernel Kernel

	// The slices of the Module lie in moduleMemory and those of the Kernel in kernelMemory.
	moduleMemory, kernelMemory memory

	origins   origins
	sequencer sequencer
	coverage  coverage
	locator   locator

	scopes     []Scope // a stack of those whose parent is not finished
	parameters []record.VariableID
	rules      []placedRule
	calleeCIEs map[int]*CIE // by lane count
}

// memory holds the many short slices of a resolved value. They are cut from the
// ends of these as they are filled, which spares an allocation for each.
type memory struct {
	scopes      []Scope
	ranges      []Range
	variables   []Variable
	locations   []Location
	inRegisters []RegisterLocation
	addresses   []AddressOperand
	rules       []Rule
	bytes       []byte
}

func (m *memory) reset() {
	*m = memory{m.scopes[:0], m.ranges[:0], m.variables[:0], m.locations[:0], m.inRegisters[:0], m.addresses[:0], m.rules[:0], m.bytes[:0]}
}

// Module starts an output. It completes out in place. The result is valid until the
// next output starts.
func (r *Resolver) Module(m *record.Module, out *Output, report *record.Report) *Module {
	r.m, r.Report = m, report
	r.module.Output = out
	r.moduleMemory.reset()
	clear(r.calleeCIEs)
	r.locator.reset(m, out, report)
	r.locator.memory = &r.moduleMemory

	r.placeKernels()
	if m.Kernels.Last() == 0 && m.Functions.Last() == 0 && m.Decls.Last() == 0 && m.Variables.Last() == 0 {
		r.Failf(record.Site{}, record.Invalid, "the module is empty")
	}
	if r.Failed() {
		return &r.module
	}
	r.checkFiles()
	r.arrangeDecls()
	r.module.Producer = r.producer()
	r.warnOfLostCallers()
	r.warnOfConstantPointers()
	r.divideIntoUnits()
	r.gatherAbstracts()
	r.module.Globals = r.variables(m.Globals, false)
	r.sequencer.reset(m, report)
	r.module.MarksCalls = m.Spec.Dialect.InlinedCallOpcode != 0 && (m.LinesOnly || out.Attaching) && m.Version < 5 && len(r.module.Abstracts) > 1
	r.sequencer.marksCalls = r.module.MarksCalls
	r.coverage.reset(m)
	return &r.module
}

// Kernel resolves a kernel, whose rows take their file numbers from files. The
// result is valid until the next call.
func (r *Resolver) Kernel(id record.KernelID, files *Files) *Kernel {
	k, recorded := &r.kernel, r.m.Kernels.At(id)
	*k = Kernel{ID: id, Placement: r.module.Placements[id-1], Frames: k.Frames[:0]}
	r.kernelMemory.reset()
	k.Rows, k.Runs = r.sequencer.rowsOf(recorded, k.Placement, files)
	if r.Failed() {
		return k
	}
	r.coverage.derive(k.Rows, k.Size)
	if len(k.Rows) == 0 && !isContainer(r.m, recorded) {
		r.coverage.add(r.m.KernelFunction(id).Scope, Range{0, k.Size})
	}
	r.locator.enterKernel(k.Placement, r.sequencer.virtual, &r.kernelMemory)

	r.scopes = r.scopes[:0]
	for _, f := range r.m.Functions.In(recorded.Routines) {
		switch {
		case r.Failed():
		case r.coverage.hasCode(f.Scope):
			r.addRoutine(f)
		case !f.IsKernel || !isContainer(r.m, recorded):
			r.Warnf(f.Site(), record.Invalid, "it has no code, so it is left out")
		}
	}
	k.Routines = r.scopes
	k.InRegisters, k.Expressions = r.kernelMemory.inRegisters, r.locator.cache.bytes
	if r.m.Spec.Virtual && len(k.Routines) > 0 {
		splitIntoPieces(r.m, r.Report, &k.Routines[0])
	}
	return k
}

// isContainer reports whether a kernel has subroutines but no position or variables.
// Unless it has rows, such a kernel gets no entry of its own.
func isContainer(m *record.Module, k *record.Kernel) bool {
	body := m.Scopes.At(m.Functions.At(k.Routines.First).Scope)
	return k.Routines.First != k.Routines.Last && body.Pos.File == 0 && body.Variables.First == 0
}
