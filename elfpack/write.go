package elfpack

import (
	"bufio"
	"io"
	"os"

	"github.com/dwarfgen/dwarfgen/internal/elffile"
)

// WriteTo lays the file out and writes it in one pass. The same model always
// gives the same bytes.
//
// Unchanged contents are streamed from the reader given to [Read]. If that is
// an [*os.File], its offset moves, and the system may copy straight to w.
func (f *File) WriteTo(w io.Writer) (int64, error) {
	if f.err != nil {
		return 0, f.err
	}
	l, err := f.layOut()
	if err != nil {
		return 0, err
	}
	out := &output{direct: w, buffered: bufio.NewWriterSize(w, int(min(l.end, bufferSize))), source: f.source}
	for _, p := range l.pieces {
		out.fill(p.offset)
		if p.data != nil {
			out.write(p.data)
		} else {
			out.copy(p.from, p.size)
		}
	}
	out.fill(l.end)
	if out.err == nil {
		out.err = out.buffered.Flush()
	}
	return int64(out.offset) - int64(out.buffered.Buffered()), out.err
}

const bufferSize = 64 << 10

// output writes a file from its start and keeps the first error.
type output struct {
	direct   io.Writer
	buffered *bufio.Writer
	source   *elffile.File // nil for a file from New, which has nothing to copy
	offset   uint64
	err      error
}

func (o *output) write(data []byte) {
	if o.err == nil {
		var n int
		n, o.err = o.buffered.Write(data)
		o.offset += uint64(n)
	}
}

var zeros [4096]byte

// fill writes zeros up to end.
func (o *output) fill(end uint64) {
	for o.err == nil && o.offset < end {
		o.write(zeros[:min(end-o.offset, uint64(len(zeros)))])
	}
}

func (o *output) copy(from, size uint64) {
	if head := elffile.AlignUp(from, copyBlock) - from; size >= largeSection && head != 0 {
		o.copy(from, head)
		from, size = from+head, size-head
	}
	if o.err != nil || size == 0 {
		return
	}
	var w io.Writer = struct{ io.Writer }{o.buffered}
	var r io.Reader = o.source.Open(from, size)
	// The kernel copies between files only when it is given the files themselves.
	if file, ok := o.source.Source.(*os.File); ok && size >= bufferSize {
		if o.err = o.buffered.Flush(); o.err != nil {
			return
		}
		if _, o.err = file.Seek(int64(from), io.SeekStart); o.err != nil {
			return
		}
		w, r = o.direct, file
	}
	n, err := io.CopyN(w, r, int64(size))
	o.offset, o.err = o.offset+uint64(n), elffile.Unexpected(err)
}
