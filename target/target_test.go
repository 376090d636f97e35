package target_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/target"
)

func Example() {
	gfx942, err := target.AMDGPU.WithProcessor("gfx942")
	fmt.Println(gfx942, gfx942.Processor(), gfx942.Machine(), err)

	r, err := gfx942.ParseRegister("V5")
	fmt.Println(r, r == target.VGPR(5), err)
	// Output:
	// amdgpu gfx942 EM_AMDGPU <nil>
	// v5 true <nil>
}

func TestTargetsParseFromTheirNames(t *testing.T) {
	for _, want := range target.All() {
		got, err := target.Parse(strings.ToUpper(want.String()))
		require.NoError(t, err)
		assert.Equal(t, want, got)
		_, err = want.WithProcessor("z80")
		assert.ErrorIs(t, err, target.ErrUnknown)
	}
	_, err := target.Parse("arm")
	assert.EqualError(t, err, `unknown target "arm": want one of intel, amdgpu, nvidia, x86-64, ptx`)
}

func TestRegistersParseAsDisassemblersSpellThem(t *testing.T) {
	for tgt, spellings := range map[target.Target]map[string]target.Register{
		target.Intel:  {"r12": target.GRF(12), "R511": target.GRF(511)},
		target.AMDGPU: {"v5": target.VGPR(5), "S105": target.SGPR(105), "a7": target.AGPR(7), "s[4:5]": target.SGPR(4)},
		target.NVIDIA: {"R5": target.R(5), "r5": target.R(5), "ur4": target.UR(4)},
		target.X86_64: {"RDI": target.RDI, "edi": target.RDI, "r9d": target.R9, "r15": target.R15, "xmm17": target.XMM(17)},
	} {
		for name, want := range spellings {
			got, err := tgt.ParseRegister(name)
			require.NoError(t, err)
			assert.Equal(t, want, got, name)
		}
	}
	for tgt, names := range map[target.Target][]string{
		target.Intel:  {"", "r", "r512", "r-1", "r+1", "v5", "r1.x", "r1.", "f0.1"},
		target.AMDGPU: {"s106", "v1024", "v[5:4]", "v[4:5", "v5.1"},
		target.NVIDIA: {"R255", "UR255", "RZ"},
		target.X86_64: {"r16", "xmm32"},
		{}:            {"r1"},
	} {
		for _, name := range names {
			_, err := tgt.ParseRegister(name)
			assert.ErrorIs(t, err, target.ErrUnknown, name)
		}
	}
}

func TestLocalMeansWhatTheVendorMeans(t *testing.T) {
	for tgt, want := range map[target.Target]target.Space{target.NVIDIA: target.Private, target.AMDGPU: target.Shared, target.Intel: target.Shared} {
		got, err := tgt.ParseSpace("Local")
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	_, err := target.Intel.ParseSpace("param")
	assert.ErrorIs(t, err, target.ErrUnknown)
}

func TestX86RegistersMayBeSpelledAsInAssembly(t *testing.T) {
	r, err := target.X86_64.ParseRegister("%eax")
	require.NoError(t, err)
	assert.Equal(t, target.RAX, r)
}
