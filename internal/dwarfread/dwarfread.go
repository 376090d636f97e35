// Package dwarfread decodes DWARF's sections one unit, entry or table at a time, and
// says where each field lies.
//
// It takes only names from debug/dwarf, whose readers trust the counts in a file,
// allocate for every attribute, and know neither location lists nor split units.
package dwarfread

import "github.com/dwarfgen/dwarfgen/internal/cursor"

// Sections holds the relocated contents of one file's DWARF sections. A missing one is nil.
type Sections struct {
	Info, Abbrev, Line              []byte
	Str, LineStr, StrOffsets, Addr  []byte
	Ranges, RngLists, Loc, LocLists []byte
	Aranges, Frame, Types           []byte

	// File is the path of a supplementary or a split file, and "" for the binary.
	File string
	// Origin is added to the offsets of units and entries, so that those of
	// several files are distinct. It is 0 for the binary.
	Origin int
	// Supplement holds what dwz has moved to a file that binaries share, or is nil.
	Supplement *Sections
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
