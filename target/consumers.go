package target

import (
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
)

var amdConsumers = arch.Consumers{
	InstructionAlign:        4,
	PredatesRegisterNumbers: isCodeObjectV2,
	Demands: append([]arch.Demand{
		{
			Check:       "amd-stale-attribute",
			Consequence: "LLVM 22 reads it as a pointer authentication attribute",
			Broken:      staleAMDAttributes,
		},
		{
			Check: "amd-loader-section", Error: true,
			Consequence: "the ROCr loader crashes, refuses the file or applies the wrong relocations",
			Broken:      sectionsThatMisleadROCr,
		},
		{
			Check:       "amd-loader-symbols",
			Consequence: "the ROCr loader finds no kernels unless LOADER_USE_DYNSYM is set",
			Broken:      strippedCodeObject,
		},
	}, rocgdbDemands...),
}

func isCodeObjectV2(h elffile.Header) bool {
	return elf.OSABI(h.Ident[elf.EI_OSABI]) == amdContainer.OSABI && h.Ident[elf.EI_ABIVERSION] == 0
}

var x86Consumers = arch.Consumers{InstructionAlign: 1}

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

func hasSection(b *arch.Binary, match func(elffile.Section) bool) bool {
	return slices.ContainsFunc(b.Sections, match)
}

func sectionsThatMisleadROCr(b *arch.Binary) (breaches []arch.Breach) {
	ownNotes := slices.IndexFunc(b.Sections, func(s elffile.Section) bool { return s.Name == ".note" })
	for i, s := range b.Sections {
		switch {
		case b.Type != elf.ET_DYN || i == 0:
		case s.Type == elf.SHT_NULL:
			breaches = append(breaches, arch.Breach{Place: fmt.Sprintf("section %d", i), Message: "a second null section"})
		case s.Type == elf.SHT_NOTE && isCodeObjectV2(b.Header) && ownNotes >= 0 && i > ownNotes:
			breaches = append(breaches, arch.Breach{Place: s.Name, Message: "in a code object of version 2, a later section of notes hides .note"})
		case s.Type == elf.SHT_RELA && s.Info == 0 && !s.Has(elf.SHF_ALLOC):
			breaches = append(breaches, arch.Breach{Place: s.Name, Message: "relocations for no section count as dynamic ones"})
		}
	}
	return breaches
}

func strippedCodeObject(b *arch.Binary) []arch.Breach {
	if b.Type != elf.ET_DYN || hasSection(b, func(s elffile.Section) bool { return s.Type == elf.SHT_SYMTAB }) {
		return nil
	}
	return []arch.Breach{{Message: "the code object has no .symtab"}}
}
