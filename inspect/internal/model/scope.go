package model

import (
	"cmp"
	"debug/dwarf"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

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
	Kind        ScopeKind
	Entry       dwarf.Offset
	Origin      dwarf.Offset // 0 for none
	declaration dwarf.Offset // the last of its origins, or its own entry

	Unit     *Unit
	Parent   *Scope // nil for a Function
	Children []*Scope
	// Frame is the nearest scope that is no Block, and Function the outermost.
	// Either may be the scope itself.
	Frame, Function *Scope

	Name, LinkageName string
	Decl, Call        Position
	Ranges            []ranges.Range // as written; Code is their union
	Code              ranges.Set
	Lanes             int // 0 if neither the DWARF nor the processor says

	// These are filled by Program.LoadVariables.
	Variables []*Variable
	FrameBase Locations // of a Function
}

// ScopeAt returns the innermost scope that holds pc, or nil. Before LoadAll that is no Block.
func (p *Program) ScopeAt(pc uint64) *Scope {
	if p.loaded.Load() {
		return p.scopeAt.At(pc)
	}
	found, _ := p.find(pc) // Damage reports it
	return found.scope
}

// ScopesFrom returns the stretches of code that end after pc, each with its innermost scope.
func (p *Program) ScopesFrom(pc uint64) ranges.Index[*Scope] {
	_ = p.LoadAll() // there are then none
	return p.scopeAt.From(pc)
}

// EntryPC returns where a scope's code is entered: at the start of its first
// range as written, since a part that seldom runs may lie lower.
func (s *Scope) EntryPC() (pc uint64, ok bool) {
	i := slices.IndexFunc(s.Ranges, func(r ranges.Range) bool { return !r.Empty() })
	if i < 0 {
		return 0, false
	}
	return s.Ranges[i].Low, true
}

// walkScopes calls visit for each entry after the root, with the scope that
// it lies in, or nil. visit returns the scope that the entry's children lie in.
func walkScopes(entries []dwarfread.Entry, visit func(e dwarfread.Entry, parent *Scope) *Scope) {
	type level struct {
		entry int32
		scope *Scope
	}
	open := make([]level, 1, 32)
	for i, e := range entries[1:] {
		for open[len(open)-1].entry != e.Parent {
			open = open[:len(open)-1]
		}
		if s := visit(e, open[len(open)-1].scope); e.HasChildren {
			open = append(open, level{int32(i + 1), s})
		}
	}
}

// readScopes fills u.scopes.
func (p *Program) readScopes(u *Unit) error {
	walkScopes(u.outline, func(e dwarfread.Entry, parent *Scope) *Scope {
		s := p.scopeOf(u, e, parent)
		if s != nil && s != parent {
			u.scopes = append(u.scopes, s)
		}
		return s
	})
	return p.reader.takeError()
}

// scopeOf returns the scope that an entry's children lie in: a new one, its parent's, or nil.
func (p *Program) scopeOf(u *Unit, e dwarfread.Entry, parent *Scope) *Scope {
	switch {
	case p.reader.err != nil:
		return nil
	case e.Tag == dwarf.TagSubprogram && hasCode(e):
		return p.readScope(Function, u, e, nil)
	case e.Tag == dwarf.TagInlinedSubroutine && parent != nil:
		return p.readScope(InlinedCall, u, e, parent)
	case e.Tag == dwarf.TagLexDwarfBlock && parent != nil && hasCode(e):
		return p.readScope(Block, u, e, parent)
	case e.Tag == dwarf.TagLexDwarfBlock:
		return parent
	}
	return nil
}

// readScope returns nil for a function that a linker discarded.
func (p *Program) readScope(kind ScopeKind, u *Unit, e dwarfread.Entry, parent *Scope) *Scope {
	r := p.reader
	own := r.decode(0, u, e)
	s := &Scope{
		Kind: kind, Unit: u, Entry: e.Offset, Ranges: r.appendRanges(nil, own),
		Call: r.position(r.chain[:1], dwarf.AttrCallFile, dwarf.AttrCallLine, dwarf.AttrCallColumn),
	}
	p.declare(s, own)
	if kind == Function {
		for _, f := range own.fields {
			if f.Form == dw.FormAddr {
				p.checkApart(".debug_info", f.Span)
			}
		}
		if isSuperseded(s) {
			return nil
		}
		if p.isDiscarded(s) {
			u.Discarded = append(u.Discarded, s)
			return nil
		}
	}
	s.Code = s.Ranges
	if len(s.Ranges) != 1 || s.Ranges[0].Empty() {
		s.Code = ranges.Union(s.Ranges)
	}
	s.attach(parent)
	return s
}

// declare gives a scope what it may take from its origins. Most inlined calls are
// of a few functions, so the first call of each is kept to copy from.
func (p *Program) declare(s *Scope, own *entry) {
	r := p.reader
	origin, _ := own.origin()
	isCall := s.Kind == InlinedCall && !slices.ContainsFunc(own.Attrs, func(a dwarfread.AttrSpec) bool { return declares(a.Attr) })
	if first := r.firstCalls[origin]; isCall && first != nil {
		s.Origin, s.declaration, s.Decl = first.Origin, first.declaration, first.Decl
		s.Name, s.LinkageName = first.Name, first.LinkageName
		return
	}
	l := r.follow()
	s.Origin, s.declaration = l.origin(), l[len(l)-1].Offset
	s.Name = r.text(l, dwarf.AttrName)
	s.LinkageName = cmp.Or(r.text(l, dwarf.AttrLinkageName), r.text(l, dw.AttrMIPSLinkageName))
	if symbol, isSymbol := strings.CutPrefix(r.text(l, dwarf.AttrDescription), dw.SymbolPrefix); isSymbol && s.LinkageName == "" {
		s.LinkageName = symbol
	}
	s.Decl = r.position(l, dwarf.AttrDeclFile, dwarf.AttrDeclLine, dwarf.AttrDeclColumn)
	s.Lanes = cmp.Or(l.number(p.Spec().Dialect.Lanes), s.Unit.Lanes)
	if isCall && s.Origin != 0 {
		r.firstCalls[origin] = s
	}
}

func declares(attr dwarf.Attr) bool {
	switch attr {
	case dwarf.AttrName, dwarf.AttrLinkageName, dw.AttrMIPSLinkageName, dwarf.AttrDeclFile, dwarf.AttrDeclLine, dwarf.AttrDeclColumn:
		return true
	}
	return false
}

func hasCode(e dwarfread.Entry) bool { return e.Has(dwarf.AttrLowpc) || e.Has(dwarf.AttrRanges) }

func (s *Scope) attach(parent *Scope) {
	s.Frame, s.Function = s, s
	if parent == nil {
		return
	}
	s.Parent, s.Function, s.Lanes = parent, parent.Function, parent.Lanes
	parent.Children = append(parent.Children, s)
	if s.Kind == Block {
		s.Frame = parent.Frame
	}
}
