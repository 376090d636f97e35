package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

func TestVerifyExitStatus(t *testing.T) {
	const warned, wrong = "../../testdata/nvidia/saxpy/full.cubin", "../../testdata/intel/subroutines/module.zebin"
	assert.Zero(t, invoke("", "verify", "--strict", "--allow", "frame-empty", lookupCodeObject).status)
	assert.Zero(t, invoke("", "verify", warned).status)
	assert.Equal(t, exitFailed, invoke("", "verify", "--strict", warned).status)
	assert.Equal(t, exitFailed, invoke("text", "verify", "-").status)
	assert.Equal(t, exitWrongCall, invoke("", "verify").status)

	got := invoke("", "verify", "nonesuch", wrong, lookupCodeObject)
	assert.Equal(t, exitFailed, got.status)
	assert.Contains(t, got.stderr, "nonesuch")
	assert.Contains(t, got.stdout, wrong+`: .debug_info+0xb7: error: function "stir" has the empty range`)
	assert.Contains(t, got.stdout, "  lines:     100.0% of 472 code bytes\n")
	assert.Contains(t, got.stdout, "     68.7%  i in digest\n")
	assert.Contains(t, got.stdout, lookupCodeObject+": 0 errors, 1 warning\n")
}

// verifyJSON returns the names of the checks that a file fails.
func verifyJSON(t *testing.T, path string) (checks []string) {
	t.Helper()
	var report inspect.Report
	require.NoError(t, json.Unmarshal([]byte(invoke("", "verify", "--json", path).stdout), &report))
	require.NotNil(t, report.Coverage, report.Findings)
	assert.Positive(t, report.Coverage.BytesWithLine)
	for _, f := range report.Findings {
		checks = append(checks, f.Check)
	}
	return checks
}

func TestEveryIntelDescriptionVerifiesAndViews(t *testing.T) {
	alone, _ := filepath.Glob("../../testdata/intel/*/description.json")
	paired, _ := filepath.Glob("../../testdata/intel/*/*/description.json")
	require.Len(t, append(alone, paired...), 18)
	out := filepath.Join(t.TempDir(), "out")
	for _, description := range append(alone, paired...) {
		for version, want := range map[int][]string{4: nil, 5: {"intel-line-version"}} {
			for _, kind := range []string{"exec", "rel"} {
				require.Zero(t, invoke("", "emit", description, "--type", kind, "--dwarf", fmt.Sprint(version), "-o", out).status)
				assert.Equal(t, want, verifyJSON(t, out), "%s %s %d", description, kind, version)
				assert.Contains(t, invoke("", "lookup", out, "0x40").stdout, ".cl:")
				assert.Contains(t, invoke("", "view", out, "-o", "-").stdout, `"rows":[{`)
			}
		}
	}
}

func TestWhatWeAttachVerifies(t *testing.T) {
	out := filepath.Join(t.TempDir(), "out")
	for description, binary := range map[string]string{
		"../../examples/cuda/saxpy.json":                             "../../testdata/nvidia/saxpy/plain.cubin",
		"../../testdata/intel/two_kernels/pair_sum/description.json": "../../testdata/intel/two_kernels/module.zebin",
		"../../testdata/intel/v17537_subroutines/description.json":   "../../testdata/intel/v17537_subroutines/module.zebin",
		"../../testdata/intel/v17537_noopt_calls/description.json":   "../../testdata/intel/v17537_noopt_calls/module.zebin",
	} {
		require.Zero(t, invoke("", "emit", description, "--attach", binary, "-o", out).status)
		// The description leaves out the other kernel of two.
		assert.Subset(t, []string{"code-without-lines"}, verifyJSON(t, out), description)
	}
}

func TestViewFindsSourceBesideTheBinaryAndKeepsOldOutput(t *testing.T) {
	const dir = "../../testdata/nvidia/saxpy/"
	out := filepath.Join(t.TempDir(), "page.html")
	written := invoke("", "view", dir+"lineinfo.cubin", "--listing", dir+"plain.sass", "-o", out)
	require.Zero(t, written.status)
	assert.Regexp(t, `^dwarfgen: warning: the listing has no encodings.*\ndwarfgen: the page holds a copy of .*saxpy.cu\n$`, written.stderr)
	listing := filepath.Join(t.TempDir(), "k.sass")
	require.NoError(t, os.WriteFile(listing, []byte("/*0000*/ NOP ;\n"), 0o644))
	assert.Contains(t, invoke("", "view", dir+"lineinfo.cubin", "--listing", listing, "-o", listing).stderr, "would be lost")
	assert.Equal(t, exitFailed, invoke("no listing", "view", dir+"lineinfo.cubin", "--listing", "-", "-o", out).status)
	assert.Equal(t, exitWrongCall, invoke("", "view", dir+"lineinfo.cubin").status)
	page, err := os.ReadFile(out)
	require.NoError(t, err)
	assert.Contains(t, string(page), "y[i] = clampf(t, r);")
	assert.Contains(t, string(page), "S2R R4, SR_TID.X")
}

func TestVerifyAllow(t *testing.T) {
	const wrong = "../../testdata/intel/subroutines/module.zebin"
	got := invoke("", "verify", "--strict", "--allow", "function-empty,nvidia-producer", wrong)
	assert.Zero(t, got.status)
	assert.Contains(t, got.stdout, "0 errors, 0 warnings, 1 allowed\n")
	assert.Equal(t, exitFailed, invoke("", "verify", "--allow", "frame-base", wrong).status)
	assert.Equal(t, exitWrongCall, invoke("", "verify", "--allow", "nonesuch", wrong).status)
}

func TestVerifyAsksNoLinesOfAHostsRuntime(t *testing.T) {
	testtool.InScratch(t, map[string]string{"main.c": "int puts(const char *);\nint main(void) { return puts(\"\"); }\n"})
	testtool.RunLines(t, "gcc -g main.c -o program")
	assert.Empty(t, verifyJSON(t, "program"))
}
