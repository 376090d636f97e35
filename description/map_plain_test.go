package description

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

var plainMaps = []string{
	`{"version":1,"kernels":[]}`,
	`{"version":1,"kernels":[{"name":"a","moves":[{"from":4,"to":0,"size":8},{"from":0,"to":10,"size":4294967295}]},{"name":"","moves":[]}]}`,
	" {\"$schema\": \"s\",\r\n\t\"kernels\" : [ { \"moves\": [ {\"size\": 1, \"to\": 2 , \"from\": 3 } ], \"same_order\": true, \"name\": \"b\" },\n" +
		`{"same_order":false,"name":"c","moves":[ ]} ], "version": 1 }` + "\n",
}

// requireSameMap checks that what the plain reader accepts means the same to jsonin.
func requireSameMap(t *testing.T, text []byte) (isPlain bool) {
	got, isPlain := readPlainMap(text)
	if isPlain {
		want, err := readAnyMap(text)
		require.NoError(t, err, "%q", text)
		require.Equal(t, want, got, "%q", text)
	}
	return isPlain
}

func TestThePlainReaderAgreesWithJSONIn(t *testing.T) {
	edits := []string{
		"", " ", "\x00", "\f", "0", "6", "-", ".", "e", ",", ":", `"`, `\`, "{", "}", "[", "]", "\xff", "null",
		`"to":1,`, `"name":"x",`, `"moves":[],`, `"same_order":true,`, `"version":1,`, `"kernels":[],`, `"$schema":"",`,
	}
	for _, sound := range plainMaps {
		text := []byte(sound)
		require.True(t, requireSameMap(t, text), sound)
		for at := range len(text) + 1 {
			for end := at; end <= len(text); end++ {
				requireSameMap(t, slices.Concat(text[:at], text[end:]))
			}
			for _, edit := range edits {
				requireSameMap(t, slices.Concat(text[:at], []byte(edit), text[at:]))
				requireSameMap(t, slices.Concat(text[:at], []byte(edit), text[min(at+1, len(text)):]))
			}
		}
	}
}

func FuzzPlainMap(f *testing.F) {
	for _, text := range plainMaps {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) { requireSameMap(t, text) })
}
