package resolve

import (
	"slices"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/linetable"
)

// coverage derives the code that each scope covers from a kernel's rows.
type coverage struct {
	m      *record.Module
	lists  []record.List[uint32]       // by ScopeID
	ranges record.Table[uint32, Range] // of the current kernel
	open   []record.ScopeID            // the scopes around the current offset, outermost first
	path   []record.ScopeID            // the scopes being entered, innermost first
}

func (c *coverage) reset(m *record.Module) {
	c.m = m
	c.lists = record.Zeroed(c.lists, int(m.Scopes.Last())+1)
}

// derive takes rows sorted by address. Only the scopes that are entered or left
// at a row are touched, so deep nesting costs no more than the ranges it makes.
func (c *coverage) derive(rows []linetable.Row, end record.Offset) {
	c.ranges.Reset()
	var current linetable.ScopeID
	for i := range rows {
		row := &rows[i]
		// Of several rows at one address, the last has the code.
		if row.Scope != current && (i+1 == len(rows) || rows[i+1].Address != row.Address) {
			current = row.Scope
			c.move(record.ScopeID(current), record.Offset(row.Address))
		}
	}
	c.move(0, end)
}

// move leaves the scopes that do not hold id and enters those that do.
func (c *coverage) move(id record.ScopeID, at record.Offset) {
	c.path = c.path[:0]
	kept := 0
	for ; id != 0; id = c.m.Scopes.At(id).Parent {
		if depth := int(c.m.Scopes.At(id).Depth); depth < len(c.open) && c.open[depth] == id {
			kept = depth + 1
			break
		}
		c.path = append(c.path, id)
	}
	for _, left := range c.open[kept:] {
		c.ranges.At(c.lists[left].Last).To = at
	}
	c.open = c.open[:kept]
	for _, entered := range slices.Backward(c.path) {
		c.open = append(c.open, entered)
		c.add(entered, Range{at, at})
	}
}

func (c *coverage) add(id record.ScopeID, code Range) {
	_, added := c.ranges.Add(&c.lists[id])
	*added = code
}

func (c *coverage) hasCode(id record.ScopeID) bool { return c.lists[id].First != 0 }

func (c *coverage) appendRanges(ranges []Range, id record.ScopeID) []Range {
	for _, code := range c.ranges.In(c.lists[id]) {
		ranges = append(ranges, *code)
	}
	return ranges
}
