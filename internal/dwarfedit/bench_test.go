package dwarfedit_test

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/description"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

// manyKernels links copies of clang's optimised code for AMD, with at least count instructions in all.
// It returns the binary, and a map in which each instruction changes places with its neighbour, so that no two moves join.
func manyKernels(b *testing.B, count int) (binary, codeMap []byte, moves int) {
	const copiesInUnit = 40
	var source strings.Builder
	names := regexp.MustCompile(`\b(pair|weights|square|clamp|mix|total|twice)\b`)
	for i := range copiesInUnit {
		source.WriteString(names.ReplaceAllString(string(readFile(b, "testdata/kernels.c")), fmt.Sprintf("${1}_%d", i)))
	}
	unit := testtool.WriteTemp(b, "unit.c", []byte(source.String()))
	testtool.Run(b, "clang", append(machines[1].flags, "-O2", "-g", "-fPIC", "-c", "-o", unit+".o", unit)...)

	var kernels []string // with a verb for the prefix of the name
	perUnit, table := 0, symbols(b, readFile(b, unit+".o"))
	for _, function := range strings.Split(testtool.Run(b, "llvm-objdump", "-d", unit+".o"), "\n\n")[2:] {
		var list []string
		name := regexp.MustCompile(`<(\w+)>`).FindStringSubmatch(function)[1]
		offset, size := 0, int(table[name].Size) // padding follows
		words := regexp.MustCompile(`// \w+:((?: \w{8})+)`).FindAllStringSubmatch(function, -1)
		for i := 0; i+1 < len(words); i += 2 {
			first, second := len(words[i][1])/9*4, len(words[i+1][1])/9*4
			if offset+first+second > size {
				break
			}
			list = append(list, fmt.Sprintf(`{"from":%d,"to":%d,"size":%d},{"from":%d,"to":%d,"size":%d}`, offset+first, offset, second, offset, offset+second, first))
			offset, perUnit = offset+first+second, perUnit+2
		}
		if offset < size {
			list = append(list, fmt.Sprintf(`{"from":%d,"to":%[1]d,"size":%d}`, offset, size-offset))
		}
		kernels = append(kernels, `{"name":"%[1]s`+name+`","moves":[`+strings.Join(list, ",")+"]}")
	}
	var all []string
	linked := filepath.Join(b.TempDir(), "all.so")
	arguments := []string{"-shared", "-o", linked}
	for ; moves < count; moves += perUnit {
		prefix := fmt.Sprintf("u%d_", moves)
		testtool.Run(b, "llvm-objcopy", "--prefix-symbols="+prefix, unit+".o", unit+prefix)
		arguments, all = append(arguments, unit+prefix), append(all, fmt.Sprintf(strings.Join(kernels, ",\n"), prefix))
	}
	testtool.Run(b, "ld.lld", arguments...)
	return readFile(b, linked), []byte(`{"version":1,"kernels":[` + strings.Join(all, ",\n") + "]}"), moves
}

// BenchmarkMoves does what pack --map does, from the map's text to the output's bytes. It
// also reports the processor time of one run of llvm-dwarfdump --verify on the result.
func BenchmarkMoves(b *testing.B) {
	for _, count := range []int{250_000, 1_000_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			old, text, moves := manyKernels(b, count)
			stripped := model(b, old)
			require.NoError(b, stripped.StripDebug())
			binary := written(b, stripped)
			var out []byte
			b.ReportAllocs()
			for b.Loop() {
				m, err := description.ReadMap(bytes.NewReader(text))
				require.NoError(b, err)
				f := model(b, binary)
				require.NoError(b, m.Attach(f, model(b, old)))
				out = written(b, f)
			}
			verify := exec.Command(testtool.Find(b, "llvm-dwarfdump"), "--verify", "--quiet", testtool.WriteTemp(b, "out.so", out))
			require.NoError(b, verify.Run())
			b.ReportMetric(float64((verify.ProcessState.UserTime() + verify.ProcessState.SystemTime()).Nanoseconds()), "verify-ns")
			b.ReportMetric(float64(moves), "moves")
		})
	}
}
