// Package elfpack writes, repackages and relocates ELF files, and attaches
// debug sections to the binaries that GPU drivers load.
//
// A [File] is a model, made by [New] from machine code or by [Read] from any
// ELF file. [File.Attach] and [File.Pack] change the model, and [File.WriteTo]
// lays it out once. It looks into debug sections only to merge them, or to tell
// which functions they describe.
package elfpack

import (
	"debug/elf"
	"fmt"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
	"github.com/dwarfgen/dwarfgen/target"
)

type (
	symbol     = elffile.Symbol
	relocation = elffile.Relocation
)

// File is the model of an ELF file. It is not safe for concurrent use. Once a
// method that changes it has failed, it cannot be changed or written.
type File struct {
	enc      elffile.Encoding
	header   elffile.Header
	sections []*section // by index; empty when the file has no section table
	names    int        // index of the table of section names; 0 is none

	// segments are those of a linked file, and stay as they are. Without any,
	// the layout is free and programHeader says which to make.
	segments      []elf.ProgHeader
	programHeader ProgramHeader
	// hollowSegments are those of the binary that a separate debug file is for.
	hollowSegments []elf.ProgHeader

	source *elffile.File // nil for a file from New
	// splitFrom, unless nil, is the binary that this debug file was split off.
	splitFrom *File
	// trailer is the bytes at the source's end that no header accounts for. They end the output too.
	trailer ranges.Range
	// stripped is set once debug information has been taken out. Even a file with
	// no changed section is then laid out anew, since its gaps may hold some.
	stripped bool

	symbolTables map[elf.SectionType]*symbolTable // those parsed so far
	sectionIndex map[string]int                   // built by sectionNamed
	inflated     uint64                           // bytes decompressed so far
	keep         bool                             // see Keep
	warnings     []error
	err          error
}

// section is a section's header and its contents, which lie either in data or
// in the source at offset.
type section struct {
	elffile.Section
	newName  bool // Name is not yet in the table of section names
	data     []byte
	inMemory bool
	// wanted is the address that the caller of New chose, if placed is set.
	wanted uint64
	placed bool
	// isReleased is set for a group whose members have all been emptied.
	isReleased bool
}

func (s *section) setData(data []byte) {
	s.data, s.Size, s.inMemory = data, uint64(len(data)), true
}

func (f *File) rename(s *section, name string) { s.Name, s.newName, f.sectionIndex = name, true, nil }

const (
	textName     = ".text"
	kernelPrefix = elffile.KernelPrefix
)

// isAnnex reports whether the section is neither loaded nor part of the file's
// own structure, whatever its name says.
func (s *section) isAnnex() bool {
	return !s.Has(elf.SHF_ALLOC) && (s.Type == elf.SHT_PROGBITS || s.Type == elf.SHT_NOBITS || s.Type >= elf.SHT_LOPROC)
}

func (s *section) isDebug() bool {
	return s.isAnnex() && strings.HasPrefix(s.PlainName(), elffile.DebugPrefix)
}

func (f *File) addSection(name string, h elffile.Section, data []byte) int {
	s := &section{Section: h}
	f.rename(s, name)
	s.setData(data)
	f.sections = append(f.sections, s)
	return len(f.sections) - 1
}

// setSection replaces the section called name, or adds one.
func (f *File) setSection(name string, h elffile.Section, data []byte) {
	i := f.sectionNamed(name)
	if i == 0 {
		f.addSection(name, h, data)
		return
	}
	s := f.sections[i]
	h.Name, h.NameOffset = name, s.NameOffset
	s.Section = h
	s.setData(data)
}

// checkSectionTable readies the file for more sections, which hold what.
func (f *File) checkSectionTable(what string) error {
	if len(f.sections) == 0 {
		return fmt.Errorf("cannot add %s to a file that has no section table", what)
	}
	if f.names == 0 {
		f.addNameTable()
	}
	return nil
}

// sectionNamed returns the index of the first section called name, or 0.
func (f *File) sectionNamed(name string) int {
	if f.sectionIndex == nil {
		f.sectionIndex = make(map[string]int, len(f.sections))
		for i, s := range slices.Backward(f.sections) {
			f.sectionIndex[s.Name] = i
		}
	}
	return f.sectionIndex[name]
}

// linked returns the section that a field of s refers to by index.
func (f *File) linked(s *section, index uint32) (*section, error) {
	if index == 0 || uint64(index) >= uint64(len(f.sections)) {
		return nil, elffile.Malformedf("section %q refers to section %d, which does not exist", s.Name, index)
	}
	return f.sections[index], nil
}

// contents returns a section's bytes as the file holds them. Call setData
// after changing them.
func (f *File) contents(s *section) ([]byte, error) {
	if s.inMemory {
		return s.data, nil
	}
	return f.source.Contents(&s.Section)
}

// change runs a step that alters the model, and keeps its error.
func (f *File) change(step func() error) error {
	if f.err == nil {
		f.err = step()
	}
	return f.err
}

// Class returns whether the file is ELF32 or ELF64.
func (f *File) Class() elf.Class { return f.enc.Class }

// Target returns the target that the file's machine stands for, with the
// processor if the file names a known one. The error for any other machine
// wraps [target.ErrUnknown].
func (f *File) Target() (target.Target, error) {
	t, ok := targetOf(f.header.Machine)
	if f.isBare() {
		return t, ErrBare
	}
	if !ok {
		return t, fmt.Errorf("%w target: the file's machine is %v%s", target.ErrUnknown, f.header.Machine, f.wrapperHint())
	}
	identify := f.container().Identify
	if identify == nil {
		return t, nil
	}
	var readErr error
	name := identify(f.identity(&readErr))
	if exact, err := t.WithProcessor(name); err == nil {
		return exact, readErr
	}
	return target.Target(arch.Ref(t).Unlisted(name)), readErr
}

// identity stores in err why a note could not be read.
func (f *File) identity(err *error) arch.Identity {
	return arch.Identity{
		Flags:      f.header.Flags,
		ABIVersion: f.header.Ident[elf.EI_ABIVERSION],
		Note: func(owner string, typ uint32) (data []byte) {
			data, *err = f.note(owner, typ)
			return data
		},
	}
}

// note returns the data of the first note of an owner and type, or nil.
func (f *File) note(owner string, typ uint32) ([]byte, error) {
	for _, s := range f.sections {
		if s.Type != elf.SHT_NOTE {
			continue
		}
		data, err := f.contents(s)
		if err != nil {
			return nil, err
		}
		if found := f.enc.FindNote(data, s.Addralign, owner, typ); found != nil {
			return found, nil
		}
	}
	return nil, nil
}

var targets = target.All()

func targetOf(m elf.Machine) (target.Target, bool) {
	for _, t := range targets {
		if spec := arch.Ref(t).Spec(); spec.Machine == m || slices.Contains(spec.Container.OtherMachines, m) {
			return t, true
		}
	}
	return target.Target{}, false
}

func containerOf(m elf.Machine) *arch.Container {
	if t, ok := targetOf(m); ok {
		return &arch.Ref(t).Spec().Container
	}
	return arch.HostContainer(m)
}

func (f *File) container() *arch.Container { return containerOf(f.header.Machine) }

// isLoaded reports whether the section takes memory when the program runs.
func (f *File) isLoaded(s *section) bool {
	c := f.container()
	return s.Type != elf.SHT_NULL && !hasAnyPrefix(s.Name, c.OwnSpaceSections) &&
		(s.Has(elf.SHF_ALLOC) || s.Type == elf.SHT_PROGBITS && hasAnyPrefix(s.Name, c.LoadedSections))
}

func hasAnyPrefix(s string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(s, p) })
}

// isObject reports whether the file's type says that it is relocatable.
func (f *File) isObject() bool {
	return f.header.Type == elf.ET_REL || f.header.Type != elf.ET_NONE && f.header.Type == f.container().RelocatableType
}

// isMovable reports whether addresses are still to be assigned: the file is
// an object, or an executable that its loader relocates like one.
func (f *File) isMovable() bool {
	if f.isObject() {
		return true
	}
	if !f.container().LoaderRelocates || slices.ContainsFunc(f.sections, func(s *section) bool { return s.Addr != 0 }) {
		return false
	}
	// Debug sections with no relocations were resolved for address 0.
	return slices.ContainsFunc(f.sections, (*section).IsRelocations) || !slices.ContainsFunc(f.sections, (*section).isDebug)
}
