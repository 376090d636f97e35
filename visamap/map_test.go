package visamap

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRecorderHandlesMarksAndInstructionsThatOwnNothing(t *testing.T) {
	var r Recorder
	split := r.Begin(1)
	r.BeginMark(2)
	r.EndMark(4)
	r.End(5)
	intrinsic := r.Begin(5)
	r.Discard()
	empty := r.Begin(6)
	r.End(6)
	r.BeginMark(6)
	r.EndMark(7)
	partlyGone := r.Begin(7)
	r.End(10)
	gone := r.Begin(10)
	r.End(12)

	m, err := r.Map([]Entry{
		{0x60, 1}, {0x08, 1}, {0x10, 2}, {0x20, 4}, {0x30, 5}, {0x38, Unmapped}, {0x40, 9}, {0x50, 6}, {0x70, 12},
	}, 0x70)
	require.NoError(t, err)
	assert.Equal(t, []Range{{0x08, 0x10}, {0x20, 0x30}, {0x60, 0x70}}, m.InstructionRanges(split))
	assert.Equal(t, []Range{{0x40, 0x50}}, m.InstructionRanges(partlyGone))
	for _, in := range []Instruction{intrinsic, empty, gone, 99} {
		assert.Empty(t, m.InstructionRanges(in))
	}
	for offset, want := range map[Offset]Index{0: Unmapped, 0x08: 1, 0x1f: 2, 0x38: Unmapped, 0x6f: 1, 0x70: Unmapped, 0x90: Unmapped} {
		assert.Equal(t, want, m.IndexAt(offset), "%#x", offset)
	}
	owners := map[Offset]Instruction{}
	for offset, in := range m.Owned() {
		owners[offset] = in
	}
	assert.Equal(t, map[Offset]Instruction{0x08: split, 0x20: split, 0x40: partlyGone, 0x60: split}, owners)
}

func TestMisuseIsAnError(t *testing.T) {
	for name, c := range map[string]struct {
		record func(*Recorder)
		kind   error
	}{
		"begin twice":      {func(r *Recorder) { r.Begin(0); r.Begin(1); r.End(2) }, ErrOrder},
		"end alone":        {func(r *Recorder) { r.End(1) }, ErrOrder},
		"discard alone":    {func(r *Recorder) { r.Discard() }, ErrOrder},
		"never ended":      {func(r *Recorder) { r.Begin(0) }, ErrOrder},
		"backwards":        {func(r *Recorder) { r.Begin(5); r.End(4) }, ErrOrder},
		"mark left open":   {func(r *Recorder) { r.BeginMark(0) }, ErrOrder},
		"mark never begun": {func(r *Recorder) { r.EndMark(0) }, ErrOrder},
		"end in a mark":    {func(r *Recorder) { r.Begin(0); r.BeginMark(1); r.End(2); r.EndMark(3) }, ErrOrder},
		"overlap":          {func(r *Recorder) { r.Begin(4); r.End(8); r.Begin(2); r.End(5) }, ErrOverlap},
		"past the code":    {func(*Recorder) {}, ErrRange},
	} {
		var r Recorder
		c.record(&r)
		end := Offset(0x20)
		if name == "past the code" {
			end = 0x08
		}
		_, err := r.Map([]Entry{{0x10, 0}}, end)
		assert.ErrorIs(t, err, c.kind, name)
	}
}

func TestRangesAgreeWithAskingEveryByte(t *testing.T) {
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var entries []Entry
		var end Offset
		for i := range rng.IntN(60) {
			index := Index(max(i+rng.IntN(9)-4, 0))
			if rng.IntN(10) == 0 {
				index = Unmapped
			}
			entries, end = append(entries, Entry{end, index}), end+Offset(rng.IntN(4))
		}
		m, err := new(Recorder).Map(entries, end)
		require.NoError(t, err)
		s := Span{Index(rng.IntN(40)), Index(rng.IntN(70))}
		var want []Range
		for at := range end {
			if i := m.IndexAt(at); i >= s.First && i < s.End {
				want = appendRange(want, Range{at, at + 1})
			}
		}
		require.Equal(t, want, m.Ranges(s), "seed %d", seed)
	}
}

func TestLifetimeRunsFromAfterTheWriteToTheLastRead(t *testing.T) {
	// Instruction 15 was hoisted above the write, and 12 sunk below the read.
	m, err := new(Recorder).Map([]Entry{{0, 1}, {0x10, 15}, {0x20, 10}, {0x30, 30}, {0x40, 10}, {0x50, 11}, {0x60, 20}, {0x70, 12}}, 0x80)
	require.NoError(t, err)
	assert.Equal(t, Range{0x50, 0x70}, m.Lifetime(10, 20))
	assert.Equal(t, Range{0, 0x60}, m.Lifetime(0, 11), "there on entry")
	assert.Equal(t, Range{0x20, 0x60}, m.Lifetime(9, 11), "9 has no code, like a label")
	assert.Zero(t, m.Lifetime(20, 20), "written and never read")
	assert.Zero(t, m.Lifetime(40, 50))
}

func TestSplitIsNotMisledByStrayIndexes(t *testing.T) {
	kernel, first, second := Span{0, 10}, Span{10, 20}, Span{20, 23}
	for name, c := range map[string]struct {
		indexes   []Index
		functions []Span
		want      []Range
	}{
		"plain":                  {[]Index{1, 2, 11, 12, 21, 22}, []Span{kernel, first, second}, []Range{{0, 2}, {2, 4}, {4, 6}}},
		"laid out in reverse":    {[]Index{1, 2, 21, 22, 11, 12}, []Span{kernel, first, second}, []Range{{0, 2}, {4, 6}, {2, 4}}},
		"a stray near the end":   {[]Index{1, 2, 22, 9, 11, 12, 21, 22}, []Span{kernel, first, second}, []Range{{0, 4}, {4, 6}, {6, 8}}},
		"a stray of the next":    {[]Index{1, 2, 22, 9, 22, 21, 22}, []Span{kernel, second}, []Range{{0, 5}, {5, 7}}},
		"a prologue of strays":   {[]Index{22, 22, 22, 1, 2, 22}, []Span{kernel, second}, []Range{{0, 5}, {5, 6}}},
		"the kernel's, too late": {[]Index{1, 2, 3, 11, 12, 3, 13, 14, 15}, []Span{kernel, first}, []Range{{0, 3}, {3, 9}}},
		"unmapped between":       {[]Index{1, Unmapped, 11, Unmapped}, []Span{kernel, first}, []Range{{0, 2}, {2, 4}}},
		"the last comes first":   {[]Index{1, 2, 22, 20, 21}, []Span{kernel, second}, []Range{{0, 2}, {2, 5}}},
		"one is gone":            {[]Index{1, 2, 21, 22}, []Span{kernel, first, second}, []Range{{0, 2}, {}, {2, 4}}},
		"nothing is mapped":      {[]Index{Unmapped}, []Span{kernel, first}, []Range{{0, 1}, {}}},
	} {
		var entries []Entry
		for i, index := range c.indexes {
			entries = append(entries, Entry{Offset(i), index})
		}
		parts, err := Split(entries, Range{0, Offset(len(entries))}, c.functions)
		require.NoError(t, err, name)
		var got []Range
		for _, p := range parts {
			got = append(got, p.Code)
			assert.Len(t, p.Entries, int(p.Code.To-p.Code.From), name)
		}
		assert.Equal(t, c.want, got, name)
	}
	_, err := Split(nil, Range{0, 8}, []Span{{0, 5}, {4, 9}})
	assert.ErrorIs(t, err, ErrOverlap)
}
