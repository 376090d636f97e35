package expr

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
)

// MaxBytes is the length of the longest expression that is decoded.
const MaxBytes = 1 << 20

// ErrUnknownOperator is wrapped by the error for an opcode that neither DWARF
// nor the target defines.
var ErrUnknownOperator = errors.New("unknown operator")

// Format is what decoding needs to know besides the bytes, which are little-endian.
type Format struct {
	AddressSize int        // in bytes; 0 means 8
	OffsetSize  int        // of an offset in .debug_info; 0 means 4
	Vendor      []Operator // the target's own operators
}

func (f Format) addressSize() int { return cmp.Or(f.AddressSize, 8) }

// Op is one decoded operator.
type Op struct {
	*Operator
	At     int       // offset of the opcode in the expression
	Args   [2]uint64 // as listed for its Kind; signed ones in two's complement
	Block  []byte    // shares memory with the expression
	Target int       // of Branch and Skip: an index among the operators, or their count for the end
}

// Make returns an operator that was not decoded, for repairing an expression.
func Make(kind Kind, args ...uint64) Op {
	o := Op{Operator: &Operator{Name: "an implied operator", Kind: kind}}
	copy(o.Args[:], args)
	return o
}

// Register returns the DWARF register number that the operator names, if it
// names one. Numbers that reach an operator on the stack are not seen.
func (o Op) Register() (uint64, bool) {
	switch o.Kind {
	case Reg, BaseReg, RegType, SpaceBaseReg, EntryReg:
		return o.Args[0], true
	}
	return 0, false
}

// String gives the operator's name and its encoded operands.
func (o Op) String() string {
	text, args := o.Name, o.Args[:]
	if o.numbered {
		args = args[1:]
	}
	for i, operand := range o.Operands {
		switch {
		case operand == block || operand == shortBlock:
			text += fmt.Sprintf(" [% x]", o.Block)
		case operand.signed():
			text += fmt.Sprintf(" %d", int64(args[i]))
		case operand == address || operand == reference || args[i] > 0xffff:
			text += fmt.Sprintf(" %#x", args[i])
		default:
			text += fmt.Sprintf(" %d", args[i])
		}
	}
	return text
}

// Expression is a decoded expression. An empty one says that there is no value.
type Expression []Op

// String lists the operators.
func (e Expression) String() string {
	names := make([]string, len(e))
	for i, o := range e {
		names[i] = o.String()
	}
	return strings.Join(names, ", ")
}

// Decode splits code into operators and checks that every branch lands on one.
// With an error it returns the operators before the fault.
func Decode(code []byte, f Format) (Expression, error) {
	if len(code) > MaxBytes {
		return nil, fmt.Errorf("an expression of %d bytes is over the limit of %d", len(code), MaxBytes)
	}
	var ops Expression
	c := cursor.New(code)
	for c.Left() > 0 {
		at := c.Pos()
		o, err := f.next(&c)
		if err != nil {
			return ops, fmt.Errorf("byte %d of the expression: %w", at, err)
		}
		o.At = at
		ops = append(ops, o)
	}
	return ops, ops.resolveBranches(len(code))
}

func (f Format) next(c *cursor.Cursor) (Op, error) {
	def, err := f.operator(c)
	if err != nil {
		return Op{}, err
	}
	o := Op{Operator: def}
	args := o.Args[:]
	if def.numbered {
		args[0], args = def.number, args[1:]
	}
	for i, operand := range def.Operands {
		switch operand {
		case U8, U16, U32, U64:
			args[i] = c.Uint(1 << (operand - U8))
		case S8, S16, S32, S64:
			size := 1 << (operand - S8)
			args[i] = SignExtend(c.Uint(size), 8*size)
		case ULEB:
			args[i] = c.ULEB()
		case SLEB:
			args[i] = uint64(c.SLEB())
		case address:
			args[i] = c.Uint(f.addressSize())
		case reference:
			args[i] = c.Uint(cmp.Or(f.OffsetSize, 4))
		case block:
			o.Block = c.Bytes(c.ULEB())
		case shortBlock:
			o.Block = c.Bytes(c.Uint(1))
		}
	}
	if c.Err() != nil {
		return Op{}, fmt.Errorf("%s: %w", def.Name, c.Err())
	}
	return o, nil
}

func (f Format) operator(c *cursor.Cursor) (*Operator, error) {
	code := c.U8()
	first := slices.IndexFunc(f.Vendor, func(o Operator) bool { return o.Code == code })
	switch {
	case first < 0 && standard[code] == nil:
		return nil, fmt.Errorf("%w %#02x", ErrUnknownOperator, code)
	case first < 0:
		return standard[code], nil
	case f.Vendor[first].Sub == 0:
		return &f.Vendor[first], nil
	}
	sub := c.ULEB()
	if c.Err() != nil {
		return nil, fmt.Errorf("operator %#02x: %w", code, c.Err())
	}
	for i := first; i < len(f.Vendor); i++ {
		if o := &f.Vendor[i]; o.Code == code && o.Sub == sub {
			return o, nil
		}
	}
	return nil, fmt.Errorf("%w %#02x %#02x", ErrUnknownOperator, code, sub)
}

func (e Expression) resolveBranches(size int) error {
	const branchBytes = 3
	for i := range e {
		o := &e[i]
		if o.Kind != Branch && o.Kind != Skip {
			continue
		}
		to := o.At + branchBytes + int(int64(o.Args[0]))
		index, found := slices.BinarySearchFunc(e, to, func(o Op, at int) int { return o.At - at })
		if !found && to != size {
			return fmt.Errorf("byte %d of the expression: %s leads to byte %d, where no operator starts", o.At, o.Name, to)
		}
		o.Target = index
	}
	return nil
}

// SignExtend copies bit n-1 of v into the bits above it.
func SignExtend(v uint64, n int) uint64 {
	if n <= 0 || n >= 64 {
		return v
	}
	return uint64(int64(v<<(64-n)) >> (64 - n))
}
