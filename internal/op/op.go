// Package op appends the standard operators of DWARF expressions.
// Only writers use it.
package op

import (
	"encoding/binary"
	"math"

	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/leb"
)

// shortForms is how many literals and registers have an operator of their own.
const shortForms = 32

// AppendConstant pushes v with the shortest operator of a fixed size.
func AppendConstant(b []byte, v uint64) []byte {
	switch {
	case v < shortForms:
		return append(b, dw.OpLit0+byte(v))
	case v <= math.MaxUint8:
		return append(b, dw.OpConst1u, byte(v))
	case v <= math.MaxUint16:
		return binary.LittleEndian.AppendUint16(append(b, dw.OpConst2u), uint16(v))
	case v <= math.MaxUint32:
		return binary.LittleEndian.AppendUint32(append(b, dw.OpConst4u), uint32(v))
	}
	return binary.LittleEndian.AppendUint64(append(b, dw.OpConst8u), v)
}

// AppendSignedConstant pushes v, which may be negative.
func AppendSignedConstant(b []byte, v int64) []byte {
	if v >= 0 {
		return AppendConstant(b, uint64(v))
	}
	return leb.AppendSigned(append(b, dw.OpConsts), v)
}

// AppendFactor multiplies the top of the stack.
func AppendFactor(b []byte, factor int64) []byte {
	if factor == 1 {
		return b
	}
	return append(AppendSignedConstant(b, factor), dw.OpMul)
}

// AppendSignExtension widens the signed number of so many bits that is on top of
// the stack, whose other bits are zero. It works for a stack of any width.
func AppendSignExtension(b []byte, bits int) []byte {
	sign := uint64(1) << (bits - 1)
	return append(AppendConstant(append(AppendConstant(b, sign), dw.OpXor), sign), dw.OpMinus)
}

// AppendUnsigned appends an operator with a ULEB128 operand.
func AppendUnsigned(b []byte, operator byte, v uint64) []byte {
	return leb.AppendUnsigned(append(b, operator), v)
}

// AppendOffset adds a signed offset to the top of the stack.
func AppendOffset(b []byte, offset int64) []byte {
	switch {
	case offset > 0:
		return AppendUnsigned(b, dw.OpPlusUconst, uint64(offset))
	case offset < 0:
		return append(AppendConstant(b, -uint64(offset)), dw.OpMinus)
	}
	return b
}

// AppendAddress pushes an address of size bytes.
func AppendAddress(b []byte, address uint64, size int) []byte {
	return binary.LittleEndian.AppendUint64(append(b, dw.OpAddr), address)[:len(b)+1+size]
}

// AppendRegister names a register as a location.
func AppendRegister(b []byte, number uint32) []byte {
	if number < shortForms {
		return append(b, dw.OpReg0+byte(number))
	}
	return AppendUnsigned(b, dw.OpRegx, uint64(number))
}

// AppendBaseRegister pushes a register's value plus offset.
func AppendBaseRegister(b []byte, number uint32, offset int64) []byte {
	if number < shortForms {
		return leb.AppendSigned(append(b, dw.OpBreg0+byte(number)), offset)
	}
	return leb.AppendSigned(AppendUnsigned(b, dw.OpBregx, uint64(number)), offset)
}

// AppendBitPiece closes a piece of size bits that starts offset bits into its location.
func AppendBitPiece(b []byte, size, offset uint64) []byte {
	return leb.AppendUnsigned(AppendUnsigned(b, dw.OpBitPiece, size), offset)
}

// AppendPiece closes a piece of size bits, in whole bytes if it can.
func AppendPiece(b []byte, size uint64) []byte {
	if size%8 == 0 {
		return AppendUnsigned(b, dw.OpPiece, size/8)
	}
	return AppendBitPiece(b, size, 0)
}

// AppendBlock appends bytes after their ULEB128 count.
func AppendBlock(b, block []byte) []byte {
	return append(leb.AppendUnsigned(b, uint64(len(block))), block...)
}
