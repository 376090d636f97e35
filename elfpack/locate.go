package elfpack

import (
	"debug/elf"
	"fmt"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/elffile"
)

// Placement says where a kernel's code lies in a file.
type Placement struct {
	Section      int    // the section's index
	Offset, Size uint64 // in bytes within that section, without padding
	Lanes        int    // as the kernel's descriptor gives it; 0 is unknown
}

// Locate finds a kernel, or any other function that has a symbol or a section
// ".text.<name>". A symbol with no size is given the code up to the next function.
// If there is none, the error is a [*MissingKernelError].
func (f *File) Locate(kernel string) (Placement, error) {
	t, err := f.symbols()
	if err != nil {
		return Placement{}, err
	}
	p, err := f.locate(t, kernel)
	if err != nil {
		return Placement{}, err
	}
	p.Lanes, err = f.lanes(t, kernel)
	return p, err
}

// checkSize adds to [File.Warnings] if debug information that was made for size
// bytes of code is not likely to be for the file's kernel, padding aside.
func (f *File) checkSize(kernel string, size uint64) {
	t, err := f.symbols()
	if err != nil {
		return // attaching reports it
	}
	p, found, err := f.findCode(t, kernel)
	if err != nil || !found || size == p.Size {
		return
	}
	sized, _ := f.findSymbol(t, kernel, isSizedFunction)
	if f.differByPadding(size, p.Size) || sized == 0 && size < p.Size {
		return
	}
	f.warnf("kernel %q has a size of %#x bytes, and its debug information is for %#x: it may not be the same code", kernel, p.Size, size)
}

// differByPadding reports whether two sizes may be those of one kernel. Code in a
// section of its own is padded to the alignment, and for prefetching.
func (f *File) differByPadding(a, b uint64) bool {
	c, shorter, longer := f.container(), min(a, b), max(a, b)
	return c.SectionPerKernel && longer%c.CodeAlign == 0 && shorter%c.CodeAlign != 0 && longer-shorter < maxCodePadding
}

// maxCodePadding bounds what ptxas and IGC add after a kernel's last instruction, in bytes.
const maxCodePadding = 256

func isSizedFunction(s *symbol) bool { return isFunction(s) && s.Size != 0 }

func (f *File) locate(t *symbolTable, kernel string) (Placement, error) {
	p, found, err := f.findCode(t, kernel)
	if err == nil && !found {
		err = f.missingKernel(t, kernel)
	}
	return p, err
}

func (f *File) findCode(t *symbolTable, name string) (p Placement, found bool, err error) {
	index, err := f.findSymbol(t, name, isSizedFunction)
	if err != nil {
		return p, false, err
	}
	own := f.sectionNamed(kernelPrefix + name)
	switch {
	case index != 0:
		p, err = f.placementOf(&t.symbols[index])
		return p, true, err
	case own != 0 && f.isLoaded(f.sections[own]):
		return Placement{Section: own, Size: f.sections[own].Size}, true, nil
	}
	// Hand-written assembly may leave out the size.
	if index, err = f.findSymbol(t, name, isFunction); err != nil || index == 0 {
		return p, false, err
	}
	if f.source != nil && t.symbols[index].CodeSize == 0 {
		return p, true, fmt.Errorf("the symbol of kernel %q has no size, and no code of its own follows it: give it one, as with .size", name)
	}
	p, err = f.placementOf(&t.symbols[index])
	return p, true, err
}

// findSymbol returns the index of the symbol that name most likely means, or 0.
func (f *File) findSymbol(t *symbolTable, name string, accept func(*symbol) bool) (int, error) {
	var best, bestRank, rival int
	for _, i := range t.named(name) {
		s := &t.symbols[i]
		if i == 0 || !accept(s) {
			continue
		}
		switch rank := f.rank(s); {
		case rank > bestRank:
			best, bestRank, rival = i, rank, 0
		case rank == bestRank && (s.Section != t.symbols[best].Section || s.Value != t.symbols[best].Value):
			rival = i
		}
	}
	if rival != 0 {
		return 0, fmt.Errorf("several symbols are called %q: one is %s, and another %s", name, f.whereIs(t, best), f.whereIs(t, rival))
	}
	return best, nil
}

// whereIs tells a symbol from others of its name: by its place, and by the source
// file that the table gives for a local one.
func (f *File) whereIs(t *symbolTable, index int) string {
	s := &t.symbols[index]
	place := fmt.Sprintf("at %#x in section %q", s.Value, f.sections[s.Section].Name)
	for _, file := range slices.Backward(t.symbols[:index]) {
		if file.Type() == elf.STT_FILE && s.IsLocal() {
			return fmt.Sprintf("%s from %q", place, file.Name)
		}
	}
	return place
}

// rank orders symbols of one name: a kernel comes before another kernel's
// subroutine.
func (f *File) rank(s *symbol) int {
	switch {
	case s.IsUndefined():
		return 1
	case f.ownsSection(s):
		return 4
	case !s.IsLocal():
		return 3
	}
	return 2
}

// ownsSection reports whether the symbol lies in a section named after it.
func (f *File) ownsSection(s *symbol) bool {
	kernel, ok := strings.CutPrefix(f.sections[s.Section].Name, kernelPrefix)
	return ok && kernel == s.Name
}

// offsetOf returns where a symbol lies within its section.
func (f *File) offsetOf(s *symbol) uint64 {
	if f.isObject() {
		return s.Value
	}
	return s.Value - f.sections[s.Section].Addr
}

func (f *File) placementOf(s *symbol) (Placement, error) {
	p := Placement{Section: s.Section, Offset: f.offsetOf(s), Size: s.CodeSize}
	if in := f.sections[s.Section]; !elffile.Within(p.Offset, p.Size, in.Size) {
		return Placement{}, elffile.Malformedf("symbol %q lies outside its section %q", s.Name, in.Name)
	}
	return p, nil
}

func (f *File) lanes(t *symbolTable, kernel string) (int, error) {
	d := f.container().Descriptor
	if d.Lanes == nil {
		return 0, nil
	}
	index, err := f.findSymbol(t, kernel+d.Suffix, func(s *symbol) bool { return s.Section != 0 })
	if err != nil || index == 0 {
		return 0, err
	}
	sym := &t.symbols[index]
	s, offset := f.sections[sym.Section], f.offsetOf(sym)
	switch {
	case s.IsNoBits(): // a separate debug file
		return 0, nil
	case !elffile.Within(offset, d.Size, s.FileSize()):
		return 0, elffile.Malformedf("descriptor %q lies outside its section %q", sym.Name, s.Name)
	case s.inMemory:
		return d.Lanes(s.data[offset:][:d.Size]), nil
	}
	descriptor, err := f.source.Bytes(s.Offset+offset, d.Size)
	if err != nil {
		return 0, err
	}
	return d.Lanes(descriptor), nil
}

func (f *File) missingKernel(t *symbolTable, name string) error {
	var present []string
	perKernel := f.container().SectionPerKernel
	if !perKernel {
		for _, s := range t.symbols {
			if isFunction(&s) && s.CodeSize != 0 {
				present = append(present, s.Name)
			}
		}
	}
	if present == nil {
		for _, s := range f.sections {
			if kernel, ok := strings.CutPrefix(s.Name, kernelPrefix); ok {
				present = append(present, kernel)
			}
		}
	}
	slices.Sort(present)
	return fmt.Errorf("%w%s", &MissingKernelError{Name: name, Present: slices.Compact(present)}, f.wrapperHint())
}
