package amdgpu_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/isa/amdgpu"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

// listed is an instruction as llvm-objdump prints it.
type listed struct {
	text         string
	offset, size int
	line         int
}

var (
	instructionLine = regexp.MustCompile(`^\t(\S.*?)\s*// ([0-9A-F]{12}): ((?:[0-9A-F]{8} ?)+)`)
	sourceLine      = regexp.MustCompile(`^; .*:(\d+)$`)
)

func disassemble(t *testing.T, path string) (code []byte, list []listed) {
	line := 0
	for text := range strings.SplitSeq(testtool.Run(t, "llvm-objdump", "-dlz", path), "\n") {
		if match := sourceLine.FindStringSubmatch(text); match != nil {
			line, _ = strconv.Atoi(match[1])
		}
		if match := instructionLine.FindStringSubmatch(text); match != nil {
			start := len(code)
			for word := range strings.FieldsSeq(match[3]) {
				n, _ := strconv.ParseUint(word, 16, 32)
				code = binary.LittleEndian.AppendUint32(code, uint32(n))
			}
			list = append(list, listed{match[1], start, len(code) - start, line})
		}
	}
	require.NotEmpty(t, list)
	return code, list
}

var mnemonicsOfKind = map[amdgpu.Kind]*regexp.Regexp{
	amdgpu.Idle:       regexp.MustCompile(`^(s_(nop|wait|sleep|setprio|delay_alu|clause|inst_prefetch|set_inst_prefetch)|(buffer|global)_(wb|inv|gl._inv))`),
	amdgpu.Barrier:    regexp.MustCompile(`^s_barrier(_wait)?\b`),
	amdgpu.Jump:       regexp.MustCompile(`^s_branch `),
	amdgpu.Branch:     regexp.MustCompile(`^s_cbranch_`),
	amdgpu.Compare:    regexp.MustCompile(`^[sv]_(bit)?cmp`),
	amdgpu.Arithmetic: regexp.MustCompile(`^[sv]_`),
	amdgpu.Load:       regexp.MustCompile(`^(global|flat|ds)_(load|read|atomic_(cmp)?swap|cmpst|wrxchg|storexchg)`),
}

// checkDecoding compares each instruction that the decoder accepts with LLVM's text of it.
func checkDecoding(t *testing.T, p *arch.Processor, code []byte, list []listed) {
	for _, l := range list {
		in := amdgpu.Decode(p, code[l.offset:])
		assert.Contains(t, []int{0, l.size}, in.Bytes, l.text)
		assert.True(t, strings.HasPrefix(l.text, in.Unit), l.text)
		if in.Kind != amdgpu.Unknown {
			assert.Regexp(t, mnemonicsOfKind[in.Kind], l.text)
			assert.NotRegexp(t, `^s_(setpc|swappc|call|endpgm|trap)`, l.text)
		}
		if a := in.Access; in.Kind == amdgpu.Load {
			address := fmt.Sprintf(`v%d\b`, a.VGPR)
			if a.IsPair {
				address = fmt.Sprintf(`v\[%d:%d\]`, a.VGPR, a.VGPR+1)
			}
			if a.SGPR >= 0 {
				address += fmt.Sprintf(`.*s\[%d:%d\]`, a.SGPR, a.SGPR+1)
			}
			assert.Regexp(t, " "+address, l.text)
			assert.Equal(t, a.Offset != 0, strings.Contains(l.text+" ", fmt.Sprintf("offset:%d ", a.Offset)), l.text)
			assert.Equal(t, a.Offset != 0, strings.Contains(l.text, "offset:"), l.text)
		}
	}
}

func processorNamed(t *testing.T, name string) *arch.Processor {
	own, err := target.AMDGPU.WithProcessor(name)
	require.NoError(t, err)
	return arch.Ref(own).Processor()
}

func TestWaitsInClangsCodeAreThoseOfTheSource(t *testing.T) {
	source, err := os.ReadFile("testdata/waits.cl")
	require.NoError(t, err)
	var want []string
	for i, line := range strings.Split(string(source), "\n") {
		if _, mark, found := strings.Cut(line, " // "); found {
			want = append(want, fmt.Sprintf("%d %s", i+1, mark))
		}
	}
	for _, name := range []string{"gfx900", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1200"} {
		t.Run(name, func(t *testing.T) {
			object := filepath.Join(t.TempDir(), "waits.o")
			testtool.Run(t, "clang", "-target", "amdgcn-amd-amdhsa", "-mcpu="+name, "-nogpulib", "-w", "-O2", "-g", "-c", "testdata/waits.cl", "-o", object)
			code, list := disassemble(t, object)
			p := processorNamed(t, name)
			checkDecoding(t, p, code, list)
			var got []string
			for _, l := range list {
				in, at := amdgpu.WaitAt(p, code, l.offset)
				line := list[slices.IndexFunc(list, func(l listed) bool { return l.offset == at })].line
				switch in.Kind {
				case amdgpu.Barrier:
					got = append(got, fmt.Sprintf("%d barrier", line))
				case amdgpu.Load:
					got = append(got, fmt.Sprintf("%d polls %d bytes", line, in.Access.Size))
				}
			}
			assert.ElementsMatch(t, want, slices.Compact(slices.Sorted(slices.Values(got))))
		})
	}
}

func TestOtherKernelsAreDecodedAsLLVMDoesAndPollNothing(t *testing.T) {
	paths, err := filepath.Glob("../../../testdata/amdgpu/*-O2-*/*.hsaco")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		p := processorNamed(t, regexp.MustCompile(`gfx[0-9a]+`).FindString(path))
		code, list := disassemble(t, path)
		checkDecoding(t, p, code, list)
		for _, l := range list {
			in, _ := amdgpu.WaitAt(p, code, l.offset)
			assert.NotEqual(t, amdgpu.Load, in.Kind, "%s: %s", path, l.text)
		}
	}
}

func FuzzWaitAt(f *testing.F) {
	f.Add([]byte("\x01\x00\x8e\xbf\x0c\x80\x50\xde\x01\x00\x04\x02\x02\x04\x9a\x7d\xfb\xff\x87\xbf"), uint8(4), uint8(20))
	processors := arch.Ref(target.AMDGPU).Spec().Processors
	f.Fuzz(func(t *testing.T, code []byte, pc, processor uint8) {
		in, at := amdgpu.WaitAt(&processors[int(processor)%len(processors)], code, int(pc))
		assert.LessOrEqual(t, at+in.Bytes, len(code))
	})
}
