package dwarfedit

import (
	"debug/dwarf"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/callframe"
	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
)

// Offsets returns the fields of a section that hold an offset into a debug
// section. A linked file and a cubin have no relocations to say so. It reports
// false for a section whose layout it does not know.
func (s Sections) Offsets(section string) (fields []Field, known bool, err error) {
	switch section {
	case Info, Types:
		fields, err = s.unitOffsets(section)
	case Line:
		fields, err = s.lineOffsets()
	case StrOffsets:
		fields, err = s.arrayFields(section, Str)
	case Frame:
		table := callframe.Read(s[Frame], 4) // the size of an address does not matter here
		for _, f := range table.FDEs {
			fields = append(fields, ciePointer(f))
		}
		err = table.Err
	case Macro:
		fields, err = s.macroOffsets()
	case Abbrev, Addr, LineStr, Loc, Loclists, Macinfo, Ranges, Rnglists, Str, Sup:
	default:
		return nil, strings.HasPrefix(section, PTXPrefix), nil
	}
	return fields, true, err
}

func fieldAt(at dwarfread.Span, into string) Field {
	return Field{Offset: at.Offset, Size: at.Size, Into: into}
}

// ciePointer returns the field that lies between an entry's length and its address.
func ciePointer(f *callframe.FDE) Field {
	size := 4
	if f.LowField-f.Offset > 8 { // the 64-bit format
		size = 8
	}
	return Field{Offset: f.LowField - size, Size: size, Into: Frame}
}

func (s Sections) unitOffsets(section string) (fields []Field, err error) {
	units, err := s.units(section)
	for _, u := range units {
		if err := u.ReadEntries(); err != nil {
			return nil, err
		}
		fields = append(fields, fieldAt(u.AbbrevField, Abbrev))
		for _, e := range u.Entries {
			for f := range u.Fields(e) {
				if into := sectionOf(&f, u.Version); into != "" {
					fields = append(fields, fieldAt(f.Span, into))
				}
			}
		}
	}
	return fields, err
}

func (s Sections) lineOffsets() (fields []Field, err error) {
	tables, err := s.lineTables(Line)
	for _, t := range tables {
		fields = append(fields, t.stringFields()...)
		if len(t.HeaderTail) == inlinedNamesSize {
			fields = append(fields, Field{Offset: t.Program - inlinedNamesSize, Size: inlinedNamesSize, Into: Str})
		}
	}
	return fields, err
}

// stringFields returns, in order, the offsets into the string sections among the table's files.
func (t *lineTable) stringFields() (fields []Field) {
	for _, at := range t.Strings {
		fields = append(fields, fieldAt(at, Str))
	}
	for _, at := range t.LineStrings {
		fields = append(fields, fieldAt(at, LineStr))
	}
	slices.SortFunc(fields, byOffset)
	return fields
}

func byOffset(a, b Field) int { return a.Offset - b.Offset }

// inlinedNamesSize is the size of the field with which ptxas ends a line table's
// header. It says where in .debug_str the names of inlined functions start.
const inlinedNamesSize = 4

// arrayFields returns the elements of the tables in .debug_str_offsets or .debug_addr.
func (s Sections) arrayFields(section, into string) ([]Field, error) {
	fields := make([]Field, 0, len(s[section])/8)
	for c := cursor.New(s[section]); c.Left() > 0; {
		start := c.Pos()
		table, size := c.Record()
		if table.Left() > 0 { // otherwise it is padding
			header := table.Bytes(4) // a version, then padding or the sizes of an address and a segment
			if section == Addr && header != nil {
				size = int(header[2])
			}
		}
		for ; table.Left() > 0 && (size == 4 || size == 8); table.Uint(size) {
			fields = append(fields, Field{Offset: table.Pos(), Size: size, Into: into})
		}
		if table.Failed() || table.Left() > 0 {
			return nil, defect.At(defect.List, section, start, "the table has a bad length or address size")
		}
	}
	return fields, nil
}

// sectionOf returns the section that an attribute holds an offset into, or "".
func sectionOf(f *dwarfread.Field, version int) string {
	switch f.Form {
	case dw.FormStrp:
		return Str
	case dw.FormLineStrp:
		return LineStr
	case dw.FormRefAddr:
		return Info
	}
	// Before version 4 an offset is spelled as a constant.
	if f.Form != dw.FormSecOffset && (version >= 4 || f.Form != dw.FormData4 && f.Form != dw.FormData8) {
		return ""
	}
	code, locations := Rnglists, Loclists
	if version < 5 {
		code, locations = Ranges, Loc
	}
	switch f.Attr {
	case dwarf.AttrStmtList, dw.AttrLLVMStmtSequence:
		return Line
	case dwarf.AttrMacroInfo:
		return Macinfo
	case dwarf.AttrMacros, dw.AttrGNUMacros:
		return Macro
	case dwarf.AttrAddrBase, dw.AttrGNUAddrBase:
		return Addr
	case dwarf.AttrStrOffsetsBase:
		return StrOffsets
	case dwarf.AttrRanges, dwarf.AttrRnglistsBase, dw.AttrGNURangesBase, dwarf.AttrStartScope:
		return code
	case dwarf.AttrLocation, dwarf.AttrFrameBase, dwarf.AttrReturnAddr, dwarf.AttrStaticLink, dwarf.AttrStringLength, dw.AttrGNULocviews:
		return locations
	}
	if f.Form == dw.FormSecOffset { // all that are left, the vendors' too, describe a location
		return locations
	}
	return ""
}
