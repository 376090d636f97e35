package dwarfgen

import (
	"math"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/target"
)

// Location says where a value is, in the compiler's terms. The target turns it
// into its vendor's DWARF, given the size of the variable's type.
type Location struct {
	at   record.LocationWords
	more *locationOperands // nil for the usual locations, which then cost no allocation
}

// locationOperands holds what few locations have, until a module stores it.
type locationOperands struct {
	text      string // a name, or bytes
	low, high Location
	piece     record.Piece
	formula   record.Formula // of the register in low
	fault     string         // what was wrong with the arguments, to report when it is used
}

func wrongLocation(why string) Location { return Location{more: &locationOperands{fault: why}} }

// Uniform is a register that holds one value for all lanes, or any register of
// x86-64. A value wider than r goes on in the registers after it.
func Uniform(r target.Register) Location {
	return Location{at: record.WordsOf(record.InRegister, r, 0)}
}

// PerLane is a register in which each lane has its own element. On AMD and
// NVIDIA a value wider than 4 bytes goes on in the registers after r. On Intel
// the lanes' elements lie side by side from r on, and a vector's second
// components follow all the first ones.
func PerLane(r target.Register) Location {
	return Location{at: record.WordsOf(record.InRegister|record.PerLane, r, 0)}
}

// LaneMask is a boolean of AMD's that is the lane's own bit of the mask in r, as a
// comparison leaves it. With 64 lanes the mask fills a pair of scalar registers,
// [target.VCC], or two lanes of a vector register.
func LaneMask(r target.Register) Location {
	return Location{at: record.WordsOf(record.InLaneMask, r, 0)}
}

// Halves is a value of an Intel SIMD32 kernel whose lanes 0-15 are at low and
// lanes 16-31 at high. Each is from [PerLane], [PerLaneSpill] or [PerLaneVISA].
func Halves(low, high Location) Location {
	for _, half := range []Location{low, high} {
		if half.at.Kind()&record.PerLane == 0 || half.at.Kind().Base() == record.Indirect || half.more != nil && half.more.piece.Size != 0 {
			return wrongLocation("each half must be a per-lane register, spill slot or vISA variable")
		}
	}
	return Location{at: record.WordsOf(record.InHalves, 0, 0), more: &locationOperands{low: low, high: high}}
}

// Memory is an address in a space, which is not relocated. In [target.Private]
// each lane has its own copy; on Intel the address then counts from the frame
// pointer of IGC's ABI, and the lanes' copies lie side by side.
func Memory(space target.Space, address uint64) Location {
	return Location{at: record.Location{Kind: record.InMemory, Space: space, Value: address}.Words()}
}

// Indirect is memory at offset bytes from the address that pointer holds. The
// pointer is from [Uniform] or [PerLane].
func Indirect(space target.Space, pointer Location, offset int64) Location {
	at := pointer.at.Location()
	if at.Kind.Base() != record.InRegister || pointer.more != nil {
		return wrongLocation("the address of an indirect location must be in a register")
	}
	at.Kind = record.Indirect | at.Kind&record.PerLane
	at.Space, at.Value = space, uint64(offset)
	return Location{at: at.Words()}
}

// Symbol is global memory at offset bytes from a symbol of the binary.
func Symbol(name string, offset uint64) Location { return SymbolIn(target.Global, name, offset) }

// SymbolIn is [Symbol] for a symbol whose value is an address in the given
// space, such as an array in shared memory.
func SymbolIn(space target.Space, name string, offset uint64) Location {
	if space == target.DefaultSpace {
		space = target.Global
	}
	return Location{at: record.Location{Kind: record.AtSymbol, Space: space, Value: offset}.Words(), more: &locationOperands{text: name}}
}

// Frame is memory at offset bytes from the routine's frame base: see [Routine.SetFrameBase].
func Frame(offset int64) Location {
	return Location{at: record.WordsOf(record.InFrame, 0, uint64(offset))}
}

// PerLaneSpill is the slot that a per-lane register was spilled to: an offset
// into Intel's scratch space, AMD's scratch or NVIDIA's local memory, or from
// x86-64's stack pointer.
func PerLaneSpill(offset int64) Location {
	return Location{at: record.WordsOf(record.InSpill|record.PerLane, 0, uint64(offset))}
}

// UniformSpill is [PerLaneSpill] for a value that all lanes share.
func UniformSpill(offset int64) Location {
	return Location{at: record.WordsOf(record.InSpill, 0, uint64(offset))}
}

// From returns a spill slot whose offset counts from the stack or frame pointer in
// r. On AMD, a function that is called needs this: a slot otherwise counts from
// the start of the lane's scratch.
func (l Location) From(r target.Register) Location {
	if l.at.Kind().Base() != record.InSpill || r == 0 {
		return wrongLocation("only a spill slot can count from a frame pointer, which must be a register")
	}
	at := l.at.Location()
	at.Register = r
	return Location{at.Words(), l.more}
}

// PerLaneVISA is a variable of Intel's virtual ISA, such as "V33", with an
// element per lane. Its registers, spills and lifetime come from the stream given
// to [Kernel.SetDebugStream]; the range it is used with can only shorten that.
func PerLaneVISA(name string) Location {
	return Location{at: record.WordsOf(record.InVISA|record.PerLane, 0, 0), more: &locationOperands{text: name}}
}

// UniformVISA is [PerLaneVISA] for a variable that all lanes share.
func UniformVISA(name string) Location {
	return Location{at: record.WordsOf(record.InVISA, 0, 0), more: &locationOperands{text: name}}
}

// Constant is a value of an integer, boolean, enumeration or pointer type that
// is stored nowhere. Convert a large unsigned value to int64.
func Constant(value int64) Location {
	return Location{at: record.WordsOf(record.IntegerConstant, 0, uint64(value))}
}

// ConstantFloat is [Constant] for a floating-point type of 4 or 8 bytes.
func ConstantFloat(value float64) Location {
	return Location{at: record.WordsOf(record.FloatConstant, 0, math.Float64bits(value))}
}

// ConstantBytes is [Constant] for any type, given as its little-endian bytes.
func ConstantBytes(value []byte) Location {
	return Location{at: record.WordsOf(record.BytesConstant, 0, 0), more: &locationOperands{text: string(value)}}
}

// Raw is a DWARF location expression, written as given and neither checked nor
// relocated.
func Raw(expression []byte) Location {
	if at, fits := record.PackExpression(expression); fits {
		return Location{at: at.Words()}
	}
	return Location{at: record.WordsOf(record.Expression, 0, 0), more: &locationOperands{text: string(expression)}}
}

// Stride returns l with the given bytes between one lane's element and the
// next lane's, which only Intel lets vary. The default there is the element's
// size, but from [PerLane] at least 4. A vISA variable of bytes has no default.
func (l Location) Stride(bytes int) Location {
	if bytes < 1 || bytes > math.MaxUint16 {
		return wrongLocation("a stride must be from 1 to 65535 bytes")
	}
	at := l.at.Location()
	if at.Kind != record.ShortExpression {
		at.Stride = uint16(bytes)
	}
	return Location{at.Words(), l.more}
}

// Piece returns l as the place of only size bytes of the variable, from offset
// on. Give each piece its own call of [Variable.Live]; those that are live
// together are joined, and the rest of the variable reads as optimised out.
func (l Location) Piece(offset, size int) Location {
	if uint64(offset)|uint64(size) > math.MaxInt32 {
		return l.BitPiece(-1, 0)
	}
	return l.withPiece(record.Piece{Offset: 8 * uint64(offset), Size: 8 * uint64(size)})
}

// BitPiece is [Location.Piece] in bits.
func (l Location) BitPiece(offset, size int) Location {
	if uint64(offset)|uint64(size) > math.MaxInt32 {
		return wrongLocation("a piece's offset and size must be from 0 to 2147483647")
	}
	return l.withPiece(record.Piece{Offset: uint64(offset), Size: uint64(size)})
}

// withPiece treats a second piece as placing the first within a larger value.
func (l Location) withPiece(piece record.Piece) Location {
	var more locationOperands
	if l.more != nil {
		more = *l.more
	}
	switch inner := more.piece; {
	case piece.Size == 0:
		return wrongLocation("a piece is empty")
	case inner.Offset+inner.Size > piece.Size:
		return wrongLocation("a piece is larger than the piece that holds it")
	case inner.Size != 0:
		piece = record.Piece{Offset: piece.Offset + inner.Offset, Size: inner.Size}
	}
	more.piece = piece
	return Location{l.at, &more}
}

// isStatic reports whether l means the same in any code.
func (l Location) isStatic() bool {
	switch l.at.Kind() {
	case record.InMemory, record.AtSymbol, record.IntegerConstant, record.FloatConstant, record.BytesConstant, record.ShortExpression, record.Expression:
		return true
	}
	return false
}
