package container

import (
	"debug/elf"
	"fmt"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/filetype"
)

// A CUDA program has its cubins in the first, and those that they were linked from in the second.
const fatbinSection, relocatableFatbinSection = ".nv_fatbin", "__nv_relfatbin"

// offloadSectionType is SHT_LLVM_OFFLOADING.
const offloadSectionType elf.SectionType = 0x6fff4c0b

// readELF adds an ELF file, and then the images in its sections.
func (f *finder) readELF(p part) error {
	file, err := elffile.Read(p.Data, p.Data.Size())
	if err != nil {
		p.Elsewhere = fmt.Sprintf("any GPU code in it cannot be read: %v", err)
		f.images = append(f.images, p.Image) // whoever opens it will say what is wrong
		return nil                           //nolint:nilerr
	}
	// The file around Intel's legacy program is only a wrapper.
	if program := file.Section(intelProgramSection); program != nil {
		if debug := file.Section(intelDebugSection); debug != nil && debug.Size > intelHeaderSize {
			program = debug
		}
		return f.visitSection(p, program, nil)
	}
	host := len(f.images)
	f.images = append(f.images, p.Image)
	spans, err := syclImages(file)
	if err != nil {
		return fmt.Errorf("section %q: %w", syclTableSection, err)
	}
	// A program keeps its relocatable cubins, but only those linked from them run.
	linked := file.Type != elf.ET_REL && file.Section(fatbinSection) != nil
	p = f.choice(p)
	for i := range file.Sections {
		s := &file.Sections[i]
		holdsImages := spans[i] != nil || s.Type == offloadSectionType || filetype.OfSection(s.Name) != nil
		if !holdsImages || s.FileSize() == 0 || linked && s.Name == relocatableFatbinSection {
			continue
		}
		if err := f.visitSection(p, s, spans[i]); err != nil {
			return err
		}
	}
	if len(f.images) == host+1 {
		f.images[host].Elsewhere = codeElsewhere(file)
	}
	return nil
}

// registrations are the sections through which a host file hands its GPU code to a runtime.
var registrations = []string{
	".nvFatBinSegment", ".hipFatBinSegment", "llvm_offload_entries", "omp_offloading_entries", ".gnu.offload_funcs", ".gnu.offload_lto_",
}

// codeElsewhere returns the sign of GPU code in a host file in which none was found, or "".
func codeElsewhere(file *elffile.File) (sign string) {
	for _, s := range file.Sections {
		switch {
		case s.Size == 0:
		case s.Type == elf.SHT_NOBITS && filetype.OfSection(s.Name) != nil:
			return fmt.Sprintf("the GPU code of section %q was taken out, as it is from a separate debug file; name the program itself", s.Name)
		case slices.ContainsFunc(registrations, func(prefix string) bool { return strings.HasPrefix(s.Name, prefix) }):
			sign = fmt.Sprintf("section %q registers GPU code that is in another file, or in a form that cannot be read", s.Name)
		}
	}
	return sign
}

// visitSection takes the section for one image or container, unless spans gives its images.
func (f *finder) visitSection(file part, s *elffile.Section, spans []span) error {
	contents, err := file.slice(s.Offset, s.Size)
	if err != nil {
		return fmt.Errorf("section %q: %w", s.Name, err)
	}
	id, isBundled := strings.CutPrefix(s.Name, filetype.BundleMagic)
	switch {
	case spans != nil:
		return f.visitSpans(contents, spans)
	case isBundled:
		return f.visitBundled(contents, id)
	case s.Name == kpackReferenceSection:
		return f.followKpack(contents)
	}
	if t, err := contents.fileType(); err == nil && !t.HasImages && imageFormats[t] == "" {
		contents.Err = fmt.Errorf("section %q: %w", s.Name, errMagic)
		contents.Format = Unknown
	}
	return f.visit(contents)
}
