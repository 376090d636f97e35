// Package scan finds the framing of DWARF sections: where each unit, entry,
// field and table lies.
//
// debug/dwarf decodes entries and line rows, but it trusts the counts in a
// file, hides where a field is, and reads no location lists, address ranges or
// call frames. Scanning first makes it safe to call and fills those gaps.
package scan

import "github.com/dwarfgen/dwarfgen/internal/cursor"

// Sections holds the relocated contents of the DWARF sections. A missing one is nil.
type Sections struct {
	Info, Abbrev, Line              []byte
	Str, LineStr, StrOffsets, Addr  []byte
	Ranges, RngLists, Loc, LocLists []byte
	Aranges, Frame                  []byte
}

// Span is a field that may need a relocation.
type Span struct {
	Offset int // in its section
	Size   int
}

// StringAt returns the NUL-terminated string at an offset in a string section.
func StringAt(section []byte, offset uint64) (text []byte, ok bool) {
	c := cursor.At(section, offset)
	text = c.CString()
	return text, !c.Failed()
}

// slot reads element index of the array of size-byte numbers at base.
func slot(section []byte, base, index uint64, size int) (value uint64, ok bool) {
	if index > uint64(len(section)) {
		return 0, false
	}
	c := cursor.At(section, base)
	c.Bytes(index * uint64(size))
	value = c.Uint(size)
	return value, !c.Failed()
}

func validAddressSize(n int) bool { return n == 4 || n == 8 }
