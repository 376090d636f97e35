package dwarfread

import (
	"debug/dwarf"
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/dw"
)

// randomTable returns a line table of version 4 whose program has every kind of opcode that moves forward.
func randomTable(random *rand.Rand, minLength, maxOperations byte) []byte {
	header := append([]byte{minLength, maxOperations, 1, 0xfb, 14, 13}, standardOperands...)
	header = append(header, 0, 'k', 0, 0, 0, 0, 0)
	table := append(binary.LittleEndian.AppendUint32([]byte{4, 0}, uint32(len(header))), header...)
	for range 3 {
		table = append(table, 0, 5, dw.LNESetAddress, 0, 0x10, 0, 0)
		for range random.IntN(400) {
			small, large := byte(random.IntN(0x80)), byte(0x80+random.IntN(0x80))
			opcodes := [][]byte{
				{13 + small}, {large}, {large}, {dw.LNSCopy}, {dw.LNSConstAddPC}, {dw.LNSNegateStmt},
				{dw.LNSSetColumn, small}, {dw.LNSSetColumn, large, 1}, {dw.LNSAdvanceLine, small}, {dw.LNSAdvanceLine, large, 1},
				{dw.LNSAdvancePC, small}, {dw.LNSSetPrologueEnd}, {dw.LNSSetEpilogueBegin}, {dw.LNSSetBasicBlock},
				{0, 2, dw.LNESetDiscriminator, small}, {0, 3, dw.LNESetDiscriminator, large, 1},
			}
			if maxOperations == 1 { // debug/dwarf does not reset op_index here, as DWARF says to
				opcodes = append(opcodes, []byte{dw.LNSFixedAdvancePC, small, 0})
			}
			table = append(table, opcodes[random.IntN(len(opcodes))]...)
		}
		table = append(table, dw.LNSAdvancePC, 8, 0, 1, dw.LNEEndSequence)
	}
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(table))), table...)
}

func TestRowsAgreeWithDebugDwarfWhetherReadOrSkimmed(t *testing.T) {
	for seed := range uint64(40) {
		section := randomTable(rand.New(rand.NewPCG(seed, 1)), 1+3*byte(seed%2), 1+byte(seed/36))
		tables, err := LineTables(&Sections{Line: section}, defect.NewBudget(1<<20))
		require.NoError(t, err)
		var all, some Lines
		require.NoError(t, tables[0].Read(&all))
		require.NoError(t, tables[0].Skim(&some))

		unit := []byte{8, 0, 0, 0, 4, 0, 0, 0, 0, 0, 4, 0}
		theirs, err := dwarf.New([]byte{0}, nil, nil, unit, section, nil, nil, nil)
		require.NoError(t, err)
		reader, err := theirs.LineReader(&dwarf.Entry{Offset: 11, Field: []dwarf.Field{{Attr: dwarf.AttrStmtList, Val: int64(0)}}})
		require.NoError(t, err)
		var want dwarf.LineEntry
		for n, s := range all.Sequences {
			require.True(t, s.Sorted && some.Sequences[n].Sorted)
			kept := some.Sequences[n].First
			for i := s.First; i < s.End; i++ {
				row := all.Rows[i]
				require.NoError(t, reader.Next(&want))
				require.Equal(t, Row{
					PC: want.Address, File: 1, Line: int32(want.Line), Column: int32(want.Column), Discriminator: uint32(want.Discriminator),
					IsStmt: want.IsStmt, PrologueEnd: want.PrologueEnd, EpilogueBegin: want.EpilogueBegin, BasicBlock: want.BasicBlock,
				}, row, "seed %d", seed)
				for kept+1 < some.Sequences[n].End && some.Rows[kept+1].PC <= row.PC {
					kept++
				}
				if i+1 == s.End || all.Rows[i+1].PC > row.PC {
					require.Equal(t, row, tables[0].RowFrom(some.Rows[kept], some.Resumes[kept], row.PC), "seed %d", seed)
				}
			}
			require.NoError(t, reader.Next(&want))
			require.Equal(t, [2]uint64{want.Address, want.Address}, [2]uint64{s.High, some.Sequences[n].High})
		}
	}
}
