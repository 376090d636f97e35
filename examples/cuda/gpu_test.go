package cuda

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/examples/internal/gdbtest"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

const (
	locationsDescription = "testdata/locations.json"
	longName             = "a_variable_whose_name_goes_to_the_string_table"
	optimisedOut         = "<optimized out>"
)

// gpu holds the paths of the programs that a test on the GPU needs.
type gpu struct {
	dwarfgen                        command
	nvcc, debugger, sanitizer, host string
}

func findGPU(t *testing.T) gpu {
	t.Helper()
	g := gpu{
		nvcc:      testtool.FindGPU(t, "nvcc"),
		debugger:  testtool.FindGPU(t, "cuda-gdb"),
		sanitizer: testtool.FindGPU(t, "compute-sanitizer"),
		host:      filepath.Join(t.TempDir(), "host"),
	}
	device := mustRun(t, "nvidia-smi", "--id=0", "--query-gpu=compute_cap,name,driver_version", "--format=csv,noheader")
	if !strings.HasPrefix(device, "9.0,") {
		t.Skipf("the descriptions are of code for sm_90, and the GPU is %s", device)
	}
	g.dwarfgen = findCommand(t)
	mustRun(t, g.debugger, "--version")
	mustRun(t, g.nvcc, "-o", g.host, "host.c", "-lcuda")
	return g
}

// run logs and returns all that a program prints.
func run(t *testing.T, name string, args ...string) (string, error) {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), name, args...).CombinedOutput()
	t.Logf("%s %s\n%s", name, strings.Join(args, " "), output)
	return string(output), err
}

func mustRun(t *testing.T, name string, args ...string) string {
	t.Helper()
	output, err := run(t, name, args...)
	require.NoError(t, err)
	return output
}

// sanitize returns the report of the fault that a wild y causes.
func (g gpu) sanitize(t *testing.T, cubin string) string {
	t.Helper()
	report, err := run(t, g.sanitizer, "--print-limit", "2", g.host, cubin, "bad")
	assert.Error(t, err)
	return report
}

// stop is a line, a thread, and what to check when that thread is there.
type stop struct {
	line, thread int
	steps        []gdbtest.Step
}

func at(line, thread int, steps ...gdbtest.Step) stop { return stop{line, thread, steps} }

// debug runs the cubin in cuda-gdb through stops in the source file.
func (g gpu) debug(t *testing.T, cubin, file string, stops ...stop) {
	t.Helper()
	var steps []gdbtest.Step
	resume := "run"
	for _, s := range stops {
		// Without the condition, the other warp may stop the kernel before this one arrives.
		steps = slices.Concat(steps, []gdbtest.Step{
			gdbtest.Do(fmt.Sprintf("break %s:%d if threadIdx.x == %d", file, s.line, s.thread)),
			gdbtest.Do(resume),
			gdbtest.Do("delete"),
			gdbtest.Do(fmt.Sprintf("cuda thread %d", s.thread)),
			gdbtest.Match("frame", fmt.Sprintf(`%s:%d\b`, file, s.line)),
		}, s.steps)
		resume = "continue"
	}
	gdbtest.Check(t, g.debugger, []string{g.host, cubin}, append(steps, gdbtest.Match(resume, `y\[5\]=\d+`)))
}

func TestSaxpyOnGPU(t *testing.T) {
	g := findGPU(t)
	for _, variant := range variants {
		t.Run(variant.name, func(t *testing.T) {
			cubin := variant.make(t, g.dwarfgen)
			t.Run("result", func(t *testing.T) {
				assert.Equal(t, "y[5]=11\n", mustRun(t, g.host, cubin))
			})
			t.Run("values", func(t *testing.T) {
				g.debug(t, cubin, "k.toy",
					at(5, 5,
						gdbtest.Print("i", "5"), gdbtest.Print("xi", "5"), gdbtest.Print("a", "2"), gdbtest.Print("n", "64"),
						gdbtest.Print("t", optimisedOut),
						// The warp has just stored its own half of the tile.
						gdbtest.Match("print tile", `= \{0, 1, 2, 3, 4, 5, 6, .*, 30, 31, `)),
					at(8, 7, gdbtest.Print("t", "15"), gdbtest.Print("i", optimisedOut)))
			})
			t.Run("inlined", func(t *testing.T) {
				// At its first instruction, a debugger may still show the call as not entered.
				g.debug(t, cubin, "k.toy", at(7, 5, gdbtest.Do("stepi"),
					gdbtest.Match("backtrace", `(?s)#0 .*clamp.* at k.toy:7\b.*\n#1 .*saxpy.* at k.toy:7`)))
			})
			if variant.dwarf == 4 { // neither tool reads version 5
				t.Run("nvdisasm", func(t *testing.T) {
					var rows []string
					listing := mustRun(t, testtool.FindGPU(t, "nvdisasm"), "-g", "-c", cubin)
					for _, match := range regexp.MustCompile(`"k.toy", line (\d+)\s+/\*(\w+)\*/`).FindAllStringSubmatch(listing, -1) {
						rows = append(rows, match[2]+":"+match[1])
					}
					assert.Equal(t, "0000:1 0010:2 0070:3 0090:4 0100:5 0110:6 0180:7 01b0:8", strings.Join(rows, " "))
				})
				t.Run("sanitizer", func(t *testing.T) {
					assert.Contains(t, g.sanitize(t, cubin), "saxpy+0x160 in k.toy:6")
				})
			}
		})
	}
}

// Our .debug_frame takes the place of nvcc's once the description has a rule.
func TestOwnCallFramesOnGPU(t *testing.T) {
	g := findGPU(t)
	text, err := os.ReadFile("saxpy.json")
	require.NoError(t, err)
	withRule := strings.Replace(string(text), `"scopes":`, `"unwind": [{"offset": 16, "rule": "cfa", "register": "R1"}], "scopes":`, 1)
	cubin := g.dwarfgen.write(t, "emit", testtool.WriteTemp(t, "saxpy.json", []byte(withRule)), "--attach", plainCubin)
	require.NotEqual(t, section(t, plainCubin, ".debug_frame"), section(t, cubin, ".debug_frame"))
	g.debug(t, cubin, "k.toy", at(5, 5, gdbtest.Print("i", "5"), gdbtest.Match("backtrace", `^#0 .*saxpy.* at k.toy:5\s*$`)))
}

// locationCases hold the values that follow from plain.sass and host.c.
func locationCases() map[string][]stop {
	value := gdbtest.Print
	return map[string][]stop{
		"register-pair":   {at(5, 5, value("element_address - x_address", "20"))},
		"generic-pointer": {at(5, 5, value("*generic_pointer", "5"), value("generic_pointer[2]", "7"))},
		"global-pointer":  {at(5, 5, value("*global_pointer", "5"), value("global_pointer[2]", "7"))},
		"shared-pointer":  {at(5, 5, value("/x (int)shared_pointer", "0x414"), value("*shared_pointer", "5"))},
		"uniform-register": {
			at(5, 5, value("uniform_n", "64"), value("uniform_a", optimisedOut)),
			at(8, 5, value("uniform_n", optimisedOut), value("uniform_a", "2")),
		},
		"uniform-pair": {at(6, 5, gdbtest.Do("stepi"), value("uniform_y - y_address", "0"))},
		"pieces": {
			at(3, 5, value("pieces", "{index = 5, value = <optimized out>}")),
			at(5, 6, value("pieces", "{index = 6, value = 6}")),
			at(8, 7, value("pieces", "{index = <optimized out>, value = 7}")),
		},
		"constant":          {at(5, 5, value("limit", "-80"))},
		"constant-by-range": {at(5, 5, value("phase", "-1")), at(8, 5, value("phase", "1000"))},
		"struct-over-parameters": {
			at(5, 5, gdbtest.Match("print args", `, a = 2, n = 64\}$`), value("args.n", "64"), value("args.x[7]", "7")),
		},
		"indirect-global": {at(5, 5, value("x_here", "5"), value("x_next", "6"))},
		"indirect-shared": {at(5, 5, value("tile_here", "5"), value("tile_next", "6"))},
		"pair-then-parameter": {
			at(3, 5, value("moving_x - x_address", "0")),
			at(5, 5, value("moving_x - x_address", "0")),
		},
		"parameter-then-uniform": {at(3, 5, value("moving_n", "64")), at(5, 5, value("moving_n", "64"))},
		"register-then-shared":   {at(5, 5, value("moving_xi", "5")), at(8, 7, value("moving_xi", "7"))},
		"long-names": {at(5, 5, value(longName, "64"),
			gdbtest.Match("whatis "+longName, "a_type_whose_name_goes_to_the_string_table"))},
	}
}

// Each case has a session of its own, so that one fault does not hide the rest.
func TestLocationsOnGPU(t *testing.T) {
	g := findGPU(t)
	cases := locationCases()
	for _, version := range []string{"4", "5"} {
		cubin := g.dwarfgen.write(t, "emit", locationsDescription, "--attach", plainCubin, "--dwarf", version)
		for _, name := range slices.Sorted(maps.Keys(cases)) {
			t.Run("dwarf"+version+"/"+name, func(t *testing.T) { g.debug(t, cubin, "k.toy", cases[name]...) })
		}
	}
}

// Both kernels start at address 0 of their own section, and share their types.
func TestTwoKernelsOnGPU(t *testing.T) {
	g := findGPU(t)
	plain := filepath.Join(t.TempDir(), "two.cubin")
	mustRun(t, g.nvcc, "-arch=sm_90", "-cubin", "-o", plain, "testdata/two.cu")
	for _, version := range []string{"4", "5"} {
		cubin := g.dwarfgen.write(t, "emit", "testdata/two.json", "--attach", plain, "--dwarf", version)
		for _, kernel := range []struct {
			name        string
			line        int
			own, result string
		}{{"scale", 3, "2", "10"}, {"shift", 8, "64", "71"}} {
			t.Run("dwarf"+version+"/"+kernel.name, func(t *testing.T) {
				t.Setenv("KERNEL", kernel.name)
				assert.Equal(t, "y[5]="+kernel.result+"\n", mustRun(t, g.host, cubin))
				if version == "4" {
					assert.Regexp(t, fmt.Sprintf(`%s\+0x\w+ in .*two.cu:%d\b`, kernel.name, kernel.line), g.sanitize(t, cubin))
				}
				g.debug(t, cubin, "two.cu", at(kernel.line, 5,
					gdbtest.Match("backtrace", `#0 .*`+kernel.name),
					gdbtest.Print("own", kernel.own), gdbtest.Print("args.a", "2"), gdbtest.Print("args.x[7]", "7")))
			})
		}
	}
}
