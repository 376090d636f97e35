package fault

import (
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/isa/sass"
)

// maxFollowed is how many instructions are followed back from the stop. Of
// older blocks, only the registers that they write count.
const maxFollowed = 3000

// history is the equations that hold if some lanes took a path. Each write of a
// register makes a new value, and the last values are those of the stop.
type history struct {
	system
	stop   *stop
	window *window // nil if the question is about the end of the path
	path   path

	now      [sass.Regs]*value // nil for one that nothing has needed yet
	lostBy   [sass.Regs]int    // for those: the step that wrote the register, as in value.madeBy
	fixed    map[sass.Operand]*value
	accesses []access
	moments  []moment
	stack    []call
	calls    int // made so far
	followed int // instructions
}

// call is one that is in progress. The outermost has no return address.
type call struct {
	number   int
	returnTo uint64
}

// moment is a time on a path at which the instruction in question may have run.
type moment struct {
	registers [sass.Regs]*value // just before it; nil where the path does not say
	stack     []call
	accesses  int // that came before it
	// vague is one more than the index of the step, if that says only that it
	// may have run any number of times.
	vague   int
	results []*value
}

func newHistory(s *stop, w *window, p path, lanes Lanes) *history {
	h := &history{system: system{alive: lanes}, stop: s, window: w, path: p, fixed: map[sass.Operand]*value{}, stack: []call{{}}}
	h.now[sass.RZ], h.now[sass.PT] = h.setAll(new(value), 0), h.setAll(&value{boolean: true}, 1)
	since, oldest := h.sinceFault(), h.oldestFollowed()
	for i, step := range p {
		h.take(i, step, i >= since, i >= oldest)
	}
	if w == nil {
		h.mark(0, nil)
	}
	return h
}

// sinceFault returns the index of the first step that can hold the fault. From
// there to the stop, the path stays within the window.
func (h *history) sinceFault() int {
	w, last := h.window, h.path[len(h.path)-1]
	if w == nil || !w.holds(last.end) {
		return len(h.path)
	}
	for i, s := range slices.Backward(h.path) {
		if s.kind != runs && s.kind != calls && s.kind != enters {
			continue
		}
		end := s.end
		if s.kind != runs {
			end = s.block.end
		}
		for pc := end - sass.Size; pc+sass.Size > s.block.start; pc -= sass.Size {
			if w.passes(pc) {
				continue
			}
			if s.kind == runs && s.block == w.site && w.pc < pc {
				return i + 1 // the lanes have waited for it since
			}
			return i
		}
	}
	return 0
}

func (h *history) oldestFollowed() int {
	count := uint64(0)
	for i, s := range slices.Backward(h.path) {
		if s.kind == runs {
			if count += (s.end - s.block.start) / sass.Size; count > maxFollowed {
				return i
			}
		}
	}
	return 0
}

// take adds a step. If it is recent, it can hold the fault.
func (h *history) take(index int, s step, recent, followed bool) {
	b := s.block
	switch s.kind {
	case begins:
		for r := range h.lostBy {
			h.lostBy[r] = index + 1
		}
		if recent && (h.stop.kernel == nil || b != h.stop.kernel.entry) {
			h.mark(index+1, &h.window.effects.writes)
		}
	case skips, turns, calls:
		h.forget(index+1, s.effects())
		if recent && slices.ContainsFunc(s.blocks(), h.window.mayRunAndLeave) {
			h.mark(index+1, h.changedWithin(s))
		}
	case enters:
		h.calls++
		h.stack = append(slices.Clip(h.stack), call{h.calls, b.end})
	case returns:
		h.stack = h.stack[:len(h.stack)-1]
	case goes:
		h.branch(b, s.next)
	case runs:
		if !followed && (!recent || b != h.window.site) {
			h.forget(0, s.effects())
			return
		}
		h.runBlock(s, recent)
	}
}

func (h *history) runBlock(s step, recent bool) {
	for pc := s.block.start; pc < s.end; pc += sass.Size {
		in := s.block.graph.section.decode(pc)
		faulted := h.window != nil && pc == h.window.pc
		if faulted && recent {
			h.mark(0, nil)
		}
		results := h.run(&in, faulted)
		if faulted && recent {
			h.moments[len(h.moments)-1].results = results
		}
		if in.Op == sass.Converge {
			h.forget(0, &effects{writes: *s.block.writtenByOtherLanes()})
		}
		h.followed++
	}
}

// changedWithin returns the registers that may differ between a moment within a step and its end.
func (h *history) changedWithin(s step) *registers {
	if !h.window.staysIn(s) { // a callee's own stack pointer is not among its effects
		return &allRegisters
	}
	return &s.effects().writes
}

// mark notes a moment. A vague one knows nothing of the registers that may have changed since.
func (h *history) mark(vague int, changed *registers) {
	h.moments = append(h.moments, moment{stack: h.stack, accesses: len(h.accesses), vague: vague})
	m := &h.moments[len(h.moments)-1]
	for r := range sass.Reg(sass.Regs) {
		if changed == nil || !changed.has(r) {
			m.registers[r] = h.register(r)
		}
	}
	if vague != 0 { // the step's own stores may have come after
		m.accesses = max(m.accesses-1, 0)
	}
}

func (h *history) register(r sass.Reg) *value {
	if h.now[r] == nil {
		h.now[r] = &value{boolean: r.IsPredicate(), madeBy: h.lostBy[r]}
	}
	return h.now[r]
}

// forget notes that some code has run of which only the effects are known.
func (h *history) forget(splittable int, e *effects) {
	for r := range e.writes.all() {
		if h.now[r] != nil {
			h.now[r].lostBy = splittable
		}
		h.now[r], h.lostBy[r] = nil, splittable
	}
	h.accesses = append(h.accesses, access{stores: e.stores, admits: e.admits})
}

func (h *history) operand(o sass.Operand) *value {
	if o.Kind == sass.Register {
		return h.register(o.Reg)
	}
	o.Negated = false
	v := h.fixed[o]
	if v != nil {
		return v
	}
	v = new(value)
	var word uint32
	var known bool
	for lane := range h.alive.All() {
		if lane == h.alive.first() || o.Kind == sass.Special {
			word, known = h.stop.fixed(o, lane)
		}
		if known {
			h.set(v, lane, word)
		}
	}
	if o.Kind == sass.Constant && o.Bank == 0 {
		v.parameter = int(o.Value) + 1
	}
	h.fixed[o] = v
	return v
}

var (
	chooseWord      = &sass.Formula{Selects: true}
	choosePredicate = &sass.Formula{Selects: true, Result: sass.P0}
)

// run adds the equations of an instruction, and returns what it makes of its Result.
func (h *history) run(in *sass.Instruction, faulted bool) (results []*value) {
	if in.Op == sass.Declined {
		h.forget(0, &anything)
	}
	if in.Guard == sass.Never {
		return nil
	}
	type write struct {
		to    sass.Reg
		value *value
	}
	var writes []write
	formulas := in.Formulas()
	in.Writes(func(r sass.Reg) {
		v := &value{boolean: r.IsPredicate()}
		if at := slices.IndexFunc(formulas, func(f sass.Formula) bool { return f.Result == r }); at >= 0 {
			inputs := make([]*value, len(formulas[at].Inputs))
			for i, o := range formulas[at].Inputs {
				inputs[i] = h.operand(o)
			}
			v = h.define(&formulas[at], inputs...)
		}
		if !r.IsPredicate() {
			results = append(results, v)
		}
		writes = append(writes, write{r, h.guarded(in.Guard, r, v)})
	})
	h.noteAccess(in, results, faulted)
	for _, w := range writes {
		h.now[w.to] = w.value
	}
	return results
}

// guarded returns a register's value after an instruction that writes it where a guard holds.
func (h *history) guarded(guard sass.Condition, r sass.Reg, written *value) *value {
	switch {
	case guard == sass.Always:
		return written
	case r.IsUniform() && !guard.Reg.IsUniform(): // any lane may have written it
		return &value{boolean: r.IsPredicate()}
	}
	f, ifTrue, ifFalse := chooseWord, written, h.register(r)
	if r.IsPredicate() {
		f = choosePredicate
	}
	if guard.Not {
		ifTrue, ifFalse = ifFalse, ifTrue
	}
	return h.define(f, h.register(guard.Reg), ifTrue, ifFalse)
}

// branch adds what follows from control going from a block to the next.
func (h *history) branch(from, to *block) {
	in := from.graph.section.decode(from.last())
	var taken uint32
	switch from.op {
	case sass.Branch:
		if in.Has(sass.Undecided) || in.Target == from.end {
			return
		}
		if to.start == in.Target {
			taken = 1
		}
	case sass.Return, sass.Exit, sass.Trap:
	default:
		return
	}
	conditions := []sass.Condition{in.Guard, in.Conditions[0], in.Conditions[1]}
	inputs := make([]*value, len(conditions))
	for i, c := range conditions {
		inputs[i] = h.register(c.Reg)
		if taken == 1 {
			h.setAll(inputs[i], truth(!c.Not))
		}
	}
	all := func(v *sass.Values) uint32 {
		return (v[0] ^ truth(conditions[0].Not)) & (v[1] ^ truth(conditions[1].Not)) & (v[2] ^ truth(conditions[2].Not))
	}
	h.setAll(h.define(&sass.Formula{Result: sass.P0, Eval: all}, inputs...), taken)
}

func truth(b bool) uint32 {
	if b {
		return 1
	}
	return 0
}

// finish says that the last values are those of the stop, but for some registers.
func (h *history) finish(but *registers) {
	stopped := h.stop.file()
	for r, v := range h.now {
		if v != nil && !but.has(sass.Reg(r)) {
			for lane := range (h.alive & stopped.known[r]).All() {
				h.set(v, lane, stopped.words[r][lane])
			}
		}
	}
}

// is returns the lanes in which a condition is known to be true, and those in which it is known to be false.
func is(v *value, c sass.Condition) (holds, fails Lanes) {
	if v == nil {
		return 0, 0
	}
	for lane := range v.known.All() {
		if v.words[lane] != truth(c.Not) {
			holds |= 1 << lane
		}
	}
	return holds, v.known &^ holds
}
