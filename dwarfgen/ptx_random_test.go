package dwarfgen_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
	"github.com/dwarfgen/dwarfgen/visamap"
)

// randomPTX prints random PTX and records it. Each statement stores to an offset
// of its own, by which its machine instruction is found again.
type randomPTX struct {
	*rand.Rand
	m       *dwarfgen.Module
	files   []dwarfgen.File
	callees []dwarfgen.Function
	text    bytes.Buffer
	next    visamap.Index // the line being printed
	// mixesFiles lets a kernel's own lines come from several files, as an inlined function's always may.
	mixesFiles bool
	lastLine   int // of the source
	// chains has the file and line of each statement, and then of each call around it.
	chains [][]string
}

// randomScope is a scope and the calls around it.
type randomScope struct {
	dwarfgen.Scope
	calls []string
}

// Ways to lay out a store, whose offset is the argument.
var ptxStatements = []string{
	"\tst.volatile.global.u32 [%%rd1+%d], %%r1;\n",
	"\tst.volatile.global.u32 [%%rd1+%d], %%r1; // } .loc 9 9 9 /*\n",
	"\tadd.u32 %%r1, %%r1, %%r2; st.volatile.global.u32 [%%rd1+%d], %%r1;\n",
	"\tst.volatile.global.u32\n\t\t[%%rd1+%d],\n\t\t%%r1;\n",
	"/* ret;\n}\n*/ st.volatile.global.u32 [%%rd1+%d], %%r1;\n",
	"L%d: st.volatile.global.u32 [%%rd1+%[1]d], %%r1;\n",
	"\t{ .reg .b32\n%%t;\n\tnot.b32 %%t, %%r1; st.volatile.global.u32 [%%rd1+%d], %%t; }\n",
	"\t.loc 7 99 1\n\t@%%p1 st.volatile.global.u32 [%%rd1+%d], %%r2;\n",
	"\t@%%p1 bra L%d;\n\tst.volatile.global.u32 [%%rd1+%[1]d], %%r1;\nL%[1]d:\n",
	"\t@%%p1 bra L%d; ret;\nL%[1]d: st.volatile.global.u32 [%%rd1+%[1]d], %%r1; setp.eq.u32 %%p1, %%r1, %[1]d;\n",
}

func newRandomPTX(seed uint64, mixesFiles bool, m *dwarfgen.Module) *randomPTX {
	p := &randomPTX{Rand: rand.New(rand.NewPCG(seed, 0)), m: m, next: 1, mixesFiles: mixesFiles}
	for i := range 3 {
		p.files = append(p.files, m.File(fmt.Sprintf("f%d.toy", i), ""))
		p.callees = append(p.callees, m.Function(fmt.Sprint("callee", i), p.files[i].Pos(1, 0)))
	}
	p.printf(".version 8.0\n.target sm_90\n.address_size 64\n.file 7 \"old.cu\"\n")
	return p
}

func (p *randomPTX) printf(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	p.text.WriteString(text)
	p.next += visamap.Index(strings.Count(text, "\n"))
}

// pos returns a new line, since ptxas starts a row only where the line changes.
func (p *randomPTX) pos(in randomScope) (dwarfgen.Pos, string) {
	file := 0
	if p.mixesFiles || len(in.calls) > 0 {
		file = p.IntN(len(p.files))
	}
	p.lastLine++
	return p.files[file].Pos(1+p.lastLine, p.IntN(2)), fmt.Sprintf("f%d.toy:%d", file, 1+p.lastLine)
}

func (p *randomPTX) function(statements int) {
	name := fmt.Sprintf("_Z8k%07dv", p.next)
	k := p.m.Kernel(name, p.files[0].Pos(1, 0), nil)
	if p.IntN(2) == 0 {
		k.Describe(dwarfgen.FunctionInfo{SourceName: name[3:11], LinkageName: name})
	}
	p.printf(".visible .entry %s(\n.param .u64 out)\n{\n.reg .b64 %%rd<2>;\n.reg .b32 %%r<3>;\n.reg .pred %%p1;\n.local .b32 %[1]s_slot[4];\n", name)
	p.printf("ld.param.u64 %%rd1, [out];\nmov.u32 %%r1, %%tid.x;\nmov.u32 %%r2, %%tid.y;\nsetp.lt.u32 %%p1, %%r1, %%r2;\n")
	p.printf("st.volatile.global.u32 [%%rd1], %%r1;\n") // or ptxas 12 moves the pointer, and with it the offsets
	first, scopes := p.next, []randomScope{{Scope: k.Scope}}
	s := scopes[0]
	for range statements {
		switch pos, where := p.pos(s); p.IntN(8) {
		case 0:
			s = randomScope{s.Inline(p.callees[p.IntN(len(p.callees))], pos), append([]string{where}, s.calls...)}
			scopes = append(scopes, s)
		case 1:
			s.Scope = s.Block(pos)
			scopes = append(scopes, s)
		case 2, 3:
			s = scopes[max(0, len(scopes)-1-p.IntN(8))]
		case 4:
			s = scopes[0]
		}
		pos, where := p.pos(s)
		p.chains = append(p.chains, append([]string{where}, s.calls...))
		s.Begin(p.next, pos)
		p.printf(ptxStatements[p.IntN(len(ptxStatements))], 16*len(p.chains))
		s.End(p.next)
	}
	p.printf("\tret; }\n")
	for _, s := range scopes {
		p.variable(s.Scope, first, name+"_slot")
	}
}

func (p *randomPTX) variable(s dwarfgen.Scope, first visamap.Index, slot string) {
	v, register := s.Var("v", p.m.Signed("int", 4)), dwarfgen.PerLane(target.Virtual("%r2"))
	switch middle := first + visamap.Index(p.IntN(int(p.next-first))); p.IntN(4) {
	case 0:
		v.Always(register)
	case 1:
		v.LiveIndexes(first, middle, register).LiveIndexes(middle, p.next, dwarfgen.Symbol(slot, 4))
	case 2:
		v.Always(register.Piece(0, 1)).Always(dwarfgen.Constant(3).Piece(1, 3))
	case 3:
		v.Always(dwarfgen.Indirect(target.Global, dwarfgen.PerLane(target.Virtual("%rd1")), 3))
	}
}

var (
	disassembledFunction = regexp.MustCompile(`^\.text\.(\w+):`)
	disassembledLine     = regexp.MustCompile(`//## File "(.*?)", line (\d+)`)
	disassembledStore    = regexp.MustCompile(`/\*([0-9a-f]+)\*/.* STG\S* .*\+0x([0-9a-f]+)\]`)
	disassembledAdd      = regexp.MustCompile(`/\*([0-9a-f]+)\*/.* IADD3 R\d+, P\d, R\d+, 0x([0-9a-f]+), RZ`)
)

// machineStatement is where nvdisasm finds a statement, and the line that it shows there.
type machineStatement struct {
	function string
	offset   uint64
	chain    []string
}

// disassemble returns the statements of a cubin by their index. Without
// optimisation, a store's offset is added in an instruction of its own.
func disassemble(t *testing.T, cubin string) map[int]machineStatement {
	found, current := map[int]machineStatement{}, machineStatement{}
	for line := range strings.Lines(testtool.Run(t, "nvdisasm", "-c", "-g", cubin)) {
		if match := disassembledFunction.FindStringSubmatch(line); match != nil {
			current.function = match[1]
		}
		if match := disassembledLine.FindStringSubmatch(line); match != nil {
			current.chain = []string{match[1] + ":" + match[2]}
		}
		for _, pattern := range []*regexp.Regexp{disassembledStore, disassembledAdd} {
			if match := pattern.FindStringSubmatch(line); match != nil {
				current.offset, _ = strconv.ParseUint(match[1], 16, 64)
				offset, _ := strconv.ParseUint(match[2], 16, 32)
				found[int(offset/16)-1] = current
			}
		}
	}
	return found
}

// addCalls adds the calls around each statement. nvdisasm reads no entries, and
// with -gi it can loop for ever on what ptxas 12 makes of lines only.
func addCalls(t *testing.T, cubin string, statements map[int]machineStatement) {
	file, err := inspect.Open(cubin)
	require.NoError(t, err)
	for i, statement := range statements {
		at, err := file.In(statement.function, statement.offset)
		require.NoError(t, err)
		for _, frame := range file.Frames(at)[1:] {
			statement.chain = append(statement.chain, fmt.Sprint(frame.File, ":", frame.Line))
		}
		statements[i] = statement
	}
}

func attachText(t testing.TB, m *dwarfgen.Module, source string) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, m.AttachText(&out, []byte(source)))
	return out.String()
}

// assemblePTX returns the path of the cubin. ptxas must have nothing to say.
func assemblePTX(t testing.TB, ptxas, text string) string {
	t.Helper()
	path := testtool.WriteTemp(t, "k.ptx", []byte(text))
	_, stderr, err := testtool.Try(t, "", ptxas, "-arch=sm_90", path, "-o", path+".cubin")
	require.NoError(t, err, stderr)
	require.Empty(t, stderr)
	return path + ".cubin"
}

func TestEachInstructionOfRandomPTXKeepsItsLineAndCalls(t *testing.T) {
	for _, ptxas := range []string{"ptxas", "ptxas-12"} {
		for seed := range uint64(6) {
			t.Run(fmt.Sprint(ptxas, "/", seed), func(t *testing.T) {
				t.Parallel()
				p := newRandomPTX(seed, true, dwarfgen.New(target.PTX))
				if seed%2 == 1 {
					p = newRandomPTX(seed, false, dwarfgen.New(target.PTX, dwarfgen.LinesOnly()))
				}
				for range 3 {
					p.function(40)
				}
				source := p.text.String()
				if seed%4 >= 2 {
					source = strings.ReplaceAll(source, "\n", "\r\n")
				}
				cubin := assemblePTX(t, ptxas, attachText(t, p.m, source))
				assert.Empty(t, p.m.Warnings())
				found := disassemble(t, cubin)
				require.Len(t, found, len(p.chains))
				addCalls(t, cubin, found)
				for i, statement := range found {
					assert.Equal(t, p.chains[i], statement.chain, "statement %d", i)
				}
			})
		}
	}
}

// BenchmarkAttachPTX shows how attaching grows with the text, and with the
// sub-benchmark "ptxas" what the assembler takes on the result.
func BenchmarkAttachPTX(b *testing.B) {
	for _, lines := range []visamap.Index{10_000, 100_000, 1_000_000} {
		p := newRandomPTX(1, true, dwarfgen.New(target.PTX))
		for p.next < lines {
			p.function(200)
		}
		b.Run(fmt.Sprint(lines, "/attach"), func(b *testing.B) {
			b.SetBytes(int64(p.text.Len()))
			for b.Loop() {
				require.NoError(b, p.m.AttachText(io.Discard, p.text.Bytes()))
			}
		})
		if lines == 100_000 {
			b.Run(fmt.Sprint(lines, "/ptxas"), func(b *testing.B) {
				text := attachText(b, p.m, p.text.String())
				for b.Loop() {
					assemblePTX(b, "ptxas", text)
				}
			})
		}
	}
}
