// Package dwarfedit changes DWARF that another tool wrote. [Rewrite] moves all its
// addresses through a [Map]; forgetting a function is a map that leaves it out. The
// methods of [Sections] find what is needed to join it with more DWARF.
//
// It reads little-endian bytes that hold their final values, with package
// dwarfread, and changes none of them. It knows nothing of ELF.
package dwarfedit

import (
	"encoding/binary"
	"math"
	"slices"
)

// The sections that the package looks into or refers to.
const (
	Abbrev      = ".debug_abbrev"
	Addr        = ".debug_addr"
	Aranges     = ".debug_aranges"
	EHFrame     = ".eh_frame"
	Frame       = ".debug_frame"
	GNUPubnames = ".debug_gnu_pubnames"
	GNUPubtypes = ".debug_gnu_pubtypes"
	Info        = ".debug_info"
	Line        = ".debug_line"
	LineStr     = ".debug_line_str"
	Loc         = ".debug_loc"
	Loclists    = ".debug_loclists"
	Macinfo     = ".debug_macinfo"
	Macro       = ".debug_macro"
	Names       = ".debug_names"
	Pubnames    = ".debug_pubnames"
	Pubtypes    = ".debug_pubtypes"
	Ranges      = ".debug_ranges"
	Rnglists    = ".debug_rnglists"
	Str         = ".debug_str"
	StrOffsets  = ".debug_str_offsets"
	Sup         = ".debug_sup"
	Types       = ".debug_types"
)

// Sections holds the contents of debug sections by name.
type Sections map[string][]byte

// Field is a place that holds an offset into a debug section, or else an address.
type Field struct {
	Offset, Size int    // in bytes
	Into         string // the section; empty for an address
	// Symbol, unless 0, is the caller's number for something that no [Map] covers, such
	// as an undefined symbol. The field holds an addend to it, and is copied as it is.
	Symbol int
}

// Piece is some bytes for a debug section, and the fields among them.
type Piece struct {
	Data    []byte
	Fields  []Field
	isFinal bool // see Input.IsFinal
}

func (p *Piece) addBytes(b ...byte) { p.Data = append(p.Data, b...) }

func (p *Piece) addULEB(v uint64) { p.Data = binary.AppendUvarint(p.Data, v) }

func (p *Piece) addNumber(v uint64, size int) {
	p.Data = binary.LittleEndian.AppendUint64(p.Data, v)[:len(p.Data)+size]
}

func (p *Piece) addField(v uint64, size int, into string) {
	p.list(Field{Offset: len(p.Data), Size: size, Into: into})
	p.addNumber(v, size)
}

// list adds to Fields. It doubles their room, since append's small steps take five times the final size in all.
func (p *Piece) list(x Field) {
	if p.isFinal && x.Symbol == 0 {
		return
	}
	if len(p.Fields) == cap(p.Fields) {
		p.Fields = slices.Grow(p.Fields, len(p.Fields)+1)
	}
	p.Fields = append(p.Fields, x)
}

func (p *Piece) addString(text []byte) { p.Data = append(append(p.Data, text...), 0) }

// beginRecord adds room for DWARF's initial length, and returns the function that makes
// it count all that is added in between. An offsetSize of 8 chooses the 64-bit format.
func (p *Piece) beginRecord(offsetSize int) (end func()) {
	p.addNumber(math.MaxUint32, initialLengthSize(offsetSize)-offsetSize)
	p.addNumber(0, offsetSize)
	start := len(p.Data)
	return func() { putNumber(p.Data[start-offsetSize:start], uint64(len(p.Data)-start)) }
}

func initialLengthSize(offsetSize int) int { return 2*offsetSize - 4 }

func putNumber(field []byte, v uint64) {
	for i := range field {
		field[i] = byte(v >> (8 * i))
	}
}
