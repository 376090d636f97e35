package model

import (
	"debug/dwarf"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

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
	ranges.Range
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
func (l Locations) Resolve() ranges.Index[[]byte] {
	pieces := make([]ranges.Piece[[]byte], 1, len(l)+1)
	for _, loc := range slices.Backward(l) {
		if !loc.Everywhere {
			pieces = append(pieces, ranges.Piece[[]byte]{Range: loc.Range, Value: loc.Expr})
		} else if pieces[0].Empty() {
			pieces[0] = ranges.Piece[[]byte]{Range: ranges.Everything, Value: loc.Expr}
		}
	}
	return ranges.NewIndex(pieces)
}

// LoadVariables is LoadAll, and fills in the variables of every scope and unit
// and the frame bases, which finding lines does not need. It works once, and
// returns the damage that it met.
func (p *Program) LoadVariables() []error {
	p.loadVariables.Do(func() {
		err := p.LoadAll()
		p.mu.Lock()
		defer p.mu.Unlock()
		if err == nil {
			err = p.readVariables()
		}
		p.variableFaults = p.reader.takeFaults()
		if err != nil {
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
		if err := u.needEntries(); err != nil {
			return err
		}
		scopes := u.scopes
		walkScopes(u.Entries, func(e dwarfread.Entry, parent *Scope) *Scope {
			switch {
			case len(scopes) > 0 && scopes[0].Entry == e.Offset:
				parent, scopes = scopes[0], scopes[1:]
				return parent
			case e.Tag == dwarf.TagLexDwarfBlock:
				return parent
			case isVariable(e.Tag) && !e.Has(dwarf.AttrDeclaration) && p.reader.err == nil:
				p.addVariable(u, e, parent, present)
			}
			return nil
		})
	}
	var concrete []*Scope
	for _, s := range p.Scopes {
		u, index := p.findEntry(s.Entry)
		if s.Kind == Function {
			s.FrameBase = p.reader.locations(p.reader.lineage(u, u.Entries[index])[:1], dwarf.AttrFrameBase)
		}
		if u.Entries[index].Has(dwarf.AttrAbstractOrigin) {
			concrete = append(concrete, s)
		}
		if p.reader.err != nil {
			return p.reader.takeError()
		}
	}
	return p.addOmitted(concrete, present)
}

func (p *Program) addVariable(u *Unit, e dwarfread.Entry, scope *Scope, present map[instance]bool) {
	switch outer := u.Entries[e.Parent].Tag; {
	case scope != nil:
		v := p.readVariable(u, e, scope)
		scope.Variables = append(scope.Variables, v)
		if v.Origin != 0 {
			present[instance{scope.Frame, v.Origin}] = true
		}
	case e.Parent == 0 || outer == dwarf.TagNamespace || outer == dwarf.TagModule:
		u.Variables = append(u.Variables, p.readVariable(u, e, nil))
	}
}

func isVariable(tag dwarf.Tag) bool {
	return tag == dwarf.TagVariable || tag == dwarf.TagFormalParameter || tag == dwarf.TagConstant
}

func (p *Program) readVariable(u *Unit, e dwarfread.Entry, scope *Scope) *Variable {
	r := p.reader
	l := r.lineage(u, e)
	v := &Variable{
		Name: r.text(l, dwarf.AttrName), Unit: u, Scope: scope, Entry: e.Offset, Origin: l.origin(),
		Decl:      r.position(l, dwarf.AttrDeclFile, dwarf.AttrDeclLine, dwarf.AttrDeclColumn),
		Parameter: e.Tag == dwarf.TagFormalParameter,
		Locations: r.locations(l, dwarf.AttrLocation),
	}
	if f, _ := l.field(dwarf.AttrAddrClass); f != nil {
		v.AddressClass = f.Number
	}
	if f, owner := l.field(dwarf.AttrType); f != nil {
		v.Typed = true
		if to, ok := owner.unit.Reference(f); ok {
			v.Type = to
		}
	}
	if f, owner := l.field(dwarf.AttrConstValue); f != nil {
		value, err := owner.unit.Value(owner.Entry, f)
		r.fail(err)
		v.Const = &dwarf.Field{Attr: f.Attr, Val: value}
	}
	r.spend(v.sharedBytes())
	return v
}

// sharedBytes estimates what showing the variable takes of data that other
// variables may share. A function's name is often far longer than an entry.
func (v *Variable) sharedBytes() int {
	n := 0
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
