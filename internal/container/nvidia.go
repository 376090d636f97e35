package container

import (
	"fmt"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/filetype"
)

// NVIDIA does not document its fat binaries. This is what nvcc 12 and 13 write.
const (
	fatbinHeaderSize = 16
	fatbinEntrySize  = 64 // without the names and options that may follow
)

// The flags of an entry.
const (
	fatbinLZ4            = 0x2000
	fatbinZstd           = 0x8000
	fatbinArchSpecific   = 0x100000 // sm_90a
	fatbinFamilySpecific = 0x200000 // sm_100f
)

// fatbinKinds gives the format of each kind of entry, and how nvcc spells its architecture.
var fatbinKinds = map[uint16]struct {
	format Format
	prefix string
}{
	1: {PTX, "compute_"},
	2: {ELF, "sm_"},
	8: {Unknown, "lto_"}, // NVVM IR for link-time optimisation, in an encoding of its own
}

func (f *finder) readFatbins(p part) error {
	return p.each("the fat binary", func(fatbin part) (uint64, error) {
		header, err := fatbin.header(filetype.Fatbin, fatbinHeaderSize)
		if err != nil {
			return 0, err
		}
		c := cursor.At(header, 4)
		version, headerSize, size := c.U16(), uint64(c.U16()), c.U64()
		if version != 1 || headerSize < fatbinHeaderSize {
			return 0, fmt.Errorf("version %d with a header of %d bytes is not known", version, headerSize)
		}
		entries, err := f.choice(fatbin).slice(headerSize, size)
		if err != nil {
			return 0, err
		}
		return headerSize + size, entries.each("the entry", f.readFatbinEntry)
	})
}

func (f *finder) readFatbinEntry(entry part) (uint64, error) {
	header, err := entry.read(0, fatbinEntrySize)
	if err != nil {
		return 0, err
	}
	field := func(offset, size int) uint64 { return cursor.Uint(header[offset:][:size]) }
	var (
		kind       = uint16(field(0, 2))
		headerSize = field(4, 4)
		paddedSize = field(8, 8)
		packedSize = field(16, 4)
		sm         = field(28, 4)
		nameOffset = field(32, 4)
		nameSize   = field(36, 4)
		flags      = field(40, 8)
		plainSize  = field(56, 8)
	)
	if headerSize < fatbinEntrySize {
		return 0, fmt.Errorf("its header has only %d bytes", headerSize)
	}
	name, err := entry.text(nameOffset, nameSize)
	if err != nil {
		return 0, err
	}
	image, err := entry.slice(headerSize, paddedSize)
	if err != nil {
		return 0, err
	}
	format, arch := Unknown, fmt.Sprint("sm_", sm, fatbinSuffix(flags))
	if known, ok := fatbinKinds[kind]; ok {
		format, arch = known.format, strings.Replace(arch, "sm_", known.prefix, 1)
	}
	if codec := fatbinCodec(flags); codec != nil && format != Unknown {
		if image, err = entry.slice(headerSize, packedSize); err != nil {
			return 0, err
		}
		if image, err = f.expanded(image, plainSize, codec); err != nil {
			return 0, err
		}
	}
	image.Format, image.Arch = format, arch
	return headerSize + paddedSize, f.visit(image.named(strings.TrimSpace(name)))
}

func fatbinSuffix(flags uint64) string {
	switch {
	case flags&fatbinArchSpecific != 0:
		return "a"
	case flags&fatbinFamilySpecific != 0:
		return "f"
	}
	return ""
}

// fatbinCodec returns nil for an entry that is not compressed.
func fatbinCodec(flags uint64) codec {
	switch {
	case flags&fatbinZstd != 0:
		return expandZstd
	case flags&fatbinLZ4 != 0:
		return expandLZ4
	}
	return nil
}
