package inspect

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/container"
	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/input"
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

	files []*os.File // those that it opened itself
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
	// Whole is set if the image is the file itself, and not a part of it. Only the first image can be.
	Whole bool
	// Err is set if the container is damaged here. The image then stands for
	// all that could not be found.
	Err error
	// Elsewhere, for host code in which no image was found, says why it may have GPU code all the same.
	Elsewhere string

	choice string // the same for the images that are one program built for several processors
	data   *io.SectionReader
	kernel string // the one that it holds, where its container says so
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
	c := &Container{files: []*os.File{file}}
	if err := c.readPart(file, uri); err != nil {
		_ = c.Close() // it was only read
		if errors.As(err, new(*fs.PathError)) {
			return nil, err
		}
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return c, nil
}

func (c *Container) readPart(file *os.File, uri container.URI) error {
	data, err := input.Binary(file)
	if err != nil {
		return err
	}
	whole := uint64(data.Size())
	if uri.Offset > whole || uri.Size > whole-uri.Offset {
		return defect.Whole(defect.Container, "the file has only %d bytes", whole)
	}
	size := cmp.Or(uri.Size, whole-uri.Offset)
	err = c.findImages(io.NewSectionReader(data, int64(uri.Offset), int64(size)), uri.Path)
	if len(c.Images) > 0 {
		c.Images[0].isFile = c.Images[0].Whole && size == whole && input.InPlace(file) != nil
	}
	return err
}

// beside opens the kpack archives that the host file at a path names.
func (c *Container) beside(host string) container.Beside {
	if host == "" {
		return nil
	}
	opened := map[string]bool{}
	return func(pattern string) iter.Seq2[string, *io.SectionReader] {
		return func(yield func(string, *io.SectionReader) bool) {
			for _, path := range container.ArchivePaths(host, pattern) {
				info, err := input.StatNamed(path)
				if err != nil || opened[path] {
					continue
				}
				file, err := os.Open(path)
				if err != nil {
					continue
				}
				opened[path], c.files = true, append(c.files, file)
				if !yield(path, io.NewSectionReader(file, 0, info.Size())) {
					return
				}
			}
		}
	}
}

// ReadContainer is [OpenContainer] for a reader. A regular file is read in
// place, and must stay open. Anything else is read to its end.
func ReadContainer(r io.Reader) (*Container, error) {
	data, err := input.Binary(r)
	if err != nil {
		return nil, err
	}
	return ContainerAt(data, "")
}

// ContainerAt is [ReadContainer] for a part of another file, such as a module of a
// crash dump. Debug files are looked for beside the file at path, unless that is "".
func ContainerAt(data *io.SectionReader, path string) (*Container, error) {
	c := &Container{}
	if err := c.findImages(data, path); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Container) findImages(file *io.SectionReader, path string) error {
	found, err := container.Find(file, c.beside(path))
	if err != nil {
		return err
	}
	c.Images = make([]Image, len(found))
	count := 0
	for i, f := range found {
		img := Image{Name: f.Name, Arch: f.Arch, Format: string(f.Format), Size: f.Data.Size(), Elsewhere: f.Elsewhere, choice: f.Choice, data: f.Data, kernel: f.Kernel, path: path}
		isGPU := f.Device || f.Arch != "" || f.Format != container.ELF && f.Format != container.Unknown
		switch {
		case f.Err != nil:
			img.Err, isGPU = defect.Whole(defect.Container, "%v", f.Err), true
		case f.Format == container.ISA:
			img.Arch = cmp.Or(f.Arch, target.Intel.String())
		case f.Arch == "" && f.Format == container.ELF:
			if t, err := img.target(); err == nil {
				img.Arch, isGPU = cmp.Or(t.Processor(), arch.Ref(t).Processor().Unlisted, t.String()), f.Device || t != target.X86_64
			}
		}
		img.Whole = f.Data == file && f.Err == nil
		if isGPU {
			count++
			img.Number = count
		}
		c.Images[i] = img
	}
	return nil
}

// Close closes the file that [OpenContainer] opened. Each [File] stays usable.
func (c *Container) Close() error {
	var errs []error
	for _, file := range c.files {
		errs = append(errs, file.Close())
	}
	return errors.Join(errs...)
}

// Select returns the images of an architecture, in any letter case. A plain
// processor finds its variants too: "sm_90" finds sm_90a, and "gfx90a" finds
// gfx90a:xnack-. In a fat binary that lacks it, a variant finds those that do not contradict
// it. Where a fat binary has nothing for the processor, the image for its family
// is chosen, as the driver would: sm_100f for "sm_103", and gfx11-generic for
// "gfx1103". Damaged parts are always among them, since they may have held more.
func (c *Container) Select(name string) []Image {
	name = strings.ToLower(name)
	families := familiesOf(name)
	// rank is 0 for what was asked for, 1 for another variant of its processor, and more for each wider family.
	rank := func(img Image) (n int, runs bool) {
		family, _, _ := strings.Cut(img.Arch, ":")
		switch wider := slices.Index(families, family); {
		case img.Arch == name:
			return 0, true
		case contradicts(img.Arch, name):
			return 0, false
		case wider >= 0:
			return 2 + wider, true
		case processorOf(name) != name:
			n = 1
		}
		return n, agrees(img.Arch, name)
	}
	best := map[string]int{}
	for _, img := range c.Images {
		n, runs := rank(img)
		if old, seen := best[img.choice]; runs && (!seen || n < old) {
			best[img.choice] = n
		}
	}
	return slices.DeleteFunc(slices.Clone(c.Images), func(img Image) bool {
		n, runs := rank(img)
		return img.Err == nil && (!runs || n > best[img.choice] && (img.choice != "" || processorOf(name) != name && best[""] == 0))
	})
}

// familiesOf names the other architectures whose code a processor runs, the best first.
func familiesOf(name string) []string {
	for _, vendor := range target.All() {
		if t, err := vendor.WithProcessor(name); err == nil && !strings.HasPrefix(name, "compute_") {
			return strings.Fields(arch.Ref(t).Processor().RunsAlso)
		}
	}
	return nil
}

// agrees reports whether an image's architecture may be the processor wanted.
func agrees(have, want string) bool {
	if t, err := target.Parse(have); err == nil {
		_, err = t.WithProcessor(want)
		return err == nil
	}
	return processorOf(have) == processorOf(want)
}

// contradicts reports whether one of AMD's features is on in one name and off in the other.
func contradicts(have, want string) bool {
	opposite := strings.NewReplacer("+", "-", "-", "+")
	return slices.ContainsFunc(strings.Split(want, ":")[1:], func(feature string) bool {
		return strings.Contains(have, ":"+opposite.Replace(feature))
	})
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
	case img.Size > input.MaxBinaryBytes:
		return nil, input.ErrTooLarge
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
	read := img.Bytes
	switch {
	case img.isFile:
		read = func() ([]byte, error) { return options.readFile(img.path) }
	case img.Format == string(container.ISA):
		return nil, ErrNoDebugInfo
	}
	data, err := read()
	if err != nil {
		return nil, err
	}
	return options.load(data, img.path)
}
