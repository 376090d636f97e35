package dwarfedit

import (
	"debug/dwarf"
	"fmt"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/limit"
)

// maxAttributes bounds the attributes of one entry. Some take no bytes, so a
// small unit could otherwise stand for any amount of work.
const maxAttributes = 1 << 10

// A unit is one of .debug_info or .debug_types.
type unit struct {
	dw.Format
	start         int
	abbrevOffset  attribute // the field of its header
	abbreviations *abbreviationTable
	entries       cursor.Cursor
}

type abbreviationTable struct {
	start, end int
	byCode     map[uint64]abbreviation
}

type abbreviation struct {
	tag         dwarf.Tag
	hasChildren bool
	specs       []spec
}

// A spec is an attribute's name and form, and where its abbreviation has them.
type spec struct {
	name       dwarf.Attr
	form       dw.Form
	start, end int
}

// An attribute is a field of an entry.
type attribute struct {
	spec
	offset, size int
	number       uint64 // with no base added; 0 for a block or a string
}

type entry struct {
	tag        dwarf.Tag
	depth      int // 0 for the root
	attributes []attribute
}

// find returns an attribute of the entry, or nil.
func (e *entry) find(name dwarf.Attr) *attribute {
	for i := range e.attributes {
		if e.attributes[i].name == name {
			return &e.attributes[i]
		}
	}
	return nil
}

// number returns an attribute's number, or 0 if the entry has none.
func (e *entry) number(name dwarf.Attr) uint64 {
	if a := e.find(name); a != nil {
		return a.number
	}
	return 0
}

func (s Sections) eachUnit(section string, visit func(*unit) error) error {
	tables := map[uint64]*abbreviationTable{}
	budget := 4 * len(s[Abbrev]) // tables might overlap
	return s.eachRecord(section, func(start int, c *cursor.Cursor, offsetSize int) (err error) {
		u := readUnitHeader(c, offsetSize, section == Types)
		u.start = start
		if u.Version < 2 || u.Version > 5 || u.AddressSize != 4 && u.AddressSize != 8 {
			return errUnknown
		}
		if u.abbreviations = tables[u.abbrevOffset.number]; u.abbreviations == nil {
			if u.abbreviations, err = readAbbreviations(cursor.At(s[Abbrev], u.abbrevOffset.number)); err != nil {
				return fmt.Errorf("its abbreviations: %w", err)
			}
			if budget -= u.abbreviations.end - u.abbreviations.start; budget < 0 {
				return limit.Errorf("tables of abbreviations overlap, past the limit of 4 times their section's size")
			}
			tables[u.abbrevOffset.number] = u.abbreviations
		}
		return visit(u)
	})
}

func readUnitHeader(c *cursor.Cursor, offsetSize int, isType bool) *unit {
	const signatureSize = 8
	u := &unit{Format: dw.Format{Version: int(c.U16()), OffsetSize: offsetSize}}
	if u.Version < 5 {
		u.abbrevOffset = u.read(c, spec{form: dw.FormSecOffset})
		u.AddressSize = int(c.U8())
	} else {
		kind := c.U8()
		u.AddressSize = int(c.U8())
		u.abbrevOffset = u.read(c, spec{form: dw.FormSecOffset})
		isType = kind == dw.UTType || kind == dw.UTSplitType
		if kind == dw.UTSkeleton || kind == dw.UTSplitCompile {
			c.Bytes(signatureSize)
		}
	}
	if isType {
		c.Bytes(uint64(signatureSize + offsetSize))
	}
	u.entries = *c
	return u
}

func readAbbreviations(c cursor.Cursor) (*abbreviationTable, error) {
	t := &abbreviationTable{start: c.Pos(), byCode: map[uint64]abbreviation{}}
	for c.Left() > 0 {
		code := c.ULEB()
		if code == 0 {
			break
		}
		a := abbreviation{tag: dwarf.Tag(c.ULEB()), hasChildren: c.U8() != 0}
		for {
			s := spec{start: c.Pos()}
			s.name, s.form = dwarf.Attr(c.ULEB()), dw.Form(c.ULEB())
			if s.form == dw.FormImplicitConst {
				c.SkipLEB()
			}
			if s.end = c.Pos(); s.name == 0 && s.form == 0 {
				break
			}
			if a.specs = append(a.specs, s); len(a.specs) > maxAttributes {
				return nil, limit.Errorf("an entry has more attributes than the limit of %d", maxAttributes)
			}
		}
		t.byCode[code] = a
	}
	t.end = c.Pos()
	return t, c.Err()
}

// eachEntry visits the unit's entries in order, until visit returns false. An
// entry is valid only during its visit.
func (u *unit) eachEntry(visit func(*entry) bool) error {
	c := u.entries
	for e, depth := new(entry), 0; c.Left() > 0; {
		code := c.ULEB()
		if code == 0 {
			depth--
			continue
		}
		a, known := u.abbreviations.byCode[code]
		if !known {
			return fmt.Errorf("abbreviation %d does not exist", code)
		}
		*e = entry{a.tag, depth, e.attributes[:0]}
		for _, s := range a.specs {
			e.attributes = append(e.attributes, u.read(&c, s))
		}
		if c.Failed() || !visit(e) {
			break
		}
		if a.hasChildren {
			depth++
		}
	}
	return c.Err()
}

// root returns the unit's first entry.
func (u *unit) root() (root *entry, err error) {
	root = new(entry)
	return root, u.eachEntry(func(e *entry) bool {
		*root = *e
		return false
	})
}

func (u *unit) read(c *cursor.Cursor, s spec) attribute { return readAttribute(c, u.Format, s) }

func readAttribute(c *cursor.Cursor, format dw.Format, s spec) attribute {
	if s.form == dw.FormIndirect {
		s.form = dw.Form(c.ULEB())
	}
	a := attribute{spec: s, offset: c.Pos()}
	a.number, _ = format.Read(c, s.form)
	a.size = c.Pos() - a.offset
	return a
}
