package elfpack_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/target"
)

func TestTargetOfRealFiles(t *testing.T) {
	for name, want := range map[string]string{
		plainCubin: "nvidia sm_90", amdLinked: "amdgpu gfx90a", plainZeBin: "intel dg2", igcLegacy: "intel ", igcDebug: "x86-64 ",
		"intel/loops/module.zebin": "intel tgllp", "intel/local_barrier/module.zebin": "intel pvc",
	} {
		got, err := model(t, fixture(t, name)).Target()
		require.NoError(t, err)
		assert.Equal(t, want, got.String()+" "+got.Processor())
	}
	_, err := model(t, assemble(t, "i386-linux", "nop")).Target()
	assert.ErrorIs(t, err, target.ErrUnknown)
}

func TestLocate(t *testing.T) {
	for _, c := range []struct {
		file, kernel string
		want         elfpack.Placement
	}{
		{plainCubin, "saxpy", elfpack.Placement{Section: 13, Size: 0x280}},
		{debugZeBin, "pair_sum", elfpack.Placement{Section: 2, Size: 800}},
		{"intel/recursion/module.zebin", "paths", elfpack.Placement{Section: 1, Offset: 0x3f0, Size: 744}},
		{igcDebug, "collatz", elfpack.Placement{Section: 2, Size: 0x3d0}},
		{"amdgpu/calls-gfx1100-O2-dw4/calls.o", "calls", elfpack.Placement{Section: 2, Offset: 0x100, Size: 80, Lanes: 32}},
	} {
		got, err := model(t, fixture(t, c.file)).Locate(c.kernel)
		require.NoError(t, err)
		assert.Equal(t, c.want, got, c.file)
	}
	got, err := model(t, stripped(t, fixture(t, amdLinked), "--strip-all")).Locate("calls")
	require.NoError(t, err)
	assert.Equal(t, []int{0x100, 64}, []int{int(got.Offset), got.Lanes})

	_, err = model(t, fixture(t, plainZeBin)).Locate("k")
	missing, _ := errors.AsType[*elfpack.MissingKernelError](err)
	assert.Equal(t, &elfpack.MissingKernelError{Name: "k", Present: []string{"pair_sum", "shift_left"}}, missing)
	_, err = model(t, fixture(t, plainZeBin)).Locate("_entry")
	assert.ErrorContains(t, err, "several symbols")
	_, err = model(t, assemble(t, "x86_64-linux", ".section .nv_fatbin")).Locate("k")
	assert.ErrorContains(t, err, "holds a CUDA fat binary")
}

func TestOtherFormatsAreNamed(t *testing.T) {
	for start, want := range map[string]string{
		"": "empty", "!<arch>\n": "an archive", "\x50\xed\x55\xba\x01\x00": "CUDA fat binary", "__CLANG_OFFLOAD_BUNDLE__": "fat binary",
		string(fixture(t, "intel/loops/module.spv")): "SPIR-V", string(fixture(t, igcCorrupt)): "does not begin with ELF",
	} {
		_, err := elfpack.Read(bytes.NewReader([]byte(start)), int64(len(start)))
		assert.ErrorIs(t, err, elfpack.ErrMalformed)
		assert.ErrorContains(t, err, want)
	}
}

// repack takes data through every step, and returns the first error.
func repack(data []byte, o elfpack.Options, w io.Writer) error {
	f, err := elfpack.Read(bytes.NewReader(data), int64(len(data)))
	if err == nil {
		err = f.Pack(o)
	}
	if err == nil {
		_, err = f.WriteTo(w)
	}
	return err
}

func TestEveryTruncationIsRefused(t *testing.T) {
	data := fixture(t, plainCubin)
	for size := range data {
		require.ErrorIs(t, repack(data[:size], elfpack.Options{}, io.Discard), elfpack.ErrMalformed, size)
	}
}

func TestLimits(t *testing.T) {
	le := binary.LittleEndian
	const offsetField, sizeField, alignField = 24, 32, 48
	header := func(data []byte, index int) []byte { return data[int(le.Uint64(data[40:]))+64*index:] }
	for want, spoil := range map[string]func(data []byte){
		"sections, and a file may have": func(data []byte) {
			le.PutUint16(data[60:], 0)
			le.PutUint64(header(data, 0)[sizeField:], 1<<40)
		},
		"bytes of padding": func(data []byte) { le.PutUint64(header(data, 1)[alignField:], 1<<40) },
		"decompresses to": func(data []byte) {
			le.PutUint64(data[parse(t, data).Section(".debug_info").Offset+8:], 1<<40)
		},
		"sections overlap": func(data []byte) {
			for i := 2; i < 10; i++ {
				le.PutUint64(header(data, i)[offsetField:], 0)
				le.PutUint64(header(data, i)[sizeField:], uint64(len(data)))
			}
		},
	} {
		data := pack(t, fixture(t, amdObject), elfpack.Options{Compression: elfpack.Zlib})
		spoil(data)
		err := repack(data, elfpack.Options{Compression: elfpack.Uncompressed}, io.Discard)
		assert.ErrorIs(t, err, elfpack.ErrLimit)
		assert.ErrorContains(t, err, want)
	}
}

// countingReader counts the bytes that are read.
type countingReader struct {
	io.ReaderAt
	total int
}

func (r *countingReader) ReadAt(p []byte, offset int64) (int, error) {
	r.total += len(p)
	return r.ReaderAt.ReadAt(p, offset)
}

func largeObject(t testing.TB, size int) []byte {
	f, err := elfpack.New(target.X86_64, elf.ELFCLASS64, []elfpack.Kernel{{Name: "k", Code: bytes.Repeat([]byte("0123456"), size/7)}})
	require.NoError(t, err)
	return written(t, f)
}

// packFile renames the code of one file on disk into another.
func packFile(t testing.TB, from, to string, beforeWriting func()) error {
	in, err := os.Open(from)
	require.NoError(t, err)
	defer func() { assert.NoError(t, in.Close()) }()
	out, err := os.Create(to)
	require.NoError(t, err)
	defer func() { assert.NoError(t, out.Close()) }()
	info, err := in.Stat()
	require.NoError(t, err)

	f, err := elfpack.Read(in, info.Size())
	require.NoError(t, err)
	require.NoError(t, f.Pack(renameToKern))
	beforeWriting()
	_, err = f.WriteTo(out)
	return err
}

func TestUnchangedSectionsAreStreamed(t *testing.T) {
	data := largeObject(t, 17<<20)
	source := &countingReader{ReaderAt: bytes.NewReader(data)}
	f, err := elfpack.Read(source, int64(len(data)))
	require.NoError(t, err)
	require.NoError(t, f.Attach(toyDebug(8, "k")))
	require.NoError(t, f.Pack(elfpack.Options{Type: elf.ET_EXEC, Kernel: "k"}))
	assert.Less(t, source.total, 4096)

	from, to := saved(t, data), filepath.Join(t.TempDir(), "out")
	require.NoError(t, packFile(t, from, to, func() {}))
	assert.True(t, bytes.Equal(pack(t, data, renameToKern), readFile(t, to)))
	assertIntact(t, data, readFile(t, to), kernNames)
	assert.ErrorIs(t, packFile(t, from, to, func() { require.NoError(t, os.Truncate(from, 1<<19)) }), io.ErrUnexpectedEOF)
}

func BenchmarkPack(b *testing.B) {
	const size = 256 << 20
	from, to := saved(b, largeObject(b, size)), filepath.Join(b.TempDir(), "out")
	b.SetBytes(size)
	b.ReportAllocs()
	for b.Loop() {
		require.NoError(b, packFile(b, from, to, func() {}))
	}
}
