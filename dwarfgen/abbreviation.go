package dwarfgen

import (
	"debug/dwarf"

	"github.com/dwarfgen/dwarfgen/internal/leb"
)

// abbreviations writes .debug_abbrev. It keeps the tags and attributes seen so
// far as a tree, and follows each entry down it: entries mostly resemble the one
// before, so a step is one comparison.
type abbreviations struct {
	out   *section
	root  abbreviationNode
	at    *abbreviationNode // where the open entry has got to
	nodes table[uint32, abbreviationNode]
	last  uint32 // code
}

type abbreviationNode struct {
	key             dwarf.Attr // a tag below the root; further down, an attribute above its form's byte
	recentKey       dwarf.Attr // the key of recent, or 0
	recent          *abbreviationNode
	parent, sibling *abbreviationNode // siblings follow recent
	codes           [2]uint32         // for an entry that ends here, without and with children
}

// maxKeptNodes bounds the tree that is kept for the next output.
const maxKeptNodes = 1024

func (a *abbreviations) reset(out *section) {
	a.out, a.last = out, 0
	if a.nodes.last > maxKeptNodes {
		a.root = abbreviationNode{}
		a.nodes.reset()
	}
	for id := uint32(1); id <= a.nodes.last; id++ {
		a.nodes.at(id).codes = [2]uint32{}
	}
}

func (a *abbreviations) open(tag dwarf.Tag) {
	a.at = &a.root
	a.attribute(dwarf.Attr(tag>>8), form(tag&0xff)) // a tag is its own key
}

// attribute is small enough to be inlined in every attribute's writer.
func (a *abbreviations) attribute(name dwarf.Attr, f form) {
	if a.at.recentKey != name<<8|f {
		a.bringForward(name, f)
	}
	a.at = a.at.recent
}

// bringForward makes a child the recent one, adding it if need be.
func (a *abbreviations) bringForward(name dwarf.Attr, f form) {
	key := name<<8 | f
	link := &a.at.recent
	for *link != nil && (*link).key != key {
		link = &(*link).sibling
	}
	child := *link
	if child == nil {
		child = a.nodes.at(a.nodes.push(abbreviationNode{key: key, parent: a.at}))
	}
	*link = child.sibling
	child.sibling, a.at.recent, a.at.recentKey = a.at.recent, child, key
}

// has reports whether the open entry has an attribute.
func (a *abbreviations) has(name dwarf.Attr) bool {
	for n := a.at; n.parent != &a.root; n = n.parent {
		if n.key>>8 == name {
			return true
		}
	}
	return false
}

// code returns the open entry's abbreviation code.
func (a *abbreviations) code(hasChildren bool) uint32 {
	var children byte
	if hasChildren {
		children = 1
	}
	if a.at.codes[children] == 0 {
		a.define(children)
	}
	return a.at.codes[children]
}

func (a *abbreviations) define(children byte) {
	a.last++
	a.at.codes[children] = a.last
	a.out.data = append(a.appendPath(leb.AppendUnsigned(a.out.data, uint64(a.last)), a.at, children), 0, 0)
}

func (a *abbreviations) appendPath(b []byte, n *abbreviationNode, children byte) []byte {
	if n.parent == &a.root {
		return append(leb.AppendUnsigned(b, uint64(n.key)), children)
	}
	return append(leb.AppendUnsigned(a.appendPath(b, n.parent, children), uint64(n.key>>8)), byte(n.key))
}

func (a *abbreviations) finish() { a.out.data = append(a.out.data, 0) }
