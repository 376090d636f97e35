package target

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/leb"
	"github.com/dwarfgen/dwarfgen/internal/op"
)

// Registers of the calling convention.
var (
	amdLinkRegister  = arch.NewRegister(arch.ClassSGPR, 30) // and the next
	amdStackRegister = arch.NewRegister(arch.ClassSGPR, 32)
)

var amdScratchStart = amdInSpace([]byte{dw.OpLit0}, amdWaveScratch)

func appendAMDRule(b []byte, r arch.Rule, k *arch.Kernel) ([]byte, error) {
	b, err := appendAMDOwnRule(b, r, k)
	if err != nil {
		return b, err
	}
	var few [4]arch.Rule // spares the usual kernel an allocation
	return appendAMDStackPointer(b, append(append(few[:0], k.EarlierRules...), r), k)
}

func appendAMDOwnRule(b []byte, r arch.Rule, k *arch.Kernel) ([]byte, error) {
	if Register(r.Register) == M0 || Register(r.Other) == M0 {
		return b, errM0
	}
	if _, _, isLane := r.Register.Lane(); isLane {
		return b, fmt.Errorf("this rule takes a whole register, not the lane %v", Register(r.Register))
	}
	var err error
	switch {
	case r.ActiveLanes:
		return appendAMDActiveLanes(b, r, k)
	case r.Kind == arch.RuleCalleeCFA:
		// This fails if the processor is not known, and the frame then has no address of its own.
		if cfa, err := appendAMDCFA(b, arch.Rule{Register: amdStackRegister}, k); err == nil {
			return cfa, nil
		}
		fallthrough
	case r.Kind == arch.RuleKernelCFA:
		return op.AppendBlock(append(b, dw.CFADefCFAExpression), amdScratchStart), nil
	case r.Kind == arch.RuleCFA:
		return appendAMDCFA(b, r, k)
	case r.Kind == arch.RuleReturnIn:
		place, err := amdPlaceIn(nil, r.Other, 8, k)
		return appendReturnExpression(b, dw.CFAExpression, place, k), err
	case r.Kind == arch.RuleSavedIn:
		b, err = appendAMDSavedIn(b, r, k)
	default:
		b, err = appendPlainRule(b, r, k)
	}
	if err != nil || !movesAMDReturn(r, k.EarlierRules) {
		return b, err
	}
	return appendAMDMovedReturn(b, append(slices.Clip(k.EarlierRules), r), k)
}

// amdPlaceIn appends the location of size bytes from a register or a lane.
func amdPlaceIn(b []byte, r arch.Register, size uint64, k *arch.Kernel) ([]byte, error) {
	e := arch.Expression{Bytes: b}
	err := amdInRegisters(&e, &arch.Place{Register: r, Size: size, Used: size, Element: size}, k)
	return e.Bytes, err
}

// amdPlaceAt moves the CFA, which is on top of the stack, by an offset.
func amdPlaceAt(b []byte, offset int64) []byte {
	if offset < 0 {
		return append(leb.AppendSigned(append(b, dw.OpConsts), offset), llvmUser, llvmOffset)
	}
	return op.AppendUnsigned(append(b, llvmUser), llvmOffsetUconst, uint64(offset))
}

func appendAMDExpressionRule(b []byte, r arch.Register, place []byte, k *arch.Kernel) ([]byte, error) {
	number, err := wholeRegister(k, r)
	return op.AppendBlock(op.AppendUnsigned(b, dw.CFAExpression, uint64(number)), place), err
}

// appendAMDSavedIn keeps DW_CFA_register for two registers of the same shape.
func appendAMDSavedIn(b []byte, r arch.Rule, k *arch.Kernel) ([]byte, error) {
	f, err := fileOf(k, r.Register)
	if err != nil {
		return b, err
	}
	switch {
	case f.Vector && !isAMDVector(r.Other):
		return b, fmt.Errorf("all lanes of %v do not fit in %v", Register(r.Register), Register(r.Other))
	case f.Vector, f.Bytes == wordBytes && r.Other.Class() == arch.ClassSGPR:
		return appendPlainRule(b, r, k)
	}
	place, err := amdPlaceIn(nil, r.Other, uint64(f.Bytes), k)
	if err != nil {
		return b, err
	}
	return appendAMDExpressionRule(b, r.Register, place, k)
}

// appendAMDActiveLanes lets the execution mask at entry choose, lane by lane,
// between the register itself and the place where it was saved.
func appendAMDActiveLanes(b []byte, r arch.Rule, k *arch.Kernel) ([]byte, error) {
	exec := arch.Register(EXEC)
	switch {
	case !isAMDVector(r.Register) || r.Kind != arch.RuleSavedAt && (r.Kind != arch.RuleSavedIn || !isAMDVector(r.Other)):
		return b, errors.New("only a vector register that is saved in memory or in another one has active lanes")
	case !slices.ContainsFunc(k.EarlierRules, func(earlier arch.Rule) bool { return earlier.Register == exec }):
		return b, errors.New("which lanes were active depends on exec, and no earlier rule says where that is")
	}
	number, err := wholeRegister(k, r.Register)
	if err != nil {
		return b, err
	}
	place := op.AppendRegister(nil, number)
	if r.Kind == arch.RuleSavedAt {
		place = amdPlaceAt(append(place, dw.OpSwap), r.Offset)
	} else {
		var other uint32
		other, err = wholeRegister(k, r.Other)
		place = op.AppendRegister(place, other)
	}
	mask, _ := numberOf(k, exec) // it needs the lane count, as the vector register did
	place = op.AppendUnsigned(append(place, llvmUser), llvmEntryRegister, uint64(mask))
	place = append(place, dw.OpDerefSize, byte(k.Lanes/8), llvmUser, llvmSelectBits, 8*amdLaneRegister, byte(k.Lanes))
	return op.AppendBlock(op.AppendUnsigned(b, dw.CFAExpression, uint64(number)), place), err
}

// linkHalf returns 0 for a rule that says where s30 is, 1 for s31, and otherwise -1.
func linkHalf(r arch.Rule) int {
	if r.Kind != arch.RuleSavedIn && r.Kind != arch.RuleSavedAt && r.Kind != arch.RulePreserved {
		return -1
	}
	return slices.Index([]arch.Register{amdLinkRegister, amdLinkRegister.Plus(1)}, r.Register)
}

// movesAMDReturn reports whether r is about a register in which the function got its return address.
func movesAMDReturn(r arch.Rule, earlier []arch.Rule) bool {
	first := slices.IndexFunc(earlier, arch.Rule.IsReturn)
	return linkHalf(r) >= 0 && first >= 0 && earlier[first].Other == amdLinkRegister
}

// appendAMDMovedReturn puts the return address together from where the rules have left its halves.
func appendAMDMovedReturn(b []byte, rules []arch.Rule, k *arch.Kernel) ([]byte, error) {
	var halves [2]arch.Rule // each is in Other, or else at Offset
	for _, r := range rules {
		switch half := linkHalf(r); {
		case r.IsReturn():
			halves = [2]arch.Rule{r, {Other: amdNextWord(r.Other), Offset: r.Offset + wordBytes}}
		case half >= 0 && r.Kind == arch.RulePreserved:
			halves[half] = arch.Rule{Other: r.Register}
		case half >= 0:
			halves[half] = r
		}
	}
	var place []byte
	for i, copyCFA := range []byte{dw.OpDup, dw.OpOver} {
		var err error
		if half := halves[i]; half.Other == 0 {
			place = amdPlaceAt(append(place, copyCFA), half.Offset)
		} else if place, err = amdPlaceIn(place, half.Other, wordBytes, k); err != nil {
			return b, err
		}
		place = op.AppendPiece(place, 8*wordBytes)
	}
	return appendReturnExpression(b, dw.CFAExpression, place, k), nil
}

// amdNextWord returns where a value goes on that is too wide for a register or a lane.
func amdNextWord(r arch.Register) arch.Register {
	switch _, lane, isLane := r.Lane(); {
	case isLane:
		return r.AtLane(lane + 1)
	case r == 0:
		return 0
	case r.Class() == arch.ClassAMDSpecial:
		return r.AtByte(wordBytes)
	}
	return r.Plus(1)
}

// appendAMDCFA puts the canonical frame address in the whole wave's scratch.
func appendAMDCFA(b []byte, r arch.Rule, k *arch.Kernel) ([]byte, error) {
	number, err := wholeRegister(k, r.Register)
	if err != nil {
		return b, err
	}
	scaled, err := stackIsScaled(k)
	switch {
	case err != nil:
		return b, err
	case r.Register.Class() != arch.ClassSGPR:
		return b, errors.New("the frame address must be in a scalar register")
	case scaled && r.Offset >= 0:
		b = op.AppendUnsigned(b, dw.CFALLVMDefAspaceCFA, uint64(number))
		return append(leb.AppendUnsigned(b, uint64(r.Offset)), amdWaveScratch), nil
	case !scaled && k.Lanes == 0:
		return b, errNeedsLanes
	}
	cfa := append(op.AppendRegister(nil, number), dw.OpDerefSize, 4)
	if !scaled {
		cfa = append(cfa, dw.OpLit0+log2(uint64(k.Lanes)), dw.OpShl)
	}
	return op.AppendBlock(append(b, dw.CFADefCFAExpression), amdInSpace(op.AppendOffset(cfa, r.Offset), amdWaveScratch)), nil
}
