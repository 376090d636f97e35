package inspect_test

import (
	"bytes"
	"debug/elf"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/description"
	"github.com/dwarfgen/dwarfgen/elfpack"
)

func TestVerifyFindsWhatGDBMisreads(t *testing.T) {
	assert.Subset(t, checksOf(verified(t, corpusBytes(t, "intel-gdb/misread.elf"))), []string{
		"intel-addend-in-place", "intel-lane-without-list", "intel-high-register", "intel-slm-producer", "intel-slm-address",
		"float-format", "member-repeated", "function-name-hidden", "entry-without-line", "line-without-statement",
	})

	d, err := description.Read(bytes.NewReader(corpusBytes(t, "intel-gdb/misread.json")))
	require.NoError(t, err)
	var now bytes.Buffer
	require.NoError(t, d.Emit(&now, description.Options{
		ReadFile: func(string) ([]byte, error) { return make([]byte, 64), nil },
		Layout:   &elfpack.Options{Type: elf.ET_REL},
	}))
	assert.Equal(t, []string{"intel-high-register"}, checksOf(verified(t, now.Bytes())))
}

func TestVerifyRefusesASectionThatAZeBinMayNotHave(t *testing.T) {
	zebin := bytes.ReplaceAll(corpusBytes(t, "intel/loops/module.zebin"), []byte(".debug_ranges\x00"), []byte(".rodata.cst16\x00"))
	assert.Contains(t, checksOf(verified(t, zebin)), "intel-zebin-section")
}
