package model

import (
	"cmp"
	"debug/dwarf"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/defect"
)

// maxInherited bounds the variables that scopes take from their origins, beyond
// one for each byte of the file. They cost the file nothing: 100 unused locals
// in a function that is inlined 1,500 times are 150,000 variables in 260 KB.
const maxInherited = 4 << 20

// addOmitted gives each scope the variables that only its origin mentions, and
// puts them all in the origin's order.
func (p *Program) addOmitted(scopes []*Scope, present map[instance]bool) error {
	abstract := map[dwarf.Offset][]*Variable{}
	left := maxInherited + p.Image.Size
	for _, s := range scopes {
		variables, known := abstract[s.Origin]
		if !known {
			variables = p.abstractVariables(s)
			abstract[s.Origin] = variables
		}
		left -= int64(len(variables))
		if left < 0 {
			return defect.Whole(defect.Limit, "inlined calls have more variables than the limit of %d plus one for each byte of the file", maxInherited)
		}
	}
	for _, s := range scopes {
		for _, from := range abstract[s.Origin] {
			if present[instance{s.Frame, from.Entry}] {
				continue
			}
			v := *from
			v.Scope, v.Origin, v.Omitted = s, from.Entry, true
			s.Variables = append(s.Variables, &v)
			p.reader.spend(len(v.Name)/16 + len(v.Locations) + v.sharedBytes())
			if p.reader.err != nil {
				return p.reader.takeError()
			}
		}
		// One with no origin has 0, which wraps to come last.
		slices.SortStableFunc(s.Variables, func(a, b *Variable) int { return cmp.Compare(a.Origin-1, b.Origin-1) })
	}
	return p.reader.takeError()
}

// abstractVariables reads the named variables of a scope's origin.
func (p *Program) abstractVariables(s *Scope) (variables []*Variable) {
	home, index := p.findEntry(s.Origin)
	if home == nil {
		return nil
	}
	for e := range home.Children(index) {
		p.reader.spend(1)
		if p.reader.err != nil {
			break
		}
		if isVariable(e.Tag) && e.Has(dwarf.AttrName) {
			variables = append(variables, p.readVariable(home, e, s))
		}
	}
	return variables
}
