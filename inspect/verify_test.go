package inspect_test

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/inspect/internal/check"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/target"
)

var everyBinary = []string{
	"amdgpu/*/*.hsaco", "amdgpu/*/*.o", "intel/*/module.zebin", "intel/*/igc.elf", "intel/*/*/igc.elf", "intel/samples/*", "nvidia/*/*.cubin",
}

func corpusBytes(t testing.TB, name string) []byte {
	t.Helper()
	raw, err := os.ReadFile(filepath.Join("../testdata", name))
	require.NoError(t, err)
	return raw
}

func verified(t testing.TB, raw []byte) *inspect.Report {
	t.Helper()
	report, err := inspect.Verify(bytes.NewReader(raw))
	require.NoError(t, err)
	return report
}

// checksOf lists the checks that a report has findings of, each once.
func checksOf(report *inspect.Report, severities ...inspect.Severity) []string {
	names := map[string]bool{}
	for _, f := range report.Findings {
		if len(severities) == 0 || slices.Contains(severities, f.Severity) {
			names[f.Check] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// Each finding here was confirmed in llvm-dwarfdump's or readelf's dump of the file.
func TestVerifyOnVendorFiles(t *testing.T) {
	errors := map[string]string{
		"*/tally-*-O2-*/*":                   "frame-base",       // clang gives the kernel none, and still uses DW_OP_fbreg
		"*/*subroutines/*":                   "function-empty",   // IGC loses the code of stir
		"intel/structs_vectors/igc.elf":      "operator-unknown", // IGC writes LLVM's internal 0x1005 as two bytes
		"intel/structs_vectors/module.zebin": "no-debug-info",
		"intel/two_kernels/module.zebin":     "no-debug-info",
		"nvidia/saxpy/plain.cubin":           "no-debug-info",
		"intel/samples/grafted-rel.zebin":    "intel-addend-in-place", // Intel's gdb fails on its second unit
		"intel/samples/corrupt-elf32.elf":    "elf-unreadable",
	}
	warnings := map[string][]string{
		"intel":  {"elf-header-alignment", "elf-segment-over-code", "kernel-symbol", "scope-empty", "constant-block"},
		"amdgpu": {"frame-empty"}, // clang 22 writes no rules
		"nvidia": {"location-from-zero"},
	}
	for _, path := range corpusFiles(t, everyBinary...) {
		name := strings.TrimPrefix(filepath.ToSlash(path), "../testdata/")
		var want []string
		for pattern, check := range errors {
			if match, _ := filepath.Match(pattern, name); match {
				want = append(want, check)
			}
		}
		report := verified(t, corpusBytes(t, name))
		assert.Equal(t, want, checksOf(report, inspect.SeverityError), name)
		vendor, _, _ := strings.Cut(name, "/")
		for _, check := range checksOf(report, inspect.SeverityWarning) {
			assert.Contains(t, warnings[vendor], check, name)
		}
	}
}

func TestVerifyNamesIGCsEmptyFunction(t *testing.T) {
	report := verified(t, corpusBytes(t, "intel/subroutines/module.zebin"))
	assert.Equal(t, []inspect.Finding{{
		Severity: inspect.SeverityError, Check: "function-empty", Place: ".debug_info+0xb7",
		Message:     `function "stir" has the empty range digest+[0x100, 0x100)`,
		Consequence: "a breakpoint on it is never hit, and its code is shown as another function's",
	}}, report.Findings)
}

func TestEveryCheckIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../docs/verify.md")
	require.NoError(t, err)
	for _, rule := range check.Rules {
		assert.True(t, bytes.Contains(page, []byte("`"+rule.Name+"`")), rule.Name)
	}
	for _, vendor := range target.All() {
		for _, demand := range arch.Ref(vendor).Spec().Consumers.Demands {
			assert.True(t, bytes.Contains(page, []byte("`"+demand.Check+"`")), demand.Check)
		}
	}
}
