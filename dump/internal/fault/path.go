package fault

import (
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
	skips  // anything between the block's dominator and the block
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
		direct := len(b.previous) == 1 && b.dominator != nil
		if !direct && len(b.previous) > 0 {
			steps = append(steps, step{kind: skips, block: b})
		}
		if b.dominator == nil {
			break
		}
		if direct {
			steps = append(steps, edge(b.dominator, b))
		}
		if b.dominator == from {
			break
		}
		steps = append(steps, whole(b.dominator))
	}
	slices.Reverse(steps)
	return steps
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
// for a step. It returns none if the step cannot be split.
func (s step) alternatives(k *kernel) (parts []path) {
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
		if b.dominator == nil { // a loop that starts with the function
			parts = append(parts, path{})
		}
		for _, from := range b.previous {
			if from == b.dominator {
				parts = append(parts, path{edge(from, b)})
			} else {
				parts = append(parts, append(chain(b.dominator, from), whole(from), edge(from, b)))
			}
		}
	case calls:
		if b.callee() == nil {
			return nil
		}
		for _, end := range b.callee().returns {
			parts = append(parts, slices.Concat(path{{kind: enters, block: b}}, chain(nil, end), path{whole(end), {kind: returns, block: b}}))
		}
		if isConditional(new(b.program().decode(b.start))) {
			parts = append(parts, path{})
		}
	}
	return parts
}

// with returns the path with a part in the place of one step.
func (p path) with(index int, part path) path { return slices.Concat(p[:index], part, p[index+1:]) }
