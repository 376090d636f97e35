package dwarfgen

import (
	"debug/dwarf"
	"math"
	"slices"
)

// Types, namespaces and declarations are all "decls": small trees of DWARF
// entries that belong to no code. Each is kept as a flat list of items, which
// makes equal ones easy to find.

type declID uint32

type itemKind uint8

const (
	openItem  itemKind = iota + 1 // name is a tag; an entry's attributes follow, then its children
	closeItem                     // ends the innermost open entry
	// For the rest, name is an attribute.
	flagItem
	numberItem
	signedItem
	unsignedItem   // like numberItem, in a form that no reader sign-extends
	textItem       // value indexes declStore.texts
	expressionItem // likewise
	referenceItem  // value is a declID
	fileItem       // value is a fileID
)

type item struct {
	kind  itemKind
	name  uint16
	value uint64
}

type declRecord struct {
	start, end uint32 // in declStore.items; empty for a forward
	owner      declID
	sameHash   declID // an earlier decl with this one's hash
	shape      shape
}

type declStore struct {
	records    table[declID, declRecord]
	items      []item
	byHash     map[uint64]declID
	texts      []string
	textIDs    map[string]uint64
	hasForward bool
}

func (s *declStore) reset() {
	s.records.reset()
	s.items, s.texts, s.hasForward = s.items[:0], s.texts[:0], false
	if s.byHash == nil {
		s.byHash, s.textIDs = map[uint64]declID{}, map[string]uint64{}
	}
	clear(s.byHash)
	clear(s.textIDs)
}

func (s *declStore) itemsOf(id declID) []item {
	record := s.records.at(id)
	return s.items[record.start:record.end]
}

func (s *declStore) internText(text string) uint64 {
	id, known := s.textIDs[text]
	if !known {
		id = uint64(len(s.texts))
		s.texts, s.textIDs[text] = append(s.texts, text), id
	}
	return id
}

// mix folds v into a hash. Equal hashes are always confirmed by comparing.
func mix(hash, v uint64) uint64 {
	hash = (hash ^ v) * 0x9e3779b97f4a7c15
	return hash ^ hash>>29
}

// builder appends the items of one decl or extra to the store. Only one may be
// in use at a time.
type builder struct {
	m     *Module
	at    site
	start int
	name  string // of the decl, for errors
}

func (m *Module) buildItems(at site) builder { return builder{m: m, at: at, start: len(m.decls.items)} }

func (m *Module) buildDecl(tag dwarf.Tag, name string, pos Pos) builder {
	b := m.buildItems(site{})
	b.name = name
	b.open(tag, name, pos)
	return b
}

func (b *builder) failf(kind error, format string, args ...any) {
	if b.name != "" {
		format, args = "%q: "+format, append([]any{b.name}, args...)
	}
	b.m.failf(b.at, kind, format, args...)
}

func (b *builder) add(kind itemKind, name dwarf.Attr, value uint64) {
	b.m.decls.items = append(b.m.decls.items, item{kind, uint16(name), value})
}

func (b *builder) open(tag dwarf.Tag, name string, pos Pos) {
	b.add(openItem, dwarf.Attr(tag), 0)
	b.text(dwarf.AttrName, name)
	if pos.file != 0 && b.m.checkPos(b.at, pos) {
		b.add(fileItem, dwarf.AttrDeclFile, uint64(pos.file))
		if pos.line != 0 {
			b.add(numberItem, dwarf.AttrDeclLine, uint64(pos.line))
		}
	}
}

func (b *builder) close() { b.add(closeItem, 0, 0) }

func (b *builder) text(name dwarf.Attr, s string) {
	if s != "" && b.m.checkText(b.at, "name", s) {
		b.add(textItem, name, b.m.decls.internText(s))
	}
}

func (b *builder) flag(name dwarf.Attr, present bool) {
	if present {
		b.add(flagItem, name, 0)
	}
}

// maxSize keeps sizes in bits, and products of two sizes' checks, from overflowing.
const maxSize = 1 << 48

// size adds a number that must not be negative.
func (b *builder) size(name dwarf.Attr, what string, n int) {
	if n < 0 || int64(n) > maxSize {
		b.failf(ErrInvalid, "%s %d: want 0 to %d", what, n, int64(maxSize))
	}
	b.add(numberItem, name, uint64(n))
}

func (b *builder) reference(name dwarf.Attr, id declID) {
	if id != 0 {
		b.add(referenceItem, name, uint64(id))
	}
}

func (b *builder) typeOrVoid(name dwarf.Attr, t Type) declID {
	id := b.m.typeOrVoid(b.at, t)
	b.reference(name, id)
	return id
}

// requiredType adds DW_AT_type, which must not be void.
func (b *builder) requiredType(what string, t Type) declID {
	if t == (Type{}) {
		b.failf(ErrInvalid, "%s has no type", what)
	}
	return b.typeOrVoid(dwarf.AttrType, t)
}

// appendTo moves the items out of the store.
func (b *builder) appendTo(items *[]item) {
	s := &b.m.decls
	*items, s.items = append(*items, s.items[b.start:]...), s.items[:b.start]
}

// intern closes the decl and returns it, or the equal one made before.
func (b *builder) intern(owner Entity, sh shape) Type {
	m, s := b.m, &b.m.decls
	b.close()
	ownerID := b.ownerOf(owner)
	if uint64(len(s.items)) > math.MaxUint32 {
		b.failf(ErrLimit, "the types are too large for 32-bit DWARF")
	}
	if !m.usable() {
		s.items = s.items[:b.start]
		return Type{}
	}
	items := s.items[b.start:]
	hash := uint64(ownerID)
	for _, it := range items {
		hash = mix(hash, it.value<<20^uint64(it.name)<<4^uint64(it.kind))
	}
	newest := s.byHash[hash]
	for id := newest; id != 0; id = s.records.at(id).sameHash {
		if s.records.at(id).owner == ownerID && slices.Equal(s.itemsOf(id), items) {
			s.items = s.items[:b.start]
			return Type{handle{m.stamp, uint32(id)}}
		}
	}
	id, record := s.records.add()
	*record = declRecord{uint32(b.start), uint32(len(s.items)), ownerID, newest, sh}
	s.byHash[hash] = id
	return Type{handle{m.stamp, uint32(id)}}
}

func (b *builder) ownerOf(owner Entity) declID {
	if owner == nil || owner.handle() == (handle{}) || !b.m.owns(b.at, owner.handle(), "owner") {
		return 0
	}
	return declID(owner.handle().id)
}
