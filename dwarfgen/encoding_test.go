package dwarfgen_test

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

// typeNames returns the name of the type of each entry that has the tag.
func typeNames(t *testing.T, image []byte, tag dwarf.Tag) []string {
	root := readTree(t, openDWARF(t, image))
	byOffset := map[any]string{}
	for _, typ := range root.all(dwarf.TagBaseType) {
		byOffset[typ.Offset] = typ.name()
	}
	var found []string
	for _, e := range root.all(tag) {
		found = append(found, byOffset[e.Val(dwarf.AttrType)])
	}
	return found
}

// Each member has other attributes or forms, so the later ones get abbreviation codes of two bytes.
func TestForwardReferencesMoveWithAWiderAbbreviationCode(t *testing.T) {
	f := newFixture(target.X86_64)
	later := f.m.Forward()
	var members []dwarfgen.Member
	for _, name := range []string{"", "short", "not_written_in_place"} {
		for _, pos := range []dwarfgen.Pos{{}, f.src.Pos(0, 0), f.src.Pos(1, 0)} {
			for _, offset := range []int{0, 1 << 8, 1 << 16} {
				for i := range 8 {
					members = append(members, dwarfgen.Member{
						Name: name, Type: later, Pos: pos, Offset: offset, Bits: i & 1, Access: dwarfgen.Access(i & 2), Artificial: i&4 != 0,
					})
				}
			}
		}
	}
	f.m.Struct(dwarfgen.Composite{Name: "s", Size: 1 << 17, Members: members})
	f.m.Define(later, f.m.Signed("later", 4))

	got := typeNames(t, writeELF(t, f.m), dwarf.TagMember)
	require.Len(t, got, len(members))
	for i, name := range got {
		require.Equal(t, "later", name, "member %d", i)
	}
}

func TestReferencesReachPast64KiB(t *testing.T) {
	f := newFixture(target.X86_64)
	var want []string
	for i := range 10000 {
		want = append(want, fmt.Sprint("t", i))
		f.k.Var("v", f.m.Signed(want[i], 4))
	}
	image := writeELF(t, f.m)
	types := readTree(t, openDWARF(t, image)).all(dwarf.TagBaseType)
	require.Greater(t, types[len(types)-1].Offset, dwarf.Offset(1<<16))
	assert.Equal(t, want, typeNames(t, image, dwarf.TagVariable))
}

// Only a module with many live ranges caches the expressions of registers. A VGPR
// has another DWARF number in a wave of another size.
func TestALargeModuleLocatesARegisterByItsKernelsLanes(t *testing.T) {
	lastLocation := func(earlierRanges int) []listed {
		m := dwarfgen.New(target.AMDGPU, dwarfgen.Version(4))
		addKernel := func(name string, lanes, ranges int) {
			k := m.Kernel(name, dwarfgen.Pos{}, make([]byte, codeSize))
			k.SetLanes(lanes)
			for range ranges {
				k.Var("v", m.Signed("int", 4)).Live(0, 16, dwarfgen.PerLane(target.VGPR(10)))
			}
		}
		addKernel("narrow", 32, earlierRanges)
		addKernel("wide", 64, 1)
		image := writeELF(t, m)
		variables := readTree(t, openDWARF(t, image)).all(dwarf.TagVariable)
		const baseEntrySize = 16
		offset := variables[len(variables)-1].Val(dwarf.AttrLocation).(int64)
		return readList(sectionData(t, image, ".debug_loc"), offset+baseEntrySize)
	}
	want := lastLocation(1)
	require.Len(t, want, 1)
	assert.Equal(t, want, lastLocation(1<<15))
}

func TestAttachingToELF32WritesFourByteAddresses(t *testing.T) {
	source := testtool.WriteTemp(t, "k.s", []byte(".skip 0x40\n.globl k\n.type k,@function\nk: .skip 0x100\n.size k,.-k\n"))
	object, linked := filepath.Join(t.TempDir(), "k.o"), filepath.Join(t.TempDir(), "k")
	testtool.Run(t, "llvm-mc", "-triple=x86_64-linux-gnux32", "-filetype=obj", source, "-o", object)
	testtool.Run(t, "ld.lld", "-e", "k", object, "-o", linked)
	for _, path := range []string{object, linked} {
		for _, version := range []int{4, 5} {
			binary, err := os.ReadFile(path)
			require.NoError(t, err)
			f := newFixture(target.X86_64, dwarfgen.Version(version))
			f.k.At(0x10, f.src.Pos(2, 1))
			f.k.Var("v", f.i32).Live(0x10, 0x20, dwarfgen.Uniform(target.RAX))
			var out bytes.Buffer
			require.NoError(t, f.m.Attach(&out, bytes.NewReader(binary)))

			file := openELF(t, out.Bytes())
			require.Equal(t, elf.ELFCLASS32, file.Class)
			symbols, err := file.Symbols()
			require.NoError(t, err)
			start := symbols[len(symbols)-1].Value
			attached := testtool.WriteTemp(t, "k.elf", out.Bytes())
			assert.Contains(t, testtool.Run(t, "llvm-dwarfdump", "--verify", attached), "No errors.")
			dump := testtool.Run(t, "llvm-dwarfdump", attached)
			assert.Contains(t, dump, "addr_size = 0x04")
			assert.Contains(t, dump, fmt.Sprintf("[0x%08x, 0x%08x): DW_OP_reg0", start+0x10, start+0x20))
		}
	}
}
