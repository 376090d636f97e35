package description_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/dwarfgen/dwarfgen/description"
)

func TestTextIsTakenAsEditorsSaveIt(t *testing.T) {
	for target, clean := range map[string]string{
		``:                    ".version 8.0 .target sm_90 .entry k() { ret; }",
		`"target": "x86-64",`: "k: ret # é",
	} {
		d, err := description.Read(strings.NewReader(`{"version": 1, ` + target + `"kernels": [{"name": "k", "file": "k.c", "line": 7}]}`))
		require.NoError(t, err)
		emit := func(text string) (string, error) {
			binary, err := description.NewBinary([]byte(text))
			require.NoError(t, err)
			var out strings.Builder
			err = d.Emit(&out, description.Options{Attach: binary})
			return out.String(), err
		}
		want, err := emit(clean)
		require.NoError(t, err)
		assert.Contains(t, want, ".loc 1 7 0")

		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
		require.NoError(t, err)
		for _, text := range []string{"\ufeff" + clean, wide} {
			got, err := emit(text)
			require.NoError(t, err)
			assert.Equal(t, want, got)
		}
		for _, comment := range []string{"", "// k\r"} {
			_, err = emit(comment + strings.ReplaceAll(clean, " ", "\r"))
			assert.ErrorContains(t, err, "line 1 of the text has a lone CR")
		}
	}
}
