package description

import (
	"cmp"
	"debug/dwarf"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/internal/jsonin"
	"github.com/dwarfgen/dwarfgen/internal/limit"
)

// declaredFunction is a function, and the file that its positions default to.
type declaredFunction struct {
	dwarfgen.Function
	file dwarfgen.File
}

// callee tells apart the inlined functions that are not in "source_functions".
type callee struct {
	name string
	file dwarfgen.File
	line uint32
}

// openScope is a scope, and the file that its positions default to.
type openScope struct {
	dwarfgen.Scope
	file dwarfgen.File
}

// body holds the scopes of one function.
type body struct {
	*builder
	entries map[string]*scope
	top     openScope
	scopes  map[string]openScope // the zero value while a scope waits for its parent
}

func (b *builder) addSourceFunctions() {
	for _, key := range sortedKeys(b.root.SourceFunctions) {
		f := b.root.SourceFunctions[key]
		declared := declaredFunction{b.m.Function(cmp.Or(f.Name, key), b.pos(&f.position, noFile)), b.file(&f.position, noFile)}
		b.fillFunction(&f.function, declared)
		b.sources[key] = declared
	}
}

// fillFunction records all that a function has apart from code.
func (b *builder) fillFunction(f *function, declared declaredFunction) *body {
	info := dwarfgen.FunctionInfo{
		SourceName: f.SourceName, LinkageName: f.LinkageName, Result: b.typeOf(f.Result, f.Place, "result"),
		Owner: b.owner(f.Owner, f.Place), Templates: b.templates(f.Templates),
		Local: f.Local, Artificial: f.Artificial, Prototyped: f.Prototyped,
	}
	if f.Declaration != "" {
		var ok bool
		info.Declaration, ok = b.entity(f.Declaration, f.Place, "declaration").(dwarfgen.Declaration)
		if !ok {
			b.failf(f.Place, "declaration", "%q is not a declaration", f.Declaration)
		} else if f.Owner != "" {
			b.failf(f.Place, "owner", "a function takes its owner from its declaration")
		}
	}
	declared.Describe(info)
	b.blame(f.Place, "")
	return b.fillBody(f, openScope{declared.Scope, declared.file})
}

func (b *builder) fillBody(f *function, top openScope) *body {
	in := &body{builder: b, entries: f.Scopes, top: top, scopes: map[string]openScope{}}
	b.addExtras(&f.extras, in.top)
	for _, name := range sortedKeys(f.Scopes) {
		in.open(name, f.Place, 0)
	}
	for i := range f.Variables {
		in.addLocal(&f.Variables[i])
	}
	return in
}

// scope returns the scope that the key "scope" names.
func (in *body) scope(name string, at jsonin.Place) openScope {
	if name == "" {
		return in.top
	}
	s, known := in.scopes[name]
	if !known {
		find(in.builder, in.entries, "scope", name, at, "scope")
		return in.top // a call on a zero scope would make other goroutines' modules warn
	}
	return s
}

// open makes a scope, after its parents. Child is the scope that needs it.
func (in *body) open(name string, child jsonin.Place, depth int) openScope {
	const maxScopeDepth = 1000
	entry := find(in.builder, in.entries, "scope", name, child, "parent")
	s, seen := in.scopes[name]
	switch {
	case name == "":
		in.failf(child, "scopes", "a scope's key is empty")
	case seen && s == openScope{}:
		in.failf(child, "parent", "scope %q lies within itself", name)
	case depth > maxScopeDepth:
		in.fail(child, "parent", limit.Errorf("the nesting of scopes is over the limit of %d levels", maxScopeDepth))
	}
	if in.err != nil {
		return in.top
	}
	if seen {
		return s
	}
	in.scopes[name] = s
	parent := in.top
	if entry.Parent != "" {
		parent = in.open(entry.Parent, entry.Place, depth+1)
	}
	if entry.Inlined == "" {
		s = openScope{parent.Block(in.pos(&entry.position, parent.file)), in.file(&entry.position, parent.file)}
	} else {
		f := in.callee(entry, parent.file)
		s = openScope{parent.Inline(f.Function, in.pos(entry.Call, parent.file)), f.file}
	}
	in.blame(entry.Place, "")
	in.addExtras(&entry.extras, s)
	in.scopes[name] = s
	return s
}

// callee returns the function that a scope inlines.
func (b *builder) callee(s *scope, inherited dwarfgen.File) declaredFunction {
	if f, ok := b.sources[s.Inlined]; ok {
		if s.File != 0 || s.Line.Set {
			b.failf(s.Place, "inlined", `%q takes its file and line from "source_functions"`, s.Inlined)
		}
		return f
	}
	key := callee{s.Inlined, b.file(&s.position, inherited), s.Line.Value}
	f, known := b.callees[key]
	if !known {
		f = b.m.Function(s.Inlined, b.pos(&s.position, inherited))
		b.callees[key] = f
	}
	return declaredFunction{f, key.file}
}

func (b *builder) addExtras(e *extras, s openScope) {
	for _, i := range e.Imports {
		s.Import(b.entity(i.Entity, i.Place, "entity"), b.pos(&i.position, s.file))
		b.blame(i.Place, "")
	}
	b.addAttributes(e.Attributes, s.AddAttribute)
}

func (b *builder) addAttributes(list []attribute, add func(dwarfgen.Attribute)) {
	for _, a := range list {
		switch code := dwarf.Attr(a.Code); attributeForms.keyOf(a.Given) {
		case "number":
			add(dwarfgen.NumberAttribute(code, a.Number))
		case "string":
			add(dwarfgen.StringAttribute(code, a.String))
		case "expression":
			add(dwarfgen.ExpressionAttribute(code, a.Expression))
		default:
			add(dwarfgen.FlagAttribute(code))
		}
		b.blame(a.Place, "")
	}
}
