package explain

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/inspect"
)

func TestValuesAsJSON(t *testing.T) {
	value := inspect.Value{Kind: inspect.KindStruct, Parts: []inspect.Value{
		{Name: "n", Kind: inspect.KindUnsigned, Text: "18446744073709551615"},
		{Name: `"`, Kind: inspect.KindFloat, Text: "-Inf"},
		{Kind: inspect.KindStruct, Parts: []inspect.Value{{Name: "e", Kind: inspect.KindEnum, Text: "true"}}},
	}}
	var text strings.Builder
	require.NoError(t, encode(&text, plainValue(value)))
	assert.Equal(t, `{"n":18446744073709551615,"\"":"-Inf","#2":{"e":"true"}}`+"\n", text.String())
}
