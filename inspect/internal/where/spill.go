package where

import (
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/arch"
)

// intelSpillBase is the register that Intel's spills count from. Nothing else lies there.
const intelSpillBase = "scrbase"

// Storage is the kind of place that holds a value.
type Storage uint8

// The kinds of storage. DWARF has no word for a spill, so where a target keeps spills
// with other data, only a value that is in registers elsewhere is known to be one.
const (
	OtherStorage Storage = iota
	Registers
	// MaybeSpill is a lane's private memory, or one lane of a vector register.
	MaybeSpill
	Spill
)

// Storage says what holds all of the value.
func (m *Meaning) Storage() Storage {
	first, last := m.lanes[0], m.lanes[len(m.lanes)-1]
	if len(first.pieces) == 0 || len(first.pieces) != len(last.pieces) {
		return OtherStorage
	}
	if slices.Contains(m.registerNames(), intelSpillBase) {
		return Spill
	}
	storage := first.storageOf(first.pieces[0], last.pieces[0])
	for i, piece := range first.pieces {
		if first.storageOf(piece, last.pieces[i]) != storage {
			return OtherStorage
		}
	}
	return storage
}

func (c *Context) storageOf(it, last item) Storage {
	space := c.AddressClass
	if it.hasSpace {
		space = it.space
	}
	info := c.Spec.SpaceOfNumber(space)
	switch {
	case c.isOneLane(it, last):
		return MaybeSpill
	case it.isRegister():
		return Registers
	case it.kind == nowhere || it.kind == computed || it.kind == composite || space == 0 || info == nil:
		return OtherStorage
	case info.Space == arch.SpacePrivate || info.Space == arch.SpacePrivateWave:
		return MaybeSpill
	}
	return OtherStorage
}
