package dwarfgen_test

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	. "github.com/dwarfgen/dwarfgen/dwarfgen" //nolint:revive,staticcheck // the tables read better unqualified
	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
	"github.com/dwarfgen/dwarfgen/visamap"
)

func TestGDBShowsNamesFloatsAndBreakpoints(t *testing.T) {
	m := New(target.X86_64, SourceLanguage(CPlusPlus))
	a, b, i32 := m.File("a.x", ""), m.File("b.x", ""), m.Signed("int", 4)
	k := m.Kernel("k_1", a.Pos(1, 0), make([]byte, 64))
	k.Describe(FunctionInfo{SourceName: "saxpy"})
	k.At(0, a.Pos(0, 0))
	k.At(16, a.Pos(3, 0))
	k.At(32, b.Pos(3, 0))
	m.Global("bf", m.Float("bfloat16", 2)).Always(ConstantBytes([]byte{0xc0, 0x3f}))
	m.Global("f8", m.Float("e4m3", 1)).Always(ConstantBytes([]byte{0x3c}))
	s := m.Struct(Composite{Name: "S", Size: 4, Members: []Member{{Name: "count", Type: i32, Static: true}}})
	m.Global("count", i32).Describe(VariableInfo{Owner: s}).Always(Constant(9))

	shown := gdb(t, saveVerified(t, m, elfpack.Options{Base: 0x1000}), "break saxpy", "break b.x:3", "print bf", "print/x f8", "ptype S")
	for _, want := range []string{"at 0x1010: file a.x, line 3", "at 0x1020: file b.x, line 3", "= 1.5\n", "= 0x3c\n"} {
		assert.Contains(t, shown, want)
	}
	assert.Equal(t, 1, strings.Count(shown, "static int count"), shown)
}

func TestASourceIsEmbeddedOnce(t *testing.T) {
	const line = "int shared_by_all;"
	for _, typ := range []elf.Type{elf.ET_EXEC, elf.ET_REL} {
		m := New(target.Intel, Version(5))
		m.File("bare.h", "")
		src := m.File("k.cl", line)
		for i := range 3 {
			m.Kernel(fmt.Sprint("k", i), src.Pos(1, 0), make([]byte, 16))
		}
		assert.Equal(t, 1, bytes.Count(writeELF(t, m, elfpack.Options{Type: typ}), []byte(line)))
		dump := testtool.Run(t, "llvm-dwarfdump", "--debug-line", saveVerified(t, m, elfpack.Options{Type: typ}))
		assert.Equal(t, 3, strings.Count(dump, line), "each table has it")
	}
}

func TestARegisterThatTheProcessorLacksIsRefused(t *testing.T) {
	for _, c := range []struct {
		vendor         target.Target
		register       string
		lacksIt, hasIt string
	}{
		{target.Intel, "r128", "tgllp", "dg2"},
		{target.Intel, "f2", "dg2", "pvc"},
		{target.AMDGPU, "a0", "gfx1100", "gfx908"},
		{target.AMDGPU, "s102", "gfx942", "gfx1030"},
		{target.AMDGPU, "v256", "gfx1200", "gfx1250"},
		{target.NVIDIA, "UR4", "sm_70", "sm_75"},
		{target.NVIDIA, "UR63", "sm_90", "sm_100"},
	} {
		r, err := c.vendor.ParseRegister(c.register)
		require.NoError(t, err)
		write := func(name string) error {
			m := New(processor(c.vendor, name))
			k := m.Kernel("k", Pos{}, make([]byte, 16))
			if name != "gfx908" && name != "gfx942" {
				k.SetLanes(32)
			}
			k.Var("v", m.Signed("int", 4)).Always(Uniform(r))
			return m.WriteELF(io.Discard)
		}
		assert.ErrorContains(t, write(c.lacksIt), c.lacksIt+" lacks it")
		assert.NoError(t, write(c.hasIt))
	}
}

func TestAttachingGoesByIntelsProductNumber(t *testing.T) {
	zebin, err := os.ReadFile("../testdata/intel/loops/module.zebin")
	require.NoError(t, err)
	const owner = "\x01\x00\x00\x00IntelGT\x00"
	product := zebin[bytes.Index(zebin, []byte(owner))+len(owner):]
	attach := func(on target.Target, number int) ([]byte, error) {
		product[0], product[1] = byte(number), byte(number>>8)
		m := New(on)
		k := m.Kernel("collatz", Pos{}, nil)
		k.SetLanes(16)
		k.Var("v", m.Signed("int", 4)).Always(PerLane(target.GRF(10)))
		var out bytes.Buffer
		err := m.Attach(&out, bytes.NewReader(zebin))
		return out.Bytes(), err
	}
	for _, number := range []int{1340, 1360, 1380} {
		out, err := attach(target.Intel, number)
		require.NoError(t, err)
		assert.Contains(t, spaced(sectionData(t, out, ".debug_loc")), "ed 34 25", "16 lanes in a register")
	}
	_, err = attach(target.Intel, 1999)
	assert.ErrorContains(t, err, "unknown Intel product 1999")
	_, err = attach(processor(target.Intel, "ptl"), 1999)
	assert.NoError(t, err)
}

// streamLocations places a vISA variable of the kernel, or of its one function, by a stream of IGC's.
func streamLocations(t *testing.T, file, function, variable string) []listed {
	data, err := os.ReadFile("../testdata/intel-gdb/" + file)
	require.NoError(t, err)
	stream, err := visamap.Decode(data)
	require.NoError(t, err)
	m := New(processor(target.Intel, "dg2"))
	src := m.File("k.cl", "")
	k := m.Kernel("k", src.Pos(1, 0), make([]byte, stream.Objects[1].Code().To))
	k.SetLanes(16)
	k.SetDebugStream(stream)
	routines := map[string]Routine{"k": k.Routine, stream.Objects[1].Name: k.Subroutine(stream.Objects[1].Name, src.Pos(1, 0))}
	for _, r := range routines {
		r.Begin(1, src.Pos(2, 0))
		r.End(500)
	}
	routines[function].Var("v", m.Float("float", 4)).Always(PerLaneVISA(variable))
	return locationOf(t, m)
}

func TestALeafsSpillCountsFromItsFramePointer(t *testing.T) {
	list := streamLocations(t, "leaf.dbg", "leaf", "V103")
	require.Len(t, list, 1)
	assert.Equal(t, "76 20 0c 8f 00 00 00 0a 60 00 fe 20 22 ed 32 24 22 06 9f", list[0].expression, "scratch + 32 + r127.3")
}

func TestACallerSavedVariableIsOptimisedOutAcrossTheCall(t *testing.T) {
	list := streamLocations(t, "callersave.dbg", "k", "V84")
	require.Len(t, list, 2)
	assert.EqualValues(t, 0x590, list[0].to, "after the store of r2")
	assert.EqualValues(t, 0x6b8, list[1].from, "after its load")
}

func TestOnlyAModuleWithSharedMemoryHasItsProducerExtended(t *testing.T) {
	for want, loc := range map[string]Location{
		"toy": Memory(target.Global, 64),
		"toy (address spaces as in clang based Intel(R) oneAPI)": Memory(target.Shared, 64),
	} {
		m := New(target.Intel, Producer("toy"))
		m.Kernel("k", Pos{}, make([]byte, 16)).Var("v", m.Signed("int", 4)).Always(loc)
		unit, err := openDWARF(t, writeELF(t, m)).Reader().Next()
		require.NoError(t, err)
		assert.Equal(t, want, unit.Val(dwarf.AttrProducer))
	}
}

// Intel's gdb read the first two as the slot at scratch + r127.3 + 32.
func TestNewerKindsOnIntelAreReadOrRefused(t *testing.T) {
	dg2, pointer := processor(target.Intel, "dg2"), target.GRF(127).Byte(12)
	expressionCase{dg2, 16, 4, 0, UniformSpill(32).From(pointer), "76 20 0c 8f 00 00 00 0a 60 00 fe 20 22"}.check(t)
	expressionCase{dg2, 16, 4, 0, PerLaneSpill(32).From(pointer), "76 20 0c 8f 00 00 00 0a 60 00 fe 20 22 ed 32 24 22 06 9f"}.check(t)
	for _, loc := range []Location{LaneMask(target.GRF(3)), Uniform(target.GRF(3).Lane(2)), SymbolIn(target.Shared, "k", 0)} {
		assert.Error(t, expressionCase{dg2, 16, 4, 0, loc, ""}.build().m.WriteELF(io.Discard))
	}
}
