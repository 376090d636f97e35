package dwarfgen

import (
	"debug/dwarf"

	"github.com/dwarfgen/dwarfgen/linetable"
)

// Function is a function of the source. Its Scope is its body.
type Function struct{ Scope }

type functionID uint32

type functionRecord struct {
	name     string
	symbol   string // the name that it was made with
	scope    scopeID
	kernel   kernelID // whose code holds it; 0 for a source function
	next     functionID
	isKernel bool
	inlined  bool

	linkageName string
	result      declID
	declaration declID
	local       bool
	artificial  bool
	prototyped  bool
	described   bool

	frameBase place
	usesFrame bool
	seenIn    uint32 // the last encoder round that met a row of it
	rules     []placedRule
	virtual   *virtualFunction
}

// Function returns a new function that has no code of its own, to be inlined
// with [Scope.Inline]. Variables declared in its calls are gathered under it, so
// a variable that one call lacks reads there as optimised out. Variables and
// blocks declared in the function itself count in the same way, and have no
// location; a call's variable is taken for the same one if its name, type,
// position and parameter number agree.
func (m *Module) Function(name string, pos Pos) Function {
	if !m.checkName(site{}, "function name", name) || !m.checkPos(site{}, pos) {
		return Function{Scope{m: m}}
	}
	return m.addFunction(name, pos, 0)
}

func (m *Module) addFunction(name string, pos Pos, kernel kernelID) Function {
	id, f := m.functions.add()
	scope, record := m.scopes.add()
	f.name, f.symbol, f.scope, f.kernel = name, name, scope, kernel
	record.function, record.pos = id, pos.position()
	m.lineScopes = append(m.lineScopes, linetable.Scope{Instance: linetable.ScopeID(scope)})
	if kernel != 0 {
		if previous := m.kernels.at(kernel).functions.push(id); previous != 0 {
			m.functions.at(previous).next = id
		}
	}
	return Function{Scope{m, handle{m.stamp, uint32(scope)}}}
}

// FunctionInfo is what a function may have beside a name and a position.
type FunctionInfo struct {
	// SourceName is the name that a debugger shows, where that is not the one
	// the function was made with: a kernel is made with its symbol's name.
	SourceName  string
	LinkageName string
	Result      Type   // zero means none
	Owner       Entity // a namespace or class; nil means the top level
	// Declaration is the member or forward declaration that this defines. It
	// stands in place of Owner.
	Declaration Declaration
	Templates   []TemplateParameter
	Local       bool // not visible outside its file, like a static function
	Artificial  bool // made by the compiler
	Prototyped  bool // declared with its parameter types, in C
}

// Describe adds to what is known of the function. It may be called once.
func (f Function) Describe(info FunctionInfo) {
	if !f.ok() {
		return
	}
	m, at := f.m, f.site()
	record := m.functionOf(f.id())
	if record.described {
		m.failf(at, ErrConflict, "the function is described twice")
	}
	if !m.checkText(at, "source name", info.SourceName) || !m.checkText(at, "linkage name", info.LinkageName) {
		return
	}
	if info.SourceName != "" {
		record.name = info.SourceName
	}
	record.described, record.linkageName, record.result = true, info.LinkageName, m.typeOrVoid(at, info.Result)
	record.local, record.artificial, record.prototyped = info.Local, info.Artificial, info.Prototyped
	switch {
	case info.Declaration != Declaration{}:
		if m.owns(at, info.Declaration.h, "declaration") {
			record.declaration = declID(info.Declaration.h.id)
		}
	case info.Owner != nil:
		pos := m.scopes.at(f.id()).pos.in(m.stamp)
		record.declaration = declID(m.Declare(Prototype{
			Name: record.name, LinkageName: info.LinkageName, Pos: pos, Owner: info.Owner, Result: info.Result, Local: info.Local,
		}).h.id)
	}
	if len(info.Templates) > 0 {
		b := m.buildItems(at)
		b.templates(info.Templates)
		b.appendTo(&m.extraOf(&m.scopes.at(f.id()).extra).children)
	}
}

// Prototype declares a function without defining it.
type Prototype struct {
	Name        string
	LinkageName string
	Pos         Pos
	Owner       Entity // the class of a method, or a namespace; nil means the top level
	Result      Type   // zero means none
	Parameters  []Type
	HasThis     bool // the first parameter is the object's address
	Access      Access
	Templates   []TemplateParameter
	Local       bool
	Artificial  bool
	Prototyped  bool
}

// Declaration is a function that has been declared.
type Declaration struct{ h handle }

// Declare declares a function, such as a method of a class.
func (m *Module) Declare(p Prototype) Declaration {
	b := m.buildDecl(dwarf.TagSubprogram, p.Name, p.Pos)
	b.text(dwarf.AttrLinkageName, p.LinkageName)
	b.typeOrVoid(dwarf.AttrType, p.Result)
	b.access(p.Access)
	b.flag(dwarf.AttrDeclaration, true)
	b.flag(dwarf.AttrExternal, !p.Local)
	b.flag(dwarf.AttrArtificial, p.Artificial)
	b.flag(dwarf.AttrPrototyped, p.Prototyped)
	b.templates(p.Templates)
	b.parameters(p.Parameters, p.HasThis)
	return Declaration{b.intern(p.Owner, shape{kind: notAType}).h}
}
