package dwarfgen

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/resolve"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/target"
	"github.com/dwarfgen/dwarfgen/visamap"
)

// Offset counts bytes of machine code from the start of a kernel.
type Offset = visamap.Offset

// Module is the debug information of one or more kernels. Make one with [New].
type Module struct {
	target   target.Target
	stamp    stamp
	recorded record.Module
	err      error

	// What the checks need while the module is filled in.
	fileIDs     record.Names[record.FileID]
	kernelNames record.Names[record.KernelID]
	rowScope    handle // of the last row; zero when the next row needs every check
	lastLocal   handle // the last variable, if it is in a routine; zero when the next live range needs every check
	builder     builder
	orphanCalls uint64 // the process's count when the module was last empty

	output   resolve.Output
	stages   *stages // nil while the module has borrowed none
	isReused bool    // it has been Reset, so it keeps its stages and copies nothing
	report   record.Report
	warnings []error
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

// New returns an empty module for a target.
func New(t target.Target, options ...Option) *Module {
	m := &Module{target: t}
	config := &m.recorded.Config
	config.Language = uint16(C)
	config.Spec = arch.Ref(t).Spec()
	if config.Spec != nil {
		config.Version = config.Spec.Dialect.Version
	}
	for _, o := range options {
		if o.apply != nil {
			o.apply(config)
		}
	}
	config.Directory, _ = mapPrefix(config.Prefixes, config.Directory)
	m.empty()
	return m
}

// Reset empties the module and keeps its target, options and memory, so that a
// JIT describes kernel after kernel without allocating. Earlier handles stop
// working, and what [Module.Sections] returned will be overwritten.
func (m *Module) Reset() {
	m.isReused = true
	m.empty()
}

func (m *Module) empty() {
	for m.stamp = 0; m.stamp == 0; {
		m.stamp = stamp(lastStamp.Add(1))
	}
	m.recorded.Reset()
	m.fileIDs.Reset()
	m.kernelNames.Reset()
	m.rowScope, m.lastLocal = handle{}, handle{}
	m.orphanCalls = orphanCalls.Load()
	m.warnings, m.err = nil, nil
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

// has is [Module.owns] without the error. It is inlined, and spares the caller a site.
func (m *Module) has(h handle) bool { return h.stamp == m.stamp && m.usable() }

// owns reports whether the module can use h, and records an error if h is foreign.
func (m *Module) owns(at site, h handle, what string) bool {
	if m.usable() && h.stamp != m.stamp {
		m.failForeign(at, h, what)
	}
	return m.usable()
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
	if strings.IndexByte(s, 0) >= 0 {
		m.failf(at, ErrInvalid, "the %s %q holds NUL", what, s)
	}
	return m.usable()
}

// checkName is checkText for a string that must not be empty.
func (m *Module) checkName(at site, what, s string) bool {
	if s == "" {
		m.failf(at, ErrInvalid, "the %s is empty", what)
	}
	return m.checkText(at, what, s)
}
