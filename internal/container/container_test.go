package container

import (
	"bytes"
	"compress/zlib"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tinylib/msgp/msgp"

	"github.com/dwarfgen/dwarfgen/internal/limit"
)

// The files here are built field by field, for the forms and the damage that
// today's tools do not write. The command's tests read the tools' own output.

const (
	fatbinMagic, offloadMagic          = "\x50\xed\x55\xba", "\x10\xff\x10\xad"
	bundleMagic, compressedBundleMagic = "__CLANG_OFFLOAD_BUNDLE__", "CCOB"
	archiveMagic, intelMagic           = "!<arch>\n", "CTNI"
)

var bitcode = []byte("BC\xc0\xde" + strings.Repeat("code", 15))

func join(fields ...any) (data []byte) {
	for _, field := range fields {
		if text, ok := field.(string); ok {
			field = []byte(text)
		}
		data = must(binary.Append(data, binary.LittleEndian, field))
	}
	return data
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func zstdOf(plain []byte) []byte { return must(zstd.NewWriter(nil)).EncodeAll(plain, nil) }

func lz4Of(plain []byte) []byte {
	packed := make([]byte, lz4.CompressBlockBound(len(plain)))
	return packed[:must(lz4.CompressBlock(plain, packed, nil))]
}

func zlibOf(plain []byte) []byte {
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	must(w.Write(plain))
	must(0, w.Close())
	return packed.Bytes()
}

func fatbinEntry(sm uint32, flags uint64, payload []byte, plainSize int) []byte {
	return join(uint16(2), uint16(0x101), uint32(72), uint64(len(payload)), uint32(len(payload)), [2]uint32{},
		sm, uint32(64), uint32(4), flags, uint64(0), uint64(plainSize), "k.cu\x00\x00\x00\x00", payload)
}

func fatbin(entries ...[]byte) []byte {
	all := slices.Concat(entries...)
	return join(fatbinMagic, uint16(1), uint16(16), uint64(len(all)), all)
}

func bundle(id string, image []byte) []byte {
	return join(bundleMagic, uint64(1), uint64(56+len(id)), uint64(len(image)), uint64(len(id)), id, image)
}

func compressedBundle(version, method uint16, plain []byte) []byte {
	packed := []func([]byte) []byte{zlibOf, zstdOf}[method](plain)
	sizes := [][]byte{
		1: join(uint32(len(plain))),
		2: join(uint32(24+len(packed)), uint32(len(plain))),
		3: join(uint64(32+len(packed)), uint64(len(plain))),
	}
	return join(compressedBundleMagic, version, method, sizes[version], "md5 hash", packed)
}

func offloadBinary(arch string, image []byte) []byte {
	const pairs, names = 72, 88
	at := uint64(names + len("arch") + len(arch) + 2)
	return join(offloadMagic, uint32(1), at+uint64(len(image)), uint64(32), uint64(40),
		uint64(0), uint64(pairs), uint64(1), at, uint64(len(image)), uint64(names), uint64(names+5), "arch\x00", arch, "\x00", image)
}

// offloadEntries is a binary of version 2, whose first entry has no image.
func offloadEntries(image []byte, arch ...string) []byte {
	pairs := uint64(32 + 40*(1+len(arch)))
	tail := pairs + uint64(2*24*len(arch))
	entries, table, text := join(uint32(0), uint32(1), [4]uint64{}), []byte{}, "triple\x00arch\x00"
	for _, name := range arch {
		entries = join(entries, uint64(0), pairs+uint64(len(table)), uint64(2), tail, uint64(len(image)))
		at := tail + uint64(len(image))
		table = join(table, at, at, uint64(6), at+7, at+uint64(len(text)), uint64(len(name)))
		text += name + "\x00"
	}
	return join(offloadMagic, uint32(2), tail+uint64(len(image)+len(text)), uint64(32), uint64(1+len(arch)), entries, table, image, text)
}

// kpack holds an image for two processors in one host file, and for one in another.
func kpack(scheme string, image []byte) []byte {
	type object = map[string]any
	entry := func(ordinal int) object { return object{"ordinal": ordinal, "original_size": len(image)} }
	table := object{
		"compression_scheme": scheme, "zstd_offset": 16,
		"toc": object{"lib/a.so#0": object{"gfx942": entry(1), "gfx90a": entry(2)}, "lib/b.so#0": object{"gfx942": entry(0)}},
	}
	data := join(uint32(3), bytes.Repeat(join(uint32(len(zstdOf(image))), zstdOf(image)), 3))
	if scheme == "none" {
		data = image
		table["blobs"] = slices.Repeat([]any{object{"offset": 16, "size": len(image)}}, 3)
	}
	return must(msgp.AppendIntf(join("KPAK", uint32(1), uint64(16+len(data)), data), table))
}

func member(name string, data []byte) []byte {
	return join(fmt.Sprintf("%-48s%-10d`\n", name, len(data)), data, "\n"[:len(data)%2])
}

func find(data []byte) ([]Image, error) {
	return Find(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), nil)
}

var (
	plainBundle = bundle("hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-", bitcode)
	padding     = make([]byte, 700)
)

// Every image of these holds bitcode's bytes.
var samples = map[string]struct {
	data []byte
	want []string
}{
	"fat binaries": {
		join(fatbin(fatbinEntry(80, 0, bitcode, 0), fatbinEntry(90, fatbinZstd|fatbinArchSpecific, zstdOf(bitcode), len(bitcode))),
			padding, fatbin(fatbinEntry(100, fatbinLZ4|fatbinFamilySpecific, lz4Of(bitcode), len(bitcode)))),
		[]string{"sm_80 k.cu", "sm_90a k.cu", "sm_100f k.cu"},
	},
	"bundles of each version": {
		join(plainBundle, padding, compressedBundle(2, 0, plainBundle), compressedBundle(3, 1, plainBundle),
			compressedBundle(1, 1, plainBundle), padding, compressedBundle(1, 1, plainBundle), padding),
		slices.Repeat([]string{"gfx90a:xnack- "}, 5),
	},
	"ids": {
		join(bundle("hip-amdgcn-amd-amdhsa-gfx906", bitcode), bundle("hipv4-amdgcn-amd-amdhsa--gfx10-3-generic", bitcode),
			bundle("hip-spirv64-amd-amdhsa--amdgcnspirv", bitcode), bundle("host-x86_64-unknown-linux-gnu-", nil)),
		[]string{"gfx906 ", "gfx10-3-generic ", "amdgcnspirv "},
	},
	"offload binaries":            {join(offloadBinary("sm_89", bitcode), padding, offloadBinary("gfx942", bitcode)), []string{"sm_89 ", "gfx942 "}},
	"offload binary of version 2": {offloadEntries(bitcode, "gfx90a", "gfx1100"), []string{"gfx90a ", "gfx1100 "}},
	"plain kpack":                 {kpack("none", bitcode), []string{"gfx90a lib/a.so#0", "gfx942 lib/a.so#0", "gfx942 lib/b.so#0"}},
	"compressed kpack":            {kpack("zstd-per-kernel", bitcode), []string{"gfx90a lib/a.so#0", "gfx942 lib/a.so#0", "gfx942 lib/b.so#0"}},
	"archive": {
		join(archiveMagic, member("/", padding[:5]), member("//", []byte("first long name.o/\nsecond long name.o/\n")),
			member("/19", fatbin(fatbinEntry(80, 0, bitcode, 0))), member("#1/8", join("bsd.o\x00\x00\x00", bitcode)),
			member("pad_0/", padding), member("64.12.10.0/", bitcode)),
		[]string{"sm_80 second long name.o(k.cu)", " bsd.o", "dg1 64.12.10.0"},
	},
	"Intel's program": {
		join(intelMagic, [3]uint32{1081, 18, 8}, uint32(1), uint32(0), uint32(0), [3]uint32{}, uint32(4), uint32(0), uint32(len(bitcode)), [4]uint32{}, "add\x00", bitcode),
		[]string{" add"},
	},
}

func TestFind(t *testing.T) {
	for name, sample := range samples {
		images, err := find(sample.data)
		require.NoError(t, err, name)
		var got []string
		for _, img := range images {
			require.NoError(t, img.Err, name)
			assert.Equal(t, bitcode, must(io.ReadAll(img.Data)), name)
			got = append(got, img.Arch+" "+img.Name)
		}
		assert.Equal(t, sample.want, got, name)
	}
}

func TestEachOfIntelsKernelsIsFound(t *testing.T) {
	debugKernel := func(name string) []byte {
		return join([3]uint32{uint32(len(name)), 6, 2}, fmt.Sprintf("%s\x00\x00\x00", name)[:(len(name)+3)&^3], "\x7fELF..", "~~")
	}
	// The tokens and the three heaps of state follow the code.
	programKernel := func(name string) []byte {
		return join([3]uint32{}, [7]uint32{4, 8, 4, 1, 2, 3}, name, "code", "state!", "(tokens)")
	}
	for want, data := range map[string][]byte{
		"add:\x7fELF.. scale:\x7fELF..": join(intelMagic, [6]uint32{5: 2}, debugKernel("add"), debugKernel("scale")),
		"add:code mul:code":             join(intelMagic, [6]uint32{3: 2, 5: 4}, "list", programKernel("add\x00"), programKernel("mul\x00")),
	} {
		var got []string
		for _, img := range must(find(data)) {
			require.NoError(t, img.Err)
			got = append(got, img.Kernel+":"+string(must(io.ReadAll(img.Data))))
		}
		assert.Equal(t, want, strings.Join(got, " "))
	}
}

func TestTheOldestCompressedBundlesMayLieFarApart(t *testing.T) {
	one := compressedBundle(1, 1, plainBundle)
	for _, gap := range []int{4090, 4097, 20000} {
		assert.Len(t, must(find(join(one, make([]byte, gap-len(one)), one))), 2, gap)
	}
}

func TestHeadersThatAreNotKnownAreNamed(t *testing.T) {
	patched := func(data []byte, at int, value byte) []byte {
		data = slices.Clone(data)
		data[at] = value
		return data
	}
	offload, archive := offloadEntries(bitcode, "gfx90a"), kpack("none", bitcode)
	for want, data := range map[string][]byte{
		"compression method 2":      patched(compressedBundle(3, 1, plainBundle), 6, 2),
		"bundle at 0x0: version 4":  patched(compressedBundle(3, 1, plainBundle), 4, 4),
		"binary at 0x0: version 3":  patched(offload, 4, 3),
		"cannot hold 200 entries":   patched(offload, 24, 200),
		"version 2 with a header":   patched(fatbin(fatbinEntry(80, 0, bitcode, 0)), 4, 2),
		"header has only 63 bytes":  patched(fatbin(fatbinEntry(80, 0, bitcode, 0)), 20, 63),
		"table: version 2":          patched(archive, 4, 2),
		`compression "lz4"`:         kpack("lz4", bitcode),
		"has no code object 3":      bytes.Replace(archive, []byte("ordinal\x01"), []byte("ordinal\x03"), 1),
		"the magic number is wrong": join(plainBundle, bitcode),
	} {
		images := must(find(data))
		assert.ErrorContains(t, images[len(images)-1].Err, want)
	}
}

func TestDamageKeepsWhatCameBefore(t *testing.T) {
	whole := fatbin(fatbinEntry(80, 0, bitcode, 0))
	images, err := find(join(whole, whole[:len(whole)-1]))
	require.NoError(t, err)
	require.Len(t, images, 2)
	assert.NoError(t, images[0].Err)
	assert.ErrorContains(t, images[1].Err, "the fat binary at 0x98: 136 bytes at 0x10 run past the end")

	for _, size := range []int{len(bitcode) - 1, len(bitcode) + 1} {
		images, err = find(fatbin(fatbinEntry(80, fatbinZstd, zstdOf(bitcode), size)))
		require.NoError(t, err)
		_, err = io.ReadAll(images[0].Data)
		assert.ErrorContains(t, err, "the compressed data")
	}
}

func TestLimits(t *testing.T) {
	const id = "hip--x"
	nested := bitcode
	for range maxDepth {
		nested = bundle(id, nested)
	}
	for want, data := range map[string][]byte{
		"nest":        nested,
		"larger than": fatbin(fatbinEntry(80, fatbinZstd, bitcode, maxPayloadBytes+1)),
		"add up":      fatbin(bytes.Repeat(fatbinEntry(80, fatbinZstd, bitcode, 1<<30), 5)),
		"a name":      bundle(strings.Repeat("x", maxNameBytes+1), bitcode),
		"more than":   join(archiveMagic, bytes.Repeat(member("a/", nil), maxParts)),
	} {
		_, err := find(data)
		assert.ErrorIs(t, err, limit.Err, want)
		assert.ErrorContains(t, err, want)
	}
}

func TestReadingEveryImageTakesTheMemoryOfOne(t *testing.T) {
	const size, count = 1 << 20, 100
	data := bytes.Repeat(fatbin(fatbinEntry(90, fatbinZstd, zstdOf(make([]byte, size)), size)), count)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	images := must(find(data))
	for _, img := range images {
		assert.EqualValues(t, size, must(io.Copy(io.Discard, img.Data)))
	}
	runtime.ReadMemStats(&after)
	assert.Len(t, images, count)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(8*size))
}

func TestParseURI(t *testing.T) {
	for text, want := range map[string]URI{
		"file:///opt/my%20app#offset=0x2000&size=4096": {Path: "/opt/my app", Offset: 0x2000, Size: 4096},
		"file://lib/a%23b.so?size=010":                 {Path: "lib/a#b.so", Size: 8},
		"file:///k.hsaco":                              {Path: "/k.hsaco"},
		"memory://4711#offset=0x7f00&size=16":          {Memory: true, Path: "4711", Offset: 0x7f00, Size: 16},
	} {
		assert.Equal(t, want, must(ParseURI(text)), text)
	}
	for _, text := range []string{"k.hsaco", "file:///k%zz", "file:///k#offset=-1", "file:///k#length=1", "file:///k#size"} {
		_, err := ParseURI(text)
		assert.ErrorContains(t, err, text)
	}
}

func FuzzFind(f *testing.F) {
	for _, sample := range samples {
		f.Add(sample.data)
	}
	f.Add(host(elf.ET_DYN, section(syclTableSection, join([2]uint64{0, 16})), section(".hip_fatbin", plainBundle), hostSection{".rela.dyn", elf.SHT_RELA, make([]byte, 24)}))
	f.Add(join(intelMagic, [6]uint32{5: 1}, [3]uint32{4, 4, 0}, "add\x00\x7fELF"))
	f.Fuzz(func(t *testing.T, data []byte) {
		images, err := find(data)
		if err != nil {
			require.ErrorIs(t, err, limit.Err)
		}
		for _, img := range images {
			if img.Data.Size() > 1<<20 {
				continue
			}
			if got, err := io.ReadAll(io.NewSectionReader(img.Data, 0, img.Data.Size())); err == nil {
				require.Len(t, got, int(img.Data.Size()))
			}
		}
	})
}

func FuzzParseURI(f *testing.F) {
	f.Add("file:///opt/my%20app#offset=0x2000&size=4096")
	f.Fuzz(func(t *testing.T, text string) {
		if uri, err := ParseURI(text); err == nil {
			require.GreaterOrEqual(t, uri.Offset+uri.Size, uri.Offset)
		}
	})
}
