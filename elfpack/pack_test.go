package elfpack_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/elfpack/zstd"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

var (
	renameToKern = elfpack.Options{Kernel: "kern"}
	kernNames    = map[string]string{".text": ".text.kern", ".rela.text": ".rela.text.kern", ".rel.text": ".rel.text.kern"}
)

// assertSegmentsMatchSections checks for one right PT_LOAD per loaded section.
func assertSegmentsMatchSections(t *testing.T, data []byte) {
	t.Helper()
	f := parse(t, data)
	var want, got []elf.ProgHeader
	for _, s := range f.Sections {
		if s.Flags&elf.SHF_ALLOC == 0 || s.Size == 0 {
			continue
		}
		p := elf.ProgHeader{Type: elf.PT_LOAD, Flags: elf.PF_R, Off: s.Offset, Vaddr: s.Addr, Paddr: s.Addr, Memsz: s.Size}
		p.Filesz = uint64(len(contents(t, s)))
		if s.Flags&elf.SHF_WRITE != 0 {
			p.Flags |= elf.PF_W
		}
		if s.Flags&elf.SHF_EXECINSTR != 0 {
			p.Flags |= elf.PF_X
		}
		want = append(want, p)
	}
	for _, p := range segments(f) {
		assert.Zero(t, (p.Off-p.Vaddr)%p.Align)
		p.Align = 0
		got = append(got, p)
	}
	assert.ElementsMatch(t, want, got)
}

func TestRealFilesStayIntact(t *testing.T) {
	for _, name := range fixtures(t, "amdgpu/*/*.o", "amdgpu/*/*.hsaco", "intel/*/*.zebin", "intel/*/igc.elf", "nvidia/*/*.cubin", igcLegacy) {
		t.Run(name, func(t *testing.T) {
			before := fixture(t, name)
			o := elfpack.Options{}
			if parse(t, before).Section(".text") != nil {
				o = renameToKern
			}
			after := pack(t, before, o)
			assertIntact(t, before, after, kernNames)
			if strings.HasSuffix(name, ".hsaco") || strings.HasSuffix(name, ".cubin") {
				assertLoadedBytesKept(t, before, after)
				assert.Equal(t, before, pack(t, before, elfpack.Options{ProgramHeader: elfpack.ProgramHeaderNone}))
			}
		})
	}
}

// awkward shares one string table, has names that end in ".text", and has a
// group, a note and a section of unknown type.
const awkward = `
	.file 1 "awkward.c"
	.text
	.p2align 6
	.globl alpha, zeta
	.type alpha, %function
alpha:	.loc 1 3
	nop
zeta:	.loc 1 4
	nop
	.size alpha, .-alpha
	.p2align 2
	.long datum
"my.text": .long 0
	.section .init.text, "axG", %progbits, shared, comdat
shared:	.long zeta
	.section .rodata, "a"
	.p2align 12
datum:	.long 42
	.section .note.odd, "", %note
	.long 4, 0, 7
	.asciz "odd"
	.section .odd, "", %0x80001234
	.byte 1, 2, 3
	.bss
	.zero 100
`

func TestAllFourForms(t *testing.T) {
	for _, triple := range []string{"i386-linux", "x86_64-linux", "powerpc-linux", "powerpc64-linux", "mips-linux", "aarch64_be-linux"} {
		t.Run(triple, func(t *testing.T) {
			before := assemble(t, triple, awkward)
			assertIntact(t, before, pack(t, before, renameToKern), kernNames)

			data := pack(t, before, elfpack.Options{Type: elf.ET_EXEC, Base: 0x10000})
			assertSegmentsMatchSections(t, data)
			f := parse(t, data)
			assert.EqualValues(t, 0x10000, symbol(t, f, "alpha").Value)
			assert.Zero(t, symbol(t, f, "datum").Value%4096)
			assert.EqualValues(t, symbol(t, f, "zeta").Value, f.ByteOrder.Uint32(contents(t, f.Section(".init.text"))))
			assert.Equal(t, ".rodata", f.Sections[symbol(t, f, "datum").Section].Name)
			assert.Nil(t, f.SectionByType(elf.SHT_RELA))
			assert.Nil(t, f.SectionByType(elf.SHT_REL))

			group := contents(t, f.Section(".group"))
			require.Len(t, group, 8)
			assert.Equal(t, ".init.text", f.Sections[f.ByteOrder.Uint32(group[4:])].Name)
			assert.Contains(t, testtool.Run(t, "llvm-dwarfdump", "--debug-line", saved(t, data)),
				fmt.Sprintf("%08x      4 ", symbol(t, f, "zeta").Value))
		})
	}
}

// The right result for each way in which IGC's own packager goes wrong.
func TestWhereIGCGoesWrong(t *testing.T) {
	t.Run("header tables are aligned", func(t *testing.T) {
		for _, kind := range []elfpack.ProgramHeader{elfpack.ProgramHeaderCode, elfpack.ProgramHeaderFile} {
			for _, name := range []string{"a", "ab", "abc"} {
				data := pack(t, fixture(t, igcLegacy), elfpack.Options{Kernel: name, ProgramHeader: kind})
				assert.Zero(t, binary.LittleEndian.Uint64(data[32:])%8, "e_phoff")
				assert.Zero(t, binary.LittleEndian.Uint64(data[40:])%8, "e_shoff")
			}
		}
	})
	t.Run("ELF32 is renamed", func(t *testing.T) {
		f := parse(t, pack(t, assemble(t, "i386-linux", awkward), renameToKern))
		assert.Equal(t, ".rel.text.kern", f.Sections[3].Name)
		assert.Equal(t, ".text.kern", f.Sections[f.Sections[3].Info].Name)
	})
	t.Run("symbols and shared tails keep their names", func(t *testing.T) {
		f := parse(t, pack(t, assemble(t, "x86_64-linux", awkward), renameToKern))
		for _, name := range []string{"alpha", "zeta", "my.text"} {
			assert.Equal(t, ".text.kern", f.Sections[symbol(t, f, name).Section].Name)
		}
		assert.NotNil(t, f.Section(".init.text"))
		assert.NotNil(t, f.Section(".rela.init.text"))
	})
	t.Run("data after the string table stays aligned", func(t *testing.T) {
		before := fixture(t, amdLinked) // .strtab follows .shstrtab
		assertIntact(t, before, pack(t, before, renameToKern), kernNames)
		before = pack(t, assemble(t, "x86_64-linux", awkward), elfpack.Options{})
		f := parse(t, before)
		require.Less(t, f.Section(".strtab").Offset, f.Section(".symtab").Offset)
		assertIntact(t, before, pack(t, before, renameToKern), kernNames)
	})
	t.Run("no .text is an error", func(t *testing.T) {
		assert.EqualError(t, model(t, fixture(t, igcDebug)).Pack(renameToKern),
			`there is no section .text to rename, and no kernel "kern": the file has collatz`)
	})
	t.Run("the segment maps the code", func(t *testing.T) {
		assertSegmentsMatchSections(t, pack(t, fixture(t, igcLegacy), elfpack.Options{}))
		assertSegmentsMatchSections(t, pack(t, fixture(t, igcDebug), elfpack.Options{}))
	})
	t.Run("eu-elflint accepts either type", func(t *testing.T) {
		for _, o := range []elfpack.Options{{ProgramHeader: elfpack.ProgramHeaderNone}, toExec} {
			assert.Equal(t, "No errors\n", testtool.Run(t, "eu-elflint", saved(t, pack(t, fixture(t, igcDebug), o))))
			assert.Equal(t, "No errors\n", testtool.Run(t, "eu-elflint", saved(t, toyFile(t, target.X86_64, o, "a", "b"))))
		}
	})
}

func TestProgramHeadersCanBeChanged(t *testing.T) {
	exec := toyFile(t, target.Intel, toExec, "a", "b")
	whole := pack(t, exec, elfpack.Options{ProgramHeader: elfpack.ProgramHeaderFile})
	size := uint64(len(whole) - 56)
	assert.Equal(t, []elf.ProgHeader{{Type: elf.PT_LOAD, Filesz: size, Memsz: size, Align: 4}}, segments(parse(t, whole)))
	none := pack(t, whole, elfpack.Options{ProgramHeader: elfpack.ProgramHeaderNone})
	assert.Empty(t, parse(t, none).Progs)
	assert.Equal(t, none, pack(t, none, elfpack.Options{ProgramHeader: elfpack.ProgramHeaderKeep}))
	assert.Equal(t, exec, pack(t, none, elfpack.Options{}))
}

const counter = `
static const char *const names[] = {"a", "bc"};
int count = 3;
static int length(const char *s) { int n = 0; while (s[n]) n++; return n; }
int step(int i) { return count += length(names[i]); }
`

func TestRenamedObjectLinksAndRuns(t *testing.T) {
	needX86Linux(t)
	object := build(t, counter, "gcc", "-g", "-c", "-xc", "-")
	renamed := pack(t, object, renameToKern)
	assertIntact(t, object, renamed, kernNames)
	for _, linker := range []string{"ld.lld", "ld.bfd"} {
		run(t, linker, "int step(int); int main(void) { return step(1) - 5; }", renamed)
	}
	assert.Equal(t, "No errors\n", testtool.Run(t, "eu-elflint", saved(t, pack(t, object, toExec))))
}

func TestConversionAgreesWithALinker(t *testing.T) {
	for _, object := range [][]byte{fixture(t, amdObject), compileC(t, counter, "-g", "-fno-pic", "-fno-asynchronous-unwind-tables")} {
		data := pack(t, object, elfpack.Options{Type: elf.ET_EXEC, Base: 0x40000})
		ours, script := parse(t, data), "SECTIONS {\n"
		for _, s := range ours.Sections {
			if s.Flags&elf.SHF_ALLOC != 0 {
				script += fmt.Sprintf("%s %#x : { *(%[1]s) }\n", s.Name, s.Addr)
			}
		}
		linked := build(t, "", "ld.lld", "-O0", "-T", saved(t, []byte(script+"}")), saved(t, object))
		for _, s := range ours.Sections {
			if s.Flags&elf.SHF_ALLOC != 0 && s.Size != 0 || strings.HasPrefix(s.Name, ".debug_") {
				assert.Equal(t, contents(t, parse(t, linked).Section(s.Name)), contents(t, s), s.Name)
			}
		}
	}
}

func TestIGCsZeBinsLoadAtAnyAddress(t *testing.T) {
	const base = 0x8000_0001_0000
	for _, name := range fixtures(t, "intel/*/igc.elf") {
		t.Run(name, func(t *testing.T) {
			o := elfpack.Options{Type: elf.ET_EXEC, Base: base}
			want := rows(t, pack(t, fixture(t, name), o))
			require.True(t, strings.HasPrefix(want[0], "0x800000010000 "), want[0])
			for _, s := range parse(t, fixture(t, name)).Sections {
				if kernel, ok := strings.CutPrefix(s.Name, ".text."); ok {
					o.Base, o.KernelBases = 0, map[string]uint64{kernel: base}
				}
			}
			data := pack(t, fixture(t, strings.Replace(name, "igc.elf", "module.zebin", 1)), o)
			assertSegmentsMatchSections(t, data)
			if !strings.Contains(name, "structs_vectors") { // IGC left this ZeBin without DWARF
				assert.Equal(t, want, rows(t, data))
			}
		})
	}
}

func TestCubinLoadsAtAnAddress(t *testing.T) {
	data := pack(t, attach(t, fixture(t, plainCubin), toyDebug(8, "saxpy")), elfpack.Options{Base: 0x7f00_0000_0000})
	assert.Equal(t, toyRows("saxpy", 0x7f00_0000_0000), rows(t, data))
}

func TestPackRefusals(t *testing.T) {
	execAt := func(base uint64, bases map[string]uint64) elfpack.Options {
		return elfpack.Options{Type: elf.ET_EXEC, Base: base, KernelBases: bases}
	}
	x86 := func(source string) []byte { return assemble(t, "x86_64-linux", source) }
	for _, c := range []struct {
		want string
		data []byte
		o    elfpack.Options
	}{
		{`R_X86_64_GOTTPOFF (type 22) against "v"`, x86("movq v@gottpoff(%rip), %rax"), toExec},
		{`R_X86_64_PLT32 against "missing" at offset 0x1 (.rela.text): the symbol is undefined`, x86("call missing"), toExec},
		{`R_X86_64_32 against ".text" at offset 0x0 (.rela.text): 0x100000000 does not fit`, x86("a: .long a"), execAt(1<<32, nil)},
		{`only a linker or a loader`, x86(".comm c, 4\n.quad c"), toExec},
		{`already has a section .text.kern`, x86("nop\n.section .text.kern"), renameToKern},
		{`would not move`, fixture(t, igcLegacy), elfpack.Options{Type: elf.ET_REL}},
		{`would not move`, fixture(t, amdLinked), elfpack.Options{Type: elf.ET_REL}},
		{`it is linked`, fixture(t, amdLinked), toExec},
		{`cannot move section ".text" from 0x0 to 0x1000`, fixture(t, igcLegacy), execAt(0x1000, nil)},
		{`cannot move section ".text.k"`, toyFile(t, target.NVIDIA, toExec, "k"), execAt(0x1000, nil)},
		{`a base needs type exec`, fixture(t, plainZeBin), elfpack.Options{Base: 0x1000}},
		{`must be aligned to 256 bytes`, fixture(t, amdObject), execAt(0x1010, nil)},
		{`highest address`, fixture(t, plainZeBin), execAt(0xffff_ffff_ffff_ff00, nil)},
		{`highest address of ELFCLASS32`, assemble(t, "i386-linux", "nop"), execAt(1<<32, nil)},
		{`overlaps kernel "pair_sum"`, fixture(t, plainZeBin), execAt(0, map[string]uint64{"pair_sum": 0x1000, "shift_left": 0x1040})},
		{`cannot be moved apart`, fixture(t, amdObject), execAt(0, map[string]uint64{"blend": 0x1000, "calls": 0x8000})},
		{`no kernel "k": the file has pair_sum, shift_left`, fixture(t, plainZeBin), execAt(0, map[string]uint64{"k": 0})},
		{`R_AMDGPU_REL32_HI in ".rela.text" has no equal`, fixture(t, amdObject), elfpack.Options{Machine: elf.EM_X86_64}},
		{`R_386_32 in ".rel.text" has no equal`, assemble(t, "i386-linux", "a: .long a+4"), elfpack.Options{Machine: target.Intel.Machine()}},
		{`cannot compress`, fixture(t, debugZeBin), elfpack.Options{Compression: elfpack.Zlib}},
		{`cannot compress`, fixture(t, plainCubin), elfpack.Options{Compression: zstd.Compression}},
	} {
		assert.ErrorContains(t, model(t, c.data).Pack(c.o), c.want)
	}
}

func TestMachineChangeTranslatesRelocations(t *testing.T) {
	before := fixture(t, igcDebug)
	intel := pack(t, before, elfpack.Options{Machine: target.Intel.Machine()})
	assert.EqualValues(t, 2, elf.R_TYPE64(relocations(t, parse(t, intel), ".rela.debug_info")[0].Info))
	assertIntact(t, before, pack(t, intel, elfpack.Options{Machine: elf.EM_X86_64}), nil)
}

func TestAnIntelObjectHasRelocatedOffsetsOnlyForALinker(t *testing.T) {
	count := func(file []byte) int { return len(relocations(t, parse(t, file), ".rela.debug_info")) }
	intel := toyFile(t, target.Intel, elfpack.Options{}, "a", "b")
	linkable := pack(t, intel, elfpack.Options{Machine: elf.EM_X86_64})
	assert.Greater(t, count(linkable), count(intel))
	assert.Equal(t, count(intel), count(pack(t, linkable, elfpack.Options{Machine: target.Intel.Machine()})))
}

func TestExtendedSectionNumbering(t *testing.T) {
	const count = 0x10010
	var source strings.Builder
	source.WriteString(".text\n.quad last\n")
	for i := range count {
		fmt.Fprintf(&source, ".section .s%d,\"ax\"\nnop\n", i)
	}
	source.WriteString(".globl last\n.type last,@function\nlast: .zero 24\n.size last, 24\n")
	before := assemble(t, "x86_64-linux", source.String())
	assertIntact(t, before, pack(t, before, elfpack.Options{Kernel: "kern", ProgramHeader: elfpack.ProgramHeaderNone}), kernNames)

	f := model(t, before)
	require.NoError(t, f.Attach(toyDebug(8, "last")))
	require.NoError(t, f.Pack(toExec))
	report := testtool.Run(t, "llvm-readelf", "-hs", saved(t, written(t, f)))
	assert.Regexp(t, fmt.Sprintf(`%016x +24 FUNC +GLOBAL DEFAULT +%d last`, 8+count, 2+count), report)
	assert.Regexp(t, `program headers: +65535\b`, report)
}

func TestCompression(t *testing.T) {
	plain := pack(t, fixture(t, amdObject), elfpack.Options{})
	want := rows(t, pack(t, plain, toExec))
	for _, form := range []elfpack.Compression{elfpack.Zlib, zstd.Compression} {
		small := pack(t, plain, elfpack.Options{Compression: form})
		assert.Less(t, len(small), len(plain))
		info := parse(t, small).Section(".debug_info")
		assert.EqualValues(t, form.Type(), binary.LittleEndian.Uint32(small[info.Offset:]))
		assert.Equal(t, dump(t, plain), dump(t, small))
		assert.Equal(t, plain, pack(t, small, elfpack.Options{Compression: elfpack.Uncompressed}))

		linked := pack(t, fixture(t, amdLinked), elfpack.Options{Compression: form})
		assertLoadedBytesKept(t, fixture(t, amdLinked), linked)
		assert.Equal(t, rows(t, fixture(t, amdLinked)), rows(t, linked))
	}
	for _, form := range []string{"zlib", "zstd"} {
		path := saved(t, plain)
		testtool.Run(t, "llvm-objcopy", "--compress-debug-sections="+form, path)
		assert.Equal(t, want, rows(t, pack(t, readFile(t, path), toExec)), form)
	}
}

func TestGNUCompressionIsRead(t *testing.T) {
	plain := fixture(t, igcDebug)
	path := saved(t, pack(t, plain, elfpack.Options{ProgramHeader: elfpack.ProgramHeaderNone}))
	testtool.Run(t, "objcopy", "--compress-debug-sections=zlib-gnu", path)
	require.True(t, bytes.Contains(readFile(t, path), []byte(".zdebug_")))
	assert.Equal(t, rows(t, pack(t, plain, toExec)), rows(t, pack(t, readFile(t, path), toExec)))
}

// dump returns llvm-dwarfdump's text without the line that names the file.
func dump(t *testing.T, data []byte) string {
	t.Helper()
	_, text, _ := strings.Cut(testtool.Run(t, "llvm-dwarfdump", "--debug-info", "--debug-line", saved(t, data)), "\n")
	require.Contains(t, text, "DW_TAG_compile_unit")
	return text
}
