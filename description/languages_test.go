package description

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

// printedByGDB holds, for each language, expressions and what gdb must print for them.
var printedByGDB = map[string][][2]string{
	"c": {
		{"circle", "{tag = 1, Circle = {r = 1.5}}"},
		{"box", "{tag = 2, Box = {w = 3, h = 4}}"},
		{"empty", "{tag = 9, Empty = {<No data fields>}}"},
		{"less.Less.by + 0", "7"},
		{"*some.Some.__0", "2"},
		{"none", "{tag = 0, None = {<No data fields>}}"},
		{"items", "{2, 3, 4}"},
		{"held.view", "{2, 3, 4}"},
		{"rows", "{{1, 2, 3}, {4, 5, 6}}"},
		{"turned[1]", "{2, 5}"},
		{"reversed[1][0]", "3"},
		{"bounded[-1]", "1"},
		{"unallocated", "<not allocated>"},
		{"(int)letter", "955"},
		{"nibbles", "{1, -1, -8, 7}"},
		{"nibble + 0", "-2"},
		{"swapped", "258"},
		{"reduced", "10"},
		{"widened", "-8"},
		{"positive", "65533"},
	},
	"rust": {
		{"circle", "Shape::Circle{r: 1.5}"},
		{"empty", "Shape::Empty"},
		{"less", "Order::Less{by: 7}"},
		{"none", "Option::None"},
		{"items", "[2, 3, 4]"},
		{"unpacked", "[1, 8]"},
		{"letter", "955 'λ'"},
	},
	"fortran": {
		{"bounded", "(1, 2, 3, 4)"},
		{"bounded(2)", "4"},
		{"turned", "((1, 2, 3) (4, 5, 6))"},
		{"rows(2,3)", "6"},
		{"unallocated", "<not allocated>"},
	},
}

func TestLiveGDBPrintsEachKind(t *testing.T) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("the program runs only on x86-64 Linux")
	}
	t.Setenv("LC_ALL", "C.UTF-8")
	text, err := os.ReadFile("testdata/languages/probe.json")
	require.NoError(t, err)
	const trapAndReturn = "\xcc\xc3"
	for language, printed := range printedByGDB {
		for _, version := range []int{4, 5} {
			t.Run(fmt.Sprint(language, version), func(t *testing.T) {
				keys := fmt.Sprintf(`"language": %q, "dwarf": %d`, language, version)
				d, err := Read(strings.NewReader(strings.Replace(string(text), `"language": "c"`, keys, 1)))
				require.NoError(t, err)
				var image strings.Builder
				options := Options{ReadFile: func(string) ([]byte, error) { return []byte(trapAndReturn), nil }}
				options.Layout = &elfpack.Options{Type: elf.ET_REL}
				require.NoError(t, d.Emit(&image, options))
				object := testtool.WriteTemp(t, "probe.o", []byte(image.String()))
				assert.Contains(t, testtool.Run(t, "llvm-dwarfdump", "--verify", object), "No errors.")

				program := filepath.Join(filepath.Dir(object), "probe")
				testtool.Run(t, "gcc", "-z", "noexecstack", "testdata/languages/main.c", object, "-o", program)
				args := []string{"-nx", "-batch", "-iex", "set debuginfod enabled off", program, "-ex", "run"}
				for _, p := range printed {
					args = append(args, "-ex", "print "+p[0])
				}
				out := testtool.Run(t, "gdb", args...)
				for i, p := range printed {
					assert.Contains(t, strings.ReplaceAll(out, `\u{0003bb}`, "λ"), fmt.Sprintf("$%d = %s\n", i+1, p[1]), p[0])
				}
			})
		}
	}
}
