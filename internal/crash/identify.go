package crash

import (
	"bufio"
	"compress/gzip"
	"debug/elf"
	"encoding/binary"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/dwarfgen/dwarfgen/internal/filetype"
)

// Format is what a file is, as far as its first bytes tell.
type Format int

// The formats.
const (
	Other    Format = iota // it may be a log
	Binary                 // an ELF file that is no core, or a container of binaries
	CUDACore               // a CUDA core dump
	AMDCore                // the core file of AMD's GPUs
	HostCore               // that of an x86-64 process, into which ROCgdb may have merged the GPU's
)

var coreFormats = map[elf.Machine]Format{elf.EM_CUDA: CUDACore, elf.EM_AMDGPU: AMDCore, elf.EM_X86_64: HostCore}

// Identify reads the start of a file, through any compression.
func Identify(r io.Reader) Format {
	stream := bufio.NewReader(r)
	expanded, err := Expand(stream)
	if err != nil {
		return Other
	}
	if expanded != nil {
		defer expanded.Close() //nolint:errcheck // only read
		stream = bufio.NewReader(expanded)
	}
	format, _ := Header(stream)
	return format
}

// Header is [Identify] for a stream that is not compressed. It also returns
// the header of an ELF file, and nil if there is no whole one.
func Header(stream *bufio.Reader) (Format, *elf.Header64) {
	start, _ := stream.Peek(filetype.HeadBytes)
	var h elf.Header64
	switch kind := filetype.Of(start); {
	case !kind.HasImages:
		return Other, nil
	case kind != filetype.ELF:
		return Binary, nil
	}
	if _, err := binary.Decode(start, binary.LittleEndian, &h); err != nil {
		return Binary, nil
	}
	if format, known := coreFormats[elf.Machine(h.Machine)]; known && elf.Type(h.Type) == elf.ET_CORE {
		return format, &h
	}
	return Binary, &h
}

// Expand returns nil for a stream that is not compressed.
func Expand(r *bufio.Reader) (io.ReadCloser, error) {
	const largestWindow = 1 << 31 // that of zstd --long=31
	magic, _ := r.Peek(4)
	switch filetype.Of(magic) {
	case filetype.Gzip:
		return gzip.NewReader(r)
	case filetype.Zstd:
		// With more than one goroutine, the decoder would read r while we read its count.
		decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(largestWindow))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return nil, nil
}
