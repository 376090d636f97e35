package description_test

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/description"
)

// BenchmarkJIT is the library's part of a JIT's call: PTX in which each instruction has a row and a variable.
func BenchmarkJIT(b *testing.B) {
	for _, count := range []int{40, 400} {
		ptx := fmt.Sprintf(".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry k()\n{\n\t.reg .b32 %%r<%d>;\n", count+1)
		var instructions, variables []string
		for i := range count {
			ptx += fmt.Sprintf("\tadd.s32 %%r%d, %%r%d, %[2]d;\n", i+1, i)
			instructions = append(instructions, fmt.Sprintf(`{"first":%d,"line":%d}`, 7+i, 2+i))
			variables = append(variables, fmt.Sprintf(`{"name":"v%d","type":"int","locations":[{"first":%d,"count":%d,"register":"%%r%d"}]}`, i, 8+i, count-i, i+1))
		}
		text := []byte(ptx + "\tret;\n}\n")
		json := fmt.Appendf(nil, `{"version":1,"target":"ptx","types":{"int":{"kind":"signed","size":4}},`+
			`"kernels":[{"name":"k","file":"k.py","line":1,"instructions":[%s],"variables":[%s]}]}`, strings.Join(instructions, ","), strings.Join(variables, ","))
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				d, err := description.Read(bytes.NewReader(json))
				require.NoError(b, err)
				attach, err := description.NewBinary(text)
				require.NoError(b, err)
				require.NoError(b, d.Emit(io.Discard, description.Options{Attach: attach}))
			}
		})
	}
}
