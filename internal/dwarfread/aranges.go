package dwarfread

import (
	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/defect"
)

// ArangeSet is the code that .debug_aranges gives one unit.
type ArangeSet struct {
	Offset    int
	Unit      uint64 // offset of the unit's header
	UnitField Span
	Ranges    []CodeRange
}

// CodeRange is a range given as an address and a length.
type CodeRange struct {
	Low, High uint64
	Field     Span // of Low
}

func readCodeRange(c *cursor.Cursor, size int) CodeRange {
	r := CodeRange{Field: Span{c.Pos(), size}}
	r.Low = c.Uint(size)
	r.High = r.Low + c.Uint(size)
	return r
}

// Aranges decodes .debug_aranges.
func Aranges(section []byte) ([]ArangeSet, error) {
	var sets []ArangeSet
	for c := cursor.New(section); c.Left() > 0; {
		set := ArangeSet{Offset: c.Pos()}
		body, offsetSize := c.Record()
		version := body.Uint(2)
		set.UnitField = Span{body.Pos(), offsetSize}
		set.Unit = body.Uint(offsetSize)
		size, segment := int(body.U8()), body.U8()
		if c.Failed() || body.Failed() || version != 2 || !validAddressSize(size) || segment != 0 {
			return nil, defect.At(defect.Aranges, ".debug_aranges", set.Offset, "the set has a bad length, version or address size")
		}
		body.Bytes(uint64((set.Offset - body.Pos()) & (2*size - 1))) // pairs are aligned within the set
		// Discarded code of no size looks like the end, and readers go on past it.
		ended := false
		for body.Left() >= 2*size {
			r := readCodeRange(&body, size)
			ended = r.Low == 0 && r.High == 0
			if !ended {
				set.Ranges = append(set.Ranges, r)
			}
		}
		if !ended {
			return nil, defect.At(defect.Aranges, ".debug_aranges", set.Offset, "the set does not end with a pair of zeros")
		}
		sets = append(sets, set)
	}
	return sets, nil
}
