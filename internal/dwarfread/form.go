package dwarfread

import (
	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/dw"
)

// Format is what the sizes of a unit's fields depend on.
type Format dw.Format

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
	spec.size = int8(dw.Format(*f).SizeOf(spec.Form))
	return spec, spec.Form != 0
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
	}
	return dw.Format{}.Read(c, s.Form) // no other form's size depends on the format
}

// Code returns the form's code as the abbreviation has it, which differs from Form for GNU's forms.
func (s *AttrSpec) Code() dw.Form {
	if !s.GNU {
		return s.Form
	}
	return gnuForms[s.Form]
}

var gnuForms = map[dw.Form]dw.Form{
	dw.FormAddrx: dw.FormGNUAddrIndex, dw.FormStrx: dw.FormGNUStrIndex, dw.FormStrpSup: dw.FormGNUStrpAlt,
	dw.FormRefSup4: dw.FormGNURefAlt, dw.FormRefSup8: dw.FormGNURefAlt,
}
