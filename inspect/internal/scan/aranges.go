package scan

import "github.com/dwarfgen/dwarfgen/inspect/internal/fault"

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

func (c *cursor) codeRange(size int) CodeRange {
	r := CodeRange{Field: Span{c.pos, size}}
	r.Low = c.uint(size)
	r.High = r.Low + c.uint(size)
	return r
}

// Aranges decodes .debug_aranges.
func Aranges(section []byte) ([]ArangeSet, error) {
	var sets []ArangeSet
	for c := (cursor{data: section}); c.left() > 0; {
		set := ArangeSet{Offset: c.pos}
		body, offsetSize := c.record()
		version := body.uint(2)
		set.UnitField = Span{body.pos, offsetSize}
		set.Unit = body.uint(offsetSize)
		size, segment := int(body.u8()), body.u8()
		if c.short || body.short || version != 2 || !validAddressSize(size) || segment != 0 {
			return nil, fault.At(fault.Aranges, ".debug_aranges", set.Offset, "the set has a bad length, version or address size")
		}
		body.bytes(uint64((set.Offset - body.pos) & (2*size - 1))) // pairs are aligned within the set
		for {
			r := body.codeRange(size)
			if body.short {
				return nil, fault.At(fault.Aranges, ".debug_aranges", set.Offset, "the set does not end with a pair of zeros")
			}
			if r.Low == 0 && r.High == 0 {
				break
			}
			set.Ranges = append(set.Ranges, r)
		}
		sets = append(sets, set)
	}
	return sets, nil
}
