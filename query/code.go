package query

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/cxxname"
	"github.com/dwarfgen/dwarfgen/internal/spell"
)

// code is the images that hold the code of one architecture.
type code struct {
	*Binary
	images []inspect.Image
	// symbolsSuffice is set for lookups, which can name a function with no debug information.
	symbolsSuffice bool

	contents map[int]inspect.Contents // by index in images; read on first use
	loaded   map[int]*inspect.File
}

// code chooses an architecture. With no options that is the host's, if its code can serve.
func (b *Binary) code(symbolsSuffice bool) (*code, error) {
	c := &code{b, b.images, symbolsSuffice, map[int]inspect.Contents{}, map[int]*inspect.File{}}
	if err := c.narrow(); err != nil {
		return nil, b.errorf("%w", err)
	}
	return c, nil
}

// File loads the one image that is meant. A kernel's name, unless it is "", chooses among several.
func (b *Binary) File(kernel string) (*inspect.File, error) {
	c, err := b.code(false)
	if err != nil {
		return nil, err
	}
	if at := c.atFault(); at >= 0 && kernel == "" {
		return c.load(at)
	}
	switch found := c.candidates(kernel); len(found) {
	case 0:
		return nil, b.errorf("none of its images has code")
	case 1:
		return c.load(found[0])
	default:
		return nil, b.errorf("%w", c.ambiguous(found...))
	}
}

// Files loads the GPU images of any architecture that have a function whose symbol is
// wanted, each once. A file that is one image is returned whatever it has.
func (b *Binary) Files(wanted func(symbol string) bool) (files []*inspect.File, err error) {
	for _, img := range b.images {
		if !b.isPlain() && (!isGPU(img) || !isMachineCode(img)) {
			continue
		}
		contents, known := b.contents[img.Number]
		if !known && !b.isPlain() {
			contents, _ = img.Contents() // a damaged image has no function
			b.contents[img.Number] = contents
		}
		if !b.isPlain() && !slices.ContainsFunc(contents.Functions, wanted) {
			continue
		}
		if b.files[img.Number] == nil {
			if b.files[img.Number], err = b.open(img, true); err != nil {
				return nil, err
			}
		}
		files = append(files, b.files[img.Number])
	}
	return files, nil
}

func (c *code) narrow() error {
	if c.isPlain() {
		return nil // loading it says what is wrong with it
	}
	hosts := keep(c.images, func(img inspect.Image) bool {
		if isGPU(img) || img.Arch == "" {
			return false
		}
		if c.symbolsSuffice {
			return true
		}
		contents, err := img.Contents()
		return err != nil || contents.HasLines
	})
	if len(hosts) > 0 {
		if len(c.images) == len(c.container.Images) && slices.ContainsFunc(c.container.Images, isGPU) {
			c.warnf("reading the host code; it also holds %s, which --arch reads", summarize(c.container.Images))
		}
		c.images = hosts
		return nil
	}
	machine := keep(c.images, func(img inspect.Image) bool { return isGPU(img) && isMachineCode(img) })
	for _, img := range keep(c.images, func(img inspect.Image) bool { return img.Err != nil }) {
		if len(machine) == 0 {
			return img.Err
		}
		c.warnf("warning: images may be missing: %s", spell.Printable(img.Err.Error()))
	}
	switch names := architectures(machine); {
	case !slices.ContainsFunc(c.images, isGPU):
		return errors.New("the archive or container holds no binary for any target")
	case len(machine) == 0:
		return fmt.Errorf("there is no machine code to read in its %s", summarize(c.images))
	case len(names) > 1 && !slices.Contains(names, c.options.Arch) && !areFamilies(names, c.options.Arch):
		return choiceError("it holds code for " + strings.Join(names, ", ") + "; choose with --arch and one of those in full")
	}
	c.images = machine
	return nil
}

// areFamilies reports whether --arch chose images for a family, which no other flag would narrow.
func areFamilies(names []string, arch string) bool {
	return arch != "" && slices.ContainsFunc(names, func(name string) bool { return !strings.HasPrefix(name, arch) })
}

// candidates returns the indexes of the images that may describe a function,
// or for "" anything: those with a symbol of that name, else those with lines, else all.
func (c *code) candidates(function string) []int {
	if len(c.images) == 1 {
		return []int{0}
	}
	found := c.withSymbol(function)
	if found == nil && function != "" {
		isIt := matcher(function)
		found = c.having(func(in inspect.Contents) bool { return slices.ContainsFunc(in.Functions, isIt) })
	}
	if found == nil {
		found = c.withLines()
	}
	if found == nil {
		found = c.having(func(in inspect.Contents) bool { return in.HasCode })
	}
	return found
}

// withSymbol returns the images that have a symbol, which may be named by its section.
// If sm_90 was asked for and some are for that, it leaves out those for sm_90a.
func (c *code) withSymbol(symbol string) []int {
	found := c.having(func(in inspect.Contents) bool {
		_, has := slices.BinarySearch(in.Functions, strings.TrimPrefix(symbol, ".text."))
		return has && symbol != ""
	})
	if slices.ContainsFunc(found, c.isExact) {
		return slices.DeleteFunc(found, func(i int) bool { return !c.isExact(i) })
	}
	return found
}

func (c *code) withLines() []int {
	return c.having(func(in inspect.Contents) bool { return in.HasCode && in.HasLines })
}

func (c *code) isExact(index int) bool { return c.images[index].Arch == c.options.Arch }

// having returns the indexes of the images that pass a test. Of those that were built
// from one source, such as for sm_90 and sm_90a, it keeps the one that is spelt as --arch is.
func (c *code) having(test func(inspect.Contents) bool) (found []int) {
	for i, img := range c.images {
		if _, known := c.contents[i]; !known {
			contents, err := img.Contents()
			if err != nil {
				c.warnf("warning: %s is left out: %s", spell.Printable(img.String()), spell.Printable(err.Error()))
			}
			c.contents[i] = contents
		}
		if test(c.contents[i]) {
			found = append(found, i)
		}
	}
	exact := slices.DeleteFunc(slices.Clone(found), func(i int) bool { return !c.isExact(i) })
	return slices.DeleteFunc(found, func(i int) bool {
		kernels := c.contents[i].Kernels
		return !c.isExact(i) && slices.ContainsFunc(exact, func(j int) bool {
			return slices.Equal(kernels, c.contents[j].Kernels) && (len(kernels) > 0 || c.images[i].Name == c.images[j].Name)
		})
	})
}

// matcher returns a test of whether a symbol may be the function with a demangled name.
func matcher(name string) func(symbol string) bool {
	if strings.HasSuffix(strings.TrimSuffix(name, " const"), ")") {
		return cxxname.Matcher(name, inspect.Demangle)
	}
	word := ownName(name)
	return func(symbol string) bool { // a library has too many symbols to demangle them all
		return (strings.Contains(symbol, word) || word == "operator") && ownName(inspect.Demangle(symbol)) == word
	}
}

// ownName returns the "f" of "void ns::f<int>(int) const".
func ownName(name string) string {
	if strings.Contains(name, "operator") {
		return "operator" // its brackets need not pair
	}
	depth := 0
	name = strings.Map(func(r rune) rune {
		switch {
		case strings.ContainsRune("<([", r):
			depth++
		case strings.ContainsRune(">)]", r):
			depth--
		case depth == 0:
			return r
		}
		return -1
	}, strings.TrimSuffix(name, " const"))
	return name[strings.LastIndexAny(name, ": ~")+1:]
}

// load opens one image, once.
func (c *code) load(index int) (*inspect.File, error) {
	if c.loaded[index] == nil {
		file, err := c.open(c.images[index], c.symbolsSuffice)
		if err != nil {
			return nil, err
		}
		c.loaded[index] = file
	}
	return c.loaded[index], nil
}

// unload lets go of an image with no lines, of which a library may have gigabytes.
func (c *code) unload(index int) {
	if !c.contents[index].HasLines {
		delete(c.loaded, index)
	}
}

func (c *code) ambiguous(indexes ...int) error {
	const shown = 4
	var names []string
	for _, i := range indexes[:min(len(indexes), shown)] {
		names = append(names, spell.Printable(c.images[i].String()))
	}
	if len(indexes) > shown {
		names = append(names, fmt.Sprintf("and %d more", len(indexes)-shown))
	}
	return choiceError("there is a choice of " + strings.Join(names, ", ") + "; choose with --image")
}
