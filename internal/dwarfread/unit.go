package dwarfread

import (
	"debug/dwarf"
	"math"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/limit"
)

// dialectsOfC has the DW_LANG codes of C89, C, C99 and C11.
var dialectsOfC = []uint64{0x01, 0x02, 0x0c, 0x1d}

// noBase is the base of a unit that has no part of a section. It lies past any section's end.
const noBase = math.MaxInt64

// Unit is one unit of .debug_info.
type Unit struct {
	Format
	Offset, End int   // of the header, and past the last byte
	AbbrevField Span  // the header's offset into .debug_abbrev
	RootEntry   Entry // the first entry
	Type        uint8 // a DW_UT code, also before DWARF 5
	// SplitID is what a skeleton unit and its split unit have in common, and 0 for others.
	SplitID uint64
	// IsC is set if the language is C, in which no type or namespace holds a function.
	IsC bool

	// Entries lists the entries in file order, without the null ones. The first
	// is the root. It is nil until ReadEntries is called.
	Entries []Entry
	// Unclosed counts the lists of children that no null entry ends.
	Unclosed int

	sections *Sections
	abbrevs  *abbrevTable
	split    bool

	// These say where the unit's parts of the indexed sections start.
	strOffsetsBase, addrBase   uint64
	rngListsBase, locListsBase uint64
	splitRangesBase            uint64 // before DWARF 5, that of a split unit in .debug_ranges
}

// Units finds the units of .debug_info, and reads their headers and root entries.
func Units(s *Sections, budget *limit.Budget) ([]*Unit, error) {
	return readUnits(s, dw.UTCompile, budget)
}

// TypeUnits is [Units] for DWARF 4's .debug_types.
func TypeUnits(s Sections, budget *limit.Budget) ([]*Unit, error) {
	s.Info = s.Types
	return readUnits(&s, dw.UTType, budget)
}

// readUnits takes the units whose headers name no type to be of oldType.
func readUnits(s *Sections, oldType uint8, budget *limit.Budget) ([]*Unit, error) {
	if uint64(s.Origin)+uint64(len(s.Info)) > math.MaxInt32 {
		return nil, defect.Whole(defect.Limit, "the entries of all files together are over the limit of 2 GiB")
	}
	type tableKey struct {
		offset uint64
		format Format
	}
	var units []*Unit
	tables := map[tableKey]*abbrevTable{}
	for c := cursor.New(s.Info); c.Left() > 0; {
		u := &Unit{
			Offset: s.Origin + c.Pos(), Type: oldType, sections: s,
			strOffsetsBase: noBase, addrBase: noBase, rngListsBase: noBase, locListsBase: noBase,
		}
		body, offsetSize := c.Record()
		if c.Failed() {
			return nil, u.headerFault("the unit's length runs past the end of the section")
		}
		if body.Left() == 0 {
			continue // padding
		}
		u.End, u.OffsetSize = s.Origin+c.Pos(), offsetSize
		abbrevOffset, err := u.readHeader(&body)
		if err != nil {
			return nil, err
		}
		key := tableKey{abbrevOffset, u.Format}
		u.abbrevs = tables[key]
		if u.abbrevs == nil {
			u.abbrevs = &abbrevTable{
				Format: u.Format, start: cursor.At(s.Abbrev, abbrevOffset), budget: budget,
				roots: map[uint64]*Abbreviation{}, others: map[uint64]*Abbreviation{},
			}
			tables[key] = u.abbrevs
		}
		if err := u.readRoot(&body); err != nil {
			return nil, err
		}
		units = append(units, u)
	}
	return units, nil
}

// Sections returns the sections of the file that the unit lies in.
func (u *Unit) Sections() *Sections { return u.sections }

// Fault returns a fault at the offset of the unit or of one of its entries.
func (u *Unit) Fault(kind defect.Kind, offset dwarf.Offset, format string, args ...any) error {
	section := ".debug_info"
	if u.Type == dw.UTType && u.Version < 5 {
		section = ".debug_types"
	}
	if u.sections.File != "" {
		section = u.sections.File + ": " + section
	}
	return defect.At(kind, section, int(offset)-u.sections.Origin, format, args...)
}

func (u *Unit) headerFault(format string, args ...any) error {
	return u.Fault(defect.UnitHeader, dwarf.Offset(u.Offset), format, args...)
}

func (u *Unit) readHeader(c *cursor.Cursor) (abbrevOffset uint64, err error) {
	u.Version = int(c.Uint(2))
	if u.Version < 2 || u.Version > 5 {
		return 0, u.headerFault("DWARF version %d is not one of 2 to 5", u.Version)
	}
	if u.Version >= 5 {
		u.Type, u.AddressSize = c.U8(), int(c.U8())
	}
	u.AbbrevField = Span{c.Pos(), u.OffsetSize}
	abbrevOffset = c.Uint(u.OffsetSize)
	if u.Version < 5 {
		u.AddressSize = int(c.U8())
	}
	switch u.Type {
	case dw.UTCompile, dw.UTPartial:
	case dw.UTSkeleton, dw.UTSplitCompile:
		u.SplitID = c.U64()
	case dw.UTType, dw.UTSplitType:
		c.Bytes(8 + uint64(u.OffsetSize))
	default:
		return 0, u.headerFault("unit type %#x is unknown", u.Type)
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

func (u *Unit) readRoot(c *cursor.Cursor) error {
	if c.Left() == 0 {
		return u.headerFault("the unit has no entries")
	}
	root := Entry{Offset: u.offsetOf(c), Parent: -1}
	code := c.ULEB()
	if code == 0 {
		return u.Fault(defect.Entry, root.Offset, "the unit starts with a null entry")
	}
	var err error
	if root.Abbreviation, err = u.abbrevs.root(code); err != nil {
		return err
	}
	u.RootEntry = root
	if root.Abbreviation == nil || !u.passFields(c, root.Abbreviation) {
		return u.entryFault(root, code)
	}
	for f := range u.Fields(u.RootEntry) {
		switch f.Attr {
		case dwarf.AttrLanguage:
			u.IsC = slices.Contains(dialectsOfC, f.Number)
		case dwarf.AttrStrOffsetsBase:
			u.strOffsetsBase = f.Number
		case dwarf.AttrAddrBase, dw.AttrGNUAddrBase:
			u.addrBase = f.Number
		case dwarf.AttrRnglistsBase:
			u.rngListsBase = f.Number
		case dwarf.AttrLoclistsBase:
			u.locListsBase = f.Number
		case dw.AttrGNURangesBase:
			u.splitRangesBase = f.Number
		case dw.AttrGNUDwoID:
			u.SplitID = f.Number
		}
	}
	return nil
}
