package spirv

import (
	"cmp"
	"fmt"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
)

// scope is a function, block, namespace or composite of the source. The nil
// scope is the top level.
type scope struct {
	in        *instruction
	parent    *scope    // of a block
	function  *function // nil for a namespace or composite
	file      dwarfgen.File
	pos       dwarfgen.Pos
	namespace dwarfgen.Namespace
	depth     int
}

// inProgress marks a scope whose parents are being read.
var inProgress = new(scope)

func (s *scope) isCode() bool { return s != nil && s.function != nil }

type function struct {
	*scope
	name      string
	info      dwarfgen.FunctionInfo
	variables []*variable
	imports   []localImport
	names     map[string]int // how many variables have each
	hasCode   bool
	source    *dwarfgen.Function // once it is inlined, or found to have no code
}

type localImport struct {
	scope *scope
	what  dwarfgen.Entity
	pos   dwarfgen.Pos
}

// call is a DebugInlinedAt. The nil call is code that was not inlined.
type call struct {
	pos       dwarfgen.Pos
	caller    place
	outermost *function
	depth     int
}

// place is a scope within one inlined call. A nil scope is the enclosing function.
type place struct {
	scope *scope
	call  *call
}

func (im *Importer) scopeOperand(in *instruction, i int) *scope {
	return im.scopeOf(im.operandOf(in, i, "a scope", debugUnit, debugSource, opString, debugFunction, debugDeclaration,
		debugBlock, debugDiscriminator, debugComposite, debugEnum, debugModule, debugModuleIntel))
}

func (im *Importer) scopeOf(in *instruction) *scope {
	s, seen := im.scopes[in.id]
	if s == inProgress {
		im.malformed(in, "the scope is its own parent")
		return nil
	}
	if seen || !im.enter(in) {
		return s
	}
	defer im.leave()
	im.scopes[in.id] = inProgress
	switch in.op {
	case debugFunction:
		s = im.addFunction(in, im.text(in, 0), im.position(in, 2)).scope
		s.file = im.fileOf(in, 2)
		im.scopeOperand(in, 5)
	case debugBlock:
		s = im.blockOf(in)
	case debugDiscriminator:
		s = im.scopeOperand(in, 2)
	case debugModule, debugModuleIntel:
		s = im.namespaceOf(in, im.scopeOperand(in, 3), im.text(in, 0))
	case debugComposite:
		s = &scope{in: in, depth: im.scopeOperand(in, 5).below()}
	}
	im.scopes[in.id] = s
	im.checkDepth(in, s.below())
	return s
}

// below returns the depth of a scope inside s.
func (s *scope) below() int {
	if s == nil {
		return 0
	}
	return s.depth + 1
}

func (im *Importer) blockOf(in *instruction) *scope {
	parent := im.scopeOperand(in, 3)
	if im.operand(in, 4) != none {
		return im.namespaceOf(in, parent, im.text(in, 4))
	}
	if !parent.isCode() {
		return parent
	}
	return &scope{in: in, parent: parent, function: parent.function, file: im.fileOf(in, 0), pos: im.position(in, 0), depth: parent.below()}
}

func (im *Importer) namespaceOf(in *instruction, parent *scope, name string) *scope {
	var outer dwarfgen.Namespace
	if parent != nil {
		outer = parent.namespace
	}
	return &scope{in: in, namespace: im.m.Namespace(outer, name), depth: parent.below()}
}

// owner returns the namespace or class that s is. What a function owns goes to
// the top level.
func (im *Importer) owner(s *scope) dwarfgen.Entity {
	switch {
	case s == nil || s.isCode():
		return nil
	case s.in.op == debugComposite:
		return im.typeOf(s.in, storage{}).handle
	}
	return s.namespace
}

func (im *Importer) ownerOperand(in *instruction, i int) dwarfgen.Entity {
	return im.owner(im.scopeOperand(in, i))
}

func (im *Importer) addFunction(in *instruction, name string, pos dwarfgen.Pos) *function {
	f := &function{name: cmp.Or(name, fmt.Sprintf("function_%d", in.id))}
	f.scope = &scope{in: in, function: f, pos: pos}
	im.functions = append(im.functions, f)
	return f
}

// describeFunctions is apart from reading their scopes, because a function's
// types may be declared inside it.
func (im *Importer) describeFunctions() {
	for i := 0; i < len(im.functions) && im.err == nil; i++ {
		f := im.functions[i]
		in := f.in
		if in.op != debugFunction {
			continue
		}
		p := im.prototype(in)
		f.info = dwarfgen.FunctionInfo{
			LinkageName: p.LinkageName, Result: p.Result, Templates: p.Templates,
			Local: p.Local, Artificial: p.Artificial, Prototyped: p.Prototyped,
		}
		at := 9
		if in.dialect == openCL {
			at = 10
		}
		if declared := im.untemplated(im.operand(in, at)); declared.op == debugDeclaration {
			f.info.Declaration = im.declaration(declared)
		} else if p.Owner != nil {
			f.info.Declaration = im.declaration(in)
		}
	}
}

// prototype reads what DebugFunction and DebugFunctionDeclaration share.
func (im *Importer) prototype(in *instruction) dwarfgen.Prototype {
	var sig signature
	if t := im.operand(in, 1); t.op == debugFunctionType {
		sig = im.signature(t)
	} else {
		sig.result = im.typeOperand(in, 1, storage{}).handle
	}
	flags, owner := im.number(in, 7), im.scopeOperand(in, 5)
	if class := im.listedBy[in.id]; class != nil {
		owner = im.scopeOf(class)
	}
	p := dwarfgen.Prototype{
		Name: im.text(in, 0), LinkageName: im.text(in, 6), Pos: im.position(in, 2), Owner: im.owner(owner),
		Result: sig.result, Parameters: sig.parameters, HasThis: sig.hasThis, Templates: im.templateParameters(in),
		Local: flags&flagLocal != 0, Artificial: flags&flagArtificial != 0, Prototyped: flags&flagPrototyped != 0,
	}
	if owner != nil && owner.in.op == debugComposite {
		p.Access = accessOf(flags)
	}
	return p
}

func (im *Importer) declaration(in *instruction) dwarfgen.Declaration {
	d := im.m.Declare(im.prototype(in))
	im.check(in)
	return d
}

// sourceFunction returns f as a function with no code of its own.
func (im *Importer) sourceFunction(f *function) dwarfgen.Function {
	if f.source != nil {
		return *f.source
	}
	source := im.m.Function(f.name, f.pos)
	source.Describe(f.info)
	f.source = &source
	blocks := map[*scope]dwarfgen.Scope{f.scope: source.Scope}
	var block func(*scope) dwarfgen.Scope
	block = func(s *scope) dwarfgen.Scope {
		if _, made := blocks[s]; !made {
			blocks[s] = block(s.parent).Block(s.pos)
		}
		return blocks[s]
	}
	for _, v := range f.variables {
		im.declare(block(v.scope), v)
	}
	for _, i := range f.imports {
		block(i.scope).Import(i.what, i.pos)
	}
	im.check(f.in)
	return source
}

func (im *Importer) callOperand(in *instruction, i int) *call {
	return im.callOf(im.operandOf(in, i, "a DebugInlinedAt", debugInlinedAt))
}

func (im *Importer) callOf(in *instruction) *call {
	c, seen := im.calls[in.id]
	if seen && c == nil {
		im.malformed(in, "the call is inlined into itself")
	}
	if seen || in == none || !im.enter(in) {
		return c
	}
	defer im.leave()
	im.calls[in.id] = nil
	at, column := 1, uint32(0)
	if in.dialect == translator200 {
		at, column = 2, im.number(in, 1)
	}
	c = &call{caller: im.placeOperands(in, at)}
	if s := c.caller.scope; s != nil {
		file := s.file
		// The translator puts code that was included from another file in such a block.
		if block := im.p.peek(in, at); block.op == debugDiscriminator {
			file = cmp.Or(im.fileOf(block, 0), file)
		}
		c.pos, c.outermost, c.depth = im.pos(in, file, im.number(in, 0), column), s.function, s.below()
	}
	if outer := c.caller.call; outer != nil {
		c.outermost, c.depth = outer.outermost, c.depth+outer.depth
	}
	im.calls[in.id] = c
	im.checkDepth(in, c.depth+1)
	return c
}

// placeOperands reads a Scope operand and the InlinedAt after it.
func (im *Importer) placeOperands(in *instruction, i int) place {
	at := place{im.scopeOperand(in, i), im.callOperand(in, i+1)}
	if !at.scope.isCode() {
		return place{}
	}
	return at
}

func (im *Importer) readImport(in *instruction) {
	at := 2
	if len(in.args) > 7 { // the translator's stray operand
		at = 3
	}
	var what dwarfgen.Entity
	switch entity := im.untemplated(im.operand(in, at+1)); {
	case entity.op == debugFunction || entity.op == debugDeclaration:
		what = im.declaration(entity)
	case isDebugType(entity.op):
		if t := im.typeOf(entity, storage{}); t != void {
			what = t.handle
		}
	case entity.op == debugBlock || entity.op == debugModule || entity.op == debugModuleIntel:
		what = im.owner(im.scopeOf(entity))
	}
	if what == nil || im.text(in, 0) != "" {
		im.warnf(in, "an import of a variable, or under another name, is left out")
		return
	}
	pos := im.pos(in, im.fileOf(in, at), im.number(in, at+2), im.number(in, at+3))
	switch into := im.scopeOperand(in, at+4); {
	case into == nil:
		im.m.Import(dwarfgen.Namespace{}, what, pos)
	case into.isCode():
		into.function.imports = append(into.function.imports, localImport{into, what, pos})
	case into.in.op == debugComposite:
		im.warnf(in, "an import into a class is left out")
	default:
		im.m.Import(into.namespace, what, pos)
	}
	im.check(in)
}
