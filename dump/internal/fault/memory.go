package fault

import (
	"encoding/binary"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/isa/sass"
)

// maxStores is how many stores of a warp are told apart, back from the stop.
// Before those, any place may have changed.
const maxStores = 1024

// access is something on a path that has to do with memory.
type access struct {
	// in is nil where only the spaces that may change are known.
	in             *sass.Instruction
	stores, admits spaces
	registers      map[sass.Reg]*value // those that it reads
	data           []*value            // that it loads or stores, if memory can tell that
}

func (h *history) noteAccess(in *sass.Instruction, results []*value, faulted bool) {
	var e effects
	e.include(in)
	a := access{stores: e.stores, admits: e.admits}
	indexed := in.Op == sass.LoadConstant && in.Formulas() == nil
	if in.Op != sass.Load && in.Op != sass.Store && in.Op != sass.Atomic && !indexed {
		if a.stores|a.admits != 0 {
			h.accesses = append(h.accesses, a)
		}
		return
	}
	a.in, a.registers = in, map[sass.Reg]*value{}
	for _, r := range append(addressRegisters(in.Address), in.Guard.Reg, in.Conditions[0].Reg, in.Sources[1].Reg) {
		a.registers[r] = h.register(r)
	}
	switch {
	case faulted || in.Op == sass.Atomic || in.Has(sass.Volatile) || in.Name == "LDSM":
	case in.Op != sass.Store:
		a.data = results
	case in.Address.Space == sass.Local:
		for i := range int(in.Bytes) / wordBytes {
			a.data = append(a.data, h.register(in.Sources[0].Reg.Plus(i)))
		}
	}
	// A load's results need its address, though no equation says so.
	for _, v := range results {
		if a.data != nil {
			v.from = &equation{Formula: new(sass.Formula)}
			for _, r := range append(addressRegisters(in.Address), in.Sources[1].Reg) {
				v.from.inputs = append(v.from.inputs, a.registers[r])
			}
		}
	}
	h.accesses = append(h.accesses, a)
}

// lanes returns those that are known to make the access, and those that are known not to.
func (a *access) lanes() (do, doNot Lanes) {
	guardHolds, guardFails := is(a.registers[a.in.Guard.Reg], a.in.Guard)
	holds, fails := is(a.registers[a.in.Conditions[0].Reg], a.in.Conditions[0])
	return guardHolds & holds, guardFails | fails
}

func (v *value) read(lane int) (uint32, bool) {
	if v == nil || !v.known.Has(lane) {
		return 0, false
	}
	return v.words[lane], true
}

func (a *access) locate(s *stop, lane int) (location, bool) {
	return s.locate(a.in.Address, func(r sass.Reg) (uint32, bool) { return a.registers[r].read(lane) })
}

// changes are the places in memory that may have changed since some time.
type changes struct {
	anywhere spaces // of global and shared memory
	admitted spaces
	local    Lanes // those whose local memory may have changed anywhere
	stored   []store
}

type store struct {
	location
	bytes, lane int
}

func (c *changes) addAnywhere(in spaces, lanes Lanes) {
	c.anywhere |= in &^ (1 << sass.Local)
	if in&(1<<sass.Local) != 0 {
		c.local |= lanes
	}
}

// add goes back over an access that some lanes made.
func (c *changes) add(s *stop, a *access, lanes Lanes) {
	c.admitted |= a.admits
	if a.stores == 0 {
		return
	}
	if a.in == nil || len(c.stored) >= maxStores {
		c.addAnywhere(a.stores, lanes)
		return
	}
	_, doNot := a.lanes()
	for lane := range (lanes &^ doNot).All() {
		if at, known := a.locate(s, lane); known {
			c.stored = append(c.stored, store{at, int(a.in.Bytes), lane})
		} else {
			c.addAnywhere(a.stores, 1<<lane)
		}
	}
}

// reach reports whether the changes may reach some bytes that a lane reads.
func (c *changes) reach(at location, bytes, lane int) bool {
	if (c.anywhere|c.admitted)&spacesOf(at.space) != 0 || at.space == sass.Local && c.local.Has(lane) {
		return true
	}
	return slices.ContainsFunc(c.stored, func(s store) bool {
		overlaps := s.address-at.address < uint64(bytes) || at.address-s.address < uint64(s.bytes)
		return overlaps && s.space == at.space && (at.space != sass.Local || s.lane == lane)
	})
}

// readMemory takes values from the dump's memory, where nothing can have changed
// them since they were loaded or stored, and solves the equations again.
//
// That is certain for constants and local memory. If shared is set it also reads
// memory that other threads can write to. That takes the program to have no data
// race, and so stops at a barrier or a fence.
func (h *history) readMemory(shared bool) {
	const mostRounds = 8 // each follows one more pointer
	for range mostRounds {
		h.changed = false
		var since changes
		for i := len(h.accesses) - 1; i >= 0; i-- {
			if a := &h.accesses[i]; a.data != nil {
				h.readAgain(a, &since, shared)
			}
			since.add(h.stop, &h.accesses[i], h.alive)
		}
		if !h.changed {
			return
		}
		h.solve()
	}
}

func (h *history) readAgain(a *access, since *changes, shared bool) {
	lanes, _ := a.lanes()
	var lacking Lanes
	for _, v := range a.data {
		lacking |= ^v.known
	}
	var buffer [16]byte
	for lane := range (lanes & lacking & h.alive).All() {
		clear(buffer[:])
		data := buffer[:a.in.Bytes]
		if !h.fetch(a, lane, since, shared, data) {
			continue
		}
		for i, v := range a.data {
			word := binary.LittleEndian.Uint32(buffer[wordBytes*i:])
			if a.in.Has(sass.Signed) {
				spare := 32 - 8*len(data)
				word = uint32(int32(word<<spare) >> spare)
			}
			h.set(v, lane, word)
		}
	}
}

func (h *history) fetch(a *access, lane int, since *changes, shared bool, into []byte) bool {
	if from := a.in.Sources[0]; a.in.Op == sass.LoadConstant {
		index, known := a.registers[a.in.Sources[1].Reg].read(lane)
		offset := uint64(index + uint32(from.Value))
		return known && offset%uint64(len(into)) == 0 && h.stop.readConstant(int(from.Bank), offset, into)
	}
	at, known := a.locate(h.stop, lane)
	switch {
	case !known || at.address%uint64(len(into)) != 0:
		return false
	case at.space != sass.Local && !shared:
		return false
	case !a.in.Has(sass.ReadOnly) && since.reach(at, len(into), lane):
		return false
	}
	return h.stop.read(at, lane, into)
}
