package image

import (
	"cmp"
	"debug/elf"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/reloc"
)

// maxFaults stops a table of nothing but bad relocations from filling memory.
const maxFaults = 100

// Relocation is one that has been applied to a debug section.
type Relocation struct {
	Offset, Size int
	// Target is the section that the symbol stands for; nil if it is not known.
	Target *Section
	// InPlace is set for a RELA relocation whose field held other than 0.
	InPlace bool
}

// RelocationAt returns the relocation of the field at an offset, or nil. The section may be nil.
func (s *Section) RelocationAt(offset int) *Relocation {
	if s == nil {
		return nil
	}
	i, found := slices.BinarySearchFunc(s.Relocations, offset, func(r Relocation, offset int) int { return r.Offset - offset })
	if !found {
		return nil
	}
	return &s.Relocations[i]
}

// relocate applies the relocations of the debug sections, to copies of them.
func (img *Image) relocate(symbols []elffile.Symbol) error {
	code := map[string]int{}
	for _, s := range img.Code {
		code[s.Name] = s.Index
	}
	r := &reloc.File{
		Encoding: img.File.Encoding, Rules: &arch.Ref(img.Target).Spec().Container, Symbols: symbols,
		IsDebug: func(index int) bool { return index < len(img.Sections) && img.Sections[index].DebugName() != "" },
		Named:   func(name string) int { return code[name] },
	}
	if img.SymbolTable != nil {
		r.SymbolTable = img.SymbolTable.Index
	}
	budget := defect.NewBudget(img.Size) // tables may overlap
	copied, ehFrame := map[*Section]bool{}, img.EHFrame()
	for _, table := range img.Sections {
		s := img.section(uint64(table.Info))
		if !table.IsRelocations() || s == nil || img.debug[s.DebugName()] != s && (s != ehFrame || img.Linked()) {
			continue
		}
		if err := budget.SpendEach(len(table.Data), 4); err != nil {
			return err
		}
		if !copied[s] {
			s.Data, copied[s] = slices.Clone(s.Data), true
		}
		if s == ehFrame {
			img.relocateEHFrame(r, table, s)
			continue
		}
		for x, err := range r.Fixups(&table.Section, table.Data, s.Data) {
			switch {
			case err == nil && (!x.Known || x.PCRelative):
				img.note(unknownTypeKind(s), s, x.Entry.Offset, "relocation %s is not one that %s has for debug sections", x.Name, img.Target)
			case err == nil:
				err = img.apply(r, x, table.Type, s)
			}
			if err != nil {
				img.note(defect.Relocation, s, x.Entry.Offset, "%v", err)
			}
		}
	}
	for s := range copied {
		slices.SortStableFunc(s.Relocations, func(a, b Relocation) int { return cmp.Compare(a.Offset, b.Offset) })
	}
	return nil
}

// relocateEHFrame empties the section if a relocation cannot be applied, since no lookup needs it.
func (img *Image) relocateEHFrame(r *reloc.File, table, s *Section) {
	for x, err := range r.Fixups(&table.Section, table.Data, s.Data) {
		if err != nil || !x.Known || r.Apply(x, img.Symbols[x.Entry.Symbol].PC, s.Base) != nil {
			s.Data = nil
			return
		}
	}
}

// note records a relocation that cannot be applied. Past the limit, it still
// records the first that is worse than an unknown type.
func (img *Image) note(kind defect.Kind, s *Section, offset uint64, format string, args ...any) {
	if len(img.Faults) < maxFaults || kind != defect.UnknownType && img.Faults[len(img.Faults)-1].Kind == defect.UnknownType {
		img.Faults = append(img.Faults, defect.At(kind, s.DebugName(), offset, format, args...))
	}
}

func (img *Image) apply(r *reloc.File, x reloc.Fixup, form elf.SectionType, s *Section) error {
	home, address := img.section(uint64(x.Home)), img.Symbols[x.Entry.Symbol].PC
	switch {
	case r.IsStandIn(x.Symbol) && home.IsCode():
		address = home.Base
	case r.IsStandIn(x.Symbol):
		home, address = nil, x.Symbol.Value
	case r.IsDebug(x.Home): // the field is an offset
		address -= home.Base
	}
	if form == elf.SHT_REL && !r.Rules.RELOverwrites && img.Linked() && home != nil && home.Addr != 0 {
		// A linker has filled the field in, so it only moves with its section.
		x.Addend, address = r.Field(x.Field), home.Base-home.Addr
	}
	inPlace := form == elf.SHT_RELA && r.Field(x.Field) != 0
	if err := r.Apply(x, address, 0); err != nil {
		return err
	}
	s.Relocations = append(s.Relocations, Relocation{int(x.Entry.Offset), int(x.Size), home, inPlace})
	return nil
}

// unknownTypeKind goes easy on sections that no lookup depends on, where
// vendors use types that they do not document.
func unknownTypeKind(s *Section) defect.Kind {
	switch s.DebugName() {
	case ".debug_frame", ".debug_pubnames", ".debug_pubtypes", ".debug_macinfo", ".debug_macro":
		return defect.UnknownType
	}
	return defect.Relocation
}
