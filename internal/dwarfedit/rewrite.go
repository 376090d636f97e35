package dwarfedit

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
	"github.com/dwarfgen/dwarfgen/internal/limit"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// Input is the debug sections of one file.
type Input struct {
	Sections Sections
	// Relocated lists, by section, the fields that have relocations. It is nil for a
	// linked file, in which only DWARF's forms and operators tell what is an address.
	Relocated map[string][]Field
	// IsFinal says that no address or section of the output will move again, so that it lists only the fields that have a Symbol.
	IsFinal     bool
	Spec        *arch.Spec
	AddressSize int
	// EHFrameAt is the old address of the section EHFrame, if Sections has it. That section
	// is loaded, so its rules are written to .debug_frame, for the code that this has none for.
	EHFrameAt uint64
	// Functions gives the old and the new address of each function, for the tables that go by name.
	Functions map[string]Move
	// Paths, unless nil, spells the paths another way.
	Paths *PathMap
}

// Output is the debug sections that take the place of an [Input].
type Output struct {
	Sections map[string]*Piece
	// Dropped has a sentence for each kind of thing that could not be carried over.
	Dropped []string
	Loss
}

// Loss says what a change of order, or a deletion, has cost. It counts bytes of
// the new code that came from the old, in the functions that were rewritten.
type Loss struct {
	Variables int // that lost a part of their location
	// LocationBytes adds up, over all variables, the code that had a location,
	// and LostLocationBytes the part of it that has none now.
	LocationBytes, LostLocationBytes uint64
	LostFrameBytes                   uint64 // code that lost some call-frame rule
	PTXRanges                        int    // live ranges of virtual registers that lost a part
}

// Rewrite returns the input's DWARF with every address moved through a map. What
// described only deleted code is left out, with the types, names and files that nothing else uses.
func Rewrite(in Input, m *Map) (*Output, error) {
	s, err := readSource(in, m)
	if err != nil {
		return nil, err
	}
	// Writing is what finds the entries that lost their code, and what each entry uses.
	// So it is done again if anything turns out to be deleted. What entries use is
	// recorded from the start only where that is likely.
	w := s.newWriter(in.Paths != nil)
	err = w.writeAll()
	if err == nil && w.hasDeleted() && !w.isRecording {
		w = s.newWriter(true)
		err = w.writeAll()
	}
	if err == nil && w.hasDeleted() {
		s.findUnused(&w.uses)
		w = s.newWriter(true)
		err = w.writeAll()
	}
	if err != nil {
		return nil, err
	}
	return w.finish()
}

// A source is an input that has been decoded, and the map to move it through.
type source struct {
	Input
	m      *Map
	budget *limit.Budget
	units  []*unit // of .debug_info, then of .debug_types
	// infoUnits is the part of units that lies in .debug_info.
	infoUnits []*unit
	entries   int                     // in all units
	tables    map[string][]*lineTable // by section
	// macroTables has the new offset of each table by its old one, for a section of macros whose layout has changed.
	macroTables map[string]map[uint64]uint64

	// These are nil until findUnused has found something to leave out.
	isUnused  []bool             // by the entry's number
	keptFiles map[int]*fileTable // by the offset of a line table that lost rows; nil if it goes whole
}

// A unit is one whose entries have been read. Entries are numbered through all units.
type unit struct {
	*dwarfread.Unit
	section   string
	first     int // the number of its root
	newOffset int
}

func readSource(in Input, m *Map) (*source, error) {
	s := &source{Input: in, m: m, tables: map[string][]*lineTable{}}
	for _, fields := range in.Relocated {
		slices.SortFunc(fields, byOffset)
	}
	if slices.ContainsFunc(in.Relocated[Line], func(x Field) bool { return x.Symbol != 0 }) {
		return nil, errors.New("the line table is for code that the file has no section for")
	}
	_, s.budget = in.Sections.forReading()
	for _, g := range m.regions {
		s.budget.Grow(int64(len(g.Value.moves)) * moveCost)
	}
	for _, section := range []string{Info, Types} {
		s.infoUnits = s.units
		units, err := in.Sections.units(section)
		if err != nil {
			return nil, err
		}
		for _, u := range units {
			if err := u.ReadEntries(); err != nil {
				return nil, err
			}
			s.units = append(s.units, &unit{Unit: u, section: section, first: s.entries})
			s.entries += len(u.Entries)
		}
	}
	for _, section := range []string{Line, PTXLines} {
		tables, err := in.Sections.lineTables(section)
		if err != nil {
			return nil, err
		}
		s.tables[section] = tables
	}
	if in.Paths != nil {
		s.Sections, s.macroTables = maps.Clone(in.Sections), map[string]map[uint64]uint64{}
		s.mapLineTables()
		s.mapMacros(Macinfo)
		s.mapMacros(Macro)
	}
	return s, nil
}

// moveCost is how many bytes of input a move counts as, and what the budget is
// charged for each range or row that is written.
const moveCost = 32

// A writer makes one pass over a source. It keeps its first error, and callers check once.
type writer struct {
	*source
	Loss
	uses
	out     map[string]*fragment
	err     error
	dropped []string

	strings       map[string]map[uint64]uint64 // new offsets by section and old offset
	tableOffsets  map[uint64]uint64            // new offsets in .debug_line by old ones
	entryOffsets  []int                        // by the entry's number
	abbreviations map[string]uint64            // codes by encoding
	expressions   map[string]expressionFacts   // by their bytes
	// unsteadyFrame is the new code in which the stack frame is neither as it was
	// before some change to it nor as it was after.
	unsteadyFrame []ranges.Range

	parts []part // scratch space
	moved []ranges.Range
}

func (s *source) newWriter(isRecording bool) *writer {
	s.budget.Renew()
	return &writer{
		source: s, uses: newUses(s.entries, isRecording), out: map[string]*fragment{},
		strings:      map[string]map[uint64]uint64{Str: {}, LineStr: {}},
		tableOffsets: map[uint64]uint64{}, entryOffsets: make([]int, s.entries),
		abbreviations: map[string]uint64{}, expressions: map[string]expressionFacts{},
	}
}

func (w *writer) fail(err error) {
	if w.err == nil {
		w.err = err
	}
}

// spend charges the budget for count ranges or rows, and reports whether to go on.
func (w *writer) spend(count int) bool {
	w.fail(w.budget.SpendEach(count, moveCost))
	return w.err == nil
}

// drop records that something is left out, once for each sentence.
func (w *writer) drop(format string, args ...any) {
	const most = 20
	if text := fmt.Sprintf(format, args...); len(w.dropped) < most && !slices.Contains(w.dropped, text) {
		w.dropped = append(w.dropped, text)
	}
}

// section returns the new contents of a section.
func (w *writer) section(name string) *fragment {
	if w.out[name] == nil {
		size := len(w.Sections[name])
		w.out[name] = &fragment{Piece: Piece{Data: make([]byte, 0, size+size/2), isFinal: w.IsFinal}}
	}
	return w.out[name]
}

func (w *writer) writeAll() error {
	w.writeLineTables(Line)
	w.writeLineTables(PTXLines)
	w.writeFrames()
	w.unsteadyFrame = ranges.Union(w.unsteadyFrame)
	w.isRecording = w.isRecording || w.hasDeleted() || slices.ContainsFunc(w.m.regions, func(g ranges.Piece[*Region]) bool {
		return g.Value.isRewritten() && g.Value.deletes
	})
	w.writeUnits()
	w.writePTXRegisters()
	for _, name := range slices.Sorted(maps.Keys(w.Sections)) {
		if (len(w.Sections[name]) > 0 || name == Aranges) && w.err == nil {
			w.writeOther(name)
		}
	}
	return w.err
}

// writeOther writes a section that has no step of its own in writeAll.
func (w *writer) writeOther(name string) {
	switch name {
	case Abbrev, EHFrame, Frame, Info, Line, LineStr, Loc, Loclists, Ranges, Rnglists, Str, Types, PTXLines, PTXRegisters, PTXRegisterTypes:
	case Aranges: // it is made from the line tables, once they are final
		w.section(name)
	case Addr, Macinfo, Macro, StrOffsets, Sup:
		if len(w.abbreviations) > 0 { // some unit is left
			w.copyTables(name)
		}
	case Pubnames, Pubtypes, GNUPubnames, GNUPubtypes:
		w.writeNameIndex(name)
	default:
		if strings.HasPrefix(name, PTXText) {
			w.writePTXText(name)
		} else {
			w.drop("section %q is dropped, since what it refers to cannot be moved", name)
		}
	}
}

// finish fills in the references between entries.
func (w *writer) finish() (*Output, error) {
	out := &Output{Sections: map[string]*Piece{}, Dropped: w.dropped, Loss: w.Loss}
	for name, f := range w.out {
		for _, r := range f.references {
			if err := r.fill(f.Data, w); err != nil {
				return nil, err
			}
		}
		out.Sections[name] = &f.Piece
	}
	return out, nil
}

// relocatedIn returns the fields with relocations that start in some bytes of a section.
func (s *source) relocatedIn(section string, start, end int) []Field {
	if s.Relocated == nil {
		return nil
	}
	fields := s.Relocated[section]
	fields = fields[sort.Search(len(fields), func(i int) bool { return fields[i].Offset >= start }):]
	return fields[:sort.Search(len(fields), func(i int) bool { return fields[i].Offset >= end })]
}

// copyBytes adds some bytes of a section to f, and moves what their relocations
// refer to. It reports false if any of that is gone.
func (w *writer) copyBytes(f *fragment, section string, start, end int) bool {
	return w.copyWithFields(f, w.Sections[section][:end], start, w.relocatedIn(section, start, end))
}

// copyWithFields adds data from start on to f, and moves what some sorted fields of it refer to.
// A field whose target is gone becomes 0, and the result is then false.
func (w *writer) copyWithFields(f *fragment, data []byte, start int, fields []Field) (ok bool) {
	ok = true
	for _, x := range fields {
		if x.Offset < start || x.Offset+x.Size > len(data) {
			w.fail(defect.Whole(defect.Relocation, "a relocated field at offset %#x of a debug section overlaps another field", x.Offset))
			return false
		}
		f.addBytes(data[start:x.Offset]...)
		start = x.Offset + x.Size
		if !w.addMoved(f, x, cursor.Uint(data[x.Offset:start])) {
			f.addNumber(0, x.Size)
			ok = false
		}
	}
	f.addBytes(data[start:]...)
	return ok
}

// addMoved adds a field that held a value to f, unless what it refers to is gone.
func (w *writer) addMoved(f *fragment, x Field, value uint64) (ok bool) {
	switch x.Into {
	case "":
		if x.Symbol != 0 {
			x.Offset = len(f.Data)
			f.list(x)
			f.addNumber(value, x.Size)
			return true
		}
		value, ok = w.m.pointer(value)
		if ok {
			w.addAddress(&f.Piece, value, x.Size)
		}
		return ok
	case Info:
		return w.addReference(f, nil, value, x.Size)
	case Str, LineStr:
		value, ok = w.moveString(x.Into, value)
	case Line:
		value, ok = w.tableOffsets[value]
	case Macinfo, Macro:
		value, ok = w.macroTable(x.Into, value)
	case Addr, StrOffsets: // they keep their layout
		ok = true
	}
	if ok {
		f.addField(value, x.Size, x.Into)
	}
	return ok
}

// addAddress adds a new address. One outside the file is only a number.
func (w *writer) addAddress(p *Piece, address uint64, size int) {
	if !w.IsFinal && w.m.isNew(address) {
		p.addField(address, size, "")
	} else {
		p.addNumber(address, size)
	}
}

// moveString returns the new offset of the string at an old one. Only strings
// that are asked for reach the new section.
func (w *writer) moveString(section string, old uint64) (offset uint64, ok bool) {
	offset, ok = w.strings[section][old]
	if ok {
		return offset, true
	}
	text, ok := dwarfread.StringAt(w.Sections[section], old)
	w.fail(w.budget.Spend(len(text)))
	if !ok || w.err != nil {
		return 0, false
	}
	if section == Str {
		text = w.Paths.inText(text)
	}
	out := w.section(section)
	offset = uint64(len(out.Data))
	out.addString(text)
	w.strings[section][old] = offset
	return offset, true
}

// copyTables copies a section whose layout stays as it is, since units hold indexes into it.
func (w *writer) copyTables(name string) {
	data := w.Sections[name]
	fields, _, err := w.Sections.Offsets(name)
	switch {
	case name != Addr:
	case w.Relocated != nil:
		fields = w.Relocated[Addr]
	case slices.ContainsFunc(w.units, func(u *unit) bool { return u.Version >= 5 }):
		fields, err = w.Sections.arrayFields(Addr, "")
	default: // GNU's form has no headers
		for at := 0; at+w.AddressSize <= len(data); at += w.AddressSize {
			fields = append(fields, Field{Offset: at, Size: w.AddressSize})
		}
	}
	w.fail(err)
	if name == StrOffsets && (w.isUnused != nil || w.Paths != nil) {
		data = slices.Clone(data)
		empty := uint64(len(w.Sections[Str]) - 1) // the last string's NUL
		for _, x := range fields {
			if !w.stringSlots[x.Offset] {
				putNumber(data[x.Offset:][:x.Size], empty)
			}
		}
	}
	w.copyWithFields(w.section(name), data, 0, fields)
}

// writeNameIndex writes one of the tables that find entries by name, as .debug_pubnames does.
func (w *writer) writeNameIndex(name string) {
	out := new(fragment)
	for c := cursor.New(w.Sections[name]); c.Left() > 0; {
		set, size := c.Record()
		version, u := set.U16(), w.unitAt(set.Uint(size))
		set.Uint(size) // the unit's length
		if u == nil || set.Failed() {
			w.drop("section %q is dropped, since it is damaged", name)
			return
		}
		if w.leavesOut(u.first) {
			continue
		}
		offset := u.newOffset
		end := out.beginRecord(size)
		out.addNumber(uint64(version), 2)
		out.addField(uint64(offset), size, Info)
		whole := cursor.At(w.section(Info).Data, uint64(offset))
		whole.Record()
		out.addNumber(uint64(whole.Pos()-offset), size)
		for old := set.Uint(size); old != 0; old = set.Uint(size) {
			start := set.Pos()
			if name == GNUPubnames || name == GNUPubtypes {
				set.U8() // the kind of name
			}
			set.CString()
			if entry, found := u.entryAt(uint64(u.Offset) + old); found && w.entryOffsets[entry] != 0 {
				out.addNumber(uint64(w.entryOffsets[entry]-offset), size)
				out.addBytes(w.Sections[name][start:set.Pos()]...)
			}
		}
		out.addNumber(0, size)
		end()
	}
	w.out[name] = out
}
