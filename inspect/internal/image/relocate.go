package image

import (
	"cmp"
	"debug/elf"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/target"
)

// maxFaults stops a table of nothing but bad relocations from filling memory.
const maxFaults = 100

// Relocation is one that has been applied to a debug section.
type Relocation struct {
	Offset, Size int
	Symbol       *Symbol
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

func (img *Image) relocate() error {
	r := relocator{Image: img, spec: arch.Ref(img.Target).Spec(), code: map[string]*Section{}}
	for _, t := range target.All() {
		spec := arch.Ref(t).Spec()
		r.byName = r.byName || spec.Consumers.SymbolsByName && (spec == r.spec || spec.Container.BorrowedMachine == img.Machine)
	}
	for _, s := range img.Code {
		r.code[s.Name] = s
	}
	budget := defect.NewBudget(img.Size) // tables may overlap
	owned := map[*Section]bool{}
	for _, table := range img.Sections {
		s := img.section(uint64(table.Info))
		if table.Type != elf.SHT_RELA && table.Type != elf.SHT_REL || s == nil || img.debug[s.DebugName()] != s {
			continue
		}
		if err := budget.SpendEach(len(table.Data), 4); err != nil {
			return err
		}
		if !owned[s] {
			s.Data, owned[s] = slices.Clone(s.Data), true
		}
		r.applyTable(table, s)
	}
	for s := range owned {
		slices.SortStableFunc(s.Relocations, func(a, b Relocation) int { return cmp.Compare(a.Offset, b.Offset) })
	}
	return nil
}

type relocator struct {
	*Image
	spec   *arch.Spec
	byName bool // see arch.Consumers.SymbolsByName
	code   map[string]*Section
}

func (r *relocator) note(kind defect.Kind, s *Section, offset uint64, format string, args ...any) {
	if len(r.Faults) < maxFaults || kind != defect.UnknownType && r.Faults[len(r.Faults)-1].Kind == defect.UnknownType {
		r.Faults = append(r.Faults, defect.At(kind, s.DebugName(), offset, format, args...))
	}
}

func (r *relocator) applyTable(table, s *Section) {
	list, err := r.File.Relocations(&r.File.Sections[table.Index], table.Data)
	if err != nil || len(list) > 0 && (r.SymbolTable == nil || int(table.Link) != r.SymbolTable.Index) {
		r.note(defect.Relocation, s, 0, "%s ends inside a relocation, or is not linked to the symbol table", table.Name)
		return
	}
	for _, rec := range list {
		if rec.Type != 0 {
			r.apply(rec, table.Type, s)
		}
	}
}

func (r *relocator) apply(rec elffile.Relocation, form elf.SectionType, s *Section) {
	kind, known := r.spec.Container.Relocation(rec.Type)
	size := int(kind.Size)
	switch {
	case known && size == 0:
		return
	case !known || kind.PCRelative:
		r.note(unknownTypeKind(s), s, rec.Offset, "relocation %s is not one that %s has for debug sections", kind.Name, r.Target)
		return
	case rec.Offset > uint64(len(s.Data)) || uint64(size) > uint64(len(s.Data))-rec.Offset:
		r.note(defect.Relocation, s, rec.Offset, "a relocation lies outside the section")
		return
	case uint64(rec.Symbol) >= uint64(len(r.Symbols)):
		r.note(defect.Relocation, s, rec.Offset, "a relocation names symbol %d of %d", rec.Symbol, len(r.Symbols))
		return
	}
	field, symbol := s.Data[rec.Offset:][:size], &r.Symbols[rec.Symbol]
	value, home, ok := r.resolve(symbol)
	if !ok {
		r.note(defect.Relocation, s, rec.Offset, "a relocation names %q, and no kernel has that section", symbol.Name)
		return
	}
	switch {
	case form == elf.SHT_RELA:
		value += rec.Addend
	case r.spec.Container.RELOverwrites:
	case r.Linked() && home != nil && home.Addr != 0: // the field holds the address already
		value = r.File.Field(field) + home.Base - home.Addr
	default:
		value += r.File.Field(field)
	}
	value, fits := kind.Value(value, 0)
	if !fits {
		r.note(defect.Relocation, s, rec.Offset, "the relocated value %#x does not fit in %d bytes", value, size)
		return
	}
	inPlace := form == elf.SHT_RELA && r.File.Field(field) != 0
	r.File.PutField(field, value)
	s.Relocations = append(s.Relocations, Relocation{int(rec.Offset), size, symbol, home, inPlace})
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

// resolve returns a symbol's value and the section that it stands for.
func (r *relocator) resolve(s *Symbol) (value uint64, home *Section, ok bool) {
	switch {
	case s.Section == nil || s.Section.DebugName() == "":
		return s.PC, s.Section, true
	case !r.byName || elf.ST_TYPE(s.Info) != elf.STT_OBJECT:
		return s.PC - s.Section.Base, s.Section, true
	case !strings.HasPrefix(s.Name, ".text."):
		return 0, nil, true
	}
	if home = r.code[s.Name]; home == nil {
		return 0, nil, false
	}
	return home.Base, home, true
}
