package resolve

import (
	"cmp"
	"slices"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/internal/arch"
)

// outermost ends a backtrace at a kernel.
var outermost = record.Rule{Rule: arch.Rule{Kind: arch.RuleOutermost}}

// addFrames gives each range of a routine its call-frame information.
func (r *Resolver) addFrames(f *record.Function, ranges []Range) {
	k := &r.kernel
	from, to := ranges[0].From, ranges[len(ranges)-1].To
	for _, rule := range f.Rules {
		// A rule at the very end is what an emitter leaves after a final return.
		if rule.From < from || rule.From > to {
			r.Failf(f.Site().At(rule.From), record.OutOfRange, "the call-frame rule is outside the function's code, [%#x, %#x)", from, to)
		}
	}
	launched := f.IsKernel && !r.m.Kernels.At(f.Kernel).IsDeviceFunction
	k.HasRules = k.HasRules || len(f.Rules) > 0
	k.LacksRules = k.LacksRules || len(f.Rules) == 0 && !launched

	r.rules = r.rules[:0]
	if launched && r.m.Spec.Dialect.Frames.KernelsAreOutermost && !slices.Contains(f.Rules, outermost) {
		r.rules = append(r.rules, outermost)
	}
	r.rules = append(r.rules, f.Rules...)
	if len(r.rules) == 0 || r.m.LinesOnly {
		return
	}
	slices.SortStableFunc(r.rules, func(a, b record.Rule) int { return cmp.Compare(a.From, b.From) })
	for _, code := range ranges {
		k.Frames = append(k.Frames, Frame{code, r.rulesOver(f, code)})
	}
}

// rulesOver lowers the rules that take effect before the end of code. Those from
// before its start take effect there.
func (r *Resolver) rulesOver(f *record.Function, code Range) []Rule {
	frames, memory := &r.m.Spec.Dialect.Frames, &r.kernelMemory
	first := len(memory.rules)
	for _, rule := range r.rules {
		if rule.From >= code.To {
			break
		}
		from := max(rule.From, code.From)
		if uint32(from-code.From)%frames.CodeAlignment != 0 {
			r.Failf(f.Site().At(rule.From), record.Invalid, "a call-frame rule must be at a multiple of %d", frames.CodeAlignment)
		}
		bytes, err := frames.Append(memory.bytes, rule.Rule, &r.locator.target)
		if err != nil {
			r.Failf(f.Site().At(rule.From), record.Unsupported, "call-frame rule: %w", err)
			return nil
		}
		memory.rules = append(memory.rules, Rule{from, bytes[len(memory.bytes):]})
		memory.bytes = bytes
	}
	return memory.rules[first:]
}
