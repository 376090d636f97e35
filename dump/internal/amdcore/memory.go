package amdcore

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

// record is a structure whose size has been checked.
type record []byte

func (r record) u16(offset int) uint16 { return uint16(cursor.Uint(r[offset:][:2])) }
func (r record) u32(offset int) uint32 { return uint32(cursor.Uint(r[offset:][:4])) }
func (r record) u64(offset int) uint64 { return cursor.Uint(r[offset:][:8]) }

// memory is the memory in a core file's segments.
type memory struct {
	source   io.ReaderAt
	segments []elf.ProgHeader // by address; Filesz counts only what the file has
}

func newMemory(file *elffile.File) *memory {
	m := &memory{source: file.Source}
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
func (m *memory) fill(address uint64, into []byte) (n int) {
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

func (m *memory) read(address uint64, into []byte) bool {
	return m.fill(address, into) == len(into)
}

// ReadAt makes the memory a source of files. The offset is an address.
func (m *memory) ReadAt(into []byte, offset int64) (int, error) {
	n := m.fill(uint64(offset), into)
	if n < len(into) {
		return n, fmt.Errorf("the core file lacks the memory at %#x", uint64(offset)+uint64(n))
	}
	return n, nil
}

// record returns nil if the core lacks any of the bytes.
func (m *memory) record(address uint64, size int) record {
	if data := make([]byte, size); m.read(address, data) {
		return data
	}
	return nil
}

func (m *memory) word(address uint64) (uint32, bool) {
	if r := m.record(address, 4); r != nil {
		return r.u32(0), true
	}
	return 0, false
}

// text returns a C string, or "" if the core lacks its end.
func (m *memory) text(address uint64) string {
	for size := 256; size <= maxURIBytes; size *= 8 {
		data := make([]byte, size)
		if text, _, ended := bytes.Cut(data[:m.fill(address, data)], []byte{0}); ended {
			return string(text)
		}
	}
	return ""
}
