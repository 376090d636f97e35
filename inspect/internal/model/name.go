package model

import (
	"debug/dwarf"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// A mangled name may refer to its own parts, so a short one can stand for an
// enormous one. Names past either limit are left as they are.
const (
	maxMangledBytes  = 1 << 14
	maxDemangledBits = 16 // of the length
)

// Demangle spells a C++ or Rust linkage name as its source does, with the types
// of its parameters. It returns any other name as it is.
func Demangle(name string) string { return demangleWith(name) }

// mayBeMangled goes by how C++, Rust and ptxas start their names.
func mayBeMangled(name string) bool {
	return strings.HasPrefix(name, "_Z") || strings.HasPrefix(name, "_R") || strings.HasPrefix(name, "$") || strings.HasPrefix(name, "__nv_static_")
}

func demangleWith(name string, options ...demangle.Option) string {
	if !mayBeMangled(name) || len(name) > maxMangledBytes {
		return name
	}
	// ptxas names a kernel's own copy of a function "$kernel$function", and with -rdc "function$1".
	mangled := name
	if unnumbered, found := strings.CutSuffix(strings.TrimRight(name, "0123456789"), "$"); found {
		mangled = unnumbered
	}
	if strings.HasPrefix(mangled, "$") {
		mangled = mangled[strings.LastIndexByte(mangled, '$')+1:]
	}
	// With -rdc, nvcc puts its file's id before the name of a function that is local to the file.
	if _, own, found := strings.Cut(mangled, "__Z"); found && strings.HasPrefix(mangled, "__nv_static_") {
		mangled = "_Z" + own
	}
	plain := demangle.Filter(mangled, append(options, demangle.MaxLength(maxDemangledBits))...)
	if plain == "" || len(plain) >= 1<<maxDemangledBits {
		return name
	}
	return plain
}

// frameName is what a frame's full name depends on.
type frameName struct {
	declaration   dwarf.Offset
	name, linkage string
	signature     bool // the parameters and the result are wanted
}

// Demangled returns the full name of a frame's function, such as "ns::f(int)".
func (p *Program) Demangled(f Frame) string { return p.fullName(nameOf(f, true)) }

// Qualified is Demangled without the parameters and the result, such as "ns::f".
func (p *Program) Qualified(f Frame) string { return p.fullName(nameOf(f, false)) }

func nameOf(f Frame, signature bool) frameName {
	key := frameName{name: f.Name, linkage: f.LinkageName, signature: signature}
	if f.Scope != nil && f.Scope.Frame.Name != "" && !f.Scope.Frame.Unit.IsC {
		key.declaration = f.Scope.Frame.declaration
	}
	return key
}

func (p *Program) fullName(n frameName) string {
	if n.declaration == 0 && n.linkage == "" && !mayBeMangled(n.name) {
		return n.name
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	name, known := p.demangled[n]
	if known {
		return name
	}
	var options []demangle.Option
	if !n.signature {
		options = append(options, demangle.NoParams)
	}
	name = demangleWith(n.linkage, options...)
	if name == n.linkage && n.name != "" {
		// nvcc gives some functions their mangled name as their name.
		name = demangleWith(n.name, options...)
		if name == n.name {
			name = p.qualify(name, n.declaration)
		}
	}
	p.demangled[n] = name
	return name
}

func (p *Program) qualify(name string, declaration dwarf.Offset) string {
	u, entries, index := p.findDeclaration(declaration)
	if u == nil {
		return name
	}
	for index = int(entries[index].Parent); index > 0 && len(name) < maxMangledBytes; index = int(entries[index].Parent) {
		outer := entries[index]
		qualifier, qualifies := unnamedQualifiers[outer.Tag]
		for f := range u.Fields(outer) {
			if text, _ := u.Text(outer, &f); f.Attr == dwarf.AttrName && len(text) > 0 {
				qualifier = string(text)
			}
		}
		if qualifies {
			name = qualifier + "::" + name
		}
	}
	return name
}

// unnamedQualifiers has the entries that qualify the names within them, and
// what stands for one that has no name.
var unnamedQualifiers = map[dwarf.Tag]string{
	dwarf.TagNamespace:  "(anonymous namespace)",
	dwarf.TagModule:     "(anonymous module)",
	dwarf.TagClassType:  "(anonymous class)",
	dwarf.TagStructType: "(anonymous struct)",
	dwarf.TagUnionType:  "(anonymous union)",
}
