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

	"github.com/dwarfgen/dwarfgen/dump/internal/agentlog"
	"github.com/dwarfgen/dwarfgen/dump/internal/amdcore"
	"github.com/dwarfgen/dwarfgen/dump/internal/crash"
	"github.com/dwarfgen/dwarfgen/dump/internal/cuda"
	"github.com/dwarfgen/dwarfgen/internal/filetype"
	"github.com/dwarfgen/dwarfgen/internal/input"
	"github.com/dwarfgen/dwarfgen/internal/limit"
)

// maxExpandedBytes is above the memory of the largest GPU.
const maxExpandedBytes = 512 << 30

var errTooLarge = fmt.Errorf("%w: the dump expands to over %d GiB", ErrLimit, maxExpandedBytes>>30)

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
	contents := &crash.Dump{Program: options.Program, DebugDirs: options.DebugDirs, Progress: options.Progress}
	if contents.Progress == nil {
		contents.Progress = func(string, int64, int64) {}
	}
	d := new(Dump)
	if err := d.read(r, contents); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	d.Waves, d.Notes = contents.Waves, contents.Notes
	return d, nil
}

// coreReaders has the reader of each kind of core file. ROCgdb merges an AMD
// GPU's core into the host's.
var coreReaders = map[elf.Machine]func(*crash.Dump, *io.SectionReader) error{
	elf.EM_CUDA: cuda.Read, elf.EM_AMDGPU: amdcore.Read, elf.EM_X86_64: amdcore.Read,
}

func (d *Dump) read(r io.Reader, contents *crash.Dump) error {
	var size int64 // of r; 0 if not known
	file := input.InPlace(r)
	if file != nil {
		size = file.Size()
		r = io.NewSectionReader(file, 0, size)
	}
	counted := &crash.CountingReader{Reader: r}
	progress := func(task string) { contents.Progress(task, counted.Count, size) }
	stream := bufio.NewReaderSize(counted, 1<<16)
	expanded, err := expand(stream)
	if err != nil {
		return crash.Malformed("%w", err)
	}
	if expanded != nil {
		defer expanded.Close() //nolint:errcheck // only read
		stream, file = bufio.NewReaderSize(expanded, 1<<16), nil
	}
	header, err := stream.Peek(binary.Size(elf.Header64{}))
	if filetype.Of(header) != filetype.ELF {
		return agentlog.Read(contents, stream, size, progress)
	}
	var h elf.Header64
	if _, short := binary.Decode(header, binary.LittleEndian, &h); short != nil {
		return crash.Malformed("it ends inside its ELF header: %w", err)
	}
	readCore := coreReaders[elf.Machine(h.Machine)]
	switch {
	case elf.Type(h.Type) != elf.ET_CORE || readCore == nil:
		return fmt.Errorf("%w: it is an ELF file of type %v for %v", ErrNotDump, elf.Type(h.Type), elf.Machine(h.Machine))
	case file != nil:
		return readCore(contents, file)
	case h.Shoff > maxExpandedBytes:
		return errTooLarge
	}
	file, err = d.copyToDisk(stream, contents, progress)
	if err != nil {
		return err
	}
	return readCore(contents, file)
}

// expand returns nil for a stream that is not compressed.
func expand(r *bufio.Reader) (io.ReadCloser, error) {
	magic, _ := r.Peek(4)
	switch filetype.Of(magic) {
	case filetype.Gzip:
		return gzip.NewReader(r)
	case filetype.Zstd:
		// With more than one goroutine, the decoder would read r while we read its count.
		decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return nil, nil
}

// copyToDisk keeps what it could read of a stream that is cut short or damaged.
func (d *Dump) copyToDisk(r io.Reader, contents *crash.Dump, progress func(task string)) (*io.SectionReader, error) {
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
		read, readErr := limit.Fill(r, chunk[:0])
		// Most of a GPU's memory is zeros, which a hole in the file holds for free.
		if !bytes.Equal(read, zeros) {
			if _, err := file.WriteAt(read, size); err != nil {
				return nil, err
			}
		}
		size += int64(len(read))
		progress("expanding")
		if readErr == nil {
			continue
		}
		if !errors.Is(readErr, io.EOF) {
			contents.Note("Reading stopped after %d bytes: %v.", size, readErr)
		}
		return io.NewSectionReader(file, 0, size), file.Truncate(size)
	}
	return nil, errTooLarge
}
