package dump_test

import (
	"bytes"
	"hash/crc32"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/query"
)

func TestADamagedSectionCostsAModuleOnlyWhatItHolds(t *testing.T) {
	for section, want := range map[string]struct{ frames, loss string }{
		".rela.debug_frame": {"put:4 store:8 saxpy:19", "call frame rules"},
		".debug_info":       {"store:4 saxpy:19", "variables and inlined calls"},
		".debug_line":       {"store:0 saxpy:0", "lines and variables"},
		".nv.callgraph":     {"put:4 store:8 saxpy:19", "damaged sections"},
	} {
		e := editCUDA(t, "crash")
		module := *e.module()
		file, err := elffile.Parse(module)
		require.NoError(t, err)
		switch s := file.Section(section); section {
		case ".rela.debug_frame":
			s.Link++ // as cuBLAS has it
		case ".nv.callgraph":
			s.Size = 1 << 40
		default:
			copy(module[s.Offset+4:], "\xff\xff\xff\xff\xff\xff\xff\xff")
		}
		copy(module[file.SectionsAt:], file.EncodeSections(file.Sections))
		got := explainFiles(t, "", writeIn(t, t.TempDir(), "core", e.bytes()))
		assert.Equal(t, want.frames, spellFrames(got.reports[0].Evaluation), section)
		assert.Contains(t, got.screen, "its "+want.loss+" are left out", section)
	}
}

// The compiler's own cubin has its code at address 0, and the dump's module has it where it was loaded.
func TestAStrippedModuleTakesTheDebugInformationOfItsCubin(t *testing.T) {
	folder := t.TempDir()
	compile := func(name string, flags ...string) string {
		testtool.Run(t, "nvcc", append(flags, "-arch=sm_90", "-cubin", "-o", filepath.Join(folder, name), "testdata/cuda/crash.cu")...)
		return filepath.Join(folder, name)
	}
	cubin, other := compile("k.cubin", "-G"), compile("other.cubin", "-lineinfo")
	whole, err := os.ReadFile(cubin)
	require.NoError(t, err)
	_, debug := splitDebug(t, whole)
	e := editCUDA(t, "crash")
	stripped, ownDebug := splitDebug(t, *e.module())
	*e.module() = bytes.Replace(stripped, pack(crc32.ChecksumIEEE(ownDebug)), pack(crc32.ChecksumIEEE(debug)), 1)
	path := writeIn(t, t.TempDir(), "core", e.bytes())

	assert.Contains(t, explainFiles(t, "", path).screen, "the debug file k.debug is not found")
	wrong := explainFiles(t, other, path)
	assert.Equal(t, "store:0 saxpy:0", spellFrames(wrong.reports[0].Evaluation))
	assert.Contains(t, wrong.screen, "The given file is not the code of module")

	writeIn(t, folder, "k.debug", debug)
	for _, options := range []dump.Options{withProgram(t, cubin), {DebugDirs: []string{folder}}} {
		d := readDump(t, e.bytes(), options)
		assert.Equal(t, cudaCases[0].fault, spellFrames(explainFault(t, d).Evaluation))
		assert.Equal(t, cudaCases[0].known, checkTruth(t, cudaCases[0], d))
	}
}

func TestADumpIsAContainerOfItsModules(t *testing.T) {
	amd := bytes.ReplaceAll(amdFixture(t, "agent-gfx90a.txt"), []byte("/src/kernels/recorded"), []byte(filepath.ToSlash(must(filepath.Abs("testdata/amd")))))
	for path, want := range map[string]struct {
		kernel, address string
		line            int
	}{
		"testdata/cuda/crash.nvcudmp.gz":        {"saxpy", "0x7f59df7ae1a0", 4},
		writeIn(t, t.TempDir(), "job.log", amd): {"blur", "0x7f3a0000132c", 5},
	} {
		b, err := query.Open(path, query.Options{})
		require.NoError(t, err)
		var kernels []string
		for listed, err := range b.List() {
			require.NoError(t, err)
			kernels = append(kernels, listed.Kernels...)
		}
		assert.Contains(t, kernels, want.kernel)
		lookup, err := b.Lookup()
		require.NoError(t, err)
		answer := lookup.Ask(want.address)
		require.NoError(t, answer.Err)
		assert.Equal(t, want.line, answer.Code.Frames[0].Line)
		assert.Equal(t, b.Dump().Waves[0].Kernel.Address, lookup.Ask(want.kernel+"+0").Code.Address)
		report, err := b.Verify()
		require.NoError(t, err)
		assert.Zero(t, report.Errors, report.Findings)
		_, err = b.File("")
		assert.NoError(t, err)
		assert.NoError(t, b.Close())
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
