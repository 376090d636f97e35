package description

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

// framesAt returns llvm-symbolizer's answer, with spaces for line breaks.
func framesAt(t *testing.T, path, address string) string {
	return strings.Join(strings.Fields(testtool.Run(t, "llvm-symbolizer", "--functions=short", "--obj", path, address)), " ")
}

// dumpOf returns llvm-dwarfdump's output, with each run of white space as one space.
func dumpOf(t *testing.T, args ...string) string {
	return strings.Join(strings.Fields(testtool.Run(t, "llvm-dwarfdump", args...)), " ")
}

func spirvSample(t *testing.T, old, changed string) ([]byte, error) {
	text, err := os.ReadFile(spirvSamplePath)
	require.NoError(t, err)
	require.Contains(t, string(text), old)
	return emit(strings.Replace(string(text), old, changed, 1), FilesIn("testdata"))
}

func TestSPIRVSuppliesTheSource(t *testing.T) {
	out, err := spirvSample(t, "../../testdata/spirv/", `..\\..\\testdata\\spirv\\`)
	require.NoError(t, err)
	path := testtool.WriteTemp(t, "particles.elf", out)
	assert.Contains(t, dumpOf(t, "--verify", path), "No errors")
	for address, want := range map[string]string{
		"0x0":  "main particles.comp:31:0",
		"0x10": "energy particles.comp:18:0 main particles.comp:31:0",
		"0x20": "main particles.comp:0:0",
		"0x30": "main particles.comp:34:0",
		"0x40": "square particles.comp:11:0",
	} {
		assert.Equal(t, want, strings.ReplaceAll(framesAt(t, path, address), "/src/", ""), address)
	}
	for name, want := range map[string]string{
		"gid":  "[0x0000000000000000, 0x0000000000000020): DW_OP_reg3 RBX",
		"e":    "DW_OP_reg20 XMM3",
		"tile": "DW_OP_addr 0x4000",
		"taps": `"float[7]"`,
		"lane": "DW_AT_artificial",
	} {
		assert.Contains(t, dumpOf(t, "--name", name, path), want)
	}
}

func TestSPIRVFaultsSayWhere(t *testing.T) {
	for _, c := range []struct{ old, changed, want string }{
		{`2994`, `2995`, `kernels["particles"].index_map[3]: `},
		{`[2836]}`, `[2994]}`, `not a call`},
		{`"spirv_function": 14`, `"spirv_function": 15`, `kernels["particles"].name: `},
		{`"from": 0`, `"from": 33`, `kernels["particles"].bindings[0]: `},
		{`"from": 0, "to": 32`, `"first": 0, "count": 2`, `a binding's range is given by`},
		{`"id": 197,`, `"id": 197, "pointee": true,`, `a pointee's location needs`},
		{`"id": 197,`, `"id": 19700,`, `19700`},
		{`"offset": 64`, `"offset": 640`, `kernels["particles"].index_map[4]: `},
		{`"variables"`, `"lines": [], "variables"`, `a kernel with "spirv" takes no key "lines"`},
		{`module.spv`, `particles.comp`, `line 5, column 12: spirv: `},
		{`{"address"`, `{"from": 0, "to": 1, "address"`, `takes no range`},
		{`"value": 7}`, `"value": 7}, {"id": 0, "value": 8}`, `given twice`},
	} {
		_, err := spirvSample(t, c.old, c.changed)
		assert.ErrorContains(t, err, c.want, c.changed)
	}
}

func TestTheManualsSPIRVExample(t *testing.T) {
	page, err := os.ReadFile("../docs/description.md")
	require.NoError(t, err)
	example := regexp.MustCompile("(?s)## SPIR-V.*?```json(.*?)```").FindSubmatch(page)[1]
	out, err := emit(string(example), func(name string) ([]byte, error) {
		if name == "nested.bin" {
			return blankCode("code")
		}
		return FilesIn("../testdata/spirv/cl_inline")(name)
	})
	require.NoError(t, err)
	path := testtool.WriteTemp(t, "nested.elf", out)
	assert.Regexp(t, `^nested \S*inline.cl:11:16$`, framesAt(t, path, "0"))
	assert.Regexp(t, `^square \S*mathlib.h:2:16 nested \S*inline.cl:18:\d+$`, framesAt(t, path, "16"))
	assert.Contains(t, dumpOf(t, "--name", "n", path), "DW_OP_regx 0x24")
}
