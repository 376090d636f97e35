package cxxname

import (
	"os"
	"strings"
	"testing"

	"github.com/ianlancetaylor/demangle"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// spellings returns our spelling and cu++filt's of each function in testdata/names.cu. names.txt was made with
// `nvcc -arch=sm_90 --extended-lambda -rdc=true -cubin names.cu` (13.0), by giving its symbols to cu++filt.
func spellings(t testing.TB) (ours, theirs []string) {
	text, err := os.ReadFile("testdata/names.txt")
	require.NoError(t, err)
	for line := range strings.Lines(string(text)) {
		symbol, spelled, _ := strings.Cut(strings.TrimSpace(line), "\t")
		require.True(t, Matcher(spelled, func(name string) string { return demangle.Filter(name) })(symbol), spelled)
		ours, theirs = append(ours, demangle.Filter(symbol)), append(theirs, spelled)
	}
	return ours, theirs
}

func TestEachOfNVIDIAsSpellingsFindsItsFunctionAndNoOther(t *testing.T) {
	ours, theirs := spellings(t)
	for i, spelled := range theirs {
		var bySignature, alike []string
		for _, name := range ours {
			if KeysOf(name).Signature == KeysOf(spelled).Signature {
				bySignature = append(bySignature, name)
			}
			if Same(name, spelled) {
				alike = append(alike, name)
			}
		}
		if bySignature != nil {
			alike = bySignature
		}
		assert.Equal(t, []string{ours[i]}, alike, "%s\n%v\n%v", spelled, KeysOf(spelled), KeysOf(ours[i]))
	}
}

func FuzzKeysOf(f *testing.F) {
	_, theirs := spellings(f)
	for _, name := range append(theirs, "f<T1<T1, T1>>(T1)", strings.Repeat("<", 1000)) {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) { assert.True(t, Same(name, name)) })
}
