package fault_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dump/internal/fault"
	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/target"
)

// The tests of this file make up warps for what a GPU cannot be made to show.
// Their code is that of nvcc 13.0 for sm_90.

// out[threadIdx.x] = table[threadIdx.x == 5 ? far * 1024L : threadIdx.x]
var gather = code(`
	000e2e00000021000000000000077919 S2R R7, SR_TID.X
	000e62000000080000008800ff027b82 LDC R2, c[0x0][0x220]
	000fe20000000a000000840000047ab9 ULDC.64 UR4, c[0x0][0x210]
	002fe200078e02ff0000040002027825 IMAD.WIDE R2, R2, 0x400, RZ
	001fc80003f05270000000050700780c ISETP.NE.AND P0, PT, R7, 0x5, PT
	000fe400040000000000000702007207 SEL R0, R2, R7, !P0
	000fe40004000000000000ff03037207 SEL R3, R3, RZ, !P0
	000fc8000f8010ff0000000400047c11 LEA R4, P0, R0, UR4, 0x2
	000fe200080f14030000000500057c11 LEA.HI.X R5, R0, UR5, R3, 0x2, P0
	000fe20000000a000000820000047ab9 ULDC.64 UR4, c[0x0][0x208]
	000e280000000a0000008600ff027b82 LDC.64 R2, c[0x0][0x218]
	000ea2000c1e19000000000404057981 LDG.E R5, desc[UR4][R4.64]
	001fca00078e00020000000407027825 IMAD.WIDE.U32 R2, R7, 0x4, R2
	004fe2000c1019040000000502007986 STG.E desc[UR4][R2.64], R5
	000fea0003800000000000000000794d EXIT`)

// for (int i = threadIdx.x; i < n; i += 32) out[i] = 1; __syncthreads();
var fill = code(`
	000e2e00000021000000000000007919 S2R R0, SR_TID.X
	000fe200000008000000860000067ab9 ULDC UR6, c[0x0][0x218]
	000fe20003800000000000c000007945 BSSY B0, 0xf0
	041fe2000bf062700000000600007c0c ISETP.GE.AND P0, PT, R0, UR6, PT
	000fea00038000000000000000240947 @P0 BRA 0xe0
	000e220000000a0000008400ff027b82 LDC.64 R2, c[0x0][0x210]
	000fe400078e00ff3f800000ff077424 IMAD.MOV.U32 R7, RZ, RZ, 0x3f800000
	001fce00078e02020000000400027825 IMAD.WIDE R2, R0, 0x4, R2
	000fe20007ffe0ff0000002000007810 IADD3 R0, R0, 0x20, RZ
	0001e6000c1019040000000702007986 STG.E desc[UR4][R2.64], R7
	000fe4000bf062700000000600007c0c ISETP.GE.AND P0, PT, R0, UR6, PT
	001fc80007f3e0ff0000008002027810 IADD3 R2, P1, R2, 0x80, RZ
	000fce0000ffe4ff00000003ff037210 IADD3.X R3, RZ, R3, RZ, P1, !PT
	000fea000383fffffffffffc00e88947 @!P0 BRA 0x80
	000fea00038000000000000000007941 BSYNC B0
	000fec00000100000000000000007b1d BAR.SYNC.DEFER_BLOCKING 0x0
	000fea0003800000000000000000794d EXIT`)

// Four turns of for (...; p += step) sink += *p, in shared memory. The second element is loaded first.
var walk = code(`
	007fe2000800000000000009070c7c36 VIADD R12, R7, UR9
	000fe200080000000000010907097984 LDS.U8 R9, [R7+UR9+0x1]
	000fe40000000000fffffffc00007836 VIADD R0, R0, 0xfffffffc
	000fe200080000000000000a0c0d7c36 VIADD R13, R12, UR10
	000e22000000000000000000070a7984 LDS.U8 R10, [R7]
	000fe2000f8e00ff0000000aff0f7e24 IMAD.U32 R15, RZ, RZ, UR10
	000fe40003f84270000000020000780c ISETP.GT.AND P4, PT, R0, 0x2, PT
	000fe800080000000000010a0c0c7984 LDS.U8 R12, [R12+UR10+0x1]
	000e6200080000000000010a0d0b7984 LDS.U8 R11, [R13+UR10+0x1]
	001fe20007ffe00a0000001709097210 IADD3 R9, R9, R23, R10
	000fca00080000000000000a0d0a7c36 VIADD R10, R13, UR10
	000fe40007ffe00a000000010f077810 IADD3 R7, R15, 0x1, R10
	002fe20007ffe00c000000090b177210 IADD3 R23, R11, R9, R12
	000fea0003800000000000000000794d EXIT`)

// code takes lines that each start with an instruction as a number.
func code(listing string) (all []byte) {
	for line := range strings.Lines(strings.TrimSpace(listing)) {
		number, _ := new(big.Int).SetString(strings.Fields(line)[0], 16)
		instruction := number.FillBytes(make([]byte, 16))
		slices.Reverse(instruction)
		all = append(all, instruction...)
	}
	return all
}

const entry, buffer, parametersAt = 0x7f0000001000, 0x7f10fffffff0, 0x210

// state is a warp of a block of 32 threads, in a dump that has no memory.
type state struct {
	parameters []uint64
	register   func(name string, lane int) (uint32, bool)
}

func (s *state) ReadRegister(name string, offset int, into []byte) bool {
	word, known := s.register(name, offset/4)
	copy(into, binary.LittleEndian.AppendUint32(nil, word))
	return known
}

func (s *state) ReadConstant(bank int, offset uint64, into []byte) bool {
	data, _ := binary.Append(nil, binary.LittleEndian, s.parameters)
	at := offset - parametersAt
	return bank == 0 && at < uint64(len(data)) && copy(into, data[at:]) == len(into)
}

func (*state) ReadMemory(target.Space, int, uint64, []byte) bool { return false }
func (*state) Thread(lane int) ([3]uint32, bool)                 { return [3]uint32{uint32(lane)}, true }
func (*state) Returns(int) []uint64                              { return nil }
func (*state) Launch() fault.Launch {
	return fault.Launch{Entry: entry, Parameters: parametersAt, GridSize: [3]uint32{1, 1, 1}, BlockSize: [3]uint32{32, 1, 1}}
}

// warpAt returns a warp that faulted at one offset of some code, and stopped at another.
func warpAt(sm int, code []byte, faulted, stopped uint64, s *state) *fault.Warp {
	module := &elffile.File{Source: bytes.NewReader(code), Size: uint64(len(code)), Sections: []elffile.Section{
		{}, {Type: elf.SHT_PROGBITS, Flags: uint64(elf.SHF_EXECINSTR), Addr: entry, Size: uint64(len(code))},
	}}
	w := &fault.Warp{
		State: s, Program: fault.NewProgram(sm, func(uint64) *elffile.File { return module }),
		Valid: 1<<32 - 1, Active: 1<<32 - 1, Cause: fault.IllegalAddress, ErrorPC: entry + faulted,
	}
	for lane := range w.PC {
		w.PC[lane] = entry + stopped
	}
	return w
}

// registers returns those from r0 on, given for a lane.
func registers(of func(lane int64) []int64) func(string, int) (uint32, bool) {
	return func(name string, lane int) (uint32, bool) {
		for i, v := range of(int64(lane)) {
			if name == fmt.Sprint("r", i) {
				return uint32(v), true
			}
		}
		return 0, false
	}
}

const far = 1 << 26

func gatherIndex(lane int64) int64 {
	if lane == 5 {
		return far * 1024
	}
	return lane
}

func gatherState() *state {
	return &state{[]uint64{buffer, 0x7f2000000000, far}, registers(func(lane int64) []int64 {
		return []int64{gatherIndex(lane), 0, 4 * lane, 0x7f20, buffer + 4*gatherIndex(lane), 0, 0, lane}
	})}
}

func TestAnAddressThatALoadOverwroteIsWorkedOut(t *testing.T) {
	f := warpAt(90, gather, 0xb0, 0xd0, gatherState()).Fault()
	require.Len(t, f.Access.Addresses, 32)
	for lane, a := range f.Access.Addresses {
		assert.Equal(t, crash.Address{Lane: lane, Address: uint64(buffer + 4*gatherIndex(int64(lane)))}, a)
	}
	assert.Equal(t, []any{[]int{5}, 0, ""}, []any{f.Access.Suspects, f.Access.Base, f.Access.Unknown})

	var high [4]byte
	require.True(t, f.ReadRegister("r5", 4*5, high[:]), "the register is given as it was before the load")
	assert.Equal(t, uint32((buffer+4*far*1024)>>32), binary.LittleEndian.Uint32(high[:]))
}

func TestTheAddressIsThatOfTheLoadWhichRanFirst(t *testing.T) {
	const step = 4
	start := func(lane int64) int64 { return 0x400 + gatherIndex(lane)%300_001 }
	vector := registers(func(lane int64) []int64 { return []int64{0: 0, 7: start(lane), 13: start(lane) + 2*step - 1, 15: step} })
	a := warpAt(90, walk, 0x10, 0x90, &state{register: func(name string, lane int) (uint32, bool) {
		if uniform, isUniform := map[string]uint32{"ur9": step - 1, "ur10": step}[name]; isUniform {
			return uniform, true
		}
		return vector(name, lane)
	}}).Fault().Access
	require.Len(t, a.Addresses, 32, a.Unknown)
	for lane, given := range a.Addresses {
		assert.Equal(t, uint64(start(int64(lane))+step), given.Address)
	}
}

func TestNoAddressIsGivenWithoutProof(t *testing.T) {
	patched := func(offset int, opcode uint16) []byte {
		changed := slices.Clone(gather)
		binary.LittleEndian.PutUint16(changed[offset:], opcode)
		return changed
	}
	const textureFetch, absoluteJump = 0x7b60, 0x794a
	otherLaunch := gatherState()
	otherLaunch.parameters[0] += 64
	for reason, w := range map[string]*fault.Warp{
		"have been overwritten":          warpAt(90, patched(0xa0, textureFetch), 0xb0, 0xd0, gatherState()),
		"a jump that cannot be followed": warpAt(90, patched(0xe0, absoluteJump), 0xb0, 0xd0, gatherState()),
		"do not fit":                     warpAt(90, gather, 0xb0, 0xd0, otherLaunch),
		"not fit any way":                warpAt(90, gather, 0xb0, 0xe0, gatherState()), // past the wait for the load
	} {
		a := w.Fault().Access
		assert.Empty(t, a.Addresses, reason)
		assert.Zero(t, a.Suspects, reason)
		assert.Contains(t, a.Unknown, reason)
	}
	f := warpAt(70, gather, 0xb0, 0xd0, gatherState()).Fault()
	assert.Nil(t, f.Access)
	assert.Contains(t, f.RanOn, "processor")
}

// afterFill returns a warp whose loop has ended, and which waits at the barrier.
func afterFill(n int64) *fault.Warp {
	return warpAt(90, fill, 0x90, 0x100, &state{[]uint64{buffer, uint64(n)}, registers(func(lane int64) []int64 {
		if lane >= n {
			return []int64{lane, 0, 0, 0}
		}
		end := lane + 32*((n-lane+31)/32)
		return []int64{end, 0, buffer + 4*end, (buffer + 4*end) >> 32}
	})})
}

func TestAStoreInALoopIsKnownOnlyIfThereWasOneTurn(t *testing.T) {
	f := afterFill(20).Fault()
	assert.Equal(t, []fault.Lanes{1<<20 - 1, 0}, []fault.Lanes{f.Lanes, f.Others})
	require.Len(t, f.Access.Addresses, 20)
	assert.Equal(t, crash.Address{Lane: 19, Address: buffer + 4*19}, f.Access.Addresses[19])

	f = afterFill(33).Fault() // only lane 0 has a second turn
	assert.Empty(t, f.Access.Addresses)
	assert.Contains(t, f.Access.Unknown, "later turn")
	assert.False(t, f.ReadRegister("r0", 0, make([]byte, 4)))
}

func TestOnlyTheBarrierIsAWait(t *testing.T) {
	w := afterFill(20)
	assert.Equal(t, []crash.Wait{{Kind: crash.Barrier, Lanes: uint64(w.Valid), PC: entry + 0xf0}}, w.Waits())
	for lane := range 20 {
		w.PC[lane] = entry + 0xa0
	}
	for lane := 20; lane < 32; lane++ {
		w.PC[lane] = entry + 0xe0
	}
	assert.Equal(t, []crash.Wait{{Kind: crash.WarpBarrier, Lanes: uint64(w.Valid &^ (1<<20 - 1)), PC: entry + 0xe0}}, w.Waits())
}

func FuzzWarp(f *testing.F) {
	calls := code(`
		000fea0003c0000000000000000c7944 CALL.REL.NOINC 0x40
		000fea0003c000000000000000087944 CALL.REL.NOINC 0x40
		000fea000383fffffffffffc00f48947 @!P0 BRA 0x0
		000fea0003800000000000000000794d EXIT
		000ea2000c1f59000000000404057981 LDG.E.STRONG.SYS R5, desc[UR4][R4.64]
		004fc80003f05270000000050500780c ISETP.NE.AND P0, PT, R5, 0x5, PT
		000fea000383fffffffffffc00f48947 @!P0 BRA 0x40
		000fe200001008000000000501007387 STL [R1], R5
		000fea0003c3fffffffffffc00ec1944 @P1 CALL.REL.NOINC 0x40
		000fec0003c3ffffffffffff14607950 RET.REL.NODEC R20 0x0`)
	f.Add(gather, uint8(11), uint8(13), uint64(0))
	f.Add(fill, uint8(9), uint8(16), uint64(1))
	for seed := range uint64(20) {
		f.Add(calls, uint8(4+3*(seed%2)), uint8(seed%10), seed)
	}
	f.Fuzz(func(t *testing.T, code []byte, faulted, stopped uint8, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		count, mask := uint64(len(code)/16+1), []uint32{0, 1, 0xffffffff}[seed%3]
		s := &state{[]uint64{buffer, seed}, func(string, int) (uint32, bool) { return random.Uint32() & mask, random.IntN(8) > 0 }}
		w := warpAt([]int{90, 75, 86, 120}[seed>>8%4], code, 16*(uint64(faulted)%count), 16*(uint64(stopped)%count), s)
		w.Cause, w.Broken, w.Valid = fault.Cause(seed>>2%7), seed>>10&1 != 0, w.Valid>>(seed>>12%33)
		w.Active, w.PC[1] = w.Valid&fault.Lanes(^seed>>32), entry+16*random.Uint64N(count)
		if w.Broken {
			w.ErrorPC = 0
		}
		result := w.Fault()
		require.Zero(t, result.Lanes&result.Others)
		require.Zero(t, (result.Lanes|result.Others)&^w.Valid)
		if a := result.Access; a != nil {
			require.Subset(t, slices.Collect(result.Lanes.All()), a.Suspects)
			for _, address := range a.Addresses {
				require.True(t, result.Lanes.Has(address.Lane))
			}
		}
		result.ReadMemory(target.Generic, 0, seed, make([]byte, 4))
		for _, wait := range w.Waits() {
			w.Polled(wait)
		}
	})
}

// BenchmarkFault is the work for the one warp of each group that is shown.
func BenchmarkFault(b *testing.B) {
	for b.Loop() {
		afterFill(20).Fault()
	}
}

// BenchmarkWaits is the work for every warp of a dump.
func BenchmarkWaits(b *testing.B) {
	w := afterFill(20)
	for b.Loop() {
		w.Waits()
	}
}
