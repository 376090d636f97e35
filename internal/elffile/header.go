package elffile

import (
	"debug/elf"
	"encoding/binary"
	"strings"
)

// Header is the file's header. Its counts are the raw ones, which extended
// numbering may replace.
type Header struct {
	Ident   [elf.EI_NIDENT]byte
	Type    elf.Type
	Machine elf.Machine
	Version uint32 // CUDA 12 keeps its own version here
	Flags   uint32
	Entry   uint64
	OwnSize uint16

	SegmentsAt, SectionsAt    uint64 // offsets of the two tables
	SegmentSize, SegmentCount uint16
	SectionSize, SectionCount uint16
	NamesIndex                uint16
}

// ManySegments in Header.SegmentCount says that section 0 holds the count.
const ManySegments = 0xffff

func (h *Header) code(c *coder) {
	for i := range h.Ident {
		field(c, 1, &h.Ident[i])
	}
	field(c, 2, &h.Type)
	field(c, 2, &h.Machine)
	field(c, 4, &h.Version)
	c.word(&h.Entry, &h.SegmentsAt, &h.SectionsAt)
	field(c, 4, &h.Flags)
	for _, v := range []*uint16{&h.OwnSize, &h.SegmentSize, &h.SegmentCount, &h.SectionSize, &h.SectionCount, &h.NamesIndex} {
		field(c, 2, v)
	}
}

// NewHeader returns the header of a relocatable file with no machine and no tables.
func (e Encoding) NewHeader() Header {
	h := Header{Type: elf.ET_REL, Version: uint32(elf.EV_CURRENT), OwnSize: uint16(e.HeaderSize())}
	data := elf.ELFDATA2LSB
	if e.Order == binary.BigEndian {
		data = elf.ELFDATA2MSB
	}
	copy(h.Ident[:], append([]byte(elf.ELFMAG), byte(e.Class), byte(data), byte(elf.EV_CURRENT)))
	return h
}

// EncodeHeader returns the bytes of a file's header.
func (e Encoding) EncodeHeader(h Header) []byte {
	c, data := e.writer(1, e.HeaderSize())
	h.code(c)
	return data
}

// Section is an entry of the section table, with its name.
type Section struct {
	Name               string
	NameOffset         uint32
	Type               elf.SectionType
	Flags              uint64
	Addr, Offset, Size uint64
	Link, Info         uint32
	Addralign, Entsize uint64

	vendorNoBits bool // Type is a vendor's own form of SHT_NOBITS
}

// Has reports whether the section has a flag.
func (s *Section) Has(flag elf.SectionFlag) bool { return s.Flags&uint64(flag) != 0 }

// KernelPrefix starts the name of a section that holds the code of one kernel or function.
const KernelPrefix = ".text."

// IsCode reports whether the section is meant for instructions. Some vendors leave out the flag.
func (s *Section) IsCode() bool {
	return s.Has(elf.SHF_EXECINSTR) || s.Name == ".text" || strings.HasPrefix(s.Name, KernelPrefix)
}

// IsNoBits reports whether the section takes memory but no room in the file.
func (s *Section) IsNoBits() bool { return s.Type == elf.SHT_NOBITS || s.vendorNoBits }

// FileSize returns how many bytes of the file the section takes.
func (s *Section) FileSize() uint64 {
	if s.IsNoBits() || s.Type == elf.SHT_NULL {
		return 0
	}
	return s.Size
}

func (s *Section) code(c *coder) {
	// A full GPU's dump has a million sections. Going field by field would take nearly half the time of explaining it.
	if le := binary.LittleEndian; !c.writing && c.Is64() && c.Order == le {
		b := (*[64]byte)(c.buf)
		s.NameOffset, s.Type, s.Flags = le.Uint32(b[0:]), elf.SectionType(le.Uint32(b[4:])), le.Uint64(b[8:])
		s.Addr, s.Offset, s.Size = le.Uint64(b[16:]), le.Uint64(b[24:]), le.Uint64(b[32:])
		s.Link, s.Info, s.Addralign, s.Entsize = le.Uint32(b[40:]), le.Uint32(b[44:]), le.Uint64(b[48:]), le.Uint64(b[56:])
		c.buf = c.buf[len(b):]
		return
	}
	field(c, 4, &s.NameOffset)
	field(c, 4, &s.Type)
	c.word(&s.Flags, &s.Addr, &s.Offset, &s.Size)
	field(c, 4, &s.Link)
	field(c, 4, &s.Info)
	c.word(&s.Addralign, &s.Entsize)
}

// EncodeSections returns the bytes of a section table.
func (e Encoding) EncodeSections(sections []Section) []byte {
	c, table := e.writer(len(sections), e.SectionHeaderSize())
	for i := range sections {
		sections[i].code(c)
	}
	return table
}

func codeSegment(p *elf.ProgHeader, c *coder) {
	field(c, 4, &p.Type)
	if c.Is64() {
		field(c, 4, &p.Flags)
	}
	c.word(&p.Off, &p.Vaddr, &p.Paddr, &p.Filesz, &p.Memsz)
	if !c.Is64() {
		field(c, 4, &p.Flags)
	}
	c.word(&p.Align)
}

// EncodeSegments returns the bytes of a table of program headers.
func (e Encoding) EncodeSegments(segments []elf.ProgHeader) []byte {
	c, table := e.writer(len(segments), e.SegmentHeaderSize())
	for i := range segments {
		codeSegment(&segments[i], c)
	}
	return table
}
