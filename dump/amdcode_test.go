package dump_test

import (
	"bytes"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/inspect"
)

const (
	blurURI = "file:///src/kernels/recorded/d5.hsaco#offset=0&size=3256"
	blurAt  = codeAt + 0x1300
)

func withProgram(t testing.TB, path string) dump.Options {
	t.Helper()
	program, err := inspect.Open(path)
	require.NoError(t, err)
	return dump.Options{Program: program}
}

// firstLine returns the first wave's source line, or why it has none.
func firstLine(t *testing.T, d *dump.Dump) string {
	t.Helper()
	pc := d.Waves[0].Stop.PC
	file, bias, err := d.Waves[0].Stopped().Code(pc)
	if err != nil {
		return err.Error()
	}
	at, err := file.At(pc - bias)
	require.NoError(t, err)
	return fmt.Sprint("line ", file.Frames(at)[0].Line)
}

// blurCore returns a core with one wave that faults on line 5 of d5.hsaco.
func blurCore(t testing.TB, uri string) *builtCore {
	t.Helper()
	file := amdFixture(t, "d5.hsaco")
	c := &builtCore{version: 90010, abi: 10, setUp: true, uri: uri, entry: blurAt, code: make([]byte, 0x3000)}
	copy(c.code, file)
	copy(c.code[0x1000:], file)
	g := builtGroup{lanes: 64, vgprs: 8, sgprs: 16}
	w := c.wave(&g, blurAt+0x2c, 0xf)
	w.ttmps[6] = 1
	c.stop(&w, 0, 1<<28)
	g.waves = []builtWave{w}
	c.xccs = [][]builtGroup{{g}}
	return c
}

func TestCodeObjectURIs(t *testing.T) {
	folder := t.TempDir()
	host := filepath.Join(folder, "a program")
	require.NoError(t, os.WriteFile(host, pack(make([]byte, 100), amdFixture(t, "d5.hsaco"), make([]byte, 50)), 0o600))
	uriOf := func(path string) string { return "file://" + (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath() }
	text := string(amdFixture(t, "agent-gfx90a.txt"))
	for uri, want := range map[string]string{
		uriOf(host) + "#offset=100&size=3256": "line 5",
		uriOf(host) + "#offset=0x64":          "line 5",
		uriOf(host) + "#offset=9999&size=8":   "has only 3406 bytes",
		uriOf(host) + ".gone":                 "give the code object",
		uriOf(folder):                         "not a regular file",
		"memory://12#offset=0x1000&size=3256": "--save-code-objects",
	} {
		assert.Contains(t, firstLine(t, readLog(t, strings.Replace(text, blurURI, uri, 1))), want, uri)
		core := readDump(t, blurCore(t, uri).bytes(), dump.Options{})
		assert.Contains(t, firstLine(t, core), want, uri)
		assert.Empty(t, core.Notes(), uri)
	}
	assert.Contains(t, firstLine(t, readDump(t, blurCore(t, "https://example.invalid/k").bytes(), dump.Options{})), "neither file:// nor memory://")
	assert.Equal(t, "line 5", firstLine(t, readDump(t, blurCore(t, fmt.Sprintf("memory://12#offset=%#x&size=3256", uint64(codeAt))).bytes(), dump.Options{})))

	rebuilt := blurCore(t, uriOf(host)+"#offset=100")
	rebuilt.code[0x1310]++
	d := readDump(t, rebuilt.bytes(), dump.Options{})
	assert.Contains(t, firstLine(t, d), "is not that in the core file")
}

func TestGivenProgramStandsIn(t *testing.T) {
	text := amdFixture(t, "agent-gfx90a.txt")
	withoutList := blurCore(t, blurURI)
	withoutList.omit = []uint64{loaderAt, descriptorAt, ringAt}
	withoutList.code[0x1000] = 0 // only the first page of a loaded object starts with its header
	for name, data := range map[string][]byte{
		"text": text, "core": amdFixture(t, "gfx90a.core"), "text before 2020": []byte(oldAgentText),
		"text with no listing":   text[:bytes.Index(text, []byte("Disassembly"))],
		"text with no entry":     bytes.Replace(text, []byte("(kernel_code_entry=0x7f3a00001300 <blur>) "), nil, 1),
		"core with no host data": withoutList.bytes(),
	} {
		assert.Equal(t, "line 5", firstLine(t, readDump(t, data, withProgram(t, "testdata/amd/d5.hsaco"))), name)
	}
	for _, name := range []string{"agent-gfx90a.txt", "gfx90a.core"} {
		d := readDump(t, amdFixture(t, name), withProgram(t, "../testdata/amdgpu/calls-gfx90a-O0-dw5/calls.hsaco"))
		assert.Contains(t, firstLine(t, d), "give the code object", name)
		assert.Contains(t, d.Notes()[0], "is not the code that ran", name)
	}
}
