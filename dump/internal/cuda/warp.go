package cuda

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/dump/internal/fault"
	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/cursor"
)

const (
	warpLanes     = 32
	registerBytes = 4
)

// warp is the state of a warp. One that stands for an SM's fault has no lanes.
type warp struct {
	core               *core
	program            *fault.Program
	lanes              uint32 // the section of the table of lanes
	own, block, device owner
	entryOf            [warpLanes]uint8 // each lane's index in that table
	gridID             uint64
	blockIndex         crash.Index
	sharedSize         uint32
	valid, active      uint32 // masks of lanes
	inDriver           uint32 // the lanes whose registers are those of a call into the driver

	exception       exception
	errorPC, trapPC uint64 // 0 for none
	broken          bool   // the driver's isWarpBroken
	waits           []crash.Wait
	wait            *crash.Wait  // that of the lanes which are shown first, or nil
	fault           *fault.Fault // nil until it is asked for
}

// The fields of a lane's entry.
const (
	lanePC           = 0
	laneNumber       = 16
	laneThread       = 20
	laneException    = 32
	laneSyscallDepth = 40
)

// survey records which lanes are left. It returns the mask of those that have an exception.
func (s *warp) survey() (faulted uint32) {
	t := s.core.table(s.lanes, cudaLaneTable)
	for i := range min(t.len(), warpLanes) {
		lane := t.entry(i)
		number := lane.u32(laneNumber)
		if number >= warpLanes {
			continue
		}
		bit := uint32(1) << number
		s.valid |= bit
		s.entryOf[number] = uint8(i)
		code := exception(lane.u32(laneException))
		if code != 0 {
			faulted |= bit
			s.exception = cmp.Or(s.exception, code)
		}
		// The driver leaves its own frames out of a lane's stack, but gives the
		// registers that it stopped with. Only newer ones say which lanes those are.
		if code == exceptionAssert {
			s.inDriver |= bit
		}
		if lane.u32(laneSyscallDepth) != 0 {
			s.inDriver &^= bit
		}
	}
	// Lanes that were waiting elsewhere may carry the exception too.
	return cmp.Or(faulted&s.active, faulted)
}

// lane returns a lane's entry, or nil if it has exited.
func (s *warp) lane(number int) (owner, entry) {
	if uint(number) >= warpLanes || s.valid>>number&1 == 0 {
		return owner{}, nil
	}
	t := s.core.table(s.lanes, cudaLaneTable)
	i := int(s.entryOf[number])
	if i >= t.len() { // the file can no longer be read
		return owner{}, nil
	}
	return owner{s.lanes, uint32(i)}, t.entry(i)
}

// Thread returns the index in its block of a lane's thread.
func (s *warp) Thread(lane int) (crash.Index, bool) {
	if _, e := s.lane(lane); e != nil {
		return e.xyz(laneThread), true
	}
	return crash.Index{}, false
}

// trace returns a lane's PC and return addresses. A lane that has trapped or waits at a
// barrier has its PC after that instruction, often on the next line, and is put back on it.
func (s *warp) trace(lane int) []uint64 {
	const returnAddress, level = 8, 16
	at, e := s.lane(lane)
	if e == nil {
		return nil
	}
	trace := []uint64{e.u64(lanePC)}
	if s.trapPC != 0 && s.active>>lane&1 != 0 {
		trace[0] = s.trapPC
	}
	for _, wait := range s.waits {
		if wait.Lanes>>lane&1 != 0 && !wait.ReadsMemory() {
			trace[0] = wait.PC
		}
	}
	for _, call := range s.core.entries(at, cudaBacktrace) {
		if int64(call.u32(level)) != int64(len(trace)-1) {
			break
		}
		// In optimised code the driver may list a register that no longer holds the return address.
		if !s.program.FollowsCall(call.u64(returnAddress)) {
			return append(trace, s.program.SoleCallers(faultState{s}.Launch().Entry, trace[len(trace)-1])...)
		}
		trace = append(trace, call.u64(returnAddress))
	}
	return trace
}

// registerFiles gives the section that holds each kind of register, by its prefix.
var registerFiles = map[string]elf.SectionType{
	"r": cudaRegisters, "p": cudaPredicates, "ur": cudaUniformRegisters, "up": cudaUniformPredicates,
}

func (s *warp) ReadRegister(name string, offset int, into []byte) bool {
	fill := func(data []byte) bool {
		return offset >= 0 && offset <= len(data) && copy(into, data[offset:]) == len(into)
	}
	if name == "exec" {
		return fill(binary.LittleEndian.AppendUint32(nil, s.active&s.valid))
	}
	prefix := strings.TrimRight(name, "0123456789")
	number, err := strconv.ParseUint(name[len(prefix):], 10, 16)
	kind, known := registerFiles[prefix]
	switch {
	case err != nil || !known || s.valid == 0:
		return false
	case kind == cudaUniformRegisters || kind == cudaUniformPredicates:
		return s.inDriver == 0 && fill(s.word(s.own, kind, number))
	}
	for len(into) > 0 {
		lane := offset / registerBytes
		at, e := s.lane(lane)
		// The driver does give the stack pointer of the frame that called it.
		if e == nil || offset < 0 || s.inDriver>>lane&1 != 0 && name != "r1" {
			return false
		}
		word := s.word(at, kind, number)
		if word == nil {
			return false
		}
		n := copy(into, word[offset%registerBytes:])
		into, offset = into[n:], offset+n
	}
	return true
}

// word returns a register of a lane or of the warp, or nil.
func (s *warp) word(of owner, kind elf.SectionType, number uint64) []byte {
	c := cursor.At(s.core.table(s.core.part(of, kind), kind).data, number*registerBytes)
	return c.Bytes(registerBytes)
}
