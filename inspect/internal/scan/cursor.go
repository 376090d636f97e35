// Package scan finds the framing of DWARF sections: where each unit, entry,
// field and table lies.
//
// debug/dwarf decodes entries and line rows, but it trusts the counts in a
// file, hides where a field is, and reads no location lists, address ranges or
// call frames. Scanning first makes it safe to call and fills those gaps.
package scan

import (
	"bytes"
	"encoding/binary"
)

// Sections holds the relocated contents of the DWARF sections. A missing one is nil.
type Sections struct {
	Info, Abbrev, Line              []byte
	Str, LineStr, StrOffsets, Addr  []byte
	Ranges, RngLists, Loc, LocLists []byte
	Aranges, Frame                  []byte
}

// Span is a field that may need a relocation.
type Span struct {
	Offset int // in its section
	Size   int
}

// cursor reads little-endian data. A read past the end yields zero, moves to
// the end and sets short, so that callers check once.
type cursor struct {
	data  []byte
	pos   int
	short bool
}

func cursorAt(data []byte, offset uint64) cursor {
	c := cursor{data: data}
	c.bytes(offset)
	return c
}

func (c *cursor) left() int { return len(c.data) - c.pos }

func (c *cursor) fail() { c.pos, c.short = len(c.data), true }

func (c *cursor) bytes(n uint64) []byte {
	if n > uint64(c.left()) {
		c.fail()
		return nil
	}
	start := c.pos
	c.pos += int(n)
	return c.data[start:c.pos:c.pos]
}

func (c *cursor) u8() uint8 {
	if c.pos >= len(c.data) {
		c.fail()
		return 0
	}
	c.pos++
	return c.data[c.pos-1]
}

// uint reads a number of up to 8 bytes.
func (c *cursor) uint(size int) uint64 {
	var padded [8]byte
	copy(padded[:], c.bytes(uint64(size)))
	return binary.LittleEndian.Uint64(padded[:])
}

// uleb reads a ULEB128, or skips an SLEB128. Padding is allowed.
func (c *cursor) uleb() uint64 {
	var v uint64
	for shift := uint(0); ; shift += 7 {
		b := c.u8()
		v |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return v
		}
	}
}

// cstring returns the bytes up to the next NUL, and passes it.
func (c *cursor) cstring() []byte {
	n := bytes.IndexByte(c.data[c.pos:], 0)
	if n < 0 {
		c.fail()
		return nil
	}
	return c.bytes(uint64(n) + 1)[:n]
}

// record reads an initial length and passes the bytes that it counts. It
// returns a cursor over them, with the same offsets, and the size of a section
// offset in them. The length is bad if c.short is then set.
func (c *cursor) record() (body cursor, offsetSize int) {
	const dwarf64 = 0xffffffff
	length, offsetSize := c.uint(4), 4
	if length == dwarf64 {
		length, offsetSize = c.uint(8), 8
	}
	start := c.pos
	c.bytes(length)
	return cursor{data: c.data[:c.pos], pos: start}, offsetSize
}

// StringAt returns the NUL-terminated string at an offset in a string section.
func StringAt(section []byte, offset uint64) (text []byte, ok bool) {
	c := cursorAt(section, offset)
	text = c.cstring()
	return text, !c.short
}

// slot reads element index of the array of size-byte numbers at base.
func slot(section []byte, base, index uint64, size int) (value uint64, ok bool) {
	if index > uint64(len(section)) {
		return 0, false
	}
	c := cursorAt(section, base)
	c.bytes(index * uint64(size))
	value = c.uint(size)
	return value, !c.short
}

func validAddressSize(n int) bool { return n == 4 || n == 8 }
