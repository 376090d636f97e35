package container

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tinylib/msgp/msgp"

	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

type hostSection struct {
	name string
	typ  elf.SectionType
	data []byte
}

func section(name string, data []byte) hostSection { return hostSection{name, elf.SHT_PROGBITS, data} }

// host returns an x86-64 file that has only the given sections.
func host(typ elf.Type, sections ...hostSection) []byte {
	const headerSize = 64
	names := []byte("\x00")
	for _, s := range sections {
		names = join(names, s.name, "\x00")
	}
	contents, nameAt := names, 1
	table := join(elf.Section64{}, elf.Section64{Type: uint32(elf.SHT_STRTAB), Off: headerSize, Size: uint64(len(names))})
	for _, s := range sections {
		table = join(table, elf.Section64{Name: uint32(nameAt), Type: uint32(s.typ), Off: uint64(headerSize + len(contents)), Size: uint64(len(s.data))})
		contents, nameAt = join(contents, s.data), nameAt+len(s.name)+1
	}
	header := elf.Header64{
		Type: uint16(typ), Machine: uint16(elf.EM_X86_64), Version: 1, Ehsize: headerSize, Shstrndx: 1,
		Shoff: uint64(headerSize + len(contents)), Shentsize: uint16(binary.Size(elf.Section64{})), Shnum: uint16(len(sections) + 2),
	}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	return join(header, contents, table)
}

// inside returns the architectures of the images after the host's own.
func inside(t *testing.T, data []byte) (names []string) {
	t.Helper()
	for _, img := range must(find(data))[1:] {
		require.NoError(t, img.Err)
		assert.True(t, img.Device)
		names = append(names, img.Arch)
	}
	return names
}

func TestOnlyLinkedCubinsOfAProgramAreListed(t *testing.T) {
	linked := section(".nv_fatbin", fatbin(fatbinEntry(90, 0, bitcode, 0)))
	relocatable := section("__nv_relfatbin", fatbin(fatbinEntry(80, 0, bitcode, 0)))
	assert.Equal(t, []string{"sm_90"}, inside(t, host(elf.ET_EXEC, relocatable, linked)))
	assert.Equal(t, []string{"sm_90"}, inside(t, host(elf.ET_DYN, relocatable, linked)))
	assert.Equal(t, []string{"sm_80", "sm_90"}, inside(t, host(elf.ET_REL, relocatable, linked)))
	assert.Equal(t, []string{"sm_80"}, inside(t, host(elf.ET_DYN, relocatable)), "a library whose device code is not linked yet")
}

func TestOffloadSectionsAreKnownByNameOrType(t *testing.T) {
	binary := offloadBinary("gfx90a", bitcode)
	assert.Equal(t, []string{"gfx90a"}, inside(t, host(elf.ET_REL, section(".llvm.offloading.relocatable", binary))))
	assert.Equal(t, []string{"gfx90a"}, inside(t, host(elf.ET_REL, hostSection{".renamed", offloadSectionType, binary})))
}

func TestGPUCodeThatCannotBeReadIsNamed(t *testing.T) {
	for want, data := range map[string][]byte{
		"separate debug file": host(elf.ET_DYN, hostSection{".nv_fatbin", elf.SHT_NOBITS, padding}, section(".nvFatBinSegment", padding)),
		"registers GPU code":  host(elf.ET_REL, section(".hipFatBinSegment", padding)),
		"a Mach-O file":       join(archiveMagic, member("k.o/", []byte("\xcf\xfa\xed\xfe"))),
	} {
		assert.Contains(t, must(find(data))[0].Elsewhere, want)
	}
	assert.Empty(t, must(find(host(elf.ET_DYN, hostSection{".bss", elf.SHT_NOBITS, padding})))[0].Elsewhere)
	assert.Empty(t, must(find(host(elf.ET_DYN, section(".hip_fatbin", plainBundle), section(".hipFatBinSegment", padding))))[0].Elsewhere)
	assert.Equal(t, []string{""}, inside(t, host(elf.ET_REL, section(bundleMagic+"sycl-spir64", []byte("of no known format")))))
	assert.ErrorContains(t, must(find(host(elf.ET_DYN, section(".hip_fatbin", []byte("NEW!")))))[1].Err, ".hip_fatbin")
}

func TestASYCLImageOutsideEverySectionIsReported(t *testing.T) {
	for _, typ := range []elf.Type{elf.ET_REL, elf.ET_DYN} {
		images := must(find(host(typ, section(syclTableSection, join([4]uint64{0, 0, 0x5000, 16})))))
		assert.ErrorContains(t, images[1].Err, "no section holds the image of 16 bytes at 0x5000")
	}
}

func TestAHostFileLeadsToItsKpackArchives(t *testing.T) {
	root := must(filepath.EvalSymlinks(t.TempDir()))
	require.NoError(t, os.MkdirAll(filepath.Join(root, ".kpack"), 0o777))
	for _, name := range []string{"blas_gfx942.kpack", "blas_gfx942.txt", "fft_gfx942.kpack"} {
		require.NoError(t, os.WriteFile(filepath.Join(root, ".kpack", name), kpack("zstd-per-kernel", bitcode), 0o666))
	}
	beside := func(pattern string) iter.Seq2[string, *io.SectionReader] {
		files := map[string]*io.SectionReader{}
		for _, path := range ArchivePaths(filepath.Join(root, "lib", "a.so"), pattern) {
			if data, err := os.ReadFile(path); err == nil {
				files[path] = io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
			}
		}
		return maps.All(files)
	}
	images := func(name, archive string) []Image {
		reference := must(msgp.AppendIntf(nil, map[string]any{"kernel_name": name, "kpack_search_paths": []any{archive}}))
		data := host(elf.ET_DYN, hostSection{".hip_fatbin", elf.SHT_NOBITS, padding}, section(kpackReferenceSection, join(reference, padding)))
		return must(Find(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), beside))[1:]
	}
	found := images("lib/a.so", "../.kpack/blas_@GFXARCH@.kpack")
	require.Len(t, found, 2, "those of b.so are left out")
	assert.Equal(t, "gfx90a", found[0].Arch)
	assert.Equal(t, bitcode, must(io.ReadAll(found[1].Data)))
	assert.ErrorContains(t, images("lib/a", "../.kpack/fft_gfx942.kpack")[0].Err, "has none for lib/a")
	assert.ErrorContains(t, images("lib/a.so", "../.kpack/gone.kpack")[0].Err, "../.kpack/gone.kpack, which is not found")
}

func TestEveryImageOfASYCLProgram(t *testing.T) {
	second, third := join(bitcode, "second"), join(bitcode, "third")
	wrapper := func(section, image string) string {
		return ".section " + section + ",\"a\"\n.balign 16\n1: .incbin \"" + image + "\"\n2:\n.section .tgtimg,\"aw\"\n.balign 16\n.quad 1b, 2b-1b\n"
	}
	testtool.InScratch(t, map[string]string{
		"a": string(bitcode), "b": string(zstdOf(join(second, make([]byte, 300)))), "c": string(third),
		"all.s": wrapper(bundleMagic+"sycl-spir64_gen", "a") + wrapper(".rodata", "c") + wrapper(bundleMagic+"sycl-spir64_gen", "b"),
	})
	testtool.RunLines(t, "as all.s -o all.o", "ld -e 0 all.o -o fixed", "ld -shared all.o -o bfd.so",
		"ld.lld -shared all.o -o lld.so", "ld.lld -shared --pack-dyn-relocs=relr all.o -o relr.so")
	for _, file := range []string{"all.o", "fixed", "bfd.so", "lld.so", "relr.so"} {
		var got [][]byte
		for _, img := range must(find(must(os.ReadFile(file))))[1:] {
			require.NoError(t, img.Err, file)
			got = append(got, must(io.ReadAll(img.Data)))
		}
		assert.ElementsMatch(t, [][]byte{bitcode, join(second, make([]byte, 300)), third}, got, file)
	}
}
