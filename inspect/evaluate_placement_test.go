package inspect_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/target"
)

// These tests store values as the hardware does, with no help from the writer,
// and read them back through the DWARF that it wrote.

// gpu is a processor running at one width.
type gpu struct {
	vendor    target.Target
	processor string
	lanes     int
	grfBytes  int  // Intel's register size
	scaled    bool // AMD's stack pointer counts the whole wave's bytes
}

var gpus = []gpu{
	{target.Intel, "tgllp", 8, 32, false}, {target.Intel, "dg2", 16, 32, false}, {target.Intel, "dg2", 32, 32, false},
	{target.Intel, "pvc", 16, 64, false}, {target.Intel, "pvc", 32, 64, false},
	{target.AMDGPU, "gfx90a", 64, 0, true}, {target.AMDGPU, "gfx942", 64, 0, false}, {target.AMDGPU, "gfx1030", 32, 0, true},
	{target.AMDGPU, "gfx1100", 64, 0, false}, {target.AMDGPU, "gfx1200", 32, 0, false},
	{target.NVIDIA, "sm_90", 32, 0, false},
}

// planted is a value of equal components, and its bytes in each lane.
type planted struct {
	element, count int
	lanes          [][]byte
}

func (p planted) size() int { return p.element * p.count }

// bench is a wave whose registers and memory are being filled.
type bench struct {
	gpu
	*rand.Rand
	kernel   dwarfgen.Kernel
	snapshot inspect.Snapshot
	next     int    // the first free register, in every file
	address  uint64 // the first free address, in every space
}

func (b *bench) noise(n int) []byte {
	data := make([]byte, n)
	for i := range data {
		data[i] = byte(b.Uint32())
	}
	return data
}

func (b *bench) fill(p *planted, perLane bool) {
	for lane := range b.lanes {
		if p.lanes = append(p.lanes, b.noise(p.size())); !perLane {
			p.lanes[lane] = p.lanes[0]
		}
	}
}

func (b *bench) takeRegisters(n int) int {
	first := b.next + b.IntN(3)
	b.next = first + n
	return first
}

func (b *bench) takeMemory(n int) uint64 {
	first := b.address + 8*b.Uint64N(16)
	b.address = first + uint64(n+7)&^7
	return first
}

// store writes into a register file as if its registers were one run of bytes.
// The rest of each register that it touches holds noise.
func (b *bench) store(prefix string, registerBytes, at int, data []byte) {
	for i, value := range data {
		name := prefix + strconv.Itoa((at+i)/registerBytes)
		if b.snapshot.Registers[name] == nil {
			b.snapshot.Registers[name] = b.noise(registerBytes)
		}
		b.snapshot.Registers[name][(at+i)%registerBytes] = value
	}
}

// storeInLane writes from byte start of one lane's copy of a vector register, and on into the next registers.
func (b *bench) storeInLane(prefix string, first, lane, start int, data []byte) {
	for i := range data {
		word, within := (start+i)/4, (start+i)%4
		b.store(prefix, 4*b.lanes, ((first+word)*b.lanes+lane)*4+within, data[i:i+1])
	}
}

func (b *bench) storeMemory(space target.Space, lane int, address uint64, data []byte) {
	if b.vendor != target.AMDGPU || space != target.Private {
		b.snapshot.Memory = append(b.snapshot.Memory, inspect.Region{Space: space, Lane: lane, Address: address, Data: data})
		return
	}
	for i := range data { // scratch interleaves the lanes' words
		at := address + uint64(i)
		b.storeMemory(target.PrivateWave, inspect.EveryLane, at/4*4*uint64(b.lanes)+4*uint64(lane)+at%4, data[i:i+1])
	}
}

func littleEndian(value uint64, size int) []byte {
	return binary.LittleEndian.AppendUint64(nil, value)[:size]
}

// placement puts a value somewhere, filling in its bytes, and says where.
type placement func(b *bench, p *planted) dwarfgen.Location

func constant(b *bench, p *planted) dwarfgen.Location {
	b.fill(p, false)
	return dwarfgen.ConstantBytes(p.lanes[0])
}

func inMemory(space target.Space, base uint64) placement {
	return func(b *bench, p *planted) dwarfgen.Location {
		b.fill(p, false)
		address := base + b.takeMemory(p.size())
		b.storeMemory(space, inspect.EveryLane, address, p.lanes[0])
		return dwarfgen.Memory(space, address)
	}
}

// behindPointer stores each lane's value, or the one for all, at an address held in a register.
func behindPointer(space target.Space, base uint64, pointerBytes int, perLane bool) placement {
	return func(b *bench, p *planted) dwarfgen.Location {
		b.fill(p, perLane)
		pointer := planted{element: pointerBytes, count: 1}
		offset := int64(8 * (b.IntN(9) - 4))
		for lane := range b.lanes {
			if lane > 0 && !perLane {
				pointer.lanes = append(pointer.lanes, pointer.lanes[0])
				continue
			}
			address := base + b.takeMemory(p.size())
			b.storeMemory(space, lane, address, p.lanes[lane])
			pointer.lanes = append(pointer.lanes, littleEndian(address-uint64(offset), pointerBytes))
		}
		return dwarfgen.Indirect(space, b.inRegisters(pointer, perLane), offset)
	}
}

func registers(perLane bool) placement {
	return func(b *bench, p *planted) dwarfgen.Location {
		b.fill(p, perLane)
		return b.inRegisters(*p, perLane)
	}
}

func (b *bench) inRegisters(p planted, perLane bool) dwarfgen.Location {
	switch {
	case b.vendor == target.Intel && perLane:
		return b.inGRFs(p, p.lanes)
	case b.vendor == target.Intel:
		start := p.element * b.IntN(b.grfBytes/p.element)
		first := b.takeRegisters((start+p.size())/b.grfBytes + 1)
		b.store("r", b.grfBytes, first*b.grfBytes+start, p.lanes[0])
		return dwarfgen.Uniform(target.GRF(first).Byte(start))
	}
	start := 0
	if p.element < 4 {
		start = p.element * b.IntN(4/p.element)
	}
	first := b.takeRegisters((start + p.size() + 3) / 4)
	prefix, register := b.fileFor(perLane)
	if !perLane {
		b.store(prefix, 4, 4*first+start, p.lanes[0])
		return dwarfgen.Uniform(register(first).Byte(start))
	}
	for lane, data := range p.lanes {
		b.storeInLane(prefix, first, lane, start, data)
	}
	return dwarfgen.PerLane(register(first).Byte(start))
}

func (b *bench) fileFor(perLane bool) (prefix string, register func(int) target.Register) {
	switch {
	case b.vendor == target.NVIDIA && perLane:
		return "r", target.R
	case b.vendor == target.NVIDIA:
		return "ur", target.UR
	case !perLane:
		return "s", target.SGPR
	case b.processor == "gfx90a" && b.IntN(2) == 0:
		return "a", target.AGPR
	}
	return "v", target.VGPR
}

// transposed lays values out as Intel does: every lane's first component, a
// stride apart, then every lane's second.
func (b *bench) transposed(p planted, lanes [][]byte, stride int) []byte {
	data := b.noise(p.count * len(lanes) * stride)
	for lane, value := range lanes {
		for c := range p.count {
			copy(data[(c*len(lanes)+lane)*stride:], value[c*p.element:][:p.element])
		}
	}
	return data[:len(data)-stride+p.element]
}

func (b *bench) inGRFs(p planted, lanes [][]byte) dwarfgen.Location {
	stride, explicit := max(p.element, 4), b.IntN(2) == 0
	if explicit {
		stride = min(p.element<<b.IntN(3), 8)
	}
	data, start := b.transposed(p, lanes, stride), 0
	if b.IntN(2) == 0 {
		start = p.element * b.IntN(b.grfBytes/p.element)
	}
	first := b.takeRegisters((start+len(data))/b.grfBytes + 1)
	b.store("r", b.grfBytes, first*b.grfBytes+start, data)
	location := dwarfgen.PerLane(target.GRF(first).Byte(start))
	if explicit {
		return location.Stride(stride)
	}
	return location
}

const scratchBase = 0x8000_4000_0000

func (b *bench) inScratch(p planted, lanes [][]byte) dwarfgen.Location {
	stride := p.element << b.IntN(2)
	data := b.transposed(p, lanes, stride)
	offset := b.takeMemory(len(data))
	b.storeMemory(target.Global, inspect.EveryLane, scratchBase+offset, data)
	if stride == p.element {
		return dwarfgen.PerLaneSpill(int64(offset))
	}
	return dwarfgen.PerLaneSpill(int64(offset)).Stride(stride)
}

func halves(b *bench, p *planted) dwarfgen.Location {
	b.fill(p, true)
	ways := []func(planted, [][]byte) dwarfgen.Location{b.inGRFs, b.inScratch}
	return dwarfgen.Halves(ways[b.IntN(2)](*p, p.lanes[:16]), ways[b.IntN(2)](*p, p.lanes[16:]))
}

func spill(perLane bool) placement {
	return func(b *bench, p *planted) dwarfgen.Location {
		b.fill(p, perLane)
		if b.vendor == target.Intel && perLane {
			return b.inScratch(*p, p.lanes)
		}
		offset := b.takeMemory(p.size())
		if b.vendor == target.Intel {
			b.storeMemory(target.Global, inspect.EveryLane, scratchBase+offset, p.lanes[0])
		} else {
			b.inPrivate(*p, offset)
		}
		if b.vendor == target.NVIDIA { // slots count from R1
			const stackPointer = 0x40
			for lane := range b.lanes {
				b.storeInLane("r", 1, lane, 0, littleEndian(stackPointer, 4))
			}
			offset -= stackPointer
		}
		if perLane {
			return dwarfgen.PerLaneSpill(int64(offset))
		}
		return dwarfgen.UniformSpill(int64(offset))
	}
}

// inPrivate stores each lane's copy. Intel's lie side by side in ordinary memory.
func (b *bench) inPrivate(p planted, address uint64) {
	for lane, data := range p.lanes {
		if b.vendor == target.Intel {
			b.storeMemory(target.Global, inspect.EveryLane, address+uint64(lane*p.size()), data)
		} else {
			b.storeMemory(target.Private, lane, address, data)
		}
	}
}

func private(b *bench, p *planted) dwarfgen.Location {
	b.fill(p, true)
	offset, base := b.takeMemory(p.size()), uint64(0)
	if b.vendor == target.Intel { // IGC's frame pointer, and its frame's header
		const frame = 0x9000_0000_0000
		b.store("r", b.grfBytes, 127*b.grfBytes+16, littleEndian(frame, 8))
		base = frame + 16
	}
	b.inPrivate(*p, base+offset)
	return dwarfgen.Memory(target.Private, offset)
}

func onStack(b *bench, p *planted) dwarfgen.Location {
	b.fill(p, true)
	frame, offset := b.takeMemory(0), int64(4*(b.IntN(17)-8))
	pointer, perLane := planted{element: 4, count: 1}, b.vendor == target.NVIDIA
	held := frame
	switch {
	case b.vendor == target.Intel:
		pointer.element = 8
	case b.scaled:
		held *= uint64(b.lanes)
	}
	pointer.lanes = slices.Repeat([][]byte{littleEndian(held, pointer.element)}, b.lanes)
	b.inPrivate(*p, frame+uint64(offset))
	if perLane && b.IntN(2) == 0 { // the frame base is left to the call frame rules
		for lane := range b.lanes {
			b.storeInLane("r", 1, lane, 0, littleEndian(frame-0x40, 4))
		}
		b.kernel.Unwind(0x10, dwarfgen.CFA(target.R(1), 0x40))
	} else {
		b.kernel.SetFrameBase(dwarfgen.Indirect(target.Private, b.inRegisters(pointer, perLane), 0))
	}
	return dwarfgen.Frame(offset)
}

// placements returns those that can hold a piece of a variable, and all of them.
func (g gpu) placements() (forPieces []placement, all map[string]placement) {
	const heap = 0x7f12_8000_0000
	all = map[string]placement{
		"constant": constant, "uniform": registers(false), "per lane": registers(true),
		"uniform spill": spill(false), "per-lane spill": spill(true), "private": private, "stack": onStack,
		"global": inMemory(target.Global, heap), "shared": inMemory(target.Shared, 0), "constant memory": inMemory(target.Constant, 0),
		"global pointer": behindPointer(target.Global, heap, 8, false), "global pointers": behindPointer(target.Global, heap, 8, true),
		"generic pointers": behindPointer(target.Generic, heap, 8, true),
		"shared pointer":   behindPointer(target.Shared, 0, 4, false), "shared pointers": behindPointer(target.Shared, 0, 4, true),
	}
	forPieces = []placement{constant, registers(false), registers(true), spill(true)}
	switch {
	case g.vendor == target.NVIDIA:
		all["parameter"] = inMemory(target.Param, 0)
		delete(all, "constant memory") // it is found only by its symbol
		fallthrough
	case g.vendor == target.AMDGPU:
		all["private pointers"] = behindPointer(target.Private, 0, 4, true)
	case g.lanes == 32:
		all["halves"], forPieces = halves, append(forPieces, halves)
	}
	return forPieces, all
}

// randomShape returns a scalar or a vector.
func (b *bench) randomShape(m *dwarfgen.Module) (planted, dwarfgen.Type) {
	p := planted{element: 1 << b.IntN(4), count: max(1, b.IntN(5))}
	scalar := m.Unsigned(fmt.Sprintf("u%d", 8*p.element), p.element)
	if p.count == 1 {
		return p, scalar
	}
	return p, m.Vector(scalar, p.count)
}

// inPieces places each member of a struct by itself, and leaves some out.
func (b *bench) inPieces(m *dwarfgen.Module, ways []placement) (want [][]byte) {
	var whole dwarfgen.Composite
	var locations []dwarfgen.Location
	want = make([][]byte, b.lanes)
	for i := range 2 + b.IntN(3) {
		p := planted{element: 1 << b.IntN(4), count: 1}
		whole.Size = (whole.Size + p.element - 1) / p.element * p.element
		member := dwarfgen.Member{Name: "m" + strconv.Itoa(i), Type: m.Unsigned(fmt.Sprintf("u%d", 8*p.element), p.element), Offset: whole.Size}
		whole.Members, whole.Size = append(whole.Members, member), whole.Size+p.element
		if i == 1 || b.IntN(4) != 0 {
			locations = append(locations, ways[b.IntN(len(ways))](b, &p).Piece(member.Offset, p.element))
		} else {
			p.lanes = slices.Repeat([][]byte{[]byte("<optimised out>")}, b.lanes)
		}
		for lane := range want {
			want[lane] = append(want[lane], p.lanes[lane]...)
		}
	}
	v := b.kernel.Var("x", m.Struct(whole))
	for _, location := range locations {
		v.Live(0x20, 0x80, location)
	}
	return want
}

// flattened gives the bytes of a value's scalars, and the text of what is missing.
func flattened(v inspect.Value) []byte {
	if v.Err != nil {
		return []byte(v.String())
	}
	data := slices.Clone(v.Bytes)
	for _, part := range v.Parts {
		data = append(data, flattened(part)...)
	}
	return data
}

func readBack(t testing.TB, m *dwarfgen.Module) *inspect.File {
	t.Helper()
	var out bytes.Buffer
	require.NoError(t, m.WriteELF(&out))
	f, err := inspect.Read(&out)
	require.NoError(t, err)
	return f
}

// tryPlacement describes one variable x, and checks it in every lane.
func tryPlacement(t *testing.T, g gpu, seed uint64, describe func(*bench, *dwarfgen.Module) (want [][]byte)) {
	const bias = 0x7f3a_0000_0000
	processor, err := g.vendor.WithProcessor(g.processor)
	require.NoError(t, err)
	m := dwarfgen.New(processor, dwarfgen.Version(4+int(seed%2)))
	b := &bench{gpu: g, Rand: rand.New(rand.NewPCG(seed, uint64(g.lanes)))}
	b.next, b.address = 2+b.IntN(40), 0x100
	if g.vendor == target.AMDGPU {
		b.next += 25 // on both sides of s64, where the DWARF numbers jump
	}
	b.snapshot = inspect.Snapshot{LoadBias: bias, Registers: map[string][]byte{"scrbase": littleEndian(scratchBase, 8)}}
	src := m.File("k.cl", "")
	b.kernel = m.Kernel("k", src.Pos(1, 1), make([]byte, 0x100))
	b.kernel.SetLanes(g.lanes)
	b.kernel.At(0x10, src.Pos(2, 1))
	want := describe(b, m)
	f := readBack(t, m)

	valuesAt := func(offset uint64) []inspect.Value {
		b.snapshot.Registers["pc"] = littleEndian(bias+f.Kernels()[0].Address+offset, 8)
		x, err := f.Explain(&b.snapshot, inspect.ExplainOptions{})
		require.NoError(t, err)
		require.Len(t, x.Lanes, g.lanes)
		return x.Frames[0].Variables[0].Values
	}
	for lane, got := range valuesAt(0x20 + 0x10*b.Uint64N(6)) {
		require.Equal(t, want[lane], flattened(got), "seed %d, lane %d: %v", seed, lane, got.Err)
	}
	require.ErrorIs(t, valuesAt(0x80)[0].Err, inspect.ErrOptimisedOut, "seed %d", seed)
}

func TestPlantedValuesComeBackInEveryLane(t *testing.T) {
	const rounds = 24
	for _, g := range gpus {
		forPieces, all := g.placements()
		prefix := fmt.Sprintf("%s/%d lanes/", g.processor, g.lanes)
		for name, place := range all {
			t.Run(prefix+name, func(t *testing.T) {
				for seed := range uint64(rounds) {
					tryPlacement(t, g, seed, func(b *bench, m *dwarfgen.Module) [][]byte {
						p, shape := b.randomShape(m)
						b.kernel.Var("x", shape).Live(0x20, 0x80, place(b, &p))
						return p.lanes
					})
				}
			})
		}
		t.Run(prefix+"pieces", func(t *testing.T) {
			for seed := range uint64(4 * rounds) {
				tryPlacement(t, g, seed, func(b *bench, m *dwarfgen.Module) [][]byte { return b.inPieces(m, forPieces) })
			}
		})
	}
}
