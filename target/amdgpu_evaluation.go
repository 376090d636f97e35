package target

import (
	"github.com/dwarfgen/dwarfgen/internal/arch"
)

// readAMD finds scratch in either of its two views. The wave's interleaves the
// lanes word by word.
func readAMD(w *arch.Wave, a arch.Access, into []byte) bool {
	if w.Memory(a, into) {
		return true
	}
	if w.Lanes == 0 || a.Space != arch.SpacePrivate && a.Space != arch.SpacePrivateWave {
		return false
	}
	for lanes := uint64(w.Lanes); len(into) > 0; {
		word, within := a.Address/wordBytes, a.Address%wordBytes
		other := arch.Access{Space: arch.SpacePrivate, Lane: int(word % lanes), Address: word/lanes*wordBytes + within}
		if a.Space == arch.SpacePrivate {
			other = arch.Access{Space: arch.SpacePrivateWave, Address: (word*lanes+uint64(a.Lane))*wordBytes + within}
		}
		n := min(len(into), int(wordBytes-within))
		if !w.Memory(a, into[:n]) && !w.Memory(other, into[:n]) {
			return false
		}
		into, a.Address = into[n:], a.Address+uint64(n)
	}
	return true
}

// amdStackPointer takes an address in the whole wave's scratch.
func amdStackPointer(cfa uint64, w *arch.Wave) (uint64, bool) {
	if w.Processor.ScaledStack {
		return cfa, true
	}
	return cfa / uint64(max(w.Lanes, 1)), w.Processor.Name != "" && w.Lanes != 0
}
