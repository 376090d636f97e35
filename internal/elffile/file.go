// Package elffile decodes and encodes the structures of an ELF file.
//
// It takes what GPU drivers take and debug/elf refuses: any e_version, tables
// at any offset, and a header that gives little more than the section table.
// Only the two tables are read at first. Contents stay in the source until
// they are asked for.
package elffile

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
)

// File is a decoded file. Nothing changes it, so goroutines may share it.
type File struct {
	Encoding
	Header
	Sections []Section // by index; empty when there is no section table
	Segments []elf.ProgHeader
	Names    int // index of the table of section names; 0 is none

	// Bare is set for a header that names neither byte order nor machine, as
	// tinygrad writes. Such a file is little-endian. If its section table does
	// not begin with the null section, Sections does.
	Bare bool
	// Truncated names the first table, section or segment that runs past the
	// end of the file, and is nil for a whole file. A table that is cut short
	// keeps its whole entries, and sections whose names are cut off have none.
	Truncated error

	Source io.ReaderAt
	Size   uint64                           // of Source, in bytes
	memory []byte                           // all of Source, for a file from Parse
	visit  func(batch []Section, count int) // for a file from Scan
}

// HasMagic reports whether data begins as an ELF file does.
func HasMagic(data []byte) bool { return bytes.HasPrefix(data, []byte(elf.ELFMAG)) }

// Read decodes the file of size bytes in r, which must stay open while the
// result is in use. A file that is cut short is no error: see File.Truncated.
func Read(r io.ReaderAt, size int64) (*File, error) {
	return decode(&File{Source: r, Size: uint64(max(size, 0))})
}

// Scan is [Read] for a core file with too many sections to keep. It hands them to
// visit in order, a batch at a time and without their names, and leaves
// File.Sections empty. The count is that of all the batches.
func Scan(r io.ReaderAt, size int64, visit func(batch []Section, count int)) (*File, error) {
	return decode(&File{Source: r, Size: uint64(max(size, 0)), visit: visit})
}

// Parse is [Read] for a file in memory. Contents are then parts of data, not copies.
func Parse(data []byte) (*File, error) {
	return decode(&File{Source: bytes.NewReader(data), Size: uint64(len(data)), memory: data})
}

func decode(f *File) (*File, error) {
	for _, step := range []func() error{f.readHeader, f.readSections, f.readNames, f.readSegments} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// Bytes returns size bytes at an offset in the file. They must not be changed
// if the file is from [Parse].
func (f *File) Bytes(offset, size uint64) ([]byte, error) {
	switch {
	case size == 0:
		return nil, nil
	case !Within(offset, size, f.Size):
		return nil, Malformedf("%d bytes at offset %#x run past the file's %d bytes", size, offset, f.Size)
	case f.memory != nil:
		return f.memory[offset:][:size:size], nil
	case size > maxCopiedBytes:
		return nil, Limitf("%d bytes at offset %#x must be read at once, and %d may be", size, offset, maxCopiedBytes)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(f.Open(offset, size), data); err != nil {
		return nil, fmt.Errorf("reading %d bytes at offset %#x: %w", size, offset, Unexpected(err))
	}
	return data, nil
}

// Open returns a reader of size bytes at an offset, or of those that the file has.
func (f *File) Open(offset, size uint64) *io.SectionReader {
	offset = min(offset, f.Size)
	return io.NewSectionReader(f.Source, int64(offset), int64(min(size, f.Size-offset)))
}

// Contents is [File.Bytes] for a section, which it does not decompress.
func (f *File) Contents(s *Section) ([]byte, error) {
	data, err := f.Bytes(s.Offset, s.FileSize())
	if err != nil {
		return nil, fmt.Errorf("section %q: %w", s.Name, err)
	}
	return data, nil
}

// Section returns the first section called name, or nil.
func (f *File) Section(name string) *Section {
	for i := range f.Sections {
		if f.Sections[i].Name == name {
			return &f.Sections[i]
		}
	}
	return nil
}

// IndexOfType returns the index of the first section of a type, or 0.
func (f *File) IndexOfType(typ elf.SectionType) int {
	return max(0, slices.IndexFunc(f.Sections, func(s Section) bool { return s.Type == typ }))
}

func (f *File) readHeader() error {
	const largestHeader = 64
	start, err := f.Bytes(0, min(f.Size, largestHeader))
	switch {
	case err != nil:
		return err
	case !HasMagic(start):
		return Malformedf("it does not begin with ELF's magic number")
	case len(start) < elf.EI_NIDENT:
		return Malformedf("it ends inside its header")
	}
	f.Class = elf.Class(start[elf.EI_CLASS])
	if f.Class != elf.ELFCLASS32 && f.Class != elf.ELFCLASS64 {
		return Malformedf("unknown class %d", f.Class)
	}
	order := elf.Data(start[elf.EI_DATA])
	f.Order = binary.LittleEndian
	if order == elf.ELFDATA2MSB {
		f.Order = binary.BigEndian
	}
	if f.Size < f.HeaderSize() {
		return Malformedf("it ends inside its header")
	}
	f.code(f.reader(start))
	f.Bare = order == elf.ELFDATANONE && f.Machine == elf.EM_NONE
	if order != elf.ELFDATA2LSB && order != elf.ELFDATA2MSB && !f.Bare {
		return Malformedf("unknown byte order %d", order)
	}
	return nil
}

func (f *File) noteTruncated(format string, args ...any) {
	if f.Truncated == nil {
		f.Truncated = Malformedf("%s runs past the file's %d bytes", fmt.Sprintf(format, args...), f.Size)
	}
}

// readTable decodes as many of count records as the file holds.
func readTable[T any](f *File, what string, offset, count, size uint64, code func(*T, *coder)) (table []T, err error) {
	err = scanTable(f, what, offset, count, size, code, func(batch []T, count int) {
		table = append(slices.Grow(table, count-len(table)), batch...)
	})
	return table, err
}

// scanTable is readTable a batch at a time, since a core file has a million sections.
func scanTable[T any](f *File, what string, offset, count, size uint64, code func(*T, *coder), visit func(batch []T, count int)) error {
	if count > maxTableEntries {
		return Limitf("%d %ss, and a file may have %d", count, what, maxTableEntries)
	}
	if present := (f.Size - min(offset, f.Size)) / size; present < count {
		f.noteTruncated("the %s table (%d entries at offset %#x)", what, count, offset)
		count = present
	}
	const most = 4096
	batch, data := make([]T, min(count, most)), make([]byte, min(count, most)*size)
	source := f.Open(offset, count*size)
	for left := count; left > 0; left -= uint64(len(batch)) {
		batch = batch[:min(left, most)]
		if _, err := io.ReadFull(source, data[:uint64(len(batch))*size]); err != nil {
			return fmt.Errorf("reading the %s table: %w", what, Unexpected(err))
		}
		records := f.reader(data)
		for i := range batch {
			code(&batch[i], records)
		}
		visit(batch, int(count))
	}
	return nil
}

func (f *File) readSections() error {
	size := f.SectionHeaderSize()
	switch {
	case f.SectionsAt == 0 && f.SectionCount != 0:
		return Malformedf("it has %d sections and no section table", f.SectionCount)
	case f.SectionsAt == 0:
		return nil
	case uint64(f.SectionSize) != size && (!f.Bare || f.SectionSize != 0):
		return Malformedf("section headers have %d bytes, not %d", f.SectionSize, size)
	}
	start, err := readTable(f, "section", f.SectionsAt, 1, size, (*Section).code)
	if len(start) == 0 {
		return err
	}
	first, count, names := start[0], uint64(f.SectionCount), uint64(f.NamesIndex)
	if count == 0 {
		count = first.Size
	}
	if names == uint64(elf.SHN_XINDEX) {
		names = uint64(first.Link)
	}
	switch {
	case first.Type != elf.SHT_NULL && !f.Bare:
		return Malformedf("section 0 has type %v", first.Type)
	case names >= count:
		return Malformedf("the section names are in section %d of %d", names, count)
	}
	if f.visit != nil {
		return scanTable(f, "section", f.SectionsAt, count, size, (*Section).code, f.visit)
	}
	if f.Sections, err = readTable(f, "section", f.SectionsAt, count, size, (*Section).code); err != nil {
		return err
	}
	if first.Type != elf.SHT_NULL {
		if slices.ContainsFunc(f.Sections, func(s Section) bool { return s.Link != 0 || s.Info != 0 }) {
			return Malformedf("its sections refer to each other, although there is no null section to count from")
		}
		f.Sections = slices.Insert(f.Sections, 0, Section{})
		names++
	}
	if names < uint64(len(f.Sections)) {
		f.Names = int(names)
	}
	for i := range f.Sections {
		s := &f.Sections[i]
		s.vendorNoBits = isCUDANoBits(f.Machine, s.Type)
		if f.Truncated == nil && !f.holds(s.Offset, s.FileSize()) {
			f.noteTruncated("section %d (%d bytes at offset %#x)", i, s.Size, s.Offset)
		}
	}
	return nil
}

func (f *File) holds(offset, size uint64) bool { return size == 0 || Within(offset, size, f.Size) }

func (f *File) readNames() error {
	if f.Names == 0 {
		return nil
	}
	in := &f.Sections[f.Names]
	if !f.holds(in.Offset, in.FileSize()) {
		return nil
	}
	table, err := f.stringTable(in)
	if err != nil {
		return err
	}
	for i := 1; i < len(f.Sections); i++ {
		s := &f.Sections[i]
		if s.Name, err = table.at(s.NameOffset); err != nil {
			return fmt.Errorf("section %d: %w", i, err)
		}
	}
	return nil
}

func (f *File) readSegments() (err error) {
	count, size := uint64(f.SegmentCount), f.SegmentHeaderSize()
	if count == ManySegments && len(f.Sections) > 0 {
		count = uint64(f.Sections[0].Info)
	}
	switch {
	case count == 0:
		return nil
	case uint64(f.SegmentSize) != size:
		return Malformedf("program headers have %d bytes, not %d", f.SegmentSize, size)
	case f.SegmentsAt < f.HeaderSize():
		return Malformedf("the program header table overlaps the file's header")
	}
	f.Segments, err = readTable(f, "segment", f.SegmentsAt, count, size, codeSegment)
	for i, p := range f.Segments {
		if !f.holds(p.Off, p.Filesz) {
			f.noteTruncated("segment %d (%d bytes at offset %#x)", i, p.Filesz, p.Off)
			break
		}
	}
	return err
}
