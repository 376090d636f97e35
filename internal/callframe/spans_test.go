package callframe_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/callframe"
)

func TestSpansAgreeWithRows(t *testing.T) {
	instructions := []string{
		"41", "41", "42", "83 01", "83 02", "84 02", "c3", "c4", "07 03", "08 04", "09 03 05", "09 03 06", "14 03 02", "10 04 01 30", "10 04 01 31",
		"0c 07 08", "0c 06 08", "0e 10", "30 07 08 06", "0f 01 32", "0f 01 33", "0a 84 03 0e 18 41 0b",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		program := ""
		for range random.IntN(24) {
			program += instructions[random.IntN(len(instructions))]
		}
		data := section(t, cie+"83 01", "00000000 00010000 20000000"+program)
		f := callframe.Read(data, 4).FDEs[0]
		spans, err := f.Spans()
		require.NoError(t, err)
		covered := map[uint64]uint64{}
		for i, s := range spans {
			require.Equal(t, f.Low+covered[s.Column], s.Low, program)
			require.Less(t, s.Low, s.High, program)
			covered[s.Column] += s.High - s.Low
			if i > 0 && spans[i-1].Column == s.Column {
				require.NotEqual(t, []any{spans[i-1].CFA, spans[i-1].Rule}, []any{s.CFA, s.Rule}, program)
			}
			require.Equal(t, string(s.Rule.Expression)+string(s.CFA.Expression), string(data[s.ExpressionAt.Low:s.ExpressionAt.High]), program)
			for pc := s.Low; pc < s.High; pc += 4 {
				row, err := f.RowAt(pc)
				require.NoError(t, err)
				isInitial := assert.ObjectsAreEqual(row.CFA, callframe.CFARule{Defined: true, Register: 7, Offset: 8})
				if s.Column == callframe.CFAColumn {
					require.Equal(t, row.CFA, s.CFA, program)
				} else {
					require.Equal(t, row.Registers[s.Column], s.Rule, program)
					isInitial = assert.ObjectsAreEqual(map[uint64]callframe.Rule{3: {Kind: callframe.Offset, Offset: -4}}[s.Column], s.Rule)
				}
				require.Equal(t, isInitial, s.IsInitial, program)
			}
		}
		last, err := f.RowAt(f.High - 1)
		require.NoError(t, err)
		for column, bytes := range covered {
			require.Equal(t, f.High-f.Low, bytes, "column %d of %s", column, program)
		}
		if last.Registers[4].Kind != callframe.NoRule {
			require.Contains(t, covered, uint64(4), program)
		}
	}
}

func TestSurvey(t *testing.T) {
	for program, want := range map[string]callframe.Survey{
		"0c 06 00 08 05 42 83 01":      {Registers: []uint64{3}, Advance: 8},
		"41 0d 06 10 04 01 30 03 0100": {Registers: []uint64{4}, MovesCFA: true, Advance: 8, Expressions: [][]byte{{0x30}}},
		"0f 01 31 01 20010000":         {Advance: 0x20, Expressions: [][]byte{{0x31}}},
	} {
		got, err := callframe.Read(section(t, cie, fde+program), 4).FDEs[0].Survey()
		require.NoError(t, err)
		assert.Equal(t, want, got, program)
	}
	expressions := callframe.Read(section(t, cie+"10 04 02 3031"), 4).CIEs[0].ExpressionRanges()
	require.Len(t, expressions, 1)
	assert.Equal(t, []uint64{20, 22}, []uint64{expressions[0].Low, expressions[0].High})
}

func TestHeadersThatAreRefused(t *testing.T) {
	for entry, want := range map[string]string{
		"ffffffff 02 00 04 7c 10":       "version 2",
		"ffffffff 04 00 08 01 04 7c 10": "no segment selector",
		"ffffffff 04 00 02 00 04 7c 10": "4 or 8 bytes",
	} {
		assert.ErrorContains(t, callframe.Read(section(t, entry), 4).Err, want)
	}
	_, err := callframe.Read(section(t, "ffffffff 03 7800 04 7c 10", fde), 4).RowAt(0x100)
	assert.ErrorContains(t, err, "unknown augmentation")
	_, err = callframe.Read(section(t, cie, fde+"0b"), 4).RowAt(0x100)
	assert.ErrorContains(t, err, "not remembered")
}
