package elfpack

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"debug/elf"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/spell"
)

// buildIDSize is that of the linkers' default, in bytes.
const buildIDSize = 20

// setBuildID makes the id a hash of the file as it would be with an id of zeros.
func (f *File) setBuildID(o Options) error {
	if !o.BuildID {
		return nil
	}
	// A linker's id is loaded, and so cannot change. Core dumps and profiles know the code by it.
	// Once the debug information is gone, the id is what finds it, so any id stays.
	id, err := f.note(elffile.BuildIDOwner, elffile.BuildIDType)
	if err != nil || id != nil && (!f.hasOwnBuildID() || !f.HasDebugInformation()) {
		return err
	}
	if readsLast := f.container().ReadsLastNote; id == nil && readsLast != nil && readsLast(f.identity(&err)) {
		return errors.New("cannot add a build id: the loader would refuse the file, since for this version of code object it reads only the last note section")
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

// renewIDs keeps the debug file of the old debug sections from being taken for that of the new ones.
func (f *File) renewIDs() error {
	if f.hasOwnBuildID() {
		return f.setBuildID(Options{BuildID: true})
	}
	linkers, err := f.note(elffile.BuildIDOwner, elffile.BuildIDType)
	if linkers == nil {
		return err
	}
	// A linker's id cannot change, so a second one tells apart the files that share it.
	hash := sha256.New()
	for _, s := range f.sections {
		if !s.isDebug() {
			continue
		}
		data, err := f.contents(s)
		if err != nil {
			return err
		}
		hash.Write(data)
	}
	f.setSection(elffile.DebugIDSection, elffile.Section{Type: elf.SHT_PROGBITS, Addralign: 1}, hash.Sum(nil)[:buildIDSize])
	return nil
}

// debugLink returns the name of the file that holds the debug information, if that was split off.
func (f *File) debugLink() (name string, isSplit bool) {
	i := f.sectionNamed(elffile.DebugLinkSection)
	if i == 0 || f.HasDebugInformation() {
		return "", false
	}
	data, _ := f.contents(f.sections[i]) // the name is only for messages
	name, _, _ = strings.Cut(string(data), "\x00")
	return name, f.sections[i].FileSize() > 0
}

// SplitFrom says that f is the debug file of a binary. As the source of [File.AttachFrom] or
// [File.AttachRewritten], it then stands for that binary as it was before it was split.
// The caller has checked that the two belong together, as inspect.DebugFile does.
func (f *File) SplitFrom(binary *File) { f.splitFrom = binary }

// withCode returns the file that holds the bytes of f's loaded sections.
func (f *File) withCode() *File { return cmp.Or(f.splitFrom, f) }

// dropDebugLink empties the link to a debug file, which new debug sections supersede.
func (f *File) dropDebugLink(t *symbolTable, from []*File, pending []*pendingDebug) error {
	name, isSplit := f.debugLink()
	isSplit = isSplit && !pending[0].hasStaleCopy() // a rewriter has copied the link of the old binary
	if isSplit && f.keep {
		return fmt.Errorf("cannot keep the binary's debug information, which was split off to %[1]q: "+
			"put it back first (pack --debug %[1]s)", spell.Printable(name))
	}
	if isSplit && !slices.ContainsFunc(from, f.linksTo) { // otherwise its own debug file is being put back
		if lost := f.newEditor(t).undescribed(pending); lost != nil {
			f.warnf("the link to %q is dropped, and with it whatever that says of %s", name, listNames(lost))
		}
	}
	f.emptySections(func(s *section) bool { return s.Name == elffile.DebugLinkSection })
	return nil
}

// supplementLinkName is the section that names the file to which dwz has moved a part of the DWARF.
const supplementLinkName = ".gnu_debugaltlink"

// supplementLink returns the one such link that the debug files need, with the file's own DWARF if that is kept.
func (f *File) supplementLink(from []*File) (link []byte, err error) {
	if f.keep {
		from = append(slices.Clip(from), f)
	}
	for _, debug := range from {
		data, err := debug.contents(debug.sections[debug.sectionNamed(supplementLinkName)])
		switch {
		case err != nil:
			return nil, err
		case len(data) == 0:
		case link != nil && !bytes.Equal(link, data):
			return nil, errors.New("cannot merge debug information that dwz has given different supplementary files")
		default:
			link = bytes.Clone(data)
		}
	}
	return link, nil
}

// undescribed names the functions that the pending sections have no lines for.
func (e *editor) undescribed(pending []*pendingDebug) (names []string) {
	var copies []*pendingDebug
	for _, p := range pending {
		copies = append(copies, p.clone())
	}
	described, _ := e.described(copies) // attaching reports the error
	for _, fn := range e.functions() {
		if !described.Contains(fn.Low) {
			names = append(names, fn.name)
		}
	}
	return names
}

// hasOwnBuildID reports whether the file has an id from this package.
func (f *File) hasOwnBuildID() bool {
	i := f.sectionNamed(elffile.BuildIDSection)
	return i != 0 && !f.sections[i].Has(elf.SHF_ALLOC)
}

// SplitDebug moves what [File.StripDebug] takes out to a separate debug file, which it writes
// to w. The file gains a ".gnu_debuglink" with name, the debug file's name without
// its directory. Any build id is in both.
func (f *File) SplitDebug(w io.Writer, name string) error {
	return f.change(func() error {
		if err := checkName("debug file", name); err != nil {
			return err
		}
		if !f.HasDebugInformation() {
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
