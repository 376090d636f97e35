package dwarfread

import (
	"debug/dwarf"
	"math"

	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/dw"
)

// class is what a form's fields hold, with DWARF's names.
type class uint8

const (
	classOther class = iota
	classAddress
	classBlock
	classConstant
	classFlag
	classReference
	classString
)

var classes = [dw.FormAddrx4 + 1]class{
	dw.FormAddr: classAddress, dw.FormAddrx: classAddress,
	dw.FormAddrx1: classAddress, dw.FormAddrx2: classAddress, dw.FormAddrx3: classAddress, dw.FormAddrx4: classAddress,
	dw.FormBlock: classBlock, dw.FormBlock1: classBlock, dw.FormBlock2: classBlock, dw.FormBlock4: classBlock,
	dw.FormExprloc: classBlock, dw.FormData16: classBlock,
	dw.FormData1: classConstant, dw.FormData2: classConstant, dw.FormData4: classConstant, dw.FormData8: classConstant,
	dw.FormSdata: classConstant, dw.FormUdata: classConstant, dw.FormImplicitConst: classConstant,
	dw.FormFlag: classFlag, dw.FormFlagPresent: classFlag,
	dw.FormRef1: classReference, dw.FormRef2: classReference, dw.FormRef4: classReference, dw.FormRef8: classReference,
	dw.FormRefUdata: classReference, dw.FormRefAddr: classReference, dw.FormRefSup4: classReference, dw.FormRefSup8: classReference,
	dw.FormString: classString, dw.FormStrp: classString, dw.FormLineStrp: classString, dw.FormStrpSup: classString, dw.FormStrx: classString,
	dw.FormStrx1: classString, dw.FormStrx2: classString, dw.FormStrx3: classString, dw.FormStrx4: classString,
}

// Constant returns a field's constant. ok is false if it holds none.
func (f *Field) Constant() (n int64, ok bool) {
	return int64(f.Number), classes[f.Form] == classConstant
}

// IsAddress reports whether a field holds an address, or the index of one.
func (f *Field) IsAddress() bool { return classes[f.Form] == classAddress }

// IsBlock reports whether a field's Data is a block or an expression.
func (f *Field) IsBlock() bool { return classes[f.Form] == classBlock }

// SectionOffset returns the offset into another section that a field holds, if it can hold one.
func (f *Field) SectionOffset() (offset uint64, ok bool) {
	return f.Number, f.Form == dw.FormSecOffset || f.Form == dw.FormData4 || f.Form == dw.FormData8
}

// Reference returns the entry that a field refers to. ok is false if it refers
// to none, or to one in a type unit or in a supplementary file that is missing.
func (u *Unit) Reference(f *Field) (to dwarf.Offset, ok bool) {
	from := u.Offset
	switch f.Form {
	case dw.FormRefAddr:
		from = u.sections.Origin
	case dw.FormRefSup4, dw.FormRefSup8:
		if u.sections.Supplement == nil {
			return 0, false
		}
		from = u.sections.Supplement.Origin
	}
	return dwarf.Offset(uint64(from) + min(f.Number, math.MaxInt32)), classes[f.Form] == classReference
}

// AddressOf returns the address that a field of an entry holds. ok is false if it holds none.
func (u *Unit) AddressOf(e Entry, f *Field) (address uint64, ok bool, err error) {
	if f.Form == dw.FormAddr || classes[f.Form] != classAddress {
		return f.Number, f.Form == dw.FormAddr, nil
	}
	address, _, ok = u.Address(f.Number)
	if !ok {
		err = u.Fault(defect.Entry, e.Offset, "address index %d lies outside .debug_addr", f.Number)
	}
	return address, ok, err
}

// Address returns an element of the unit's part of .debug_addr, and its place there.
func (u *Unit) Address(index uint64) (address uint64, at Span, ok bool) {
	address, ok = slot(u.sections.Addr, u.addrBase, index, u.AddressSize)
	return address, Span{int(u.addrBase) + int(index)*u.AddressSize, u.AddressSize}, ok
}

// Text returns the string that a field of an entry holds. It is empty if the
// field holds none, or one in a supplementary file that is missing.
func (u *Unit) Text(e Entry, f *Field) (text []byte, err error) {
	s, ok := u.sections, true
	switch f.Form {
	case dw.FormString:
		text = f.Data
	case dw.FormStrp:
		text, ok = StringAt(s.Str, f.Number)
	case dw.FormLineStrp:
		text, ok = StringAt(s.LineStr, f.Number)
	case dw.FormStrpSup:
		if s.Supplement != nil {
			text, ok = StringAt(s.Supplement.Str, f.Number)
		}
	case dw.FormStrx, dw.FormStrx1, dw.FormStrx2, dw.FormStrx3, dw.FormStrx4:
		var offset uint64
		offset, ok = slot(s.StrOffsets, u.strOffsetsBase, f.Number, u.OffsetSize)
		if ok {
			text, ok = StringAt(s.Str, offset)
		}
	}
	if !ok {
		return nil, u.Fault(defect.String, e.Offset, "string offset or index %#x leads to no string", f.Number)
	}
	return text, nil
}

// StringField returns the place in .debug_str_offsets of a string index that CheckStrings has accepted.
func (u *Unit) StringField(index uint64) Span {
	return Span{int(u.strOffsetsBase) + int(index)*u.OffsetSize, u.OffsetSize}
}

// Value returns what a field of an entry holds, with the types of [dwarf.Field].
func (u *Unit) Value(e Entry, f *Field) (any, error) {
	switch classes[f.Form] {
	case classAddress:
		address, _, err := u.AddressOf(e, f)
		return address, err
	case classBlock:
		return f.Data, nil
	case classConstant:
		return int64(f.Number), nil
	case classFlag:
		return f.Number != 0, nil
	case classString:
		text, err := u.Text(e, f)
		return string(text), err
	case classReference:
		if to, ok := u.Reference(f); ok {
			return to, nil
		}
	case classOther:
	}
	return f.Number, nil
}

// Decode returns an entry with the values of its fields. It leaves their Class unset.
func (u *Unit) Decode(e Entry) (*dwarf.Entry, error) {
	decoded := &dwarf.Entry{Offset: e.Offset, Tag: e.Tag, Children: e.HasChildren, Field: make([]dwarf.Field, 0, len(e.Attrs))}
	for f := range u.Fields(e) {
		value, err := u.Value(e, &f)
		if err != nil {
			return nil, err
		}
		decoded.Field = append(decoded.Field, dwarf.Field{Attr: f.Attr, Val: value})
	}
	return decoded, nil
}
