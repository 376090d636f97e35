package resolve

import (
	"cmp"
	"math"
	"slices"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
)

// An inlined function is written once without addresses, as an abstract instance
// tree that each call refers to. A compiler declares blocks and variables in each
// call, so the tree is put together here from what the calls have in common.

// origins says which abstract entry each scope and variable is an instance of.
type origins struct {
	ofScope    []AbstractID // by ScopeID
	ofVariable []AbstractID // by VariableID; empty if no variable has one
	byKey      map[abstractKey]AbstractID
	uses       map[abstractUse]uint32
}

// abstractKey identifies an abstract entry. Blocks or variables of different inlined
// calls share one entry if their keys are equal.
type abstractKey struct {
	parent    AbstractID
	name      string
	pos       record.Position
	typ       record.DeclID
	parameter uint16
	isBlock   bool
	repeat    uint32 // how many siblings before it have the same key
}

// abstractUse counts the children of one scope that share the key of an abstract entry.
type abstractUse struct {
	first  AbstractID
	holder record.ScopeID
}

func (o *origins) variable(id record.VariableID) AbstractID {
	if len(o.ofVariable) == 0 {
		return 0
	}
	return o.ofVariable[id]
}

func (r *Resolver) gatherAbstracts() {
	m, o := r.m, &r.origins
	o.ofScope = record.Zeroed(o.ofScope, int(m.Scopes.Last())+1)
	o.ofVariable = o.ofVariable[:0]
	clear(o.byKey)
	clear(o.uses)
	r.module.Abstracts = r.module.Abstracts[:0]
	r.addAbstract(0, Abstract{})
	// Source functions go first, so that what they declare keeps its order.
	for _, f := range m.Functions.All() {
		if f.Kernel == 0 && (f.Inlined || !m.LinesOnly) {
			o.ofScope[f.Scope] = r.addAbstract(0, Abstract{Scope: f.Scope})
			r.gatherScope(f.Scope)
		}
	}
	for id, scope := range m.Scopes.All() {
		if scope.Kind == record.InlinedSubroutine {
			o.ofScope[id] = o.ofScope[scope.Callee]
			r.gatherScope(id)
		}
	}
	r.finishAbstract(0)
}

// addAbstract adds a child to parent. The first entry of all is the root, and no one's child.
func (r *Resolver) addAbstract(parent AbstractID, entry Abstract) AbstractID {
	all := r.module.Abstracts
	id := AbstractID(len(all))
	if len(all) < cap(all) {
		entry.Children = all[:id+1][id].Children[:0] // memory left by an earlier output
	}
	all = append(all, entry)
	if id != 0 {
		all[parent].Children = append(all[parent].Children, id)
	}
	r.module.Abstracts = all
	return id
}

// gatherScope finds the origins of the variables in a scope and in the blocks inside it.
func (r *Resolver) gatherScope(id record.ScopeID) {
	m, o := r.m, &r.origins
	if m.LinesOnly {
		return
	}
	scope := m.Scopes.At(id)
	for variable, v := range m.Variables.In(scope.Variables) {
		if len(o.ofVariable) == 0 {
			o.ofVariable = record.Zeroed(o.ofVariable, int(m.Variables.Last())+1)
		}
		key := abstractKey{parent: r.originOf(id), name: v.Name, pos: v.Pos, typ: r.module.Decls[v.Type].Canonical, parameter: v.Parameter}
		o.ofVariable[variable] = r.match(key, id, Abstract{Variable: Variable{ID: variable}})
	}
	for child, c := range m.Scopes.In(scope.Children) {
		if c.Kind == record.LexicalBlock {
			r.gatherScope(child)
		}
	}
}

// originOf returns a scope's abstract entry. A block gets one only when a variable needs it.
func (r *Resolver) originOf(id record.ScopeID) AbstractID {
	o := &r.origins
	if o.ofScope[id] == 0 {
		scope := r.m.Scopes.At(id)
		key := abstractKey{parent: r.originOf(scope.Parent), pos: scope.Pos, isBlock: true}
		o.ofScope[id] = r.match(key, scope.Parent, Abstract{Scope: id})
	}
	return o.ofScope[id]
}

// match returns the abstract entry with key for a child of the scope holder. It
// adds entry if there is none. Equal siblings are matched in their order.
func (r *Resolver) match(key abstractKey, holder record.ScopeID, entry Abstract) AbstractID {
	o := &r.origins
	if o.byKey == nil {
		o.byKey, o.uses = map[abstractKey]AbstractID{}, map[abstractUse]uint32{}
	}
	find := func() AbstractID {
		id := o.byKey[key]
		if id == 0 {
			id = r.addAbstract(key.parent, entry)
			o.byKey[key] = id
		}
		return id
	}
	use := abstractUse{find(), holder}
	key.repeat = o.uses[use]
	o.uses[use]++
	if key.repeat == 0 {
		return use.first
	}
	return find()
}

// finishAbstract puts the parameters of each entry first, and locates the
// variables that a source function declares itself.
func (r *Resolver) finishAbstract(id AbstractID) {
	all, variables := r.module.Abstracts, &r.m.Variables
	if v := &all[id].Variable; v.ID != 0 && !variables.At(v.ID).InRoutine {
		r.locator.locate(v)
	}
	order := func(id AbstractID) int {
		if v := all[id].Variable.ID; v != 0 && variables.At(v).Parameter != 0 {
			return int(variables.At(v).Parameter)
		}
		return math.MaxInt
	}
	slices.SortStableFunc(all[id].Children, func(a, b AbstractID) int { return cmp.Compare(order(a), order(b)) })
	for _, child := range all[id].Children {
		r.finishAbstract(child)
	}
}
