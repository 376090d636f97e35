package spirv

import (
	"cmp"
	"slices"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
)

// body is an OpFunction.
type body struct {
	instructions []instruction
	steps        []step // for each instruction
	function     *function
	uses         []*use // in order
	wraps        *body  // what it does no more than call, if it is such an entry point
	flow         *flow
}

// step is the position and scope in force at an instruction.
type step struct {
	pos   dwarfgen.Pos
	place place
}

func (b *body) head() *instruction { return &b.instructions[0] }

// isDefined is false for a function that is only imported.
func (b *body) isDefined() bool {
	return slices.ContainsFunc(b.instructions, func(in instruction) bool { return in.op == opLabel })
}

func indexOf(instructions []instruction, word Word) (int, bool) {
	return slices.BinarySearchFunc(instructions, word, func(in instruction, word Word) int { return cmp.Compare(in.word, word) })
}

// bodyIndex returns which function holds a word, or -1.
func (im *Importer) bodyIndex(word Word) int {
	p := im.p
	i, _ := slices.BinarySearchFunc(p.functions, word, func(f extent, word Word) int { return cmp.Compare(p.instructions[f.last].word, word) })
	if i == len(p.functions) || word < p.instructions[p.functions[i].first].word {
		return -1
	}
	return i
}

// bodyOf returns the body of an OpFunction, or nil for anything else.
func (im *Importer) bodyOf(in *instruction) *body {
	if in.op != opFunction {
		return nil
	}
	return im.bodies[im.bodyIndex(in.word)]
}

func (im *Importer) readBodies() {
	p := im.p
	for _, f := range p.functions {
		im.bodies = append(im.bodies, &body{instructions: p.instructions[f.first : f.last+1]})
	}
	im.each(func(in *instruction) {
		switch {
		case in.op == debugFunction && in.dialect == openCL:
			im.link(in, p.peek(in, 9))
		case in.op == debugDefinition:
			im.link(im.operandOf(in, 0, "a function", debugFunction), p.peek(in, 1))
		}
	})
	entryNames := map[ID]string{}
	for _, e := range p.entryPoints {
		entryNames[e.Function] = cmp.Or(entryNames[e.Function], e.Name)
	}
	for i, b := range im.bodies {
		if im.err == nil {
			im.readBody(b, &p.instructions[max(p.functions[i].first-1, 0)], entryNames[b.head().id])
		}
	}
	if im.err == nil {
		im.nameBodies()
	}
}

// link ties a DebugFunction to its code, which an optimiser may have removed.
func (im *Importer) link(described, code *instruction) {
	if b, s := im.bodyOf(code), im.scopeOf(described); b != nil && b.function == nil && s.isCode() {
		b.function = s.function
	}
}

// cursor follows the line and scope instructions through a body.
type cursor struct {
	line, debugLine dwarfgen.Pos
	hasDebugLine    bool
	place           place
}

func (im *Importer) advance(c *cursor, in *instruction) {
	switch in.op {
	case opLine:
		c.line = im.pos(in, im.namedFile(in, 0), in.arg(1), in.arg(2))
	case opNoLine:
		c.line = dwarfgen.Pos{}
	case debugLine:
		c.debugLine, c.hasDebugLine = im.pos(in, im.fileOf(in, 0), im.number(in, 1), im.number(in, 3)), true
	case debugNoLine:
		c.hasDebugLine = false
	case debugScope:
		c.place = im.placeOperands(in, 0)
	case debugNoScope:
		c.place = place{}
	}
}

func (c *cursor) step() step {
	if c.hasDebugLine {
		return step{c.debugLine, c.place}
	}
	return step{c.line, c.place}
}

func (im *Importer) readBody(b *body, before *instruction, entryName string) {
	var c cursor
	if before.op == opLine {
		im.advance(&c, before)
	}
	located := c.line
	b.steps = make([]step, len(b.instructions))
	for i := range b.instructions {
		in := &b.instructions[i]
		im.advance(&c, in)
		if b.steps[i] = c.step(); in.op.endsBlock() {
			c = cursor{}
		}
	}
	if b.function == nil {
		b.function = b.outermostFunction()
	}
	if b.function == nil {
		b.function = im.plainFunction(b.head(), entryName)
		if located.Line() == 0 {
			located = b.firstPosition()
		}
		if im.isPlain && b.isDefined() {
			im.readPlainLocals(b)
		}
	}
	if f := b.function; f.pos.Line() == 0 && located.Line() != 0 {
		f.pos = located
	}
	for i := 0; i < len(b.steps) && (i == 0 || b.instructions[i-1].op != opLabel); i++ {
		if b.steps[i].pos.Line() == 0 {
			b.steps[i].pos = b.function.pos
		}
	}
	im.readUses(b)
}

// outermostFunction returns the function that the first scope in the body lies in, or nil.
func (b *body) outermostFunction() *function {
	for _, s := range b.steps {
		if s.place.call != nil {
			return s.place.call.outermost
		}
		if s.place.scope != nil {
			return s.place.scope.function
		}
	}
	return nil
}

func (b *body) firstPosition() dwarfgen.Pos {
	for _, s := range b.steps {
		if s.pos.Line() != 0 {
			return s.pos
		}
	}
	return dwarfgen.Pos{}
}

// readUses reads each DebugDeclare and DebugValue, and finds its inlined call.
// That is the call in force; but optimisers leave a callee's parameters in the
// caller's scope, just before the call's own code, and a caller's variables in
// the callee's.
func (im *Importer) readUses(b *body) {
	waiting := map[*function][]*use{}
	var uses []*use
	for i := 0; i < len(b.instructions) && im.err == nil; i++ {
		in, at := &b.instructions[i], b.steps[i].place
		switch in.op {
		case debugDeclare, debugValue:
			if u := im.readUse(in); u != nil {
				uses = append(uses, u)
				if !u.variable.scope.isCode() { // a global that an optimiser has moved into the function
					u.body, u.call = b, nil
				} else if f := u.variable.scope.function; u.call != nil || im.findCall(u, at) || f == b.function {
					u.body = b
				} else {
					waiting[f] = append(waiting[f], u)
				}
			}
		case debugScope:
			for ; at.scope != nil && len(waiting) > 0 && im.spend(in, 1); at = at.call.caller {
				for _, u := range waiting[at.scope.function] {
					u.body, u.call = b, at.call
				}
				if delete(waiting, at.scope.function); at.call == nil {
					break
				}
			}
		}
	}
	for _, u := range uses {
		if u.body != nil {
			b.uses = append(b.uses, im.addUse(u))
		} else if u.value != none && u.value.op != opUndef {
			im.warnf(u.in, "a location of variable %.80q that belongs to no call of its function is left out", u.variable.name)
		}
	}
	b.uses = im.splitConstants(b.uses)
}

// findCall looks from at outwards for the function of u's variable.
func (im *Importer) findCall(u *use, at place) bool {
	for ; at.scope != nil && im.spend(u.in, 1); at = at.call.caller {
		if at.scope.function == u.variable.scope.function {
			u.call = at.call
			return true
		}
		if at.call == nil {
			break
		}
	}
	return false
}

// nameBodies finds the wrappers, and indexes the functions by name. An entry
// point's name outweighs all others.
func (im *Importer) nameBodies() {
	for _, b := range im.bodies {
		for _, name := range []string{im.p.name(b.head()), b.function.name} {
			if im.byName[name] == nil && name != "" && b.isDefined() {
				im.byName[name] = b
			}
		}
	}
	seen := map[*body]bool{}
	for _, e := range slices.Backward(im.p.entryPoints) {
		b := im.bodyOf(im.p.definition(e.Function))
		if b == nil {
			im.warnf(none, "entry point %q is id %d, which is not a function, and is left out", e.Name, e.Function)
			continue
		}
		if im.byName[e.Name] = b; !seen[b] {
			seen[b], b.wraps = true, im.wrapped(b, e.Name)
		}
	}
	for _, b := range im.bodies {
		if b.wraps != nil && b.wraps.wraps != nil {
			b.wraps = nil
		}
	}
}

// wrapped returns the function that an entry point with no debug information
// stands for: the only one it calls, if that is described or has its name.
func (im *Importer) wrapped(b *body, name string) *body {
	if b.function.in.op == debugFunction || b.function.pos.Line() != 0 {
		return nil
	}
	var callee *body
	for i := range b.instructions {
		if in := &b.instructions[i]; in.op == opFunctionCall {
			if callee != nil {
				return nil
			}
			callee = im.bodyOf(im.p.peek(in, 0))
		}
	}
	if callee == nil || callee == b || callee.function.in.op != debugFunction && callee.function.name != name {
		return nil
	}
	return callee
}

// described returns the body whose function stands for b.
func (b *body) described() *body { return cmp.Or(b.wraps, b) }
