package model

import (
	"cmp"
	"debug/dwarf"

	"github.com/dwarfgen/dwarfgen/inspect/internal/scan"
	"github.com/dwarfgen/dwarfgen/internal/arch"
)

// attrOldLinkageName is DW_AT_MIPS_linkage_name, from before DWARF 4.
const attrOldLinkageName dwarf.Attr = 0x2007

// Position is a place in the source. File is nil and Line and Column are 0
// where they are not known.
type Position struct {
	File         *File
	Line, Column int
}

// ScopeKind says what opened a scope.
type ScopeKind uint8

// The kinds of scope.
const (
	Function ScopeKind = iota + 1
	InlinedCall
	Block
)

// Scope is a function that has code, a call inlined in it, or a block. What it
// takes from an abstract origin is filled in.
type Scope struct {
	Kind     ScopeKind
	Unit     *Unit
	Entry    dwarf.Offset
	Origin   dwarf.Offset // 0 for none
	Parent   *Scope       // nil for a Function
	Children []*Scope
	// Frame is the nearest scope that is no Block, and Function the outermost.
	// Either may be the scope itself.
	Frame, Function *Scope

	Name, LinkageName string
	Decl, Call        Position
	Ranges            []Range // as written; Code is their union
	Code              Set
	Lanes             int // 0 if neither the DWARF nor the processor says

	// These are filled by Program.LoadVariables.
	Variables []*Variable
	FrameBase Locations // of a Function

	declaration dwarf.Offset // the last of its origins, or its own entry
}

// ScopeAt returns the innermost scope that holds pc, or nil.
func (p *Program) ScopeAt(pc uint64) *Scope { return p.scopeAt.At(pc) }

// ScopesFrom returns the stretches of code that end after pc, each with its innermost scope.
func (p *Program) ScopesFrom(pc uint64) Index[*Scope] { return p.scopeAt.From(pc) }

func (p *Program) readScopes() error {
	var pieces []Piece[*Scope]
	for _, u := range p.Units {
		u.Lanes = cmp.Or(lineage{{u.Root, u}}.number(p.Spec().Dialect.Lanes), arch.Ref(p.Target).Processor().Lanes)
		u.scopes = make([]*Scope, len(u.Entries))
		for i, e := range u.Entries[1:] {
			parent := u.scopes[e.Parent]
			s, err := p.readScope(u, e, parent)
			if err != nil {
				return err
			}
			if u.scopes[i+1] = s; s == nil || s == parent {
				continue
			}
			p.Scopes = append(p.Scopes, s)
			for _, r := range s.Code {
				pieces = append(pieces, Piece[*Scope]{r, s})
			}
		}
		p.dropDiscarded(u)
	}
	p.scopeAt = NewIndex(pieces)
	return nil
}

// readScope returns the scope that an entry's children lie in: a new one, the
// parent's, or nil if they describe no code.
func (p *Program) readScope(u *Unit, e scan.Entry, parent *Scope) (*Scope, error) {
	var kind ScopeKind
	switch {
	case e.Tag == dwarf.TagSubprogram && hasCode(e):
		kind, parent = Function, nil
	case e.Tag == dwarf.TagInlinedSubroutine && parent != nil:
		kind = InlinedCall
	case e.Tag == dwarf.TagLexDwarfBlock && parent != nil && hasCode(e):
		kind = Block
	case e.Tag == dwarf.TagLexDwarfBlock:
		return parent, nil
	default:
		return nil, nil
	}
	l, err := p.reader.readLineage(make(lineage, 0, 3), u, e.Offset)
	if err != nil {
		return nil, err
	}
	s := &Scope{
		Kind: kind, Unit: u, Entry: e.Offset, Origin: l.origin(), declaration: l[len(l)-1].Offset,
		Name:        value[string](l, dwarf.AttrName),
		LinkageName: cmp.Or(value[string](l, dwarf.AttrLinkageName), value[string](l, attrOldLinkageName)),
		Decl:        l.position(dwarf.AttrDeclFile, dwarf.AttrDeclLine, dwarf.AttrDeclColumn),
		Call:        l[:1].position(dwarf.AttrCallFile, dwarf.AttrCallLine, dwarf.AttrCallColumn),
		Lanes:       cmp.Or(l.number(p.Spec().Dialect.Lanes), u.Lanes),
	}
	if kind == Function && p.Image.Moved {
		for f := range u.Fields(e) {
			if f.Form == scan.FormAddr {
				p.checkApart(".debug_info", f.Span)
			}
		}
	}
	s.Ranges, err = p.reader.ranges(l[0])
	if kind == Function && p.isDiscarded(s) {
		u.hasDiscarded = true
		return nil, err
	}
	s.Code = Union(s.Ranges)
	p.attach(s, parent)
	return s, err
}

func hasCode(e scan.Entry) bool { return e.Has(dwarf.AttrLowpc) || e.Has(dwarf.AttrRanges) }

func (p *Program) attach(s, parent *Scope) {
	s.Frame, s.Function = s, s
	if parent == nil {
		p.Functions = append(p.Functions, s)
		return
	}
	s.Parent, s.Function, s.Lanes = parent, parent.Function, parent.Lanes
	parent.Children = append(parent.Children, s)
	if s.Kind == Block {
		s.Frame = parent.Frame
	}
}
