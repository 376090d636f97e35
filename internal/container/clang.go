package container

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/filetype"
)

// readBundles reads Clang's offload bundles. One section may hold both plain
// and compressed ones, since each object file brings its own.
func (f *finder) readBundles(p part) error {
	return p.each("the offload bundle", func(bundle part) (uint64, error) {
		if t, _ := bundle.fileType(); t == filetype.CompressedBundle {
			return f.readCompressedBundle(bundle)
		}
		return f.readBundle(bundle)
	})
}

// readBundle reads a count, and for each entry its offset, its size and its id.
func (f *finder) readBundle(bundle part) (end uint64, err error) {
	const headerSize, entrySize = 32, 24
	header, err := bundle.header(filetype.Bundle, headerSize)
	if err != nil {
		return 0, err
	}
	next := uint64(headerSize)
	for range cursor.Uint(header[len(filetype.BundleMagic):]) {
		entry, err := bundle.read(next, entrySize)
		if err != nil {
			return 0, err
		}
		c := cursor.New(entry)
		offset, size, idSize := c.U64(), c.U64(), c.U64()
		id, err := bundle.text(next+entrySize, idSize)
		if err != nil {
			return 0, err
		}
		image, err := bundle.slice(offset, size)
		if err != nil {
			return 0, err
		}
		if err := f.visitBundled(image, id); err != nil {
			return 0, err
		}
		next, end = next+entrySize+idSize, max(end, offset+size)
	}
	return max(next, end), nil
}

// bundledArch finds the processor in an id such as hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-.
// Counting fields would not do: the triple has three or four, and the processor may have dashes.
var bundledArch = regexp.MustCompile(`-((?:gfx|sm_)\d.*)$|--(.+)$`)

func (f *finder) visitBundled(image part, id string) error {
	// The host's entry is a placeholder of no bytes, or of one in a section.
	if image.size() <= 1 {
		return nil
	}
	if match := bundledArch.FindStringSubmatch(id); match != nil && !strings.HasPrefix(id, "host-") {
		image.Arch = cmp.Or(match[1], match[2])
	}
	return f.visit(image)
}

// bundleCodecs is indexed by a compressed bundle's method.
var bundleCodecs = []codec{expandZlib, expandZstd}

func (f *finder) readCompressedBundle(bundle part) (uint64, error) {
	const longestHeader, magicSize, hashSize = 32, 4, 8
	header, err := bundle.read(0, longestHeader)
	if err != nil {
		return 0, err
	}
	c := cursor.At(header, magicSize)
	var size, plainSize uint64
	version, method := c.U16(), c.U16()
	switch version {
	case 1:
		plainSize = uint64(c.U32())
		size, err = bundle.findAgain(header[:8])
	case 2:
		size, plainSize = uint64(c.U32()), uint64(c.U32())
	case 3:
		size, plainSize = c.U64(), c.U64()
	default:
		err = fmt.Errorf("version %d is not known", version)
	}
	if err != nil {
		return 0, err
	}
	if int(method) >= len(bundleCodecs) {
		return 0, fmt.Errorf("compression method %d is not known", method)
	}
	start := uint64(c.Pos() + hashSize)
	packed, err := bundle.slice(start, size-start)
	if err != nil {
		return 0, err
	}
	plain, err := f.expanded(packed, plainSize, bundleCodecs[method])
	if err != nil {
		return 0, err
	}
	return size, f.visit(plain)
}

// findAgain returns where the bytes that p starts with next occur, or p's size.
// Nothing else tells where a compressed bundle of version 1 ends.
func (p part) findAgain(start []byte) (uint64, error) {
	const step = 4096
	for offset := uint64(1); offset < p.size(); offset += step {
		data, err := p.read(offset, min(step+uint64(len(start)), p.size()-offset))
		if i := bytes.Index(data, start); err != nil || i >= 0 {
			return offset + uint64(i), err
		}
	}
	return p.size(), nil
}

// readOffloadBinaries reads what Clang's newer driver writes for OpenMP and for
// relocatable device code. Each binary has one image and a table of strings.
func (f *finder) readOffloadBinaries(p part) error {
	const headerSize, entrySize = 32, 40
	return p.each("the offload binary", func(binary part) (uint64, error) {
		header, err := binary.header(filetype.OffloadBinary, headerSize)
		if err != nil {
			return 0, err
		}
		c := cursor.At(header, 4)
		version, size, entryOffset := c.U32(), c.U64(), c.U64()
		if version != 1 {
			return 0, fmt.Errorf("version %d is not known", version)
		}
		if binary, err = binary.slice(0, size); err != nil {
			return 0, err
		}
		entry, err := binary.read(entryOffset, entrySize)
		if err != nil {
			return 0, err
		}
		c = cursor.At(entry, 8) // after the kinds and the flags
		pairsOffset, pairs, imageOffset, imageSize := c.U64(), c.U64(), c.U64(), c.U64()
		image, err := binary.slice(imageOffset, imageSize)
		if err != nil {
			return 0, err
		}
		if image.Arch, err = offloadString(binary, pairsOffset, pairs, "arch"); err != nil {
			return 0, err
		}
		return size, f.visit(image)
	})
}

// offloadString returns the value of a key, or "". A pair is the offsets of the two strings.
func offloadString(binary part, offset, pairs uint64, key string) (string, error) {
	const pairSize, maxPairs, longest = 16, 256, 256
	table, err := binary.read(offset, min(pairs, maxPairs)*pairSize)
	stringAt := func(offset uint64) (string, error) { return binary.text(offset, min(longest, binary.size()-offset)) }
	for c := cursor.New(table); err == nil && c.Left() > 0; {
		var name string
		keyOffset, valueOffset := c.U64(), c.U64()
		if name, err = stringAt(keyOffset); name == key {
			return stringAt(valueOffset)
		}
	}
	return "", err
}
