package elfpack

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Read models the ELF file of size bytes in r, of either class and byte order.
// It reads only the headers. Contents stay in r, which must remain open and
// unchanged until the last call of WriteTo.
func Read(r io.ReaderAt, size int64) (*File, error) {
	f := &File{source: r, size: uint64(max(size, 0))}
	for _, step := range []func() error{f.readHeader, f.readSections, f.readNames, f.checkSections, f.readSegments} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return f, nil
}

func (f *File) readAt(offset, size uint64) ([]byte, error) {
	data := make([]byte, size)
	if _, err := io.ReadFull(io.NewSectionReader(f.source, int64(offset), int64(size)), data); err != nil {
		return nil, fmt.Errorf("reading %d bytes at offset %#x: %w", size, offset, unexpected(err))
	}
	return data, nil
}

// unexpected explains the end of a source that was said to be longer.
func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("the input has shrunk: %w", io.ErrUnexpectedEOF)
	}
	return err
}

// readTable returns a reader of count records.
func (f *File) readTable(what string, offset, count, recordSize uint64) (*coder, error) {
	if count > f.size/recordSize || !within(offset, count*recordSize, f.size) {
		return nil, malformedf("the %s (%d entries at offset %#x) runs past the file's %d bytes", what, count, offset, f.size)
	}
	data, err := f.readAt(offset, count*recordSize)
	return f.reader(data), err
}

func (f *File) readHeader() error {
	const largestHeader = 64
	start, err := f.readAt(0, min(f.size, largestHeader))
	if err != nil {
		return err
	}
	if !strings.HasPrefix(string(start), elf.ELFMAG) {
		return fmt.Errorf("%w: %s", ErrMalformed, describeOther(string(start)))
	}
	if len(start) < elf.EI_NIDENT {
		return malformedf("it ends inside its header")
	}
	if f.class = elf.Class(start[elf.EI_CLASS]); f.class != elf.ELFCLASS32 && f.class != elf.ELFCLASS64 {
		return malformedf("unknown class %d", f.class)
	}
	switch data := elf.Data(start[elf.EI_DATA]); data {
	case elf.ELFDATA2LSB:
		f.order = binary.LittleEndian
	case elf.ELFDATA2MSB:
		f.order = binary.BigEndian
	default:
		return malformedf("unknown byte order %d", data)
	}
	if version := elf.Version(start[elf.EI_VERSION]); version != elf.EV_CURRENT {
		return malformedf("unknown version %d", version)
	}
	if f.size < f.headerSize() {
		return malformedf("it ends inside its header")
	}
	f.header.code(f.reader(start))
	return nil
}

func (f *File) readSections() error {
	h := &f.header
	if h.sectionsAt == 0 {
		if h.sectionCount != 0 {
			return malformedf("it has %d sections and no section table", h.sectionCount)
		}
		return nil
	}
	if uint64(h.sectionSize) != f.sectionHeaderSize() {
		return malformedf("section headers have %d bytes, not %d", h.sectionSize, f.sectionHeaderSize())
	}
	table, err := f.readTable("section table", h.sectionsAt, 1, f.sectionHeaderSize())
	if err != nil {
		return err
	}
	var first sectionHeader
	first.code(table)
	count, names := uint64(h.sectionCount), uint64(h.namesIndex)
	if count == 0 {
		count = first.size
	}
	if names == uint64(elf.SHN_XINDEX) {
		names = uint64(first.link)
	}
	switch {
	case first.typ != elf.SHT_NULL:
		return malformedf("section 0 has type %v", first.typ)
	case count > maxSections:
		return limitf("%d sections, and a file may have %d", count, maxSections)
	case names >= count:
		return malformedf("the section names are in section %d of %d", names, count)
	}
	if table, err = f.readTable("section table", h.sectionsAt, count, f.sectionHeaderSize()); err != nil {
		return err
	}
	f.names = int(names)
	f.sections = make([]*section, count)
	for i := range f.sections {
		s := new(section)
		s.code(table)
		if s.fileSize() != 0 && !within(s.offset, s.size, f.size) {
			return malformedf("section %d (%d bytes at offset %#x) runs past the file's %d bytes", i, s.size, s.offset, f.size)
		}
		f.sections[i] = s
	}
	return nil
}

func (f *File) readNames() error {
	if f.names == 0 {
		return nil
	}
	table, err := f.stringTable(f.sections[f.names])
	if err != nil {
		return err
	}
	for i, s := range f.sections[1:] {
		if s.name, err = table.at(s.nameOffset); err != nil {
			return fmt.Errorf("section %d: %w", i+1, err)
		}
	}
	return nil
}

func (f *File) checkSections() error {
	var total uint64
	for _, s := range f.sections {
		if s.align&(s.align-1) != 0 {
			return malformedf("section %q has alignment %d, which is no power of two", s.name, s.align)
		}
		if total += s.fileSize(); total/maxSectionSharing > f.size {
			return limitf("sections overlap, and together may have %d times the file's size", maxSectionSharing)
		}
	}
	return nil
}

func (f *File) readSegments() error {
	h := &f.header
	count := uint64(h.segmentCount)
	if count == manySegments && len(f.sections) > 0 {
		count = uint64(f.sections[0].info)
	}
	switch {
	case count == 0:
		f.programHeader = ProgramHeaderNone
		return nil
	case count > maxSegments:
		return limitf("%d segments, and a file may have %d", count, maxSegments)
	case uint64(h.segmentSize) != f.segmentHeaderSize():
		return malformedf("program headers have %d bytes, not %d", h.segmentSize, f.segmentHeaderSize())
	case h.segmentsAt < f.headerSize():
		return malformedf("the program header table overlaps the file's header")
	}
	table, err := f.readTable("program header table", h.segmentsAt, count, f.segmentHeaderSize())
	if err != nil {
		return err
	}
	segments := make([]elf.ProgHeader, count)
	for i := range segments {
		p := &segments[i]
		codeSegment(table, p)
		if p.Filesz != 0 && !within(p.Off, p.Filesz, f.size) {
			return malformedf("segment %d (%d bytes at offset %#x) runs past the file's %d bytes", i, p.Filesz, p.Off, f.size)
		}
	}
	switch {
	case count == 1 && segments[0] == wholeFileSegment(segments[0].Filesz) && len(f.sections) > 0:
		f.programHeader = ProgramHeaderFile
	case !f.isObject():
		f.segments = segments
		f.hasTrailer = f.describedEnd() < f.size
	}
	return nil
}

// stringTable hands out the names in a string table.
type stringTable struct {
	text   string
	budget int64 // bytes of names left to hand out
}

func (f *File) stringTable(s *section) (*stringTable, error) {
	if s.typ != elf.SHT_STRTAB || s.has(elf.SHF_COMPRESSED) {
		return nil, malformedf("names are said to be in a section of type %v that is no plain string table", s.typ)
	}
	data, err := f.contents(s)
	const spare = 1 << 26 // many symbols may well share one short name
	return &stringTable{string(data), spare + maxNameSharing*int64(len(data))}, err
}

func (t *stringTable) at(offset uint32) (string, error) {
	if offset == 0 {
		return "", nil
	}
	if uint64(offset) >= uint64(len(t.text)) {
		return "", malformedf("its name at offset %#x is outside the string table", offset)
	}
	name, _, terminated := strings.Cut(t.text[offset:], "\x00")
	if !terminated {
		return "", malformedf("its name at offset %#x has no end", offset)
	}
	if t.budget -= int64(len(name)); t.budget < 0 {
		return "", limitf("names overlap, and together may have %d times the size of their table", maxNameSharing)
	}
	return name, nil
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
