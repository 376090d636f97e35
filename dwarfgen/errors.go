package dwarfgen

import (
	"errors"
	"fmt"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/limit"
)

// The kinds of [Error], for [errors.Is].
var (
	// ErrInvalid is an argument that makes no sense, or a missing one.
	ErrInvalid = errors.New("invalid input")
	// ErrHandle is a handle from another module, or from before a Reset.
	ErrHandle = errors.New("foreign handle")
	// ErrRange is an offset past the code, or a reversed range.
	ErrRange = errors.New("out of range")
	// ErrConflict is two claims on one name, index or range.
	ErrConflict = errors.New("conflict")
	// ErrUnsupported is something that the target or the DWARF version lacks.
	ErrUnsupported = errors.New("not supported")
	// ErrLimit is input or output past a documented limit. It is the same
	// value in every package that has it.
	ErrLimit = limit.Err
)

// Error says what is wrong with a module, and where.
type Error struct {
	Kernel    string // empty outside kernels
	Function  string // the routine or source function, if not the kernel itself
	Variable  string
	Offset    Offset // in the kernel's code, if HasOffset
	HasOffset bool
	Kind      error // one of the Err variables
	Err       error // the cause
}

func (e *Error) Error() string {
	var b strings.Builder
	for _, part := range [][2]string{{"kernel", e.Kernel}, {"function", e.Function}, {"variable", e.Variable}} {
		if part[1] != "" {
			fmt.Fprintf(&b, "%s %q: ", part[0], part[1])
		}
	}
	if e.HasOffset {
		fmt.Fprintf(&b, "offset %#x: ", uint32(e.Offset))
	}
	fmt.Fprint(&b, e.Err)
	return b.String()
}

// Unwrap returns the kind and the cause.
func (e *Error) Unwrap() []error { return []error{e.Kind, e.Err} }

// site is a place that an error can name. The zero site is the module.
type site struct {
	scope     scopeID
	variable  packedName
	offset    Offset
	hasOffset bool
}

func (s site) at(offset Offset) site {
	s.offset, s.hasOffset = offset, true
	return s
}

func (m *Module) errorf(at site, kind error, format string, args ...any) *Error {
	e := &Error{Variable: m.unpackName(at.variable), Offset: at.offset, HasOffset: at.hasOffset, Kind: kind, Err: fmt.Errorf(format, args...)}
	if at.scope == 0 {
		return e
	}
	f := m.functionOf(at.scope)
	if f.kernel != 0 {
		e.Kernel = m.kernels.at(f.kernel).name
	}
	if !f.isKernel {
		e.Function = f.name
	}
	return e
}

func (m *Module) failf(at site, kind error, format string, args ...any) {
	if m.err == nil {
		m.err = m.errorf(at, kind, format, args...)
		m.log.open, m.growingRecord = noScope, nil // closes the fast paths
	}
}
