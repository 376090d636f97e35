package record

import (
	"debug/dwarf"
	"hash/maphash"
	"math/bits"
	"slices"
)

// DeclID names a type, a namespace or a declaration: a small tree of debugging
// entries that belongs to no code.
type DeclID uint32

// ItemKind says what an [Item] is. For an attribute, that is the class of its value.
type ItemKind uint8

// The kinds of item.
const (
	OpenItem  ItemKind = iota + 1 // starts an entry; its attributes follow, then its children
	CloseItem                     // ends the innermost open entry
	FlagItem
	NumberItem     // a size, count or code
	SignedItem     // a signed constant
	UnsignedItem   // a constant that no reader may sign-extend
	StringItem     // Value indexes Decls.Strings
	ExpressionItem // Value indexes Decls.Strings
	ReferenceItem  // Value is a DeclID
	EntryItem      // Value counts entries from this one to another of the same decl; negative goes back
	FileItem       // Value is a FileID
)

// IsText reports whether an item's Value indexes Decls.Strings.
func (k ItemKind) IsText() bool { return k == StringItem || k == ExpressionItem }

// Item is one step through a tree of entries. A flat list of items makes equal
// trees easy to find. "typedef int n" is:
//
//	{OpenItem, DW_TAG_typedef} {StringItem, DW_AT_name, "n"} {ReferenceItem, DW_AT_type, int} {CloseItem}
type Item struct {
	Kind  ItemKind
	Name  uint16 // the tag of an OpenItem, or else the attribute
	Value uint64
}

// Decl is a type, a namespace or a declaration.
type Decl struct {
	Owner      DeclID // 0 at the top level
	Shape      Shape
	start, end uint32 // in Decls.Items; equal for a forward
	hash       uint32
	// A type is not written if its only use was to be copied with more attributes.
	Copied, Used bool
}

// Decls holds each distinct [Decl] once.
type Decls struct {
	Table[DeclID, Decl]
	Items      []Item
	Strings    []string
	HasForward bool
	slots      []DeclID // an open-addressed hash table, at most half full
}

// firstDecls is how many decls a module starts with room for, if it has any.
const firstDecls = 16

// Reserve makes room for the first decls at once, which spares a small module a dozen allocations.
func (d *Decls) Reserve() {
	if d.Items == nil {
		d.Items, d.Strings = make([]Item, 0, 5*firstDecls), make([]string, 0, firstDecls)
	}
}

// Clone returns decls to which more can be added without changing d.
func (d *Decls) Clone() Decls {
	return Decls{d.Table.Clone(), slices.Clone(d.Items), slices.Clone(d.Strings), d.HasForward, slices.Clone(d.slots)}
}

func (d *Decls) reset() {
	d.ResetFor(firstDecls)
	d.Items = d.Items[:0]
	d.Strings = d.Strings[:0]
	d.HasForward = false
	clear(d.slots)
}

// Use returns the decl of a handle that something is about to refer to.
func (d *Decls) Use(handle uint32) DeclID {
	d.At(DeclID(handle)).Used = true
	return DeclID(handle)
}

// ItemsOf returns the entries of a decl.
func (d *Decls) ItemsOf(id DeclID) []Item {
	decl := d.At(id)
	return d.Items[decl.start:decl.end]
}

// NameOf returns the name of a decl, for a message.
func (d *Decls) NameOf(id DeclID) string {
	if items := d.ItemsOf(id); len(items) > 1 && items[1].Kind == StringItem {
		return d.Strings[items[1].Value]
	}
	return "(unnamed)"
}

// AddString returns the Value of an item that holds s.
func (d *Decls) AddString(s string) uint64 {
	d.Strings = append(d.Strings, s)
	return uint64(len(d.Strings) - 1)
}

// Intern makes a decl of the items from firstItem on. If there is an equal one
// already it returns that, and drops those items and the strings from firstString on.
func (d *Decls) Intern(firstItem, firstString int, owner DeclID, shape Shape) DeclID {
	items := d.Items[firstItem:]
	hash := d.hash(owner, items)
	d.makeRoom()
	slot := d.slotFor(hash, owner, items)
	if *slot != 0 {
		d.Items, d.Strings = d.Items[:firstItem], d.Strings[:firstString]
		return *slot
	}
	id, decl := d.Add(nil)
	*decl = Decl{Owner: owner, Shape: shape, start: uint32(firstItem), end: uint32(len(d.Items)), hash: hash}
	*slot = id
	return id
}

// hashSeed differs from run to run, which changes no output.
var hashSeed = maphash.MakeSeed()

func (d *Decls) hash(owner DeclID, items []Item) uint32 {
	hash := uint64(owner)
	for _, item := range items {
		if item.Kind.IsText() {
			item.Value = maphash.String(hashSeed, d.Strings[item.Value])
		}
		hash = Mix(hash, item.Value<<20^uint64(item.Name)<<4^uint64(item.Kind))
	}
	return uint32(hash >> 32)
}

// Mix folds v into a hash, whose upper bits are the better ones.
func Mix(hash, v uint64) uint64 {
	hash = (hash ^ v) * 0x9e3779b97f4a7c15
	return hash ^ hash>>29
}

func (d *Decls) sameItem(a, b Item) bool {
	return a == b || a.Kind.IsText() && a.Kind == b.Kind && a.Name == b.Name && d.Strings[a.Value] == d.Strings[b.Value]
}

// slotFor returns the slot that holds the decl with these contents, or the empty one where it belongs.
func (d *Decls) slotFor(hash uint32, owner DeclID, items []Item) *DeclID {
	for i := hash; ; i++ {
		slot := &d.slots[i&uint32(len(d.slots)-1)]
		if *slot == 0 {
			return slot
		}
		if decl := d.At(*slot); decl.hash == hash && decl.Owner == owner && slices.EqualFunc(d.ItemsOf(*slot), items, d.sameItem) {
			return slot
		}
	}
}

func (d *Decls) makeRoom() {
	const minSlots = 64
	if len(d.slots) > 2*int(d.Last()) {
		return
	}
	old := d.slots
	d.slots = make([]DeclID, max(minSlots, 4<<bits.Len32(uint32(d.Last()))))
	for _, id := range old {
		if id != 0 {
			*d.slotFor(d.At(id).hash, 0, nil) = id
		}
	}
}

// EachPart visits the types whose values lie within a value of the given one.
func (d *Decls) EachPart(id DeclID, visit func(DeclID)) {
	if element := d.At(id).Shape.Element; element != 0 {
		visit(element)
	}
	var typ DeclID
	for _, item := range d.ItemsOf(id) {
		switch name := dwarf.Attr(item.Name); {
		case item.Kind == EntryItem:
			typ = 0 // its parts are among these items
		case item.Kind == ReferenceItem:
			typ = DeclID(item.Value)
		case item.Kind == NumberItem && (name == dwarf.AttrDataMemberLoc || name == dwarf.AttrDataBitOffset):
			visit(typ)
		}
	}
}
