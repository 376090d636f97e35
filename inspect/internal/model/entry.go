package model

import (
	"cmp"
	"debug/dwarf"
	"errors"
	"math"

	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
	"github.com/dwarfgen/dwarfgen/internal/limit"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// maxOrigins bounds a chain of abstract origins and specifications, which
// compilers keep to two.
const maxOrigins = 16

// maxCopiedBytes is the longest name that is cheaper to copy than to look up.
const maxCopiedBytes = 48

// entry is an entry with its unit and its fields.
type entry struct {
	dwarfread.Entry
	unit   *Unit
	fields []dwarfread.Field
}

// field returns the entry's first field with an attribute, or nil.
func (e *entry) field(attr dwarf.Attr) *dwarfread.Field {
	for i, spec := range e.Attrs {
		if spec.Attr == attr {
			return &e.fields[i]
		}
	}
	return nil
}

// origin returns the entry that this one takes attributes from. It is 0 if ok is false.
func (e *entry) origin() (offset dwarf.Offset, ok bool) {
	if f := cmp.Or(e.field(dwarf.AttrAbstractOrigin), e.field(dwarf.AttrSpecification)); f != nil {
		if offset, ok := e.unit.Reference(f); ok {
			return offset, true
		}
	}
	return 0, false
}

// reader decodes entries. It keeps its first error, so that callers check once.
type reader struct {
	program *Program
	budget  *limit.Budget
	err     error
	faults  []error // damage that spoils only one attribute or table

	names      map[string]string // one copy of each long one
	files      map[string]*File  // by path
	joined     map[pathParts]joinedPath
	firstCalls map[dwarf.Offset]*Scope // by origin

	// These are used again and again, since fresh memory costs more than decoding.
	chain     [maxOrigins + 1]entry
	list      []dwarfread.ListEntry
	entries   []dwarfread.Entry
	lines     dwarfread.Lines
	code      []ranges.Range
	pieces    []ranges.Piece[int]
	functions []function
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *reader) spend(n int) { r.fail(r.budget.Spend(n)) }

func (r *reader) takeError() error {
	err := r.err
	r.err = nil
	return err
}

func (r *reader) takeFaults() []error {
	faults := r.faults
	r.faults = nil
	return faults
}

func (r *reader) note(kind defect.Kind, e *entry, format string, args ...any) {
	r.faults = append(r.faults, e.unit.Fault(kind, e.Offset, format, args...))
}

// lineage is an entry, then those that it takes attributes from.
type lineage []entry

// lineage decodes an entry and follows its origins. The result is valid until the next call.
func (r *reader) lineage(u *Unit, e dwarfread.Entry) lineage {
	r.decode(0, u, e)
	return r.follow()
}

// decode puts an entry at a place in the chain.
func (r *reader) decode(place int, u *Unit, from dwarfread.Entry) *entry {
	e := &r.chain[place]
	e.Entry, e.unit, e.fields = from, u, u.AppendFields(e.fields[:0], from)
	if n := len(e.fields); n > 0 { // many entries may share one long origin
		r.spend((e.fields[n-1].Offset + e.fields[n-1].Size - e.fields[0].Offset) / 16)
	}
	return e
}

// follow returns the lineage of the chain's first entry.
func (r *reader) follow() lineage {
	for n := 1; ; n++ {
		last := &r.chain[n-1]
		from, ok := last.origin()
		if !ok {
			return r.chain[:n]
		}
		if n > maxOrigins {
			r.note(defect.Reference, &r.chain[0], "its origins form a loop, or a chain over the limit of %d", maxOrigins)
			return r.chain[:1]
		}
		home, entries, index := r.program.findDeclaration(from)
		if home == nil {
			r.note(defect.Reference, last, "it refers to %#x, where no entry starts", from)
			return r.chain[:n]
		}
		r.decode(n, home, entries[index])
	}
}

// field returns the first field with the attribute, or nil, and the entry that has it.
func (l lineage) field(attr dwarf.Attr) (*dwarfread.Field, *entry) {
	for i := range l {
		if f := l[i].field(attr); f != nil {
			return f, &l[i]
		}
	}
	return nil, nil
}

// number returns a constant attribute, or 0.
func (l lineage) number(attr dwarf.Attr) int {
	if f, _ := l.field(attr); f != nil {
		if n, ok := f.Constant(); ok {
			return int(min(max(n, math.MinInt32), math.MaxInt32))
		}
	}
	return 0
}

// origin returns the entry that l's first takes after, or 0.
func (l lineage) origin() dwarf.Offset {
	if len(l) == 1 {
		return 0
	}
	return l[1].Offset
}

// text returns a string attribute, or "".
func (r *reader) text(l lineage, attr dwarf.Attr) string {
	f, owner := l.field(attr)
	if f == nil {
		return ""
	}
	text, err := owner.unit.Text(owner.Entry, f)
	r.fail(err)
	if len(text) <= maxCopiedBytes {
		r.spend(len(text))
		return string(text)
	}
	name, known := r.names[string(text)]
	if known {
		r.spend(len(text) / 16) // it takes time, but no memory
		return name
	}
	r.spend(len(text))
	name = string(text)
	r.names[name] = name
	return name
}

func (r *reader) position(l lineage, file, line, column dwarf.Attr) Position {
	pos := Position{Line: l.number(line), Column: l.number(column)}
	if f, owner := l.field(file); f != nil {
		if number, ok := f.Constant(); ok {
			r.fail(r.program.needFiles(owner.unit.Table))
			pos.File = owner.unit.Table.File(uint64(number))
		}
	}
	return pos
}

// address returns an attribute that holds an address.
func (r *reader) address(e *entry, attr dwarf.Attr) (address uint64, ok bool) {
	f := e.field(attr)
	if f == nil {
		return 0, false
	}
	address, ok, err := e.unit.AddressOf(e.Entry, f)
	r.fail(err)
	return address, ok
}

// appendRanges appends an entry's own ranges as written, empty and reversed ones too.
func (r *reader) appendRanges(written []ranges.Range, e *entry) []ranges.Range {
	if f := e.field(dwarf.AttrRanges); f != nil {
		list := r.readList(e, dwarfread.RangeList, f)
		if written == nil { // an empty list is not the same as none
			written = make([]ranges.Range, 0, len(list))
		}
		for _, item := range list {
			written = append(written, ranges.Range{Low: item.Low, High: item.High})
		}
		return written
	}
	low, hasLow := r.address(e, dwarf.AttrLowpc)
	f := e.field(dwarf.AttrHighpc)
	if !hasLow || f == nil {
		return written
	}
	if length, ok := f.Constant(); ok {
		return append(written, ranges.Range{Low: low, High: low + uint64(length)})
	}
	if high, ok := r.address(e, dwarf.AttrHighpc); ok {
		return append(written, ranges.Range{Low: low, High: high})
	}
	return written
}

// readList returns the list that a field names, which is valid until the next
// call. A damaged list is noted and read as empty; only a limit is an error.
func (r *reader) readList(e *entry, kind dwarfread.ListKind, f *dwarfread.Field) []dwarfread.ListEntry {
	offset, ok := e.unit.ListOffset(kind, f)
	if !ok {
		r.note(defect.List, e, "%v names no list that exists", f.Attr)
		return nil
	}
	list, err := e.unit.AppendList(r.list[:0], kind, offset, e.unit.Base, r.budget)
	if errors.Is(err, defect.ErrMalformed) {
		r.faults = append(r.faults, err)
		return nil
	}
	r.fail(err)
	r.list = list
	return list
}

// locations decodes an attribute that holds an expression or a location list.
func (r *reader) locations(l lineage, attr dwarf.Attr) Locations {
	f, owner := l.field(attr)
	if f == nil {
		return nil
	}
	if f.IsBlock() {
		return Locations{{Everywhere: true, Expr: f.Data}}
	}
	var locations Locations
	for _, item := range r.readList(owner, dwarfread.LocationList, f) {
		locations = append(locations, Location{ranges.Range{Low: item.Low, High: item.High}, item.Default, item.Expr})
	}
	return locations
}
