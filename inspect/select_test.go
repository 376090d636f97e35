package inspect_test

import (
	"bytes"
	"encoding/binary"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/target"
)

// bundleFor returns an offload bundle with a stand-in image for each architecture.
func bundleFor(architectures string) []byte {
	le := binary.LittleEndian
	names := strings.Fields(architectures)
	const size = 512
	data := le.AppendUint64([]byte("__CLANG_OFFLOAD_BUNDLE__"), uint64(len(names)))
	for _, name := range names {
		id := "hip--" + name
		data = append(le.AppendUint64(le.AppendUint64(le.AppendUint64(data, size-8), 8), uint64(len(id))), id...)
	}
	return append(data, make([]byte, size-len(data))...)
}

func TestSelectChoosesAFamilyWhereThereIsNothingBetter(t *testing.T) {
	file := append(bundleFor("sm_80 sm_90 sm_100a sm_100f sm_120f gfx11-generic gfx9-4-generic:xnack+"), bundleFor("sm_80 sm_86 sm_90a sm_100f sm_103a gfx1103 gfx11-generic")...)
	c, err := inspect.ReadContainer(bytes.NewReader(file))
	require.NoError(t, err)
	for name, want := range map[string]string{
		"sm_103": "sm_100f sm_103a", "sm_103a": "sm_100f sm_103a", "sm_100": "sm_100a sm_100f sm_100f", "sm_121": "sm_120f",
		"sm_89": "sm_80 sm_86", "sm_90a": "sm_90 sm_90a", "sm_100a": "sm_100a sm_100f",
		"sm_110": "", "sm_101": "", "compute_103": "", "gfx1103": "gfx11-generic gfx1103", "gfx1154": "gfx11-generic gfx11-generic",
		"gfx1170": "", "gfx950": "gfx9-4-generic:xnack+", "gfx950:xnack-": "", "gfx1199": "",
	} {
		var got []string
		for _, img := range c.Select(name) {
			got = append(got, img.Arch)
		}
		assert.Equal(t, want, strings.Join(got, " "), name)
	}
}

func TestAnUnknownProcessorIsTakenForNoOther(t *testing.T) {
	const flagsAt = 48
	data, err := os.ReadFile("../dump/testdata/amd/d5.hsaco")
	require.NoError(t, err)
	data[flagsAt] = 0x7e
	c, err := inspect.ReadContainer(bytes.NewReader(data))
	require.NoError(t, err)
	assert.Equal(t, "gfx-0x7e", c.Images[0].Arch)
	assert.Empty(t, c.Select("gfx90a"))
	assert.Len(t, c.Select("gfx-0x7e"), 1)

	file, err := c.Images[0].Open()
	require.NoError(t, err)
	stop, err := file.Target().Stop(func(name string) (uint64, bool) {
		value, known := map[string]uint64{"pc": 0x100, "trapsts": 1 << 8}[name]
		return value, known
	}, target.CurrentTraps)
	require.NoError(t, err)
	assert.Equal(t, target.Stop{PC: 0x100}, stop, "what its status bits mean is not known")
}
