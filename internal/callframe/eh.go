package callframe

import (
	"errors"
	"fmt"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/expr"
)

// .eh_frame is the loaded form of .debug_frame, which the Linux Standard Base
// describes. It marks a CIE and points to one in another way, and a CIE's
// augmentation says how the addresses of its FDEs are encoded.

// The two halves of a pointer encoding, DW_EH_PE_*. Zero is a plain address.
const (
	formatBits, originBits = 0x0f, 0x70

	formatULEB, formatUint16, formatUint32, formatUint64 = 0x1, 0x2, 0x3, 0x4
	formatSLEB, formatInt16, formatInt32, formatInt64    = 0x9, 0xa, 0xb, 0xc

	fromField = 0x10 // the value counts from its own address
)

// ReadEH is [Read] for a relocated .eh_frame that is loaded at an address.
func ReadEH(section []byte, address uint64, addressSize int) *Table {
	t := &Table{Section: ".eh_frame", isEH: true, address: address}
	t.read(section, addressSize)
	return t
}

// readAugmentation reads the data that an augmentation such as "zPLR" adds to a CIE.
func (cie *CIE) readAugmentation(augmentation string) error {
	letters, hasData := strings.CutPrefix(augmentation, "z")
	if !hasData {
		return nil
	}
	data := cie.instructions.Sub(cie.instructions.ULEB())
	cie.hasData, cie.opaque = true, false
	for _, letter := range letters {
		switch letter {
		case 'R':
			cie.encoding = data.U8()
		case 'L': // how the FDE's own data is encoded, which is passed over
			data.U8()
		case 'P': // the routine that handles exceptions
			cie.number(&data, data.U8())
		case 'S', 'B', 'G': // they have no data, and change no rule
		default:
			cie.opaque = true
			return nil
		}
	}
	if origin := cie.encoding &^ formatBits; origin != 0 && origin != fromField {
		return fmt.Errorf("the pointer encoding %#x is not known", cie.encoding)
	}
	return data.Err()
}

// address reads an address of code.
func (cie *CIE) address(c *cursor.Cursor) uint64 {
	field := cie.table.address + uint64(c.Pos())
	address := cie.number(c, cie.encoding)
	if cie.encoding&originBits == fromField {
		address += field
	}
	return address << (64 - 8*cie.AddressSize) >> (64 - 8*cie.AddressSize)
}

// number reads a field in the format of a pointer encoding.
func (cie *CIE) number(c *cursor.Cursor, encoding byte) uint64 {
	switch format := encoding & formatBits; format {
	case 0:
		return c.Uint(cie.AddressSize)
	case formatULEB:
		return c.ULEB()
	case formatSLEB:
		return uint64(c.SLEB())
	case formatUint16, formatUint32, formatUint64:
		return c.Uint(2 << (format - formatUint16))
	case formatInt16, formatInt32, formatInt64:
		size := 2 << (format - formatInt16)
		return expr.SignExtend(c.Uint(size), 8*size)
	}
	c.Fail(errors.New("a pointer has an unknown format"))
	return 0
}
