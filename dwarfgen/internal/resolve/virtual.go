package resolve

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/linetable"
	"github.com/dwarfgen/dwarfgen/visamap"
)

// virtualCode is a routine's virtual instructions joined with the finalizer's map.
type virtualCode struct {
	*visamap.Map
	indexes visamap.Span
	space   *indexSpace
}

// indexSpace is code whose virtual instructions are numbered together: a kernel
// with its subroutines, or a stack-call function.
type indexSpace struct {
	entries []visamap.Entry
	code    visamap.Range
	// These three have an element for each function.
	functions []record.FunctionID // 0 for one that only the stream knows
	names     []string
	indexes   []visamap.Span

	object    *visamap.Object              // nil without a debug stream
	variables map[string]*visamap.Variable // filled on first use
	highest   visamap.Index                // likewise
}

func (s *indexSpace) add(id record.FunctionID, name string, indexes visamap.Span) {
	s.functions = append(s.functions, id)
	s.names = append(s.names, name)
	s.indexes = append(s.indexes, indexes)
}

// mapOffsetBits returns a number whose lowest set bit is the alignment of the offsets in a kernel's maps.
func mapOffsetBits(m *record.Module, k *record.Kernel) record.Offset {
	var offsets visamap.Offset
	add := func(entries []visamap.Entry) {
		for _, entry := range entries {
			offsets |= entry.Offset
		}
	}
	if k.Stream != nil {
		for i := range k.Stream.Objects {
			add(k.Stream.Objects[i].Entries)
			offsets |= k.Stream.Objects[i].Start
		}
	}
	for _, f := range m.Functions.In(k.Routines) {
		if f.Virtual != nil {
			add(f.Virtual.Entries)
		}
	}
	return offsets
}

// addVirtualRows merges the rows of a kernel's IR instructions into its sorted rows.
func (s *sequencer) addVirtualRows(rows []linetable.Row) []linetable.Row {
	var spaces []*indexSpace
	switch {
	case s.text != nil:
		spaces = s.spacesOfText(s.text)
	case s.kernel.Stream != nil:
		spaces = s.spacesOfStream()
	default:
		spaces = s.spacesOfMaps()
	}
	if len(spaces) == 0 || s.Failed() {
		return rows
	}
	s.virtual = map[record.FunctionID]*virtualCode{}
	var added []linetable.Row
	for _, space := range spaces {
		if s.text != nil && len(space.functions) == 1 { // there is nothing to divide
			added = s.appendPartRows(slices.Grow(added, len(space.entries)+1), space, 0, visamap.Part{Code: space.code, Entries: space.entries})
			continue
		}
		parts, err := visamap.Split(space.entries, space.code, space.indexes)
		if err != nil {
			at := cmp.Or(space.functions[0], s.kernel.Routines.First)
			s.Failf(s.m.Functions.At(at).Site(), record.KindOf(err), "%w", err)
			return rows
		}
		for i, part := range parts {
			added = s.appendPartRows(added, space, i, part)
		}
	}
	rows = append(added, rows...)
	if !slices.IsSortedFunc(rows, byAddress) {
		slices.SortStableFunc(rows, byAddress)
	}
	if s.text != nil {
		return s.unifyRepeats(rows)
	}
	return rows
}

// appendPartRows appends the rows of the i-th function of an index space.
func (s *sequencer) appendPartRows(rows []linetable.Row, space *indexSpace, i int, part visamap.Part) []linetable.Row {
	m, id := s.m, space.functions[i]
	if id == 0 {
		return s.appendUnknownPart(rows, space.names[i], part)
	}
	f := m.Functions.At(id)
	v := cmp.Or(f.Virtual, new(record.Virtual))
	joined, err := v.Recorder.Map(part.Entries, part.Code.To)
	if err != nil {
		if s.text != nil && errors.Is(err, visamap.ErrOverlap) {
			s.failOverlap(f)
		}
		s.Failf(f.Site(), record.KindOf(err), "%w", err)
		return rows
	}
	s.virtual[id] = &virtualCode{joined, space.indexes[i], space}
	if part.Code.From == part.Code.To || len(v.Instructions) == 0 && (s.hasRows[id] || f.IsKernel && isContainer(m, s.kernel)) {
		return rows
	}
	rows = append(rows, s.entryRow(f, part.Code.From))
	// Setup code that is given the declaration's own position stays with the entry row.
	previous := record.Instruction{Pos: m.Scopes.At(f.Scope).Pos, Scope: f.Scope}
	for offset, owner := range joined.Owned() {
		in := v.Instructions[owner]
		// A flag that the row before lacks needs a row of its own.
		sameFlags := in.Flags == previous.Flags || in.Flags == record.RowFlags{} && previous.Flags.Discriminator == 0
		if in.Pos.File == 0 || in.Pos == previous.Pos && in.Scope == previous.Scope && sameFlags {
			continue
		}
		rows = append(rows, record.NewRow(offset, s.files.Number(in.Pos.File), in.Pos, in.Scope, in.Flags))
		previous = in
	}
	return rows
}

// appendUnknownPart keeps a function that the compiler did not describe from
// being taken for the end of the one before.
func (s *sequencer) appendUnknownPart(rows []linetable.Row, name string, part visamap.Part) []linetable.Row {
	if part.Code.From == part.Code.To {
		return rows
	}
	at := s.m.Functions.At(s.kernel.Routines.First).Site().At(part.Code.From)
	s.Warnf(at, record.Invalid, "the debug stream's function %q is not described, so its code has no source", name)
	return append(rows, linetable.Row{Address: linetable.Offset(part.Code.From), File: s.files.Number(0), Role: linetable.Entry | linetable.KeepIsStmt})
}

// spacesOfMaps returns the index spaces of a kernel whose routines were given index maps.
func (s *sequencer) spacesOfMaps() []*indexSpace {
	m := s.m
	var spaces []*indexSpace
	var shared *indexSpace
	for id, f := range m.Functions.In(s.kernel.Routines) {
		switch v := f.Virtual; {
		case v == nil:
		case v.HasEntries && (f.IsKernel || len(v.Entries) > 0):
			space := &indexSpace{entries: v.Entries}
			space.add(id, f.Symbol, v.Recorder.Indexes())
			if f.IsKernel {
				shared = space
			} else {
				space.code.From = slices.MinFunc(v.Entries, func(a, b visamap.Entry) int { return cmp.Compare(a.Offset, b.Offset) }).Offset
			}
			spaces = append(spaces, space)
		case v.HasEntries: // the finalizer removed it
		case shared != nil:
			shared.add(id, f.Symbol, v.Recorder.Indexes())
		default:
			s.Failf(f.Site(), record.Invalid, "it has IR instructions, but no index map or debug stream to place them")
		}
	}
	slices.SortStableFunc(spaces, func(a, b *indexSpace) int { return cmp.Compare(a.code.From, b.code.From) })
	for i := 1; i < len(spaces); i++ {
		start, before := spaces[i].code.From, spaces[i-1]
		if slices.ContainsFunc(before.entries, func(entry visamap.Entry) bool { return entry.Offset > start }) {
			s.Failf(m.Functions.At(spaces[i].functions[0]).Site().At(start), record.Conflict,
				"its index map starts within that of %q: offsets count from the kernel's start", before.names[0])
		}
	}
	end := s.size
	for _, space := range slices.Backward(spaces) {
		space.code.To = end
		end = min(end, space.code.From)
	}
	return spaces
}

// spacesOfStream returns the index spaces in a kernel's debug stream, with its functions matched by name.
func (s *sequencer) spacesOfStream() []*indexSpace {
	m := s.m
	unmatched := map[string]record.FunctionID{}
	for id, f := range m.Functions.In(s.kernel.Routines) {
		if f.Virtual != nil && f.Virtual.HasEntries {
			s.Failf(f.Site(), record.Conflict, "it has both an index map and a debug stream")
		}
		if !f.IsKernel && unmatched[f.Symbol] != 0 {
			s.Failf(f.Site(), record.Conflict, "two subroutines have this name, so the debug stream cannot tell them apart")
		}
		if !f.IsKernel {
			unmatched[f.Symbol] = id
		}
	}
	var spaces []*indexSpace
	var names []string
	take := func(name string) record.FunctionID {
		names = append(names, name)
		if unmatched[name] == 0 {
			name = withoutLabelPrefix(name)
		}
		id := unmatched[name]
		delete(unmatched, name)
		return id
	}
	for i := range s.kernel.Stream.Objects {
		object := &s.kernel.Stream.Objects[i]
		space := &indexSpace{entries: object.Entries, code: object.Code(), object: object}
		id, own := s.kernel.Routines.First, visamap.Span{End: visamap.Unmapped}
		if i > 0 {
			id = take(object.Name)
		}
		for _, sub := range object.Subroutines {
			own.End = min(own.End, sub.Indexes.First)
		}
		space.add(id, object.Name, own)
		for _, sub := range object.Subroutines {
			space.add(take(sub.Name), sub.Name, sub.Indexes)
		}
		spaces = append(spaces, space)
	}
	for _, f := range m.Functions.In(s.kernel.Routines) {
		if !f.IsKernel && unmatched[f.Symbol] != 0 {
			s.Failf(f.Site(), record.Invalid, "the debug stream has no function of this name: it has %q", names)
		}
	}
	s.checkObjects(spaces)
	return spaces
}

// withoutLabelPrefix undoes the finalizer's renaming of a subroutine that lies
// in a stack-call function: f in the first such function becomes L_f0_f.
func withoutLabelPrefix(label string) string {
	if rest, ok := strings.CutPrefix(label, "L_f"); ok {
		if number, name, _ := strings.Cut(rest, "_"); number != "" && strings.Trim(number, "0123456789") == "" {
			return name
		}
	}
	return label
}

// checkObjects orders a stream's objects and makes sure that they, and the
// instructions recorded for them, fit.
func (s *sequencer) checkObjects(spaces []*indexSpace) {
	m := s.m
	kernel := m.Functions.At(s.kernel.Routines.First).Site()
	slices.SortStableFunc(spaces, func(a, b *indexSpace) int { return cmp.Compare(a.code.From, b.code.From) })
	for i, space := range spaces {
		switch {
		case space.code.To > s.size:
			s.Failf(kernel.At(space.code.To), record.OutOfRange, "the debug stream runs past the code, which ends at %#x", s.size)
		case i > 0 && spaces[i-1].code.To > space.code.From:
			s.Failf(kernel.At(space.code.From), record.Conflict, "two functions of the debug stream overlap")
		}
		for j, id := range space.functions {
			if id == 0 || m.Functions.At(id).Virtual == nil {
				continue
			}
			f := m.Functions.At(id)
			if got, own := f.Virtual.Recorder.Indexes(), space.indexes[j]; got.First < got.End && (got.First < own.First || got.End > own.End) {
				s.Failf(f.Site(), record.Conflict, "its instructions own indexes [%d, %d), but the debug stream gives it [%d, %d)",
					got.First, got.End, own.First, own.End)
			}
		}
	}
}

// unpaddedSize returns where a stream says that the instructions end, unless
// more than zeros follows there.
func unpaddedSize(s *visamap.Stream, code []byte, size record.Offset) record.Offset {
	var end record.Offset
	for i := range s.Objects {
		end = max(end, s.Objects[i].Code().To)
	}
	if end == 0 || size != 0 && end > size {
		return size
	}
	if uint64(end) < uint64(len(code)) && slices.ContainsFunc(code[end:], func(b byte) bool { return b != 0 }) {
		return size
	}
	return end
}
