package model

import (
	"cmp"
	"debug/dwarf"
	"slices"
)

// variableCost is the memory that a variable takes.
const variableCost = 160

// Variable is a variable or a parameter. What it takes from an abstract origin
// is filled in.
type Variable struct {
	Name      string
	Unit      *Unit
	Scope     *Scope // nil for one of a unit
	Entry     dwarf.Offset
	Origin    dwarf.Offset // 0 for none
	Type      dwarf.Offset // 0 for none
	Typed     bool         // it has a type, if perhaps in a type unit
	Decl      Position
	Parameter bool
	// Omitted marks a variable that only the abstract function has an entry for.
	Omitted bool

	Locations Locations
	// Const is DW_AT_const_value, or nil. Its Val is an int64, a []byte or a string.
	Const *dwarf.Field
	// AddressClass is DW_AT_address_class, or 0.
	AddressClass uint64
}

// Location is where a value lies over a range of code.
type Location struct {
	Range
	// Everywhere marks a lone expression or a list's default, which has no range.
	Everywhere bool
	Expr       []byte // empty for no value
}

// Locations is a location list as written.
type Locations []Location

// At returns the expression that applies at pc, or nil.
func (l Locations) At(pc uint64) (expression []byte) {
	for _, loc := range l {
		if loc.Everywhere {
			expression = loc.Expr
		} else if loc.Contains(pc) {
			return loc.Expr
		}
	}
	return expression
}

// Resolve returns the expression that applies over each stretch of code, as At would.
func (l Locations) Resolve() Index[[]byte] {
	pieces := make([]Piece[[]byte], 1, len(l)+1)
	for _, loc := range slices.Backward(l) {
		if !loc.Everywhere {
			pieces = append(pieces, Piece[[]byte]{loc.Range, loc.Expr})
		} else if pieces[0].Empty() {
			pieces[0] = Piece[[]byte]{Everything, loc.Expr}
		}
	}
	return NewIndex(pieces)
}

// LoadVariables fills in the variables of every scope and unit, and the frame
// bases, which finding lines does not need. It works once, and returns the
// damage that it met.
func (p *Program) LoadVariables() []error {
	p.loadVariables.Do(func() {
		err := p.readVariables()
		if p.variableFaults = p.reader.takeFaults(); err != nil {
			p.variableFaults = append(p.variableFaults, err)
		}
	})
	return p.variableFaults
}

// instance is one abstract variable in one call.
type instance struct {
	frame  *Scope
	origin dwarf.Offset
}

func (p *Program) readVariables() error {
	present := map[instance]bool{}
	for _, u := range p.Units {
		for _, e := range u.Entries[1:] {
			scope, parent := u.scopes[e.Parent], u.Entries[e.Parent]
			global := e.Parent == 0 || parent.Tag == dwarf.TagNamespace || parent.Tag == dwarf.TagModule
			if !isVariable(e.Tag) || scope == nil && !global || e.Has(dwarf.AttrDeclaration) {
				continue
			}
			v, err := p.readVariable(u, e.Offset, scope)
			switch {
			case err != nil:
				return err
			case scope == nil:
				u.Variables = append(u.Variables, v)
				continue
			case v.Origin != 0:
				present[instance{scope.Frame, v.Origin}] = true
			}
			scope.Variables = append(scope.Variables, v)
		}
	}
	for _, s := range p.Scopes {
		if err := cmp.Or(p.readFrameBase(s), p.addOmitted(s, present)); err != nil {
			return err
		}
	}
	return nil
}

func isVariable(tag dwarf.Tag) bool {
	return tag == dwarf.TagVariable || tag == dwarf.TagFormalParameter || tag == dwarf.TagConstant
}

func (p *Program) readVariable(u *Unit, offset dwarf.Offset, scope *Scope) (*Variable, error) {
	l, err := p.reader.readLineage(make(lineage, 0, 3), u, offset)
	if err != nil {
		return nil, err
	}
	v := &Variable{
		Name: value[string](l, dwarf.AttrName), Unit: u, Scope: scope, Entry: offset, Origin: l.origin(),
		Type:         value[dwarf.Offset](l, dwarf.AttrType),
		Decl:         l.position(dwarf.AttrDeclFile, dwarf.AttrDeclLine, dwarf.AttrDeclColumn),
		Parameter:    l[0].Tag == dwarf.TagFormalParameter,
		AddressClass: uint64(value[int64](l, dwarf.AttrAddrClass)),
	}
	typeField, _ := l.field(dwarf.AttrType)
	v.Typed = typeField != nil
	v.Const, _ = l.field(dwarf.AttrConstValue)
	if v.Locations, err = p.reader.locations(l, dwarf.AttrLocation); err != nil {
		return nil, err
	}
	return v, p.reader.budget.Spend(v.sharedBytes())
}

// sharedBytes estimates what showing the variable takes of data that other
// variables may share. A function's name is often far longer than an entry.
func (v *Variable) sharedBytes() int {
	n := len(v.Name)
	if v.Scope != nil {
		n += (len(v.Scope.Frame.Name) + len(v.Scope.Frame.LinkageName)) / 16
	}
	if len(v.Locations) == 1 {
		n += len(v.Locations[0].Expr)
	}
	if v.Const != nil {
		block, _ := v.Const.Val.([]byte)
		text, _ := v.Const.Val.(string)
		n += len(block) + len(text)
	}
	return n
}

func (p *Program) readFrameBase(s *Scope) error {
	if s.Kind != Function {
		return nil
	}
	e, err := p.reader.read(s.Unit, s.Entry)
	if err == nil {
		s.FrameBase, err = p.reader.locations(lineage{e}, dwarf.AttrFrameBase)
	}
	return err
}

// addOmitted gives a scope the variables that only its origin mentions, and
// puts them all in the origin's order.
func (p *Program) addOmitted(s *Scope, present map[instance]bool) error {
	home, index := p.FindEntry(s.Origin)
	if home == nil || !s.Unit.Entries[p.indexOf(s)].Has(dwarf.AttrAbstractOrigin) {
		return nil
	}
	for e := range home.Children(index) {
		if err := p.reader.budget.Spend(1); err != nil {
			return err
		}
		if !isVariable(e.Tag) || !e.Has(dwarf.AttrName) || present[instance{s.Frame, e.Offset}] {
			continue
		}
		v, err := p.readVariable(home, e.Offset, s)
		if err != nil {
			return err
		}
		v.Origin, v.Omitted = e.Offset, true
		s.Variables = append(s.Variables, v)
		if err := p.reader.budget.Spend(variableCost); err != nil {
			return err
		}
	}
	// One with no origin has 0, which wraps to come last.
	slices.SortStableFunc(s.Variables, func(a, b *Variable) int { return cmp.Compare(a.Origin-1, b.Origin-1) })
	return nil
}

func (p *Program) indexOf(s *Scope) int {
	_, index := p.FindEntry(s.Entry)
	return index
}
