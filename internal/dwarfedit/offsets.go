package dwarfedit

import (
	"debug/dwarf"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/dw"
)

// Offsets returns the fields of a section that hold an offset into a debug
// section. A linked file and a cubin have no relocations to say so. It reports
// false for a section whose layout it does not know.
func (s Sections) Offsets(section string) (fields []Field, known bool, err error) {
	note := func(a attribute, into string) {
		if into != "" {
			fields = append(fields, Field{a.offset, a.size, into})
		}
	}
	switch section {
	case Info, Types:
		err = s.eachUnit(section, func(u *unit) error {
			note(u.abbrevOffset, Abbrev)
			return u.eachEntry(func(e *entry) bool {
				for _, a := range e.attributes {
					note(a, sectionOf(a, u.Format))
				}
				return true
			})
		})
	case Line:
		err = s.eachLineTable(func(t *lineTable) error { return t.eachPathField(note) })
	case StrOffsets:
		err = s.eachRecord(section, func(_ int, c *cursor.Cursor, offsetSize int) error {
			for c.Bytes(4); c.Left() > 0; c.Uint(offsetSize) { // after a version and padding
				note(attribute{offset: c.Pos(), size: offsetSize}, Str)
			}
			return nil
		})
	case Frame:
		err = s.eachFDE(func(_, _ int, cie attribute, _ []byte) { note(cie, Frame) })
	case Abbrev, Addr, LineStr, Loc, Loclists, Macinfo, Ranges, Rnglists, Str:
	default:
		return nil, false, nil
	}
	return fields, true, err
}

// sectionOf returns the section that an attribute holds an offset into, or "".
func sectionOf(a attribute, format dw.Format) string {
	switch a.form {
	case dw.FormStrp:
		return Str
	case dw.FormLineStrp:
		return LineStr
	case dw.FormRefAddr:
		return Info
	}
	// Before version 4 an offset is spelled as a constant.
	if a.form != dw.FormSecOffset && (format.Version >= 4 || a.form != dw.FormData4 && a.form != dw.FormData8) {
		return ""
	}
	const gnuMacros, gnuLocviews = 0x2119, 0x2137
	ranges, locations := Rnglists, Loclists
	if format.Version < 5 {
		ranges, locations = Ranges, Loc
	}
	switch a.name {
	case dwarf.AttrStmtList:
		return Line
	case dwarf.AttrMacroInfo:
		return Macinfo
	case dwarf.AttrMacros, gnuMacros:
		return Macro
	case dwarf.AttrAddrBase:
		return Addr
	case dwarf.AttrStrOffsetsBase:
		return StrOffsets
	case dwarf.AttrRanges, dwarf.AttrRnglistsBase, dwarf.AttrStartScope:
		return ranges
	case dwarf.AttrLocation, dwarf.AttrFrameBase, dwarf.AttrReturnAddr, dwarf.AttrStaticLink, dwarf.AttrStringLength, gnuLocviews:
		return locations
	}
	if a.form == dw.FormSecOffset { // all that are left, the vendors' too, describe a location
		return locations
	}
	return ""
}

// eachPathField visits the fields of a header's directories and files.
func (t *lineTable) eachPathField(visit func(a attribute, into string)) error {
	c := t.paths
	if t.Version < 5 {
		for len(c.CString()) > 0 { // a directory
			continue
		}
		for len(c.CString()) > 0 { // a file, with its directory, time and size
			c.SkipLEB()
			c.SkipLEB()
			c.SkipLEB()
		}
		if c.Left() == 4 { // ptxas adds where the names of inlined functions start
			visit(attribute{offset: c.Pos(), size: 4}, Str)
		}
		return c.Err()
	}
	for range 2 { // the directories, then the files
		specs := make([]spec, c.U8())
		for i := range specs {
			c.SkipLEB()
			specs[i].form = dw.Form(c.ULEB())
		}
		for count := min(c.ULEB(), uint64(c.Left())); count > 0; count-- {
			for _, s := range specs {
				a := readAttribute(&c, t.Format, s)
				visit(a, sectionOf(a, t.Format))
			}
		}
	}
	return c.Err()
}

// eachFDE visits the entries of .debug_frame that describe code. Rest begins
// with the address of that code.
func (s Sections) eachFDE(visit func(start, end int, cie attribute, rest []byte)) error {
	return s.eachRecord(Frame, func(start int, c *cursor.Cursor, offsetSize int) error {
		cie := readAttribute(c, dw.Format{OffsetSize: offsetSize}, spec{form: dw.FormSecOffset})
		if rest, isCIE := c.Rest(), cie.number == ^uint64(0)>>(64-8*offsetSize); !isCIE {
			visit(start, c.Pos(), cie, rest)
		}
		return nil
	})
}
