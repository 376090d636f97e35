package dwarfgen

import (
	"cmp"
	"debug/dwarf"
	"slices"
)

// An inlined function is written once without addresses, as an abstract tree of
// blocks and variables that each call refers to. Callers declare those per call,
// so the tree is put together here from what the calls have in common.

// abstractID indexes abstractTrees.nodes; 0 means none.
type abstractID uint32

type abstractNode struct {
	scope    scopeID    // the first of the scopes that it stands for
	variable variableID // likewise, if it is a variable
	children []abstractID
	offset   uint32
}

// abstractKey is what makes blocks or variables of different calls the same one.
type abstractKey struct {
	parent    abstractID
	name      string
	pos       position
	typ       declID
	parameter uint16
	isBlock   bool
	repeat    uint32 // how many siblings before it have the same key
}

type abstractTrees struct {
	nodes      []abstractNode
	ofScope    []abstractID // by scopeID
	ofVariable []abstractID // by variableID; empty if no variable has one
	byKey      map[abstractKey]abstractID
	// repeats counts, for the first node with a key, its uses within one scope.
	repeats map[[2]uint32]uint32
}

func (t *abstractTrees) scopeOffset(id scopeID) uint32 { return t.nodes[t.ofScope[id]].offset }

func (t *abstractTrees) variableOffset(id variableID) uint32 {
	if len(t.ofVariable) == 0 {
		return 0
	}
	return t.nodes[t.ofVariable[id]].offset
}

func (t *abstractTrees) add(node abstractNode) abstractID {
	id := abstractID(len(t.nodes))
	if int(id) < cap(t.nodes) {
		node.children = t.nodes[:id+1][id].children[:0] // left by an earlier output
	}
	t.nodes = append(t.nodes, node)
	return id
}

// match returns the node with key for a child of the scope holder, adding node
// if it is the first. Equal siblings are matched in their order.
func (t *abstractTrees) match(key abstractKey, holder scopeID, node abstractNode) abstractID {
	if t.byKey == nil {
		t.byKey, t.repeats = map[abstractKey]abstractID{}, map[[2]uint32]uint32{}
	}
	find := func() abstractID {
		id := t.byKey[key]
		if id == 0 {
			id = t.add(node)
			t.byKey[key], t.nodes[key.parent].children = id, append(t.nodes[key.parent].children, id)
		}
		return id
	}
	first := find()
	use := [2]uint32{uint32(first), uint32(holder)}
	key.repeat = t.repeats[use]
	if t.repeats[use]++; key.repeat == 0 {
		return first
	}
	return find()
}

func (e *encoder) gatherAbstracts() {
	m, t := e.m, &e.abstracts
	t.nodes, t.ofVariable = t.nodes[:0], t.ofVariable[:0]
	t.add(abstractNode{})
	t.ofScope = zeroed(t.ofScope, int(m.scopes.last)+1)
	clear(t.byKey)
	clear(t.repeats)
	// Source functions go first, so that what they declare keeps its order.
	for id := functionID(1); id <= m.functions.last; id++ {
		if f := m.functions.at(id); f.kernel == 0 {
			t.ofScope[f.scope] = t.add(abstractNode{scope: f.scope})
			e.gatherScope(f.scope)
		}
	}
	for id := scopeID(1); id <= m.scopes.last; id++ {
		if scope := m.scopes.at(id); scope.kind == inlinedScope {
			t.ofScope[id] = t.ofScope[scope.origin]
			e.gatherScope(id)
		}
	}
}

// gatherScope matches the variables of a scope and of the blocks inside it.
func (e *encoder) gatherScope(id scopeID) {
	if e.linesOnly {
		return
	}
	m, t := e.m, &e.abstracts
	scope := m.scopes.at(id)
	for vid := scope.variables.first; vid != 0; vid = m.variables.at(vid).next {
		if len(t.ofVariable) == 0 {
			t.ofVariable = zeroed(t.ofVariable, int(m.variables.last)+1)
		}
		v := m.variables.at(vid)
		key := abstractKey{parent: e.abstractScope(id), name: m.unpackName(v.name), pos: v.pos, typ: e.decls.canonical[v.typ], parameter: v.parameter}
		t.ofVariable[vid] = t.match(key, id, abstractNode{variable: vid})
	}
	for child := scope.children.first; child != 0; child = m.scopes.at(child).next {
		if m.scopes.at(child).kind == blockScope {
			e.gatherScope(child)
		}
	}
}

// abstractScope returns a scope's node. A block gets one only when a variable needs it.
func (e *encoder) abstractScope(id scopeID) abstractID {
	t := &e.abstracts
	if t.ofScope[id] == 0 {
		scope := e.m.scopes.at(id)
		key := abstractKey{parent: e.abstractScope(scope.parent), pos: scope.pos, isBlock: true}
		t.ofScope[id] = t.match(key, scope.parent, abstractNode{scope: id})
	}
	return t.ofScope[id]
}

func (e *encoder) writeAbstracts() {
	m, w := e.m, &e.entries
	for id := functionID(1); id <= m.functions.last; id++ {
		f := m.functions.at(id)
		if f.kernel != 0 || e.linesOnly && !f.inlined {
			continue
		}
		node := &e.abstracts.nodes[e.abstracts.ofScope[f.scope]]
		node.offset = w.begin(dwarf.TagSubprogram)
		e.writeFunctionAttributes(f)
		if f.inlined {
			const inlined = 1 // DW_INL_inlined
			w.number(dwarf.AttrInline, inlined)
		}
		e.finishAbstractScope(node)
	}
}

func (e *encoder) finishAbstractScope(node *abstractNode) {
	m, w, t := e.m, &e.entries, &e.abstracts
	var extra extraID
	if m.functionOf(node.scope).kernel == 0 {
		extra = m.scopes.at(node.scope).extra
	}
	e.writeExtraAttributes(site{scope: node.scope}, extra)
	hasChildren := len(node.children) > 0 || e.hasExtraChildren(extra)
	if w.end(hasChildren); !hasChildren {
		return
	}
	e.writeExtraChildren(extra)
	order := func(id abstractID) int {
		if v := t.nodes[id].variable; v != 0 && m.variables.at(v).parameter != 0 {
			return int(m.variables.at(v).parameter)
		}
		return 1 << 16
	}
	slices.SortStableFunc(node.children, func(a, b abstractID) int { return cmp.Compare(order(a), order(b)) })
	for _, id := range node.children {
		child := &t.nodes[id]
		if child.variable == 0 {
			child.offset = w.begin(dwarf.TagLexDwarfBlock)
			e.finishAbstractScope(child)
			continue
		}
		v := m.variables.at(child.variable)
		child.offset = w.begin(v.tag())
		e.writeVariableAttributes(v)
		if m.functionOf(v.scope).kernel == 0 {
			e.writeLocation(v)
			e.writeExtraAttributes(v.site(), v.extra)
		}
		w.end(false)
	}
	w.endChildren()
}
