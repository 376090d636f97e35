package dwarfgen

import (
	"math"
	"slices"

	"github.com/dwarfgen/dwarfgen/target"
)

// Location says where a value is, in the compiler's terms. The target turns it
// into its vendor's DWARF, given the size of the variable's type.
type Location struct {
	// Three words travel in registers, and a compiler makes very many locations.
	head  placeRef
	value uint64
	rare  *rareLocation
}

// rareLocation holds what few locations have, to keep the others cheap to pass.
type rareLocation struct {
	name        string
	bytes       []byte
	low, high   Location
	piece       bitRange
	isPiece     bool
	wrongReason string
}

// bitRange is part of a value. The zero bitRange is all of it.
type bitRange struct{ offset, size uint64 }

func wrongLocation(why string) Location { return Location{rare: &rareLocation{wrongReason: why}} }

// Uniform is a register that holds one value for all lanes, or any register of
// x86-64. A value wider than r goes on in the registers after it.
func Uniform(r target.Register) Location {
	return Location{head: placeRef(r)<<32 | uniformTag}
}

// PerLane is a register in which each lane has its own element. On AMD and
// NVIDIA a value wider than 4 bytes goes on in the registers after r. On Intel
// the lanes' elements lie side by side from r on, and a vector's second
// components follow all the first ones.
func PerLane(r target.Register) Location {
	return Location{head: placeRef(r)<<32 | perLaneTag}
}

// Halves is a value of an Intel SIMD32 kernel whose lanes 0-15 are at low and
// lanes 16-31 at high. Each is from [PerLane], [PerLaneSpill] or [PerLaneVISA].
func Halves(low, high Location) Location {
	for _, half := range []Location{low, high} {
		if p := half.place(); !p.perLane || p.kind == indirect || half.rare != nil && half.rare.isPiece {
			return wrongLocation("each half must be a per-lane register, spill slot or vISA variable")
		}
	}
	return place{kind: inHalves}.location(&rareLocation{low: low, high: high})
}

// Memory is an address in a space, which is not relocated. In [target.Private]
// each lane has its own copy; on Intel the address then counts from the frame
// pointer of IGC's ABI, and the lanes' copies lie side by side.
func Memory(space target.Space, address uint64) Location {
	return place{kind: inMemory, space: space, value: address}.location(nil)
}

// Indirect is memory at offset bytes from the address that pointer holds. The
// pointer is from [Uniform] or [PerLane].
func Indirect(space target.Space, pointer Location, offset int64) Location {
	p := pointer.place()
	if p.kind != inRegister || pointer.rare != nil {
		return wrongLocation("the address of an indirect location must be in a register")
	}
	p.kind, p.space, p.value = indirect, space, uint64(offset)
	return p.location(nil)
}

// Symbol is global memory at offset bytes from a symbol of the binary.
func Symbol(name string, offset uint64) Location {
	return place{kind: atSymbol, value: offset}.location(&rareLocation{name: name})
}

// Frame is memory at offset bytes from the routine's frame base: see [Routine.SetFrameBase].
func Frame(offset int64) Location {
	return place{kind: inFrame, value: uint64(offset)}.location(nil)
}

// PerLaneSpill is the slot that a per-lane register was spilled to: an offset
// into Intel's scratch space, AMD's scratch or NVIDIA's local memory, or from
// x86-64's stack pointer.
func PerLaneSpill(offset int64) Location {
	return place{kind: inSpill, perLane: true, value: uint64(offset)}.location(nil)
}

// UniformSpill is [PerLaneSpill] for a value that all lanes share.
func UniformSpill(offset int64) Location {
	return place{kind: inSpill, value: uint64(offset)}.location(nil)
}

// PerLaneVISA is a variable of Intel's virtual ISA, such as "V33", with an
// element per lane. Its registers, spills and lifetime come from the stream given
// to [Kernel.SetDebugStream]; the range it is used with can only shorten that.
func PerLaneVISA(name string) Location {
	return place{kind: inVISA, perLane: true}.location(&rareLocation{name: name})
}

// UniformVISA is [PerLaneVISA] for a variable that all lanes share.
func UniformVISA(name string) Location {
	return place{kind: inVISA}.location(&rareLocation{name: name})
}

// Constant is a value of an integer, boolean, enumeration or pointer type that
// is stored nowhere. Convert a large unsigned value to int64.
func Constant(value int64) Location {
	return place{kind: integerConstant, value: uint64(value)}.location(nil)
}

// ConstantFloat is [Constant] for a floating-point type of 4 or 8 bytes.
func ConstantFloat(value float64) Location {
	return place{kind: floatConstant, value: math.Float64bits(value)}.location(nil)
}

// ConstantBytes is [Constant] for any type, given as its little-endian bytes.
func ConstantBytes(value []byte) Location {
	return place{kind: bytesConstant}.location(&rareLocation{bytes: slices.Clone(value)})
}

// Raw is a DWARF location expression, written as given and neither checked nor
// relocated.
func Raw(expression []byte) Location {
	if len(expression) == 0 || len(expression) > maxShortRaw {
		return longRaw(expression)
	}
	head := placeRef(len(expression))
	for i, shift := 0, 8; i < len(expression); i, shift = i+1, shift+8 {
		head |= placeRef(expression[i]) << (shift & 63)
	}
	return Location{head: head}
}

func longRaw(expression []byte) Location {
	return place{kind: rawExpression}.location(&rareLocation{bytes: slices.Clone(expression)})
}

// Stride returns l with the given bytes between one lane's element and the
// next lane's, which only Intel lets vary. The default there is the element's
// size, but from [PerLane] at least 4. A vISA variable of bytes has no default.
func (l Location) Stride(bytes int) Location {
	if bytes < 1 || bytes > math.MaxUint16 {
		return wrongLocation("a stride must be from 1 to 65535 bytes")
	}
	if l.head.tag() > maxShortRaw {
		l.head = l.head&^(math.MaxUint16<<16) | placeRef(bytes)<<16
	}
	return l
}

// Piece returns l as the place of only size bytes of the variable, from offset
// on. Give each piece its own call of [Variable.Live]; those that are live
// together are joined, and the rest of the variable reads as optimised out.
func (l Location) Piece(offset, size int) Location {
	if uint64(offset)|uint64(size) > math.MaxInt32 {
		return l.BitPiece(-1, 0)
	}
	return l.withPiece(bitRange{8 * uint64(offset), 8 * uint64(size)})
}

// BitPiece is [Location.Piece] in bits.
func (l Location) BitPiece(offset, size int) Location {
	if uint64(offset)|uint64(size) > math.MaxInt32 {
		return wrongLocation("a piece's offset and size must be from 0 to 2147483647")
	}
	return l.withPiece(bitRange{uint64(offset), uint64(size)})
}

// withPiece treats a second piece as placing the first within a larger value.
func (l Location) withPiece(piece bitRange) Location {
	var rare rareLocation
	if l.rare != nil {
		rare = *l.rare
	}
	switch {
	case piece.size == 0:
		return wrongLocation("a piece is empty")
	case rare.isPiece && rare.piece.offset+rare.piece.size > piece.size:
		return wrongLocation("a piece is larger than the piece that holds it")
	case rare.isPiece:
		piece = bitRange{piece.offset + rare.piece.offset, rare.piece.size}
	}
	rare.piece, rare.isPiece, l.rare = piece, true, &rare
	return l
}

// isStatic reports whether l means the same in any code.
func (l Location) isStatic() bool {
	switch l.place().kind {
	case inMemory, atSymbol, integerConstant, floatConstant, bytesConstant, rawExpression:
		return true
	}
	return false
}
