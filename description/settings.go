package description

import (
	"slices"
	"sync"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/internal/jsonin"
	"github.com/dwarfgen/dwarfgen/linetable"
	"github.com/dwarfgen/dwarfgen/target"
)

// settings is what the description and the caller ask of a new module, in a form that can be compared.
type settings struct {
	target              target.Target
	policy              linetable.Policy
	producer, directory string
	language            language
	addressSize         jsonin.Opt[uint8]
	version             jsonin.Opt[uint8]
	overridingVersion   int
	keep, linesOnly     bool
}

// configuredModule is a module and what it was made with.
type configuredModule struct {
	m        *dwarfgen.Module
	settings settings
	prefixes []Prefix
	hasSPIRV bool // which adds options of its own
}

// idleModules holds modules whose output has been written. A JIT emits kernel after kernel
// with the same settings, and a new module would be a quarter of what each call allocates.
var idleModules sync.Pool

// takeModule sets c.m to an empty module.
func (c *configuredModule) takeModule(fromSPIRV []dwarfgen.Option) {
	c.hasSPIRV = len(fromSPIRV) > 0
	idle, _ := idleModules.Get().(*configuredModule)
	if idle == nil || c.hasSPIRV || idle.settings != c.settings || !slices.Equal(idle.prefixes, c.prefixes) {
		c.m = dwarfgen.New(c.settings.target, c.appendOptions(fromSPIRV)...)
		return
	}
	c.m = idle.m
	c.m.Reset()
}

// giveBack lets another description use the module.
func (c configuredModule) giveBack() {
	if !c.hasSPIRV {
		idleModules.Put(&c)
	}
}

// appendOptions lists the options so that the later ones win.
func (c *configuredModule) appendOptions(options []dwarfgen.Option) []dwarfgen.Option {
	s := &c.settings
	options = append(options, dwarfgen.Statements(s.policy))
	if s.producer != "" {
		options = append(options, dwarfgen.Producer(s.producer))
	}
	if s.directory != "" {
		options = append(options, dwarfgen.Directory(sourcePath(s.directory)))
	}
	if s.language != 0 {
		options = append(options, dwarfgen.SourceLanguage(dwarfgen.Language(s.language)))
	}
	if s.addressSize.Set {
		options = append(options, dwarfgen.AddressSize(int(s.addressSize.Value)))
	}
	if s.version.Set {
		options = append(options, dwarfgen.Version(int(s.version.Value)))
	}
	if s.overridingVersion != 0 {
		options = append(options, dwarfgen.Version(s.overridingVersion))
	}
	for _, p := range c.prefixes {
		options = append(options, dwarfgen.PrefixMap(sourcePath(p.Old), sourcePath(p.New)))
	}
	if s.keep {
		options = append(options, dwarfgen.Keep())
	}
	if s.linesOnly {
		options = append(options, dwarfgen.LinesOnly())
	}
	return options
}
