package wave

import (
	"debug/elf"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/inspect/internal/image"
	"github.com/dwarfgen/dwarfgen/internal/callframe"
	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/eval"
	"github.com/dwarfgen/dwarfgen/internal/isa/sass"
)

// NVIDIA's instructions from sm_70 on, as nvdisasm decodes them.
const (
	sassBytes        = 16
	sassOpcodeMask   = 0xfff
	sassCallAbsolute = 0x943 // a relocation gives its target
	sassCallRelative = 0x944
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

// soleCall finds the return address of the one call of the function at the
// evaluator's place, in the code that a cubin has loaded. It is false if there
// are several, or the function's address is taken.
func (e *evaluator) soleCall() (uint64, bool) {
	img, function := e.program.Image, e.program.SymbolAt(e.at.PC)
	sm, err := strconv.Atoi(strings.TrimRight(strings.TrimPrefix(e.target.Processor(), "sm_"), "af"))
	if function == nil || img.Machine != elf.EM_CUDA || err != nil || sm < 70 {
		return 0, false
	}
	var uses []uint64
	home := function.Home
	for at := uint64(0); at+sassBytes <= uint64(len(home.Data)); at += sassBytes {
		word := cursor.Uint(home.Data[at : at+8])
		if word&sassOpcodeMask == sassCallRelative && home.Base+at+sassBytes+callDistance(word, sm) == function.PC {
			uses = append(uses, home.Addr+at)
		}
	}
	for _, table := range img.Sections {
		if !table.IsRelocations() || uint64(table.Info) >= uint64(len(img.Sections)) {
			continue
		}
		s := img.Sections[table.Info]
		if !s.Has(elf.SHF_ALLOC) || s.IsCode() && s.Addr == 0 { // not loaded
			continue
		}
		calls, ok := e.relocatedCalls(table, s, function)
		if !ok {
			return 0, false
		}
		uses = append(uses, calls...)
	}
	if len(uses) != 1 {
		return 0, false
	}
	return uses[0] + sassBytes + e.LoadBias, true
}

// callDistance returns the bytes from the next instruction to a relative call's target.
func callDistance(word uint64, sm int) uint64 {
	if sm < 90 {
		return uint64(int64(word) >> 32)
	}
	return uint64(int64(word)>>34)<<10 | word>>16&0xff<<2
}

// relocatedCalls returns the addresses of a section's calls of a function, and
// false if it refers to the function in any other way.
func (e *evaluator) relocatedCalls(table, s *image.Section, function *image.Symbol) (calls []uint64, ok bool) {
	img := e.program.Image
	relocations, err := img.File.Relocations(&img.File.Sections[table.Index], table.Data)
	if err != nil || e.budget.Spend(len(relocations)) != nil {
		return nil, false
	}
	for _, r := range relocations {
		if uint64(r.Symbol) >= uint64(len(img.Symbols)) {
			return nil, false
		}
		if symbol := img.Symbols[r.Symbol]; symbol.Home != function.Home || symbol.PC+r.Addend != function.PC {
			continue
		}
		// A loaded image may count from address 0 or from its section's start.
		offset := r.Offset
		if offset >= s.Addr {
			offset -= s.Addr
		}
		if c := cursor.At(s.Data, offset); !s.IsCode() || c.U64()&sassOpcodeMask != sassCallAbsolute {
			return nil, false
		}
		calls = append(calls, s.Addr+offset)
	}
	return calls, true
}
