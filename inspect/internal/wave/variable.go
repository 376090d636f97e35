package wave

import (
	"debug/dwarf"
	"fmt"
	"slices"

	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/inspect/internal/value"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/expr"
	"github.com/dwarfgen/dwarfgen/internal/limit"
)

// Variable is a variable or a parameter, with its values.
type Variable struct {
	Name, Type string
	Parameter  bool
	// Values has one value for each lane that was asked for. With no lanes it has
	// one, which is unavailable if it depends on the lane.
	Values []value.Value
}

// Evaluate reads the variables of each of a stack's frames, and the globals, within one budget.
func (stack *Stack) Evaluate() (locals [][]Variable, globals []Variable, err error) {
	locals = make([][]Variable, len(stack.Frames))
	hasGlobals := false
	for i, f := range stack.Frames {
		e := f.values
		if e == nil {
			continue
		}
		locals[i] = readVariables(f.objects(inScope(e.spec, f.Source.Scope)), stack.Lanes)
		if !hasGlobals && f.Source.Scope != nil {
			hasGlobals, globals = true, readVariables(f.objects(e.globals()), stack.Lanes)
		}
		if e.budget.Exhausted() {
			return nil, nil, fmt.Errorf("%w: the variables at %s take more than %d steps to evaluate; ask for fewer lanes", limit.Err, e.at, maxEvaluationSteps)
		}
	}
	return locals, globals, nil
}

// inScope lists the variables of the frame whose innermost scope is s.
func inScope(spec *arch.Spec, s *model.Scope) []*model.Variable {
	if s == nil {
		return nil
	}
	if s == s.Frame {
		return ownVariables(spec, s)
	}
	return slices.Concat(inScope(spec, s.Parent), s.Variables)
}

// ownVariables lists a function's variables, each with its location.
func ownVariables(spec *arch.Spec, s *model.Scope) []*model.Variable {
	if !spec.Evaluation.SharedInEmptyCall {
		return s.Variables
	}
	stray := map[dwarf.Offset]*model.Variable{}
	for _, child := range s.Children {
		if child.Kind != model.InlinedCall || len(child.Ranges) > 0 || child.Origin != s.Origin {
			continue
		}
		for _, v := range child.Variables {
			if len(v.Locations) > 0 && v.Locations[0].Everywhere && v.AddressClass != 0 {
				stray[v.Origin] = v
			}
		}
	}
	variables := slices.Clone(s.Variables)
	for i, v := range variables {
		if v.Omitted && stray[v.Origin] != nil {
			variables[i] = stray[v.Origin]
		}
	}
	return variables
}

// globals leaves out those of other kernels' units, whose addresses in shared
// memory mean something else here.
func (e *evaluator) globals() []*model.Variable {
	s := e.program.ScopeAt(e.at.PC)
	var globals []*model.Variable
	for _, u := range e.program.Units {
		if s == nil || u != s.Unit && len(u.Ranges) > 0 {
			continue
		}
		for _, v := range u.Variables {
			if len(v.Locations) > 0 || v.Const != nil {
				globals = append(globals, v)
			}
		}
	}
	return globals
}

func readVariables(objects []Object, lanes []int) []Variable {
	var variables []Variable
	for _, o := range objects {
		if o.in.budget.Exhausted() {
			break
		}
		variables = append(variables, Variable{o.Name, o.Type, o.Parameter, o.values(lanes, value.MaxParts)})
		o.in.charge(len(o.Name) + len(o.Type) + value.Steps*len(lanes))
	}
	return variables
}

// expressionOf returns the expression that locates v here.
func (e *evaluator) expressionOf(v *model.Variable, t *value.Type) (expr.Expression, error) {
	code := v.Locations.At(e.at.PC)
	if len(code) == 0 && v.Const != nil {
		constant := expr.Make(expr.ImplicitValue)
		constant.Block = t.ConstantBytes(v)
		return expr.Expression{constant}, nil
	}
	if len(code) == 0 {
		return nil, value.ErrOptimisedOut
	}
	if err := e.checkEveryPath(v); err != nil {
		return nil, err
	}
	location, err := e.program.Expression(code, v.Unit, e.budget)
	if repair := e.spec.Evaluation.Repair; err == nil && repair != nil {
		inBareKernel := func() bool { return v.Scope != nil && len(v.Scope.Function.FrameBase) == 0 && e.isKernel() }
		return repair(location, arch.Variable{Producer: v.Unit.Producer, Bytes: uint64(t.Bytes()), InBareKernel: inBareKernel}, &e.vendor)
	}
	return location, err
}
