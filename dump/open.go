package dump

import (
	"bufio"
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/dwarfgen/dwarfgen/dump/internal/agentlog"
	"github.com/dwarfgen/dwarfgen/dump/internal/amdcore"
	"github.com/dwarfgen/dwarfgen/dump/internal/cuda"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/crash"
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
	d.closers = append(d.closers, file.Close)
	return d, nil
}

// Read is [Open] for a dump that has no path. If r can seek and read at an
// offset, as a regular file can, the dump is read in place, and r must outlive
// it. A core file that is compressed with gzip or zstd, or comes through a pipe,
// is first copied to a temporary file.
func Read(r io.Reader, options Options) (*Dump, error) {
	contents := &crash.Dump{
		Given: options.Programs, Files: cmp.Or(options.Files, new(sync.Map)),
		DebugDirs: options.DebugDirs, ReadFile: options.ReadFile, Progress: options.Progress,
	}
	if contents.Progress == nil {
		contents.Progress = func(string, int64, int64) {}
	}
	if contents.Given == nil {
		contents.Given = func(func(string) bool) []*inspect.File {
			return slices.DeleteFunc([]*inspect.File{options.Program}, func(f *inspect.File) bool { return f == nil })
		}
	}
	d := &Dump{contents: contents}
	if err := d.read(r, options.HostCore); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	d.Waves, d.Modules, d.Errors, d.Idle = contents.Waves, contents.Modules, contents.Errors, contents.Idle
	return d, nil
}

func (d *Dump) read(r io.Reader, hostPath string) error {
	format, file, err := d.core(r, func(log io.Reader, size int64, progress func(string)) error {
		return agentlog.Read(d.contents, log, size, progress)
	})
	switch {
	case err != nil || format == crash.Other:
		return err
	case format == crash.CUDACore:
		return cuda.Read(d.contents, file)
	case hostPath == "":
		return amdcore.Read(d.contents, file, nil)
	}
	hostFile, err := os.Open(hostPath)
	if err != nil {
		return err
	}
	d.closers = append(d.closers, hostFile.Close)
	_, host, err := d.core(hostFile, func(io.Reader, int64, func(string)) error { return errors.New("it is no core file") })
	if err != nil {
		return fmt.Errorf("%s: %w", hostPath, err)
	}
	return amdcore.Read(d.contents, file, host)
}

// core returns a core file for reading at any offset. It hands anything that is no binary to readLog instead.
func (d *Dump) core(r io.Reader, readLog func(log io.Reader, size int64, progress func(string)) error) (crash.Format, *io.SectionReader, error) {
	var size int64 // of r; 0 if not known
	file := input.InPlace(r)
	if file != nil {
		size = file.Size()
		r = io.NewSectionReader(file, 0, size)
	}
	counted := &crash.CountingReader{Reader: r}
	progress := func(task string) { d.contents.Progress(task, counted.Count, size) }
	stream := bufio.NewReaderSize(counted, 1<<16)
	expanded, err := crash.Expand(stream)
	if err != nil {
		return crash.Other, nil, crash.Malformed("%w", err)
	}
	if expanded != nil {
		defer expanded.Close() //nolint:errcheck // only read
		stream, file = bufio.NewReaderSize(expanded, 1<<16), nil
	}
	start, peekErr := stream.Peek(filetype.HeadBytes)
	start = slices.Clone(start)
	format, header := crash.Header(stream)
	switch kind := filetype.Of(start); {
	case len(start) == 0 && errors.Is(peekErr, io.EOF):
		err = fmt.Errorf("%w: it is empty", ErrNotDump)
	case format == crash.Other:
		err = readLog(stream, size, progress)
		switch {
		case !errors.Is(err, ErrNotDump) || kind == filetype.Unknown || kind == filetype.JSON:
		case kind == filetype.PTX || kind == filetype.SPIRV || kind == filetype.Bitcode:
			err = fmt.Errorf("%w: it is %s", ErrNotDump, kind.What)
		default: // it may hold a dump
			err = fmt.Errorf("%w: it is %v", ErrNotDump, kind)
		}
	case header == nil && kind == filetype.ELF:
		err = crash.Malformed("it ends inside its ELF header")
	case header == nil:
		err = fmt.Errorf("%w: it is %s", ErrNotDump, kind.What)
	case format == crash.Binary:
		err = fmt.Errorf("%w: it is an ELF file of type %v for %v", ErrNotDump, elf.Type(header.Type), elf.Machine(header.Machine))
	case file != nil:
	case header.Shoff > maxExpandedBytes:
		err = errTooLarge
	default:
		file, err = d.copyToDisk(stream, progress)
	}
	return format, file, err
}

// copyToDisk keeps what it could read of a stream that is cut short or damaged.
func (d *Dump) copyToDisk(r io.Reader, progress func(task string)) (*io.SectionReader, error) {
	file, err := os.CreateTemp("", "dwarfgen-dump-")
	if err != nil {
		return nil, err
	}
	// Where an open file can be removed, none is left even if the process is killed.
	d.closers = append(d.closers, file.Close)
	if os.Remove(file.Name()) != nil {
		d.closers = append(d.closers, func() error { return os.Remove(file.Name()) })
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
			d.contents.ReadErr = readErr
			d.contents.Note("Reading stopped after %d bytes: %v.", size, readErr)
		}
		return io.NewSectionReader(file, 0, size), file.Truncate(size)
	}
	return nil, errTooLarge
}
