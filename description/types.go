package description

import (
	"slices"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/internal/jsonin"
	"github.com/dwarfgen/dwarfgen/internal/limit"
	"github.com/dwarfgen/dwarfgen/target"
)

const (
	// maxTypeDepth bounds types that hold one another by value, and namespaces.
	maxTypeDepth = 1000
	// deferDepth is where a struct is left for later, so that a long chain of
	// them linked by pointers does not count against maxTypeDepth.
	deferDepth = 200
)

// entity is the state of an entry of "types".
type entity struct {
	started bool
	built   dwarfgen.Entity
	forward dwarfgen.Type // stands in until built is set
}

func (b *builder) addTypes() {
	names := sortedKeys(b.root.Types)
	finite := map[string]bool{}
	for _, name := range names {
		b.checkFinite(name, finite, 0)
	}
	for _, name := range names {
		b.entity(name, b.root.Place, "types")
	}
}

// checkFinite refuses a type that holds itself by value. The map finite is
// true for the types that passed, and false for those that are still being checked.
func (b *builder) checkFinite(name string, finite map[string]bool, depth int) {
	t := b.root.Types[name]
	done, seen := finite[name]
	switch {
	case t == nil || done || b.err != nil:
		return
	case seen:
		b.failf(t.Place, "", "type %q contains itself: only a pointer or a reference can close the loop", name)
		return
	case depth > maxTypeDepth:
		b.failDepth(t)
		return
	}
	finite[name] = false
	if t.isAlias() || t.Kind == "array" || t.Kind == "vector" || t.Kind == "matrix" || t.Kind == "enum" || t.Kind == "dynamic-array" {
		b.checkFinite(t.Of, finite, depth+1)
	}
	for _, base := range t.Bases {
		b.checkFinite(base.Type, finite, depth+1)
	}
	members := slices.Clip(t.Members)
	for i := range t.Variants {
		members = append(members, t.Variants[i].Members...)
	}
	for i := range members {
		if !members[i].Static {
			b.checkFinite(members[i].Type, finite, depth+1)
		}
	}
	finite[name] = true
}

func (b *builder) failDepth(t *typeEntry) {
	b.fail(t.Place, "", limit.Errorf("the nesting of types is over the limit of %d levels", maxTypeDepth))
}

// entity returns the entry of "types" that the value of key names, building it
// on first use. It is nil after an error.
func (b *builder) entity(name string, at jsonin.Place, key string) dwarfgen.Entity {
	t := find(b, b.root.Types, "type", name, at, key)
	if b.err != nil {
		return nil
	}
	e := b.entities[name]
	if e == nil {
		e = new(entity)
		b.entities[name] = e
	}
	switch {
	case e.built != nil:
	case e.started && !t.isType():
		b.failf(t.Place, "owner", "%s %q lies within itself", t.Kind, name)
	case e.started || t.isComposite() && b.depth > deferDepth:
		if e.forward == (dwarfgen.Type{}) {
			e.forward = b.m.Forward()
		}
		return e.forward
	case b.depth > deferDepth+maxTypeDepth:
		b.failDepth(t)
	default:
		e.started = true
		b.depth++
		e.built = b.withAttributes(b.newEntity(t.Name.Or(name), t), t)
		b.depth--
		if built, isType := e.built.(dwarfgen.Type); isType && e.forward != (dwarfgen.Type{}) {
			b.m.Define(e.forward, built)
		}
		b.blame(t.Place, "")
	}
	return e.built
}

func (b *builder) withAttributes(built dwarfgen.Entity, t *typeEntry) dwarfgen.Entity {
	if len(t.Attributes) == 0 {
		return built
	}
	plain, isType := built.(dwarfgen.Type)
	if !isType {
		b.failf(t.Place, "attributes", "a %s takes no attributes", t.Kind)
		return built
	}
	var attributes []dwarfgen.Attribute
	b.blame(t.Place, "")
	b.addAttributes(t.Attributes, func(a dwarfgen.Attribute) { attributes = append(attributes, a) })
	return b.m.WithAttributes(plain, attributes...)
}

// typeOf is entity for a type. No name, or "void" if no type has it, is void.
func (b *builder) typeOf(name string, at jsonin.Place, key string) dwarfgen.Type {
	if name == "" || name == "void" && b.root.Types[name] == nil {
		return dwarfgen.Type{}
	}
	t, isType := b.entity(name, at, key).(dwarfgen.Type)
	if !isType {
		b.failf(at, key, "%q is not a type", name)
	}
	return t
}

// owner is entity for the key "owner". No name gives nil, the top level.
func (b *builder) owner(name string, at jsonin.Place) dwarfgen.Entity {
	if name == "" {
		return nil
	}
	if t := b.root.Types[name]; t != nil && t.Kind != "namespace" && !t.isComposite() {
		b.failf(at, "owner", "%q is not a namespace, struct, class or union", name)
	}
	return b.entity(name, at, "owner")
}

// unalias returns the named type under any aliases, or nil.
func (b *builder) unalias(name string) *typeEntry {
	t := b.root.Types[name]
	for t != nil && t.isAlias() && b.err == nil {
		t = b.root.Types[t.Of]
	}
	return t
}

// isFloat reports whether a value of the named type, or its piece if p is not
// nil, is one floating-point number.
func (b *builder) isFloat(name string, p *piece) bool {
	t := b.unalias(name)
	if p == nil {
		return t != nil && t.Kind == "float"
	}
	offset, size := p.Offset, p.Size
	if p.Has("bits") && p.BitOffset%8 == 0 && p.Bits%8 == 0 {
		offset, size = p.BitOffset/8, p.Bits/8
	}
	for t != nil && t.Kind != "float" && b.err == nil {
		t, offset = b.partAt(t, offset)
	}
	return t != nil && t.Size == size && offset%max(size, 1) == 0
}

// partAt returns the element, member or base of t that holds a byte, or nil,
// and an offset that differs from the byte's place in it by whole elements.
func (b *builder) partAt(t *typeEntry, offset amount) (*typeEntry, amount) {
	switch t.Kind {
	case "array", "vector", "matrix":
		element := b.unalias(t.Of)
		if t.Stride != 0 {
			offset %= t.Stride
		} else if element != nil && element.Size != 0 {
			offset %= element.Size
		}
		return element, offset
	case "struct", "class":
		name, start := "", amount(0)
		for _, base := range t.Bases {
			if start <= base.Offset && base.Offset <= offset {
				name, start = base.Type, base.Offset
			}
		}
		for i := range t.Members {
			if f := &t.Members[i]; f.Offset.Set && !f.Static && start <= f.Offset.Value && f.Offset.Value <= offset {
				name, start = f.Type, f.Offset.Value
			}
		}
		return b.unalias(name), offset - start
	}
	return nil, 0
}

func (b *builder) space(name string, at jsonin.Place) target.Space {
	if name == "" {
		return target.DefaultSpace
	}
	space, err := b.m.Target().ParseSpace(name)
	b.fail(at, "space", err)
	return space
}

// Kinds that differ only in the method that makes them.
var (
	baseTypes = map[typeKind]func(*dwarfgen.Module, string, int) dwarfgen.Type{
		"signed": (*dwarfgen.Module).Signed, "signed-char": (*dwarfgen.Module).SignedChar,
		"unsigned": (*dwarfgen.Module).Unsigned, "unsigned-char": (*dwarfgen.Module).UnsignedChar,
		"bool": (*dwarfgen.Module).Bool, "address": (*dwarfgen.Module).Address,
		"float": (*dwarfgen.Module).Float, "complex": (*dwarfgen.Module).Complex, "utf": (*dwarfgen.Module).UTF,
	}
	pointerTypes = map[typeKind]func(*dwarfgen.Module, dwarfgen.Type, target.Space) dwarfgen.Type{
		"pointer": (*dwarfgen.Module).Pointer, "reference": (*dwarfgen.Module).Reference,
		"rvalue-reference": (*dwarfgen.Module).RvalueReference,
	}
	qualifiedTypes = map[typeKind]func(*dwarfgen.Module, dwarfgen.Type) dwarfgen.Type{
		"const": (*dwarfgen.Module).Const, "volatile": (*dwarfgen.Module).Volatile,
		"restrict": (*dwarfgen.Module).Restrict, "atomic": (*dwarfgen.Module).Atomic,
	}
	compositeTypes = map[typeKind]func(*dwarfgen.Module, dwarfgen.Composite) dwarfgen.Type{
		"struct": (*dwarfgen.Module).Struct, "class": (*dwarfgen.Module).Class, "union": (*dwarfgen.Module).Union,
	}
)

func (b *builder) newEntity(name string, t *typeEntry) dwarfgen.Entity {
	m := b.m
	of, owner, pos := b.typeOf(t.Of, t.Place, "of"), b.owner(t.Owner, t.Place), b.pos(&t.position, noFile)
	switch kind := t.Kind; {
	case baseTypes[kind] != nil && t.Has("bits") == t.Has("size"):
		b.failf(t.Place, "", `kind %q needs the key "size" or the key "bits", not both`, kind)
		return dwarfgen.Type{}
	case kind == "signed" && t.Has("bits"):
		return m.SignedBits(name, t.Bits.int())
	case kind == "unsigned" && t.Has("bits"):
		return m.UnsignedBits(name, t.Bits.int())
	case baseTypes[kind] != nil:
		return baseTypes[kind](m, name, t.Size.int())
	case pointerTypes[kind] != nil:
		return pointerTypes[kind](m, of, b.space(t.Space, t.Place))
	case qualifiedTypes[kind] != nil:
		return qualifiedTypes[kind](m, of)
	case compositeTypes[kind] != nil:
		return compositeTypes[kind](m, b.composite(t, dwarfgen.Composite{Name: name, Pos: pos, Owner: owner}))
	case kind == "variant":
		return b.taggedUnion(t, dwarfgen.TaggedUnion{Name: name, Pos: pos, Owner: owner})
	case kind == "dynamic-array":
		return b.dynamicArray(t, of)
	case kind == "unspecified":
		return m.Unspecified(name)
	case kind == "member-pointer":
		return m.MemberPointer(of, b.typeOf(t.Class, t.Place, "class"))
	case kind == "typedef":
		return m.Typedef(dwarfgen.Typedef{Name: name, Type: of, Pos: pos, Owner: owner})
	case kind == "enum":
		return m.Enum(dwarfgen.Enum{
			Name: name, Type: of, Size: t.Size.int(), Values: t.enumerators(), Pos: pos, Owner: owner,
			Scoped: t.Scoped, DeclaredOnly: t.DeclaredOnly,
		})
	case kind == "function":
		return m.FunctionType(b.typeOf(t.Result, t.Place, "result"), b.parameters(t)...)
	case kind == "namespace":
		parent, isNamespace := owner.(dwarfgen.Namespace)
		if !isNamespace && owner != nil {
			b.failf(t.Place, "owner", "%q is not a namespace", t.Owner)
		}
		return m.Namespace(parent, name)
	case kind == "declaration":
		return m.Declare(dwarfgen.Prototype{
			Name: name, LinkageName: t.LinkageName, Pos: pos, Owner: owner, Result: b.typeOf(t.Result, t.Place, "result"),
			Parameters: b.parameters(t), HasThis: t.HasThis, Access: t.Access.Access, Templates: b.templates(t.Templates),
			Local: t.Local, Artificial: t.Artificial, Prototyped: t.Prototyped,
		})
	}
	return b.array(t, of)
}

func (b *builder) array(t *typeEntry, of dwarfgen.Type) dwarfgen.Type {
	layout := dwarfgen.Layout{
		Stride: t.Stride.int(), BitStride: t.BitStride.int(), Size: t.Size.int(), RowMajor: t.RowMajor,
		LowerBound: t.LowerBound.Value, HasLowerBound: t.LowerBound.Set,
	}
	switch {
	case t.Kind == "matrix":
		return b.m.Matrix(of, t.Columns.int(), t.Rows.int(), layout)
	case t.Kind == "vector":
		return b.m.Vector(of, t.Count.Value.int(), layout)
	case t.Count.Set:
		return b.m.Array(of, t.Count.Value.int(), layout)
	}
	return b.m.Array(of, dwarfgen.UnknownCount, layout)
}

func (b *builder) composite(t *typeEntry, c dwarfgen.Composite) dwarfgen.Composite {
	if !t.DeclaredOnly && !t.Has("size") {
		b.failf(t.Place, "", `a %s needs a "size", unless it is "declared_only"`, t.Kind)
	}
	c.Size, c.LinkageName, c.DeclaredOnly, c.Templates = t.Size.int(), t.LinkageName, t.DeclaredOnly, b.templates(t.Templates)
	for _, base := range t.Bases {
		c.Bases = append(c.Bases, dwarfgen.Base{Type: b.typeOf(base.Type, base.Place, "type"), Offset: base.Offset.int(), Access: base.Access.Access})
	}
	c.Members = b.members(t.Members, b.file(&t.position, noFile), t.Kind != "union")
	return c
}

func (b *builder) members(list []member, file dwarfgen.File, needOffsets bool) []dwarfgen.Member {
	members := make([]dwarfgen.Member, len(list))
	for i := range list {
		f := &list[i]
		if needOffsets && !f.Offset.Set && !f.BitOffset.Set && !f.Static {
			b.failf(f.Place, "", `missing key "offset"`)
		}
		members[i] = b.member(f, file)
	}
	return members
}

func (b *builder) member(f *member, file dwarfgen.File) dwarfgen.Member {
	out := dwarfgen.Member{
		Name: f.Name, Type: b.typeOf(f.Type, f.Place, "type"), Pos: b.pos(&f.position, file),
		Offset: f.Offset.Value.int(), Bits: f.Bits.int(), BitOffset: f.BitOffset.Value.int(),
		Access: f.Access.Access, Static: f.Static, Artificial: f.Artificial,
		HasValue: f.Value.Set, Value: int64(f.Value.Value),
	}
	if f.Value.Set && b.isFloat(f.Type, nil) {
		b.failf(f.Place, "value", "only an integer member can have a value")
	}
	b.addAttributes(f.Attributes, func(a dwarfgen.Attribute) { out = out.WithAttributes(a) })
	return out
}

func (t *typeEntry) enumerators() []dwarfgen.Enumerator {
	values := make([]dwarfgen.Enumerator, len(t.Values))
	for i, v := range t.Values {
		values[i] = dwarfgen.Enumerator{Name: v.Name, Value: int64(v.Value)}
	}
	return values
}

func (b *builder) parameters(t *typeEntry) []dwarfgen.Type {
	var types []dwarfgen.Type
	for _, name := range t.Parameters {
		parameter := b.typeOf(name, t.Place, "parameters")
		if parameter == (dwarfgen.Type{}) {
			b.failf(t.Place, "parameters", "a parameter cannot be void")
		}
		types = append(types, parameter)
	}
	if t.Variadic {
		types = append(types, dwarfgen.Type{})
	}
	return types
}

func (b *builder) templates(list []template) []dwarfgen.TemplateParameter {
	var parameters []dwarfgen.TemplateParameter
	for _, t := range list {
		parameters = append(parameters, dwarfgen.TemplateParameter{
			Name: t.Name, Type: b.typeOf(t.Type, t.Place, "type"), HasValue: t.Value.Set, Value: int64(t.Value.Value),
			Template: t.Template, IsPack: t.Pack != nil, Pack: b.templates(t.Pack),
		})
	}
	return parameters
}
