package dwarfgen_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/linetable"
	"github.com/dwarfgen/dwarfgen/target"
)

// Rows and live ranges that come in order take short cuts through the writer. In
// any other order they take the general way, which must lead to the same bytes.

// requireSameInAnyOrder takes a function that makes a module, and returns calls that add to it.
func requireSameInAnyOrder(t *testing.T, seed uint64, build func(*rand.Rand) (*dwarfgen.Module, []func())) {
	t.Helper()
	var outputs [2]elfpack.Debug
	for i := range outputs {
		m, calls := build(rand.New(rand.NewPCG(seed, 0)))
		if i == 1 {
			slices.Reverse(calls)
		}
		for _, call := range calls {
			call()
		}
		var err error
		outputs[i], err = m.Sections()
		require.NoError(t, err, "seed %d", seed)
	}
	for i, section := range outputs[0].Sections {
		require.True(t, slices.Equal(section.Data, outputs[1].Sections[i].Data), "seed %d: %s differs", seed, section.Name)
		require.Equal(t, section.Relocations, outputs[1].Sections[i].Relocations, "seed %d", seed)
	}
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func TestRowsGiveTheSameBytesInAnyOrder(t *testing.T) {
	for seed := range uint64(150) {
		requireSameInAnyOrder(t, seed, func(random *rand.Rand) (*dwarfgen.Module, []func()) {
			to := oneOf(random, target.AMDGPU, target.Intel, target.X86_64)
			policy := oneOf(random, linetable.FirstVisit, linetable.FirstVisitStrict, linetable.EveryLine)
			m := dwarfgen.New(to, dwarfgen.Version(4+random.IntN(2)), dwarfgen.Statements(policy))
			files := make([]dwarfgen.File, oneOf(random, 1, 3, 200))
			for i := range files {
				files[i] = m.File(fmt.Sprint(i, ".cl"), "")
			}
			k, f := m.Kernel("k", files[0].Pos(5, 1), nil), m.Function("f", files[0].Pos(3, 1))
			call := k.Inline(f, files[0].Pos(6, 1))
			other := k.Inline(f, files[0].Pos(7, 1))
			scopes := []dwarfgen.Scope{
				k.Scope, k.Block(dwarfgen.Pos{}), call, call.Inline(f, files[0].Pos(5, 1)), other,
				call.Block(dwarfgen.Pos{}).Inline(m.Function("g", files[0].Pos(1, 1)), files[0].Pos(4, 1)), other.Block(dwarfgen.Pos{}),
			}
			unit, rarely := oneOf(random, 1, 4, 16), func() bool { return random.IntN(25) == 0 }
			var calls []func()
			scope, file, line, column, offset := k.Scope, files[0], 5, 1, unit*random.IntN(2)
			for range oneOf(random, 10, 300, 1500) {
				var flags []dwarfgen.Flag
				if rarely() {
					flags = append(flags, oneOf(random, dwarfgen.NotStatement, dwarfgen.PrologueEnd, dwarfgen.NotPrologueEnd, dwarfgen.Discriminator(3)))
				}
				in, at, pos := scope, dwarfgen.Offset(offset), file.Pos(line, column)
				calls = append(calls, func() { in.At(at, pos, flags...) })
				offset += unit * oneOf(random, 1, 1, 1, 2, 2, 3, 15, 16, 17, 40)
				line, column = max(line+oneOf(random, 0, 0, 0, 1, -1, 9, -6), 1), oneOf(random, column, column, 0, 7, 127)
				if rarely() {
					line, column = oneOf(random, 0, 4, 5, 6, line+63, line+64, max(line-65, 1), line+8191, line+8192), oneOf(random, 1, 128, 255, 256)
				}
				if rarely() {
					file = oneOf(random, files...)
				}
				if rarely() {
					scope, line = oneOf(random, scopes...), oneOf(random, line, 4, 4, 5, 6) // most are a call's
				}
			}
			k.SetSize(dwarfgen.Offset(offset))
			return m, calls
		})
	}
}

func TestLiveRangesGiveTheSameBytesInAnyOrder(t *testing.T) {
	amd, err := target.AMDGPU.WithProcessor("gfx1100")
	require.NoError(t, err)
	registers := map[target.Target]func(int) target.Register{amd: target.VGPR, target.Intel: target.GRF, target.NVIDIA: target.R}
	for seed := range uint64(60) {
		requireSameInAnyOrder(t, seed, func(random *rand.Rand) (*dwarfgen.Module, []func()) {
			to := oneOf(random, amd, target.Intel, target.NVIDIA)
			m := dwarfgen.New(to, dwarfgen.Version(4+random.IntN(2)))
			var calls []func()
			for i := range 2 {
				k := m.Kernel(fmt.Sprint("k", i), m.File("k.cl", "").Pos(1, 1), nil)
				k.SetSize(1 << 29)
				k.SetLanes(map[target.Target]int{amd: 32 << i, target.Intel: 8 << i, target.NVIDIA: 32}[to])
				for range 40 {
					v := k.Var(fmt.Sprint("variable_", random.IntN(60)), m.Signed("int", oneOf(random, 2, 4, 8)))
					var from dwarfgen.Offset
					for range 1 + random.IntN(4) {
						register, slot := registers[to](2*random.IntN(oneOf(random, 2, 30))), oneOf[int64](random, 64, 128, 1<<17-64, 1<<17)
						at := oneOf(random, dwarfgen.PerLane(register), dwarfgen.PerLaneSpill(slot), dwarfgen.UniformSpill(slot))
						if to == amd && random.IntN(4) == 0 {
							at = oneOf(random, dwarfgen.PerLaneSpill(slot).From(target.SGPR(33)), dwarfgen.Uniform(target.SGPR(4)))
						}
						start := from + oneOf[dwarfgen.Offset](random, 0, 16)
						end := min(start+16<<(7*random.IntN(4)), 1<<28)
						end += oneOf[dwarfgen.Offset](random, 0, 0, 0, 1<<26)
						calls, from = append(calls, func() { v.Live(start, max(start, end), at) }), max(start, end)
					}
				}
			}
			return m, calls
		})
	}
}
