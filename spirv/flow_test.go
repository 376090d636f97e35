package spirv

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
)

// randomFlow is a function of random control flow whose blocks give values to
// two variables, and a model of it.
type randomFlow struct {
	successors [][]int
	values     [][][2]int // by block: the variable, and the id of the DebugValue
	after      [][]ID     // by block: the instruction before each DebugValue, and the last one
}

func newRandomFlow(r *rand.Rand, a *assembler) randomFlow {
	f := a.function("f", 1, a.unit)
	variables := []ID{a.local("a", a.intType, f), a.local("b", a.intType, f)}
	n := 2 + r.IntN(9)
	model := randomFlow{make([][]int, n), make([][][2]int, n), make([][]ID, n)}
	labels := make([]ID, n)
	for i := range labels {
		labels[i] = a.id()
	}
	a.value(opFunction, a.void, 0, 0)
	for b := range n {
		a.op(opLabel, labels[b])
		a.debug(debugScope, f)
		model.after[b] = append(model.after[b], a.work())
		for range r.IntN(3) {
			v := r.IntN(2)
			model.values[b] = append(model.values[b], [2]int{v, int(a.debug(debugValue, variables[v], size(1), a.empty))})
			model.after[b] = append(model.after[b], a.work())
		}
		var to []ID
		for range r.IntN(4) {
			next := 1 + r.IntN(n-1)
			model.successors[b], to = append(model.successors[b], next), append(to, labels[next])
		}
		switch len(to) {
		case 0:
			a.op(opUnreachable)
		case 1:
			a.op(opBranch, to[0])
		case 2:
			a.op(opBranchConditional, size(1), to[0], to[1])
		case 3:
			a.op(opSwitch, size(1), to[0], labels[1], to[1], 7, to[2]) // a case's literal may look like a label
		}
	}
	a.op(opFunctionEnd)
	return model
}

// reaching follows every path, and notes for each instruction the DebugValues
// of variable v that come last on one; 0 stands for none.
func (m randomFlow) reaching(v, b int, last ID, found map[ID][]ID) {
	if slices.Contains(found[m.after[b][0]], last) {
		return
	}
	for i, at := range m.after[b] {
		if !slices.Contains(found[at], last) {
			found[at] = append(found[at], last)
		}
		if i < len(m.values[b]) && m.values[b][i][0] == v {
			last = ID(m.values[b][i][1])
		}
	}
	for _, next := range m.successors[b] {
		m.reaching(v, next, last, found)
	}
}

func TestAValueHoldsWhereEveryPathAgrees(t *testing.T) {
	for seed := range uint64(1000) {
		r, a := rand.New(rand.NewPCG(seed, 0)), newAssembler(shaderSet)
		model := newRandomFlow(r, a)
		im := mustStart(t, a.bytes())
		scheduled := slices.Concat(model.after...)
		r.Shuffle(len(scheduled), func(i, j int) { scheduled[i], scheduled[j] = scheduled[j], scheduled[i] })
		var spans []span
		for i, id := range scheduled {
			index, _ := indexOf(im.bodies[0].instructions, im.wordOf(id))
			spans = append(spans, span{interval{dwarfgen.Offset(i), dwarfgen.Offset(i + 1)}, index})
		}
		got, want := map[[2]ID]bool{}, map[[2]ID]bool{}
		for u, intervals := range im.lifetimes(im.bodies[0], spans) {
			for _, i := range intervals {
				for _, id := range scheduled[i.from:i.to] {
					got[[2]ID{id, u.in.id}] = true
				}
			}
		}
		for v := range 2 {
			found := map[ID][]ID{}
			model.reaching(v, 0, 0, found)
			for at, values := range found {
				if len(values) == 1 && values[0] != 0 {
					want[[2]ID{at, values[0]}] = true
				}
			}
		}
		require.NoError(t, im.err)
		require.Equal(t, want, got, "seed %d", seed)
	}
}
