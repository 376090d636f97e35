package container

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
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
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(runtime.GOMAXPROCS(0)), zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxWindow(1<<31))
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

// expander holds the payloads that are being read, or were read last. So the memory for
// reading all of a library's images is that of its largest, for each goroutine that reads.
type expander struct {
	mutex   sync.Mutex
	buffers []*buffer
	// The sizes of its largest payloads so far. Buffers that grew step by step
	// would leave several times as much garbage.
	mostPacked, mostPlain int
}

// buffer is one payload, expanded.
type buffer struct {
	holds         *payload
	readers       int
	expand        func() error // which works only once
	packed, plain []byte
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
	b, release := p.hold()
	defer release()
	if err := b.expand(); err != nil {
		return 0, err
	}
	return copy(into, b.plain[offset:]), nil
}

// Hold keeps an image's data expanded, if it is compressed, until release is called. Without
// it, a goroutine that reads another image may take the buffer between two reads of this one.
func Hold(data *io.SectionReader) (release func()) {
	switch outer, _, _ := data.Outer(); outer := outer.(type) {
	case *io.SectionReader:
		return Hold(outer)
	case *payload:
		_, release = outer.hold()
		return release
	}
	return func() {}
}

// hold returns the buffer that has p, or else one that nobody is reading.
func (p *payload) hold() (_ *buffer, release func()) {
	e := p.expander
	e.mutex.Lock()
	defer e.mutex.Unlock()
	at := slices.IndexFunc(e.buffers, func(b *buffer) bool { return b.holds == p })
	if at < 0 {
		at = slices.IndexFunc(e.buffers, func(b *buffer) bool { return b.readers == 0 })
	}
	if at < 0 {
		at, e.buffers = len(e.buffers), append(e.buffers, new(buffer))
	}
	b := e.buffers[at]
	if b.holds != p {
		b.holds, b.expand = p, sync.OnceValue(func() error { return b.fill(p) })
	}
	b.readers++
	return b, func() {
		e.mutex.Lock()
		defer e.mutex.Unlock()
		b.readers--
	}
}

func (b *buffer) fill(p *payload) error {
	b.packed = resized(b.packed, int(p.packed.Size()), p.expander.mostPacked)
	b.plain = resized(b.plain, p.size, p.expander.mostPlain)
	if _, err := io.ReadFull(io.NewSectionReader(p.packed, 0, p.packed.Size()), b.packed); err != nil {
		return err
	}
	switch n, err := p.codec(b.plain, b.packed); {
	case err != nil:
		return fmt.Errorf("the compressed data is damaged: %v", err) //nolint:errorlint // io.EOF must not pass for the image's end
	case n != p.size:
		return fmt.Errorf("the compressed data expands to %d bytes, and its header says %d", n, p.size)
	}
	return nil
}

// resized returns a buffer of a size, with any content.
func resized(old []byte, size, capacity int) []byte {
	if size > cap(old) {
		return make([]byte, size, capacity)
	}
	return old[:size]
}
