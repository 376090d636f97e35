package image

import (
	"bytes"
	"debug/elf"
	"io"

	"github.com/dwarfgen/dwarfgen/inspect/internal/fault"
)

// Real debug sections shrink about tenfold at best.
const (
	maxExpanded       = 1 << 30
	maxRatio          = 200 // to the file's size
	expandedAllowance = 8 << 20
)

// expand decompresses a debug section.
func (img *Image) expand(s *Section, from *elf.Section) error {
	gnu := s.Name != s.DebugName() && bytes.HasPrefix(s.Data, []byte("ZLIB"))
	if !gnu && s.Flags&elf.SHF_COMPRESSED == 0 {
		return nil
	}
	stream := from.Open() // this also sets the size of a .zdebug section
	fileSize := int64(len(img.Raw))
	limit := min(maxExpanded, maxRatio*fileSize+expandedAllowance)
	if from.Size > uint64(limit-(img.Size-fileSize)) {
		return fault.At(fault.Limit, s.Name, 0, "debug sections expand past the limit of %d times the file's size plus %d MiB, or of %d MiB",
			maxRatio, expandedAllowance>>20, maxExpanded>>20)
	}
	// The buffer grows with what is really there, not with what the header claims.
	err := fault.Guard(fault.Compression, s.Name, 0, func() (err error) {
		s.Data, err = io.ReadAll(io.LimitReader(stream, int64(from.Size)+1))
		return err
	})
	if err == nil && uint64(len(s.Data)) != from.Size {
		return fault.At(fault.Compression, s.Name, 0, "the section does not expand to the %d bytes that its header gives", from.Size)
	}
	img.Size += int64(len(s.Data))
	return err
}
