package dwarfgen

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/linetable"
	"github.com/dwarfgen/dwarfgen/target"
	"github.com/dwarfgen/dwarfgen/visamap"
)

// Offset counts bytes of machine code from the start of a kernel.
type Offset = visamap.Offset

// Module is the debug information of one or more kernels. Make one with [New].
type Module struct {
	target target.Target
	config config
	stamp  stamp

	files       table[fileID, fileRecord]
	fileIDs     map[string]fileID
	kernels     table[kernelID, kernelRecord]
	kernelNames map[string]struct{}
	functions   table[functionID, functionRecord]
	scopes      table[scopeID, scopeRecord]
	lineScopes  []linetable.Scope // by scopeID
	log         rowLog
	variables   table[variableID, variableRecord]
	longNames   table[longNameID, string]
	globals     list[variableID]
	lives       table[liveID, liveRecord]
	// growing is the variable whose live records are the last, or that has none
	// yet. Its record is nil if the next use of a variable needs checks.
	growing       handle
	growingRecord *variableRecord
	locations     locationStore
	decls         declStore
	builder       builder
	extras        table[extraID, extra]
	unitExtra     extraID

	encoder  encoder
	warnings []error
	err      error
}

// stamp tells the handles of one module, between two resets, from all others.
// No module has stamp 0.
type stamp uint32

var lastStamp atomic.Uint32

// handle is an id together with the stamp of the module it is good in.
type handle struct {
	stamp stamp
	id    uint32
}

func (h handle) word() uint64 { return uint64(h.stamp)<<32 | uint64(h.id) }

// New returns an empty module for a target.
func New(t target.Target, options ...Option) *Module {
	m := &Module{target: t, config: defaultConfig(t), fileIDs: map[string]fileID{}, kernelNames: map[string]struct{}{}}
	for _, o := range options {
		if o.apply != nil {
			o.apply(&m.config)
		}
	}
	m.Reset()
	return m
}

// Reset empties the module and keeps its target, options and memory, so that a
// JIT describes kernel after kernel without allocating. Earlier handles stop
// working, and what [Module.Sections] returned will be overwritten.
func (m *Module) Reset() {
	for m.stamp = 0; m.stamp == 0; {
		m.stamp = stamp(lastStamp.Add(1))
	}
	m.files.reset()
	clear(m.fileIDs)
	m.kernels.reset()
	clear(m.kernelNames)
	m.functions.reset()
	m.scopes.reset()
	m.lineScopes = append(m.lineScopes[:0], linetable.Scope{})
	m.log.reset()
	m.variables.reset()
	m.longNames.reset()
	m.lives.reset()
	m.growingRecord = nil
	m.locations.reset()
	m.decls.reset()
	m.extras.reset()
	m.globals, m.unitExtra, m.warnings, m.err = list[variableID]{}, 0, nil, nil
	m.checkConfig()
}

// Target returns the target that the module was made for.
func (m *Module) Target() target.Target { return m.target }

// Err returns the first error so far, an [*Error]. Faults that need the whole
// picture, such as an offset past the code, show only when the module is written.
func (m *Module) Err() error {
	if !m.usable() && m.err == nil {
		return &Error{Kind: ErrInvalid, Err: errNotMade}
	}
	return m.err
}

// Warnings returns, as [*Error] values, what the last output had to leave out:
// source text in DWARF 4, say, or a location in a block that has no code.
func (m *Module) Warnings() []error { return slices.Clone(m.warnings) }

func (m *Module) usable() bool { return m.err == nil && m.stamp != 0 }

func (m *Module) spec() *arch.Spec { return arch.Ref(m.target).Spec() }

// owns reports whether the module can use h, and records an error if h is foreign.
func (m *Module) owns(at site, h handle, what string) bool {
	if !m.usable() {
		return false
	}
	if h.stamp != m.stamp {
		m.failForeign(at, h, what)
		return false
	}
	return true
}

func (m *Module) failForeign(at site, h handle, what string) {
	if h.stamp == 0 {
		m.failf(at, ErrInvalid, "the %s is missing", what)
		return
	}
	m.failf(at, ErrHandle, "the %s belongs to another module, or to this one before Reset", what)
}

// checkText reports whether s can be a DWARF string.
func (m *Module) checkText(at site, what, s string) bool {
	if hasByte(s, 0) {
		m.failf(at, ErrInvalid, "the %s %q holds NUL", what, s)
	}
	return m.usable()
}

// hasByte loops over a short string, which is quicker than a call.
func hasByte(s string, c byte) bool {
	if len(s) > 8 {
		return strings.IndexByte(s, c) >= 0
	}
	for i := range len(s) {
		if s[i] == c {
			return true
		}
	}
	return false
}

// checkName is checkText for a string that must not be empty.
func (m *Module) checkName(at site, what, s string) bool {
	if s == "" {
		m.failf(at, ErrInvalid, "the %s is empty", what)
	}
	return m.checkText(at, what, s)
}
