package resolve

import (
	"cmp"
	"slices"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
)

// addRoutine pushes a routine that has code on r.scopes, and adds its call frames.
func (r *Resolver) addRoutine(f *record.Function) {
	var frameBase []byte
	if !r.m.LinesOnly {
		frameBase = r.locator.enterRoutine(f)
	}
	r.addScope(f.Scope)
	routine := &r.scopes[len(r.scopes)-1]
	routine.FrameBase = frameBase
	r.addFrames(f, routine.Ranges)
}

// addScope pushes a scope that has code on r.scopes, with all that is inside it.
func (r *Resolver) addScope(id record.ScopeID) {
	recorded, memory := r.m.Scopes.At(id), &r.kernelMemory
	scope := Scope{ID: id, Origin: r.origins.ofScope[id]}

	start := len(memory.ranges)
	memory.ranges = r.coverage.appendRanges(memory.ranges, id)
	scope.Ranges = memory.ranges[start:]
	r.locator.scopeBounds = Range{scope.Ranges[0].From, scope.Ranges[len(scope.Ranges)-1].To}
	scope.Variables = r.variables(recorded.Variables, recorded.HasParameters)

	siblings := len(r.scopes)
	r.addChildren(recorded)
	start = len(memory.scopes)
	memory.scopes = append(memory.scopes, r.scopes[siblings:]...)
	scope.Children = memory.scopes[start:]
	r.scopes = append(r.scopes[:siblings], scope)
}

func (r *Resolver) addChildren(parent *record.Scope) {
	for id, child := range r.m.Scopes.In(parent.Children) {
		switch {
		case !r.coverage.hasCode(id):
			r.warnOfLostLocations(child)
		case r.m.LinesOnly && child.Kind == record.LexicalBlock:
			r.addChildren(child)
		default:
			r.addScope(id)
		}
	}
}

// warnOfLostLocations reports the located variables of a scope that has no code.
func (r *Resolver) warnOfLostLocations(scope *record.Scope) {
	if r.m.LinesOnly {
		return
	}
	for _, v := range r.m.Variables.In(scope.Variables) {
		if v.HasLocations() {
			r.locator.check(v)
			r.Warnf(v.Site(), record.Invalid, "no row is in its scope, so its locations are left out")
		}
	}
	for _, child := range r.m.Scopes.In(scope.Children) {
		r.warnOfLostLocations(child)
	}
}

// variables resolves a list's parameters by number, and then its other variables.
func (r *Resolver) variables(list record.List[record.VariableID], hasParameters bool) []Variable {
	if r.m.LinesOnly {
		return nil
	}
	memory := r.locator.memory
	start := len(memory.variables)
	add := func(id record.VariableID) {
		memory.variables = append(memory.variables, Variable{ID: id, Origin: r.origins.variable(id)})
		r.locator.locate(&memory.variables[len(memory.variables)-1])
	}
	if hasParameters {
		for _, id := range r.sortedParameters(list) {
			add(id)
		}
	}
	for id, v := range r.m.Variables.In(list) {
		if v.Parameter == 0 {
			add(id)
		}
	}
	return memory.variables[start:]
}

func (r *Resolver) sortedParameters(list record.List[record.VariableID]) []record.VariableID {
	variables, ids := &r.m.Variables, r.parameters[:0]
	for id, v := range variables.In(list) {
		if v.Parameter != 0 {
			ids = append(ids, id)
		}
	}
	slices.SortStableFunc(ids, func(a, b record.VariableID) int {
		return cmp.Compare(variables.At(a).Parameter, variables.At(b).Parameter)
	})
	for i := 1; i < len(ids); i++ {
		if before, v := variables.At(ids[i-1]), variables.At(ids[i]); v.Parameter == before.Parameter {
			r.Failf(v.Site(), record.Conflict, "%q is parameter %d too", before.Name, v.Parameter)
		}
	}
	r.parameters = ids
	return ids
}
