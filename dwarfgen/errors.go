package dwarfgen

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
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
	TextLine  int   // in PTX or assembly, in place of an offset; 0 for none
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
	cause := fmt.Sprint(e.Err)
	if line := fmt.Sprintf("line %d of the text", e.TextLine); e.TextLine != 0 && !strings.HasPrefix(cause, line) {
		b.WriteString(line + ": ")
	}
	return b.String() + cause
}

// Unwrap returns the kind and the cause.
func (e *Error) Unwrap() []error { return []error{e.Kind, e.Err} }

// site is the part of a module that an error names. The zero site is the module itself.
type site = record.Site

var faultKinds = [...]error{
	record.Invalid:     ErrInvalid,
	record.OutOfRange:  ErrRange,
	record.Conflict:    ErrConflict,
	record.Unsupported: ErrUnsupported,
	record.PastLimit:   ErrLimit,
}

// errorOf turns what a later stage found into an error.
func (m *Module) errorOf(f record.Fault) *Error {
	e := m.newError(f.Site, faultKinds[f.Kind], f.Err)
	if m.output.InText && e.HasOffset && e.Kernel != "" {
		text := m.output.Placements[m.recorded.FunctionOf(f.Site.Scope).Kernel-1].Text
		e.TextLine = int(text.LineOf(e.Offset))
		e.Offset, e.HasOffset = 0, false
	}
	return e
}

func (m *Module) errorf(at site, kind error, format string, args ...any) *Error {
	return m.newError(at, kind, fmt.Errorf(format, args...))
}

func (m *Module) newError(at site, kind, cause error) *Error {
	e := &Error{Variable: at.Variable, Offset: at.Offset, HasOffset: at.HasOffset, TextLine: int(at.TextLine), Kind: kind, Err: cause}
	if at.Scope == 0 {
		return e
	}
	f := m.recorded.FunctionOf(at.Scope)
	if f.Kernel != 0 {
		e.Kernel = m.recorded.Kernels.At(f.Kernel).Name
	}
	if !f.IsKernel {
		e.Function = f.Name
	}
	return e
}

// failf makes the module unusable, unless an earlier error has.
func (m *Module) failf(at site, kind error, format string, args ...any) {
	if m.err == nil {
		m.err = m.errorf(at, kind, format, args...)
		m.rowScope, m.lastLocal = handle{}, handle{}
	}
}

// orphanCalls counts the calls on zero handles, in the whole process. Such a
// handle has no module to hold an error, so each module that was being filled in
// at the time warns instead. A call that fails never returns a zero handle.
var orphanCalls atomic.Uint64

var errOrphanCall = errors.New("a method was called on a zero Scope, Variable or File while this module was being filled in, " +
	"so what it said is lost: handles must come from a module")

// hasModule reports whether m is a handle's module, and counts the call if the handle is zero.
func hasModule(m *Module) bool {
	if m == nil {
		orphanCalls.Add(1)
	}
	return m != nil
}
