package fault

import (
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/isa/sass"
)

// The limits of a search, for each question about a warp.
const (
	maxPaths        = 128
	maxInstructions = 100_000 // that are followed on all the paths
	maxPathSteps    = 1 << 14
)

// search finds what is true of an instruction on every path that the lanes can
// have taken. It starts with one path that stands for them all. Where that
// leaves the answer open it splits the step that is to blame, and drops each
// alternative that contradicts the registers.
type search struct {
	stop *stop
	// window is that of the instruction. It is nil if the lanes are just before it.
	window *window
	in     sass.Instruction
	goals  []sass.Reg // the registers that are wanted
	// callers is set if those are wanted too.
	callers bool
	// returns, if set, has return addresses that are taken on trust.
	returns []uint64

	paths, instructions int
	finding
}

// finding is what the paths that have not been dropped agree on. Its registers
// and callers are those of a lane if it ran the instruction.
type finding struct {
	explained Lanes // have some path
	possible  Lanes // ran it on some path
	avoided   Lanes // did not come to it on some path
	unsure    Lanes // came to it on some path, where the guard is false or not known
	repeated  Lanes // may have come to it more than once
	reread    Lanes // have values from memory that other threads can write to
	nonzero   Lanes // got a result that is not 0, on every path

	registers file
	stacks    [warpLanes]stack
	moves     [warpLanes]move
	since     changes
	base      int // the parameter that the goals come from, as in value.parameter; -1 if paths differ
}

// move is how many calls a lane has left since the instruction, and then entered.
type move struct {
	left, entered int
	known         bool
}

// stack is return addresses, innermost first.
type stack struct {
	returns  []uint64
	complete bool // the last is in the kernel
}

func (s stack) common(other stack) stack {
	count := 0
	for count < min(len(s.returns), len(other.returns)) && s.returns[count] == other.returns[count] {
		count++
	}
	return stack{s.returns[:count], s.complete && other.complete && slices.Equal(s.returns, other.returns)}
}

// explore adds the paths of some lanes to an instruction. The stop has their last
// values, but for some registers.
func (s *search) explore(lanes Lanes, to *block, pc uint64, but *registers) {
	type task struct {
		path  path
		lanes Lanes
	}
	for queue := []task{{s.lengthened(pathTo(to, pc)), lanes}}; len(queue) > 0; queue = queue[1:] {
		h := newHistory(s.stop, s.window, queue[0].path, queue[0].lanes)
		h.finish(but)
		h.solve()
		h.readMemory(false)
		s.paths, s.instructions = s.paths+1, s.instructions+h.followed+len(h.path)
		open, index := s.unsettled(h)
		s.merge(h, h.alive&^open)
		if open != 0 {
			open, index = s.settleFromMemory(h, open, index)
		}
		if open == 0 {
			continue
		}
		parts := s.alternatives(h.path, index)
		if h.path[index].kind == turns && slices.ContainsFunc(h.moments, func(m moment) bool { return m.vague == index+1 }) {
			parts = h.path[index].alternatives(nil, true) // the first turn shows best whether there was a second
		}
		for _, part := range parts {
			queue = append(queue, task{s.lengthened(h.path.with(index, part)), open})
		}
	}
}

// lengthened splits a path's first step for as long as its function has only one call.
func (s *search) lengthened(p path) path {
	for range maxCallDepth {
		parts := s.alternatives(p, 0)
		if len(parts) != 1 || len(p)+len(parts[0]) > maxPathSteps {
			break
		}
		p = p.with(0, parts[0])
	}
	return p
}

func (s *search) alternatives(p path, index int) []path {
	parts := p[index].alternatives(s.stop.kernel, false)
	if p[index].kind != begins || s.returns == nil {
		return parts
	}
	depth := 0
	for _, step := range p {
		depth += map[stepKind]int{enters: 1, returns: -1}[step.kind]
	}
	for _, part := range parts {
		if depth < len(s.returns) && part[len(part)-1].block.end == s.returns[depth] {
			return []path{part}
		}
	}
	return parts
}

// settleFromMemory reads memory that other threads can write to, for lanes whose
// goals are not known. It returns the lanes that are then still open, and the step to split.
func (s *search) settleFromMemory(h *history, open Lanes, index int) (Lanes, int) {
	lacking := s.lacking(h, open)
	if lacking != 0 {
		plain := s.snapshot(h)
		alive := h.alive
		h.alive = open
		h.readMemory(true)
		if gained := lacking &^ s.lacking(h, open); h.alive == open && gained != 0 {
			s.reread |= gained
			_, index = s.unsettled(h)
		} else { // memory has changed, or does not help
			plain.restore()
			h.alive = alive
		}
	}
	h.alive &= open
	still, _ := s.unsettled(h)
	if index < 0 || !s.mayGoOn(h.path, index) {
		still = 0
	}
	s.merge(h, open&^still)
	return still, index
}

// knowledge is which lanes some values were known in at some time.
type knowledge map[*value]Lanes

// snapshot returns what is known of the values that a finding is made from.
func (s *search) snapshot(h *history) knowledge {
	k := knowledge{}
	keep := func(v *value) {
		if v != nil {
			k[v] = v.known
		}
	}
	for _, e := range h.equations {
		keep(e.result)
		for _, v := range e.inputs {
			keep(v)
		}
	}
	for i := range h.moments {
		for _, v := range append(h.moments[i].registers[:], h.moments[i].results...) {
			keep(v)
		}
	}
	for _, a := range h.accesses {
		for _, v := range a.registers {
			keep(v)
		}
	}
	return k
}

func (k knowledge) restore() {
	for v, known := range k {
		v.known = known
	}
}

// mayGoOn reports whether the limits allow a step to be split. It counts the paths that this makes.
func (s *search) mayGoOn(p path, index int) bool {
	count := len(s.alternatives(p, index))
	s.paths += count - 1
	return count > 0 && s.paths < maxPaths && s.instructions < maxInstructions && len(p) < maxPathSteps && s.stop.Program.spend(len(p))
}

// conditions returns the lanes that are known to run the instruction at a moment, and those that are known not to.
func (s *search) conditions(m *moment) (do, doNot Lanes) {
	do, doNot = is(m.registers[s.in.Guard.Reg], s.in.Guard)
	if c := s.in.Conditions[0]; s.in.Op == sass.Load || s.in.Op == sass.Copy {
		holds, fails := is(m.registers[c.Reg], c)
		return do & holds, doNot | fails
	}
	return do, doNot
}

// wanted returns the values of the goals and of the conditions at a moment.
func (s *search) wanted(m *moment) (values []*value) {
	for _, r := range append([]sass.Reg{s.in.Guard.Reg, s.in.Conditions[0].Reg}, s.goals...) {
		values = append(values, m.registers[r])
	}
	return values
}

// lacking returns those of some lanes that come to the instruction just once, and lack a value that is wanted there.
func (s *search) lacking(h *history, lanes Lanes) (lacking Lanes) {
	if len(h.moments) != 1 || h.moments[0].vague != 0 {
		return 0
	}
	for _, v := range s.wanted(&h.moments[0]) {
		lacking |= ^v.known
	}
	_, doNot := s.conditions(&h.moments[0])
	return lanes & lacking &^ doNot
}

// unsettled returns the lanes that a closer look may tell more about, and the step to look at, or -1.
func (s *search) unsettled(h *history) (Lanes, int) {
	var possible Lanes
	certain, vague := 0, 0
	for i := range h.moments {
		_, doNot := s.conditions(&h.moments[i])
		possible |= h.alive &^ doNot
		certain, vague = certain+int(truth(h.moments[i].vague == 0)), max(vague, h.moments[i].vague)
	}
	if open := possible &^ s.repeated; vague != 0 && certain < 2 && open != 0 {
		return open, vague - 1
	}
	lacking := s.lacking(h, possible&^s.repeated)
	if lacking != 0 {
		blamed := 0
		needs(lacking, func(v *value) {
			for _, step := range []int{v.madeBy, v.lostBy} {
				if step > blamed && len(s.alternatives(h.path, step-1)) > 0 {
					blamed = step
				}
			}
		}, s.wanted(&h.moments[0])...)
		if blamed > 0 {
			return lacking, blamed - 1
		}
	}
	if s.callers && vague == 0 && len(s.alternatives(h.path, 0)) > 0 {
		for lane := range possible.All() {
			// More callers are of no use once two paths differ in one.
			if own := s.stackAt(h, &h.moments[0]); !s.possible.Has(lane) || len(s.stacks[lane].common(own).returns) == len(own.returns) {
				lacking |= 1 << lane
			}
		}
		return lacking, 0
	}
	return lacking, -1
}

// knowsCall reports whether a moment lies in the call that is last on its stack.
// A vague one does if its step stays within that call.
func (s *search) knowsCall(h *history, m *moment) bool {
	return m.vague == 0 || s.window.staysIn(h.path[m.vague-1])
}

func (s *search) stackAt(h *history, m *moment) (result stack) {
	if !s.knowsCall(h, m) {
		return stack{}
	}
	for _, c := range slices.Backward(m.stack[1:]) {
		result.returns = append(result.returns, c.returnTo)
	}
	result.complete = s.stop.kernel != nil && h.path[0].block == s.stop.kernel.entry
	return result
}

// merge adds what a path says of some lanes to the finding.
func (s *search) merge(h *history, lanes Lanes) {
	if lanes == 0 {
		return
	}
	s.explained |= lanes
	if len(h.moments) == 0 {
		s.avoided |= lanes
		return
	}
	var ran Lanes
	for i := range h.moments {
		m := &h.moments[i]
		do, doNot := s.conditions(m)
		s.unsure |= lanes &^ do
		s.mergeMoment(h, m, lanes&^doNot)
		ran |= lanes &^ doNot
	}
	first := &h.moments[0]
	if len(h.moments) > 1 || first.vague != 0 {
		s.repeated |= ran
	}
	for i := first.accesses; i < len(h.accesses); i++ {
		s.since.add(s.stop, &h.accesses[i], lanes)
	}
	if first.vague != 0 && h.path[first.vague-1].kind == begins {
		s.since.add(s.stop, &access{stores: s.window.effects.stores, admits: s.window.effects.admits}, lanes)
	}
}

func (s *search) mergeMoment(h *history, m *moment, lanes Lanes) {
	if lanes == 0 {
		return
	}
	own := s.stackAt(h, m)
	kept := 0
	for kept < min(len(m.stack), len(h.stack)) && m.stack[kept] == h.stack[kept] {
		kept++
	}
	move := move{left: len(m.stack) - kept, entered: len(h.stack) - kept, known: s.knowsCall(h, m)}
	for lane := range lanes.All() {
		isFirst := !s.possible.Has(lane)
		for r, v := range m.registers {
			word, known := v.read(lane)
			if isFirst && known {
				s.registers.words[r][lane], s.registers.known[r] = word, s.registers.known[r]|1<<lane
			} else if !known || word != s.registers.words[r][lane] {
				s.registers.known[r] &^= 1 << lane
			}
		}
		nonzero := slices.ContainsFunc(m.results, func(v *value) bool { return v.known.Has(lane) && v.words[lane] != 0 })
		if isFirst {
			s.stacks[lane], s.moves[lane], s.nonzero = own, move, s.nonzero|1<<lane
		}
		s.moves[lane].known = s.moves[lane] == move && move.known
		s.stacks[lane] = s.stacks[lane].common(own)
		if !nonzero {
			s.nonzero &^= 1 << lane
		}
	}
	if base := s.baseOf(m, lanes); s.possible == 0 {
		s.base = base
	} else if base != s.base {
		s.base = -1
	}
	s.possible |= lanes
}
