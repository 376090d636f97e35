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

// GNU's forms for split units and supplementary files, from before DWARF 5 had its own.
const (
	formGNUAddrIndex = 0x1f01
	formGNUStrIndex  = 0x1f02
	formGNURefAlt    = 0x1f20
	formGNUStrpAlt   = 0x1f21
)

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

// specOf describes the fields of a form's code, if it is known.
func (f *Format) specOf(code uint64) (spec AttrSpec, known bool) {
	switch {
	case code == uint64(FormAddr), code >= uint64(FormBlock2) && code <= uint64(FormAddrx4):
		spec.Form = Form(code)
	case code == formGNUAddrIndex:
		spec.Form = FormAddrx
	case code == formGNUStrIndex:
		spec.Form = FormStrx
	case code == formGNUStrpAlt:
		spec.Form = FormStrpSup
	case code == formGNURefAlt && f.OffsetSize == 4:
		spec.Form = FormRefSup4
	case code == formGNURefAlt:
		spec.Form = FormRefSup8
	}
	spec.GNU = code != uint64(spec.Form)
	spec.size = int8(f.sizeOf(spec.Form))
	return spec, spec.Form != 0
}

// varies is the size of a form whose fields are not all of one size.
const varies = -1

func (f *Format) sizeOf(form Form) int {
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
	case FormStrp, FormLineStrp, FormSecOffset, FormStrpSup:
		return f.OffsetSize
	}
	return varies
}

// direct returns what a field really is, which one of DW_FORM_indirect says first.
func (f *Format) direct(c *cursor.Cursor, spec AttrSpec) AttrSpec {
	if spec.Form != FormIndirect {
		return spec
	}
	direct, _ := f.specOf(c.ULEB())
	direct.Attr = spec.Attr
	return direct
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
	case FormFlagPresent:
		return 1, nil
	case FormImplicitConst:
		return uint64(s.implicit), nil
	case FormSdata:
		return uint64(c.SLEB()), nil
	case FormUdata, FormRefUdata, FormStrx, FormAddrx, FormLoclistx, FormRnglistx:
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
	c.Fail(cursor.ErrShort) // the size of the field is unknown
	return 0, nil
}
