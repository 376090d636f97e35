package query

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/filetype"
	"github.com/dwarfgen/dwarfgen/internal/input"
	"github.com/dwarfgen/dwarfgen/internal/spell"
)

// A crash dump is a container too. Its images are the modules that were loaded.

// readDump returns nil if r is no dump, and then a reader of what is left of it.
func readDump(r io.Reader, options Options) (*dump.Dump, io.Reader, error) {
	head, r := input.Peek(r)
	file, kind := input.InPlace(r), filetype.Of(head)
	isPacked := kind == filetype.Gzip || kind == filetype.Zstd
	format := crash.Identify(bytes.NewReader(head))
	// A log is searched only in a file, where that cannot take for ever.
	mayBeLog := file != nil && kind != filetype.PTX && !bytes.Contains(head, []byte{0}) && utf8.Valid(head[:len(head)/2]) && !kind.HasImages
	if format == crash.Binary || format == crash.Other && !isPacked && !mayBeLog {
		return nil, r, nil
	}
	from := r
	if file != nil {
		from = file
	}
	d, err := dump.Read(from, dump.Options{DebugDirs: options.DebugDirs, ReadFile: options.ReadFile})
	switch {
	case !errors.Is(err, dump.ErrNotDump):
		return d, nil, err
	case file == nil:
		r = bytes.NewReader(head)
	}
	return nil, r, nil
}

// ofDump lists a dump's modules as images. A code object that several processes loaded is listed once.
func ofDump(d *dump.Dump, name string, options Options, opened ...io.Closer) (*Binary, error) {
	b := newBinary(new(inspect.Container), name, options)
	b.dump, b.closers = d, append(opened, d)
	listed := map[string]int{}
	for _, m := range d.Modules {
		if index, known := listed[m.URI]; known && m.URI != "" {
			b.modules[index] = append(b.modules[index], m)
			continue
		}
		c, err := m.Binary()
		if err == nil {
			b.closers = append(b.closers, c)
		}
		if err == nil && len(c.Images) == 0 {
			err = errors.New("it holds no code")
		}
		if err != nil {
			b.warnf("warning: %s is left out: %s", spell.Printable(m.Name), spell.Printable(err.Error()))
			continue
		}
		img := c.Images[0]
		listed[m.URI] = len(b.modules)
		b.modules = append(b.modules, []*dump.Module{m})
		img.Number, img.Name, img.Whole = len(b.modules), m.Name, false
		b.container.Images = append(b.container.Images, img)
	}
	if len(b.modules) == 0 {
		_ = b.Close() // it was only read
		return nil, b.errorf("it is a crash dump or a log, and none of its code is at hand")
	}
	return b.choose()
}

// Dump returns the crash dump that the file is, or nil. It is open until the Binary is closed.
func (b *Binary) Dump() *dump.Dump { return b.dump }

// moduleAt returns the one of an image's modules that holds an address of the running program, or nil.
func (b *Binary) moduleAt(img inspect.Image, address uint64) *dump.Module {
	for _, m := range b.modules[img.Number-1] {
		if m.Holds(address) {
			return m
		}
	}
	return nil
}

// holding returns the indexes of the images of a dump that were loaded at an address.
func (c *code) holding(address uint64) (indexes []int) {
	for i, img := range c.images {
		if c.moduleAt(img, address) != nil {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// atFault returns the index of the image in which a dump's first group of waves stopped, or -1.
func (c *code) atFault() int {
	if c.dump == nil || len(c.dump.Waves) == 0 {
		return -1
	}
	return append(c.holding(dump.Group(c.dump.Waves)[0][0].PC), -1)[0]
}

// worthVerifying leaves out the modules of a dump that have neither lines nor a wave, as the driver's own.
func (b *Binary) worthVerifying() []inspect.Image {
	if b.dump == nil || b.options.Image != 0 {
		return b.images
	}
	groups := dump.Group(b.dump.Waves)
	return keep(b.images, func(img inspect.Image) bool {
		contents, err := img.Contents()
		return err != nil || contents.HasLines ||
			slices.ContainsFunc(groups, func(g []*dump.Wave) bool { return b.moduleAt(img, g[0].PC) != nil })
	})
}
