package fault

import (
	"cmp"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/isa/sass"
)

// maxPollInstructions is the size of the largest loop that is taken for a wait.
const maxPollInstructions = 256

// loop is a loop that polls: it reads one place in memory on each turn, goes on
// or ends by what it finds there, and neither reads nor writes other global
// memory, apart from more places that it polls.
type loop struct {
	head    *block
	blocks  []*block // in reverse postorder
	effects *effects
	pc      uint64 // of the read
	read    sass.Instruction
	shown   uint64 // the instruction to put the wait on
}

func (l *loop) wait(lanes Lanes) crash.Wait {
	kind := crash.Poll
	if l.read.Op == sass.MBarrierTest {
		kind = crash.MBarrier
	}
	return crash.Wait{Kind: kind, Lanes: uint64(lanes), PC: l.shown, Space: targetSpaces[l.read.Address.Space], Size: int(l.read.Bytes)}
}

// pollingLoop returns the innermost loop around a block that polls, or nil.
func (b *block) pollingLoop() *loop {
	for head := b; head != nil && b.program().spend(1); head = head.dominator {
		if !head.loopSearched {
			head.loop, head.loopSearched = newLoop(head), true
		}
		if head.loop != nil && slices.Contains(head.loop.blocks, b) {
			return head.loop
		}
	}
	return nil
}

// newLoop returns the loop that a block heads, if it heads one and that polls.
func newLoop(head *block) *loop {
	if len(head.latches) == 0 {
		return nil
	}
	l := &loop{head: head, blocks: step{kind: turns, block: head}.blocks()}
	size := uint64(0)
	for _, b := range l.blocks {
		size += (b.end - b.start) / sass.Size
	}
	if size > maxPollInstructions {
		return nil
	}
	slices.SortFunc(l.blocks, func(a, b *block) int { return cmp.Compare(a.order, b.order) })
	l.effects = effectsOf(l.blocks)
	var reads []uint64
	for pc, in := range l.instructions {
		far := in.Address.Space == sass.Global || in.Address.Space == sass.Generic
		switch {
		case in.Guard == sass.Never:
		case mayPoll(in) && l.isFixed(pc, in):
			reads = append(reads, pc)
		case far || in.Op == sass.Declined || in.Op == sass.Call && head.program().blockAt(pc).effects().stores != 0:
			return nil
		}
	}
	// A loop may hand what it has read to the other lanes through shared memory.
	// So a plain read of that comes last.
	rank := func(pc uint64) uint32 {
		in := head.program().decode(pc)
		return truth(in.Op == sass.Load && in.Address.Space == sass.Shared)
	}
	slices.SortStableFunc(reads, func(a, b uint64) int { return cmp.Compare(rank(a), rank(b)) })
	for _, pc := range reads {
		if l.decides(pc) {
			l.pc, l.read = pc, head.program().decode(pc)
			l.shown = l.firstTry()
			return l
		}
	}
	return nil
}

// firstTry returns the test of an mbarrier that comes just before the loop, or else
// the loop's own read. ptxas moves such loops to the end of the kernel, and its
// line table then has them all inlined at one of their calls.
func (l *loop) firstTry() uint64 {
	from := l.head.dominator
	if l.read.Op != sass.MBarrierTest || from == nil || len(l.blocks) != 1 || len(l.head.previous) != 2 {
		return l.pc
	}
	for pc := from.last(); pc >= from.start && slices.Contains(from.next, l.head) && from.program().spend(1); pc -= sass.Size {
		if in := from.graph.section.decode(pc); in.Op == sass.MBarrierTest && in.Address == l.read.Address {
			return pc
		}
	}
	return l.pc
}

func (l *loop) instructions(yield func(uint64, *sass.Instruction) bool) {
	for _, b := range l.blocks {
		for pc := b.start; pc < b.end; pc += sass.Size {
			b.program().spend(1)
			if !yield(pc, new(b.graph.section.decode(pc))) {
				return
			}
		}
	}
}

// mayPoll reports whether an instruction reads memory in a way that sees what other threads write.
func mayPoll(in *sass.Instruction) bool {
	switch in.Op {
	case sass.Load:
		return in.Has(sass.Volatile) || in.Address.Space == sass.Shared && in.Name != "LDSM"
	case sass.Atomic:
		return in.Words > 0 && in.Result != sass.RZ && in.Name != "SYNCS"
	}
	return in.Op == sass.MBarrierTest
}

// turn returns the path from the start of a turn to the read, without the
// branches on the way, which some lanes may not take.
func (l *loop) turn() path {
	return slices.DeleteFunc(l.pathTo(l.pc), func(s step) bool { return s.kind == goes })
}

func (l *loop) pathTo(pc uint64) (steps path) {
	b := l.head.program().blockAt(pc)
	if b != l.head {
		steps = append(path{whole(l.head)}, chain(l.head, b)...)
	}
	return append(steps, step{kind: runs, block: b, end: pc})
}

// isFixed reports whether an instruction has the same address on each turn.
func (l *loop) isFixed(pc uint64, in *sass.Instruction) bool {
	varies := l.effects.writes
	for _, s := range l.pathTo(pc) {
		switch s.kind {
		case skips, turns, calls:
			varies.join(&s.effects().writes)
		case runs:
			for at := s.block.start; at < s.end; at += sass.Size {
				before := s.block.graph.section.decode(at)
				if before.Guard == in.Guard { // it need hold only where the read is made
					before.Guard = sass.Always
				}
				spread(&before, &varies, true)
			}
		}
	}
	return !slices.ContainsFunc(addressRegisters(in.Address), varies.has)
}

// spread takes an instruction's results into a set of registers if they depend on
// one in it, and otherwise out of it. Those that have no formula go in if opaque is set.
func spread(in *sass.Instruction, set *registers, opaque bool) {
	before, formulas := *set, in.Formulas()
	in.Writes(func(r sass.Reg) {
		depends := opaque
		if at := slices.IndexFunc(formulas, func(f sass.Formula) bool { return f.Result == r }); at >= 0 {
			depends = slices.ContainsFunc(formulas[at].Inputs, func(o sass.Operand) bool { return o.Kind == sass.Register && before.has(o.Reg) })
		} else if in.Op == sass.LoadConstant {
			depends = before.has(in.Sources[1].Reg)
		}
		if depends || before.has(in.Guard.Reg) {
			set.add(r)
		} else if in.Guard == sass.Always {
			set.remove(r)
		}
	})
}

// decides reports whether the loop may end by what an instruction reads.
func (l *loop) decides(read uint64) bool {
	var follows registers
	for range 2 { // the test may come before the read
		for pc, in := range l.instructions {
			// The sources of other instructions are not known. Of loads, those of shared memory may get it back.
			spread(in, &follows, pc == read || in.Op == sass.Other || in.Op == sass.Load && in.Address.Space != sass.Global)
			if b := l.head.program().blockAt(pc); pc == b.last() && l.mayEnd(b) &&
				(follows.has(in.Guard.Reg) || follows.has(in.Conditions[0].Reg) || follows.has(in.Conditions[1].Reg)) {
				return true
			}
		}
	}
	return false
}

func (l *loop) mayEnd(b *block) bool {
	return b.op == sass.Exit || b.op == sass.Return || slices.ContainsFunc(b.next, func(to *block) bool { return !slices.Contains(l.blocks, to) })
}
