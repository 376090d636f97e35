package record

import (
	"encoding/binary"

	"github.com/dwarfgen/dwarfgen/target"
)

// LocationKind says which fields of a [Location] count, and what they mean.
type LocationKind uint8

// The kinds of location.
const (
	Nowhere         LocationKind = iota
	InRegister                   // Register
	InMemory                     // at the address Value in Space
	Indirect                     // Value bytes from the address in Register, in Space
	InSpill                      // Value bytes into scratch, after the frame pointer in Register if that is set
	InLaneMask                   // the lane's bit of the mask in Register
	InFrame                      // Value bytes from the frame base
	IntegerConstant              // Value
	FloatConstant                // Value holds the bits of a float64
	ShortExpression              // see [PackExpression]

	// From here on, Value is the id of the location's [Operands].

	BytesConstant // Text holds the bytes
	Expression    // Text holds a DWARF expression
	AtSymbol      // Offset bytes from the symbol Text, in Space
	InVISA        // the vISA variable Text
	InHalves      // the lower lanes are at Inner and the upper ones at High
	Computed      // Formula of the register Inner
	InPiece       // only Piece of the value is at Inner

	// PerLane is added to InRegister, Indirect, InSpill or InVISA where each lane
	// has an element of its own.
	PerLane LocationKind = 0x80
)

// Base returns the kind without [PerLane].
func (k LocationKind) Base() LocationKind { return k &^ PerLane }

// HasOperands reports whether a location's Value is an [OperandsID].
func (k LocationKind) HasOperands() bool { return k.Base() >= BytesConstant }

// Location says where a value is, in the compiler's terms. A module may hold
// very many, so it has no pointer for the garbage collector to follow.
type Location struct {
	Value    uint64
	Register target.Register
	Stride   uint16 // bytes from lane to lane; 0 means the target's default
	Space    target.Space
	Kind     LocationKind
}

// IsPerLane reports whether each lane has an element of its own.
func (l Location) IsPerLane() bool { return l.Kind&PerLane != 0 }

// OperandsID is an id in Module.Operands.
type OperandsID uint32

// LiveRangeID is an id in Module.LiveRanges.
type LiveRangeID uint32

// Operands is what does not fit in a [Location]. Its kind says which fields count.
type Operands struct {
	Text        string
	Offset      uint64
	Inner, High Location
	Piece       Piece
	Formula     Formula
}

// Formula is dwarfgen.Formula, with no zero left in Scale or Divisor.
type Formula struct {
	Scale, Offset, Divisor int64
	Size                   int
	Signed                 bool
}

// Piece is part of a value, in bits. The zero Piece is all of it.
type Piece struct{ Offset, Size uint64 }

// LiveRange places a variable over [From, To). The variable's list that holds it
// says whether those are offsets or virtual indexes, or do not count.
type LiveRange struct {
	From, To uint32
	Location LocationRef
}

// Follows reports whether a live range can come straight after another in a location list:
// it is not empty, starts no earlier than that one ends, and does not merely continue it.
func (r *LiveRange) Follows(before *LiveRange) bool {
	return r.From < r.To && r.From >= before.To && (r.Location != before.Location || r.From != before.To)
}

// OperandsOf returns the operands of a location whose kind has them.
func (m *Module) OperandsOf(l Location) *Operands { return m.Operands.At(OperandsID(l.Value)) }

// SameLocation compares what two locations mean, not where their operands are stored.
func (m *Module) SameLocation(a, b Location) bool {
	return a == b || a.Kind == b.Kind && a.Space == b.Space && a.Register == b.Register && a.Kind.HasOperands() && *m.OperandsOf(a) == *m.OperandsOf(b)
}

// PackExpression returns a DWARF expression of 1 to 7 bytes as a location that
// needs no operands. The lowest byte of Value is the length, and the expression follows.
func PackExpression(expression []byte) (l Location, fits bool) {
	if len(expression) == 0 || len(expression) > 7 {
		return Location{}, false
	}
	value := uint64(len(expression))
	for i, b := range expression {
		value |= uint64(b) << (8 * (i + 1))
	}
	return Location{Kind: ShortExpression, Value: value}, true
}

// AppendExpression appends the bytes that [PackExpression] packed.
func (l Location) AppendExpression(b []byte) []byte {
	return binary.LittleEndian.AppendUint64(b, l.Value>>8)[:len(b)+int(byte(l.Value))]
}
