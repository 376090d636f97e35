package encode

import (
	"debug/dwarf"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/resolve"
)

// writeDecls writes every type, namespace and declaration.
func (e *Encoder) writeDecls() {
	if e.m.LinesOnly {
		return
	}
	e.writeMembersOf(0, 0)
	for _, decl := range e.module.Decls[1:] {
		// No chain of owners leads from the top level to this one.
		if decl.Canonical != 0 && e.declOffsets[decl.Canonical] == 0 {
			e.Failf(record.Site{}, record.Invalid, "%q is nested within itself", e.m.Decls.NameOf(decl.Canonical))
		}
	}
	e.entries.fillForwards(e.declOffsets)
}

func (e *Encoder) writeMembersOf(owner record.DeclID, depth int) {
	if depth > record.MaxDepth {
		e.Failf(record.Site{}, record.PastLimit, "%q is nested deeper than the limit of %d", e.m.Decls.NameOf(owner), record.MaxDepth)
		return
	}
	w, decls := &e.entries, e.module.Decls
	for id := decls[owner].FirstMember; id != 0; id = decls[id].NextMember {
		if e.declOffsets[id] != 0 { // a static member's entry stands for it
			continue
		}
		e.declOffsets[id] = uint32(w.info.size())
		rest := e.openEntry(e.m.Decls.ItemsOf(id))
		children := rest[:len(rest)-1] // without the decl's own CloseItem
		hasChildren := len(children) > 0 || decls[id].FirstMember != 0
		w.end(hasChildren)
		if hasChildren {
			firstChild := len(e.declOffsets)
			e.writeEntries(children)
			e.shareStaticMembers(id, children, e.declOffsets[firstChild:])
			e.writeMembersOf(id, depth+1)
			w.endChildren()
		}
	}
}

// shareStaticMembers makes a class's static member serve as the declaration of the class's
// global of the same name, since a debugger would otherwise list both. offsets holds the
// places of the children's entries.
func (e *Encoder) shareStaticMembers(class record.DeclID, children []record.Item, offsets []uint32) {
	decls, recorded := e.module.Decls, &e.m.Decls
	if decls[class].FirstMember == 0 {
		return
	}
	statics := map[string]uint32{}
	var tag dwarf.Tag
	var name string
	entry := -1
	for _, item := range children {
		switch attr := dwarf.Attr(item.Name); {
		case item.Kind == record.OpenItem:
			tag, name = dwarf.Tag(item.Name), ""
			entry++
		case item.Kind == record.StringItem && attr == dwarf.AttrName:
			name = recorded.Strings[item.Value]
		case item.Kind == record.FlagItem && attr == dwarf.AttrDeclaration && tag == dwarf.TagMember:
			statics[name] = offsets[entry]
		}
	}
	for id := decls[class].FirstMember; id != 0; id = decls[id].NextMember {
		if dwarf.Tag(recorded.ItemsOf(id)[0].Name) == dwarf.TagVariable {
			e.declOffsets[id] = statics[recorded.NameOf(id)]
		}
	}
}

// openEntry writes the tag and attributes that items start with, and returns the rest.
func (e *Encoder) openEntry(items []record.Item) []record.Item {
	// After those of the decls come the offsets of all their entries, for each EntryItem.
	e.declOffsets = append(e.declOffsets, e.entries.begin(dwarf.Tag(items[0].Name)))
	for items = items[1:]; items[0].Kind > record.CloseItem; items = items[1:] {
		e.writeAttribute(items[0])
	}
	return items
}

// writeEntries writes whole entries with their children.
func (e *Encoder) writeEntries(items []record.Item) {
	for len(items) > 0 {
		if items[0].Kind == record.CloseItem {
			e.entries.endChildren()
			items = items[1:]
			continue
		}
		items = e.openEntry(items)
		hasChildren := items[0].Kind == record.OpenItem
		e.entries.end(hasChildren)
		if !hasChildren {
			items = items[1:]
		}
	}
}

func (e *Encoder) writeAttribute(item record.Item) {
	w, name := &e.entries, dwarf.Attr(item.Name)
	if name == e.m.Spec.Dialect.SymbolAttribute {
		e.Failf(record.Site{}, record.Unsupported, "attribute %#x tells the assembler a function's symbol, so it cannot be given", uint32(name))
	}
	switch item.Kind {
	case record.FlagItem:
		w.flag(name, true)
	case record.NumberItem:
		w.number(name, item.Value)
	case record.SignedItem:
		w.signed(name, int64(item.Value))
	case record.UnsignedItem:
		w.unsigned(name, item.Value)
	case record.StringItem:
		w.string(name, e.m.Decls.Strings[item.Value])
	case record.ExpressionItem:
		w.expression(name, &resolve.Location{Expression: []byte(e.m.Decls.Strings[item.Value])})
	case record.ReferenceItem:
		e.writeDeclReference(name, record.DeclID(item.Value))
	case record.EntryItem:
		w.forwardReference(name, record.DeclID(len(e.declOffsets)-1+int(item.Value)))
	case record.FileItem:
		e.writeFile(name, record.FileID(item.Value))
	}
}

// writeDeclReference points at a decl, unless id is 0.
func (e *Encoder) writeDeclReference(name dwarf.Attr, id record.DeclID) {
	id = e.module.Decls[id].Canonical
	switch {
	case id == 0:
	case e.declOffsets[id] == 0:
		e.entries.forwardReference(name, id)
	default:
		e.entries.reference(name, e.declOffsets[id])
	}
}

func (e *Encoder) writeExtraAttributes(at record.Site, id record.ExtraID) {
	if id == 0 {
		return
	}
	for _, item := range e.m.Extras.At(id).Attributes {
		if name := dwarf.Attr(item.Name); e.entries.has(name) {
			e.Failf(at, record.Conflict, "the entry has attribute %#x (%v) already", uint32(name), name)
		}
		e.writeAttribute(item)
	}
}
