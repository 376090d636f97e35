package scan

import "github.com/dwarfgen/dwarfgen/internal/cursor"

// Form is a DW_FORM code, which debug/dwarf does not export.
type Form uint16

// The forms.
const (
	FormAddr          Form = 0x01
	FormBlock2        Form = 0x03
	FormBlock4        Form = 0x04
	FormData2         Form = 0x05
	FormData4         Form = 0x06
	FormData8         Form = 0x07
	FormString        Form = 0x08
	FormBlock         Form = 0x09
	FormBlock1        Form = 0x0a
	FormData1         Form = 0x0b
	FormFlag          Form = 0x0c
	FormSdata         Form = 0x0d
	FormStrp          Form = 0x0e
	FormUdata         Form = 0x0f
	FormRefAddr       Form = 0x10
	FormRef1          Form = 0x11
	FormRef2          Form = 0x12
	FormRef4          Form = 0x13
	FormRef8          Form = 0x14
	FormRefUdata      Form = 0x15
	FormIndirect      Form = 0x16
	FormSecOffset     Form = 0x17
	FormExprloc       Form = 0x18
	FormFlagPresent   Form = 0x19
	FormStrx          Form = 0x1a
	FormAddrx         Form = 0x1b
	FormRefSup4       Form = 0x1c
	FormStrpSup       Form = 0x1d
	FormData16        Form = 0x1e
	FormLineStrp      Form = 0x1f
	FormRefSig8       Form = 0x20
	FormImplicitConst Form = 0x21
	FormLoclistx      Form = 0x22
	FormRnglistx      Form = 0x23
	FormRefSup8       Form = 0x24
	FormStrx1         Form = 0x25
	FormStrx2         Form = 0x26
	FormStrx3         Form = 0x27
	FormStrx4         Form = 0x28
	FormAddrx1        Form = 0x29
	FormAddrx2        Form = 0x2a
	FormAddrx3        Form = 0x2b
	FormAddrx4        Form = 0x2c
)

func knownForm(code uint64) bool {
	return code == uint64(FormAddr) || code >= uint64(FormBlock2) && code <= uint64(FormAddrx4)
}

// Version returns the first DWARF version that has the form.
func (f Form) Version() int {
	switch {
	case f <= FormIndirect:
		return 2
	case f <= FormFlagPresent || f == FormRefSig8:
		return 4
	}
	return 5
}

// Format is what the sizes of a unit's fields depend on.
type Format struct {
	Version     int
	AddressSize int
	OffsetSize  int // 4, or 8 in the 64-bit format
}

// readValue passes a field. It returns the field's number, unsigned and with no
// base added, or its bytes if it is a block or an inline string.
func readValue(c *cursor.Cursor, form Form, f *Format) (number uint64, data []byte) {
	switch form {
	case FormData1, FormFlag, FormRef1, FormStrx1, FormAddrx1:
		return uint64(c.U8()), nil
	case FormData2, FormRef2, FormStrx2, FormAddrx2:
		return c.Uint(2), nil
	case FormStrx3, FormAddrx3:
		return c.Uint(3), nil
	case FormData4, FormRef4, FormRefSup4, FormStrx4, FormAddrx4:
		return c.Uint(4), nil
	case FormData8, FormRef8, FormRefSig8, FormRefSup8:
		return c.Uint(8), nil
	case FormSdata:
		return uint64(c.SLEB()), nil
	case FormUdata, FormRefUdata, FormStrx, FormAddrx, FormLoclistx, FormRnglistx:
		return c.ULEB(), nil
	case FormAddr:
		return c.Uint(f.AddressSize), nil
	case FormRefAddr:
		if f.Version == 2 {
			return c.Uint(f.AddressSize), nil
		}
		return c.Uint(f.OffsetSize), nil
	case FormStrp, FormLineStrp, FormSecOffset, FormStrpSup:
		return c.Uint(f.OffsetSize), nil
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
	case FormFlagPresent, FormImplicitConst:
		return 0, nil
	}
	c.Fail(cursor.ErrShort) // the size of the field is unknown
	return 0, nil
}
