package fault

import (
	"cmp"
	"debug/elf"
	"maps"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/isa/sass"
)

// graph is the control flow of a section.
type graph struct {
	section   *section
	blocks    []*block // by address
	functions []*block // their first blocks
	isKernel  bool     // the first of those is one
	// diverges has the blocks that hold a BSSY, by the address just after its BSYNC.
	diverges map[uint64][]*block
}

// block is a run of instructions that is entered only at its start, and left
// only at its end. A call and a point of convergence are blocks of their own.
type block struct {
	graph      *graph
	start, end uint64
	op         sass.Op // of its last instruction
	target     uint64  // of that too
	// next and previous stay within the function: a call leads on to its return address.
	next, previous []*block
	// Of the previous ones, latches end a turn of a loop that this block heads. The rest are its entrances.
	latches, entrances []*block

	// function is the function's first block. It is nil if none leads here, or several do.
	function *block
	// dominator is the last block that every path from there passes before this one.
	dominator *block
	order     int // in reverse postorder, from 1; 0 if no function leads here

	// Of a function's first block: all its blocks, and those that end in a call or a return.
	body, calls, returns []*block

	own          effects // without those of a callee
	whole        *effects
	beingWorked  bool // whole is, so a call of this function is recursive
	otherLanes   *registers
	loop         *loop // that this block heads
	loopSearched bool
}

func (b *block) last() uint64 { return b.end - sass.Size }

func (b *block) program() *Program { return b.graph.section.module.program }

// callee returns the function that a block calls, or nil if that is not known.
func (b *block) callee() *block {
	if b.target == 0 {
		return nil
	}
	return b.program().functionAt(b.target)
}

// blockAt returns the block that has an instruction, or nil if the control flow
// around it is not known.
func (p *Program) blockAt(pc uint64) *block {
	s := p.sectionAt(pc)
	if s == nil {
		return nil
	}
	if s.graph == nil {
		s.graph = &graph{section: s, diverges: map[uint64][]*block{}}
		if !s.graph.build() {
			s.graph.blocks, s.graph.functions = nil, nil
		}
	}
	if b := s.graph.at(pc); b != nil && b.function != nil {
		return b
	}
	return nil
}

// functionAt returns the first block of the function that starts at an address, or nil.
func (p *Program) functionAt(pc uint64) *block {
	if b := p.blockAt(pc); b != nil && b.start == pc && b.function == b {
		return b
	}
	return nil
}

func (g *graph) at(pc uint64) *block {
	i, _ := slices.BinarySearchFunc(g.blocks, pc, func(b *block, pc uint64) int { return cmp.Compare(b.last(), pc) })
	if i == len(g.blocks) || pc < g.blocks[i].start {
		return nil
	}
	return g.blocks[i]
}

// exit is how an instruction may be left.
type exit struct {
	op      sass.Op
	jumps   []uint64
	goesOn  bool // to the next instruction
	unknown bool // it may go anywhere
}

// build is false if an instruction may jump to a place that is not known.
func (g *graph) build() bool {
	const kernelSymbol = 0x10 // STO_CUDA_ENTRY
	s := g.section
	end := s.start + uint64(len(s.code))/sass.Size*sass.Size
	if end < s.start || !s.module.program.spend(len(s.code)/sass.Size+len(s.module.symbols)) {
		return false
	}
	entries := map[uint64]bool{s.start: true}
	for _, symbol := range s.module.symbols {
		if symbol.Type() == elf.STT_FUNC && symbol.Section == s.index {
			entries[symbol.Value], g.isKernel = true, g.isKernel || symbol.Value == s.start && symbol.Other&kernelSymbol != 0
		}
	}
	exits := g.findExits(end, entries)
	starts := maps.Clone(entries)
	for pc, e := range exits {
		starts[pc+sass.Size] = true
		starts[pc] = starts[pc] || e.op == sass.Call || e.op == sass.Converge
		for _, to := range e.jumps {
			starts[to] = true
		}
	}
	for pc := s.start; pc < end; pc += sass.Size {
		if starts[pc] {
			g.blocks = append(g.blocks, &block{graph: g, start: pc})
		}
		b, in := g.blocks[len(g.blocks)-1], s.decode(pc)
		b.end, b.op, b.target = pc+sass.Size, cmp.Or(exits[pc].op, sass.Other), in.Target
		b.own.include(&in)
		if in.Op == sass.Diverge {
			g.diverges[in.Target] = append(g.diverges[in.Target], b)
		}
	}
	for _, b := range g.blocks {
		if !g.link(b, exits, entries) {
			return false
		}
		if entries[b.start] {
			g.functions = append(g.functions, b)
		}
	}
	// A kernel that returns shows that a call was taken for a jump.
	return g.findDominators() && (!g.isKernel || len(g.blocks[0].returns) == 0)
}

// findExits returns the instructions that end a block, and adds the functions that they call to entries.
func (g *graph) findExits(end uint64, entries map[uint64]bool) map[uint64]exit {
	s, exits := g.section, map[uint64]exit{}
	var targets map[uint64][]uint64
	for pc := s.start; pc < end; pc += sass.Size {
		in := s.decode(pc)
		e := exit{op: in.Op, goesOn: in.IsConditional()}
		inside := in.Target >= s.start && in.Target < end
		switch {
		case in.Op == sass.Call && inside && !entries[in.Target] && e.goesOn:
			// ptxas leaves some loops with a conditional call that never returns.
			e.op, e.jumps = sass.Branch, []uint64{in.Target}
		case in.Op == sass.Call:
			e.goesOn = true
			if inside {
				entries[in.Target] = true
			}
		case in.Op == sass.Branch:
			e.jumps = []uint64{in.Target}
		case in.Op == sass.IndirectBranch:
			if targets == nil {
				targets = s.branchTargets()
			}
			e.jumps, e.unknown = targets[pc], len(targets[pc]) == 0
		case in.Op == sass.DeclinedJump:
			e.unknown = true
		case in.Op == sass.Converge:
			e.goesOn = true
		case in.Op != sass.Return && in.Op != sass.Exit && in.Op != sass.Trap:
			continue
		}
		exits[pc] = e
	}
	return exits
}

func (g *graph) link(b *block, exits map[uint64]exit, entries map[uint64]bool) bool {
	e, ends := exits[b.last()]
	successors := slices.Clone(e.jumps)
	// A call that never returns may be the last instruction of its function.
	if (!ends || e.goesOn) && g.at(b.end) != nil && !entries[b.end] {
		successors = append(successors, b.end)
	}
	slices.Sort(successors)
	for _, pc := range slices.Compact(successors) {
		to := g.at(pc)
		if to == nil || to.start != pc {
			return false
		}
		b.next = append(b.next, to)
	}
	return !e.unknown
}

// findDominators uses the method of Cooper, Harvey and Kennedy, on each function.
func (g *graph) findDominators() bool {
	for _, f := range g.functions {
		if !collect(f) {
			return false
		}
		for changed := true; changed; {
			changed = false
			for _, b := range f.body[1:] {
				var common *block
				for _, from := range b.previous {
					if from == f || from.dominator != nil {
						common = commonDominator(cmp.Or(common, from), from)
					}
				}
				changed, b.dominator = changed || b.dominator != common, common
				if !f.program().spend(len(b.previous)) {
					return false
				}
			}
		}
		for _, b := range f.body {
			for _, from := range b.previous {
				if b.dominates(from) {
					b.latches = append(b.latches, from)
				} else {
					b.entrances = append(b.entrances, from)
				}
			}
		}
	}
	return g.section.module.program.spend(0)
}

// collect lists a function's blocks in reverse postorder. It is false if the
// function shares code with another.
func collect(f *block) bool {
	type visit struct {
		*block
		done int // of its successors
	}
	if f.function != nil {
		return false
	}
	f.function = f
	for stack := []visit{{f, 0}}; len(stack) > 0; {
		top := &stack[len(stack)-1]
		if top.done == len(top.next) {
			f.body, stack = append(f.body, top.block), stack[:len(stack)-1]
			continue
		}
		to := top.next[top.done]
		top.done++
		to.previous = append(to.previous, top.block)
		if to.function == nil {
			to.function, stack = f, append(stack, visit{to, 0})
		} else if to.function != f {
			return false
		}
	}
	slices.Reverse(f.body)
	for i, b := range f.body {
		b.order = i + 1
		switch b.op {
		case sass.Call:
			f.calls = append(f.calls, b)
		case sass.Return:
			f.returns = append(f.returns, b)
		}
	}
	return true
}

func commonDominator(a, b *block) *block {
	for a != b {
		if a.order > b.order {
			a = a.dominator
		} else {
			b = b.dominator
		}
		a.program().spend(1)
	}
	return a
}

func (b *block) dominates(other *block) bool {
	for other != nil && other.order > b.order && b.program().spend(1) {
		other = other.dominator
	}
	return other == b
}

// flood returns the blocks that some steps lead to from those of a list, which
// are among them. It leaves out the blocks that it may not enter.
func flood(from []*block, steps func(*block) []*block, mayEnter func(*block) bool) (found []*block) {
	seen := map[*block]bool{}
	for queue := slices.Clone(from); len(queue) > 0 && queue[0].program().spend(1); queue = queue[1:] {
		if b := queue[0]; !seen[b] && mayEnter(b) {
			seen[b], found, queue = true, append(found, b), append(queue, steps(b)...)
		}
	}
	return found
}

func backwards(b *block) []*block { return b.previous }
func forwards(b *block) []*block  { return b.next }
