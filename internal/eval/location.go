package eval

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"sort"

	"github.com/dwarfgen/dwarfgen/internal/limit"
)

// ErrOptimisedOut is the error for reading bits that the compiler kept nowhere.
var ErrOptimisedOut = errors.New("optimised out")

// maxBits bounds sizes and offsets, so that sums of two cannot wrap.
const maxBits = math.MaxUint64 / 4

type storage uint8

const (
	nowhere storage = iota
	inMemory
	inRegister
	implicit
	composite
)

// Location is where a value starts. The zero Location is nowhere.
type Location struct {
	storage  storage
	number   uint64 // of the register, or of the address space
	hasSpace bool   // the expression named the address space
	byte     uint64 // the address, or the offset into the storage
	bit      uint8  // 0 to 7
	data     []byte
	parts    []part
	depth    int // of composites within composites
}

// part is bits [start, end) of a composite.
type part struct {
	Location
	start, end uint64
}

// Implicit returns the location of a value that is known and stored nowhere.
func Implicit(data []byte) Location { return Location{storage: implicit, data: data} }

// Number returns the location of a known 64-bit number.
func Number(n uint64) Location { return Implicit(binary.LittleEndian.AppendUint64(nil, n)) }

// InRegister returns the location of a register's first byte.
func InRegister(number uint64) Location { return Location{storage: inRegister, number: number} }

func atAddress(address uint64) Location { return Location{storage: inMemory, byte: address} }

// InSpace returns the location of an address in the space with a DWARF number.
func InSpace(space, address uint64) Location {
	return Location{storage: inMemory, number: space, hasSpace: true, byte: address}
}

// Address returns the address of a location in memory, and false for any other.
func (l Location) Address() (uint64, bool) { return l.byte, l.storage == inMemory }

// Space returns the DWARF number of a memory location's address space.
func (l Location) Space() uint64 { return l.number }

// Within places a memory location in an address space, unless it names its own.
func (l Location) Within(space uint64) Location {
	switch {
	case l.storage == inMemory && !l.hasSpace:
		l.number, l.hasSpace = space, true
	case l.storage == composite:
		parts := make([]part, len(l.parts))
		for i, p := range l.parts {
			if p.storage == inMemory {
				p.Location = p.Within(space)
			}
			parts[i] = p
		}
		l.parts = parts
	}
	return l
}

// Plus moves the location by a number of bytes, which may be negative.
func (l Location) Plus(bytes int64) Location {
	l.byte += uint64(bytes)
	return l
}

// PlusBits moves the location by a number of bits, which may be negative.
func (l Location) PlusBits(bits int64) Location {
	low := l.bit + uint8(bits&7)
	l.bit = low & 7
	return l.Plus(bits>>3 + int64(low>>3))
}

func (l Location) size() uint64 {
	if len(l.parts) == 0 {
		return 0
	}
	return l.parts[len(l.parts)-1].end
}

// add extends a composite by the first bits of piece.
func (l *Location) add(piece Location, bits uint64) error {
	start := l.size()
	if bits > maxBits-start {
		return errors.New("the pieces add up to an impossible size")
	}
	if piece.depth >= MaxNesting {
		return fmt.Errorf("%w: pieces nest more than %d deep", limit.Err, MaxNesting)
	}
	l.storage, l.depth = composite, max(l.depth, piece.depth+1)
	if bits > 0 {
		l.parts = append(l.parts, part{piece, start, start + bits})
	}
	return nil
}

// Read returns the first bits at l, lowest first, padded with zeros to whole bytes.
func (m *Machine) Read(l Location, bits int) ([]byte, error) {
	if err := m.Budget.Spend(1 + bits/64); err != nil {
		return nil, err
	}
	data := make([]byte, (bits+7)/8)
	return data, m.read(l, data, 0, bits)
}

// read fills bits [at, at+bits) of into, which are zero.
func (m *Machine) read(l Location, into []byte, at, bits int) error {
	if l.storage == composite {
		return m.readParts(l, into, at, bits)
	}
	raw := make([]byte, (int(l.bit)+bits+7)/8)
	var err error
	switch l.storage {
	case inMemory:
		err = m.Host.Memory(l.number, l.byte, raw)
	case inRegister:
		err = m.Host.Register(l.number, l.byte, raw)
	case implicit:
		if l.byte > uint64(len(l.data)) || copy(raw, l.data[l.byte:]) < len(raw) {
			err = fmt.Errorf("the expression gives only %d bytes", len(l.data))
		}
	default:
		err = ErrOptimisedOut
	}
	if err == nil {
		copyBits(into, at, raw, int(l.bit), bits)
	}
	return err
}

func (m *Machine) readParts(l Location, into []byte, at, bits int) error {
	if l.byte > maxBits/8 {
		return errors.New("the offset lies outside the pieces")
	}
	from := l.byte*8 + uint64(l.bit)
	i := sort.Search(len(l.parts), func(i int) bool { return l.parts[i].end > from })
	for ; bits > 0; i++ {
		if i == len(l.parts) {
			return ErrOptimisedOut // compilers leave off undefined pieces at the end
		}
		p := l.parts[i]
		n := int(min(uint64(bits), p.end-from))
		if err := m.Budget.Spend(1); err != nil {
			return err
		}
		if err := m.read(p.PlusBits(int64(from-p.start)), into, at, n); err != nil {
			return err
		}
		from, at, bits = p.end, at+n, bits-n
	}
	return nil
}

func copyBits(to []byte, toBit int, from []byte, fromBit, n int) {
	if toBit%8 == 0 && fromBit == 0 {
		whole := 8 * copy(to[toBit/8:], from[:n/8])
		toBit, fromBit, n = toBit+whole, whole, n-whole
	}
	for ; n > 0; toBit, fromBit, n = toBit+1, fromBit+1, n-1 {
		to[toBit/8] |= from[fromBit/8] >> (fromBit % 8) & 1 << (toBit % 8)
	}
}
