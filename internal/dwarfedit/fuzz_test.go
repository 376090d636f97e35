package dwarfedit_test

import (
	"bytes"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/dwarfedit"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

func checkFields(t *testing.T, data []byte, fields []dwarfedit.Field) {
	for _, x := range fields {
		require.LessOrEqual(t, x.Offset+x.Size, len(data))
	}
}

// FuzzRewrite changes one section of a real binary, and the map. Whatever comes out must be readable again.
func FuzzRewrite(f *testing.F) {
	var inputs []dwarfedit.Input
	var functions []ranges.Range
	for i, name := range []string{
		"amdgpu/calls-gfx90a-O2-dw5/calls.hsaco", "amdgpu/calls-gfx90a-O2-dw4/calls.hsaco", "nvidia/saxpy/full.cubin", "nvidia/saxpy/lineinfo.cubin",
	} {
		data := placed(f, readFile(f, "../../testdata/"+name))
		t, err := model(f, data).Target()
		require.NoError(f, err)
		in := dwarfedit.Input{Sections: dwarfedit.Sections{dwarfedit.Macro: nil, dwarfedit.Types: nil}, Spec: arch.Ref(t).Spec(), AddressSize: 8}
		for _, s := range parse(f, data).Sections {
			if slices.ContainsFunc([]string{".debug_", dwarfedit.PTXPrefix}, func(prefix string) bool { return strings.HasPrefix(s.Name, prefix) }) {
				in.Sections[s.Name] = contents(f, data, s.Name)
			}
		}
		all := functionsOf(f, data)
		s := all[slices.Min(slices.Collect(maps.Keys(all)))]
		in.Functions = map[string]dwarfedit.Move{s.Name: {From: s.Value, To: newBase}}
		inputs, functions = append(inputs, in), append(functions, ranges.Range{Low: s.Value, High: s.Value + s.Size})
		for n, section := range slices.Sorted(maps.Keys(in.Sections)) {
			f.Add(uint8(i), uint8(n), in.Sections[section], []byte{0, 0, 9, 12, 1, 4, 9, 0, 3, 2, 0, 5, 18, 0, 200}[:3*(n%6)])
		}
	}
	f.Fuzz(func(t *testing.T, file, section uint8, data, steps []byte) {
		in, old := inputs[int(file)%len(inputs)], functions[int(file)%len(inputs)]
		in.Sections = maps.Clone(in.Sections)
		name := slices.Sorted(maps.Keys(in.Sections))[int(section)%len(in.Sections)]
		in.Sections[name] = data
		if fields, _, err := in.Sections.Offsets(name); err == nil {
			checkFields(t, data, fields)
		}
		_, _ = in.Sections.Adopt(8) // either result is fine
		_, _ = in.Sections.WholeFunctions(ranges.Set{old})

		var moves []dwarfedit.Offsets
		var end uint64
		for ; len(steps) >= 3; steps = steps[3:] { // where from, how much to insert first, and the size
			m := dwarfedit.Offsets{From: 4 * uint64(steps[0]) % (old.High - old.Low), To: end + uint64(steps[1])}
			m.Size = min(4*uint64(steps[2])+1, old.High-old.Low-m.From)
			moves, end = append(moves, m), m.To+m.Size
		}
		region := dwarfedit.Rewritten(old, ranges.Range{Low: newBase, High: newBase + end}, moves, len(steps) == 1)
		if len(steps) == 2 {
			in.Paths = &dwarfedit.PathMap{Hidden: []string{"/src"}, Path: func(old string) (string, bool) { return strings.CutPrefix(old, "/src") }}
		}
		out, err := dwarfedit.Rewrite(in, dwarfedit.NewMap([]*dwarfedit.Region{region, dwarfedit.Shifted(ranges.Range{Low: old.High, High: old.High + 4096}, old.High)}))
		if err != nil {
			return
		}
		result := dwarfedit.Sections{}
		for name, piece := range out.Sections {
			checkFields(t, piece.Data, piece.Fields)
			result[name] = piece.Data
		}
		for _, name := range []string{dwarfedit.Info, dwarfedit.Line, dwarfedit.Frame} {
			_, _, err := result.Offsets(name)
			require.NoError(t, err)
		}
	})
}

const newBase = 0x400000

// FuzzFiles changes the old or the new file as a whole, relocations and symbols included.
func FuzzFiles(f *testing.F) {
	var files [][]byte
	var names []string
	for i, path := range []string{"amdgpu/calls-gfx90a-O2-dw5/calls.o", "amdgpu/mirror-gfx90a-O2-dw4/mirror.hsaco", "nvidia/saxpy/lineinfo.cubin", "intel/loops/igc.elf"} {
		files, names = append(files, readFile(f, "../../testdata/"+path)), append(names, []string{"calls", "mirror", "saxpy", "collatz"}[i])
		f.Add(uint8(i), files[i])
		f.Add(uint8(i+4), files[i])
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		damaged, err := elfpack.Read(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			return
		}
		old, now := damaged, model(t, files[which%4])
		if which&4 != 0 {
			old, now = now, old
		}
		kernel := elfpack.KernelMap{Name: names[which%4], Moves: []elfpack.Move{{From: 16, To: 0, Size: 16}, {From: 0, To: 32, Size: 32}}}
		if now.AttachRewritten(old, elfpack.CodeMap{Kernels: []elfpack.KernelMap{kernel}}) == nil {
			_, _ = now.WriteTo(io.Discard) // its other sections may be damaged
		}
	})
}
