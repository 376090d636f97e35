package explain

import (
	"fmt"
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

func TestAValueWithAGapIsPartial(t *testing.T) {
	one := inspect.Value{Kind: inspect.KindSigned, Text: "1"}
	lost := inspect.Value{Err: fmt.Errorf("%w: r4 is not known", inspect.ErrUnavailable)}
	array := func(omitted uint64, parts ...inspect.Value) inspect.Value {
		return inspect.Value{Kind: inspect.KindArray, Parts: parts, Omitted: omitted}
	}
	values := []inspect.Value{array(0, one), array(3, one), array(0, one, array(0, lost)), lost, {Err: inspect.ErrOptimisedOut}}
	var text strings.Builder
	require.NoError(t, encode(&text, variablesJSON([]inspect.Variable{{Values: values}}, []int{0, 2, 4, 6, 8})[0].Values))
	assert.JSONEq(t, `[
		{"lane": 0, "status": "ok", "value": [1], "text": "{1}"},
		{"lane": 2, "status": "partial", "value": [1], "text": "{1, <3 more>}"},
		{"lane": 4, "status": "partial", "value": [1, [null]], "text": "{1, {<unavailable>}}", "reason": "r4 is not known"},
		{"lane": 6, "status": "unavailable", "value": null, "text": "<unavailable>", "reason": "r4 is not known"},
		{"lane": 8, "status": "optimised out", "value": null, "text": "<optimised out>"}]`, text.String())
}
