package description

import (
	"errors"
	"fmt"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/internal/jsonin"
	"github.com/dwarfgen/dwarfgen/target"
)

// build replays the description into a module. Some faults show only when that
// is written: see [Description.locate].
func (d *Description) build(o Options) (*builder, error) {
	b := &builder{
		Description: d, options: o,
		files:    map[string]dwarfgen.File{},
		contents: map[string][]byte{},
		entities: map[string]*entity{},
		sources:  map[string]declaredFunction{},
		callees:  map[callee]dwarfgen.Function{},
		modules:  map[string]*spirvModule{},
	}
	for _, step := range []func(){b.parseSPIRV, b.newModule, b.addFiles, b.importSPIRV, b.fillModule, b.finishSPIRV} {
		step()
		if b.err != nil {
			return nil, b.err
		}
	}
	return b, nil
}

// builder replays a description. As in the module, the first error sticks and
// what follows it has no effect. It visits objects by sorted key, so that their
// order in the text changes nothing.
type builder struct {
	*Description
	options Options
	configuredModule
	files    map[string]dwarfgen.File // by name as written
	contents map[string][]byte        // by path
	entities map[string]*entity
	depth    int // of the entities being built
	sources  map[string]declaredFunction
	callees  map[callee]dwarfgen.Function
	modules  map[string]*spirvModule // by the key of their contents
	err      error
}

// fail records err, if any, against key in the object at a place.
func (b *builder) fail(at jsonin.Place, key string, err error) {
	if err != nil && b.err == nil {
		b.err = b.doc.ErrorAt(at, key, err)
	}
}

func (b *builder) failf(at jsonin.Place, key, format string, args ...any) {
	b.fail(at, key, fmt.Errorf(format, args...))
}

// blame puts a new error of the module down to the object just recorded.
func (b *builder) blame(at jsonin.Place, key string) { b.fail(at, key, b.m.Err()) }

// find returns the entry that the value of key names, or else fails.
func find[V any](b *builder, entries map[string]*V, what, name string, at jsonin.Place, key string) *V {
	entry := entries[name]
	if entry == nil && b.err == nil {
		b.fail(at, key, jsonin.Unknown(what, name, sortedKeys(entries)))
	}
	return entry
}

func (b *builder) newModule() {
	root := &b.root
	t := root.Target.Target
	if t == (target.Target{}) && b.options.Attach != nil {
		if why := b.options.Attach.noTarget; why != nil {
			b.failf(root.Place, "", `missing key "target": %w`, why)
			return
		}
		t = b.options.Attach.target
	}
	if t == (target.Target{}) {
		b.fail(root.Place, "", errors.New(`missing key "target"`))
		return
	}
	if root.Processor != "" {
		var err error
		t, err = t.WithProcessor(root.Processor)
		b.fail(root.Place, "processor", err)
	}
	b.settings = settings{
		target: t, policy: root.Statements.Policy, producer: root.Producer, directory: root.Directory, language: root.Language,
		addressSize: root.AddressSize, version: root.DWARF, overridingVersion: b.options.DWARF, keep: b.options.Keep, linesOnly: b.options.LinesOnly,
	}
	for _, p := range root.PrefixMap {
		b.prefixes = append(b.prefixes, Prefix{p.Old, p.New})
	}
	b.prefixes = append(b.prefixes, b.options.Prefixes...)
	b.takeModule(b.spirvOptions())
	b.blame(root.Place, "")
}

func (b *builder) fillModule() {
	root := &b.root
	if len(root.Kernels) == 0 {
		b.failf(root.Place, "kernels", "there is no kernel")
	}
	b.addTypes()
	b.addSourceFunctions()
	for i := range root.Globals {
		b.addGlobal(&root.Globals[i])
	}
	for _, i := range root.Imports {
		into, isNamespace := b.owner(i.Owner, i.Place).(dwarfgen.Namespace)
		if !isNamespace && i.Owner != "" {
			b.failf(i.Place, "owner", "%q is not a namespace", i.Owner)
		}
		b.m.Import(into, b.entity(i.Entity, i.Place, "entity"), b.pos(&i.position, noFile))
		b.blame(i.Place, "")
	}
	b.addAttributes(root.Attributes, b.m.AddAttribute)
	for i := 0; i < len(root.Kernels) && b.err == nil; i++ {
		b.addKernel(&root.Kernels[i])
	}
}
