package dw

import (
	"fmt"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
)

// Format is what the sizes of a unit's fields depend on.
type Format struct {
	Version     int
	AddressSize int
	OffsetSize  int // 4, or 8 in the 64-bit format
}

// Varies is the size of a form whose fields do not all hold a number of one size.
const Varies = -1

// SizeOf returns the size of a form's fields in bytes, or [Varies].
func (f Format) SizeOf(form Form) int {
	switch form {
	case FormFlagPresent, FormImplicitConst:
		return 0
	case FormData1, FormFlag, FormRef1, FormStrx1, FormAddrx1:
		return 1
	case FormData2, FormRef2, FormStrx2, FormAddrx2:
		return 2
	case FormStrx3, FormAddrx3:
		return 3
	case FormData4, FormRef4, FormRefSup4, FormStrx4, FormAddrx4:
		return 4
	case FormData8, FormRef8, FormRefSig8, FormRefSup8:
		return 8
	case FormAddr:
		return f.AddressSize
	case FormRefAddr:
		if f.Version == 2 {
			return f.AddressSize
		}
		return f.OffsetSize
	case FormStrp, FormLineStrp, FormSecOffset, FormStrpSup, FormGNURefAlt, FormGNUStrpAlt:
		return f.OffsetSize
	}
	return Varies
}

// Read passes a field. It returns the field's number, with no base added, or
// its bytes if it is a block or an inline string.
func (f Format) Read(c *cursor.Cursor, form Form) (number uint64, data []byte) {
	if size := f.SizeOf(form); size != Varies {
		return c.Uint(size), nil
	}
	switch form {
	case FormSdata:
		return uint64(c.SLEB()), nil
	case FormUdata, FormRefUdata, FormStrx, FormAddrx, FormLoclistx, FormRnglistx, FormGNUAddrIndex, FormGNUStrIndex:
		return c.ULEB(), nil
	case FormString:
		return 0, c.CString()
	case FormData16:
		return 0, c.Bytes(16)
	case FormBlock1:
		return 0, c.Bytes(c.Uint(1))
	case FormBlock2:
		return 0, c.Bytes(c.Uint(2))
	case FormBlock4:
		return 0, c.Bytes(c.Uint(4))
	case FormBlock, FormExprloc:
		return 0, c.Bytes(c.ULEB())
	}
	c.Fail(fmt.Errorf("form %#x is not known", uint16(form)))
	return 0, nil
}
