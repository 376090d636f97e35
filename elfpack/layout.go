package elfpack

import (
	"cmp"
	"debug/elf"
	"fmt"
	"math"
	"slices"
)

// A piece is a run of the output: data, or else size bytes of the source.
type piece struct {
	offset, size uint64
	data         []byte
	from         uint64
}

// A layout places a file's parts. Making one leaves the model unchanged.
type layout struct {
	*File
	header  header
	headers []sectionHeader
	pieces  []piece // by offset
	// kept is how many of the source's first bytes the output repeats, where
	// no piece covers them. Later gaps are zero.
	kept    uint64
	end     uint64
	padding uint64
	// nameData is the grown table of section names, or nil if it is unchanged.
	nameData []byte
}

func (f *File) layOut() (*layout, error) {
	l := &layout{File: f, header: f.header, headers: make([]sectionHeader, len(f.sections))}
	for i, s := range f.sections {
		l.headers[i] = s.sectionHeader
	}
	if err := l.addNames(); err != nil {
		return nil, err
	}
	place := l.placeFreely
	if f.segments != nil {
		place = l.placeAfterSegments
	}
	if err := place(); err != nil {
		return nil, err
	}
	if l.end > f.maxWord() {
		return nil, limitf("the output has %d bytes, and %v can hold %d", l.end, f.class, f.maxWord())
	}
	data := make([]byte, f.headerSize())
	l.header.code(f.writer(data))
	l.pieces = slices.Insert(l.pieces, 0, piece{size: f.headerSize(), data: data})
	return l, nil
}

func (l *layout) addNames() error {
	if !slices.ContainsFunc(l.sections, func(s *section) bool { return s.newName }) {
		return nil
	}
	old, err := l.contents(l.sections[l.names])
	if err != nil {
		return err
	}
	l.nameData = slices.Clip(old)
	for i, s := range l.sections {
		if s.newName {
			l.nameData, l.headers[i].nameOffset = appendName(l.nameData, s.name)
		}
	}
	l.headers[l.names].size = uint64(len(l.nameData))
	if l.headers[l.names].size > math.MaxUint32 {
		return limitf("names take more than 4 GiB")
	}
	return nil
}

// data returns the contents of section i if they differ from the source's.
func (l *layout) data(i int) (data []byte, changed bool) {
	if i == l.names && l.nameData != nil {
		return l.nameData, true
	}
	return l.sections[i].data, l.sections[i].inMemory
}

// add puts a piece at the end and returns its offset.
func (l *layout) add(p piece, align uint64) uint64 {
	p.offset = alignUp(l.end, align)
	l.padding += p.offset - l.end
	l.end = p.offset + p.size
	l.pieces = append(l.pieces, p)
	return p.offset
}

func (l *layout) addSectionContents(i int) error {
	s := l.sections[i]
	align := s.align
	switch {
	case s.typ == elf.SHT_NULL:
		return nil
	case s.typ == elf.SHT_NOBITS:
		align = min(align, maxEmptyAlign)
	case s.typ == elf.SHT_SYMTAB || s.isRelocations(): // IGC declares no alignment
		align = max(align, l.wordSize())
	case s.typ == elf.SHT_NOTE:
		align = max(align, 4)
	}
	if limit := maxPaddingBytes + l.size; !within(l.padding, alignUp(l.end, align)-l.end, limit) {
		return limitf("aligning section %q to %d bytes needs more than %d bytes of padding", s.name, align, limit)
	}
	p := piece{size: s.fileSize(), from: s.offset}
	if data, changed := l.data(i); changed && s.typ != elf.SHT_NOBITS {
		p = piece{size: uint64(len(data)), data: data}
	} else if p.size >= largeSection && align <= copyBlock && p.from == alignUp(p.from, align) {
		l.end += (p.from - l.end) % copyBlock
	}
	l.headers[i].offset = l.add(p, align)
	return nil
}

const (
	// maxEmptyAlign bounds the padding before a section that takes no room in the file.
	maxEmptyAlign = 1 << 12
	// A large section keeps its offset within a block of the input, because a
	// system copies whole pages faster than it copies shifted ones.
	largeSection = 256 * copyBlock
	copyBlock    = 64 << 10
)

// placeFreely lays out a file whose segments, if any, are ours to make.
func (l *layout) placeFreely() error {
	count := 0
	switch l.programHeader {
	case ProgramHeaderCode:
		count = len(l.sectionSegments(l.headers))
	case ProgramHeaderFile:
		count = 1
	}
	l.setSegmentCount(count)
	l.end = l.headerSize()
	var table []byte
	if l.programHeader == ProgramHeaderCode && count > 0 {
		table = l.addSegmentTable(count)
	}
	if err := l.addAllContents(); err != nil {
		return err
	}
	l.addSectionTable()

	var segments []elf.ProgHeader
	switch l.programHeader {
	case ProgramHeaderCode:
		segments = l.sectionSegments(l.headers)
	case ProgramHeaderFile:
		table = l.addSegmentTable(count)
		segments = append(segments, wholeFileSegment(l.header.segmentsAt))
	}
	records := l.writer(table)
	for i := range segments {
		codeSegment(records, &segments[i])
	}
	return nil
}

// addAllContents places the loaded sections, then the others.
func (l *layout) addAllContents() error {
	order := l.loadOrder()
	for i, s := range l.sections {
		if !l.isLoaded(s) {
			order = append(order, i)
		}
	}
	for _, i := range order {
		if err := l.addSectionContents(i); err != nil {
			return err
		}
	}
	return nil
}

func (l *layout) setSegmentCount(count int) {
	h := &l.header
	h.size = uint16(l.headerSize())
	h.segmentsAt, h.segmentSize, h.segmentCount = 0, 0, uint16(min(count, manySegments))
	if len(l.headers) > 0 {
		l.headers[0].info = 0
	}
	if count >= manySegments {
		l.headers[0].info = uint32(count)
	}
}

// addSegmentTable returns the room for the program headers.
func (l *layout) addSegmentTable(count int) []byte {
	table := make([]byte, uint64(count)*l.segmentHeaderSize())
	l.header.segmentSize = uint16(l.segmentHeaderSize())
	l.header.segmentsAt = l.add(piece{size: uint64(len(table)), data: table}, l.wordSize())
	return table
}

func (l *layout) addSectionTable() {
	if len(l.headers) == 0 {
		return
	}
	h, first := &l.header, &l.headers[0]
	h.sectionSize, h.sectionCount, h.namesIndex = uint16(l.sectionHeaderSize()), uint16(len(l.headers)), uint16(l.names)
	first.size, first.link = 0, 0
	if len(l.headers) >= int(elf.SHN_LORESERVE) {
		h.sectionCount, first.size = 0, uint64(len(l.headers))
	}
	if l.names >= int(elf.SHN_LORESERVE) {
		h.namesIndex, first.link = uint16(elf.SHN_XINDEX), uint32(l.names)
	}
	table := make([]byte, uint64(len(l.headers))*l.sectionHeaderSize())
	records := l.writer(table)
	for i := range l.headers {
		l.headers[i].code(records)
	}
	h.sectionsAt = l.add(piece{size: uint64(len(table)), data: table}, l.wordSize())
}

// sectionSegments returns a PT_LOAD for each loaded section that is not empty.
func (f *File) sectionSegments(headers []sectionHeader) []elf.ProgHeader {
	var segments []elf.ProgHeader
	for _, i := range f.loadOrder() {
		s, h := f.sections[i], headers[i]
		if s.size == 0 {
			continue
		}
		p := elf.ProgHeader{
			Type: elf.PT_LOAD, Flags: elf.PF_R, Off: h.offset, Vaddr: h.addr, Paddr: h.addr,
			Filesz: s.fileSize(), Memsz: s.size, Align: alignmentOf(h.addr-h.offset, h.align),
		}
		if s.has(elf.SHF_WRITE) {
			p.Flags |= elf.PF_W
		}
		if s.has(elf.SHF_EXECINSTR) {
			p.Flags |= elf.PF_X
		}
		segments = append(segments, p)
	}
	slices.SortStableFunc(segments, func(a, b elf.ProgHeader) int { return cmp.Compare(a.Vaddr, b.Vaddr) })
	return segments
}

// wholeFileSegment is IGC's segment over the size bytes that precede it.
func wholeFileSegment(size uint64) elf.ProgHeader {
	return elf.ProgHeader{Type: elf.PT_LOAD, Filesz: size, Memsz: size, Align: 4}
}

// placeAfterSegments lays out a linked file. Everything up to the end of its
// segments and program headers stays where it is; the sections that changed or
// lay beyond follow, and the section table comes last.
func (l *layout) placeAfterSegments() error {
	changed := false
	for i, s := range l.sections {
		if _, c := l.data(i); c {
			if s.has(elf.SHF_ALLOC) {
				return fmt.Errorf("cannot change section %q: it is loaded as part of a segment", s.name)
			}
			changed = true
		}
	}
	l.kept, l.end = l.size, l.size
	if !changed {
		return nil
	}
	if !l.hasTrailer {
		l.kept = l.loadedEnd()
		l.end = l.kept
	}
	for i, s := range l.sections {
		if _, c := l.data(i); !c && (s.has(elf.SHF_ALLOC) || within(s.offset, s.fileSize(), l.kept)) {
			continue
		}
		if err := l.addSectionContents(i); err != nil {
			return err
		}
	}
	l.addSectionTable()
	return nil
}

// loadedEnd returns the offset after the last byte of the source that a loader
// may find through the program headers.
func (f *File) loadedEnd() uint64 {
	end := f.header.segmentsAt + uint64(len(f.segments))*f.segmentHeaderSize()
	for _, p := range f.segments {
		if p.Filesz != 0 {
			end = max(end, p.Off+p.Filesz)
		}
	}
	for _, s := range f.sections {
		if s.has(elf.SHF_ALLOC) && s.fileSize() != 0 {
			end = max(end, s.offset+s.size)
		}
	}
	return end
}

// describedEnd returns the offset after the last byte of the source that any
// header accounts for.
func (f *File) describedEnd() uint64 {
	end := max(f.loadedEnd(), f.header.sectionsAt+uint64(len(f.sections))*f.sectionHeaderSize())
	for _, s := range f.sections {
		if s.fileSize() != 0 {
			end = max(end, s.offset+s.size)
		}
	}
	return end
}
