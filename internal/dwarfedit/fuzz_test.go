package dwarfedit_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/dwarfedit"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

func checkFields(t *testing.T, data []byte, fields []dwarfedit.Field) {
	for _, x := range fields {
		require.Contains(t, []int{4, 8}, x.Size)
		require.LessOrEqual(t, x.Offset+x.Size, len(data))
	}
}

// FuzzForget checks that whatever is found in any sections, or planned for them, can be carried out.
func FuzzForget(f *testing.F) {
	for _, name := range []string{"amdgpu/calls-gfx90a-O2-dw5/calls.hsaco", "nvidia/saxpy/full.cubin"} {
		data, err := os.ReadFile("../../testdata/" + name)
		require.NoError(f, err)
		file, err := elffile.Parse(data)
		require.NoError(f, err)
		s := dwarfedit.Sections{}
		for _, section := range file.Sections {
			s[section.Name], _ = file.Contents(&section)
		}
		code, err := s.Sequences()
		require.NoError(f, err)
		f.Add(s[dwarfedit.Info], s[dwarfedit.Abbrev], s[dwarfedit.Line], s[dwarfedit.Addr], s[dwarfedit.Rnglists], s[dwarfedit.Frame], code[0].Low)
	}
	f.Fuzz(func(t *testing.T, info, abbrev, line, addr, lists, frame []byte, low uint64) {
		s := dwarfedit.Sections{
			dwarfedit.Info: info, dwarfedit.Abbrev: abbrev, dwarfedit.Line: line, dwarfedit.Addr: addr, dwarfedit.StrOffsets: addr,
			dwarfedit.Rnglists: lists, dwarfedit.Ranges: lists, dwarfedit.Frame: frame,
		}
		for name, data := range s {
			if fields, _, err := s.Offsets(name); err == nil {
				checkFields(t, data, fields)
			}
		}
		code := ranges.Union([]ranges.Range{{Low: low, High: low + 64}})
		if aranges, err := s.NewAranges(code); err == nil {
			checkFields(t, aranges.Data, aranges.Fields)
		}
		_, _ = s.Adopt(8) // either result is fine
		edits, _ := s.Forget(code)
		for name, list := range edits {
			end := 0
			for _, e := range list {
				require.LessOrEqual(t, end, e.Offset)
				end = e.Offset + e.Size
				checkFields(t, e.Data, e.Fields)
			}
			require.LessOrEqual(t, end, len(s[name]))
		}
	})
}
