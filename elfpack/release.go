package elfpack

import (
	"cmp"
	"crypto/sha256"
	"debug/elf"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/elffile"
)

// buildIDSize is that of the linkers' default, in bytes.
const buildIDSize = 20

// setBuildID makes the id a hash of the file as it would be with an id of zeros.
func (f *File) setBuildID(o Options) error {
	if !o.BuildID {
		return nil
	}
	// A linker's id is loaded, and so cannot change. Core dumps and profiles know the code by it.
	if id, err := f.note(elffile.BuildIDOwner, elffile.BuildIDType); err != nil || id != nil && !f.hasOwnBuildID() {
		return err
	}
	if err := f.checkSectionTable("a build id"); err != nil {
		return err
	}
	set := func(id []byte) {
		note := f.enc.EncodeNote(elffile.Note{Owner: elffile.BuildIDOwner, Type: elffile.BuildIDType, Data: id})
		f.setSection(elffile.BuildIDSection, elffile.Section{Type: elf.SHT_NOTE, Addralign: 4}, note)
	}
	set(make([]byte, buildIDSize))
	hash := sha256.New()
	if _, err := f.WriteTo(hash); err != nil {
		return err
	}
	set(hash.Sum(nil)[:buildIDSize])
	return nil
}

// hasOwnBuildID reports whether the file has an id from this package.
func (f *File) hasOwnBuildID() bool {
	i := f.sectionNamed(elffile.BuildIDSection)
	return i != 0 && !f.sections[i].Has(elf.SHF_ALLOC)
}

// SplitDebug moves the debug sections to a separate debug file, which it writes
// to w. The file gains a ".gnu_debuglink" with name, the debug file's name without
// its directory. Any build id is in both.
func (f *File) SplitDebug(w io.Writer, name string) error {
	return f.change(func() error {
		if err := checkName("debug file", name); err != nil {
			return err
		}
		if !f.hasDebugInformation() {
			return errors.New("it has no debug information to split off")
		}
		checksum := crc32.NewIEEE()
		if _, err := f.debugFile().WriteTo(io.MultiWriter(w, checksum)); err != nil {
			return err
		}
		if err := f.strip(); err != nil {
			return fmt.Errorf("taking out the debug sections: %w", err)
		}
		link := f.enc.EncodeDebugLink(elffile.DebugLink{Name: name, CRC: checksum.Sum32()})
		f.setSection(elffile.DebugLinkSection, elffile.Section{Type: cmp.Or(f.container().IgnoredType, elf.SHT_PROGBITS), Addralign: 4}, link)
		return nil
	})
}

// debugFile returns a copy of the file with the headers of what is loaded, but
// not its bytes.
func (f *File) debugFile() *File {
	debug := &File{enc: f.enc, header: f.header, names: f.names, source: f.source, programHeader: f.programHeader}
	for _, p := range f.segments {
		if p.Type == elf.PT_PHDR {
			p.Off = f.enc.HeaderSize()
		} else {
			p.Off, p.Filesz = p.Vaddr&(max(p.Align, 1)-1), 0
		}
		debug.hollowSegments = append(debug.hollowSegments, p)
	}
	if f.segments != nil {
		debug.programHeader = ProgramHeaderCode
	}
	for _, original := range f.sections {
		s := *original
		if f.isLoaded(&s) && s.Type != elf.SHT_NOTE {
			s.Type = elf.SHT_NOBITS
		} else if of := f.relocated(&s); of != nil && f.isLoaded(of) || s.Name == elffile.DebugLinkSection {
			s.setData(nil)
		}
		debug.sections = append(debug.sections, &s)
	}
	return debug
}

// strip takes out the debug sections and their relocations. One stays, empty,
// if a later section must keep its index.
func (f *File) strip() error {
	t, err := f.symbolTable(elf.SHT_SYMTAB)
	if err != nil {
		return err
	}
	// A vendor's debugger unwinds by the call frames even where there is no source.
	forDriver := f.container().FixedSymbols
	emptied := f.emptyDebug(forDriver)
	for i, s := range slices.Backward(f.sections) {
		isPinned := forDriver && s.Name != elffile.BuildIDSection || f.segments != nil && s.Has(elf.SHF_ALLOC)
		if !emptied[s] && isPinned {
			for _, before := range f.sections[:i] {
				delete(emptied, before)
			}
			break
		}
	}
	if len(emptied) == 0 {
		return nil
	}
	return f.removeSections(t, func(s *section) bool { return emptied[s] })
}
