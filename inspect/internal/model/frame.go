package model

import (
	"cmp"

	"github.com/dwarfgen/dwarfgen/inspect/internal/scan"
)

// Frame is one level of the inline chain at a PC.
type Frame struct {
	Name, LinkageName string
	Position
	// Scope is the innermost scope of this frame around the PC. Its parents up
	// to Scope.Frame belong to this frame too. It is nil where no entry covers the PC.
	Scope *Scope
}

// AppendFrames appends the inline chain at pc, innermost frame first. Where
// the DWARF names no function, a symbol or the kernel does. It appends nothing
// if nothing is known.
func (p *Program) AppendFrames(frames []Frame, pc uint64) []Frame {
	var pos Position
	sequence, row := p.RowAt(pc)
	if sequence != nil {
		pos = p.Position(sequence.Rows[row])
	}
	if s := p.ScopeAt(pc); s != nil {
		for ; s != nil; pos, s = s.Frame.Call, s.Frame.Parent {
			name := cmp.Or(s.Frame.Name, s.Frame.LinkageName)
			if name == "" && s.Frame.Kind == Function {
				name = p.nameAt(pc)
			}
			frames = append(frames, Frame{name, s.Frame.LinkageName, pos, s})
		}
		return frames
	}
	for depth := 0; sequence != nil && depth < scan.MaxDepth; depth++ {
		span, inlined := sequence.inlinedAt(row)
		if !inlined {
			break
		}
		frames = append(frames, Frame{Name: p.inlinedName(span), Position: pos})
		row = span.caller
		pos = p.Position(sequence.Rows[row])
	}
	if name := p.nameAt(pc); name != "" || sequence != nil {
		frames = append(frames, Frame{Name: name, Position: pos})
	}
	return frames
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
