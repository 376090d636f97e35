package ranges

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOrderIsStableHoweverWideTheAddresses(t *testing.T) {
	for _, far := range []uint64{9, 1 << 61, math.MaxUint64} {
		addresses := []uint64{far, 3, 0, 3, far - 1, 1}
		assert.Equal(t, []uint64{2, 5, 1, 3, 4, 0}, Order(nil, len(addresses), func(i int) uint64 { return addresses[i] }))
	}
	assert.Empty(t, Order(nil, 0, nil))
}
