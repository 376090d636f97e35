package description

import (
	"bytes"
	"crypto/sha256"
	"debug/elf"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/target"
)

const (
	intelGDBData = "../testdata/intel-gdb/"
	// intelGDBDigest is of the expressions and rules that gdb read. Run it again before changing this.
	intelGDBDigest = "26d1ab771352bd9f"
	threadBias     = 0x10000 // where the mock thread has the kernel
	returnAddress  = threadBias + 0x90
)

// mockThread is the thread that gdb was shown. Unless planted says otherwise, dword j of rn holds
// 1000n+j, a dword of global memory its own address, and one of shared memory 7000000 plus its offset.
type mockThread struct{}

var planted = map[string]map[int]uint32{
	"r5": {0: 128}, "r6": {0: 0x10000040, 1: 0}, "r7": {0: 0x3c3fc0}, "r9": {1: returnAddress},
	"r127": {0: returnAddress, 3: 64, 4: 0x900000, 5: 0},
	"f0":   {0: 77}, "ce": {0: 0xffffffff}, "scrbase": {0: 0x500000, 1: 0},
}

func fillDwords(into []byte, start uint64, dword func(at uint64) uint32) {
	for i := range into {
		at := start + uint64(i)
		into[i] = binary.LittleEndian.AppendUint32(nil, dword(at&^3))[at&3]
	}
}

func (mockThread) ReadRegister(name string, offset int, into []byte) bool {
	n, err := strconv.Atoi(name[1:])
	fillDwords(into, uint64(offset), func(at uint64) uint32 {
		j := int(at / 4)
		switch value, isPlanted := planted[name][j]; {
		case isPlanted:
			return value
		case n >= 100 && n < 104: // each lane's pointer into shared memory
			return uint32(8 * (8*(n-100) + j))
		case n >= 104 && n < 112: // and into global memory
			return uint32((0x7000 + 8*(8*(n-104)+j)) * (1 - j%2))
		}
		return uint32(1000*n + j)
	})
	return planted[name] != nil || err == nil && n < 128
}

func (mockThread) ReadMemory(space target.Space, _ int, address uint64, into []byte) bool {
	fillDwords(into, address, func(at uint64) uint32 {
		switch {
		case space == target.Shared:
			return uint32(7000000 + at)
		case at == 0x500050:
			return returnAddress
		}
		return uint32(at)
	})
	return true
}

// emitKinds emits the table, with a range for each location if ranged.
func emitKinds(t *testing.T, ranged bool) (file []byte, warnings []string) {
	text, err := os.ReadFile(intelGDBData + "kinds.json")
	require.NoError(t, err)
	var table map[string]any
	require.NoError(t, json.Unmarshal(text, &table))
	for _, v := range table["kernels"].([]any)[0].(map[string]any)["variables"].([]any) {
		for _, l := range v.(map[string]any)["locations"].([]any) {
			if l := l.(map[string]any); ranged {
				l["from"], l["to"] = 16, 192
			}
		}
	}
	text, err = json.Marshal(table)
	require.NoError(t, err)
	d, err := Read(bytes.NewReader(text))
	require.NoError(t, err)
	var out bytes.Buffer
	require.NoError(t, d.Emit(&out, Options{
		ReadFile: func(string) ([]byte, error) { return make([]byte, 1024), nil },
		Warn:     func(err error) { warnings = append(warnings, strings.Split(err.Error(), `"`)[3]) },
	}))
	return out.Bytes(), warnings
}

// scalars spells a value's scalars as gdb does.
func scalars(v inspect.Value) (all []string) {
	for _, part := range v.Parts {
		all = append(all, scalars(part)...)
	}
	switch {
	case all != nil:
		return all
	case v.Err != nil:
		return []string{"missing"}
	}
	return []string{strings.TrimPrefix(strings.Fields(v.Text)[0], "local#")}
}

func assertShown(t *testing.T, v inspect.Variable, shown []string) {
	scalar := regexp.MustCompile(`-?[0-9][0-9a-fx.]*|true|false|missing`)
	for i, text := range shown {
		text = strings.NewReplacer("<optimized out>", "missing", "error", "missing").Replace(text)
		if v.Name == "float8" { // gdb shows the bits
			assert.Equal(t, text, fmt.Sprint(v.Values[i].Bytes[0]))
			text = "1.5"
		}
		assert.Equal(t, scalar.FindAllString(text, -1), scalars(v.Values[i]), "%s, value %d", v.Name, i)
	}
}

func TestIntelKindsReadAsInIntelsGDB(t *testing.T) {
	text, err := os.ReadFile(intelGDBData + "shown.tsv")
	require.NoError(t, err)
	shown := map[string][]string{}
	for line := range strings.Lines(string(text)) {
		fields := strings.Split(strings.TrimRight(line, "\r\n"), "\t")
		shown[fields[0]] = fields[1:]
	}
	digest := sha256.New()
	for _, ranged := range []bool{false, true} {
		raw, warnings := emitKinds(t, ranged)
		assert.Equal(t, []string{"slm_array", "slm_struct", "high"}, warnings)
		report, err := inspect.Verify(bytes.NewReader(raw))
		require.NoError(t, err)
		require.Len(t, report.Findings, 1)
		assert.Equal(t, "intel-high-register", report.Findings[0].Check)

		sections, err := elf.NewFile(bytes.NewReader(raw))
		require.NoError(t, err)
		for _, name := range []string{".debug_loc", ".debug_frame"} {
			data, err := sections.Section(name).Data()
			require.NoError(t, err)
			digest.Write(data)
		}

		file, err := inspect.Read(bytes.NewReader(raw))
		require.NoError(t, err)
		framesAt := func(offset uint64) []inspect.EvaluatedFrame {
			e, err := inspect.Stopped{
				Stop: target.Stop{PC: threadBias + offset}, Target: file.Target(), State: mockThread{},
				Code: func(uint64) (*inspect.File, uint64, error) { return file, threadBias, nil },
			}.Explain(0, 5, 21)
			require.NoError(t, err)
			return e.Frames
		}
		variables := framesAt(32)[0].Variables
		outer := len(variables) - 1
		for _, v := range variables[:outer] {
			require.Len(t, shown[v.Name], 3, v.Name)
			assertShown(t, v, shown[v.Name])
		}
		for i := range uint64(len(shown) - outer) {
			frames := framesAt(256 + 32*i + 16)
			var backtrace []string
			for _, f := range frames {
				backtrace = append(backtrace, fmt.Sprintf("%s:%d", f.Function, f.Line))
			}
			want := shown[frames[0].Function]
			if assert.Equal(t, want[0], strings.Join(backtrace, " ")) && strings.Contains(frames[0].Function, "saved") {
				assertShown(t, frames[1].Variables[outer], want[1:2]) // gdb alone takes a register with no rule for kept
			}
		}
	}
	assert.Equal(t, intelGDBDigest, fmt.Sprintf("%x", digest.Sum(nil)[:8]))
}
