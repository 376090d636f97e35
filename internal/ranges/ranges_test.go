package ranges

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestIndexAndUnionAgreeWithPaintingEachByte(t *testing.T) {
	const size = 40
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var painted [size]int
		var pieces []Piece[int]
		var ranges []Range
		for n := range random.IntN(8) {
			r := Range{random.Uint64N(size), random.Uint64N(size)}
			pieces, ranges = append(pieces, Piece[int]{r, n + 1}), append(ranges, r)
			for pc := r.Low; pc < r.High; pc++ {
				painted[pc] = n + 1
			}
		}
		index, set := NewIndex(pieces), Union(ranges)
		for pc := range uint64(size) {
			require.Equal(t, painted[pc], index.At(pc), pieces)
			require.Equal(t, painted[pc] != 0, set.Covers(Range{pc, pc + 1}), ranges)
		}
	}
}
