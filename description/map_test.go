package description_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/description"
	"github.com/dwarfgen/dwarfgen/elfpack"
)

// attachThroughMap moves the DWARF of a cubin, whose kernel saxpy has 0x280 bytes, to the same code without any.
func attachThroughMap(t testing.TB, text string) (*elfpack.File, error) {
	var files []*elfpack.File
	for _, name := range []string{"plain", "lineinfo"} {
		data, err := os.ReadFile("../testdata/nvidia/saxpy/" + name + ".cubin")
		require.NoError(t, err)
		f, err := elfpack.Read(bytes.NewReader(data), int64(len(data)))
		require.NoError(t, err)
		files = append(files, f)
	}
	m, err := description.ReadMap(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	return files[0], m.Attach(files[0], files[1])
}

func mapOf(kernels string) string { return "{\"version\": 1, \"kernels\": [\n" + kernels + "]}" }

func movesOf(moves string) string { return mapOf(`{"name": "saxpy", "moves": [` + "\n" + moves + "]}") }

var refusedMaps = map[string]string{
	movesOf(`{"from": 0, "to": 32, "size": 32},` + "\n" + `{"from": 64, "to": 0, "size": 48}`): `line 4, column 1: kernels["saxpy"].moves[1]: it overlaps move 0 at offset 0x20 of the new "saxpy"`,
	movesOf(`{"from": "0x270", "to": 0, "size": 32}`):                                          `line 3, column 1: kernels["saxpy"].moves[0]: 0x20 bytes from offset 0x270 leave the old "saxpy", which has 0x280`,
	movesOf(`{"from": 0, "to": 16, "size": 640}`):                                              `moves[0]: 0x280 bytes to offset 0x10 leave the new "saxpy"`,
	movesOf(`{"from": 0, "size": 16}`):                                                         `"to"`,
	movesOf(`{"from": -1, "to": 0, "size": 16}`):                                               `moves[0].from`,
	movesOf(`{"from": 4294967296, "to": 0, "size": 16}`):                                       `moves[0].from`,
	movesOf(`{"from": 0, "to": 0, "sise": 16}`):                                                `"size"`,
	mapOf(`{"name": "daxpy", "moves": []}`):                                                    `line 2, column 10: kernels["daxpy"].name: in the old file there is no kernel "daxpy": the file has saxpy`,
	mapOf(`{"name": "saxpy", "moves": []}, {"name": "saxpy", "moves": []}`):                    `column 42: kernels["saxpy"].name: "saxpy" is named twice`,
	`{"version": 2, "kernels": []}`:                                                            `version`,
}

func TestAWrongMapIsRefusedWithItsPlace(t *testing.T) {
	for text, want := range refusedMaps {
		_, err := attachThroughMap(t, text)
		require.ErrorContains(t, err, want)
		_, hasPlace := errors.AsType[*description.Error](err)
		assert.True(t, hasPlace, want)
	}
}

func TestAMapIsReadAsADescriptionIs(t *testing.T) {
	var outputs []string
	for _, text := range []string{
		movesOf(`{"from":0,"to":16,"size":32},{"from":32,"to":64,"size":480}`),
		"\ufeff" + strings.ReplaceAll(movesOf(`{"Size": 4.8e2, "to": "0x40", "from": 32.0},`+"\n"+`{"from": 0, "to": "16", "size": 32}`), "\n", "\r\n"),
	} {
		f, err := attachThroughMap(t, text)
		require.NoError(t, err)
		var out strings.Builder
		_, err = f.WriteTo(&out)
		require.NoError(t, err)
		outputs = append(outputs, out.String())
	}
	assert.Equal(t, outputs[0], outputs[1])
}

func FuzzMap(f *testing.F) {
	f.Add(mapOf(`{"name": "saxpy", "same_order": true, "moves": [{"from": 48, "to": 0, "size": 64}, {"from": 0, "to": 80, "size": 256}]}`))
	for text := range refusedMaps {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		file, err := attachThroughMap(t, text)
		if err == nil {
			_, err = file.WriteTo(io.Discard)
			require.NoError(t, err)
		}
	})
}
