package image

import (
	"bytes"
	"debug/elf"

	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/inspect/internal/fault"
	"github.com/dwarfgen/dwarfgen/target"
)

func identify(raw []byte) (target.Target, error) {
	if len(raw) < 52 || string(raw[:4]) != elf.ELFMAG {
		return target.Target{}, fault.Whole(fault.ELF, "not an ELF file")
	}
	machine := elf.Machine(le.Uint16(raw[18:]))
	for _, t := range target.All() {
		if t.Machine() == machine || machine == 182 && t == target.Intel {
			return withProcessor(t, raw), nil
		}
	}
	return target.Target{}, fault.Whole(fault.ELF, "no target has ELF machine %d", machine)
}

// withProcessor adds the processor that the file names, if it can be read.
func withProcessor(t target.Target, raw []byte) target.Target {
	if f, err := elfpack.Read(bytes.NewReader(raw), int64(len(raw))); err == nil {
		if exact, err := f.Target(); err == nil {
			return exact
		}
	}
	return t
}

func relocationShape(t target.Target, kind uint32) (size int, shift uint) {
	t, _ = t.WithProcessor("") // choosing none cannot fail
	return map[target.Target]map[uint32]int{
		target.Intel: {1: 8, 2: 4}, target.AMDGPU: {3: 8, 6: 4}, target.NVIDIA: {2: 8, 1: 4}, target.X86_64: {1: 8, 10: 4},
	}[t][kind], 0
}
