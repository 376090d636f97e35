package resolve

import (
	"cmp"
	"math"
	"slices"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/linetable"
)

// placeKernels settles each kernel's size and lane count, from what the compiler
// said and what the output has for it.
func (r *Resolver) placeKernels() {
	highest := uint64(math.MaxUint64) >> (64 - 8*r.module.AddressSize)
	for id, k := range r.m.Kernels.All() {
		p, at := &r.module.Placements[id-1], r.m.KernelFunction(id).Site()
		room, lanes := p.Size, cmp.Or(p.Lanes, r.module.Processor.Lanes)
		p.Size, p.Lanes = cmp.Or(k.Size, room), cmp.Or(k.Lanes, lanes)
		if k.Size == 0 && k.Stream != nil {
			p.Size = unpaddedSize(k.Stream, k.Code, room)
		}
		switch {
		case p.Size == 0:
			r.Failf(at, record.Invalid, "it has neither code nor a size")
		case room != 0 && p.Size > room:
			r.Failf(at.At(p.Size), record.OutOfRange, "the size is past the code, which ends at %#x", room)
		case lanes != 0 && p.Lanes != lanes:
			r.Failf(at, record.Conflict, "it is given %d lanes, but its processor or binary runs %d", k.Lanes, lanes)
		case p.Start.Offset >= highest-uint64(p.Size):
			r.Failf(at, record.OutOfRange, "%#x bytes at %#x pass the highest address", p.Size, p.Start.Offset)
		}
	}
	r.checkOverlaps()
}

func (r *Resolver) checkOverlaps() {
	placements := r.module.Placements
	if len(placements) < 2 {
		return
	}
	order := make([]int, len(placements))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int {
		a, b := placements[i].Start, placements[j].Start
		return cmp.Or(cmp.Compare(a.Symbol, b.Symbol), cmp.Compare(a.Offset, b.Offset))
	})
	for i := 1; i < len(order); i++ {
		if end, start := placements[order[i-1]].End(), placements[order[i]].Start; end.Symbol == start.Symbol && end.Offset > start.Offset {
			lower, upper := record.KernelID(order[i-1]+1), record.KernelID(order[i]+1)
			r.Failf(r.m.KernelFunction(upper).Site(), record.Conflict, "its code overlaps that of kernel %q", r.m.Kernels.At(lower).Name)
		}
	}
}

// divideIntoUnits gives each kernel a unit of its own where each has a section.
// They all lie at address 0 until loaded, which readers accept only across units.
func (r *Resolver) divideIntoUnits() {
	units, placements := r.module.Units[:0], r.module.Placements
	if !r.m.Spec.Container.SectionPerKernel || r.module.InText || len(placements) == 0 {
		r.module.Units = append(units, r.unit(1, placements))
		return
	}
	for i := range placements {
		units = append(units, r.unit(record.KernelID(i+1), placements[i:i+1]))
	}
	r.module.Units = units
}

func (r *Resolver) unit(first record.KernelID, placements []Placement) Unit {
	m := r.m
	u := Unit{FirstKernel: first, Placements: placements, MainFile: min(1, m.Files.Last())}
	if len(placements) > 0 {
		u.MainFile = cmp.Or(m.Scopes.At(m.KernelFunction(first).Scope).Pos.File, u.MainFile)
		u.Base, u.HasBase = placements[0].Start, !r.module.InText
	}
	if m.Version < 5 || r.module.InText {
		u.FirstFile = 1
	}
	bits := record.Offset(m.Spec.Dialect.InstructionUnit)
	for i, p := range placements {
		k := m.Kernels.At(first + record.KernelID(i))
		rows := m.Rows.Summary(k)
		u.MostRows += rows.AtMost
		if bits&1 == 0 { // otherwise the alignment is 1 already
			bits |= p.Size | rows.OffsetBits | mapOffsetBits(m, k)
		}
		u.HasBase = u.HasBase && p.Start.Symbol == u.Base.Symbol
		u.Base.Offset = min(u.Base.Offset, p.Start.Offset)
	}
	if !u.HasBase {
		u.Base = Address{}
	}
	u.Alignment = int(bits & -bits)
	return u
}

// Files numbers the files of a unit's line table in the order that they are first
// used. The main file comes first, and stands in where there is no source.
type Files struct {
	Used    []record.FileID // in order of their numbers; just 0 in a module with no file
	first   linetable.FileNumber
	indexes []uint32 // by FileID: one more than an index into Used, or 0
}

// Reset starts the numbering for a unit.
func (f *Files) Reset(m *record.Module, u *Unit) {
	if n := int(m.Files.Last()) + 1; len(f.indexes) != n {
		f.indexes = record.Zeroed(f.indexes, n)
	} else {
		for _, id := range f.Used { // a unit must not pay for all the module's files
			f.indexes[id] = 0
		}
	}
	f.Used = append(f.Used[:0], u.MainFile)
	f.indexes[0], f.indexes[u.MainFile] = 1, 1
	f.first = u.FirstFile
	if u.FirstKernel == 1 {
		for id := range m.Files.All() {
			f.Number(id)
		}
	}
}

// Number returns a file's number, giving it the next if it has none.
func (f *Files) Number(id record.FileID) linetable.FileNumber {
	if f.indexes[id] == 0 {
		f.Used = append(f.Used, id)
		f.indexes[id] = uint32(len(f.Used))
	}
	return f.first + linetable.FileNumber(f.indexes[id]-1)
}

// checkFiles warns of source text and checksums that the output cannot hold.
func (r *Resolver) checkFiles() {
	var withText, withSum, withoutSum *record.File // the first of each
	for _, f := range r.m.Files.All() {
		if f.Source != "" {
			withText = cmp.Or(withText, f)
		}
		if f.GivenMD5 {
			withSum = cmp.Or(withSum, f)
		}
		if f.MD5 == [16]byte{} {
			withoutSum = cmp.Or(withoutSum, f)
		}
	}
	switch {
	case r.m.Version < 5 && (withText != nil || withSum != nil):
		r.Warnf(record.Site{}, record.Unsupported, "DWARF 4 has no room for source text or checksums, such as those of %q", cmp.Or(withText, withSum).Name)
	case withSum != nil && withoutSum != nil:
		r.Warnf(record.Site{}, record.Unsupported, "checksums are left out: DWARF 5 needs one for every file, and %q has none", withoutSum.Name)
	}
}
