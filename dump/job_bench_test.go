package dump_test

import (
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/explain"
)

var jobFolder = flag.String("job", "", "make the job of BenchmarkJob in this `folder`, with 64 dumps, and keep it")

// BenchmarkJob explains the dumps of full GPUs one by one, and as a job. Each is a real dump
// whose one block of two warps is copied until each of the 132 SMs has 32: 8,448 warps.
func BenchmarkJob(b *testing.B) {
	folder, ranks := b.TempDir(), 4
	if *jobFolder != "" {
		folder, ranks = *jobFolder, 64
	}
	e := editCUDA(b, "crash-light")
	e.fill(32)
	paths := []string{writeIn(b, folder, "rank0.nvcudmp", e.bytes())}
	for rank := 1; rank < ranks; rank++ {
		paths = append(paths, filepath.Join(folder, fmt.Sprintf("rank%d.nvcudmp", rank)))
		require.NoError(b, os.Link(paths[0], paths[rank]))
	}
	run := func(paths ...string) {
		c, err := explain.Open(paths, explain.Options{})
		require.NoError(b, err)
		defer c.Close()
		require.NoError(b, c.WriteText(io.Discard, explain.Choice{}))
	}
	b.Run("one by one", func(b *testing.B) {
		for b.Loop() {
			for _, path := range paths {
				run(path)
			}
		}
	})
	b.Run("as a job", func(b *testing.B) {
		for b.Loop() {
			run(folder)
		}
	})
}
