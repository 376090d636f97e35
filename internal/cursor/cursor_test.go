package cursor_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/leb"
)

func TestFailureStays(t *testing.T) {
	c := cursor.New([]byte{1, 2, 'a', 0, 5, 6})
	require.EqualValues(t, 0x201, c.U16())
	require.Equal(t, "a", string(c.CString()))
	require.Zero(t, c.U32())
	require.Zero(t, c.U8())
	c.Fail(cursor.ErrOverflow)
	require.Equal(t, cursor.ErrShort, c.Err())
	require.Equal(t, []int{4, 0}, []int{c.Pos(), c.Left()})
}

func TestRecordKeepsOffsets(t *testing.T) {
	c := cursor.New([]byte{255, 255, 255, 255, 1, 0, 0, 0, 0, 0, 0, 0, 7, 9, 0, 0, 0})
	body, offsetSize := c.Record()
	require.Equal(t, []int{8, 12}, []int{offsetSize, body.Pos()})
	require.Equal(t, []byte{7}, body.Rest())
	body, _ = c.Record()
	require.True(t, c.Failed() && body.Failed())
}

func TestLEB(t *testing.T) {
	for _, v := range []int64{0, 63, 64, -64, -65, 128, math.MaxInt64, math.MinInt64, -1} {
		c := cursor.New(leb.AppendUnsigned(leb.AppendSigned(nil, v), uint64(v)))
		require.Equal(t, v, c.SLEB())
		require.Equal(t, uint64(v), c.ULEB())
		require.NoError(t, c.Err())
	}
	padded := cursor.New([]byte("\x81\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x00"))
	require.EqualValues(t, 1, padded.ULEB())
	wide := cursor.New([]byte("\x81\x80\x80\x80\x80\x80\x80\x80\x80\x02"))
	require.Zero(t, wide.ULEB())
	require.Equal(t, cursor.ErrOverflow, wide.Err())
}
