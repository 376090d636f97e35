package fault

import (
	"encoding/binary"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/isa/sass"
)

// waitSite is what the code says of lanes that have stopped at one place.
type waitSite struct {
	poll    *loop             // that the place is in
	barrier *sass.Instruction // that comes just before it
	at      sass.Op           // of the instruction there
}

func (p *Program) waitAt(pc uint64) *waitSite {
	site := p.waits[pc]
	if site != nil {
		return site
	}
	site = &waitSite{at: p.decode(pc).Op}
	if before := p.decode(pc - sass.Size); before.Op == sass.Barrier {
		site.barrier = &before
	}
	if b := p.blockAt(pc); b != nil {
		site.poll = b.pollingLoop()
	}
	if !p.spend(0) {
		site.poll = nil
	}
	p.waits[pc] = site
	return site
}

// waitOrder puts first the lanes that others wait for: a lane that polls holds up
// those at a barrier of the warp, and the lanes that do not wait hold up all.
var waitOrder = []string{crash.Poll, crash.MBarrier, crash.ClusterBarrier, crash.Barrier, crash.WarpBarrier}

// Waits returns what the warp's lanes wait for, as far as that is known.
func (w *Warp) Waits() (waits []crash.Wait) {
	for _, lanes := range w.groups() {
		wait, waiting := w.waitOf(lanes)
		if !waiting {
			continue
		}
		if at := slices.IndexFunc(waits, func(other crash.Wait) bool { other.Lanes = wait.Lanes; return other == wait }); at >= 0 {
			waits[at].Lanes |= wait.Lanes
		} else {
			waits = append(waits, wait)
		}
	}
	slices.SortStableFunc(waits, func(a, b crash.Wait) int { return slices.Index(waitOrder, a.Kind) - slices.Index(waitOrder, b.Kind) })
	return waits
}

func (w *Warp) waitOf(lanes Lanes) (crash.Wait, bool) {
	pc := w.PC[lanes.first()]
	site := w.Program.waitAt(pc)
	switch {
	case lanes&w.InDriver != 0:
	case site.poll != nil: // a barrier within the loop is passed on each turn
		return site.poll.wait(lanes), true
	case site.barrier != nil && w.whereTrue(site.barrier.Guard, lanes) != 0:
		return w.barrierWait(site.barrier, pc-sass.Size, lanes), true
	case site.at == sass.ClusterWait:
		return crash.Wait{Kind: crash.ClusterBarrier, Lanes: uint64(lanes), PC: pc}, true
	case site.at == sass.Converge && w.someElsewhere(pc):
		return crash.Wait{Kind: crash.WarpBarrier, Lanes: uint64(lanes), PC: pc}, true
	}
	return crash.Wait{}, false
}

func (w *Warp) someElsewhere(pc uint64) bool {
	for lane := range w.Valid.All() {
		if w.PC[lane] != pc {
			return true
		}
	}
	return false
}

// whereTrue returns those of some lanes in which a condition holds at the stop.
func (w *Warp) whereTrue(c sass.Condition, lanes Lanes) Lanes {
	if c == sass.Always {
		return lanes
	}
	for lane := range lanes.All() {
		if word, known := w.readRegister(c.Reg, lane); !known || word == truth(c.Not) {
			lanes &^= 1 << lane
		}
	}
	return lanes
}

// barrierWait is for lanes that have run a BAR and nothing since, so its registers are as they were.
func (w *Warp) barrierWait(in *sass.Instruction, pc uint64, lanes Lanes) crash.Wait {
	read := func(o sass.Operand) int {
		if o.Kind == sass.Immediate {
			return int(o.Value)
		}
		if word, known := w.readRegister(o.Reg, lanes.first()); known {
			return int(word & 0xffff)
		}
		return -1
	}
	wait := crash.Wait{Kind: crash.Barrier, Lanes: uint64(lanes), PC: pc, Number: read(in.Sources[0]), Threads: read(in.Sources[1])}
	if packed := in.Sources[0] == in.Sources[1] && in.Sources[0].Kind == sass.Register; packed && wait.Number >= 0 {
		wait.Threads >>= 4
	}
	if wait.Number >= 0 {
		wait.Number &= 0xf
	}
	return wait
}

// Polled returns the place that an MBarrier or a Poll reads, if that is known.
func (w *Warp) Polled(wait crash.Wait) (crash.Polled, bool) {
	if Lanes(wait.Lanes)&w.Valid == 0 {
		return crash.Polled{}, false
	}
	lanes, s := Lanes(wait.Lanes)&w.Valid, w.stop()
	l := w.Program.waitAt(w.PC[lanes.first()]).poll
	if l == nil || l.shown != wait.PC {
		return crash.Polled{}, false
	}
	// The address is the same on each turn, so it is worked out for the next, from
	// the registers that the loop leaves alone.
	unknown := s.writtenByOthers(w.groups()[slices.IndexFunc(w.groups(), func(g Lanes) bool { return g.Has(lanes.first()) })])
	unknown.join(&l.effects.writes)
	h := newHistory(s, nil, pathTo(w.Program.blockAt(l.pc), l.pc), lanes)
	h.finish(&unknown)
	h.solve()
	h.readMemory(false)
	if h.alive != lanes { // they do not all come to the read, so only what the loop itself does counts
		h = newHistory(s, nil, l.turn(), lanes)
		h.finish(&unknown)
		h.solve()
		lanes &= h.alive
	}
	polled, found := s.polledAt(&l.read, &h.moments[0], lanes)
	return polled, found && w.Program.spend(0)
}

func (s *stop) polledAt(in *sass.Instruction, m *moment, lanes Lanes) (polled crash.Polled, found bool) {
	if _, fails := is(m.registers[in.Guard.Reg], in.Guard); lanes&^fails != 0 {
		lanes &^= fails
	}
	var first location
	for lane := range lanes.All() {
		at, known := s.locate(in.Address, func(r sass.Reg) (uint32, bool) { return m.registers[r].read(lane) })
		switch {
		case known && found:
			polled.OthersElsewhere = polled.OthersElsewhere || at != first
		case known:
			var data [16]byte
			first, found = at, true
			polled = crash.Polled{Space: targetSpaces[at.space], Address: at.address, Lane: lane}
			polled.HasValue = in.Bytes <= 8 && s.read(at, lane, data[:in.Bytes])
			polled.Value = binary.LittleEndian.Uint64(data[:])
		}
	}
	return polled, found
}
