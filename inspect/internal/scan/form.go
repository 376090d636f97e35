package scan

import (
	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/dw"
)

// Format is what the sizes of a unit's fields depend on.
type Format struct {
	Version     int
	AddressSize int
	OffsetSize  int // 4, or 8 in the 64-bit format
}

// specOf describes the fields of a form's code, if it is known.
func (f *Format) specOf(code uint64) (spec AttrSpec, known bool) {
	switch {
	case code == uint64(dw.FormAddr), code >= uint64(dw.FormBlock2) && code <= uint64(dw.FormAddrx4):
		spec.Form = dw.Form(code)
	case code == uint64(dw.FormGNUAddrIndex):
		spec.Form = dw.FormAddrx
	case code == uint64(dw.FormGNUStrIndex):
		spec.Form = dw.FormStrx
	case code == uint64(dw.FormGNUStrpAlt):
		spec.Form = dw.FormStrpSup
	case code == uint64(dw.FormGNURefAlt) && f.OffsetSize == 4:
		spec.Form = dw.FormRefSup4
	case code == uint64(dw.FormGNURefAlt):
		spec.Form = dw.FormRefSup8
	}
	spec.GNU = code != uint64(spec.Form)
	spec.size = int8(f.sizeOf(spec.Form))
	return spec, spec.Form != 0
}

// varies is the size of a form whose fields are not all of one size.
const varies = -1

func (f *Format) sizeOf(form dw.Form) int {
	switch form {
	case dw.FormFlagPresent, dw.FormImplicitConst:
		return 0
	case dw.FormData1, dw.FormFlag, dw.FormRef1, dw.FormStrx1, dw.FormAddrx1:
		return 1
	case dw.FormData2, dw.FormRef2, dw.FormStrx2, dw.FormAddrx2:
		return 2
	case dw.FormStrx3, dw.FormAddrx3:
		return 3
	case dw.FormData4, dw.FormRef4, dw.FormRefSup4, dw.FormStrx4, dw.FormAddrx4:
		return 4
	case dw.FormData8, dw.FormRef8, dw.FormRefSig8, dw.FormRefSup8:
		return 8
	case dw.FormAddr:
		return f.AddressSize
	case dw.FormRefAddr:
		if f.Version == 2 {
			return f.AddressSize
		}
		return f.OffsetSize
	case dw.FormStrp, dw.FormLineStrp, dw.FormSecOffset, dw.FormStrpSup:
		return f.OffsetSize
	}
	return varies
}

// resolve gives a field of DW_FORM_indirect the form that it starts with.
func (f *Format) resolve(c *cursor.Cursor, spec *AttrSpec) {
	attr := spec.Attr
	*spec, _ = f.specOf(c.ULEB())
	spec.Attr = attr
}

// read passes a field. It returns the field's number, with no base added, or its
// bytes if it is a block or an inline string.
func (s *AttrSpec) read(c *cursor.Cursor) (number uint64, data []byte) {
	switch {
	case s.size == 1:
		return uint64(c.U8()), nil
	case s.size > 1:
		return c.Uint(int(s.size)), nil
	}
	switch s.Form {
	case dw.FormFlagPresent:
		return 1, nil
	case dw.FormImplicitConst:
		return uint64(s.implicit), nil
	case dw.FormSdata:
		return uint64(c.SLEB()), nil
	case dw.FormUdata, dw.FormRefUdata, dw.FormStrx, dw.FormAddrx, dw.FormLoclistx, dw.FormRnglistx:
		return c.ULEB(), nil
	case dw.FormString:
		return 0, c.CString()
	case dw.FormData16:
		return 0, c.Bytes(16)
	case dw.FormBlock1:
		return 0, c.Bytes(c.Uint(1))
	case dw.FormBlock2:
		return 0, c.Bytes(c.Uint(2))
	case dw.FormBlock4:
		return 0, c.Bytes(c.Uint(4))
	case dw.FormBlock, dw.FormExprloc:
		return 0, c.Bytes(c.ULEB())
	}
	c.Fail(cursor.ErrShort) // the size of the field is unknown
	return 0, nil
}
