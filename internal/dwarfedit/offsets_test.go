package dwarfedit_test

import (
	"debug/dwarf"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/internal/dw"
)

// crossUnit returns two units, as link-time optimisation writes them: a variable in the second
// has a type in the first, by DW_FORM_ref_addr. It also has an unknown tag and a vendor's attribute.
func crossUnit(name byte) elfpack.Debug {
	const unknownTag, vendorAttribute = 0x7f, 0x7f // the low byte of each; 0x417f and 0x3f7f
	abbreviations := []byte{
		1, byte(dwarf.TagCompileUnit), 1, 0, 0,
		2, byte(dwarf.TagBaseType), 0, byte(dwarf.AttrName), byte(dw.FormString), 0, 0,
		3, byte(dwarf.TagVariable), 0, byte(dwarf.AttrType), byte(dw.FormRefAddr), 0, 0,
		4, 0x80 | unknownTag, 0x82, 1, 0, 0x80 | vendorAttribute, 0x7e, byte(dw.FormBlock1), byte(dwarf.AttrType), byte(dw.FormRef1), 0, 0,
		0,
	}
	unit := func(entries ...byte) []byte {
		return slices.Concat([]byte{byte(9 + len(entries)), 0, 0, 0, 4, 0, 0, 0, 0, 0, 8, 1}, entries, []byte{0})
	}
	const first = 12 // the offset of a unit's first child
	info := slices.Concat(unit(4, 2, 3, 0xee, first+5, 2, name, 0), unit(3, first+5, 0, 0, 0))
	return elfpack.Debug{Sections: []elfpack.Section{{Name: ".debug_abbrev", Data: abbreviations}, {Name: ".debug_info", Data: info}}}
}

// typesOf returns the name of the type of each entry that has one.
func typesOf(t *testing.T, data []byte) (names []any) {
	all := treeOf(t, data)
	for _, n := range all.nodes {
		if to, ok := n.Val(dwarf.AttrType).(dwarf.Offset); ok {
			require.Contains(t, all.byOffset, to)
			names = append(names, all.byOffset[to].Val(dwarf.AttrName))
		}
	}
	return names
}

func TestReferencesBetweenUnitsFollowTheirEntries(t *testing.T) {
	binary := readFile(t, "../../testdata/amdgpu/scale-gfx942-O2-dw4/scale.hsaco")
	with := func(data []byte, name byte, keep bool) []byte {
		f := model(t, data)
		if keep {
			f.Keep()
		}
		require.NoError(t, f.Attach(crossUnit(name)))
		return written(t, f)
	}
	old := with(binary, 'a', false)

	out, _ := rewritten(t, binary, old) // DW_FORM_ref1 grows, so the type moves
	assert.Equal(t, []any{"a", "a"}, typesOf(t, out))
	assert.Equal(t, treeOf(t, old).entries(every), treeOf(t, out).entries(every))

	assert.Equal(t, []any{"a", "a", "b", "b"}, typesOf(t, with(old, 'b', true)))
}
