package bench

import (
	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/target"
)

const lanes = 64

// gfx942 is the target of the workloads. No test passes if it is the zero target.
var gfx942, _ = target.AMDGPU.WithProcessor("gfx942")

// Run does the whole workload as a compiler would, from nothing to section
// bytes: with the default options, and a new module for each repeat. It returns
// the last repeat's sections.
func (w *Workload) Run() (debug elfpack.Debug, err error) {
	for i := 0; i < w.Repeats && err == nil; i++ {
		m := dwarfgen.New(gfx942)
		w.record(m)
		debug, err = m.Sections()
	}
	return debug, err
}

// RunReusing is Run with one module for all repeats.
func (w *Workload) RunReusing() (debug elfpack.Debug, err error) {
	m := dwarfgen.New(gfx942)
	for i := 0; i < w.Repeats && err == nil; i++ {
		m.Reset()
		w.record(m)
		debug, err = m.Sections()
	}
	return debug, err
}

// recorder holds the handles that a compiler would keep beside its own tables.
type recorder struct {
	*Workload
	files   [FileCount]dwarfgen.File
	types   [TypeCount]dwarfgen.Type
	inlines [FunctionStride / InlineStride]dwarfgen.Function
}

func (w *Workload) record(m *dwarfgen.Module) {
	r := recorder{Workload: w}
	r.declare(m)
	for f, name := range w.FunctionNames {
		k := m.Kernel(name, dwarfgen.Pos{}, nil)
		k.SetAddress(uint64(f) * FunctionStride)
		k.SetSize(dwarfgen.Offset(w.SizeOf(f)))
		k.SetLanes(lanes)
		r.rows(k, w.RowsOf(f))
		r.variables(k, w.VariablesOf(f))
		r.calls(k)
	}
}

func (r *recorder) declare(m *dwarfgen.Module) {
	for i, name := range r.FileNames {
		r.files[i] = m.File(name, "")
	}
	if len(r.Variables) > 0 {
		for i, name := range r.TypeNames {
			r.types[i] = m.Signed(name, 1<<(i%typeSizes))
		}
	}
	for i, name := range r.InlineNames {
		r.inlines[i] = m.Function(name, dwarfgen.Pos{})
	}
}

func (r *recorder) rows(k dwarfgen.Kernel, rows []Row) {
	for i := range rows {
		row := &rows[i]
		k.At(dwarfgen.Offset(row.Offset), r.files[row.File].Pos(int(row.Line), int(row.Column)))
	}
}

func (r *recorder) variables(k dwarfgen.Kernel, variables []Variable) {
	for i := range variables {
		in := &variables[i]
		v := k.Var(r.VariableNames[in.Name], r.types[in.Type]).DeclaredAt(r.files[0].Pos(int(in.Line), 0))
		for j := range in.Live {
			live := &in.Live[j]
			v.Live(dwarfgen.Offset(live.From), dwarfgen.Offset(live.To), location(j, live.Slot))
		}
	}
}

// calls records two rows for each inlined call, which give it its range.
func (r *recorder) calls(k dwarfgen.Kernel) {
	for j, f := range r.inlines[:r.Inlines] {
		start, call := dwarfgen.Offset(j*InlineStride), r.files[0].Pos(j+1, 0)
		k.Inline(f, call).At(start, r.files[1].Pos(j+1, 0))
		k.At(start+InlineSize, call)
	}
}
