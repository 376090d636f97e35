package inspect

import (
	"encoding/hex"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

func TestSavesOfVGPRsAreDecodedAsLLVMEncodesThem(t *testing.T) {
	const (
		buffer = "buffer_store_dword v41, off, s[0:3], s33 offset:20\nbuffer_load_dword v41, off, s[0:3], s33 offset:20\n"
		flat   = "scratch_store_dword off, v41, s33 offset:20\nscratch_load_dword v41, off, s33 offset:20\n"
		newer  = "scratch_store_b32 off, v41, s33 offset:20\nscratch_load_b32 v41, off, s33 offset:20\n"
	)
	for name, text := range map[string]string{"gfx90a": buffer, "gfx1030": buffer, "gfx942": flat, "gfx1100": newer, "gfx1200": newer} {
		out, _, err := testtool.Try(t, text, "llvm-mc", "-triple=amdgcn", "-mcpu="+name, "-show-encoding")
		require.NoError(t, err)
		processor, err := target.AMDGPU.WithProcessor(name)
		require.NoError(t, err)
		encodings := regexp.MustCompile(`encoding: \[(.*)\]`).FindAllStringSubmatch(out, -1)
		require.Len(t, encodings, 2)
		for i, match := range encodings {
			code, err := hex.DecodeString(strings.NewReplacer("0x", "", ",", "").Replace(match[1]))
			require.NoError(t, err)
			transfer, isStore, isLoad := transferIn(arch.Ref(processor).Processor(), code)
			assert.Equal(t, []any{amdTransfer{41, 33, 20}, i == 0, i == 1}, []any{transfer, isStore, isLoad}, name)
		}
	}
}
