package expr_test

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/go-delve/delve/pkg/dwarf/op"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/expr"
	"github.com/dwarfgen/dwarfgen/target"
)

func formatOf(t target.Target) expr.Format {
	return expr.Format{Vendor: arch.Ref(t).Spec().Evaluation.Operators}
}

func unhex(t testing.TB, text string) []byte {
	t.Helper()
	code, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	require.NoError(t, err)
	return code
}

func TestDecode(t *testing.T) {
	const lane = "DW_OP_regx 2565, DW_OP_LLVM_push_lane, DW_OP_lit4, DW_OP_mul, DW_OP_LLVM_offset"
	for _, c := range []struct {
		target     target.Target
		code, want string
	}{
		{target.AMDGPU, "90 85 14 e9 03 34 1e e9 04", lane},
		{target.AMDGPU, "90 85 14 e2 34 1e e3", lane},
		{target.AMDGPU, "35 e9 09 41 70", "DW_OP_lit5, DW_OP_LLVM_aspace_bregx 65 -16"},
		{target.AMDGPU, "eb 40 20", "DW_OP_LLVM_extend 64 32"},
		{target.Intel, "eb 40 20", "DW_OP_INTEL_regs, DW_OP_lit16, DW_OP_not"},
		{target.Intel, "ed fe 20 9f", "DW_OP_INTEL_push_simd_lane, DW_OP_INTEL_regval_bits 32, DW_OP_stack_value"},
		{target.NVIDIA, "90 85 80 80 28", "DW_OP_regx 0x5000005"},
		{target.X86_64, "77 78 0b fe ff 9e 02 01 02", "DW_OP_breg7 -8, DW_OP_const2s -2, DW_OP_implicit_value [01 02]"},
		{target.X86_64, "11 80 80 80 80 80 80 80 80 80 7f", "DW_OP_consts -9223372036854775808"},
		{target.X86_64, "10 81 80 80 80 80 80 80 80 80 80 80 00", "DW_OP_constu 1"},
	} {
		ops, err := expr.Decode(unhex(t, c.code), formatOf(c.target))
		require.NoError(t, err, c.code)
		assert.Equal(t, c.want, ops.String())
	}
}

func TestDecodeRefuses(t *testing.T) {
	for code, want := range map[string]string{
		"30 ed":                            "byte 1 of the expression: unknown operator 0xed",
		"e9 7f":                            "unknown operator 0xe9 0x7f",
		"e9":                               "runs past the end",
		"0c 01 02":                         "DW_OP_const4u: a field runs past the end",
		"9e ff ff ff ff 0f":                "runs past the end",
		"10 ff ff ff ff ff ff ff ff ff 02": "does not fit in 64 bits",
		"2f 01 00 08 01":                   "leads to byte 4, where no operator starts",
		"2f f0 ff":                         "leads to byte -13",
	} {
		_, err := expr.Decode(unhex(t, code), formatOf(target.AMDGPU))
		assert.ErrorContains(t, err, want, code)
	}
	_, err := expr.Decode(make([]byte, expr.MaxBytes+1), expr.Format{})
	assert.ErrorContains(t, err, "limit")
}

func TestStandardNamesAgreeWithDelve(t *testing.T) {
	const lastOfDWARF4 = 0x9f
	for opcode := range byte(lastOfDWARF4 + 1) {
		code := append([]byte{opcode}, make([]byte, 16)...)
		var theirs strings.Builder
		op.PrettyPrint(&theirs, code, nil)
		ours, _ := expr.Decode(code, expr.Format{})
		if name := strings.Fields(theirs.String())[0]; strings.HasPrefix(name, "DW_OP_") {
			require.NotEmpty(t, ours, name)
			assert.Equal(t, name, ours[0].Name)
		} else {
			assert.Empty(t, ours, name)
		}
	}
}
