// Package input reads a file in place where that is possible, and otherwise as a stream.
package input

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/filetype"
	"github.com/dwarfgen/dwarfgen/internal/limit"
)

// InPlace returns the rest of r for reading at any offset. It returns nil for a
// stream, and for a file that says that it is empty, as those of /proc do.
func InPlace(r io.Reader) *io.SectionReader {
	file, ok := r.(interface {
		io.ReaderAt
		io.Seeker
	})
	if !ok {
		return nil
	}
	if onDisk, ok := r.(fs.File); ok {
		if info, err := onDisk.Stat(); err != nil || !info.Mode().IsRegular() {
			return nil
		}
	}
	start, startErr := file.Seek(0, io.SeekCurrent)
	end, endErr := file.Seek(0, io.SeekEnd)
	if _, err := file.Seek(start, io.SeekStart); cmp.Or(startErr, endErr, err) != nil || end <= start {
		return nil
	}
	return io.NewSectionReader(file, start, end-start)
}

// Peek returns the first bytes of r, and a reader that still has them.
func Peek(r io.Reader) (head []byte, whole io.Reader) {
	if file := InPlace(r); file != nil {
		head, _ = limit.Fill(file, make([]byte, 0, filetype.HeadBytes)) // whoever reads on meets the error again
		return head, r
	}
	buffered := bufio.NewReaderSize(r, filetype.HeadBytes)
	head, _ = buffered.Peek(filetype.HeadBytes)
	return bytes.Clone(head), buffered
}

// MaxBinaryBytes keeps every offset in a binary within an int on any machine.
const MaxBinaryBytes = 1<<31 - 1<<20

// ErrTooLarge is the error for a binary of more than MaxBinaryBytes.
var ErrTooLarge = defect.Whole(defect.Limit, "the file is over the limit of %d MiB", MaxBinaryBytes>>20)

// ReadBinary reads r to its end. If r is no binary it stops after the first
// bytes, which are enough to refuse it even if it is endless.
func ReadBinary(r io.Reader) ([]byte, error) {
	head, err := io.ReadAll(io.LimitReader(r, filetype.HeadBytes))
	if err != nil || !filetype.Of(head).HasImages {
		return head, err
	}
	data, err := limit.ReadRest(head, r, MaxBinaryBytes)
	if errors.Is(err, limit.Err) {
		return nil, ErrTooLarge
	}
	return data, err
}

// ReadFile is [ReadBinary] for the file at a path.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // only read
	return ReadBinary(file)
}

// Binary returns the rest of r for reading at any offset: in place, or else from memory.
func Binary(r io.Reader) (*io.SectionReader, error) {
	if file := InPlace(r); file != nil {
		return file, nil
	}
	data, err := ReadBinary(r)
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), err
}

// StatNamed is [os.Stat] for a path that a binary or a dump has named. It refuses
// all but a regular, local file: opening a device or a pipe may block or act, and
// Windows logs in to whichever server a path such as \\host\share names.
func StatNamed(path string) (fs.FileInfo, error) {
	if len(filepath.VolumeName(path)) > len("C:") {
		return nil, fmt.Errorf("%q is not a local file", path)
	}
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%q is not a regular file", path)
	}
	return info, err
}
