package dwarfedit

import (
	"debug/dwarf"
	"slices"
	"sort"

	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
)

// uses records, while a source is written, what lost its code and what each entry needs.
type uses struct {
	isRecording bool            // otherwise needs and stringSlots stay empty
	current     int             // the number of the entry that is being written
	isLost      bool            // see need; it is of the attribute that is being written
	isNaming    bool            // likewise
	fates       []fate          // by the entry's number
	needs       []need          // in the order that they were written
	rowFiles    map[int]*rowUse // by the offset of the line table

	stringSlots map[int]bool // the offsets in .debug_str_offsets that entries and macros use
}

// fate is what the map does to the code or data of an entry.
type fate uint8

const (
	hasNothing fate = iota // the entry is a type or a declaration
	hasCode                // some of which is left
	hasData                // it is a variable outside any function
	isDeleted              // all its code, or all that of the entry around it
)

// A need says that one entry refers to another entry, or to a file of its unit's line table.
type need struct {
	entry, target int
	isFile        bool
	isLost        bool // the entry lost its code, and with it the attribute that has this need
	isNaming      bool // the entry is a call site or has lost its code, and needs only a function's name
}

// rowUse says what is left of a line table.
type rowUse struct {
	files    map[uint64]bool // those that the new rows name
	lostRows bool            // to a region that was deleted
}

func newUses(entries int, isRecording bool) uses {
	return uses{isRecording: isRecording, fates: make([]fate, entries), rowFiles: map[int]*rowUse{}, stringSlots: map[int]bool{}}
}

// use records that the current entry refers to another, or to a file.
func (u *uses) use(target int, isFile bool) {
	if u.isRecording {
		u.needs = append(u.needs, need{u.current, target, isFile, u.isLost, u.isNaming})
	}
}

// hasDeleted reports whether any entry or line table has lost all the code of something.
func (u *uses) hasDeleted() bool {
	for _, table := range u.rowFiles {
		if table.lostRows {
			return true
		}
	}
	return slices.Contains(u.fates, isDeleted)
}

// findUnused finds what need not be written: the entries of deleted code, the entries
// and files that only they use, and the units that have no code or data left. An entry
// of deleted code stays, bare, if another refers to it.
func (s *source) findUnused(used *uses) {
	slices.SortStableFunc(used.needs, func(a, b need) int { return a.entry - b.entry })
	// What deleted code leads to stays only if something else leads to it as well.
	suspect := s.newMarker(used, false)
	for _, u := range s.units {
		isEmptied := s.isEmptied(u, used)
		for n := u.first; n < u.first+len(u.Entries); n++ {
			if isEmptied || used.fates[n] == isDeleted {
				suspect.mark(n)
			}
		}
	}
	kept := s.newMarker(used, true)
	for _, x := range used.needs {
		if x.isNaming && !x.isFile && used.fates[x.entry] == isDeleted && s.entry(x.entry).Tag == dwarf.TagSubprogram {
			kept.isAbandoned[x.target] = !s.entry(x.target).Has(dwarf.AttrDeclaration)
		}
	}
	for _, u := range s.units {
		if s.isEmptied(u, used) {
			continue
		}
		kept.mark(u.first)
		for i, e := range u.Entries[1:] {
			n := u.first + 1 + i
			isOwn := isContainer(u.Entries[e.Parent].Tag) && !isContainer(e.Tag) && !suspect.marked[n]
			if isOwn || used.fates[n] == hasCode || used.fates[n] == hasData {
				kept.mark(n)
			}
		}
	}
	s.isUnused = make([]bool, s.entries)
	for n := range s.isUnused {
		s.isUnused[n] = !kept.marked[n]
	}
	s.findUnusedFiles(used)
}

// isEmptied reports whether a unit lost code, and has no rows, code or data left.
func (s *source) isEmptied(u *unit, used *uses) bool {
	fates := used.fates[u.first+1 : u.first+len(u.Entries)]
	lostCode := slices.Contains(fates, isDeleted)
	if offset, found := lineTableOf(u.Unit); found && used.rowFiles[offset] != nil {
		if len(used.rowFiles[offset].files) > 0 {
			return false
		}
		lostCode = lostCode || used.rowFiles[offset].lostRows
	}
	return lostCode && u.RootEntry.Tag != dwarf.TagTypeUnit && !slices.Contains(fates, hasCode) && !slices.Contains(fates, hasData)
}

// isContainer reports whether the children of an entry stand each on its own.
// Those of any other entry, such as the members of a type, are part of it.
func isContainer(tag dwarf.Tag) bool {
	return tag == dwarf.TagCompileUnit || tag == dwarf.TagPartialUnit || tag == dwarf.TagSkeletonUnit ||
		tag == dwarf.TagNamespace || tag == dwarf.TagModule
}

// A marker marks entries, and all that they need.
type marker struct {
	*source
	*uses
	marked []bool
	// stopsAtDeleted leaves out what only a deleted entry needs, and a child that is deleted.
	stopsAtDeleted bool
	// isAbandoned holds the abstract entries of deleted functions. Their
	// children stay only if something needs more of them than the name.
	isAbandoned map[int]bool
	isNamed     map[int]bool // it is marked, but its children may not be
}

func (s *source) newMarker(used *uses, stopsAtDeleted bool) *marker {
	return &marker{s, used, make([]bool, s.entries), stopsAtDeleted, map[int]bool{}, map[int]bool{}}
}

// unitOf returns the unit of the entry with a number.
func (s *source) unitOf(entry int) *unit {
	return s.units[sort.Search(len(s.units), func(i int) bool { return s.units[i].first > entry })-1]
}

func (s *source) entry(number int) dwarfread.Entry {
	u := s.unitOf(number)
	return u.Entries[number-u.first]
}

func (m *marker) mark(entry int) {
	for todo := []need{{target: entry}}; len(todo) > 0; {
		x := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		n, onlyName := x.target, x.isNaming && m.isAbandoned[x.target]
		if m.marked[n] && (onlyName || !m.isNamed[n]) {
			continue
		}
		m.marked[n] = true
		if m.isAbandoned[n] {
			m.isNamed[n] = onlyName
		}
		for _, x := range m.needsOf(n) {
			if !x.isFile && (!x.isLost || !m.stopsAtDeleted) {
				todo = append(todo, x)
			}
		}
		u := m.unitOf(n)
		e := u.Entries[n-u.first]
		if e.Parent >= 0 {
			todo = append(todo, need{target: u.first + int(e.Parent), isNaming: true})
		}
		if onlyName || isContainer(e.Tag) || m.stopsAtDeleted && m.fates[n] == isDeleted && hasCodeAttribute(e) {
			continue
		}
		for child := range u.ChildIndexes(n - u.first) {
			if !m.stopsAtDeleted || m.fates[u.first+child] != isDeleted || m.fates[n] == isDeleted {
				todo = append(todo, need{target: u.first + child})
			}
		}
	}
}

func (u *uses) needsOf(entry int) []need {
	needs := u.needs[sort.Search(len(u.needs), func(i int) bool { return u.needs[i].entry >= entry }):]
	return needs[:sort.Search(len(needs), func(i int) bool { return needs[i].entry > entry })]
}

// findUnusedFiles settles which files stay in each line table that lost rows.
func (s *source) findUnusedFiles(used *uses) {
	hasUnit := map[int]bool{}
	for _, u := range s.units {
		offset, found := lineTableOf(u.Unit)
		if !found || used.rowFiles[offset] == nil || s.isUnused[u.first] {
			continue
		}
		hasUnit[offset] = true
		for n := u.first; n < u.first+len(u.Entries); n++ {
			for _, x := range used.needsOf(n) {
				if x.isFile && !x.isLost && !s.isUnused[n] {
					used.rowFiles[offset].files[uint64(x.target)] = true
				}
			}
		}
	}
	s.keptFiles = map[int]*fileTable{}
	hasMacros := len(s.Sections[Macro])+len(s.Sections[Macinfo]) > 1 // they name files too; nvcc writes one zero
	for _, t := range s.tables[Line] {
		switch use := used.rowFiles[t.Offset]; {
		case !use.lostRows:
		case !hasUnit[t.Offset] && len(use.files) == 0:
			s.keptFiles[t.Offset] = nil
		case !hasMacros:
			s.keptFiles[t.Offset] = newFileTable(t, func(n uint64) bool { return use.files[n] })
		}
	}
}
