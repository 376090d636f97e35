package target

import (
	"math"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/leb"
	"github.com/dwarfgen/dwarfgen/internal/op"
)

// cuda-gdb has its return addresses from the driver, which finds them only in
// entries of the two shapes that ptxas writes. In both, the CIE names the link
// register, and the FDE has ordinary rules for that register.

// DWARF numbers.
const (
	nvidiaR0 = 0x05000000
	nvidiaR1 = nvidiaR0 + 1
	nvidiaRZ = nvidiaR0 + 255
	// nvidiaSubroutineColumn holds the sum of the kernel's address and the link register.
	nvidiaSubroutineColumn = nvidiaR0 + 256
)

const nvidiaRegisterBytes = 4

var nvidiaStackPointer = arch.NewRegister(arch.ClassR, 1)

// The factors, the return column and the initial rules are those that ptxas gives a kernel.
var nvidiaFrames = arch.Frames{
	Version: 3, CodeAlignment: 4, DataAlignment: -4, ReturnColumn: math.MaxUint32,
	Initial:             appendSameValues(leb.AppendUnsigned(op.AppendUnsigned(nil, dw.CFADefCFA, nvidiaR1), 0), nvidiaRZ, nvidiaR1),
	KernelsAreOutermost: true,
	LastVersion:         4,
	LinkCIE:             nvidiaLinkCIE,
	LinkRegister:        arch.NewRegister(arch.ClassR, 20),
	Append:              appendNVIDIARule,
}

func appendSameValues(b []byte, columns ...uint32) []byte {
	for _, column := range columns {
		b = op.AppendUnsigned(b, dw.CFASameValue, uint64(column))
	}
	return b
}

// linkWords returns how many registers a return address fills: a subroutine's
// is an offset from its kernel, and any other is a whole address.
func linkWords(link arch.Link) int {
	if link.IsSubroutine {
		return 1
	}
	return 2
}

func nvidiaLinkCIE(link arch.Link, k *arch.Kernel) (arch.CIE, error) {
	cie := arch.CIE{Initial: slices.Clone(k.Spec.Dialect.Frames.Initial)}
	for word := range linkWords(link) {
		number, err := wholeRegister(k, link.Register.Plus(word))
		if err != nil {
			return cie, err
		}
		cie.Initial = appendSameValues(cie.Initial, number)
		if word == 0 {
			cie.ReturnColumn = number
		}
	}
	if link.IsSubroutine {
		sum := append(op.AppendBaseRegister(op.AppendAddress(nil, 0, k.AddressSize), cie.ReturnColumn, 0), dw.OpPlus)
		cie.ReturnColumn = nvidiaSubroutineColumn
		cie.Initial = op.AppendBlock(op.AppendUnsigned(cie.Initial, dw.CFAValExpression, nvidiaSubroutineColumn), sum)
		cie.StartAt = len(cie.Initial) - len(sum) + 1 // after DW_OP_addr
	}
	return cie, nil
}

func appendNVIDIARule(b []byte, r arch.Rule, k *arch.Kernel) ([]byte, error) {
	link, words := r.Link.Register, linkWords(r.Link)
	switch {
	case link == 0:
	case r.Kind == arch.RuleClobbered && (r.Register == link || r.Register == link.Plus(words-1)):
		return b, nil // the call itself did that, and the rule would lose the return address
	case r.IsReturn() || r.Kind == arch.RuleOutermost:
		for word := range words {
			var err error
			if b, err = appendPlainRule(b, ruleForLink(r, word), k); err != nil {
				return b, err
			}
		}
		return b, nil
	}
	return appendPlainRule(b, r, k)
}

// ruleForLink restates a rule for the return address as one for a word of the link register.
func ruleForLink(r arch.Rule, word int) arch.Rule {
	restated := arch.Rule{Register: r.Link.Register.Plus(word)}
	switch {
	case r.Kind == arch.RuleOutermost:
		restated.Kind = arch.RuleClobbered
	case r.Kind == arch.RuleReturnAt:
		restated.Kind, restated.Offset = arch.RuleSavedAt, r.Offset+int64(word)*nvidiaRegisterBytes
	case r.Other == r.Link.Register:
		restated.Kind = arch.RulePreserved
	default:
		restated.Kind, restated.Other = arch.RuleSavedIn, r.Other.Plus(word)
	}
	return restated
}
