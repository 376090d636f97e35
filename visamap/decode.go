package visamap

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

const magic = 0xdeadd010

// DecodeError says where a debug stream stops making sense.
type DecodeError struct {
	Offset int // in bytes from the stream's start
	Reason string
}

// ErrMalformed is wrapped by every [*DecodeError].
var ErrMalformed = errors.New("malformed vISA debug stream")

// Unwrap returns [ErrMalformed].
func (e *DecodeError) Unwrap() error { return ErrMalformed }

func (e *DecodeError) Error() string {
	return fmt.Sprintf("vISA debug stream: byte %#x: %s", e.Offset, e.Reason)
}

// Decode reads a whole debug stream. Nothing in one names its revision, so it
// takes the one that ends exactly where data does. A failure is the
// [*DecodeError] of the revision that got furthest.
func Decode(data []byte) (*Stream, error) {
	var furthest *DecodeError
	for revision := RevisionA; revision <= RevisionC; revision++ {
		d := decoder{data: data, revision: revision}
		s := d.stream()
		if d.err == nil {
			return s, nil
		}
		if furthest == nil || d.err.Offset > furthest.Offset {
			furthest = d.err
		}
	}
	return nil, furthest
}

// decoder keeps its first error and reads zeros from then on.
type decoder struct {
	data     []byte
	at       int
	revision Revision
	start    Offset // of the current object
	err      *DecodeError
}

func (d *decoder) failf(format string, args ...any) {
	if d.err == nil {
		d.err = &DecodeError{d.at, fmt.Sprintf(format, args...)}
	}
}

func (d *decoder) take(n int) []byte {
	if left := len(d.data) - d.at; n > left {
		d.failf("cut short: %d bytes needed, %d left", n, left)
	}
	if d.err != nil {
		return make([]byte, min(n, 4))
	}
	d.at += n
	return d.data[d.at-n : d.at]
}

func (d *decoder) u8() uint8      { return d.take(1)[0] }
func (d *decoder) u16() uint16    { return binary.LittleEndian.Uint16(d.take(2)) }
func (d *decoder) u32() uint32    { return binary.LittleEndian.Uint32(d.take(4)) }
func (d *decoder) count() uint32  { return uint32(d.u16()) }
func (d *decoder) string() string { return string(d.take(int(d.u16()))) }

// inKernel turns an offset within the current object into one within the kernel.
func (d *decoder) inKernel(offset uint32) Offset {
	if uint64(d.start)+uint64(offset) > math.MaxUint32 {
		d.failf("offset %#x in an object at %#x overflows 32 bits", offset, d.start)
	}
	return d.start + Offset(offset)
}

// list reads n records of at least minSize bytes each.
func list[T any](d *decoder, n uint32, minSize int, read func() T) []T {
	if left := len(d.data) - d.at; uint64(n)*uint64(minSize) > uint64(left) {
		d.failf("cut short: %d records cannot fit in the %d bytes left", n, left)
	}
	if d.err != nil || n == 0 {
		return nil
	}
	records := make([]T, 0, n)
	for len(records) < int(n) && d.err == nil {
		records = append(records, read())
	}
	return records
}

func (d *decoder) stream() *Stream {
	if got := d.u32(); got != magic && d.err == nil {
		d.at = 0
		d.failf("starts with %#08x, not the magic number %#08x", got, uint32(magic))
	}
	s := &Stream{Revision: d.revision, Objects: list(d, d.count(), 29, d.object)}
	if d.at < len(d.data) {
		d.failf("%d bytes follow the last object", len(d.data)-d.at)
	}
	return s
}

func (d *decoder) object() Object {
	o := Object{Name: d.string(), Start: Offset(d.u32())}
	d.start = o.Start
	o.ByteOffsets = list(d, d.u32(), 8, d.entry)
	o.Entries = list(d, d.u32(), 8, d.entry)
	o.Variables = list(d, d.u32(), 4, d.variable)
	o.Subroutines = list(d, d.count(), 12, d.subroutine)
	o.Frame = d.frame()
	return o
}

func (d *decoder) entry() Entry { return Entry{Index: Index(d.u32()), Offset: d.inKernel(d.u32())} }

func (d *decoder) variable() Variable {
	return Variable{Name: d.string(), Live: list(d, d.count(), 6, d.indexInterval)}
}

func (d *decoder) subroutine() Subroutine {
	s := Subroutine{Name: d.string()}
	first, last := Index(d.u32()), Index(d.u32())
	s.Indexes = Span{first, min(last, Unmapped-1) + 1}
	s.ReturnAddress = list(d, d.count(), 6, d.indexInterval)
	return s
}

func (d *decoder) indexInterval() IndexInterval {
	return IndexInterval{First: Index(d.u16()), Last: Index(d.u16()), Virtual: Storage(d.u8()), Place: d.place(Storage(d.u8()))}
}

func (d *decoder) offsetInterval() OffsetInterval {
	code := Range{d.inKernel(d.u32()), d.inKernel(d.u32())}
	return OffsetInterval{Code: code, Virtual: Storage(d.u8()), Place: d.place(Storage(d.u8()))}
}

func (d *decoder) place(s Storage) Place {
	p := Place{Storage: s}
	switch s {
	case AddressRegister, FlagRegister, GeneralRegister:
		p.Register, p.SubRegister = d.u16(), d.u16()
	case Memory:
		word := d.u32()
		p.Offset, p.Absolute = int32(word<<1)>>1, word>>31 != 0
	}
	return p
}

func (d *decoder) frame() Frame {
	optional := func() []OffsetInterval {
		if d.u8() == 0 {
			return nil
		}
		return list(d, d.count(), 10, d.offsetInterval)
	}
	f := Frame{Size: d.u16(), FramePointer: optional(), CallerFramePointer: optional(), ReturnAddress: optional()}
	if d.revision >= RevisionC {
		if slot, from := d.u16(), d.u16(); slot != math.MaxUint16 {
			f.HasChannelMask, f.ChannelMaskSlot, f.ChannelMaskFrom = true, slot, d.inKernel(uint32(from))
		}
	}
	f.CalleeSaves = list(d, d.count(), 6, d.save)
	callerCount := d.u32
	if d.revision == RevisionA {
		callerCount = d.count
	}
	f.CallerSaves = list(d, callerCount(), 6, d.save)
	return f
}

func (d *decoder) save() Save {
	return Save{Offset: d.inKernel(d.u32()), Registers: list(d, d.count(), 9, d.savedRegister)}
}

func (d *decoder) savedRegister() SavedRegister {
	r := SavedRegister{Start: d.u16(), Size: d.u16()}
	storage := Memory
	if d.u8() != 0 {
		storage = GeneralRegister
	}
	r.Place = d.place(storage)
	return r
}
