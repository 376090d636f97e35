package elfpack_test

import (
	"bytes"
	"debug/elf"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/elfpack/zstd"
	"github.com/dwarfgen/dwarfgen/target"
)

// smallBuffer refuses outputs that would slow fuzzing down.
type smallBuffer struct{ data []byte }

func (b *smallBuffer) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > 1<<20 {
		return 0, errors.New("too large")
	}
	b.data = append(b.data, p...)
	return len(p), nil
}

// FuzzELF takes any bytes through every operation. Whatever is written must be readable again.
func FuzzELF(f *testing.F) {
	for _, name := range []string{plainCubin, "nvidia/saxpy/full.cubin", debugZeBin, amdObject, amdLinked, igcDebug, igcLegacy} {
		f.Add(fixture(f, name))
	}
	for _, form := range []elfpack.Compression{elfpack.Zlib, zstd.Compression} {
		f.Add(toyFile(f, target.X86_64, elfpack.Options{Compression: form}, "a", "b", "c"))
	}
	f.Add(toyFile(f, target.Intel, toExec, "a", "b"))
	small, err := elfpack.New(target.AMDGPU, elf.ELFCLASS32, toyKernels("a"))
	require.NoError(f, err)
	require.NoError(f, small.Attach(toyDebug(4, "a")))
	f.Add(written(f, small))

	f.Fuzz(func(t *testing.T, data []byte) {
		original, err := elfpack.Read(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			return
		}
		kernel := "a"
		_, err = original.Locate(kernel)
		if missing, ok := errors.AsType[*elfpack.MissingKernelError](err); ok && len(missing.Present) > 0 {
			kernel = missing.Present[0]
			_, _ = original.Locate(kernel) // either result is fine
		}
		packWith := func(o elfpack.Options) func(*elfpack.File) error {
			return func(file *elfpack.File) error { return file.Pack(o) }
		}
		for _, change := range []func(*elfpack.File) error{
			packWith(elfpack.Options{Compression: elfpack.Uncompressed}),
			packWith(elfpack.Options{Kernel: kernel, ProgramHeader: elfpack.ProgramHeaderFile}),
			packWith(elfpack.Options{Machine: target.Intel.Machine()}),
			packWith(toExec),
			packWith(elfpack.Options{Type: elf.ET_EXEC, Base: 0x1000, KernelBases: map[string]uint64{kernel: 0x1100}}),
			func(file *elfpack.File) error {
				return errors.Join(file.Attach(toyDebug(8, kernel)), file.Pack(toExec))
			},
			(*elfpack.File).StripDebug,
			func(file *elfpack.File) error { return file.AttachFrom(original) },
			func(file *elfpack.File) error {
				file.Keep()
				return file.Attach(toyDebug(8, kernel))
			},
			func(file *elfpack.File) error {
				return errors.Join(file.SplitDebug(new(smallBuffer), "a.debug"), file.Pack(elfpack.Options{BuildID: true}))
			},
		} {
			file := model(t, data)
			if change(file) != nil {
				continue
			}
			var out smallBuffer
			if _, err := file.WriteTo(&out); err == nil {
				if _, err := elfpack.Read(bytes.NewReader(out.data), int64(len(out.data))); !errors.Is(err, elfpack.ErrLimit) {
					require.NoError(t, err)
				}
			}
		}
	})
}
