package wave

import (
	"debug/elf"

	"github.com/dwarfgen/dwarfgen/internal/callframe"
	"github.com/dwarfgen/dwarfgen/internal/eval"
	"github.com/dwarfgen/dwarfgen/internal/isa/sass"
)

// kernelOffsetColumn is ptxas's return column for a function that lies within its
// kernel. Its rule adds a register to the kernel's address, and means the value
// that the register had on entry.
const kernelOffsetColumn = classRegister<<classShift | 0x100

// misplaced reports whether a cubin's code saves a register elsewhere than its
// rule says. In optimised code, ptxas 13.0 leaves the size of a function's
// variables out of those offsets, and writes expressions that are wrong too.
func (e *evaluator) misplaced(number uint64, rules *eval.Frame) bool {
	const stackPointer, mostSearched = 1, 1 << 14 // R1; bytes of code
	rule, function := rules.Registers[number], rules.FDE
	if e.program.Image.Machine != elf.EM_CUDA || number>>classShift != classRegister {
		return false
	}
	if rule.Kind != callframe.Offset || rules.Row.CFA.Register != classRegister<<classShift|stackPointer {
		return rule.Kind == callframe.Expression
	}
	const anyProcessor = 90 // STL has had one encoding since sm_70
	stored := false
	code := e.program.Code(function.Low)
	code = code[:min(uint64(len(code)), function.High-function.Low, mostSearched)]
	for at := 0; at < len(code); at += sass.Size {
		in := sass.Decode(anyProcessor, code[at:], 0)
		to := in.Address
		if in.Op == sass.Store && to.Space == sass.Local && to.Base == stackPointer && to.Uniform == sass.RZ && uint64(in.Sources[0].Reg) == number&numberMask {
			if int64(to.Offset) == rules.Row.CFA.Offset+rule.Offset {
				return false
			}
			stored = true
		}
	}
	e.charge(len(code) / sass.Size)
	return stored
}
