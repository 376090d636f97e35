package spirv

import (
	"cmp"
	"slices"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
)

type binding struct {
	interval
	loc       dwarfgen.Location
	always    bool
	isPointee bool
}

// Bind says that a result id is at loc while the program counter is in
// [from, to). For an OpVariable, loc is where its contents are.
//
// Each variable that the id holds gets that location: throughout the range if a
// DebugDeclare names it, and otherwise over the rows at which its DebugValue is
// in force. An id that holds no variable is ignored, and constants need no
// binding. A global that is bound here is seen in this kernel's function only;
// see [Importer.BindGlobal].
func (c *Code) Bind(id ID, from, to dwarfgen.Offset, loc dwarfgen.Location) {
	c.bind(id, binding{interval: interval{from, to}, loc: loc})
}

// BindAlways is [Code.Bind] for all of the code.
func (c *Code) BindAlways(id ID, loc dwarfgen.Location) {
	c.bind(id, binding{interval: interval{0, noEnd}, loc: loc, always: true})
}

// BindPointee is [Code.Bind] for the memory that a pointer points to, such as a
// parameter passed by reference. Use [dwarfgen.Indirect] if the pointer is in a register.
func (c *Code) BindPointee(id ID, from, to dwarfgen.Offset, loc dwarfgen.Location) {
	c.bind(id, binding{interval: interval{from, to}, loc: loc, isPointee: true})
}

func (c *Code) bind(id ID, b binding) {
	im := c.im
	in := im.boundID(id)
	if b.from > b.to {
		im.fail(in, dwarfgen.ErrRange, "the range [%#x, %#x) is reversed", b.from, b.to)
	}
	if im.err != nil || len(im.uses[id]) == 0 {
		return
	}
	b.isPointee = b.isPointee || in.op.isVariable()
	code := c.main
	if i := im.bodyIndex(in.word); i >= 0 {
		code = c.codeOf(im.bodies[i])
	} else if len(code.bindings[id]) == 0 {
		c.globals = append(c.globals, id)
	}
	code.bindings[id] = append(code.bindings[id], b)
	if !b.always {
		c.tail = max(c.tail, b.to)
	}
	im.allow(1)
}

// Variable returns the variable of a holding, for a compiler that places it
// itself: over virtual instructions, say, or with an expression of its own.
func (c *Code) Variable(h Holding) dwarfgen.Variable {
	im := c.im
	if im.usable() && (h.use == nil || im.variables[h.use.variable.in.id] != h.use.variable) {
		im.fail(none, dwarfgen.ErrHandle, "the holding does not come from this import")
	}
	if im.err != nil {
		return dwarfgen.Variable{}
	}
	if h.use.body == nil {
		return c.main.variable(instance{variable: h.use.variable})
	}
	return c.codeOf(h.use.body).variable(instance{h.use.variable, h.use.call})
}

// variable returns the output's variable, declaring it if need be.
func (c *Code) variable(of instance) dwarfgen.Variable {
	declared, seen := c.variables[of]
	if !seen {
		s := c.root
		if v := of.variable; v.scope.isCode() && (v.storage == nil || v.scope.function == c.body.function || of.call != nil) {
			s = c.scopeAt(place{v.scope, of.call})
		}
		declared = c.im.declare(s.Scope, of.variable)
		c.variables[of] = declared
	}
	return declared
}

// nearestWithCode returns the output's scope for s, or for the nearest one
// around it that has code, and whether that is s itself.
func (c *Code) nearestWithCode(s *scope) (*placed, bool) {
	for outer := s; outer.parent != nil; outer = outer.parent {
		if p := c.scopes[place{scope: outer}]; p != nil && p.hasCode {
			return p, outer == s
		}
		c.im.spend(s.in, 1)
	}
	return c.root, s.parent == nil
}

// declareVariables declares all that a function of its own has. A variable whose
// block has no code moves outwards, unless there it could hide another.
func (c *Code) declareVariables() {
	f := c.body.function
	if !c.routine {
		return
	}
	f.hasCode = true
	for _, v := range f.variables {
		_, declared := c.variables[instance{variable: v}]
		switch s, own := c.nearestWithCode(v.scope); {
		case c.im.err != nil:
			return
		case own:
			c.variable(instance{variable: v})
		case !declared && f.count(v.name) == 1 && !c.im.topNames[v.name]:
			c.im.declare(s.Scope, v)
		}
	}
	for _, i := range f.imports {
		if s, own := c.nearestWithCode(i.scope); own && c.im.spend(f.in, 4) {
			s.Import(i.what, i.pos)
		}
	}
}

// count returns how many of the function's variables have a name.
func (f *function) count(name string) int {
	if f.names == nil {
		f.names = map[string]int{}
		for _, v := range f.variables {
			f.names[v.name]++
		}
	}
	return f.names[name]
}

func (c *Code) bindingsOf(u *use) []binding {
	if u.value == none || u.unreadable || u.literal.known() || u.image != nil {
		return nil
	}
	if own := c.bindings[u.value.id]; own != nil || c.main == nil || c.im.bodyIndex(u.value.word) >= 0 {
		return own
	}
	return c.main.bindings[u.value.id]
}

func (c *Code) placeVariables() {
	im := c.im
	lives := im.lifetimes(c.body, c.spans)
	// Memory that is bound is always up to date, so it outweighs any DebugValue.
	inMemory := map[instance]bool{}
	for _, u := range c.body.uses {
		if u.throughout && len(c.bindingsOf(u)) > 0 {
			inMemory[instance{u.variable, u.call}] = true
		}
	}
	for _, u := range c.body.uses {
		of := instance{u.variable, u.call}
		if !im.spend(u.in, 1) || !c.shows(u) {
			continue
		}
		switch declared := c.variable(of); {
		case u.throughout:
			c.place(declared, u, nil)
		case !inMemory[of] && len(lives[u]) > 0:
			c.place(declared, u, lives[u])
		}
	}
}

// shows reports whether there is code in which u's variable is in scope.
func (c *Code) shows(u *use) bool {
	if !u.variable.scope.isCode() {
		return !c.hides(u)
	}
	at := place{u.variable.scope, u.call}
	if at.call == nil && at.scope == c.body.function.scope {
		return c.root.hasCode
	}
	return c.scopes[at] != nil && c.scopes[at].hasCode
}

// placeGlobal declares and places the globals that a kernel has bound.
func (c *Code) placeGlobal(id ID) {
	for _, u := range c.im.uses[id] {
		if v := u.variable; u == v.storage && !c.hides(u) {
			c.place(c.variable(instance{variable: v}), u, nil)
		}
	}
}

// hides reports, with a warning, whether a local of c's function has the name of u's global.
func (c *Code) hides(u *use) bool {
	v, f := u.variable, c.body.function
	if isOwn := v.scope.isCode() && v.scope.function == f; isOwn || f.count(v.name) == 0 {
		return false
	}
	c.im.warnf(u.in, "the location of global %.80q is left out of %.80s, which has a local of that name", v.name, f.name)
	return true
}

// place gives a variable the locations of a use, over the given code or, if
// that is nil, wherever they are bound.
func (c *Code) place(declared dwarfgen.Variable, u *use, over []interval) {
	im := c.im
	bindings := c.bindingsOf(u)
	if len(bindings) == 0 {
		if loc, ok := im.constantLocation(u); ok {
			bindings = []binding{{interval: interval{0, noEnd}, loc: loc, always: true}}
		}
	} else if u.addend != 0 {
		im.warnf(u.in, "a location of variable %.80q that must be computed from another is left out", u.variable.name)
		return
	} else {
		im.warnIfAssumed(u)
	}
	placedAny := false
	for _, b := range bindings {
		if b.isPointee == u.isAddress && im.spend(u.in, 1) {
			placedAny, b.loc = true, u.piece(b.loc)
			c.live(declared, b, over)
		}
	}
	if !placedAny && len(bindings) > 0 && u.isAddress {
		im.warnf(u.in, "variable %.80q is what id %d points to, but only the pointer is bound", u.variable.name, u.value.id)
	}
	im.check(u.in)
}

func (c *Code) live(declared dwarfgen.Variable, b binding, over []interval) {
	switch {
	case over == nil && b.always:
		declared.Always(b.loc)
	case over == nil:
		declared.Live(b.from, b.to, b.loc)
	}
	first, _ := slices.BinarySearchFunc(over, b.from, func(i interval, from dwarfgen.Offset) int { return cmp.Compare(i.to, from) })
	for _, i := range over[first:] {
		if i.from >= b.to || !c.im.spend(none, 1) {
			break
		}
		if from, to := max(i.from, b.from), min(i.to, b.to, c.tail); from < to {
			declared.Live(from, to, b.loc)
		}
	}
}
