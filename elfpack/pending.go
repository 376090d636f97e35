package elfpack

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"sort"

	"github.com/dwarfgen/dwarfgen/internal/dwarfedit"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// pendingDebug holds debug sections that are not attached yet. For the relocation
// of an address, Index selects an element of origins.
type pendingDebug struct {
	sections []Section
	origins  []addressOrigin
}

// index returns the index of the section with a name. It adds the section if there is none.
func (p *pendingDebug) index(name string) int {
	i := slices.IndexFunc(p.sections, func(s Section) bool { return s.Name == name })
	if i < 0 {
		i = len(p.sections)
		p.sections = append(p.sections, Section{Name: name})
	}
	return i
}

// clone returns a copy that may be changed without changing p.
func (p *pendingDebug) clone() *pendingDebug {
	c := &pendingDebug{slices.Clone(p.sections), slices.Clone(p.origins)}
	for i := range c.sections {
		s := &c.sections[i]
		s.Data, s.Relocations = slices.Clone(s.Data), slices.Clone(s.Relocations)
	}
	return c
}

// add appends each section of other to p's of the same name.
func (p *pendingDebug) add(other *pendingDebug) error {
	slots, starts := make([]int, len(other.sections)), make([]uint64, len(other.sections))
	for i, s := range other.sections {
		slots[i] = p.index(s.Name)
		starts[i] = uint64(len(p.sections[slots[i]].Data))
	}
	for i, s := range other.sections {
		joined := &p.sections[slots[i]]
		if starts[i]+uint64(len(s.Data)) > math.MaxUint32 {
			return elffile.Limitf("section %q has more than 4 GiB", s.Name)
		}
		joined.Fallback = (joined.Fallback || starts[i] == 0) && (s.Fallback || len(s.Data) == 0)
		joined.Data = append(joined.Data, s.Data...)
		for _, r := range s.Relocations {
			r.Offset += uint32(starts[i])
			if r.Kind == SectionOffset {
				r.Addend += starts[r.Index]
				r.Index = uint32(slots[r.Index])
			} else {
				r.Index += uint32(len(p.origins))
			}
			joined.Relocations = append(joined.Relocations, r)
		}
	}
	p.origins = append(p.origins, other.origins...)
	return nil
}

// An editor changes the DWARF that is pending for one file. Package dwarfedit works
// with plain numbers, so the editor gives all code an address, even in an object.
type editor struct {
	*File
	table   *symbolTable
	extents map[int][]symbolExtent
	bases   []uint64 // the address of each section, by index
	code    []int    // the sections with code, by address
}

func (f *File) newEditor(t *symbolTable) *editor {
	const gap = 1 << 12 // so that a section's end is not the next one's start, and none is at 0
	e := &editor{File: f, table: t, extents: f.symbolExtents(t), bases: make([]uint64, len(f.sections))}
	next, movable := uint64(gap), f.isMovable()
	for i, s := range f.sections {
		if !s.isCode() {
			continue
		}
		if e.bases[i] = s.Addr; movable {
			e.bases[i] = next
			next += s.Size + gap
		}
		e.code = append(e.code, i)
	}
	sort.SliceStable(e.code, func(i, j int) bool { return e.bases[e.code[i]] < e.bases[e.code[j]] })
	return e
}

func (s *section) isCode() bool {
	return s.Size != 0 && s.IsCode()
}

// allCode returns the addresses of the file's code.
func (e *editor) allCode() ranges.Set {
	var code []ranges.Range
	for _, i := range e.code {
		code = append(code, ranges.Range{Low: e.bases[i], High: e.bases[i] + e.sections[i].Size})
	}
	return ranges.Union(code)
}

// A function is the name and the addresses of a symbol in code.
type function struct {
	name string
	ranges.Range
}

func (e *editor) functions() (all []function) {
	for _, i := range e.code {
		for _, m := range e.extents[i] {
			start := e.bases[i] + m.offset
			all = append(all, function{m.name, ranges.Range{Low: start, High: start + m.size}})
		}
	}
	return all
}

// view fills each relocated field of p with its value, and returns the sections.
func (e *editor) view(p *pendingDebug) dwarfedit.Sections {
	view := dwarfedit.Sections{}
	for _, s := range p.sections {
		for _, r := range s.Relocations {
			value := r.Addend
			if r.Kind != SectionOffset {
				value += e.bases[p.origins[r.Index].section] + p.origins[r.Index].offset
			}
			e.enc.PutField(s.Data[r.Offset:][:r.Size], value)
		}
		view[s.Name] = s.Data
	}
	return view
}

// relocationsOf returns the relocations for a piece that starts at an offset.
// An address that lies before all code gets none.
func (e *editor) relocationsOf(p *pendingDebug, piece dwarfedit.Piece, start int) (list []Relocation) {
	for _, x := range piece.Fields {
		r := Relocation{Offset: uint32(start + x.Offset), Size: uint8(x.Size), Addend: e.enc.Field(piece.Data[x.Offset:][:x.Size])}
		if x.Into != "" {
			r.Kind, r.Index = SectionOffset, uint32(p.index(x.Into))
		} else if i := sort.Search(len(e.code), func(i int) bool { return e.bases[e.code[i]] > r.Addend }); i > 0 {
			home := sectionOrigin(e.code[i-1], e.extents)
			r.Kind, r.Index = SymbolAddress, uint32(len(p.origins))
			r.Addend -= e.bases[home.section] + home.offset
			p.origins = append(p.origins, home)
		} else {
			continue
		}
		list = append(list, r)
	}
	return list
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
		fields = slices.DeleteFunc(fields, func(x dwarfedit.Field) bool { return relocated[x.Offset] })
		more := e.relocationsOf(p, dwarfedit.Piece{Data: s.Data, Fields: fields}, 0)
		p.sections[i].Relocations = append(s.Relocations, more...)
	}
	return nil
}

// apply makes edits, and moves the relocations and offsets that lie after them.
func (e *editor) apply(p *pendingDebug, edits map[string][]dwarfedit.Edit) {
	moves := map[uint32]moves{} // by section
	for _, name := range slices.Sorted(maps.Keys(edits)) {
		i := p.index(name)
		old, m := p.sections[i], newMoves(edits[name])
		moves[uint32(i)] = m
		var s Section
		for _, r := range old.Relocations {
			if to, isKept := m.of(uint64(r.Offset)); isKept {
				r.Offset = uint32(to)
				s.Relocations = append(s.Relocations, r)
			}
		}
		done := 0
		for _, edit := range edits[name] {
			s.Data = append(s.Data, old.Data[done:edit.Offset]...)
			s.Relocations = append(s.Relocations, e.relocationsOf(p, edit.Piece, len(s.Data))...)
			s.Data = append(s.Data, edit.Data...)
			done = edit.Offset + edit.Size
		}
		p.sections[i].Data, p.sections[i].Relocations = append(s.Data, old.Data[done:]...), s.Relocations
	}
	for _, s := range p.sections {
		for i := range s.Relocations {
			if r := &s.Relocations[i]; r.Kind == SectionOffset {
				r.Addend, _ = moves[r.Index].of(r.Addend)
			}
		}
	}
}

// moves says where edits put the bytes of a section, in order of offset.
type moves []struct {
	start, end uint64 // of what an edit replaces
	growth     uint64 // from this edit and those before it, in two's complement
}

func newMoves(edits []dwarfedit.Edit) moves {
	edits = slices.DeleteFunc(slices.Clone(edits), func(e dwarfedit.Edit) bool { return e.Size == 0 }) // nothing follows the end
	m := make(moves, len(edits))
	var growth uint64
	for i, e := range edits {
		growth += uint64(len(e.Data) - e.Size)
		m[i].start, m[i].end, m[i].growth = uint64(e.Offset), uint64(e.Offset+e.Size), growth
	}
	return m
}

// of returns the new offset of a byte, and whether the byte is still there.
func (m moves) of(offset uint64) (_ uint64, isKept bool) {
	i := sort.Search(len(m), func(i int) bool { return m[i].end > offset })
	isKept = i == len(m) || offset < m[i].start
	if i > 0 {
		offset += m[i-1].growth
	}
	return offset, isKept
}
