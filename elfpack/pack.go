package elfpack

import (
	"debug/elf"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/spell"
)

// Options says how [File.Pack] changes a file. The zero value only gives it
// program headers, unless it is linked and has its own.
type Options struct {
	// Type is elf.ET_EXEC or elf.ET_REL; 0 keeps the file's. Making an object
	// ET_EXEC assigns addresses, moves the symbols, and applies and drops the
	// relocations. Nothing is made ET_REL once its addresses are fixed.
	Type elf.Type
	// Kernel, unless empty, renames ".text" to ".text.<Kernel>".
	Kernel string
	// Base is the address from which code, then data, is laid out in ET_EXEC.
	Base uint64
	// KernelBases gives kernels addresses of their own, by name.
	KernelBases   map[string]uint64
	ProgramHeader ProgramHeader
	// Machine replaces the file's, and relocation types follow it; 0 keeps it.
	Machine elf.Machine
	// Compression is the form of the debug sections; nil leaves each as it is.
	Compression Compression
	// BuildID adds a GNU build id, a hash of all the rest of the file. One that
	// a linker gave the file stays.
	BuildID bool
	// KeepLoadable refuses to turn a binary that a GPU's driver loads into a file that
	// only other tools read, as ET_EXEC does to a ZeBin. Set it when the output replaces the input.
	KeepLoadable bool
}

// ProgramHeader chooses the segments of a file that is not linked. Those that
// a linker made are always kept.
type ProgramHeader uint8

// The kinds of program header.
const (
	ProgramHeaderCode ProgramHeader = iota // a PT_LOAD for each loaded section
	ProgramHeaderFile                      // one PT_LOAD over the whole file, as IGC writes it
	ProgramHeaderNone
	ProgramHeaderKeep // the kind that the file has
)

// Pack changes the file as o says. Doing so twice changes nothing more.
func (f *File) Pack(o Options) error {
	return f.change(func() error {
		if f.assignsAddresses(o) || f.changesMachine(o) {
			if err := f.checkConvertible(o); err != nil {
				return err
			}
			o.BuildID = o.BuildID || f.hasOwnBuildID() // the old one stands for the old addresses
		}
		for _, step := range []func(Options) error{f.renameText, f.convert, f.setProgramHeader, f.setMachine, f.setCompression, f.setBuildID} {
			if err := step(o); err != nil {
				return err
			}
		}
		return nil
	})
}

func (o Options) hasBase() bool { return o.Base != 0 || len(o.KernelBases) > 0 }

func (f *File) assignsAddresses(o Options) bool {
	return f.isObject() && o.Type == elf.ET_EXEC || !f.isObject() && f.isMovable() && o.hasBase()
}

func (f *File) changesMachine(o Options) bool {
	return o.Machine != elf.EM_NONE && o.Machine != f.header.Machine
}

// checkConvertible fails if new addresses or another machine would lose something.
func (f *File) checkConvertible(o Options) error {
	if name, isSplit := f.debugLink(); isSplit {
		return fmt.Errorf("the debug information was split off to %[1]q, and would no longer fit: put it back too (pack --debug %[1]s)", spell.Printable(name))
	}
	if mark := f.container().DriverSection; o.KeepLoadable && mark != "" && f.sectionNamed(mark) != 0 {
		return errors.New("with addresses or another machine, the driver would no longer load the file: write the result to another one")
	}
	return nil
}

func (f *File) renameText(o Options) error {
	if o.Kernel == "" {
		return nil
	}
	if err := checkName("kernel", o.Kernel); err != nil {
		return err
	}
	name := kernelPrefix + o.Kernel
	text, renamed := f.sectionNamed(textName), f.sectionNamed(name)
	switch {
	case renamed != 0 && (text == 0 || f.sections[text].Size == 0):
		return nil
	case renamed != 0:
		return fmt.Errorf("cannot rename %s: the file already has a section %s", textName, spell.Printable(name))
	case text == 0:
		t, err := f.symbols()
		if err != nil {
			return err
		}
		return fmt.Errorf("there is no section %s to rename, and %w", textName, f.missingKernel(t, o.Kernel))
	}
	lists := f.relocationLists()
	for i, s := range f.sections {
		if s.Name != textName {
			continue
		}
		f.rename(s, name)
		for _, list := range lists[i] {
			if strings.HasSuffix(list.Name, textName) {
				f.rename(list, list.Name+"."+o.Kernel)
			}
		}
	}
	return nil
}

func (f *File) convert(o Options) error {
	hasBase := o.hasBase()
	switch {
	case o.Type != elf.ET_NONE && o.Type != elf.ET_REL && o.Type != elf.ET_EXEC:
		return fmt.Errorf("cannot make a file %v: only ET_REL and ET_EXEC", o.Type)
	case o.Type == elf.ET_REL && !f.isObject():
		return fmt.Errorf("cannot make a file of type %v relocatable: addresses in it have no relocations, and would not move with the code", f.header.Type)
	case o.Type == elf.ET_EXEC && !f.isObject() && f.header.Type != elf.ET_EXEC:
		return fmt.Errorf("cannot make a file of type %v an executable: it is linked, and its loader chooses the addresses", f.header.Type)
	case f.isObject() && o.Type != elf.ET_EXEC && hasBase:
		return errors.New("a relocatable file has no addresses: a base needs type exec")
	case f.assignsAddresses(o):
		return f.link(o)
	case hasBase:
		return f.checkAddresses(o)
	case o.Type == elf.ET_REL:
		f.header.Type = elf.ET_REL
	}
	return nil
}

func (f *File) setProgramHeader(o Options) error {
	switch {
	case o.ProgramHeader > ProgramHeaderKeep:
		return fmt.Errorf("unknown kind of program header %d", o.ProgramHeader)
	case o.ProgramHeader == ProgramHeaderKeep:
		return nil
	case o.ProgramHeader != ProgramHeaderCode && f.segmentsFollowSections():
		f.segments = nil
	}
	f.programHeader = o.ProgramHeader
	return nil
}

// segmentsFollowSections reports whether the segments say no more than the
// sections do, as when this package made them.
func (f *File) segmentsFollowSections() bool {
	headers := make([]elffile.Section, len(f.sections))
	for i, s := range f.sections {
		headers[i] = s.Section
	}
	return f.header.Entry == 0 && slices.Equal(f.segments, f.sectionSegments(headers))
}
