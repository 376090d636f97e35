package elfpack

import (
	"bytes"
	"compress/zlib"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Compression is a form of debug sections: [Zlib], [Uncompressed], or the one
// in package elfpack/zstd. All of them can be read without importing that.
type Compression interface {
	// Type returns the number that marks a section of this form.
	Type() elf.CompressionType
	// Append appends the compressed form of data to dst.
	Append(dst, data []byte) ([]byte, error)
}

// The forms that need only the standard library.
var (
	Zlib         Compression = zlibForm{}
	Uncompressed Compression = plainForm{}
)

type plainForm struct{}

func (plainForm) Type() elf.CompressionType               { return 0 }
func (plainForm) Append(dst, data []byte) ([]byte, error) { return append(dst, data...), nil }

type zlibForm struct{}

func (zlibForm) Type() elf.CompressionType { return elf.COMPRESS_ZLIB }

func (zlibForm) Append(dst, data []byte) ([]byte, error) {
	out := bytes.NewBuffer(dst)
	w := zlib.NewWriter(out)
	_, err := w.Write(data)
	err = errors.Join(err, w.Close())
	return out.Bytes(), err
}

// compressionHeader begins a compressed section and describes the plain one.
type compressionHeader struct {
	typ         elf.CompressionType
	size, align uint64
}

func (e encoding) compressionHeaderSize() uint64 { return 3 * e.wordSize() }

func (h *compressionHeader) code(c *coder) {
	field(c, 4, &h.typ)
	if c.is64() {
		field(c, 4, new(uint32))
	}
	c.word(&h.size, &h.align)
}

func (f *File) setCompression(o Options) error {
	if o.Compression == nil {
		return nil
	}
	form := o.Compression.Type()
	if why := f.container().NoCompression; why != "" && form != 0 {
		return fmt.Errorf("cannot compress debug sections for this target: %s", why)
	}
	for _, s := range f.sections {
		if !s.isDebug() || s.fileSize() == 0 {
			continue
		}
		if err := f.decompress(s); err != nil {
			return err
		}
		if form == 0 {
			continue
		}
		if err := f.compress(s, o.Compression); err != nil {
			return fmt.Errorf("compressing section %q: %w", s.name, err)
		}
	}
	return nil
}

// compress leaves a section plain if it would not shrink.
func (f *File) compress(s *section, c Compression) error {
	plain, err := f.contents(s)
	if err != nil {
		return err
	}
	data := make([]byte, f.compressionHeaderSize())
	(&compressionHeader{c.Type(), s.size, s.align}).code(f.writer(data))
	if data, err = c.Append(data, plain); err != nil || len(data) >= len(plain) {
		return err
	}
	s.setData(data)
	s.flags, s.align = s.flags|uint64(elf.SHF_COMPRESSED), f.wordSize()
	return nil
}

func (s *section) isCompressed() bool {
	return s.has(elf.SHF_COMPRESSED) || strings.HasPrefix(s.name, zdebugPrefix)
}

func (f *File) decompress(s *section) error {
	if !s.isCompressed() {
		return nil
	}
	data, align, err := f.plainContents(s, &f.inflated)
	if err == nil {
		f.setPlain(s, data, align)
	}
	return err
}

func (f *File) setPlain(s *section, data []byte, align uint64) {
	if name := s.plainName(); name != s.name {
		f.rename(s, name)
	}
	s.setData(data)
	s.flags, s.align = s.flags&^uint64(elf.SHF_COMPRESSED), align
}

// plainContents returns a section's contents and alignment without
// compression, and adds what it had to decompress to total.
func (f *File) plainContents(s *section, total *uint64) (data []byte, align uint64, err error) {
	if data, err = f.contents(s); err != nil || !s.isCompressed() {
		return data, s.align, err
	}
	const gnuMagic, gnuHeaderSize = "ZLIB", 12
	var h compressionHeader
	switch size := f.compressionHeaderSize(); {
	case s.has(elf.SHF_COMPRESSED) && uint64(len(data)) >= size:
		h.code(f.reader(data))
		data = data[size:]
	case s.has(elf.SHF_COMPRESSED):
		return nil, 0, malformedf("compressed section %q ends inside its header", s.name)
	case len(data) >= gnuHeaderSize && bytes.HasPrefix(data, []byte(gnuMagic)):
		h = compressionHeader{elf.COMPRESS_ZLIB, binary.BigEndian.Uint64(data[len(gnuMagic):]), s.align}
		data = data[gnuHeaderSize:]
	default:
		return data, s.align, nil // GNU's form leaves a section plain if it would not shrink
	}
	if h.align&(h.align-1) != 0 {
		return nil, 0, malformedf("section %q has alignment %d, which is no power of two", s.name, h.align)
	}
	if !within(*total, h.size, maxInflatedBytes) {
		return nil, 0, limitf("section %q decompresses to %d bytes, and all of a file's together may have %d", s.name, h.size, maxInflatedBytes)
	}
	*total += h.size
	if data, err = inflate(h, data); err != nil {
		return nil, 0, malformedf("decompressing section %q: %v", s.name, err)
	}
	return data, h.align, nil
}

// inflate decompresses a stream. The standard library's zstd decoder is open
// only to debug/elf, so the stream is handed over as a file of one section.
func inflate(h compressionHeader, stream []byte) ([]byte, error) {
	carrier := emptyFile(encoding{elf.ELFCLASS64, binary.LittleEndian})
	data := make([]byte, carrier.compressionHeaderSize())
	h.code(carrier.writer(data))
	index := carrier.addSection("", sectionHeader{typ: elf.SHT_PROGBITS, flags: uint64(elf.SHF_COMPRESSED)}, append(data, stream...))
	carrier.addNameTable()
	var file bytes.Buffer
	if _, err := carrier.WriteTo(&file); err != nil {
		return nil, err
	}
	parsed, err := elf.NewFile(bytes.NewReader(file.Bytes()))
	if err != nil {
		return nil, err
	}
	plain, err := io.ReadAll(io.LimitReader(parsed.Sections[index].Open(), int64(h.size)+1))
	if err == nil && uint64(len(plain)) != h.size {
		err = fmt.Errorf("it does not have the %d bytes that its header promises", h.size)
	}
	return plain, err
}
