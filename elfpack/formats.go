package elfpack

import (
	"fmt"
	"io"

	"github.com/dwarfgen/dwarfgen/internal/filetype"
)

// checkMagic says what a file is, if it is no ELF file. It quotes none of the
// bytes, since the path may come from another file and name any of the user's.
func checkMagic(r io.ReaderAt, size int64) error {
	start, err := io.ReadAll(io.NewSectionReader(r, 0, min(max(size, 0), filetype.HeadBytes)))
	t := filetype.Of(start)
	switch {
	case err != nil || t == filetype.ELF:
		return err
	case len(start) == 0:
		return fmt.Errorf("%w: it is empty", ErrMalformed)
	case t == filetype.Unknown:
		return fmt.Errorf("%w: it does not begin with ELF's magic number", ErrMalformed)
	}
	return fmt.Errorf("%w: it is %v", ErrMalformed, t)
}

// wrapperHint ends an error message when the file carries its kernels in
// another format.
func (f *File) wrapperHint() string {
	if err := filetype.CheckNotHost(f.source); err != nil {
		return fmt.Sprintf(" (%v)", err)
	}
	return ""
}
