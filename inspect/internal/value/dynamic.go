package value

import (
	"debug/dwarf"
	"errors"
	"fmt"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/eval"
)

// This file holds the types whose shape depends on the value, and so on the lane.

// variant is one alternative of a tagged union.
type variant struct {
	value     uint64
	isDefault bool
}

// addVariants gives t the tag of a variant part, and the members of all its variants.
func (r *Types) addVariants(t *Type, part *dwarf.Entry) error {
	if t.hasVariants {
		return errors.New("its type has several variant parts")
	}
	t.hasVariants = true
	if offset, tagged := part.Val(dwarf.AttrDiscr).(dwarf.Offset); tagged {
		e, err := r.entry(offset)
		if err != nil {
			return err
		}
		t.tag = r.member(e)
		if t.tag.err != nil || t.tag.bits > 64 {
			return errors.New("its tag is no integer of up to 64 bits")
		}
	}
	variants, err := r.children(part, func(tag dwarf.Tag) bool { return tag == dwarf.TagVariant })
	if err != nil {
		return err
	}
	for _, e := range variants {
		members, err := r.children(e, func(tag dwarf.Tag) bool { return tag == dwarf.TagMember || tag == dwarf.TagVariantPart })
		if err != nil {
			return err
		}
		nests := slices.ContainsFunc(members, func(c *dwarf.Entry) bool { return c.Tag == dwarf.TagVariantPart })
		if nests || isComputed(e, dwarf.AttrDiscrValue, dwarf.AttrDiscrList) {
			return errors.New("its type has a variant with several tags or with variants of its own")
		}
		value, hasValue := e.Val(dwarf.AttrDiscrValue).(int64)
		v := &variant{uint64(value), !hasValue}
		t.variants = append(t.variants, v)
		for _, c := range members {
			m := r.member(c)
			m.variant = v
			t.members = append(t.members, m)
		}
	}
	return nil
}

// variantAt returns the variant that the tagged union at l holds.
func (r *Reader) variantAt(l eval.Location, t *Type) (*variant, error) {
	r.charge(len(t.variants) + len(t.members))
	var tag uint64
	if t.tag.Type != nil {
		data, err := r.Machine.Read(l.PlusBits(t.tag.offset), int(t.tag.bits))
		if err != nil {
			return nil, err
		}
		tag = cursor.Uint(data)
		for _, v := range t.variants {
			if !v.isDefault && v.value&(1<<t.tag.bits-1) == tag {
				return v, nil
			}
		}
	}
	for _, v := range t.variants {
		if v.isDefault {
			return v, nil
		}
	}
	return nil, fmt.Errorf("its tag is %d, which no variant has", tag)
}

// dynamicAttrs are the attributes of an array or a subrange that an expression may give.
var dynamicAttrs = []dwarf.Attr{
	dwarf.AttrCount, dwarf.AttrLowerBound, dwarf.AttrUpperBound, dwarf.AttrStride, dwarf.AttrStrideSize,
	dwarf.AttrAllocated, dwarf.AttrAssociated, dwarf.AttrDataLocation,
}

func isDynamic(f dwarf.Field) bool {
	_, isExpression := f.Val.([]byte)
	return isExpression && slices.Contains(dynamicAttrs, f.Attr)
}

// dynamicArray returns an array whose counts are not known, for Reader.arrayAt to fill in.
func dynamicArray(element *Type, e *dwarf.Entry, ranges []*dwarf.Entry) *Type {
	t := element
	for range max(len(ranges), 1) {
		t = &Type{kind: KindArray, element: t, countVaries: true}
	}
	t.entries = append([]*dwarf.Entry{e}, ranges...)
	return t
}

// arrayAt returns the place and the shape of the array that the descriptor at l
// describes. Any other type stays as it is.
func (r *Reader) arrayAt(l eval.Location, t *Type) (eval.Location, *Type) {
	if t.entries == nil {
		return l, t
	}
	machine := *r.Machine
	machine.Object = &l
	data := l
	// These are the type's entries with a constant in place of each expression.
	var settled []*dwarf.Entry
	for _, e := range t.entries {
		e := *e
		e.Field = slices.Clone(e.Field)
		unit, _ := r.program.FindEntry(e.Offset)
		for i, f := range e.Field {
			if !isDynamic(f) {
				continue
			}
			code, err := r.program.Expression(f.Val.([]byte), unit, machine.Budget)
			if err == nil && f.Attr == dwarf.AttrDataLocation {
				data, err = machine.Evaluate(code)
			} else if err == nil {
				e.Field[i].Val, err = machine.Integer(code)
			}
			if err != nil {
				return l, &Type{err: err}
			}
		}
		if e.Val(dwarf.AttrAllocated) == int64(0) || e.Val(dwarf.AttrAssociated) == int64(0) {
			return l, unreadable("the array is not allocated")
		}
		settled = append(settled, &e)
	}
	return data, r.layOut(settled[0], settled[1:])
}
