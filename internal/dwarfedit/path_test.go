package dwarfedit

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyTheStartOfAPathIsMappedInText(t *testing.T) {
	for replacement, cases := range map[string]map[string]string{
		"/new": {
			"/old":                      "/new",
			"cc -I/old/inc -o /old/k.o": "cc -I/new/inc -o /new/k.o",
			`DIR="/old" X=/old:/old/b`:  `DIR="/new" X=/new:/new/b`,
			"f<(lambda at /old/k:1:2)>": "f<(lambda at /new/k:1:2)>",
			"/older /usr/old -I/a/old":  "/older /usr/old -I/a/old",
			"a/old":                     "a/old",
		},
		"":  {"at /old/k.c": "at k.c"},
		"/": {"at /old/k.c": "at /k.c"},
	} {
		m := &PathMap{Hidden: []string{"/old"}, Path: func(old string) (string, bool) { return strings.Replace(old, "/old", replacement, 1), true }}
		for text, want := range cases {
			assert.Equal(t, want, string(m.inText([]byte(text))))
		}
	}
}
