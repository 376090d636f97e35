package target_test

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

type waveRegisters map[string]uint64

func (w waveRegisters) get(name string) (uint64, bool) {
	value, ok := w[name]
	return value, ok
}

func ExampleTarget_Stop() {
	gfx90a, _ := target.AMDGPU.WithProcessor("gfx90a")
	atEntry := map[string]uint64{"ttmp0": 0x1a10, "ttmp1": 0x00027f3a}
	stop, _ := gfx90a.Stop(func(name string) (uint64, bool) {
		value, known := atEntry[name]
		return value, known
	}, target.CurrentTraps)
	fmt.Printf("%v at %#x\n", stop.Causes, stop.PC)
	// Output: abort at 0x7f3a00001a10
}

func amdProcessor(t testing.TB, name string) target.Target {
	t.Helper()
	processor, err := target.AMDGPU.WithProcessor(name)
	require.NoError(t, err)
	return processor
}

func trapsOf(t testing.TB, name string) target.Traps {
	t.Helper()
	traps, err := amdProcessor(t, name).Traps()
	require.NoError(t, err)
	return traps
}

var encodingComment = regexp.MustCompile(`encoding: \[(.*)\]`)

func assembleWords(t *testing.T, processor, source string) (words []uint32) {
	t.Helper()
	out, stderr, err := testtool.Try(t, source, "clang-23", "-cc1as", "-triple", "amdgcn-amd-amdhsa", "-target-cpu", processor, "-filetype", "asm", "-show-encoding")
	require.NoError(t, err, stderr)
	for _, match := range encodingComment.FindAllStringSubmatch(out, -1) {
		code, err := hex.DecodeString(strings.NewReplacer("0x", "", ",", "").Replace(match[1]))
		require.NoError(t, err)
		words = append(words, binary.LittleEndian.Uint32(code))
	}
	return words
}

func TestInstructionWordsAgreeWithLLVM(t *testing.T) {
	for _, p := range arch.Ref(target.AMDGPU).Spec().Processors {
		// Traps are described from gfx9 to gfx12, and LLVM has dropped gfx940 and gfx941.
		if regexp.MustCompile(`^gfx([678]..|94[01]|13.*)$`).MatchString(p.Name) {
			continue
		}
		traps := trapsOf(t, p.Name)
		want := assembleWords(t, p.Name, "s_trap 1\ns_trap 2\ns_trap 255\ns_endpgm\n")
		assert.Equal(t, want, []uint32{traps.Breakpoint(), traps.Trap(2), traps.Trap(255), traps.EndProgram()}, p.Name)
	}
}

func TestCanHalt(t *testing.T) {
	for name, haltsAtEnd := range map[string]bool{
		"gfx900": false, "gfx90a": false, "gfx942": true, "gfx1010": false, "gfx1030": true, "gfx1100": true, "gfx1200": true,
	} {
		traps, words := trapsOf(t, name), assembleWords(t, name, "s_endpgm\ns_nop 0\n")
		assert.Equal(t, haltsAtEnd, traps.CanHalt(words[0]), name)
		assert.True(t, traps.CanHalt(words[1]), name)
	}
	for _, name := range []string{"gfx1100", "gfx1200"} {
		words := assembleWords(t, name, "s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)\ns_sendmsg sendmsg(MSG_INTERRUPT)\n")
		assert.False(t, trapsOf(t, name).CanHalt(words[0]), name)
		assert.True(t, trapsOf(t, name).CanHalt(words[1]), name)
	}
}

func TestStop(t *testing.T) {
	const pc, handler, stopped, marked, handled = 0x7f3a00001a10, 0x7f0000000040, 1 << 30, 1 << 31, 1 << 18
	for _, c := range []struct {
		name, processor string
		registers       waveRegisters
		want            target.Stop
	}{
		{"only a PC", "gfx90a", waveRegisters{"pc": pc}, target.Stop{PC: pc}},
		{
			"at entry the rewind field is not applied", "gfx900", waveRegisters{"pc": handler, "ttmp0": 0x1a10, "ttmp1": 0x1e037f3a},
			target.Stop{PC: pc, Causes: target.CauseDebugTrap, TrapID: 3},
		},
		{
			"gfx12 has the id on top", "gfx1200", waveRegisters{"ttmp0": 0x1a10, "ttmp1": 0x1c007f3a},
			target.Stop{PC: pc, Causes: target.CauseBreakpoint, TrapID: 1},
		},
		{"57 bits", "gfx1250", waveRegisters{"ttmp0": 0x10, "ttmp1": 0x0d237f3a}, target.Stop{PC: 0x01237f3a00000010}},
		{"host trap", "gfx1030", waveRegisters{"ttmp0": 0x1a10, "ttmp1": 0x01047f3a}, target.Stop{PC: pc, Causes: target.CauseHostTrap}},
		{
			"parked after s_trap", "gfx1100", waveRegisters{"pc": handler, "ttmp6": stopped | 2<<25, "ttmp7": 0x1a14, "ttmp11": 1<<23 | 0x7f3a<<7 | 0x3f},
			target.Stop{PC: pc, Causes: target.CauseAbort, TrapID: 2},
		},
		{
			"gfx12 parks in ttmp10", "gfx1201",
			waveRegisters{"pc": handler, "ttmp6": stopped, "ttmp7": 9, "ttmp10": 0x1a10, "ttmp11": 0x7f3a << 7, "excp_flag_priv": 1 << 6},
			target.Stop{PC: pc, Causes: target.CauseIllegalInstruction},
		},
		{
			"gfx942 does not park", "gfx942", waveRegisters{"pc": pc + 4, "ttmp6": stopped | 15<<25, "ttmp7": 9, "ttmp11": marked | 9},
			target.Stop{PC: pc, Causes: target.CauseOtherTrap, TrapID: 15},
		},
		{
			"no s_trap ran before a host trap", "gfx942", waveRegisters{"pc": pc, "ttmp6": stopped | 4<<25, "trapsts": 1 << 22},
			target.Stop{PC: pc, Causes: target.CauseHostTrap},
		},
		{"never stopped", "gfx90a", waveRegisters{"pc": pc, "ttmp6": 7, "trapsts": 1<<28 | 0xa0}, target.Stop{PC: pc}},
		{"gfx942 with no mark", "gfx942", waveRegisters{"pc": pc, "ttmp6": stopped | 2<<25, "ttmp11": 9, "trapsts": 1 << 8}, target.Stop{PC: pc}},
		{
			"gfx942 with no mark, but halted by the handler", "gfx942", waveRegisters{"pc": pc + 4, "ttmp6": stopped | 2<<25, "ttmp11": 9, "status": handled},
			target.Stop{PC: pc, Causes: target.CauseAbort, TrapID: 2},
		},
		{
			"gfx12 with no mark", "gfx1200", waveRegisters{"pc": pc, "ttmp6": stopped, "ttmp8": 0, "ttmp10": 8, "ttmp11": 0, "status": handled, "excp_flag_priv": 1 << 6},
			target.Stop{PC: pc},
		},
		{
			"a pointer in ttmp6", "gfx906", waveRegisters{"pc": pc, "ttmp6": 0xe4c00040, "ttmp7": 0x7f3c, "ttmp11": 0, "status": 0x2000, "trapsts": 1 << 8},
			target.Stop{PC: pc, Unconfirmed: target.CauseMemoryViolation},
		},
		{"no code is parked at an odd address", "gfx906", waveRegisters{"pc": pc, "ttmp6": 0x64c00040, "ttmp7": 0x3b, "ttmp11": 0}, target.Stop{PC: pc}},
		{
			"gfx1250 has the id in ttmp11", "gfx1250", waveRegisters{"pc": pc + 4, "ttmp6": stopped | 1<<25, "ttmp8": marked, "ttmp10": 8, "ttmp11": 3 << 28},
			target.Stop{PC: pc, Causes: target.CauseDebugTrap, TrapID: 3},
		},
		{"page fault", "gfx90a", waveRegisters{"pc": pc, "trapsts": 1<<28 | 1<<8}, target.Stop{PC: pc, Causes: target.CauseMemoryFault}},
		{
			"flags count if enabled", "gfx90a", waveRegisters{"pc": pc, "trapsts": 0x2164, "mode": 1<<19 | 1<<14 | 1<<12},
			target.Stop{PC: pc, Causes: target.CauseMemoryViolation | target.CauseFloatDivideByZero | target.CauseWatchpoint2},
		},
		{"flags with no mode", "gfx90a", waveRegisters{"pc": pc, "trapsts": 0xa0}, target.Stop{PC: pc, Unconfirmed: target.CauseInexact | target.CauseWatchpoint0}},
		{
			"gfx12 flags", "gfx1200", waveRegisters{"pc": pc, "excp_flag_priv": 0x818, "excp_flag_user": 0x48, "trap_ctrl": 0xc0},
			target.Stop{PC: pc, Causes: target.CauseMemoryViolation | target.CauseSingleStep | target.CauseWatchpoint3 | target.CauseIntegerDivideByZero},
		},
		{
			"no processor", "", waveRegisters{"pc": pc, "ttmp6": stopped, "trapsts": 1<<20 | 1<<8},
			target.Stop{PC: pc, Causes: target.CauseMemoryViolation, Unconfirmed: target.CauseSingleStep},
		},
		{
			"no processor, but trapsts rules out gfx12", "", waveRegisters{"ttmp0": 0x1a10, "ttmp1": 0x27f3a, "trapsts": 0},
			target.Stop{PC: pc, Causes: target.CauseAbort, TrapID: 2},
		},
		{"no processor and no clue", "", waveRegisters{"ttmp0": 0x1a10, "ttmp1": 0x27f3a}, target.Stop{PC: pc, Unconfirmed: target.CauseAbort}},
	} {
		got, err := amdProcessor(t, c.processor).Stop(c.registers.get, target.CurrentTraps)
		require.NoError(t, err, c.name)
		assert.Equal(t, c.want, got, c.name)
	}
}

func TestStopInCode(t *testing.T) {
	const pc, nop = 0x1a10, 0xbf800000
	for _, processor := range []string{"gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1200"} {
		trap := trapsOf(t, processor).Trap
		for _, c := range []struct {
			name             string
			id               uint64
			before, at, want uint32
		}{
			{"stepped over", 2, trap(2), nop, pc - 4},
			{"an abort that was not stepped over", 2, nop, trap(2), pc},
			{"a rewound breakpoint after another trap", 1, trap(3), trap(1), pc},
			{"two in a row", 2, trap(2), trap(2), pc - 4},
			{"a breakpoint that the file does not hold", 1, nop, nop, pc - 4},
			{"an id that was cut", 15, nop, trap(0x3f), pc},
		} {
			code := func(address uint64) (uint32, bool) {
				word, known := map[uint64]uint32{pc - 4: c.before, pc: c.at}[address]
				return word, known
			}
			registers := waveRegisters{"pc": pc, "ttmp6": 1<<30 | c.id<<25}
			got, err := amdProcessor(t, processor).StopIn(code, registers.get, target.CurrentTraps)
			require.NoError(t, err)
			assert.Equal(t, uint64(c.want), got.PC, "%s: %s", processor, c.name)
		}
	}

	onlyPC := func(address uint64) (uint32, bool) { return nop, address == pc }
	junk := waveRegisters{"pc": pc, "ttmp6": 0x64c00040, "ttmp7": 0x7f3c, "ttmp11": 0, "status": 0}
	got, err := amdProcessor(t, "gfx90a").StopIn(onlyPC, junk.get, target.CurrentTraps)
	require.NoError(t, err)
	assert.Equal(t, target.Stop{PC: pc}, got, "a wave in the program is not parked outside it")
}

func TestAMDNames(t *testing.T) {
	assert.Equal(t, []string{"ADDRESS_ERROR"}, target.CauseMemoryViolation.AMDNames())
	assert.Equal(t, []string{"WATCHPOINT", "MEMORY_VIOLATION"},
		(target.CauseMemoryFault | target.CauseWatchpoint1 | target.CauseWatchpoint2 | target.CauseContextSave).AMDNames())
	named := arch.Ref(target.AMDGPU).Spec().Evaluation.CauseNamed
	for _, name := range (^target.Cause(0)).AMDNames() {
		assert.Equal(t, []string{name}, target.Cause(named(name)).AMDNames())
	}
	assert.Zero(t, named("RESERVED"))
}

func TestStopRefuses(t *testing.T) {
	parked := waveRegisters{"pc": 0x40, "ttmp6": 1 << 30, "ttmp7": 0x1a10, "ttmp11": 0}
	_, err := target.AMDGPU.Stop(parked.get, target.CurrentTraps)
	assert.ErrorIs(t, err, target.ErrNeedsProcessor)
	_, err = target.AMDGPU.Stop(waveRegisters{"pc": 0, "trapsts": 0, "trap_ctrl": 0}.get, target.CurrentTraps)
	assert.ErrorContains(t, err, "no processor has both")
	for _, vendor := range target.All() {
		_, err = vendor.Stop(waveRegisters{}.get, target.CurrentTraps)
		assert.ErrorContains(t, err, `"pc" is missing`, vendor)
	}
	_, err = target.Intel.Traps()
	assert.ErrorIs(t, err, target.ErrNoTraps)
	_, err = amdProcessor(t, "gfx803").Traps()
	assert.ErrorIs(t, err, target.ErrNoTraps)
}

func TestTrapConventions(t *testing.T) {
	meanings := func(c target.TrapConvention) (names []string) {
		for id := range uint8(5) {
			names = append(names, c.Meaning(id).String())
		}
		return names
	}
	assert.Equal(t, []string{"", "breakpoint", "abort", "debug trap", "trap"}, meanings(target.CurrentTraps))
	assert.Equal(t, []string{"debug event", "debug trap", "abort", "debug event", "debug event"}, meanings(target.Traps2018))

	// The 2018 handler left the PC on the s_trap, and gave ttmp6 no meaning.
	got, err := amdProcessor(t, "gfx900").Stop(waveRegisters{"ttmp0": 0x1a10, "ttmp1": 1 << 16, "ttmp6": 1 << 30}.get, target.Traps2018)
	require.NoError(t, err)
	assert.Equal(t, target.Stop{PC: 0x1a10, Causes: target.CauseDebugTrap, TrapID: 1}, got)
}

func TestPayload(t *testing.T) {
	for causes, want := range map[target.Cause]uint32{
		target.CauseAbort: 0x405, target.CauseOtherTrap: 0x805, target.CauseMath: 0x1005,
		target.CauseIllegalInstruction | target.CauseMemoryFault: 0x6005, target.CauseMemoryViolation: 0x8005,
	} {
		payload, err := target.CurrentTraps.Payload(5, causes)
		require.NoError(t, err)
		assert.Equal(t, want, payload, causes)
		doorbell, got := target.CurrentTraps.ParsePayload(want)
		assert.Equal(t, uint32(5), doorbell)
		assert.Equal(t, causes, got)
	}
	payload, err := target.CurrentTraps.Payload(0x3ff, target.CauseOverflow|target.CauseBreakpoint)
	require.NoError(t, err)
	assert.Equal(t, uint32(0x1bff), payload)
	payload, err = target.Traps2018.Payload(0xfff, target.CauseDebugEvent)
	require.NoError(t, err)
	assert.Equal(t, uint32(0x800fff), payload)

	_, err = target.CurrentTraps.Payload(0x400, 0)
	assert.ErrorContains(t, err, "the highest is 1023")
	_, err = target.CurrentTraps.Payload(0, target.CauseAbort|target.CauseSingleStep)
	assert.ErrorContains(t, err, "no bit for: single step")
}

// numberedWords returns size bytes in which each word holds its own offset.
func numberedWords(size int) (data []byte) {
	for len(data) < size {
		data = binary.LittleEndian.AppendUint32(data, uint32(len(data)))
	}
	return data
}

func TestParseRecord(t *testing.T) {
	type span struct{ offset, size int }
	for _, c := range []struct {
		processor string
		shape     target.RecordShape
		size, lds int
		want      map[string]span
		absent    []string
	}{
		{"gfx90a", target.RecordShape{VGPRs: 4, AGPRs: 4, SGPRs: 112, LDSBytes: 0x100}, 0xb80, 0xa40, map[string]span{
			"v3": {0x300, 256}, "a0": {0x400, 256}, "s101": {0x994, 4}, "vcc": {0x9a8, 8}, "m0": {0x9c0, 4}, "pc": {0x9c4, 8},
			"exec": {0x9cc, 8}, "status": {0x9d4, 4}, "trapsts": {0x9d8, 4}, "mode": {0x9e4, 4}, "ttmp4": {0xa10, 4}, "ttmp13": {0xa34, 4},
		}, []string{"v4", "s102", "ttmp0", "ttmp12"}},
		{"gfx900", target.RecordShape{VGPRs: 4, SGPRs: 16}, 0x4c0, 0, map[string]span{
			"s11": {0x42c, 4}, "s12": {0x45c, 4}, "s13": {0x460, 4}, "s15": {0x43c, 4},
			"flat_scratch": {0x428, 8}, "xnack_mask": {0x45c, 8}, "vcc": {0x438, 8}, "pc": {0x444, 8},
		}, []string{"s16", "a0"}},
		{"gfx1030", target.RecordShape{Lanes: 64, VGPRs: 4, SharedVGPRs: 8}, 0xa80, 0, map[string]span{
			"s0": {0x800, 4}, "s105": {0x9a4, 4}, "vcc": {0x9a8, 8}, "mode": {0xa20, 4},
		}, []string{"v4", "s106"}},
		{"gfx1200", target.RecordShape{Lanes: 32, VGPRs: 8}, 0x680, 0, map[string]span{
			"v7": {0x380, 128}, "vcc": {0x5a8, 4}, "exec": {0x60c, 4}, "state_priv": {0x614, 4}, "excp_flag_priv": {0x618, 4},
			"excp_flag_user": {0x62c, 4}, "trap_ctrl": {0x630, 4}, "status": {0x634, 4}, "ttmp10": {0x668, 4}, "scratch_base": {0x624, 8},
		}, []string{"trapsts"}},
	} {
		data := numberedWords(c.size)
		r, err := trapsOf(t, c.processor).ParseRecord(data, c.shape)
		require.NoError(t, err, c.processor)
		for name, s := range c.want {
			assert.Equal(t, data[s.offset:][:s.size], r.Registers[name], "%s %s", c.processor, name)
		}
		for _, name := range c.absent {
			assert.NotContains(t, r.Registers, name, c.processor)
		}
		assert.Equal(t, data[c.lds:][:c.shape.LDSBytes], r.LDS, c.processor)

		_, err = trapsOf(t, c.processor).ParseRecord(data[4:], c.shape)
		assert.ErrorContains(t, err, "its register counts imply")
	}
}

func TestRecordWithFreedVGPRs(t *testing.T) {
	data := make([]byte, 0x680)
	binary.LittleEndian.PutUint32(data[0x614:], 1<<24)
	for processor, has := range map[string]bool{"gfx1030": true, "gfx1100": false} {
		r, err := trapsOf(t, processor).ParseRecord(data, target.RecordShape{Lanes: 32, VGPRs: 8})
		require.NoError(t, err)
		assert.Equal(t, has, r.Registers["v0"] != nil, processor)
	}
}

func FuzzRecord(f *testing.F) {
	f.Add(uint16(0x4c0), 0, 4, 0, 0, 16, 0)
	f.Add(uint16(0x680), 32, 8, 0, 0, 0, 0)
	f.Add(uint16(0x80), 64, -1, 1, 0, 6, -24)
	f.Fuzz(func(t *testing.T, size uint16, lanes, vgprs, agprs, shared, sgprs, lds int) {
		shape := target.RecordShape{Lanes: lanes, VGPRs: vgprs, AGPRs: agprs, SharedVGPRs: shared, SGPRs: sgprs, LDSBytes: lds}
		for _, processor := range []string{"gfx90a", "gfx1100", "gfx1200"} {
			if r, err := trapsOf(t, processor).ParseRecord(make([]byte, size), shape); err == nil {
				require.Len(t, r.Registers["pc"], 8)
			}
		}
	})
}
