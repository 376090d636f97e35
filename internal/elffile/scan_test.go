package elffile_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/elffile"
)

func TestScanVisitsMoreSectionsThanTheHeaderCanCount(t *testing.T) {
	const count = 70_000
	sections := make([]elffile.Section, count)
	for i := range sections {
		sections[i].Addr = uint64(i)
	}
	sections[0].Size = count
	e := elffile.Encoding{Class: elf.ELFCLASS64, Order: binary.LittleEndian}
	h := e.NewHeader()
	h.SectionsAt, h.SectionSize = e.HeaderSize(), uint16(e.SectionHeaderSize())
	data := slices.Concat(e.EncodeHeader(h), e.EncodeSections(sections))

	for cut, want := range map[int]int{0: count, 1: count - 1} {
		var seen []elffile.Section
		f, err := elffile.Scan(bytes.NewReader(data), int64(len(data)-cut), func(batch []elffile.Section, total int) {
			require.Equal(t, want, total)
			seen = append(seen, batch...)
		})
		require.NoError(t, err)
		require.True(t, slices.Equal(sections[:want], seen))
		require.Equal(t, cut != 0, f.Truncated != nil)
	}
}
