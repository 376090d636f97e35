package elffile_test

import (
	"bytes"
	"debug/elf"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/elffile"
)

func samples(t testing.TB) (all [][]byte) {
	for _, name := range []string{"nvidia/saxpy/lineinfo.cubin", "amdgpu/calls-gfx90a-O2-dw5/calls.hsaco", "intel/loops/igc.elf"} {
		data, err := os.ReadFile("../../testdata/" + name)
		require.NoError(t, err)
		all = append(all, data)
	}
	return all
}

func TestTablesAgreeWithTheStandardLibrary(t *testing.T) {
	for _, data := range samples(t) {
		want, err := elf.NewFile(bytes.NewReader(data))
		require.NoError(t, err)
		data[20] = 0x7c // e_version as CUDA 12.4 writes it
		got, err := elffile.Parse(data)
		require.NoError(t, err)
		require.Len(t, got.Sections, len(want.Sections))
		for i, s := range want.Sections {
			own := got.Sections[i]
			assert.Equal(t, []any{s.Name, s.Type, s.Addr, s.Offset, s.Size}, []any{own.Name, own.Type, own.Addr, own.Offset, own.Size})
		}
		for i, p := range want.Progs {
			assert.Equal(t, p.ProgHeader, got.Segments[i])
		}
		cut, err := elffile.Parse(data[:len(data)-1])
		require.NoError(t, err)
		assert.ErrorIs(t, cut.Truncated, elffile.ErrMalformed)
	}
}

// FuzzParse decodes all that any bytes hold. Each call may fail, but none may panic.
func FuzzParse(f *testing.F) {
	for _, data := range samples(f) {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := elffile.Parse(data)
		streamed, streamErr := elffile.Read(bytes.NewReader(data), int64(len(data)))
		require.Equal(t, err, streamErr)
		if err != nil {
			return
		}
		require.Equal(t, file.Sections, streamed.Sections)
		_, _ = file.BuildID()
		_, _ = file.DebugLink()
		for i := range file.Sections[:min(len(file.Sections), 64)] {
			s := &file.Sections[i]
			contents, err := file.Contents(s)
			require.True(t, err == nil || file.Truncated != nil)
			_, _ = file.Symbols(i)
			_, _ = file.Relocations(s, contents)
			if z, _ := file.Compressed(s, contents); z != nil && z.Size < 1<<20 {
				_, _ = z.Expand()
			}
		}
	})
}
