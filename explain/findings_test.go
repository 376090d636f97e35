package explain

import (
	"bytes"
	"compress/gzip"
	"debug/elf"
	"encoding/binary"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/target"
)

func streamOf(data []byte) Options {
	return Options{Streams: map[string]io.Reader{"-": bytes.NewReader(data)}}
}

// reshaped returns the dump of a hang, whose two blocks have 160 threads each, as if its launch had other sizes.
func reshaped(t *testing.T, grid, block dump.Index) []byte {
	const gridTable, laneTable = elf.SHT_LOUSER + 12, elf.SHT_LOUSER + 15
	const gridSize, laneThread = 72, 20
	packed, err := gzip.NewReader(bytes.NewReader(read(t, cudaDumps+"planted/hang-barrier.nvcudmp.gz")))
	require.NoError(t, err)
	data, err := io.ReadAll(packed)
	require.NoError(t, err)
	file, err := elffile.Parse(data)
	require.NoError(t, err)
	for _, s := range file.Sections {
		if s.Type != gridTable && s.Type != laneTable {
			continue
		}
		for entry := range slices.Chunk(data[s.Offset:][:s.Size], int(s.Entsize)) {
			if s.Type == gridTable {
				_, err = binary.Encode(entry[gridSize:], binary.LittleEndian, []dump.Index{grid, block})
			} else {
				n := binary.LittleEndian.Uint32(entry[laneThread:])
				_, err = binary.Encode(entry[laneThread:], binary.LittleEndian, dump.Index{n % block[0], n / block[0] % block[1], n / block[0] / block[1]})
			}
			require.NoError(t, err)
		}
	}
	return data
}

func TestLaunchesOfThreeDimensions(t *testing.T) {
	for _, c := range []struct {
		grid, block            dump.Index
		launch, absent, exited string
	}{
		{dump.Index{2, 1, 1}, dump.Index{8, 5, 4}, "<<<2, (8,5,4)>>>", "", ""},
		{dump.Index{2, 1, 7}, dump.Index{160, 1, 1}, "<<<(2,1,7), 160>>>", "2 of the launch's 14 blocks", ""},
		{dump.Index{2, 3, 5}, dump.Index{16, 4, 3}, "<<<(2,3,5), (16,4,3)>>>", "2 of the launch's 30 blocks", "32 threads: exited"},
	} {
		reports, _ := reportsOf(t, streamOf(reshaped(t, c.grid, c.block)), Choice{}, "-")
		screen := strings.Join(append(reports[0].Findings(), reports[0].Notes...), "\n")
		for _, want := range []string{c.launch, c.absent, c.exited, "threads 64-95 (wave 2): waiting at barrier 2"} {
			assert.Contains(t, screen, want)
		}
		assert.Equal(t, c.absent != "", strings.Contains(screen, "of the launch's"), screen)
		assert.Equal(t, c.exited != "", strings.Contains(screen, "exited"), screen)
	}
}

func TestAWaveIsChosenByItsBlockAndThread(t *testing.T) {
	data := reshaped(t, dump.Index{2, 1, 1}, dump.Index{8, 5, 4})
	block, thread := dump.Index{1, 0, 0}, dump.Index{3, 4, 1} // thread 75, in warp 2
	reports, others := reportsOf(t, streamOf(data), Choice{Block: &block, Thread: &thread}, "-")
	r := reports[0]
	assert.Equal(t, "waiting at barrier 2 in pipeline, barrier.cu:9", r.Headline())
	assert.Equal(t, []any{block, []int{11}, []dump.Index{thread}, 1}, []any{*r.group[0].Block, r.Lanes, r.threads(), r.count})
	assert.Empty(t, others)

	c, err := Open([]string{"-"}, streamOf(data))
	require.NoError(t, err)
	defer c.Close()
	past, before := 10, -1
	for want, choice := range map[string]Choice{
		"wave 10 not found: the dump has 10": {Wave: &past},
		"wave -1 not found":                  {Wave: &before},
		"block (0,1,0) not found":            {Block: &dump.Index{0, 1, 0}},
		"thread (8,0,0) not found":           {Thread: &dump.Index{8, 0, 0}},
		"both choose a lane":                 {Thread: &thread, Lanes: []int{0}},
	} {
		_, err := c.explain(choice, func(*Report) error { return nil })
		assert.ErrorContains(t, err, want)
	}
}

// The report is of the warp with threads 32 to 63 of block 1. Each case gives it another access.
func TestAnAccessIsRelatedToTheArguments(t *testing.T) {
	const in, out = 0x7f00_0000_0000, 0x7f00_4000_0000
	pointer := func(name string, offset int, value uint64) crash.Argument {
		return crash.Argument{Name: name, Type: "float*", Offset: offset, Bytes: binary.LittleEndian.AppendUint64(nil, value)}
	}
	reports, _ := reportsOf(t, Options{}, Choice{}, cudaDumps+"planted/gather-bare.nvcudmp.gz")
	r := reports[0]
	r.launch = &crash.Launch{Arguments: []crash.Argument{pointer("out", 0, out), pointer("in", 8, in)}}
	for _, c := range []struct {
		base      int      // the offset of the argument that the address is computed from
		addresses []uint64 // of the first lanes
		suspects  []int
		want      string
	}{
		{8, []uint64{in + 4000}, []int{0}, "it is 4,000 bytes past argument 1 (in), from which it is computed"},
		{8, []uint64{out + 1<<30}, []int{0}, "it is 2 GiB past argument 1 (in), from"},
		{8, []uint64{in + 3<<19}, []int{0}, "it is about 1.5 MiB past argument 1 (in), from"},
		{0, []uint64{out - 4}, []int{0}, "it is 4 bytes before argument 0 (out), from"},
		{0, []uint64{out}, []int{0}, "it is at argument 0 (out), from"},
		{0, []uint64{out + 1}, []int{0}, "it is no multiple of 4\nit is 1 byte past argument 0 (out)"},
		{-1, []uint64{out + 8}, []int{0}, "it is 8 bytes past argument 0 (out), the nearest pointer below it"},
		{-1, []uint64{out - 1<<20}, []int{0}, "it is 1023 MiB past argument 1 (in), the nearest pointer below it"},
		{-1, []uint64{in, in + 60, in - 8}, []int{2}, "the warp's other lanes store within 64 bytes of argument 1 (in); this one is 8 bytes before it"},
		{-1, []uint64{24, 16}, []int{0, 1}, "threads (32,0,0) to (33,0,0) of block (1,0,0) store 4 bytes at 0x10 to 0x18  (STG at +0x110)\nthe lowest is a small offset from a null pointer"},
		{-1, []uint64{16, in, 24}, []int{0, 2}, "2 threads from (32,0,0) to (34,0,0) (lanes 0"},
		{-1, []uint64{in, in + 4}, nil, "the dump does not show which of these addresses is bad"},
		{-1, nil, []int{3}, "thread (35,0,0) of block (1,0,0) stores 4 bytes at an address that is not known"},
		{-1, nil, nil, "the instruction stores 4 bytes at an address that is not known"},
	} {
		access := &crash.Access{Kind: "store", Mnemonic: "STG", Space: target.Global, Size: 4, Base: c.base, Suspects: c.suspects}
		for lane, address := range c.addresses {
			access.Addresses = append(access.Addresses, crash.Address{Lane: lane, Address: address})
		}
		r.fault = &crash.Fault{Access: access}
		assert.Contains(t, strings.Join(r.Findings(), "\n"), c.want)
	}
}

func TestBlocksThatDifferAreNamed(t *testing.T) {
	reports, _ := reportsOf(t, Options{}, Choice{}, cudaDumps+"planted/hang-barrier.nvcudmp.gz")
	r := reports[0]
	r.blocks = []blockClass{
		{Count: 1, Names: []string{"block 7"}, Places: []summary{{Headline: "polling", Waves: []int{3}}}},
		{Count: 5, Names: []string{"block 1", "block 2"}, Places: []summary{{Headline: "sleeping", Waves: []int{4, 5, 6}}}},
		{Count: 1018, Names: []string{"block 0", "block 9"}},
	}
	assert.Contains(t, strings.Join(r.Findings(), "\n"), `
1,018 of the 1,024 blocks in the dump are like block 0; these differ:
    block 7:
        wave 3: polling
    block 1, block 2 and 3 more:
        waves 4-6: sleeping
`)
}

func TestSanitizerErrorsAreGroupedByPlaceAndChosenByThread(t *testing.T) {
	const log = `========= Invalid __global__ read of size 4 bytes
=========     at first(int *)+0x10 in k.cu:3
=========     by thread (1,2,3) in block (4,5,6)
========= Invalid __global__ read of size 4 bytes
=========     at first(int *)+0x20 in k.cu:4
=========     by thread (1,2,3) in block (0,0,0)
========= Invalid __global__ read of size 4 bytes
=========     at first(int *)+0x20 in k.cu:4
=========     by thread (4,5,6) in block (1,2,3)
`
	for _, c := range []struct {
		choice       Choice
		line, others int
		by           string
	}{
		{Choice{}, 3, 2, "by thread (1,2,3) of block (4,5,6)"},
		{Choice{Thread: &dump.Index{1, 2, 3}}, 3, 1, "by thread (1,2,3) of block (4,5,6)"},
		{Choice{Block: &dump.Index{1, 2, 3}}, 4, 0, "by thread (4,5,6) of block (1,2,3)"},
		{Choice{Block: &dump.Index{}, Thread: &dump.Index{1, 2, 3}}, 4, 0, "by thread (1,2,3) of block (0,0,0)"},
	} {
		reports, summaries := reportsOf(t, streamOf([]byte(log)), c.choice, "-")
		others := 0
		for _, s := range summaries {
			others += s.Count
		}
		assert.Equal(t, []any{c.line, c.others, c.by}, []any{reports[0].Frames[0].Line, others, reports[0].Findings()[0]})
	}
}

func TestAnAccessIsRelatedToTheMemoryThatIsMapped(t *testing.T) {
	const table, host = 0x7f5c2fe00000, 0x5500_0000_0000
	reports, _ := reportsOf(t, Options{}, Choice{}, cudaDumps+"planted/gather-bare-full.nvcudmp.gz")
	r := reports[0]
	findings := func(base int, address uint64) string {
		r.fault = &crash.Fault{Access: &crash.Access{
			Kind: "load", Space: target.Global, Size: 4, Base: base, Suspects: []int{0}, Addresses: []crash.Address{{Address: address}},
		}}
		return strings.Join(r.Findings(), "\n")
	}
	mapped, _ := r.group[0].MappedBelow(table)
	require.Less(t, table-mapped.Address, mapped.Size)
	end := mapped.Address + mapped.Size
	assert.NotContains(t, findings(0, end-4), "the dump maps")
	assert.Contains(t, findings(0, end), "it is at the end of the memory that the dump maps")
	assert.Contains(t, findings(0, end+16), "it is 16 bytes past the end of the memory that the dump maps")

	r.launch.Arguments[2].Bytes = binary.LittleEndian.AppendUint64(nil, host)
	assert.Contains(t, findings(16, host), "the dump maps no memory at argument 2,")
	assert.Contains(t, findings(-1, host), "the dump maps no memory at argument 2,")
	assert.NotContains(t, findings(0, end), "no memory at argument", "the access is through another argument")

	r.launch.Arguments = []crash.Argument{{Name: "params", Offset: 8, Bytes: binary.LittleEndian.AppendUint64(make([]byte, 16), table)}}
	assert.Contains(t, findings(24, table+8), "8 bytes past the pointer at byte 16 of argument 0 (params),")
}

func TestWhatIsKnownOfAnAssertionOrALaunchIsSpelled(t *testing.T) {
	reports, _ := reportsOf(t, Options{}, Choice{}, cudaDumps+"planted/assert.nvcudmp.gz")
	r := reports[0]
	for want, assertion := range map[string]crash.Assertion{
		"assertion `n > 0` failed": {Text: "n > 0"}, "an assertion failed at line 7": {Line: 7}, "an assertion failed in k.cu": {File: "k.cu"},
	} {
		r.fault = &crash.Fault{Assertion: &assertion}
		assert.Equal(t, want, r.Findings()[0])
	}
	long := crash.Argument{Text: "{" + strings.Repeat("12345678, ", 49) + "0}", Bytes: make([]byte, 400)}
	for want, launch := range map[string]crash.Launch{
		`^launched$`:                             {},
		`^launched with \(\)$`:                   {Arguments: []crash.Argument{}},
		` in clusters of \(1,2,1\)$`:             {Cluster: dump.Index{1, 2, 1}},
		` with \((7, ){32}\.\.\.\)$`:             {Arguments: slices.Repeat([]crash.Argument{{Text: "7"}}, 33)},
		`\(\{(12345678, )+\.\.\. 400 bytes\}\)$`: {Arguments: []crash.Argument{long}},
	} {
		r.launch = &launch
		findings := r.Findings()
		assert.Regexp(t, want, findings[len(findings)-1])
	}
}
