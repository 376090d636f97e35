package image

import (
	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
)

// Real debug sections shrink about tenfold at best.
const (
	maxExpanded       = 1 << 30
	maxRatio          = 200 // to the file's size
	expandedAllowance = 8 << 20
)

// expand decompresses a debug section.
func (img *Image) expand(s *Section, from *elffile.Section) error {
	z, err := img.File.Compressed(from, s.Data)
	if err != nil || z == nil {
		return asFault(err)
	}
	fileSize := int64(len(img.Raw))
	limit := min(maxExpanded, maxRatio*fileSize+expandedAllowance)
	if z.Size > uint64(limit-(img.Size-fileSize)) {
		return defect.At(defect.Limit, s.Name, 0, "debug sections expand past the limit of %d times the file's size plus %d MiB, or of %d MiB",
			maxRatio, expandedAllowance>>20, maxExpanded>>20)
	}
	if s.Data, err = z.Expand(); err != nil {
		return defect.At(defect.Compression, s.Name, 0, "%v", err)
	}
	s.Size, s.Addralign = z.Size, z.Align
	img.Size += int64(len(s.Data))
	return nil
}
