package dump_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
)

// The types of the sections that tests edit.
const (
	localMemory  = elf.SHT_LOUSER + 3
	laneRegs     = elf.SHT_LOUSER + 5
	loadedModule = elf.SHT_LOUSER + 7
	contextTable = elf.SHT_LOUSER + 10
	smTable      = elf.SHT_LOUSER + 11
	gridTable    = elf.SHT_LOUSER + 12
	blockTable   = elf.SHT_LOUSER + 13
	warpTable    = elf.SHT_LOUSER + 14
	laneTable    = elf.SHT_LOUSER + 15
)

// cudaEdit is a real CUDA core dump, taken apart.
type cudaEdit struct {
	*elffile.File
	data [][]byte // of each section
}

func editCUDA(t testing.TB, name string) *cudaEdit {
	file, err := elffile.Parse(cudaFixture(t, name))
	require.NoError(t, err)
	e := &cudaEdit{File: file}
	for _, s := range file.Sections {
		data, err := file.Contents(&s)
		require.NoError(t, err)
		e.data = append(e.data, data)
	}
	return e
}

func (e *cudaEdit) indexes(kind elf.SectionType) (indexes []int) {
	for i, s := range e.Sections {
		if s.Type == kind {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// entries returns those of all the tables of a type. They may be changed.
func (e *cudaEdit) entries(kind elf.SectionType) (entries [][]byte) {
	for _, i := range e.indexes(kind) {
		entries = slices.AppendSeq(entries, slices.Chunk(e.data[i], int(e.Sections[i].Entsize)))
	}
	return entries
}

// replace changes each word at an offset in the entries of a type, unless it is 0.
func (e *cudaEdit) replace(kind elf.SectionType, offset int, word uint32) {
	for _, entry := range e.entries(kind) {
		if binary.LittleEndian.Uint32(entry[offset:]) != 0 {
			binary.LittleEndian.PutUint32(entry[offset:], word)
		}
	}
}

// shorten gives the entries of a type the size that they had in an older driver.
func (e *cudaEdit) shorten(kind elf.SectionType, size int) {
	for _, i := range e.indexes(kind) {
		var short []byte
		for entry := range slices.Chunk(e.data[i], int(e.Sections[i].Entsize)) {
			short = append(short, entry[:size]...)
		}
		e.data[i], e.Sections[i].Entsize = short, uint64(size)
	}
}

func (e *cudaEdit) module() *[]byte { return &e.data[e.indexes(loadedModule)[0]] }

func (e *cudaEdit) bytes() []byte {
	out, header, sections := make([]byte, e.HeaderSize()), e.Header, slices.Clone(e.Sections)
	for i := 1; i < len(sections); i++ {
		sections[i].Offset, sections[i].Size = uint64(len(out)), uint64(len(e.data[i]))
		out = append(out, e.data[i]...)
	}
	header.SectionsAt, header.SectionCount = uint64(len(out)), uint16(len(sections))
	if len(sections) >= int(elf.SHN_LORESERVE) {
		header.SectionCount, sections[0].Size = 0, uint64(len(sections))
	}
	copy(out, e.EncodeHeader(header))
	return append(out, e.EncodeSections(sections)...)
}

// fill copies the dump's one block until each SM has a number of them. Only the original keeps its exception.
func (e *cudaEdit) fill(blocksPerSM int) {
	tables := e.indexes(blockTable)
	own := tables[slices.IndexFunc(tables, func(i int) bool { return len(e.data[i]) > 0 })]
	block, original := e.data[own], len(e.Sections)
	count := uint32(0)
	for _, table := range tables {
		for entry := len(e.data[table]) / len(block); entry < blocksPerSM; entry++ {
			count++
			e.data[table] = slices.Concat(e.data[table], block[:8], pack(count), block[12:])
			copies := map[uint32]uint32{uint32(own): uint32(table)}
			for i, s := range e.Sections[:original] {
				parent, belongs := copies[s.Link]
				if !belongs {
					continue
				}
				if int(s.Link) == own {
					s.Info = uint32(entry)
				}
				s.Link, copies[uint32(i)] = parent, uint32(len(e.Sections))
				e.Sections, e.data = append(e.Sections, s), append(e.data, withoutException(s, e.data[i]))
			}
		}
	}
	copy(e.entries(gridTable)[0][72:], pack(count+1))
}

func withoutException(s elffile.Section, data []byte) []byte {
	offset, has := map[elf.SectionType]int{warpTable: 24, laneTable: 32}[s.Type]
	if has {
		data = bytes.Clone(data)
		for entry := range slices.Chunk(data, int(s.Entsize)) {
			clear(entry[offset:][:4])
		}
	}
	return data
}

// splitDebug returns a binary without its debug information, and the file k.debug that it then names.
func splitDebug(t *testing.T, binary []byte) (stripped, debug []byte) {
	file, err := elfpack.Read(bytes.NewReader(binary), int64(len(binary)))
	require.NoError(t, err)
	var rest, split bytes.Buffer
	require.NoError(t, file.SplitDebug(&split, "k.debug"))
	_, err = file.WriteTo(&rest)
	require.NoError(t, err)
	return rest.Bytes(), split.Bytes()
}
