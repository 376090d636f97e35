package parallel

import (
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestResultsComeInOrderWhicheverEndsFirst(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	secondEnded := make(chan bool)
	var got []string
	for value, err := range Map([]int{0, 1, 2, 3}, func(n int) (int, error) {
		switch n {
		case 0:
			<-secondEnded
		case 1:
			close(secondEnded)
			return 0, errors.New("damaged")
		}
		return 10 * n, nil
	}) {
		got = append(got, fmt.Sprint(value, err))
	}
	assert.Equal(t, []string{"0 <nil>", "0 damaged", "20 <nil>", "30 <nil>"}, got)
}

func TestWorkIsBoundedAndEndsWithTheLoop(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	var started, running atomic.Int32
	for _, err := range Map(make([]int, 10_000), func(int) (int, error) {
		started.Add(1)
		assert.LessOrEqual(t, running.Add(1), int32(2))
		runtime.Gosched()
		return int(running.Add(-1)), nil
	}) {
		assert.NoError(t, err)
		break
	}
	assert.Zero(t, running.Load())
	assert.LessOrEqual(t, started.Load(), int32(2*ahead))
}
