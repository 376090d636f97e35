package dwarfread

import (
	"debug/dwarf"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/dw"
)

// unitOf returns a unit of version 5, with addresses of 4 bytes, that holds some entries.
func unitOf(entries ...byte) []byte {
	body := append([]byte{5, 0, dw.UTCompile, 4, 0, 0, 0, 0}, entries...)
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(body))), body...)
}

// The usual compilers number their abbreviations from 1 and never write DW_FORM_indirect, but DWARF allows otherwise.
func TestSparseCodesAndIndirectFormsAgreeWithDebugDwarf(t *testing.T) {
	const name, line, indirect = byte(dwarf.AttrName), byte(dwarf.AttrDeclLine), byte(dw.FormIndirect)
	s := &Sections{
		Abbrev: []byte{
			0xc8, 1, byte(dwarf.TagSubprogram), 0, line, indirect, name, indirect, 0, 0, // code 200
			7, byte(dwarf.TagCompileUnit), 1, name, byte(dw.FormString), 0, 0,
			1, byte(dwarf.TagVariable), 0, name, indirect, 0, 0,
			0,
		},
		Str: []byte("\x00shared\x00"),
		Info: unitOf(
			7, 'u', 0,
			1, byte(dw.FormString), 'v', 0,
			0xc8, 1, byte(dw.FormData2), 0x34, 0x12, byte(dw.FormStrp), 1, 0, 0, 0,
			0xc8, 1, byte(dw.FormUdata), 0x81, 1, byte(dw.FormString), 'f', 0,
			0),
	}
	theirs, err := dwarf.New(s.Abbrev, nil, nil, s.Info, nil, nil, nil, s.Str)
	require.NoError(t, err)
	units, err := Units(s, defect.NewBudget(1<<10))
	require.NoError(t, err)
	u, entries := units[0], theirs.Reader()
	require.NoError(t, u.ReadEntries())
	require.Len(t, u.Entries, 4)
	for _, e := range u.Entries {
		want, err := entries.Next()
		require.NoError(t, err)
		got, err := u.Decode(e)
		require.NoError(t, err)
		for i := range want.Field {
			want.Field[i].Class = dwarf.ClassUnknown // which Decode does not give
		}
		assert.Equal(t, want, got)
	}
	outline, err := u.Outline(nil)
	require.NoError(t, err)
	require.Len(t, outline, 3) // without the variable
	assert.Equal(t, []dwarf.Offset{u.Entries[2].Offset, u.Entries[3].Offset}, []dwarf.Offset{outline[1].Offset, outline[2].Offset})
}

// The codes are those of tables 7.10 and 7.30 in DWARF 5.
func TestEveryKindOfListEntry(t *testing.T) {
	entries := []struct {
		location, ranges byte
		operands         []byte
		want             ListEntry
	}{
		{4, 4, []byte{1, 2}, ListEntry{Low: 0x11, High: 0x12}}, // from the unit's base
		{1, 1, []byte{1}, ListEntry{}},
		{4, 4, []byte{1, 2}, ListEntry{Low: 0x201, High: 0x202}},
		{2, 2, []byte{0, 1}, ListEntry{Low: 0x100, High: 0x200}},
		{3, 3, []byte{1, 8}, ListEntry{Low: 0x200, High: 0x208}},
		{6, 5, []byte{0, 3, 0, 0}, ListEntry{}},
		{4, 4, []byte{0, 4}, ListEntry{Low: 0x300, High: 0x304}},
		{7, 6, []byte{0, 4, 0, 0, 0, 5, 0, 0}, ListEntry{Low: 0x400, High: 0x500}},
		{8, 7, []byte{0, 6, 0, 0, 0x80, 1}, ListEntry{Low: 0x600, High: 0x680}},
	}
	s := &Sections{
		Abbrev: []byte{1, byte(dwarf.TagCompileUnit), 0, byte(dwarf.AttrAddrBase), byte(dw.FormSecOffset), 0, 0, 0},
		Info:   unitOf(1, 8, 0, 0, 0),
		Addr:   []byte{12, 0, 0, 0, 5, 0, 4, 0, 0, 1, 0, 0, 0, 2, 0, 0},
	}
	want := map[ListKind][]ListEntry{}
	for i, e := range entries {
		s.RngLists = append(append(s.RngLists, e.ranges), e.operands...)
		s.LocLists = append(append(s.LocLists, e.location), e.operands...)
		if e.want.High != 0 {
			want[RangeList] = append(want[RangeList], e.want)
			s.LocLists, e.want.Expr = append(s.LocLists, 1, byte(i)), []byte{byte(i)}
			want[LocationList] = append(want[LocationList], e.want)
		}
	}
	s.RngLists, s.LocLists = append(s.RngLists, 0), append(s.LocLists, 5, 1, 0x50, 0)
	want[LocationList] = append(want[LocationList], ListEntry{Default: true, Expr: []byte{0x50}})

	budget := defect.NewBudget(1 << 10)
	units, err := Units(s, budget)
	require.NoError(t, err)
	for kind, list := range want {
		got, err := units[0].AppendList(nil, kind, 0, 0x10, budget)
		require.NoError(t, err)
		assert.True(t, slices.EqualFunc(list, got, func(a, b ListEntry) bool {
			return a.Low == b.Low && a.High == b.High && a.Default == b.Default && slices.Equal(a.Expr, b.Expr)
		}), "got %+v", got)
	}
}
