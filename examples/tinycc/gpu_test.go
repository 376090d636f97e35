package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/examples/internal/gdbtest"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

const (
	gpuSource = "sample/weigh.tiny"
	// wildStride makes every thread but the first read far outside the table.
	wildStride = "1099511627776"
)

var modes = map[string][]dwarfgen.Option{"full": nil, "lines only": {dwarfgen.LinesOnly()}}

func compilePTX(t *testing.T, source string, options ...dwarfgen.Option) string {
	t.Helper()
	ptx := filepath.Join(t.TempDir(), "k.ptx")
	require.NoError(t, compileFile(source, ptx, target.PTX, options...))
	return ptx
}

func TestPTXAssembles(t *testing.T) {
	for _, source := range []string{gpuSource, sampleSource, "testdata/spills.tiny"} {
		for _, options := range modes {
			ptx := compilePTX(t, source, options...)
			for _, ptxas := range []string{"ptxas", "ptxas-12"} {
				testtool.Run(t, ptxas, "-arch=sm_90", "-o", ptx+".cubin", ptx)
				assert.Contains(t, testtool.Run(t, "nvdisasm", "-g", "-c", ptx+".cubin"), source+`", line `)
			}
		}
	}
}

func TestOnGPU(t *testing.T) {
	launch := filepath.Join(t.TempDir(), "launch")
	testtool.Run(t, testtool.FindGPU(t, "nvcc"), "-o", launch, "sample/launch.c", "-lcuda")
	debugger, sanitizer := testtool.FindGPU(t, "cuda-gdb"), testtool.FindGPU(t, "compute-sanitizer")
	capability := testtool.Run(t, "nvidia-smi", "--id=0", "--query-gpu=compute_cap", "--format=csv,noheader")
	architecture := "sm_" + strings.ReplaceAll(strings.TrimSpace(capability), ".", "")

	for mode, options := range modes {
		ptx := compilePTX(t, gpuSource, options...)
		testtool.Run(t, "ptxas", "-arch="+architecture, "-o", ptx+".cubin", ptx)
		for route, module := range map[string]string{"ptxas": ptx + ".cubin", "JIT": ptx} {
			t.Run(mode+"/"+route, func(t *testing.T) {
				assert.Equal(t, "422 722 1022 1322 1622 1922 2082 2182\n", testtool.Run(t, launch, module, "1"))

				report, _, err := testtool.Try(t, "", sanitizer, "--print-limit", "1", launch, module, wildStride)
				t.Log(report)
				assert.Error(t, err)
				assert.Regexp(t, `Invalid __global__ read of size 8 bytes\n.* in \S*weigh.tiny:8\n`, report)

				sessions := [][]gdbtest.Step{optimisedSteps()}
				if options == nil {
					sessions = [][]gdbtest.Step{steppingSteps(), valueSteps(), transcript(t, "## PTX")}
				}
				for _, steps := range sessions {
					gdbtest.Check(t, debugger, []string{launch, module, "1"}, steps)
				}
			})
		}
	}
}

func optimisedSteps() []gdbtest.Step {
	return []gdbtest.Step{gdbtest.Do("break weigh.tiny:20"), gdbtest.Match("run", `weigh.tiny:20 in capped inlined from \S*weigh.tiny:37`)}
}

func steppingSteps() []gdbtest.Step {
	return []gdbtest.Step{
		gdbtest.Do("break weigh"), reach("run", 28),
		reach("next", 29), reach("next", 30), reach("next", 31), reach("next", 32), reach("next", 33),
		reach("next", 34), reach("next", 35), reach("next", 36), reach("next", 37),
		gdbtest.Match("step", `(?m)^capped.* \(v=0, limit=320\) at \S*weigh.tiny:19$`),
		gdbtest.Match("step", `(?m)^scaled \(x=0, by=5\) at \S*weigh.tiny:13$`),
		reach("next", 14),
		gdbtest.Match("step", `(?m)^fetch \(at=0\) at \S*weigh.tiny:8$`),
		reach("next", 9), reach("next", 14), reach("next", 15),
		gdbtest.Match("finish", `Value returned is \$1 = 55$`),
		reach("next", 20), reach("next", 23), reach("next", 37), reach("next", 38), reach("next", 39),
		reach("next", 40), reach("next", 36), reach("next", 37),
		reach("next", 38), // over the inlined call and the real one
		gdbtest.Print("t", "56"),
	}
}

func valueSteps() []gdbtest.Step {
	value := gdbtest.Print
	return []gdbtest.Step{
		gdbtest.Do("tbreak weigh.tiny:30"), reach("run", 30), gdbtest.Do("cuda thread 5"),
		value("id", "5"), value("r", "<optimized out>"), value("sum", "<optimized out>"),

		gdbtest.Do("tbreak fetch"), reach("continue", 8), gdbtest.Do("cuda thread 5"), value("at", "5"),
		gdbtest.Do("tbreak scaled"), reach("continue", 13), gdbtest.Do("cuda thread 5"), value("x", "5"), value("by", "5"),
		gdbtest.Do("tbreak weigh.tiny:15"), reach("continue", 15), gdbtest.Do("cuda thread 5"),
		value("pair", "{0, 61}"), // .local, in a device function
		reach("up", 19), value("limit", "320"),
		reach("up", 37), value("i", "1"), value("seen", "{305, 0}"),

		gdbtest.Do("tbreak weigh.tiny:42"), reach("continue", 42), gdbtest.Do("cuda thread 5"),
		value("stride", "1"), value("bias", "100"), // .param
		value("rounds", "2"),             // a constant
		value("r", "{lo = 5, hi = 320}"), // pieces
		value("seen", "{305, 306}"),      // .local, at an offset
		value("tile", "{0, 100, 200, 300, 400, 500, 600, 700}"),
		value("weights", "{3, 5, 7, 9}"),
		value("table", "{10, 20, 30, 40, 50, 60, 70, 80}"),
		gdbtest.Match("print t", `No symbol "t"`),
		value("sum", "711"), reach("next", 43), value("sum", "1422"), // from one register to another
		gdbtest.Do("set var sum = 1"), gdbtest.Match("continue", `1622 501 2082`),
	}
}
