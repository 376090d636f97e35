package elfpack_test

import (
	"debug/elf"
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

func TestNewFilesCarryTheirRows(t *testing.T) {
	second := map[target.Target]uint64{target.Intel: 64, target.AMDGPU: 256, target.NVIDIA: 128, target.X86_64: 32}
	for _, on := range target.All() {
		for class, addressSize := range map[elf.Class]uint8{elf.ELFCLASS32: 4, elf.ELFCLASS64: 8} {
			t.Run(fmt.Sprint(on, class), func(t *testing.T) {
				f, err := elfpack.New(on, class, toyKernels("a", "b"))
				require.NoError(t, err)
				debug := toyDebug(addressSize, "a", "b")
				require.NoError(t, f.Attach(debug))
				object := written(t, f)
				o := elfpack.Options{Type: elf.ET_EXEC, Base: 0x8000_0000}
				require.NoError(t, f.Pack(o))
				assert.Equal(t, toyDebug(addressSize, "a", "b"), debug, "the caller's sections changed")

				want := slices.Concat(toyRows("a", o.Base), toyRows("b", o.Base+second[on]))
				for _, data := range [][]byte{written(t, f), pack(t, object, o)} {
					assert.Equal(t, want, rows(t, data))
					b := symbol(t, parse(t, data), "b")
					assert.Equal(t, []uint64{o.Base + second[on], 24}, []uint64{b.Value, b.Size})
					assert.Equal(t, elf.ST_INFO(elf.STB_GLOBAL, elf.STT_FUNC), b.Info)
					assertSegmentsMatchSections(t, data)
				}
			})
		}
	}
}

func TestNewObjectsUseTheTargetsRelocations(t *testing.T) {
	for on, want := range map[target.Target][]uint32{
		target.Intel: {1}, target.AMDGPU: {6, 6, 3}, target.NVIDIA: {2}, target.X86_64: {10, 10, 1},
	} {
		f := parse(t, toyFile(t, on, elfpack.Options{}, "a", "b"))
		info := contents(t, f.Section(".debug_info"))
		var types []uint32
		for _, r := range relocations(t, f, ".rela.debug_info") {
			types = append(types, elf.R_TYPE64(r.Info))
			if on == target.Intel { // its gdb adds the field to the addend
				r.Addend = 0
			}
			assert.EqualValues(t, r.Addend, f.ByteOrder.Uint32(info[r.Off:]), "%v: what is in place", on)
		}
		assert.Equal(t, slices.Concat(want, want), types, on)
	}
}

func TestNewFilesNameTheirProcessor(t *testing.T) {
	for on, names := range map[target.Target][]string{
		target.Intel: {"", "skl", "pvc", "ptl"}, target.AMDGPU: {"", "gfx90a", "gfx12-generic"},
		target.NVIDIA: {"", "sm_90", "sm_120"}, target.X86_64: {""},
	} {
		for _, name := range names {
			want, err := on.WithProcessor(name)
			require.NoError(t, err)
			got, err := model(t, toyFile(t, want, toExec, "k")).Target()
			require.NoError(t, err)
			assert.Equal(t, want, got, name)
		}
	}
}

func TestKernelsKeepTheirOwnAddresses(t *testing.T) {
	kernels := toyKernels("free", "low", "high")
	kernels[1].HasAddress = true
	kernels[2].Address, kernels[2].HasAddress = 0xffff_8000_0000_0004, true
	kernels[2].Functions = []elfpack.Function{{Name: "helper", Offset: 16, Size: 8}}
	f, err := elfpack.New(target.X86_64, elf.ELFCLASS64, kernels)
	require.NoError(t, err)
	require.NoError(t, f.Attach(toyDebug(8, "free", "low", "high")))
	require.NoError(t, f.Pack(toExec))
	data := written(t, f)
	assert.Equal(t, slices.Concat(toyRows("free", 32), toyRows("low", 0), toyRows("high", kernels[2].Address)), rows(t, data))
	assert.Equal(t, kernels[2].Address+16, symbol(t, parse(t, data), "helper").Value)
	assert.Equal(t, "No errors\n", testtool.Run(t, "eu-elflint", saved(t, data)))
}

func TestNewRefusals(t *testing.T) {
	at := func(name string, address uint64) elfpack.Kernel {
		return elfpack.Kernel{Name: name, Code: toyCode, Address: address, HasAddress: true}
	}
	for want, kernels := range map[string][]elfpack.Kernel{
		`kernel "k" is given twice`:              toyKernels("k", "k"),
		`holds NUL`:                              toyKernels("k\x00"),
		`size 0x19 is past`:                      {{Name: "k", Code: toyCode, Size: 25}},
		`function "f" at offset 0x14`:            {{Name: "k", Code: toyCode, Functions: []elfpack.Function{{Name: "f", Offset: 20, Size: 5}}}},
		`kernel "b" at 0x17 overlaps kernel "a"`: {at("a", 0), at("b", 23)},
		`the highest address`:                    {at("a", math.MaxUint64-8)},
	} {
		f, err := elfpack.New(target.Intel, elf.ELFCLASS64, kernels)
		if err == nil {
			err = f.Pack(toExec)
		}
		assert.ErrorContains(t, err, want)
	}
	_, err := elfpack.New(target.Target{}, elf.ELFCLASS64, nil)
	assert.ErrorContains(t, err, "no target")
}

func TestUndefinedDataSymbol(t *testing.T) {
	f, err := elfpack.New(target.X86_64, elf.ELFCLASS64, toyKernels("k"))
	require.NoError(t, err)
	require.NoError(t, f.Attach(toyDebug(8, "k", "table")))
	assert.Equal(t, elf.SHN_UNDEF, symbol(t, parse(t, written(t, f)), "table").Section)

	err = f.Pack(toExec)
	assert.ErrorContains(t, err, `against "table"`)
	_, later := f.WriteTo(nil)
	assert.Equal(t, err, later, "a half-changed file must not be written")
}

func needX86Linux(t *testing.T) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("the objects are for x86-64 Linux")
	}
}

// run links objects with a C program and returns the executable, once it has exited with 0.
func run(t *testing.T, linker, main string, objects ...[]byte) []byte {
	t.Helper()
	needX86Linux(t)
	args := []string{"--ld-path=" + testtool.Find(t, linker), "-Wl,--fatal-warnings", "-no-pie"}
	for _, object := range objects {
		args = append(args, saved(t, object))
	}
	program := t.TempDir() + "/program"
	_, stderr, err := testtool.Try(t, main, "clang", append(args, "-o", program, "-xc", "-")...)
	require.NoError(t, err, stderr)
	testtool.Run(t, program)
	return readFile(t, program)
}

func TestObjectsLinkAndRun(t *testing.T) {
	first, second := toyFile(t, target.X86_64, elfpack.Options{}, "a", "b"), toyFile(t, target.X86_64, elfpack.Options{Kernel: "c"}, "c")
	for _, linker := range []string{"ld.lld", "ld.bfd"} {
		program := run(t, linker, "int a(void), b(void), c(void); int main(void) { return a() + b() + c() - 21; }", first, second)
		var want []string
		for _, name := range []string{"a", "b", "c"} {
			want = append(want, toyRows(name, symbol(t, parse(t, program), name).Value)...)
		}
		assert.Equal(t, want, rows(t, program), linker)
	}
}

func BenchmarkManyKernels(b *testing.B) {
	for _, count := range []int{10_000, 100_000} {
		names := make([]string, count)
		for i := range names {
			names[i] = fmt.Sprint("k", i)
		}
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				attachFrom(b, toyFile(b, target.Intel, elfpack.Options{}, names...), toyFile(b, target.Intel, toExec, names...))
			}
		})
	}
}
