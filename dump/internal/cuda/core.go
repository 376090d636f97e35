// Package cuda reads CUDA core dumps.
package cuda

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
)

// The section types of a CUDA core dump, from cudacoredump.h. Each section but
// the device table and global memory belongs to an entry of a table: sh_link is
// that table, and sh_info the entry.
//
//	device ┬ context ─ module ─ image
//	       ├ grid ─ parameters, constant banks
//	       └ SM ─ block ┬ shared memory
//	                    └ warp ┬ uniform registers and predicates
//	                           └ lane ─ local memory, registers, predicates, backtrace
const (
	cudaManagedMemory elf.SectionType = elf.SHT_LOUSER + 1 + iota
	cudaGlobalMemory
	cudaLocalMemory
	cudaSharedMemory
	cudaRegisters
	_ // an image as it was before it was loaded
	cudaLoadedImage
	cudaBacktrace
	cudaDeviceTable
	cudaContextTable
	cudaSMTable
	cudaGridTable
	cudaBlockTable
	cudaWarpTable
	cudaLaneTable
	cudaModuleTable
	cudaPredicates
	cudaParameters
	cudaUniformRegisters
	cudaUniformPredicates
	cudaBankTable
)

const (
	maxWaves      = 1 << 20
	maxModules    = 1 << 16
	maxTableBytes = 1 << 20 // of a table, a backtrace or a lane's registers
)

// core is an open CUDA core dump.
type core struct {
	*crash.Dump
	file     *elffile.File
	sections []section
	cubins   []*cubin // in the order of modules
	gpus     map[[3]uint32]*gpu
	strings  *section
	devices  uint32     // the index of their table
	global   []*section // by address
	// recent has the table of each type that was read last. Sections follow the
	// order of the tree, so that is nearly always the one needed next.
	recent map[elf.SectionType]table
}

// section is what is kept of a section's header. A full GPU has over a million.
type section struct {
	address, offset, size uint64
	owner
	kind      elf.SectionType
	entrySize uint32
	// The sections that belong to a table form a linked list. The table has the
	// index of the first, each has that of the next, and 0 ends the list.
	first, next uint32
}

// table is a section that has been read.
type table struct {
	index     uint32
	data      []byte
	entrySize int
}

func (t table) len() int { return len(t.data) / max(t.entrySize, 1) }

func (t table) entry(i int) entry { return t.data[i*t.entrySize:][:t.entrySize] }

// entry is one of a table's entries. Its methods take a field's offset. Entries grow
// with the driver, and a field that an older one lacks reads as 0.
type entry []byte

func (e entry) u32(at int) uint32 {
	if at+4 > len(e) {
		return 0
	}
	return binary.LittleEndian.Uint32(e[at:])
}

func (e entry) u64(at int) uint64      { return uint64(e.u32(at+4))<<32 | uint64(e.u32(at)) }
func (e entry) xyz(at int) crash.Index { return crash.Index{e.u32(at), e.u32(at + 4), e.u32(at + 8)} }

// owner names the entry of a table that a section belongs to: the section's sh_link and sh_info.
type owner struct{ table, entry uint32 }

// Read adds the warps of a core dump to d. They read from source later.
func Read(d *crash.Dump, source *io.SectionReader) error {
	c := &core{Dump: d, recent: map[elf.SectionType]table{}, gpus: map[[3]uint32]*gpu{}}
	file, err := elffile.Scan(source, source.Size(), func(batch []elffile.Section, count int) {
		c.sections = slices.Grow(c.sections, count-len(c.sections))
		for i := range batch {
			s := &batch[i]
			c.sections = append(c.sections, section{
				address: s.Addr, offset: s.Offset, size: s.Size, owner: owner{s.Link, s.Info},
				kind: s.Type, entrySize: uint32(min(s.Entsize, maxTableBytes+1)),
			})
		}
		d.Progress("reading the section table", int64(len(c.sections)), int64(count))
	})
	if errors.Is(err, elffile.ErrMalformed) {
		return crash.Malformed("%w", err)
	} else if err != nil {
		return err
	}
	c.file = file
	if err := c.index(); err != nil {
		return err
	}
	if err := c.readWarps(); err != nil {
		return err
	}
	slices.Reverse(d.Modules) // into the order of the file
	if file.Truncated != nil {
		return c.salvage()
	}
	if c.devices == 0 {
		return crash.Malformed("it has no table of devices")
	}
	d.Idle = len(d.Waves) == 0 && len(d.Notes) == 0
	if d.Idle {
		d.Note("No kernel was running when the dump was made.")
	} else if len(d.Waves) == 0 {
		d.Note("So the dump has no warp to show.")
	}
	return nil
}

// index lists each table's sections, the global memory and the modules.
func (c *core) index() error {
	sections := c.sections
	var imageBytes uint64
	names := int(c.file.NamesIndex)
	if names == int(elf.SHN_XINDEX) && len(sections) > 0 {
		names = int(sections[0].table)
	}
	for i := len(sections) - 1; i > 0; i-- {
		s := &sections[i]
		if s.table != 0 && uint64(s.table) < uint64(len(sections)) {
			s.next, sections[s.table].first = sections[s.table].first, uint32(i)
		}
		switch s.kind {
		case elf.SHT_STRTAB:
			if i != names {
				c.strings = s
			}
		case cudaDeviceTable:
			c.devices = uint32(i)
		case cudaGlobalMemory, cudaManagedMemory:
			c.global = append(c.global, s)
		case cudaLoadedImage:
			image := c.file.Open(s.offset, s.size)
			imageBytes += uint64(image.Size())
			if imageBytes > c.file.Size {
				return crash.Malformed("its modules overlap")
			}
			// The last module comes first, since the driver's own are loaded before the program's.
			if err := c.addModule(fmt.Sprintf("module %d", s.entry), image); err != nil {
				return err
			}
		}
	}
	slices.SortStableFunc(c.global, func(a, b *section) int { return cmp.Compare(a.address, b.address) })
	return nil
}

// table reads the section with an index. It is empty unless the section is whole and of the type.
func (c *core) table(index uint32, kind elf.SectionType) table {
	if index == 0 || uint64(index) >= uint64(len(c.sections)) {
		return table{}
	}
	if t := c.recent[kind]; t.index == index {
		return t
	}
	s := &c.sections[index]
	if s.kind != kind || s.entrySize == 0 || max(s.size, uint64(s.entrySize)) > maxTableBytes {
		return table{}
	}
	data, _ := c.file.Bytes(s.offset, s.size)
	c.recent[kind] = table{index, data, int(s.entrySize)}
	return c.recent[kind]
}

// ownerOf returns the entry that a section belongs to, or nil if that is in no
// table of the type.
func (c *core) ownerOf(index uint32, kind elf.SectionType) (owner, entry) {
	s := &c.sections[index]
	t := c.table(s.table, kind)
	if uint64(s.entry) >= uint64(t.len()) {
		return owner{}, nil
	}
	return s.owner, t.entry(int(s.entry))
}

// part returns the index of an owner's section of a type, or 0.
func (c *core) part(of owner, kind elf.SectionType) uint32 {
	// A real table has some hundred sections.
	const mostSections = 1 << 12
	if of.table == 0 {
		return 0
	}
	for i, n := c.sections[of.table].first, 0; i != 0 && n < mostSections; i, n = c.sections[i].next, n+1 {
		if s := &c.sections[i]; s.kind == kind && s.entry == of.entry {
			return i
		}
	}
	return 0
}

// entries visits the entries of an owner's table of a type.
func (c *core) entries(of owner, kind elf.SectionType) iter.Seq2[owner, entry] {
	return func(yield func(owner, entry) bool) {
		t := c.table(c.part(of, kind), kind)
		for i := range t.len() {
			if !yield(owner{t.index, uint32(i)}, t.entry(i)) {
				return
			}
		}
	}
}
