package dwarfgen

import (
	"debug/dwarf"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
)

// Function is a function of the source. Its Scope is its body.
type Function struct{ Scope }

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

func (m *Module) addFunction(name string, pos Pos, kernel record.KernelID) Function {
	var routines *record.List[record.FunctionID]
	if kernel != 0 {
		routines = &m.recorded.Kernels.At(kernel).Routines
	}
	id, f := m.recorded.Functions.Add(routines)
	scope, body := m.recorded.Scopes.Add(nil)
	*f = record.Function{Name: name, Symbol: name, Scope: scope, Kernel: kernel}
	*body = record.Scope{Kind: record.Subprogram, Function: id, Pos: pos.position()}
	return Function{Scope{m, handle{m.stamp, uint32(scope)}}}
}

// FunctionInfo is what a function may have beside a name and a position.
type FunctionInfo struct {
	// SourceName is the name that a debugger shows, where that is not the one
	// the function was made with: a kernel is made with its symbol's name.
	SourceName string
	// LinkageName is the mangled name. gdb shows it, demangled if it can, in place of the name.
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
	function := m.recorded.FunctionOf(f.id())
	if function.Described {
		m.failf(at, ErrConflict, "the function is described twice")
	}
	if !m.checkText(at, "source name", info.SourceName) || !m.checkText(at, "linkage name", info.LinkageName) {
		return
	}
	if info.SourceName != "" {
		function.Name = info.SourceName
	}
	function.Described = true
	function.LinkageName = m.linkageName(function, info.LinkageName)
	function.Result = m.typeOrVoid(at, info.Result)
	function.Local, function.Artificial, function.Prototyped = info.Local, info.Artificial, info.Prototyped
	switch {
	case info.Declaration != Declaration{}:
		if m.owns(at, info.Declaration.h, "declaration") {
			function.Declaration = record.DeclID(info.Declaration.h.id)
		}
	case info.Owner != nil:
		pos := m.posOf(m.recorded.Scopes.At(f.id()).Pos)
		function.Declaration = record.DeclID(m.Declare(Prototype{
			Name: function.Name, LinkageName: function.LinkageName, Pos: pos, Owner: info.Owner, Result: info.Result, Local: info.Local,
		}).h.id)
	}
	if len(info.Templates) > 0 {
		b := m.buildItems(at)
		b.templates(info.Templates)
		b.appendTo(&m.extraOf(&m.recorded.Scopes.At(f.id()).Extra).Children)
	}
}

// linkageName returns a function's DW_AT_linkage_name. The symbol of a routine that has
// a source name is one only if gdb demangles it, since gdb would show it as it is.
func (m *Module) linkageName(f *record.Function, given string) string {
	if f.Kernel == 0 || f.Name == f.Symbol || given != "" && given != f.Symbol {
		return given
	}
	isMangled := strings.HasPrefix(f.Symbol, "_Z") || strings.HasPrefix(f.Symbol, "_R")
	if isMangled && (given != "" || Language(m.recorded.Language).isMangled()) {
		return f.Symbol
	}
	return ""
}

// isMangled reports whether l is Rust, or a version of C++, Objective-C++ or HIP.
func (l Language) isMangled() bool {
	return slices.Contains([]Language{Rust, 0x04, 0x11, 0x19, 0x1a, CPlusPlus, 0x2a, 0x2b, 0x30, 0x3a}, l)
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
	return Declaration{b.intern(p.Owner, record.Shape{Kind: record.NotAType}).h}
}
