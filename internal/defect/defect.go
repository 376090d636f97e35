// Package defect describes what stops a binary from being read, and bounds the
// work that reading may take.
package defect

import (
	"errors"
	"fmt"

	"github.com/dwarfgen/dwarfgen/internal/limit"
)

// ErrMalformed is wrapped by every Error that does not wrap [limit.Err].
var ErrMalformed = errors.New("malformed binary")

// Kind names a defect. It is also the name of the check that reports it.
type Kind string

// The kinds of defect.
const (
	ELF          Kind = "elf-unreadable"
	Container    Kind = "container-unreadable"
	Compression  Kind = "compression"
	Relocation   Kind = "relocation-invalid"
	Unrelocated  Kind = "relocation-missing"
	UnknownType  Kind = "relocation-unknown"
	UnitHeader   Kind = "unit-header"
	Abbreviation Kind = "abbreviation"
	Entry        Kind = "entry-unreadable"
	String       Kind = "string-offset"
	Reference    Kind = "reference"
	List         Kind = "list-unreadable"
	LineHeader   Kind = "line-header"
	LineProgram  Kind = "line-program"
	Aranges      Kind = "aranges-unreadable"
	Frame        Kind = "frame-unreadable"
	NoDebugInfo  Kind = "no-debug-info"
	Limit        Kind = "limit"
)

// Error is a defect at one place in a file.
type Error struct {
	Kind    Kind
	Section string // "" for the file as a whole
	Offset  uint64 // in bytes from the section's start
	Message string
}

// At returns a defect at an offset in a section.
func At[T int | uint32 | uint64](kind Kind, section string, offset T, format string, args ...any) *Error {
	return &Error{kind, section, uint64(offset), fmt.Sprintf(format, args...)}
}

// Whole returns a defect of the file as a whole.
func Whole(kind Kind, format string, args ...any) *Error { return At(kind, "", 0, format, args...) }

// Place spells where the defect is, or returns "" for the file as a whole.
func (e *Error) Place() string {
	if e.Section == "" {
		return ""
	}
	return fmt.Sprintf("%s+%#x", e.Section, e.Offset)
}

func (e *Error) Error() string {
	if e.Section == "" {
		return e.Message
	}
	return e.Place() + ": " + e.Message
}

// Unwrap returns [limit.Err] or [ErrMalformed].
func (e *Error) Unwrap() error {
	if e.Kind == Limit {
		return limit.Err
	}
	return ErrMalformed
}

// Strings, abbreviations and lists may be shared, so a small file can stand
// for an enormous one. Compilers stay below an expansion of about 4.
const (
	maxExpansion = 32
	allowance    = 16 << 20
)

var errExpansion = Whole(Limit, "shared names and lists expand past the limit of %d times the input's size plus %d MiB",
	maxExpansion, allowance>>20)

// NewBudget returns the budget for reading size bytes of input. It counts the
// bytes that shared data expands to.
func NewBudget(size int64) *limit.Budget {
	return limit.NewBudget(allowance, maxExpansion, errExpansion).Grow(size)
}
