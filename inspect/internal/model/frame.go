package model

import (
	"cmp"
	"iter"

	"github.com/dwarfgen/dwarfgen/inspect/internal/image"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
)

// Frame is one level of the inline chain at a PC.
type Frame struct {
	Name, LinkageName string
	Position
	Discriminator uint32 // of the innermost frame
	Table         *Table // which names File; nil for none
	// Scope is the innermost scope of this frame around the PC. Its parents up
	// to Scope.Frame belong to this frame too. It is nil where no entry covers the PC.
	Scope *Scope
}

// AppendFrames appends the inline chain at pc, innermost frame first. Where
// the DWARF names no function, a symbol or the kernel does. It appends nothing
// if nothing is known.
func (p *Program) AppendFrames(frames []Frame, pc uint64) []Frame {
	var f Frame
	found, _ := p.find(pc) // Damage reports it
	sequence, row := found.sequence, found.row
	if sequence != nil {
		f.Table = sequence.Table
		f.Position, f.Discriminator = p.positionAt(sequence, row, pc)
	}
	if s := found.scope; s != nil {
		for ; s != nil; s = s.Frame.Parent {
			f.Name, f.LinkageName, f.Scope = cmp.Or(s.Frame.Name, s.Frame.LinkageName), s.Frame.LinkageName, s
			if f.Name == "" && s.Frame.Kind == Function {
				f.Name = p.nameAt(pc)
			}
			frames = append(frames, f)
			f = Frame{Position: s.Frame.Call, Table: s.Unit.Table}
		}
		return frames
	}
	for depth := 0; sequence != nil && depth < dwarfread.MaxDepth; depth++ {
		span, inlined := sequence.inlinedAt(row)
		if !inlined {
			break
		}
		f.Name = p.inlinedName(span)
		frames = append(frames, f)
		row = span.caller
		f = Frame{Position: p.Position(sequence.Rows[row]), Table: sequence.Table}
	}
	f.Name = p.nameAt(pc)
	if f.Name != "" || sequence != nil {
		frames = append(frames, f)
	}
	return frames
}

// SymbolAt returns the innermost function symbol that holds pc, or nil.
func (p *Program) SymbolAt(pc uint64) *image.Symbol { return p.symbolAt.At(pc) }

// LinkageName returns the name that a frame's function has as a symbol, or "" if
// that is its name in the source.
func (p *Program) LinkageName(f Frame) string {
	name := f.Name
	if f.LinkageName != "" && f.LinkageName != f.Name {
		return f.LinkageName
	}
	// gcc gives a static function of C++ no linkage name.
	if f.Scope != nil && f.Scope.Frame.Kind == Function && !f.Scope.Unit.IsC {
		pc, _ := f.Scope.Frame.EntryPC()
		if s := p.SymbolAt(pc); s != nil && s.PC == pc {
			name = s.Name
		}
	}
	if !mayBeMangled(name) {
		return ""
	}
	return name
}

// InlinedCalls yields each inlined call and the PC where it is entered. It needs LoadAll.
func (p *Program) InlinedCalls() iter.Seq2[Frame, uint64] {
	return func(yield func(Frame, uint64) bool) {
		for _, s := range p.Scopes {
			if pc, ok := s.EntryPC(); ok && s.Kind == InlinedCall && !yield(Frame{Name: s.Name, LinkageName: s.LinkageName, Scope: s}, pc) {
				return
			}
		}
		for _, piece := range p.sequenceAt {
			if piece.Low == piece.Value.Low && !p.inlinedInRows(piece.Value, yield) {
				return
			}
		}
	}
}

func (p *Program) nameAt(pc uint64) string {
	if s := p.symbolAt.At(pc); s != nil {
		return s.Name
	}
	if k := p.KernelAt(pc); k != nil && k.Name != k.Section.Name {
		return k.Name
	}
	return ""
}
