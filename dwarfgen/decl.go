package dwarfgen

import (
	"debug/dwarf"
	"hash/maphash"
	"math"
	"math/bits"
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
	hash       uint32
	shape      shape
}

type declStore struct {
	records    table[declID, declRecord]
	items      []item
	slots      []declID // an open hash table of the records, at most half full
	texts      []string
	hasForward bool
}

func (s *declStore) reset() {
	s.records.reset()
	s.items, s.texts, s.hasForward = s.items[:0], s.texts[:0], false
	clear(s.slots)
}

func (s *declStore) itemsOf(id declID) []item {
	record := s.records.at(id)
	return s.items[record.start:record.end]
}

func (s *declStore) addText(text string) uint64 {
	s.texts = append(s.texts, text)
	return uint64(len(s.texts) - 1)
}

// hashSeed differs from run to run, which changes no output.
var hashSeed = maphash.MakeSeed()

func hashText(text string) uint64 {
	if len(text) > 5 {
		return maphash.String(hashSeed, text)
	}
	var packed uint64 // short enough to survive the shift in hash
	for i := range len(text) {
		packed = packed<<8 | uint64(text[i])
	}
	return packed
}

func (s *declStore) hash(owner declID, items []item) uint32 {
	hash := uint64(owner)
	for _, it := range items {
		if it.kind == textItem {
			it.value = hashText(s.texts[it.value])
		}
		hash = mix(hash, it.value<<20^uint64(it.name)<<4^uint64(it.kind))
	}
	return uint32(hash >> 32)
}

func (s *declStore) sameItem(a, b item) bool {
	return a == b || a.kind == textItem && b.kind == textItem && a.name == b.name && s.texts[a.value] == s.texts[b.value]
}

// slotFor returns the slot that holds the decl with these contents, or the empty one where it belongs.
func (s *declStore) slotFor(hash uint32, owner declID, items []item) *declID {
	for i := hash; ; i++ {
		slot := &s.slots[i&uint32(len(s.slots)-1)]
		if *slot == 0 {
			return slot
		}
		if r := s.records.at(*slot); r.hash == hash && r.owner == owner && slices.EqualFunc(s.itemsOf(*slot), items, s.sameItem) {
			return slot
		}
	}
}

func (s *declStore) makeRoom() {
	const minSlots = 64
	if len(s.slots) > 2*int(s.records.last) {
		return
	}
	old := s.slots
	s.slots = make([]declID, max(minSlots, 4<<bits.Len32(uint32(s.records.last))))
	for _, id := range old {
		if id != 0 {
			*s.slotFor(s.records.at(id).hash, 0, nil) = id
		}
	}
}

// mix folds v into a hash. Equal hashes are always confirmed by comparing.
func mix(hash, v uint64) uint64 {
	hash = (hash ^ v) * 0x9e3779b97f4a7c15
	return hash ^ hash>>29
}

// builder appends the items of one decl or extra to the store at a time.
type builder struct {
	m         *Module
	at        site
	start     int
	firstText int
	name      string // of the decl, for errors
}

func (m *Module) buildItems(at site) *builder {
	b := &m.builder
	b.m, b.at, b.start, b.firstText, b.name = m, at, len(m.decls.items), len(m.decls.texts), ""
	return b
}

func (m *Module) buildDecl(tag dwarf.Tag, name string, pos Pos) *builder {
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
	if p := pos.position(); p.file != 0 && b.m.checkPos(b.at, pos) {
		b.add(fileItem, dwarf.AttrDeclFile, uint64(p.file))
		if p.line != 0 {
			b.add(unsignedItem, dwarf.AttrDeclLine, uint64(p.line))
		}
	}
}

func (b *builder) close() { b.add(closeItem, 0, 0) }

func (b *builder) text(name dwarf.Attr, s string) {
	if s != "" && b.m.checkText(b.at, "name", s) {
		b.add(textItem, name, b.m.decls.addText(s))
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
	hash := s.hash(ownerID, items)
	s.makeRoom()
	slot := s.slotFor(hash, ownerID, items)
	if *slot != 0 {
		s.items, s.texts = s.items[:b.start], s.texts[:b.firstText]
		return Type{handle{m.stamp, uint32(*slot)}}
	}
	id, record := s.records.add()
	record.start, record.end, record.owner, record.hash = uint32(b.start), uint32(len(s.items)), ownerID, hash
	record.shape, *slot = sh, id
	return Type{handle{m.stamp, uint32(id)}}
}

func (b *builder) ownerOf(owner Entity) declID {
	if owner == nil || owner.handle() == (handle{}) || !b.m.owns(b.at, owner.handle(), "owner") {
		return 0
	}
	return declID(owner.handle().id)
}
