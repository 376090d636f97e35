package amdcore

import (
	"debug/elf"
	"encoding/binary"
	"io"

	"github.com/dwarfgen/dwarfgen/dump/internal/amdcode"
	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
)

// The fields of a dispatch packet, and of the kernel descriptor that it names.
const (
	packetBytes      = 64
	packetGroupSize  = 4
	packetGridSize   = 12 // in threads
	packetSharedSize = 28
	packetDescriptor = 32
	packetArguments  = 40

	descriptorArgumentBytes = 8
	descriptorEntryOffset   = 16
)

const (
	maxMetadataBytes = 64 << 20
)

// Launch implements [crash.Analysis].
func (w *wave) Launch() *crash.Launch {
	if w.packet == nil {
		return nil
	}
	c, entry := w.queue.core, w.added.Kernel.Address
	launch := &crash.Launch{Kernel: w.added.Kernel.Name, SharedBytes: int(w.packet.u32(packetSharedSize))}
	for i := range launch.Block {
		threads, size := uint64(w.packet.u32(packetGridSize+4*i)), uint64(w.packet.u16(packetGroupSize+2*i))
		launch.Block[i], launch.Grid[i] = uint32(size), uint32((threads+size-1)/max(size, 1))
		launch.Partial[i] = threads%max(size, 1) != 0
	}
	size, _ := c.memory.word(w.packet.u64(packetDescriptor) + descriptorArgumentBytes)
	amdcode.SetArguments(launch, w.added, c.loadedAt(entry).notes, int(min(size, crash.MaxArgumentBytes+1)), func(size int) []byte {
		return c.memory.record(w.packet.u64(packetArguments), size)
	})
	return launch
}

// loaded is what the loader copied of a code object beside its code. With that, a
// core names its kernels and their arguments even where the file is not at hand.
type loaded struct {
	notes   []byte
	kernels map[uint64]string // by address
}

// loadedAt reads the code object that holds an address. What the core lacks is left empty.
func (c *core) loadedAt(address uint64) *loaded {
	const mostSegments = 64
	bias, known := c.code.BiasAt(address)
	if !known {
		return new(loaded)
	}
	if c.loaded[bias] != nil {
		return c.loaded[bias]
	}
	l := &loaded{kernels: map[uint64]string{}}
	c.loaded[bias] = l
	var h elf.Header64
	if !c.memory.decode(bias, &h) || !elffile.HasMagic(h.Ident[:]) || h.Phnum > mostSegments {
		return l
	}
	segments := make([]elf.Prog64, h.Phnum)
	c.memory.decode(bias+h.Phoff, segments)
	for _, s := range segments {
		if s.Filesz > c.metadataLeft {
			continue
		}
		switch elf.ProgType(s.Type) {
		case elf.PT_NOTE:
			c.metadataLeft -= s.Filesz
			l.notes = c.memory.record(bias+s.Vaddr, int(s.Filesz))
		case elf.PT_DYNAMIC:
			c.metadataLeft -= s.Filesz
			c.readKernels(l, bias, c.memory.record(bias+s.Vaddr, int(s.Filesz)))
		}
	}
	return l
}

// readKernels finds the functions among the dynamic symbols.
func (c *core) readKernels(l *loaded, bias uint64, dynamic record) {
	const entryBytes, chainCount = 16, 4 // the count in the hash table is that of the symbols
	tags := map[elf.DynTag]uint64{}
	for ; len(dynamic) >= entryBytes; dynamic = dynamic[entryBytes:] {
		tags[elf.DynTag(dynamic.u64(0))] = bias + dynamic.u64(8)
	}
	count, _ := c.memory.word(tags[elf.DT_HASH] + chainCount)
	size := uint64(count) * elf.Sym64Size
	if size > c.metadataLeft {
		return
	}
	c.metadataLeft -= size
	symbols := make([]elf.Sym64, count)
	c.memory.decode(tags[elf.DT_SYMTAB], symbols)
	for _, s := range symbols {
		if elf.ST_TYPE(s.Info) == elf.STT_FUNC && c.entries[bias+s.Value] && l.kernels[bias+s.Value] == "" {
			l.kernels[bias+s.Value] = c.memory.text(tags[elf.DT_STRTAB] + uint64(s.Name))
		}
	}
}

// decode reads structures of a fixed size, and reports whether the core has them.
func (m *memory) decode(address uint64, into any) bool {
	return binary.Read(io.NewSectionReader(m, int64(address), int64(binary.Size(into))), binary.LittleEndian, into) == nil
}
