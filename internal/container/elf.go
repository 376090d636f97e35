package container

import (
	"debug/elf"
	"fmt"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/filetype"
)

// A CUDA program has its cubins in the first, and those that they were linked from in the second.
const fatbinSection, relocatableFatbinSection = ".nv_fatbin", "__nv_relfatbin"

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
		s := &file.Sections[i]
		// The sections of a separate debug file are empty.
		if s.FileSize() == 0 || filetype.OfSection(s.Name) == nil || linked && s.Name == relocatableFatbinSection {
			continue
		}
		if err := f.visitSection(p, s); err != nil {
			return err
		}
	}
	return nil
}

func (f *finder) visitSection(file part, s *elffile.Section) error {
	contents, err := file.slice(s.Offset, s.Size)
	if err != nil {
		return fmt.Errorf("section %q: %w", s.Name, err)
	}
	if id, ok := strings.CutPrefix(s.Name, filetype.BundleMagic); ok {
		return f.visitBundled(contents, id)
	}
	if t, err := contents.fileType(); err == nil && !t.HasImages {
		contents.Err = fmt.Errorf("section %q: %w", s.Name, errMagic)
		contents.Format = Unknown
	}
	return f.visit(contents)
}
