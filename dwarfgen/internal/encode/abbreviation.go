package encode

import (
	"debug/dwarf"
	"slices"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/internal/dw"
)

// abbreviations works out each entry's abbreviation from the attributes that are written for it.
type abbreviations struct {
	// keys has the tag and the attributes of each abbreviation in turn, and then those of the open entry.
	keys  []abbreviationKey
	first int // of the open entry, in keys
	// The abbreviations whose keys have one hash are chained.
	chains   [1 << chainBits]uint32 // the code of the first in each; 0 for none
	declared []abbreviation         // by code, from 1
}

const chainBits = 8

type abbreviation struct {
	first, end int    // in keys
	next       uint32 // the code of the next in its chain
}

// abbreviationKey has a tag or an attribute in its upper half. The lower has
// an attribute's form, or for a tag whether the entry has children.
type abbreviationKey uint32

func (k abbreviationKey) name() uint64  { return uint64(k >> 16) }
func (k abbreviationKey) form() dw.Form { return dw.Form(k) }

func (a *abbreviations) reset() {
	a.keys, a.first, a.declared = a.keys[:0], 0, a.declared[:0]
	clear(a.chains[:])
}

func (a *abbreviations) open(tag dwarf.Tag) {
	a.keys = a.keys[:a.first]
	a.attribute(dwarf.Attr(tag), 0)
}

func (a *abbreviations) attribute(name dwarf.Attr, form dw.Form) {
	a.keys = append(a.keys, abbreviationKey(name<<16)|abbreviationKey(form))
}

// has reports whether the open entry has an attribute.
func (a *abbreviations) has(name dwarf.Attr) bool {
	return slices.ContainsFunc(a.keys[a.first+1:], func(key abbreviationKey) bool { return key.name() == uint64(name) })
}

// code returns the open entry's abbreviation code, and declares it if it is new.
func (w *entryWriter) code(hasChildren bool) uint32 {
	keys := w.keys[w.first:]
	if hasChildren {
		keys[0] |= 1
	}
	var hash uint64
	for _, key := range keys {
		hash = 31*hash + uint64(key)
	}
	chain := &w.chains[record.Mix(0, hash)>>(64-chainBits)]
	for code := *chain; code != 0; {
		known := &w.declared[code-1]
		if slices.Equal(w.keys[known.first:known.end], keys) {
			return code
		}
		code = known.next
	}
	w.declared = append(w.declared, abbreviation{w.first, len(w.keys), *chain})
	w.first, *chain = len(w.keys), uint32(len(w.declared))
	w.declare(*chain, keys)
	return *chain
}

func (w *entryWriter) declare(code uint32, keys []abbreviationKey) {
	out := &w.out.all[abbrevSection]
	out.uleb(uint64(code))
	out.uleb(keys[0].name())
	out.uint8(byte(keys[0]))
	for _, key := range keys[1:] {
		if !w.out.allows(key.form()) {
			w.Failf(record.Site{}, record.Unsupported, "attribute %#x needs form %#x, which this output cannot hold", key.name(), uint16(key.form()))
		}
		out.uleb(key.name())
		out.uleb(uint64(key.form()))
	}
	out.bytes(0, 0)
}
