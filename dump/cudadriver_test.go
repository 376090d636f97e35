package dump_test

import (
	"bytes"
	"encoding/binary"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/target"
)

// Where the entries of an SM, a warp and a lane have their exception.
const smException, smHasPC, warpHasPC, laneException = 8, 12, 24, 32

func TestExceptionsOfOlderAndNewerDrivers(t *testing.T) {
	for code, want := range map[uint32]string{1: "lane illegal address", 2: "lane user stack overflow", 13: "lane syscall error", 36: "TMA syscall error", 99: "exception 99"} {
		e := editCUDA(t, "crash-lineinfo")
		e.replace(laneTable, laneException, code)
		e.shorten(smTable, 8)
		e.shorten(warpTable, 40)
		assert.Equal(t, want, explainFault(t, readDump(t, e.bytes(), dump.Options{})).Exception)
	}
}

func TestTheErrorPCOfAnSMServesItsOneFaultedWarp(t *testing.T) {
	e := editCUDA(t, "crash")
	e.replace(warpTable, warpHasPC, 0)
	d := readDump(t, e.bytes(), dump.Options{})
	assert.Len(t, d.Waves, 2)
	assert.Equal(t, "put:4 store:8 saxpy:19", spellFrames(explainFault(t, d).Evaluation))

	for _, lane := range e.entries(laneTable) {
		copy(lane[laneException:], pack(uint32(14)))
	}
	waves := readDump(t, e.bytes(), dump.Options{}).Waves
	require.Len(t, waves, 3, "it is not known which of the two it is of")
	assert.Nil(t, waves[2].Block)

	e = editCUDA(t, "crash-lineinfo")
	e.replace(warpTable, warpHasPC, 0)
	e.replace(smTable, smHasPC, 0)
	e.replace(smTable, smException, 17)
	e.replace(laneTable, laneException, 17)
	got := explainFiles(t, "", writeIn(t, t.TempDir(), "core", e.bytes()))
	assert.Regexp(t, "^cluster out-of-range address at an unknown place; the lanes ran on and stopped in saxpy", got.screen)
	assert.Equal(t, "[]", got.key(t, 0, "frames"))
	assert.Equal(t, "true", got.key(t, 0, "approximate"))
}

func TestACutDumpOfAnOlderDriverAndTheAdviceForOne(t *testing.T) {
	e := editCUDA(t, "crash-lineinfo")
	e.shorten(smTable, 24)
	data := e.bytes()
	d := readDump(t, data[:binary.LittleEndian.Uint64(data[0x28:])-8], dump.Options{})
	assert.Equal(t, 4, explainFault(t, d).Frames[0].Line)
	_, err := dump.Read(bytes.NewReader(data[:300]), dump.Options{})
	assert.ErrorContains(t, err, "skip_global_memory,skip_shared_memory,skip_local_memory,skip_constbank_memory")

	packed, err := os.ReadFile("testdata/cuda/crash-lineinfo.nvcudmp.gz")
	require.NoError(t, err)
	_, err = dump.Read(bytes.NewReader(packed[:len(packed)/4]), dump.Options{})
	assert.ErrorContains(t, err, "this copy of it is damaged", "the driver does not cut what is compressed after it")
}

func TestADumpThatHasLostItsWarpsIsNotCalledIdle(t *testing.T) {
	e := editCUDA(t, "assertion")
	for _, i := range e.indexes(blockTable) {
		e.data[i] = nil
	}
	d := readDump(t, e.bytes(), dump.Options{})
	require.Empty(t, d.Waves)
	assert.NotContains(t, strings.Join(d.Notes(), " "), "No kernel was running")
}

func TestSharedAddressesInABlockOfACluster(t *testing.T) {
	e := editCUDA(t, "types")
	tile := binary.LittleEndian.Uint64(e.entries(contextTable)[0][8:]) + 0x400
	copy(e.entries(blockTable)[0][8:], pack(uint32(3)))
	copy(e.entries(blockTable)[0][40:], pack([]uint32{2, 1, 1}))
	slot := func() string {
		o, err := threadsOf(readDump(t, e.bytes(), dump.Options{}))[1].stack(t).Frames[0].Find("*slot")
		require.NoError(t, err)
		return o.Read(0, 1)[0].String()
	}
	assert.Equal(t, "<unavailable>", slot(), "it points into the other block")
	for _, i := range slices.Concat(e.indexes(laneRegs), e.indexes(localMemory)) {
		e.data[i] = bytes.ReplaceAll(e.data[i], pack(tile+4), pack(tile+4+1<<24))
	}
	assert.Equal(t, "101", slot())
}

func TestOtherFormsOfZstd(t *testing.T) {
	encoder, err := zstd.NewWriter(nil, zstd.WithSingleSegment(false))
	require.NoError(t, err)
	packed := encoder.EncodeAll(cudaFixture(t, "crash-lineinfo"), nil)
	long := bytes.Clone(packed)
	long[5] = (30 - 10) << 3 // a window of 1 GiB, as from --long=30
	for _, data := range [][]byte{append([]byte("\x50\x2a\x4d\x18\x04\x00\x00\x00\x00\x00\x00\x00"), packed...), long} {
		assert.Len(t, readDump(t, data, dump.Options{}).Waves, 1)
	}
}

func TestNVIDIAsFaultLinesAreQuoted(t *testing.T) {
	for _, line := range []string{
		"NVRM: Xid (PCI:0000:01:00): 31, pid=7, name=python, Ch 00000008, intr 00000000. MMU Fault: ENGINE GRAPHICS",
		"coredump: Detected an exception of type CUDBG_EXCEPTION_WARP_ILLEGAL_ADDRESS (14)",
		"CUDA error: an illegal memory access was encountered",
	} {
		notes := readLog(t, "[  10.000000] "+line+"\n").Notes()
		require.Len(t, notes, 2)
		assert.Contains(t, notes[0], line)
		assert.Contains(t, notes[1], "CUDA_ENABLE_COREDUMP_ON_EXCEPTION=1")
		assert.NotContains(t, strings.Join(notes, ""), "ROCr")
	}
}

// The windows onto the shared memory of a cluster's blocks lie end to end, in the order of x, then y, then z.
func TestEachBlockOfAClusterHasItsOwnWindow(t *testing.T) {
	const blockIndex, blockCluster, sharedWindow, tile = 8, 40, 8, 0x400
	for _, c := range []struct {
		block, cluster dump.Index
		rank           uint64
	}{
		{dump.Index{4, 0, 0}, dump.Index{4, 1, 1}, 0},
		{dump.Index{7, 5, 0}, dump.Index{4, 1, 1}, 3},
		{dump.Index{2, 3, 0}, dump.Index{2, 4, 1}, 6},
		{dump.Index{3, 2, 5}, dump.Index{2, 2, 2}, 5},
	} {
		e := editCUDA(t, "types") // whose tile starts with 100
		copy(e.entries(blockTable)[0][blockIndex:], pack(c.block))
		copy(e.entries(blockTable)[0][blockCluster:], pack(c.cluster))
		window := binary.LittleEndian.Uint64(e.entries(contextTable)[0][sharedWindow:])
		state := readDump(t, e.bytes(), dump.Options{}).Waves[0].State
		for rank := range uint64(8) {
			var first [1]byte
			known := state.ReadMemory(target.Generic, 0, window+rank<<24+tile, first[:])
			assert.Equal(t, rank == c.rank, known && first[0] == 100, "rank %d, from %+v", rank, c)
			known = state.ReadMemory(target.Shared, 0, rank<<24+tile, first[:])
			assert.Equal(t, rank == c.rank || rank == 0, known, "a shared address of rank 0 is the block's own too: rank %d, from %+v", rank, c)
		}
	}
}
