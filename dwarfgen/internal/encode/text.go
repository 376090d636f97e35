package encode

import (
	"cmp"
	"slices"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/resolve"
	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/linetable"
)

// TextSection is a debug section for an assembler, which fills in its fields.
type TextSection struct {
	Name   string
	Data   []byte  // what lies under a field means nothing
	Fields []Field // rising
}

// Field is an address, a distance in the code or an offset into a debug section.
type Field struct {
	At, Size int
	// Section, unless empty, makes the field the offset To.Offset into it.
	Section string
	// From, unless zero, makes the field the distance from there to To.
	From, To resolve.Address
}

// TextSections is [Encoder.Sections] for an output in text. The line table is not
// among them, since the assembler makes that.
func (e *Encoder) TextSections() []TextSection {
	var all []TextSection
	for id := range sectionCount {
		s := &e.out.all[id]
		if s.size() == 0 {
			continue
		}
		fields := append(slices.Grow(s.fields[:0], len(s.distances)+len(s.relocations)), s.distances...)
		for _, r := range s.relocations {
			field := Field{At: int(r.Offset), Size: int(r.Size), To: resolve.Address{Offset: r.Addend}}
			if r.Kind == elfpack.SectionOffset {
				field.Section = e.out.name(sectionID(r.Index))
			} else {
				field.To.Symbol = r.Index + 1
			}
			fields = append(fields, field)
		}
		slices.SortFunc(fields, func(a, b Field) int { return cmp.Compare(a.At, b.At) })
		s.fields = fields
		all = append(all, TextSection{e.out.name(id), s.data, fields})
	}
	return all
}

// Files returns the files of a finished output in text, by number, and the numbers by id.
func (e *Encoder) Files() ([]linetable.File, *resolve.Files) {
	var files []linetable.File
	for _, id := range e.lines.files.Used {
		files = append(files, e.file(id))
	}
	return files, &e.lines.files
}
