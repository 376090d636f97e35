package sass_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"maps"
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

	"github.com/dwarfgen/dwarfgen/internal/isa/sass"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

var processors = []int{75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121}

func compile(t *testing.T, sm int, option string) string {
	t.Helper()
	cubin := filepath.Join(t.TempDir(), "kernels.cubin")
	testtool.Run(t, "nvcc", "-cubin", "-w", option, fmt.Sprintf("-arch=sm_%d", sm), "-o", cubin, "testdata/kernels.cu")
	return cubin
}

// codeOf returns the code of each section of a cubin.
func codeOf(t *testing.T, cubin string) map[string][]byte {
	t.Helper()
	data, err := os.ReadFile(cubin)
	require.NoError(t, err)
	file, err := elf.NewFile(bytes.NewReader(data))
	require.NoError(t, err)
	code := map[string][]byte{}
	for _, s := range file.Sections {
		if s.Flags&elf.SHF_EXECINSTR != 0 {
			code[s.Name], err = s.Data()
			require.NoError(t, err)
		}
	}
	return code
}

var (
	listedLine = regexp.MustCompile(`^\s*/\*([0-9a-f]{4,})\*/\s+(.*?)\s*;`)
	refusal    = regexp.MustCompile(`address 0x([0-9a-f]+)`)
	nop        = []byte{0x18, 0x79, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xc0, 0x0f, 0}
)

// disassemble returns nvdisasm's text for each instruction that it accepts, by offset.
func disassemble(t *testing.T, sm int, code []byte) map[int]string {
	t.Helper()
	name := fmt.Sprintf("SM%d", sm)
	if sm >= 90 {
		name += "a"
	}
	code = slices.Clone(code)
	refused := map[int]bool{}
	for {
		out, stderr, err := testtool.Try(t, "", "nvdisasm", "--no-dataflow", "--binary", name, testtool.WriteTemp(t, "code", code))
		before := len(refused)
		for _, match := range refusal.FindAllStringSubmatch(stderr, -1) {
			at, _ := strconv.ParseInt(match[1], 16, 32)
			refused[int(at)] = true
			copy(code[at:], nop)
		}
		if len(refused) > before {
			continue
		}
		require.NoError(t, err, stderr)
		texts := map[int]string{}
		for line := range strings.Lines(out) {
			if match := listedLine.FindStringSubmatch(line); match != nil {
				if at, _ := strconv.ParseInt(match[1], 16, 32); !refused[int(at)] {
					texts[int(at)] = match[2]
				}
			}
		}
		return texts
	}
}

func declined(in *sass.Instruction) bool { return in.Op == sass.Declined || in.Op == sass.DeclinedJump }

// compareText checks each instruction that both we and nvdisasm accept. It
// returns how many those are, and the text of those that only nvdisasm accepts.
func compareText(t *testing.T, sm int, code []byte) (accepted int, unknown []string) {
	t.Helper()
	reported := map[string]bool{}
	for at, text := range disassemble(t, sm, code) {
		in := sass.Decode(sm, code[at:], uint64(at))
		if declined(&in) {
			unknown = append(unknown, text)
			continue
		}
		if strings.Contains(text, "INVALID") || strings.Contains(text, "???") {
			continue // no processor runs it
		}
		accepted++
		if ours, theirs := spell(&in), respell(&in, text); ours != theirs && !reported[in.Name] {
			reported[in.Name] = true
			t.Errorf("sm_%d %016x %016x\nnvdisasm %s\n that is %s\n    ours %s",
				sm, binary.LittleEndian.Uint64(code[at+8:]), binary.LittleEndian.Uint64(code[at:]), text, theirs, ours)
		}
	}
	return accepted, unknown
}

// compareWrites checks the registers that each instruction writes against those
// that nvdisasm marks in its chart of live ranges.
func compareWrites(t *testing.T, sm int, cubin string) (compared int) {
	t.Helper()
	sections := codeOf(t, cubin)
	var code []byte
	var heading []string // the chart's, one row for each digit of a register's number
	reported := map[string]bool{}
	for line := range strings.Lines(testtool.Run(t, "nvdisasm", "--print-code", "--print-life-ranges", "--life-range-mode=narrow", cubin)) {
		left, chart, _ := strings.Cut(line, "// |")
		match := listedLine.FindStringSubmatch(left)
		switch fields := strings.Fields(left); {
		case len(fields) > 1 && fields[0] == ".section":
			name, _, _ := strings.Cut(fields[1], ",")
			code, heading = sections[name], nil
		case len(fields) == 0 && chart != "" && (heading == nil || !strings.Contains(heading[len(heading)-1], "#")):
			heading = append(heading, chart)
		case match != nil && chart != "":
			at, _ := strconv.ParseUint(match[1], 16, 32)
			in := sass.Decode(sm, code[at:], at)
			// nvdisasm marks what a callee may write, and the predicate that a copy reads.
			if declined(&in) || in.Op == sass.Call || in.Op == sass.Return || in.Op == sass.Copy {
				continue
			}
			var ours []string
			in.Writes(func(r sass.Reg) {
				// The chart has only 63 uniform registers, and leaves out one that sm_87 reserves.
				if (r < sass.UR0+63 || r.IsPredicate()) && (sm != 87 || r != sass.UR0+2) {
					ours = append(ours, r.String())
				}
			})
			slices.Sort(ours)
			compared++
			if theirs := marked(heading, chart); !slices.Equal(slices.Compact(ours), theirs) && !reported[in.Name] {
				reported[in.Name] = true
				t.Errorf("sm_%d: %s writes %v, and we say %v", sm, match[2], theirs, ours)
			}
		}
	}
	return compared
}

// marked returns the registers that a row of the chart marks as written.
func marked(heading []string, row string) (written []string) {
	titles := strings.Split(heading[0], "|")
	for column, mark := range row {
		if mark != '^' && mark != 'x' {
			continue
		}
		number := 0
		for _, digits := range heading[1:] {
			if digit := digits[column]; digit != ' ' {
				number = 10*number + int(digit-'0')
			}
		}
		title := strings.TrimSpace(titles[strings.Count(row[:column], "|")])
		written = append(written, map[string]string{"GPR": "R", "PRED": "P", "UGPR": "UR", "UPRED": "UP"}[title]+strconv.Itoa(number))
	}
	slices.Sort(written)
	return written
}

// mutants returns each kind of instruction in code with one bit changed, some times over.
func mutants(sm int, code []byte, each int) (changed []byte) {
	random := rand.New(rand.NewPCG(uint64(sm), 1))
	seen := map[uint64]bool{}
	for ; len(code) >= sass.Size; code = code[sass.Size:] {
		kind := binary.LittleEndian.Uint64(code)&0xfff | binary.LittleEndian.Uint64(code[8:])&0x8001f00<<12
		if seen[kind] {
			continue
		}
		seen[kind] = true
		for range each {
			mutant := slices.Clone(code[:sass.Size])
			bit := 9 + random.IntN(83)
			mutant[bit/8] ^= 1 << (bit % 8)
			if in := sass.Decode(sm, mutant, 0); !declined(&in) {
				changed = append(changed, mutant...)
			}
		}
	}
	return changed
}

func TestEveryInstructionAgreesWithNvdisasm(t *testing.T) {
	for _, sm := range processors {
		t.Run(strconv.Itoa(sm), func(t *testing.T) {
			t.Parallel()
			var all []byte
			for _, option := range []string{"-O3", "-G"} {
				cubin := compile(t, sm, option)
				for _, code := range codeOf(t, cubin) {
					all = append(all, code...)
				}
				assert.Greater(t, compareWrites(t, sm, cubin), 1000)
			}
			accepted, unknown := compareText(t, sm, all)
			t.Logf("%d instructions agree, and %d are declined", accepted, len(unknown))
			assert.Greater(t, accepted, 4000)
			assert.Less(t, len(unknown), accepted/200, "%.1000s", strings.Join(unknown, "\n"))
		})
	}
}

// The decoder is given only instructions that compilers have been seen to write.
// Changing a bit of those finds the variants that it would mistake for them.
func TestChangedInstructionsAgreeWithNvdisasmOrAreDeclined(t *testing.T) {
	for _, sm := range []int{75, 86, 90, 100, 120} {
		t.Run(strconv.Itoa(sm), func(t *testing.T) {
			t.Parallel()
			var all []byte
			sections := codeOf(t, compile(t, sm, "-O3"))
			for _, name := range slices.Sorted(maps.Keys(sections)) {
				all = append(all, sections[name]...)
			}
			accepted, _ := compareText(t, sm, mutants(sm, all, 20))
			assert.Greater(t, accepted, 1000)
		})
	}
}

func TestWhatIsNotKnownIsDeclined(t *testing.T) {
	assert.Equal(t, "NOP", sass.Decode(90, nop, 0).Name)
	assert.Equal(t, sass.DeclinedJump, sass.Decode(70, nop, 0).Op, "an older processor")
	assert.Equal(t, sass.DeclinedJump, sass.Decode(130, nop, 0).Op, "a newer processor")
	assert.Equal(t, sass.DeclinedJump, sass.Decode(90, nop[:15], 0).Op, "cut short")
	assert.Equal(t, sass.Declined, sass.Decode(90, append([]byte{0x60, 0x7b}, nop[2:]...), 0).Op, "a texture fetch")
	assert.Equal(t, sass.DeclinedJump, sass.Decode(90, append([]byte{0x4a, 0x79}, nop[2:]...), 0).Op, "an absolute jump")
}
