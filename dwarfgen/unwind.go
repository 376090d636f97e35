package dwarfgen

import (
	"slices"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/target"
	"github.com/dwarfgen/dwarfgen/visamap"
)

// Rule says how to find something of the caller's. Offsets count bytes from
// the canonical frame address (CFA), a fixed point of the frame: usually the
// stack pointer's value at the call.
type Rule struct{ rule arch.Rule }

func newRule(kind arch.RuleKind, r, other target.Register, offset int64) Rule {
	return Rule{arch.Rule{Kind: kind, Register: arch.Register(r), Other: arch.Register(other), Offset: offset}}
}

// CFA says that the canonical frame address is offset bytes from the stack or
// frame pointer in r. The target adds its scratch base and scaling; on AMD,
// offsets here and in the other rules count bytes of the whole wave's scratch.
func CFA(r target.Register, offset int64) Rule { return newRule(arch.RuleCFA, r, 0, offset) }

// SavedAt says that the caller's value of r is in memory at offset from the CFA.
func SavedAt(r target.Register, offset int64) Rule { return newRule(arch.RuleSavedAt, r, 0, offset) }

// SavedIn says that the caller's value of r is in the register other. On AMD
// that may be a [target.Register.Lane], and EXEC of 64 lanes fills a pair.
func SavedIn(r, other target.Register) Rule { return newRule(arch.RuleSavedIn, r, other, 0) }

// ActiveLanes narrows a [SavedAt] or [SavedIn] of an AMD vector register to the
// lanes that were active when the function was entered. The others are still in
// the register. An earlier rule must say where the caller's [target.EXEC] is.
func (r Rule) ActiveLanes() Rule {
	r.rule.ActiveLanes = r != Rule{}
	return r
}

// Preserved says that r holds the caller's value, still or again.
func Preserved(r target.Register) Rule { return newRule(arch.RulePreserved, r, 0, 0) }

// Clobbered says that the caller's value of r is lost.
func Clobbered(r target.Register) Rule { return newRule(arch.RuleClobbered, r, 0, 0) }

// ReturnAddressAt says that the return address is in memory at offset from the CFA.
func ReturnAddressAt(offset int64) Rule { return newRule(arch.RuleReturnAt, 0, 0, offset) }

// ReturnAddressIn says that the return address is in r. On AMD and NVIDIA it is
// in the pair from r, but an NVIDIA subroutine's is an offset from its kernel in r alone.
// Where an AMD function starts with it in s30, the rules for s30 and s31 move it too.
func ReturnAddressIn(r target.Register) Rule { return newRule(arch.RuleReturnIn, 0, r, 0) }

// Outermost says that there is no caller, which ends a backtrace. A GPU kernel
// gets this rule without asking whenever call frames are written, unless it has a
// return address: it is then taken for a [Module.DeviceFunction].
func Outermost() Rule { return newRule(arch.RuleOutermost, 0, 0, 0) }

// Unwind records rules that hold from offset until they are replaced. That is a
// machine offset: the one after the instruction that changed the frame.
//
// An x86-64 routine starts with the rules that a call instruction leaves. A GPU
// function that is called must say where its return address is. Until it gives a
// [CFA], that is the stack pointer: R1 on NVIDIA and s32 on AMD. On Intel it is 0.
func (r Routine) Unwind(offset Offset, rules ...Rule) {
	r.addRules(record.Rule{From: uint32(offset)}, rules)
}

// UnwindIndex is [Routine.Unwind] by virtual index, where next follows the virtual
// instruction that changed the frame. The rules hold from the end of that
// instruction's machine code, wherever the finalizer has put it.
func (r Routine) UnwindIndex(next visamap.Index, rules ...Rule) {
	r.addRules(record.Rule{From: uint32(next), ByIndex: true}, rules)
}

func (r Routine) addRules(recorded record.Rule, rules []Rule) {
	if !r.hasCode() {
		return
	}
	if slices.Contains(rules, Rule{}) {
		at := r.site()
		if !recorded.ByIndex {
			at = at.At(Offset(recorded.From))
		}
		r.m.failf(at, ErrInvalid, "a call-frame rule is missing")
	}
	f := r.m.recorded.FunctionOf(r.id())
	for _, rule := range rules {
		recorded.Rule = rule.rule
		f.Rules = append(f.Rules, recorded)
	}
}

// SetFrameBase says what [Frame] counts from: a location from [Indirect] or
// [Memory]. On x86-64 and NVIDIA the default is the canonical frame address.
func (r Routine) SetFrameBase(base Location) {
	switch kind := base.at.Kind().Base(); {
	case !r.hasCode():
	case kind != record.Indirect && kind != record.InMemory || base.more != nil:
		r.m.failf(r.site(), ErrInvalid, "a frame base must come from Indirect or Memory")
	default:
		r.m.recorded.FunctionOf(r.id()).FrameBase = base.at.Location()
	}
}
