package bench

import (
	"encoding/binary"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/linetable"
	"github.com/dwarfgen/dwarfgen/target"
)

// NewModule returns a module that writes what the peers write: DWARF 4, with a
// statement wherever the line changes.
func NewModule(t target.Target) *dwarfgen.Module {
	return dwarfgen.New(t, dwarfgen.Version(4), dwarfgen.Statements(linetable.EveryLine))
}

// Run does the whole workload, from nothing to section bytes, and returns the
// last repeat's sections. Repeats share one module.
func (w *Workload) Run() (debug elfpack.Debug, err error) {
	m := NewModule(target.X86_64)
	for i := 0; i < w.Repeats && err == nil; i++ {
		if i > 0 {
			m.Reset()
		}
		w.Record(m)
		debug, err = m.Sections()
	}
	return debug, err
}

// RunFresh is Run with a new module for every repeat.
func (w *Workload) RunFresh() (debug elfpack.Debug, err error) {
	for i := 0; i < w.Repeats && err == nil; i++ {
		m := NewModule(target.X86_64)
		w.Record(m)
		debug, err = m.Sections()
	}
	return debug, err
}

// RunPerLane writes the workload once for Intel, with each variable in a
// per-lane register of a SIMD16 kernel.
func (w *Workload) RunPerLane() (elfpack.Debug, error) {
	m := NewModule(target.Intel)
	w.record(m, true)
	return m.Sections()
}

// Record describes the workload to m once, with the peers' location expressions.
func (w *Workload) Record(m *dwarfgen.Module) { w.record(m, false) }

// recorder holds the handles that a compiler would keep beside its own tables.
type recorder struct {
	*Workload
	files   [FileCount]dwarfgen.File
	types   [TypeCount]dwarfgen.Type
	inlines [FunctionStride / InlineStride]dwarfgen.Function
	perLane bool
}

func (w *Workload) record(m *dwarfgen.Module, perLane bool) {
	r := recorder{Workload: w, perLane: perLane}
	r.declare(m)
	for f, name := range w.FunctionNames {
		k := m.Kernel(name, dwarfgen.Pos{}, nil)
		k.SetAddress(uint64(f) * FunctionStride)
		k.SetSize(dwarfgen.Offset(w.SizeOf(f)))
		if perLane {
			k.SetLanes(16)
		}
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
			r.types[i] = m.Signed(name, 1<<(i%4))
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
	var expression [8]byte
	for i := range variables {
		in := &variables[i]
		v := k.Var(r.VariableNames[in.Name], r.types[in.Type]).DeclaredAt(r.files[0].Pos(int(in.Line), 0))
		for j := range in.Live {
			live := &in.Live[j]
			from, to := dwarfgen.Offset(live.From), dwarfgen.Offset(live.To)
			if r.perLane {
				v.Live(from, to, dwarfgen.PerLane(target.GRF(int(live.Register%120))))
			} else {
				v.Live(from, to, dwarfgen.Raw(appendRegisterPiece(expression[:0], live.Register)))
			}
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

// appendRegisterPiece appends "DW_OP_regx register; DW_OP_piece 4".
func appendRegisterPiece(b []byte, register uint32) []byte {
	const opRegx, opPiece = 0x90, 0x93
	return append(binary.AppendUvarint(append(b, opRegx), uint64(register)), opPiece, 4)
}
