package dump_test

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/explain"
	"github.com/dwarfgen/dwarfgen/query"
)

// explained is what package explain makes of some files.
type explained struct {
	screen  string           // the first group's headline, findings and notes
	groups  []map[string]any // as JSON
	reports []*explain.Report
}

// explainFiles takes "" for no program.
func explainFiles(t *testing.T, program string, paths ...string) (e explained) {
	t.Helper()
	var options explain.Options
	if program != "" {
		var err error
		options.Program, err = query.Open(program, query.Options{})
		require.NoError(t, err)
	}
	c, err := explain.Open(paths, options)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	err = c.Explain(explain.Choice{All: true}, func(r *explain.Report) error {
		if e.reports == nil {
			e.screen = r.Headline() + "\n" + strings.Join(append(r.Findings(), r.Notes...), "\n")
		}
		var text strings.Builder
		var group map[string]any
		require.NoError(t, r.WriteJSON(&text))
		require.NoError(t, json.Unmarshal([]byte(text.String()), &group))
		e.groups, e.reports = append(e.groups, group), append(e.reports, r)
		return nil
	})
	require.NoError(t, err)
	return e
}

// key returns the JSON of a key in a group.
func (e explained) key(t *testing.T, group int, key string) string {
	text, err := json.Marshal(e.groups[group][key])
	require.NoError(t, err)
	return string(text)
}

func writeIn(t testing.TB, folder, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(folder, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

// describeGroups has all the findings of a dump's first groups worked out, for a fuzzer.
func describeGroups(t *testing.T, d *dump.Dump) {
	groups := dump.Group(d.Waves)
	for _, group := range groups[:min(len(groups), 4)] {
		if r, err := explain.Describe(d, group[0]); err == nil {
			require.NotEmpty(t, append(r.Findings(), r.Headline()))
			require.NoError(t, r.WriteJSON(io.Discard))
		}
	}
}
