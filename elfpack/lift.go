package elfpack

import (
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"math"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/reloc"
)

// AttachFrom is [File.Attach] with the debug sections of another file, which
// it does not change. Kernels are matched by name, and every address moves to
// where its kernel lies in f.
//
// The debug file may be an object, a cubin, or an executable made from [New].
// Any other executable no longer says which of its bytes are addresses, and is
// accepted only if its kernels lie at the same addresses as in f. Kernels that
// share a section in a debug file that is not from New must lie equally far apart in f.
func (f *File) AttachFrom(debug *File) error { return f.AttachFromAll([]*File{debug}) }

// AttachFromAll is [File.AttachFrom] for several debug files, which it merges.
// No two may describe the same kernel.
func (f *File) AttachFromAll(files []*File) error {
	return f.change(func() error {
		if len(files) == 0 {
			return errors.New("there is no debug file to attach")
		}
		if f.isBare() {
			if err := f.declareFrom(files); err != nil {
				return err
			}
		}
		t, err := f.symbols()
		if err != nil {
			return err
		}
		pending, extents := make([]*pendingDebug, len(files)), f.symbolExtents(t)
		for i, debug := range files {
			if err = f.checkSameBuild(debug); err == nil {
				pending[i], err = f.liftFrom(debug, t, extents)
			}
			if err != nil && len(files) > 1 {
				return fmt.Errorf("debug file %d: %w", i+1, err)
			} else if err != nil {
				return err
			}
		}
		return f.attach(t, files, pending...)
	})
}

// liftFrom returns the debug sections of another file. The symbols and extents are those of f.
func (f *File) liftFrom(debug *File, t *symbolTable, extents map[int][]symbolExtent) (*pendingDebug, error) {
	if err := f.checkDebugFile(debug); err != nil {
		return nil, err
	}
	m, err := newMatcher(debug, f, t, extents)
	if err != nil {
		return nil, err
	}
	l := lifter{matcher: m}
	if err := l.copySections(func(string) bool { return true }); err != nil {
		return nil, fmt.Errorf("the debug file: %w", err)
	}
	if err := l.lift(); err != nil {
		return nil, err
	}
	return l.result()
}

// checkDebugFile checks that a file has debug information for f's target.
func (f *File) checkDebugFile(debug *File) error {
	if debug.err != nil {
		return debug.err
	}
	if name, isSplit := debug.debugLink(); isSplit {
		return fmt.Errorf("the debug file: its debug information was split off to %q: give that file", name)
	}
	if !debug.HasDebugInformation() {
		return errors.New("the debug file: it has no debug information")
	}
	return f.checkSameTarget(debug)
}

// liftOwn returns those of the file's own debug sections whose names are wanted.
func (e *editor) liftOwn(wanted func(name string) bool) (*pendingDebug, error) {
	m, err := newMatcher(e.File, e.File, e.table, e.extents)
	if err != nil {
		return nil, err
	}
	m.inPlace = true
	l := lifter{matcher: m}
	if err := l.copySections(wanted); err != nil {
		return nil, err
	}
	if e.isMovable() {
		_, err = l.liftRelocations()
	} else {
		err = l.liftRecord()
	}
	if err != nil {
		return nil, err
	}
	return l.result()
}

// result returns the sections. Those of one name, as an object has in its section groups, are joined.
func (l *lifter) result() (*pendingDebug, error) {
	p, names := &pendingDebug{sections: l.sections, origins: l.origins}, map[string]bool{}
	for _, s := range l.sections {
		names[s.Name] = true
	}
	if len(names) < len(l.sections) {
		parts := p
		p = new(pendingDebug)
		if err := p.add(parts); err != nil {
			return nil, err
		}
	}
	p.isRelocated = l.from.isMovable() || l.hasRecord
	return p, nil
}

// An otherProcessorError names the processors of a debug file and of a binary, which differ.
type otherProcessorError struct{ debug, binary string }

func (e otherProcessorError) Error() string {
	return fmt.Sprintf("the debug file is for %s, and the binary for %s", e.debug, e.binary)
}

func (f *File) checkSameTarget(debug *File) error {
	want, err := f.Target()
	if err != nil {
		return err
	}
	if debug.enc.Order != f.enc.Order {
		return errors.New("the debug file and the binary differ in byte order")
	}
	borrowed := f.container().BorrowedMachine
	if borrowed != elf.EM_NONE && debug.header.Machine == borrowed && debug.sectionNamed(textName) == 0 {
		return nil
	}
	got, err := debug.Target()
	switch {
	case err != nil:
		return fmt.Errorf("the debug file: %w", err)
	case got.Machine() != want.Machine():
		return fmt.Errorf("the debug file is for %v, and the binary for %v%s", got, want, f.wrapperHint())
	case got.Processor() != "" && want.Processor() != "" && got != want:
		return otherProcessorError{got.Processor(), want.Processor()}
	}
	return nil
}

// A lifter copies the debug sections of one file, and turns each address in them
// into a relocation against a kernel of another file.
type lifter struct {
	*matcher
	// copies are the debug file's sections by index, the debug ones plain and in memory.
	copies    []*section
	sections  []Section
	slots     map[*section]uint32 // from a copy to its index in sections
	hasRecord bool
}

func (l *lifter) lift() error {
	if i := l.from.sectionNamed(apartName); i != 0 {
		mark, err := l.from.contents(l.from.sections[i])
		if err != nil {
			return err
		}
		l.apart = bytes.Equal(mark, apartMark(l.sections))
	}
	if l.from.isMovable() {
		found, err := l.liftRelocations()
		if err == nil && !found {
			return errors.New("the debug file is relocatable but has no relocations for its debug sections: its addresses cannot be moved")
		}
		return err
	}
	if err := l.liftRecord(); err != nil || l.hasRecord {
		return err
	}
	return l.checkSameAddresses()
}

func (l *lifter) copySections(wanted func(name string) bool) error {
	l.slots = map[*section]uint32{}
	var inflated uint64
	fallback := len(l.fromSymbols.named(fallbackSymbol)) > 0
	for _, original := range l.from.sections {
		s := *original
		l.copies = append(l.copies, &s)
		isLifted := s.isDebug() || l.inPlace && s.isPTXDebug()
		if !isLifted || s.FileSize() == 0 || !wanted(s.PlainName()) {
			continue
		}
		data, _, err := l.from.plainContents(original, &inflated)
		if err != nil {
			return err
		}
		if uint64(len(data)) > math.MaxUint32 {
			return elffile.Limitf("section %q has more than 4 GiB", s.Name)
		}
		s.data = data
		if original.inMemory {
			s.data = bytes.Clone(data)
		}
		l.slots[&s] = uint32(len(l.sections))
		l.sections = append(l.sections, Section{Name: s.PlainName(), Data: s.data, Fallback: fallback})
	}
	return nil
}

func (l *lifter) liftRelocations() (found bool, err error) {
	lists := l.from.relocationLists()
	for i, s := range l.copies {
		if _, lifted := l.slots[s]; !lifted {
			continue
		}
		for _, list := range lists[i] {
			found = found || list.Size > 0
			if err := l.from.eachFixup(list, s.data, func(r *reloc.File, x reloc.Fixup) error { return l.liftFixup(s, x, r.IsStandIn(x.Symbol)) }); err != nil {
				return false, err
			}
		}
	}
	return found, nil
}

func (l *lifter) liftFixup(s *section, x reloc.Fixup, isStandIn bool) error {
	if !x.Known {
		return l.from.errUnknownType()
	}
	if !x.IsAbsolute() || x.Size < 4 {
		return errors.New("its field holds neither an address nor an offset")
	}
	r := Relocation{Offset: uint32(x.Entry.Offset), Size: x.Size, Kind: SymbolAddress, Addend: x.Addend}
	switch x.Origin {
	case arch.GenericSpace:
		r.Kind = genericAddress
	case arch.ThreadBlock:
		r.Kind = threadOffset
	}
	sym := x.Symbol
	sum := (sym.Value + x.Addend) & l.from.enc.MaxWord()
	switch home := l.copies[x.Home]; {
	case sym.Special == elf.SHN_ABS, sym.IsUndefined() && sym.Name == "", isStandIn && home.isDebug():
		l.from.enc.PutField(x.Field, sum)
		return nil
	case home.isDebug() || home.Has(elf.SHF_EXECINSTR) || sym.Type() == elf.STT_SECTION || isStandIn:
		return l.add(s, r, x.Home, sum)
	}
	var err error
	if r.Index, err = l.byName(sym.Name); err == nil {
		l.relocate(s, r)
	}
	return err
}

// liftRecord lifts the fields that an executable from [New] lists, if it is one and has not been edited.
func (l *lifter) liftRecord() error {
	record, err := l.from.contents(l.from.sections[l.from.sectionNamed(recordName)])
	if err != nil {
		return err
	}
	fields := l.from.parseRecord(record, l.copies)
	l.hasRecord = fields != nil
	index := sectionIndexes(l.copies)
	for _, x := range fields {
		value := l.from.enc.Field(x.section.data[x.offset:][:x.size])
		r := Relocation{Offset: uint32(x.offset), Size: x.size}
		if err := l.add(x.section, r, index[x.home], value-x.home.Addr); err != nil {
			return err
		}
	}
	return nil
}

// add completes a relocation in s that refers to an offset in section home of
// the debug file.
func (l *lifter) add(s *section, r Relocation, home int, offset uint64) (err error) {
	if l.copies[home].isDebug() {
		slot, lifted := l.slots[l.copies[home]]
		if !lifted { // an empty section
			l.from.enc.PutField(s.data[r.Offset:][:r.Size], offset)
			return nil
		}
		r.Kind, r.Index, r.Addend = SectionOffset, slot, offset
	} else {
		r.Kind = cmp.Or(r.Kind, SymbolAddress)
		if r.Index, r.Addend, err = l.match(home, offset); err != nil {
			return err
		}
	}
	l.relocate(s, r)
	return nil
}

func (l *lifter) relocate(s *section, r Relocation) {
	lifted := &l.sections[l.slots[s]]
	lifted.Relocations = append(lifted.Relocations, r)
}

// checkSameAddresses checks a debug file that has no relocations. Its addresses
// cannot be moved, so each kernel must lie at the same address in the binary.
func (l *lifter) checkSameAddresses() error {
	const fix = "the debug file's addresses are fixed: make it relocatable instead (--type rel)"
	l.apart = false // every kernel must be checked
	if l.to.isMovable() {
		return errors.New("the binary has no addresses yet, and " + fix)
	}
	if l.to.isSameLink(l.from) { // whose symbols may be spelled with their versions, or be gone
		return nil
	}
	matched := false
	for i, s := range l.copies {
		if !s.Has(elf.SHF_EXECINSTR) || len(l.kernelsIn(i)) == 0 {
			continue
		}
		index, addend, err := l.match(i, 0)
		if err != nil {
			return err
		}
		r := l.origins[index]
		if there := l.to.sections[r.section].Addr + r.offset; there+addend != s.Addr {
			return fmt.Errorf("kernel %q lies at %#x in the binary, not at %#x, and %s", r.name, there, s.Addr-addend, fix)
		}
		matched = true
	}
	if !matched {
		return errors.New("no kernel is named in the debug file, and " + fix)
	}
	return nil
}
