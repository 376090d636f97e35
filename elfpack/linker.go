package elfpack

import (
	"debug/elf"
	"errors"
	"slices"
	"strings"
)

// This file keeps an object fit for its linker once its debug sections have been emptied.

// releaseGroups takes the COMDAT flag from each group whose members are all emptied, and adds the group to
// those. A linker would otherwise keep it in place of another object's type unit or macros of the same name.
func (f *File) releaseGroups(emptied map[*section]bool) {
	for _, s := range f.sections {
		if s.Type != elf.SHT_GROUP || len(emptied) == 0 {
			continue
		}
		words, _ := f.contents(s) // writing the file reports an error
		isEmpty := len(words) > 4
		for at := 4; at+4 <= len(words); at += 4 {
			member := f.enc.Order.Uint32(words[at:])
			isEmpty = isEmpty && uint64(member) < uint64(len(f.sections)) && emptied[f.sections[member]]
		}
		if isEmpty {
			s.setData(append(make([]byte, 4), words[4:]...))
			s.isReleased, emptied[s] = true, true
		}
	}
}

// isBytecode reports whether s is a part of the compiler's own form of the code, for link-time optimisation.
func (s *section) isBytecode() bool {
	return s.isEarlyDebug() || !s.Has(elf.SHF_ALLOC) && hasAnyPrefix(s.Name, []string{".gnu.lto_", ".llvm.lto"})
}

// isEarlyDebug reports whether s holds the DWARF that gcc's bytecode refers to.
func (s *section) isEarlyDebug() bool { return strings.HasPrefix(s.Name, ".gnu.debuglto_") }

// droppedName is the name of a section of bytecode that has been emptied.
const droppedName = ".dwarfgen.dropped"

// dropBytecode empties the sections from which a linker would compile the code again,
// with the old debug information. They lose their names too, by which a linker's plugin knows them.
func (f *File) dropBytecode() error {
	if !slices.ContainsFunc(f.sections, (*section).isBytecode) {
		return nil
	}
	t, err := f.symbols()
	if err != nil {
		return err
	}
	if len(t.named("__gnu_lto_slim")) > 0 {
		return errors.New("the object has no machine code, and its bytecode for link-time optimisation cannot do without its debug information: link it first")
	}
	f.warnf("the bytecode for link-time optimisation is dropped, since it holds the old debug information; the machine code stays")
	f.emptySections((*section).isBytecode)
	for _, s := range f.sections {
		if s.isBytecode() {
			f.rename(s, droppedName)
		}
	}
	return nil
}
