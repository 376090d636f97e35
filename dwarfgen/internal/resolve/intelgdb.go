package resolve

import (
	"cmp"
	"debug/dwarf"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/target"
)

// This file holds what Intel's gdb needs beyond right DWARF, and warns of what it misreads.

// partsReadElsewhere is the warning for a fault of Intel's gdb. It keeps the address space
// in a value's type, and so loses the space when it fetches one member or element alone.
const partsReadElsewhere = "Intel's gdb reads it whole from shared local memory, but a single member or element from global memory: print the whole, then $[i] or $.member"

// warnOfLostSpace reports a variable in shared local memory that is read from elsewhere.
func (l *locator) warnOfLostSpace(v *Variable) {
	if v.AddressSpace == 0 || l.m.Spec.Dialect.SpacesProducer == "" {
		return
	}
	switch kind := l.layout.Kind; {
	case l.variable.Parameter != 0:
		l.Warnf(l.variable.Site(), record.Unsupported, "Intel's gdb reads a parameter in shared local memory from global memory")
	case kind == record.CompositeShape || kind == record.ArrayShape:
		l.Warnf(l.variable.Site(), record.Unsupported, partsReadElsewhere)
	}
}

// producer returns the units' DW_AT_producer.
func (r *Resolver) producer() string {
	own, needed := cmp.Or(r.m.Producer, "dwarfgen"), r.m.Spec.Dialect.SpacesProducer
	if needed == "" || r.m.LinesOnly {
		return own
	}
	if hasPointers := r.checkSpacePointers(); !hasPointers && !placesInShared(r.m) || strings.Contains(own, needed) {
		return own
	}
	return own + " (address spaces as in " + needed + ")"
}

// checkSpacePointers reports whether any type points into an address space that has a number.
func (r *Resolver) checkSpacePointers() (found bool) {
	decls := &r.m.Decls
	for id, decl := range decls.All() {
		if decl.Shape.Kind != record.PointerShape {
			continue
		}
		items := decls.ItemsOf(id)
		find := func(name dwarf.Attr) int { return slices.IndexFunc(items, isAttribute(name)) }
		if find(r.m.Spec.Dialect.PointerSpace) < 0 {
			continue
		}
		found = true
		if i := find(dwarf.AttrType); i >= 0 {
			to := r.module.Decls[items[i].Value].Canonical
			if kind := decls.LayoutOf(to, 0).Kind; kind == record.CompositeShape || kind == record.ArrayShape {
				r.Warnf(record.Site{}, record.Unsupported, "a pointer leads to the type %q: %s", cmp.Or(decls.NameOf(to), "[]"), partsReadElsewhere)
			}
		}
	}
	return found
}

func placesInShared(m *record.Module) bool {
	for _, location := range m.Locations.All() {
		if location.Space == target.Shared {
			return true
		}
	}
	for _, operands := range m.Operands.All() {
		if operands.Inner.Space == target.Shared {
			return true
		}
	}
	for _, f := range m.Functions.All() {
		if f.FrameBase.Space == target.Shared {
			return true
		}
	}
	return false
}
