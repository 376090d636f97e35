package elfpack

import (
	"debug/elf"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/dwarfedit"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
)

// StripDebug takes out all debug information: DWARF, the vendor's own debug
// sections, and the names of source files in the symbol table. A cubin or a ZeBin
// keeps its call frames, by which a debugger unwinds even where there is no source.
// [File.Warnings] names each section that must stay although it holds source names.
func (f *File) StripDebug() error { return f.change(f.strip) }

// strip leaves a debug section in the table, empty, if a later section must keep its index.
func (f *File) strip() error {
	t, err := f.symbolTable(elf.SHT_SYMTAB)
	if err != nil {
		return err
	}
	names := f.sourceNames()
	forDriver := f.container().FixedSymbols
	if f.HasDebugInformation() || slices.ContainsFunc(f.sections, (*section).isEarlyDebug) {
		if err := f.dropBytecode(); err != nil {
			return err
		}
	}
	emptied := f.emptySections(func(s *section) bool {
		return s.holdsDWARF() && (!forDriver || s.PlainName() != frameName) || f.isOtherDebug(s) || s.Name == droppedName
	})
	if err := f.eraseFileSymbols(t); err != nil {
		return err
	}
	f.stripped = true
	f.warnOfSourceNames(names)
	f.warnOfSPIRV()
	if hint := f.wrapperHint(); hint != "" {
		f.warnf("the debug information of the GPU code stays%s", hint)
	}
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

// holdsDWARF reports whether s is a section of DWARF, or is derived from those.
func (s *section) holdsDWARF() bool {
	return s.isDebug() || s.isAnnex() && (s.Name == recordName || s.Name == apartName || s.Name == ".gdb_index")
}

// isPTXDebug reports whether s is one of the sections that relate a cubin's code to its PTX.
func (s *section) isPTXDebug() bool {
	return s.isAnnex() && strings.HasPrefix(s.Name, dwarfedit.PTXPrefix)
}

// otherDebugPrefixes are those of the debug sections, beside DWARF's, that any ELF file may have.
var otherDebugPrefixes = []string{".stab", supplementLinkName}

// isOtherDebug reports whether s holds debug information that is neither DWARF nor call frames.
func (f *File) isOtherDebug(s *section) bool {
	return f.isVendorDebug(s) || !s.Has(elf.SHF_ALLOC) && hasAnyPrefix(s.Name, otherDebugPrefixes)
}

func (f *File) isVendorDebug(s *section) bool {
	c := f.container()
	return s.isAnnex() && hasAnyPrefix(s.Name, c.DebugSections) && !slices.Contains(c.FrameSections, s.Name)
}

// subjectOf returns the section that s relocates, in ELF's way or in a vendor's, or else s itself.
func (f *File) subjectOf(s *section) *section {
	isVendors := s.isAnnex() && s.Has(elf.SHF_INFO_LINK)
	if (s.IsRelocations() || isVendors) && !s.Has(elf.SHF_ALLOC) && uint64(s.Info) < uint64(len(f.sections)) {
		return f.sections[s.Info]
	}
	return s
}

// emptySections empties the sections that are chosen, their relocations and their groups, and returns them all.
func (f *File) emptySections(isChosen func(*section) bool) map[*section]bool {
	emptied := map[*section]bool{}
	for i, s := range f.sections {
		switch {
		case i == 0 || i == f.names || s.Has(elf.SHF_ALLOC) || s.Type == elf.SHT_SYMTAB:
			continue
		case isChosen(s):
			f.setPlain(s, nil, 1)
		case isChosen(f.subjectOf(s)):
			s.setData(nil)
		default:
			continue
		}
		emptied[s] = true
	}
	f.releaseGroups(emptied)
	return emptied
}

// removeOtherDebug takes out what is left of the old debug information once the
// DWARF is replaced. OldNames is the source names that the old DWARF had.
func (f *File) removeOtherDebug(oldNames []string) error {
	t, err := f.symbolTable(elf.SHT_SYMTAB)
	if err != nil {
		return err
	}
	f.emptySections(func(s *section) bool { return f.isOtherDebug(s) && !s.isPTXDebug() }) // those are replaced with the DWARF
	if err := f.eraseFileSymbols(t); err != nil || len(oldNames) == 0 {
		return err
	}
	// A name that the new DWARF has too is no secret.
	newNames := f.sourceNames()
	f.warnOfSourceNames(slices.DeleteFunc(oldNames, func(name string) bool {
		_, isKnown := slices.BinarySearch(newNames, name)
		return isKnown
	}))
	return nil
}

// eraseFileSymbols takes the names from the symbols that are named after source files: those
// of type STT_FILE, and gcc's for units and macros. The symbols stay, so that no index changes.
func (f *File) eraseFileSymbols(t *symbolTable) error {
	return f.shortenSymbols(t, func(s symbol) int {
		home := f.sections[s.Section]
		isLabel := s.Type() == elf.STT_NOTYPE && s.Name != fallbackSymbol && (home.isDebug() || home.isReleased || home.Name == droppedName)
		if s.Type() == elf.STT_FILE || isLabel {
			return len(s.Name)
		}
		return 0
	})
}

// shortenSymbols takes some bytes from the start of each symbol's name, and from the string table.
func (f *File) shortenSymbols(t *symbolTable, count func(symbol) int) error {
	if !slices.ContainsFunc(t.symbols, func(s symbol) bool { return count(s) > 0 }) {
		return nil
	}
	link := f.sections[t.index].Link
	table, err := f.linked(f.sections[t.index], link)
	if err != nil || table.Has(elf.SHF_ALLOC) {
		return err
	}
	old, err := f.contents(table)
	if err != nil {
		return err
	}
	// Names may share their ends, so all the others are written back afterwards.
	data := slices.Clone(old)
	put := func(offset uint32, name string) { copy(data[min(uint64(offset), uint64(len(data))):], name) }
	for i, s := range t.symbols {
		n := count(s)
		if n == 0 {
			continue
		}
		put(s.NameOffset, strings.Repeat("\x00", n))
		t.symbols[i].Name, t.symbols[i].NameOffset = s.Name[n:], s.NameOffset+uint32(n)
		if n == len(s.Name) {
			t.symbols[i].NameOffset = 0
		}
	}
	for _, s := range t.symbols {
		if s.NameOffset != 0 {
			put(s.NameOffset, s.Name)
		}
	}
	for _, s := range f.sections {
		if int(link) == f.names && !s.newName {
			put(s.NameOffset, s.Name)
		}
	}
	table.setData(data)
	return f.storeSymbols(t)
}

// copyVendorDebug brings the vendor's own debug sections along with the DWARF of
// debug files. They refer to symbols by index, so that is possible only if the one
// debug file was made from this very binary.
func (f *File) copyVendorDebug(from []*File) error {
	var lost []string
	for _, debug := range from {
		fits := len(from) == 1 && !f.keep && f.hasSameTables(debug)
		for i, s := range debug.sections {
			switch {
			case s.FileSize() == 0 || !debug.isVendorDebug(debug.subjectOf(s)):
			case fits:
				data, err := debug.contents(s)
				if err != nil {
					return err
				}
				f.sections[i].setData(slices.Clone(data))
			case debug.isVendorDebug(s):
				lost = append(lost, s.Name)
			}
		}
	}
	if lost != nil {
		f.warnf("only DWARF is attached, and not the debug file's %s", listNames(lost))
	}
	return nil
}

// hasSameTables reports whether debug has the file's symbols, and its own
// vendor's debug sections at the indexes where the file has room for them.
func (f *File) hasSameTables(debug *File) bool {
	for i, s := range debug.sections {
		if debug.isVendorDebug(debug.subjectOf(s)) && (i >= len(f.sections) || f.sections[i].Name != s.Name) {
			return false
		}
	}
	own, err := f.symbols()
	others, otherErr := debug.symbols()
	return err == nil && otherErr == nil && slices.EqualFunc(own.symbols, others.symbols, func(a, b symbol) bool {
		return a.Name == b.Name && a.Section == b.Section && a.Size == b.Size
	})
}

// dropSecondCopy empties the debug sections that a vendor keeps for a second form of the code.
// [File.Keep] cannot edit them, and they would go on describing the functions that are described anew.
func (f *File) dropSecondCopy() {
	isCopy := func(s *section) bool { return f.isVendorDebug(s) && !s.isPTXDebug() }
	if slices.ContainsFunc(f.sections, func(s *section) bool { return isCopy(s) && s.FileSize() > 0 }) {
		f.emptySections(isCopy)
		f.warnf("the debug information for the second form of the code, from which a driver may build it anew, cannot be kept and is dropped")
	}
}
