//nolint:staticcheck // the tags are jsonin's
package jsonin_test

import (
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/jsonin"
)

func BenchmarkRead(b *testing.B) {
	type row struct {
		jsonin.Place
		Offset uint64           `json:"offset,required"`
		File   string           `json:"file"`
		Line   uint32           `json:"line"`
		Column uint32           `json:"column"`
		IsStmt jsonin.Opt[bool] `json:"is_stmt"`
	}
	text := []byte("[[{\"offset\": 0}")
	for i := range 100_000 {
		if i%500 == 0 {
			text = append(text, "], [{\"offset\": 0}"...)
		}
		text = fmt.Appendf(text, ",\n"+`{"offset": %d, "file": "f%d.cl", "line": %d, "column": %d, "is_stmt": true}`, i%500*16, i%8, i%2000, i%80)
	}
	text = append(text, "]]"...)
	b.SetBytes(int64(len(text)))
	files := fstest.MapFS{"rows.json": {Data: text}}
	for b.Loop() {
		file, err := files.Open("rows.json")
		require.NoError(b, err)
		_, err = jsonin.Read(file, new([][]row))
		require.NoError(b, err)
	}
}
