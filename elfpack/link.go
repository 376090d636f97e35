package elfpack

import (
	"debug/elf"
	"errors"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/reloc"
)

// link turns a movable file into an executable.
func (f *File) link(o Options) error {
	addresses, err := f.planAddresses(o)
	if err != nil {
		return err
	}
	for i, s := range f.sections {
		if s.Addr = addresses[i]; f.isLoaded(s) {
			s.Flags |= uint64(elf.SHF_ALLOC)
			if s.Addr != elffile.AlignUp(s.Addr, s.Addralign) {
				s.Addralign = alignmentOf(s.Addr, s.Addralign)
			}
		}
	}
	t, err := f.symbolTable(elf.SHT_SYMTAB)
	if err != nil {
		return err
	}
	if err := f.moveSymbols(t); err != nil {
		return err
	}
	fields, err := f.applyRelocations(t)
	if err != nil {
		return err
	}
	// While the loader has relocations left to apply, a cubin keeps its section indexes.
	keep := slices.ContainsFunc(f.sections, func(s *section) bool { return s.IsRelocations() && s.Size != 0 })
	if err := f.removeSections(t, func(s *section) bool { return s.IsRelocations() && !keep }); err != nil {
		return err
	}
	if f.source == nil {
		f.addRecord(fields)
	}
	f.header.Type, f.segments = elf.ET_EXEC, nil
	if f.source != nil && f.container().LoaderRelocates && f.names != 0 {
		return f.addAranges(t)
	}
	return nil
}

func (f *File) moveSymbols(t *symbolTable) error {
	r := f.relocator(t)
	for i := range t.symbols {
		s := &t.symbols[i]
		home, err := r.Home(s)
		if err != nil {
			return err
		}
		if s.Type() != elf.STT_TLS { // an offset in each thread's block
			s.Value += f.sections[home].Addr
		}
	}
	return nil
}

// applyRelocations fills the relocated fields and takes their relocations off
// the lists. For a file from New it also returns the fields.
func (f *File) applyRelocations(t *symbolTable) ([]recordedField, error) {
	var fields []recordedField
	for _, list := range f.sections {
		if !list.IsRelocations() || list.Size == 0 {
			continue
		}
		// From sm_100 a cubin holds its code in a second form too, with symbols of its own.
		if f.container().LoaderRelocates && list.Link != uint32(t.index) {
			continue
		}
		s, err := f.linked(list, list.Info)
		if err != nil {
			return nil, err
		}
		if s.IsRelocations() || s.Type == elf.SHT_SYMTAB || s.Type == elf.SHT_STRTAB || s.FileSize() == 0 {
			return nil, elffile.Malformedf("section %q relocates section %q, which holds neither code nor data", list.Name, s.Name)
		}
		if err := f.decompress(s); err != nil {
			return nil, err
		}
		contents, err := f.contents(s)
		if err != nil {
			return nil, err
		}
		s.setData(contents)
		var left []relocation
		err = f.eachFixup(list, contents, func(r *reloc.File, x reloc.Fixup) error {
			if f.isLeftToLoader(x, s) {
				left = append(left, x.Entry)
				return nil
			}
			if f.source == nil {
				fields = append(fields, recordedField{s, f.sections[x.Home], x.Entry.Offset, x.Size})
			}
			return f.apply(r, x, s)
		})
		if err != nil {
			return nil, err
		}
		list.setData(f.enc.EncodeRelocations(list.Type, left))
	}
	return fields, nil
}

// isLeftToLoader reports whether a fixup of s is one that only a cubin's driver
// can apply. It changes nothing that a reader of the placed file needs.
func (f *File) isLeftToLoader(x reloc.Fixup, s *section) bool {
	return f.container().LoaderRelocates && f.source != nil && (!x.Known && !s.isDebug() || x.Symbol.IsUndefined() && x.Symbol.Name != "")
}

func (f *File) apply(r *reloc.File, x reloc.Fixup, s *section) error {
	switch sym := x.Symbol; {
	case !x.Known:
		return f.errUnknownType()
	case sym.IsUndefined() && sym.Name != "" && elf.ST_BIND(sym.Info) != elf.STB_WEAK:
		return errors.New("the symbol is undefined")
	case sym.Special != 0 && sym.Special != elf.SHN_ABS, sym.Type() == elf.STT_TLS, sym.Type() == elf.STT_GNU_IFUNC:
		return errors.New("only a linker or a loader can give the symbol an address")
	}
	if s.isDebug() && x.Range == arch.Wrapping && x.IsAbsolute() {
		x.Range = arch.Unsigned // in DWARF, no other field holds the high bits
	}
	return r.Apply(x, x.Symbol.Value, s.Addr)
}

// removeSections drops sections and renumbers the rest wherever ELF keeps a
// section's index. It stores t.
func (f *File) removeSections(t *symbolTable, drop func(*section) bool) error {
	if len(f.sections) == 0 {
		return nil
	}
	newIndex := make([]uint32, len(f.sections)) // 0 for a dropped one
	var kept []*section
	for i, s := range f.sections {
		if !drop(s) {
			newIndex[i] = uint32(len(kept))
			kept = append(kept, s)
		}
	}
	renumber := func(index uint32) uint32 {
		if uint64(index) >= uint64(len(newIndex)) {
			return index // no section's index, whatever it means
		}
		return newIndex[index]
	}
	for _, s := range kept[1:] {
		s.Link = renumber(s.Link)
		if s.Has(elf.SHF_INFO_LINK) || s.IsRelocations() {
			s.Info = renumber(s.Info)
		}
		if s.Type == elf.SHT_GROUP {
			if err := f.renumberGroup(s, renumber); err != nil {
				return err
			}
		}
	}
	for i := range t.symbols {
		if s := &t.symbols[i]; s.Section != 0 {
			if s.Section = int(newIndex[s.Section]); s.Section == 0 {
				s.Special = elf.SHN_ABS
			}
		}
	}
	f.names, t.index = int(newIndex[f.names]), int(newIndex[t.index])
	f.sections, f.sectionIndex = slices.Clip(kept), nil
	delete(f.symbolTables, elf.SHT_DYNSYM)
	return f.storeSymbols(t)
}

func (f *File) renumberGroup(s *section, renumber func(uint32) uint32) error {
	words, err := f.contents(s)
	if err != nil {
		return err
	}
	if len(words)%4 != 0 {
		return elffile.Malformedf("section %q does not hold whole entries of 4 bytes", s.Name)
	}
	var data []byte
	for i := 0; i < len(words); i += 4 {
		word := f.enc.Order.Uint32(words[i:])
		if i > 0 { // the first word holds flags
			if word = renumber(word); word == 0 {
				continue
			}
		}
		data = f.enc.Order.AppendUint32(data, word)
	}
	s.setData(data)
	return nil
}
