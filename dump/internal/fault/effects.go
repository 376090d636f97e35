package fault

import (
	"iter"
	"math/bits"

	"github.com/dwarfgen/dwarfgen/internal/isa/sass"
)

const stackPointer = sass.R0 + 1

// registers is a set of registers and predicates.
type registers [(sass.Regs + 63) / 64]uint64

func (s *registers) add(r sass.Reg)      { s[r/64] |= 1 << (r % 64) }
func (s *registers) remove(r sass.Reg)   { s[r/64] &^= 1 << (r % 64) }
func (s *registers) has(r sass.Reg) bool { return s[r/64]>>(r%64)&1 != 0 }

func (s *registers) join(other *registers) {
	for i := range s {
		s[i] |= other[i]
	}
}

func (s *registers) all() iter.Seq[sass.Reg] {
	return func(yield func(sass.Reg) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(sass.Reg(64*i + bits.TrailingZeros64(word))) {
					return
				}
			}
		}
	}
}

func (s registers) uniform() registers {
	for i := range s {
		s[i] &= allUniform[i]
	}
	return s
}

var allRegisters, allUniform = func() (all, uniform registers) {
	for r := range sass.Reg(sass.Regs) {
		if r != sass.RZ && r != sass.PT {
			all.add(r)
		}
		if r.IsUniform() {
			uniform.add(r)
		}
	}
	return all, uniform
}()

// spaces is a set of address spaces.
type spaces uint8

const allSpaces = 1<<sass.Global | 1<<sass.Shared | 1<<sass.Local

func spacesOf(s sass.Space) spaces {
	if s == sass.Generic {
		return allSpaces
	}
	return 1 << s
}

// effects are what some instructions may do.
type effects struct {
	writes registers
	stores spaces
	// admits are the spaces in which other threads may have made changes by then, even without a data race.
	admits spaces
	exits  bool
}

var anything = effects{allRegisters, allSpaces, allSpaces, true}

func (e *effects) join(other *effects) {
	e.writes.join(&other.writes)
	e.stores, e.admits = e.stores|other.stores, e.admits|other.admits
	e.exits = e.exits || other.exits
}

// include adds the effects of an instruction, but not those of a function that it calls.
func (e *effects) include(in *sass.Instruction) {
	const notLocal = 1<<sass.Global | 1<<sass.Shared
	in.Writes(e.writes.add)
	switch in.Op {
	case sass.Declined, sass.DeclinedJump:
		*e = anything
	case sass.Store, sass.Atomic:
		e.stores |= spacesOf(in.Address.Space)
	case sass.Copy, sass.TensorCopy:
		e.stores |= 1 << sass.Shared
		if in.Has(sass.Outward) {
			e.stores |= 1 << sass.Global
		}
	case sass.Fence, sass.MBarrierTest, sass.Barrier, sass.Arrive, sass.ClusterWait:
		e.admits |= notLocal
	case sass.Converge:
		if in.Name == "WARPSYNC" { // unlike BSYNC, it stands for a __syncwarp()
			e.admits |= notLocal
		}
	case sass.Exit:
		e.exits = true
	}
}

// effects returns those of a block, with those of the function that it calls.
func (b *block) effects() *effects { return b.effectsAt(0) }

func (b *block) effectsAt(depth int) *effects {
	if b.op != sass.Call {
		return &b.own
	}
	f := b.callee()
	if f == nil || f.beingWorked || depth > maxCallDepth || !b.program().spend(1) {
		return &anyCall
	}
	if f.whole == nil {
		whole := new(effects)
		f.beingWorked = true
		for _, inner := range f.body {
			whole.join(inner.effectsAt(depth + 1))
		}
		whole.writes.remove(stackPointer)
		f.beingWorked, f.whole = false, whole
	}
	return f.whole
}

// anyCall has the effects of a function that is not known. Even that restores the stack pointer.
var anyCall = func() effects {
	e := anything
	e.writes.remove(stackPointer)
	return e
}()

// effectsOf returns those of some blocks, and of the lanes that the warp may wait for in them.
func effectsOf(blocks []*block) *effects {
	all := new(effects)
	for _, b := range blocks {
		if !b.program().spend(1) {
			return &anything
		}
		all.join(b.effects())
		if b.op == sass.Converge {
			all.writes.join(b.writtenByOtherLanes())
		}
	}
	return all
}

// writtenByOtherLanes returns the uniform registers that other lanes may have
// changed on their own way to a point of convergence.
func (b *block) writtenByOtherLanes() *registers {
	if b.otherLanes != nil {
		return b.otherLanes
	}
	b.otherLanes = &allUniform
	if from := b.graph.diverges[b.end]; len(from) > 0 && b.program().spend(1) {
		var written registers
		for _, inside := range flood(from, forwards, func(other *block) bool { return other != b }) {
			written.join(&inside.effects().writes)
		}
		b.otherLanes = new(written.uniform())
	}
	return b.otherLanes
}
