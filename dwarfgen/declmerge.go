package dwarfgen

import "encoding/binary"

// declLayout says which decls are written, under which owner, and where.
type declLayout struct {
	canonical []declID // by declID: the decl that is written in its place
	offsets   []uint32
	members   []list[declID] // of each owner; index 0 is the top level
	next      []declID
	shapes    []valueShape // filled on first use
}

func (e *encoder) layOutDecls() {
	s, l := &e.m.decls, &e.decls
	n := int(s.records.last) + 1
	l.canonical, l.offsets, l.members, l.next = zeroed(l.canonical, n), zeroed(l.offsets, n), zeroed(l.members, n), zeroed(l.next, n)
	l.shapes = zeroed(l.shapes, n)
	for id := declID(1); id <= s.records.last; id++ {
		l.canonical[id] = e.definitionOf(id)
	}
	if e.err != nil {
		return
	}
	if s.hasForward {
		e.checkCycles()
		e.mergeRecursive()
	}
	for id := declID(1); id <= s.records.last; id++ {
		if l.canonical[id] != id {
			continue
		}
		owner := l.canonical[s.records.at(id).owner]
		if owner != 0 && !s.records.at(owner).shape.canOwn {
			e.failf(site{}, ErrInvalid, "%q is owned by what is no namespace, struct, class or union", s.nameOf(id))
		}
		if previous := l.members[owner].push(id); previous != 0 {
			l.next[previous] = id
		}
	}
}

func (e *encoder) shapeOf(id declID) valueShape {
	if e.decls.shapes[id].size == 0 {
		e.decls.shapes[id] = e.m.sizeOf(id, e.addressSize)
	}
	return e.decls.shapes[id]
}

// definitionOf follows forwards.
func (e *encoder) definitionOf(id declID) declID {
	for range maxDepth {
		sh := &e.m.decls.records.at(id).shape
		if sh.kind != forwardShape {
			return id
		}
		if id = sh.element; id == 0 {
			break
		}
	}
	e.failf(site{}, ErrInvalid, "a type from Forward is never defined")
	return 0
}

func (s *declStore) nameOf(id declID) string {
	if items := s.itemsOf(id); len(items) > 1 && items[1].kind == textItem {
		return s.texts[items[1].value]
	}
	return "(unnamed)"
}

// checkCycles refuses a type that holds itself other than through a pointer,
// which would send a debugger into a loop.
func (e *encoder) checkCycles() {
	s, canonical := &e.m.decls, e.decls.canonical
	const open, done = 1, 2
	state := make([]uint8, len(canonical))
	var visit func(id declID, depth int)
	visit = func(id declID, depth int) {
		switch {
		case state[id] == done || e.err != nil:
		case state[id] == open:
			e.failf(site{}, ErrInvalid, "type %q contains itself", s.nameOf(id))
		case depth > maxDepth:
			e.failf(site{}, ErrLimit, "type %q nests deeper than the limit of %d", s.nameOf(id), maxDepth)
		default:
			state[id] = open
			s.eachPart(id, func(part declID) { visit(canonical[part], depth+1) })
			state[id] = done
		}
	}
	for id := declID(1); id <= s.records.last; id++ {
		visit(canonical[id], 0)
	}
}

// mergeRounds bounds the search for equal recursive types. A round looks one
// reference further; types that differ only further away than this are all kept.
const mergeRounds = 64

// mergeRecursive finds decls that are equal once forwards are followed. Others
// were merged as they were made. It starts from "all are equal" and splits
// classes by their items and by the classes they refer to, until none splits.
func (e *encoder) mergeRecursive() {
	s, canonical := &e.m.decls, e.decls.canonical
	classes, refined := make([]declID, len(canonical)), make([]declID, len(canonical))
	firsts := map[string]declID{}
	var key []byte
	for count, round := 0, 0; round < mergeRounds; round++ {
		clear(firsts)
		for id := declID(1); id <= s.records.last; id++ {
			if canonical[id] != id {
				continue
			}
			key = binary.AppendUvarint(key[:0], uint64(classes[canonical[s.records.at(id).owner]]))
			for _, it := range s.itemsOf(id) {
				key = append(key, byte(it.kind), byte(it.name), byte(it.name>>8))
				switch it.kind {
				case textItem:
					key = append(append(key, s.texts[it.value]...), 0)
				case referenceItem:
					key = binary.AppendUvarint(key, uint64(classes[canonical[it.value]]))
				default:
					key = binary.AppendUvarint(key, it.value)
				}
			}
			if refined[id] = firsts[string(key)]; refined[id] == 0 {
				refined[id], firsts[string(key)] = id, id
			}
		}
		classes, refined = refined, classes
		if len(firsts) == count {
			for id, definition := range canonical {
				canonical[id] = classes[definition]
			}
			return
		}
		count = len(firsts)
	}
}
