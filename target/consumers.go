package target

import (
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/arch"
)

var amdConsumers = arch.Consumers{
	InstructionAlign:        4,
	PredatesRegisterNumbers: isCodeObjectV2,
	Demands: []arch.Demand{
		{
			Check:       "amd-stale-attribute",
			Consequence: "LLVM 22 reads it as a pointer authentication attribute",
			Broken:      staleAMDAttributes,
		},
		{
			Check: "amd-loader-section", Error: true,
			Consequence: "the ROCr loader crashes or applies the wrong relocations",
			Broken:      sectionsThatMisleadROCr,
		},
		{
			Check:       "amd-loader-symbols",
			Consequence: "the ROCr loader finds no kernels unless LOADER_USE_DYNSYM is set",
			Broken:      strippedCodeObject,
		},
	},
}

var nvidiaConsumers = arch.Consumers{
	InlinedCallOpcode:  0x90,
	InlinedNameOpcode:  0x91,
	VirtualRegister:    ptxRegister,
	AddressClasses:     map[uint64]string{1: "code", 2: "register", 3: "special register", 9: "surface", 10: "texture", 11: "sampler"},
	InstructionAlign:   8,
	UnorderedSymbols:   true,
	UnalignedSegments:  true,
	InexactCIEPointers: true,
	Demands: []arch.Demand{
		{
			Check: "nvidia-producer", Error: true,
			Consequence: `compute-sanitizer turns every report into "Error in printing record"`,
			Broken:      unitsWithoutProducer,
		},
		{
			Check:       "nvidia-dwarf-version",
			Consequence: "nvdisasm shows no lines and compute-sanitizer cannot print its reports; cuda-gdb still works",
			Broken:      lineVersions(func(version int) bool { return version > 4 }),
		},
		{
			Check:       "nvidia-instruction-length",
			Consequence: "nvdisasm shows lines at the wrong instructions; cuda-gdb and compute-sanitizer still work",
			Broken:      scaledLineTables,
		},
	},
}

func isCodeObjectV2(h elf.FileHeader) bool { return h.OSABI == amdContainer.OSABI && h.ABIVersion == 0 }

var x86Consumers = arch.Consumers{InstructionAlign: 1, OtherRegisters: otherX86Registers()}

// otherX86Registers follows the DWARF register numbers of the x86-64 psABI.
func otherX86Registers() map[uint64]string {
	names := map[uint64]string{
		49: "rflags", 50: "es", 51: "cs", 52: "ss", 53: "ds", 54: "fs", 55: "gs", 58: "fs.base", 59: "gs.base",
		62: "tr", 63: "ldtr", 64: "mxcsr", 65: "fcw", 66: "fsw",
	}
	for _, file := range []struct {
		prefix              string
		first, count, dwarf uint64
	}{{"st", 0, 8, 33}, {"mm", 0, 8, 41}, {"k", 0, 8, 118}, {"r", 16, 16, 130}} {
		for i := range file.count {
			names[file.dwarf+i] = fmt.Sprint(file.prefix, file.first+i)
		}
	}
	return names
}

var ptxName = regexp.MustCompile(`^%[a-zA-Z_]+[0-9]*$`)

// ptxRegister reads nvcc's numbering, in which a PTX register's number is its
// name in ASCII: 0x256636 is %f6.
func ptxRegister(number uint64) string {
	name := strings.TrimLeft(string(binary.BigEndian.AppendUint64(nil, number)), "\x00")
	if !ptxName.MatchString(name) {
		return ""
	}
	return name
}

func lineVersions(refused func(version int) bool) func(*arch.Binary) []arch.Breach {
	return func(b *arch.Binary) (breaches []arch.Breach) {
		for _, t := range b.LineTables {
			if refused(t.Version) {
				breaches = append(breaches, arch.Breach{Place: t.Place, Message: fmt.Sprintf("the line table has version %d", t.Version)})
			}
		}
		return breaches
	}
}

func scaledLineTables(b *arch.Binary) (breaches []arch.Breach) {
	for _, t := range b.LineTables {
		if t.MinInstructionLength != 1 {
			breaches = append(breaches, arch.Breach{Place: t.Place, Message: fmt.Sprintf("minimum_instruction_length is %d, not 1", t.MinInstructionLength)})
		}
	}
	return breaches
}

func unitsWithoutProducer(b *arch.Binary) (breaches []arch.Breach) {
	for _, u := range b.Units {
		if u.Producer == "" {
			breaches = append(breaches, arch.Breach{Place: u.Place, Message: "the unit has no DW_AT_producer"})
		}
	}
	return breaches
}

// staleAMDAttributes finds the codes that AMD's DWARF proposal prints and LLVM
// has since given away.
func staleAMDAttributes(b *arch.Binary) (breaches []arch.Breach) {
	for _, u := range b.Units {
		for attr := dwarf.Attr(0x3e08); attr <= 0x3e0c; attr++ {
			if place, ok := u.Attributes[attr]; ok {
				breaches = append(breaches, arch.Breach{Place: place, Message: fmt.Sprintf("attribute %#x is an outdated AMD code", uint32(attr))})
			}
		}
	}
	return breaches
}

func hasSection(b *arch.Binary, match func(elf.SectionHeader) bool) bool {
	return slices.ContainsFunc(b.Sections, match)
}

func sectionsThatMisleadROCr(b *arch.Binary) (breaches []arch.Breach) {
	for i, s := range b.Sections {
		switch {
		case b.Type != elf.ET_DYN || i == 0:
		case s.Type == elf.SHT_NULL:
			breaches = append(breaches, arch.Breach{Place: fmt.Sprintf("section %d", i), Message: "a second null section"})
		case s.Type == elf.SHT_RELA && s.Info == 0 && s.Flags&elf.SHF_ALLOC == 0:
			breaches = append(breaches, arch.Breach{Place: s.Name, Message: "relocations for no section count as dynamic ones"})
		}
	}
	return breaches
}

func strippedCodeObject(b *arch.Binary) []arch.Breach {
	if b.Type != elf.ET_DYN || hasSection(b, func(s elf.SectionHeader) bool { return s.Type == elf.SHT_SYMTAB }) {
		return nil
	}
	return []arch.Breach{{Message: "the code object has no .symtab"}}
}
