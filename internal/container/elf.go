package container

import (
	"debug/elf"
	"fmt"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/elffile"
)

// The sections in which a host file keeps its GPU code.
const (
	fatbinSection            = ".nv_fatbin"
	relocatableFatbinSection = "__nv_relfatbin"
	bundleSection            = ".hip_fatbin"
	offloadSection           = ".llvm.offloading"
)

// readELF adds an ELF file, and then the images in its sections.
func (f *finder) readELF(p part) error {
	file, err := elffile.Read(p.Data, p.Data.Size())
	if err != nil {
		f.images = append(f.images, p.Image) // whoever opens it will say what is wrong
		return nil                           //nolint:nilerr
	}
	// The file around Intel's legacy program is only a wrapper.
	if program := file.Section(intelProgramSection); program != nil {
		if debug := file.Section(intelDebugSection); debug != nil && debug.Size > intelHeaderSize {
			program = debug
		}
		return f.visitSection(p, program)
	}
	f.images = append(f.images, p.Image)
	// A program keeps its relocatable cubins, but only those linked from them run.
	linked := file.Type != elf.ET_REL && file.Section(fatbinSection) != nil
	for i := range file.Sections {
		switch s := &file.Sections[i]; {
		case s.FileSize() == 0: // as in a separate debug file
		case s.Name == fatbinSection, s.Name == bundleSection, s.Name == offloadSection,
			s.Name == relocatableFatbinSection && !linked, strings.HasPrefix(s.Name, bundleMagic):
			if err := f.visitSection(p, s); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *finder) visitSection(file part, s *elffile.Section) error {
	contents, err := file.slice(s.Offset, s.Size)
	if err != nil {
		return fmt.Errorf("section %q: %w", s.Name, err)
	}
	if id, ok := strings.CutPrefix(s.Name, bundleMagic); ok {
		return f.visitBundled(contents, id)
	}
	if start, err := contents.read(0, min(s.Size, uint64(magicBytes))); err == nil && !Recognizes(start) {
		contents.Err = fmt.Errorf("section %q: %w", s.Name, errMagic)
		contents.Format = Unknown
	}
	return f.visit(contents)
}
