package description

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestInlineDataGivesTheSameBytesAsFiles(t *testing.T) {
	named := regexp.MustCompile(`("(?:code|visa_debug|spirv)":) *"([^"]+)"`)
	for _, path := range []string{"../examples/saxpy/saxpy.json", "../examples/spirv/scale.json", spirvSamplePath} {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		files := FilesIn(filepath.Dir(path))
		want, err := emit(string(text), files)
		require.NoError(t, err)

		inlined := map[string]bool{}
		got, err := emit(named.ReplaceAllStringFunc(string(text), func(entry string) string {
			match := named.FindStringSubmatch(entry)
			data, err := files(match[2])
			require.NoError(t, err)
			inlined[match[2]] = true
			return fmt.Sprintf(`%s {"hex": "%x"}`, match[1], data)
		}), func(name string) ([]byte, error) {
			assert.False(t, inlined[name], name)
			return files(name)
		})
		require.NoError(t, err)
		assert.NotEmpty(t, inlined)
		assert.Equal(t, want, got, path)
	}
}

func TestFaultsInInlineDataNameTheirKey(t *testing.T) {
	for keys, want := range map[string]string{
		`"code": {"hex": ""}`:  `kernels["k"].code: the inline data is empty`,
		`"code": {"hex": "0"}`: `kernels["k"].code.hex: expected pairs of hexadecimal digits`,
		`"code": {}`:           `kernels["k"].code: missing key "hex"`,
		`"code": {"hex": "90"}, "spirv": {"hex": "00"}`: `kernels["k"].spirv: the inline data: `,
	} {
		_, err := emit(`{"version": 1, "target": "x86-64", "kernels": [{"name": "k", `+keys+`}]}`, nil)
		assert.ErrorContains(t, err, want)
	}
}
