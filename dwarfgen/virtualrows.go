package dwarfgen

import (
	"cmp"
	"slices"
	"strings"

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
	entries   []visamap.Entry
	code      visamap.Range
	functions []functionID // 0 for one that only the stream knows
	names     []string
	indexes   []visamap.Span

	object    *visamap.Object              // nil without a debug stream
	variables map[string]*visamap.Variable // filled on first use
	highest   visamap.Index                // likewise
}

func (s *indexSpace) add(id functionID, name string, indexes visamap.Span) {
	s.functions, s.names, s.indexes = append(s.functions, id), append(s.names, name), append(s.indexes, indexes)
}

// virtualOffsets returns the OR of the offsets in a kernel's maps.
func (m *Module) virtualOffsets(k *kernelRecord) Offset {
	var offsets visamap.Offset
	add := func(entries []visamap.Entry) {
		for _, entry := range entries {
			offsets |= entry.Offset
		}
	}
	if k.stream != nil {
		for i := range k.stream.Objects {
			add(k.stream.Objects[i].Entries)
			offsets |= k.stream.Objects[i].Start
		}
	}
	for id := k.functions.first; id != 0; id = m.functions.at(id).next {
		if v := m.functions.at(id).virtual; v != nil {
			add(v.entries)
		}
	}
	return offsets
}

// addVirtualRows merges the rows of a kernel's IR instructions into its sorted rows.
func (e *encoder) addVirtualRows(rows []linetable.Row) []linetable.Row {
	k := &e.kernel
	k.virtual = nil
	var spaces []*indexSpace
	if k.record.stream != nil {
		spaces = e.spacesOfStream()
	} else {
		spaces = e.spacesOfMaps()
	}
	if len(spaces) == 0 || e.err != nil {
		return rows
	}
	k.virtual = map[functionID]*virtualCode{}
	var added []linetable.Row
	for _, space := range spaces {
		parts, err := visamap.Split(space.entries, space.code, space.indexes)
		if err != nil {
			at := cmp.Or(space.functions[0], k.record.functions.first)
			e.failf(site{scope: e.m.functions.at(at).scope}, virtualKind(err), "%w", err)
			return rows
		}
		for i, part := range parts {
			added = e.appendPartRows(added, space, i, part)
		}
	}
	rows = append(added, rows...)
	if !slices.IsSortedFunc(rows, byAddress) {
		slices.SortStableFunc(rows, byAddress)
	}
	return rows
}

func (e *encoder) appendPartRows(rows []linetable.Row, space *indexSpace, i int, part visamap.Part) []linetable.Row {
	m, id := e.m, space.functions[i]
	if id == 0 {
		return e.appendUnknownPart(rows, space.names[i], part)
	}
	f := m.functions.at(id)
	v := cmp.Or(f.virtual, new(virtualFunction))
	joined, err := v.recorder.Map(part.Entries, part.Code.To)
	if err != nil {
		e.failf(site{scope: f.scope}, virtualKind(err), "%w", err)
		return rows
	}
	e.kernel.virtual[id] = &virtualCode{joined, space.indexes[i], space}
	hasDirectRows := f.seenIn == e.round
	if part.Code.From == part.Code.To || len(v.instructions) == 0 && (hasDirectRows || f.isKernel && m.isContainer(f)) {
		return rows
	}
	rows = append(rows, e.entryRow(f, part.Code.From))
	// Setup code that is given the declaration's own position stays with the entry row.
	previous := instruction{pos: m.scopes.at(f.scope).pos, scope: f.scope}
	for offset, owner := range joined.Owned() {
		in := v.instructions[owner]
		// A flag that the row before lacks needs a row of its own.
		repeats := in.pos == previous.pos && in.scope == previous.scope && (in.flag == previous.flag || in.flag == 0 && previous.flag>>32 == 0)
		if in.pos.file == 0 || repeats {
			continue
		}
		rows, previous = append(rows, e.row(offset, in.pos, in.scope, in.flag)), in
	}
	return rows
}

// appendUnknownPart keeps a function that the compiler did not describe from
// being taken for the end of the one before.
func (e *encoder) appendUnknownPart(rows []linetable.Row, name string, part visamap.Part) []linetable.Row {
	if part.Code.From == part.Code.To {
		return rows
	}
	at := site{scope: e.m.functions.at(e.kernel.record.functions.first).scope}.at(part.Code.From)
	e.warnf(at, ErrInvalid, "the debug stream's function %q is not described, so its code has no source", name)
	return append(rows, linetable.Row{Address: linetable.Offset(part.Code.From), File: e.fileNumber(0), Role: linetable.Entry | linetable.KeepIsStmt})
}

func (e *encoder) spacesOfMaps() []*indexSpace {
	m, k := e.m, &e.kernel
	var spaces []*indexSpace
	var shared *indexSpace
	for id := k.record.functions.first; id != 0; id = m.functions.at(id).next {
		f := m.functions.at(id)
		switch v := f.virtual; {
		case v == nil:
		case v.hasEntries && (f.isKernel || len(v.entries) > 0):
			space := &indexSpace{entries: v.entries}
			space.add(id, f.symbol, v.recorder.Indexes())
			if f.isKernel {
				shared = space
			} else {
				space.code.From = slices.MinFunc(v.entries, func(a, b visamap.Entry) int { return cmp.Compare(a.Offset, b.Offset) }).Offset
			}
			spaces = append(spaces, space)
		case v.hasEntries: // the finalizer removed it
		case shared != nil:
			shared.add(id, f.symbol, v.recorder.Indexes())
		default:
			e.failf(site{scope: f.scope}, ErrInvalid, "it has IR instructions, but no index map or debug stream to place them")
		}
	}
	slices.SortStableFunc(spaces, func(a, b *indexSpace) int { return cmp.Compare(a.code.From, b.code.From) })
	for i := 1; i < len(spaces); i++ {
		start, before := spaces[i].code.From, spaces[i-1]
		if slices.ContainsFunc(before.entries, func(entry visamap.Entry) bool { return entry.Offset > start }) {
			e.failf(site{scope: m.functions.at(spaces[i].functions[0]).scope}.at(start), ErrConflict,
				"its index map starts within that of %q: offsets count from the kernel's start", before.names[0])
		}
	}
	end := k.size
	for _, space := range slices.Backward(spaces) {
		space.code.To, end = end, min(end, space.code.From)
	}
	return spaces
}

func (e *encoder) spacesOfStream() []*indexSpace {
	m, k := e.m, &e.kernel
	unmatched := map[string]functionID{}
	for id := k.record.functions.first; id != 0; id = m.functions.at(id).next {
		f := m.functions.at(id)
		if f.virtual != nil && f.virtual.hasEntries {
			e.failf(site{scope: f.scope}, ErrConflict, "it has both an index map and a debug stream")
		}
		if !f.isKernel && unmatched[f.symbol] != 0 {
			e.failf(site{scope: f.scope}, ErrConflict, "two subroutines have this name, so the debug stream cannot tell them apart")
		}
		if !f.isKernel {
			unmatched[f.symbol] = id
		}
	}
	var spaces []*indexSpace
	var names []string
	take := func(name string) functionID {
		names = append(names, name)
		if unmatched[name] == 0 {
			name = withoutLabelPrefix(name)
		}
		id := unmatched[name]
		delete(unmatched, name)
		return id
	}
	for i := range k.record.stream.Objects {
		object := &k.record.stream.Objects[i]
		space := &indexSpace{entries: object.Entries, code: object.Code(), object: object}
		id, own := k.record.functions.first, visamap.Span{End: visamap.Unmapped}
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
	for id := k.record.functions.first; id != 0; id = m.functions.at(id).next {
		if f := m.functions.at(id); !f.isKernel && unmatched[f.symbol] != 0 {
			e.failf(site{scope: f.scope}, ErrInvalid, "the debug stream has no function of this name: it has %q", names)
		}
	}
	e.checkObjects(spaces)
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
func (e *encoder) checkObjects(spaces []*indexSpace) {
	m, k := e.m, &e.kernel
	kernel := site{scope: m.functions.at(k.record.functions.first).scope}
	slices.SortStableFunc(spaces, func(a, b *indexSpace) int { return cmp.Compare(a.code.From, b.code.From) })
	for i, space := range spaces {
		switch {
		case space.code.To > k.size:
			e.failf(kernel.at(space.code.To), ErrRange, "the debug stream runs past the code, which ends at %#x", k.size)
		case i > 0 && spaces[i-1].code.To > space.code.From:
			e.failf(kernel.at(space.code.From), ErrConflict, "two functions of the debug stream overlap")
		}
		for j, id := range space.functions {
			if id == 0 || m.functions.at(id).virtual == nil {
				continue
			}
			f := m.functions.at(id)
			if got, own := f.virtual.recorder.Indexes(), space.indexes[j]; got.First < got.End && (got.First < own.First || got.End > own.End) {
				e.failf(site{scope: f.scope}, ErrConflict, "its instructions own indexes [%d, %d), but the debug stream gives it [%d, %d)",
					got.First, got.End, own.First, own.End)
			}
		}
	}
}

// unpaddedSize returns where a stream says that the instructions end, unless
// more than zeros follows there.
func unpaddedSize(s *visamap.Stream, code []byte, size Offset) Offset {
	var end Offset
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
