package inspect_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/target"
)

func TestBreakpointOnALineThatHoldsOnlyAnInlinedCall(t *testing.T) {
	m := dwarfgen.New(target.AMDGPU)
	src, header := m.File("k.cu", ""), m.File("wait.h", "")
	wait, outer := m.Function("wait", header.Pos(1, 1)), m.Function("outer", header.Pos(10, 1))
	k := m.Kernel("k", src.Pos(1, 1), make([]byte, 0x40))
	k.At(0, src.Pos(2, 1))
	k.Inline(wait, src.Pos(4, 3)).At(0x08, header.Pos(2, 1))
	k.Inline(wait, src.Pos(4, 20)).At(0x10, header.Pos(2, 1)) // a second call on the line
	k.Inline(wait, src.Pos(4, 3)).At(0x18, header.Pos(2, 1))  // the first, unrolled
	k.Inline(outer, src.Pos(5, 3)).Inline(wait, header.Pos(11, 3)).At(0x20, header.Pos(2, 1))
	k.At(0x28, src.Pos(6, 1))
	k.Inline(wait, src.Pos(6, 9)).At(0x30, header.Pos(2, 1))
	k.At(0x38, src.Pos(7, 1))
	f := loaded(t, emitted(t, m))
	for _, c := range []struct {
		file    string
		line    int
		offsets []uint64
	}{
		{"k.cu", 3, []uint64{0x08, 0x18}},
		{"k.cu", 4, []uint64{0x08, 0x18}},
		{"k.cu", 5, []uint64{0x20}},
		{"wait.h", 11, []uint64{0x20}},
		{"k.cu", 6, []uint64{0x28}}, // which has a statement of its own
	} {
		places, err := f.Breakpoints(c.file, c.line)
		require.NoError(t, err)
		var offsets []uint64
		for _, at := range places {
			offsets = append(offsets, at.Offset)
		}
		assert.Equal(t, c.offsets, offsets, "%s:%d", c.file, c.line)
	}
}

func TestBreakpointsMatchWholePathElements(t *testing.T) {
	m := dwarfgen.New(target.AMDGPU)
	k := m.Kernel("k", m.File("/src/k.cu", "").Pos(1, 1), make([]byte, 0x40))
	for i, path := range []string{"/src/lib/util.h", "/src/mylib/util.h", "/src/lib/myutil.h"} {
		header := m.File(path, "")
		k.Inline(m.Function(path, header.Pos(1, 1)), m.File("/src/k.cu", "").Pos(2+i, 1)).At(dwarfgen.Offset(0x10*i), header.Pos(10+i/2, 1))
	}
	f := loaded(t, emitted(t, m))
	for file, want := range map[string][]uint64{
		"util.h": {0, 0x10}, "lib/util.h": {0}, "./mylib/util.h": {0x10}, `src\lib\util.h`: {0}, "/src/lib/util.h": {0},
		"myutil.h": {0x20}, "ib/util.h": nil, "/lib/util.h": nil, "til.h": nil,
	} {
		places, err := f.Breakpoints(file, 10)
		var offsets []uint64
		for _, at := range places {
			offsets = append(offsets, at.Offset)
		}
		assert.Equal(t, want, offsets, file)
		assert.Equal(t, want == nil, err != nil, file)
	}
}

func TestFunctionsAreFoundAsPeopleAndToolsSpellThem(t *testing.T) {
	m := dwarfgen.New(target.AMDGPU)
	const fill, less, local = "_ZN2ns4fillIiEEvPT_", "_ZN3VecltERKS_", "__nv_static_26__4a5b_4_k_cu_1f__Z6helperi"
	for _, name := range []string{fill, less, local} {
		m.Kernel(name, m.File("k.cu", "").Pos(1, 1), make([]byte, 0x40))
	}
	f := loaded(t, emitted(t, m))
	for name, want := range map[string]string{
		"fill": fill, "fill<int>": fill, "ns::fill": fill, "ns::fill<int>": fill, "void ns::fill<int>(int *)": fill, "void ns::fill<int>(T1 *)": fill,
		"[clone void ns::fill<int>(T1 *)] put(int)": fill, "Vec::operator<": less, "operator<": less, "helper(int)": local,
		"other::fill": "", "ns::fill<float>": "", "Vec::operator": "",
	} {
		at, err := f.In(name, 8)
		assert.Equal(t, want, at.Kernel, "%s: %v", name, err)
	}
}
