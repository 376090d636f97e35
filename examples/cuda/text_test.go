package cuda

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/examples/internal/gdbtest"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

type object = map[string]any

// plantedFault is a random saxpy whose statements each store through x, but for one that stores through y.
type plantedFault struct {
	ptx        string
	scopes     object
	statements []object // the position and scope of each
	want       []string // the file and line of the one that faults, and of each call around it
}

const firstStatementLine = 9

func newPlantedFault(seed uint64) plantedFault {
	const count = 12
	r := rand.New(rand.NewPCG(seed, 0))
	p := plantedFault{scopes: object{}, ptx: ".version 8.0\n.target sm_90\n.address_size 64\n" +
		".visible .entry saxpy(.param .u64 x, .param .u64 y, .param .f32 a, .param .u32 n)\n{\n" +
		".reg .b64 %x, %y; .reg .b32 %i;\nld.param.u64 %x, [x]; ld.param.u64 %y, [y];\nmov.u32 %i, %tid.x;\n"}
	type scope struct {
		key, file string
		calls     []string
	}
	scopes := []scope{{file: "k.toy"}}
	// With an even seed the fault is in an inlined call that reaches the function's end.
	faulty := map[bool]int{true: count - 1, false: r.IntN(count)}[seed%2 == 0]
	for i := range count {
		in, line := scopes[r.IntN(len(scopes))], 10*(i+1)
		for depth := 0; r.IntN(3) == 0 && depth < 3 || i == faulty && in.calls == nil; depth++ {
			call := scope{fmt.Sprint("call", line), fmt.Sprintf("f%d.toy", r.IntN(3)), append([]string{fmt.Sprint(in.file, ":", line)}, in.calls...)}
			p.scopes[call.key] = object{"inlined": call.key, "file": call.file, "line": 1, "parent": in.key, "call": object{"line": line}}
			in, line, scopes = call, line+1, append(scopes, call)
		}
		p.statements = append(p.statements, object{"line": line, "scope": in.key})
		pointer := "%x"
		if i == faulty {
			pointer, p.want = "%y", append([]string{fmt.Sprint(in.file, ":", line)}, in.calls...)
		}
		p.ptx += fmt.Sprintf("st.volatile.global.u32 [%s+%d], %%i;\n", pointer, 4*(i+1))
	}
	p.ptx += "ret;\n}\n"
	return p
}

// describe returns the path of a description that gives statement i the key place and the value places[i].
func (p plantedFault) describe(t *testing.T, list, place string, places []int) string {
	var items []object
	for i, statement := range p.statements {
		items = append(items, object{place: places[i], "line": statement["line"], "scope": statement["scope"]})
	}
	text, err := json.Marshal(object{"version": 1, "kernels": []object{{"name": "saxpy", "file": "k.toy", "line": 1, "scopes": p.scopes, list: items}}})
	require.NoError(t, err)
	return testtool.WriteTemp(t, "k.json", text)
}

var store = regexp.MustCompile(`/\*([0-9a-f]+)\*/ +STG`)

// attachAll returns the kernel as PTX and as an optimised cubin, each with full debug information and with lines only.
func (p plantedFault) attachAll(t *testing.T, c command) map[string]string {
	ptx := testtool.WriteTemp(t, "k.ptx", []byte(p.ptx))
	testtool.Run(t, "ptxas", "-arch=sm_90", ptx, "-o", ptx+".cubin")
	var lines, offsets []int
	for i, match := range store.FindAllStringSubmatch(testtool.Run(t, "nvdisasm", "-c", ptx+".cubin"), -1) {
		offset, _ := strconv.ParseInt(match[1], 16, 32)
		lines, offsets = append(lines, firstStatementLine+i), append(offsets, int(offset))
	}
	require.Len(t, offsets, len(p.statements))
	byLine, byOffset := p.describe(t, "instructions", "first", lines), p.describe(t, "lines", "offset", offsets)
	return map[string]string{
		"ptx":         c.write(t, "emit", byLine, "--attach", ptx),
		"ptx-lines":   c.write(t, "emit", byLine, "--attach", ptx, "--lines-only"),
		"cubin":       c.write(t, "emit", byOffset, "--attach", ptx+".cubin"),
		"cubin-lines": c.write(t, "emit", byOffset, "--attach", ptx+".cubin", "--lines-only"),
	}
}

func positions(pattern, text string) (all []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		all = append(all, filepath.Base(match[1])+":"+match[2])
	}
	return all
}

func TestNvdisasmSeesTheInlinedCallsOfAnAttachedCubin(t *testing.T) {
	c := findCommand(t)
	for seed := range uint64(4) {
		p := newPlantedFault(seed)
		for name, cubin := range p.attachAll(t, c) {
			if !strings.HasPrefix(name, "cubin") {
				continue
			}
			listing := testtool.Run(t, "nvdisasm", "-c", "-gi", cubin)
			file, line, _ := strings.Cut(p.want[0], ":")
			_, after, _ := strings.Cut(listing, fmt.Sprintf("//## File %q, line %s inlined", file, line))
			chain, _, _ := strings.Cut(after, "/*")
			assert.Equal(t, p.want[1:], positions(`at "(.*)", line (\d+)`, chain), listing)
		}
	}
}

func TestPlantedFaultsOnGPU(t *testing.T) {
	g := findGPU(t)
	for seed := range uint64(6) {
		p := newPlantedFault(seed)
		for name, module := range p.attachAll(t, g.dwarfgen) {
			t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) {
				t.Parallel()
				report, _, _ := strings.Cut(g.sanitize(t, module), "Host Frame")
				want, got := slices.Clone(p.want), positions(` in (\S+\.toy):(\d+)`, report)
				require.Len(t, got, len(want))
				// In unoptimised code it takes a caller's file from the code after the call, and not from the entry.
				for i := 1; name == "ptx" && i < len(want); i++ {
					_, want[i], _ = strings.Cut(want[i], ":")
					_, got[i], _ = strings.Cut(got[i], ":")
				}
				assert.Equal(t, want, got)
			})
		}
	}
}

func TestRenamedAndPackedRegistersOnGPU(t *testing.T) {
	g := findGPU(t)
	g.debug(t, g.dwarfgen.write(t, "emit", "testdata/names.json", "--attach", "testdata/names.ptx"), "k.toy",
		at(3, 5, gdbtest.Print("inner", "105")),
		at(5, 5,
			gdbtest.Print("index", "5"), gdbtest.Print("bare", "6"), gdbtest.Print("outer", "7"), gdbtest.Print("tid", "5"),
			gdbtest.Print("low", "5"), gdbtest.Print("high", "-3"), gdbtest.Print("half", "1.5"), gdbtest.Print("upper", "6"),
			gdbtest.Print("vector", "{4, 5, 6, 7}"), gdbtest.Print("element", "6"), gdbtest.Print("listed", "9"),
			gdbtest.Print("slot", "6"), gdbtest.Print("n", "64"),
		),
		at(21, 5, gdbtest.Print("argument", "7"), gdbtest.Print("slot", "8")),
	)
}

func TestNsightComputeOnGPU(t *testing.T) {
	g, ncu := findGPU(t), testtool.FindGPU(t, "ncu")
	p := newPlantedFault(1)
	for name, module := range p.attachAll(t, g.dwarfgen) {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for _, file := range []string{"k.toy", "f0.toy", "f1.toy", "f2.toy"} {
				var text strings.Builder
				for line := range 130 {
					fmt.Fprintf(&text, "text of %s:%d\n", file, line+1)
				}
				require.NoError(t, os.WriteFile(filepath.Join(dir, file), []byte(text.String()), 0o644))
			}
			t.Chdir(dir)
			mustRun(t, ncu, "--clock-control", "none", "--section", "SourceCounters", "--import-source", "yes", "--source-folders", dir, "-o", "report", g.host, module)
			page := mustRun(t, ncu, "--import", "report.ncu-rep", "--page", "source", "--print-source", "cuda,sass", "--csv", "--metrics", "inst_executed")
			// An inlined instruction is listed under its own line, and under that of its call.
			lines := p.want
			if name == "ptx" { // whose rows do not give the calls
				lines = lines[:1]
			}
			for _, line := range lines {
				assert.Regexp(t, `text of `+line+`".*\n(?:"","",.*\n)*"","",.*STG`, page)
			}
		})
	}
}
