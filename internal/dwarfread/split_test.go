package dwarfread

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/defect"
)

// FuzzPackage reads a split unit from a package, whose seed has one with the id 7.
func FuzzPackage(f *testing.F) {
	index, err := binary.Append(nil, binary.LittleEndian, []uint32{
		5, 2, 1, 1, // version, columns, units, slots
		7, 0, 1, // the id and its row
		sectionInfo, sectionAbbrev, 0, 0, 21, 6,
	})
	require.NoError(f, err)
	info := []byte{17, 0, 0, 0, 5, 0, 5, 8, 0, 0, 0, 0, 7, 0, 0, 0, 0, 0, 0, 0, 1}
	abbrev := []byte{1, 0x11, 0, 0, 0, 0}
	read := func(index, info, abbrev []byte) *Unit {
		p, err := ReadPackage(Sections{Info: info, Abbrev: abbrev}, index)
		if err != nil {
			return nil
		}
		part, _ := p.Part(7)
		u, _ := (&Unit{SplitID: 7, sections: &Sections{}}).SplitUnit(part, defect.NewBudget(0))
		if u == nil || failed(u.Outline(nil)) || u.ReadEntries() != nil || u.CheckStrings() != nil {
			return nil
		}
		return u
	}
	require.NotNil(f, read(index, info, abbrev))
	f.Add(index, info, abbrev)
	f.Fuzz(func(_ *testing.T, index, info, abbrev []byte) { read(index, info, abbrev) })
}

func failed[T any](_ T, err error) bool { return err != nil }
