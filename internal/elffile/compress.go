package elffile

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
)

// DebugPrefix begins the name of every DWARF section.
const DebugPrefix = ".debug_"

// zdebugPrefix is GNU's older way to mark compression.
const zdebugPrefix = ".zdebug_"

// PlainName returns the name that the section has once decompressed.
func (s *Section) PlainName() string {
	if rest, ok := strings.CutPrefix(s.Name, zdebugPrefix); ok {
		return DebugPrefix + rest
	}
	return s.Name
}

// Compressed is the contents of a compressed section.
type Compressed struct {
	Type        elf.CompressionType
	Size, Align uint64 // of the plain section
	Stream      []byte
}

func (z *Compressed) code(c *coder) {
	field(c, 4, &z.Type)
	if c.Is64() {
		field(c, 4, new(uint32))
	}
	c.word(&z.Size, &z.Align)
}

func (e Encoding) compressionHeaderSize() uint64 { return 3 * e.WordSize() }

// EncodeCompressed returns the contents of a section with SHF_COMPRESSED.
func (e Encoding) EncodeCompressed(z Compressed) []byte {
	c, header := e.writer(1, e.compressionHeaderSize())
	z.code(c)
	return append(header, z.Stream...)
}

// Compressed decodes data, the contents of s. It returns nil if they are plain.
func (e Encoding) Compressed(s *Section, data []byte) (*Compressed, error) {
	const gnuMagic, gnuHeaderSize = "ZLIB", 12
	z := new(Compressed)
	switch size := e.compressionHeaderSize(); {
	case s.Has(elf.SHF_COMPRESSED) && uint64(len(data)) >= size:
		z.code(e.reader(data))
		z.Stream = data[size:]
	case s.Has(elf.SHF_COMPRESSED):
		return nil, Malformedf("compressed section %q ends inside its header", s.Name)
	// GNU's form leaves a section plain if it would not shrink.
	case s.Name != s.PlainName() && len(data) >= gnuHeaderSize && bytes.HasPrefix(data, []byte(gnuMagic)):
		*z = Compressed{elf.COMPRESS_ZLIB, binary.BigEndian.Uint64(data[len(gnuMagic):]), s.Addralign, data[gnuHeaderSize:]}
	default:
		return nil, nil
	}
	return z, nil
}

// Expand returns the plain contents. The caller must first hold Size to a limit.
func (z *Compressed) Expand() ([]byte, error) {
	// The standard library's zstd decoder is open only to debug/elf, so the
	// stream is handed over as a file of one section.
	e := Encoding{elf.ELFCLASS64, binary.LittleEndian}
	h, contents := e.NewHeader(), e.EncodeCompressed(*z)
	h.SectionsAt, h.SectionSize, h.SectionCount = e.HeaderSize(), uint16(e.SectionHeaderSize()), 2
	table := e.EncodeSections([]Section{{}, {
		Type: elf.SHT_PROGBITS, Flags: uint64(elf.SHF_COMPRESSED),
		Offset: h.SectionsAt + 2*e.SectionHeaderSize(), Size: uint64(len(contents)),
	}})
	carrier, err := elf.NewFile(bytes.NewReader(slices.Concat(e.EncodeHeader(h), table, contents)))
	if err != nil {
		return nil, err
	}
	// The buffer grows with what is really there, not with what the header claims.
	plain, err := io.ReadAll(io.LimitReader(carrier.Sections[1].Open(), int64(z.Size)+1))
	if err == nil && uint64(len(plain)) != z.Size {
		err = fmt.Errorf("it does not expand to the %d bytes that its header gives", z.Size)
	}
	return plain, err
}
