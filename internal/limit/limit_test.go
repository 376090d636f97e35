package limit_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"runtime"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/limit"
)

func TestReadAllTakesAllUpToTheLimit(t *testing.T) {
	const most = 5000
	data := make([]byte, most+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for _, size := range []int{0, 1, 512, 513, most, most + 1} {
		for _, r := range []io.Reader{bytes.NewReader(data[:size]), iotest.DataErrReader(iotest.HalfReader(bytes.NewReader(data[:size])))} {
			got, err := limit.ReadAll(r, most)
			if size > most {
				require.ErrorIs(t, err, limit.Err)
				continue
			}
			require.NoError(t, err)
			require.Equal(t, data[:size], got)
		}
	}
	got, err := limit.ReadRest(data[:3], iotest.HalfReader(bytes.NewReader(data[3:most])), most)
	require.NoError(t, err)
	require.Equal(t, data[:most], got)
	_, err = limit.ReadAll(iotest.ErrReader(io.ErrUnexpectedEOF), most)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func TestEndlessInputTakesTheLimitInMemory(t *testing.T) {
	const most = 32 << 20
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := limit.ReadAll(rand.NewChaCha8([32]byte{}), most)
	runtime.ReadMemStats(&after)
	require.EqualError(t, err, "the file's size is over the limit of 32 MiB")
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(most+1<<20))
}
