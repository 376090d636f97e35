package dwarfgen

import (
	"errors"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/linetable"
)

// Option is a choice made in [New].
type Option struct{ apply func(*record.Config) }

var errNotMade = errors.New("the module was not made by New")

// Producer names the compiler. Some tools need a name, so the default is "dwarfgen".
func Producer(name string) Option { return Option{func(c *record.Config) { c.Producer = name }} }

// Directory is what relative file names are relative to. By default it is left
// unsaid, so that the output does not depend on where it was made.
func Directory(path string) Option { return Option{func(c *record.Config) { c.Directory = path }} }

// SourceLanguage tells a debugger how to parse expressions and print values.
// The default is [C].
func SourceLanguage(l Language) Option {
	return Option{func(c *record.Config) { c.Language = uint16(l) }}
}

// Version chooses DWARF 4 or 5. The default is 4 for Intel, NVIDIA and PTX, whose
// tools misread 5, and 5 for the others.
func Version(v int) Option { return Option{func(c *record.Config) { c.Version = v }} }

// AddressSize is 8 bytes, the default, or 4, which makes [Module.WriteELF] write ELF32.
func AddressSize(bytes int) Option { return Option{func(c *record.Config) { c.AddressSize = bytes }} }

// Statements chooses which rows a debugger stops at. The default is [linetable.FirstVisit].
func Statements(p linetable.Policy) Option { return Option{func(c *record.Config) { c.Policy = p }} }

// LinesOnly writes what a profiler needs: rows, functions and inlined calls.
// Types, variables, blocks and call frames may be recorded but are left out.
func LinesOnly() Option { return Option{func(c *record.Config) { c.LinesOnly = true }} }

// Keep makes [Module.Attach] keep what a binary's DWARF says of the functions
// that the module does not describe. It makes [Module.AttachText] keep the text's own
// lines and inlined calls for each function that is given no instructions.
func Keep() Option { return Option{func(c *record.Config) { c.Keep = true }} }

// Language is a DW_LANG code. Codes with no constant here work too.
type Language uint16

// Languages that GPU debuggers know.
const (
	C         Language = 0x0c // C99
	Fortran   Language = 0x0e // Fortran 95
	Python    Language = 0x14
	OpenCL    Language = 0x15
	Go        Language = 0x16
	Rust      Language = 0x1c
	Julia     Language = 0x1f
	CPlusPlus Language = 0x21 // C++14; also CUDA, HIP and SYCL
	Assembly  Language = 0x8001
)

func (m *Module) checkConfig() {
	switch c := &m.recorded.Config; {
	case m.recorded.Spec == nil:
		m.failf(site{}, ErrInvalid, "no target was chosen")
	case c.Version != 4 && c.Version != 5:
		m.failf(site{}, ErrUnsupported, "DWARF version %d: want 4 or 5", c.Version)
	case c.AddressSize != 0 && c.AddressSize != 4 && c.AddressSize != 8:
		m.failf(site{}, ErrUnsupported, "address size %d: want 4 or 8", c.AddressSize)
	case c.Policy > linetable.EveryLine:
		m.failf(site{}, ErrInvalid, "unknown statement %v", c.Policy)
	default:
		m.checkText(site{}, "producer", c.Producer)
		m.checkText(site{}, "directory", c.Directory)
		for _, p := range c.Prefixes {
			m.checkName(site{}, "prefix", p.Old)
			m.checkText(site{}, "prefix", p.New)
		}
	}
}
