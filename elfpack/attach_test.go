package elfpack_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

func relocations(t *testing.T, f *elf.File, section string) []elf.Rela64 {
	t.Helper()
	data := contents(t, f.Section(section))
	list := make([]elf.Rela64, len(data)/24)
	_, err := binary.Decode(data, f.ByteOrder, list)
	require.NoError(t, err)
	return list
}

// assertLoadedBytesKept compares the segments of two ELF64 files, apart from
// the header fields that find the section table.
func assertLoadedBytesKept(t *testing.T, before, after []byte) {
	t.Helper()
	require.Equal(t, segments(parse(t, before)), segments(parse(t, after)))
	after = bytes.Clone(after)
	copy(after[40:48], before[40:])
	copy(after[60:62], before[60:])
	for _, p := range segments(parse(t, before)) {
		assert.True(t, bytes.Equal(before[p.Off:][:p.Filesz], after[p.Off:][:p.Filesz]), p)
	}
}

// assertSegmentsFollowTheirSections is assertLoadedBytesKept for a cubin, whose segments move in the file.
func assertSegmentsFollowTheirSections(t *testing.T, before, after []byte) {
	t.Helper()
	old, now := parse(t, before), parse(t, after)
	require.Len(t, now.Progs, len(old.Progs))
	for i, p := range segments(old) {
		moved := now.Progs[i].ProgHeader
		if p.Off == binary.LittleEndian.Uint64(before[32:]) {
			assert.Equal(t, binary.LittleEndian.Uint64(after[32:]), moved.Off, "it covers the program headers")
		} else {
			assert.Equal(t, before[p.Off:][:p.Filesz], after[moved.Off:][:moved.Filesz])
		}
		for j, s := range old.Sections {
			if s.Flags&elf.SHF_ALLOC != 0 && s.Offset >= p.Off && s.Offset <= p.Off+p.Filesz {
				assert.Equal(t, s.Offset-p.Off, now.Sections[j].Offset-moved.Off, s.Name)
				assert.Zero(t, now.Sections[j].Offset%s.Addralign, s.Name)
			}
		}
		moved.Off = p.Off
		assert.Equal(t, p, moved)
	}
}

func assertIndexesKept(t *testing.T, before, after []byte) {
	t.Helper()
	old, now := parse(t, before), parse(t, after)
	for i, s := range old.Sections {
		assert.Equal(t, strings.Replace(s.Name, ".rel.", ".rela.", 1), strings.Replace(now.Sections[i].Name, ".rel.", ".rela.", 1))
		if !strings.Contains(s.Name, "debug_") && !strings.Contains(s.Name, ".nv.shared") && s.Type != elf.SHT_STRTAB && s.Type != elf.SHT_SYMTAB {
			assert.Equal(t, contents(t, s), contents(t, now.Sections[i]), s.Name)
			assert.Equal(t, []uint32{s.Link, s.Info}, []uint32{now.Sections[i].Link, now.Sections[i].Info}, s.Name)
		}
	}
	if want, err := old.Symbols(); err == nil {
		for i, s := range want {
			if elf.ST_TYPE(s.Info) == elf.STT_FILE {
				want[i].Name = ""
			}
		}
		assert.Equal(t, want, symbols(t, now)[:len(want)])
	}
}

var twoHighAddresses = elfpack.Options{
	Type: elf.ET_EXEC, KernelBases: map[string]uint64{"shift_left": 0x8000_fff0_0000, "pair_sum": 0x2_0000_0000},
}

func TestAttachToZeBin(t *testing.T) {
	for _, name := range []string{plainZeBin, debugZeBin} {
		t.Run(name, func(t *testing.T) {
			data := attach(t, fixture(t, name), toyDebug(8, "shift_left", "pair_sum"))
			assertIndexesKept(t, fixture(t, name), data)
			assert.Empty(t, parse(t, data).Progs)

			loaded := pack(t, data, twoHighAddresses)
			assert.Equal(t, slices.Concat(toyRows("shift_left", 0x8000_fff0_0000), toyRows("pair_sum", 0x2_0000_0000)), rows(t, loaded))
			assert.Equal(t, "shift_left\nshift_left.c:11:0\n\npair_sum\npair_sum.c:10:0\n\n",
				testtool.Run(t, "llvm-symbolizer", "-e", saved(t, loaded), "0x8000fff00014", "0x200000004"))
			if name == plainZeBin { // the other's .ze_info is newer than Debian's ocloc
				assert.Contains(t, testtool.Run(t, "ocloc", "validate", "-file", saved(t, data)), "Binary is VALID")
				testtool.Run(t, "ocloc", "validate", "-file", saved(t, pack(t, data, elfpack.Options{})))
			}
		})
	}
}

func TestAttachReplacesAllButTheFrames(t *testing.T) {
	before := parse(t, fixture(t, debugZeBin))
	debug := toyDebug(8, "pair_sum")
	after := parse(t, attach(t, fixture(t, debugZeBin), debug))
	assert.Zero(t, after.Section(".debug_loc").Size)
	for _, name := range []string{".debug_frame", ".rela.debug_frame"} {
		assert.Equal(t, contents(t, before.Section(name)), contents(t, after.Section(name)))
	}

	debug.Sections = append(debug.Sections, elfpack.Section{Name: ".debug_frame", Data: []byte{0, 0, 0, 0}})
	after = parse(t, attach(t, fixture(t, debugZeBin), debug))
	assert.Equal(t, []byte{0, 0, 0, 0}, contents(t, after.Section(".debug_frame")))
	assert.Zero(t, after.Section(".rela.debug_frame").Size)
}

func TestAttachToCodeObject(t *testing.T) {
	original := fixture(t, amdLinked)
	address := symbol(t, parse(t, original), "calls").Value
	for _, before := range [][]byte{original, stripped(t, original, "--strip-debug"), stripped(t, original, "--strip-all")} {
		data := attach(t, before, toyDebug(8, "calls"))
		assertLoadedBytesKept(t, before, data)
		assertIndexesKept(t, before, data)
		assert.Equal(t, toyRows("calls", address), rows(t, data))
		assert.Contains(t, testtool.Run(t, "llvm-symbolizer", "-e", saved(t, data), toyRows("calls", address)[1][:6]), "calls.c:11")

		f := parse(t, data)
		assert.Nil(t, f.SectionByType(elf.SHT_RELA), "the loader would apply it")
		assert.EqualValues(t, len(data), binary.LittleEndian.Uint64(data[40:])+64*uint64(len(f.Sections)), "the section table must end the file")
	}
}

func TestAttachToCubin(t *testing.T) {
	for _, name := range fixtures(t, "nvidia/saxpy/*.cubin") {
		before := fixture(t, name)
		data := attach(t, before, toyDebug(8, "saxpy"))
		assertSegmentsFollowTheirSections(t, before, data)
		if name == plainCubin {
			assertLoadedBytesKept(t, before, data)
		}
		assertIndexesKept(t, before, data)

		f := parse(t, data)
		assert.Len(t, symbols(t, f), len(symbols(t, parse(t, before))))
		list := slices.Concat(relocations(t, f, ".rela.debug_info"), relocations(t, f, ".rela.debug_line"))
		require.Len(t, list, 3, "only addresses are relocated")
		for _, r := range list {
			assert.EqualValues(t, 2, elf.R_TYPE64(r.Info))
			assert.Equal(t, symbol(t, f, "saxpy"), symbols(t, f)[elf.R_SYM64(r.Info)-1])
		}
	}
}

func TestAttachToObjectThatIsLinkedLater(t *testing.T) {
	object := attach(t, compileC(t, counter, "-faddrsig"), toyDebug(8, "step", "length", "count"))
	program := run(t, "ld.lld", "int step(int), k(void); int main(void) { return step(1) + k() - 12; }",
		toyFile(t, target.X86_64, elfpack.Options{}, "k"), object)
	var want []string
	for _, name := range []string{"k", "step", "length", "count"} {
		want = append(want, toyRows(name, symbol(t, parse(t, program), name).Value)...)
	}
	assert.Equal(t, want, rows(t, program))
	assert.Regexp(t, `Sym: count `, testtool.Run(t, "llvm-readobj", "--addrsig", saved(t, object)))
}

func TestBytesAfterAFileStayAtItsEnd(t *testing.T) {
	for name, kernel := range map[string]string{amdLinked: "calls", amdObject: "calls", plainCubin: "saxpy", plainZeBin: "pair_sum"} {
		want := append(attach(t, fixture(t, name), toyDebug(8, kernel)), "payload"...)
		assert.True(t, bytes.Equal(want, attach(t, append(fixture(t, name), "payload"...), toyDebug(8, kernel))), name)
	}
}

func TestAttachRefusals(t *testing.T) {
	for want, spoil := range map[string]func(*elfpack.Debug){
		`no kernel "k": the file has saxpy`: func(d *elfpack.Debug) { d.Symbols[0] = "k" },
		`not the name of a debug section`:   func(d *elfpack.Debug) { d.Sections[0].Name = ".text" },
		`given twice`:                       func(d *elfpack.Debug) { d.Sections[0].Name = ".debug_info" },
		`no field of 4 bytes`:               func(d *elfpack.Debug) { d.Sections[1].Relocations[0].Offset = 1 << 31 },
		`no field of 3 bytes`:               func(d *elfpack.Debug) { d.Sections[1].Relocations[0].Size = 3 },
		`unknown kind or index`:             func(d *elfpack.Debug) { d.Sections[1].Relocations[0].Index = 3 },
		`cannot hold 0x100000000`:           func(d *elfpack.Debug) { d.Sections[1].Relocations[0].Addend = 1 << 32 },
	} {
		debug := toyDebug(8, "saxpy")
		spoil(&debug)
		assert.ErrorContains(t, model(t, fixture(t, plainCubin)).Attach(debug), want)
	}
}

func TestAttachFromMatchesTheLinker(t *testing.T) {
	for _, name := range fixtures(t, "amdgpu/calls-*-O2-*/calls.o") {
		linked := fixture(t, strings.TrimSuffix(name, ".o")+".hsaco")
		bare := stripped(t, linked, "--strip-all")
		for _, debug := range [][]byte{fixture(t, name), linked} {
			assert.Equal(t, rows(t, linked), rows(t, attachFrom(t, bare, debug)), name)
		}
	}
}

func TestAttachFromIGCsFiles(t *testing.T) {
	own := attachFrom(t, fixture(t, plainZeBin), fixture(t, "intel/two_kernels/pair_sum/igc.elf"))
	want := pack(t, fixture(t, "intel/two_kernels/pair_sum/igc.elf"), elfpack.Options{Type: elf.ET_EXEC, Base: 0x2_0000_0000})
	assert.Equal(t, rows(t, want), rows(t, pack(t, own, twoHighAddresses)))

	again := attachFrom(t, fixture(t, debugZeBin), fixture(t, debugZeBin))
	for _, name := range []string{".debug_info", ".debug_line", ".debug_frame"} {
		loaded := func(data []byte) []byte { return contents(t, parse(t, pack(t, data, twoHighAddresses)).Section(name)) }
		assert.Equal(t, loaded(fixture(t, debugZeBin)), loaded(again), name)
	}
}

func TestAttachFromANewFileOfEitherType(t *testing.T) {
	for name, kernels := range map[string][]string{
		plainZeBin: {"pair_sum", "shift_left"}, plainCubin: {"saxpy"}, amdLinked: {"calls", "blend"}, amdObject: {"calls", "blend"},
	} {
		binary := fixture(t, name)
		on, err := model(t, binary).Target()
		require.NoError(t, err)
		want := attach(t, binary, toyDebug(8, kernels...))
		for _, o := range []elfpack.Options{{}, toExec, {Type: elf.ET_EXEC, Base: 0x7000_0000_1000}} {
			if on.Machine() == elf.EM_AMDGPU {
				o.Compression = elfpack.Zlib
			}
			assert.True(t, bytes.Equal(want, attachFrom(t, binary, toyFile(t, on, o, kernels...))), "%s %v", name, o)
		}
	}
}

func TestAttachFromRefusals(t *testing.T) {
	processor := func(on target.Target, name string) target.Target {
		on, err := on.WithProcessor(name)
		require.NoError(t, err)
		return on
	}
	unmarked := bytes.Replace(toyFile(t, target.AMDGPU, toExec, "calls", "blend"), []byte(".dwarfgen.apart"), []byte(".someone.else's"), 1)
	edited := bytes.Replace(toyFile(t, target.AMDGPU, toExec, "calls"), []byte("calls.c"), []byte("other.c"), 1)
	for _, c := range []struct {
		want, binary string
		debug        []byte
	}{
		{`do not lie as far apart`, amdLinked, unmarked},
		{`no kernel "k": the file has pair_sum, shift_left`, plainZeBin, toyFile(t, target.Intel, toExec, "k")},
		{`is for amdgpu, and the binary for nvidia`, plainCubin, toyFile(t, target.AMDGPU, toExec, "saxpy")},
		{`is for x86-64, and the binary for intel`, plainZeBin, toyFile(t, target.X86_64, toExec, "pair_sum")},
		{`is for pvc, and the binary for dg2`, plainZeBin, toyFile(t, processor(target.Intel, "pvc"), toExec, "pair_sum")},
		{`not the same code`, plainCubin, fixture(t, "nvidia/saxpy/full.cubin")},
		{`no debug information`, plainCubin, fixture(t, plainCubin)},
		{`--type rel`, "intel/loops/module.zebin", fixture(t, igcLegacy)},
		{`--type rel`, amdLinked, pack(t, fixture(t, amdObject), toExec)},
		{`--type rel`, amdLinked, edited},
	} {
		assert.ErrorContains(t, model(t, fixture(t, c.binary)).AttachFrom(model(t, c.debug)), c.want)
	}
}
