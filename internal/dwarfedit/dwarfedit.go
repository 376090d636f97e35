// Package dwarfedit finds what must change in DWARF that another tool wrote,
// so that it can be joined with more: the offsets between its sections, the
// code that it covers, and the edits that make it let go of some of that code.
//
// It works on little-endian bytes that hold their final values, and changes none.
// Unlike a debugger's reader, it needs to know where each field lies.
package dwarfedit

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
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

// Range is the code addresses from Low up to High.
type Range struct{ Low, High uint64 }

// Code is a set of addresses, as sorted ranges that do not overlap.
type Code []Range

// NewCode returns the union of some ranges.
func NewCode(ranges []Range) Code {
	var code Code
	for _, r := range slices.SortedFunc(slices.Values(ranges), func(a, b Range) int { return cmp.Compare(a.Low, b.Low) }) {
		switch last := len(code) - 1; {
		case r.Low >= r.High:
		case last >= 0 && r.Low <= code[last].High:
			code[last].High = max(code[last].High, r.High)
		default:
			code = append(code, r)
		}
	}
	return code
}

// FirstIn returns the lowest address of r that is in the set.
func (c Code) FirstIn(r Range) (address uint64, found bool) {
	i := sort.Search(len(c), func(i int) bool { return c[i].High > r.Low })
	if i == len(c) || r.Low >= r.High || c[i].Low >= r.High {
		return 0, false
	}
	return max(r.Low, c[i].Low), true
}

// Holds reports whether an address is in the set.
func (c Code) Holds(address uint64) bool {
	_, found := c.FirstIn(Range{address, address + 1})
	return found
}

var errUnknown = errors.New("its version, address size or form is not known")

// eachRecord visits the records of a section, each of which begins with its
// length. The body's offsets are those of the section.
func (s Sections) eachRecord(section string, visit func(start int, body *cursor.Cursor, offsetSize int) error) error {
	for c := cursor.New(s[section]); c.Left() > 0; {
		start := c.Pos()
		body, offsetSize := c.Record()
		var err error
		if body.Left() > 0 { // a length of 0 is padding
			err = visit(start, &body, offsetSize)
		}
		if err = cmp.Or(err, body.Err()); err != nil {
			return fmt.Errorf("%s+%#x: %w", section, start, err)
		}
	}
	return nil
}
