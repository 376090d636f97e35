package dwarfread

import (
	"cmp"
	"debug/dwarf"
	"math"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/limit"
)

const (
	maxAttributes = 256 // of one entry
	// abbrevCost is the memory that a byte of abbreviations takes once decoded.
	// Tables may overlap, so it is charged for each.
	abbrevCost = 16
)

// Abbreviation is the shape that several entries share.
type Abbreviation struct {
	At          int // offset in .debug_abbrev
	Attrs       []AttrSpec
	Tag         dwarf.Tag
	HasChildren bool
	role        outlineRole

	// An entry is passed by skipping the fixedBytes of its first fixedAttrs
	// fields at once. Most have no others.
	fixedAttrs, fixedBytes uint16
}

// Has reports whether the entries have an attribute.
func (a *Abbreviation) Has(attr dwarf.Attr) bool {
	return slices.ContainsFunc(a.Attrs, func(s AttrSpec) bool { return s.Attr == attr })
}

// AttrSpec is one attribute of an abbreviation.
type AttrSpec struct {
	Attr dwarf.Attr
	Form dw.Form
	// GNU marks a form that is written as the GNU extension which DWARF 5 made dw.Form of.
	GNU bool

	size     int8 // of the field, or dw.Varies
	implicit int64
}

// abbrevTable is a table that is decoded only when it is needed, since most
// units of a large program are never read past their root.
type abbrevTable struct {
	Format
	start  cursor.Cursor
	budget *limit.Budget
	roots  map[uint64]*Abbreviation

	done    bool
	err     error
	inOrder []*Abbreviation // codes 1, 2, 3 and on, as compilers number them
	others  map[uint64]*Abbreviation
}

// known returns the abbreviation with a code, or nil. It needs readAll.
func (t *abbrevTable) known(code uint64) *Abbreviation {
	if code-1 < uint64(len(t.inOrder)) {
		return t.inOrder[code-1]
	}
	return t.others[code]
}

// root returns the abbreviation with a code, or nil, and decodes no other.
func (t *abbrevTable) root(code uint64) (*Abbreviation, error) {
	if a := t.roots[code]; a != nil {
		return a, nil
	}
	for c := t.start; ; {
		at := c.Pos()
		switch c.ULEB() {
		case 0: // damage says more than a code that it hides
			return nil, t.readAll()
		case code:
			a := &Abbreviation{At: at}
			t.roots[code] = a
			return a, cmp.Or(a.read(&c, &t.Format), t.budget.Spend(c.Pos()-t.start.Pos()))
		}
		c.SkipLEB() // the tag
		c.U8()      // whether it has children
		for attr := uint64(1); attr != 0; {
			attr = c.ULEB()
			if c.ULEB() == uint64(dw.FormImplicitConst) {
				c.SkipLEB()
			}
		}
	}
}

func (t *abbrevTable) readAll() error {
	for c := t.start; !t.done && t.err == nil; {
		t.err = t.readNext(&c)
	}
	return t.err
}

func (t *abbrevTable) readNext(c *cursor.Cursor) error {
	a := &Abbreviation{At: c.Pos()}
	code := c.ULEB()
	switch {
	case c.Failed():
		return abbrevFault(a.At, "the table does not end with a zero code")
	case code == 0:
		t.done = true
		return nil
	case code > math.MaxUint32:
		return abbrevFault(a.At, "code %d does not fit in 32 bits", code)
	case t.known(code) != nil:
		return abbrevFault(a.At, "code %d is defined twice", code)
	}
	if err := a.read(c, &t.Format); err != nil {
		return err
	}
	if code == uint64(len(t.inOrder))+1 {
		t.inOrder = append(t.inOrder, a)
	} else {
		t.others[code] = a
	}
	return t.budget.Spend(abbrevCost * (c.Pos() - a.At))
}

func (a *Abbreviation) read(c *cursor.Cursor, format *Format) error {
	tag, children := c.ULEB(), c.U8()
	if !c.Failed() && (tag == 0 || tag > math.MaxUint16 || children > 1) {
		return abbrevFault(a.At, "tag %#x with children flag %d is invalid", tag, children)
	}
	a.Tag, a.HasChildren = dwarf.Tag(tag), children == 1
	attrs := make([]AttrSpec, 0, 32)
	for {
		attr, form := c.ULEB(), c.ULEB()
		spec, known := format.specOf(form)
		switch {
		case c.Failed():
			return abbrevFault(a.At, "the abbreviation runs past the end of the section")
		case attr == 0 && form == 0:
			a.Attrs = append(a.Attrs, attrs...)
			a.role = a.findRole()
			return nil
		case attr == 0 || attr > math.MaxUint16:
			return abbrevFault(a.At, "attribute %#x is invalid", attr)
		case !known:
			return abbrevFault(a.At, "attribute %#x has the unknown form %#x", attr, form)
		case len(attrs) == maxAttributes:
			return defect.At(defect.Limit, ".debug_abbrev", a.At, "over the limit of %d attributes in an entry", maxAttributes)
		case spec.Form == dw.FormImplicitConst:
			spec.implicit = c.SLEB()
		}
		if spec.size != dw.Varies && int(a.fixedAttrs) == len(attrs) {
			a.fixedAttrs++
			a.fixedBytes += uint16(spec.size)
		}
		spec.Attr = dwarf.Attr(attr)
		attrs = append(attrs, spec)
	}
}

func abbrevFault(offset int, format string, args ...any) error {
	return defect.At(defect.Abbreviation, ".debug_abbrev", offset, format, args...)
}
