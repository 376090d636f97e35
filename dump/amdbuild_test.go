package dump_test

import (
	"debug/elf"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/elffile"
)

// Where the parts of a constructed AMD core lie in memory.
const (
	loaderAt     = 0x7e00_0000_0000
	descriptorAt = 0x7e00_0001_0000
	ringAt       = 0x7e00_0002_0000
	kernelAt     = 0x7e00_0003_0000
	argumentsAt  = 0x7e00_0004_0000
	areaAt       = 0x7e00_0100_0000
	scratchAt    = 0x7e00_1000_0000
	handlerAt    = 0x7f00_0000_0040
	codeAt       = 0x7f3a_0000_0000
	sharedAt     = 0x1_0000_0000_0000
	privateAt    = 0x2_0000_0000_0000

	areaBytes    = 1 << 20
	engines      = 2
	engineSlots  = 4
	scratchBytes = 4096 // of a wave
)

// builtCore describes an AMD core file with one GPU and one queue. It shares no
// table with the reader.
type builtCore struct {
	version   int // of the processor, such as 90010
	abi       uint32
	setUp     bool
	uri       string
	entry     uint64         // of the kernel
	xccs      [][]builtGroup // the workgroups of each
	code      []byte         // at codeAt
	scratch   []byte
	arguments []byte   // at argumentsAt
	omit      []uint64 // segments, by address
}

type builtGroup struct {
	lanes, vgprs, agprs, sharedVGPRs, sgprs int
	lds                                     []byte
	waves                                   []builtWave
}

type builtWave struct {
	vectors, sgprs  []byte
	hardware, ttmps [16]uint32
	engine, slot    int
}

func (c *builtCore) major() int    { return c.version / 10000 }
func (c *builtCore) isCDNA3() bool { return c.version/100 == 904 }

func (c *builtCore) parks() bool {
	return !c.isCDNA3() && c.version/100 != 1003 && (c.major() != 11 || c.abi > 8)
}

// wave returns a wave of zeros that runs at pc.
func (c *builtCore) wave(g *builtGroup, pc, exec uint64) builtWave {
	w := builtWave{vectors: make([]byte, 4*((g.vgprs+g.agprs)*g.lanes+32*g.sharedVGPRs)), sgprs: make([]byte, 4*g.sgprs)}
	w.hardware[1], w.hardware[2], w.hardware[3], w.hardware[4] = uint32(pc), uint32(pc>>32), uint32(exec), uint32(exec>>32)
	return w
}

// stop does to a wave what the trap handler does, but leaves the PC's value.
func (c *builtCore) stop(w *builtWave, trapID, faults uint32) {
	w.ttmps[6] = w.ttmps[6]&^(0x3f<<25) | 1<<30 | trapID<<25
	w.hardware[6] = faults
	switch {
	case c.major() == 12:
		w.ttmps[8] |= 1 << 31
	case c.isCDNA3():
		w.ttmps[11] |= 1 << 31
	}
	if c.abi >= 10 && c.major() < 12 {
		w.hardware[5] |= 1 << 18
	}
	if c.parks() {
		low := 7
		if c.major() == 12 {
			low = 10
		}
		w.ttmps[low], w.ttmps[11] = w.hardware[1], w.ttmps[11]&^(0xffff<<7)|w.hardware[2]<<7
		w.hardware[1], w.hardware[2] = handlerAt&0xffffffff, handlerAt>>32
	}
}

// setScratch gives a wave its slot, and the register that the hardware would.
func (c *builtCore) setScratch(g *builtGroup, w *builtWave, xcc, engine, slot int) {
	w.engine, w.slot = engine, slot
	address := scratchAt + uint64((xcc*engines+engine)*engineSlots+slot)*scratchBytes
	if c.major() == 9 {
		binary.LittleEndian.PutUint64(w.sgprs[4*(min(g.sgprs, 108)-6):], address)
	} else {
		w.hardware[9], w.hardware[10] = uint32(address), uint32(address>>32)
	}
}

func pack(values ...any) (data []byte) {
	for _, v := range values {
		var err error
		if data, err = binary.Append(data, binary.LittleEndian, v); err != nil {
			panic(err)
		}
	}
	return data
}

func (c *builtCore) stateWords(g *builtGroup) []uint32 {
	lds := len(g.lds) / 512
	switch {
	case c.major() > 9 && g.lanes == 32:
		return []uint32{1<<31 | uint32(g.vgprs/8-1|lds<<10|1<<24), 0}
	case c.major() > 9:
		return []uint32{1<<31 | uint32(g.vgprs/4-1|lds<<10|g.sharedVGPRs/8<<26), 1 << 30}
	case c.version >= 90010:
		return []uint32{1<<31 | uint32((g.vgprs+g.agprs)/8-1|g.sgprs/16<<6|lds<<9|(g.vgprs/4-1)<<24)}
	}
	return []uint32{1<<31 | uint32(g.vgprs/4-1|g.sgprs/16<<6|lds<<9)}
}

func (c *builtCore) saveArea(groups []builtGroup) []byte {
	scratchBit, firstBit, lastBit, engineShift, gap := 11, 12, 29, 24, 0
	if c.major() == 9 {
		scratchBit, firstBit, lastBit, engineShift, gap = 15, 17, 16, 11, 64
		if c.version >= 90010 {
			engineShift = 9
		}
	}
	stack := []uint32{0xc0001000, 0x12345}
	var records []byte
	for _, g := range groups {
		stack = append(append(stack, c.stateWords(&g)...), 1<<30|7) // and an event
		for i, w := range g.waves {
			word := uint32(w.slot | w.engine<<engineShift | 1<<scratchBit)
			var lds []byte
			if i == 0 {
				word, lds = word|1<<firstBit, g.lds
			}
			if i == len(g.waves)-1 {
				word |= 1 << lastBit
			}
			stack = append(stack, word)
			records = pack(w.vectors, w.sgprs, w.hardware, w.ttmps, lds, make([]byte, gap), records)
		}
	}
	const recordsAt = 1024
	stackAt, end := recordsAt-4*len(stack), uint32(recordsAt+len(records))
	header := pack(uint32(stackAt), uint32(4*len(stack)), end, uint32(len(records)), end, uint32(256))
	return pack(header, make([]byte, stackAt-len(header)), stack, records, make([]byte, 256))
}

func (c *builtCore) note() []byte {
	var setUp uint32
	if c.setUp {
		setUp = 1
	}
	return pack(uint64(1), uint32(1), uint32(14), uint64(16), []uint32{1, 120, 1, 64},
		uint64(loaderAt), uint32(1), setUp,
		[]uint64{0, sharedAt, sharedAt + 1<<32 - 1, privateAt, privateAt + 1<<32 - 1, 0x4000, 1<<47 - 1},
		[]uint32{7, 0, 0x1002, 0, 0, 0, 0, 999, uint32(c.version), 4, 8, engines, 1, uint32(len(c.xccs)), 0x20008000, 0},
		[]uint64{0, ringAt, descriptorAt + 0x38, descriptorAt + 0x80, areaAt}, []uint32{3, 7, 4096, 2, areaBytes, 0})
}

func (c *builtCore) bytes() []byte {
	ringSize := uint32(engines*engineSlots | scratchBytes/1024<<12)
	if c.major() >= 11 {
		ringSize = engineSlots | scratchBytes/256<<12
	}
	// The dispatch is packet 1: workgroups of 16 by 4 by 3, in a grid of 1000 by 400 by 300.
	packet := pack(uint16(2), uint16(3), []uint16{16, 4, 3, 0}, []uint32{1000, 400, 300, 64, 0}, uint64(kernelAt), uint64(argumentsAt), make([]byte, 16))
	type segment struct {
		address uint64
		data    []byte
	}
	segments := []segment{
		{loaderAt, pack([]uint64{uint64(c.abi), loaderAt + 40, 0, 0, 0, codeAt, loaderAt + 80, 0, 0, 0}, []byte(c.uri), make([]byte, 256))},
		{descriptorAt, pack(make([]byte, 0x38), uint64(2), make([]byte, 0x40), []uint32{1, 0, 0, ringSize, 0, 0, 0, 0},
			[]uint64{scratchAt, engines * engineSlots * scratchBytes}, make([]byte, 80))},
		{ringAt, pack(make([]byte, 64), packet)},
		{kernelAt, pack(uint64(0), uint64(len(c.arguments)), c.entry-kernelAt, make([]byte, 40))},
		{codeAt, c.code},
		{scratchAt, c.scratch},
	}
	if c.arguments != nil {
		segments = append(segments, segment{argumentsAt, c.arguments})
	}
	for xcc, groups := range c.xccs {
		segments = append(segments, segment{areaAt + uint64(xcc)*areaBytes, c.saveArea(groups)})
	}
	segments = slices.DeleteFunc(segments, func(s segment) bool { return slices.Contains(c.omit, s.address) })

	e := elffile.Encoding{Class: elf.ELFCLASS64, Order: binary.LittleEndian}
	header := e.NewHeader()
	header.Type, header.Machine, header.Ident[elf.EI_OSABI] = elf.ET_CORE, elf.EM_AMDGPU, 64
	header.SegmentsAt, header.SegmentSize, header.SegmentCount = 64, 56, uint16(len(segments)+1)
	start := 64 + 56*uint64(header.SegmentCount)
	contents := e.EncodeNote(elffile.Note{Owner: "AMDGPU", Type: 33, Data: c.note()})
	table := []elf.ProgHeader{{Type: elf.PT_NOTE, Off: start, Filesz: uint64(len(contents)), Align: 2}}
	for _, s := range segments {
		size := uint64(len(s.data))
		table = append(table, elf.ProgHeader{Type: elf.PT_LOAD, Off: start + uint64(len(contents)), Vaddr: s.address, Filesz: size, Memsz: size, Align: 4})
		contents = append(contents, s.data...)
	}
	return slices.Concat(e.EncodeHeader(header), e.EncodeSegments(table), contents)
}

// processorVersion turns gfx90a into 90010.
func processorVersion(name string) int {
	n, _ := strconv.ParseInt(strings.TrimPrefix(name, "gfx"), 16, 32)
	return int(n>>12*100000 + n>>8&15*10000 + n>>4&15*100 + n&15)
}

// randomCore returns a core whose waves have random registers, memory and
// causes, and whether each wave's saved PC is after its s_trap.
func randomCore(seed uint64) (c *builtCore, stepped []bool) {
	processors := []string{"gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx1010", "gfx1030", "gfx1100", "gfx1200"}
	r := rand.New(rand.NewPCG(seed, 0))
	noise := func(data []byte) []byte {
		for i := range data {
			data[i] = byte(r.Uint32())
		}
		return data
	}
	c = &builtCore{
		version: processorVersion(processors[seed%uint64(len(processors))]), abi: 8 + r.Uint32N(3), setUp: r.IntN(3) > 0,
		uri: "memory://1#offset=0x10&size=64", entry: codeAt, xccs: make([][]builtGroup, 1), code: make([]byte, 4096),
	}
	if c.major() == 12 {
		c.abi = 10
	}
	if c.isCDNA3() {
		c.xccs = make([][]builtGroup, 1+r.IntN(3))
	}
	c.scratch = noise(make([]byte, len(c.xccs)*engines*engineSlots*scratchBytes))
	for xcc := range c.xccs {
		for range 1 + r.IntN(2) {
			g := c.randomGroup(r)
			g.lds = noise(make([]byte, 512*r.IntN(4)))
			block := [3]uint32{uint32(len(stepped)), r.Uint32N(100), r.Uint32N(100)}
			for position := range 1 + r.Uint32N(3) {
				pc := codeAt + 16*uint64(len(stepped)+1)
				w := c.wave(&g, pc, r.Uint64())
				noise(w.vectors)
				noise(w.sgprs)
				c.randomRegisters(r, &w, block, position)
				c.setScratch(&g, &w, xcc, r.IntN(engines), r.IntN(engineSlots))
				if r.IntN(8) == 0 {
					w.slot ^= 1 // its scratch register then disagrees
				}
				stepped = append(stepped, c.randomStop(r, &w, pc))
				g.waves = append(g.waves, w)
			}
			c.xccs[xcc] = append(c.xccs[xcc], g)
		}
	}
	return c, stepped
}

func (c *builtCore) randomGroup(r *rand.Rand) builtGroup {
	g := builtGroup{lanes: 64, vgprs: 8 * (1 + r.IntN(3)), sgprs: 128}
	switch {
	case c.major() > 9 && r.IntN(2) == 0:
		g.lanes = 32
	case c.major() > 9:
		g.sharedVGPRs = 8 * r.IntN(2)
	case c.version == 90008:
		g.agprs = g.vgprs
	case c.version >= 90010:
		g.agprs = 8 * r.IntN(3)
	}
	if c.major() == 9 {
		g.sgprs = 16 * (1 + r.IntN(7))
	}
	return g
}

// randomRegisters fills with junk all that the hardware would not have set.
func (c *builtCore) randomRegisters(r *rand.Rand, w *builtWave, block [3]uint32, position uint32) {
	for _, word := range []int{0, 7, 8, 9, 10, 11, 12} {
		w.hardware[word] = r.Uint32()
	}
	for i := range w.ttmps {
		w.ttmps[i] = r.Uint32()
	}
	w.hardware[6] = r.Uint32() & r.Uint32() & 0xff // flags that are sticky, or not enabled
	const packet = 1
	switch {
	case c.major() == 12:
		w.ttmps[7], w.ttmps[8], w.ttmps[9] = block[1]|block[2]<<16, packet|position<<25|1<<30, block[0]
	case !c.setUp:
	case c.isCDNA3():
		w.ttmps[8], w.ttmps[9], w.ttmps[10], w.ttmps[11] = block[0], block[1], block[2], packet<<6|position
		w.ttmps[6] &^= 1 << 31
	default:
		w.ttmps[8], w.ttmps[9], w.ttmps[10], w.ttmps[11] = block[0], block[1], block[2], position
		w.ttmps[6] = packet
	}
}

// randomStop stops most waves, and reports whether it left the PC after an s_trap.
func (c *builtCore) randomStop(r *rand.Rand, w *builtWave, pc uint64) (stepped bool) {
	bits := []uint32{8, 11, 28, 12, 13}
	if c.major() == 12 {
		bits = []uint32{4, 6, 12, 8, 11}
	}
	faults := w.hardware[6]
	for _, bit := range bits {
		faults |= r.Uint32N(4) / 3 << bit
	}
	if r.IntN(5) == 0 {
		w.hardware[6] = faults
		return false
	}
	id := []uint32{0, 0, 0, 1, 2, 2, 3, 9}[r.IntN(8)]
	c.stop(w, id, faults)
	if id == 0 {
		return false
	}
	word := 0xbf920000 | id
	if c.major() >= 11 {
		word = 0xbf900000 | id
	}
	if stepped = r.IntN(3) > 0; stepped {
		pc -= 4
	}
	binary.LittleEndian.PutUint32(c.code[pc-codeAt:], word)
	return stepped
}
