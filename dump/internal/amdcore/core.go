// Package amdcore reads the core files that ROCr writes for AMD's GPUs.
package amdcore

import (
	"debug/elf"
	"fmt"
	"io"
	"strings"

	"github.com/dwarfgen/dwarfgen/dump/internal/amdcode"
	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/limit"
)

// Limits on a core file.
const (
	maxNoteBytes     = 64 << 20
	maxControlWords  = 1 << 22 // in all control stacks together
	maxXCCs          = 64
	maxURIBytes      = 16 << 10
	maxSearchedPages = 1 << 18 // in looking for code objects that are not listed
)

const (
	noteOwner = "AMDGPU"
	noteType  = 33 // NT_AMDGPU_KFD_CORE_STATE
	pageBytes = 4096
)

// core is an AMD core file that is being read: a note that lists the GPUs
// and their queues, and the memory in which the queues saved their waves.
type core struct {
	dump   *crash.Dump
	memory *memory
	code   *amdcode.Process

	loader uint64 // address of the loader's r_debug
	// abi is the version in r_debug, which also says how the trap handler behaves.
	abi    uint32
	setUp  bool // the hardware set the ttmps of new waves, on every agent
	agents map[uint32]*agent

	controlWords int    // read so far
	missing      int    // waves that are listed but whose records are not in the file
	unsaved      int    // areas of saved waves that are not in the file
	groups       uint64 // workgroups so far

	entries      map[uint64]bool    // of the kernels that waves run
	loaded       map[uint64]*loaded // by bias
	metadataLeft uint64             // bytes of notes and symbols that may still be read from memory
}

// agent is a GPU.
type agent struct {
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

// Read adds the waves of a core file to d. They read from source later. Host is
// the core file of the same process's host, or nil.
func Read(d *crash.Dump, source, host *io.SectionReader) error {
	file, err := elffile.Read(source, source.Size())
	if err != nil {
		return crash.Malformed("%w", err)
	}
	note, err := findNote(file)
	if err != nil {
		return err
	}
	if file.Truncated != nil {
		d.Note("The core file is cut short: %s.", whereCut(file))
	}
	c := &core{
		dump: d, memory: new(memory), agents: map[uint32]*agent{},
		entries: map[uint64]bool{}, loaded: map[uint64]*loaded{}, metadataLeft: maxMetadataBytes,
	}
	c.memory.add(file)
	if host != nil {
		hostFile, err := elffile.Read(host, host.Size())
		if err != nil {
			return crash.Malformed("the host's core: %w", err)
		}
		c.memory.add(hostFile)
	}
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
		d.Note("The core file lacks the registers of %d of its %d waves.", c.missing, c.missing+len(d.Waves))
	} else if len(d.Waves) == 0 {
		d.Idle = len(d.Notes) == 0
		d.Note("The core file holds no waves.")
	}
	if c.unsaved > 0 && host == nil && file.Machine == elf.EM_AMDGPU && file.Truncated == nil {
		d.Note("%s", noteHostCore)
	}
	if objects == nil {
		objects = c.foundCode()
	}
	c.findCode(objects)
	return nil
}

const noteHostCore = "A discrete GPU saves its waves in the host's memory, so the host's core is needed too. " +
	"Name both files, as in `dwarfgen explain gpucore.PID core.PID`, or the folder that holds them."

// findCode gives each wave its code, its kernel's name and its wait.
func (c *core) findCode(objects []amdcode.Object) {
	c.code = amdcode.NewProcess(c.dump, c.memory)
	for _, o := range objects {
		c.code.Add(o)
	}
	for _, w := range c.dump.Waves {
		if entry := w.Kernel.Address; entry != 0 {
			w.Kernel.Name = c.loadedAt(entry).kernels[entry]
		}
		c.code.Bind(w, nil, nil)
	}
	for _, w := range c.dump.Waves {
		state := w.State.(*wave)
		state.wait = c.code.WaitOf(w)
		state.wait.Set(w)
	}
}

func findNote(file *elffile.File) ([]byte, error) {
	left := uint64(maxNoteBytes)
	for _, segment := range file.Segments {
		if segment.Type != elf.PT_NOTE {
			continue
		}
		if segment.Filesz > left {
			return nil, fmt.Errorf("%w: the core file has over %d MiB of notes", limit.Err, maxNoteBytes>>20)
		}
		left -= segment.Filesz
		data, err := io.ReadAll(file.Open(segment.Off, segment.Filesz))
		if err != nil {
			return nil, err
		}
		for note := range file.Notes(data, 4) { // ROCr puts a logarithm in p_align
			if note.Owner == noteOwner && note.Type == noteType {
				return note.Data, nil
			}
		}
	}
	switch {
	case file.Truncated != nil:
		return nil, crash.Malformed("the core file ends before the note that lists the GPU's queues: %s", whereCut(file))
	case file.Machine == elf.EM_AMDGPU:
		return nil, crash.Malformed("the core file lacks the note that lists the GPU's queues")
	}
	return nil, fmt.Errorf("%w: it is a host's core file with no GPU state; name it together with the gpucore.PID that ROCr wrote", crash.ErrNotDump)
}

// readNote reads the runtime's block and the agents, and returns the AQL queues.
// Blocks may be longer than we know them.
func (c *core) readNote(note []byte) ([]*queue, error) {
	const agentBytes, queueBytes = 120, 64
	in := cursor.New(note)
	version, major, minor := in.U64(), in.U32(), in.U32()
	if !in.Failed() && (version != 1 || major != 1 || minor < 13) {
		return nil, crash.Malformed("its note has version %d, from driver %d.%d; only version 1 from driver 1.13 or a later 1.x is known", version, major, minor)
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
		return nil, crash.Malformed("its note of %d bytes is too short for what it lists", len(note))
	}
	for range agentCount {
		a := c.readAgent(agents.Bytes(agentSize))
		c.agents[a.id] = a
	}
	var queues []*queue
	for range queueCount {
		if q := c.newQueue(entries.Bytes(queueSize)); q != nil {
			queues = append(queues, q)
		}
	}
	return queues, nil
}

// readAgent decodes the driver's kfd_dbg_device_info_entry.
func (c *core) readAgent(entry record) *agent {
	const alwaysSetUp = 0x400 // a debug property
	version := entry.u32(88)
	return &agent{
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
func (c *core) listedCode() []amdcode.Object {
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
	var objects []amdcode.Object
	seen := map[uint64]bool{}
	for next := debug.u64(8); next != 0; {
		link := c.memory.record(next, 32)
		if link == nil || seen[next] || len(objects) == amdcode.MaxObjects {
			return nil
		}
		seen[next] = true
		objects = append(objects, amdcode.Object{Bias: link.u64(0), URI: c.memory.text(link.u64(8))})
		next = link.u64(24)
	}
	return objects
}

// foundCode looks below each wave's PC for the ELF header that the loader
// copied to the start of the code object.
func (c *core) foundCode() (objects []amdcode.Object) {
	const machineAt = 18
	searched := map[uint64]bool{}
	for _, w := range c.dump.Waves {
		for page := w.PC &^ (pageBytes - 1); !searched[page] && len(searched) < maxSearchedPages; page -= pageBytes {
			searched[page] = true
			header := c.memory.record(page, machineAt+2)
			if header == nil {
				break
			}
			if elffile.HasMagic(header) && elf.Machine(header.u16(machineAt)) == elf.EM_AMDGPU {
				objects = append(objects, amdcode.Object{Bias: page})
				break
			}
		}
	}
	return objects
}

func whereCut(file *elffile.File) string {
	return strings.TrimPrefix(file.Truncated.Error(), elffile.ErrMalformed.Error()+": ")
}
