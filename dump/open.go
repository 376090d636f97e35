package dump

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/zstd"

	"github.com/dwarfgen/dwarfgen/internal/filetype"
)

// maxExpandedBytes is above the memory of the largest GPU.
const maxExpandedBytes = 512 << 30

// Open reads the dump at a path.
func Open(path string, options Options) (*Dump, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	d, err := Read(file, options)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
	}
	if d.close != nil { // it reads from a copy
		return d, file.Close()
	}
	d.close = file.Close
	return d, nil
}

// Read is [Open] for a dump that has no path. If r can seek and read at an
// offset, as a regular file can, the dump is read in place, and r must outlive
// it. A core file that is compressed with gzip or zstd, or comes through a pipe,
// is first copied to a temporary file.
func Read(r io.Reader, options Options) (*Dump, error) {
	d := &Dump{options: options}
	if err := d.read(r); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Dump) read(r io.Reader) error {
	file := inPlace(r)
	if file != nil {
		r = io.NewSectionReader(file, 0, file.Size())
	}
	counted := &countingReader{Reader: r}
	stream := bufio.NewReaderSize(counted, 1<<16)
	if expanded, err := expand(stream); err != nil {
		return malformed("%w", err)
	} else if expanded != nil {
		defer expanded.Close() //nolint:errcheck // only read
		if file != nil {
			counted.total = file.Size()
		}
		stream, file = bufio.NewReaderSize(expanded, 1<<16), nil
	}
	header, err := stream.Peek(binary.Size(elf.Header64{}))
	if filetype.Of(header) != filetype.ELF {
		return d.readAgentText(stream)
	}
	var h elf.Header64
	if _, short := binary.Decode(header, binary.LittleEndian, &h); short != nil {
		return malformed("it ends inside its ELF header: %w", err)
	}
	readCore := map[elf.Machine]func(*io.SectionReader) error{
		elf.EM_CUDA: d.readCUDACore, elf.EM_AMDGPU: d.readAMDCore,
		elf.EM_X86_64: d.readAMDCore, // ROCgdb merges the GPU's core into the host's
	}[elf.Machine(h.Machine)]
	if elf.Type(h.Type) != elf.ET_CORE || readCore == nil {
		return fmt.Errorf("%w: it is an ELF file of type %v for %v", ErrNotDump, elf.Type(h.Type), elf.Machine(h.Machine))
	}
	if file == nil {
		if file, err = d.copyToDisk(stream, counted); err != nil {
			return err
		}
	}
	return readCore(file)
}

// inPlace returns the rest of r for reading at any offset, or nil for a stream.
func inPlace(r io.Reader) *io.SectionReader {
	file, ok := r.(interface {
		io.ReaderAt
		io.Seeker
	})
	if !ok {
		return nil
	}
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil
	}
	end, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil
	}
	return io.NewSectionReader(file, start, end-start)
}

// expand returns nil for a stream that is not compressed.
func expand(r *bufio.Reader) (io.ReadCloser, error) {
	magic, _ := r.Peek(4)
	switch filetype.Of(magic) {
	case filetype.Gzip:
		return gzip.NewReader(r)
	case filetype.Zstd:
		// Otherwise a goroutine of the decoder's reads r while its progress is looked at here.
		decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return nil, nil
}

// countingReader knows how far through its input it is.
type countingReader struct {
	io.Reader
	done, total int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.done += int64(n)
	return n, err
}

// copyToDisk keeps what it could read of a stream that is cut short or damaged.
func (d *Dump) copyToDisk(r io.Reader, source *countingReader) (*io.SectionReader, error) {
	file, err := os.CreateTemp("", "dwarfgen-dump-")
	if err != nil {
		return nil, err
	}
	// Where an open file can be removed, none is left even if the process is killed.
	d.close = file.Close
	if os.Remove(file.Name()) != nil {
		d.close = func() error { return errors.Join(file.Close(), os.Remove(file.Name())) }
	}
	chunk, zeros := make([]byte, 1<<16), make([]byte, 1<<16)
	for size := int64(0); size <= maxExpandedBytes; {
		n, readErr := fill(r, chunk)
		// Most of a GPU's memory is zeros, which a hole in the file holds for free.
		if !bytes.Equal(chunk[:n], zeros) {
			if _, err := file.WriteAt(chunk[:n], size); err != nil {
				return nil, err
			}
		}
		size += int64(n)
		d.progress("expanding", source.done, source.total)
		if readErr == nil {
			continue
		}
		if !errors.Is(readErr, io.EOF) {
			d.note("Reading stopped after %d bytes: %v.", size, readErr)
		}
		return io.NewSectionReader(file, 0, size), file.Truncate(size)
	}
	return nil, fmt.Errorf("%w: the dump expands to over %d GiB", ErrLimit, maxExpandedBytes>>30)
}

// fill is io.ReadFull, but tells a stream that ends from one that is cut short.
func fill(r io.Reader, into []byte) (n int, err error) {
	for n < len(into) && err == nil {
		var more int
		more, err = r.Read(into[n:])
		n += more
	}
	return n, err
}
