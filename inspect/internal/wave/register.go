package wave

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/target"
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
	spec, lanes := arch.Ref(s.Target).Spec(), cmp.Or(s.Lanes, MaxLanes)
	maskBytes := WordBytes
	if lanes > 8*WordBytes {
		maskBytes *= 2
	}
	shapes := []RegisterShape{{"exec", maskBytes, 1}, {"exec", WordBytes, 1}}
	for file := range spec.RegisterFiles {
		if file.Lanes == 0 || s.Lanes == 0 || file.Lanes == s.Lanes {
			for n := range file.Count {
				shapes = append(shapes, shapeOf(s.Target, file, file.First+n))
			}
		}
	}
	registers := []Register{{Name: "pc", Bytes: 8}}
	listed := map[string]bool{"pc": true}
	for _, shape := range shapes {
		data := make([]byte, shape.Bytes)
		for lane := 0; lane < min(shape.Copies, lanes) && !listed[shape.Name]; lane++ {
			if s.State.ReadRegister(shape.Name, lane*shape.Bytes, data) {
				listed[shape.Name] = true
				registers = append(registers, Register{shape.Name, shape.Bytes, shape.Copies > 1})
			}
		}
	}
	return registers
}

// widestRegister bounds a register whose size is up to a processor that is not known.
const widestRegister = 64

// RegisterShape is a register as a State knows it.
type RegisterShape struct {
	Name   string
	Bytes  int
	Copies int // the most lanes that have their own; 1 if they share it
}

// RegisterNamed returns the register that a snapshot spells in this way.
func RegisterNamed(t target.Target, spelling string) (RegisterShape, error) {
	spec, name := arch.Ref(t).Spec(), strings.ToLower(spelling)
	if name == "pc" || name == "exec" {
		return RegisterShape{name, 8, 1}, nil
	}
	for file := range spec.RegisterFiles {
		if n, found := file.Find(name); found {
			return shapeOf(t, file, n), nil
		}
	}
	if r, isAlias := spec.Dialect.Aliases[name]; isAlias && !strings.HasSuffix(name, "_lo") && !strings.HasSuffix(name, "_hi") {
		return shapeOf(t, spec.FileOf(r, 0), r.Number()), nil
	}
	if _, err := t.ParseRegister(spelling); err == nil {
		return RegisterShape{}, errors.New("a snapshot names whole registers, one at a time")
	}
	return RegisterShape{}, fmt.Errorf("%w register %q: %s has %s", target.ErrUnknown, spelling, t, arch.SummarizeRegisters(slices.Concat(spec.Registers, spec.OtherRegisters)))
}

func shapeOf(t target.Target, file *arch.RegisterFile, number int) RegisterShape {
	shape := RegisterShape{strings.ToLower(file.Name(number)), file.Bytes, 1}
	processor := arch.Ref(t).Processor()
	if shape.Bytes == 0 {
		shape.Bytes = processor.RegisterBytes
		if processor.Name == "" {
			shape.Bytes = widestRegister
		}
	}
	if file.Vector {
		shape.Copies = cmp.Or(file.Lanes, processor.Lanes, MaxLanes)
	}
	return shape
}
