package dwarfedit

import (
	"cmp"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// Edit puts a piece in place of Size bytes at an offset. That offset, and those
// in the piece's fields, count in the sections as they are before any edit.
type Edit struct {
	Offset, Size int
	Piece
}

// A plan collects the edits to some sections.
type plan struct {
	Sections
	edits map[string][]Edit
	added map[string]*Piece // what goes at the end of a section
}

func newPlan(s Sections) *plan { return &plan{s, map[string][]Edit{}, map[string]*Piece{}} }

// finish returns the edits by section, sorted by offset.
func (p *plan) finish() map[string][]Edit {
	for section, piece := range p.added {
		p.edit(section, len(p.Sections[section]), 0, *piece)
	}
	for section, edits := range p.edits {
		slices.SortStableFunc(edits, func(a, b Edit) int { return cmp.Compare(a.Offset, b.Offset) })
		// Entries may share a range list, or the tail of one.
		end := 0
		p.edits[section] = slices.DeleteFunc(edits, func(e Edit) bool {
			isRepeated := e.Offset < end
			end = max(end, e.Offset+e.Size)
			return isRepeated
		})
	}
	return p.edits
}

func (p *plan) edit(section string, offset, size int, piece Piece) {
	p.edits[section] = append(p.edits[section], Edit{offset, size, piece})
}

func (p *plan) setNumber(section string, a dwarfread.Span, v uint64) {
	var piece Piece
	piece.addNumber(v, a.Size)
	p.edit(section, a.Offset, a.Size, piece)
}

// setField gives a field of .debug_info an offset into a section, or else an address.
func (p *plan) setField(a dwarfread.Span, v uint64, into string) {
	var piece Piece
	piece.addField(v, a.Size, into)
	p.edit(Info, a.Offset, a.Size, piece)
}

// tail returns the piece that follows a section, and the offset of its next byte.
func (p *plan) tail(section string) (piece *Piece, next uint64) {
	if p.added[section] == nil {
		p.added[section] = new(Piece)
	}
	return p.added[section], uint64(len(p.Sections[section]) + len(p.added[section].Data))
}

// addList adds a range list that needs no base address.
func (p *plan) addList(format dwarfread.Format, code []ranges.Range) (section string, offset uint64) {
	size := format.AddressSize
	if format.Version < 5 {
		piece, offset := p.tail(Ranges)
		for _, r := range code {
			piece.addNumber(^uint64(0), size) // a base address follows
			piece.addField(r.Low, size, "")
			piece.addNumber(0, size)
			piece.addNumber(max(r.High-r.Low, 1), size)
		}
		piece.addBytes(make([]byte, 2*size)...)
		return Ranges, offset
	}
	piece, _ := p.tail(Rnglists)
	defer piece.beginRecord()()
	piece.addNumber(uint64(format.Version), 2)
	piece.addBytes(byte(size), 0)
	piece.addNumber(0, 4) // no table of offsets
	_, offset = p.tail(Rnglists)
	for _, r := range code {
		piece.addBytes(dw.RLEStartLength)
		piece.addField(r.Low, size, "")
		piece.addULEB(r.High - r.Low)
	}
	piece.addBytes(dw.RLEEndOfList)
	return Rnglists, offset
}
