package dwarfread

import (
	"debug/dwarf"
	"encoding/binary"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/dw"
)

// Outline is like Entries, but has only the functions, inlined calls and blocks, and the
// entries that may have such within them. That is about one in ten, and they
// do not know their siblings. It uses the memory of room.
func (u *Unit) Outline(room []Entry) ([]Entry, error) {
	outline, _, err := u.readEntries(room[:0], true)
	return outline, err
}

func isScope(tag dwarf.Tag) bool {
	return tag == dwarf.TagSubprogram || tag == dwarf.TagInlinedSubroutine || tag == dwarf.TagLexDwarfBlock
}

// outlineRole is what an outline does with the entries of an abbreviation.
type outlineRole uint8

const (
	kept       outlineRole = iota // it is a scope, or may have one within it
	jumpedInC                     // a type, which in other languages may have member functions
	jumped                        // it has only other children, and gives the offset of its sibling
	passedLeaf                    // it has no children
)

func (a *Abbreviation) findRole() outlineRole {
	switch {
	case isScope(a.Tag):
		return kept
	case !a.HasChildren:
		return passedLeaf
	case len(a.Attrs) == 0:
		return kept
	}
	// gcc ends an entry with the offset of its sibling.
	if last := a.Attrs[len(a.Attrs)-1]; last.Attr != dwarf.AttrSibling || last.Form != dw.FormRef4 {
		return kept
	}
	switch a.Tag {
	case dwarf.TagStructType, dwarf.TagUnionType, dwarf.TagEnumerationType:
		return jumpedInC
	case dwarf.TagCallSite, dwarf.TagSubroutineType, dwarf.TagArrayType:
		return jumped
	}
	return kept
}

// passedTo returns where an outline goes on, if it leaves out an entry whose
// fields end at an offset in .debug_info. Otherwise it returns 0.
func (u *Unit) passedTo(a *Abbreviation, end int) int {
	if a.role == passedLeaf {
		return end
	}
	if a.role == kept || a.role == jumpedInC && !u.IsC {
		return 0
	}
	start, length := u.Offset-u.sections.Origin, u.End-u.Offset
	sibling := binary.LittleEndian.Uint32(u.sections.Info[end-4:])
	if uint64(sibling) > uint64(length) || start+int(sibling) <= end {
		return 0
	}
	return start + int(sibling)
}

// passOver moves c past the children of the entry whose fields it has passed, if an outline leaves that out.
func (u *Unit) passOver(c *cursor.Cursor, a *Abbreviation) bool {
	to := u.passedTo(a, c.Pos())
	if to > 0 {
		c.Bytes(uint64(to - c.Pos()))
	}
	return to > 0
}

// passPlain moves c past the next entries that an outline leaves out, as long as they have
// a short code and a fixed size. Most do, and here they take a third of the usual time.
func (u *Unit) passPlain(c *cursor.Cursor) (attributes int) {
	data, abbrevs := u.sections.Info[:c.Pos()+c.Left()], u.abbrevs.inOrder
	abbrevs = abbrevs[:min(len(abbrevs), 0x7f)]
	at := c.Pos()
	for at < len(data) && uint(data[at])-1 < uint(len(abbrevs)) {
		a := abbrevs[data[at]-1]
		end := at + 1 + int(a.fixedBytes)
		if int(a.fixedAttrs) < len(a.Attrs) || end > len(data) {
			break
		}
		to := u.passedTo(a, end)
		if to == 0 {
			break
		}
		at, attributes = to, attributes+len(a.Attrs)
	}
	c.Bytes(uint64(at - c.Pos()))
	return attributes
}
