package dwarfgen_test

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

// framePrograms returns the instructions of each FDE, without padding.
func framePrograms(t *testing.T, m *dwarfgen.Module) []string {
	var programs []string
	for b := sectionData(t, writeELF(t, m), ".debug_frame"); len(b) > 0; {
		size := 4 + binary.LittleEndian.Uint32(b)
		require.Zero(t, size%8)
		if binary.LittleEndian.Uint32(b[4:]) != 0xffffffff {
			programs = append(programs, spaced(b[24:size]))
		}
		b = b[size:]
	}
	return programs
}

func withCallee(t target.Target, lanes int, rules ...dwarfgen.Rule) *dwarfgen.Module {
	f := newFixture(t)
	f.k.SetLanes(lanes)
	callee := f.k.Subroutine("callee", f.src.Pos(9, 1))
	callee.At(0x80, f.src.Pos(9, 1))
	callee.Unwind(0x80, rules...)
	return f.m
}

func TestAMDFrameRulesHaveTheDocumentedBytesAndDecode(t *testing.T) {
	for name, want := range map[string]string{"gfx90a": "30 40 00 06", "gfx942": "0f 09 90 40 94 04 36 24 36 e9 02"} {
		m := withCallee(processor(target.AMDGPU, name), 64, dwarfgen.CFA(target.SGPR(32), 0), dwarfgen.ReturnAddressIn(target.SGPR(30)))
		programs := framePrograms(t, m)
		require.Len(t, programs, 2)
		assert.Equal(t, "0f 04 30 36 e9 02 07 10", programs[0])
		assert.True(t, strings.HasPrefix(programs[1], want+" 10 10 08 90 3e 93 04 90 3f 93 04"), programs[1])
		dump := testtool.Run(t, "llvm-dwarfdump", "--debug-frame", saveVerified(t, m))
		assert.Contains(t, dump, "DW_CFA_undefined: PC_REG")
		assert.Contains(t, dump, "DW_OP_regx SGPR30, DW_OP_piece 0x4, DW_OP_regx SGPR31")
		assert.NotContains(t, dump, "error")
	}
}

func TestIntelFrameAddressEqualsIGC2024(t *testing.T) {
	for name, processorName := range map[string]string{"v17537_noopt_calls": "dg2", "v17537_inline_header": "tgllp"} {
		m := withCallee(processor(target.Intel, processorName), 8, dwarfgen.CFA(target.GRF(127).Byte(12), 0), dwarfgen.ReturnAddressIn(target.GRF(127)))
		programs := framePrograms(t, m)
		assert.True(t, strings.HasPrefix(programs[0], "0f 01 30 07 00"), "a kernel has a CFA and no return address")
		// IGC 2024 keeps the return address in column 144; current IGC, like us, in 0.
		cfa, _, found := strings.Cut(programs[1], " 09 00 8f 01")
		require.True(t, found, programs[1])
		assert.Contains(t, spaced(sectionData(t, readCase(t, name, "igc.elf"), ".debug_frame")), "90 01 "+cfa+" 07")
	}
}

func TestX86FrameRulesDecode(t *testing.T) {
	f := newFixture(target.X86_64)
	f.k.SetCode(make([]byte, 0x20000))
	f.k.Unwind(0x11000, dwarfgen.CFA(target.RSP, 8), dwarfgen.Preserved(target.RBP))
	f.k.Unwind(1, dwarfgen.CFA(target.RSP, 16), dwarfgen.SavedAt(target.RBP, -16))
	f.k.Unwind(0x50, dwarfgen.SavedIn(target.RBX, target.R10), dwarfgen.SavedAt(target.R12, 8))
	f.k.Unwind(0x400, dwarfgen.CFA(target.RBP, -8), dwarfgen.Clobbered(target.RBX), dwarfgen.ReturnAddressIn(target.R11))
	dump := testtool.Run(t, "llvm-dwarfdump", "--debug-frame", saveVerified(t, f.m))
	for _, row := range []string{
		"0x0: CFA=RSP+8: RIP=[CFA-8]",
		"0x1: CFA=RSP+16: RBP=[CFA-16], RIP=[CFA-8]",
		"0x50: CFA=RSP+16: RBX=R10, RBP=[CFA-16], R12=[CFA+8], RIP=[CFA-8]",
		"0x400: CFA=RBP-8: RBX=undefined, RBP=[CFA-16], R12=[CFA+8], RIP=R11",
		"0x11000: CFA=RSP+8: RBX=undefined, RBP=same, R12=[CFA+8], RIP=R11",
	} {
		assert.Contains(t, dump, row)
	}
}

func TestKernelsEndABacktraceUnlessThatDisplacesTheVendorsFrames(t *testing.T) {
	assert.Len(t, framePrograms(t, newFixture(target.AMDGPU).m), 1)
	assert.Empty(t, framePrograms(t, newFixture(target.X86_64).m))
	assert.Empty(t, framePrograms(t, withCallee(target.Intel, 8)), "the callee's rules are not known")

	zebin := readCase(t, "recursion", "module.zebin")
	m := dwarfgen.New(target.Intel)
	k := m.Kernel("lattice", m.File("k.cl", "").Pos(1, 1), nil)
	attach := func() []byte {
		var out bytes.Buffer
		require.NoError(t, m.Attach(&out, bytes.NewReader(zebin)))
		return sectionData(t, out.Bytes(), ".debug_frame")
	}
	assert.Equal(t, sectionData(t, zebin, ".debug_frame"), attach())
	k.Unwind(0, dwarfgen.Outermost())
	assert.Contains(t, spaced(attach()), "0f 01 30 07 00")
}
