package elfpack

import (
	"bytes"
	"compress/zlib"
	"debug/elf"
	"errors"
	"fmt"

	"github.com/dwarfgen/dwarfgen/internal/elffile"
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

func (f *File) setCompression(o Options) error {
	if o.Compression == nil {
		return nil
	}
	form := o.Compression.Type()
	if why := f.container().NoCompression; why != "" && form != 0 {
		return fmt.Errorf("cannot compress debug sections for this target: %s", why)
	}
	for _, s := range f.sections {
		if !s.isDebug() || s.FileSize() == 0 {
			continue
		}
		if err := f.decompress(s); err != nil {
			return err
		}
		if form == 0 {
			continue
		}
		if err := f.compress(s, o.Compression); err != nil {
			return fmt.Errorf("compressing section %q: %w", s.Name, err)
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
	stream, err := c.Append(nil, plain)
	if err != nil {
		return err
	}
	data := f.enc.EncodeCompressed(elffile.Compressed{Type: c.Type(), Size: s.Size, Align: s.Addralign, Stream: stream})
	if len(data) >= len(plain) {
		return nil
	}
	s.setData(data)
	s.Flags, s.Addralign = s.Flags|uint64(elf.SHF_COMPRESSED), f.enc.WordSize()
	return nil
}

func (s *section) isCompressed() bool {
	return s.Has(elf.SHF_COMPRESSED) || s.Name != s.PlainName()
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
	if name := s.PlainName(); name != s.Name {
		f.rename(s, name)
	}
	s.setData(data)
	s.Flags, s.Addralign = s.Flags&^uint64(elf.SHF_COMPRESSED), align
}

// plainContents returns a section's contents and alignment without
// compression, and adds what it had to decompress to total.
func (f *File) plainContents(s *section, total *uint64) (data []byte, align uint64, err error) {
	if data, err = f.contents(s); err != nil {
		return nil, 0, err
	}
	z, err := f.enc.Compressed(&s.Section, data)
	if z == nil {
		return data, s.Addralign, err
	}
	if err := checkAlignment(s.Name, z.Align); err != nil {
		return nil, 0, err
	}
	if !elffile.Within(*total, z.Size, maxInflatedBytes) {
		return nil, 0, elffile.Limitf("section %q decompresses to %d bytes, and all of a file's together may have %d", s.Name, z.Size, maxInflatedBytes)
	}
	*total += z.Size
	if data, err = z.Expand(); err != nil {
		return nil, 0, elffile.Malformedf("decompressing section %q: %v", s.Name, err)
	}
	return data, z.Align, nil
}
