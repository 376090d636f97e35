package check

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dwarfgen/dwarfgen/inspect/internal/image"
	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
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
	tables := []*callframe.Table{callframe.Read(c.program.Sections.Frame, addressSize)}
	// Only for AMD does a GPU's compiler write .eh_frame. A host's is the linker's to check.
	if s := c.img.EHFrame(); s != nil && c.program.Spec().Evaluation.Calls.ListsOverwritten != nil {
		tables = append(tables, callframe.ReadEH(s.Data, s.Base, addressSize))
	}
	for _, table := range tables {
		if damage, ok := errors.AsType[*callframe.Error](c.checkFrameTable(table)); ok {
			c.fault(defect.At(defect.Frame, table.Section, damage.Offset, "%v", damage.Err))
		}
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
		c.checkFrameExpressions(inSection{table.Section, cie.Offset}, cie, survey)
	}
	for _, f := range table.FDEs {
		if err := c.checkFDE(table.Section, f); err != nil {
			return err
		}
	}
	c.checkFrameRules(table.Section, table.FDEs)
	return nil
}

// checkFrameRules looks at what each entry's first and last rows give a debugger.
func (c *checker) checkFrameRules(section string, entries []*callframe.FDE) {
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
		place := inSection{section, f.Offset}
		switch {
		case first.CFA.Defined:
		case !last.CFA.Defined && len(last.Registers) == 0:
			empty = append(empty, f)
		default:
			c.report(noCFA, place, "the entry for %s starts with no rule for the CFA", c.span(ranges.Range{Low: f.Low, High: f.High}))
		}
		facts := c.frameFacts(f, first, last)
		symbol := c.program.SymbolAt(f.Low)
		facts.IsCalled = marksKernels && symbol != nil && symbol.Other&consumers.KernelMark == 0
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
		c.report(noFrameRules, inSection{section, empty[0].Offset}, "there is no CFA, nor any other rule, in %d of the %d entries", len(empty), len(entries))
	}
}

func (c *checker) frameFacts(f *callframe.FDE, first, last *callframe.Row) arch.FrameFacts {
	atFirst, atLast := first.Registers[f.CIE.ReturnColumn].Kind, last.Registers[f.CIE.ReturnColumn].Kind
	survey, _ := f.Survey() // checkFDE has read it
	facts := arch.FrameFacts{
		Spec: c.program.Spec(), IsEH: f.IsEH(), MovesCFA: survey.MovesCFA, Ruled: survey.Registers,
		ReturnColumn: f.CIE.ReturnColumn,
		Returns:      isFound(atFirst) || isFound(atLast),
		Outermost:    atFirst == callframe.Undefined && atLast == callframe.Undefined,
	}
	var function *model.Scope
	if s := c.program.ScopeAt(f.Low); s != nil {
		function, facts.Producer, facts.Lanes = s.Function, s.Unit.Producer, s.Lanes
	}
	facts.Unruled = func() (numbers []uint64) {
		for number, user := range c.users {
			if (user == nil || user != function) && last.Registers[number].Kind == callframe.NoRule {
				numbers = append(numbers, number)
			}
		}
		slices.Sort(numbers)
		return numbers
	}
	return facts
}

func isFound(kind callframe.RuleKind) bool {
	return kind != callframe.NoRule && kind != callframe.Undefined
}

func (c *checker) checkFDE(section string, f *callframe.FDE) error {
	if f.Pointer != uint64(f.CIE.Offset) && !c.program.Spec().Consumers.InexactCIEPointers {
		return &callframe.Error{Offset: f.Offset, Err: fmt.Errorf("its CIE pointer is %#x, where no CIE starts", f.Pointer)}
	}
	survey, err := f.Survey()
	if err != nil {
		return err
	}
	place, code := inSection{section, f.Offset}, ranges.Range{Low: f.Low, High: f.High}
	c.checkFrameExpressions(place, f.CIE, survey)
	if c.program.MayBeDiscarded(code) {
		return nil
	}
	if !f.IsEH() {
		c.needAddress(place.name, dwarfread.Span{Offset: f.LowField, Size: f.CIE.AddressSize})
	}
	if c.checkRange(place, frameSubject, code, false) && survey.Advance > f.High-f.Low {
		c.report(rulePastEnd, place, "a rule starts %#x bytes into %s", survey.Advance, c.span(code))
	}
	return nil
}

func (c *checker) checkFrameExpressions(place inSection, cie *callframe.CIE, survey callframe.Survey) {
	for _, expression := range survey.Expressions {
		c.checkExpression(place, frameSubject, expressionKey{addressSize: cie.AddressSize, operands: 1}, expression)
	}
}
