package dwarfgen

import "github.com/dwarfgen/dwarfgen/linetable"

// coverage derives the code that each scope covers from a kernel's rows.
type coverage struct {
	scopes []list[uint32] // by scopeID, into spans
	spans  []linkedSpan   // of the current kernel; the first is unused
	open   []scopeID      // the scopes around the current offset, outermost first
	path   []scopeID
}

type linkedSpan struct {
	span
	next uint32
}

func (c *coverage) reset(scopes scopeID) { c.scopes = zeroed(c.scopes, int(scopes)+1) }

// derive takes rows sorted by address. Only the scopes that are entered or left
// at a row are touched, so deep nesting costs no more than the ranges it makes.
func (c *coverage) derive(m *Module, rows []linetable.Row, end Offset) {
	c.spans, c.open = append(c.spans[:0], linkedSpan{}), c.open[:0]
	var current linetable.ScopeID
	for i := range rows {
		r := &rows[i]
		// Of several rows at one address, the last has the code.
		if r.Scope != current && (i+1 == len(rows) || rows[i+1].Address != r.Address) {
			current = r.Scope
			c.move(m, scopeID(current), Offset(r.Address))
		}
	}
	c.move(m, 0, end)
}

// move leaves the scopes that do not hold id and enters those that do.
func (c *coverage) move(m *Module, id scopeID, at Offset) {
	c.path = c.path[:0]
	kept := 0
	for ; id != 0; id = m.scopes.at(id).parent {
		if depth := int(m.scopes.at(id).depth); depth < len(c.open) && c.open[depth] == id {
			kept = depth + 1
			break
		}
		c.path = append(c.path, id)
	}
	for _, left := range c.open[kept:] {
		c.spans[c.scopes[left].last].to = at
	}
	c.open = c.open[:kept]
	for i := len(c.path) - 1; i >= 0; i-- {
		c.open = append(c.open, c.path[i])
		c.add(c.path[i], span{at, at})
	}
}

func (c *coverage) add(id scopeID, sp span) {
	index := uint32(len(c.spans))
	c.spans = append(c.spans, linkedSpan{span: sp})
	if previous := c.scopes[id].push(index); previous != 0 {
		c.spans[previous].next = index
	}
}

func (c *coverage) hasCode(id scopeID) bool { return c.scopes[id].first != 0 }

// first returns the lowest span of a scope that has code.
func (c *coverage) first(id scopeID) span { return c.spans[c.scopes[id].first].span }

// bounds returns the smallest span that holds all of a scope's code.
func (c *coverage) bounds(id scopeID) span {
	return span{c.first(id).from, c.spans[c.scopes[id].last].to}
}

// writeRanges gives the open entry the addresses of a scope that has code.
func (e *encoder) writeRanges(id scopeID) {
	c, start := &e.coverage, e.kernel.start
	if spans := c.scopes[id]; spans.first == spans.last {
		sp := c.first(id)
		e.lowAddress(start.plus(sp.from))
		e.entries.length(sp.to - sp.from)
		return
	}
	list := e.beginRangeList()
	list.enter(start)
	for i := c.scopes[id].first; i != 0; i = c.spans[i].next {
		list.add(c.spans[i].span)
	}
	list.end()
}
