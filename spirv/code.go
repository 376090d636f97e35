package spirv

import (
	"cmp"
	"math"
	"slices"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
)

// Code is the machine code made from one SPIR-V function: a kernel, or a call
// that the compiler itself inlined. Its offsets count from the kernel's start.
type Code struct {
	*kernel
	body    *body // nil after an error
	routine bool  // it is a function of its own, and not an inlined call
	root    *placed
	caller  *Code
	call    int // index of the OpFunctionCall in the caller's body

	scopes    map[place]*placed
	variables map[instance]dwarfgen.Variable
	bindings  map[ID][]binding
	spans     []span
}

// placed is a scope of the output.
type placed struct {
	dwarfgen.Scope
	parent  *placed
	hasCode bool
}

type kernel struct {
	im       *Importer
	handle   dwarfgen.Kernel
	main     *Code // nil where the kernel is only a container
	codes    []*Code
	routines map[*body]*Code
	rows     []row
	globals  []ID // bound ids from outside any function
	// tail is the end of the last row, as far as it is sure to be code.
	tail dwarfgen.Offset
}

type row struct {
	offset dwarfgen.Offset
	index  int // in the code's body; -1 for code with no source
	code   *Code
	flag   dwarfgen.Flag
}

// noEnd is the end of the last row: only package dwarfgen knows the size.
const noEnd = dwarfgen.Offset(math.MaxUint32)

// Kernel adds a kernel whose symbol is name, compiled from the OpFunction with
// the given id. Id 0 means the entry point or function called name, or failing
// that the module's only entry point. For code, see [dwarfgen.Module.Kernel].
func (im *Importer) Kernel(name string, function ID, code []byte) *Code {
	k := &kernel{im: im, routines: map[*body]*Code{}}
	b := im.findBody(name, function)
	if b == nil {
		return &Code{kernel: k}
	}
	f := b.described().function
	k.handle = im.m.Kernel(name, f.pos, code)
	info := f.info
	info.SourceName = f.name
	k.handle.Describe(info)
	k.main = k.addRoutine(b.described(), k.handle.Scope)
	im.kernels = append(im.kernels, k)
	im.allow(len(im.p.data) / 4)
	return k.main
}

func (im *Importer) findBody(name string, function ID) *body {
	if !im.usable() {
		return nil
	}
	if function == 0 && im.byName[name] != nil {
		return im.byName[name]
	}
	entries := im.p.entryPoints
	if function == 0 && len(entries) != 1 {
		var names []string
		for _, e := range entries[:min(len(entries), 20)] {
			names = append(names, e.Name)
		}
		im.fail(none, dwarfgen.ErrInvalid, "the module has no function %q: its entry points are %q", name, names)
		return nil
	}
	if function == 0 {
		function = entries[0].Function
	}
	b := im.bodyOf(im.p.definition(function))
	if b == nil {
		im.fail(none, dwarfgen.ErrInvalid, "id %d is not a function of the module", function)
	}
	return b
}

// Listing adds a kernel, whose symbol is name, with the module itself for its
// code: the address of an instruction is its offset in bytes.
func (im *Importer) Listing(name string) dwarfgen.Kernel {
	if !im.usable() {
		return dwarfgen.Kernel{}
	}
	k := &kernel{im: im, routines: map[*body]*Code{}, handle: im.m.Kernel(name, dwarfgen.Pos{}, im.p.data)}
	for _, b := range im.bodies {
		if !b.isDefined() {
			continue
		}
		code := k.routineOf(b)
		for i := range len(b.instructions) - 1 { // OpFunctionEnd stays with the row before
			in := &b.instructions[i]
			r := row{offset: 4 * dwarfgen.Offset(in.word), index: i, code: code}
			if b.wraps != nil {
				r.index = -1
			}
			if !in.op.isDebug() {
				k.rows = append(k.rows, r)
			}
		}
		k.tail = 4 * dwarfgen.Offset(b.instructions[len(b.instructions)-1].word+1)
	}
	im.kernels = append(im.kernels, k)
	return k.handle
}

func (k *kernel) addCode(b *body, root *placed) *Code {
	c := &Code{
		kernel: k, body: b, root: root, scopes: map[place]*placed{},
		variables: map[instance]dwarfgen.Variable{}, bindings: map[ID][]binding{},
	}
	k.codes = append(k.codes, c)
	return c
}

func (k *kernel) addRoutine(b *body, s dwarfgen.Scope) *Code {
	c := k.addCode(b, &placed{Scope: s})
	c.routine, k.routines[b] = true, c
	return c
}

// routineOf returns the kernel's own function, or a subroutine of it.
func (k *kernel) routineOf(b *body) *Code {
	b = b.described()
	if c := k.routines[b]; c != nil {
		return c
	}
	k.im.spend(b.head(), (len(b.function.name)+len(b.function.info.LinkageName))/64+len(b.function.info.Templates))
	routine := k.handle.Subroutine(b.function.name, b.function.pos)
	routine.Describe(b.function.info)
	return k.addRoutine(b, routine.Scope)
}

// Kernel returns the kernel that c is or lies in, to set its lanes, size or frame.
func (c *Code) Kernel() dwarfgen.Kernel { return c.handle }

// codeOf returns c or the nearest caller that was made from b, or else b's subroutine.
func (c *Code) codeOf(b *body) *Code {
	for outer := c; outer != nil; outer = outer.caller {
		if outer.body == b.described() {
			return outer
		}
	}
	return c.routineOf(b)
}

// find returns the code that a word belongs to and its index in that body, or
// -1 if it has no source. After an error the code is nil.
func (c *Code) find(word Word) (*Code, int) {
	im := c.im
	if !im.usable() {
		return nil, -1
	}
	index, found := indexOf(im.p.instructions, word)
	if !found && word != 0 {
		im.fail(&instruction{word: word}, dwarfgen.ErrInvalid, "no instruction of the module starts there")
		return nil, -1
	}
	i := im.bodyIndex(word)
	if i < 0 {
		return c, -1
	}
	code := c.codeOf(im.bodies[i])
	if im.bodies[i].wraps != nil {
		return code, -1
	}
	return code, index - im.p.functions[i].first
}

// At records that the machine code from offset up to the next row came from the
// instruction at word. Word 0 is code with no source. A word of another function
// makes that a subroutine of the kernel; if the compiler inlined it, use
// [Code.Inline]. Rows may come in any order.
func (c *Code) At(offset dwarfgen.Offset, word Word, flags ...dwarfgen.Flag) {
	code, index := c.find(word)
	if code == nil {
		return
	}
	r := row{offset: offset, index: index, code: code}
	for _, flag := range flags {
		r.flag |= flag
	}
	c.rows = append(c.rows, r)
	c.im.allow(1)
}

// Locate returns the scope and position of the instruction at word, for a
// compiler that records rows itself, as with [dwarfgen.Scope.Begin]. Such a
// compiler places values through [Code.Variable], since [Code.Bind] needs the rows.
func (c *Code) Locate(word Word) (dwarfgen.Scope, dwarfgen.Pos) {
	code, index := c.find(word)
	if code == nil {
		return dwarfgen.Scope{}, dwarfgen.Pos{}
	}
	s, pos := code.locate(index)
	s.markCode()
	return s.Scope, pos
}

func (c *Code) locate(index int) (*placed, dwarfgen.Pos) {
	if index < 0 {
		return c.root, dwarfgen.Pos{}
	}
	at := c.body.steps[index]
	if at.pos.Line() == 0 {
		at.pos = dwarfgen.Pos{}
	}
	return c.scopeAt(at.place), at.pos
}

func (s *placed) markCode() {
	for ; s != nil && !s.hasCode; s = s.parent {
		s.hasCode = true
	}
}

// Inline returns a new copy of the function that the OpFunctionCall at word
// calls, inlined there by the compiler.
func (c *Code) Inline(call Word) *Code {
	im := c.im
	code, index := c.find(call)
	if code == nil {
		return c
	}
	at, _ := indexOf(im.p.instructions, call)
	if call == 0 || im.p.instructions[at].op != opFunctionCall || im.bodyOf(im.p.peek(&im.p.instructions[at], 0)) == nil {
		im.fail(&instruction{word: call}, dwarfgen.ErrInvalid, "the instruction is not a call of a function")
		return c
	}
	if index < 0 { // a wrapper's call, whose callee is the kernel already
		return code
	}
	callee := im.bodyOf(im.p.peek(&im.p.instructions[at], 0)).described()
	parent, pos := code.locate(index)
	inlined := c.addCode(callee, &placed{Scope: parent.Inline(im.sourceFunction(callee.function), pos), parent: parent})
	inlined.caller, inlined.call = code, index
	im.allow(len(callee.instructions))
	return inlined
}

// scopeAt returns the output's scope for a place, making it and its parents if need be.
func (c *Code) scopeAt(at place) *placed {
	if at.scope == nil || at.call == nil && at.scope == c.body.function.scope {
		return c.root
	}
	if s := c.scopes[at]; s != nil {
		return s
	}
	if !c.im.spend(at.scope.in, 4) {
		return c.root
	}
	s := new(placed)
	if at.scope.parent != nil {
		s.parent = c.scopeAt(place{at.scope.parent, at.call})
		s.Scope = s.parent.Block(at.scope.pos)
	} else {
		var site call // another function's scope with no InlinedAt was called from an unknown line
		if at.call != nil {
			site = *at.call
		}
		s.parent = c.scopeAt(site.caller)
		s.Scope = s.parent.Inline(c.im.sourceFunction(at.scope.function), site.pos)
	}
	c.scopes[at] = s
	c.im.check(at.scope.in)
	return s
}

func (k *kernel) finish() {
	k.recordRows()
	for _, c := range k.codes {
		if c.root.hasCode && k.im.err == nil {
			c.declareVariables()
			c.placeVariables()
		}
	}
	for _, id := range k.globals {
		k.main.placeGlobal(id)
	}
}

// recordRows leaves out the rows that change nothing, and gives each code its spans.
func (k *kernel) recordRows() {
	slices.SortStableFunc(k.rows, func(a, b row) int { return cmp.Compare(a.offset, b.offset) })
	var (
		lastScope *placed
		lastPos   dwarfgen.Pos
	)
	for i, r := range k.rows {
		s, pos := r.code.locate(r.index)
		if s != lastScope || pos != lastPos || r.flag != 0 {
			s.At(r.offset, pos, r.flag)
		}
		lastScope, lastPos, k.tail = s, pos, max(k.tail, r.offset+1)
		covers := interval{r.offset, noEnd}
		if i+1 < len(k.rows) {
			covers.to = k.rows[i+1].offset
		}
		if covers.from == covers.to {
			continue
		}
		s.markCode()
		for c, index := r.code, r.index; c != nil; c, index = c.caller, c.call {
			if index >= 0 {
				c.spans = append(c.spans, span{covers, index})
			} else if n := len(c.spans); n > 0 && c.spans[n-1].to == covers.from {
				c.spans[n-1].to = covers.to
			}
		}
	}
}
