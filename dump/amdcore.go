package dump

import (
	"bytes"
	"cmp"
	"debug/elf"
	"fmt"
	"io"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
)

// Limits on an AMD core file. A node of eight of the largest GPUs runs 80,000
// waves, and a program that loads every ROCm library has a few thousand code objects.
const (
	maxAMDWaves       = 1 << 18
	maxAMDNoteBytes   = 64 << 20
	maxControlWords   = 1 << 22 // in all control stacks together
	maxXCCs           = 64
	maxAMDCodeObjects = 1 << 16
	maxURIBytes       = 16 << 10
	maxSearchedPages  = 1 << 18 // in looking for code objects that are not listed
)

const (
	amdNoteOwner = "AMDGPU"
	amdNoteType  = 33 // NT_AMDGPU_KFD_CORE_STATE
	pageBytes    = 4096
)

// amdCore is an AMD core file that is being read: a note that lists the GPUs
// and their queues, and the memory in which the queues saved their waves.
type amdCore struct {
	dump   *Dump
	memory *coreMemory

	loader uint64 // address of the loader's r_debug
	// abi is the version in r_debug, which also says how the trap handler behaves.
	abi    uint32
	setUp  bool // the hardware set the ttmps of new waves, on every agent
	agents map[uint32]*amdAgent

	controlWords int // read so far
	missing      int // waves that are listed but whose records are not in the file
	functions    map[amdFunction]bool
}

// amdAgent is a GPU.
type amdAgent struct {
	id              uint32
	processor       string
	xccs            uint32 // chiplets, each of which saves its own waves
	engines         uint32 // shader engines in one XCC
	setUp           bool   // the hardware sets the ttmps of new waves
	shared, private aperture
}

// aperture is the generic addresses that lead into another space.
type aperture struct{ first, last uint64 }

func (a aperture) holds(address uint64) bool {
	return a.first != 0 && a.first <= address && address <= a.last
}

func (d *Dump) readAMDCore(source *io.SectionReader) error {
	file, err := elffile.Read(source, source.Size())
	if err != nil {
		return malformed("%w", err)
	}
	note, err := amdNote(file)
	if err != nil {
		return err
	}
	if file.Truncated != nil {
		d.note("The core file is cut short: %v.", file.Truncated)
	}
	c := &amdCore{dump: d, memory: newCoreMemory(file), agents: map[uint32]*amdAgent{}, functions: map[amdFunction]bool{}}
	queues, err := c.readNote(note)
	if err != nil {
		return err
	}
	objects := c.listedCode()
	for _, q := range queues {
		if err := c.readQueue(q); err != nil {
			return err
		}
	}
	if c.missing > 0 {
		d.note("The core file lacks the registers of %d of its %d waves.", c.missing, c.missing+len(d.Waves))
	} else if len(d.Waves) == 0 {
		d.note("The core file holds no waves.")
	}
	if objects == nil {
		objects = c.foundCode()
	}
	d.addCodeObjects(objects, c.functions, c.memory)
	return nil
}

func amdNote(file *elffile.File) ([]byte, error) {
	left := uint64(maxAMDNoteBytes)
	for _, segment := range file.Segments {
		if segment.Type != elf.PT_NOTE {
			continue
		}
		if segment.Filesz > left {
			return nil, fmt.Errorf("%w: the core file has over %d MiB of notes", ErrLimit, maxAMDNoteBytes>>20)
		}
		left -= segment.Filesz
		data, err := io.ReadAll(file.Open(segment.Off, segment.Filesz))
		if err != nil {
			return nil, err
		}
		for note := range file.Notes(data, 4) { // ROCr puts a logarithm in p_align
			if note.Owner == amdNoteOwner && note.Type == amdNoteType {
				return note.Data, nil
			}
		}
	}
	switch {
	case file.Truncated != nil:
		return nil, malformed("the core file ends before the note that lists the GPU's queues: %w", file.Truncated)
	case file.Machine == elf.EM_AMDGPU:
		return nil, malformed("the core file lacks the note that lists the GPU's queues")
	}
	return nil, fmt.Errorf("%w: it is a host's core file with no GPU state, which ROCr writes to gpucore.PID", ErrNotDump)
}

// readNote reads the runtime's block and the agents, and returns the AQL queues.
// Blocks may be longer than we know them.
func (c *amdCore) readNote(note []byte) ([]*amdQueue, error) {
	const agentBytes, queueBytes = 120, 64
	in := cursor.New(note)
	version, major, minor := in.U64(), in.U32(), in.U32()
	if !in.Failed() && (version != 1 || major != 1 || minor < 13) {
		return nil, malformed("its note has version %d, from driver %d.%d; only version 1 from driver 1.13 or a later 1.x is known", version, major, minor)
	}
	runtimeSize := in.U64()
	agentCount, agentSize := in.U32(), uint64(in.U32())
	queueCount, queueSize := in.U32(), uint64(in.U32())
	runtime := in.Sub(runtimeSize)
	agents := in.Sub(uint64(agentCount) * agentSize)
	entries := in.Sub(uint64(queueCount) * queueSize)
	c.loader = runtime.U64()
	runtime.U32() // its state
	c.setUp = runtime.U32() != 0
	if in.Failed() || runtime.Failed() || agentCount > 0 && agentSize < agentBytes || queueCount > 0 && queueSize < queueBytes {
		return nil, malformed("its note of %d bytes is too short for what it lists", len(note))
	}
	for range agentCount {
		agent := c.readAgent(agents.Bytes(agentSize))
		c.agents[agent.id] = agent
	}
	var queues []*amdQueue
	for range queueCount {
		if q := c.newQueue(entries.Bytes(queueSize)); q != nil {
			queues = append(queues, q)
		}
	}
	return queues, nil
}

// readAgent decodes the driver's kfd_dbg_device_info_entry.
func (c *amdCore) readAgent(entry record) *amdAgent {
	const alwaysSetUp = 0x400 // a debug property
	version := entry.u32(88)
	return &amdAgent{
		id:        entry.u32(56),
		processor: fmt.Sprintf("gfx%d%x%x", version/10000, version/100%100, version%100),
		xccs:      entry.u32(108),
		engines:   entry.u32(100) / max(entry.u32(104), 1),
		setUp:     c.setUp || entry.u32(116)&alwaysSetUp != 0,
		shared:    aperture{entry.u64(8), entry.u64(16)},
		private:   aperture{entry.u64(24), entry.u64(32)},
	}
}

// listedCode follows the loader's list of code objects, which is laid out as
// glibc's. It returns nil if the core lacks any of it, as when it lies in the
// host's ordinary memory.
func (c *amdCore) listedCode() []amdCodeObject {
	const currentABI = 10
	c.abi = currentABI
	debug := c.memory.record(c.loader, 28)
	if debug == nil {
		return nil
	}
	c.abi = debug.u32(0)
	if changing := debug.u32(24) != 0; changing {
		return nil
	}
	var objects []amdCodeObject
	seen := map[uint64]bool{}
	for next := debug.u64(8); next != 0; {
		link := c.memory.record(next, 32)
		if link == nil || seen[next] || len(objects) == maxAMDCodeObjects {
			return nil
		}
		seen[next] = true
		objects = append(objects, amdCodeObject{bias: link.u64(0), uri: c.memory.text(link.u64(8))})
		next = link.u64(24)
	}
	return objects
}

// foundCode looks below each wave's PC for the ELF header that the loader
// copied to the start of the code object.
func (c *amdCore) foundCode() (objects []amdCodeObject) {
	const machineAt = 18
	searched := map[uint64]bool{}
	for _, w := range c.dump.Waves {
		for page := w.Stop.PC &^ (pageBytes - 1); !searched[page] && len(searched) < maxSearchedPages; page -= pageBytes {
			searched[page] = true
			header := c.memory.record(page, machineAt+2)
			if header == nil {
				break
			}
			if elffile.HasMagic(header) && elf.Machine(header.u16(machineAt)) == elf.EM_AMDGPU {
				objects = append(objects, amdCodeObject{bias: page})
				break
			}
		}
	}
	return objects
}

// record is a structure whose size has been checked.
type record []byte

func (r record) u16(offset int) uint16 { return uint16(cursor.Uint(r[offset:][:2])) }
func (r record) u32(offset int) uint32 { return uint32(cursor.Uint(r[offset:][:4])) }
func (r record) u64(offset int) uint64 { return cursor.Uint(r[offset:][:8]) }

// coreMemory is the memory in a core file's segments.
type coreMemory struct {
	source   io.ReaderAt
	segments []elf.ProgHeader // by address; Filesz counts only what the file has
}

func newCoreMemory(file *elffile.File) *coreMemory {
	m := &coreMemory{source: file.Source}
	for _, s := range file.Segments {
		if s.Type == elf.PT_LOAD && s.Filesz > 0 && s.Off < file.Size {
			s.Filesz = min(s.Filesz, file.Size-s.Off, ^s.Vaddr)
			m.segments = append(m.segments, s)
		}
	}
	slices.SortStableFunc(m.segments, func(a, b elf.ProgHeader) int { return cmp.Compare(a.Vaddr, b.Vaddr) })
	return m
}

// fill reads up to the first byte that the core lacks, and returns how many it read.
func (m *coreMemory) fill(address uint64, into []byte) (n int) {
	for n < len(into) {
		i, _ := slices.BinarySearchFunc(m.segments, address, func(s elf.ProgHeader, address uint64) int {
			return cmp.Or(cmp.Compare(s.Vaddr, address), -1)
		})
		if i == 0 {
			break
		}
		s := &m.segments[i-1]
		skip := address - s.Vaddr
		if skip >= s.Filesz {
			break
		}
		part := into[n:][:min(uint64(len(into)-n), s.Filesz-skip)]
		if got, _ := m.source.ReadAt(part, int64(s.Off+skip)); got < len(part) {
			break
		}
		n, address = n+len(part), address+uint64(len(part))
	}
	return n
}

func (m *coreMemory) read(address uint64, into []byte) bool {
	return m.fill(address, into) == len(into)
}

// ReadAt makes the memory a source of files. The offset is an address.
func (m *coreMemory) ReadAt(into []byte, offset int64) (int, error) {
	n := m.fill(uint64(offset), into)
	if n < len(into) {
		return n, fmt.Errorf("the core file lacks the memory at %#x", uint64(offset)+uint64(n))
	}
	return n, nil
}

// record returns nil if the core lacks any of the bytes.
func (m *coreMemory) record(address uint64, size int) record {
	if data := make([]byte, size); m.read(address, data) {
		return data
	}
	return nil
}

func (m *coreMemory) word(address uint64) (uint32, bool) {
	if r := m.record(address, 4); r != nil {
		return r.u32(0), true
	}
	return 0, false
}

// text returns a C string, or "" if the core lacks its end.
func (m *coreMemory) text(address uint64) string {
	for size := 256; size <= maxURIBytes; size *= 8 {
		data := make([]byte, size)
		if text, _, ended := bytes.Cut(data[:m.fill(address, data)], []byte{0}); ended {
			return string(text)
		}
	}
	return ""
}
