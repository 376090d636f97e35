package record

import (
	"errors"
	"fmt"

	"github.com/dwarfgen/dwarfgen/linetable"
	"github.com/dwarfgen/dwarfgen/visamap"
)

// Site is the part of a module that a fault is in. The zero Site is the module itself.
type Site struct {
	Scope     ScopeID
	Variable  string
	Offset    Offset
	HasOffset bool
	TextLine  uint32 // in PTX or assembly; 0 for none
}

// OnLine narrows the site to a line of the text.
func (s Site) OnLine(line uint32) Site {
	s.TextLine = line
	return s
}

// At narrows the site to an offset in the kernel's code.
func (s Site) At(offset Offset) Site {
	s.Offset, s.HasOffset = offset, true
	return s
}

// Site returns the site of the variable.
func (v *Variable) Site() Site { return Site{Scope: v.Scope, Variable: v.Name} }

// Site returns the site of the function.
func (f *Function) Site() Site { return Site{Scope: f.Scope} }

// FaultKind stands for one of package dwarfgen's Err variables.
type FaultKind uint8

// The kinds of fault that the later stages find.
const (
	Invalid FaultKind = iota
	OutOfRange
	Conflict
	Unsupported
	PastLimit
)

// KindOf classifies an error of package linetable or visamap.
func KindOf(err error) FaultKind {
	switch {
	case errors.Is(err, linetable.ErrRange), errors.Is(err, visamap.ErrRange):
		return OutOfRange
	case errors.Is(err, visamap.ErrOverlap):
		return Conflict
	case errors.Is(err, linetable.ErrLimit):
		return PastLimit
	}
	return Invalid
}

// Fault is something wrong with a module.
type Fault struct {
	Site Site
	Kind FaultKind
	Err  error
}

// Report collects the faults of one output.
type Report struct {
	Failure  *Fault  // the first fault that rules the output out
	Warnings []Fault // what the output leaves out
}

// Failed reports whether the output is ruled out.
func (r *Report) Failed() bool { return r.Failure != nil }

// Failf rules the output out, unless an earlier fault has.
func (r *Report) Failf(at Site, kind FaultKind, format string, args ...any) {
	if r.Failure == nil {
		r.Failure = &Fault{at, kind, fmt.Errorf(format, args...)}
	}
}

// Warnf notes something that the output leaves out.
func (r *Report) Warnf(at Site, kind FaultKind, format string, args ...any) {
	r.Warnings = append(r.Warnings, Fault{at, kind, fmt.Errorf(format, args...)})
}
