package visamap

import (
	"encoding/binary"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func streamPaths(t testing.TB) []string {
	single, _ := filepath.Glob("../testdata/intel/*/kernel.dbg")
	several, _ := filepath.Glob("../testdata/intel/*/*/kernel.dbg")
	require.Len(t, append(single, several...), 18)
	return append(single, several...)
}

func readFile(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func decodeCase(t *testing.T, name string) *Stream {
	s, err := Decode(readFile(t, "../testdata/intel/"+name+"/kernel.dbg"))
	require.NoError(t, err)
	return s
}

// Each input.json holds the maps as another decoder read them.
func TestRealStreamsGiveTheirMaps(t *testing.T) {
	single, _ := filepath.Glob("../testdata/intel/*/input.json")
	several, _ := filepath.Glob("../testdata/intel/*/*/input.json")
	require.Len(t, append(single, several...), 16)
	for _, input := range append(single, several...) {
		path := filepath.Join(filepath.Dir(input), "kernel.dbg")
		var want struct {
			Size    Offset `json:"isa_size"`
			Objects []struct {
				Name    string
				Start   Offset `json:"reloc_offset"`
				Entries []struct {
					Offset Offset `json:"isa_offset"`
					Index  Index  `json:"visa_index"`
				} `json:"index_map"`
			}
		}
		require.NoError(t, json.Unmarshal(readFile(t, input), &want))
		s, err := Decode(readFile(t, path))
		require.NoError(t, err, path)
		assert.Equal(t, RevisionA, s.Revision)
		require.Len(t, s.Objects, len(want.Objects))
		for i, o := range want.Objects {
			var entries []Entry
			for _, e := range o.Entries {
				entries = append(entries, Entry(e))
			}
			assert.Equal(t, o.Name, s.Objects[i].Name)
			assert.Equal(t, o.Start, s.Objects[i].Start)
			assert.Equal(t, entries, s.Objects[i].Entries, path)
		}
		assert.Equal(t, want.Size, s.Objects[len(s.Objects)-1].Code().To, path)
	}
}

func TestRealStreamsGiveVariablesAndFrames(t *testing.T) {
	assert.Contains(t, decodeCase(t, "spill").Objects[0].Variables,
		Variable{"V55", []IndexInterval{{15, 311, GeneralRegister, Place{Storage: Memory, Offset: 0x40, Absolute: true}}}})

	paths := decodeCase(t, "recursion").Objects[1]
	inR127 := Place{Storage: GeneralRegister, Register: 127, SubRegister: 12}
	assert.Equal(t, []OffsetInterval{{Range{1008 + 64, 1008 + 680}, GeneralRegister, inR127}}, paths.Frame.FramePointer)
	assert.Equal(t, Place{Storage: Memory, Offset: 12}, paths.Frame.CallerFramePointer[0].Place)
	assert.Equal(t, Offset(1008+112), paths.Frame.CalleeSaves[0].Offset)
}

// The ranges are those that the disassembly shows.
func TestSubroutinesGetTheirTrueRanges(t *testing.T) {
	o := decodeCase(t, "subroutines").Objects[0]
	require.Equal(t, []string{"stir", "rotate7"}, []string{o.Subroutines[0].Name, o.Subroutines[1].Name})
	parts, err := Split(o.Entries, o.Code(), []Span{{0, 37}, o.Subroutines[0].Indexes, o.Subroutines[1].Indexes})
	require.NoError(t, err)
	assert.Equal(t, []Range{{0, 0x130}, {0x130, 0x1b8}, {0x1b8, 0x1d8}}, []Range{parts[0].Code, parts[1].Code, parts[2].Code})
}

// sampleStream spells out one object with every kind of record.
func sampleStream(revision Revision) []byte {
	b := binary.LittleEndian.AppendUint32(nil, magic)
	put := func(size int, values ...uint32) {
		for _, v := range values {
			b = binary.LittleEndian.AppendUint32(b, v)[:len(b)+size]
		}
	}
	name := func(s string) { put(2, uint32(len(s))); b = append(b, s...) }
	put(2, 1)
	name("f")
	put(4, 0x100, 1, 40, 8, 2, 7, 0, 8, 0x20, 1) // start; a byte offset; two entries; one variable
	name("V1")
	put(2, 2, 3, 4)
	put(1, 2, 3)
	put(4, 0x7ffffff0) // 16 below the frame pointer
	put(2, 5, 6)
	put(1, 2, 9) // a kind with no place
	put(2, 1)
	name("sub")
	put(4, 5, 7)
	put(2, 0, 64) // no return address; the frame's size
	put(1, 0, 0, 1)
	put(2, 1)
	put(4, 8, 0x18)
	put(1, 2, 2)
	put(2, 125, 4)
	if revision == RevisionC {
		put(2, 24, 0x10)
	}
	put(2, 0)
	put(map[bool]int{true: 2, false: 4}[revision == RevisionA], 1)
	put(4, 0x10)
	put(2, 1, 64, 32)
	put(1, 1)
	put(2, 9, 0)
	return b
}

func TestEveryRevisionIsRecognised(t *testing.T) {
	for revision := RevisionA; revision <= RevisionC; revision++ {
		want := Object{
			Name: "f", Start: 0x100, ByteOffsets: []Entry{{0x108, 40}}, Entries: []Entry{{0x100, 7}, {0x120, 8}},
			Variables: []Variable{{"V1", []IndexInterval{
				{3, 4, GeneralRegister, Place{Storage: Memory, Offset: -16}}, {5, 6, GeneralRegister, Place{Storage: 9}},
			}}},
			Subroutines: []Subroutine{{Name: "sub", Indexes: Span{5, 8}}},
			Frame: Frame{
				Size:          64,
				ReturnAddress: []OffsetInterval{{Range{0x108, 0x118}, GeneralRegister, Place{Storage: GeneralRegister, Register: 125, SubRegister: 4}}},
				CallerSaves:   []Save{{0x110, []SavedRegister{{64, 32, Place{Storage: GeneralRegister, Register: 9}}}}},
			},
		}
		if revision == RevisionC {
			want.Frame.HasChannelMask, want.Frame.ChannelMaskSlot, want.Frame.ChannelMaskFrom = true, 24, 0x110
		}
		got, err := Decode(sampleStream(revision))
		require.NoError(t, err)
		assert.Equal(t, &Stream{revision, []Object{want}}, got)
	}
}

// A real stream with no caller saves becomes a later revision by its last bytes alone.
func TestRealStreamsInLaterRevisions(t *testing.T) {
	a := readFile(t, "../testdata/intel/loops/kernel.dbg")
	body := a[: len(a)-4 : len(a)-4]
	for revision, tail := range map[Revision][]byte{RevisionB: make([]byte, 6), RevisionC: {0xff, 0xff, 0, 0, 0, 0, 0, 0, 0, 0}} {
		got, err := Decode(append(body, tail...))
		require.NoError(t, err)
		assert.Equal(t, &Stream{revision, decodeCase(t, "loops").Objects}, got)
	}
}

func TestDamagedStreamsAreRefused(t *testing.T) {
	whole := sampleStream(RevisionA)
	for n := range whole {
		var at *DecodeError
		_, err := Decode(whole[:n])
		require.ErrorAs(t, err, &at, "cut at %d", n)
		assert.LessOrEqual(t, at.Offset, n)
		assert.ErrorIs(t, err, ErrMalformed)
	}
	_, err := Decode(append(whole, 1, 2, 3))
	assert.ErrorContains(t, err, "3 bytes follow")
	_, err = Decode([]byte("\x7fELF...."))
	assert.ErrorContains(t, err, "magic number")
	binary.LittleEndian.PutUint32(whole[13:], 0xffffffff)
	_, err = Decode(whole)
	assert.ErrorContains(t, err, "4294967295 records cannot fit")
}

func FuzzDecode(f *testing.F) {
	for _, path := range streamPaths(f) {
		f.Add(readFile(f, path))
	}
	f.Add(sampleStream(RevisionB))
	f.Add(sampleStream(RevisionC))
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := Decode(data)
		if err != nil {
			require.ErrorAs(t, err, new(*DecodeError))
			return
		}
		for _, o := range s.Objects {
			functions := []Span{{0, 1}}
			for _, sub := range o.Subroutines {
				functions = append(functions, sub.Indexes)
			}
			parts, err := Split(o.Entries, o.Code(), functions)
			var covered Offset
			for _, p := range parts {
				covered += p.Code.To - p.Code.From
			}
			if err == nil {
				require.Equal(t, o.Code().To-o.Code().From, covered)
			}
		}
	})
}
