package main

import (
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

// emitFile runs emit, which must succeed in silence, and returns its output's path.
func emitFile(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	out := filepath.Join(t.TempDir(), "out.elf")
	require.Equal(t, result{}, invoke(stdin, append([]string{"emit", "-o", out}, args...)...))
	return out
}

// emittedRows returns llvm-dwarfdump's reading of a file's one line table, in
// the columns of igc-rows.tsv with spaces between them.
func emittedRows(t *testing.T, file string) []string {
	var unitDir string
	if m := regexp.MustCompile(`DW_AT_comp_dir\s+\("(.*)"\)`).FindStringSubmatch(testtool.Run(t, "llvm-dwarfdump", "--debug-info", file)); m != nil {
		unitDir = m[1]
	}
	bit := map[bool]int{true: 1}
	var rows []string
	for _, r := range testtool.LLVMRows(t, file, unitDir) {
		rows = append(rows, fmt.Sprintf("%#x %s %d %d %d %d %d", r.Address, r.File, r.Line, r.Column, bit[r.IsStmt], bit[r.PrologueEnd], bit[r.EndSequence]))
	}
	return rows
}

func igcRows(t *testing.T, dir string) []string {
	text, err := os.ReadFile(filepath.Join(dir, "igc-rows.tsv"))
	require.NoError(t, err)
	var rows []string
	for line := range strings.Lines(string(text)) {
		rows = append(rows, strings.Join(strings.Fields(line), " "))
	}
	return rows[1:]
}

// rowsIGCLoses holds, for the two cases in which IGC ends the kernel at a stray
// index at 0x100 and so loses the function stir, the rows that belong from there
// on. They follow from the index maps in input.json.
var rowsIGCLoses = map[string][]string{
	"subroutines": {
		"0x110 22 1 0 0 0",
		"0x130 7 0 1 0 0", "0x130 9 13 1 1 0", "0x148 9 24 0 0 0", "0x150 10 9 1 0 0", "0x170 11 23 1 0 0",
		"0x178 11 13 0 0 0", "0x190 10 9 0 0 0", "0x1a0 12 14 1 0 0", "0x1a8 12 5 0 0 0",
		"0x1b8 1 0 1 0 0", "0x1b8 4 15 1 1 0", "0x1c8 4 5 0 0 0", "0x1d8 4 5 0 0 1",
	},
	"v17537_subroutines": {
		"0x110 22 1 0 0 0",
		"0x140 7 0 1 0 0", "0x140 9 13 1 1 0", "0x158 9 24 0 0 0", "0x160 10 9 1 0 0", "0x180 11 23 1 0 0",
		"0x188 11 13 0 0 0", "0x1a0 10 9 0 0 0", "0x1b0 12 14 1 0 0", "0x1b8 12 5 0 0 0",
		"0x1c8 1 0 1 0 0", "0x1c8 4 15 1 1 0", "0x1d8 4 5 0 0 0", "0x1e8 4 5 0 0 1",
	},
}

func TestEmitGivesIGCsRows(t *testing.T) {
	descriptions := []string{"../../examples/saxpy/saxpy.json"}
	for _, pattern := range []string{"*", "*/*"} {
		found, err := filepath.Glob("../../testdata/intel/" + pattern + "/description.json")
		require.NoError(t, err)
		descriptions = append(descriptions, found...)
	}
	require.Len(t, descriptions, 19)

	for _, description := range descriptions {
		dir := filepath.Dir(description)
		want := igcRows(t, dir)
		if tail := rowsIGCLoses[filepath.Base(dir)]; tail != nil {
			file := strings.Fields(want[0])[1]
			want = want[:slices.IndexFunc(want, func(row string) bool { return strings.HasPrefix(row, "0x100 ") })]
			for _, row := range tail {
				want = append(want, strings.Replace(row, " ", " "+file+" ", 1))
			}
		}
		for _, version := range []string{"4", "5"} {
			assert.Equal(t, want, emittedRows(t, emitFile(t, "", description, "--dwarf", version)), "%s, DWARF %s", dir, version)
		}
	}
}

func TestEmitGivesSubroutinesTheirTrueRanges(t *testing.T) {
	for name, want := range map[string]map[string][][2]uint64{
		"subroutines":        {"digest": {{0, 0x130}}, "stir": {{0x130, 0x1b8}}, "rotate7": {{0x1b8, 0x1d8}}},
		"v17537_subroutines": {"digest": {{0, 0x140}}, "stir": {{0x140, 0x1c8}}, "rotate7": {{0x1c8, 0x1e8}}},
	} {
		file, err := elf.Open(emitFile(t, "", "../../testdata/intel/"+name+"/description.json"))
		require.NoError(t, err)
		data, err := file.DWARF()
		require.NoError(t, err)
		require.NoError(t, file.Close())

		got := map[string][][2]uint64{}
		for r := data.Reader(); ; {
			entry, err := r.Next()
			require.NoError(t, err)
			if entry == nil {
				break
			}
			if entry.Tag == dwarf.TagSubprogram {
				got[entry.Val(dwarf.AttrName).(string)], err = data.Ranges(entry)
				require.NoError(t, err)
			}
		}
		assert.Equal(t, want, got, name)
	}
}
