package value

import (
	"encoding/binary"
	"fmt"

	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/internal/eval"
)

// This file has what a type tells before any value is read.

// Kind returns the kind of the type's values, or KindMissing if they cannot be read.
func (t *Type) Kind() Kind {
	if t == nil || t.err != nil {
		return KindMissing
	}
	return t.kind
}

// Len counts the parts of a value of type t. It is false for an array whose descriptor holds the count.
func (r *Types) Len(t *Type) (count uint64, fixed bool) {
	switch t.Kind() {
	case KindArray:
		return t.count, !t.countVaries
	case KindStruct:
		return uint64(len(t.members)), true
	case KindPointer:
		if r.At(t.pointee).err == nil {
			return 1, true
		}
	}
	return 0, true
}

// Part returns the name and the type of an element or a member. The type is nil if there is none.
func (r *Types) Part(t *Type, i uint64) (string, *Type) {
	index := fmt.Sprintf("[%d]", int64(i))
	switch kind := t.Kind(); {
	case kind == KindPointer:
		return index, r.At(t.pointee)
	case kind == KindArray && (t.countVaries || i < t.count):
		return index, t.element
	case kind == KindStruct && i < uint64(len(t.members)):
		return t.members[i].name, t.members[i].Type
	}
	return index, nil
}

// Base returns the type as the operators of an expression use it.
func (t *Type) Base() (eval.Type, error) {
	base := eval.Type{Bytes: int(min(t.bits, maxScalarBits) / 8), Encoding: eval.Unsigned}
	switch {
	case t.kind == KindFloat:
		base.Encoding = eval.Float
	case t.signed:
		base.Encoding = eval.Signed
	}
	return base, t.err
}

// ConstantBytes returns a variable's DW_AT_const_value as a value of the type would be stored.
func (t *Type) ConstantBytes(v *model.Variable) []byte {
	switch c := v.Const.Val.(type) {
	case []byte:
		return c
	case string:
		return append([]byte(c), 0)
	case int64:
		var high uint64 // for 128-bit integers
		if c < 0 && t.signed {
			high = ^high
		}
		return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, uint64(c)), high)
	}
	return nil
}
