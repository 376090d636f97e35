package elfpack

import (
	"debug/elf"
	"fmt"
	"maps"
	"math"
	"slices"
	"sort"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/dwarfedit"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// An editor changes the DWARF that is pending for one file. Package dwarfedit works with
// plain numbers, so the editor gives all code and data an address, even in an object.
type editor struct {
	*File
	table   *symbolTable
	extents map[int][]symbolExtent
	bases   []uint64          // the address of each section, by index
	placed  ranges.Index[int] // the sections that have an address
}

func (f *File) newEditor(t *symbolTable) *editor {
	const gap = 1 << 12 // so that a section's end is not the next one's start, and none is at 0
	e := &editor{File: f, table: t, extents: f.symbolExtents(t), bases: make([]uint64, len(f.sections))}
	var pieces []ranges.Piece[int]
	next, movable := uint64(gap), f.isMovable()
	for _, isCode := range []bool{false, true} { // where they overlap, the later piece wins
		for i, s := range f.sections {
			if s.isCode() != isCode || !isCode && (s.Size == 0 || !f.isLoaded(s) || s.Has(elf.SHF_TLS)) {
				continue
			}
			e.bases[i] = s.Addr
			if movable {
				e.bases[i] = next
				next += s.Size + gap
			}
			pieces = append(pieces, ranges.Piece[int]{Range: e.sectionRange(i), Value: i})
		}
	}
	e.placed = ranges.NewIndex(pieces)
	return e
}

func (s *section) isCode() bool { return s.Size != 0 && s.IsCode() }

func (e *editor) sectionRange(index int) ranges.Range {
	return ranges.Range{Low: e.bases[index], High: e.bases[index] + e.sections[index].Size}
}

// isPlaced reports whether a section has an address.
func (e *editor) isPlaced(index int) bool { return index != 0 && e.placed.At(e.bases[index]) == index }

// addresses returns those of the chosen sections.
func (e *editor) addresses(isChosen func(*section) bool) ranges.Set {
	var all []ranges.Range
	for _, p := range e.placed {
		if isChosen(e.sections[p.Value]) {
			all = append(all, p.Range)
		}
	}
	return ranges.Union(all)
}

func (e *editor) allCode() ranges.Set { return e.addresses((*section).isCode) }

// A namedRange is the name and the addresses of a function or an object.
type namedRange struct {
	name string
	ranges.Range
}

func (e *editor) rangeOf(section int, x symbolExtent) namedRange {
	start := e.bases[section] + x.offset
	return namedRange{x.name, ranges.Range{Low: start, High: start + x.size}}
}

func (e *editor) functions() (all []namedRange) {
	for _, p := range e.placed {
		if e.sections[p.Value].isCode() {
			for _, x := range e.extents[p.Value] {
				all = append(all, e.rangeOf(p.Value, x))
			}
		}
	}
	return all
}

// isSymbolic reports whether a relocation refers to something that has no address here.
func (e *editor) isSymbolic(p *pendingDebug, r Relocation) bool {
	return r.Kind != SectionOffset && (r.Kind != SymbolAddress || !e.isPlaced(p.origins[r.Index].section))
}

// view fills each relocated field of p with its value, and returns the sections.
func (e *editor) view(p *pendingDebug) dwarfedit.Sections {
	view := dwarfedit.Sections{}
	for _, s := range p.sections {
		for _, r := range s.Relocations {
			value := r.Addend
			if r.Kind != SectionOffset && !e.isSymbolic(p, r) {
				value += e.bases[p.origins[r.Index].section] + p.origins[r.Index].offset
			}
			e.enc.PutField(s.Data[r.Offset:][:r.Size], value)
		}
		view[s.Name] = s.Data
	}
	return view
}

// rewrite moves p, which holds the file's own DWARF, through a map that leads to the
// addresses of to's file. It returns sections for that file, and what they have lost.
func (e *editor) rewrite(p *pendingDebug, m *dwarfedit.Map, functions map[string]dwarfedit.Move, to *editor) (*pendingDebug, dwarfedit.Loss, error) {
	t, _ := targetOf(to.header.Machine)
	in := dwarfedit.Input{Sections: e.view(p), Spec: arch.Ref(t).Spec(), AddressSize: int(e.enc.WordSize()), Functions: functions}
	in.Paths = (*dwarfedit.PathMap)(p.keptPaths)
	in.IsFinal = to != e && !to.isMovable() && !to.keep // otherwise it may be joined with other sections
	if p.loadedFrames != nil {
		in.Sections[dwarfedit.EHFrame], in.EHFrameAt = p.loadedFrames, e.bases[e.sectionNamed(dwarfedit.EHFrame)]
	}
	var symbolic []Relocation
	if p.isRelocated {
		in.Relocated = map[string][]dwarfedit.Field{}
	}
	for _, s := range p.sections {
		for _, r := range s.Relocations {
			x := dwarfedit.Field{Offset: int(r.Offset), Size: int(r.Size)}
			if r.Kind == SectionOffset {
				x.Into = p.sections[r.Index].Name
			} else if e.isSymbolic(p, r) {
				symbolic = append(symbolic, r)
				x.Symbol = len(symbolic)
			}
			in.Relocated[s.Name] = append(in.Relocated[s.Name], x)
		}
	}
	out, err := dwarfedit.Rewrite(in, m)
	if err != nil {
		return nil, dwarfedit.Loss{}, err
	}
	for _, text := range out.Dropped {
		to.warnf("%s", text)
	}
	result := new(pendingDebug)
	for _, s := range p.sections { // they keep their order
		if out.Sections[s.Name] != nil {
			result.sections = append(result.sections, Section{Name: s.Name, Fallback: s.Fallback})
		}
	}
	return result, out.Loss, to.appendPieces(result, out.Sections, func(symbol int) (Relocation, error) {
		r := symbolic[symbol-1]
		origin, err := to.originLike(e.File, p.origins[r.Index])
		r.Index, result.origins = uint32(len(result.origins)), append(result.origins, origin)
		return r, err
	})
}

// originLike returns the origin in this file that stands for one of another file, which has no address there.
func (e *editor) originLike(other *File, origin addressOrigin) (addressOrigin, error) {
	switch {
	case other == e.File:
		return origin, nil
	case origin.name != "" && (origin.section == 0 || origin.offset == 0):
		return e.resolve(e.table, origin.name)
	}
	name := other.sections[origin.section].Name
	origin.section = e.sectionNamed(name)
	if origin.section == 0 {
		return origin, fmt.Errorf("the debug information refers to section %q, which the binary lacks", name)
	}
	return origin, nil
}

// appendPieces appends pieces to p's sections of the same names, with relocations for their
// fields. Symbolic gives the kind and the index of the relocation for a field that has a Symbol.
func (e *editor) appendPieces(p *pendingDebug, pieces map[string]*dwarfedit.Piece, symbolic func(int) (Relocation, error)) error {
	origins := map[int]uint32{} // by section
	for _, name := range slices.Sorted(maps.Keys(pieces)) {
		piece, i := pieces[name], p.index(name)
		start := len(p.sections[i].Data)
		if uint64(start+len(piece.Data)) > math.MaxUint32 {
			return elffile.Limitf("section %q has more than 4 GiB", name)
		}
		list := slices.Grow(p.sections[i].Relocations, len(piece.Fields))
		for _, x := range piece.Fields {
			var r Relocation
			value := e.enc.Field(piece.Data[x.Offset:][:x.Size])
			switch {
			case x.Into != "":
				r.Kind, r.Index = SectionOffset, uint32(p.index(x.Into))
			case x.Symbol != 0:
				var err error
				if r, err = symbolic(x.Symbol); err != nil {
					return err
				}
			case len(e.placed) == 0 || value < e.placed[0].Low: // code that a linker has discarded
				continue
			default: // an address at a section's end counts from that section
				section := e.placed[sort.Search(len(e.placed), func(i int) bool { return e.placed[i].Low > value })-1].Value
				if _, known := origins[section]; !known {
					origins[section] = uint32(len(p.origins))
					p.origins = append(p.origins, sectionOrigin(section, e.extents))
				}
				r.Kind, r.Index = SymbolAddress, origins[section]
				value -= e.bases[section] + p.origins[r.Index].offset
			}
			r.Offset, r.Size, r.Addend = uint32(start+x.Offset), uint8(x.Size), value
			list = append(list, r)
		}
		p.sections[i].Relocations = list
		if start == 0 {
			p.sections[i].Data = piece.Data
		} else {
			p.sections[i].Data = append(p.sections[i].Data, piece.Data...)
		}
	}
	return nil
}

// sectionOrigin returns an origin in a section. It is named after the first
// symbol there, for a file whose sections have no symbols of their own.
func sectionOrigin(section int, extents map[int][]symbolExtent) addressOrigin {
	if list := extents[section]; len(list) > 0 {
		return addressOrigin{list[0].name, section, list[0].offset}
	}
	return addressOrigin{section: section}
}

// relocateOffsets gives a relocation to each offset between p's sections that
// has none, so that the sections can move.
func (e *editor) relocateOffsets(p *pendingDebug) error {
	view := e.view(p)
	for i := range len(p.sections) {
		s := p.sections[i]
		fields, known, err := view.Offsets(s.Name)
		if err != nil {
			return err
		}
		if !known && len(s.Data) > 0 && len(s.Relocations) == 0 {
			return fmt.Errorf("section %q has no relocations, and its layout is not known", s.Name)
		}
		relocated := map[int]bool{}
		for _, r := range s.Relocations {
			relocated[int(r.Offset)] = true
		}
		for _, x := range fields {
			if !relocated[x.Offset] {
				into, value := uint32(p.index(x.Into)), e.enc.Field(s.Data[x.Offset:][:x.Size])
				s.Relocations = append(s.Relocations, Relocation{uint32(x.Offset), uint8(x.Size), SectionOffset, into, value})
			}
		}
		p.sections[i].Relocations = s.Relocations
	}
	return nil
}

// forget returns p, which holds the file's own DWARF, without what it says of some code.
func (e *editor) forget(p *pendingDebug, code ranges.Set) (*pendingDebug, error) {
	left := map[string]dwarfedit.Move{}
	for _, fn := range e.functions() {
		if !code.Contains(fn.Low) {
			left[fn.name] = dwarfedit.Move{From: fn.Low, To: fn.Low}
		}
	}
	all := e.addresses(func(*section) bool { return true })
	p, _, err := e.rewrite(p, dwarfedit.Without(all, code), left, e)
	return p, err
}

// renewAranges makes p's .debug_aranges anew from its line tables, if it has that section.
func (e *editor) renewAranges(p *pendingDebug) error {
	i := slices.IndexFunc(p.sections, func(s Section) bool { return s.Name == dwarfedit.Aranges })
	if i < 0 {
		return nil
	}
	p.sections[i] = Section{Name: dwarfedit.Aranges}
	aranges, err := e.view(p).NewAranges(e.allCode())
	if err != nil {
		return err
	}
	return e.appendPieces(p, map[string]*dwarfedit.Piece{dwarfedit.Aranges: &aranges}, nil)
}
