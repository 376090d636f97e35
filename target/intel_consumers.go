package target

import (
	"debug/elf"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/expr"
)

var intelConsumers = arch.Consumers{
	InstructionAlign: 8,
	Demands: []arch.Demand{
		{
			Check:       "intel-line-version",
			Consequence: "Intel's PTI profiler skips the table and shows no lines",
			Broken:      lineVersions(func(version int) bool { return version != 4 }),
		},
		{
			Check: "intel-zebin-section", Error: true,
			Consequence: "ocloc validate rejects the ZeBin",
			Broken:      foreignZeBinSections,
		},
		{
			Check: "intel-addend-in-place", Error: true,
			Consequence: "Intel's gdb adds the two, and misreads the file unless the runtime has loaded it",
			Broken:      addendsInPlace,
		},
		{
			Check: "intel-lane-without-list", Error: true,
			Consequence: `Intel's gdb fails with "Unhandled DWARF expression opcode 0xed"; in a location list it reads the same bytes`,
			BrokenBy:    laneBeforeRegister,
		},
		{
			Check:       "intel-high-register",
			Consequence: "Intel's gdb 15.2 cannot read the variable",
			BrokenBy:    highRegister,
		},
		{
			Check:       "intel-slm-producer",
			Consequence: "Intel's gdb reads global memory in place of shared local memory",
			Broken:      unheededPointers,
			BrokenBy:    unheededVariable,
		},
		{
			Check:       "intel-slm-address",
			Consequence: "the address is wrong if the pointer has that bit already",
			BrokenBy:    addedSharedMark,
		},
	},
}

// foreignZeBinSections applies only to a file with kernel metadata: a bare
// debug ELF is never given to the runtime.
func foreignZeBinSections(b *arch.Binary) (breaches []arch.Breach) {
	if !hasSection(b, func(s elffile.Section) bool { return s.Name == ".ze_info" }) {
		return nil
	}
	// The names that the runtime's decoder knows. Older ones refuse a plain ".text" too.
	names := []string{".text", ".data.const", ".data.const.string", ".data.global", ".data.global_const"}
	for _, s := range b.Sections {
		known := slices.Contains(names, s.Name) || strings.HasPrefix(s.Name, ".text.") || strings.HasPrefix(s.Name, ".debug_")
		if s.Type == elf.SHT_DYNSYM || s.Type == elf.SHT_PROGBITS && !known {
			breaches = append(breaches, arch.Breach{Place: s.Name, Message: "a ZeBin may not have this section"})
		}
	}
	return breaches
}

func addendsInPlace(b *arch.Binary) (breaches []arch.Breach) {
	// gdb leaves the relocations of the runtime's loaded copy alone. A file that says it is for x86-64 is for stock tools.
	if b.Type == elf.ET_EXEC || b.Machine == elf.EM_X86_64 {
		return nil
	}
	for _, place := range b.AddendsInPlace {
		breaches = append(breaches, arch.Breach{Place: place, Message: "a field with a RELA relocation holds other than 0"})
	}
	return breaches
}

// isOf2022 reports whether an expression is in IGC's older dialect, which was for an older debugger.
func isOf2022(e expr.Expression) bool {
	return slices.ContainsFunc(e, func(o expr.Op) bool {
		if o.Kind == expr.Const {
			tag := o.Args[0] >> igcTagShift
			return tag == igcScratchTag || tag == igcSharedTag
		}
		return o.Kind == expr.RegNumbered || o.Kind == expr.PushBits
	})
}

// laneBeforeRegister follows gdb's search for whether an expression needs a frame,
// which stops at the first register and does not know the lane operator.
func laneBeforeRegister(l arch.LocationFacts) string {
	if isOf2022(l.Operators) {
		return ""
	}
	for _, o := range l.Operators {
		switch _, namesRegister := o.Register(); {
		case !l.Alone || namesRegister || o.Kind == expr.RegBits || o.Kind == expr.FrameOffset || o.Kind == expr.CallFrameCFA:
			return ""
		case o.Kind == expr.PushLane:
			return "has a lone expression that takes the lane before any register"
		}
	}
	return ""
}

func highRegister(l arch.LocationFacts) string {
	if slices.ContainsFunc(l.Registers, func(number uint64) bool { return number >= intelHighRegisters }) {
		return "lies in r256 or above"
	}
	return ""
}

const unheeded = `has an address class, and its unit's producer lacks "` + intelProducer + `"`

func unheededVariable(l arch.LocationFacts) string {
	if l.AddressClass != 0 && !strings.Contains(l.Producer, intelProducer) && !isOf2022(l.Operators) {
		return unheeded
	}
	return ""
}

func unheededPointers(b *arch.Binary) (breaches []arch.Breach) {
	for _, u := range b.Units {
		i := slices.IndexFunc(u.Pointers, func(p arch.PointerFacts) bool { return p.Class != 0 })
		if i >= 0 && !strings.Contains(u.Producer, intelProducer) {
			breaches = append(breaches, arch.Breach{Place: u.Pointers[i].Place, Message: "a pointer type " + unheeded})
		}
	}
	return breaches
}

func addedSharedMark(l arch.LocationFacts) string {
	addsMark := func(o expr.Op) bool { return o.Kind == expr.PlusConst && o.Args[0]&intelSharedBase != 0 }
	if l.AddressClass != 0 && len(l.Registers) > 0 && slices.ContainsFunc(l.Operators, addsMark) {
		return "is found by adding bit 28, the mark of shared local memory, to a pointer"
	}
	return ""
}
