package container

import (
	"cmp"
	"debug/elf"
	"fmt"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/filetype"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// A SYCL program has its images end to end, with no headers between them. This
// section gives the address and the size of each.
const syclTableSection = ".tgtimg"

// span is an image's place in its section.
type span struct{ offset, size uint64 }

// syclImages returns the images in each section, by its index.
func syclImages(file *elffile.File) (map[int][]span, error) {
	table := file.Section(syclTableSection)
	if table == nil || table.FileSize() == 0 {
		return nil, nil
	}
	data, err := file.Contents(table)
	if err != nil {
		return nil, err
	}
	word := 4
	if file.Is64() {
		word = 8
	}
	if len(data)/(2*word) > maxParts {
		return nil, errTooManyParts
	}
	targets, err := relocatedIn(file, table)
	if err != nil {
		return nil, err
	}
	var loaded []ranges.Piece[int]
	for i, s := range file.Sections {
		if s.Has(elf.SHF_ALLOC) && file.Type != elf.ET_REL {
			loaded = append(loaded, ranges.Piece[int]{Range: ranges.Range{Low: s.Addr, High: s.Addr + s.FileSize()}, Value: i})
		}
	}
	sections, images := ranges.NewIndex(loaded), map[int][]span{}
	for at := 0; at+2*word <= len(data); at += 2 * word {
		size := file.Field(data[at+word:][:word])
		if size == 0 {
			continue // padding
		}
		image, isRelocated := targets[uint64(at)]
		if !isRelocated {
			image.Value = file.Field(data[at:][:word])
		}
		if file.Type != elf.ET_REL {
			image.Section = sections.At(image.Value)
		}
		s := &file.Sections[image.Section]
		if image.Section == 0 || !elffile.Within(image.Value-s.Addr, size, s.FileSize()) {
			return nil, fmt.Errorf("no section holds the image of %d bytes at %#x", size, image.Value)
		}
		images[image.Section] = append(images[image.Section], span{image.Value - s.Addr, size})
	}
	return images, nil
}

// relocatedIn returns where the fields of a section point that have a relocation,
// by their offsets. A linker may leave such a field 0 for the loader to fill.
func relocatedIn(file *elffile.File, table *elffile.Section) (map[uint64]elffile.Symbol, error) {
	targets := map[uint64]elffile.Symbol{}
	// A linker writes one or two such tables. The bound is for a file that lists the same bytes over and over.
	for i, tablesLeft := 0, 4; i < len(file.Sections) && tablesLeft > 0; i++ {
		s := &file.Sections[i]
		isOwn := int(s.Info) < len(file.Sections) && &file.Sections[s.Info] == table
		if s.Type != elf.SHT_RELA || !isOwn && !s.Has(elf.SHF_ALLOC) {
			continue
		}
		tablesLeft--
		data, err := file.Contents(s)
		if err != nil {
			return nil, err
		}
		relocations, err := file.Relocations(s, data)
		if err != nil {
			return nil, err
		}
		var symbols []elffile.Symbol
		if file.Type == elf.ET_REL { // the images are local, so a loader needs no symbol for them
			if symbols, err = file.Symbols(int(s.Link)); err != nil {
				return nil, err
			}
		}
		for _, r := range relocations {
			var target elffile.Symbol
			if int(r.Symbol) < len(symbols) && symbols[r.Symbol].Section < len(file.Sections) {
				target = symbols[r.Symbol]
			}
			target.Value += r.Addend
			if at := r.Offset - table.Addr; at < table.Size && (r.Symbol == 0 || symbols != nil) {
				targets[at] = target
			}
		}
	}
	return targets, nil
}

// visitSpans visits the images that lie in a section, in their order there.
func (f *finder) visitSpans(section part, spans []span) error {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.offset, b.offset) })
	for _, s := range slices.Compact(spans) {
		image, err := section.slice(s.offset, s.size)
		if err != nil {
			return err
		}
		// With --offload-compress, each image is a zstd frame that gives its own size.
		var frame zstd.Header
		start, _ := image.read(0, min(s.size, zstd.HeaderMaxSize))
		if filetype.Of(start) == filetype.Zstd && frame.Decode(start) == nil && frame.HasFCS {
			if image, err = f.expanded(image, frame.FrameContentSize, expandZstd); err != nil {
				return err
			}
		}
		if err := f.visit(image); err != nil {
			return err
		}
	}
	return nil
}
