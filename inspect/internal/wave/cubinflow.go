package wave

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/internal/isa/sass"
)

// nvcc writes a variable's list of locations in the order of the code's addresses,
// and takes no notice of branches. A location that it gave in one arm of an "if"
// still stands after the arms have joined, where the register may hold another
// variable. So a location counts only if it holds on every way to the place.

var errOtherPath = errors.New("the location that nvcc gives is that of only one of the ways here")

// flow is the jumps within a function.
type flow struct {
	jumps []jump
	// cut are the instructions that the one before does not lead to.
	cut []uint64
}

type jump struct{ from, to uint64 }

// flowAround decodes the function at the evaluator's place, once.
func (e *evaluator) flowAround() *flow {
	function := e.program.SymbolAt(e.at.PC)
	if function == nil {
		return new(flow)
	}
	if known, has := e.binary.flows.Load(function); has {
		return known.(*flow)
	}
	f, sm, code := new(flow), sass.Processor(e.target.Processor()), e.program.Code(function.PC)
	var indirect []uint64
	for at := uint64(0); at < min(uint64(len(code)), function.CodeSize); at += sass.Size {
		pc := function.PC + at
		in := sass.Decode(sm, code[at:], pc)
		switch in.Op {
		case sass.Branch:
			f.jumps = append(f.jumps, jump{pc, in.Target})
		case sass.IndirectBranch:
			indirect = append(indirect, pc)
		case sass.Return, sass.Exit, sass.Trap:
		default:
			continue
		}
		if !in.IsConditional() {
			f.cut = append(f.cut, pc+sass.Size)
		}
	}
	// The cases of a switch are the code that nothing else leads to.
	for _, pc := range f.cut {
		if len(indirect) == 1 && !slices.ContainsFunc(f.jumps, func(j jump) bool { return j.to == pc }) {
			f.jumps = append(f.jumps, jump{indirect[0], pc})
		}
	}
	e.binary.flows.Store(function, f)
	return f
}

// checkEveryPath returns an error if a variable's location here may be that of another path.
func (e *evaluator) checkEveryPath(v *model.Variable) error {
	if !strings.HasPrefix(v.Unit.Producer, "lgenfe") || len(v.Locations) == 0 || v.Locations[0].Everywhere {
		return nil
	}
	f, here := e.flowAround(), v.Locations.At(e.at.PC)
	followed := make([]bool, len(f.jumps))
	for ends := []uint64{e.at.PC}; len(ends) > 0; ends = ends[1:] {
		end := ends[0]
		at := slices.IndexFunc(v.Locations, func(l model.Location) bool { return l.Contains(end) })
		if at < 0 || !bytes.Equal(v.Locations[at].Expr, here) {
			return errOtherPath
		}
		if err := e.budget.Spend(1 + (len(f.jumps)+len(v.Locations))/16); err != nil {
			return err
		}
		// Go back to where the location was given, or to where only a jump can have come from.
		given := v.Locations[at].Low
		start := given
		if cuts, _ := slices.BinarySearch(f.cut, end+1); cuts > 0 {
			start = max(start, f.cut[cuts-1])
		}
		for i, j := range f.jumps {
			if !followed[i] && j.to > given && j.to >= start && j.to <= end {
				followed[i], ends = true, append(ends, j.from)
			}
		}
	}
	return nil
}
