package dump_test

import (
	"bytes"
	"compress/gzip"
	"debug/elf"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/elffile"
)

var addDumps = flag.String("add", "", "turn the CUDA core dumps that match this `pattern` into fixtures")

// TestAddDumps is a tool, and does nothing without -add. It blanks what a dump
// holds of NVIDIA's driver: every module but the last, and each allocation that
// is not nearly empty.
func TestAddDumps(t *testing.T) {
	const globalMemory, plainImage, loadedImage = elf.SHT_LOUSER + 2, elf.SHT_LOUSER + 6, elf.SHT_LOUSER + 7
	const largestKept = 1 << 10 // bytes that are not 0
	if *addDumps == "" {
		t.Skip("no -add")
	}
	paths, err := filepath.Glob(*addDumps)
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		file, err := elffile.Parse(data)
		require.NoError(t, err)
		kept := false
		for i, s := range slices.Backward(file.Sections) {
			contents := data[s.Offset:][:s.Size]
			used := len(contents) - bytes.Count(contents, []byte{0})
			if s.Type == plainImage || s.Type == loadedImage && kept || s.Type == globalMemory && used > largestKept {
				clear(contents)
				file.Sections[i] = elffile.Section{}
			}
			kept = kept || s.Type == loadedImage
		}
		copy(data[file.SectionsAt:], file.EncodeSections(file.Sections))
		var packed bytes.Buffer
		w, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression)
		_, _ = w.Write(data)
		require.NoError(t, w.Close())
		require.NoError(t, os.WriteFile(filepath.Join("testdata/cuda", filepath.Base(path)+".gz"), packed.Bytes(), 0o644))
	}
}
