package dwarfgen_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/target"
	"github.com/dwarfgen/dwarfgen/visamap"
)

// cuda-gdb reads a piece in local memory only through DW_OP_fbreg, whose operand counts from the frame base.
func TestAPieceInLocalMemoryCountsFromTheFrameBase(t *testing.T) {
	local := func(offset int64) dwarfgen.Location {
		return dwarfgen.Indirect(target.Private, dwarfgen.PerLane(target.R(1)), offset)
	}
	for _, c := range []struct {
		base  int64
		piece dwarfgen.Location
		want  string
	}{
		{0, local(24), "91 18 93 04 93 04"},
		{16, local(24), "91 08 93 04 93 04"},
		{16, local(8), "91 78 93 04 93 04"},
		{16, dwarfgen.PerLaneSpill(20), "91 04 93 04 93 04"},
	} {
		f := newFixture(target.NVIDIA)
		f.k.SetFrameBase(local(c.base))
		f.k.Var("v", f.m.Signed("long", 8)).Always(c.piece.Piece(0, 4))
		assert.Equal(t, []listed{{expression: c.want}}, locationOf(t, f.m))
	}
}

func TestAFormulaExtendsItsRegisterByItsSign(t *testing.T) {
	for _, isSigned := range []bool{true, false} {
		f := newFixture(target.X86_64)
		f.k.Var("v", f.m.Signed("long", 8)).Always(dwarfgen.Computed(dwarfgen.Uniform(target.RBX), dwarfgen.Formula{Size: 1, Signed: isSigned}))
		const maskOnly = "73 00 08 ff 1a 9f"
		assert.Equal(t, isSigned, len(locationOf(t, f.m)[0].expression) > len(maskOnly))
	}
}

// Each half of a SIMD32 float takes 64 bytes. A call that saves the register after those leaves the variable alone.
func TestACallHidesOnlyTheHalvesWhoseRegistersItSaves(t *testing.T) {
	data, err := os.ReadFile("../testdata/intel-gdb/callersave.dbg")
	require.NoError(t, err)
	const low, high, registerBytes = 10, 40, 32
	for saved, want := range map[uint16]int{low - 1: 1, low: 2, low + 1: 2, low + 2: 1, high + 1: 2, high + 2: 1} {
		stream, err := visamap.Decode(data)
		require.NoError(t, err)
		stream.Objects = stream.Objects[:1]
		object := &stream.Objects[0]
		in := func(register uint16) []visamap.IndexInterval {
			return []visamap.IndexInterval{{Last: 60000, Place: visamap.Place{Storage: visamap.GeneralRegister, Register: register}}}
		}
		object.Variables = []visamap.Variable{{Name: "V1", Live: in(low)}, {Name: "V2", Live: in(high)}}
		object.Frame.CallerSaves = []visamap.Save{
			{Offset: 0x590, Registers: []visamap.SavedRegister{{Start: saved * registerBytes, Size: registerBytes}}}, {Offset: 0x6b8},
		}
		m := dwarfgen.New(processor(target.Intel, "dg2"))
		src := m.File("k.cl", "")
		k := m.Kernel("k", src.Pos(1, 0), make([]byte, object.Code().To))
		k.SetLanes(32)
		k.SetDebugStream(stream)
		k.Begin(1, src.Pos(2, 0))
		k.End(500)
		k.Var("v", m.Float("float", 4)).Always(dwarfgen.Halves(dwarfgen.PerLaneVISA("V1"), dwarfgen.PerLaneVISA("V2")))
		assert.Len(t, locationOf(t, m), want, "r%d is saved", saved)
	}
}
