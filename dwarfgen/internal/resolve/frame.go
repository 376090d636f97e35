package resolve

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/visamap"
)

// placedRule is a call-frame rule and the offset from which it holds.
type placedRule struct {
	arch.Rule
	from record.Offset
}

// addFrames gives each range of a routine its call-frame information.
func (r *Resolver) addFrames(f *record.Function, ranges []Range) {
	k, frames := &r.kernel, &r.m.Spec.Dialect.Frames
	code := Range{ranges[0].From, ranges[len(ranges)-1].To}
	r.placeRules(f, code)
	returns := slices.IndexFunc(r.rules, placedRule.IsReturn)
	launched := r.isLaunched(f)
	k.HasRules = k.HasRules || len(f.Rules) > 0
	k.LacksRules = k.LacksRules || len(f.Rules) == 0 && !launched

	// With no rules to write, leave the binary's own FDE in place, since it says more.
	// The exception is a debugger that needs our FDE in order to end a backtrace.
	outermost := launched && frames.KernelsAreOutermost && (len(f.Rules) > 0 || frames.Always || !r.module.Attaching)
	if len(f.Rules) == 0 && !outermost || r.m.LinesOnly || r.Failed() {
		return
	}
	var cie *CIE
	if returns >= 0 && frames.LinkCIE != nil {
		cie = r.linkCIE(f, r.rules[returns], code)
	} else if returns >= 0 && frames.CalleeRules != nil {
		cie = r.calleeCIE()
	}
	r.addImplicitRules(f, code, outermost)
	for _, code := range ranges {
		k.Frames = append(k.Frames, Frame{code, r.rulesOver(f, code), cie})
	}
}

// isLaunched reports whether a routine is a kernel that a driver launches, and so has no caller.
func (r *Resolver) isLaunched(f *record.Function) bool {
	returns := func(rule record.Rule) bool { return rule.Rule.IsReturn() }
	return f.IsKernel && !r.m.Kernels.At(f.Kernel).IsDeviceFunction && !slices.ContainsFunc(f.Rules, returns)
}

// placeRules fills r.rules with those of a routine, by rising offset.
func (r *Resolver) placeRules(f *record.Function, code Range) {
	r.rules = r.rules[:0]
	for _, rule := range f.Rules {
		from := record.Offset(rule.From)
		if rule.ByIndex {
			from = r.offsetOfRule(f, visamap.Index(rule.From), code)
		}
		// A rule at the very end is what an emitter leaves after a final return.
		if from < code.From || from > code.To {
			r.Failf(f.Site().At(from), record.OutOfRange, "the call-frame rule is outside the function's code, [%#x, %#x)", code.From, code.To)
		}
		r.rules = append(r.rules, placedRule{rule.Rule, from})
	}
	slices.SortStableFunc(r.rules, func(a, b placedRule) int { return cmp.Compare(a.from, b.from) })
}

// offsetOfRule returns where the code of the virtual instruction before next ends.
func (r *Resolver) offsetOfRule(f *record.Function, next visamap.Index, code Range) record.Offset {
	virtual := r.sequencer.virtual[r.m.Scopes.At(f.Scope).Function]
	if virtual == nil {
		r.Failf(f.Site(), record.Invalid, "a call-frame rule is at a virtual index, but the function has no index map or debug stream")
		return code.From
	}
	previous := max(next, 1) - 1
	before := virtual.Ranges(visamap.Span{First: previous, End: next})
	if len(before) == 0 { // it has no code, so the rule follows all that came earlier
		before = virtual.Ranges(visamap.Span{End: next})
	}
	if len(before) == 0 {
		return code.From
	}
	from := min(max(before[len(before)-1].To, code.From), code.To)
	if from == code.To && len(virtual.Ranges(visamap.Span{First: previous, End: math.MaxUint32})) == 0 {
		r.Warnf(f.Site(), record.OutOfRange, "the call-frame rule at index %d is past the function's code, so it is left out", next)
	}
	return from
}

// linkCIE returns the CIE for a routine with the given first rule for its return
// address, and tells all its rules of the link register.
func (r *Resolver) linkCIE(f *record.Function, first placedRule, code Range) *CIE {
	frames := &r.m.Spec.Dialect.Frames
	link := arch.Link{Register: frames.LinkRegister, IsSubroutine: !f.IsKernel}
	if first.Kind == arch.RuleReturnIn && (first.from == code.From || link.IsSubroutine) {
		link.Register = first.Other
	}
	for i := range r.rules {
		r.rules[i].Link = link
	}
	own, err := frames.LinkCIE(link, &r.locator.target)
	if err != nil {
		r.Failf(f.Site().At(first.from), record.Unsupported, "call-frame rule: %w", err)
	}
	cie := &CIE{own.ReturnColumn, Location{Expression: own.Initial}}
	if own.StartAt != 0 {
		cie.Initial.Addresses = []AddressOperand{{own.StartAt, r.kernel.Start}}
	}
	return cie
}

// calleeCIE returns the CIE that the module's called functions of one lane count share.
func (r *Resolver) calleeCIE() *CIE {
	frames, target := &r.m.Spec.Dialect.Frames, &r.locator.target
	if r.calleeCIEs[target.Lanes] == nil {
		if r.calleeCIEs == nil {
			r.calleeCIEs = map[int]*CIE{}
		}
		r.calleeCIEs[target.Lanes] = &CIE{frames.ReturnColumn, Location{Expression: frames.CalleeRules(target)}}
	}
	return r.calleeCIEs[target.Lanes]
}

// addImplicitRules puts first the rules that a routine gets without asking, and
// warns of those that it lacks and nothing can stand in for.
func (r *Resolver) addImplicitRules(f *record.Function, code Range, outermost bool) {
	firstOf := func(kinds ...arch.RuleKind) record.Offset {
		if i := slices.IndexFunc(r.rules, func(rule placedRule) bool { return slices.Contains(kinds, rule.Kind) }); i >= 0 {
			return r.rules[i].from
		}
		return code.To
	}
	cfa, saved := firstOf(arch.RuleCFA), firstOf(arch.RuleSavedAt, arch.RuleReturnAt)
	if saved < cfa && r.m.Spec.Evaluation.Calls.StackPointer == "" {
		r.Warnf(f.Site().At(saved), record.Invalid, "a call-frame rule counts from the CFA, which no rule has given yet")
	}
	if !outermost && r.m.Spec.Dialect.Frames.KernelsAreOutermost && firstOf(arch.RuleReturnAt, arch.RuleReturnIn, arch.RuleOutermost) == code.To {
		r.Warnf(f.Site(), record.Invalid, "no call-frame rule says where the return address is, so a backtrace ends here")
	}
	if !outermost {
		r.warnOfOtherCFA(f)
	}
	implicit := func(kind arch.RuleKind) {
		r.rules = slices.Insert(r.rules, 0, placedRule{arch.Rule{Kind: kind}, code.From})
	}
	if outermost && firstOf(arch.RuleOutermost) != code.From {
		implicit(arch.RuleOutermost)
	}
	switch {
	case cfa == code.From:
	case firstOf(arch.RuleOutermost) == code.From:
		implicit(arch.RuleKernelCFA)
	default:
		implicit(arch.RuleCalleeCFA)
	}
}

// rulesOver lowers the rules that take effect before the end of code. Those from
// before its start take effect there.
func (r *Resolver) rulesOver(f *record.Function, code Range) []Rule {
	frames, memory := &r.m.Spec.Dialect.Frames, &r.kernelMemory
	first, target := len(memory.rules), &r.locator.target
	target.EarlierRules = target.EarlierRules[:0]
	for _, rule := range r.rules {
		if rule.from >= code.To {
			break
		}
		from := max(rule.from, code.From)
		if r.kernel.Text == nil && uint32(from-code.From)%frames.CodeAlignment != 0 {
			r.Failf(f.Site().At(rule.from), record.Invalid, "a call-frame rule must be at a multiple of %d", frames.CodeAlignment)
		}
		bytes, err := frames.Append(memory.bytes, rule.Rule, target)
		if rule.ActiveLanes && !frames.HasActiveLanes {
			err = fmt.Errorf("%s cannot tell the lanes that were active from the others", r.m.Spec.Name)
		}
		if err != nil {
			r.Failf(f.Site().At(rule.from), record.Unsupported, "call-frame rule: %w", err)
			return nil
		}
		memory.rules = append(memory.rules, Rule{from, bytes[len(memory.bytes):]})
		memory.bytes = bytes
		target.EarlierRules = append(target.EarlierRules, rule.Rule)
	}
	return memory.rules[first:]
}
