package page

import (
	"cmp"
	"debug/dwarf"
	"fmt"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/inspect/internal/wave"
	"github.com/dwarfgen/dwarfgen/inspect/internal/where"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// What a live range, and a run of the evaluator, take from the budget.
const (
	rangeCost = 16
	probeCost = 64
)

type declaration struct {
	Name string `json:"name"`
	Type string `json:"type"`
	position
}

type location struct {
	Words  string `json:"words"`
	Caveat string `json:"caveat,omitempty"`

	storage where.Storage
}

// liveRange is a start and an end in the kernel, then an index in
// content.Locations. It counts only within its variable's scope.
type liveRange [3]uint64

// probeKey holds all that a location's words and caveat depend on.
type probeKey struct {
	code         string
	constant     string // DW_AT_const_value, which applies where code is empty
	typ          dwarf.Offset
	addressClass uint64
	function     *model.Scope
	since        uint64 // the last PC where the frame changed or a virtual register moved
}

// variablesOf returns a scope's list of variables and their live ranges. The scope may be nil.
func (b *kernelBuilder) variablesOf(s *model.Scope) (list int, live map[int][]liveRange) {
	declared := []int{}
	live = map[int][]liveRange{}
	if s != nil && b.err == nil {
		for i, v := range b.evaluator.Variables(s) {
			d := declaration{cmp.Or(v.Name, "??"), b.evaluator.TypeName(v), b.positionOf(v.Decl)}
			b.spend(len(d.Type) / nameDiscount)
			declared = append(declared, b.declarations.add(d, func() declaration { return d }))
			if ranges := b.liveRanges(v, s); len(ranges) > 0 {
				live[i] = ranges
			}
		}
	}
	return b.variableLists.add(fmt.Sprint(declared), func() []int { return declared }), live
}

// liveRanges also has the rows cut wherever one starts or ends.
func (b *kernelBuilder) liveRanges(v *model.Variable, s *model.Scope) []liveRange {
	if len(v.Locations) == 0 && v.Const == nil {
		return nil
	}
	key := probeKey{typ: v.Type, addressClass: v.AddressClass, function: s.Function}
	if v.Const != nil {
		key.constant = fmt.Sprintf("%#v", v.Const.Val)
	}
	changes := slices.Concat([]uint64{0}, b.frameCutsOf(s.Function), b.evaluator.Moves(v, b.kernel.Low))
	slices.Sort(changes)
	written := v.Locations.Resolve()
	cuts := appendBounds(slices.Clone(changes), written)
	if !b.spend(rangeCost * len(cuts)) {
		return nil
	}

	var live []liveRange
	for _, part := range cut(b.kernel.Range, cuts) {
		inScope, code := s.Code.Overlapping(part), written.At(part.Low)
		if len(inScope) == 0 || len(code) == 0 && v.Const == nil {
			continue
		}
		key.code = string(code)
		passed, _ := slices.BinarySearch(changes, part.Low+1)
		key.since = changes[passed-1]
		index := b.locationOf(key, v, max(part.Low, inScope[0].Low))
		if index < 0 {
			continue
		}
		next := liveRange{part.Low - b.kernel.Low, part.High - b.kernel.Low, uint64(index)}
		if n := len(live) - 1; n >= 0 && live[n][1] == next[0] && live[n][2] == next[2] {
			live[n][1] = next[1]
		} else {
			live = append(live, next)
		}
	}
	b.nameSpills(live)
	for _, r := range live {
		for _, offset := range r[:2] {
			if pc := b.kernel.Low + offset; s.Code.Covers(ranges.Range{Low: pc, High: pc + 1}) {
				b.cuts = append(b.cuts, pc)
			}
		}
	}
	return live
}

// nameSpills calls a variable's locations spills where it has left its registers for them.
func (b *builder) nameSpills(live []liveRange) {
	hasRegisters := slices.ContainsFunc(live, func(r liveRange) bool { return b.locations.values[r[2]].storage == where.Registers })
	for i, r := range live {
		l := b.locations.values[r[2]]
		if l.storage == where.Spill || l.storage == where.MaybeSpill && hasRegisters {
			l.Words = "spilled to " + l.Words
			live[i][2] = uint64(b.locations.add(l, func() location { return l }))
		}
	}
}

func appendBounds[T any](pcs []uint64, pieces ranges.Index[T]) []uint64 {
	for _, piece := range pieces {
		pcs = append(pcs, piece.Low, piece.High)
	}
	return pcs
}

// frameCutsOf returns the PCs where a function's frame may become readable or cease to be.
func (b *kernelBuilder) frameCutsOf(function *model.Scope) []uint64 {
	cuts, ok := b.frameCuts[function]
	if !ok {
		cuts = appendBounds(nil, function.FrameBase.Resolve())
		if prologue := b.evaluator.Prologue(function); prologue.Marked {
			cuts = append(cuts, prologue.End)
		}
		b.frameCuts[function] = cuts
	}
	return cuts
}

// locationOf returns an index in content.Locations, or -1 where the value is optimised out.
func (b *kernelBuilder) locationOf(key probeKey, v *model.Variable, pc uint64) int {
	index, ok := b.probed[key]
	if !ok && b.spend(probeCost) {
		index = -1
		if probe := b.evaluator.Probe(v, pc); !probe.OptimisedOut {
			l := b.describe(v, key, probe)
			l.Words += spellRealPlaces(probe)
			index = b.locations.add(l, func() location { return l })
		}
		b.probed[key] = index
	}
	return index
}

// spellRealPlaces says where ptxas has put a location's virtual registers.
func spellRealPlaces(probe wave.Probe) string {
	var parts []string
	if len(probe.RealRegisters) > 0 {
		parts = append(parts, "reads "+strings.ToUpper(strings.Join(probe.RealRegisters, ", ")))
	}
	if len(probe.SpillSlots) > 0 {
		parts = append(parts, "spilled to local memory at "+strings.Join(probe.SpillSlots, ", "))
	}
	if parts == nil {
		return ""
	}
	return " (" + strings.Join(parts, "; ") + ")"
}

func (b *builder) describe(v *model.Variable, key probeKey, probe wave.Probe) location {
	if probe.Constant != "" {
		return location{Words: "the constant " + probe.Constant, Caveat: probe.Caveat}
	}
	context := b.program.Context(v.Unit, key.function.Lanes)
	context.AddressClass = v.AddressClass
	if probe.Location != nil {
		if meaning, err := context.Follow(probe.Location); err == nil {
			return location{meaning.Words(), probe.Caveat, meaning.Storage()}
		}
	}
	meaning, err := context.Explain([]byte(key.code))
	if err != nil {
		return location{Words: "unreadable", Caveat: cmp.Or(probe.Caveat, err.Error())}
	}
	return location{Words: meaning.Mentions(), Caveat: probe.Caveat}
}
