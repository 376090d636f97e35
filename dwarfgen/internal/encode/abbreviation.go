package encode

import (
	"debug/dwarf"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/internal/dw"
)

// abbreviations works out each entry's abbreviation from the attributes that are
// written for it. Those seen so far are a tree, with a tag at the first level and
// an attribute and its form at each further one:
//
//	root ─ variable ─ name, string ─ type, ref2 ─ location, exprloc
//	     │          └ name, strp ─ type, ref2
//	     └ subprogram ─ ...
//
// Each entry walks down the tree as it is written. It mostly resembles the one
// before, so each node keeps its most recent child first, and a step is one comparison.
type abbreviations struct {
	root     abbreviationNode
	at       *abbreviationNode // where the open entry has got to
	nodes    record.Table[uint32, abbreviationNode]
	lastCode uint32
}

type abbreviationNode struct {
	key, childKey          abbreviationKey // its own, and that of child
	parent, child, sibling *abbreviationNode
	codes                  [2]uint32 // for an entry that ends here, without and with children
}

// abbreviationKey has a tag or attribute in its upper half, and an attribute's form in the lower.
type abbreviationKey uint32

func (k abbreviationKey) name() uint64  { return uint64(k >> 16) }
func (k abbreviationKey) form() dw.Form { return dw.Form(k) }

// maxKeptNodes bounds the tree that is kept for the next output.
const maxKeptNodes = 1024

func (a *abbreviations) reset() {
	a.lastCode = 0
	if a.nodes.Last() > maxKeptNodes {
		a.root = abbreviationNode{}
		a.nodes.Reset()
	}
	for _, node := range a.nodes.All() {
		node.codes = [2]uint32{}
	}
}

func (a *abbreviations) open(tag dwarf.Tag) {
	a.at = &a.root
	a.attribute(dwarf.Attr(tag), 0)
}

// attribute is small enough to be inlined wherever an attribute is written.
func (a *abbreviations) attribute(name dwarf.Attr, form dw.Form) {
	if a.at.childKey != abbreviationKey(name<<16)|abbreviationKey(form) {
		a.bringForward(name, form)
	}
	a.at = a.at.child
}

// bringForward makes a child the first one, adding it if need be.
func (a *abbreviations) bringForward(name dwarf.Attr, form dw.Form) {
	key, parent := abbreviationKey(name<<16)|abbreviationKey(form), a.at
	link := &parent.child
	for *link != nil && (*link).key != key {
		link = &(*link).sibling
	}
	child := *link
	if child == nil {
		_, child = a.nodes.Add(nil)
		child.key, child.parent = key, parent
	}
	*link = child.sibling
	child.sibling = parent.child
	parent.child, parent.childKey = child, key
}

// has reports whether the open entry has an attribute.
func (a *abbreviations) has(name dwarf.Attr) bool {
	for node := a.at; node.key.form() != 0; node = node.parent {
		if node.key.name() == uint64(name) {
			return true
		}
	}
	return false
}

// code returns the open entry's abbreviation code, and declares it if it is new.
func (w *entryWriter) code(hasChildren bool) uint32 {
	var children byte
	if hasChildren {
		children = 1
	}
	code := &w.at.codes[children]
	if *code == 0 {
		w.lastCode++
		*code = w.lastCode
		out := &w.out.all[abbrevSection]
		out.uleb(uint64(*code))
		w.declare(out, w.at, children)
		out.bytes(0, 0)
	}
	return *code
}

// declare writes the tag and the attributes that lead to node.
func (w *entryWriter) declare(out *section, node *abbreviationNode, children byte) {
	name, form := node.key.name(), node.key.form()
	if form == 0 {
		out.uleb(name)
		out.uint8(children)
		return
	}
	if !w.out.allows(form) {
		w.Failf(record.Site{}, record.Unsupported, "attribute %#x needs form %#x, which this output cannot hold", name, uint16(form))
	}
	w.declare(out, node.parent, children)
	out.uleb(name)
	out.uleb(uint64(form))
}
