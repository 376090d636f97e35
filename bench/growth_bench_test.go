package bench

import (
	"runtime"
	"testing"
)

// BenchmarkGrowth should cost about ten times as much at 10x as at 1x.
func BenchmarkGrowth(b *testing.B) {
	for _, g := range Growths {
		for _, t := range GrowthTargets {
			for _, scale := range GrowthScales {
				name := g.JobName(t, scale)
				b.Run(name, func(b *testing.B) {
					job := prepareGrowth(name)
					runtime.GC()
					onOneCore(b, job)
				})
			}
		}
	}
}
