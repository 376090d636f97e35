package elfpack_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

// compileSharing compiles a function that uses the type and the macro of one header.
func compileSharing(t *testing.T, dir, function, flags string) []byte {
	source := filepath.Join(dir, "hidden_"+function+".cc")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "hidden.h"), []byte("#define COMMON 7\nstruct Common { int member; };\n"), 0o600))
	require.NoError(t, os.WriteFile(source, []byte("#include \"hidden.h\"\nextern \"C\" int "+function+"(Common *p) { return p->member; }\n"), 0o600))
	testtool.Run(t, "gcc", append(strings.Fields(flags), "-O1", "-fPIC", "-c", source, "-o", source+".o")...)
	return readFile(t, source+".o")
}

func TestAnObjectStillLinksAndSparesTheOthers(t *testing.T) {
	for _, flags := range []string{"-g3 -fdebug-types-section", "-g3 -gdwarf-4 -fdebug-types-section", "-g3 -flto -ffat-lto-objects"} {
		t.Run(flags, func(t *testing.T) {
			dir := t.TempDir()
			first, second := compileSharing(t, dir, "k", flags), compileSharing(t, dir, "other", strings.Split(flags, "-flto")[0])
			bare, _ := strip(t, first)
			for _, changed := range [][]byte{bare, attach(t, first, toyDebug(8, "k"))} {
				assert.False(t, bytes.Contains(changed, []byte("hidden")))
				linked := filepath.Join(dir, "linked")
				testtool.Run(t, "gcc", "-shared", "-nostdlib", "-Wl,--require-defined=k", saved(t, changed), saved(t, second), "-o", linked)
				assert.Contains(t, testtool.Run(t, "gdb", "-nx", "-batch", linked, "-ex", "ptype Common"), "int member")
				assert.True(t, strings.Contains(testtool.Run(t, "readelf", "--debug-dump=macro", linked), "COMMON 7"))
			}
		})
	}
}

func TestStripLeavesNoNameOfLinkTimeOptimisation(t *testing.T) {
	dir := t.TempDir()
	slim := compileSharing(t, dir, "k", "-g -flto")
	require.ErrorContains(t, model(t, slim).StripDebug(), "link it first")
	linked := filepath.Join(dir, "linked")
	testtool.Run(t, "gcc", "-g", "-flto", "-shared", "-nostdlib", saved(t, slim), "-o", linked)
	bare, _ := strip(t, readFile(t, linked))
	assert.False(t, bytes.Contains(bare, []byte("hidden")))
}

func TestASplitObjectIsPutBack(t *testing.T) {
	source := testtool.WriteTemp(t, "k.c", []byte(`void use(const char *); void k(void) { const char *word = "unnamed"; use("first"); use(word); }`))
	testtool.Run(t, "gcc", "-O2", "-g", "-fPIC", "-c", source, "-o", source+".o")
	binary, debug := split(t, readFile(t, source+".o"))
	whole := model(t, binary)
	require.NoError(t, whole.AttachFrom(model(t, debug)))
	assert.Empty(t, whole.Warnings())
	variable := func(object []byte) string {
		testtool.Run(t, "gcc", "-shared", "-nostdlib", saved(t, object), "-o", source+".so")
		return testtool.Run(t, "llvm-dwarfdump", "--name=word", source+".so")
	}
	want := variable(readFile(t, source+".o"))
	assert.Contains(t, want, "DW_OP_addr")
	assert.Equal(t, want, variable(written(t, whole)))
}

func TestTheLinkToASupplementGoesWithTheDWARF(t *testing.T) {
	const link = "common.debug\x00id"
	source := testtool.WriteTemp(t, "k.c", []byte(`int k(void) { return 1; }`))
	testtool.Run(t, "gcc", "-g", "-shared", source, "-o", source+".so")
	testtool.Run(t, "llvm-objcopy", "--add-section", ".gnu_debugaltlink="+testtool.WriteTemp(t, "link", []byte(link)), source+".so")
	binary, debug := split(t, readFile(t, source+".so"))
	assert.NotContains(t, string(binary), link)
	whole := model(t, binary)
	require.NoError(t, whole.AttachFrom(model(t, debug)))
	assert.Empty(t, whole.Warnings(), "its own debug file has nothing to say of the start-up code either")
	assert.Equal(t, link, string(contents(t, parse(t, written(t, whole)).Section(".gnu_debugaltlink"))))
}
