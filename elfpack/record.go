package elfpack

import (
	"debug/elf"
	"encoding/binary"
	"hash/crc32"

	"github.com/dwarfgen/dwarfgen/internal/elffile"
)

// An executable made from New keeps a record of the debug fields that were
// relocated, so that AttachFrom can move them again. It is a CRC-32, then for
// each field a ULEB128 of its distance from the last one and the flags below,
// followed by the section indexes that the flags announce.
const recordName = ".dwarfgen.fields"

const (
	recordWide     = 1 << iota // the field has 8 bytes, not 4
	recordSection              // it lies in another section than the last, counted from offset 0
	recordHome                 // it refers to another section than the last
	recordFlagBits = iota
)

// A recordedField lies in section and holds the address of home plus an offset.
type recordedField struct {
	section, home *section
	offset        uint64
	size          uint8
}

func (f *File) addRecord(fields []recordedField) {
	if len(fields) == 0 {
		return
	}
	index := sectionIndexes(f.sections)
	data := f.enc.Order.AppendUint32(nil, checksum(fields))
	var last recordedField
	for _, x := range fields {
		var flags uint64
		if x.size == 8 {
			flags |= recordWide
		}
		if x.section != last.section || x.offset < last.offset {
			flags, last.offset = flags|recordSection, 0
		}
		if x.home != last.home {
			flags |= recordHome
		}
		data = binary.AppendUvarint(data, (x.offset-last.offset)<<recordFlagBits|flags)
		if flags&recordSection != 0 {
			data = binary.AppendUvarint(data, uint64(index[x.section]))
		}
		if flags&recordHome != 0 {
			data = binary.AppendUvarint(data, uint64(index[x.home]))
		}
		last = x
	}
	f.addSection(recordName, elffile.Section{Type: elf.SHT_PROGBITS, Addralign: 1}, data)
}

// apartName is the section by which a file from New says that its DWARF holds
// no distance from one kernel to another, although they share a section.
const apartName = ".dwarfgen.apart"

// apartMark returns that section's contents. They are the size of the DWARF,
// so that they are not believed once a linker has added to it.
func apartMark(sections []Section) []byte {
	var size uint64
	for _, s := range sections {
		size += uint64(len(s.Data))
	}
	return binary.AppendUvarint(nil, size)
}

func shareASection(origins []addressOrigin) bool {
	seen := map[int]bool{}
	for _, r := range origins {
		if r.section != 0 && seen[r.section] {
			return true
		}
		seen[r.section] = true
	}
	return false
}

func sectionIndexes(sections []*section) map[*section]int {
	index := make(map[*section]int, len(sections))
	for i, s := range sections {
		index[s] = i
	}
	return index
}

// checksum covers what the fields depend on, so that a record is not believed
// after another tool has changed the file. Their sections are in memory.
func checksum(fields []recordedField) (sum uint32) {
	seen := map[*section]bool{}
	var home *section
	for _, x := range fields {
		if !seen[x.section] {
			seen[x.section] = true
			sum = crc32.Update(sum, crc32.IEEETable, x.section.data)
		}
		if x.home != home {
			home = x.home
			sum = crc32.Update(sum, crc32.IEEETable, binary.LittleEndian.AppendUint64(nil, home.Addr))
		}
	}
	return sum
}

// parseRecord returns the fields of a record, given the file's sections by
// index with the debug sections in memory. It returns nil for a record that
// does not match them.
func (f *File) parseRecord(data []byte, sections []*section) []recordedField {
	if len(data) < 4 {
		return nil
	}
	sum, data := f.enc.Order.Uint32(data), data[4:]
	ok := true
	next := func() uint64 {
		v, n := binary.Uvarint(data)
		ok, data = ok && n > 0, data[max(n, 0):]
		return v
	}
	nextSection := func() *section {
		if i := next(); i < uint64(len(sections)) {
			return sections[i]
		}
		return nil
	}
	var fields []recordedField
	for x := (recordedField{}); len(data) > 0; fields = append(fields, x) {
		entry := next()
		if entry&recordSection != 0 {
			x.section, x.offset = nextSection(), 0
		}
		if entry&recordHome != 0 {
			x.home = nextSection()
		}
		x.offset += entry >> recordFlagBits
		x.size = 4 << (entry & recordWide)
		if !ok || x.section == nil || x.home == nil || !x.section.isDebug() || !elffile.Within(x.offset, uint64(x.size), uint64(len(x.section.data))) {
			return nil
		}
	}
	if checksum(fields) != sum {
		return nil
	}
	return fields
}
