package elffile

import (
	"errors"
	"fmt"
	"io"

	"github.com/dwarfgen/dwarfgen/internal/limit"
)

// ErrMalformed is wrapped by the error for a file that is damaged or is no ELF file.
var ErrMalformed = errors.New("not a valid ELF file")

// Limits. docs/packaging.md lists them.
const (
	maxTableEntries = 1 << 22 // sections, or segments
	maxSymbols      = 1 << 24
	maxCopiedBytes  = 1 << 30 // read into memory at once
	// Names may share bytes, so a small table could otherwise stand for a huge one.
	maxNameSharing = 64
)

// Malformedf returns an error that wraps [ErrMalformed].
func Malformedf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, args...))
}

// Limitf returns an error that wraps [limit.Err].
func Limitf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", limit.Err, fmt.Sprintf(format, args...))
}

// Unexpected explains the end of a source that was said to be longer. It
// returns any other error as it is.
func Unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("the input has shrunk: %w", io.ErrUnexpectedEOF)
	}
	return err
}
