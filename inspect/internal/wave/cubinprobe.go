package wave

import (
	"slices"

	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/internal/expr"
	"github.com/dwarfgen/dwarfgen/internal/isa/sass"
)

// Moves returns the instructions at which ptxas has moved or dropped one of a
// variable's virtual registers. The DWARF does not change there.
func (p *Prober) Moves(v *model.Variable, pc uint64) (pcs []uint64) {
	program := p.Program
	if program.Spec().Consumers.VirtualRegister == nil {
		return nil
	}
	e, err := p.evaluatorAt(pc, new(fullState))
	if err != nil {
		return nil // Probe reports it, as it does the errors below
	}
	var words []ptxWord
	for _, l := range v.Locations {
		location, _ := e.program.Expression(l.Expr, v.Unit, e.budget)
		more, _ := e.wordsIn(location)
		words = append(words, more...)
	}
	// A word's bounds lie one byte into the instruction before.
	size := sass.SizeOn(sass.Processor(program.Target.Processor()))
	for _, w := range words {
		pcs = append(pcs, w.Low-1+size, w.High-1+size)
	}
	slices.Sort(pcs)
	return slices.Compact(pcs)
}

// wordsIn returns the words of the virtual registers that an expression names, and whether it names any.
func (e *evaluator) wordsIn(location expr.Expression) (all []ptxWord, hasVirtual bool) {
	for _, o := range location {
		if number, ok := o.Register(); ok {
			if words, isVirtual, err := e.virtualWords(number); isVirtual && err == nil {
				all, hasVirtual = append(all, words...), true
			}
		}
	}
	return all, hasVirtual
}
