package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

// compileSpaced links a library whose function "first" has a number of nops in it. Only a .symtab names "helper".
func compileSpaced(t *testing.T, nops string, flags ...string) string {
	source := testtool.WriteTemp(t, "k.c", []byte("static int helper(int x) { return x + 1; }\nint last(int x) { return helper(x); }\n"+
		"int first(int x) { __asm__(\".nops \" NOPS); return x; }\n"))
	testtool.Run(t, "gcc", append(flags, "-fPIC", `-DNOPS="`+nops+`"`, "-c", source, "-o", source+".o")...)
	testtool.Run(t, "ld.lld", "-shared", "--build-id", source+".o", "-o", source+".so")
	return source + ".so"
}

func TestPackFollowsADebugLink(t *testing.T) {
	whole := compileSpaced(t, "4", "-g")
	dir := filepath.Dir(whole)
	old, debug, out := filepath.Join(dir, "old"), filepath.Join(dir, "old.debug"), filepath.Join(dir, "out")
	succeed(t, "", "pack", whole, "-o", old, "--split-debug", debug)
	moves := testtool.WriteTemp(t, "map.json", []byte(`{"version": 1, "kernels": [{"name": "first",
		"moves": [{"from": 0, "to": 0, "size": 7}, {"from": 7, "to": 11, "size": 9}]}]}`))
	same, longer := compileSpaced(t, "4"), compileSpaced(t, "8")

	t.Run("as if it were whole", func(t *testing.T) {
		withoutRules := compileSpaced(t, "8", "-fno-asynchronous-unwind-tables") // so it gets those of the old .eh_frame
		for _, args := range [][]string{{same}, {longer, "--map", moves}, {withoutRules, "--map", moves}} {
			pack := func(from string) string {
				return succeed(t, "", append([]string{"pack", "-o", "-", "--debug", from}, args...)...)
			}
			assert.True(t, pack(whole) == pack(old), args)
		}
	})
	t.Run("without symbols", func(t *testing.T) {
		testtool.Run(t, "llvm-strip", longer, "-o", out)
		succeed(t, "", "pack", out, "-o", out, "--debug", old, "--map", moves)
		assert.Regexp(t, `(?s)DW_AT_low_pc.*"helper"|"helper".*DW_AT_low_pc`, testtool.Run(t, "llvm-dwarfdump", "--name=helper", out))
	})
	t.Run("a copy of the link is stale", func(t *testing.T) {
		succeed(t, "", "pack", old, "-o", out, "--debug", old, "--keep", "--map", testtool.WriteTemp(t, "none.json", []byte(`{"version": 1, "kernels": []}`)))
		assert.Contains(t, symbolizeSymbol(t, out, "first"), "k.c:3")
	})
	t.Run("never overwritten", func(t *testing.T) {
		assert.Contains(t, invoke("", "pack", same, "--debug", old, "-o", debug).stderr, "would be lost")
		assert.Contains(t, invoke("", "pack", same, "--debug", old, "-o", out, "--split-debug", debug).stderr, "would be lost")
	})
	t.Run("the right build only", func(t *testing.T) {
		assert.Contains(t, invoke("", "pack", longer, "--debug", old, "-o", out).stderr, "another build")
		elsewhere := t.TempDir()
		require.NoError(t, os.Rename(debug, filepath.Join(elsewhere, "old.debug")))
		assert.Contains(t, invoke("", "pack", same, "--debug", old, "-o", out).stderr, "old.debug is not found")
		succeed(t, "", "pack", same, "--debug", old, "-o", out, "--debug-dir", elsewhere)
		succeed(t, "", "pack", compileSpaced(t, "8", "-g"), "-o", out, "--split-debug", debug)
		assert.Contains(t, invoke("", "pack", same, "--debug", old, "-o", out).stderr, "is refused")
	})
}

func TestADistributionsDebugFileIsPutBack(t *testing.T) {
	source := testtool.WriteTemp(t, "k.c", []byte("int f1(void) { return 1; }\nint f2(void) { return 2; }\n"+
		`__asm__(".symver f1, f@V1\n.symver f2, f@@V2");`))
	versions, library := testtool.WriteTemp(t, "versions", []byte("V1 { global: f; local: *; }; V2 { global: f; } V1;")), source+".so"
	testtool.Run(t, "gcc", "-g", "-shared", "-Wl,--version-script="+versions, source, "-o", library)
	testtool.Run(t, "llvm-objcopy", "--only-keep-debug", library, library+".debug")
	testtool.Run(t, "llvm-objcopy", "--strip-all", "--add-gnu-debuglink="+library+".debug", library)
	for _, flags := range [][]string{nil, {"--map", testtool.WriteTemp(t, "none.json", []byte(`{"version": 1, "kernels": []}`))}} {
		succeed(t, "", append([]string{"pack", library, "--debug", library, "-o", library + ".whole"}, flags...)...)
		assert.Contains(t, testtool.Run(t, "llvm-dwarfdump", "--name=f2", library+".whole"), "DW_AT_low_pc")
	}
}

func TestABinaryWithOtherCodeDrawsAWarning(t *testing.T) {
	got := invoke("", "pack", compileSpaced(t, "4, 1"), "--debug", compileSpaced(t, "4", "-g"), "-o", "-")
	assert.Contains(t, got.stderr, "the code in .text is not that of the debug file")
}
