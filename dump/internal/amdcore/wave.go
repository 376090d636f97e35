package amdcore

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"github.com/dwarfgen/dwarfgen/dump/internal/amdcode"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/target"
)

// span is a run of global memory.
type span struct{ address, size uint64 }

// wave is the state of a wave in a core file.
type wave struct {
	crash.Unknown
	added  *crash.Wave
	group  uint64 // the number of its workgroup in the core
	packet record // of its dispatch; nil if that is not known
	wait   *amdcode.Wait

	queue        *queue
	xcc          uint32
	engine, slot int                // which place it has in the queue's scratch
	shape        target.RecordShape // without the LDS
	end          uint64             // address after its record's ttmps
	lds, scratch span
	position     int      // of the wave in its workgroup
	groupSize    [3]int64 // in threads; zeros if not known

	// Once the wave has been added, these two are kept apart from the other
	// registers, so that grouping waves reads no records.
	pc, exec  []byte
	registers map[string][]byte // nil until another is asked for
}

// readRecord reads the end of the wave's record, as much as has a shape. It
// returns nil if the core lacks it.
func (w *wave) readRecord(shape target.RecordShape) map[string][]byte {
	size := recordBytes(shape)
	parsed, _ := w.queue.traps.ParseRecord(w.queue.core.memory.record(w.end-uint64(size), size), shape)
	return parsed.Registers
}

func (w *wave) readScalars() map[string][]byte {
	return w.readRecord(target.RecordShape{Lanes: w.shape.Lanes, SGPRs: w.shape.SGPRs})
}

// scalars are a wave's scalar registers.
type scalars map[string][]byte

func (s scalars) value(name string) (uint64, bool) { return cursor.Uint(s[name]), s[name] != nil }
func (s scalars) word(name string) uint32          { return uint32(cursor.Uint(s[name])) }

// add adds the wave to the dump, and returns false if its registers cannot be read.
func (w *wave) add() bool {
	q, core := w.queue, w.queue.core
	registers := scalars(w.readScalars())
	if registers == nil {
		return false
	}
	added := crash.NewWave(fmt.Sprintf("GPU %d, queue %d", q.agent.id, q.id), w, inspect.Stopped{Target: q.target, Lanes: w.shape.Lanes, State: w})
	w.added, added.BlockID = added, w.group
	w.scratch = w.findScratch(registers)
	w.findDispatch(added, registers)
	w.dropStale(registers)
	added.Stop, _ = q.target.StopIn(core.memory.word, registers.value, target.CurrentTraps) // a record has a PC
	added.Causes &^= target.CauseContextSave                                                // every wave in a core was asked to save itself
	if added.Causes == 0 {
		added.Notes = append(added.Notes, amdcode.NoteNotStopped)
	}
	w.pc = binary.LittleEndian.AppendUint64(nil, added.PC)
	w.exec = slices.Clone(registers["exec"])
	core.dump.Add(added)
	return true
}

// dropStale removes the registers that may hold junk, so that no stop reason is
// read from them. Unlike a snapshot, a core says whether the hardware set up the ttmps.
func (w *wave) dropStale(registers scalars) {
	const skipExport = 18 // in STATUS
	q := w.queue
	// Since version 10 the handler sets this bit of the waves that it halts.
	if halted := q.core.abi >= 10 && q.layout.major < 12 && bit(registers.word("status"), skipExport); !halted {
		delete(registers, "status")
		if !q.agent.setUp {
			clear(registers["ttmp6"])
		}
	}
	if q.core.abi < 9 && q.layout.major == 11 { // the handler did not yet park these waves
		delete(registers, "ttmp7")
	}
}

// findScratch returns the wave's part of the queue's scratch, or none.
func (w *wave) findScratch(registers scalars) span {
	q, layout := w.queue, w.queue.layout
	granule := uint64(256)
	if layout.major < 11 {
		granule = 1024
	}
	own, hasOwn := registers.value(layout.scratchRegister)
	if q.descriptor == nil {
		if !hasOwn || own == 0 {
			return span{}
		}
		return span{own, granule * uint64(layout.scratchSize.of(^uint32(0)))}
	}
	ringSize := q.descriptor.u32(12)
	size := granule * uint64(layout.scratchSize.of(ringSize))
	if q.core.abi > 10 && w.xcc > 0 { // the descriptor no longer says where this XCC's scratch starts
		return span{own, size}
	}
	slots := bitField{11, 0}.of(ringSize)
	if layout.major < 11 { // it counts those of all engines
		engines := int(q.agent.engines)
		if engines <= 0 || slots%engines != 0 {
			return span{}
		}
		slots /= engines
	}
	address := q.descriptor.u64(32) + uint64(w.xcc)*q.descriptor.u64(40) + uint64(w.engine*slots+w.slot)*size
	if hasOwn && own != address {
		return span{}
	}
	return span{address, size}
}

// findDispatch fills in where the wave is in its grid, if the hardware left that in the ttmps.
func (w *wave) findDispatch(added *crash.Wave, registers scalars) {
	q := w.queue
	block, position, known := w.placeInGrid(registers)
	if !known {
		return
	}
	added.Block = &block
	added.Name += fmt.Sprintf(", wave %d of its workgroup", position)
	offset := packetBytes * uint64(q.layout.packet.of(registers.word(q.layout.packetRegister)))
	packet := q.core.memory.record(q.ring+offset, packetBytes)
	if offset >= q.ringBytes || packet == nil {
		return
	}
	w.packet = packet
	descriptor := packet.u64(packetDescriptor)
	if entry := q.core.memory.record(descriptor+descriptorEntryOffset, 8); entry != nil {
		added.Kernel.Address = descriptor + entry.u64(0)
		q.core.entries[added.Kernel.Address] = true
	}
	var size [3]int64
	for i := range size {
		// The last workgroup of a grid may be smaller than the others.
		whole := int64(packet.u16(packetGroupSize + 2*i))
		size[i] = min(whole, int64(packet.u32(packetGridSize+4*i))-whole*int64(block[i]))
		if size[i] <= 0 {
			return
		}
	}
	w.position, w.groupSize = position, size
}

// Thread returns the index in its workgroup of a lane's thread.
func (w *wave) Thread(lane int) (crash.Index, bool) {
	size := w.groupSize
	if size[0] == 0 || lane < 0 || lane >= w.shape.Lanes {
		return crash.Index{}, false
	}
	n := int64(w.position*w.shape.Lanes + lane)
	x, y, z := n%size[0], n/size[0]%size[1], n/size[0]/size[1]
	return crash.Index{uint32(x), uint32(y), uint32(z)}, z < size[2]
}

// Polled implements [crash.Analysis].
func (w *wave) Polled(crash.Wait) (crash.Polled, bool) { return w.wait.Polled(w) }

// placeInGrid returns the index of the wave's workgroup, and the wave's in that.
func (w *wave) placeInGrid(registers scalars) (block crash.Index, position int, known bool) {
	q := w.queue
	ttmp := func(n int) uint32 { return registers.word("ttmp" + strconv.Itoa(n)) }
	if q.layout.major == 12 {
		block[0] = ttmp(9)
		if hasYZ := bit(ttmp(8), 30); hasYZ {
			block[1], block[2] = ttmp(7)&0xffff, ttmp(7)>>16
		}
		return block, bitField{29, 25}.of(ttmp(8)), q.agent.setUp
	}
	// A debugger sets bit 31 of ttmp6 in waves that are older than the set-up.
	// On gfx94 that register means nothing until ttmp11 says so.
	older := q.core.abi >= 10 && bit(ttmp(6), 31) && (q.layout.packetRegister == "ttmp6" || bit(ttmp(11), 31))
	return crash.Index{ttmp(8), ttmp(9), ttmp(10)}, bitField{5, 0}.of(ttmp(11)), q.agent.setUp && !older
}

// ReadRegister implements [inspect.State].
func (w *wave) ReadRegister(name string, offset int, into []byte) bool {
	data := w.exec
	if name == "pc" {
		data = w.pc
	} else if name != "exec" {
		if w.registers == nil {
			w.registers = w.readRecord(w.shape)
		}
		if w.registers == nil {
			w.registers = w.readScalars()
		}
		data = w.registers[name]
	}
	return 0 <= offset && offset <= len(data) && copy(into, data[offset:]) == len(into)
}

// ReadMemory implements [inspect.State].
func (w *wave) ReadMemory(space target.Space, lane int, address uint64, into []byte) bool {
	switch agent := w.queue.agent; {
	case space == target.Generic && agent.shared.holds(address):
		return w.readIn(w.lds, address-agent.shared.first, into)
	case space == target.Generic && agent.private.holds(address):
		return w.readPrivate(lane, address-agent.private.first, into)
	case space == target.Generic, space == target.Global:
		return w.queue.core.memory.read(address, into)
	case space == target.Shared:
		return w.readIn(w.lds, address, into)
	case space == target.PrivateWave:
		return w.readIn(w.scratch, address, into)
	case space == target.Private:
		return w.readPrivate(lane, address, into)
	}
	return false
}

func (w *wave) readIn(s span, offset uint64, into []byte) bool {
	return elffile.Within(offset, uint64(len(into)), s.size) && w.queue.core.memory.read(s.address+offset, into)
}

// readPrivate reads one lane's scratch. The lanes' words are interleaved.
func (w *wave) readPrivate(lane int, address uint64, into []byte) bool {
	if lane < 0 || lane >= w.shape.Lanes || address >= w.scratch.size {
		return false
	}
	for len(into) > 0 {
		word, within := address/4, address%4
		n := min(len(into), int(4-within))
		if !w.readIn(w.scratch, 4*(word*uint64(w.shape.Lanes)+uint64(lane))+within, into[:n]) {
			return false
		}
		into, address = into[n:], address+uint64(n)
	}
	return true
}
