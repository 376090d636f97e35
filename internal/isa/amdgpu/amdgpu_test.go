package amdgpu_test

import (
	"encoding/binary"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/isa/amdgpu"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

// assemble returns the code of some lines, and the offset at which each ends.
func assemble(t *testing.T, processor string, lines ...string) (code []byte, ends []int) {
	t.Helper()
	source := strings.Join(lines, "\n")
	out, stderr, err := testtool.Try(t, source, "clang-23", "-cc1as", "-triple", "amdgcn-amd-amdhsa", "-target-cpu", processor, "-filetype", "asm", "-show-encoding")
	require.NoError(t, err, "%s: %s", processor, stderr)
	for _, match := range regexp.MustCompile(`encoding: \[(.*)\]`).FindAllStringSubmatch(out, -1) {
		code, err = hex.AppendDecode(code, []byte(strings.NewReplacer("0x", "", ",", "").Replace(match[1])))
		require.NoError(t, err)
		ends = append(ends, len(code))
	}
	require.Len(t, ends, len(lines))
	return code, ends
}

func TestEachGenerationIsDecodedAsLLVMEncodesIt(t *testing.T) {
	seen := map[arch.Generation]bool{}
	for _, p := range slices.Backward(arch.Ref(target.AMDGPU).Spec().Processors) {
		require.NotZero(t, p.Generation, p.Name)
		d := amdgpu.For(&p)
		if d == nil || seen[p.Generation] {
			continue
		}
		seen[p.Generation] = true
		store, load := "scratch_store_dword off, v41, s33 offset:20", "scratch_load_dword v41, off, s33 offset:20"
		if p.Generation >= arch.GFX11 {
			store, load = strings.Replace(store, "dword", "b32", 1), strings.Replace(load, "dword", "b32", 1)
		}
		if p.ScaledStack {
			store, load = "buffer_store_dword v41, off, s[0:3], s33 offset:20", "buffer_load_dword v41, off, s[0:3], s33 offset:20"
		}
		code, ends := assemble(t, p.Name, "s_mov_b32 s18, s33", store, "v_writelane_b32 v41, s30, 3",
			"s_swappc_b64 s[30:31], s[16:17]", "v_readlane_b32 s30, v41, 3", load, "s_nop 0", "s_setpc_b64 s[30:31]")

		follow := func(line int, sgpr uint32) amdgpu.Slot {
			slot, known := d.Follow(code, ends[line], sgpr)
			require.True(t, known, p.Name)
			return slot
		}
		assert.Equal(t, amdgpu.Slot{Number: 18}, follow(0, amdgpu.FramePointer), p.Name)
		assert.Equal(t, amdgpu.Slot{IsLane: true, Number: 41, Lane: 3}, follow(3, amdgpu.ReturnLow), p.Name)
		assert.Equal(t, amdgpu.Slot{Number: 30}, follow(4, amdgpu.ReturnLow), p.Name)
		assert.Equal(t, amdgpu.Save{Transfer: amdgpu.Transfer{VGPR: 41, Base: 33, Offset: 20}, InFrame: true}, d.SaveOf(code, ends[4], 41), p.Name)
		assert.False(t, d.SaveOf(code, ends[5], 41).InFrame, p.Name)
		assert.True(t, d.IsCall(binary.LittleEndian.Uint32(code[ends[2]:])), p.Name)
		assert.True(t, amdgpu.Returns(&p, code[ends[5]:]), p.Name)
		assert.False(t, amdgpu.Returns(&p, code[ends[4]:]), p.Name)
	}
	assert.Greater(t, len(seen), 10)
}

func TestAProcessorOfNoKnownGenerationIsNotDecoded(t *testing.T) {
	future := &arch.Processor{Unlisted: "gfx-0x7e"}
	assert.Nil(t, amdgpu.For(future))
	assert.False(t, amdgpu.Returns(future, []byte{0x1e, 0x48, 0x80, 0xbe}))
}
