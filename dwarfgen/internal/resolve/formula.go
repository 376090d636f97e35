package resolve

import (
	"fmt"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/op"
)

// appendComputed appends a value that a formula gives from a register.
func (l *locator) appendComputed(location record.Location, layout record.Layout) error {
	operands := l.m.OperandsOf(location)
	f, stackBytes := operands.Formula, l.target.AddressSize
	if f.Size == 0 {
		f.Size, f.Signed = int(layout.Size), layout.Kind == record.SignedShape
	}
	// A piece of a variable has no type of its own, so take it for an integer.
	isWhole := layout.Kind.IsInteger() || layout.Kind == record.UnsizedShape
	if !isWhole || layout.Size == 0 || layout.Size > uint64(stackBytes) || f.Size > stackBytes {
		return fmt.Errorf("a formula and its register must be integers or pointers of up to %d bytes", stackBytes)
	}

	// To push the register's value, ask the dialect for the location that the register
	// points to, with addresses as wide as the value.
	x, kernel := &l.expression, l.target
	kernel.AddressSize = f.Size
	setPlace(&l.place, operands.Inner, layout)
	l.place.Kind = arch.PlaceIndirect
	if location.Register != 0 { // in text, the register was renamed
		l.place.Register = arch.Register(location.Register)
	}
	if err := l.m.Spec.Dialect.Locate(x, &l.place, &kernel); err != nil {
		return err
	}
	x.InMemory, x.Space = false, 0

	code := x.Bytes
	if f.Size < stackBytes {
		code = append(op.AppendConstant(code, 1<<(8*f.Size)-1), dw.OpAnd)
		if f.Signed {
			code = op.AppendSignExtension(code, 8*f.Size)
		}
	}
	code = op.AppendOffset(op.AppendFactor(code, f.Scale), f.Offset)
	if f.Divisor != 1 {
		code = append(op.AppendSignedConstant(code, f.Divisor), dw.OpDiv)
	}
	x.Bytes = append(code, dw.OpStackValue)
	return nil
}
