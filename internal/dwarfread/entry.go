package dwarfread

import (
	"debug/dwarf"
	"iter"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/dw"
)

// MaxDepth is how deeply entries may nest.
const MaxDepth = 4096

// Entry is where a debugging information entry lies.
type Entry struct {
	*Abbreviation
	Offset dwarf.Offset
	Parent int32 // index in Unit.Entries; -1 for the root
	next   int32 // index of the next sibling; 0 for none
}

// Sibling returns the next sibling of the entry with the given index.
func (u *Unit) Sibling(index int) (e Entry, ok bool) {
	next := u.Entries[index].next
	return u.Entries[next], next != 0
}

// Children yields the children of the entry with the given index.
func (u *Unit) Children(index int) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for i := range u.ChildIndexes(index) {
			if !yield(u.Entries[i]) {
				return
			}
		}
	}
}

// ChildIndexes yields the indexes of the children of the entry with the given index.
func (u *Unit) ChildIndexes(index int) iter.Seq[int] {
	return func(yield func(int) bool) {
		i := index + 1
		if i == len(u.Entries) || int(u.Entries[i].Parent) != index {
			return
		}
		for i != 0 && yield(i) {
			i = int(u.Entries[i].next)
		}
	}
}

// cursorAt returns a cursor from an entry to the end of the unit.
func (u *Unit) cursorAt(e Entry) cursor.Cursor {
	origin := u.sections.Origin
	return cursor.At(u.sections.Info[:u.End-origin], uint64(int(e.Offset)-origin))
}

func (u *Unit) offsetOf(c *cursor.Cursor) dwarf.Offset {
	return dwarf.Offset(u.sections.Origin + c.Pos())
}

// ReadEntries sets Entries and Unclosed.
func (u *Unit) ReadEntries() (err error) {
	u.Entries, u.Unclosed, err = u.readEntries(nil, false)
	return err
}

func (u *Unit) readEntries(entries []Entry, outline bool) (_ []Entry, unclosed int, _ error) {
	if err := u.abbrevs.readAll(); err != nil {
		return nil, 0, err
	}
	depth, cost := 0, 0
	parent, sibling := int32(-1), int32(0) // of the next entry; sibling 0 is none
	for c := u.cursorAt(u.RootEntry); c.Left() > 0; {
		if outline && parent >= 0 {
			cost += u.passPlain(&c)
			if c.Left() == 0 {
				break
			}
		}
		e := Entry{Offset: u.offsetOf(&c), Parent: parent}
		code := c.ULEB()
		if code == 0 && !c.Failed() {
			if parent >= 0 { // otherwise it is padding
				closed := parent
				parent, sibling = entries[closed].Parent, closed
				depth--
				if outline && closed > 0 && int(closed) == len(entries)-1 && !isScope(entries[closed].Tag) {
					entries = entries[:closed] // nothing was found within it
				}
			}
			continue
		}
		e.Abbreviation = u.abbrevs.known(code)
		if e.Abbreviation == nil || !u.passFields(&c, e.Abbreviation) {
			return nil, 0, u.entryFault(e, code)
		}
		cost += len(e.Attrs)
		switch {
		case parent < 0 && len(entries) > 0:
			return nil, 0, u.Fault(defect.Entry, e.Offset, "an entry follows the end of the unit's root")
		case outline && parent >= 0 && u.passOver(&c, e.Abbreviation):
			continue
		}
		index := int32(len(entries))
		entries = append(entries, e)
		if sibling != 0 && !outline {
			entries[sibling].next = index
		}
		sibling = index
		if e.HasChildren {
			parent, sibling = index, 0
			depth++
			if depth > MaxDepth {
				return nil, 0, u.Fault(defect.Limit, e.Offset, "entries nest deeper than the limit of %d", MaxDepth)
			}
		}
	}
	if err := u.abbrevs.budget.Spend(cost); err != nil {
		return nil, 0, err
	}
	return entries, depth, nil
}

// passFields moves c past an entry's fields, and reports whether they lie in the unit.
func (u *Unit) passFields(c *cursor.Cursor, a *Abbreviation) bool {
	skip := uint64(a.fixedBytes)
	for _, spec := range a.Attrs[a.fixedAttrs:] {
		if spec.size != dw.Varies {
			skip += uint64(spec.size)
			continue
		}
		c.Bytes(skip)
		skip = 0
		if spec.Form == dw.FormIndirect {
			u.resolve(c, &spec)
		}
		spec.read(c)
	}
	c.Bytes(skip)
	return !c.Failed()
}

// entryFault says why an entry with an abbreviation code cannot be passed.
func (u *Unit) entryFault(e Entry, code uint64) error {
	if e.Abbreviation == nil && code != 0 {
		return u.Fault(defect.Abbreviation, e.Offset, "abbreviation code %d is not in the unit's table", code)
	}
	return u.Fault(defect.Entry, e.Offset, "the entry runs past the end of its unit")
}

// Field is one attribute of an entry, undecoded.
type Field struct {
	AttrSpec
	Span
	Number uint64 // with no base added
	Data   []byte // of a block or an inline string
}

// AppendFields appends an entry's fields.
func (u *Unit) AppendFields(fields []Field, e Entry) []Field {
	c := u.cursorAt(e)
	c.SkipLEB()
	start := len(fields)
	fields = slices.Grow(fields, len(e.Attrs))[:start+len(e.Attrs)]
	for i, spec := range e.Attrs {
		f := &fields[start+i]
		f.AttrSpec = spec
		if spec.Form == dw.FormIndirect {
			u.resolve(&c, &f.AttrSpec)
		}
		f.Offset = c.Pos()
		f.Number, f.Data = f.read(&c)
		f.Size = c.Pos() - f.Offset
	}
	return fields
}

// Fields yields an entry's fields.
func (u *Unit) Fields(e Entry) iter.Seq[Field] {
	return func(yield func(Field) bool) {
		var room [12]Field
		slices.Values(u.AppendFields(room[:0], e))(yield)
	}
}

// CheckStrings checks that the strings of all Entries exist, and charges for them.
func (u *Unit) CheckStrings() error {
	for _, e := range u.Entries {
		cost := 0
		for f := range u.Fields(e) {
			text, err := u.Text(e, &f)
			if err != nil {
				return err
			}
			cost += len(text)
		}
		if err := u.abbrevs.budget.Spend(cost); err != nil {
			return err
		}
	}
	return nil
}
