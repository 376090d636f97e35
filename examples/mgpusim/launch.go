// Package mgpusim runs a gfx942 code object in MGPUSim, one instruction at a
// time, and shows each wave to package inspect. It takes MGPUSim's decoder and
// ALU without its engine.
package mgpusim

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/sarchlab/akita/v4/mem/vm"
	"github.com/sarchlab/mgpusim/v4/amd/emu"
	"github.com/sarchlab/mgpusim/v4/amd/emu/cdna3"
	"github.com/sarchlab/mgpusim/v4/amd/insts"

	"github.com/dwarfgen/dwarfgen/inspect"
)

// Addresses in the simulated program.
const (
	LoadBias   uint64 = 0x7f00_0001_0000 // of the code object
	MemoryBase uint64 = 0x7e00_0000_0000 // of [Launch.Memory]

	argumentsBase uint64 = 0x7d00_0000_0000
	packetBase    uint64 = 0x7c00_0000_0000
)

const (
	waveLanes    = 64
	wordBytes    = 4
	maxGroupSize = 1024
	stackBytes   = 4096 // of each lane's scratch, beyond what the kernel asks for
)

var le = binary.LittleEndian

// Launch is a one-dimensional dispatch.
type Launch struct {
	Kernel    string
	Arguments []byte // the explicit ones, laid out as the kernel takes them
	Memory    []byte // global memory, which the kernel changes in place
	Groups    int
	GroupSize int // in work-items
}

// descriptor is the kernel descriptor of code object versions 3 and later.
type descriptor struct {
	LDSBytes, ScratchBytes, ArgumentBytes uint32
	_                                     uint32
	Entry                                 uint64 // counted from the descriptor
	_                                     [28]byte
	Resources2                            uint32
	Properties                            uint16
}

// dispatch is what the waves of one launch share.
type dispatch struct {
	file    *inspect.File
	memory  memory
	decoder *insts.Disassembler
	alu     *cdna3.ALU
}

// group is a workgroup.
type group struct {
	lds   []byte
	waves []*Wave
}

// Start loads a linked code object and returns the launch's waves, each before
// its first instruction.
func Start(codeObject []byte, l Launch) ([]*Wave, error) {
	if l.Groups < 1 || l.GroupSize < 1 || l.GroupSize > maxGroupSize {
		return nil, fmt.Errorf("cannot launch %d groups of %d work-items", l.Groups, l.GroupSize)
	}
	file, err := inspect.Read(bytes.NewReader(codeObject))
	if err != nil {
		return nil, err
	}
	if processor := file.Target().Processor(); processor != "gfx942" {
		return nil, fmt.Errorf("the code is for %q, and the simulator runs gfx942", processor)
	}
	d := &dispatch{file: file, memory: memory{MemoryBase: l.Memory}, decoder: insts.NewDisassembler()}
	d.decoder.IsCDNA3 = true
	d.alu = cdna3.NewALU(d.memory)
	kernel, err := d.memory.load(codeObject, l.Kernel)
	if err != nil {
		return nil, err
	}
	d.memory[argumentsBase] = l.arguments(kernel)
	d.memory[packetBase] = l.packet()

	var waves []*Wave
	for id := range l.Groups {
		g := &group{lds: make([]byte, kernel.LDSBytes)}
		for first := 0; first < l.GroupSize; first += waveLanes {
			w := &Wave{Group: id, First: first, dispatch: d, group: g, state: state{Wavefront: emu.NewWavefront(nil)}}
			w.enter(kernel, min(l.GroupSize-first, waveLanes))
			g.waves = append(g.waves, w)
		}
		waves = append(waves, g.waves...)
	}
	return waves, nil
}

// arguments appends the first hidden arguments: the counts and sizes of groups.
func (l Launch) arguments(kernel descriptor) []byte {
	b := append(slices.Clone(l.Arguments), make([]byte, -len(l.Arguments)&7)...)
	b, _ = binary.Append(b, le, []uint32{uint32(l.Groups), 1, 1})
	b, _ = binary.Append(b, le, []uint16{uint16(l.GroupSize), 1, 1})
	return append(b, make([]byte, kernel.ArgumentBytes)...)
}

// packet returns the start of the dispatch packet, up to the grid's size.
func (l Launch) packet() []byte {
	b, _ := binary.Append(nil, le, []uint16{0, 1, uint16(l.GroupSize), 1, 1, 0})
	b, _ = binary.Append(b, le, []uint32{uint32(l.Groups * l.GroupSize), 1, 1})
	return b
}

// enter sets up the registers that the descriptor asks for.
func (w *Wave) enter(kernel descriptor, lanes int) {
	w.state.SetPC(kernel.Entry)
	w.state.SetEXEC(1<<lanes - 1)
	for lane := range waveLanes {
		w.scratch[lane] = make([]byte, kernel.ScratchBytes+stackBytes)
		le.PutUint32(w.vgpr(0, lane), uint32(w.First+lane))
	}
	// By bit of the properties, from 1: the dispatch packet, the queue and the arguments.
	next := 0
	for i, pointer := range []uint64{packetBase, 0, argumentsBase} {
		if kernel.Properties>>(i+1)&1 != 0 {
			le.PutUint64(w.state.SRegFile[next:], pointer)
			next += 2 * wordBytes
		}
	}
	userSGPRs := kernel.Resources2 >> 1 & 0x1f
	le.PutUint32(w.state.SRegFile[wordBytes*userSGPRs:], uint32(w.Group))
}

// memory is global memory: blocks by their addresses.
type memory map[uint64][]byte

// load maps a code object's segments. The descriptor's entry comes back as an address.
func (m memory) load(codeObject []byte, name string) (kernel descriptor, err error) {
	file, err := elf.NewFile(bytes.NewReader(codeObject))
	if err != nil {
		return kernel, err
	}
	if file.Type != elf.ET_DYN || file.Section(".rela.dyn") != nil {
		return kernel, errors.New("the code object must be linked, and have no dynamic relocations")
	}
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_LOAD {
			data := make([]byte, max(segment.Memsz, segment.Filesz))
			if _, err := segment.ReadAt(data[:segment.Filesz], 0); err != nil && segment.Filesz != 0 {
				return kernel, err
			}
			m[LoadBias+segment.Vaddr] = data
		}
	}
	symbols, err := file.Symbols()
	if err != nil {
		return kernel, err
	}
	at := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == name+".kd" })
	if at < 0 {
		return kernel, fmt.Errorf("the code object has no kernel %q", name)
	}
	address := LoadBias + symbols[at].Value
	_, err = binary.Decode(m.from(address), le, &kernel)
	kernel.Entry += address
	return kernel, err
}

// from returns the rest of the block that holds an address, or nil.
func (m memory) from(address uint64) []byte {
	for base, block := range m {
		if rest := from(block, address-base); rest != nil {
			return rest
		}
	}
	return nil
}

func from(block []byte, offset uint64) []byte {
	if offset >= uint64(len(block)) {
		return nil
	}
	return block[offset:]
}

// badAccess is the address of one. It is raised as a panic, since MGPUSim's ALU takes no errors.
type badAccess uint64

func access(rest []byte, address, size uint64) []byte {
	if uint64(len(rest)) < size {
		panic(badAccess(address))
	}
	return rest[:size]
}

// Read implements [emu.StorageAccessor].
func (m memory) Read(_ vm.PID, address, size uint64) []byte {
	return access(m.from(address), address, size)
}

// Write implements [emu.StorageAccessor].
func (m memory) Write(pid vm.PID, address uint64, data []byte) {
	copy(m.Read(pid, address, uint64(len(data))), data)
}
