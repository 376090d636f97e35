package amdcode

import (
	"fmt"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/crash"
)

// PageBytes is the unit in which a faulting address is reported.
const PageBytes = 4096

// PointersInto returns the pairs of registers that point into a page in active
// lanes. If there are none, it returns the sums of a pair of SGPRs and a VGPR that
// do, which is the other way in which an instruction gives a global address.
func PointersInto(state inspect.State, page uint64) (pointers []crash.Pointer) {
	const vgprs, sgprs, wordRange = 256, 106, 1 << 32
	if page == 0 { // most registers hold small numbers
		return nil
	}
	lanes := activeLanes(state)
	add := func(name string, lanes []int, addressIn func(lane int) (uint64, bool)) {
		p := crash.Pointer{Registers: name}
		for _, lane := range lanes {
			if address, known := addressIn(lane); known && address-page < PageBytes {
				p.Addresses = append(p.Addresses, crash.Address{Lane: lane, Address: address})
			}
		}
		if p.Addresses != nil {
			pointers = append(pointers, p)
		}
	}
	for v := range vgprs - 1 {
		add(fmt.Sprintf("v[%d:%d]", v, v+1), lanes, func(lane int) (uint64, bool) { return pair(state, "v", v, lane) })
	}
	inPairs := len(pointers) > 0
	for s := 0; s < sgprs; s += 2 {
		name := fmt.Sprintf("s[%d:%d]", s, s+1)
		base, known := pair(state, "s", s, 0)
		add(name, []int{-1}, func(int) (uint64, bool) { return base, known })
		if !known || inPairs || base < wordRange || base-page < PageBytes || page-base >= wordRange {
			continue
		}
		for v := range vgprs {
			add(fmt.Sprintf("%s + v%d", name, v), lanes, func(lane int) (uint64, bool) {
				offset, known := register(state, "v", v, lane)
				return base + offset, known
			})
		}
	}
	return pointers
}
