// Package dwarfedit finds what must change in DWARF that another tool wrote,
// so that it can be joined with more: the offsets between its sections, the
// code that it covers, and the edits that make it let go of some of that code.
//
// It works on little-endian bytes that hold their final values, and changes none.
// Unlike a debugger's reader, it needs to know where each field lies.
package dwarfedit

import (
	"encoding/binary"
)

// The sections that the package looks into or refers to.
const (
	Abbrev     = ".debug_abbrev"
	Addr       = ".debug_addr"
	Aranges    = ".debug_aranges"
	Frame      = ".debug_frame"
	Info       = ".debug_info"
	Line       = ".debug_line"
	LineStr    = ".debug_line_str"
	Loc        = ".debug_loc"
	Loclists   = ".debug_loclists"
	Macinfo    = ".debug_macinfo"
	Macro      = ".debug_macro"
	Ranges     = ".debug_ranges"
	Rnglists   = ".debug_rnglists"
	Str        = ".debug_str"
	StrOffsets = ".debug_str_offsets"
	Types      = ".debug_types"
)

// Sections holds the contents of debug sections by name.
type Sections map[string][]byte

// Field is a place that holds an offset into a debug section, or else a code address.
type Field struct {
	Offset, Size int    // in bytes
	Into         string // the section; empty for an address
}

// Piece is some bytes for a debug section, and the fields among them.
type Piece struct {
	Data   []byte
	Fields []Field
}

func (p *Piece) addBytes(b ...byte) { p.Data = append(p.Data, b...) }

func (p *Piece) addULEB(v uint64) { p.Data = binary.AppendUvarint(p.Data, v) }

func (p *Piece) addNumber(v uint64, size int) {
	p.Data = binary.LittleEndian.AppendUint64(p.Data, v)[:len(p.Data)+size]
}

func (p *Piece) addField(v uint64, size int, into string) {
	p.Fields = append(p.Fields, Field{len(p.Data), size, into})
	p.addNumber(v, size)
}

// beginRecord adds room for a length of 4 bytes, and returns the function that
// makes it count all that is added in between.
func (p *Piece) beginRecord() (end func()) {
	p.addNumber(0, 4)
	start := len(p.Data)
	return func() { binary.LittleEndian.PutUint32(p.Data[start-4:], uint32(len(p.Data)-start)) }
}
