package dwarfgen

import (
	"debug/dwarf"
	"encoding/binary"

	"github.com/dwarfgen/dwarfgen/internal/leb"
)

// writeDecls writes every type, namespace and declaration, and then fills in
// their references to one another.
func (e *encoder) writeDecls() {
	if e.linesOnly {
		return
	}
	s, l, w := &e.m.decls, &e.decls, &e.entries
	e.writeMembersOf(0, 0)
	for id := declID(1); id <= s.records.last; id++ {
		if l.offsets[l.canonical[id]] == 0 {
			e.failf(site{}, ErrInvalid, "%q is nested within itself", s.nameOf(l.canonical[id]))
		}
	}
	for _, f := range w.fixups {
		binary.LittleEndian.PutUint32(w.info.data[f.at:], l.offsets[f.decl])
	}
	w.fixups = w.fixups[:0]
}

func (e *encoder) writeMembersOf(owner declID, depth int) {
	s, l := &e.m.decls, &e.decls
	if depth > maxDepth {
		e.failf(site{}, ErrLimit, "%q is nested deeper than the limit of %d", s.nameOf(owner), maxDepth)
		return
	}
	for id := l.members[owner].first; id != 0; id = l.next[id] {
		l.offsets[id] = uint32(len(e.entries.info.data))
		items, owns := s.itemsOf(id), l.members[id].first != 0
		rest := e.openEntry(items)
		hasChildren := owns || len(rest) > 1
		if e.entries.end(hasChildren); !hasChildren {
			continue
		}
		e.writeEntries(rest[:len(rest)-1])
		e.writeMembersOf(id, depth+1)
		e.entries.endChildren()
	}
}

// openEntry writes the tag and attributes that items start with, and returns the rest.
func (e *encoder) openEntry(items []item) []item {
	e.entries.begin(dwarf.Tag(items[0].name))
	for items = items[1:]; items[0].kind > closeItem; items = items[1:] {
		e.writeItem(items[0])
	}
	return items
}

// writeEntries writes whole entries with their children.
func (e *encoder) writeEntries(items []item) {
	for len(items) > 0 {
		if items[0].kind == closeItem {
			e.entries.endChildren()
			items = items[1:]
			continue
		}
		items = e.openEntry(items)
		hasChildren := items[0].kind == openItem
		if e.entries.end(hasChildren); !hasChildren {
			items = items[1:]
		}
	}
}

func (e *encoder) writeItem(it item) {
	w, name := &e.entries, dwarf.Attr(it.name)
	switch it.kind {
	case flagItem:
		w.flag(name, true)
	case numberItem:
		w.number(name, it.value)
	case signedItem:
		w.signed(name, int64(it.value))
	case unsignedItem:
		w.unsigned(name, it.value)
	case textItem:
		e.anyText(name, e.m.decls.texts[it.value])
	case expressionItem:
		expression := e.m.decls.texts[it.value]
		w.attribute(name, formExpression)
		w.info.data = append(leb.AppendUnsigned(w.info.data, uint64(len(expression))), expression...)
	case referenceItem:
		e.declReference(name, declID(it.value))
	case fileItem:
		w.number(name, uint64(e.fileNumber(fileID(it.value))))
	}
}

// declReference points at a decl, unless id is 0.
func (e *encoder) declReference(name dwarf.Attr, id declID) {
	if id == 0 {
		return
	}
	id = e.decls.canonical[id]
	offset := e.decls.offsets[id]
	if offset == 0 {
		e.entries.fixups = append(e.entries.fixups, fixup{len(e.entries.info.data), id})
	}
	e.reference(name, offset)
}

func (e *encoder) writeExtraAttributes(at site, id extraID) {
	if id == 0 {
		return
	}
	for _, it := range e.m.extras.at(id).attributes {
		if name := dwarf.Attr(it.name); e.entries.has(name) {
			e.failf(at, ErrConflict, "the entry has attribute %#x (%v) already", uint32(name), name)
		}
		e.writeItem(it)
	}
}

func (e *encoder) hasExtraChildren(id extraID) bool {
	return id != 0 && !e.linesOnly && len(e.m.extras.at(id).children) > 0
}

func (e *encoder) writeExtraChildren(id extraID) {
	if e.hasExtraChildren(id) {
		e.writeEntries(e.m.extras.at(id).children)
	}
}

// eachPart visits the types whose values lie within a value of the given one.
func (s *declStore) eachPart(id declID, visit func(declID)) {
	sh := &s.records.at(id).shape
	if sh.element != 0 {
		visit(sh.element)
	}
	var typ declID
	for _, it := range s.itemsOf(id) {
		switch name := dwarf.Attr(it.name); {
		case it.kind == referenceItem:
			typ = declID(it.value)
		case it.kind == numberItem && (name == dwarf.AttrDataMemberLoc || name == dwarf.AttrDataBitOffset):
			visit(typ)
		}
	}
}
