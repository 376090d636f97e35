package model

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/inspect/internal/image"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

// hostLibrary builds one of two units, in C++ and in C.
func hostLibrary(t *testing.T, version string) string {
	t.Helper()
	out := filepath.Join(t.TempDir(), "library.so")
	testtool.Run(t, "gcc", "-O2", version, "-shared", "-fPIC", "../../testdata/program.cc", "../../../examples/tinycc/sample/host.c", "-o", out)
	return out
}

// linkedFiles returns AMD's code objects, and a host library with a version of DWARF.
func linkedFiles(t *testing.T, version string) (files [][]byte) {
	t.Helper()
	paths, err := filepath.Glob("../../../testdata/amdgpu/*/*.hsaco")
	require.NoError(t, err)
	paths = append(paths, hostLibrary(t, version))
	for _, path := range paths {
		raw, err := os.ReadFile(path)
		require.NoError(t, err)
		files = append(files, raw)
	}
	return files
}

func chains(p *Program) (all []string) {
	for _, k := range p.Kernels {
		for pc := k.Low; pc < min(k.High, k.Low+1024); pc++ {
			for _, f := range p.AppendFrames(nil, pc) {
				all = append(all, fmt.Sprint(k.Name, pc, p.Demangled(f), f.Line, f.Column, f.Discriminator, f.Table.Spelling(f.File)))
			}
		}
	}
	return all
}

func opened(t *testing.T, raw []byte, onDemand bool) *Program {
	t.Helper()
	img, err := image.Read(raw)
	require.NoError(t, err)
	p, err := open(img, nil, onDemand)
	require.NoError(t, err)
	return p
}

func TestUnitsReadOnDemandReadAlike(t *testing.T) {
	for _, raw := range linkedFiles(t, "-gdwarf-2") {
		whole, onDemand := opened(t, raw, false), opened(t, raw, true)
		assert.False(t, slices.ContainsFunc(onDemand.Units, func(u *Unit) bool { return u.opening.done }))
		require.Equal(t, chains(whole), chains(onDemand))
		assert.False(t, onDemand.loaded.Load())
		require.Equal(t, whole.LoadVariables(), onDemand.LoadVariables())
		require.Len(t, onDemand.Scopes, len(whole.Scopes))
		for i, s := range whole.Scopes {
			assert.Len(t, onDemand.Scopes[i].Variables, len(s.Variables))
		}
	}
}

func TestDamageSpoilsOnlyItsUnit(t *testing.T) {
	raw, err := os.ReadFile(hostLibrary(t, "-gdwarf-4"))
	require.NoError(t, err)
	sound := opened(t, raw, false)
	first, second := sound.Units[0], sound.Units[1]
	sound.Sections.Info[second.Entries[1].Offset] = 0x7f // no such abbreviation
	p := opened(t, raw, true)
	require.NoError(t, p.Damage(first.Code[0].Low))
	assert.ErrorContains(t, p.Damage(second.Code[0].Low), "abbreviation code 127")
	assert.Error(t, p.LoadAll())
}

func TestEntriesAndRowsAgreeWithDebugDwarf(t *testing.T) {
	for _, raw := range linkedFiles(t, "-gdwarf-5") {
		file, err := elf.NewFile(bytes.NewReader(raw))
		require.NoError(t, err)
		theirs, err := file.DWARF()
		require.NoError(t, err)
		p, entries := opened(t, raw, false), theirs.Reader()
		for _, u := range p.Units {
			for _, e := range u.Entries {
				entries.Seek(e.Offset)
				want, err := entries.Next()
				require.NoError(t, err)
				got, err := p.Entry(e.Offset)
				require.NoError(t, err)
				for i, f := range want.Field {
					// debug/dwarf gives the offset of a range list, not its index.
					require.True(t, f.Class == dwarf.ClassRngList || assert.ObjectsAreEqualValues(f.Val, got.Field[i].Val), "%v at %#x", f.Attr, e.Offset)
				}
			}
			lines, err := theirs.LineReader(&dwarf.Entry{Offset: u.Root.Offset, Field: []dwarf.Field{{Attr: dwarf.AttrStmtList, Val: int64(u.Table.Offset)}}})
			require.NoError(t, err)
			var want dwarf.LineEntry
			for _, s := range u.Table.Sequences {
				for _, row := range s.Rows {
					require.NoError(t, lines.Next(&want))
					require.Equal(t, Row{
						PC: want.Address, File: row.File, Line: int32(want.Line), Column: int32(want.Column), Discriminator: uint32(want.Discriminator),
						IsStmt: want.IsStmt, PrologueEnd: want.PrologueEnd, EpilogueBegin: want.EpilogueBegin,
					}, row)
					require.Equal(t, filepath.Base(want.File.Name), filepath.Base(p.Files[row.File].Path))
				}
				require.NoError(t, lines.Next(&want))
				require.Equal(t, want.Address, s.High)
			}
			require.ErrorIs(t, lines.Next(&want), io.EOF)
		}
	}
}

// FuzzOnDemand overwrites part of a binary that is then read on demand.
func FuzzOnDemand(f *testing.F) {
	sound, err := os.ReadFile("../../../testdata/amdgpu/tally-gfx90a-O2-dw5/tally.hsaco")
	require.NoError(f, err)
	img, err := image.Read(sound)
	require.NoError(f, err)
	for _, s := range img.Sections {
		f.Add(uint16(s.Offset+20), []byte{0xff, 0x80})
	}
	f.Fuzz(func(_ *testing.T, offset uint16, patch []byte) {
		raw := slices.Clone(sound)
		copy(raw[int(offset)%len(raw):], patch)
		if img, err := image.Read(raw); err == nil {
			if p, err := open(img, nil, true); err == nil {
				chains(p)
				p.LoadVariables()
			}
		}
	})
}

func TestANestedFunctionIsFoundOnDemand(t *testing.T) {
	source := testtool.WriteTemp(t, "n.c", []byte(`int g(int);
static inline int twice(int x) { return g(x) + g(-x); }
int outer(int n) {
	__attribute__((noinline)) int inner(int x) { return twice(x + n); }
	{ int m = inner(1); return twice(m) + inner(m); }
}`))
	testtool.Run(t, "gcc", "-O2", "-g", "-shared", "-fPIC", source, "-o", source+".so")
	raw, err := os.ReadFile(source + ".so")
	require.NoError(t, err)
	want := chains(opened(t, raw, false))
	assert.Contains(t, fmt.Sprint(want), "twice")
	assert.Equal(t, want, chains(opened(t, raw, true)))
}
