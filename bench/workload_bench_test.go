package bench

import (
	"runtime"
	"testing"
)

// onOneCore times a job with no second core to hide the collector's work on.
func onOneCore(b *testing.B, job Job) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := job(); err != nil {
			b.Fatal(err)
		}
	}
}

// perKernel is onOneCore for a job of w, and reports allocations per kernel too.
func perKernel(b *testing.B, w *Workload, job Job) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	onOneCore(b, job)
	runtime.ReadMemStats(&after)
	b.ReportMetric(float64(after.Mallocs-before.Mallocs)/float64(b.N)/float64(w.Repeats*w.Functions), "allocs/kernel")
}

func BenchmarkWorkload(b *testing.B) {
	for _, name := range Names {
		b.Run(name, func(b *testing.B) {
			w := Named(name)
			perKernel(b, w, w.Run)
		})
	}
}

// BenchmarkReusedModule is S with one module for all kernels.
func BenchmarkReusedModule(b *testing.B) {
	w := Named("S")
	perKernel(b, w, w.RunReusing)
}
