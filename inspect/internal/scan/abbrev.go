package scan

import (
	"debug/dwarf"
	"math"
	"slices"

	"github.com/dwarfgen/dwarfgen/inspect/internal/fault"
	"github.com/dwarfgen/dwarfgen/internal/cursor"
)

const (
	maxAttributes = 256 // of one entry
	// abbrevCost is the memory that a byte of abbreviations takes once decoded
	// here and in debug/dwarf. Tables may overlap, so it is charged for each.
	abbrevCost = 16
)

// Abbreviation is the shape that several entries share.
type Abbreviation struct {
	At          int // offset in .debug_abbrev
	Tag         dwarf.Tag
	HasChildren bool
	Attrs       []AttrSpec
}

// Has reports whether the entries have an attribute.
func (a *Abbreviation) Has(attr dwarf.Attr) bool {
	return slices.ContainsFunc(a.Attrs, func(s AttrSpec) bool { return s.Attr == attr })
}

// AttrSpec is one attribute of an abbreviation.
type AttrSpec struct {
	Attr dwarf.Attr
	Form Form
}

type abbrevTable map[uint64]*Abbreviation

func readAbbrevs(section []byte, offset uint64, budget *fault.Budget) (abbrevTable, error) {
	c := cursor.At(section, offset)
	table := abbrevTable{}
	for {
		a := &Abbreviation{At: c.Pos()}
		code := c.ULEB()
		switch {
		case c.Failed():
			return nil, abbrevFault(int(offset), "the table does not end with a zero code")
		case code == 0:
			return table, budget.Spend(abbrevCost * (c.Pos() - int(offset)))
		case code > math.MaxUint32:
			return nil, abbrevFault(a.At, "code %d does not fit in 32 bits", code)
		case table[code] != nil:
			return nil, abbrevFault(a.At, "code %d is defined twice", code)
		}
		if err := a.read(&c); err != nil {
			return nil, err
		}
		table[code] = a
	}
}

func (a *Abbreviation) read(c *cursor.Cursor) error {
	tag, children := c.ULEB(), c.U8()
	if !c.Failed() && (tag == 0 || tag > math.MaxUint16 || children > 1) {
		return abbrevFault(a.At, "tag %#x with children flag %d is invalid", tag, children)
	}
	a.Tag, a.HasChildren = dwarf.Tag(tag), children == 1
	for {
		attr, form := c.ULEB(), c.ULEB()
		switch {
		case c.Failed():
			return abbrevFault(a.At, "the abbreviation runs past the end of the section")
		case attr == 0 && form == 0:
			return nil
		case attr == 0 || attr > math.MaxUint16:
			return abbrevFault(a.At, "attribute %#x is invalid", attr)
		case !knownForm(form):
			return abbrevFault(a.At, "attribute %#x has the unknown form %#x", attr, form)
		case len(a.Attrs) == maxAttributes:
			return fault.At(fault.Limit, ".debug_abbrev", a.At, "over the limit of %d attributes in an entry", maxAttributes)
		case Form(form) == FormImplicitConst:
			c.SkipLEB()
		}
		a.Attrs = append(a.Attrs, AttrSpec{dwarf.Attr(attr), Form(form)})
	}
}

func abbrevFault(offset int, format string, args ...any) error {
	return fault.At(fault.Abbreviation, ".debug_abbrev", offset, format, args...)
}
