package fault

import (
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/isa/sass"
)

// window is the code that lanes can have come to between a fault and the stop.
//
// A warp does not stop at once. But it does not get past an instruction that
// waits for the result of the one that faulted, so after a load the window is
// short. After a store it is all the code that follows, in callers too.
type window struct {
	program *Program
	kernel  *kernel // nil if its calls are not known
	site    *block  // of the fault
	pc      uint64

	// room has the instructions that can be the next to run, and how many can run from there on.
	room  map[position]int
	ran   map[uint64]bool
	queue []position
	// unbounded is set if the lanes may be anywhere.
	unbounded bool
	// effects are those of the fault and of all that can have run since.
	effects effects
	// returns is set if the lanes can have left the call in which they faulted.
	returns bool
	leads   map[*block]bool // the functions from which the fault can be reached
}

type position struct {
	pc     uint64
	inside bool // a call that was made since the fault
}

// slack is how many instructions a warp is taken to run past the wait for a
// result, if the fault is not one of mapping. It has been seen to run one.
const slack = 32

// unlimited is the room of a position that no wait has been passed on the way to.
const unlimited = slack + 1

// newWindow finds the window of the instruction at pc, which lies in a block.
func newWindow(k *kernel, site *block, pc uint64, cause Cause) *window {
	w := &window{program: site.program(), kernel: k, site: site, pc: pc, room: map[position]int{}, ran: map[uint64]bool{}}
	in := w.program.decode(pc)
	var signals uint8 // those of a store or a copy say only that it has been sent
	if in.Op == sass.Load || in.Op == sass.Atomic && in.Words > 0 && in.Result != sass.RZ {
		signals = in.Signals
	}
	w.leave(site, position{pc, false}, &in, unlimited)
	for len(w.queue) > 0 && !w.unbounded {
		at := w.queue[0]
		w.queue = w.queue[1:]
		b, in, room := w.program.blockAt(at.pc), w.program.decode(at.pc), w.room[at]
		w.unbounded = b == nil || !w.program.spend(1)
		if in.Awaits&signals != 0 && cause == IllegalAddress || room == 0 || w.unbounded {
			continue
		}
		if in.Awaits&signals != 0 || room < unlimited {
			room--
		}
		w.ran[at.pc] = true
		w.leave(b, at, &in, room)
	}
	if w.unbounded {
		w.effects, w.returns = anything, true
	}
	w.findLeads()
	return w
}

// holds reports whether an instruction can be the next to run.
func (w *window) holds(pc uint64) bool {
	_, outside := w.room[position{pc, false}]
	_, inside := w.room[position{pc, true}]
	return w.unbounded || outside || inside
}

// passes reports whether an instruction can have run since the fault.
func (w *window) passes(pc uint64) bool { return w.unbounded || w.ran[pc] }

func (w *window) reach(at position, room int) {
	if before, reached := w.room[at]; !reached || room > before {
		w.room[at], w.queue = room, append(w.queue, at)
	}
}

// leave goes on from an instruction that may have run.
func (w *window) leave(b *block, at position, in *sass.Instruction, room int) {
	w.effects.include(in)
	if at.pc != b.last() {
		w.reach(position{at.pc + sass.Size, at.inside}, room)
		return
	}
	for _, next := range b.next {
		w.reach(position{next.start, at.inside}, room)
	}
	switch {
	case b.op == sass.Converge:
		w.effects.writes.join(b.writtenByOtherLanes())
	case b.op == sass.Call && b.callee() != nil:
		w.reach(position{b.target, true}, room)
	case b.op == sass.Call:
		w.effects.join(&anyCall)
		w.unbounded = w.kernel == nil || len(w.kernel.pointedTo) > 0
	case b.op == sass.Return && !at.inside:
		w.returns = true
		w.unbounded = w.kernel == nil || w.kernel.pointedTo[b.function]
		if w.unbounded {
			return
		}
		for _, call := range w.kernel.calls[b.function] {
			for _, next := range call.next {
				w.reach(position{next.start, false}, room)
			}
		}
	}
}

func (w *window) findLeads() {
	w.leads = map[*block]bool{}
	if w.kernel == nil {
		return
	}
	for _, f := range flood([]*block{w.site.function}, w.kernel.callers, func(*block) bool { return true }) {
		w.leads[f] = true
	}
}

// mayRun reports whether the instruction that faulted can run within a block, or in a call that the block makes.
func (w *window) mayRun(b *block) bool {
	if b == w.site || b.op != sass.Call {
		return b == w.site
	}
	return w.kernel == nil || w.leads[b.callee()] || len(w.kernel.pointedTo) > 0
}

// mayRunAndLeave is mayRun for a block that the lanes have left since.
func (w *window) mayRunAndLeave(b *block) bool { return w.mayRun(b) && (b == w.site || w.returns) }

// staysIn reports whether a step can run the instruction that faulted only in the call that the step is in.
func (w *window) staysIn(s step) bool {
	return s.kind != begins && s.block.function == w.site.function && !slices.ContainsFunc(w.site.function.calls, w.mayRun)
}
