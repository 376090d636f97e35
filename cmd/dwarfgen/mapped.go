package main

import (
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"

	"github.com/dwarfgen/dwarfgen/internal/input"
)

// minMappedBytes is about where mapping a file starts to cost less than reading it.
const minMappedBytes = 1 << 20

// mappedFiles maps large binaries into memory, so that a lookup reads only the parts
// that it uses. Another program may write to such a file meanwhile, as cp does.
type mappedFiles struct{ files []mappedFile }

type mappedFile struct {
	*os.File // stays open, so that a file that is replaced by renaming does not count as changed
	info     fs.FileInfo
}

func (m *mappedFiles) read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err == nil && info.Size() >= minMappedBytes && info.Size() <= input.MaxBinaryBytes {
		if data, err := mapFile(file, int(info.Size())); err == nil {
			m.files = append(m.files, mappedFile{file, info})
			return data, nil
		}
	}
	defer file.Close() //nolint:errcheck // only read
	return input.ReadBinary(file)
}

func (m *mappedFiles) checkUnchanged() error {
	for _, f := range m.files {
		if now, err := f.Stat(); err != nil || now.Size() != f.info.Size() || !now.ModTime().Equal(f.info.ModTime()) {
			return fmt.Errorf("%s: the file was changed while it was being read", f.Name())
		}
	}
	return nil
}

// guard is deferred with the result of debug.SetPanicOnFault(true). It turns the
// panic of reading a file that has been cut short or rewritten into an error.
func (m *mappedFiles) guard(err *error, panickedOnFault bool) {
	debug.SetPanicOnFault(panickedOnFault)
	if changed := m.checkUnchanged(); changed != nil && recover() != nil {
		*err = changed
	}
	for _, f := range m.files {
		_ = f.Close() // it was only read
	}
}
