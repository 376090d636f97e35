package elffile

import (
	"debug/elf"
	"encoding/binary"
	"math"
)

// Encoding is one of ELF's four forms.
type Encoding struct {
	Class elf.Class
	Order interface {
		binary.ByteOrder
		binary.AppendByteOrder
	}
}

// Is64 reports whether addresses have 8 bytes, not 4.
func (e Encoding) Is64() bool { return e.Class == elf.ELFCLASS64 }

func (e Encoding) byClass(elf32, elf64 uint64) uint64 {
	if e.Is64() {
		return elf64
	}
	return elf32
}

// WordSize returns the size of an address in bytes.
func (e Encoding) WordSize() uint64 { return e.byClass(4, 8) }

// MaxWord returns the highest address.
func (e Encoding) MaxWord() uint64 { return e.byClass(math.MaxUint32, math.MaxUint64) }

// HeaderSize returns the size of the file's header in bytes.
func (e Encoding) HeaderSize() uint64 { return e.byClass(52, 64) }

// SectionHeaderSize returns the size of an entry of the section table in bytes.
func (e Encoding) SectionHeaderSize() uint64 { return e.byClass(40, 64) }

// SegmentHeaderSize returns the size of a program header in bytes.
func (e Encoding) SegmentHeaderSize() uint64 { return e.byClass(32, 56) }

// Field reads an unsigned number that fills field: 1, 2, 4 or 8 bytes.
func (e Encoding) Field(field []byte) uint64 {
	switch len(field) {
	case 1:
		return uint64(field[0])
	case 2:
		return uint64(e.Order.Uint16(field))
	case 4:
		return uint64(e.Order.Uint32(field))
	}
	return e.Order.Uint64(field)
}

// SignedField is Field for a number in two's complement.
func (e Encoding) SignedField(field []byte) uint64 {
	return signExtend(e.Field(field), uint64(len(field)))
}

func signExtend(v, size uint64) uint64 {
	unused := 64 - 8*size
	return uint64(int64(v<<unused) >> unused)
}

// PutField fills field with the low bytes of v.
func (e Encoding) PutField(field []byte, v uint64) {
	switch len(field) {
	case 1:
		field[0] = byte(v)
	case 2:
		e.Order.PutUint16(field, uint16(v))
	case 4:
		e.Order.PutUint32(field, uint32(v))
	case 8:
		e.Order.PutUint64(field, v)
	}
}

// A coder walks the fields of fixed-size records, reading or writing them, so
// that each record's layout is written down once. Whoever makes one sees to
// it that buf holds whole records.
type coder struct {
	Encoding
	buf     []byte
	writing bool
}

func (e Encoding) reader(buf []byte) *coder { return &coder{e, buf, false} }

// writer returns a coder that fills a new table of count records of size bytes.
func (e Encoding) writer(count int, size uint64) (c *coder, table []byte) {
	table = make([]byte, uint64(count)*size)
	return &coder{e, table, true}, table
}

type number interface {
	~uint8 | ~uint16 | ~uint32 | ~uint64 | ~int
}

func field[T number](c *coder, size uint64, v *T) {
	if c.writing {
		c.PutField(c.buf[:size], uint64(*v))
	} else {
		*v = T(c.Field(c.buf[:size]))
	}
	c.buf = c.buf[size:]
}

func (c *coder) word(fields ...*uint64) {
	for _, v := range fields {
		field(c, c.WordSize(), v)
	}
}

// AlignUp rounds n up to a multiple of align, a power of two or zero.
func AlignUp(n, align uint64) uint64 {
	align = max(align, 1)
	return (n + align - 1) &^ (align - 1)
}

// Within reports whether size bytes at offset end by limit.
func Within(offset, size, limit uint64) bool { return offset <= limit && size <= limit-offset }
