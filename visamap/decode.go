package visamap

import (
	"errors"
	"fmt"
	"math"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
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
		d := decoder{Cursor: cursor.New(data), revision: revision}
		s := d.stream()
		if !d.Failed() {
			return s, nil
		}
		if furthest == nil || d.Pos() > furthest.Offset {
			furthest = d.failure()
		}
	}
	return nil, furthest
}

type decoder struct {
	cursor.Cursor
	revision Revision
	start    Offset // of the current object
}

func (d *decoder) failf(format string, args ...any) { d.Fail(fmt.Errorf(format, args...)) }

// failure says where and why decoding stopped.
func (d *decoder) failure() *DecodeError {
	if errors.Is(d.Err(), cursor.ErrShort) {
		return &DecodeError{d.Pos(), "cut short: " + d.Err().Error()}
	}
	return &DecodeError{d.Pos(), d.Err().Error()}
}

func (d *decoder) count() uint32  { return uint32(d.U16()) }
func (d *decoder) string() string { return string(d.Bytes(uint64(d.U16()))) }

// inKernel turns an offset within the current object into one within the kernel.
func (d *decoder) inKernel(offset uint32) Offset {
	if uint64(d.start)+uint64(offset) > math.MaxUint32 {
		d.failf("offset %#x in an object at %#x overflows 32 bits", offset, d.start)
	}
	return d.start + Offset(offset)
}

// list reads n records of at least minSize bytes each.
func list[T any](d *decoder, n uint32, minSize int, read func() T) []T {
	if left := d.Left(); uint64(n)*uint64(minSize) > uint64(left) {
		d.failf("cut short: %d records cannot fit in the %d bytes left", n, left)
	}
	if d.Failed() || n == 0 {
		return nil
	}
	records := make([]T, 0, n)
	for len(records) < int(n) && !d.Failed() {
		records = append(records, read())
	}
	return records
}

func (d *decoder) stream() *Stream {
	start := d.Cursor
	if got := d.U32(); got != magic && !d.Failed() {
		d.Cursor = start
		d.failf("starts with %#08x, not the magic number %#08x", got, uint32(magic))
	}
	s := &Stream{Revision: d.revision, Objects: list(d, d.count(), 29, d.object)}
	if d.Left() > 0 {
		d.failf("%d bytes follow the last object", d.Left())
	}
	return s
}

func (d *decoder) object() Object {
	o := Object{Name: d.string(), Start: Offset(d.U32())}
	d.start = o.Start
	o.ByteOffsets = list(d, d.U32(), 8, d.entry)
	o.Entries = list(d, d.U32(), 8, d.entry)
	o.Variables = list(d, d.U32(), 4, d.variable)
	o.Subroutines = list(d, d.count(), 12, d.subroutine)
	o.Frame = d.frame()
	return o
}

func (d *decoder) entry() Entry { return Entry{Index: Index(d.U32()), Offset: d.inKernel(d.U32())} }

func (d *decoder) variable() Variable {
	return Variable{Name: d.string(), Live: list(d, d.count(), 6, d.indexInterval)}
}

func (d *decoder) subroutine() Subroutine {
	s := Subroutine{Name: d.string()}
	first, last := Index(d.U32()), Index(d.U32())
	s.Indexes = Span{first, min(last, Unmapped-1) + 1}
	s.ReturnAddress = list(d, d.count(), 6, d.indexInterval)
	return s
}

func (d *decoder) indexInterval() IndexInterval {
	return IndexInterval{First: Index(d.U16()), Last: Index(d.U16()), Virtual: Storage(d.U8()), Place: d.place(Storage(d.U8()))}
}

func (d *decoder) offsetInterval() OffsetInterval {
	code := Range{d.inKernel(d.U32()), d.inKernel(d.U32())}
	return OffsetInterval{Code: code, Virtual: Storage(d.U8()), Place: d.place(Storage(d.U8()))}
}

func (d *decoder) place(s Storage) Place {
	p := Place{Storage: s}
	switch s {
	case AddressRegister, FlagRegister, GeneralRegister:
		p.Register, p.SubRegister = d.U16(), d.U16()
	case Memory:
		word := d.U32()
		p.Offset, p.Absolute = int32(word<<1)>>1, word>>31 != 0
	}
	return p
}

func (d *decoder) frame() Frame {
	optional := func() []OffsetInterval {
		if d.U8() == 0 {
			return nil
		}
		return list(d, d.count(), 10, d.offsetInterval)
	}
	f := Frame{Size: d.U16(), FramePointer: optional(), CallerFramePointer: optional(), ReturnAddress: optional()}
	if d.revision >= RevisionC {
		if slot, from := d.U16(), d.U16(); slot != math.MaxUint16 {
			f.HasChannelMask, f.ChannelMaskSlot, f.ChannelMaskFrom = true, slot, d.inKernel(uint32(from))
		}
	}
	f.CalleeSaves = list(d, d.count(), 6, d.save)
	callerCount := d.U32
	if d.revision == RevisionA {
		callerCount = d.count
	}
	f.CallerSaves = list(d, callerCount(), 6, d.save)
	return f
}

func (d *decoder) save() Save {
	return Save{Offset: d.inKernel(d.U32()), Registers: list(d, d.count(), 9, d.savedRegister)}
}

func (d *decoder) savedRegister() SavedRegister {
	r := SavedRegister{Start: d.U16(), Size: d.U16()}
	storage := Memory
	if d.U8() != 0 {
		storage = GeneralRegister
	}
	r.Place = d.place(storage)
	return r
}
