package cuda

import (
	"debug/elf"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

const plainCubin = "plain.cubin"

// command is the path of the dwarfgen command.
type command string

// findCommand builds dwarfgen, unless DWARFGEN names it: a GPU machine may lack Go.
func findCommand(t *testing.T) command {
	t.Helper()
	if path := os.Getenv("DWARFGEN"); path != "" {
		return command(path)
	}
	path := filepath.Join(t.TempDir(), "dwarfgen.exe")
	testtool.Run(t, "go", "build", "-o", path, "../../cmd/dwarfgen")
	return command(path)
}

// write runs dwarfgen and returns the path of its output.
func (c command) write(t *testing.T, args ...string) string {
	t.Helper()
	out := filepath.Join(t.TempDir(), "out.cubin")
	_, warnings, err := testtool.Try(t, "", string(c), append(args, "-o", out)...)
	require.NoError(t, err, warnings)
	assert.Empty(t, warnings)
	return out
}

// variants are the ways to add saxpy.json to plain.cubin.
var variants = []struct {
	name  string
	dwarf int
	make  func(*testing.T, command) string
}{
	{"attach", 4, func(t *testing.T, c command) string {
		return c.write(t, "emit", "saxpy.json", "--attach", plainCubin)
	}},
	{"attach-dwarf5", 5, func(t *testing.T, c command) string {
		return c.write(t, "emit", "saxpy.json", "--attach", plainCubin, "--dwarf", "5")
	}},
	{"rel-then-pack", 4, func(t *testing.T, c command) string {
		debug := c.write(t, "emit", descriptionWithCode(t), "--type", "rel")
		return c.write(t, "pack", plainCubin, "--debug", debug)
	}},
	{"exec-then-pack", 4, func(t *testing.T, c command) string {
		return c.write(t, "pack", plainCubin, "--debug", c.write(t, "emit", descriptionWithCode(t)))
	}},
}

// descriptionWithCode returns a copy of saxpy.json that names its machine code,
// as emit needs when it has no binary.
func descriptionWithCode(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile("saxpy.json")
	require.NoError(t, err)
	var description map[string]any
	require.NoError(t, json.Unmarshal(text, &description))
	description["kernels"].([]any)[0].(map[string]any)["code"] = "saxpy.bin"
	text, err = json.Marshal(description)
	require.NoError(t, err)

	path := testtool.WriteTemp(t, "saxpy.json", text)
	code := section(t, plainCubin, ".text.saxpy")
	require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(path), "saxpy.bin"), code, 0o644))
	return path
}

func section(t *testing.T, path, name string) []byte {
	t.Helper()
	f, err := elf.Open(path)
	require.NoError(t, err)
	defer func() { assert.NoError(t, f.Close()) }()
	s := f.Section(name)
	require.NotNil(t, s, "%s has no section %s", path, name)
	data, err := s.Data()
	require.NoError(t, err)
	return data
}

func TestAttachedCubinReadsInLLVM(t *testing.T) {
	testtool.Find(t, "llvm-dwarfdump")
	dwarfgen := findCommand(t)
	for _, variant := range variants {
		t.Run(variant.name, func(t *testing.T) {
			cubin := variant.make(t, dwarfgen)
			for _, name := range []string{".text.saxpy", ".nv.info.saxpy", ".nv.constant0.saxpy", ".debug_frame"} {
				assert.Equal(t, section(t, plainCubin, name), section(t, cubin, name), name)
			}
			assert.Contains(t, testtool.Run(t, "llvm-dwarfdump", "--verify", cubin), "No errors")

			assert.Contains(t, testtool.Run(t, "llvm-dwarfdump", "--debug-line", cubin), "min_inst_length: 1\n", "nvdisasm misreads any other")

			frames := testtool.Run(t, "llvm-symbolizer", "--obj", cubin, "0x100", "0x160", "0x190", "0x1b0")
			assert.Equal(t, "saxpy k.toy:5:0 saxpy k.toy:6:0 clamp k.toy:7:0 saxpy k.toy:7:0 saxpy k.toy:8:0",
				strings.Join(strings.Fields(frames), " "))

			for name, location := range map[string]string{
				"a":    `\(DW_OP_addr 0x220\)\s+DW_AT_address_class\s+\(0x07\)`,
				"n":    `\(DW_OP_addr 0x224\)\s+DW_AT_address_class\s+\(0x07\)`,
				"tile": `\(DW_OP_addr 0x400\)\s+DW_AT_address_class\s+\(0x08\)`,
				"xi":   `\(DW_OP_regx 0x5000000\)`,
				"i":    `:\s+\[0x0+70, 0x0+170\): DW_OP_regx 0x5000005\)`,
				"t":    `:\s+\[0x0+180, 0x0+1c0\): DW_OP_regx 0x5000005\)`,
			} {
				assert.Regexp(t, location, testtool.Run(t, "llvm-dwarfdump", "--name", name, cubin), name)
			}
		})
	}
	t.Run("locations", func(t *testing.T) {
		cubin := dwarfgen.write(t, "emit", locationsDescription, "--attach", plainCubin)
		assert.Contains(t, testtool.Run(t, "llvm-dwarfdump", "--verify", cubin), "No errors")
		assert.Contains(t, string(section(t, cubin, ".debug_str")), longName)
	})
}
