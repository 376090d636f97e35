package container

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/dwarfgen/dwarfgen/internal/limit"
)

// maxPayloadBytes is the most that one compressed payload may expand to. It
// keeps every offset within an int on any machine.
const maxPayloadBytes = 1<<31 - 1<<20

// codec expands packed into plain, and returns how many bytes that made.
type codec func(plain, packed []byte) (int, error)

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxWindow(1<<31))
})

func expandZstd(plain, packed []byte) (int, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return 0, err
	}
	out, err := decoder.DecodeAll(packed, plain[:0:len(plain)])
	if errors.Is(err, zstd.ErrMagicMismatch) && len(out) == len(plain) {
		err = nil // padding follows the frame
	}
	return len(out), err
}

func expandLZ4(plain, packed []byte) (int, error) { return lz4.UncompressBlock(packed, plain) }

func expandZlib(plain, packed []byte) (int, error) {
	stream, err := zlib.NewReader(bytes.NewReader(packed))
	if err != nil {
		return 0, err
	}
	return io.ReadFull(stream, plain)
}

// expander holds the payload that was read last, and no other. So the memory
// for reading all of a library's images is that of its largest.
type expander struct {
	mutex         sync.Mutex
	holds         *payload
	packed, plain []byte
	// The sizes of its largest payloads so far. Buffers that grew step by step
	// would leave several times as much garbage.
	mostPacked, mostPlain int
	err                   error
}

// payload reads as the bytes that compressed data stands for.
type payload struct {
	packed   *io.SectionReader
	size     int
	codec    codec
	expander *expander
}

// expanded returns the part that p is the compressed form of.
func (f *finder) expanded(p part, size uint64, codec codec) (part, error) {
	if max(size, p.size()) > maxPayloadBytes {
		return part{}, fmt.Errorf("%w: a compressed payload is larger than %d MiB", limit.Err, maxPayloadBytes>>20)
	}
	e := &f.expanders[p.depth]
	e.mostPacked, e.mostPlain = max(e.mostPacked, int(p.size())), max(e.mostPlain, int(size))
	p.Data = io.NewSectionReader(&payload{p.Data, int(size), codec, e}, 0, int64(size))
	return p, nil
}

// ReadAt is called only through a SectionReader, which keeps it within the payload.
func (p *payload) ReadAt(into []byte, offset int64) (int, error) {
	e := p.expander
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.holds != p {
		e.holds, e.err = p, e.expand(p)
	}
	if e.err != nil {
		return 0, e.err
	}
	return copy(into, e.plain[offset:]), nil
}

func (e *expander) expand(p *payload) error {
	e.packed = resized(e.packed, int(p.packed.Size()), e.mostPacked)
	e.plain = resized(e.plain, p.size, e.mostPlain)
	if _, err := io.ReadFull(io.NewSectionReader(p.packed, 0, p.packed.Size()), e.packed); err != nil {
		return err
	}
	switch n, err := p.codec(e.plain, e.packed); {
	case err != nil:
		return fmt.Errorf("the compressed data is damaged: %v", err) //nolint:errorlint // io.EOF must not pass for the image's end
	case n != p.size:
		return fmt.Errorf("the compressed data expands to %d bytes, and its header says %d", n, p.size)
	}
	return nil
}

// resized returns a buffer of a size, with any content.
func resized(buffer []byte, size, capacity int) []byte {
	if size > cap(buffer) {
		return make([]byte, size, capacity)
	}
	return buffer[:size]
}
