package dwarfread

import (
	"debug/dwarf"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
)

// DeclaresTag reports whether .debug_abbrev has an abbreviation for one of the
// tags, before any damage.
func DeclaresTag(section []byte, tags ...dwarf.Tag) bool {
	for c := cursor.New(section); c.Left() > 0 && !c.Failed(); {
		if c.ULEB() == 0 {
			continue // the end of a table
		}
		var a Abbreviation
		if a.read(&c, &Format{}) != nil {
			return false
		}
		if slices.Contains(tags, a.Tag) {
			return true
		}
	}
	return false
}
