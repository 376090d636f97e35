// Package cursor reads little-endian binary data that may be damaged.
package cursor

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
)

// The failures that a cursor finds by itself.
var (
	ErrShort    = errors.New("a field runs past the end")
	ErrOverflow = errors.New("a LEB128 number does not fit in 64 bits")
)

// Cursor is a position in some bytes. It keeps its first failure, and from then
// on stays where it is, has nothing left and reads zeros, so callers check once.
// A copy moves on its own.
type Cursor struct {
	data []byte
	pos  int
	err  error
}

// New returns a cursor at the start of data.
func New(data []byte) Cursor { return Cursor{data: data} }

// At returns a cursor at an offset in data. It has failed if that lies past the end.
func At(data []byte, offset uint64) Cursor {
	c := New(data)
	c.Bytes(offset)
	return c
}

// Pos returns the offset of the next byte, or of the read that failed.
func (c *Cursor) Pos() int { return c.pos }

// Left returns how many bytes have not been read.
func (c *Cursor) Left() int { return len(c.data) - c.pos }

// Err returns the first failure, or nil.
func (c *Cursor) Err() error { return c.err }

// Failed reports whether there has been a failure.
func (c *Cursor) Failed() bool { return c.err != nil }

// Fail stops the cursor with err, unless it has failed already.
func (c *Cursor) Fail(err error) {
	if c.err == nil {
		c.data, c.err = c.data[:c.pos], err
	}
}

// Bytes reads n bytes. They share memory with the data.
func (c *Cursor) Bytes(n uint64) []byte {
	if n > uint64(c.Left()) {
		c.Fail(ErrShort)
		return nil
	}
	start := c.pos
	c.pos += int(n)
	return c.data[start:c.pos:c.pos]
}

// Peek returns the bytes that are left, and does not pass them.
func (c *Cursor) Peek() []byte { return c.data[c.pos:] }

// Rest reads all the bytes that are left.
func (c *Cursor) Rest() []byte { return c.Bytes(uint64(c.Left())) }

// Sub passes n bytes and returns a cursor over them, whose offsets are those of c.
// If there are fewer, both have failed.
func (c *Cursor) Sub(n uint64) Cursor {
	start := c.pos
	c.Bytes(n)
	return Cursor{data: c.data[:c.pos], pos: start, err: c.err}
}

// U8 reads a byte.
func (c *Cursor) U8() uint8 {
	if c.pos >= len(c.data) {
		c.Fail(ErrShort)
		return 0
	}
	c.pos++
	return c.data[c.pos-1]
}

// U16 reads a number of 2 bytes.
func (c *Cursor) U16() uint16 { return uint16(c.Uint(2)) }

// U32 reads a number of 4 bytes.
func (c *Cursor) U32() uint32 { return uint32(c.Uint(4)) }

// U64 reads a number of 8 bytes.
func (c *Cursor) U64() uint64 { return c.Uint(8) }

// Uint reads a number of size bytes, at most 8.
func (c *Cursor) Uint(size int) uint64 { return Uint(c.Bytes(uint64(size))) }

// Uint returns the first 8 bytes of b, or all if it has fewer, as a number.
func Uint(b []byte) uint64 {
	switch len(b) { // copy would be a call
	case 4:
		return uint64(binary.LittleEndian.Uint32(b))
	case 8:
		return binary.LittleEndian.Uint64(b)
	}
	var word [8]byte
	copy(word[:], b)
	return binary.LittleEndian.Uint64(word[:])
}

// CString reads the bytes before the next NUL, and passes the NUL.
func (c *Cursor) CString() []byte {
	n := bytes.IndexByte(c.data[c.pos:], 0)
	if n < 0 {
		c.Fail(ErrShort)
		return nil
	}
	return c.Bytes(uint64(n) + 1)[:n]
}

// ULEB reads an unsigned LEB128 number.
func (c *Cursor) ULEB() uint64 {
	if c.pos < len(c.data) && c.data[c.pos] < 0x80 {
		c.pos++
		return uint64(c.data[c.pos-1])
	}
	v, _ := c.leb(false)
	return v
}

// SLEB reads a signed LEB128 number.
func (c *Cursor) SLEB() int64 {
	if c.pos < len(c.data) && c.data[c.pos] < 0x80 {
		c.pos++
		return int64(int8(c.data[c.pos-1]<<1) >> 1)
	}
	v, bits := c.leb(true)
	unused := max(64-bits, 0)
	return int64(v) << unused >> unused
}

// SkipLEB passes a LEB128 number of either sign and any size.
func (c *Cursor) SkipLEB() {
	for c.U8() >= 0x80 {
		continue
	}
}

// leb returns a number and how many bits spelled it. It allows padding past
// 64 bits, which assemblers write, but no lost bits.
func (c *Cursor) leb(signed bool) (v uint64, bits int) {
	for {
		b := c.U8()
		group := uint64(b & 0x7f)
		v |= group << bits
		if kept := max(64-bits, 0); kept < 7 {
			var padding uint64
			if signed && int64(v) < 0 {
				padding = 0x7f
			}
			if group>>kept != padding>>kept {
				c.Fail(ErrOverflow)
			}
		}
		if c.err != nil {
			return 0, 0
		}
		bits = min(bits+7, 70)
		if b < 0x80 {
			return v, bits
		}
	}
}

// Record reads DWARF's initial length, and returns [Cursor.Sub] of the bytes that
// it counts. offsetSize is the size of a section offset in them: 4, or 8 in the
// 64-bit format.
func (c *Cursor) Record() (body Cursor, offsetSize int) {
	if length := c.Uint(4); length != math.MaxUint32 {
		return c.Sub(length), 4
	}
	return c.Sub(c.U64()), 8
}
