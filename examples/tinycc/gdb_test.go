package main

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/examples/internal/gdbtest"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

// build compiles source, whose kernel is squares, and links it with the sample's host.
func build(t *testing.T, source string, version int) (object, program string) {
	t.Helper()
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("the output runs on x86-64 Linux")
	}
	program = filepath.Join(t.TempDir(), "squares")
	object = program + ".o"
	require.NoError(t, compileFile(source, object, target.X86_64, dwarfgen.Version(version)))
	testtool.Run(t, "gcc", "-g", "-Wl,--fatal-warnings", "-o", program, "sample/host.c", object)
	return object, program
}

func debug(t *testing.T, program string, steps ...gdbtest.Step) {
	t.Helper()
	gdbtest.Check(t, testtool.Find(t, "gdb"), []string{program}, steps)
}

// reach is a step that must end on the given line, and show it.
func reach(command string, line int) gdbtest.Step {
	return gdbtest.Match(command, fmt.Sprintf(`(?m)^%d\t[^\n]*\z`, line))
}

func TestSample(t *testing.T) {
	for _, version := range []int{4, 5} {
		t.Run(fmt.Sprint("dwarf", version), func(t *testing.T) {
			object, program := build(t, sampleSource, version)
			t.Run("result", func(t *testing.T) {
				assert.Equal(t, "result=302\n", testtool.Run(t, program))
			})
			t.Run("verify", func(t *testing.T) {
				for _, file := range []string{object, program} {
					assert.Contains(t, testtool.Run(t, "llvm-dwarfdump", "--verify", file), "No errors")
				}
				assert.Contains(t, testtool.Run(t, "llvm-dwarfdump", object), fmt.Sprintf("version = 0x%04x", version))
			})
			t.Run("readme", func(t *testing.T) { debug(t, program, transcript(t, "## x86-64")...) })
			t.Run("step", func(t *testing.T) { testStep(t, program) })
			t.Run("values", func(t *testing.T) { testValues(t, program) })
			t.Run("unwind", func(t *testing.T) { testUnwind(t, program) })
			t.Run("no other unwind rules", func(t *testing.T) { testWithoutRules(t, object, program) })
		})
	}
}

// transcript returns steps that replay the session under a heading of the
// README, but for addresses and the debugger's notes on threads.
func transcript(t *testing.T, heading string) []gdbtest.Step {
	readme, err := os.ReadFile("README.md")
	require.NoError(t, err)
	_, session, _ := strings.Cut(string(readme), heading)
	_, session, _ = strings.Cut(session, "```text\n")
	session, _, _ = strings.Cut(session, "```")

	address := regexp.MustCompile(`0x[0-9a-f]+`)
	var steps []gdbtest.Step
	for _, exchange := range strings.Split(session, gdbtest.Prompt)[1:] {
		command, reply, _ := strings.Cut(strings.TrimSpace(exchange), "\n")
		want := address.ReplaceAllLiteralString(regexp.QuoteMeta(reply), address.String())
		steps = append(steps, gdbtest.Match(command, `(?m)^`+want+`\z`))
	}
	require.NotEmpty(t, steps)
	return steps
}

func testStep(t *testing.T, program string) {
	debug(t, program,
		gdbtest.Do("tbreak squares"), reach("run", 17),
		reach("next", 18), reach("next", 19), reach("next", 20), reach("next", 21), reach("next", 22),
		reach("next", 23), reach("next", 24),
		gdbtest.Match("step", `^capped \(v=2, limit=20\) at sample/squares.tiny:9\n`),
		gdbtest.Match("info frame", `inlined into frame 1`),
		// gdb 13 heeds prologue_end for a breakpoint, but not when it steps in.
		gdbtest.Match("step", `^square \(x=2\) at sample/squares.tiny:[34]\n`),
		gdbtest.Match("finish", `Value returned is \$1 = 4$`),
		reach("next", 10), reach("next", 13), reach("next", 24), reach("next", 25), reach("next", 26),
		reach("next", 27), reach("next", 23), reach("next", 24),
		reach("next", 25), // over the inlined call and the real one
		gdbtest.Print("t", "9"),
		gdbtest.Do("break capped if v == 5"), reach("continue", 9),
		reach("next", 10), reach("next", 11), gdbtest.Print("s", "25"))
}

func testValues(t *testing.T, program string) {
	debug(t, program,
		gdbtest.Do("break *squares"), reach("run", 16),
		gdbtest.Print("bias", "100"), gdbtest.Match("print &bias", `register \$rsi`),
		gdbtest.Print("sum", "<optimized out>"),

		gdbtest.Do("break squares.tiny:29"), reach("continue", 29),
		gdbtest.Print("bias", "100"), gdbtest.Match("print &bias", `register \$rbp`),
		gdbtest.Print("i", "4"),
		gdbtest.Print("r", "{lo = 2, hi = 20}"), gdbtest.Match("whatis r", `^type = struct Range$`),
		gdbtest.Print("tile", "{4, 9, 16, 20}"), gdbtest.Match("whatis tile", `^type = i64 \[4\]$`),
		gdbtest.Match("print t", `No symbol "t"`),
		gdbtest.Print("sum", "149"), gdbtest.Match("print &sum", `register \$r12`),

		reach("next", 30),
		gdbtest.Print("sum", "298"), gdbtest.Match("print &sum", `register \$r13`),
		gdbtest.Do("set var tile[0] = 2"), gdbtest.Match("continue", `result=300`))
}

// testUnwind stops at every instruction of a real call, which overwrites the
// registers that hold its caller's n, bias and sum, and then at every
// instruction of the kernel's prologue and epilogue.
func testUnwind(t *testing.T, program string) {
	const mainFrame = `\n#\d .* in main \(\) at sample/host.c:6$`
	steps := []gdbtest.Step{gdbtest.Do("break *squares"), gdbtest.Do("run")}
	walk := func(instructions int, checks ...gdbtest.Step) {
		for range instructions {
			steps = append(append(steps, checks...), gdbtest.Do("stepi"))
		}
	}
	inKernel := gdbtest.Match("backtrace", `^#0 .*squares \(.*`+mainFrame)
	walk(12, inKernel)

	steps = append(steps, gdbtest.Do("tbreak *square"), gdbtest.Do("continue"))
	walk(20, gdbtest.Match("backtrace", `^#0 .*square \(.*\n#1 .*capped \(v=2, limit=20\).*\n#2 .*squares \(n=4, bias=100\).*`+mainFrame),
		gdbtest.Print("squares::sum", "100"))
	steps = append(steps, gdbtest.Match("backtrace", `^#0 .*capped`))

	steps = append(steps, gdbtest.Do("break squares.tiny:31"), gdbtest.Do("continue"))
	walk(9, inKernel)
	debug(t, program, append(steps, gdbtest.Match("backtrace", `^#0 .*main`))...)
}

// testWithoutRules shows that testUnwind cannot pass by gdb's guesses.
func testWithoutRules(t *testing.T, object, program string) {
	f, err := elf.Open(object)
	require.NoError(t, err)
	assert.Nil(t, f.Section(".eh_frame"))
	require.NoError(t, f.Close())

	stripped := program + ".stripped"
	testtool.Run(t, "objcopy", "--remove-section", ".debug_frame", program, stripped)
	replies := gdbtest.Run(t, testtool.Find(t, "gdb"), []string{stripped}, []string{"break squares.tiny:5", "run", "backtrace 4"})
	assert.Contains(t, replies[2], "square (x=2)")
	assert.NotContains(t, replies[2], "main")
}

func TestRecursionAndSpills(t *testing.T) {
	for _, version := range []int{4, 5} {
		_, program := build(t, "testdata/spills.tiny", version)
		assert.Equal(t, "result=-99\n", testtool.Run(t, program))
		debug(t, program,
			gdbtest.Do("tbreak spills.tiny:4"), reach("run", 4),
			gdbtest.Match("backtrace", `(?s)\(n=1\).*\(n=2\).*\(n=3\).*\(n=4\).*\(n=4, bias=100\).*main`),
			gdbtest.Do("break spills.tiny:20"), reach("continue", 20),
			gdbtest.Match("info args", `^a = 1\nb = 2\nc = 3\nd = 4\ne = 24\nf = 100$`),
			gdbtest.Print("spilled", "124"), gdbtest.Match("info address spilled", `fbreg`),
			gdbtest.Do("break spills.tiny:11"), reach("continue", 11),
			gdbtest.Match("backtrace", `^#0 .*twice \(v=1\).*:11\n#1 .*quadruple \(v=1\).*:15\n#2 .*weigh .*:20\n#3 .*squares`),
			reach("continue", 11), gdbtest.Print("v", "2"), reach("up", 15), gdbtest.Print("v", "1"))
	}
}

func TestBadIndexTrapsOnItsLine(t *testing.T) {
	source := testtool.WriteTemp(t, "k.tiny", []byte("kernel squares(n) {\n var a[4];\n a[n] = 1;\n return 0;\n}\n"))
	_, program := build(t, source, 5)
	debug(t, program, gdbtest.Match("run", `(?s)SIGILL.* squares \(n=4\) at \S*k.tiny:3\n`))
}
