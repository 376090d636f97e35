package description

import (
	"encoding/json"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// slot is one key of one object.
type slot struct {
	in  object
	key string
}

func slotsOf(value any) (slots []slot) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			slots = append(slots, slotsOf(item)...)
		}
	case object:
		for _, key := range sortedKeys(value) {
			slots = append(append(slots, slot{value, key}), slotsOf(value[key])...)
		}
	}
	return slots
}

// TestMutatedDescriptionsAreRefusedOrWritten reaches what a fuzzer of bytes
// seldom does: descriptions of the right shape whose content is wrong.
func TestMutatedDescriptionsAreRefusedOrWritten(t *testing.T) {
	extremes := []any{nil, "", 0, 1, -1, 1 << 16, uint32(1<<32 - 1), "0x7fffffffffffffff", "0xffffffffffffffff", []any{}}
	for _, path := range []string{frozenPath, spirvSamplePath} {
		r := rand.New(rand.NewPCG(1, 2))
		for range 200 {
			tree := loadJSON(t, path)
			slots := slotsOf(tree)
			pick := func() slot { return slots[r.IntN(len(slots))] }
			for range 1 + r.IntN(3) {
				changed := pick()
				// Another key, or a name that this key has elsewhere, tangles the references.
				values := append([]any{pick().key}, extremes...)
				for _, other := range slots {
					if name, isName := other.in[other.key].(string); isName && other.key == changed.key {
						values = append(values, name)
					}
				}
				changed.in[changed.key] = values[r.IntN(len(values))]
			}
			text, err := json.Marshal(tree)
			require.NoError(t, err)
			out, err := emit(string(text), FilesIn(filepath.Dir(path)))
			require.Equal(t, err == nil, len(out) > 0, "%v\n%s", err, text)
		}
	}
}
