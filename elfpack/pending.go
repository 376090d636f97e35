package elfpack

import (
	"cmp"
	"math"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// pendingDebug holds debug sections that are not attached yet. For the relocation
// of an address, Index selects an element of origins.
type pendingDebug struct {
	sections []Section
	origins  []addressOrigin
	// isRelocated is set for a file's own sections if every address in them has a relocation.
	isRelocated bool
	// loadedFrames, unless nil, is the file's .eh_frame, whose rules go along with its own sections.
	loadedFrames []byte
	// keptPaths, unless nil, maps the paths of what is kept of the file's own sections.
	keptPaths *PathMap
	// rewritten, unless nil, says that the sections came through a map.
	rewritten *rewrittenCode
}

// rewrittenCode says what is left of a file's own debug information after a tool has rewritten
// its code. Such a tool tends to leave the old sections in the file, where they fit nothing.
type rewrittenCode struct {
	added        []ranges.Range // the functions that the old file lacks
	isStale      bool           // the file's line tables, or its link to them, are those of the old file
	bringsFrames bool           // the old file has call frames
}

// hasStaleCopy reports whether the file's own DWARF is only a copy of what p was before it came through a map.
func (p *pendingDebug) hasStaleCopy() bool { return p.rewritten != nil && p.rewritten.isStale }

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
	c := *p
	c.sections, c.origins = slices.Clone(p.sections), slices.Clone(p.origins)
	for i := range c.sections {
		s := &c.sections[i]
		s.Data, s.Relocations = slices.Clone(s.Data), slices.Clone(s.Relocations)
	}
	return &c
}

// add appends each section of other to p's of the same name.
func (p *pendingDebug) add(other *pendingDebug) error {
	slots, starts := make([]int, len(other.sections)), make([]uint64, len(other.sections))
	for i, s := range other.sections {
		slots[i] = p.index(s.Name)
		joined := &p.sections[slots[i]]
		starts[i] = uint64(len(joined.Data))
		if starts[i]+uint64(len(s.Data)) > math.MaxUint32 {
			return elffile.Limitf("section %q has more than 4 GiB", s.Name)
		}
		joined.Fallback = (joined.Fallback || starts[i] == 0) && (s.Fallback || len(s.Data) == 0)
		joined.Data = append(joined.Data, s.Data...)
	}
	for i, s := range other.sections {
		joined := &p.sections[slots[i]]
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
	p.rewritten = cmp.Or(p.rewritten, other.rewritten)
	return nil
}
