package amdcore

import (
	"errors"
	"fmt"

	"github.com/dwarfgen/dwarfgen/dump/internal/amdcode"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/limit"
	"github.com/dwarfgen/dwarfgen/target"
)

// queue is a queue of dispatches. Its waves are saved in one area for each
// XCC, where a control stack lists them and their records go downwards:
//
//	header | ... | control stack | record n | ... | record 1 | record 0 | ...
type queue struct {
	core   *core
	agent  *agent
	id     uint32
	target target.Target
	traps  target.Traps
	layout *stackLayout

	ring, ringBytes uint64
	area, areaBytes uint64 // of the first XCC; the others follow it
	// descriptor is the runtime's amd_queue_t from its read index on, or nil.
	descriptor record
}

// bitField is the bits from low to high of a word.
type bitField struct{ high, low uint }

func (f bitField) of(word uint32) int { return int(word >> f.low & (1<<(f.high-f.low+1) - 1)) }

func bit(word uint32, n uint) bool { return word>>n&1 != 0 }

// stackLayout says how a generation of processors describes its saved waves.
type stackLayout struct {
	major int

	// A state word gives the shape of the records after it.
	registers  func(state uint32) target.RecordShape
	lds        bitField
	ldsGranule int // in bytes

	engine bitField // of a wave word

	// scratchSize is the size of a wave's scratch in the ring size register. It
	// counts KiB before gfx11, and 256 bytes from then on.
	scratchSize bitField
	// scratchRegister names the register with the address of the wave's scratch,
	// where the hardware sets one.
	scratchRegister string

	// packetRegister holds the index of the wave's dispatch in the ring.
	packetRegister string
	packet         bitField
}

func gfx9Registers(state uint32) target.RecordShape {
	return target.RecordShape{Lanes: 64, VGPRs: 4 * (bitField{5, 0}.of(state) + 1), SGPRs: 16 * bitField{8, 6}.of(state)}
}

func gfx908Registers(state uint32) target.RecordShape {
	shape := gfx9Registers(state)
	shape.AGPRs = shape.VGPRs
	return shape
}

// gfx90aRegisters splits one allocation into VGPRs and AGPRs.
func gfx90aRegisters(state uint32) target.RecordShape {
	shape := gfx9Registers(state)
	both := 2 * shape.VGPRs
	shape.VGPRs = 4 * (bitField{29, 24}.of(state) + 1)
	shape.AGPRs = both - shape.VGPRs
	return shape
}

func gfx10Registers(state uint32) target.RecordShape {
	shape := target.RecordShape{Lanes: 64, VGPRs: 4 * (bitField{5, 0}.of(state) + 1), SGPRs: 128}
	shape.SharedVGPRs = 8 * bitField{29, 26}.of(state)
	if bit(state, 24) {
		shape.Lanes, shape.VGPRs = 32, 2*shape.VGPRs
	}
	return shape
}

var gfx10Stack = stackLayout{
	major: 10, registers: gfx10Registers, lds: bitField{17, 10}, ldsGranule: 512,
	engine: bitField{25, 24}, scratchSize: bitField{24, 12}, packetRegister: "ttmp6", packet: bitField{24, 0},
}

var stackLayouts = map[arch.Generation]*stackLayout{
	arch.GFX9: {
		major: 9, registers: gfx9Registers, lds: bitField{17, 9}, ldsGranule: 512,
		engine: bitField{12, 11}, scratchSize: bitField{24, 12}, packetRegister: "ttmp6", packet: bitField{24, 0},
	},
	arch.GFX908: {
		major: 9, registers: gfx908Registers, lds: bitField{17, 9}, ldsGranule: 512,
		engine: bitField{13, 11}, scratchSize: bitField{24, 12}, packetRegister: "ttmp6", packet: bitField{24, 0},
	},
	arch.GFX90A: {
		major: 9, registers: gfx90aRegisters, lds: bitField{16, 9}, ldsGranule: 512,
		engine: bitField{11, 9}, scratchSize: bitField{24, 12}, packetRegister: "ttmp6", packet: bitField{24, 0},
	},
	arch.GFX942: {
		major: 9, registers: gfx90aRegisters, lds: bitField{16, 9}, ldsGranule: 512,
		engine: bitField{10, 9}, scratchSize: bitField{24, 12}, scratchRegister: "flat_scratch", packetRegister: "ttmp11", packet: bitField{30, 6},
	},
	arch.GFX950: {
		major: 9, registers: gfx90aRegisters, lds: bitField{16, 9}, ldsGranule: 1280,
		engine: bitField{10, 9}, scratchSize: bitField{24, 12}, scratchRegister: "flat_scratch", packetRegister: "ttmp11", packet: bitField{30, 6},
	},
	arch.GFX101: &gfx10Stack,
	arch.GFX103: &gfx10Stack,
	arch.GFX11: {
		major: 11, registers: gfx10Registers, lds: bitField{17, 10}, ldsGranule: 512,
		engine: bitField{26, 24}, scratchSize: bitField{26, 12}, scratchRegister: "flat_scratch", packetRegister: "ttmp6", packet: bitField{24, 0},
	},
	arch.GFX12: {
		major: 12, registers: gfx10Registers, lds: bitField{17, 10}, ldsGranule: 512,
		engine: bitField{26, 24}, scratchSize: bitField{29, 12}, scratchRegister: "scratch_base", packetRegister: "ttmp8", packet: bitField{24, 0},
	},
}

func (l *stackLayout) ldsBytes(state uint32) int {
	if l.major == 12 && bit(state, 6) {
		return 128 << 10
	}
	return l.ldsGranule * l.lds.of(state)
}

// waveWord decodes the word that lists a wave. The first wave of a workgroup
// holds its LDS.
func (l *stackLayout) waveWord(word uint32) (first, last bool, scratchSlot int) {
	if l.major == 9 {
		return bit(word, 17), bit(word, 16), bitField{8, 0}.of(word)
	}
	return bit(word, 12), bit(word, 29), bitField{9, 0}.of(word)
}

// newQueue decodes the driver's kfd_queue_snapshot_entry. It returns nil for a
// queue that has no waves that we can read.
func (c *core) newQueue(entry record) *queue {
	const aql, descriptorBytes = 2, 48
	if entry.u32(52) != aql {
		return nil
	}
	q := &queue{
		core: c, agent: c.agents[entry.u32(44)], id: entry.u32(40),
		ring: entry.u64(8), ringBytes: uint64(entry.u32(48)),
		area: entry.u64(32), areaBytes: uint64(entry.u32(56)),
		descriptor: c.memory.record(entry.u64(24), descriptorBytes),
	}
	if q.agent == nil || q.agent.xccs == 0 || q.agent.xccs > maxXCCs {
		c.dump.Problem("Queue %d is left out: the entry of its GPU is missing or damaged.", q.id)
		return nil
	}
	var err error
	if q.target, err = target.AMDGPU.WithProcessor(q.agent.processor); err == nil {
		q.traps, err = q.target.Traps()
		q.layout = stackLayouts[arch.Ref(q.target).Processor().Generation]
	}
	if err == nil && q.layout != nil {
		return q
	}
	c.dump.Problem("The queues of GPU %d are left out: how %s saves its waves is not known.", q.agent.id, q.agent.processor)
	return nil
}

func (c *core) readQueue(q *queue) error {
	for xcc := range q.agent.xccs {
		waves, err := q.savedWaves(xcc)
		if errors.Is(err, limit.Err) {
			return err
		}
		if err != nil {
			c.dump.Problem("The waves of queue %d on GPU %d are left out: %v.", q.id, q.agent.id, err)
		}
		for _, w := range waves {
			if !w.add() {
				c.missing++
			}
		}
		c.dump.Progress("reading waves", int64(len(c.dump.Waves)), 0)
	}
	return nil
}

// savedWaves reads the control stack of one XCC.
func (q *queue) savedWaves(xcc uint32) ([]*wave, error) {
	const headerBytes = 16
	area := q.area + uint64(xcc)*q.areaBytes
	header := q.core.memory.record(area, headerBytes)
	if header == nil {
		q.core.unsaved++
		return nil, errors.New("the core file lacks the memory that they were saved in")
	}
	stackAt, stackBytes := area+uint64(header.u32(0)), header.u32(4)
	top := area + uint64(header.u32(8))
	bottom := top - uint64(header.u32(12))
	// An empty stack counts too, so that a list of empty queues is no way round the limit.
	q.core.controlWords += 1 + int(stackBytes/4)
	if q.core.controlWords > maxControlWords {
		return nil, fmt.Errorf("%w: the core file's control stacks have over %d words", limit.Err, maxControlWords)
	}
	if stackAt+uint64(stackBytes) != bottom || stackBytes%4 != 0 {
		return nil, errors.New("their control stack does not end where their records begin")
	}
	stack := q.core.memory.record(stackAt, int(stackBytes))
	if stack == nil {
		return nil, errors.New("the core file lacks their control stack")
	}
	waves, lowest, err := q.walk(stack, xcc, top)
	if err == nil && lowest != bottom {
		return nil, fmt.Errorf("their control stack lists %d bytes of records, and there are %d", top-lowest, top-bottom)
	}
	return waves, err
}

// walk places the records that a control stack lists below top, and returns
// the address of the lowest.
func (q *queue) walk(stack []byte, xcc uint32, top uint64) (waves []*wave, lowest uint64, err error) {
	const headerBytes, eventBit, stateBit, gfx9Gap = 8, 30, 31, 64
	var state uint32
	var lds span // of the current workgroup
	for in := cursor.At(stack, headerBytes); in.Left() > 0; {
		word := in.U32()
		if bit(word, eventBit) {
			continue
		}
		if bit(word, stateBit) {
			state = word
			if q.layout.major > 9 {
				in.U32() // a second state word
			}
			continue
		}
		if len(q.core.dump.Waves)+q.core.missing+len(waves) == amdcode.MaxWaves {
			return nil, 0, fmt.Errorf("%w: the core file has over %d waves", limit.Err, amdcode.MaxWaves)
		}
		if q.layout.major == 9 {
			top -= gfx9Gap
		}
		first, last, slot := q.layout.waveWord(word)
		if first {
			q.core.groups++
			lds.size = uint64(q.layout.ldsBytes(state))
			top -= lds.size
			lds.address = top
		}
		w := &wave{queue: q, xcc: xcc, engine: q.layout.engine.of(word), slot: slot, shape: q.layout.registers(state), lds: lds, end: top, group: q.core.groups}
		if w.shape.AGPRs < 0 {
			return nil, 0, fmt.Errorf("their control stack has the impossible state %#x", state)
		}
		top -= uint64(recordBytes(w.shape))
		waves = append(waves, w)
		if last {
			lds = span{}
		}
	}
	return waves, top, nil
}

// recordBytes returns the size of a record without its LDS.
func recordBytes(s target.RecordShape) int {
	const hardwareWords, sharedLanes = 32, 32 // the hardware's registers and the ttmps
	return 4 * ((s.VGPRs+s.AGPRs)*s.Lanes + s.SharedVGPRs*sharedLanes + s.SGPRs + hardwareWords)
}
