package dwarfgen_test

import (
	"debug/dwarf"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/target"
)

func (f fixture) union(tag dwarfgen.Type, variants ...dwarfgen.Variant) dwarfgen.Type {
	return f.m.TaggedUnion(dwarfgen.TaggedUnion{Name: "u", Size: 8, Tag: dwarfgen.Member{Type: tag}, Variants: variants})
}

func (f fixture) slice(space target.Space, count dwarfgen.Property) dwarfgen.Type {
	data := dwarfgen.Field(f.m.Pointer(f.i32, space), 0)
	return f.m.DynamicArray(f.i32, dwarfgen.Descriptor{Size: 16, Data: data, Dimensions: []dwarfgen.Dimension{{Count: count}}})
}

func TestEqualUnionsAndDescriptorsAreOneType(t *testing.T) {
	f := newFixture(target.NVIDIA)
	a := dwarfgen.Variant{Name: "a", Value: 1}
	assert.Equal(t, f.union(f.i32, a), f.union(f.i32, a))
	assert.Equal(t, f.slice(target.Global, dwarfgen.Field(f.i32, 8)), f.slice(target.Global, dwarfgen.Field(f.i32, 8)))
	assert.NotEqual(t, f.slice(target.Global, dwarfgen.Field(f.i32, 8)), f.slice(target.Global, dwarfgen.Field(f.i32, 12)))

	list := f.m.Forward()
	next := []dwarfgen.Member{{Name: "next", Type: f.m.Pointer(list, target.Global)}}
	f.m.Define(list, f.union(f.i32, a, dwarfgen.Variant{Name: "link", Default: true, Members: next}))
	root := readTree(t, openDWARF(t, writeELF(t, f.m)))
	assert.Len(t, root.all(dwarf.TagArrayType), 2)
	for _, part := range root.all(dwarf.TagVariantPart) {
		assert.Equal(t, part.children[0].Offset, part.Val(dwarf.AttrDiscr))
	}
}

func TestRawAttributesOnTypesAndMembers(t *testing.T) {
	f := newFixture(target.X86_64)
	align := dwarfgen.NumberAttribute(dwarf.AttrAlignment, 16)
	member := dwarfgen.Member{Name: "x", Type: f.m.WithAttributes(f.i32, align)}.WithAttributes(align)
	f.m.WithAttributes(f.m.Struct(dwarfgen.Composite{Name: "s", Size: 4, Members: []dwarfgen.Member{member}}), align)
	f.k.Var("plain", f.i32)
	root := readTree(t, openDWARF(t, writeELF(t, f.m)))

	structs, ints := root.all(dwarf.TagStructType), root.all(dwarf.TagBaseType)
	require.Len(t, structs, 1, "nothing refers to the struct without the attribute")
	require.Len(t, ints, 2)
	assert.Nil(t, ints[0].Val(dwarf.AttrAlignment))
	for _, e := range []*entry{structs[0], structs[0].children[0], ints[1]} {
		assert.EqualValues(t, 16, e.Val(dwarf.AttrAlignment))
	}
}

func TestWrongUnionsDescriptorsAndFormulas(t *testing.T) {
	type variant = dwarfgen.Variant
	r5 := dwarfgen.PerLane(target.R(5))
	for want, record := range map[string]func(f fixture){
		`does not tell variants "a" and "b" apart`: func(f fixture) { f.union(f.i32, variant{Name: "a", Value: -1}, variant{Name: "b", Value: 1<<32 - 1}) },
		`does not tell variants "c" and "d" apart`: func(f fixture) { f.union(f.i32, variant{Name: "c", Default: true}, variant{Name: "d", Default: true}) },
		"does not fit in the tag's 32 bits":        func(f fixture) { f.union(f.i32, variant{Name: "a", Value: 1 << 32}) },
		"the tag needs an integer":                 func(f fixture) { f.union(f.m.Float("float", 4), variant{Name: "a"}) },
		`"u" contains itself`: func(f fixture) {
			self := f.m.Forward()
			f.m.Define(self, f.union(f.i32, variant{Name: "a", Members: []dwarfgen.Member{{Type: self}}}))
		},
		"outside the descriptor's 16 bytes":    func(f fixture) { f.slice(target.Global, dwarfgen.Field(f.i32, 13)) },
		"must be a global or generic pointer":  func(f fixture) { f.slice(target.Shared, dwarfgen.Fixed(1)) },
		"has attribute 0xb (ByteSize) already": func(f fixture) { f.m.WithAttributes(f.i32, dwarfgen.NumberAttribute(dwarf.AttrByteSize, 8)) },
		"1, 2 or 4 bytes, not 3":               func(f fixture) { f.m.UTF("char", 3) },
		"only be computed from a register":     func(f fixture) { f.k.Var("v", f.i32).Always(dwarfgen.Computed(dwarfgen.Frame(0), dwarfgen.Formula{})) },
		"must be integers or pointers":         func(f fixture) { f.k.Var("v", f.m.Float("float", 4)).Always(dwarfgen.Computed(r5, dwarfgen.Formula{})) },
	} {
		f := newFixture(target.NVIDIA)
		record(f)
		assert.ErrorContains(t, f.m.WriteELF(io.Discard), want)
	}
}
