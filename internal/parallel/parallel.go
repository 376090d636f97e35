// Package parallel works on the items of a list with every processor, and keeps their order.
package parallel

import (
	"iter"
	"runtime"
	"sync"
)

// ahead is how many results for each processor may wait for an earlier one. It
// lets the others go on while one works on a large item.
const ahead = 32

// Map yields the result of work for each item, in order. No more calls of work run at
// once than there are processors, and none is running when the loop over it has ended.
func Map[T, R any](items []T, work func(T) (R, error)) iter.Seq2[R, error] {
	type result struct {
		value R
		err   error
	}
	return func(yield func(R, error) bool) {
		if len(items) == 1 {
			yield(work(items[0]))
			return
		}
		processors := runtime.GOMAXPROCS(0)
		results := make([]chan result, len(items))
		queue := make(chan int, ahead*processors)
		var workers sync.WaitGroup
		for range min(processors, len(items)) {
			workers.Go(func() {
				for i := range queue {
					value, err := work(items[i])
					results[i] <- result{value, err}
				}
			})
		}
		defer workers.Wait()
		defer func() {
			close(queue)
			for range queue { // these are no longer wanted
				continue
			}
		}()
		queued := 0
		for i := range items {
			for ; queued < min(i+cap(queue), len(items)); queued++ {
				results[queued] = make(chan result, 1)
				queue <- queued
			}
			if r := <-results[i]; !yield(r.value, r.err) {
				return
			}
		}
	}
}
