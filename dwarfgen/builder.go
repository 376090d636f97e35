package dwarfgen

import (
	"debug/dwarf"
	"math"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
)

// builder checks and records the entries of a type, namespace or declaration, or
// the extra ones of a scope or variable. A module builds one at a time.
type builder struct {
	m  *Module
	at site
	// Where its items and their strings start in the module's.
	firstItem, firstString int
	name                   string // of the decl, for errors
	entries                uint64 // opened so far, which is the number of the next
}

func (m *Module) buildItems(at site) *builder {
	m.recorded.Decls.Reserve()
	m.builder = builder{m: m, at: at, firstItem: len(m.recorded.Decls.Items), firstString: len(m.recorded.Decls.Strings)}
	return &m.builder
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

func (b *builder) add(kind record.ItemKind, name dwarf.Attr, value uint64) {
	b.m.recorded.Decls.Items = append(b.m.recorded.Decls.Items, record.Item{Kind: kind, Name: uint16(name), Value: value})
}

func (b *builder) open(tag dwarf.Tag, name string, pos Pos) {
	b.add(record.OpenItem, dwarf.Attr(tag), 0)
	b.entries++
	b.text(dwarf.AttrName, name)
	if p := pos.position(); p.File != 0 && b.m.checkPos(b.at, pos) {
		b.add(record.FileItem, dwarf.AttrDeclFile, uint64(p.File))
		if p.Line != 0 {
			b.add(record.UnsignedItem, dwarf.AttrDeclLine, uint64(p.Line))
		}
	}
}

func (b *builder) close() { b.add(record.CloseItem, 0, 0) }

func (b *builder) text(name dwarf.Attr, s string) {
	if s != "" && b.m.checkText(b.at, "name", s) {
		b.add(record.StringItem, name, b.m.recorded.Decls.AddString(s))
	}
}

func (b *builder) expression(name dwarf.Attr, code []byte) {
	b.add(record.ExpressionItem, name, b.m.recorded.Decls.AddString(string(code)))
}

func (b *builder) flag(name dwarf.Attr, present bool) {
	if present {
		b.add(record.FlagItem, name, 0)
	}
}

// size adds a number that must not be negative.
func (b *builder) size(name dwarf.Attr, what string, n int) {
	if n < 0 || int64(n) > record.MaxSize {
		b.failf(ErrInvalid, "%s %d: want 0 to %d", what, n, int64(record.MaxSize))
	}
	b.add(record.NumberItem, name, uint64(n))
}

func (b *builder) reference(name dwarf.Attr, id record.DeclID) {
	if id != 0 {
		b.add(record.ReferenceItem, name, uint64(id))
	}
}

// entry refers to an entry of the same decl, by its number.
func (b *builder) entry(name dwarf.Attr, number uint64) {
	b.add(record.EntryItem, name, number-(b.entries-1))
}

func (b *builder) typeOrVoid(name dwarf.Attr, t Type) record.DeclID {
	id := b.m.typeOrVoid(b.at, t)
	b.reference(name, id)
	return id
}

// requiredType adds DW_AT_type, which must not be void.
func (b *builder) requiredType(what string, t Type) record.DeclID {
	if t == (Type{}) {
		b.failf(ErrInvalid, "%s has no type", what)
	}
	return b.typeOrVoid(dwarf.AttrType, t)
}

// appendTo moves the items to those of an extra.
func (b *builder) appendTo(items *[]record.Item) {
	decls := &b.m.recorded.Decls
	*items = append(*items, decls.Items[b.firstItem:]...)
	decls.Items = decls.Items[:b.firstItem]
}

// intern closes the decl and returns it, or the equal one made before.
func (b *builder) intern(owner Entity, shape record.Shape) Type {
	m, decls := b.m, &b.m.recorded.Decls
	b.close()
	ownerID := b.ownerOf(owner)
	if uint64(len(decls.Items)) > math.MaxUint32 {
		b.failf(ErrLimit, "the types are too large for 32-bit DWARF")
	}
	if !m.usable() {
		decls.Items = decls.Items[:b.firstItem]
		return Type{}
	}
	return Type{handle{m.stamp, uint32(decls.Intern(b.firstItem, b.firstString, ownerID, shape))}}
}

func (b *builder) ownerOf(owner Entity) record.DeclID {
	if owner == nil || owner.handle() == (handle{}) || !b.m.owns(b.at, owner.handle(), "owner") {
		return 0
	}
	return b.m.recorded.Decls.Use(owner.handle().id)
}
