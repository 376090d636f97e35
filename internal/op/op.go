// Package op appends the standard operators of DWARF expressions and
// call-frame programs. Only writers use it.
package op

import (
	"encoding/binary"
	"math"

	"github.com/dwarfgen/dwarfgen/internal/leb"
)

// Operators, by their DW_OP names.
const (
	Addr          = 0x03
	Deref         = 0x06
	Const1u       = 0x08
	Const2u       = 0x0a
	Const4u       = 0x0c
	Const8u       = 0x0e
	Constu        = 0x10
	And           = 0x1a
	Minus         = 0x1c
	Mul           = 0x1e
	Or            = 0x21
	Plus          = 0x22
	PlusUconst    = 0x23
	Shl           = 0x24
	Shr           = 0x25
	Bra           = 0x28
	Ge            = 0x2a
	Skip          = 0x2f
	Lit0          = 0x30
	Reg0          = 0x50
	Breg0         = 0x70
	Regx          = 0x90
	Fbreg         = 0x91
	Bregx         = 0x92
	Piece         = 0x93
	DerefSize     = 0x94
	CallFrameCFA  = 0x9c
	BitPiece      = 0x9d
	ImplicitValue = 0x9e
	StackValue    = 0x9f
)

// shortForms is how many literals and registers have an operator of their own.
const shortForms = 32

// AppendConstant pushes v with the shortest operator of a fixed size.
func AppendConstant(b []byte, v uint64) []byte {
	switch {
	case v < shortForms:
		return append(b, Lit0+byte(v))
	case v <= math.MaxUint8:
		return append(b, Const1u, byte(v))
	case v <= math.MaxUint16:
		return binary.LittleEndian.AppendUint16(append(b, Const2u), uint16(v))
	case v <= math.MaxUint32:
		return binary.LittleEndian.AppendUint32(append(b, Const4u), uint32(v))
	}
	return binary.LittleEndian.AppendUint64(append(b, Const8u), v)
}

// AppendUnsigned appends an operator with a ULEB128 operand.
func AppendUnsigned(b []byte, operator byte, v uint64) []byte {
	return leb.AppendUnsigned(append(b, operator), v)
}

// AppendOffset adds a signed offset to the top of the stack.
func AppendOffset(b []byte, offset int64) []byte {
	switch {
	case offset > 0:
		return AppendUnsigned(b, PlusUconst, uint64(offset))
	case offset < 0:
		return append(AppendConstant(b, -uint64(offset)), Minus)
	}
	return b
}

// AppendAddress pushes an address of size bytes.
func AppendAddress(b []byte, address uint64, size int) []byte {
	return binary.LittleEndian.AppendUint64(append(b, Addr), address)[:len(b)+1+size]
}

// AppendRegister names a register as a location.
func AppendRegister(b []byte, number uint32) []byte {
	if number < shortForms {
		return append(b, Reg0+byte(number))
	}
	return AppendUnsigned(b, Regx, uint64(number))
}

// AppendBaseRegister pushes a register's value plus offset.
func AppendBaseRegister(b []byte, number uint32, offset int64) []byte {
	if number < shortForms {
		return leb.AppendSigned(append(b, Breg0+byte(number)), offset)
	}
	return leb.AppendSigned(AppendUnsigned(b, Bregx, uint64(number)), offset)
}

// AppendBitPiece closes a piece of size bits that starts offset bits into its location.
func AppendBitPiece(b []byte, size, offset uint64) []byte {
	return leb.AppendUnsigned(AppendUnsigned(b, BitPiece, size), offset)
}

// AppendPiece closes a piece of size bits, in whole bytes if it can.
func AppendPiece(b []byte, size uint64) []byte {
	if size%8 == 0 {
		return AppendUnsigned(b, Piece, size/8)
	}
	return AppendBitPiece(b, size, 0)
}

// AppendBlock appends bytes after their ULEB128 count.
func AppendBlock(b, block []byte) []byte {
	return append(leb.AppendUnsigned(b, uint64(len(block))), block...)
}

// Call-frame instructions, by their DW_CFA names.
const (
	CFANop              = 0x00
	CFAAdvanceLoc1      = 0x02
	CFAAdvanceLoc2      = 0x03
	CFAAdvanceLoc4      = 0x04
	CFAUndefined        = 0x07
	CFASameValue        = 0x08
	CFARegister         = 0x09
	CFADefCFA           = 0x0c
	CFADefCFAExpression = 0x0f
	CFAExpression       = 0x10
	CFAOffsetExtendedSF = 0x11
	CFADefCFASF         = 0x12
	CFAValExpression    = 0x16
	CFAAdvanceLoc       = 0x40 // plus a delta below 64
	CFAOffset           = 0x80 // plus a register below 64
)
