package bench

import (
	"runtime"
	"testing"
)

// onOneCore times op with no second core to hide the collector's work on.
// It reports allocations per kernel too.
func onOneCore(b *testing.B, kernels int, op func() error) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	b.ReportAllocs()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for b.Loop() {
		if err := op(); err != nil {
			b.Fatal(err)
		}
	}
	runtime.ReadMemStats(&after)
	b.ReportMetric(float64(after.Mallocs-before.Mallocs)/float64(b.N)/float64(kernels), "allocs/kernel")
}

func BenchmarkWorkload(b *testing.B) {
	for _, name := range Names {
		b.Run(name, func(b *testing.B) {
			w := Named(name)
			onOneCore(b, w.Repeats*w.Functions, func() error {
				_, err := w.Run()
				return err
			})
		})
	}
}

// BenchmarkPerLane is I with typed locations, which the target lowers.
func BenchmarkPerLane(b *testing.B) {
	w := Named("I")
	onOneCore(b, w.Functions, w.RunPerLane)
}

// BenchmarkFreshModules is S with a new module for every kernel.
func BenchmarkFreshModules(b *testing.B) {
	w := Named("S")
	onOneCore(b, w.Repeats, w.RunFresh)
}
