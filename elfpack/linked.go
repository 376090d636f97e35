package elfpack

import (
	"cmp"
	"debug/elf"
	"fmt"
	"slices"
	"sort"

	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// hasChanged reports whether a linked file differs from its source in more than its header.
func (l *layout) hasChanged() bool {
	return l.stripped || l.nameData != nil || l.source.Bare && !l.isBare() ||
		slices.ContainsFunc(l.sections, func(s *section) bool { return s.inMemory })
}

// placeLinked lays out a file that has segments of its own. Of the source it
// copies only what a header still accounts for, so the old contents of a section
// that was changed or removed are left behind.
func (l *layout) placeLinked() error {
	for i, s := range l.sections {
		if _, changed := l.data(i); changed && s.Has(elf.SHF_ALLOC) {
			return fmt.Errorf("cannot change section %q: it is loaded as part of a segment", s.Name)
		}
	}
	if l.container().LoaderRelocates && !l.source.Bare && (l.stripped || l.leavesDebugHole()) {
		return l.placeMovingSegments()
	}
	return l.placeAfterSegments()
}

// leavesDebugHole reports whether a debug section that has changed lay before the source's program headers.
func (l *layout) leavesDebugHole() bool {
	for i, old := range l.source.Sections[:min(len(l.source.Sections), len(l.sections))] {
		s := l.sections[i]
		if s.inMemory && (s.isDebug() || l.isVendorDebug(s)) && old.FileSize() != 0 && old.Offset < l.source.SegmentsAt {
			return true
		}
	}
	return false
}

func fileRange(s *elffile.Section) ranges.Range {
	return ranges.Range{Low: s.Offset, High: s.Offset + s.FileSize()}
}

func segmentRange(p elf.ProgHeader) ranges.Range {
	return ranges.Range{Low: p.Off, High: p.Off + p.Filesz}
}

// segmentTable returns where the source's program headers lie.
func (f *File) segmentTable() ranges.Range {
	at := f.source.SegmentsAt
	return ranges.Range{Low: at, High: at + uint64(len(f.source.Segments))*f.enc.SegmentHeaderSize()}
}

// findTrailer returns the bytes at the source's end that no header accounts for, such as a signature.
func (f *File) findTrailer() ranges.Range {
	sectionTable := ranges.Range{Low: f.source.SectionsAt, High: f.source.SectionsAt + uint64(len(f.sections))*f.enc.SectionHeaderSize()}
	described := []ranges.Range{{High: f.enc.HeaderSize()}, f.segmentTable(), sectionTable}
	for _, p := range f.source.Segments {
		described = append(described, segmentRange(p))
	}
	for _, s := range f.sections {
		described = append(described, fileRange(&s.Section))
	}
	return ranges.Range{Low: ranges.Union(described).Bounds().High, High: f.source.Size}
}

// placeAfterSegments leaves everything that a loader may read where it is. The
// sections that changed or lay beyond that follow, and the section table comes last.
func (l *layout) placeAfterSegments() error {
	// The later piece wins, and a piece's value says whether its bytes are copied.
	var parts []ranges.Piece[bool]
	var loadedEnd uint64
	mark := func(r ranges.Range, isCopied bool) {
		parts = append(parts, ranges.Piece[bool]{Range: r, Value: isCopied})
		if isCopied && !r.Empty() {
			loadedEnd = max(loadedEnd, r.High)
		}
	}
	for _, p := range l.segments {
		mark(segmentRange(p), true)
	}
	for i := range l.source.Sections {
		mark(fileRange(&l.source.Sections[i]), false) // a segment may cover sections that are not loaded
	}
	mark(ranges.Range{High: l.enc.HeaderSize()}, true)
	mark(l.segmentTable(), true)
	for _, s := range l.sections {
		if s.Has(elf.SHF_ALLOC) {
			mark(fileRange(&s.Section), true)
		}
	}
	var moved []int
	for i, s := range l.sections {
		if _, changed := l.data(i); !changed && elffile.Within(s.Offset, s.FileSize(), loadedEnd) {
			mark(fileRange(&s.Section), true)
		} else if !s.Has(elf.SHF_ALLOC) {
			moved = append(moved, i)
		}
	}
	for _, part := range ranges.NewIndex(parts).From(l.end) {
		if part.Value {
			l.end = max(l.end, part.Low)
			l.addSource(ranges.Range{Low: l.end, High: part.High})
		}
	}
	l.end = max(l.end, loadedEnd)
	for _, i := range moved {
		if err := l.addSectionContents(i); err != nil {
			return err
		}
	}
	l.addSectionTable()
	return nil
}

// A run is bytes of the source that move together, because segments or loaded
// sections cover them. It may be empty.
type run struct {
	ranges.Range
	align    uint64
	offset   uint64 // in the output
	isPlaced bool
}

// loadedRuns returns the runs in order. The segments that only cover the program headers have none.
func (l *layout) loadedRuns() []run {
	var all []run
	for _, p := range l.segments {
		if r := segmentRange(p); r != l.segmentTable() {
			all = append(all, run{Range: r, align: l.enc.WordSize()})
		}
	}
	for _, s := range l.sections {
		if s.Has(elf.SHF_ALLOC) {
			all = append(all, run{Range: fileRange(&s.Section), align: max(s.Addralign, 1)})
		}
	}
	slices.SortFunc(all, func(a, b run) int { return cmp.Compare(a.Low, b.Low) })
	var runs []run
	for _, r := range all {
		if last := len(runs) - 1; last >= 0 && r.Low <= runs[last].High {
			runs[last].High, runs[last].align = max(runs[last].High, r.High), max(runs[last].align, r.align)
		} else {
			runs = append(runs, r)
		}
	}
	return runs
}

// placeMovingSegments lays out a cubin as ptxas does: the sections by index, the
// section table, and then the program headers. Its debug sections lie before
// its code, so the segments move when those shrink or grow.
func (l *layout) placeMovingSegments() error {
	runs := l.loadedRuns()
	// moved places the run that holds an offset of the source, and returns the offset in the output.
	moved := func(offset uint64) uint64 {
		r := &runs[sort.Search(len(runs), func(i int) bool { return runs[i].Low > offset })-1]
		if !r.isPlaced {
			gap := (r.Low - l.end) % r.align
			l.end, l.padding = l.end+gap, l.padding+gap
			r.offset, r.isPlaced = l.end, true
			l.addSource(r.Range)
		}
		return r.offset + offset - r.Low
	}
	// A cubin for sm_100 or later gives some bytes two section headers.
	shared := map[ranges.Range]uint64{}
	for i, s := range l.sections {
		_, changed := l.data(i)
		offset, isShared := shared[fileRange(&s.Section)]
		var err error
		switch {
		case s.Has(elf.SHF_ALLOC):
			l.headers[i].Offset = moved(s.Offset)
			err = l.checkPadding(s, s.Addralign, 0)
		case isShared && !changed:
			l.headers[i].Offset = offset
		default:
			err = l.addSectionContents(i)
			if !changed && s.FileSize() != 0 {
				shared[fileRange(&s.Section)] = l.headers[i].Offset
			}
		}
		if err != nil {
			return err
		}
	}
	segments := slices.Clone(l.segments)
	for i, p := range l.segments {
		if segmentRange(p) != l.segmentTable() {
			segments[i].Off = moved(p.Off)
		}
	}
	l.addSectionTable()
	table := l.addSegmentTable(len(segments))
	for i, p := range l.segments {
		if segmentRange(p) == l.segmentTable() {
			segments[i].Off = l.header.SegmentsAt
		}
	}
	copy(table, l.enc.EncodeSegments(segments))
	return nil
}
