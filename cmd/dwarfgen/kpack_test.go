package main

import (
	"encoding/binary"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tinylib/msgp/msgp"

	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

func TestALibraryIsReadThroughItsKpackArchive(t *testing.T) {
	type object = map[string]any
	code, err := os.ReadFile(lookupCodeObject)
	require.NoError(t, err)
	header := binary.LittleEndian.AppendUint64([]byte("KPAK\x01\x00\x00\x00"), uint64(16+len(code)))
	archive, err := msgp.AppendIntf(append(header, code...), object{
		"compression_scheme": "none", "blobs": []any{object{"offset": 16, "size": len(code)}},
		"toc": object{"lib.so#0": object{"gfx90a": object{"ordinal": 0}}},
	})
	require.NoError(t, err)
	reference, err := msgp.AppendIntf(nil, object{"kernel_name": "lib.so", "kpack_search_paths": []any{"k_@GFXARCH@.kpack"}})
	require.NoError(t, err)
	testtool.InScratch(t, map[string]string{
		"k_gfx90a.kpack": string(archive), "reference": string(reference),
		"lib.s": ".section .hip_fatbin,\"a\",@nobits\n.zero 64\n.section .rocm_kpack_ref,\"a\"\n.incbin \"reference\"\n",
	})
	testtool.RunLines(t, "as lib.s -o lib.o", "ld -shared lib.o -o lib.so")
	for _, file := range []string{"lib.so", "k_gfx90a.kpack"} {
		assert.Contains(t, ran(t, "lookup --json --arch gfx90a "+file+" 0x1604").stdout, blendAtEntry)
	}
	assert.NotZero(t, invokeLine("view lib.so -o k_gfx90a.kpack").status)
	ran(t, "verify lib.so")

	require.NoError(t, os.Remove("k_gfx90a.kpack"))
	for _, command := range []string{"list", "verify", "view -o -"} {
		got := invokeLine(command + " lib.so")
		assert.Equal(t, exitFailed, got.status, command)
		assert.Contains(t, got.stdout+got.stderr, "k_@GFXARCH@.kpack, which is not found", command)
	}
}
