package debugfile

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/dwarfgen/dwarfgen/inspect/internal/image"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
	"github.com/dwarfgen/dwarfgen/internal/limit"
)

// splitFiles is what the search for one split unit leaves for the next.
type splitFiles struct {
	pack *dwarfread.Package
	read map[string]bool // by path; nil until the package has been looked for
}

// SplitUnit returns the unit that completes a skeleton, or nil. directory is
// where the skeleton was compiled, and origin is for [dwarfread.Sections].
func (f *Finder) SplitUnit(skeleton *dwarfread.Unit, directory string, origin int, budget *limit.Budget) (unit *dwarfread.Unit) {
	use := func(s dwarfread.Sections) (err error) {
		s.Origin = origin
		if unit, err = skeleton.SplitUnit(s, budget); unit == nil && err == nil {
			return fmt.Errorf("it has no unit with the id %#x, so it is from another build", skeleton.SplitID)
		}
		return err
	}
	if pack := f.findPackage(budget); pack != nil {
		if s, ok := pack.Part(skeleton.SplitID); ok && use(s) == nil {
			return unit
		}
	}
	name := skeleton.SplitName()
	paths := []string{name}
	dirs := append(homes(f.Path), f.Dirs...)
	if !filepath.IsAbs(name) {
		paths = within(slices.Concat([]string{directory}, dirs), name)
	}
	_, err := f.search(append(paths, within(dirs, filepath.Base(name))...), func(path string, img *image.Image) error {
		if !f.splits.read[path] {
			budget.Grow(img.Size)
		}
		f.splits.read[path] = true
		return use(splitSections(path, img))
	})
	if err != nil {
		f.Warn(fmt.Errorf("the split unit %s %w; its inlined calls and variables are lost", paths[0], err))
	}
	return unit
}

func splitSections(path string, img *image.Image) dwarfread.Sections {
	s := Sections(img, ".dwo")
	s.File = path
	return s
}

// findPackage returns the package that is named after the binary or its debug file, or nil.
func (f *Finder) findPackage(budget *limit.Budget) *dwarfread.Package {
	if f.splits.read != nil {
		return f.splits.pack
	}
	f.splits.read = map[string]bool{}
	name := filepath.Base(f.Path) + ".dwp"
	paths := within(append(homes(f.Path), f.Dirs...), name)
	if f.separate != "" {
		paths = append(paths, f.separate+".dwp")
	}
	_, err := f.search(paths, func(path string, img *image.Image) (err error) {
		budget.Grow(img.Size)
		f.splits.pack, err = dwarfread.ReadPackage(splitSections(path, img), img.Debug(".debug_cu_index").Bytes())
		return err
	})
	if err != nil && !errors.Is(err, errMissing) {
		f.Warn(fmt.Errorf("the package %s %w", name, err))
	}
	return f.splits.pack
}
