package spirv

import (
	"errors"
	"fmt"
)

// Beside these, an [Error] may wrap one of package dwarfgen's kinds:
// ErrInvalid for a wrong call, and ErrLimit.
var (
	// ErrMalformed is input that is not a SPIR-V binary, or is a damaged one.
	ErrMalformed = errors.New("malformed SPIR-V")
	// ErrAssembly is SPIR-V as text, which must be assembled first.
	ErrAssembly = errors.New("SPIR-V assembly text")
	// ErrLeftOut is the kind of every warning: something could not be carried over.
	ErrLeftOut = errors.New("left out")
)

// Error says what is wrong with a module or a call, and where.
type Error struct {
	Word Word  // of the instruction; 0 if there is none
	ID   ID    // the instruction's result; 0 if there is none
	Kind error // for errors.Is
	Err  error // the cause
}

func (e *Error) Error() string {
	switch {
	case e.ID != 0:
		return fmt.Sprintf("id %d at word %d: %v", e.ID, e.Word, e.Err)
	case e.Word != 0:
		return fmt.Sprintf("word %d: %v", e.Word, e.Err)
	}
	return e.Err.Error()
}

// Unwrap returns the kind and the cause.
func (e *Error) Unwrap() []error { return []error{e.Kind, e.Err} }

func errorf(at *instruction, kind error, format string, args ...any) *Error {
	return &Error{Word: at.word, ID: at.id, Kind: kind, Err: fmt.Errorf(format, args...)}
}
