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

// memory is the memory in the segments of a GPU's core file, and of its host's.
type memory struct {
	files [][]segment // each by address
}

// segment is memory that a file has.
type segment struct {
	address uint64
	data    *io.SectionReader
}

// add takes a file whose memory counts where that of the files before it has none.
func (m *memory) add(file *elffile.File) {
	var segments []segment
	for _, s := range file.Segments {
		if s.Type == elf.PT_LOAD && s.Filesz > 0 && s.Off < file.Size {
			segments = append(segments, segment{s.Vaddr, file.Open(s.Off, min(s.Filesz, ^s.Vaddr))})
		}
	}
	slices.SortStableFunc(segments, func(a, b segment) int { return cmp.Compare(a.address, b.address) })
	m.files = append(m.files, segments)
}

// at returns the segment that holds an address, or nil.
func (m *memory) at(address uint64) *segment {
	for _, segments := range m.files {
		i, _ := slices.BinarySearchFunc(segments, address, func(s segment, address uint64) int {
			return cmp.Or(cmp.Compare(s.address, address), -1)
		})
		if i > 0 && address-segments[i-1].address < uint64(segments[i-1].data.Size()) {
			return &segments[i-1]
		}
	}
	return nil
}

// fill reads up to the first byte that the core lacks, and returns how many it read.
func (m *memory) fill(address uint64, into []byte) (n int) {
	for n < len(into) {
		s := m.at(address)
		if s == nil {
			break
		}
		got, _ := s.data.ReadAt(into[n:], int64(address-s.address))
		if got == 0 {
			break
		}
		n, address = n+got, address+uint64(got)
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
