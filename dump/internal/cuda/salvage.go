package cuda

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/cursor"
)

// cutAdvice has the two settings with which driver 580 was seen to write whole dumps of every kernel.
const cutAdvice = "If the disk was not full, the driver may have cut it, as it does with skip_global_memory but without skip_constbank_memory. " +
	"Leave CUDA_COREDUMP_GENERATION_FLAGS unset, or for a small dump set it to " +
	"skip_nonrelocated_elf_images,skip_global_memory,skip_shared_memory,skip_local_memory,skip_constbank_memory"

// salvage says what a dump that was cut short lacks. The section table is last
// in the file, and so is lost first. Without it, the code and the SMs' exceptions
// are found by their contents: the driver writes global memory, then the images,
// then a few small tables and that of the SMs, and only then the warps.
func (c *core) salvage() error {
	file := c.file
	if slices.ContainsFunc(c.Waves, (*crash.Wave).Faulted) {
		c.Note("The dump is cut short at %d bytes. Warps whose sections are lost are left out, and some values may be unavailable.", file.Size)
		return nil
	}
	c.Modules, c.cubins, c.strings = nil, nil, nil
	for at, more := c.findImage(1); more; {
		size := c.imageSize(at)
		if err := c.addModule(fmt.Sprintf("the module at byte %d", at), file.Open(at, size)); err != nil {
			return err
		}
		end := at + size
		at, more = c.findImage(end)
		if end < at {
			const mostBetween = 1 << 20 // bytes of the grids' tables and parameters
			between, _ := file.Bytes(end, min(at-end, mostBetween))
			sms := findSMTable(between)
			for i := range sms.len() {
				c.readSMFault(c.gpuOf(nil), sms.entry(i), nil)
			}
		}
	}
	slices.Reverse(c.cubins)
	advice := cutAdvice
	if c.ReadErr != nil { // what the driver cuts is still compressed whole
		advice = fmt.Sprintf("The file could not be read to its end (%v), so this copy of it is damaged", c.ReadErr)
	}
	if len(c.Waves) == 0 {
		return crash.Malformed("it is cut short at %d bytes of more than %d, before the record of any exception; its section table, which comes last, is lost. %s", file.Size, file.SectionsAt, advice)
	}
	c.Note("The dump is cut short at %d bytes, and its section table starts at byte %d. Warps that the table no longer lists are left out. %s.", file.Size, file.SectionsAt, advice)
	return nil
}

// findImage returns where the next cubin starts, or else the file's size and false.
func (c *core) findImage(from uint64) (uint64, bool) {
	const chunkBytes = 1 << 16
	magic := []byte(elf.ELFMAG + "\x02\x01\x01")
	for from < c.file.Size {
		c.Progress("searching what is left", int64(from), int64(c.file.Size))
		chunk, _ := c.file.Bytes(from, min(chunkBytes+uint64(len(magic)), c.file.Size-from))
		for offset := 0; ; offset++ {
			next := bytes.Index(chunk[offset:], magic)
			if next < 0 {
				break
			}
			offset += next
			if c.imageSize(from+uint64(offset)) != 0 {
				return from + uint64(offset), true
			}
		}
		from += chunkBytes
	}
	return c.file.Size, false
}

// imageSize returns the size of the cubin at an offset, which ends with one of
// its two tables. It is 0 if no whole cubin is there.
func (c *core) imageSize(at uint64) uint64 {
	var h elf.Header64
	if binary.Read(c.file.Open(at, c.file.Size), binary.LittleEndian, &h) != nil || elf.Machine(h.Machine) != elf.EM_CUDA {
		return 0
	}
	size := max(h.Shoff+uint64(h.Shnum)*uint64(h.Shentsize), h.Phoff+uint64(h.Phnum)*uint64(h.Phentsize))
	if size > c.file.Size-at || h.Shnum == 0 {
		return 0
	}
	return size
}

// findSMTable looks for entries that count up from 0 in their first eight bytes.
func findSMTable(data []byte) table {
	const fewestSMs, oldestEntry, largestEntry = 8, 24, 128
	for at := range data {
		for size := oldestEntry; size <= largestEntry && data[at] == 0; size += 8 {
			count := 0
			for at+(count+1)*size <= len(data) && cursor.Uint(data[at+count*size:][:8]) == uint64(count) {
				count++
			}
			if count >= fewestSMs {
				return table{data: data[at:][:count*size], entrySize: size}
			}
		}
	}
	return table{}
}
