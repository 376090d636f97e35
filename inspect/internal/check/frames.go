package check

import (
	"errors"
	"fmt"

	"github.com/dwarfgen/dwarfgen/inspect/internal/fault"
	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/inspect/internal/scan"
	"github.com/dwarfgen/dwarfgen/internal/callframe"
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
		c.fault(fault.At(fault.Frame, ".debug_frame", damage.Offset, "%v", damage.Err))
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
	return nil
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
	place, code := inSection{".debug_frame", f.Offset}, model.Range{Low: f.Low, High: f.High}
	if c.program.MayBeDiscarded(code) {
		return nil
	}
	c.needAddress(place.name, scan.Span{Offset: f.LowField, Size: f.CIE.AddressSize})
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
