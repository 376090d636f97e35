package elfpack

import (
	"cmp"
	"debug/elf"
	"math"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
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
	header  elffile.Header
	headers []elffile.Section
	pieces  []piece // by offset; the gaps between them are zero
	end     uint64
	padding uint64
	// nameData is the grown table of section names, or nil if it is unchanged.
	nameData []byte
}

func (f *File) layOut() (*layout, error) {
	l := &layout{File: f, header: f.header, headers: make([]elffile.Section, len(f.sections))}
	for i, s := range f.sections {
		l.headers[i] = s.Section
	}
	if err := l.addNames(); err != nil {
		return nil, err
	}
	if err := l.place(); err != nil {
		return nil, err
	}
	if l.end > f.enc.MaxWord() {
		return nil, elffile.Limitf("the output has %d bytes, and %v can hold %d", l.end, f.enc.Class, f.enc.MaxWord())
	}
	l.pieces = slices.Insert(l.pieces, 0, piece{size: f.enc.HeaderSize(), data: f.enc.EncodeHeader(l.header)})
	return l, nil
}

func (l *layout) place() (err error) {
	l.end = l.enc.HeaderSize()
	switch {
	case l.segments == nil:
		err = l.placeFreely()
	case !l.hasChanged():
		l.addSource(ranges.Range{Low: l.end, High: l.source.Size})
		return nil
	default:
		err = l.placeLinked()
	}
	l.addSource(l.trailer)
	return err
}

// addSource puts a range of the source's bytes at the end.
func (l *layout) addSource(r ranges.Range) {
	if !r.Empty() {
		l.add(piece{size: r.High - r.Low, from: r.Low}, 1)
	}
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
			l.nameData, l.headers[i].NameOffset = appendName(l.nameData, s.Name)
		}
	}
	l.headers[l.names].Size = uint64(len(l.nameData))
	if l.headers[l.names].Size > math.MaxUint32 {
		return elffile.Limitf("names take more than 4 GiB")
	}
	return nil
}

func (f *File) sourceSize() uint64 {
	if f.source == nil {
		return 0
	}
	return f.source.Size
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
	p.offset = elffile.AlignUp(l.end, align)
	l.padding += p.offset - l.end
	l.end = p.offset + p.size
	l.pieces = append(l.pieces, p)
	return p.offset
}

func (l *layout) addSectionContents(i int) error {
	s := l.sections[i]
	align := s.Addralign
	switch {
	case s.Type == elf.SHT_NULL:
		return nil
	case s.IsNoBits():
		align = min(align, maxEmptyAlign)
	case s.Type == elf.SHT_SYMTAB || s.IsRelocations(): // IGC declares no alignment
		align = max(align, l.enc.WordSize())
	case s.Type == elf.SHT_NOTE:
		align = max(align, 4)
	}
	if err := l.checkPadding(s, align, elffile.AlignUp(l.end, align)-l.end); err != nil {
		return err
	}
	p := piece{size: s.FileSize(), from: s.Offset}
	if data, changed := l.data(i); changed && !s.IsNoBits() {
		p = piece{size: uint64(len(data)), data: data}
	} else if p.size >= largeSection && align <= copyBlock && p.from == elffile.AlignUp(p.from, align) {
		l.end += (p.from - l.end) % copyBlock
	}
	l.headers[i].Offset = l.add(p, align)
	return nil
}

func (l *layout) checkPadding(s *section, align, more uint64) error {
	if limit := maxPaddingBytes + l.sourceSize(); !elffile.Within(l.padding, more, limit) {
		return elffile.Limitf("aligning section %q to %d bytes needs more than %d bytes of padding", s.Name, align, limit)
	}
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
		segments = append(segments, wholeFileSegment(l.header.SegmentsAt))
	}
	copy(table, l.enc.EncodeSegments(segments))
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
	h.OwnSize = uint16(l.enc.HeaderSize())
	h.SegmentsAt, h.SegmentSize, h.SegmentCount = 0, 0, uint16(min(count, elffile.ManySegments))
	if len(l.headers) > 0 {
		l.headers[0].Info = 0
	}
	if count >= elffile.ManySegments {
		l.headers[0].Info = uint32(count)
	}
}

// addSegmentTable returns the room for the program headers.
func (l *layout) addSegmentTable(count int) []byte {
	table := make([]byte, uint64(count)*l.enc.SegmentHeaderSize())
	l.header.SegmentSize = uint16(l.enc.SegmentHeaderSize())
	l.header.SegmentsAt = l.add(piece{size: uint64(len(table)), data: table}, l.enc.WordSize())
	return table
}

func (l *layout) addSectionTable() {
	if len(l.headers) == 0 {
		return
	}
	h, first := &l.header, &l.headers[0]
	h.SectionSize, h.SectionCount, h.NamesIndex = uint16(l.enc.SectionHeaderSize()), uint16(len(l.headers)), uint16(l.names)
	first.Size, first.Link = 0, 0
	if len(l.headers) >= int(elf.SHN_LORESERVE) {
		h.SectionCount, first.Size = 0, uint64(len(l.headers))
	}
	if l.names >= int(elf.SHN_LORESERVE) {
		h.NamesIndex, first.Link = uint16(elf.SHN_XINDEX), uint32(l.names)
	}
	table := l.enc.EncodeSections(l.headers)
	h.SectionsAt = l.add(piece{size: uint64(len(table)), data: table}, l.enc.WordSize())
}

// sectionSegments returns a PT_LOAD for each loaded section that is not empty,
// unless the file has hollow segments.
func (f *File) sectionSegments(headers []elffile.Section) []elf.ProgHeader {
	if f.hollowSegments != nil {
		return f.hollowSegments
	}
	var segments []elf.ProgHeader
	for _, i := range f.loadOrder() {
		s, h := f.sections[i], headers[i]
		if s.Size == 0 {
			continue
		}
		p := elf.ProgHeader{
			Type: elf.PT_LOAD, Flags: elf.PF_R, Off: h.Offset, Vaddr: h.Addr, Paddr: h.Addr,
			Filesz: s.FileSize(), Memsz: s.Size, Align: alignmentOf(h.Addr-h.Offset, h.Addralign),
		}
		if s.Has(elf.SHF_WRITE) {
			p.Flags |= elf.PF_W
		}
		if s.Has(elf.SHF_EXECINSTR) {
			p.Flags |= elf.PF_X
		}
		segments = append(segments, p)
	}
	slices.SortStableFunc(segments, func(a, b elf.ProgHeader) int { return cmp.Compare(a.Vaddr, b.Vaddr) })
	return segments
}

// alignmentOf returns the largest power of two, up to limit, that divides n.
func alignmentOf(n, limit uint64) uint64 {
	n |= max(limit, 1)
	return n & -n
}

// wholeFileSegment is IGC's segment over the size bytes that precede it.
func wholeFileSegment(size uint64) elf.ProgHeader {
	return elf.ProgHeader{Type: elf.PT_LOAD, Filesz: size, Memsz: size, Align: 4}
}
