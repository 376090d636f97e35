package lookup

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/internal/cxxname"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// copies is the code that has one name.
type copies struct {
	functions []ranges.Range
	inlined   []uint64 // where each call is entered
}

type functionIndex map[string]copies

func (x functionIndex) addFunction(r ranges.Range, names ...string) {
	for _, name := range slices.Compact(names) {
		if c := x[name]; name != "" {
			x[name] = copies{append(c.functions, r), c.inlined}
		}
	}
}

func (x functionIndex) addCall(pc uint64, names ...string) {
	for _, name := range slices.Compact(names) {
		if c := x[name]; name != "" {
			x[name] = copies{c.functions, append(c.inlined, pc)}
		}
	}
}

// distinct keeps one of the ranges that start at one place, as a function's symbol and its entry do.
func distinct(code []ranges.Range) []ranges.Range {
	sorted := slices.SortedStableFunc(slices.Values(code), func(a, b ranges.Range) int { return cmp.Compare(a.Low, b.Low) })
	return slices.CompactFunc(sorted, func(a, b ranges.Range) bool { return a.Low == b.Low })
}

// indexSymbols lets a kernel's name hide a symbol's.
func indexSymbols(p *model.Program) functionIndex {
	symbols, kernels := make(functionIndex, len(p.Image.Functions)), make(functionIndex, len(p.Kernels))
	for _, s := range p.Image.Functions {
		symbols.addFunction(ranges.Range{Low: s.PC, High: s.End()}, s.Name)
	}
	for _, k := range p.Kernels {
		kernels.addFunction(k.Range, k.Name)
	}
	maps.Copy(symbols, kernels)
	return symbols
}

// addDescribed adds the DWARF's functions and inlined calls, under the names that namesOf gives.
func (x functionIndex) addDescribed(p *model.Program, namesOf func(model.Frame) []string) {
	for _, s := range p.Functions {
		pc, ok := s.EntryPC()
		if !ok {
			continue
		}
		r := s.Code.Bounds()
		// Offsets count from the entry, not from a part that was moved far from it.
		if symbol := p.SymbolAt(pc); len(s.Code) > 1 && symbol != nil && symbol.PC == pc {
			r = ranges.Range{Low: pc, High: symbol.End()}
		}
		x.addFunction(r, namesOf(model.Frame{Name: s.Name, LinkageName: s.LinkageName, Scope: s})...)
	}
	for frame, pc := range p.InlinedCalls() {
		x.addCall(pc, namesOf(frame)...)
	}
}

// indexDescribed has names as the DWARF spells them.
func indexDescribed(p *model.Program) functionIndex {
	x := functionIndex{}
	x.addDescribed(p, func(f model.Frame) []string { return []string{f.Name, f.LinkageName} })
	return x
}

// indexSpelled has names as people spell them, without spaces: "void ns::f<int>(int)",
// "ns::f<int>", "ns::f", "f<int>" and "f". It comes late since demangling takes long.
func indexSpelled(p *model.Program) functionIndex {
	return indexUnder(p, func(f model.Frame) []string {
		qualified := unspaced(p.Qualified(f))
		plain := withoutArguments(qualified)
		return []string{unspaced(p.Demangled(f)), qualified, plain, unqualified(qualified), unqualified(plain)}
	})
}

// indexRespelled finds names as other demanglers spell them, such as compute-sanitizer's.
func indexRespelled(p *model.Program) functionIndex {
	return indexUnder(p, func(f model.Frame) []string {
		keys := cxxname.KeysOf(p.Demangled(f))
		return []string{keys.Signature, keys.Instance}
	})
}

// indexUnder has symbols, functions and inlined calls under the names that namesOf gives.
func indexUnder(p *model.Program, namesOf func(model.Frame) []string) functionIndex {
	x := functionIndex{}
	for name, c := range indexSymbols(p) {
		for _, r := range c.functions {
			x.addFunction(r, namesOf(model.Frame{Name: name})...)
		}
	}
	x.addDescribed(p, namesOf)
	return x
}

func unspaced(name string) string { return strings.ReplaceAll(name, " ", "") }

// unqualified returns what follows the last colon that is not within a template's arguments.
func unqualified(name string) string {
	depth, start := 0, 0
	for i, r := range name {
		switch {
		case r == '<':
			depth++
		case r == '>':
			depth--
		case r == ':' && depth == 0:
			start = i + 1
		}
	}
	return name[start:]
}

// withoutArguments drops the arguments of templates from a name.
func withoutArguments(name string) string {
	if strings.Contains(name, "operator") {
		return name // its < and > need not pair
	}
	depth := 0
	return strings.Map(func(r rune) rune {
		switch {
		case r == '<':
			depth++
		case r == '>':
			depth--
		case depth == 0:
			return r
		}
		return -1
	}, name)
}

// everyCopy returns the code that has a name. Every unit must have been read.
func (x *Index) everyCopy(name string) copies {
	found := x.described()[name]
	if symbols := x.symbols()[name].functions; symbols != nil {
		found.functions = symbols
	}
	if found.functions == nil && found.inlined == nil {
		found = x.spelled()[unspaced(model.Demangle(name))]
	}
	if found.functions == nil && found.inlined == nil {
		keys := cxxname.KeysOf(model.Demangle(name))
		found = x.respelled()[keys.Signature]
		if found.functions == nil && found.inlined == nil {
			found = x.respelled()[keys.Instance]
		}
	}
	found.functions = distinct(found.functions)
	return found
}

func noFunction(name string) error { return fmt.Errorf("kernel or function %q %w", name, ErrNotFound) }

// named returns the code of the one function with a name.
func (x *Index) named(name string) (ranges.Range, error) {
	if kernel, _, isClone := cxxname.CutClone(name); isClone {
		name = kernel
	}
	found := x.symbols()[name]
	if found.functions == nil && strings.HasPrefix(name, ".") {
		for _, s := range x.Program.Image.Code {
			if s.Name == name {
				found.functions = append(found.functions, ranges.Range{Low: s.Base, High: s.Base + s.Size})
			}
		}
	}
	if found.functions == nil {
		if err := x.Program.LoadAll(); err != nil {
			return ranges.Range{}, err
		}
		found = x.everyCopy(name)
	}
	switch code := found.functions; {
	case len(code) == 1:
		return code[0], nil
	case len(code) > 1:
		return ranges.Range{}, fmt.Errorf("name %q is %w: %d functions have it, such as %s and %s",
			name, ErrAmbiguous, len(code), x.tellApart(code[0].Low), x.tellApart(code[1].Low))
	case found.inlined != nil:
		return ranges.Range{}, fmt.Errorf("%w on its own: it is only inlined, as at %q", noFunction(name), x.Place(found.inlined[0]))
	}
	return ranges.Range{}, noFunction(name)
}

// tellApart spells a function's start by its kernel, its address and its source.
func (x *Index) tellApart(pc uint64) string {
	at := x.Place(pc)
	text := fmt.Sprintf("%q at %#x", at, at.Address)
	if frames := x.Program.AppendFrames(nil, pc); len(frames) > 0 && frames[len(frames)-1].File != nil {
		text += fmt.Sprintf(" in %q", frames[len(frames)-1].File.Path)
	}
	return text
}
