// Package container finds the images in the files that hold GPU binaries: fat
// binaries, offload bundles, archives, and the host files around them.
//
// Finding reads headers only, so that a library of thousands of images costs
// little. An image's bytes are read, and expanded, when they are asked for.
package container

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/filetype"
	"github.com/dwarfgen/dwarfgen/internal/limit"
)

const (
	// maxDepth is how far containers may nest. A compressed bundle in an object
	// in an archive is 4 deep.
	maxDepth = 8
	// maxParts bounds the images and the containers of one file together.
	maxParts = 1 << 18
	// Parts may share bytes or be compressed, so a small file can stand for an
	// enormous one. Real libraries expand about 15 times.
	maxExpansion       = 256
	expansionAllowance = 4 << 30
	// maxNameBytes bounds an entry's name.
	maxNameBytes = 4096
)

// Format says what an image's bytes are.
type Format string

// The formats. Only ELF is read any further.
const (
	ELF     Format = "elf"
	PTX     Format = "ptx"
	Bitcode Format = "bitcode"
	SPIRV   Format = "spirv"
	ISA     Format = "isa" // one kernel's bare machine code
	Unknown Format = "unknown"
)

var imageFormats = map[*filetype.Type]Format{filetype.ELF: ELF, filetype.PTX: PTX, filetype.Bitcode: Bitcode, filetype.SPIRV: SPIRV}

// Image is one part of a file that is not itself a container of others. A host
// file is an image too, and comes before those that it holds.
type Image struct {
	Name   string // the archive member and the source or kernel, where they are known
	Arch   string // as its container spells it; "" if that does not say
	Format Format
	Kernel string // the one kernel that it holds, where its container says so
	// Device is set where the image's place says that it is GPU code, whatever its bytes are.
	Device bool
	// Choice is the same for the images that are one program built for several processors.
	Choice string
	// Elsewhere says, of a host file, why it may have GPU code that is not among the images.
	Elsewhere string
	// Data holds the image's bytes. The first read of a compressed image expands
	// it, so read one image at a time.
	Data *io.SectionReader
	// Err is set if the image stands for the rest of a damaged container.
	Err error
}

// Find returns the images in a file, in order. The first image's Data is file
// if the file is itself one. The error is for a limit: damage is an image's Err.
// Where the file has no path, beside is nil.
func Find(file *io.SectionReader, beside Beside) ([]Image, error) {
	f := &finder{beside: beside, partsLeft: maxParts, bytesLeft: maxExpansion*uint64(file.Size()) + expansionAllowance}
	err := f.visit(part{Image: Image{Data: file}})
	return f.images, err
}

// part is an image or a container, on the way down.
type part struct {
	Image
	depth int
}

type finder struct {
	images    []Image
	beside    Beside
	partsLeft int
	bytesLeft uint64
	// Each depth has its own, since expanding a payload reads from the one around it.
	expanders [maxDepth + 1]expander
}

// visit adds the images in a part. One whose Format is known is not read.
func (f *finder) visit(p part) error {
	size := uint64(p.Data.Size())
	f.partsLeft--
	switch {
	case p.depth >= maxDepth:
		return fmt.Errorf("%w: containers nest more than %d deep", limit.Err, maxDepth)
	case f.partsLeft < 0:
		return errTooManyParts
	case size > f.bytesLeft:
		return fmt.Errorf("%w: the images add up to more than %d times the file's size plus %d GiB", limit.Err, maxExpansion, expansionAllowance>>30)
	}
	f.bytesLeft -= size
	err := f.open(p)
	if err == nil || errors.Is(err, limit.Err) {
		return err
	}
	p.Format, p.Err = Unknown, err
	f.images = append(f.images, p.Image)
	return nil
}

func (f *finder) open(p part) error {
	if p.Format == "" {
		t, err := p.fileType()
		if err != nil {
			return err
		}
		p.Format = cmp.Or(imageFormats[t], Unknown)
		switch t {
		case filetype.ELF:
			return f.readELF(p)
		case filetype.Fatbin:
			return f.readFatbins(p)
		case filetype.Bundle, filetype.CompressedBundle:
			return f.readBundles(p)
		case filetype.OffloadBinary:
			return f.readOffloadBinaries(p)
		case filetype.Archive:
			return f.readArchive(p)
		case filetype.Kpack:
			return f.readKpack(p, "")
		case filetype.PatchTokens:
			return f.readIntel(p)
		}
		if p.Format == Unknown && p.size() > 0 {
			p.Elsewhere = "it is " + t.What + ", so any GPU code in it cannot be read"
		}
	}
	f.images = append(f.images, p.Image)
	return nil
}

func (p part) size() uint64 { return uint64(p.Data.Size()) }

func (p part) fileType() (*filetype.Type, error) {
	start, err := p.read(0, min(p.size(), filetype.HeadBytes))
	return filetype.Of(start), err
}

// header returns the first bytes of p, which must be of the given type.
func (p part) header(t *filetype.Type, size uint64) ([]byte, error) {
	header, err := p.read(0, size)
	if err == nil && filetype.Of(header) != t {
		return nil, errMagic
	}
	return header, err
}

// slice returns the part that lies in p at an offset, and has what is known of p but for its format.
func (p part) slice(offset, size uint64) (part, error) {
	if offset > p.size() || size > p.size()-offset {
		return part{}, fmt.Errorf("%d bytes at %#x run past the end, at %#x", size, offset, p.size())
	}
	data := io.NewSectionReader(p.Data, int64(offset), int64(size))
	return part{Image{Name: p.Name, Arch: p.Arch, Device: p.Device, Choice: p.Choice, Data: data}, p.depth + 1}, nil
}

// read returns a header or a name. Callers bound its size.
func (p part) read(offset, size uint64) ([]byte, error) {
	field, err := p.slice(offset, size)
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	_, err = io.ReadFull(field.Data, data)
	return data, err
}

// text returns a string that ends at its size or at a NUL, whichever comes first.
func (p part) text(offset, size uint64) (string, error) {
	if size > maxNameBytes {
		return "", fmt.Errorf("%w: a name is longer than %d bytes", limit.Err, maxNameBytes)
	}
	data, err := p.read(offset, size)
	text, _, _ := strings.Cut(string(data), "\x00")
	return text, err
}

// named adds a name to those of the parts around p: "member.o(source.cu)".
func (p part) named(name string) part {
	if p.Name != "" && name != "" {
		name = p.Name + "(" + name + ")"
	}
	p.Name = cmp.Or(name, p.Name)
	return p
}

// each reads the records that lie end to end in p, as a linker joins them, with
// zeros between for alignment. Given what is left of p, read returns the size
// of the first record.
func (p part) each(what string, read func(rest part) (size uint64, err error)) error {
	const step = 512
	for offset := uint64(0); offset < p.size(); {
		next, err := p.read(offset, min(step, p.size()-offset))
		if err != nil {
			return err
		}
		padding := slices.IndexFunc(next, func(b byte) bool { return b != 0 })
		if padding < 0 {
			offset += step
			continue
		}
		offset += uint64(padding)
		rest := p
		rest.Data = io.NewSectionReader(p.Data, int64(offset), int64(p.size()-offset))
		size, err := read(rest)
		if err != nil {
			return fmt.Errorf("%s at %#x: %w", what, offset, err)
		}
		offset += size
	}
	return nil
}

// choice returns p as the container of one program's images, for several processors.
func (f *finder) choice(p part) part {
	p.Device, p.Choice = true, strconv.Itoa(len(f.images))
	return p
}

var (
	errMagic        = errors.New("the magic number is wrong")
	errTooManyParts = fmt.Errorf("%w: the file has more than %d images and containers", limit.Err, maxParts)
)
