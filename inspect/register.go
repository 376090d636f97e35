package inspect

import (
	"cmp"
	"maps"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/arch"
)

// Register is a register of a stopped wave.
type Register struct {
	Name    string // as [State] has it
	Bytes   int    // of one copy
	PerLane bool   // each lane has a copy
}

// Registers lists "pc", which is Stop.PC, and then the target's registers that
// the wave's state knows in any lane.
func (s Stopped) Registers() []Register {
	spec, lanes := arch.Ref(s.Target).Spec(), cmp.Or(s.Lanes, maxLanes)
	maskBytes := wordBytes
	if lanes > 8*wordBytes {
		maskBytes *= 2
	}
	shapes := []registerShape{{"exec", maskBytes, 1}, {"exec", wordBytes, 1}}
	for _, name := range slices.Sorted(maps.Keys(spec.Evaluation.Status)) {
		shapes = append(shapes, registerShape{name, spec.Evaluation.Status[name], 1})
	}
	for i := range spec.Registers {
		if file := &spec.Registers[i]; file.Lanes == 0 || s.Lanes == 0 || file.Lanes == s.Lanes {
			for n := range file.Count {
				shapes = append(shapes, shapeOf(s.Target, file, file.First+n))
			}
		}
	}
	registers := []Register{{Name: "pc", Bytes: 8}}
	listed := map[string]bool{"pc": true}
	for _, shape := range shapes {
		data := make([]byte, shape.bytes)
		for lane := 0; lane < min(shape.copies, lanes) && !listed[shape.name]; lane++ {
			if s.State.ReadRegister(shape.name, lane*shape.bytes, data) {
				listed[shape.name] = true
				registers = append(registers, Register{shape.name, shape.bytes, shape.copies > 1})
			}
		}
	}
	return registers
}
