package target

import (
	"fmt"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/leb"
	"github.com/dwarfgen/dwarfgen/internal/op"
)

// appendPlainRule writes a call-frame rule with standard instructions alone.
func appendPlainRule(b []byte, r arch.Rule, k *arch.Kernel) ([]byte, error) {
	frames := &k.Spec.Dialect.Frames
	if r.Kind == arch.RuleKernelCFA || r.Kind == arch.RuleCalleeCFA {
		if frames.Initial != nil {
			return b, nil // the CIE has the rule
		}
		return append(b, dw.CFADefCFAExpression, 1, dw.OpLit0), nil // as IGC does where there is no stack
	}
	column := frames.ReturnColumn
	if !r.IsReturn() && r.Kind != arch.RuleOutermost {
		var err error
		if column, err = wholeRegister(k, r.Register); err != nil {
			return b, err
		}
	}
	factored := r.Offset / frames.DataAlignment
	if r.Offset%frames.DataAlignment != 0 && (r.Kind != arch.RuleCFA || r.Offset < 0) {
		return b, fmt.Errorf("the frame offset %d is no multiple of %d", r.Offset, max(frames.DataAlignment, -frames.DataAlignment))
	}
	switch r.Kind {
	case arch.RuleCFA:
		if r.Offset < 0 {
			return leb.AppendSigned(op.AppendUnsigned(b, dw.CFADefCFASF, uint64(column)), factored), nil
		}
		return leb.AppendUnsigned(op.AppendUnsigned(b, dw.CFADefCFA, uint64(column)), uint64(r.Offset)), nil
	case arch.RuleSavedAt, arch.RuleReturnAt:
		if column < 64 && factored >= 0 {
			return op.AppendUnsigned(b, dw.CFAOffset+byte(column), uint64(factored)), nil
		}
		return leb.AppendSigned(op.AppendUnsigned(b, dw.CFAOffsetExtendedSF, uint64(column)), factored), nil
	case arch.RuleSavedIn, arch.RuleReturnIn:
		other, err := wholeRegister(k, r.Other)
		return leb.AppendUnsigned(op.AppendUnsigned(b, dw.CFARegister, uint64(column)), uint64(other)), err
	case arch.RulePreserved:
		return op.AppendUnsigned(b, dw.CFASameValue, uint64(column)), nil
	}
	return op.AppendUnsigned(b, dw.CFAUndefined, uint64(column)), nil
}

// wholeRegister is numberOf for a rule, which cannot name part of a register.
func wholeRegister(k *arch.Kernel, r arch.Register) (uint32, error) {
	if r.Byte(1) != 0 {
		return 0, fmt.Errorf("this rule takes a whole register, not part of %v", Register(r))
	}
	return numberOf(k, r)
}

// appendReturnExpression gives the return address by an expression; instruction
// says whether that yields its place or its value.
func appendReturnExpression(b []byte, instruction byte, expression []byte, k *arch.Kernel) []byte {
	return op.AppendBlock(op.AppendUnsigned(b, instruction, uint64(k.Spec.Dialect.Frames.ReturnColumn)), expression)
}

// stackIsScaled reports the processor's ScaledStack, which cannot be guessed.
func stackIsScaled(k *arch.Kernel) (bool, error) {
	if k.Processor.Name == "" {
		return false, fmt.Errorf("stack pointers are scaled on some %s processors and not on others, and none is chosen", k.Spec.Name)
	}
	return k.Processor.ScaledStack, nil
}
