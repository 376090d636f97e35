package inspect_test

import (
	"bytes"
	"compress/zlib"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/inspect/internal/image"
	"github.com/dwarfgen/dwarfgen/target"
)

// exercise reads a binary in every way. Whatever it holds, nothing may panic,
// and Verify must object to what Read refuses.
func exercise(t testing.TB, raw []byte) {
	t.Helper()
	report := verified(t, raw)
	f, err := inspect.Read(bytes.NewReader(raw))
	if err != nil {
		require.Positive(t, report.Errors, err)
		require.True(t, errors.Is(err, inspect.ErrMalformed) || errors.Is(err, inspect.ErrLimit) || errors.Is(err, inspect.ErrNoDebugInfo), err)
		return
	}
	for _, k := range f.Kernels() {
		_, _ = f.PrologueEnd(k.Name)
		_, _ = f.At(k.Address)
		at, _ := f.In(k.Name, k.Size/2)
		for _, frame := range f.Frames(at) {
			_, _ = f.Breakpoints(frame.File, frame.Line)
		}
	}
	if err := f.WriteHTML(io.Discard, inspect.ViewOptions{}); err != nil && !errors.Is(err, inspect.ErrLimit) {
		require.Positive(t, report.Errors, err)
	}
}

var fuzzSeeds = []string{
	linked, object, zebin, cubin, "nvidia/saxpy/lineinfo.cubin", "intel/samples/legacy-loops.elf", "intel/recursion/igc.elf",
	"intel/v17537_inline_header/igc.elf", "amdgpu/tally-gfx90a-O2-dw5/tally.o", "amdgpu/stops-gfx900-dw5/stops.hsaco",
}

func FuzzBinary(f *testing.F) {
	for _, name := range fuzzSeeds {
		f.Add(corpusBytes(f, name))
	}
	f.Add(packed(f, corpusBytes(f, linked), elfpack.Options{Compression: elfpack.Zlib}))
	f.Fuzz(func(t *testing.T, raw []byte) { exercise(t, raw) })
}

// FuzzContainer reaches the images' tables and DWARF through each way of holding them.
func FuzzContainer(f *testing.F) {
	for _, name := range fuzzSeeds {
		raw := corpusBytes(f, name)
		f.Add(append(fmt.Appendf(nil, "!<arch>\n%-48s%-10d`\n", "k.o/", len(raw)), raw...), "gfx90a:xnack-")
	}
	f.Fuzz(func(t *testing.T, raw []byte, arch string) {
		c, err := inspect.ReadContainer(bytes.NewReader(raw))
		if err != nil {
			require.ErrorIs(t, err, inspect.ErrLimit)
			return
		}
		_, err = inspect.VerifyImages(c.Select(arch), inspect.VerifyOptions{})
		require.True(t, err == nil || errors.Is(err, inspect.ErrLimit), err)
		for _, img := range c.Images {
			contents, err := img.Contents()
			require.True(t, err == nil || errors.Is(err, inspect.ErrMalformed) || errors.Is(err, inspect.ErrLimit), err)
			require.Subset(t, contents.Functions, contents.Kernels)
		}
	})
}

// FuzzDebugSection overwrites part of one debug section, so that the fuzzer
// spends its time past the ELF headers.
func FuzzDebugSection(f *testing.F) {
	var files [][]byte
	var sections [][]*elf.Section
	for i, name := range fuzzSeeds {
		files = append(files, corpusBytes(f, name))
		parsed, err := elf.NewFile(bytes.NewReader(files[i]))
		require.NoError(f, err)
		sections = append(sections, slices.DeleteFunc(parsed.Sections, func(s *elf.Section) bool {
			return !strings.Contains(s.Name, ".debug_") || s.FileSize == 0
		}))
		for n := range sections[i] {
			f.Add(uint8(i), uint8(n), uint16(20), []byte{0xff, 0x80})
		}
	}
	f.Fuzz(func(t *testing.T, file, section uint8, offset uint16, patch []byte) {
		i := int(file) % len(files)
		raw, s := slices.Clone(files[i]), sections[i][int(section)%len(sections[i])]
		copy(raw[s.Offset:][uint64(offset)%s.FileSize:s.FileSize], patch)
		exercise(t, raw)
	})
}

func FuzzListing(f *testing.F) {
	sass, err := os.ReadFile("../testdata/nvidia/saxpy/plain.sass")
	require.NoError(f, err)
	f.Add(string(sass[:600]))
	f.Add("Disassembly of section .text.saxpy:\n0 <saxpy>:\n  10: 55 \tpush\n\ts_nop // 000000000020: BF80\n/* [0030] */ mov")
	file := openCorpus(f, "nvidia/saxpy/lineinfo.cubin")
	f.Fuzz(func(t *testing.T, listing string) {
		var page bytes.Buffer
		if file.WriteHTML(&page, inspect.ViewOptions{Listing: listing}) == nil {
			require.Equal(t, 3, strings.Count(page.String(), "</script>"))
		}
	})
}

func packed(t testing.TB, raw []byte, options elfpack.Options) []byte {
	t.Helper()
	file, err := elfpack.Read(bytes.NewReader(raw), int64(len(raw)))
	require.NoError(t, err)
	require.NoError(t, file.Pack(options))
	var out bytes.Buffer
	_, err = file.WriteTo(&out)
	require.NoError(t, err)
	return out.Bytes()
}

// withSections returns an executable with one kernel and the given debug sections.
func withSections(t *testing.T, sections ...elfpack.Section) []byte {
	t.Helper()
	file, err := elfpack.New(target.AMDGPU, elf.ELFCLASS64, []elfpack.Kernel{{Name: "k", Code: make([]byte, 64)}})
	require.NoError(t, err)
	require.NoError(t, file.Attach(elfpack.Debug{Sections: sections}))
	require.NoError(t, file.Pack(elfpack.Options{Type: elf.ET_EXEC}))
	var out bytes.Buffer
	_, err = file.WriteTo(&out)
	require.NoError(t, err)
	return out.Bytes()
}

func withLength(parts ...[]byte) []byte {
	body := slices.Concat(parts...)
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(body))), body...)
}

// withEntries returns a file with a unit of version 4. Its root has abbreviation 1.
func withEntries(t *testing.T, abbreviations, entries []byte, others ...elfpack.Section) []byte {
	t.Helper()
	return withSections(t, append(others,
		elfpack.Section{Name: ".debug_abbrev", Data: slices.Concat([]byte{1, 0x11, 1, 0, 0}, abbreviations, []byte{0})},
		elfpack.Section{Name: ".debug_info", Data: withLength([]byte{4, 0, 0, 0, 0, 0, 8, 1}, entries, []byte{0})})...)
}

func TestSmallFilesThatStandForHugeOnes(t *testing.T) {
	zeros := make([]byte, 4)
	oneRange := append([]byte{1, 0, 0, 0, 0, 0, 0, 0, 2}, make([]byte, 7)...)
	for name, raw := range map[string][]byte{
		"nest deeper":      withEntries(t, []byte{2, 0x0b, 1, 0, 0}, bytes.Repeat([]byte{2}, 5000)),
		"attributes in an": withEntries(t, slices.Concat([]byte{2, 0x34, 0}, bytes.Repeat([]byte{0x3f, 0x19}, 300), zeros[:2]), []byte{2}),
		"shared names": withEntries(t, []byte{2, 0x34, 0, 0x03, 0x0e, 0, 0}, bytes.Repeat([]byte{2, 0, 0, 0, 0}, 1000),
			elfpack.Section{Name: ".debug_str", Data: append(bytes.Repeat([]byte{'x'}, 1<<16), 0)}),
		"and lists": withEntries(t, []byte{2, 0x2e, 0, 0x55, 0x17, 0, 0}, bytes.Repeat([]byte{2, 0, 0, 0, 0}, 1000),
			elfpack.Section{Name: ".debug_ranges", Data: append(bytes.Repeat(oneRange, 1000), make([]byte, 16)...)}),
		"debug sections expand": compressionBomb(t),
	} {
		_, err := inspect.Read(bytes.NewReader(raw))
		require.ErrorIs(t, err, inspect.ErrLimit, name)
		assert.ErrorContains(t, err, name)
		assert.Contains(t, checksOf(verified(t, raw)), "limit", name)
	}
}

func compressionBomb(t *testing.T) []byte {
	t.Helper()
	var stream bytes.Buffer
	require.NoError(t, zlib.NewWriter(&stream).Close())
	header := []byte{1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x20, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0}
	p := newPatient(t, withSections(t, elfpack.Section{Name: ".debug_str", Data: append(header, stream.Bytes()...)}))
	p.header(".debug_str")[9] |= byte(elf.SHF_COMPRESSED >> 8)
	return p.raw
}

// Called directly, debug/dwarf allocates by the first file's count and never
// leaves the second's last entry.
func TestInputThatDefeatsDebugDwarf(t *testing.T) {
	hugeCount := withLength([]byte{5, 0, 8, 0}, withLength([]byte{1, 1, 1, 0xfb, 14, 1, 1, 1, 8, 0xff, 0xff, 0xff, 0xff, 0x7f}))
	for _, raw := range [][]byte{
		withSections(t, elfpack.Section{Name: ".debug_line", Data: hugeCount}),
		withSections(t, elfpack.Section{Name: ".debug_abbrev", Data: []byte{1, 0x11, 1, 0, 0, 0}},
			elfpack.Section{Name: ".debug_info", Data: withLength([]byte{4, 0, 0, 0, 0, 0, 8, 1, 0x80})}),
	} {
		_, err := inspect.Read(bytes.NewReader(raw))
		assert.ErrorIs(t, err, inspect.ErrMalformed)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestEndlessInputIsRefusedByItsFirstBytes(t *testing.T) {
	_, err := inspect.Read(endless{})
	assert.ErrorIs(t, err, inspect.ErrMalformed)
}

func TestCompressedSectionsReadAlike(t *testing.T) {
	plain := corpusBytes(t, object)
	compressed := packed(t, plain, elfpack.Options{Compression: elfpack.Zlib, ProgramHeader: elfpack.ProgramHeaderNone})
	require.True(t, slices.ContainsFunc(newPatient(t, compressed).program.Image.Sections, func(s *image.Section) bool {
		return s.Flags&uint64(elf.SHF_COMPRESSED) != 0
	}))
	assert.Equal(t, verified(t, plain), verified(t, compressed))
}
