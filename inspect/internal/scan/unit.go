package scan

import (
	"debug/dwarf"
	"iter"

	"github.com/dwarfgen/dwarfgen/inspect/internal/fault"
	"github.com/dwarfgen/dwarfgen/internal/cursor"
)

// MaxDepth is how deeply entries may nest.
const MaxDepth = 4096

// Unit is one unit of .debug_info.
type Unit struct {
	Format
	Offset, End int  // of the header, and past the last byte
	AbbrevField Span // the header's offset into .debug_abbrev
	// Entries lists the entries in file order, without the null ones. The first is the root.
	Entries []Entry
	// Unclosed counts the lists of children that no null entry ends.
	Unclosed int

	sections                   *Sections
	strOffsetsBase, addrBase   uint64
	rngListsBase, locListsBase uint64
}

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

// Field is one attribute of an entry, undecoded.
type Field struct {
	AttrSpec
	Span
	Number uint64 // unsigned, with no base added
	Data   []byte // of a block or an inline string
}

// Units scans .debug_info.
func Units(s *Sections, budget *fault.Budget) ([]*Unit, error) {
	var units []*Unit
	tables := map[uint64]abbrevTable{}
	for c := cursor.New(s.Info); c.Left() > 0; {
		u := &Unit{Offset: c.Pos(), sections: s}
		body, offsetSize := c.Record()
		if c.Failed() {
			return nil, u.headerFault("the unit's length runs past the end of the section")
		}
		if body.Left() == 0 {
			continue // padding
		}
		u.End, u.OffsetSize = c.Pos(), offsetSize
		abbrevOffset, err := u.readHeader(&body)
		if err != nil {
			return nil, err
		}
		if tables[abbrevOffset] == nil {
			if tables[abbrevOffset], err = readAbbrevs(s.Abbrev, abbrevOffset, budget); err != nil {
				return nil, err
			}
		}
		if err := u.readEntries(&body, tables[abbrevOffset], budget); err != nil {
			return nil, err
		}
		units = append(units, u)
	}
	return units, nil
}

func (u *Unit) headerFault(format string, args ...any) error {
	return fault.At(fault.UnitHeader, ".debug_info", u.Offset, format, args...)
}

// DW_UT codes.
const (
	unitCompile = iota + 1
	unitType
	unitPartial
	unitSkeleton
	unitSplitCompile
	unitSplitType
)

func (u *Unit) readHeader(c *cursor.Cursor) (abbrevOffset uint64, err error) {
	u.Version = int(c.Uint(2))
	if u.Version < 2 || u.Version > 5 {
		return 0, u.headerFault("DWARF version %d is not one of 2 to 5", u.Version)
	}
	kind := uint8(unitCompile)
	if u.Version >= 5 {
		kind, u.AddressSize = c.U8(), int(c.U8())
	}
	u.AbbrevField = Span{c.Pos(), u.OffsetSize}
	abbrevOffset = c.Uint(u.OffsetSize)
	if u.Version < 5 {
		u.AddressSize = int(c.U8())
	}
	switch kind {
	case unitCompile, unitPartial:
	case unitSkeleton, unitSplitCompile:
		c.Bytes(8)
	case unitType, unitSplitType:
		c.Bytes(8 + uint64(u.OffsetSize))
	default:
		return 0, u.headerFault("unit type %#x is unknown", kind)
	}
	switch {
	case c.Failed():
		return 0, u.headerFault("the unit is shorter than its header")
	case !validAddressSize(u.AddressSize):
		return 0, u.headerFault("address size %d is neither 4 nor 8", u.AddressSize)
	case abbrevOffset >= uint64(len(u.sections.Abbrev)):
		return 0, u.headerFault("abbreviation offset %#x lies outside .debug_abbrev", abbrevOffset)
	}
	return abbrevOffset, nil
}

func (u *Unit) readEntries(c *cursor.Cursor, table abbrevTable, budget *fault.Budget) error {
	parent, sibling := int32(-1), int32(0) // of the next entry; sibling 0 is none
	for c.Left() > 0 {
		offset := c.Pos()
		code := c.ULEB()
		a := table[code]
		switch {
		case c.Failed():
			return entryFault(offset, "the abbreviation code runs past the end of the unit")
		case code == 0 && len(u.Entries) == 0:
			return entryFault(offset, "the unit starts with a null entry")
		case code == 0:
			if parent >= 0 { // otherwise it is padding
				parent, sibling = u.Entries[parent].Parent, parent
				u.Unclosed--
			}
			continue
		case a == nil:
			return fault.At(fault.Abbreviation, ".debug_info", offset, "abbreviation code %d is not in the unit's table", code)
		case parent < 0 && len(u.Entries) > 0:
			return entryFault(offset, "an entry follows the end of the unit's root")
		}
		e := Entry{Abbreviation: a, Offset: dwarf.Offset(offset), Parent: parent}
		if parent < 0 {
			u.readBases(e)
		}
		if err := u.passFields(c, e, budget); err != nil {
			return err
		}
		index := int32(len(u.Entries))
		if u.Entries = append(u.Entries, e); sibling != 0 {
			u.Entries[sibling].next = index
		}
		if sibling = index; a.HasChildren {
			parent, sibling = index, 0
			if u.Unclosed++; u.Unclosed > MaxDepth {
				return fault.At(fault.Limit, ".debug_info", offset, "entries nest deeper than the limit of %d", MaxDepth)
			}
		}
	}
	if len(u.Entries) == 0 {
		return u.headerFault("the unit has no entries")
	}
	return nil
}

func entryFault(offset int, format string, args ...any) error {
	return fault.At(fault.Entry, ".debug_info", offset, format, args...)
}

// passFields checks that an entry's fields lie in the unit and that its
// strings exist, and charges for them.
func (u *Unit) passFields(c *cursor.Cursor, e Entry, budget *fault.Budget) error {
	cost := len(e.Attrs)
	for _, spec := range e.Attrs {
		form := directForm(c, spec.Form)
		number, _ := readValue(c, form, &u.Format)
		if c.Failed() {
			return entryFault(int(e.Offset), "the entry runs past the end of its unit")
		}
		text, ok := u.sharedString(form, number)
		if !ok {
			return fault.At(fault.String, ".debug_info", int(e.Offset), "string offset or index %#x leads to no string", number)
		}
		cost += len(text)
	}
	return budget.Spend(cost)
}

// directForm reads the true form of a DW_FORM_indirect field.
func directForm(c *cursor.Cursor, form Form) Form {
	if form != FormIndirect {
		return form
	}
	if code := c.ULEB(); knownForm(code) {
		return Form(code)
	}
	return FormIndirect
}

// sharedString returns the string that a field has in another section, if any.
func (u *Unit) sharedString(form Form, number uint64) (text []byte, ok bool) {
	switch form {
	case FormStrp:
		return StringAt(u.sections.Str, number)
	case FormLineStrp:
		return StringAt(u.sections.LineStr, number)
	case FormStrx, FormStrx1, FormStrx2, FormStrx3, FormStrx4:
		if offset, ok := slot(u.sections.StrOffsets, u.strOffsetsBase, number, u.OffsetSize); ok && u.strOffsetsBase != 0 {
			return StringAt(u.sections.Str, offset)
		}
		return nil, false
	}
	return nil, true
}

// readBases notes where the unit's parts of the indexed sections start. Each
// lies after a header, so zero means that the unit has none.
func (u *Unit) readBases(root Entry) {
	if u.Version < 5 {
		return
	}
	bases := map[dwarf.Attr]*uint64{
		dwarf.AttrStrOffsetsBase: &u.strOffsetsBase,
		dwarf.AttrAddrBase:       &u.addrBase,
		dwarf.AttrRnglistsBase:   &u.rngListsBase,
		dwarf.AttrLoclistsBase:   &u.locListsBase,
	}
	for f := range u.Fields(root) {
		if base := bases[f.Attr]; base != nil && f.Form == FormSecOffset {
			*base = f.Number
		}
		delete(bases, f.Attr) // debug/dwarf takes the first of a repeated attribute
	}
}

// Fields yields an entry's fields.
func (u *Unit) Fields(e Entry) iter.Seq[Field] {
	return func(yield func(Field) bool) {
		c := cursor.At(u.sections.Info[:u.End], uint64(e.Offset))
		c.ULEB()
		for _, spec := range e.Attrs {
			f := Field{AttrSpec: AttrSpec{spec.Attr, directForm(&c, spec.Form)}}
			f.Offset = c.Pos()
			f.Number, f.Data = readValue(&c, f.Form, &u.Format)
			f.Size = c.Pos() - f.Offset
			if !yield(f) {
				return
			}
		}
	}
}

// StringField returns the place in .debug_str_offsets of a string index that the scan has accepted.
func (u *Unit) StringField(index uint64) Span {
	return Span{int(u.strOffsetsBase) + int(index)*u.OffsetSize, u.OffsetSize}
}

// Address returns an element of the unit's part of .debug_addr, and its place there.
func (u *Unit) Address(index uint64) (address uint64, at Span, ok bool) {
	address, ok = slot(u.sections.Addr, u.addrBase, index, u.AddressSize)
	return address, Span{int(u.addrBase) + int(index)*u.AddressSize, u.AddressSize}, ok && u.addrBase != 0
}
