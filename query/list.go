package query

import (
	"cmp"
	"iter"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/parallel"
	"github.com/dwarfgen/dwarfgen/internal/spell"
)

// Listed is one GPU image. Its JSON is a line of list --json.
type Listed struct {
	Image     int      `json:"image"` // its number, from 1
	Arch      string   `json:"arch"`
	Format    string   `json:"format"`
	Name      string   `json:"name"`
	Size      int64    `json:"size"`
	Kernels   []string `json:"kernels"`
	Lines     bool     `json:"lines"`
	Variables bool     `json:"variables"`
	Extracted string   `json:"extracted,omitempty"` // for a caller that writes the image to a file

	image inspect.Image
}

// Bytes returns the image as a file of its own.
func (l *Listed) Bytes() ([]byte, error) { return l.image.Bytes() }

// String names the image for messages.
func (l *Listed) String() string { return l.image.String() }

// List yields the GPU images in order, and an error in place of each that is damaged.
func (b *Binary) List() iter.Seq2[*Listed, error] {
	return func(yield func(*Listed, error) bool) {
		images := keep(b.images, isGPU)
		if len(images) == 0 {
			if err := b.listNothing(); err != nil {
				yield(nil, err)
			}
		}
		parallel.Map(images, b.describe)(yield)
	}
}

// listNothing tells a host file with no GPU code from a file that is no binary.
func (b *Binary) listNothing() error {
	if b.isPlain() {
		if b.images[0].Format != "elf" {
			_, err := b.open(b.images[0], false)
			return err
		}
		if _, err := b.images[0].Contents(); err != nil {
			return b.errorf("%w", err)
		}
	}
	b.warnf("%s", cmp.Or(elsewhere(b.images), "it holds no GPU images"))
	return nil
}

func (b *Binary) describe(img inspect.Image) (*Listed, error) {
	contents, err := img.Contents()
	if err != nil {
		return nil, b.errorf("%s: %w", spell.Printable(img.String()), err)
	}
	return &Listed{
		Image: img.Number, Arch: img.Arch, Format: img.Format, Name: img.Name, Size: img.Size,
		Kernels: append([]string{}, contents.Kernels...), Lines: contents.HasLines, Variables: contents.HasVariables, image: img,
	}, nil
}
