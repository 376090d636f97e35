// Package check debugs the example in gdb. It lies apart because Go would take
// the assembly beside it for its own.
package check

import (
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/examples/internal/gdbtest"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

func TestGDB(t *testing.T) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("the output runs on x86-64 Linux")
	}
	t.Chdir("..")
	gdb, dir := testtool.Find(t, "gdb"), t.TempDir()
	command, text, program := filepath.Join(dir, "dwarfgen"), filepath.Join(dir, "debug.s"), filepath.Join(dir, "total")
	testtool.Run(t, "go", "build", "-o", command, "../../cmd/dwarfgen")
	for _, version := range []string{"4", "5"} {
		_, warnings, err := testtool.Try(t, "", command, "emit", "total.json", "--attach", "total.s", "--dwarf", version, "-o", text)
		require.NoError(t, err, warnings)
		assert.Empty(t, warnings)
		for _, compiler := range []string{"gcc", "clang"} {
			t.Run(compiler+"/dwarf"+version, func(t *testing.T) {
				testtool.Run(t, compiler, "-gdwarf-"+version, "-o", program, "host.c", text)
				assert.Contains(t, testtool.Run(t, "llvm-dwarfdump", "--verify", program), "No errors")
				testtool.Run(t, command, "verify", program)
				gdbtest.Check(t, gdb, []string{program}, sourceSteps())
				gdbtest.Check(t, gdb, []string{program}, instructionSteps())
			})
		}
	}
}

func sourceSteps() []gdbtest.Step {
	return []gdbtest.Step{
		gdbtest.Do("break total"), gdbtest.Match("run", `total \(n=3\) at \S*total.toy:5\n5\t    sum = 0$`),
		gdbtest.Print("sum", "<optimized out>"),
		gdbtest.Match("next", `^6\t`), gdbtest.Match("next", `^7\t`), gdbtest.Print("i", "1"),
		gdbtest.Match("step", `^square \(v=1\) at \S*total.toy:2\n`),
		gdbtest.Do("break square if v == 3"), gdbtest.Do("continue"),
		gdbtest.Match("backtrace", `^#0  square \(v=3\) at \S*total.toy:2\n#1  total \(n=3\) at \S*total.toy:7\n#2 .* in main `),
		gdbtest.Do("break total.toy:8"), gdbtest.Do("continue"),
		gdbtest.Print("sum", "14"), gdbtest.Print("i", "<optimized out>"),
		gdbtest.Match("step", `^show \(sum=14\)`),
		gdbtest.Match("up", `total \(n=<optimized out>\) at \S*total.toy:8\n`), gdbtest.Print("sum", "14"),
	}
}

// instructionSteps unwinds from each instruction, those of the padding too.
func instructionSteps() []gdbtest.Step {
	var steps []gdbtest.Step
	for start, instructions := range map[string]int{"*total": 12, "total.toy:9": 3} {
		steps = append(steps, gdbtest.Do("tbreak "+start), gdbtest.Do("run"))
		for range instructions {
			steps = append(steps, gdbtest.Match("backtrace", `total \(.*\n#\d .* in main \(\) at host.c:7$`), gdbtest.Do("stepi"))
		}
	}
	return steps
}
