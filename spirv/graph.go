package spirv

import "slices"

// block is a basic block. Blocks are numbered in the order of the body.
type block struct {
	start        int // index of its OpLabel in the body
	successors   []int
	predecessors []int // those that the entry reaches
	order        int   // in reverse postorder, from 1; 0 if the entry does not reach it
	dominator    int
	frontier     []int // where its dominance ends
}

// graph is the control flow of a body.
type graph struct {
	blocks []block
	order  []int // the reachable blocks, each after its dominator
}

func (im *Importer) graphOf(b *body) *graph {
	g, labels := new(graph), map[ID]int{}
	for i := range b.instructions {
		if in := &b.instructions[i]; in.op == opLabel {
			labels[in.id] = len(g.blocks)
			g.blocks = append(g.blocks, block{start: i, dominator: -1})
		}
	}
	if len(g.blocks) == 0 {
		return g
	}
	current := 0
	for i := g.blocks[0].start; i < len(b.instructions); i++ {
		in := &b.instructions[i]
		if in.op == opLabel {
			current = labels[in.id]
		}
		for _, label := range im.branchTargets(in) {
			if to, ok := labels[ID(label)]; ok && to != 0 {
				g.blocks[current].successors = append(g.blocks[current].successors, to)
			} else {
				im.malformed(in, "id %d is not a block of this function that can be branched to", label)
			}
		}
	}
	g.number()
	spend := func() bool { return im.spend(b.head(), 1) }
	g.findDominators(spend)
	g.findFrontiers(spend)
	return g
}

func (im *Importer) branchTargets(in *instruction) []uint32 {
	switch in.op {
	case opBranch:
		return []uint32{in.arg(0)}
	case opBranchConditional:
		return []uint32{in.arg(1), in.arg(2)}
	case opSwitch:
		targets, pair := []uint32{in.arg(1)}, 2
		if t := im.p.definition(im.p.peek(in, 0).typ); t.op == opTypeInt && t.arg(0) > 32 {
			pair = 1 + int((t.arg(0)-1)/32+1)
		}
		for i := 1 + pair; i < len(in.args); i += pair {
			targets = append(targets, in.args[i])
		}
		return targets
	}
	return nil
}

// number orders the blocks by a depth-first walk, and lists their predecessors latest first.
func (g *graph) number() {
	type visit struct{ block, next int }
	stack := []visit{{}}
	g.blocks[0].order = 1
	for len(stack) > 0 {
		top := &stack[len(stack)-1]
		successors := g.blocks[top.block].successors
		if top.next == len(successors) {
			g.order, stack = append(g.order, top.block), stack[:len(stack)-1]
			continue
		}
		to := successors[top.next]
		if top.next++; g.blocks[to].order == 0 {
			g.blocks[to].order, stack = 1, append(stack, visit{block: to})
		}
	}
	for i, from := range g.order {
		g.blocks[from].order = len(g.order) - i
		for _, to := range g.blocks[from].successors {
			g.blocks[to].predecessors = append(g.blocks[to].predecessors, from)
		}
	}
	slices.Reverse(g.order)
}

// findDominators iterates to a fixed point. Taking predecessors latest first
// keeps a block that many exits lead to from costing their square.
func (g *graph) findDominators(spend func() bool) {
	g.blocks[0].dominator = 0
	for changed := true; changed; {
		changed = false
		for _, b := range g.order[1:] {
			common := -1
			for _, p := range g.blocks[b].predecessors {
				if !spend() {
					return
				}
				if g.blocks[p].dominator < 0 {
					continue
				}
				if common < 0 {
					common = p
				}
				for p != common && spend() {
					if g.blocks[p].order > g.blocks[common].order {
						p = g.blocks[p].dominator
					} else {
						common = g.blocks[common].dominator
					}
				}
			}
			changed = changed || common != g.blocks[b].dominator
			g.blocks[b].dominator = common
		}
	}
}

func (g *graph) findFrontiers(spend func() bool) {
	for _, join := range g.order {
		for _, b := range g.blocks[join].predecessors {
			for ; spend() && b != g.blocks[join].dominator; b = g.blocks[b].dominator {
				frontier := &g.blocks[b].frontier
				if n := len(*frontier); n > 0 && (*frontier)[n-1] == join {
					break
				}
				*frontier = append(*frontier, join)
			}
		}
	}
}

// blockAt returns the block that holds an instruction of the body, or -1.
func (g *graph) blockAt(index int) int {
	i, found := slices.BinarySearchFunc(g.blocks, index, func(b block, index int) int { return b.start - index })
	if found {
		return i
	}
	return i - 1
}
