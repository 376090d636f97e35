package wave

import (
	"slices"

	"github.com/dwarfgen/dwarfgen/inspect/internal/lookup"
	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/inspect/internal/value"
	"github.com/dwarfgen/dwarfgen/internal/expr"
	"github.com/dwarfgen/dwarfgen/target"
)

// noState is a wave of which nothing is known.
type noState struct{}

func (noState) ReadRegister(string, int, []byte) bool             { return false }
func (noState) ReadMemory(target.Space, int, uint64, []byte) bool { return false }

// Parameters reads the bytes of each argument as the type of its parameter in the
// function at a place. It returns nil unless their number and sizes agree.
func (b *Binary) Parameters(at lookup.Place, arguments [][]byte) (variables []Variable) {
	e, err := b.newEvaluator(at, Wave{State: noState{}}, b.Program.Target)
	if err != nil || !at.HasPC || b.Program.ScopeAt(at.PC) == nil {
		return nil
	}
	parameters := slices.Clone(b.Program.ScopeAt(at.PC).Function.Variables)
	parameters = slices.DeleteFunc(parameters, func(v *model.Variable) bool { return !v.Parameter })
	if len(parameters) != len(arguments) {
		return nil
	}
	for i, p := range parameters {
		t := e.types.At(p.Type)
		if t.Bytes() != len(arguments[i]) {
			return nil
		}
		given := expr.Make(expr.ImplicitValue)
		given.Block = arguments[i]
		read := newHost(e, p, nil).value(expr.Expression{given}, nil, value.MaxParts)
		variables = append(variables, Variable{p.Name, t.Name, true, []value.Value{read}})
	}
	return variables
}
