package check

import (
	"cmp"
	"debug/elf"
	"fmt"
	"slices"

	"github.com/dwarfgen/dwarfgen/inspect/internal/image"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

func (c *checker) checkLayout() {
	c.checkFileParts()
	c.checkSegments()
	c.checkSymbols()
	for _, s := range c.img.Sections {
		if align := s.Addralign; align&(align-1) != 0 || align > 1 && s.Addr%align != 0 {
			c.report(sectionAlignment, text(s.Name), "address %#x and alignment %d do not fit together", s.Addr, align)
		}
	}
}

// checkFileParts looks at where the headers and sections lie in the file.
func (c *checker) checkFileParts() {
	word, h := c.img.WordSize(), &c.img.Header
	var parts []ranges.Piece[string]
	add := func(name string, offset, size uint64) {
		if size > 0 {
			parts = append(parts, ranges.Piece[string]{Range: ranges.Range{Low: offset, High: offset + size}, Value: name})
		}
	}
	addTable := func(name string, offset, size uint64) {
		add(name, offset, size)
		if size > 0 && offset%uint64(word) != 0 {
			c.report(headerAlignment, nil, "%s start at %#x, which is no multiple of %d", name, offset, word)
		}
	}
	add("the ELF header", 0, c.img.File.HeaderSize())
	addTable("the program headers", h.SegmentsAt, uint64(h.SegmentSize)*uint64(len(c.img.Segments)))
	addTable("the section headers", h.SectionsAt, uint64(h.SectionSize)*uint64(len(c.img.Sections)))
	for _, s := range c.img.Sections {
		// A vendor's sections may share bytes by design.
		if s.Data != nil && s.Type < elf.SHT_LOOS && (s.Type != elf.SHT_PROGBITS || s.IsCode() || s.DebugName() != "") {
			add(s.Name, s.Offset, c.img.File.Sections[s.Index].FileSize())
		}
	}
	overlaps(parts, func(a, b ranges.Piece[string]) {
		c.report(sectionOverlap, text(b.Value), "it overlaps %s at file offset %#x", a.Value, b.Low)
	})
}

// overlaps calls found for each piece that starts inside an earlier one. It sorts the pieces.
func overlaps[T any](pieces []ranges.Piece[T], found func(earlier, later ranges.Piece[T])) {
	slices.SortStableFunc(pieces, func(a, b ranges.Piece[T]) int { return cmp.Compare(a.Low, b.Low) })
	var farthest ranges.Piece[T]
	for _, p := range pieces {
		if p.Empty() {
			continue
		}
		if p.Low < farthest.High {
			found(farthest, p)
		}
		if p.High > farthest.High {
			farthest = p
		}
	}
}

func (c *checker) checkSegments() {
	mapped := !arch.Ref(c.img.Target).Spec().Consumers.UnalignedSegments
	for i, p := range c.img.Segments {
		place := text(fmt.Sprint("segment ", i))
		switch {
		case p.Type != elf.PT_LOAD:
		case p.Filesz > p.Memsz:
			c.report(badSegment, place, "it has %#x bytes in the file and only %#x in memory", p.Filesz, p.Memsz)
		case mapped && p.Align > 1 && p.Filesz > 0 && p.Off%p.Align != p.Vaddr%p.Align:
			c.report(badSegment, place, "offset %#x and address %#x differ modulo its alignment %#x", p.Off, p.Vaddr, p.Align)
		case p.Off == 0 && p.Filesz > 0 && c.img.CodeAt(p.Vaddr) != nil:
			c.report(segmentOverCode, place, "it maps the ELF header at %#x, where %s is", p.Vaddr, c.img.CodeAt(p.Vaddr).Name)
		}
	}
}

func (c *checker) checkSymbols() {
	table := c.img.SymbolTable
	ordered := !arch.Ref(c.img.Target).Spec().Consumers.UnorderedSymbols
	for i, s := range c.img.Symbols {
		place, name := text(table.Name), subject{"symbol", s.Name}
		if local := elf.ST_BIND(s.Info) == elf.STB_LOCAL; ordered && local != (uint64(i) < uint64(table.Info)) {
			c.report(symbolOrder, place, "%s has index %d and binding %v, but sh_info says that local symbols end at %d",
				name, i, elf.ST_BIND(s.Info), table.Info)
		}
		switch {
		case s.Home == nil && s.Section != 0:
			c.report(symbolRange, place, "%s lies in section %d of %d", name, s.Section, len(c.img.Sections))
		case s.Home != nil && s.Type() == elf.STT_FUNC && !holds(s.Home, ranges.Range{Low: s.PC, High: s.PC + s.Size}):
			c.report(symbolRange, place, "%s, with %#x bytes at %#x, does not lie in %s", name, s.Size, s.Value, s.Home.Name)
		}
	}
}

func holds(s *image.Section, r ranges.Range) bool {
	return s != nil && s.Base <= r.Low && r.Low <= r.High && r.High <= s.Base+s.Size
}

// isUnplaced reports whether a linker or a loader has yet to give the code its addresses.
func (c *checker) isUnplaced() bool {
	if !c.img.Linked() || c.img.Moved {
		return true
	}
	// With no relocations at all it is a debug file whose kernel was placed at 0.
	return c.program.Spec().Container.LoaderRelocates && len(c.img.Code) == 1 && c.img.Code[0].Addr == 0 &&
		slices.ContainsFunc(c.img.Sections, (*image.Section).IsRelocations)
}

// needAddress checks the relocation of a field that holds a code address.
func (c *checker) needAddress(section string, field dwarfread.Span) {
	place := inSection{section, field.Offset}
	switch r := c.img.Debug(section).RelocationAt(field.Offset); {
	case r == nil && c.unplaced:
		c.report(unrelocated, place, "a code address has no relocation")
	case r == nil:
	case r.Size != field.Size:
		c.report(relocationTarget, place, "an address of %d bytes has a relocation of %d", field.Size, r.Size)
	case r.Target != nil && !r.Target.IsCode():
		c.report(relocationTarget, place, "a code address is relocated against %s", r.Target.Name)
	}
}

// needOffset checks the relocation of a field that holds an offset into a
// section, which is "" if it is not known.
func (c *checker) needOffset(section string, field dwarfread.Span, into string) {
	place := inSection{section, field.Offset}
	// dwz's supplementary file calls itself relocatable, but has nothing to link.
	linkable := !c.img.Linked() && (len(c.img.Code) > 0 || c.img.SymbolTable != nil)
	switch r := c.img.Debug(section).RelocationAt(field.Offset); {
	case r == nil && linkable && !arch.Ref(c.img.Target).Spec().Container.OffsetsInPlace:
		c.report(unrelocated, place, "an offset into %s has no relocation", cmp.Or(into, "another section"))
	case r == nil:
	case r.Size != field.Size:
		c.report(relocationTarget, place, "an offset of %d bytes has a relocation of %d", field.Size, r.Size)
	case r.Target != nil && into != "" && r.Target.DebugName() != into:
		c.report(relocationTarget, place, "an offset into %s is relocated against %s", into, r.Target.Name)
	}
}

// checkDemands applies the rules of the target's own tools.
func (c *checker) checkDemands() {
	b := &arch.Binary{Header: c.img.Header, Spec: arch.Ref(c.Target).Spec()}
	for _, s := range c.img.Sections {
		b.Sections = append(b.Sections, s.Section)
		if i := slices.IndexFunc(s.Relocations, func(r image.Relocation) bool { return r.InPlace }); i >= 0 {
			b.AddendsInPlace = append(b.AddendsInPlace, inSection{s.Name, s.Relocations[i].Offset}.String())
		}
	}
	for _, t := range c.program.Tables {
		b.LineTables = append(b.LineTables, arch.TableFacts{
			Place: inSection{".debug_line", t.Offset}.String(), Version: t.Version, MinInstructionLength: t.MinLength,
		})
	}
	for _, u := range c.program.Units {
		b.Units = append(b.Units, unitFacts(u))
	}
	for _, demand := range c.program.Spec().Consumers.Demands {
		if demand.Broken == nil {
			continue
		}
		for _, breach := range demand.Broken(b) {
			c.report(ruleOf(demand), text(breach.Place), "%s", breach.Message)
		}
	}
}

func ruleOf(d arch.Demand) *Rule { return &Rule{d.Check, d.Error, d.Consequence} }
