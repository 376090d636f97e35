package target

import (
	"errors"
	"math/bits"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/expr"
)

// This file reads the locations that LLVM writes for AMD without the operators for lanes and address spaces.

var (
	errClangLocation = errors.New("clang's location does not say which lane or address space is meant")
	errNoLane        = errors.New("the location names a vector register, and does not say which of its lanes are meant")
)

func isClang(producer string) bool { return strings.Contains(producer, "clang version") }

func hasKind(e expr.Expression, kinds ...expr.Kind) bool {
	return slices.ContainsFunc(e, func(o expr.Op) bool { return slices.Contains(kinds, o.Kind) })
}

func repairAMD(e expr.Expression, v arch.Variable, w *arch.Wave) (expr.Expression, error) {
	if isClang(v.Producer) && hasKind(e, expr.SpaceDeref) {
		return withoutSpaceMark(e, v, w)
	}
	return withLanes(w.Spec, e, v.Bytes)
}

// withoutSpaceMark deals with upstream clang, which ends every location with
// "lit N, swap, xderef" as a mark of the address space, even where the value is in
// a register. Only its stack slots and its variables in global memory can be trusted.
func withoutSpaceMark(e expr.Expression, v arch.Variable, w *arch.Wave) (expr.Expression, error) {
	const generic, privateLane = 1, 5 // HIP marks all as generic
	if len(e) != 4 || e[1].Kind != expr.Const || e[2].Kind != expr.Swap || e[3].Kind != expr.SpaceDeref {
		return nil, errClangLocation
	}
	switch place, mark := e[0], e[1].Args[0]; {
	case (place.Kind == expr.Addr || place.Kind == expr.AddrIndex) && mark == generic:
		return e[:1], nil
	case place.Kind != expr.FrameOffset || mark != generic && mark != privateLane:
		return nil, errClangLocation
	case v.InBareKernel(): // its frame is at the start of scratch, and needs no pointer
		return expr.Expression{expr.Make(expr.Const, place.Args[0]), expr.Make(expr.Const, privateLane), expr.Make(expr.SpaceAddress)}, nil
	case w.Processor.Name == "" || w.Processor.ScaledStack && w.Lanes == 0:
		return nil, errors.New("how the frame pointer is scaled depends on the processor and the lane count")
	}
	scale := 0
	if w.Processor.ScaledStack {
		scale = bits.TrailingZeros(uint(w.Lanes))
	}
	return expr.Expression{
		expr.Make(expr.FrameOffset), expr.Make(expr.Const, uint64(scale)), expr.Make(expr.Shr),
		expr.Make(expr.PlusConst, e[0].Args[0]), expr.Make(expr.Const, privateLane), expr.Make(expr.SpaceAddress),
	}, nil
}

// lanelessRead returns how many bytes operator i of a location takes from the start
// of a vector register, with no lane chosen. It returns 0 if that is not what it does.
func lanelessRead(s *arch.Spec, e expr.Expression, i int, valueBytes uint64) uint64 {
	number, isRegister := e[i].Register()
	file, _ := s.FileOfNumber(number)
	if !isRegister || file == nil || !file.Vector || e[i].Kind == expr.EntryReg {
		return 0
	}
	var size uint64
	switch {
	case e[i].Kind != expr.Reg:
		size = amdLaneRegister
	case i+1 == len(e):
		size = valueBytes
	case e[i+1].Kind == expr.Piece, e[i+1].Kind == expr.Deref:
		size = e[i+1].Args[0]
	case e[i+1].Kind == expr.BitPiece && e[i+1].Args[1] < 8*amdLaneRegister:
		size = (e[i+1].Args[0] + e[i+1].Args[1] + 7) / 8
	}
	if size == uint64(file.Bytes*file.Lanes) { // the value is the whole register
		return 0
	}
	return size
}

// withLanes reads a vector register that is named with no lane as each lane's own
// part of it. ROCm 7.0 means that in optimised code, though DWARF makes it lane 0's.
func withLanes(s *arch.Spec, e expr.Expression, valueBytes uint64) (expr.Expression, error) {
	var repaired expr.Expression
	for i, o := range e {
		size := lanelessRead(s, e, i, valueBytes)
		if size == 0 {
			repaired = append(repaired, o)
			continue
		}
		// As an address, the register would not say which space it points into.
		end := slices.IndexFunc(e[i:], func(o expr.Op) bool {
			return o.Kind == expr.StackValue || o.Kind == expr.Piece || o.Kind == expr.BitPiece
		})
		isOperand := o.Kind == expr.BaseReg && end > 0 && e[i+end].Kind == expr.StackValue
		if size > amdLaneRegister || o.Kind != expr.Reg && !isOperand || hasKind(e, expr.Branch, expr.Skip) {
			return nil, errNoLane
		}
		repaired = append(repaired, expr.Make(expr.Reg, o.Args[0]),
			expr.Make(expr.PushLane), expr.Make(expr.Const, amdLaneRegister), expr.Make(expr.Mul), expr.Make(expr.Offset))
		if isOperand {
			repaired = append(repaired, expr.Make(expr.Const, 0), expr.Make(expr.Const, 8*amdLaneRegister), expr.Make(expr.PushBits), expr.Make(expr.PlusConst, o.Args[1]))
		}
	}
	return repaired, nil
}
