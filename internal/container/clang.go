package container

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/filetype"
	"github.com/dwarfgen/dwarfgen/internal/lazy"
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
	bundle = f.choice(bundle)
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
var bundledArch = lazy.Regexp(`-((?:gfx|sm_)\d.*)$|--(.+)$`)

func (f *finder) visitBundled(image part, id string) error {
	// The host's entry is a placeholder of no bytes, or of one in a section.
	if image.size() <= 1 {
		return nil
	}
	image.Device = !strings.HasPrefix(id, "host-")
	if match := bundledArch().FindStringSubmatch(id); match != nil && image.Device {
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
// relocatable device code. A binary of version 1 has one entry, and from version 2 on several.
func (f *finder) readOffloadBinaries(p part) error {
	const headerSize, entrySize = 32, 40
	p = f.choice(p)
	return p.each("the offload binary", func(binary part) (uint64, error) {
		header, err := binary.header(filetype.OffloadBinary, headerSize)
		if err != nil {
			return 0, err
		}
		c := cursor.At(header, 4)
		version, size, first, count := c.U32(), c.U64(), c.U64(), c.U64()
		pairSize := uint64(24) // a pair of strings gained the size of its value
		switch {
		case version == 1:
			count, pairSize = 1, 16
		case version != 2:
			return 0, fmt.Errorf("version %d is not known", version)
		}
		if size < headerSize || count > size/entrySize {
			return 0, fmt.Errorf("its %d bytes cannot hold %d entries", size, count)
		}
		if binary, err = binary.slice(0, size); err != nil {
			return 0, err
		}
		for i := range count {
			entry, err := binary.read(first+i*entrySize, entrySize)
			if err == nil {
				err = f.readOffloadEntry(binary, entry, pairSize)
			}
			if err != nil {
				return 0, err
			}
		}
		return size, nil
	})
}

func (f *finder) readOffloadEntry(binary part, entry []byte, pairSize uint64) error {
	const hasNoImage = 1
	c := cursor.At(entry, 4) // after the kinds of image and of language
	flags, pairsOffset, pairs, imageOffset, imageSize := c.U32(), c.U64(), c.U64(), c.U64(), c.U64()
	if flags&hasNoImage != 0 && imageSize == 0 {
		return nil
	}
	image, err := binary.slice(imageOffset, imageSize)
	if err != nil {
		return err
	}
	if image.Arch, err = offloadString(binary, pairsOffset, pairs, pairSize, "arch"); err != nil {
		return err
	}
	return f.visit(image)
}

// offloadString returns the value of a key, or "". A pair starts with the offsets of the two strings.
func offloadString(binary part, offset, pairs, pairSize uint64, key string) (string, error) {
	const maxPairs, longest = 256, 256
	table, err := binary.read(offset, min(pairs, maxPairs)*pairSize)
	if err != nil {
		return "", err
	}
	stringAt := func(offset uint64) (string, error) { return binary.text(offset, min(longest, binary.size()-offset)) }
	for pair := range slices.Chunk(table, int(pairSize)) {
		c := cursor.New(pair)
		name, err := stringAt(c.U64())
		if err != nil {
			return "", err
		}
		if name == key {
			return stringAt(c.U64())
		}
	}
	return "", nil
}
