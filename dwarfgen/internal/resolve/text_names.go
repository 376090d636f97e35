package resolve

import (
	"errors"
	"fmt"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/target"
)

// Names is what a text declares, as seen from one function or from outside all.
// Its errors name what was asked for, and may wrap [arch.ErrUnreadable].
type Names interface {
	// AppendHomes appends the registers in which a debugger can read a value. It
	// appends none for a symbol that can be read in memory.
	AppendHomes(homes []Home, v Value) ([]Home, error)
	// Symbol returns the variable that a name means over some lines.
	Symbol(name string, lines Lines) (Symbol, error)
}

// Value is some bytes of a virtual register or a symbol, over some lines.
type Value struct {
	Lines
	Name         string
	IsSymbol     bool
	Offset, Size uint64 // a Size of 0 stands for the rest of one register
}

// Home is a register that holds a [Value], or a part of it, over some of its lines.
type Home struct {
	Lines
	Start, Size uint64 // the part of the value, in bytes
	Register    string // as the output spells it
	Byte        uint64 // where in the register the part starts
}

// Symbol is a variable that a text declares.
type Symbol struct {
	Name  string       // as the output spells it
	Space target.Space // [target.DefaultSpace] if the text does not say
	Size  uint64       // in bytes; 0 if not known
}

// gatherLines adds a location that holds over the lines [first, end) of a text.
func (l *locator) gatherLines(first, end uint32, location record.Location) {
	l.text.check(l.Report, l.variable.Site(), first, end)
	code := l.text.codeOf(first, end)
	given := code
	if repeat, isWithin := l.text.RepeatAround(code.From); isWithin {
		code.From = repeat.To
	}
	if repeat, isWithin := l.text.RepeatAround(code.To); isWithin {
		code.To = repeat.From
	}
	if code != given && given.From < given.To {
		l.fail(given, fmt.Errorf("%w within a repeated block: its range starts or ends there, where no label can go", arch.ErrUnreadable))
	}
	l.gatherOver(code, location)
}

// valueOf returns the virtual register or the symbol that a location names.
func (l *locator) valueOf(b *bounded) (v Value, isNamed bool) {
	register, size := b.location.Register, l.layout.OfPiece(b.piece).Used
	switch b.location.Kind.Base() {
	case record.AtSymbol:
		symbol := l.m.OperandsOf(b.location)
		return Value{Name: symbol.Text, IsSymbol: true, Offset: symbol.Offset, Size: size}, true
	case record.InRegister:
		v.Size = size
	case record.Computed:
		register = l.m.OperandsOf(b.location).Inner.Register
	case record.Indirect:
	default:
		return v, false
	}
	v.Name, isNamed = arch.Register(register).VirtualName()
	v.Offset = uint64(arch.Register(register).Byte(1))
	return v, isNamed
}

// gatherInText adds b to l.all, with the registers that the output has in place of
// those that b names.
func (l *locator) gatherInText(b bounded) {
	v, isNamed := l.valueOf(&b)
	if !isNamed || b.From >= b.To {
		l.gatherWithoutVISA(b)
		return
	}
	v.Lines = l.linesOf(b.Range)
	var err error
	l.homes, err = l.names.AppendHomes(l.homes[:0], v)
	if len(l.homes) > 1 && b.piece.Size%8 != 0 && l.homes[1].Start != 0 {
		err = errors.New("a piece that is not whole bytes must lie in one register")
	}
	if err != nil {
		l.fail(b.Range, err)
		return
	}
	if len(l.homes) == 0 {
		l.all = append(l.all, b)
	}
	for _, home := range l.homes {
		part := b
		if home.Lines != v.Lines {
			part.Range = l.text.codeOf(home.First, home.Last+1)
		}
		if home.Size != v.Size {
			part.piece = record.Piece{Offset: b.piece.Offset + 8*home.Start, Size: 8 * home.Size}
		}
		if v.IsSymbol {
			part.location = record.Location{Kind: record.InRegister | record.PerLane}
		}
		if home.Register != v.Name || home.Byte != v.Offset {
			part.location.Register = target.Virtual(home.Register).Byte(int(home.Byte))
		}
		if part.From < part.To {
			l.all = append(l.all, part)
		}
	}
}

// linesOf returns the lines over which a location holds.
func (l *locator) linesOf(code Range) Lines {
	if code == everywhere {
		code = l.scopeBounds
	}
	return l.text.linesOf(code)
}

// declared returns a symbol as the text declares it, which may know its space better than the compiler said.
func (l *locator) declared(symbol *record.Operands, given target.Space, layout record.Layout, code Range) (Symbol, error) {
	if l.names == nil {
		return Symbol{Name: symbol.Text, Space: given}, nil
	}
	found, err := l.names.Symbol(symbol.Text, l.linesOf(code))
	switch {
	case err != nil:
	case found.Space == target.DefaultSpace:
		found.Space = given
	case given != found.Space && given != target.Global: // which a symbol has unless told otherwise
		err = fmt.Errorf("symbol %q is given the %v space, but the text declares it in the %v space", symbol.Text, given, found.Space)
	case found.Size != 0 && (symbol.Offset > found.Size || layout.Used > found.Size-symbol.Offset):
		err = fmt.Errorf("symbol %q has %d bytes, but the value has %d from offset %d", symbol.Text, found.Size, layout.Used, symbol.Offset)
	}
	return found, err
}
