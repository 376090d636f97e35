package callframe_test

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/callframe"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

func TestEHFrameAgreesWithLLVM(t *testing.T) {
	testtool.InScratch(t, map[string]string{"a.cc": "int g(int); int f(int x) { char b[99]; try { return g(b[x]); } catch (int y) { return y; } }\nint h(int x) { return g(x) + x; }\n"})
	testtool.RunLines(t, "g++ -O1 -shared -fPIC a.cc -o a.so")
	file, err := elf.Open("a.so")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, file.Close()) })
	s := file.Section(".eh_frame")
	data, err := s.Data()
	require.NoError(t, err)
	table := callframe.ReadEH(data, s.Addr, 8)
	require.NoError(t, table.Err)

	dump := testtool.Run(t, "llvm-dwarfdump", "--eh-frame", "a.so")
	require.Contains(t, dump, `"zPLR"`)
	assert.Len(t, table.FDEs, strings.Count(dump, " FDE "))
	for _, f := range table.FDEs {
		assert.Contains(t, dump, fmt.Sprintf("FDE cie=%08x pc=%08x...%08x", f.CIE.Offset, f.Low, f.High))
	}
	rows := regexp.MustCompile(`(0x\w+): CFA=RSP\+(\d+):`).FindAllStringSubmatch(dump, -1)
	require.Greater(t, len(rows), 6)
	for _, want := range rows {
		var pc uint64
		_, err := fmt.Sscan(want[1], &pc)
		require.NoError(t, err)
		row, err := table.RowAt(pc)
		require.NoError(t, err)
		assert.Equal(t, want[2], fmt.Sprint(row.CFA.Offset), want[1])
	}
}

// ehCIE has the augmentation "zR", whose pointer encoding is left to fill in, and says that the CFA is r7 + 8.
const ehCIE = "00000000 01 7a5200 04 7c 10 01 %02x 0c0708"

func TestEHFrameAddresses(t *testing.T) {
	// The FDE's address field lies at 0x101c.
	for encoding, fields := range map[byte]string{
		0x00: "0001000000000000 1000000000000000", 0x01: "8002 10", 0x02: "0001 1000", 0x1a: "e4f0 1000",
		0x1b: "e4f0ffff 10000000", 0x1c: "e4f0ffffffffffff 1000000000000000", 0x19: "e461 10",
	} {
		table := callframe.ReadEH(section(t, fmt.Sprintf(ehCIE, encoding), "18000000"+fields+"02 0e63 41 0e10", ""), 0x1000, 8)
		require.NoError(t, table.Err, "%#x", encoding)
		for pc, want := range map[uint64]int64{0x103: 8, 0x104: 16, 0x10f: 16} {
			row, err := table.RowAt(pc)
			require.NoError(t, err, "%#x", encoding)
			assert.Equal(t, want, row.CFA.Offset, "%#x at %#x", encoding, pc)
		}
		assert.Nil(t, table.Find(0x110))
	}
	assert.EqualError(t, callframe.ReadEH(section(t, fmt.Sprintf(ehCIE, 0x3b)), 0, 8).Err, ".eh_frame+0x0: the pointer encoding 0x3b is not known")
}

func TestPointersThatDriftLeadToTheCIEBefore(t *testing.T) {
	le := binary.LittleEndian
	entry := func(b []byte, id uint64, body ...byte) []byte {
		return append(le.AppendUint64(le.AppendUint64(le.AppendUint32(b, 0xffffffff), uint64(8+len(body))), id), body...)
	}
	var data []byte
	for i := range uint64(40) {
		at := uint64(len(data))
		data = entry(data, ^uint64(0), 3, 0, 4, 0x7c, byte(i), 0, 0, 0)
		data = entry(data, at+8*i, le.AppendUint64(le.AppendUint64(nil, 0x100*i), 0x100)...)
	}
	table := callframe.Read(data, 8)
	require.NoError(t, table.Err)
	require.Len(t, table.FDEs, 40)
	for i, f := range table.FDEs {
		assert.EqualValues(t, i, f.CIE.ReturnColumn)
	}
}

func TestRestoringARegisterOrAState(t *testing.T) {
	// The CIE saves r3. The FDE saves it elsewhere, restores it, and changes a remembered state.
	table := callframe.Read(section(t, cie+"83 01", fde+"83 05 41 c3 41 0a 07 03 0e 20 41 0b 41 2f 03 02 13 7d"), 4)
	saved := func(offset int64) callframe.Rule { return callframe.Rule{Kind: callframe.Offset, Offset: offset} }
	for pc, want := range map[uint64]struct {
		rule callframe.Rule
		cfa  int64
	}{0x100: {saved(-20), 8}, 0x104: {saved(-4), 8}, 0x108: {callframe.Rule{Kind: callframe.Undefined}, 32}, 0x10c: {saved(-4), 8}, 0x110: {saved(8), 12}} {
		row, err := table.RowAt(pc)
		require.NoError(t, err)
		assert.Equal(t, want.rule, row.Registers[3], "at %#x", pc)
		assert.Equal(t, want.cfa, row.CFA.Offset, "at %#x", pc)
	}
}

func TestAnAddressSpaceOutlastsAChangeOfRegister(t *testing.T) {
	row, err := callframe.Read(section(t, cie, fde+"30 40 04 06 0d 41"), 4).RowAt(0x100)
	require.NoError(t, err)
	assert.Equal(t, callframe.CFARule{Defined: true, Register: 65, Space: 6, Offset: 4}, row.CFA)
}
