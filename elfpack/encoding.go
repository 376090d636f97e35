package elfpack

import (
	"debug/elf"
	"encoding/binary"
	"math"
)

// encoding is one of ELF's four forms.
type encoding struct {
	class elf.Class
	order interface {
		binary.ByteOrder
		binary.AppendByteOrder
	}
}

func (e encoding) is64() bool { return e.class == elf.ELFCLASS64 }

func (e encoding) byClass(elf32, elf64 uint64) uint64 {
	if e.is64() {
		return elf64
	}
	return elf32
}

func (e encoding) wordSize() uint64          { return e.byClass(4, 8) }
func (e encoding) maxWord() uint64           { return e.byClass(math.MaxUint32, math.MaxUint64) }
func (e encoding) headerSize() uint64        { return e.byClass(52, 64) }
func (e encoding) sectionHeaderSize() uint64 { return e.byClass(40, 64) }
func (e encoding) segmentHeaderSize() uint64 { return e.byClass(32, 56) }
func (e encoding) symbolSize() uint64        { return e.byClass(elf.Sym32Size, elf.Sym64Size) }

// getField reads an unsigned number that fills field: 1, 2, 4 or 8 bytes.
func (e encoding) getField(field []byte) uint64 {
	switch len(field) {
	case 1:
		return uint64(field[0])
	case 2:
		return uint64(e.order.Uint16(field))
	case 4:
		return uint64(e.order.Uint32(field))
	}
	return e.order.Uint64(field)
}

// putField fills field with the low bytes of v.
func (e encoding) putField(field []byte, v uint64) {
	switch len(field) {
	case 1:
		field[0] = byte(v)
	case 2:
		e.order.PutUint16(field, uint16(v))
	case 4:
		e.order.PutUint32(field, uint32(v))
	case 8:
		e.order.PutUint64(field, v)
	}
}

// A coder walks the fields of fixed-size records, reading or writing them, so
// that each record's layout is written down once. Whoever makes one sees to
// it that buf holds whole records.
type coder struct {
	encoding
	buf     []byte
	writing bool
}

func (e encoding) reader(buf []byte) *coder { return &coder{e, buf, false} }
func (e encoding) writer(buf []byte) *coder { return &coder{e, buf, true} }

type number interface {
	~uint8 | ~uint16 | ~uint32 | ~uint64 | ~int
}

func field[T number](c *coder, size uint64, v *T) {
	if c.writing {
		c.putField(c.buf[:size], uint64(*v))
	} else {
		*v = T(c.getField(c.buf[:size]))
	}
	c.buf = c.buf[size:]
}

func (c *coder) word(fields ...*uint64) {
	for _, v := range fields {
		field(c, c.wordSize(), v)
	}
}

type header struct {
	ident                     [elf.EI_NIDENT]byte
	typ                       elf.Type
	machine                   elf.Machine
	version, flags            uint32
	entry                     uint64
	segmentsAt, sectionsAt    uint64
	size                      uint16
	segmentSize, segmentCount uint16
	sectionSize, sectionCount uint16
	namesIndex                uint16
}

// manySegments in e_phnum says that section 0 holds the count.
const manySegments = 0xffff

func (h *header) code(c *coder) {
	for i := range h.ident {
		field(c, 1, &h.ident[i])
	}
	field(c, 2, &h.typ)
	field(c, 2, &h.machine)
	field(c, 4, &h.version)
	c.word(&h.entry, &h.segmentsAt, &h.sectionsAt)
	field(c, 4, &h.flags)
	for _, v := range []*uint16{&h.size, &h.segmentSize, &h.segmentCount, &h.sectionSize, &h.sectionCount, &h.namesIndex} {
		field(c, 2, v)
	}
}

type sectionHeader struct {
	nameOffset                uint32
	typ                       elf.SectionType
	flags, addr, offset, size uint64
	link, info                uint32
	align, entrySize          uint64
}

func (h *sectionHeader) code(c *coder) {
	field(c, 4, &h.nameOffset)
	field(c, 4, &h.typ)
	c.word(&h.flags, &h.addr, &h.offset, &h.size)
	field(c, 4, &h.link)
	field(c, 4, &h.info)
	c.word(&h.align, &h.entrySize)
}

func codeSegment(c *coder, p *elf.ProgHeader) {
	field(c, 4, &p.Type)
	if c.is64() {
		field(c, 4, &p.Flags)
	}
	c.word(&p.Off, &p.Vaddr, &p.Paddr, &p.Filesz, &p.Memsz)
	if !c.is64() {
		field(c, 4, &p.Flags)
	}
	c.word(&p.Align)
}

// alignUp rounds n up to a multiple of align, a power of two or zero.
func alignUp(n, align uint64) uint64 {
	align = max(align, 1)
	return (n + align - 1) &^ (align - 1)
}

// alignmentOf returns the largest power of two, up to limit, that divides n.
func alignmentOf(n, limit uint64) uint64 {
	n |= max(limit, 1)
	return n & -n
}

// within reports whether size bytes at offset end by limit.
func within(offset, size, limit uint64) bool { return offset <= limit && size <= limit-offset }
