package encode

import (
	"hash/maphash"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
)

// stringTable finds the strings that .debug_str holds already. It is an open-addressed hash table, at most
// half full, of offsets into the section. A map of strings would chase each key to wherever the compiler left it.
type stringTable struct {
	slots []stringSlot
	used  int
}

type stringSlot struct {
	hash uint32
	end  uint32 // the offset after the string's NUL; 0 in a free slot
}

// hashSeed differs from run to run, which changes no output.
var hashSeed = maphash.MakeSeed()

const firstStringSlots = 64

func (t *stringTable) reset() { t.slots, t.used = record.Zeroed(t.slots, firstStringSlots), 0 }

// offsetOf returns where a string is in the section, to which it adds the string if need be.
func (t *stringTable) offsetOf(s string, in *section) int {
	hash := uint32(maphash.String(hashSeed, s))
	for i := hash; ; i++ {
		slot := &t.slots[i&uint32(len(t.slots)-1)]
		if slot.end == 0 {
			start := in.size()
			in.string(s)
			*slot = stringSlot{hash, uint32(in.size())}
			t.noteAdded()
			return start
		}
		if start := int(slot.end) - 1 - len(s); slot.hash == hash && in.hasString(start, s) {
			return start
		}
	}
}

func (t *stringTable) noteAdded() {
	t.used++
	if 2*t.used < len(t.slots) {
		return
	}
	old := t.slots
	t.slots = make([]stringSlot, 2*len(old))
	mask := uint32(len(t.slots) - 1)
	for _, slot := range old {
		i := slot.hash & mask
		for slot.end != 0 && t.slots[i].end != 0 {
			i = (i + 1) & mask
		}
		if slot.end != 0 {
			t.slots[i] = slot
		}
	}
}
