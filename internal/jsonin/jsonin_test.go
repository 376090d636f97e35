//nolint:staticcheck // the tags are jsonin's
package jsonin_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/dwarfgen/dwarfgen/internal/jsonin"
	"github.com/dwarfgen/dwarfgen/internal/limit"
)

type item struct {
	jsonin.Place
	Name   string           `json:"name,required"`
	Offset uint64           `json:"offset"`
	Delta  int64            `json:"delta"`
	Small  uint8            `json:"small"`
	Flag   jsonin.Opt[bool] `json:"flag"`
	Items  []item           `json:"items"`
	Named  map[string]*item `json:"named"`
	Values oneOrMany        `json:"values"`
}

type oneOrMany []int32

func (o *oneOrMany) DecodeJSON(d *jsonin.Decoder) error {
	switch d.Peek() {
	case jsonin.List:
		return d.Decode((*[]int32)(o))
	case jsonin.Object:
		return errors.New("no objects here")
	}
	*o = make(oneOrMany, 1)
	return d.Decode(&(*o)[0])
}

func read(text string) (item, error) {
	var got item
	_, err := jsonin.Read(strings.NewReader(text), &got)
	return got, err
}

func Example() {
	var kernel struct {
		Name   string `json:"name,required"`
		Offset uint32 `json:"offset"`
	}
	_, err := jsonin.Read(strings.NewReader(`{"name": "saxpy", "offset": "0x10"}`), &kernel)
	fmt.Println(kernel, err)
	_, err = jsonin.Read(strings.NewReader(`{"name": "saxpy", "ofset": 16}`), &kernel)
	fmt.Println(err)
	// Output:
	// {saxpy 16} <nil>
	// line 1, column 19: unknown key "ofset": did you mean "offset"?
}

func TestSavedFormsReadAlike(t *testing.T) {
	const clean = "{\n\"name\": \"größe😀\",\n\"offset\": 16,\n\"flag\": false, \"values\": [1, -2]}"
	utf16 := func(order unicode.Endianness) string {
		s, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		require.NoError(t, err)
		return s
	}
	want := item{Name: "größe😀", Offset: 16, Flag: jsonin.Opt[bool]{Set: true}, Values: oneOrMany{1, -2}}
	for _, text := range []string{
		clean, "\ufeff" + clean, utf16(unicode.LittleEndian), utf16(unicode.BigEndian),
		strings.ReplaceAll(clean, "\n", "\r\n\t"),
		`{"values":["1","-0x2"],"FLAG" : false,"items":null,"Offset":16.0,"n\u0061me":"gr\u00f6\u00dfe\ud83d\ude00"}`,
	} {
		got, err := read(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
}

func TestListsDoNotShareItems(t *testing.T) {
	got, err := read(`{"name": "", "items": [
		{"name": "a", "items": [{"name": "b", "small": 1}]}, {"name": "c", "items": [{"name": "d"}]}, {"name": "e", "items": []}]}`)
	require.NoError(t, err)
	assert.Equal(t, "b", got.Items[0].Items[0].Name)
	assert.Zero(t, got.Items[1].Items[0].Small)
	assert.Equal(t, []item{}, got.Items[2].Items)

	long, err := read(`{"name": "", "values": [` + strings.Repeat("7,", 100_000) + `8]}`)
	require.NoError(t, err)
	require.Len(t, long.Values, 100_001)
	assert.EqualValues(t, 8, long.Values[100_000])
}

func TestWholeNumbersAreExact(t *testing.T) {
	for text, want := range map[string]uint64{
		`0`: 0, `-0`: 0, `0.0e999999999999`: 0, `1e3`: 1000, `1.6E+1`: 16, `1600e-2`: 16, `0.016e3`: 16,
		`"0X1f"`: 31, `"31"`: 31, `9007199254740993.0`: 1<<53 + 1, `"0x0000000000000000001"`: 1,
		`18446744073709551615`: math.MaxUint64, `1.8446744073709551615e19`: math.MaxUint64, `"0xffffffffffffffff"`: math.MaxUint64,
	} {
		got, err := read(`{"name": "", "offset": ` + text + `}`)
		require.NoError(t, err, text)
		assert.Equal(t, want, got.Offset, text)
	}
	got, err := read(`{"name": "", "delta": -9223372036854775808}`)
	require.NoError(t, err)
	assert.EqualValues(t, int64(math.MinInt64), got.Delta)
}

var faults = map[string]string{
	``:                                      `line 1, column 1: the file is empty`,
	`[]`:                                    `line 1, column 1: expected an object, found a list`,
	`{"name": "a"} x`:                       `line 1, column 15: expected the end of the file, found "x"`,
	`{"name": "a"`:                          `line 1, column 13: name: expected a comma or '}', but the file ends`,
	`{"name": null}`:                        `line 1, column 1: missing key "name"`,
	"{\r\n\"name\": \"é\", \"NAME\": null}": `line 2, column 14: repeated key "name"`,
	`{"named": {"a": null, "a": null}}`:     `line 1, column 23: named: repeated key "a"`,
	`{"anme": "a"}`:                         `line 1, column 2: unknown key "anme": did you mean "name"?`,
	`{"colour": 1}`:                         `unknown key "colour": the choices are name, offset, delta,`,
	"{\n  // why\n}":                        `line 2, column 3: comment`,
	`{"name": /* why */ "a"}`:               `line 1, column 10: name: comment`,
	"{\"name\": \"a\",\n}":                  `line 1, column 13: name: trailing comma`,
	`{"values": [1,]}`:                      `line 1, column 14: values[0]: trailing comma`,
	`{"values": [null]}`:                    `values[0]: expected a number, found null`,
	`{"values": {}}`:                        `line 1, column 12: values: no objects here`,
	`{'name': 1}`:                           `plain double quotes`,
	`{name: 1}`:                             `expected a key in double quotes, found "name"`,
	`{"name" "a"}`:                          `expected a colon, found a string`,
	`{"flag": True}`:                        `flag: expected a value, found "True"`,
	`{"name": "a\u0000"}`:                   `line 1, column 12: name: a string must not hold NUL`,
	`{"name": "C:\src"}`:                    `write a backslash as \\`,
	`{"name": "\ud83dx"}`:                   `half of a surrogate pair`,
	"{\"name\": \"\xe9\"}":                  `byte 0xe9 is not UTF-8`,
	"{\"name\": \"a\n\"}":                   `line 1, column 10: name: the string is not closed`,
	"{\x00\"\x00":                           `UTF-16 with a byte-order mark`,
	`{"offset": 0x10}`:                      `a hexadecimal number needs quotes: "0x10"`,
	`{"offset": 010}`:                       `"010" is not a JSON number`,
	`{"offset": "010"}`:                     `expected a number such as`,
	`{"offset": 1.5}`:                       `line 1, column 12: offset: 1.5 is not a whole number`,
	`{"offset": -1}`:                        `-1 is out of range`,
	`{"offset": 18446744073709551616}`:      `needs more than 64 bits`,
	`{"offset": 1e99999999999}`:             `needs more than 64 bits`,
	`{"delta": 9223372036854775808}`:        `out of range`,
	`{"small": 256}`:                        `256 is out of range: 0 to 255`,
	`{"items": [{"name": "a"}, {"small": true, "name": "b"}]}`: `items["b"].small: expected a number, found true or false`,
	strings.Repeat(`{"items": [`, 101):                         `nesting is over the limit of 200 levels`,
}

func TestFaultsSayWhereAndWhy(t *testing.T) {
	for text, want := range faults {
		_, err := read(text)
		assert.ErrorContains(t, err, want, text)
		assert.ErrorAs(t, err, new(*jsonin.Error), text)
	}
}

func TestErrorAtFindsTheKey(t *testing.T) {
	var got item
	doc, err := jsonin.Read(strings.NewReader(`{"name": "top", "items": [
 {"items": [{"name": "x", "small": 1}], "small": 2, "name": "k"}]}`), &got)
	require.NoError(t, err)
	cause := errors.New("wrong")
	err = doc.ErrorAt(got.Items[0].Place, "small", cause)
	assert.EqualError(t, err, `line 2, column 50: items["k"].small: wrong`)
	assert.ErrorIs(t, err, cause)
	assert.EqualError(t, doc.ErrorAt(got.Items[0].Place, "delta", cause), `line 2, column 2: items["k"]: wrong`)
}

func TestHugeFileIsRefusedUnread(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "huge.json"))
	require.NoError(t, err)
	defer func() { assert.NoError(t, file.Close()) }()
	require.NoError(t, file.Truncate(jsonin.MaxSize+1))
	_, err = jsonin.Read(file, new(item))
	assert.ErrorIs(t, err, limit.Err)
}

func TestOnlyCloseWordsAreSuggested(t *testing.T) {
	known := []string{"c", "go", "hip", "rust", "line", "lanes", "offset", "linkage_name"}
	for word, want := range map[string]string{
		"hpi": "hip", "lne": "line", "Lines": "line", "ofset": "offset", "linkname": "", "linkage_na": "linkage_name", "linkageName": "linkage_name",
		"zig": "", "d": "", "js": "", "ruby": "", "rs": "", "lisp": "", "": "",
	} {
		hint := "the choices are c, go"
		if want != "" {
			hint = fmt.Sprintf("did you mean %q?", want)
		}
		assert.ErrorContains(t, jsonin.Unknown("word", word, known), hint, word)
	}
}

// FuzzRead checks that what we accept is JSON and means the same to
// encoding/json.
func FuzzRead(f *testing.F) {
	for text := range faults {
		f.Add(text)
	}
	f.Add(`{"name": "a\n\u00e9", "offset": 1.50e2, "named": {"k": {"name": "", "values": [1, "0x2"]}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		got, err := read(text)
		if err != nil || text[0] >= 0x80 {
			return
		}
		var want struct {
			Name   string
			Offset json.RawMessage
		}
		require.NoError(t, json.Unmarshal([]byte(text), &want))
		assert.Equal(t, want.Name, got.Name)
		if got.Offset != 0 {
			exact, ok := new(big.Rat).SetString(strings.Trim(string(want.Offset), `"`))
			assert.True(t, !ok || exact.Cmp(new(big.Rat).SetUint64(got.Offset)) == 0, want.Offset)
		}
	})
}
