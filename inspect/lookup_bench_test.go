package inspect_test

import (
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/target"
)

// BenchmarkReadBack should take about ten times as long for ten times the kernels.
func BenchmarkReadBack(b *testing.B) {
	for _, count := range []int{1000, 10000} {
		names := make([]string, count)
		for i := range names {
			names[i] = fmt.Sprint("k", i)
		}
		raw := emitted(b, sampleModule(target.Intel, names))
		b.Run(fmt.Sprint("lookup/", count), func(b *testing.B) {
			for b.Loop() {
				f := loaded(b, raw)
				for _, name := range names {
					require.Len(b, framesIn(b, f, name, 0x40), 2)
				}
			}
		})
		b.Run(fmt.Sprint("verify/", count), func(b *testing.B) {
			for b.Loop() {
				require.Zero(b, verified(b, raw).Errors)
			}
		})
		b.Run(fmt.Sprint("view/", count), func(b *testing.B) {
			for b.Loop() {
				require.NoError(b, loaded(b, raw).WriteHTML(io.Discard, inspect.ViewOptions{}))
			}
		})
	}
}
