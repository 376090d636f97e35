package dwarfgen_test

import (
	"crypto/md5"
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

// addSample adds a kernel with a block, nested and scheduled inlined calls, a
// subroutine and padding. It returns the rows to expect, from address 0.
func addSample(m *dwarfgen.Module, name string) []testtool.Row {
	src, lib := m.File(name+".cl", ""), m.File("/usr/include/lib.h", "")
	k := m.Kernel(name, src.Pos(10, 1), make([]byte, codeSize))
	k.SetSize(0xc0)
	body := k.Block(src.Pos(11, 1))
	outer := body.Inline(m.Function("blend_weights", lib.Pos(20, 1)), src.Pos(12, 9))
	inner := outer.Inline(m.Function("ease", lib.Pos(30, 1)), lib.Pos(21, 5))
	helper := k.Subroutine(name+"_helper", src.Pos(2, 1))

	helper.At(0xa0, src.Pos(2, 1))
	helper.At(0xb0, src.Pos(3, 3))
	body.At(0x10, src.Pos(11, 3))
	inner.At(0x20, lib.Pos(31, 7))
	body.At(0x30, src.Pos(13, 3), dwarfgen.Discriminator(2))
	outer.At(0x40, lib.Pos(22, 3))
	inner.At(0x50, lib.Pos(31, 9))
	k.At(0x60, dwarfgen.Pos{})
	k.At(0x90, src.Pos(14, 1), dwarfgen.EpilogueBegin)

	own, header := "/src/"+name+".cl", "/usr/include/lib.h"
	return []testtool.Row{
		{Address: 0x00, File: own, Line: 10, IsStmt: true},
		{Address: 0x10, File: own, Line: 11, Column: 3, IsStmt: true, PrologueEnd: true},
		{Address: 0x20, File: header, Line: 31, Column: 7, IsStmt: true, PrologueEnd: true},
		{Address: 0x30, File: own, Line: 13, Column: 3, IsStmt: true, Discriminator: 2},
		{Address: 0x40, File: header, Line: 22, Column: 3, IsStmt: true, PrologueEnd: true},
		{Address: 0x50, File: header, Line: 31, Column: 9},
		{Address: 0x60},
		{Address: 0x90, File: own, Line: 14, Column: 1, IsStmt: true, EpilogueBegin: true},
		{Address: 0xa0, File: own, Line: 2, Column: 1, IsStmt: true},
		{Address: 0xb0, File: own, Line: 3, Column: 3, IsStmt: true, PrologueEnd: true},
		{Address: 0xc0, File: own, Line: 3, Column: 3, IsStmt: true, EndSequence: true},
	}
}

func symbols(t *testing.T, file *elf.File) map[string]elf.Symbol {
	list, err := file.Symbols()
	require.NoError(t, err)
	byName := map[string]elf.Symbol{}
	for _, s := range list {
		byName[s.Name] = s
	}
	return byName
}

// withoutFileOfLineZero hides which file a row with no source has: any will do.
func withoutFileOfLineZero(rows []testtool.Row) []testtool.Row {
	for i := range rows {
		if rows[i].Line == 0 {
			rows[i].File = ""
		}
	}
	return rows
}

func TestStockToolsReadEveryTargetVersionAndType(t *testing.T) {
	for _, tgt := range target.All() {
		for _, version := range []int{4, 5} {
			for _, typ := range []elf.Type{elf.ET_EXEC, elf.ET_REL} {
				for _, size := range []int{8, 4} {
					t.Run(fmt.Sprintf("%v/%d/%v/%d", tgt, version, typ, 8*size), func(t *testing.T) {
						t.Parallel()
						m := dwarfgen.New(tgt, dwarfgen.Version(version), dwarfgen.AddressSize(size), dwarfgen.Directory("/src"))
						checkReaders(t, m, typ)
					})
				}
			}
		}
	}
}

func checkReaders(t *testing.T, m *dwarfgen.Module, typ elf.Type) {
	rows := map[string][]testtool.Row{"first": addSample(m, "first"), "second": addSample(m, "second")}
	options := elfpack.Options{Type: typ}
	if typ == elf.ET_EXEC {
		options.Base = 0x10000
	}
	file := saveVerified(t, m, options)
	for _, warning := range m.Warnings() {
		assert.ErrorContains(t, warning, "with DWARF 5, cuda-gdb shows no callers")
	}
	image, err := os.ReadFile(file)
	require.NoError(t, err)
	byName := symbols(t, openELF(t, image))

	var want, wantReadelf []testtool.Row
	for _, name := range []string{"first", "second"} {
		kernel, helper := byName[name], byName[name+"_helper"]
		assert.Equal(t, [3]uint64{0xc0, 0xa0, 0x20}, [3]uint64{kernel.Size, helper.Value - kernel.Value, helper.Size})
		assert.Equal(t, elf.STT_FUNC, elf.ST_TYPE(kernel.Info))
		for _, r := range rows[name] {
			r.Address += kernel.Value
			want = append(want, r)
			if !r.EndSequence {
				wantReadelf = append(wantReadelf, testtool.Row{Address: r.Address, File: path.Base(r.File), Line: r.Line, IsStmt: r.IsStmt})
			}
		}
	}
	assert.Equal(t, want, withoutFileOfLineZero(testtool.LLVMRows(t, file, "/src")))
	assert.Equal(t, withoutFileOfLineZero(wantReadelf), withoutFileOfLineZero(testtool.ReadelfRows(t, file)))
	// Go applies relocations only for machines that it runs on.
	if typ == elf.ET_EXEC || m.Target() == target.X86_64 && openELF(t, image).Class == elf.ELFCLASS64 {
		assert.Equal(t, want, withoutFileOfLineZero(testtool.GoRows(t, openDWARF(t, image))))
	}
	// Where kernels share address 0, an address names the first.
	name := "second"
	if byName["first"].Value == byName["second"].Value {
		name = "first"
	}
	chain := testtool.Run(t, "llvm-symbolizer", "--functions=short", "--obj", file, fmt.Sprintf("%#x", byName[name].Value+0x50))
	assert.Equal(t, fmt.Sprintf("ease /usr/include/lib.h:31:9 blend_weights /usr/include/lib.h:21:5 %s /src/%[1]s.cl:12:9", name),
		strings.Join(strings.Fields(chain), " "))
}

func TestScopeRangesFollowFromTheRows(t *testing.T) {
	for _, version := range []int{4, 5} {
		m := dwarfgen.New(target.X86_64, dwarfgen.Version(version))
		addSample(m, "k")
		data := openDWARF(t, writeELF(t, m, elfpack.Options{Base: 0x1000}))
		root := readTree(t, data)
		calls, functions := root.all(dwarf.TagInlinedSubroutine), root.all(dwarf.TagSubprogram)
		require.Equal(t, []string{"blend_weights", "ease", "k", "k_helper"}, names(functions))
		for e, want := range map[*entry][][2]uint64{
			root.children[0]:                    {{0x1000, 0x10c0}},
			functions[2]:                        {{0x1000, 0x10a0}},
			functions[3]:                        {{0x10a0, 0x10c0}},
			root.all(dwarf.TagLexDwarfBlock)[0]: {{0x1010, 0x1060}},
			calls[0]:                            {{0x1020, 0x1030}, {0x1040, 0x1060}},
			calls[1]:                            {{0x1020, 0x1030}, {0x1050, 0x1060}},
		} {
			got, err := data.Ranges(e.Entry)
			require.NoError(t, err)
			assert.Equal(t, want, got, e.Tag)
		}
		assert.Equal(t, functions[1].Offset, calls[1].Val(dwarf.AttrAbstractOrigin))
		assert.Equal(t, "dwarfgen", root.children[0].Val(dwarf.AttrProducer))
	}
}

func TestTwoObjectsLinkAndGDBFindsTheLinesOfBoth(t *testing.T) {
	for _, versions := range [][2]int{{4, 4}, {5, 5}, {4, 5}} {
		linked := filepath.Join(t.TempDir(), "linked")
		args := []string{"-e", "first", "-o", linked}
		for i, name := range []string{"first", "second"} {
			m := dwarfgen.New(target.X86_64, dwarfgen.Version(versions[i]), dwarfgen.Directory("/src"))
			addSample(m, name)
			k := m.Kernel(name+"_other", m.File(name+".cl", "").Pos(40, 1), make([]byte, 0x20))
			k.Var("long_variable_name", m.Signed("int", 4)).Live(4, 8, dwarfgen.Uniform(target.RDI))
			args = append(args, saveVerified(t, m, elfpack.Options{Type: elf.ET_REL}))
		}
		testtool.Run(t, "ld.lld", args...)
		assert.Contains(t, testtool.Run(t, "llvm-dwarfdump", "--verify", linked), "No errors.")
		for _, name := range []string{"first", "second"} {
			out := gdb(t, linked, "info line "+name+".cl:13", "info line "+name+".cl:3", "break "+name, "info scope "+name+"_other", "info symbol "+name+"_other")
			assert.Regexp(t, `Line 13 of "`+name+`.cl" starts at address 0x\w+ <`+name+`\+48> and ends at`, out)
			assert.Regexp(t, `Line 3 of "`+name+`.cl" starts at address 0x\w+ <`+name+`_helper\+16>`, out)
			assert.Contains(t, out, "file "+name+".cl, line 11.")
			assert.Regexp(t, `(?s)long_variable_name is multi-location:.*Range 0x\w+4-0x\w+8: a variable in \$rdi`, out)
		}
	}
}

func TestVersionFiveEmbedsSourceAndChecksums(t *testing.T) {
	const text = "kernel void k() { /* größer */ }\n"
	build := func(version int) *dwarfgen.Module {
		m := dwarfgen.New(target.AMDGPU, dwarfgen.Version(version))
		m.File("lib.h", "").SetMD5([16]byte{15: 7})
		m.Kernel("k", m.File("k.cl", text).Pos(1, 1), make([]byte, 8))
		return m
	}
	m := build(5)
	dump := testtool.Run(t, "llvm-dwarfdump", "--debug-line", saveVerified(t, m))
	assert.Contains(t, dump, fmt.Sprintf("md5_checksum: %x", md5.Sum([]byte(text))))
	assert.Contains(t, dump, "md5_checksum: 00000000000000000000000000000007")
	assert.Contains(t, dump, `source: "kernel void k() { /* gr\303\266\303\237er */ }\n"`)
	assert.Empty(t, m.Warnings())

	m.File("bare.h", "")
	assert.NotContains(t, testtool.Run(t, "llvm-dwarfdump", "--debug-line", saveVerified(t, m)), "md5_checksum")
	assert.ErrorContains(t, m.Warnings()[0], `"bare.h" has none`)

	m = build(4)
	saveVerified(t, m)
	assert.ErrorContains(t, m.Warnings()[0], "DWARF 4 has no room for source text")
}

func TestAddressRangesLeadToEachKernelsUnit(t *testing.T) {
	for _, tgt := range []target.Target{target.Intel, target.AMDGPU} {
		m := dwarfgen.New(tgt)
		addSample(m, "first")
		addSample(m, "second")
		dump := testtool.Run(t, "llvm-dwarfdump", "--debug-aranges", saveVerified(t, m, elfpack.Options{Base: 0x4000}))
		assert.Contains(t, dump, "[0x0000000000004000, 0x00000000000040c0)")
		assert.Contains(t, dump, "[0x0000000000004100, 0x00000000000041c0)")
	}
}

func TestLinesOnlyKeepsRowsAndInlineChains(t *testing.T) {
	m := dwarfgen.New(target.AMDGPU, dwarfgen.LinesOnly(), dwarfgen.Directory("/src"))
	want := addSample(m, "k")
	m.Global("g", m.Signed("int", 4)).Always(dwarfgen.Constant(1))
	file := saveVerified(t, m)
	assert.Equal(t, want, withoutFileOfLineZero(testtool.LLVMRows(t, file, "/src")))
	assert.Equal(t, 3, strings.Count(testtool.Run(t, "llvm-symbolizer", "--obj", file, "0x50"), ":")/2)
	root := readTree(t, openDWARF(t, writeELF(t, m)))
	for _, tag := range []dwarf.Tag{dwarf.TagVariable, dwarf.TagBaseType, dwarf.TagLexDwarfBlock} {
		assert.Empty(t, root.all(tag), tag)
	}
	assert.Nil(t, sectionData(t, writeELF(t, m), ".debug_frame"))
}

// More than 127 kinds of entry need abbreviation codes of two bytes.
func TestManyAbbreviations(t *testing.T) {
	f := newFixture(target.X86_64)
	var want []string
	for i := range 300 {
		want = append(want, fmt.Sprint("a_long_name_", i))
		f.k.Var(want[i], f.i32).Live(0, 8, dwarfgen.Uniform(target.RAX)).AddAttribute(dwarfgen.NumberAttribute(0x3000+dwarf.Attr(i), int64(i)))
	}
	saveVerified(t, f.m, elfpack.Options{Type: elf.ET_REL})
	variables := readTree(t, openDWARF(t, writeELF(t, f.m, elfpack.Options{Type: elf.ET_REL}))).all(dwarf.TagVariable)
	assert.Equal(t, want, names(variables))
	assert.Equal(t, int64(299), variables[299].Val(0x3000+299))
}
