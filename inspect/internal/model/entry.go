package model

import (
	"debug/dwarf"
	"errors"
	"math"

	"github.com/dwarfgen/dwarfgen/inspect/internal/fault"
	"github.com/dwarfgen/dwarfgen/inspect/internal/scan"
)

// maxOrigins bounds a chain of abstract origins and specifications, which
// compilers keep to two.
const maxOrigins = 16

// entry is a decoded entry and its unit.
type entry struct {
	*dwarf.Entry
	unit *Unit
}

// entryReader decodes the entries that the scan has found.
type entryReader struct {
	program *Program
	reader  *dwarf.Reader
	budget  *fault.Budget
	origins map[dwarf.Offset]entry
	list    []scan.ListEntry // reused
	faults  []error
}

func (r *entryReader) takeFaults() []error {
	faults := r.faults
	r.faults = nil
	return faults
}

func (r *entryReader) note(kind fault.Kind, e entry, format string, args ...any) {
	r.faults = append(r.faults, fault.At(kind, ".debug_info", uint64(e.Offset), format, args...))
}

func (r *entryReader) read(u *Unit, offset dwarf.Offset) (entry, error) {
	e := entry{unit: u}
	err := fault.Guard(fault.Entry, ".debug_info", uint64(offset), func() (err error) {
		r.reader.Seek(offset)
		e.Entry, err = r.reader.Next()
		return err
	})
	return e, err
}

// lineage is an entry, then those that it takes attributes from.
type lineage []entry

// readLineage decodes an entry and follows its origins. It reuses l.
func (r *entryReader) readLineage(l lineage, u *Unit, offset dwarf.Offset) (lineage, error) {
	e, err := r.read(u, offset)
	for l = append(l[:0], e); err == nil; l = append(l, e) {
		from, ok := e.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset)
		if !ok {
			if from, ok = e.Val(dwarf.AttrSpecification).(dwarf.Offset); !ok {
				break
			}
		}
		if len(l) > maxOrigins {
			r.note(fault.Reference, l[0], "its origins form a loop, or a chain over the limit of %d", maxOrigins)
			return l[:1], nil
		}
		if e, ok = r.origins[from]; ok {
			continue
		}
		home, _ := r.program.FindEntry(from)
		if home == nil {
			r.note(fault.Reference, l[len(l)-1], "it refers to %#x, where no entry starts", from)
			break
		}
		e, err = r.read(home, from)
		r.origins[from] = e
	}
	return l, err
}

// field returns the first field with the attribute, and the entry that has it.
func (l lineage) field(attr dwarf.Attr) (*dwarf.Field, entry) {
	for _, e := range l {
		if f := e.AttrField(attr); f != nil {
			return f, e
		}
	}
	return nil, entry{}
}

// value returns an attribute, or zero if there is none of that type.
func value[T any](l lineage, attr dwarf.Attr) (v T) {
	if f, _ := l.field(attr); f != nil {
		v, _ = f.Val.(T)
	}
	return v
}

func (l lineage) number(attr dwarf.Attr) int { return int(clamp32(value[int64](l, attr))) }

func clamp32(n int64) int32 { return int32(min(max(n, math.MinInt32), math.MaxInt32)) }

func (l lineage) position(file, line, column dwarf.Attr) Position {
	pos := Position{Line: l.number(line), Column: l.number(column)}
	if f, owner := l.field(file); f != nil {
		if number, ok := f.Val.(int64); ok {
			pos.File = owner.unit.Table.File(uint64(number))
		}
	}
	return pos
}

// origin returns the entry that l's first takes after, or 0.
func (l lineage) origin() dwarf.Offset {
	if len(l) == 1 {
		return 0
	}
	return l[1].Offset
}

// ranges returns an entry's own ranges as written, empty and reversed ones too.
func (r *entryReader) ranges(e entry) ([]Range, error) {
	if offset, ok := listOffset(e.AttrField(dwarf.AttrRanges)); ok {
		list, err := r.readList(e, scan.RangeList, offset)
		ranges := make([]Range, len(list))
		for i, item := range list {
			ranges[i] = Range{item.Low, item.High}
		}
		return ranges, err
	}
	low, hasLow := e.Val(dwarf.AttrLowpc).(uint64)
	if high, ok := e.Val(dwarf.AttrHighpc).(uint64); ok && hasLow {
		return []Range{{low, high}}, nil
	}
	if length, ok := e.Val(dwarf.AttrHighpc).(int64); ok && hasLow {
		return []Range{{low, low + uint64(length)}}, nil
	}
	return nil, nil
}

func listOffset(f *dwarf.Field) (offset uint64, ok bool) {
	if f == nil {
		return 0, false
	}
	if f.Class == dwarf.ClassRngList { // debug/dwarf has looked the index up
		offset, ok = f.Val.(uint64)
		return offset, ok
	}
	signed, ok := f.Val.(int64)
	return uint64(signed), ok
}

// readList returns a list that is valid until the next call. A damaged list is
// noted and read as empty; only a limit is an error.
func (r *entryReader) readList(e entry, kind scan.ListKind, offset uint64) ([]scan.ListEntry, error) {
	list, err := e.unit.AppendList(r.list[:0], kind, offset, e.unit.Base, r.budget)
	if errors.Is(err, fault.ErrMalformed) {
		r.faults = append(r.faults, err)
		return nil, nil
	}
	r.list = list
	return list, err
}

// locations decodes an attribute that holds an expression or a location list.
func (r *entryReader) locations(l lineage, attr dwarf.Attr) (Locations, error) {
	f, owner := l.field(attr)
	if f == nil {
		return nil, nil
	}
	var offset uint64
	ok := false
	switch v := f.Val.(type) {
	case []byte:
		return Locations{{Everywhere: true, Expr: v}}, nil
	case int64:
		offset, ok = uint64(v), f.Class == dwarf.ClassLocListPtr
	case uint64:
		if f.Class == dwarf.ClassLocList {
			offset, ok = owner.unit.LocationListOffset(v)
		}
	}
	if !ok {
		r.note(fault.List, owner, "its location is neither an expression nor a list that exists")
		return nil, nil
	}
	list, err := r.readList(owner, scan.LocationList, offset)
	locations := make(Locations, len(list))
	for i, item := range list {
		locations[i] = Location{Range{item.Low, item.High}, item.Default, item.Expr}
	}
	return locations, err
}
