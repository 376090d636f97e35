package resolve

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/target"
	"github.com/dwarfgen/dwarfgen/visamap"
)

// Text is a kernel that lies in PTX or assembly. The assembler chooses its
// offsets, so here an offset counts the lines on which an instruction starts, and
// an address stands for a label. The text is then a virtual ISA whose index map
// leads from those offsets to line numbers.
type Text struct {
	FirstLine, LastLine uint32   // of the whole function
	Lines               []uint32 // by offset; rising
	Names               Names    // nil if the text is not checked
}

// Names is what a text declares, as seen from one function or from outside all.
// Its errors name what was asked for, and may wrap [arch.ErrUnreadable].
type Names interface {
	// Register returns a virtual register's size in bytes, or 0 if that is not known.
	Register(name string) (uint64, error)
	// Symbol returns a variable's space, and its size in bytes or 0 if that is not known.
	Symbol(name string) (target.Space, uint64, error)
}

// LineOf returns the line that an offset stands for.
func (t *Text) LineOf(offset record.Offset) uint32 {
	if uint64(offset) >= uint64(len(t.Lines)) {
		return t.LastLine
	}
	return t.Lines[offset]
}

// describe spells a range of code for a message. Outside text, t is nil.
func (t *Text) describe(code Range) string {
	if t == nil {
		return fmt.Sprintf("[%#x, %#x)", code.From, code.To)
	}
	return fmt.Sprintf("lines %d to %d", t.LineOf(code.From), t.LineOf(code.To-1))
}

// check makes sure that the lines [first, end) are the function's. Outside text, t is nil.
func (t *Text) check(first, end uint32) error {
	switch {
	case t == nil || first >= end || first >= t.FirstLine && end-1 <= t.LastLine:
		return nil
	case first >= t.FirstLine:
		first = max(first, end-1)
	}
	return fmt.Errorf("line %d of the text is outside the function, which has lines %d to %d", first, t.FirstLine, t.LastLine)
}

// spacesOfText returns the one index space of a kernel in text.
func (s *sequencer) spacesOfText(t *Text) []*indexSpace {
	space := &indexSpace{entries: make([]visamap.Entry, len(t.Lines)), code: visamap.Range{To: s.size}}
	for offset, line := range t.Lines {
		space.entries[offset] = visamap.Entry{Offset: record.Offset(offset), Index: visamap.Index(line)}
	}
	for id, f := range s.m.Functions.In(s.kernel.Routines) {
		var lines visamap.Span
		if f.Virtual != nil {
			lines = f.Virtual.Recorder.Indexes()
		}
		if err := t.check(uint32(lines.First), uint32(lines.End)); err != nil {
			s.Failf(f.Site(), record.OutOfRange, "%w", err)
		}
		space.add(id, f.Symbol, lines)
	}
	return []*indexSpace{space}
}

// checkDeclared makes sure that the text declares a place's virtual register, and
// that what is read from it fits.
func (l *locator) checkDeclared(p *arch.Place) error {
	if l.names == nil {
		return nil
	}
	name, isVirtual := p.Register.VirtualName()
	if !isVirtual {
		return nil
	}
	size, err := l.names.Register(name)
	if err == nil && p.Kind == arch.PlaceRegister && size != 0 && p.Used > size {
		return fmt.Errorf("register %s has %d bytes, but the value has %d: place each piece of it", name, size, p.Used)
	}
	return err
}

// declaredSpace returns the space of a symbol, which the text may know better than the compiler said.
func (l *locator) declaredSpace(symbol *record.Operands, given target.Space, layout record.Layout) (target.Space, error) {
	if l.names == nil {
		return given, nil
	}
	space, size, err := l.names.Symbol(symbol.Text)
	switch {
	case err != nil:
	case space == target.DefaultSpace: // the text does not say
		space = given
	case given != space && given != target.Global: // which a symbol has unless told otherwise
		err = fmt.Errorf("symbol %q is given the %v space, but the text declares it in the %v space", symbol.Text, given, space)
	case size != 0 && (symbol.Offset > size || layout.Used > size-symbol.Offset):
		err = fmt.Errorf("symbol %q has %d bytes, but the value has %d from offset %d", symbol.Text, size, layout.Used, symbol.Offset)
	}
	return space, err
}

// splitIntoPieces returns scopes that each have one range, in place of those with
// several, by rising address. Each piece holds the pieces of its children that lie in it.
func splitIntoPieces(scopes []Scope) []Scope {
	var pieces []Scope
	for _, scope := range scopes {
		children := splitIntoPieces(scope.Children)
		for i, code := range scope.Ranges {
			piece := scope
			piece.Ranges = scope.Ranges[i : i+1]
			inside := sort.Search(len(children), func(j int) bool { return children[j].Ranges[0].From >= code.To })
			piece.Children, children = children[:inside], children[inside:]
			if len(scope.Ranges) > 1 {
				piece.Variables = variablesOver(scope.Variables, code)
			}
			pieces = append(pieces, piece)
		}
	}
	slices.SortStableFunc(pieces, func(a, b Scope) int { return cmp.Compare(a.Ranges[0].From, b.Ranges[0].From) })
	return pieces
}

// variablesOver returns variables whose lists hold only the locations that meet code.
func variablesOver(variables []Variable, code Range) []Variable {
	variables = slices.Clone(variables)
	for i := range variables {
		v := &variables[i]
		if v.Class != LocationList {
			continue
		}
		first := sort.Search(len(v.Locations), func(j int) bool { return v.Locations[j].To > code.From })
		end := sort.Search(len(v.Locations), func(j int) bool { return v.Locations[j].From >= code.To })
		v.Locations = v.Locations[first:end]
		if first == end {
			v.Class, v.AddressSpace = OptimizedOut, 0
		}
	}
	return variables
}
