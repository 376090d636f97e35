package fault

import (
	"cmp"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/isa/sass"
)

// describeCallers gives a fault the callers of the lanes that may have caused it,
// as far as they agree. Lanes that came through other calls can run an instruction
// together with those. They are then left out of the fault.
func (q *search) describeCallers(f *Fault) {
	if f.RanOn == notFollowed {
		return
	}
	blamed := q.possible
	if f.suspects != 0 {
		blamed = f.suspects
	} else if f.Exited { // the one that faulted may be gone, and have come another way
		f.RanOn = cmp.Or(f.RanOn, someExited)
		return
	}
	agreed, differ, left := q.stackOf(blamed.first(), f.PC), false, false
	for lane := range blamed.All() {
		own := q.stackOf(lane, f.PC)
		differ = differ || len(agreed.common(own).returns) < min(len(own.returns), len(agreed.returns))
		agreed, left = agreed.common(own), left || !q.moves[lane].known || q.moves[lane].left > 0
	}
	f.Callers, f.Complete, f.SameCall = agreed.returns, agreed.complete, !left && !differ
	switch {
	case differ:
		f.RanOn = cmp.Or(f.RanOn, severalCalls)
	case !f.SameCall && !f.Complete:
		f.RanOn = cmp.Or(f.RanOn, leftCall)
	}
	for lane := range (f.Lanes &^ blamed).All() {
		if len(agreed.common(q.stackOf(lane, f.PC)).returns) < len(agreed.returns) {
			f.Lanes &^= 1 << lane
		}
	}
}

// stackOf returns a lane's callers when it ran the instruction at pc. It goes on
// from those that the paths prove, where the code or the driver has more.
func (q *search) stackOf(lane int, pc uint64) stack {
	s, own := q.stop, q.stacks[lane]
	if own.complete {
		return own
	}
	functionOf := func(returns []uint64) *block {
		at := pc
		if len(returns) > 0 {
			at = returns[len(returns)-1] - sass.Size
		}
		if b := s.Program.blockAt(at); b != nil {
			return b.function
		}
		return nil
	}
	var listed []uint64
	if m, now := q.moves[lane], s.Returns(lane); m.known && m.entered <= len(now) && m.left <= len(own.returns) {
		listed = slices.Concat(own.returns[:m.left], now[m.entered:])
	}
	returns := slices.Clone(own.returns)
	for len(returns) < len(listed) && slices.Equal(returns, listed[:len(returns)]) && s.believable(functionOf(returns), listed[len(returns)]) {
		returns = listed[:len(returns)+1]
	}
	returns, complete := s.kernel.soleCallers(functionOf(returns), returns)
	return stack{returns, complete}
}

// believable reports whether to take the driver's word for where a function returns to.
func (s *stop) believable(function *block, returnTo uint64) bool {
	call := s.Program.blockAt(returnTo - sass.Size)
	if function == nil || call == nil || call.op != sass.Call || call.target != 0 && call.callee() != function {
		return false
	}
	// A function inside its kernel may keep its return address in any register,
	// and the driver can be wrong about which. A recursive one keeps to the convention.
	isInside := function != function.graph.blocks[0]
	return !isInside || call.target == 0 || s.kernel != nil && s.kernel.isRecursive(function)
}

// isRecursive reports whether a function can call itself.
func (k *kernel) isRecursive(function *block) bool {
	return slices.Contains(flood(k.callers(function), k.callers, func(*block) bool { return true }), function)
}

// callers returns the functions that call one.
func (k *kernel) callers(function *block) (functions []*block) {
	for _, call := range k.calls[function] {
		functions = append(functions, call.function)
	}
	return functions
}

// SoleCallers returns the return addresses of a lane that is at pc, in the kernel
// that starts at entry, for as long as each function has only one call.
func (p *Program) SoleCallers(entry, pc uint64) []uint64 {
	b := p.blockAt(pc)
	if b == nil {
		return nil
	}
	callers, _ := p.kernelAt(entry).soleCallers(b.function, nil)
	return callers
}

// soleCallers adds such return addresses to some that are known. The kernel may be nil.
func (k *kernel) soleCallers(function *block, known []uint64) (callers []uint64, complete bool) {
	callers = append(callers, known...)
	for k != nil && len(callers) < len(known)+maxCallDepth {
		calls := k.calls[function]
		if function == k.entry || len(calls) != 1 || k.pointedTo[function] {
			return callers, function == k.entry
		}
		callers, function = append(callers, calls[0].end), calls[0].function
	}
	return callers, false
}
