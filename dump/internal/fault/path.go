package fault

import (
	"cmp"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/isa/sass"
)

// A path is a history of some lanes, in the order of time, that ends where they
// stopped. It stands for many true histories, since some of its steps say only
// that some code may have run. Such a step can be split into its alternatives.
type path []step

type stepKind uint8

const (
	runs    stepKind = iota // the block, up to end
	goes                    // from the block to next
	enters                  // the function that the block calls
	returns                 // from that function
	// The steps that can be split.
	begins // the function that starts with the block was called, from somewhere
	skips  // any way from the block's dominator to the block
	turns  // any number of turns of the loop that the block heads
	calls  // the function that the block calls ran, and returned
)

type step struct {
	kind  stepKind
	block *block
	end   uint64
	next  *block
}

// pathTo returns the path of all histories that end just before an instruction.
func pathTo(b *block, pc uint64) path {
	return append(append(path{{kind: begins, block: b.function}}, chain(nil, b)...), step{kind: runs, block: b, end: pc})
}

// chain returns the steps from the end of a block to the start of one that it
// dominates. If the first is nil, they start where the function is entered.
func chain(from, to *block) (steps path) {
	for b := to; ; b = b.dominator {
		b.program().spend(1)
		if len(b.latches) > 0 {
			steps = append(steps, step{kind: turns, block: b})
		}
		if b.dominator == nil {
			break
		}
		if len(b.entrances) == 1 {
			steps = append(steps, edge(b.dominator, b))
		} else {
			steps = append(steps, step{kind: skips, block: b})
		}
		if b.dominator == from {
			break
		}
		steps = append(steps, whole(b.dominator))
	}
	slices.Reverse(steps)
	return steps
}

// after returns the steps from the end of a block to the end of one that it dominates.
func after(from, to *block) path {
	if from == to {
		return nil
	}
	return append(chain(from, to), whole(to))
}

// whole is the step of running all of a block.
func whole(b *block) step {
	if b.op == sass.Call {
		return step{kind: calls, block: b}
	}
	return step{kind: runs, block: b, end: b.end}
}

func edge(from, next *block) step { return step{kind: goes, block: from, next: next} }

// alternatives returns the parts of a path that, one or the other, can stand in
// for a step. It returns none if the step cannot be split. Of a loop's turns it
// spells out the first or the last.
func (s step) alternatives(k *kernel, first bool) (parts []path) {
	b := s.block
	switch s.kind {
	case begins:
		if k == nil || k.pointedTo[b] || b == k.entry {
			return nil
		}
		for _, call := range k.calls[b] {
			parts = append(parts, append(pathTo(call, call.start), step{kind: enters, block: call}))
		}
	case skips:
		for _, from := range b.entrances {
			parts = append(parts, append(after(b.dominator, from), edge(from, b)))
		}
	case turns:
		parts = []path{{}}
		for _, latch := range b.latches {
			turn := slices.Concat(path{whole(b)}, after(b, latch), path{edge(latch, b)})
			if first {
				parts = append(parts, append(turn, s))
			} else {
				parts = append(parts, append(path{s}, turn...))
			}
		}
	case calls:
		if b.callee() == nil {
			return nil
		}
		for _, end := range b.callee().returns {
			parts = append(parts, slices.Concat(path{{kind: enters, block: b}}, chain(nil, end), path{whole(end), {kind: returns, block: b}}))
		}
		if in := b.program().decode(b.start); in.IsConditional() {
			parts = append(parts, path{})
		}
	}
	return parts
}

// with returns the path with a part in the place of one step.
func (p path) with(index int, part path) path { return slices.Concat(p[:index], part, p[index+1:]) }

// blocks returns those that may run in a step that is not spelled out.
func (s step) blocks() []*block {
	b := s.block
	switch s.kind {
	case skips:
		return flood(b.entrances, backwards, func(other *block) bool { return other != b.dominator })
	case turns:
		return append(flood(b.latches, backwards, func(other *block) bool { return other != b }), b)
	}
	return []*block{b}
}

// effects returns those of the blocks.
func (s step) effects() *effects {
	key, p := step{kind: s.kind, block: s.block}, s.block.program()
	if p.effects[key] == nil && p.spend(1) {
		p.effects[key] = effectsOf(s.blocks())
	}
	return cmp.Or(p.effects[key], &anything)
}
