package check

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dwarfgen/dwarfgen/inspect/internal/image"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/callframe"
	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

var frameSubject = subject{kind: "call frame entry"}

// checkFrames stops at the first entry that cannot be read.
func (c *checker) checkFrames() {
	addressSize := c.img.WordSize()
	if len(c.program.Units) > 0 {
		addressSize = c.program.Units[0].AddressSize
	}
	table := callframe.Read(c.program.Sections.Frame, addressSize)
	if damage, ok := errors.AsType[*callframe.Error](c.checkFrameTable(table)); ok {
		c.fault(defect.At(defect.Frame, ".debug_frame", damage.Offset, "%v", damage.Err))
	}
}

func (c *checker) checkFrameTable(table *callframe.Table) error {
	if table.Err != nil {
		return table.Err
	}
	for _, cie := range table.CIEs {
		survey, err := cie.Survey()
		if err != nil {
			return err
		}
		c.checkFrameExpressions(cie.Offset, cie, survey)
	}
	for _, f := range table.FDEs {
		if err := c.checkFDE(f); err != nil {
			return err
		}
	}
	c.checkFrameRules(table.FDEs)
	return nil
}

// checkFrameRules looks at what each entry's first and last rows give a debugger.
func (c *checker) checkFrameRules(entries []*callframe.FDE) {
	consumers := &c.program.Spec().Consumers
	marksKernels := slices.ContainsFunc(c.img.Symbols, func(s image.Symbol) bool { return s.Other&consumers.KernelMark != 0 })
	var empty []*callframe.FDE
	for _, f := range entries {
		if f.Low >= f.High || c.program.MayBeDiscarded(ranges.Range{Low: f.Low, High: f.High}) || !c.spend(f.CIE.Size) {
			continue
		}
		first, errFirst := f.RowAt(f.Low)
		last, errLast := f.RowAt(f.High - 1)
		if errFirst != nil || errLast != nil {
			continue // an unknown augmentation hides the rules
		}
		place := inSection{".debug_frame", f.Offset}
		switch {
		case first.CFA.Defined:
		case !last.CFA.Defined && len(last.Registers) == 0:
			empty = append(empty, f)
		default:
			c.report(noCFA, place, "the entry for %s starts with no rule for the CFA", c.span(ranges.Range{Low: f.Low, High: f.High}))
		}
		atFirst, atLast := first.Registers[f.CIE.ReturnColumn].Kind, last.Registers[f.CIE.ReturnColumn].Kind
		symbol := c.program.SymbolAt(f.Low)
		facts := arch.FrameFacts{
			ReturnColumn: f.CIE.ReturnColumn,
			Returns:      isFound(atFirst) || isFound(atLast),
			Outermost:    atFirst == callframe.Undefined && atLast == callframe.Undefined,
			IsCalled:     marksKernels && symbol != nil && symbol.Other&consumers.KernelMark == 0,
		}
		for _, demand := range consumers.Demands {
			if demand.BrokenByFrame == nil {
				continue
			}
			if fault := demand.BrokenByFrame(facts); fault != "" {
				c.report(ruleOf(demand), place, "the entry %s", fault)
			}
		}
	}
	if empty != nil { // a compiler that leaves one so leaves them all
		c.report(noFrameRules, inSection{".debug_frame", empty[0].Offset}, "there is no CFA, nor any other rule, in %d of the %d entries", len(empty), len(entries))
	}
}

func isFound(kind callframe.RuleKind) bool {
	return kind != callframe.NoRule && kind != callframe.Undefined
}

func (c *checker) checkFDE(f *callframe.FDE) error {
	if f.Pointer != uint64(f.CIE.Offset) && !c.program.Spec().Consumers.InexactCIEPointers {
		return &callframe.Error{Offset: f.Offset, Err: fmt.Errorf("its CIE pointer is %#x, where no CIE starts", f.Pointer)}
	}
	survey, err := f.Survey()
	if err != nil {
		return err
	}
	c.checkFrameExpressions(f.Offset, f.CIE, survey)
	place, code := inSection{".debug_frame", f.Offset}, ranges.Range{Low: f.Low, High: f.High}
	if c.program.MayBeDiscarded(code) {
		return nil
	}
	c.needAddress(place.name, dwarfread.Span{Offset: f.LowField, Size: f.CIE.AddressSize})
	if c.checkRange(place, frameSubject, code, false) && survey.Advance > f.High-f.Low {
		c.report(rulePastEnd, place, "a rule starts %#x bytes into %s", survey.Advance, c.span(code))
	}
	return nil
}

func (c *checker) checkFrameExpressions(offset int, cie *callframe.CIE, survey callframe.Survey) {
	for _, expression := range survey.Expressions {
		c.checkExpression(inSection{".debug_frame", offset}, frameSubject, expressionKey{addressSize: cie.AddressSize, operands: 1}, expression)
	}
}
