package target

import (
	"errors"
	"fmt"
	"math/bits"
)

// AddressMask has a bit set for every bit that a process's addresses use. A
// debugger with only 64 bits for an address keeps the id of its address space,
// which is the space's DWARF number, in the others.
type AddressMask uint64

// The errors that [AddressMask.Pack] wraps.
var (
	ErrSpaceID     = errors.New("the address space id does not fit")
	ErrAddressBits = errors.New("the address does not fit")
)

// Pack tags address with an address space id, whose bits fill the unused bits
// from the lowest up. The id that would set them all is reserved for untagged,
// sign-extended addresses. An address is refused unless [AddressMask.Unpack]
// would give it back: its unused bits must all equal its highest used one.
func (m AddressMask) Pack(id, address uint64) (uint64, error) {
	free := ^uint64(m)
	if reserved := m.reservedID(); id >= reserved {
		return 0, fmt.Errorf("%w: mask %#x leaves %d bits, too few for id %d", ErrSpaceID, uint64(m), bits.OnesCount64(free), id)
	}
	if m.extend(address) != address {
		return 0, fmt.Errorf("%w: %#x is not the sign extension of its bits under mask %#x", ErrAddressBits, address, uint64(m))
	}
	tagged := address &^ free
	for ; id != 0; id, free = id>>1, free&(free-1) {
		tagged |= id & 1 << bits.TrailingZeros64(free)
	}
	return tagged, nil
}

// Unpack splits a tagged address. One with every unused bit set is an untagged,
// sign-extended address in space 0.
func (m AddressMask) Unpack(tagged uint64) (id, address uint64) {
	for n, free := 0, ^uint64(m); free != 0; n, free = n+1, free&(free-1) {
		id |= tagged >> bits.TrailingZeros64(free) & 1 << n
	}
	if id == m.reservedID() {
		return 0, tagged
	}
	return id, m.extend(tagged)
}

func (m AddressMask) reservedID() uint64 { return 1<<bits.OnesCount64(^uint64(m)) - 1 }

// extend fills the unused bits with copies of the highest used one.
func (m AddressMask) extend(address uint64) uint64 {
	if m != 0 && address>>(bits.Len64(uint64(m))-1)&1 != 0 {
		return address | ^uint64(m)
	}
	return address & uint64(m)
}
