package target

import (
	"slices"
	"strconv"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/op"
)

// ROCgdb knows no calling convention: to it, every register with no rule is kept,
// the stack pointer too. This file writes the rules that the convention implies.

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

// mayOverwrite reports whether the convention lets a callee change a register for good.
func mayOverwrite(s *arch.Spec, name string) bool {
	calls := &s.Evaluation.Calls
	return name != "pc" && name != "status" && name != calls.StackPointer && !slices.Contains(calls.Preserved, name)
}

// amdCalleeRules returns the initial rules of a function that is called: all that it may overwrite is lost.
func amdCalleeRules(k *arch.Kernel) (b []byte) {
	for i := range k.Spec.Registers {
		file := &k.Spec.Registers[i]
		if file.Lanes != 0 && k.Lanes != 0 && file.Lanes != k.Lanes {
			continue
		}
		for n := file.First; n < file.First+file.Count; n++ {
			r := arch.NewRegister(file.Class, n)
			if mayOverwrite(k.Spec, file.Name(n)) && (k.Processor.Name == "" || !amdLacks(k.Processor, r)) {
				b = op.AppendUnsigned(b, dw.CFAUndefined, uint64(file.Number(r)))
			}
		}
	}
	return b
}

// appendAMDStackPointer gives s32 the rule that follows from the last of some rules,
// if that one is about the CFA or s32. The caller's s32 is the CFA, unless a rule has saved it.
func appendAMDStackPointer(b []byte, rules []arch.Rule, k *arch.Kernel) ([]byte, error) {
	isStack := func(r arch.Rule) bool { return r.Kind != arch.RuleCFA && r.Register == amdStackRegister }
	if last := rules[len(rules)-1]; last.Kind != arch.RuleCFA && !isStack(last) {
		return b, nil
	}
	cfa, isSaved, hasMoved := arch.Rule{Register: amdStackRegister}, false, false
	for _, r := range rules {
		switch {
		case r.Kind == arch.RuleOutermost:
			return b, nil
		case r.Kind == arch.RuleCFA:
			cfa, hasMoved = r, hasMoved || r.Register != amdStackRegister || r.Offset != 0
		case isStack(r):
			isSaved = r.Kind != arch.RulePreserved
		}
	}
	if isSaved || !hasMoved {
		return b, nil
	}
	switch {
	case cfa.Offset == 0 && cfa.Register == amdStackRegister:
		return appendPlainRule(b, arch.Rule{Kind: arch.RulePreserved, Register: amdStackRegister}, k)
	case cfa.Offset == 0:
		return appendPlainRule(b, arch.Rule{Kind: arch.RuleSavedIn, Register: amdStackRegister, Other: cfa.Register}, k)
	case !k.Processor.ScaledStack:
		cfa.Offset >>= log2(uint64(k.Lanes)) // the rule counts the whole wave's bytes
	}
	stack, _ := numberOf(k, amdStackRegister)
	base, err := numberOf(k, cfa.Register)
	value := op.AppendOffset(append(op.AppendRegister(nil, base), dw.OpDerefSize, wordBytes), cfa.Offset)
	return op.AppendBlock(op.AppendUnsigned(b, dw.CFAValExpression, uint64(stack)), value), err
}
