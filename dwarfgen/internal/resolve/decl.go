package resolve

import (
	"encoding/binary"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
)

// arrangeDecls decides which decls are written, and under which owner.
func (r *Resolver) arrangeDecls() {
	recorded := &r.m.Decls
	decls := record.Zeroed(r.module.Decls, int(recorded.Last())+1)
	r.module.Decls = decls
	for id, decl := range recorded.All() {
		if decl.Used || !decl.Copied {
			decls[id].Canonical = r.definitionOf(id)
		}
	}
	if r.Failed() {
		return
	}
	if recorded.HasForward {
		r.checkCycles()
		r.mergeRecursive()
	}
	// Going backwards leaves each owner's members in the order that they were made.
	for id := recorded.Last(); id > 0; id-- {
		if decls[id].Canonical != id {
			continue
		}
		owner := decls[recorded.At(id).Owner].Canonical
		if owner != 0 && !recorded.At(owner).Shape.CanOwn {
			r.Failf(record.Site{}, record.Invalid, "%q is owned by what is no namespace, struct, class or union", recorded.NameOf(id))
		}
		decls[id].NextMember = decls[owner].FirstMember
		decls[owner].FirstMember = id
	}
}

// definitionOf follows forward declarations to the type that defines them.
func (r *Resolver) definitionOf(id record.DeclID) record.DeclID {
	for depth := 0; depth < record.MaxDepth && id != 0; depth++ {
		shape := &r.m.Decls.At(id).Shape
		if shape.Kind != record.ForwardShape {
			return id
		}
		id = shape.Element
	}
	r.Failf(record.Site{}, record.Invalid, "a type from Forward is never defined")
	return 0
}

// checkCycles refuses a type that holds itself other than through a pointer,
// which would send a debugger into a loop.
func (r *Resolver) checkCycles() {
	recorded, decls := &r.m.Decls, r.module.Decls
	const open, done = 1, 2
	state := make([]uint8, len(decls))
	var visit func(id record.DeclID, depth int)
	visit = func(id record.DeclID, depth int) {
		switch {
		case state[id] == done || r.Failed():
		case state[id] == open:
			r.Failf(record.Site{}, record.Invalid, "type %q contains itself", recorded.NameOf(id))
		case depth > record.MaxDepth:
			r.Failf(record.Site{}, record.PastLimit, "type %q nests deeper than the limit of %d", recorded.NameOf(id), record.MaxDepth)
		default:
			state[id] = open
			recorded.EachPart(id, func(part record.DeclID) { visit(decls[part].Canonical, depth+1) })
			state[id] = done
		}
	}
	for _, decl := range decls[1:] {
		visit(decl.Canonical, 0)
	}
}

// mergeRounds bounds the search for equal recursive types. A round looks one
// reference further; types that differ only further away than this are all kept.
const mergeRounds = 64

// mergeRecursive finds decls that are equal once forwards are followed. Others
// were merged as they were made. It starts with all in one class, and splits
// classes by their items and by the classes they refer to, until none splits.
func (r *Resolver) mergeRecursive() {
	recorded, decls := &r.m.Decls, r.module.Decls
	// A class is named by its first decl.
	classes, refined := make([]record.DeclID, len(decls)), make([]record.DeclID, len(decls))
	firsts := map[string]record.DeclID{}
	var key []byte
	for count, round := 0, 0; round < mergeRounds; round++ {
		clear(firsts)
		for id, decl := range recorded.All() {
			if decls[id].Canonical != id {
				continue
			}
			key = binary.AppendUvarint(key[:0], uint64(classes[decls[decl.Owner].Canonical]))
			for _, item := range recorded.ItemsOf(id) {
				key = append(key, byte(item.Kind), byte(item.Name), byte(item.Name>>8))
				switch item.Kind {
				case record.StringItem, record.ExpressionItem:
					text := recorded.Strings[item.Value]
					key = append(binary.AppendUvarint(key, uint64(len(text))), text...)
				case record.ReferenceItem:
					key = binary.AppendUvarint(key, uint64(classes[decls[item.Value].Canonical]))
				default:
					key = binary.AppendUvarint(key, item.Value)
				}
			}
			if firsts[string(key)] == 0 {
				firsts[string(key)] = id
			}
			refined[id] = firsts[string(key)]
		}
		classes, refined = refined, classes
		if len(firsts) == count {
			for id := range decls {
				decls[id].Canonical = classes[decls[id].Canonical]
			}
			return
		}
		count = len(firsts)
	}
}
