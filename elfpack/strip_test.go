package elfpack_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

const fullCubin = "nvidia/saxpy/full.cubin"

func strip(t *testing.T, data []byte) (_ []byte, warnings string) {
	t.Helper()
	f := model(t, data)
	require.NoError(t, f.StripDebug())
	if err := errors.Join(f.Warnings()...); err != nil {
		warnings = err.Error()
	}
	return changed(t, data, (*elfpack.File).StripDebug), warnings
}

func split(t *testing.T, data []byte) (binary, debug []byte) {
	t.Helper()
	f, out := model(t, data), new(bytes.Buffer)
	require.NoError(t, f.SplitDebug(out, "k.debug"))
	return written(t, f), out.Bytes()
}

func nvcc(t *testing.T, source string, flags ...string) []byte {
	t.Helper()
	out := filepath.Join(t.TempDir(), "out")
	testtool.Run(t, "nvcc", append(flags, "-o", out, testtool.WriteTemp(t, "hidden.cu", []byte(source)))...)
	return readFile(t, out)
}

func TestStrippedCubinsOfEachKind(t *testing.T) {
	const source = `__constant__ int scale = 3;
extern "C" __global__ void k(int *p) { __shared__ int tile[64]; int classified = p[1]; tile[threadIdx.x] = classified; __syncthreads(); p[0] = tile[5] * scale; }`
	ptx := testtool.WriteTemp(t, "k.ptx", nvcc(t, source, "-ptx", "-G"))
	for _, flags := range []string{"-arch=sm_75", "-arch=sm_90 -c", "-arch=sm_100f", "-arch=sm_120 -c"} {
		t.Run(flags, func(t *testing.T) {
			testtool.Run(t, "ptxas", append(strings.Fields(flags), "-g", ptx, "-o", ptx+".cubin")...)
			before := readFile(t, ptx+".cubin")
			require.True(t, bytes.Contains(before, []byte("classified")))
			code := func(data []byte) string { return testtool.Run(t, "cuobjdump", "-sass", saved(t, data)) }
			bare, _ := strip(t, before)
			assert.Less(t, len(bare), len(before))
			for _, after := range [][]byte{bare, attach(t, before, toyDebug(8, "k"))} {
				for _, secret := range []string{"hidden.cu", "classified", "st.shared", "%rd"} {
					assert.False(t, bytes.Contains(after, []byte(secret)), secret)
				}
				assertSegmentsFollowTheirSections(t, before, after)
				assertIndexesKept(t, before, after)
				assert.Equal(t, code(before), code(after))
				if strings.HasSuffix(flags, "-c") {
					cubin := testtool.WriteTemp(t, "k.cubin", after)
					testtool.Run(t, "nvlink", strings.Fields(flags)[0], cubin, "-o", cubin+".linked")
					assert.Contains(t, code(readFile(t, cubin+".linked")), "EXIT")
				}
			}

			// Putting the debug file back restores NVIDIA's own sections too.
			binary, debug := split(t, before)
			whole := parse(t, attachFrom(t, binary, debug))
			for _, s := range parse(t, before).Sections {
				if strings.Contains(s.Name, "nv_debug_") || strings.HasPrefix(s.Name, ".nv.merc.") && strings.Contains(s.Name, "debug_") {
					assert.Equal(t, contents(t, s), contents(t, whole.Section(s.Name)), s.Name)
				}
			}
		})
	}
}

func TestStripNamesWhatMustStay(t *testing.T) {
	_, warnings := strip(t, fixture(t, debugZeBin))
	assert.Contains(t, warnings, `".spv" stays`)
	assert.Contains(t, warnings, ".misc.buildOptions")

	_, warnings = strip(t, fixture(t, amdLinked))
	assert.Empty(t, warnings)

	_, warnings = strip(t, nvcc(t, "#include <cassert>\n__global__ void k(int *p) { assert(*p); }", "-cubin", "-lineinfo"))
	assert.Contains(t, warnings, ".nv.global.init")
}

func TestStripClearsBytesThatNoSectionHolds(t *testing.T) {
	// An earlier release split a cubin by only setting its debug sections' sizes to 0.
	data := fixture(t, fullCubin)
	table := data[binary.LittleEndian.Uint64(data[40:]):]
	for i, s := range parse(t, data).Sections {
		if strings.Contains(s.Name, "debug_") {
			clear(table[64*i+32:][:8])
		}
	}
	after, _ := strip(t, data)
	assert.False(t, bytes.Contains(after, []byte("/src/kernels")))
}

func TestStripKeepsNamesThatShareTheEndOfAFileName(t *testing.T) {
	source := testtool.WriteTemp(t, "k.s", []byte(".file \"secret.step\"\n.globl step\nstep: ret\n"))
	testtool.Run(t, "clang", "-target", "x86_64-linux", "-c", source, "-o", source+".o")
	after, _ := strip(t, readFile(t, source+".o"))
	assert.False(t, bytes.Contains(after, []byte("secret")))
	symbol(t, parse(t, after), "step")
}

func TestASplitBinaryNeverLosesItsDebugFile(t *testing.T) {
	binary, debug := split(t, pack(t, fixture(t, amdObject), elfpack.Options{BuildID: true}))
	f := model(t, binary)
	f.Keep()
	require.ErrorContains(t, f.Attach(toyDebug(8, "calls")), "pack --debug k.debug")
	require.ErrorContains(t, model(t, binary).Pack(toExec), "pack --debug k.debug")

	id := func(data []byte) []byte { return contents(t, parse(t, data).Section(".note.gnu.build-id")) }
	assert.Equal(t, id(debug), id(pack(t, binary, elfpack.Options{BuildID: true})))

	f = model(t, binary)
	require.NoError(t, f.Attach(toyDebug(8, "calls")))
	assert.ErrorContains(t, errors.Join(f.Warnings()...), "says of blend")
	assert.False(t, bytes.Contains(written(t, f), []byte("k.debug")))
}

func TestTheDebugFileOfAnotherBuildIsNotPutBack(t *testing.T) {
	for _, o := range []elfpack.Options{{}, {BuildID: true}} {
		binary, _ := split(t, pack(t, fixture(t, amdLinked), o))
		_, other := split(t, pack(t, attach(t, fixture(t, amdLinked), toyDebug(8, "calls")), o))
		require.ErrorContains(t, model(t, binary).AttachFrom(model(t, other)), "another build")
	}

	patched := fixture(t, fullCubin)
	patched[parse(t, patched).Section(".text.saxpy").Offset]++
	f := model(t, patched)
	require.NoError(t, f.AttachFrom(model(t, fixture(t, fullCubin))))
	assert.ErrorContains(t, errors.Join(f.Warnings()...), "code in .text.saxpy is not that of the debug file")
}

func TestNewAddressesGiveANewBuildID(t *testing.T) {
	object := pack(t, fixture(t, amdObject), elfpack.Options{BuildID: true})
	id := func(data []byte) []byte { return contents(t, parse(t, data).Section(".note.gnu.build-id")) }
	assert.NotEqual(t, id(object), id(pack(t, object, toExec)))
}

func TestLoadableFilesStayLoadable(t *testing.T) {
	source := testtool.WriteTemp(t, "v2.s", []byte(".section .note,\"a\",@note\n.long 4, 8, 1\n.asciz \"AMD\"\n.long 2, 1\n"))
	testtool.Run(t, "clang", "-target", "amdgcn--", "-mcpu=gfx803", "-c", source, "-o", source+".o")
	require.ErrorContains(t, model(t, readFile(t, source+".o")).Pack(elfpack.Options{BuildID: true}), "last note section")

	for name, o := range map[string]elfpack.Options{plainZeBin: toExec, plainCubin: {Base: 0x1000}, amdLinked: {Machine: elf.EM_X86_64}} {
		o.KeepLoadable = true
		require.ErrorContains(t, model(t, fixture(t, name)).Pack(o), "no longer load", name)
	}
	require.NoError(t, model(t, fixture(t, amdObject)).Pack(elfpack.Options{Type: elf.ET_EXEC, KeepLoadable: true}))
}
