package dwarfedit_test

import (
	"debug/dwarf"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/dwarfedit"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

func record(body ...[]byte) []byte {
	all := slices.Concat(body...)
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(all))), all...)
}

// everyOpcode has a line table for instructions of 4 bytes from 0x1000, with all that a row can say.
func everyOpcode() dwarfedit.Sections {
	const special = 13 + 5 // adds a row and changes nothing; 14 more is one instruction on
	header := record([]byte{4, 1, 0, 0xfb, 14, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1}, []byte("/gone\x00/d\x00\x00gone.c\x00\x01\x00\x00a.c\x00\x02\x07\x09\x00"))
	program := []byte{
		0, 9, dw.LNESetAddress, 0, 0x10, 0, 0, 0, 0, 0, 0, special, // 0x1000, in gone.c
		dw.LNSSetFile, 2, dw.LNSSetColumn, 3, dw.LNSNegateStmt, dw.LNSSetPrologueEnd, special + 4*14 + 2, // 0x1010
		dw.LNSConstAddPC, dw.LNSSetBasicBlock, dw.LNSSetISA, 2, dw.LNSAdvanceLine, 50, dw.LNSCopy, // 0x1054
		0, 2, dw.LNESetDiscriminator, 6, dw.LNSFixedAdvancePC, 12, 0, dw.LNSAdvanceLine, 0x6c, dw.LNSCopy, // 0x1060
		0, 8, dw.LNEDefineFile, 'b', '.', 'c', 0, 2, 0, 0, dw.LNSSetFile, 3,
		dw.LNSAdvancePC, 40, dw.LNSSetEpilogueBegin, dw.LNSNegateStmt, special + 8, // 0x1100
		dw.LNSAdvancePC, 2, 0, 1, dw.LNEEndSequence,
	}
	return dwarfedit.Sections{
		dwarfedit.Abbrev: {1, byte(dwarf.TagCompileUnit), 0, byte(dwarf.AttrStmtList), byte(dw.FormSecOffset), 0, 0, 0},
		dwarfedit.Info:   record([]byte{4, 0, 0, 0, 0, 0, 8, 1, 0, 0, 0, 0}),
		dwarfedit.Line:   record([]byte{4, 0}, header, program),
	}
}

func decodedRows(t *testing.T, s dwarfedit.Sections) (rows []dwarf.LineEntry) {
	d, err := dwarf.New(s[dwarfedit.Abbrev], nil, nil, s[dwarfedit.Info], s[dwarfedit.Line], nil, nil, nil)
	require.NoError(t, err)
	unit, err := d.Reader().Next()
	require.NoError(t, err)
	lines, err := d.LineReader(unit)
	require.NoError(t, err)
	for row := (dwarf.LineEntry{}); lines.Next(&row) == nil; {
		rows = append(rows, row)
	}
	return rows
}

func rowsThrough(t *testing.T, m *dwarfedit.Map) ([]dwarf.LineEntry, dwarfedit.Sections) {
	out, err := dwarfedit.Rewrite(dwarfedit.Input{Sections: everyOpcode(), Spec: new(arch.Spec), AddressSize: 8}, m)
	require.NoError(t, err)
	s := dwarfedit.Sections{}
	for name, piece := range out.Sections {
		s[name] = piece.Data
	}
	return decodedRows(t, s), s
}

func TestKeptRowsKeepEveryField(t *testing.T) {
	old := decodedRows(t, everyOpcode())
	require.Len(t, old, 6)
	got, s := rowsThrough(t, dwarfedit.Without(ranges.Set{{Low: 0x1000, High: 0x2000}}, ranges.Set{{Low: 0x1000, High: 0x100c}}))
	assert.Equal(t, old[1:], got)
	assert.NotContains(t, string(s[dwarfedit.Line]), "gone")
}

func TestRowsMoveWithTheirInstructions(t *testing.T) {
	old := decodedRows(t, everyOpcode())
	at := func(row dwarf.LineEntry, address uint64) dwarf.LineEntry {
		row.Address = address
		return row
	}
	goesOn := old[3]
	goesOn.IsStmt = false
	passed := old[2] // the row with the end of the prologue is deleted
	passed.PrologueEnd = true
	got, _ := rowsThrough(t, dwarfedit.NewMap([]*dwarfedit.Region{dwarfedit.Rewritten(
		ranges.Range{Low: 0x1000, High: 0x1108}, ranges.Range{Low: 0x5000, High: 0x5036},
		[]dwarfedit.Offsets{{From: 0, To: 4, Size: 0x10}, {From: 0x58, To: 0x14, Size: 0x10}, {From: 0xfc, To: 0x2a, Size: 0xc}}, false)}))
	assert.Equal(t, []dwarf.LineEntry{
		at(old[0], 0x5000), {Address: 0x5000, File: old[0].File}, at(old[0], 0x5004),
		at(passed, 0x5014), at(old[3], 0x501c), {Address: 0x5024, File: old[3].File, ISA: 2},
		at(goesOn, 0x502a), at(old[4], 0x502e), at(old[5], 0x5036),
	}, got)
}
