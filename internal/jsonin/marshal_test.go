package jsonin_test

import (
	"encoding/hex"
	"encoding/json"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/jsonin"
)

// One value, from Python 3.11's json.dumps and marshal.dumps. The item "in" is one dict, used three times.
const (
	asJSON = `{"name": "größe", "offset": 9223372036854775813, "delta": -7, "small": 3.0, "flag": true` +
		`, "items": [{"name": "in", "values": [1, -2]}, {"name": "b", "items": [], "flag": null}, {"name": "in", "values": [1, -2]}]` +
		`, "named": {"k": {"name": "in", "values": [1, -2]}}}`
	asMarshalled = "fbda046e616d65f5070000006772c3b6c39f65da066f6666736574ec0500000005000000000000000800da0564656c7461e9f9ffffffda05736d616c" +
		"6ce70000000000000840da04666c616754da056974656d735b03000000fb7201000000da02696eda0676616c756573a902e901000000e9feffffff30" +
		"7b7201000000da0162720a0000005b0000000072090000004e30720b000000da056e616d65647bda016b720b0000003030"
)

func TestMarshalledReadsAsJSON(t *testing.T) {
	want, err := read(asJSON)
	require.NoError(t, err)
	data, err := hex.DecodeString(asMarshalled)
	require.NoError(t, err)
	withoutPlaces := func(value item) string {
		text, err := json.Marshal(value)
		require.NoError(t, err)
		return regexp.MustCompile(`"Place":\d+`).ReplaceAllString(string(text), "")
	}
	// Each damaged copy leaves its own values in the memory that the next reading uses.
	for at := range data {
		for _, b := range []byte("\x00\x01\x7f\xff0Nlr[{") {
			damaged := &jsonin.Marshalled{Data: slices.Clone(data)}
			damaged.Data[at] = b
			_, _ = jsonin.Read(damaged, new(item))
			damaged.Release()

			var got item
			whole := &jsonin.Marshalled{Data: data}
			_, err = jsonin.Read(whole, &got)
			require.NoError(t, err)
			require.Equal(t, withoutPlaces(want), withoutPlaces(got))
			whole.Release()
		}
		_, err = jsonin.Read(&jsonin.Marshalled{Data: data[:at]}, new(item))
		assert.Error(t, err, "cut at %d", at)
	}
}
