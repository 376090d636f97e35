package scan

import (
	"debug/dwarf"
	"iter"

	"github.com/dwarfgen/dwarfgen/inspect/internal/fault"
	"github.com/dwarfgen/dwarfgen/internal/cursor"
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
		i := index + 1
		if i == len(u.Entries) || int(u.Entries[i].Parent) != index {
			return
		}
		for i != 0 && yield(u.Entries[i]) {
			i = int(u.Entries[i].next)
		}
	}
}

// cursorAt returns a cursor from an entry to the end of the unit.
func (u *Unit) cursorAt(e Entry) cursor.Cursor {
	origin := u.sections.Origin
	return cursor.At(u.sections.Info[:u.End-origin], uint64(int(e.Offset)-origin))
}

// ReadEntries sets Entries. It uses the memory of room, which may be nil.
func (u *Unit) ReadEntries(room []Entry) error {
	if err := u.abbrevs.readUntil(0); err != nil {
		return err
	}
	entries, depth, cost := room[:0], 0, 0
	parent, sibling := int32(-1), int32(0) // of the next entry; sibling 0 is none
	for c := u.cursorAt(u.RootEntry); c.Left() > 0; {
		e := Entry{Parent: parent}
		switch err := u.passEntry(&c, &e); {
		case err != nil:
			return err
		case e.Abbreviation == nil:
			if parent >= 0 { // otherwise it is padding
				parent, sibling = entries[parent].Parent, parent
				depth--
			}
			continue
		case parent < 0 && len(entries) > 0:
			return u.Fault(fault.Entry, e.Offset, "an entry follows the end of the unit's root")
		}
		index := int32(len(entries))
		if entries = append(entries, e); sibling != 0 {
			entries[sibling].next = index
		}
		if sibling = index; e.HasChildren {
			parent, sibling = index, 0
			if depth++; depth > MaxDepth {
				return u.Fault(fault.Limit, e.Offset, "entries nest deeper than the limit of %d", MaxDepth)
			}
		}
		cost += len(e.Attrs)
	}
	if err := u.abbrevs.budget.Spend(cost); err != nil {
		return err
	}
	u.Entries, u.Unclosed = entries, depth
	return nil
}

// passEntry checks that the entry at c lies in the unit, and gives e its offset
// and its abbreviation, which is nil for a null entry.
func (u *Unit) passEntry(c *cursor.Cursor, e *Entry) error {
	e.Offset = dwarf.Offset(u.sections.Origin + c.Pos())
	if code := c.ULEB(); code != 0 {
		a := u.abbrevs.known(code)
		if a == nil {
			return u.Fault(fault.Abbreviation, e.Offset, "abbreviation code %d is not in the unit's table", code)
		}
		e.Abbreviation = a
		c.Bytes(uint64(a.fixedBytes))
		for _, spec := range a.Attrs[a.fixedAttrs:] {
			if spec.size != varies {
				c.Bytes(uint64(spec.size))
				continue
			}
			spec = u.direct(c, spec)
			spec.read(c)
		}
	}
	if c.Failed() {
		return u.Fault(fault.Entry, e.Offset, "the entry runs past the end of its unit")
	}
	return nil
}

// Field is one attribute of an entry, undecoded.
type Field struct {
	AttrSpec
	Span
	Number uint64 // with no base added
	Data   []byte // of a block or an inline string
}

// Fields yields an entry's fields.
func (u *Unit) Fields(e Entry) iter.Seq[Field] {
	return func(yield func(Field) bool) {
		c := u.cursorAt(e)
		c.SkipLEB()
		for _, spec := range e.Attrs {
			f := Field{AttrSpec: u.direct(&c, spec)}
			f.Offset = c.Pos()
			f.Number, f.Data = f.read(&c)
			f.Size = c.Pos() - f.Offset
			if !yield(f) {
				return
			}
		}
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
