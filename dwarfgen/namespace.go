package dwarfgen

import (
	"debug/dwarf"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
)

// Namespace is a namespace or module of the source. The zero Namespace is the top level.
type Namespace struct{ h handle }

// Namespace returns the namespace of that name within parent. An empty name is
// an anonymous namespace.
func (m *Module) Namespace(parent Namespace, name string) Namespace {
	b := m.buildDecl(dwarf.TagNamespace, name, Pos{})
	return Namespace{b.intern(parent, record.Shape{Kind: record.NotAType, CanOwn: true}).h}
}

// Import makes an entity, or all that a namespace holds, visible in the
// namespace into, as C++'s using does.
func (m *Module) Import(into Namespace, what Entity, pos Pos) {
	b := m.buildItems(site{})
	b.openImport(what, pos)
	b.intern(into, record.Shape{Kind: record.NotAType})
}

// Import is [Module.Import] within a scope.
func (s Scope) Import(what Entity, pos Pos) {
	if s.ok() {
		b := s.m.buildItems(s.site())
		b.openImport(what, pos)
		b.close()
		b.appendTo(&s.m.extraOf(&s.m.recorded.Scopes.At(s.id()).Extra).Children)
	}
}

func (b *builder) openImport(what Entity, pos Pos) {
	tag := dwarf.TagImportedDeclaration
	if _, isNamespace := what.(Namespace); isNamespace {
		tag = dwarf.TagImportedModule
	}
	b.open(tag, "", pos)
	var h handle
	if what != nil {
		h = what.handle()
	}
	if b.m.owns(b.at, h, "imported entity") {
		b.reference(dwarf.AttrImport, b.m.recorded.Decls.Use(h.id))
	}
}
