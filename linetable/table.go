package linetable

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/limit"
	"github.com/dwarfgen/dwarfgen/internal/rowstep"
)

// Errors wrap one of these.
var (
	ErrInvalid = errors.New("invalid")
	ErrRange   = errors.New("out of range")
	ErrLimit   = limit.Err // a table too large for 32-bit DWARF
)

// Config chooses a table's format. The zero Config is version 4 with 8-byte addresses.
type Config struct {
	Version     int // 4 or 5
	AddressSize int // in bytes: 4 or 8
	// MinInstructionLength is a power of two that divides every row's address
	// and every sequence's size. A larger one makes the table smaller; 0 means 1.
	MinInstructionLength int
	// Directory is what relative file names are relative to. Version 4 leaves
	// it to the unit's DW_AT_comp_dir.
	Directory string
}

// Table is one line table, little-endian and in 32-bit DWARF. Sequences are
// encoded as they are added. The first error sticks until [Table.Reset].
type Table struct {
	config  Config
	shift   uint // log2 of the minimum instruction length
	files   []File
	numbers map[string]FileNumber
	data    []byte // the program, after the header once that is there
	header  []byte
	// headerSize is how much of data an earlier Encode filled with a header.
	headerSize int
	addresses  []int
	// sourceOffset is nil where sources lie in the table itself.
	sourceOffset func(File) uint32
	sourceFields []int
	err          error
}

// New returns an empty table.
func New(c Config) *Table {
	t := new(Table)
	t.Reset(c)
	return t
}

// Reset empties the table and keeps its memory, so it overwrites what Encode
// has returned.
func (t *Table) Reset(c Config) {
	if c.Version == 0 {
		c.Version = 4
	}
	if c.AddressSize == 0 {
		c.AddressSize = 8
	}
	if c.MinInstructionLength == 0 {
		c.MinInstructionLength = 1
	}
	*t = Table{
		config: c, shift: uint(bits.TrailingZeros(uint(c.MinInstructionLength))),
		files: t.files[:0], data: t.data[:0], header: t.header, addresses: t.addresses[:0],
	}
	switch n := c.MinInstructionLength; {
	case c.Version != 4 && c.Version != 5:
		t.failf("%w: DWARF version %d: want 4 or 5", ErrInvalid, c.Version)
	case c.AddressSize != 4 && c.AddressSize != 8:
		t.failf("%w: address size %d: want 4 or 8", ErrInvalid, c.AddressSize)
	case n < 0 || n > 128 || n&(n-1) != 0:
		t.failf("%w: minimum instruction length %d: want a power of two up to 128", ErrInvalid, n)
	case strings.Contains(c.Directory, "\x00"):
		t.failf("%w: directory %q holds NUL", ErrInvalid, c.Directory)
	}
}

func (t *Table) failf(format string, args ...any) {
	if t.err == nil {
		t.err = fmt.Errorf(format, args...)
	}
}

// usable gives the zero Table its defaults and reports whether t has no error.
func (t *Table) usable() bool {
	if t.config.Version == 0 {
		t.Reset(Config{})
	}
	return t.err == nil
}

// Grow makes room for about n more rows, which saves copying in a large table.
func (t *Table) Grow(n int) {
	const typicalRowSize, typicalHeaderSize = 4, 2048
	if n <= 0 || n > math.MaxInt32/(2*typicalRowSize) {
		return
	}
	// Unlike append, make leaves fresh pages untouched until they are used.
	if want := len(t.data) + n*typicalRowSize + typicalHeaderSize; want > cap(t.data) {
		t.data = append(make([]byte, 0, max(want, 2*len(t.data))), t.data...)
	}
}

// AddSequence adds the rows for size bytes of contiguous code at address. It
// sorts rows in place, and writes their flags as they are: see [Marker]. It
// returns the table's first error.
func (t *Table) AddSequence(address uint64, size Offset, rows []Row) error {
	return t.addSequence(address, size, rows, nil)
}

func (t *Table) addSequence(address uint64, size Offset, rows []Row, runs []rowstep.Run) error {
	if !t.usable() {
		return t.err
	}
	highest := uint64(math.MaxUint64) >> (64 - 8*t.config.AddressSize)
	switch {
	case len(rows) == 0:
		t.failf("%w: the sequence at %#x has no rows", ErrInvalid, address)
	case address > highest-uint64(size):
		t.failf("%w: %#x bytes at %#x pass the highest address", ErrRange, size, address)
	case size&(1<<t.shift-1) != 0:
		t.failMisaligned(size)
	case !t.appendSequence(address, size, rows, runs):
		// Rows are nearly always in order, so the encoder is what finds out.
		sortRows(rows)
		t.appendSequence(address, size, rows, runs)
	}
	return t.err
}

func (t *Table) failMisaligned(at Offset) {
	t.failf("offset %#x: %w: no multiple of the minimum instruction length, %d", at, ErrInvalid, 1<<t.shift)
}

// ShareSources leaves the files' text out of the table, so that several tables
// can refer to one copy. Encode calls offset to learn where a file's Source,
// which may be empty, lies in .debug_line_str. It lasts until [Table.Reset].
func (t *Table) ShareSources(offset func(File) uint32) {
	if t.usable() {
		t.sourceOffset = offset
	}
}

// SourceFields returns the places of those 4-byte offsets in the table that
// Encode returned last. A file that will be linked must relocate them.
func (t *Table) SourceFields() []int { return t.sourceFields }

// Encode returns the table, and for each sequence the place in it of the
// address field, which a relocatable file must relocate. Both are valid until
// the table is next changed.
func (t *Table) Encode() (data []byte, addressFields []int, err error) {
	if t.usable() && len(t.files) == 0 {
		t.failf("%w: the table has no file", ErrInvalid)
	}
	if t.err != nil {
		return nil, nil, t.err
	}
	t.sourceFields = t.sourceFields[:0]
	t.header = t.appendHeader(t.header[:0])
	t.data = slices.Replace(t.data, 0, t.headerSize, t.header...)
	for i := range t.addresses {
		t.addresses[i] += len(t.header) - t.headerSize
	}
	t.headerSize = len(t.header)
	// Lengths from 0xfffffff0 up announce other formats.
	if uint64(len(t.data)) >= 0xfffffff0 {
		t.failf("%w: a line table of %d bytes is too large for 32-bit DWARF", ErrLimit, len(t.data))
		return nil, nil, t.err
	}
	binary.LittleEndian.PutUint32(t.data, uint32(len(t.data)-4))
	return t.data, t.addresses, nil
}
