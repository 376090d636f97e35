// Package query answers what the commands list, lookup and verify ask of a file,
// whether that is one binary or holds thousands. It chooses the images to read,
// joins their answers, and gives the JSON forms that the command, C and Python share.
package query

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/spell"
)

// ErrChoice is wrapped by the error for a file with several images that could
// be meant, when the [Options] do not choose one.
var ErrChoice = errors.New("an image must be chosen")

type choiceError string

func (e choiceError) Error() string { return string(e) }
func (choiceError) Unwrap() error   { return ErrChoice }

// Options say which of a file's images are read, and how. The zero value reads all.
type Options struct {
	Arch  string // such as "sm_90" or "gfx90a"
	Image int    // the number of one GPU image, from 1

	// DebugDirs and ReadFile are as in [inspect.OpenOptions].
	DebugDirs []string
	ReadFile  func(path string) ([]byte, error)
	// Warn, if set, is told once of each thing that is left out or missing.
	Warn func(error)
}

// Binary is an open file and the images of it that were chosen. It is for one goroutine at a time.
type Binary struct {
	name      string // for messages
	options   Options
	container *inspect.Container
	images    []inspect.Image
	warned    map[string]bool // each of a library's images may have the same to say
	closers   []io.Closer

	dump    *dump.Dump       // nil unless the file is one
	modules [][]*dump.Module // those that each of its images was loaded as

	contents map[int]inspect.Contents // by an image's number, for [Binary.Files]
	files    map[int]*inspect.File
}

// Open opens the file at a path, or the part of one that a ROCm URI names. It may be a crash dump. The caller closes it.
func Open(name string, options Options) (*Binary, error) {
	if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		d, _, err := readDump(file, options)
		if d != nil {
			return ofDump(d, name, options, file)
		}
		_ = file.Close() // it was only read
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	c, err := inspect.OpenContainer(name)
	if err != nil {
		return nil, err
	}
	return newBinary(c, name, options).choose()
}

// Read is [Open] for a reader, which messages call by a name. If r can be read at an
// offset, as a regular file can, it is read in place and must outlive the Binary.
func Read(r io.Reader, name string, options Options) (*Binary, error) {
	d, r, err := readDump(r, options)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if d != nil {
		return ofDump(d, name, options)
	}
	c, err := inspect.ReadContainer(r)
	if err != nil {
		return nil, err
	}
	return newBinary(c, name, options).choose()
}

func newBinary(c *inspect.Container, name string, options Options) *Binary {
	return &Binary{
		name: name, options: options, container: c, closers: []io.Closer{c},
		warned: map[string]bool{}, contents: map[int]inspect.Contents{}, files: map[int]*inspect.File{},
	}
}

func (b *Binary) choose() (*Binary, error) {
	c, options := b.container, b.options
	b.images = c.Images
	var wanted []string
	if options.Arch != "" {
		b.options.Arch = strings.ToLower(options.Arch)
		b.images, wanted = c.Select(options.Arch), append(wanted, "for "+spell.Printable(options.Arch))
	}
	if options.Image != 0 {
		b.images = keep(b.images, func(img inspect.Image) bool { return img.Number == options.Image })
		wanted = append(wanted, fmt.Sprint("numbered ", options.Image))
	}
	if wanted != nil && len(b.images) == 0 {
		_ = b.Close() // it was only read
		return nil, b.errorf("no image is %s; it holds %s", strings.Join(wanted, " and "), summarize(c.Images))
	}
	return b, nil
}

// Close closes the files that [Open] opened.
func (b *Binary) Close() (err error) {
	for _, c := range b.closers {
		err = errors.Join(err, c.Close())
	}
	return err
}

func (b *Binary) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", b.name, fmt.Errorf(format, args...))
}

func (b *Binary) warnf(format string, args ...any) {
	warning := b.errorf(format, args...)
	if b.options.Warn != nil && !b.warned[warning.Error()] {
		b.warned[warning.Error()] = true
		b.options.Warn(warning)
	}
}

// isPlain reports whether the file is one image with no others inside it.
func (b *Binary) isPlain() bool { return len(b.container.Images) == 1 && b.container.Images[0].Whole }

// open loads an image's debug information.
func (b *Binary) open(img inspect.Image, symbolsSuffice bool) (*inspect.File, error) {
	if b.dump != nil {
		file, err := b.modules[img.Number-1][0].File()
		if err != nil {
			return nil, b.errorf("%w", err)
		}
		for _, warning := range file.Warnings() {
			b.warnf("warning: %s: %s", spell.Printable(img.String()), spell.Printable(warning))
		}
		return file, nil
	}
	file, err := img.OpenWith(inspect.OpenOptions{
		DebugDirs: b.options.DebugDirs, SymbolsSuffice: symbolsSuffice, ReadFile: b.options.ReadFile,
		Warn: func(warning error) { b.warnf("warning: %s", spell.Printable(warning.Error())) },
	})
	switch {
	case err == nil:
		return file, nil
	case b.isPlain():
		return nil, b.errorf("%w", err)
	}
	return nil, b.errorf("%s: %w", spell.Printable(img.String()), err)
}

func isGPU(img inspect.Image) bool { return img.Number > 0 }

// isMachineCode leaves out PTX and its like, which has no addresses yet.
func isMachineCode(img inspect.Image) bool { return img.Format == "elf" || img.Format == "isa" }

func keep(images []inspect.Image, wanted func(inspect.Image) bool) []inspect.Image {
	return slices.DeleteFunc(slices.Clone(images), func(img inspect.Image) bool { return !wanted(img) })
}

// architectures returns those of the GPU images, in the order of the file.
func architectures(images []inspect.Image) (names []string) {
	seen := map[string]bool{"": true}
	for _, img := range images {
		if isGPU(img) && !seen[img.Arch] {
			seen[img.Arch], names = true, append(names, spell.Printable(img.Arch))
		}
	}
	return names
}

// summarize gives "3 GPU images, for sm_80, sm_90".
func summarize(images []inspect.Image) string {
	text := spell.Counted(len(keep(images, isGPU)), "GPU image")
	if names := architectures(images); names != nil {
		text += ", for " + strings.Join(names, ", ")
	}
	if why := elsewhere(images); why != "" && !slices.ContainsFunc(images, isGPU) {
		text += " that can be read; " + why
	}
	return text
}

// elsewhere says why a file may have GPU code that is not among its images, or returns "".
func elsewhere(images []inspect.Image) string {
	for _, img := range images {
		if img.Elsewhere != "" {
			return spell.Printable(strings.TrimPrefix(img.Name+": ", ": ") + img.Elsewhere)
		}
	}
	return ""
}
