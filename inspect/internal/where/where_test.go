package where

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/expr"
	"github.com/dwarfgen/dwarfgen/target"
)

func contextOf(t target.Target, lanes int) *Context {
	spec := arch.Ref(t).Spec()
	return &Context{
		Spec: spec, Format: expr.Format{Vendor: spec.Evaluation.Operators}, Lanes: lanes,
		Address: func(index uint64) (uint64, bool) { return 0x1000, index == 0 },
	}
}

var examples = []struct {
	target     target.Target
	lanes      int
	code, want string
}{
	{target.Intel, 8, "ed 33 25 23 1c ed 37 1a 08 20 1e fe 20 9f", "r12, per lane"},
	{target.Intel, 16, "ed 33 25 23 1c eb ed 37 1a 08 20 1e 08 20 ec 9f", "r12 to r13, per lane"},
	{target.Intel, 16, "08 15 08 80 fe 20 9f", "r5 byte 16"},
	{target.Intel, 16, "64 9d 20 c0 02", "r4 byte 40"},
	{target.Intel, 8, "76 c0 00 ed 32 24 22 06 9f", "memory at scrbase+64, per lane"},
	{target.Intel, 8, "08 8f 08 80 fe 40 23 10 ed 34 1e 22", "memory at (r127 byte 16)+16, per lane"},
	{target.AMDGPU, 64, "90 84 14 e9 03 34 1e e9 04 93 04 90 85 14 e9 03 34 1e e9 04 93 04", "v4 and v5, per lane"},
	{target.AMDGPU, 32, "90 85 0c e2 34 1e e3", "v5, per lane"},
	{target.AMDGPU, 64, "90 24 93 04 93 04 90 25 93 04", "s4, a gap and s5"},
	{target.AMDGPU, 64, "90 a8 14 e9 05 04", "v40[1]"},
	{target.AMDGPU, 64, "90 24 94 04 90 25 94 04 08 20 24 21 e9 03 25 31 1a 9f", "the lane's bit of s4 and s5"},
	{target.AMDGPU, 64, "90 a8 14 e9 05 08 94 08 e9 03 25 31 1a 9f", "the lane's bit of v40[2]"},
	{target.AMDGPU, 64, "10 80 02 33 e9 02", "local memory at 0x100"},
	{target.AMDGPU, 64, "35 e9 09 41 10", "private_lane memory at s33+16"},
	{target.AMDGPU, 64, "90 41 94 04 36 25 23 10 35 e9 02", "private_lane memory at (s33>>6)+16"},
	{target.AMDGPU, 64, "60 e9 0b 40 40", "DW_OP_reg16, DW_OP_LLVM_extend 64 64"},
	{target.NVIDIA, 32, "90 b6 cc 95 01", "%f6"},
	{target.X86_64, 0, "91 70", "memory at frame base-16"},
	{target.X86_64, 0, "75 03 9f", "the value rdi+3"},
	{target.X86_64, 0, "75 00 06", "memory at [rdi]"},
	{target.X86_64, 0, "a1 00", "memory at 0x1000"},
	{target.X86_64, 0, "35 9f", "the constant 5"},
	{target.X86_64, 0, "33 12 1e 9f", "the constant 9"},          // dup
	{target.X86_64, 0, "37 32 14 1c 9f", "the constant -5"},      // over
	{target.X86_64, 0, "37 32 31 15 02 9f", "the constant 7"},    // pick
	{target.X86_64, 0, "37 32 13 9f", "the constant 7"},          // drop
	{target.X86_64, 0, "31 32 38 17 1c 1c 9f", "the constant 9"}, // rot
	{target.X86_64, 0, "35 1f 19 20 9f", "the constant -6"},      // neg, abs and not
	{target.X86_64, 0, "75 00 19 9f", "the value |rdi|"},
	{target.AMDGPU, 64, "90 24 40 e9 06", "s4 byte 2"},
	{target.X86_64, 0, "", "optimised out"},
}

func decodeHex(t testing.TB, text string) []byte {
	t.Helper()
	code, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	require.NoError(t, err)
	return code
}

func TestWords(t *testing.T) {
	for _, c := range examples {
		meaning, err := contextOf(c.target, c.lanes).Explain(decodeHex(t, c.code))
		if assert.NoError(t, err, c.code) {
			assert.Equal(t, c.want, meaning.Words(), c.code)
		}
	}
}

func TestRegistersComputedOnTheStackAreSeen(t *testing.T) {
	meaning, err := contextOf(target.Intel, 32).Explain(decodeHex(t, examples[0].code))
	require.NoError(t, err)
	assert.Equal(t, []uint64{28, 31}, meaning.Registers)
}

func FuzzExplain(f *testing.F) {
	for _, c := range examples {
		f.Add(decodeHex(f, c.code))
	}
	f.Fuzz(func(t *testing.T, code []byte) {
		for _, vendor := range target.All() {
			if meaning, err := contextOf(vendor, 32).Explain(code); err == nil {
				require.NotEmpty(t, meaning.Words())
			}
		}
	})
}
