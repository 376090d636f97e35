package main

import (
	"slices"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/target"
	"github.com/dwarfgen/dwarfgen/visamap"
)

// scope is the body of a function, inlined or not, or a block in one.
type scope struct {
	debug     dwarfgen.Scope
	outer     *scope // nil for a body, which cannot see its caller's variables
	variables []*variable
	result    *register // where return puts its value,
	exit      *label    // and where it then goes
}

func newBody(debug dwarfgen.Scope) *scope {
	return &scope{debug: debug, result: new(register), exit: new(label)}
}

type variable struct {
	name  string
	debug dwarfgen.Variable
	// A scalar has been in register since the instruction since, unless it is a constant.
	register *register
	since    visamap.Index
	constant *int64
	assigned bool // some statement changes it
	// An array is in memory; so is a struct, which has fields.
	memory  memory
	fields  []string
	cleared visamap.Index // the instruction after the one that fills it with zeros
}

// use returns the kind of node that may name v.
func (v *variable) use() string {
	switch {
	case v.fields != nil:
		return "field"
	case v.memory.words > 0:
		return "element"
	}
	return "name"
}

func (l *lowering) declare(n *node, debug dwarfgen.Variable) *variable {
	if slices.ContainsFunc(l.scope.variables, func(v *variable) bool { return v.name == n.name }) {
		l.errorf(n.pos, "%s is already declared", n.name)
	}
	v := &variable{name: n.name, debug: debug.DeclaredAt(l.pos(n.pos))}
	l.scope.variables = append(l.scope.variables, v)
	return v
}

func (l *lowering) declareAggregate(n *node, t dwarfgen.Type, words int) *variable {
	v := l.declare(n, l.scope.debug.Var(n.name, t))
	v.memory = memory{first: l.function.words, words: words, isStruct: n.kind == "var struct"}
	l.function.words += words
	l.function.aggregates = append(l.function.aggregates, v)
	l.emit(n.pos, instruction{op: opClear, memory: v.memory})
	v.cleared = l.next()
	return v
}

// arrayType returns the type of the array that n declares, and its length.
func (l *lowering) arrayType(n *node) (dwarfgen.Type, int) {
	if n.value < 1 || n.value > maxArrayLength {
		l.errorf(n.pos, "an array has 1 to %d elements", maxArrayLength)
		return l.integer, 1
	}
	return l.module.Array(l.integer, int(n.value)), int(n.value)
}

// declareOutside declares an array that every function sees.
func (l *lowering) declareOutside(n *node) {
	t, words := l.arrayType(n)
	if len(n.operands) > words {
		l.errorf(n.pos, "%s has more values than elements", n.name)
	}
	if l.module.Target() != target.PTX {
		l.errorf(n.pos, "only PTX has %s memory", n.kind)
	}
	debug := l.module.Global(n.name, t).DeclaredAt(l.pos(n.pos))
	l.arrays = append(l.arrays, &variable{name: n.name, debug: debug, memory: memory{words: words, array: n}})
}

func (l *lowering) declareStruct(n *node) {
	typeName := n.operands[0]
	s := l.declarations[typeName.name]
	if s == nil || s.kind != "struct" || len(s.operands) == 0 || len(s.operands) > maxFields {
		l.errorf(typeName.pos, "%s is not a struct of 1 to %d fields", typeName.name, maxFields)
		return
	}
	var fields []string
	var members []dwarfgen.Member
	for i, field := range s.operands {
		if slices.Contains(fields, field.name) {
			l.errorf(field.pos, "%s is already declared", field.name)
		}
		fields = append(fields, field.name)
		members = append(members, dwarfgen.Member{Name: field.name, Type: l.integer, Offset: i * wordSize})
	}
	// Equal types are written once, so there is no need to remember this one.
	t := l.module.Struct(dwarfgen.Composite{Name: s.name, Size: len(fields) * wordSize, Pos: l.pos(s.pos), Members: members})
	l.declareAggregate(n, t, len(fields)).fields = fields
}

// lookup returns the variable that place names, or a stand-in after an error.
func (l *lowering) lookup(place *node) *variable {
	descriptions := map[string]string{"name": "a scalar", "field": "a struct", "element": "an array"}
	var visible []*variable
	for s := l.scope; s != nil; s = s.outer {
		visible = append(visible, s.variables...)
	}
	for _, v := range append(visible, l.arrays...) {
		if v.name != place.name {
			continue
		}
		if v.use() == place.kind {
			return v
		}
		l.errorf(place.pos, "%s is %s, not %s", v.name, descriptions[v.use()], descriptions[place.kind])
	}
	l.errorf(place.pos, "%s is not declared", place.name)
	return &variable{register: new(register)}
}

// bind says that r holds v from the next instruction on; nil ends v's life.
// The register that held v until now is kept for it until now, used or not, so
// that a debugger can still read it.
func (l *lowering) bind(v *variable, r *register) {
	if old := v.register; old != nil {
		old.lastUse = l.next() - 1
		l.function.lifetimes = append(l.function.lifetimes, lifetime{v, old, v.since, l.next()})
	}
	v.register, v.since = r, l.next()
}
