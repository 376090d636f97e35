package inspect

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/internal/container"
	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/target"
)

// Container is a file seen as the binaries that it holds: a fat binary, an
// offload bundle, an archive, Intel's legacy binary, or a host object, library
// or program. A binary on its own is a container of one image.
//
// An image is read only when one of its methods is called.
type Container struct {
	// Images are in the order of the file. Host code comes before the images inside it.
	Images []Image

	file *os.File // nil if the caller owns the source
}

// Image is one binary in a [Container]. It may be used until that is closed.
type Image struct {
	// Number counts the GPU images of the container from 1. It is 0 for host
	// code, and for a file or a member of an archive that is nothing known.
	Number int
	// Name is the archive's member, and the source or the kernel, where they are known.
	Name string
	// Arch is such as "sm_90a", "gfx90a:xnack-" or "compute_90". It is the target's
	// name, such as "x86-64", if the processor is not known, and "" if neither is.
	Arch string
	// Format is "elf", "ptx", "bitcode", "spirv", "isa" for bare machine code, or "unknown".
	Format string
	// Size is in bytes, once expanded.
	Size int64
	// Err is set if the container is damaged here. The image then stands for
	// all that could not be found.
	Err error

	data   *io.SectionReader
	kernel string // the one that it holds, where its container says so
	alone  bool   // it is the whole file, but for the images in its own sections
	path   string // of the container, if it has one
	isFile bool   // the file at path is the image
}

// OpenContainer opens the file at a path, or the part of one that a ROCm URI
// names: file://PATH#offset=N&size=N.
func OpenContainer(name string) (*Container, error) {
	uri := container.URI{Path: name}
	if container.IsURI(name) {
		var err error
		if uri, err = container.ParseURI(name); err != nil {
			return nil, err
		}
		if uri.Memory {
			return nil, fmt.Errorf("%s: the code object is in a process's memory; save it to a file first", name)
		}
	}
	file, err := os.Open(uri.Path)
	if err != nil {
		return nil, err
	}
	c, err := readPart(file, uri)
	if err != nil {
		_ = file.Close() // it was only read
		if errors.As(err, new(*fs.PathError)) {
			return nil, err
		}
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	c.file = file
	return c, nil
}

func readPart(file *os.File, uri container.URI) (*Container, error) {
	data, inPlace, err := randomAccess(file)
	if err != nil {
		return nil, err
	}
	whole := uint64(data.Size())
	if uri.Offset > whole || uri.Size > whole-uri.Offset {
		return nil, defect.Whole(defect.Container, "the file has only %d bytes", whole)
	}
	size := cmp.Or(uri.Size, whole-uri.Offset)
	c, err := findImages(io.NewSectionReader(data, int64(uri.Offset), int64(size)))
	for i := 0; err == nil && i < len(c.Images); i++ {
		c.Images[i].path = uri.Path
		c.Images[i].isFile = inPlace && size == whole && c.Images[i].alone
	}
	return c, err
}

// ReadContainer is [OpenContainer] for a reader. A regular file is read in
// place, and must stay open. Anything else is read to its end.
func ReadContainer(r io.Reader) (*Container, error) {
	data, _, err := randomAccess(r)
	if err != nil {
		return nil, err
	}
	return findImages(data)
}

// randomAccess returns what is left of r.
func randomAccess(r io.Reader) (data *io.SectionReader, inPlace bool, err error) {
	if file, ok := r.(*os.File); ok {
		info, statErr := file.Stat()
		at, seekErr := file.Seek(0, io.SeekCurrent)
		if statErr == nil && seekErr == nil && info.Mode().IsRegular() && at < info.Size() {
			return io.NewSectionReader(file, at, info.Size()-at), true, nil
		}
	}
	raw, err := readAll(r)
	return io.NewSectionReader(bytes.NewReader(raw), 0, int64(len(raw))), false, err
}

func findImages(file *io.SectionReader) (*Container, error) {
	found, err := container.Find(file)
	if err != nil {
		return nil, err
	}
	c := &Container{Images: make([]Image, len(found))}
	count := 0
	for i, f := range found {
		img := Image{Name: f.Name, Arch: f.Arch, Format: string(f.Format), Size: f.Data.Size(), data: f.Data, kernel: f.Kernel}
		isGPU := f.Arch != "" || f.Format != container.ELF && f.Format != container.Unknown
		switch {
		case f.Err != nil:
			img.Err, isGPU = defect.Whole(defect.Container, "%v", f.Err), true
		case f.Format == container.ISA:
			img.Arch = cmp.Or(f.Arch, target.Intel.String())
		case f.Arch == "" && f.Format == container.ELF:
			if t, err := img.target(); err == nil {
				img.Arch, isGPU = cmp.Or(t.Processor(), t.String()), t != target.X86_64
			}
		}
		if img.alone = f.Data == file && f.Err == nil; isGPU {
			count++
			img.Number = count
		}
		c.Images[i] = img
	}
	return c, nil
}

// Close closes the file that [OpenContainer] opened. Each [File] stays usable.
func (c *Container) Close() error {
	if c.file == nil {
		return nil
	}
	return c.file.Close()
}

// Alone reports whether the first image is the file itself: a GPU binary, a
// host file, or something unknown.
func (c *Container) Alone() bool { return len(c.Images) > 0 && c.Images[0].alone }

// Select returns the images of an architecture, in any letter case. A plain
// processor finds its variants too: "sm_90" finds sm_90a, and "gfx90a" finds
// gfx90a:xnack-. A variant that no image has finds those that do not contradict
// it. Damaged parts are always among them, since they may have held more.
func (c *Container) Select(arch string) []Image {
	arch = strings.ToLower(arch)
	matches := func(img Image) bool { return img.Arch == arch }
	if processorOf(arch) == arch || !slices.ContainsFunc(c.Images, matches) {
		matches = func(img Image) bool { return img.Arch == arch || agrees(img.Arch, arch) }
	}
	return slices.DeleteFunc(slices.Clone(c.Images), func(img Image) bool { return img.Err == nil && !matches(img) })
}

// agrees reports whether an image's architecture may be the one wanted.
func agrees(have, want string) bool {
	if t, err := target.Parse(have); err == nil {
		_, err = t.WithProcessor(want)
		return err == nil
	}
	opposite := strings.NewReplacer("+", "-", "-", "+")
	for _, feature := range strings.Split(want, ":")[1:] {
		if strings.Contains(have, ":"+opposite.Replace(feature)) {
			return false
		}
	}
	return processorOf(have) == processorOf(want)
}

// processorOf drops AMD's features, and the letter of sm_90a and sm_100f. That of gfx90a is a digit.
func processorOf(arch string) string {
	if strings.Contains(arch, "_") {
		return strings.TrimRight(arch, "af")
	}
	processor, _, _ := strings.Cut(arch, ":")
	return processor
}

func (img Image) target() (target.Target, error) {
	file, err := elfpack.Read(img.data, img.Size)
	if err != nil {
		return target.Target{}, err
	}
	return file.Target()
}

// String names the image for messages, as in "image 2 (sm_90, saxpy.cu)".
func (img Image) String() string {
	what := fmt.Sprint("image ", img.Number)
	if img.Number == 0 {
		what = "host code"
	}
	if details := strings.Trim(img.Arch+", "+img.Name, ", "); details != "" {
		return what + " (" + details + ")"
	}
	return what
}

// Bytes returns the image as a file of its own.
func (img Image) Bytes() ([]byte, error) {
	switch {
	case img.Err != nil:
		return nil, img.Err
	case img.Size > maxFileBytes:
		return nil, errTooLarge
	}
	data := make([]byte, img.Size)
	if _, err := io.ReadFull(io.NewSectionReader(img.data, 0, img.Size), data); err != nil {
		return nil, readFault(err)
	}
	if img.Format == string(container.PTX) {
		data = bytes.TrimRight(data, "\x00") // a fat binary's padding
	}
	return data, nil
}

// readFault tells a damaged image from a failure of the file system.
func readFault(err error) error {
	if errors.As(err, new(*fs.PathError)) || errors.Is(err, ErrLimit) {
		return err
	}
	return defect.Whole(defect.Container, "%v", err)
}

// Open loads the image's debug information.
func (img Image) Open() (*File, error) { return img.OpenWith(OpenOptions{}) }

// OpenWith is [Image.Open] with options.
func (img Image) OpenWith(options OpenOptions) (*File, error) {
	switch {
	case img.isFile:
		return options.open(img.path)
	case img.Format == string(container.ISA):
		return nil, ErrNoDebugInfo
	}
	data, err := img.Bytes()
	if err != nil {
		return nil, err
	}
	return options.load(data, img.path)
}
