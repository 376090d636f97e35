package inspect_test

import (
	"bytes"
	"crypto/md5"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

// pageContent is the part of a page's data that the tests look at.
type pageContent struct {
	Kernels []struct {
		Rows []struct {
			From uint64
			Text string
		}
	}
	Sources   []struct{ Path, Text, Note string }
	Locations []struct{ Words, Caveat string }
}

func pageOf(t *testing.T, f *inspect.File, options inspect.ViewOptions) string {
	t.Helper()
	var page bytes.Buffer
	require.NoError(t, f.WriteHTML(&page, options))
	return page.String()
}

func drawn(t *testing.T, f *inspect.File, options inspect.ViewOptions) (content pageContent) {
	t.Helper()
	_, data, _ := strings.Cut(pageOf(t, f, options), `id="content">`)
	require.NoError(t, json.NewDecoder(strings.NewReader(data)).Decode(&content))
	return content
}

func (c pageContent) textAt(kernel int, offset uint64) (text string) {
	for _, r := range c.Kernels[kernel].Rows {
		if r.From == offset {
			text = r.Text
		}
	}
	return text
}

func TestListings(t *testing.T) {
	objdump := testtool.Run(t, "llvm-objdump", "-d", "../testdata/"+linked)
	assert.Equal(t, "s_endpgm", drawn(t, openCorpus(t, linked), inspect.ViewOptions{Listing: objdump}).textAt(1, 0x54))

	sass := string(corpusBytes(t, "nvidia/saxpy/plain.sass"))
	lineinfo := openCorpus(t, "nvidia/saxpy/lineinfo.cubin")
	assert.Equal(t, "S2R R4, SR_TID.X ;", drawn(t, lineinfo, inspect.ViewOptions{Listing: sass}).textAt(0, 0x50))

	host := emitted(t, sampleModule(target.X86_64, []string{"k"}))
	objdump = testtool.Run(t, "llvm-objdump", "-dz", testtool.WriteTemp(t, "k.elf", host))
	assert.Equal(t, "addb %al, (%rax)", drawn(t, loaded(t, host), inspect.ViewOptions{Listing: objdump}).textAt(0, 2))

	const iga = "L0:\r\n/* [0010]  */ (W)     mov (8|M0)   r3.0<1>:ud  r0.0<1;1,0>:ud\r\n"
	two := openCorpus(t, zebin)
	assert.Equal(t, "(W) mov (8|M0) r3.0<1>:ud r0.0<1;1,0>:ud", drawn(t, two, inspect.ViewOptions{Listing: "pair_sum:\n" + iga}).textAt(1, 0x10))

	for listing, want := range map[string]string{iga: "which kernel", "mov r1 r2\n": "no instruction", "pair_sum:\n/*9000*/ nop": "another file"} {
		assert.ErrorContains(t, two.WriteHTML(new(bytes.Buffer), inspect.ViewOptions{Listing: listing}), want)
	}
}

func TestNoPartOfAListingIsDroppedInSilence(t *testing.T) {
	f := openCorpus(t, linked)
	read := func(listing string) (content pageContent, warnings string) {
		warn := func(warning error) { warnings += warning.Error() + "\n" }
		content = drawn(t, f, inspect.ViewOptions{Listing: listing, SourceDirs: []string{"../testdata/amdgpu/src"}, Warn: warn})
		return content, warnings
	}
	objdump := testtool.Run(t, "llvm-objdump", "-d", "../testdata/"+linked)
	want, _ := read(objdump)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(objdump)
	require.NoError(t, err)
	for name, saved := range map[string]string{
		"as printed": objdump, "CR": strings.ReplaceAll(objdump, "\n", "\r"), "UTF-16": utf16, "twice": objdump + objdump,
		"coloured": strings.ReplaceAll(objdump, "s_endpgm", "\x1b[0;36ms_endpgm\x1b[0m"),
	} {
		got, warnings := read(saved)
		assert.Equal(t, want, got, name)
		assert.Empty(t, warnings, name)
	}
	for warning, listing := range map[string]string{
		"no instruction that can be read at calls+0x54": objdump[:strings.LastIndex(objdump, "s_endpgm")],
		"no instruction that can be read at calls+0x0":  objdump[:strings.Index(objdump, "<calls>")],
		"also has .text.other, which the file lacks":    objdump + "Disassembly of section .text.other:\n\ts_nop 0 // 000000000000: BF800000\n",
	} {
		_, warnings := read(listing)
		assert.Contains(t, warnings, warning)
	}
	misspelt := "pair_sum:\n/*0010*/ nop\npair_mus:\n/*0010*/ ret\n"
	assert.ErrorContains(t, openCorpus(t, zebin).WriteHTML(new(bytes.Buffer), inspect.ViewOptions{Listing: misspelt}), "two instructions at pair_sum+0x10")
}

func TestSourcesFromDisk(t *testing.T) {
	m := dwarfgen.New(target.AMDGPU, dwarfgen.Directory(`C:\no\such\build`))
	src := m.File(`lib\k.cl`, "")
	src.SetMD5(md5.Sum([]byte("as compiled")))
	m.Kernel("k", src.Pos(1, 1), make([]byte, 16))
	f := loaded(t, emitted(t, m))
	assert.Contains(t, drawn(t, f, inspect.ViewOptions{}).Sources[0].Note, "neither in the binary nor at that path; --source-dir")

	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "lib"), 0o755))
	for text, stale := range map[string]bool{"as compiled": false, "edited": true} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "lib", "k.cl"), []byte(text), 0o644))
		got := drawn(t, f, inspect.ViewOptions{SourceDirs: []string{dir}}).Sources[0]
		assert.Equal(t, `C:\no\such\build\lib\k.cl`, got.Path)
		assert.Equal(t, text, got.Text)
		assert.Equal(t, stale, strings.Contains(got.Note, "has changed"))
	}
}

func TestSourceThatIsTooShortHasANote(t *testing.T) {
	m := dwarfgen.New(target.AMDGPU, dwarfgen.Version(5))
	m.Kernel("fits", m.File("fits.cl", "1\r\n2\r3").Pos(3, 1), make([]byte, 16))
	m.Kernel("short", m.File("short.cl", "1\n2\n").Pos(3, 1), make([]byte, 16))
	sources := drawn(t, loaded(t, emitted(t, m)), inspect.ViewOptions{}).Sources
	assert.Empty(t, sources[0].Note)
	assert.Equal(t, "it ends at line 2 and the binary refers to line 3, so it is not the source of this build", sources[1].Note)
}

func TestListingOfAnotherBuildIsRefused(t *testing.T) {
	for _, c := range []struct{ tool, flags, file, other string }{
		{"llvm-objdump", "-d", "amdgpu/calls-gfx90a-O2-dw5/calls.o", "amdgpu/calls-gfx1100-O2-dw4/calls.o"},
		{"nvdisasm", "-hex", "nvidia/saxpy/full.cubin", "nvidia/saxpy/lineinfo.cubin"},
		{"nvdisasm", "-hex -plr", "nvidia/saxpy/lineinfo.cubin", "nvidia/saxpy/full.cubin"},
		{"cuobjdump", "-sass", "nvidia/saxpy/full.cubin", "nvidia/saxpy/lineinfo.cubin"},
	} {
		t.Run(c.tool, func(t *testing.T) {
			f := openCorpus(t, c.file)
			listingOf := func(file string) string {
				return testtool.Run(t, c.tool, append(strings.Fields(c.flags), "../testdata/"+file)...)
			}
			warn := func(warning error) { assert.NotContains(t, warning.Error(), "listing") }
			pageOf(t, f, inspect.ViewOptions{Listing: listingOf(c.file), Warn: warn})
			other := listingOf(c.other)
			assert.ErrorContains(t, f.WriteHTML(new(bytes.Buffer), inspect.ViewOptions{Listing: other}), "listing of another build")
		})
	}
}

func TestSPIRVListing(t *testing.T) {
	const path = "../testdata/intel/inline_header/module.spv"
	m := dwarfgen.New(target.X86_64)
	m.Kernel("k", m.File("k.cl", "").Pos(1, 1), corpusBytes(t, "intel/inline_header/module.spv"))
	f := loaded(t, emitted(t, m))
	listing := testtool.Run(t, "spirv-dis", "--offsets", path)
	assert.Equal(t, "OpCapability Addresses", drawn(t, f, inspect.ViewOptions{Listing: listing}).textAt(0, 0x14))
	assert.Contains(t, pageOf(t, f, inspect.ViewOptions{}), ">SPIR-V<")

	other := testtool.Run(t, "spirv-dis", "--offsets", "../testdata/intel/loops/module.spv")
	assert.ErrorContains(t, f.WriteHTML(new(bytes.Buffer), inspect.ViewOptions{Listing: other}), "another build")
}

func TestPageSaysWhatItHoldsAndDoubts(t *testing.T) {
	path := testtool.WriteTemp(t, "k.cl", []byte("// caf\xe9\n"))
	m := dwarfgen.New(target.AMDGPU)
	m.Kernel("k", m.File("k.cl", "").Pos(1, 1), make([]byte, 16))
	var said []string
	pageOf(t, loaded(t, emitted(t, m)), inspect.ViewOptions{
		SourceDirs: []string{"absent", filepath.Dir(path)},
		Warn:       func(warning error) { said = append(said, warning.Error()) },
		Copied:     func(path string) { said = append(said, path) },
	})
	require.Len(t, said, 3)
	assert.Contains(t, said[0], "source directory absent")
	assert.Contains(t, said[1], "not UTF-8")
	assert.Equal(t, path, said[2])
}

func TestPageDoesNotRepeatAScopeForEachVariable(t *testing.T) {
	size := func(variables int) int {
		m := dwarfgen.New(target.AMDGPU)
		src := m.File("k.cl", "")
		k := m.Kernel("k", src.Pos(1, 1), make([]byte, 8000))
		call := k.Inline(m.Function("f", src.Pos(2, 1)), src.Pos(3, 1))
		for i := range dwarfgen.Offset(1000) {
			k.At(8*i, src.Pos(3, 1))
			call.At(8*i+4, src.Pos(2, 1))
		}
		for i := range variables {
			call.Var(fmt.Sprint("v", i), m.Signed("int", 4)).Always(dwarfgen.Constant(1))
		}
		return len(pageOf(t, loaded(t, emitted(t, m)), inspect.ViewOptions{}))
	}
	assert.Less(t, size(101)-size(1), 100*200)
}

func TestStackSlotIsDoubtfulUntilThePrologueEnds(t *testing.T) {
	locations := fmt.Sprint(drawn(t, openCorpus(t, "amdgpu/calls-gfx90a-O0-dw5/calls.hsaco"), inspect.ViewOptions{}).Locations)
	assert.Contains(t, locations, "{private_lane memory at (frame base>>6)+4 the function has not set up its frame yet}")
	assert.Contains(t, locations, "{private_lane memory at (frame base>>6)+4 }")
}

func TestASpillIsCalledASpill(t *testing.T) {
	for to, register := range map[target.Target]target.Register{target.AMDGPU: target.VGPR(5), target.Intel: target.GRF(5), target.NVIDIA: target.R(5)} {
		m := dwarfgen.New(to)
		k := m.Kernel("k", m.File("k.cl", "").Pos(1, 1), make([]byte, 64))
		k.SetLanes(32)
		k.Var("x", m.Signed("int", 4)).Live(0, 16, dwarfgen.PerLane(register)).Live(16, 32, dwarfgen.PerLaneSpill(64))
		words := drawn(t, loaded(t, emitted(t, m)), inspect.ViewOptions{}).words()
		assert.NotContains(t, words[0], "spill", to)
		assert.Contains(t, words[len(words)-1], "spilled to ", to)
	}
	frameSlots := drawn(t, openCorpus(t, "amdgpu/calls-gfx90a-O0-dw5/calls.hsaco"), inspect.ViewOptions{}).words()
	assert.NotContains(t, fmt.Sprint(frameSlots), "spill")
}

func (c pageContent) words() (words []string) {
	for _, l := range c.Locations {
		words = append(words, l.Words)
	}
	return words
}
