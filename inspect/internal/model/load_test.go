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

// Each build leaves out something that reading on demand usually goes by.
func TestUnusualProgramsReadAlikeOnDemand(t *testing.T) {
	program, err := filepath.Abs("../../testdata/program.cc")
	require.NoError(t, err)
	testtool.InScratch(t, map[string]string{
		"unused.c": "int unused(int n) { return n * n; }\nint used(int n) { return n + 1; }",
		// The first has a line table and no unit. The second has a unit that does not say where its code is.
		"rows.s": ".file 1 \"rows.c\"\n.globl rows\n.type rows, @function\nrows: .loc 1 7\nnop\n.loc 1 8\nret\n.section .debug_info\n.section .note.GNU-stack",
		"bare.s": `.file 1 "bare.c"
			.type bare, @function
			bare: .loc 1 3
			ret
			.section .debug_abbrev
			1: .byte 1, 0x11, 1, 0x10, 0x17, 0, 0, 2, 0x2e, 0, 3, 8, 0x11, 1, 0x12, 0xb, 0, 0, 0
			.section .debug_line
			2:
			.section .debug_info
			.long 4f - 3f
			3: .short 4
			.long 1b
			.byte 8, 1
			.long 2b
			.byte 2
			.asciz "described"
			.quad bare
			.byte 1, 0
			4: .section .note.GNU-stack`,
	})
	build := "g++ -O2 -g -shared -fPIC -o a.so " + program
	for _, c := range []struct {
		finds string
		lines []string
	}{
		{"rows.c", []string{"clang --target=x86_64-linux-gnu -c rows.s", build + " rows.o"}},
		{"described", []string{"clang --target=x86_64-linux-gnu -c bare.s", build + " bare.o"}},
		{"program.cc", []string{build + " -fdebug-types-section"}},
		{"program.cc", []string{build + " -flto"}},
		{"program.cc", []string{build + " -x c unused.c", "dwz a.so"}},
		{"unused.c", []string{build + " -fvisibility=hidden -ffunction-sections -Wl,--gc-sections,-u,used -x c unused.c"}},
		{"program.cc", []string{build, "objcopy -R .dynsym --strip-all --keep-section=.debug_* a.so"}},
	} {
		testtool.RunLines(t, c.lines...)
		raw, err := os.ReadFile("a.so")
		require.NoError(t, err)
		want := chains(opened(t, raw, false))
		require.Contains(t, fmt.Sprint(want), c.finds, c.lines)
		require.Equal(t, want, chains(opened(t, raw, true)), c.lines)
	}
}

func TestACubinReadsAlikeOnDemand(t *testing.T) {
	for _, flag := range []string{"-lineinfo", "-G"} {
		cubin := filepath.Join(t.TempDir(), "k.cubin")
		source := testtool.WriteTemp(t, "k.cu", []byte(`__forceinline__ __device__ float at(float *p, int i) { return p[i * i]; }
__global__ void k(float *p) { p[1] = at(p, threadIdx.x) + 1; }`))
		testtool.Run(t, "nvcc", "-arch=sm_90", "-cubin", flag, source, "-o", cubin)
		raw, err := os.ReadFile(cubin)
		require.NoError(t, err)
		want := chains(opened(t, raw, false))
		assert.Contains(t, fmt.Sprint(want), "at(float*, int)")
		assert.Equal(t, want, chains(opened(t, raw, true)))
	}
}
