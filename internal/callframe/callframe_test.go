package callframe_test

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/go-delve/delve/pkg/dwarf/frame"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/callframe"
	"github.com/dwarfgen/dwarfgen/internal/limit"
)

// section gives each entry, in hexadecimal, its length.
func section(t testing.TB, entries ...string) (b []byte) {
	for _, entry := range entries {
		body, err := hex.DecodeString(strings.ReplaceAll(entry, " ", ""))
		require.NoError(t, err)
		b = append(binary.LittleEndian.AppendUint32(b, uint32(len(body))), body...)
	}
	return b
}

const (
	// Version 3, code factor 4, data factor -4, return column 200, CFA = r7 + 8.
	cie = "ffffffff 03 00 04 7c c801 0c 07 08"
	// The code [0x100, 0x200), in addresses of 4 bytes.
	fde   = "00000000 00010000 00010000"
	rules = "41 0e 10 83 02 0a 02 03 0d 06 09 04 05 03 0200 0b 41 12 05 7e 14 04 01 15 05 7f 11 03 7e 08 06"
)

func TestRowsAgreeWithDelve(t *testing.T) {
	data := section(t, cie, fde+rules)
	theirs, err := frame.Parse(data, binary.LittleEndian, 0, 4, 0)
	require.NoError(t, err)
	table := callframe.Read(data, 4)
	kinds := map[frame.Rule]callframe.RuleKind{
		frame.RuleSameVal: callframe.SameValue, frame.RuleOffset: callframe.Offset,
		frame.RuleValOffset: callframe.ValOffset, frame.RuleRegister: callframe.Register,
	}
	for pc := uint64(0x100); pc < 0x130; pc += 2 {
		got, err := table.RowAt(pc)
		require.NoError(t, err)
		want, err := theirs[0].EstablishFrame(pc)
		require.NoError(t, err)
		assert.Equal(t, want.RetAddrReg, got.FDE.CIE.ReturnColumn)
		assert.Equal(t, callframe.CFARule{Defined: true, Register: want.CFA.Reg, Offset: want.CFA.Offset}, got.CFA, "at %#x", pc)
		assert.Len(t, got.Registers, len(want.Regs), "at %#x", pc)
		for n, rule := range want.Regs {
			assert.Equal(t, kinds[rule.Rule], got.Registers[n].Kind, "register %d at %#x", n, pc)
			assert.Equal(t, rule.Reg, got.Registers[n].Register, "register %d at %#x", n, pc)
			if rule.Rule == frame.RuleOffset {
				assert.Equal(t, rule.Offset, got.Registers[n].Offset, "register %d at %#x", n, pc)
			}
		}
	}
	last, err := table.RowAt(0x1ff)
	require.NoError(t, err)
	assert.Equal(t, callframe.Rule{Kind: callframe.ValOffset, Offset: -4}, last.Registers[4])
	assert.Equal(t, callframe.Rule{Kind: callframe.ValOffset, Offset: 4}, last.Registers[5])
}

func TestFindPassesOverDiscardedCode(t *testing.T) {
	table := callframe.Read(section(t, cie, "00000000 00000000 00030000", "00000000 00040000 10000000", fde, fde), 4)
	for pc, want := range map[uint64]int{0xff: 0, 0x100: 2, 0x1ff: 2, 0x200: 0, 0x40f: 1} {
		assert.Same(t, table.FDEs[want], table.Find(pc), "at %#x", pc)
	}
	_, err := table.RowAt(0x300)
	assert.ErrorIs(t, err, callframe.ErrNotCovered)
}

func TestVendorsEntries(t *testing.T) {
	for name, entries := range map[string][]string{
		"a pointer into the CIE, as in relocatable cubins": {cie, "08000000 00010000 00010000"},
		"old ROCm's augmentation":                          {"ffffffff 04" + hex.EncodeToString([]byte("[llvm:v0.0]")) + "00 04 00 04 7c c801 0c 07 08", fde},
		"a CIE after its FDE":                              {"10000000 00010000 00010000", cie},
		"a column of one byte":                             {"ffffffff 01 00 04 7c c8 0c 07 08", fde},
	} {
		row, err := callframe.Read(section(t, entries...), 4).RowAt(0x100)
		require.NoError(t, err, name)
		assert.EqualValues(t, 200, row.FDE.CIE.ReturnColumn, name)
		assert.EqualValues(t, 8, row.CFA.Offset, name)
	}
}

func TestDamageSparesOtherEntries(t *testing.T) {
	table := callframe.Read(section(t, cie, "77000000 00020000 10000000", fde), 4)
	_, err := table.RowAt(0x100)
	require.NoError(t, err)
	_, err = table.RowAt(0x200)
	assert.EqualError(t, err, ".debug_frame+0x11: its CIE pointer is 0x77, where no CIE starts")

	_, err = callframe.Read(section(t, cie, fde+strings.Repeat("0a", 1<<18)), 4).RowAt(0x100)
	assert.ErrorIs(t, err, limit.Err)
}

func FuzzTable(f *testing.F) {
	f.Add(section(f, cie, fde+rules))
	f.Add(section(f, fmt.Sprintf(ehCIE, 0x1b), "18000000 e4f0ffff 10000000 00"+rules))
	f.Fuzz(func(t *testing.T, data []byte) {
		table := callframe.Read(data, 4)
		if loaded := callframe.ReadEH(data, 0x1000, 8); len(loaded.FDEs) > len(table.FDEs) {
			table = loaded
		}
		for _, fde := range table.FDEs {
			_, _ = fde.Survey()
			if fde.Low < fde.High {
				require.NotNil(t, table.Find(fde.High-1))
				_, _ = table.RowAt(fde.High - 1)
			}
		}
	})
}
