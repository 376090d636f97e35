package cuda

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/dump/internal/crash"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/target"
)

const (
	warpLanes     = 32
	registerBytes = 4
	// windowBytes is the size of the generic addresses' windows onto shared and local memory.
	windowBytes = 1 << 24
)

// warp is the state of a warp. The zero value has no lanes and knows nothing.
type warp struct {
	core               *core
	lanes              uint32 // the section of the table of lanes
	own, block, device owner
	entryOf            [warpLanes]uint8 // each lane's index in that table
	gridID             uint64
	valid, active      uint32 // masks of lanes
	inDriver           uint32 // the lanes whose registers are those of a call into the driver
}

// The fields of a lane's entry.
const (
	lanePC           = 0
	laneNumber       = 16
	laneThread       = 20
	laneException    = 32
	laneSyscallDepth = 40
)

// readWarp takes the section of a warp's lanes, and returns the wave and its SM.
// The wave is nil if the warp has no lanes, or is not in the tree of tables.
func (c *core) readWarp(lanes uint32) (*crash.Wave, owner) {
	var owners [4]owner
	var entries [4]*entry
	below := lanes
	for i, kind := range []elf.SectionType{cudaWarpTable, cudaBlockTable, cudaSMTable, cudaDeviceTable} {
		owners[i], entries[i] = c.ownerOf(below, kind)
		if entries[i] == nil {
			return nil, owner{}
		}
		below = owners[i].table
	}
	own, block, sm, device := entries[0], entries[1], entries[2], entries[3]
	state := &warp{
		core: c, lanes: lanes, own: owners[0], block: owners[1], device: owners[3],
		gridID: block.u64(0), active: own.u32(16), inDriver: own.u32(48),
	}
	faulted, exception := state.survey()
	if state.valid == 0 {
		return nil, owner{}
	}
	w := crash.NewWave(fmt.Sprintf("%s, SM %d, warp %d", deviceName(device), sm.u32(0), own.u32(8)), inspect.Stopped{
		Exception: exception, Faulted: uint64(faulted), Target: targetOf(device), Lanes: warpLanes,
		State: state, Trace: state.trace, Code: c.modules.CodeAt,
	})
	w.Block = new(block.xyz(8))
	// The lanes have usually run on from the instruction that faulted.
	if hasErrorPC := own.u32(24) != 0; hasErrorPC {
		w.Stop.PC, w.Exception = own.u64(0), cmp.Or(w.Exception, exceptionName(sm.u32(8)))
		return w, owners[2]
	}
	trace := state.trace(bits.TrailingZeros32(cmp.Or(faulted, state.active&state.valid, state.valid)))
	w.Stop.PC, w.Callers = trace[0], fmt.Sprint(trace[1:])
	if w.Exception != "" && w.Exception != exceptionName(exceptionAssert) {
		w.Notes = append(w.Notes, "The dump has no PC for the exception, so the faulting instruction may lie before this line.")
	}
	return w, owners[2]
}

// survey records which lanes are left. It returns the mask of those that have an
// exception, and the exception's name.
func (s *warp) survey() (faulted uint32, name string) {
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
		exception := lane.u32(laneException)
		if exception != 0 {
			faulted |= bit
			name = cmp.Or(name, exceptionName(exception))
		}
		// The driver leaves its own frames out of a lane's stack, but gives the
		// registers that it stopped with. Only newer ones say which lanes those are.
		if exception == exceptionAssert {
			s.inDriver |= bit
		}
		if lane.u32(laneSyscallDepth) != 0 {
			s.inDriver &^= bit
		}
	}
	// Lanes that were waiting elsewhere may carry the exception too.
	return cmp.Or(faulted&s.active, faulted), name
}

// lane returns a lane's entry, or nil if it has exited.
func (s *warp) lane(number int) (owner, *entry) {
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

func (s *warp) trace(lane int) []uint64 {
	const returnAddress, level = 8, 16
	at, e := s.lane(lane)
	if e == nil {
		return nil
	}
	trace := []uint64{e.u64(lanePC)}
	for _, call := range s.core.entries(at, cudaBacktrace) {
		if int64(call.u32(level)) != int64(len(trace)-1) {
			break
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

func (s *warp) ReadMemory(space target.Space, lane int, address uint64, into []byte) bool {
	if s.valid == 0 {
		return false
	}
	c := s.core
	switch space {
	case target.Private:
		at, e := s.lane(lane)
		return e != nil && c.readPart(at, cudaLocalMemory, address, into)
	case target.Shared:
		return c.readPart(s.block, cudaSharedMemory, address, into)
	case target.Param:
		const parametersOffset = 48 // in constant bank 0
		at, grid := s.find(cudaGridTable, s.gridID)
		return grid != nil && c.readPart(at, cudaParameters, address-grid.u64(parametersOffset), into)
	case target.Generic:
		return s.readGeneric(lane, address, into)
	}
	return space == target.Global && c.readGlobal(address, into)
}

// find returns the entry of one of the device's tables that starts with an id, or nil.
func (s *warp) find(kind elf.SectionType, id uint64) (owner, *entry) {
	for at, e := range s.core.entries(s.device, kind) {
		if e.u64(0) == id {
			return at, e
		}
	}
	return owner{}, nil
}

func (s *warp) readGeneric(lane int, address uint64, into []byte) bool {
	const contextID, sharedWindow, localWindow = 8, 8, 16
	_, grid := s.find(cudaGridTable, s.gridID)
	if grid == nil {
		return false
	}
	switch _, context := s.find(cudaContextTable, grid.u64(contextID)); {
	case context == nil:
		return false
	case address-context.u64(sharedWindow) < windowBytes:
		return s.ReadMemory(target.Shared, lane, address-context.u64(sharedWindow), into)
	case address-context.u64(localWindow) < windowBytes:
		return s.ReadMemory(target.Private, lane, address-context.u64(localWindow), into)
	}
	return s.core.readGlobal(address, into)
}

func (c *core) readPart(of owner, kind elf.SectionType, address uint64, into []byte) bool {
	index := c.part(of, kind)
	return index != 0 && c.readSection(&c.sections[index], address, into)
}

func (c *core) readGlobal(address uint64, into []byte) bool {
	i := sort.Search(len(c.global), func(i int) bool { return c.global[i].address > address })
	// Constant banks are dumped again within the allocations that hold them.
	const mostOverlapping = 16
	return slices.ContainsFunc(c.global[max(i-mostOverlapping, 0):i], func(s *section) bool { return c.readSection(s, address, into) })
}

func (c *core) readSection(s *section, address uint64, into []byte) bool {
	if address < s.address || !elffile.Within(address-s.address, uint64(len(into)), s.size) {
		return false
	}
	n, _ := c.file.Open(s.offset, s.size).ReadAt(into, int64(address-s.address))
	return n == len(into)
}
