package model

import (
	"cmp"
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

func demangleWith(name string, options ...demangle.Option) string {
	if len(name) > maxMangledBytes {
		return name
	}
	plain := demangle.Filter(name, append(options, demangle.MaxLength(maxDemangledBits))...)
	if len(plain) >= 1<<maxDemangledBits {
		return name
	}
	return plain
}

// Demangled returns the full name of a frame's function, such as "ns::f(int)".
func (p *Program) Demangled(f Frame) string {
	if f.Scope == nil || f.Scope.Frame.Name == "" {
		return Demangle(f.Name)
	}
	return p.QualifiedName(f.Scope.Frame)
}

// QualifiedName returns the full name of a function or an inlined call: its
// linkage name demangled, or else its name after those of the namespaces and
// types around its declaration.
func (p *Program) QualifiedName(s *Scope) string {
	if plain := Demangle(s.LinkageName); plain != s.LinkageName || s.Name == "" {
		return plain
	}
	name := Demangle(s.Name) // nvcc gives some functions their mangled name
	u, index := p.FindEntry(s.declaration)
	if u == nil || name != s.Name {
		return name
	}
	for index = int(u.Entries[index].Parent); index > 0; index = int(u.Entries[index].Parent) {
		outer := u.Entries[index]
		if unnamed, qualifies := unnamedQualifiers[outer.Tag]; qualifies {
			e, _ := p.Entry(outer.Offset)
			if qualifier := cmp.Or(value[string](lineage{{e, u}}, dwarf.AttrName), unnamed); !strings.HasPrefix(name, qualifier+"::") {
				name = qualifier + "::" + name
			}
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
