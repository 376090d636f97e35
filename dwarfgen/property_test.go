package dwarfgen_test

import (
	"debug/dwarf"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

// randomProgram is what fillRandomly put in a module.
type randomProgram struct {
	rows   []testtool.Row
	chains map[uint64][]int // at each row: the numbers of the scopes around it, outermost first
}

const (
	kernelStride  = 1 << 26
	attrScopeName = dwarf.Attr(0x3001)
)

// fillRandomly records kernels with random scopes and rows, in a random order
// across all of them. Kernel i lies at (i+1)*kernelStride.
func fillRandomly(m *dwarfgen.Module, seed uint64) randomProgram {
	rng := rand.New(rand.NewPCG(seed, 0))
	p := randomProgram{chains: map[uint64][]int{}}
	files := make([]dwarfgen.File, []int{1, 5, 1100}[rng.IntN(3)])
	for i := range files {
		files[i] = m.File(fmt.Sprintf("/src/f%d.cl", i), "")
	}
	callee := m.Function("callee", files[0].Pos(1, 1))
	var calls []func()
	for i := range uint64(1 + rng.IntN(3)) {
		k, base := m.Kernel(fmt.Sprint("k", i), files[0].Pos(1, 1), nil), (i+1)*kernelStride
		k.SetAddress(base)
		scopes, chains := []dwarfgen.Scope{k.Scope}, [][]int{nil}
		for n := 1; n < 1+rng.IntN(12); n++ {
			parent := rng.IntN(n)
			s := scopes[parent].Block(dwarfgen.Pos{})
			if rng.IntN(2) == 0 {
				s = scopes[parent].Inline(callee, files[0].Pos(n, 1))
			}
			s.AddAttribute(dwarfgen.NumberAttribute(attrScopeName, int64(n)))
			s.Var("v", m.Signed("int", 4))
			scopes, chains = append(scopes, s), append(chains, append(slices.Clone(chains[parent]), n))
		}
		var at dwarfgen.Offset
		unit, scope := dwarfgen.Offset(1)<<rng.IntN(5), 0
		for range 1 + rng.IntN(1500) {
			if rng.IntN(4) == 0 {
				scope = rng.IntN(len(scopes))
			}
			file := rng.IntN(len(files))
			r := testtool.Row{
				Address: base + uint64(at), File: fmt.Sprintf("/src/f%d.cl", file),
				Line: rng.IntN(1 << []int{3, 10, 21}[rng.IntN(3)]), Column: rng.IntN(1 << []int{3, 12}[rng.IntN(2)]),
			}
			var flags []dwarfgen.Flag
			if rng.IntN(5) == 0 {
				r.Discriminator, r.EpilogueBegin = rng.IntN(500), true
				flags = []dwarfgen.Flag{dwarfgen.Discriminator(uint32(r.Discriminator)), dwarfgen.EpilogueBegin}
			}
			if at == 0 && r.Line == 0 { // the declaration's row comes before it
				p.rows = append(p.rows, testtool.Row{Address: base, File: "/src/f0.cl", Line: 1})
			}
			s, offset := scopes[scope], at
			calls = append(calls, func() { s.At(offset, files[file].Pos(r.Line, r.Column), flags...) })
			p.rows, p.chains[r.Address] = append(p.rows, r), chains[scope]
			at += unit * dwarfgen.Offset(1+rng.IntN([]int{4, 3000}[rng.IntN(2)]))
		}
		k.SetSize(at)
		last := p.rows[len(p.rows)-1]
		p.rows = append(p.rows, testtool.Row{Address: base + uint64(at), File: last.File, Line: last.Line, Column: last.Column, EndSequence: true})
	}
	if seed%2 == 0 {
		rng.Shuffle(len(calls), func(i, j int) { calls[i], calls[j] = calls[j], calls[i] })
	}
	for _, call := range calls {
		call()
	}
	return p
}

func dwarfOf(t *testing.T, debug elfpack.Debug) *dwarf.Data {
	s := map[string][]byte{}
	for _, section := range debug.Sections {
		s[section.Name] = section.Data
	}
	data, err := dwarf.New(s[".debug_abbrev"], nil, nil, s[".debug_info"], s[".debug_line"], nil, s[".debug_ranges"], s[".debug_str"])
	require.NoError(t, err)
	require.NoError(t, data.AddSection(".debug_rnglists", s[".debug_rnglists"]))
	return data
}

func TestRandomRowsAndScopesComeBack(t *testing.T) {
	for seed := range uint64(40) {
		m := dwarfgen.New(target.All()[seed/2%4], dwarfgen.Version(4+int(seed/8%2)))
		want := fillRandomly(m, seed)
		debug, err := m.Sections()
		require.NoError(t, err)
		require.Empty(t, debug.Symbols)
		data := dwarfOf(t, debug)

		got := testtool.GoRows(t, data)
		for i := range got {
			require.False(t, got[i].Line == 0 && (got[i].IsStmt || got[i].PrologueEnd))
			got[i].IsStmt, got[i].PrologueEnd = false, false // derived, and tested elsewhere
		}
		require.Equal(t, want.rows, got, "seed %d", seed)

		chains := map[uint64][]int{}
		var visit func(e *entry)
		visit = func(e *entry) {
			if n, ok := e.Val(attrScopeName).(int64); ok {
				ranges, err := data.Ranges(e.Entry)
				require.NoError(t, err)
				for _, r := range ranges {
					i, _ := slices.BinarySearchFunc(got, r[0], func(row testtool.Row, a uint64) int { return int(int64(row.Address - a)) })
					for ; got[i].Address < r[1]; i++ {
						if got[i+1].Address != got[i].Address { // an entry row may share its address
							chains[got[i].Address] = append(chains[got[i].Address], int(n))
						}
					}
					require.Equal(t, r[1], got[i].Address)
				}
			}
			for _, child := range e.children {
				visit(child)
			}
		}
		visit(readTree(t, data))
		for address, chain := range want.chains {
			require.Equal(t, chain, chains[address], "seed %d at %#x", seed, address)
		}
	}
}

func sectionBytes(t *testing.T, m *dwarfgen.Module) string {
	debug, err := m.Sections()
	assert.NoError(t, err)
	return fmt.Sprint(debug)
}

func TestTheSameInputGivesTheSameBytes(t *testing.T) {
	for _, tgt := range target.All() {
		reused := dwarfgen.New(tgt)
		for seed := range uint64(4) {
			fresh := dwarfgen.New(tgt)
			fillRandomly(fresh, seed)
			want := sectionBytes(t, fresh)
			assert.Equal(t, want, sectionBytes(t, fresh), "written again")
			reused.Reset()
			fillRandomly(reused, seed)
			assert.Equal(t, want, sectionBytes(t, reused), "after Reset")
		}
	}
}

// Modules lend each other their stages, with the expressions that those have cached.
func TestAModuleIsNotMarkedByTheOnesBefore(t *testing.T) {
	vgpr := func(n int) dwarfgen.Location { return dwarfgen.PerLane(target.VGPR(n)) }
	fill := func(seed uint64) *dwarfgen.Module {
		rng := rand.New(rand.NewPCG(seed, 1))
		on := []string{"gfx90a", "gfx942", "gfx1100"}[rng.IntN(3)]
		m := dwarfgen.New(processor(target.AMDGPU, on), dwarfgen.Version(4+rng.IntN(2)), dwarfgen.AddressSize(4<<rng.IntN(2)))
		k := m.Kernel("small", m.File("k.cl", "").Pos(1, 1), make([]byte, 64))
		if on == "gfx1100" {
			k.SetLanes(32 << rng.IntN(2))
		}
		for range 8 {
			places := []dwarfgen.Location{vgpr(0), vgpr(2), dwarfgen.Uniform(target.VGPR(0)), dwarfgen.PerLaneSpill(0), dwarfgen.UniformSpill(0), dwarfgen.PerLaneSpill(8).From(target.SGPR(33))}
			k.Var("a_long_name", m.Signed("int", 1<<rng.IntN(4))).Live(0, 8, places[rng.IntN(len(places))])
		}
		return m
	}
	var earlier []elfpack.Debug
	for seed := range uint64(100) {
		debug, err := fill(seed).Sections()
		require.NoError(t, err)
		earlier = append(earlier, debug)
	}
	for seed, debug := range earlier {
		alone := fill(uint64(seed))
		alone.UseFreshStages()
		assert.Equal(t, sectionBytes(t, alone), fmt.Sprint(debug), "seed %d", seed)
	}
}

func TestSeparateModulesBuildOnSeparateGoroutines(t *testing.T) {
	results := make([]string, 4)
	var group sync.WaitGroup
	for i := range results {
		group.Go(func() {
			m := dwarfgen.New(target.Intel)
			fillRandomly(m, 3)
			results[i] = sectionBytes(t, m)
		})
	}
	group.Wait()
	assert.Len(t, slices.Compact(results), 1)
}

// A caller with its own container applies the relocations itself.
func TestBareSectionsRelocateToAnyAddresses(t *testing.T) {
	for _, tgt := range []target.Target{target.Intel, target.X86_64} {
		for _, version := range []int{4, 5} {
			m := dwarfgen.New(tgt, dwarfgen.Version(version), dwarfgen.Directory("/src"))
			addresses := map[string]uint64{"first": 0x7f0000000000, "second": 0x5000}
			var want []testtool.Row
			for _, name := range []string{"first", "second"} {
				for _, r := range addSample(m, name) {
					r.Address += addresses[name]
					want = append(want, r)
				}
			}
			debug, err := m.Sections()
			require.NoError(t, err)
			for _, s := range debug.Sections {
				for _, r := range s.Relocations {
					require.Equal(t, uint32(r.Addend), binary.LittleEndian.Uint32(s.Data[r.Offset:]), "the addend is in place")
					if r.Kind == elfpack.SymbolAddress {
						binary.LittleEndian.PutUint64(s.Data[r.Offset:], addresses[debug.Symbols[r.Index]]+r.Addend)
					}
				}
			}
			data := dwarfOf(t, debug)
			assert.Equal(t, want, withoutFileOfLineZero(testtool.GoRows(t, data)))
			ranges, err := data.Ranges(readTree(t, data).all(dwarf.TagInlinedSubroutine)[3].Entry)
			require.NoError(t, err)
			assert.Equal(t, [][2]uint64{{0x5020, 0x5030}, {0x5050, 0x5060}}, ranges)
		}
	}
}
