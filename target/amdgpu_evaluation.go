package target

import (
	"errors"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/expr"
)

// amdPreserved lists what llc 22 saves in a function that overwrites every
// register. AGPRs are left out, since gfx908 does not keep them.
func amdPreserved() []string {
	var names []string
	for n := 33; n <= 105; n++ {
		if n <= 39 || n >= 96 || n/8%2 == 0 {
			names = append(names, "s"+strconv.Itoa(n))
		}
	}
	for n := 40; n <= 255; n++ {
		if n/8%2 == 1 {
			names = append(names, "v"+strconv.Itoa(n))
		}
	}
	return names
}

// readAMD finds scratch in either of its two views. The wave's interleaves the
// lanes word by word.
func readAMD(w *arch.Wave, a arch.Access, into []byte) bool {
	if w.Memory(a, into) {
		return true
	}
	if w.Lanes == 0 || a.Space != arch.SpacePrivate && a.Space != arch.SpacePrivateWave {
		return false
	}
	for lanes := uint64(w.Lanes); len(into) > 0; {
		word, within := a.Address/wordBytes, a.Address%wordBytes
		other := arch.Access{Space: arch.SpacePrivate, Lane: int(word % lanes), Address: word/lanes*wordBytes + within}
		if a.Space == arch.SpacePrivate {
			other = arch.Access{Space: arch.SpacePrivateWave, Address: (word*lanes+uint64(a.Lane))*wordBytes + within}
		}
		n := min(len(into), int(wordBytes-within))
		if !w.Memory(a, into[:n]) && !w.Memory(other, into[:n]) {
			return false
		}
		into, a.Address = into[n:], a.Address+uint64(n)
	}
	return true
}

// amdStackPointer takes an address in the whole wave's scratch.
func amdStackPointer(cfa uint64, w *arch.Wave) (uint64, bool) {
	if w.Processor.ScaledStack {
		return cfa, true
	}
	return cfa / uint64(max(w.Lanes, 1)), w.Processor.Name != "" && w.Lanes != 0
}

var errClangLocation = errors.New("clang's location does not say which lane or address space is meant")

// repairClang deals with upstream clang, which has no lane operators and ends
// every location with "lit N, swap, xderef" as a mark of the address space,
// even where the value is in a register. Only its stack slots can be trusted.
func repairClang(e expr.Expression, producer string, w *arch.Wave) (expr.Expression, error) {
	const privateLane = 5
	isKind := func(kind expr.Kind) func(expr.Op) bool { return func(o expr.Op) bool { return o.Kind == kind } }
	switch {
	case !strings.Contains(producer, "clang version") || !slices.ContainsFunc(e, isKind(expr.SpaceDeref)):
		return e, nil
	case len(e) != 4 || e[0].Kind != expr.FrameOffset || e[1].Kind != expr.Const || e[1].Args[0] != privateLane || e[2].Kind != expr.Swap:
		return nil, errClangLocation
	case w.Processor.Name == "" || w.Processor.ScaledStack && w.Lanes == 0:
		return nil, errors.New("how the frame pointer is scaled depends on the processor and the lane count")
	}
	scale := 0
	if w.Processor.ScaledStack {
		scale = bits.TrailingZeros(uint(w.Lanes))
	}
	return expr.Expression{
		expr.Make(expr.FrameOffset), expr.Make(expr.Const, uint64(scale)), expr.Make(expr.Shr),
		expr.Make(expr.PlusConst, e[0].Args[0]), e[1], expr.Make(expr.SpaceAddress),
	}, nil
}
