package elfpack

import (
	"debug/elf"
	"io"

	"github.com/dwarfgen/dwarfgen/internal/elffile"
)

// Read models the ELF file of size bytes in r, of either class and byte order.
// It reads only the headers. Contents stay in r, which must remain open and
// unchanged until the last call of WriteTo.
func Read(r io.ReaderAt, size int64) (*File, error) {
	if err := checkMagic(r, size); err != nil {
		return nil, err
	}
	source, err := elffile.Read(r, size)
	if err != nil {
		return nil, err
	}
	if source.Truncated != nil {
		return nil, source.Truncated
	}
	f := &File{enc: source.Encoding, header: source.Header, names: source.Names, source: source}
	f.sections = make([]*section, len(source.Sections))
	for i, s := range source.Sections {
		f.sections[i] = &section{Section: s}
	}
	if err := f.checkSections(); err != nil {
		return nil, err
	}
	switch segments := source.Segments; {
	case len(segments) == 0 && source.Bare: // its loader may count on where the sections lie in the file
		f.segments = []elf.ProgHeader{}
	case len(segments) == 0:
		f.programHeader = ProgramHeaderNone
	case len(segments) == 1 && segments[0] == wholeFileSegment(segments[0].Filesz) && len(f.sections) > 0:
		f.programHeader = ProgramHeaderFile
	case !f.isObject():
		f.segments = segments
	}
	f.trailer = f.findTrailer()
	return f, nil
}

func (f *File) checkSections() error {
	var total uint64
	for _, s := range f.sections {
		if err := checkAlignment(s.Name, s.Addralign); err != nil {
			return err
		}
		if total += s.FileSize(); total/maxSectionSharing > f.source.Size {
			return elffile.Limitf("sections overlap, and together may have %d times the file's size", maxSectionSharing)
		}
	}
	return nil
}

func checkAlignment(section string, align uint64) error {
	if align&(align-1) != 0 {
		return elffile.Malformedf("section %q has alignment %d, which is no power of two", section, align)
	}
	return nil
}

// appendName adds a name to a string table. Names already there never move,
// so it does not matter who shares the table or a name's tail.
func appendName(table []byte, name string) (_ []byte, offset uint32) {
	if len(table) == 0 {
		table = append(table, 0)
	}
	if name == "" {
		return table, 0
	}
	return append(append(table, name...), 0), uint32(len(table))
}
