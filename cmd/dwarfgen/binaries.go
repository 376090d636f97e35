package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dwarfgen/dwarfgen/inspect"
)

// addChoiceFlags adds the flags that choose among the images of a command's FILE.
func addChoiceFlags(cmd *cobra.Command) {
	cmd.Flags().String("arch", "", "read the GPU images of architecture `NAME`, such as sm_90 or gfx90a")
	cmd.Flags().Uint("image", 0, "read only GPU image `N`, as 'dwarfgen list' numbers them")
}

// addImageFlags is addChoiceFlags for a command that also reads the images' debug files.
func addImageFlags(cmd *cobra.Command) {
	addChoiceFlags(cmd)
	cmd.Flags().StringArray("debug-dir", nil, "look in `DIR` too for separate debug files and split units (repeatable)")
}

// binaries is a command's FILE, and the images of it that the command reads.
type binaries struct {
	*inspect.Container
	path   string
	stderr io.Writer
	images []inspect.Image
	chosen bool   // by a flag
	arch   string // as --arch gives it, in lower case

	options inspect.OpenOptions

	contents map[int]inspect.Contents // by index in images; read on first use
	loaded   map[int]*inspect.File
}

// openImages opens a path, a ROCm URI, or standard input for "-", and keeps
// the images that the flags name: with no flag, all. The caller closes it.
func openImages(cmd *cobra.Command, path string) (b *binaries, err error) {
	b = &binaries{path: path, stderr: cmd.ErrOrStderr(), contents: map[int]inspect.Contents{}, loaded: map[int]*inspect.File{}}
	b.options.DebugDirs, _ = cmd.Flags().GetStringArray("debug-dir")
	warned := map[string]bool{} // each of a library's images may have the same to say
	b.options.Warn = func(message string) {
		if !warned[message] {
			warned[message] = true
			b.notef("warning: %s", printable(message))
		}
	}
	if path == "-" {
		b.Container, err = inspect.ReadContainer(cmd.InOrStdin())
	} else {
		b.Container, err = inspect.OpenContainer(path)
	}
	if err != nil {
		return nil, err
	}
	b.images = b.Images
	var wanted []string
	if arch, _ := cmd.Flags().GetString("arch"); arch != "" { // a command may lack the flags
		b.arch = strings.ToLower(arch)
		b.images, wanted = b.Select(arch), append(wanted, "for "+printable(arch))
	}
	if number, _ := cmd.Flags().GetUint("image"); cmd.Flags().Changed("image") {
		b.images = keep(b.images, func(img inspect.Image) bool { return isGPU(img) && uint(img.Number) == number })
		wanted = append(wanted, fmt.Sprint("numbered ", number))
	}
	if b.chosen = wanted != nil; b.chosen && len(b.images) == 0 {
		b.close()
		return nil, faultIn(path, fmt.Errorf("no image is %s; it holds %s", strings.Join(wanted, " and "), summarize(b.Images)))
	}
	return b, nil
}

func (b *binaries) close() { _ = b.Close() } // it was only read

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
			seen[img.Arch], names = true, append(names, printable(img.Arch))
		}
	}
	return names
}

// summarize gives "3 GPU images, for sm_80, sm_90".
func summarize(images []inspect.Image) string {
	text := counted(len(keep(images, isGPU)), "GPU image")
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
			return printable(strings.TrimPrefix(img.Name+": ", ": ") + img.Elsewhere)
		}
	}
	return ""
}

// openBinaries is openImages for a command that reads the code of one
// architecture. With no flag that is the host's, if it can serve.
func openBinaries(cmd *cobra.Command, path string, hostNeedsLines bool) (*binaries, error) {
	b, err := openImages(cmd, path)
	if err != nil {
		return nil, err
	}
	if err := b.narrow(hostNeedsLines); err != nil {
		b.close()
		return nil, faultIn(path, err)
	}
	return b, nil
}

func (b *binaries) narrow(hostNeedsLines bool) error {
	if b.Alone() && len(b.Images) == 1 {
		return nil // loading it says what is wrong with it
	}
	hosts := keep(b.images, func(img inspect.Image) bool {
		if isGPU(img) || img.Arch == "" {
			return false
		}
		if !hostNeedsLines {
			return true
		}
		contents, err := img.Contents()
		return err != nil || contents.HasLines
	})
	if len(hosts) > 0 {
		if !b.chosen && slices.ContainsFunc(b.Images, isGPU) {
			b.notef("reading the host code; it also holds %s, which --arch reads", summarize(b.Images))
		}
		b.images = hosts
		return nil
	}
	code := keep(b.images, func(img inspect.Image) bool { return isGPU(img) && isMachineCode(img) })
	for _, img := range keep(b.images, func(img inspect.Image) bool { return img.Err != nil }) {
		if len(code) == 0 {
			return img.Err
		}
		b.notef("warning: images may be missing: %s", printable(img.Err.Error()))
	}
	switch names := architectures(code); {
	case !slices.ContainsFunc(b.images, isGPU):
		return errors.New("the archive or container holds no binary for any target")
	case len(code) == 0:
		return fmt.Errorf("there is no machine code to read in its %s", summarize(b.images))
	case len(names) > 1 && !slices.Contains(names, b.arch) && !areFamilies(names, b.arch):
		return wrongCallf("it holds code for %s; choose with --arch", strings.Join(names, ", "))
	}
	b.images = code
	return nil
}

// areFamilies reports whether --arch chose images for a family, which no other flag would narrow.
func areFamilies(names []string, arch string) bool {
	return arch != "" && slices.ContainsFunc(names, func(name string) bool { return !strings.HasPrefix(name, arch) })
}

func (b *binaries) notef(format string, args ...any) {
	fmt.Fprintf(b.stderr, "dwarfgen: %v\n", faultIn(b.path, fmt.Errorf(format, args...)))
}

// candidates returns the indexes of the images that may describe a function,
// or for "" anything: those that have it as a symbol, else those with lines, else all.
func (b *binaries) candidates(function string) []int {
	if len(b.images) == 1 {
		return []int{0}
	}
	var named, described, all []int
	for i, img := range b.images {
		contents, known := b.contents[i]
		if !known {
			var err error
			if contents, err = img.Contents(); err != nil {
				b.notef("warning: %s is left out: %s", printable(img.String()), printable(err.Error()))
			}
			b.contents[i] = contents
		}
		if _, found := slices.BinarySearch(contents.Functions, function); found && function != "" {
			named = append(named, i)
		}
		if contents.HasCode {
			all = append(all, i)
		}
		if contents.HasCode && contents.HasLines {
			described = append(described, i)
		}
	}
	switch {
	case named != nil:
		return b.preferExact(named)
	case described != nil:
		return b.preferExact(described)
	}
	return all
}

// preferExact leaves out the images for sm_90a, say, if sm_90 was asked for and some are for that.
func (b *binaries) preferExact(indexes []int) []int {
	exact := slices.DeleteFunc(slices.Clone(indexes), func(i int) bool { return b.images[i].Arch != b.arch })
	if len(exact) == 0 {
		return indexes
	}
	return exact
}

// load opens one image, once.
func (b *binaries) load(index int) (file *inspect.File, err error) {
	if file = b.loaded[index]; file != nil {
		return file, nil
	}
	img := b.images[index]
	switch file, err = img.OpenWith(b.options); {
	case err == nil:
		b.loaded[index] = file
		return file, nil
	case !b.Alone() || len(b.Images) > 1:
		err = fmt.Errorf("%s: %w", printable(img.String()), err)
	}
	return nil, faultIn(b.path, err)
}

// unload lets go of an image with no lines, of which a library may have gigabytes.
func (b *binaries) unload(index int) {
	if !b.contents[index].HasLines {
		delete(b.loaded, index)
	}
}

// openInspected loads the one image of FILE that a command reads.
func openInspected(cmd *cobra.Command, path string) (*inspect.File, error) {
	return openHolding(cmd, path, "")
}

// openHolding is openInspected where a kernel's name may choose among several.
func openHolding(cmd *cobra.Command, path, kernel string) (*inspect.File, error) {
	b, err := openBinaries(cmd, path, true)
	if err != nil {
		return nil, err
	}
	defer b.close()
	switch found := b.candidates(kernel); len(found) {
	case 0:
		return nil, faultIn(path, errors.New("none of its images has code"))
	case 1:
		return b.load(found[0])
	default:
		return nil, faultIn(path, b.ambiguous(found...))
	}
}

func (b *binaries) ambiguous(indexes ...int) error {
	const shown = 4
	var names []string
	for _, i := range indexes[:min(len(indexes), shown)] {
		names = append(names, printable(b.images[i].String()))
	}
	if len(indexes) > shown {
		names = append(names, fmt.Sprintf("and %d more", len(indexes)-shown))
	}
	return wrongCallf("there is a choice of %s; choose with --image", strings.Join(names, ", "))
}
