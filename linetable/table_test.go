package linetable

import (
	"bytes"
	"debug/dwarf"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"path"
	"slices"
	"testing"

	"github.com/go-delve/delve/pkg/dwarf/line"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

const testDirectory = "/src"

// withUnit gives a table the smallest unit that debug/dwarf will open it through.
func withUnit(t *testing.T, table []byte, addressSize int) *dwarf.Data {
	abbrev := []byte{1, byte(dwarf.TagCompileUnit), 0, byte(dwarf.AttrStmtList), 0x17, byte(dwarf.AttrCompDir), 0x08, 0, 0, 0}
	info := append([]byte{0, 0, 0, 0, 4, 0, 0, 0, 0, 0, byte(addressSize), 1, 0, 0, 0, 0}, testDirectory+"\x00"...)
	binary.LittleEndian.PutUint32(info, uint32(len(info)-4))
	data, err := dwarf.New(abbrev, nil, nil, info, table, nil, nil, nil)
	require.NoError(t, err)
	return data
}

// spread returns small numbers mostly, and sometimes any up to limit.
func spread(rng *rand.Rand, limit uint32) uint32 {
	return rng.Uint32N(min(limit, []uint32{3, 20, 20, 70, 200, 70000, math.MaxUint32}[rng.IntN(7)]))
}

// randomRows returns rows at rising addresses, and the size of their code.
func randomRows(rng *rand.Rand, files []FileNumber, unit Offset, distinct bool) ([]Row, Offset) {
	rows := make([]Row, 1+rng.IntN(600))
	r := Row{File: files[0], Line: 100}
	for i := range rows {
		if rng.IntN(10) == 0 {
			r.File = files[rng.IntN(len(files))]
		}
		r.Line = uint32(min(max(int64(r.Line)+int64(spread(rng, 1<<30))*int64(rng.IntN(3)-1), 0), math.MaxInt32))
		if rng.IntN(2) == 0 {
			r.Column = spread(rng, math.MaxUint16)
		}
		r.IsStmt, r.PrologueEnd, r.EpilogueBegin, r.Discriminator = rng.IntN(2) == 0, rng.IntN(20) == 0, rng.IntN(20) == 0, 0
		if rng.IntN(20) == 0 {
			r.Discriminator = spread(rng, 1<<31)
		}
		rows[i] = r
		r.Address += unit * Offset(spread(rng, 1000))
		if distinct {
			r.Address += unit
		}
	}
	return rows, r.Address + unit
}

func randomTable(t *testing.T, rng *rand.Rand, c Config, distinct bool) ([]byte, []testtool.Row) {
	table := New(c)
	names := map[FileNumber]string{}
	var files []FileNumber
	for i := range 1 + rng.IntN(200) {
		name := fmt.Sprintf([]string{"f%d.cl", "util/f%d.h", "/usr/include/f%d.h", "/src/f%d.cl", "/f%d"}[rng.IntN(5)], i)
		n := table.AddFile(File{Name: name})
		files, names[n] = append(files, n), name
		if !path.IsAbs(name) {
			names[n] = path.Join(testDirectory, name)
		}
	}
	var want []testtool.Row
	for s := range uint64(1 + rng.IntN(4)) {
		rows, size := randomRows(rng, files, Offset(c.MinInstructionLength), distinct)
		base := s << (4*c.AddressSize + 10)
		for _, r := range rows {
			want = append(want, testtool.Row{
				Address: base + uint64(r.Address), File: names[r.File], Line: int(r.Line), Column: int(r.Column),
				Discriminator: int(r.Discriminator), IsStmt: r.IsStmt, PrologueEnd: r.PrologueEnd, EpilogueBegin: r.EpilogueBegin,
			})
		}
		last := want[len(want)-1]
		want = append(want, testtool.Row{
			Address: base + uint64(size), File: last.File, Line: last.Line, Column: last.Column, IsStmt: last.IsStmt, EndSequence: true,
		})
		if distinct {
			rng.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
		}
		require.NoError(t, table.AddSequence(base, size, rows))
	}
	data, _, err := table.Encode()
	require.NoError(t, err)
	return data, want
}

func randomConfig(rng *rand.Rand) Config {
	return Config{Version: 4 + rng.IntN(2), AddressSize: 4 << rng.IntN(2), MinInstructionLength: 1 << rng.IntN(5), Directory: testDirectory}
}

func TestRandomRowsComeBackThroughDebugDwarf(t *testing.T) {
	for seed := range uint64(100) {
		rng := rand.New(rand.NewPCG(seed, 1))
		c := randomConfig(rng)
		data, want := randomTable(t, rng, c, seed%2 == 0)
		require.Equal(t, want, testtool.GoRows(t, withUnit(t, data, c.AddressSize)), "seed %d", seed)
	}
}

// Delve answers questions and does not list rows, so each row is asked for.
func TestRandomRowsComeBackThroughDelve(t *testing.T) {
	for seed := range uint64(30) {
		rng := rand.New(rand.NewPCG(seed, 2))
		c := randomConfig(rng)
		data, want := randomTable(t, rng, c, true)
		table := line.Parse(testDirectory, bytes.NewBuffer(data), nil, t.Logf, 0, false, c.AddressSize)
		var statements, got []uint64
		start := want[0].Address
		for i, r := range want {
			if r.EndSequence {
				pcs, err := table.AllPCsBetween(start, r.Address-1, "", -1)
				require.NoError(t, err)
				got, start = append(got, pcs...), want[min(i+1, len(want)-1)].Address
				continue
			}
			file, number := table.PCToLine(start, r.Address)
			require.Equal(t, r.File, file, "seed %d at %#x", seed, r.Address)
			require.Equal(t, r.Line, number, "seed %d at %#x", seed, r.Address)
			if r.IsStmt && r.Address != 0 { // it takes address 0 for none
				statements = append(statements, r.Address)
			}
		}
		require.Equal(t, statements, got, "seed %d", seed)
	}
}

func TestPlainRowsGetTheSameBytesAsAnyOther(t *testing.T) {
	for seed := range uint64(50) {
		rng := rand.New(rand.NewPCG(seed, 3))
		table := New(randomConfig(rng))
		files := []FileNumber{table.AddFile(File{Name: "a"}), table.AddFile(File{Name: "b"})}
		rows, size := randomRows(rng, files, Offset(table.config.MinInstructionLength), false)
		want, previous := []byte(nil), &initialRow
		for i := range rows {
			want, previous = appendRow(want, &rows[i], previous, table.shift), &rows[i]
		}
		require.NoError(t, table.AddSequence(0, size, rows))
		require.Equal(t, want, table.data[3+table.config.AddressSize:][:len(want)], "seed %d", seed)
	}
}

func TestEncodeCanBeRepeatedAndReportsAddressFields(t *testing.T) {
	var table Table // the zero value works
	var addresses []uint64
	for i := range 3 {
		f := table.AddFile(File{Name: fmt.Sprint("file", i)})
		addresses = append(addresses, 0x1122334400000000+uint64(i)<<8)
		require.NoError(t, table.AddSequence(addresses[i], 16, []Row{{File: f, Line: 1}}))
		data, fields, err := table.Encode()
		require.NoError(t, err)
		require.Len(t, fields, i+1)
		for j, field := range fields {
			assert.Equal(t, addresses[j], binary.LittleEndian.Uint64(data[field:]))
		}
		rows := testtool.GoRows(t, withUnit(t, data, 8))
		assert.Equal(t, addresses[i]+0x10, rows[2*i+1].Address, "a lone instruction ends at its size")
	}
}

func TestFilesAreNumberedOnceByVersion(t *testing.T) {
	for version, first := range map[int]FileNumber{4: 1, 5: 0} {
		table := New(Config{Version: version})
		got := []FileNumber{table.AddFile(File{Name: "a"}), table.AddFile(File{Name: "b"}), table.AddFile(File{Name: "a"})}
		assert.Equal(t, []FileNumber{first, first + 1, first}, got)
	}
}

func TestChecksumsAreOnEveryFileOrNone(t *testing.T) {
	sum := [16]byte(bytes.Repeat([]byte{0xab}, 16))
	for _, second := range []File{{Name: "b", MD5: sum}, {Name: "b"}} {
		table := New(Config{Version: 5})
		table.AddFile(File{Name: "a", MD5: sum})
		table.AddFile(second)
		data, _, err := table.Encode()
		require.NoError(t, err)
		assert.Equal(t, second.MD5 == sum, bytes.Contains(data, sum[:]))
	}
}

func TestBadInputIsRefused(t *testing.T) {
	one := []Row{{File: 1, Line: 1}}
	for name, c := range map[string]struct {
		config  Config
		file    File
		address uint64
		size    Offset
		rows    []Row
		kind    error
		says    string
	}{
		"version":          {config: Config{Version: 3}, size: 4, rows: one, kind: ErrInvalid, says: "version 3"},
		"address size":     {config: Config{AddressSize: 2}, size: 4, rows: one, kind: ErrInvalid, says: "size 2"},
		"instruction unit": {config: Config{MinInstructionLength: 3}, size: 3, rows: one, kind: ErrInvalid, says: "power of two"},
		"no rows":          {size: 4, kind: ErrInvalid, says: "no rows"},
		"past the code":    {size: 4, rows: []Row{{Address: 4, File: 1}}, kind: ErrRange, says: "offset 0x4"},
		"wraps":            {address: math.MaxUint64 - 2, size: 4, rows: one, kind: ErrRange, says: "highest address"},
		"wraps in 32 bits": {config: Config{AddressSize: 4}, address: 1 << 32, size: 4, rows: one, kind: ErrRange, says: "highest address"},
		"misaligned size":  {config: Config{MinInstructionLength: 4}, size: 6, rows: one, kind: ErrInvalid, says: "offset 0x6"},
		"misaligned row": {
			config: Config{MinInstructionLength: 4}, size: 8, rows: []Row{{File: 1}, {Address: 2, File: 1}}, kind: ErrInvalid, says: "offset 0x2",
		},
		"unknown file": {size: 8, rows: []Row{{File: 1}, {Address: 2, File: 7}}, kind: ErrInvalid, says: "no file 7"},
		"file 0":       {size: 8, rows: []Row{{}}, kind: ErrInvalid, says: "no file 0"},
		"NUL":          {file: File{Name: "a\x00b"}, size: 4, rows: one, kind: ErrInvalid, says: "NUL"},
		"two texts":    {file: File{Name: "k", Source: "x"}, size: 4, rows: one, kind: ErrInvalid, says: "other contents"},
	} {
		table := New(c.config)
		table.AddFile(File{Name: "k"})
		if c.file.Name != "" {
			table.AddFile(c.file)
		}
		err := table.AddSequence(c.address, c.size, slices.Clone(c.rows))
		assert.ErrorIs(t, err, c.kind, name)
		assert.ErrorContains(t, err, c.says, name)
		data, _, again := table.Encode()
		assert.Equal(t, err, again, name)
		assert.Nil(t, data, name)
	}
}
