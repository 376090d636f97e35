package dwarfgen_test

import (
	"debug/dwarf"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
	"github.com/dwarfgen/dwarfgen/visamap"
)

func readCase(t testing.TB, name, file string) []byte {
	data, err := os.ReadFile(filepath.Join("../testdata/intel", name, file))
	require.NoError(t, err)
	return data
}

// igcExpressions returns every location expression that IGC wrote for a case.
func igcExpressions(t *testing.T, name string) map[string]bool {
	image := readCase(t, name, "igc.elf")
	root, found := readTree(t, openDWARF(t, image)), map[string]bool{}
	for _, v := range append(root.all(dwarf.TagVariable), root.all(dwarf.TagFormalParameter)...) {
		switch loc := v.Val(dwarf.AttrLocation).(type) {
		case []byte:
			found[spaced(loc)] = true
		case int64:
			for _, e := range readList(sectionData(t, image, ".debug_loc"), loc) {
				found[e.expression] = true
			}
		}
	}
	return found
}

// TestExpressionsEqualIGC2024 gives each placement that IGC 1.0.17537 made, and
// wants exactly the set of expressions that it wrote.
//
// One difference is allowed for. IGC 2024 also ends the low half of a SIMD32
// value with DW_OP_stack_value, ahead of the skip over the high half. DWARF lets
// only a piece follow that operator, and current IGC writes it once, at the end,
// as we do. The branch over the low half is therefore one byte shorter, and the
// skip, which no longer passes the final operator, too.
func TestExpressionsEqualIGC2024(t *testing.T) {
	toCurrentForm := strings.NewReplacer("2a 28 11 00", "2a 28 10 00", "9f 2f 10 00", "2f 0f 00")
	type placed struct {
		size     int
		location dwarfgen.Location
	}
	perLane := func(registers ...int) (all []placed) {
		for _, r := range registers {
			all = append(all, placed{4, dwarfgen.PerLane(target.GRF(r))})
		}
		return all
	}
	halves := func(low int) placed {
		return placed{4, dwarfgen.Halves(dwarfgen.PerLane(target.GRF(low)), dwarfgen.PerLane(target.GRF(low+2)))}
	}
	uniform := func(r, at int) placed { return placed{4, dwarfgen.Uniform(target.GRF(r).Byte(at))} }
	private := func(size int, at uint64) placed { return placed{size, dwarfgen.Memory(target.Private, at)} }

	for name, c := range map[string]struct {
		lanes  int
		places []placed
	}{
		"v17537_inline_header":          {16, append(perLane(7, 13, 20, 23, 25, 29, 31, 38), uniform(5, 16))},
		"v17537_subroutines":            {8, append(perLane(7, 9, 12, 13, 15), uniform(5, 8))},
		"v17537_noopt_calls":            {8, []placed{private(8, 0x40), private(4, 0), private(4, 0x20)}},
		"v17537_two_kernels/pair_sum":   {32, []placed{uniform(8, 16), halves(12), halves(24), halves(16)}},
		"v17537_two_kernels/shift_left": {32, []placed{uniform(8, 16), halves(12), halves(16)}},
	} {
		want, got := map[string]bool{}, map[string]bool{}
		for expression := range igcExpressions(t, name) {
			want[toCurrentForm.Replace(expression)] = true
		}
		for _, p := range c.places {
			f := expressionCase{target: target.Intel, lanes: c.lanes, size: p.size, location: p.location}.build()
			got[locationOf(t, f.m)[0].expression] = true
		}
		assert.Equal(t, want, got, name)
	}
}

// streamFixture is a real kernel with its debug stream, and no IR instructions.
func streamFixture(t testing.TB, name string, tgt target.Target, lanes int) fixture {
	f := newFixture(tgt)
	stream, err := visamap.Decode(readCase(t, name, "kernel.dbg"))
	require.NoError(t, err)
	f.k.SetCode(readCase(t, name, "kernel.isa.bin"))
	f.k.SetDebugStream(stream)
	f.k.SetLanes(lanes)
	return f
}

func TestNamingAVISAVariableIsEnough(t *testing.T) {
	const inR13 = "ed 33 25 23 1d ed 37 1a 08 20 1e fe 20 9f"
	for name, c := range map[string]struct {
		kernel string
		lanes  int
		place  func(dwarfgen.Variable)
		want   []listed
	}{
		// IGC's list for h is [0xc8, 0xf0). The last read is the instruction at 0xe0.
		"per lane": {"v17537_subroutines", 8, func(v dwarfgen.Variable) { v.Always(dwarfgen.PerLaneVISA("V53")) }, []listed{{0xc8, 0xe8, inR13}}},
		"cut to a range": {
			"v17537_subroutines", 8, func(v dwarfgen.Variable) { v.Live(0xd0, 0x100, dwarfgen.PerLaneVISA("V53")) }, []listed{{0xd0, 0xe8, inR13}},
		},
		"uniform": {
			"v17537_subroutines", 8, func(v dwarfgen.Variable) { v.Always(dwarfgen.UniformVISA("V34")) }, []listed{{0, 0x58, "45 08 40 fe 20 9f"}},
		},
		"in halves": {
			"v17537_two_kernels/pair_sum", 32,
			func(v dwarfgen.Variable) {
				v.LiveIndexes(17, 19, dwarfgen.Halves(dwarfgen.PerLaneVISA("V54"), dwarfgen.PerLaneVISA("V55")))
			},
			[]listed{{0x190, 0x1b0, "ed 40 2a 28 10 00 ed 33 25 23 1c ed 37 1a 08 20 1e fe 20 2f 0f 00 ed 40 1c 33 25 23 1e ed 37 1a 08 20 1e fe 20 9f"}},
		},
		"spilled": {
			"spill", 32,
			func(v dwarfgen.Variable) {
				v.Live(0x100, 0x200, dwarfgen.Halves(dwarfgen.PerLaneVISA("V54"), dwarfgen.PerLaneVISA("V55")))
			},
			[]listed{{0x100, 0x200, "ed 40 2a 28 0a 00 76 00 ed 32 24 22 06 2f 0a 00 76 c0 00 ed 40 1c 32 24 22 06 9f"}},
		},
	} {
		f := streamFixture(t, c.kernel, target.Intel, c.lanes)
		c.place(f.k.Var("v", f.i32))
		assert.Equal(t, c.want, locationOf(t, f.m), name)
	}
}

// IGC writes a stride of 4 bytes for these, but its code has words packed and
// bytes 1 or 2 apart.
func TestNarrowVISAVariablesFollowTheFinalizer(t *testing.T) {
	const packedWords = "ed 34 25 23 1d ed 3f 1a 40 1e fe 10 9f"
	variable := dwarfgen.PerLaneVISA("V53")
	for name, c := range map[string]struct {
		size     int
		location dwarfgen.Location
		want     string
	}{
		"words":              {2, variable, packedWords},
		"words as a piece":   {4, variable.Piece(0, 2), packedWords + " 93 02 93 02"},
		"words with a gap":   {2, variable.Stride(4), "ed 33 25 23 1d ed 37 1a 08 20 1e fe 10 9f"},
		"bytes":              {1, variable.Stride(2), "ed 34 25 23 1d ed 3f 1a 40 1e fe 08 9f"},
		"bytes of no stride": {1, variable, ""},
	} {
		f := streamFixture(t, "v17537_subroutines", target.Intel, 8)
		f.k.Var("v", f.m.Signed("narrow", c.size)).Always(c.location)
		got := locationOf(t, f.m)
		if c.want != "" {
			assert.Equal(t, []listed{{0xc8, 0xe8, c.want}}, got, name)
			continue
		}
		assert.Empty(t, got)
		assert.ErrorContains(t, errors.Join(f.m.Warnings()...), "V53 holds bytes and is given no stride")
	}
}

func TestAVISAVariableThatCannotBePlacedIsReported(t *testing.T) {
	for name, says := range map[string]string{"V999": "has no vISA variable V999", "P1": "P1 is in neither a general register nor"} {
		f := streamFixture(t, "v17537_two_kernels/pair_sum", target.Intel, 32)
		f.k.Var("v", f.i32).Always(dwarfgen.PerLaneVISA(name))
		assert.Empty(t, locationOf(t, f.m))
		require.Len(t, f.m.Warnings(), 1)
		assert.ErrorContains(t, f.m.Warnings()[0], says)
	}
}

func TestASpillInAStackFrameAddsTheFramePointer(t *testing.T) {
	f := newFixture(processor(target.Intel, "tgllp"))
	f.k.SetDebugStream(&visamap.Stream{Objects: []visamap.Object{{
		Entries:   []visamap.Entry{{Offset: 0, Index: 1}, {Offset: 0x80, Index: 2}, {Offset: codeSize, Index: 3}},
		Variables: []visamap.Variable{{Name: "V1", Live: []visamap.IndexInterval{{Last: 2, Place: visamap.Place{Storage: visamap.Memory, Offset: 0x20}}}}},
		Frame: visamap.Frame{FramePointer: []visamap.OffsetInterval{{
			Code: visamap.Range{From: 0x10, To: 0xf0}, Place: visamap.Place{Storage: visamap.GeneralRegister, Register: 127, SubRegister: 12},
		}}},
	}}})
	f.k.Var("v", f.i32).Always(dwarfgen.PerLaneVISA("V1"))
	assert.Equal(t, []listed{{0x10, 0xf0, "76 20 0c 8f 00 00 00 0a 60 00 fe 20 08 10 1e 22 ed 32 24 22 06 9f"}}, locationOf(t, f.m))
}

func TestFunctionsThatOnlyTheStreamKnowsHaveNoSource(t *testing.T) {
	f := streamFixture(t, "subroutines", target.Intel, 8)
	f.k.Subroutine("rotate7", f.src.Pos(30, 1))
	f.k.SetCode(append(readCase(t, "subroutines", "kernel.isa.bin"), make([]byte, 168)...)) // padded, as in a ZeBin
	var got []string
	for _, r := range testtool.GoRows(t, openDWARF(t, writeELF(t, f.m))) {
		got = append(got, fmt.Sprintf("%#x:%d", r.Address, r.Line))
	}
	assert.Equal(t, []string{"0x0:1", "0x130:0", "0x1b8:30", "0x1d8:30"}, got)
	assert.ErrorContains(t, f.m.Warnings()[0], `function "stir" is not described`)
}

func TestIndexMapsPlaceSubroutinesAndStackCalls(t *testing.T) {
	f := newFixture(target.Intel)
	sub, stack := f.k.Subroutine("sub", f.src.Pos(20, 1)), f.k.Subroutine("stack", f.src.Pos(30, 1))
	emit := func(s dwarfgen.Scope, first, end visamap.Index, pos dwarfgen.Pos) {
		s.Begin(first, pos)
		s.End(end)
	}
	emit(f.k.Scope, 1, 3, f.src.Pos(2, 1))
	emit(f.k.Scope, 3, 4, dwarfgen.Pos{})
	f.k.Begin(4, f.src.Pos(3, 1), dwarfgen.NotStatement)
	f.k.BeginMark(5)
	f.k.EndMark(6)
	f.k.End(7)
	emit(sub.Scope, 7, 9, f.src.Pos(21, 1))
	emit(stack.Scope, 1, 2, f.src.Pos(31, 1))
	f.k.SetIndexMap([]visamap.Entry{
		{Offset: 0x08, Index: 1}, {Offset: 0x10, Index: 2}, {Offset: 0x18, Index: 3}, {Offset: 0x20, Index: 5}, {Offset: 0x28, Index: 6},
		{Offset: 0x30, Index: visamap.Unmapped}, {Offset: 0x38, Index: 1}, {Offset: 0x40, Index: 7}, {Offset: 0x50, Index: 8},
	})
	stack.SetIndexMap([]visamap.Entry{{Offset: 0x80, Index: 0}, {Offset: 0x90, Index: 1}})
	f.k.Var("v", f.i32).LiveIndexes(1, 3, dwarfgen.Uniform(target.GRF(1)))

	var got []string
	for _, r := range testtool.GoRows(t, openDWARF(t, writeELF(t, f.m))) {
		got = append(got, fmt.Sprintf("%#x:%d:%t", r.Address, r.Line, r.IsStmt))
	}
	assert.Equal(t, []string{
		"0x0:1:true", "0x8:2:true", "0x28:3:false", "0x38:2:false", "0x40:20:true", "0x40:21:true", "0x80:30:true", "0x90:31:true", "0x100:31:true",
	}, got)
	assert.Equal(t, []listed{{0x08, 0x18, "41 30 fe 20 9f"}, {0x38, 0x40, "41 30 fe 20 9f"}}, locationOf(t, f.m))
}

func TestASubroutineOfAStackCallIsFoundWithOrWithoutItsPrefix(t *testing.T) {
	for _, name := range []string{"leaf_3", "L_f0_leaf_3"} {
		f := newFixture(target.Intel)
		f.k.SetDebugStream(&visamap.Stream{Objects: []visamap.Object{
			{Name: "k", Entries: []visamap.Entry{{Offset: 0, Index: 1}, {Offset: 0x40, Index: 2}}},
			{
				Name: "stack", Start: 0x40, Subroutines: []visamap.Subroutine{{Name: "L_f0_leaf_3", Indexes: visamap.Span{First: 2, End: 4}}},
				Entries: []visamap.Entry{{Offset: 0x40, Index: 1}, {Offset: 0x80, Index: 3}, {Offset: codeSize, Index: 4}},
			},
		}})
		f.k.Subroutine("stack", f.src.Pos(10, 1))
		f.k.Subroutine(name, f.src.Pos(20, 1))
		var got []string
		for _, r := range testtool.GoRows(t, openDWARF(t, writeELF(t, f.m))) {
			got = append(got, fmt.Sprintf("%#x:%d", r.Address, r.Line))
		}
		assert.Equal(t, []string{"0x0:1", "0x40:10", "0x80:20", "0x100:20"}, got, name)
		assert.Empty(t, f.m.Warnings())
	}
}

// FuzzDebugStream takes a damaged stream all the way to sections.
func FuzzDebugStream(f *testing.F) {
	for _, name := range []string{"subroutines", "recursion", "spill"} {
		f.Add(readCase(f, name, "kernel.dbg"))
	}
	code := make([]byte, 0x2000)
	f.Fuzz(func(t *testing.T, data []byte) {
		stream, err := visamap.Decode(data)
		if err != nil {
			return
		}
		x := newFixture(processor(target.Intel, "dg2"))
		x.k.SetCode(code)
		x.k.SetLanes(16)
		x.k.SetDebugStream(stream)
		for i := range visamap.Index(30) {
			x.k.Begin(i, x.src.Pos(int(i), 1))
			x.k.End(i + 1)
			x.k.Var("v", x.i32).LiveIndexes(0, 2*i, dwarfgen.PerLaneVISA(fmt.Sprint("V", 33+i)))
		}
		debug, err := x.m.Sections()
		if err != nil {
			require.ErrorAs(t, err, new(*dwarfgen.Error))
			return
		}
		for _, r := range testtool.GoRows(t, dwarfOf(t, debug)) {
			require.LessOrEqual(t, r.Address, uint64(len(code)))
		}
	})
}
