package bench

import (
	"debug/dwarf"
	"sync"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/target"
)

// location returns where a variable is in one of its four intervals: a VGPR, a
// spill, another VGPR, and an SGPR. Slots are even, so that 8 bytes fit in each.
func location(interval int, slot uint32) dwarfgen.Location {
	switch n := 2 * int(slot); interval {
	case 0:
		return dwarfgen.PerLane(target.VGPR(n))
	case 1:
		return dwarfgen.PerLaneSpill(int64(4 * n))
	case 2:
		return dwarfgen.PerLane(target.VGPR(2*slotCount + n))
	default:
		return dwarfgen.Uniform(target.SGPR(n % 100))
	}
}

// expressions returns the DWARF expression for each interval, within that each
// slot, and within that each size of type. The peers know no target, so they are
// handed these, where dwarfgen has to work each out.
var expressions = sync.OnceValues(func() (all []string, err error) {
	m := dwarfgen.New(gfx942)
	k := m.Kernel("k", dwarfgen.Pos{}, nil)
	k.SetSize(FunctionStride)
	k.SetLanes(lanes)
	for interval := range len(Variable{}.Live) {
		for slot := range uint32(slotCount) {
			for size := range typeSizes {
				k.Var("", m.Signed("t", 1<<size)).Always(location(interval, slot))
			}
		}
	}
	debug, err := m.Sections()
	if err != nil {
		return nil, err
	}
	d, err := decode(debug)
	if err != nil {
		return nil, err
	}
	for entries := d.Reader(); ; {
		e, err := entries.Next()
		if e == nil {
			return all, err
		}
		if expression, ok := e.Val(dwarf.AttrLocation).([]byte); ok {
			all = append(all, string(expression))
		}
	}
})

// decode opens sections with the standard library's reader.
func decode(debug elfpack.Debug) (*dwarf.Data, error) {
	d, err := dwarf.New(section(debug, "abbrev"), nil, nil, section(debug, "info"), section(debug, "line"), nil, nil, section(debug, "str"))
	if err != nil {
		return nil, err
	}
	return d, d.AddSection(".debug_rnglists", section(debug, "rnglists"))
}

func section(debug elfpack.Debug, name string) []byte {
	for _, s := range debug.Sections {
		if s.Name == ".debug_"+name {
			return s.Data
		}
	}
	return nil
}
