package main

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

func TestLLVMReadsFramesAndVariables(t *testing.T) {
	var out bytes.Buffer
	require.NoError(t, write(&out))
	file := testtool.WriteTemp(t, "scale.elf", out.Bytes())
	assert.Contains(t, testtool.Run(t, "llvm-dwarfdump", "--verify", file), "No errors.")
	assert.Equal(t, "square\n/src/scale.cl:2:12\nscale\n/src/scale.cl:7:0\n\n", testtool.Run(t, "llvm-symbolizer", "-e", file, "0x24"))
	for name, want := range map[string]string{
		"out":  `18, 0x0+38\): DW_OP_regx SGPR0, DW_OP_piece 0x4, DW_OP_regx SGPR1`,
		"gain": `18, 0x0+38\): DW_OP_regx SGPR2`,
		"v":    `24, 0x0+38\): DW_OP_regx VGPR1`,
		"y":    `2c, 0x0+38\): DW_OP_regx VGPR2`,
		"x":    `24, 0x0+\w+\): DW_OP_regx VGPR1`,
	} {
		assert.Regexp(t, want, testtool.Run(t, "llvm-dwarfdump", "--name", name, file), name)
	}
}
