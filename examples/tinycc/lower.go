package main

import (
	"slices"
	"text/scanner"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/target"
	"github.com/dwarfgen/dwarfgen/visamap"
)

const (
	maxFields       = 1 << 6
	maxArrayLength  = 1 << 10
	maxInstructions = 1 << 16 // nested inlining grows exponentially
)

var binaryOpcodes = map[string]opcode{"+": opAdd, "-": opSubtract, "*": opMultiply, "<": opLess, ">": opGreater}

// lowering turns syntax into virtual instructions. It tells dwarfgen about
// types, scopes and variables, which are the same for both back ends.
type lowering struct {
	diagnostics
	program
	module  *dwarfgen.Module
	file    dwarfgen.File
	integer dwarfgen.Type

	declarations map[string]*node
	called       map[*node]*function
	inlined      map[*node]dwarfgen.Function
	queue        []*node // called, and not yet lowered
	inlining     []*node // the inline functions being expanded
	function     *function
	scope        *scope
}

func lower(m *dwarfgen.Module, file dwarfgen.File, source *node) (*program, error) {
	l := lowering{
		module: m, file: file, integer: m.Signed("i64", wordSize),
		declarations: map[string]*node{}, called: map[*node]*function{}, inlined: map[*node]dwarfgen.Function{},
	}
	for _, n := range source.operands {
		l.declareGlobal(n)
	}
	if len(l.queue) == 0 {
		l.errorf(source.end, "the file has no kernel")
	}
	for i := 0; i < len(l.queue) && l.err == nil; i++ {
		l.routine(l.queue[i])
	}
	return &l.program, l.err
}

func (l *lowering) declareGlobal(n *node) {
	if l.declarations[n.name] != nil {
		l.errorf(n.pos, "%s is already declared", n.name)
	}
	l.declarations[n.name] = n
	if n.body != nil && len(n.operands) > len(argumentRegisters) {
		l.errorf(n.pos, "%s has more than %d parameters", n.name, len(argumentRegisters))
	}
	switch n.kind {
	case "global", "shared", "constant":
		l.declareOutside(n)
	case "kernel":
		if len(l.queue) > 0 {
			l.errorf(n.pos, "a file holds only one kernel")
		}
		l.debug = l.module.Kernel(n.name, l.pos(n.pos), nil) // the back end brings the code
		l.enqueue(n, l.debug.Routine)
	}
}

func (l *lowering) enqueue(n *node, debug dwarfgen.Routine) {
	debug.Describe(dwarfgen.FunctionInfo{Result: l.integer, Local: n.kind != "kernel"})
	l.called[n] = &function{name: n.name, debug: debug}
	l.queue = append(l.queue, n)
}

func (l *lowering) pos(p scanner.Position) dwarfgen.Pos { return l.file.Pos(p.Line, p.Column) }

// next returns the index that the next virtual instruction will get.
func (l *lowering) next() visamap.Index { return visamap.Index(len(l.code)) }

// emit appends the virtual instructions of one operation of the source.
func (l *lowering) emit(pos scanner.Position, instructions ...instruction) {
	for _, in := range instructions {
		in.scope, in.pos = l.scope.debug, l.pos(pos)
		for _, r := range in.sources {
			r.lastUse = l.next()
		}
		l.code = append(l.code, in)
	}
	if len(l.code) > maxInstructions {
		l.errorf(pos, "the program needs more than %d instructions", maxInstructions)
	}
}

// compute emits an instruction whose result goes to a new register.
func (l *lowering) compute(pos scanner.Position, in instruction) *register {
	in.dst = new(register)
	l.emit(pos, in)
	return in.dst
}

func move(dst, source *register) instruction {
	return instruction{op: opMove, dst: dst, sources: []*register{source}}
}

func (l *lowering) placeLabel(at *label) {
	at.index = l.next()
	l.code = append(l.code, instruction{op: opLabel, label: at})
}

// routine lowers a kernel or a called function.
func (l *lowering) routine(n *node) {
	f := l.called[n]
	l.function, f.first = f, l.next()
	l.functions = append(l.functions, f)

	l.scope = newBody(f.debug.Scope)
	l.placeLabel(&f.entry)
	l.emit(n.pos, instruction{op: opEnter})
	for i, p := range n.operands {
		v := l.declare(p, l.scope.debug.Param(i+1, p.name, l.integer))
		l.bind(v, l.compute(n.pos, instruction{op: opArgument, n: int64(i)}))
		f.parameters = append(f.parameters, v)
	}
	result := l.body(n.body)
	l.emit(n.body.end, instruction{op: opLeave, sources: []*register{result}})
	f.end = l.next()
}

// body lowers a function's statements in the current scope, and returns the
// register of the result.
func (l *lowering) body(n *node) *register {
	if len(n.operands) == 0 || n.operands[len(n.operands)-1].kind != "return" {
		l.errorf(n.end, "a function must end with return")
	}
	l.statements(n)
	l.placeLabel(l.scope.exit)
	return l.scope.result
}

func (l *lowering) block(n *node) {
	outer := l.scope
	l.scope = &scope{debug: outer.debug.Block(l.pos(n.pos)), outer: outer, result: outer.result, exit: outer.exit}
	l.statements(n)
	l.scope = outer
}

func (l *lowering) statements(block *node) {
	for _, n := range block.operands {
		if l.err == nil {
			l.statement(n)
		}
	}
	for _, v := range l.scope.variables {
		l.bind(v, nil)
	}
}

func (l *lowering) statement(n *node) {
	switch n.kind {
	case "var":
		value := l.compute(n.pos, move(nil, l.expression(n.operands[0])))
		l.bind(l.declare(n, l.scope.debug.Var(n.name, l.integer)), value)
	case "var array":
		t, words := l.arrayType(n)
		l.declareAggregate(n, t, words)
	case "const":
		l.declare(n, l.scope.debug.Var(n.name, l.integer).Always(dwarfgen.Constant(n.value))).constant = &n.value
	case "var struct":
		l.declareStruct(n)
	case "=":
		l.assign(n.operands[0], l.expression(n.operands[1]))
	case "return":
		l.emit(n.pos, move(l.scope.result, l.expression(n.operands[0])), instruction{op: opJump, label: l.scope.exit})
	case "if", "while":
		test, done := new(label), new(label)
		l.placeLabel(test)
		l.emit(n.pos, instruction{op: opJumpIfZero, sources: []*register{l.expression(n.operands[0])}, label: done})
		l.block(n.body)
		if n.kind == "while" {
			l.emit(n.pos, instruction{op: opJump, label: test})
		}
		l.placeLabel(done)
	}
}

func (l *lowering) assign(place *node, value *register) {
	v := l.lookup(place)
	v.assigned = true
	switch {
	case v.constant != nil || v.memory.array != nil && v.memory.array.kind == "constant":
		l.errorf(place.pos, "%s is constant", v.name)
	case place.kind != "name":
		l.emit(place.pos, instruction{op: opStore, memory: v.memory, sources: []*register{l.index(v, place), value}})
	case slices.Contains(l.scope.variables, v):
		// No branch joins here, so the new value may take a new register, as
		// it would in SSA form. This is why variables move.
		l.bind(v, l.compute(place.pos, move(nil, value)))
	default:
		l.emit(place.pos, move(v.register, value))
	}
}

// index returns the word that place, a field or an element, selects in v.
func (l *lowering) index(v *variable, place *node) *register {
	selector := place.operands[0]
	if place.kind == "element" {
		return l.expression(selector)
	}
	field := slices.Index(v.fields, selector.name)
	if field < 0 {
		l.errorf(selector.pos, "%s has no field %s", place.name, selector.name)
	}
	return l.compute(selector.pos, instruction{op: opConstant, n: int64(field)})
}

func (l *lowering) expression(n *node) *register {
	switch n.kind {
	case "number":
		return l.compute(n.pos, instruction{op: opConstant, n: n.value})
	case "name":
		v := l.lookup(n)
		if v.constant != nil {
			return l.compute(n.pos, instruction{op: opConstant, n: *v.constant})
		}
		return v.register
	case "field", "element":
		v := l.lookup(n)
		return l.compute(n.pos, instruction{op: opLoad, memory: v.memory, sources: []*register{l.index(v, n)}})
	}
	var sources []*register
	for _, operand := range n.operands {
		sources = append(sources, l.expression(operand))
	}
	if n.kind == "call" {
		return l.call(n, sources)
	}
	return l.compute(n.pos, instruction{op: binaryOpcodes[n.kind], sources: sources})
}

func (l *lowering) call(n *node, arguments []*register) *register {
	switch callee := l.declarations[n.name]; {
	case callee == nil && n.name == "thread" && len(arguments) == 0:
		return l.compute(n.pos, instruction{op: opThread})
	case callee == nil || callee.kind != "func" && callee.kind != "inline":
		l.errorf(n.pos, "%s is not a function", n.name)
	case len(arguments) != len(callee.operands):
		l.errorf(n.pos, "%s takes %d arguments, not %d", n.name, len(callee.operands), len(arguments))
	case slices.Contains(l.inlining, callee):
		l.errorf(n.pos, "%s cannot be inlined into itself", n.name)
	case callee.kind == "inline":
		return l.inline(n, callee, arguments)
	default:
		if l.called[callee] == nil {
			l.enqueue(callee, l.describeCallee(callee))
		}
		return l.compute(n.pos, instruction{op: opCall, sources: arguments, callee: l.called[callee]})
	}
	return new(register)
}

// describeCallee lists a device function of PTX beside the kernel, since it has
// a symbol and code of its own. On x86-64 it lies within the kernel's code.
func (l *lowering) describeCallee(n *node) dwarfgen.Routine {
	if l.module.Target() == target.PTX {
		return l.module.DeviceFunction(n.name, l.pos(n.pos), nil).Routine
	}
	return l.debug.Subroutine(n.name, l.pos(n.pos))
}

// inline expands one call. The function is described once; each call has a
// scope and variables of its own.
func (l *lowering) inline(call, callee *node, arguments []*register) *register {
	debug, seen := l.inlined[callee]
	if !seen {
		debug = l.module.Function(callee.name, l.pos(callee.pos))
		debug.Describe(dwarfgen.FunctionInfo{Result: l.integer, Local: true})
		l.inlined[callee] = debug
	}
	// The copies belong to the caller, so the parameters are in place on entry.
	for i, argument := range arguments {
		arguments[i] = l.compute(call.pos, move(nil, argument))
	}
	caller := l.scope
	l.scope = newBody(caller.debug.Inline(debug, l.pos(call.pos)))
	l.inlining = append(l.inlining, callee)
	for i, p := range callee.operands {
		l.bind(l.declare(p, l.scope.debug.Param(i+1, p.name, l.integer)), arguments[i])
	}
	result := l.body(callee.body)
	l.scope, l.inlining = caller, l.inlining[:len(l.inlining)-1]
	return result
}
