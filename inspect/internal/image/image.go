// Package image reads a GPU binary as a debugger sees it: with its kernels at
// distinct addresses and its debug sections expanded and relocated.
package image

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/target"
)

// Image is a binary in memory.
type Image struct {
	elffile.Header
	File     *elffile.File // the headers as the file has them
	Raw      []byte
	Size     int64 // of the file and what its debug sections expand to
	Target   target.Target
	Segments []elf.ProgHeader
	Sections []*Section
	Code     []*Section // those with code, by Base
	// Moved is set if code sections overlap in the file, each other or discarded
	// code, and so have a Base that is not their address.
	Moved bool

	SymbolTable *Section // nil for none
	Symbols     []Symbol // by index, the null one included
	Functions   []Symbol // those that cover code, from PC to End

	// Faults lists relocations that could not be applied.
	Faults []*defect.Error

	debug map[string]*Section
}

// Section is one section.
type Section struct {
	elffile.Section // with the size and the alignment that it has once expanded
	Index           int
	Base            uint64 // where it is taken to be loaded
	// Data is nil for a section that takes no room in the file. That of a debug
	// section is expanded and relocated.
	Data        []byte
	Relocations []Relocation // by offset; of a debug section only
}

// Bytes returns the section's data, or nil if there is no section.
func (s *Section) Bytes() []byte {
	if s == nil {
		return nil
	}
	return s.Data
}

// DebugName returns the name of a DWARF section as it is when not compressed,
// and "" for any other section.
func (s *Section) DebugName() string {
	if name := s.PlainName(); strings.HasPrefix(name, elffile.DebugPrefix) {
		return name
	}
	return ""
}

// Debug returns the DWARF section with a name, or nil. Of several it returns
// the one that is in no group.
func (img *Image) Debug(name string) *Section { return img.debug[name] }

// EHFrame returns the section with the call frames that are loaded with the code, or nil.
func (img *Image) EHFrame() *Section {
	for _, s := range img.Sections {
		if s.Name == ".eh_frame" {
			return s
		}
	}
	return nil
}

// CodeAt returns the code section that holds pc, or nil.
func (img *Image) CodeAt(pc uint64) *Section {
	i := sort.Search(len(img.Code), func(i int) bool { return img.Code[i].Base > pc }) - 1
	if i < 0 || pc-img.Code[i].Base >= img.Code[i].Size {
		return nil
	}
	return img.Code[i]
}

// Read loads a binary. It keeps raw and does not change it.
func Read(raw []byte) (*Image, error) {
	file, t, err := decode(raw)
	if err != nil {
		return nil, asFault(err)
	}
	if file.Order != binary.LittleEndian {
		return nil, defect.Whole(defect.ELF, "the file is big-endian, and every target is little-endian")
	}
	img := &Image{Header: file.Header, File: file, Raw: raw, Size: int64(len(raw)), Target: t, Segments: file.Segments, debug: map[string]*Section{}}
	for i := range file.Sections {
		if err := img.addSection(i, &file.Sections[i]); err != nil {
			return nil, err
		}
	}
	if err := img.placeCode(); err != nil {
		return nil, err
	}
	symbols, err := img.readSymbols()
	if err != nil {
		return nil, err
	}
	return img, img.relocate(symbols)
}

func (img *Image) addSection(index int, from *elffile.Section) (err error) {
	s := &Section{Section: *from, Index: index, Base: from.Addr}
	img.Sections = append(img.Sections, s)
	s.Data, err = img.File.Contents(from)
	if s.Data == nil {
		return asFault(err)
	}
	name := s.DebugName()
	if name == "" || s.Has(elf.SHF_GROUP) {
		return nil
	}
	// gcc gives each type unit of a .dwo file a section, and the compilation unit the last.
	if img.debug[name] != nil && !strings.HasSuffix(name, ".dwo") {
		return defect.Whole(defect.ELF, "there are two sections named %q", name)
	}
	img.debug[name] = s
	return img.expand(s, from)
}

// awaitsLoader reports whether the file is linked, and its rows get their
// addresses only when it is loaded. nvlink leaves out the relocations for code
// that it discards, whose rows then stay at 0.
func (img *Image) awaitsLoader() bool {
	return img.Linked() && arch.Ref(img.Target).Spec().Container.LoaderRelocates &&
		(img.File.Section(".rela.debug_line") != nil || img.File.Section(".rel.debug_line") != nil)
}

// placeEmptyCode moves empty sections off address 0, where the range of a
// function with no code would read as the end of its list.
func (img *Image) placeEmptyCode(at uint64) {
	for _, s := range img.Sections {
		if s.IsCode() && s.Size == 0 {
			s.Base = at
		}
	}
}

// placeCode moves code sections apart if any overlap, and off address 0 if
// discarded code may be there. They are spread as widely as 32-bit addresses
// allow, so that an offset past the end of one kernel does not pass for a place
// in the next.
func (img *Image) placeCode() error {
	var top, total uint64
	for _, s := range img.Sections {
		if !s.IsCode() || s.Size == 0 || s.Type == elf.SHT_NULL {
			continue
		}
		if s.Size > math.MaxUint32 || s.Addr+s.Size < s.Addr {
			return defect.Whole(defect.ELF, "code section %q is over 4 GiB or wraps around the address space", s.Name)
		}
		img.Code, top, total = append(img.Code, s), max(top, s.Addr+s.Size), total+s.Size
	}
	slices.SortStableFunc(img.Code, func(a, b *Section) int { return cmp.Compare(a.Addr, b.Addr) })
	for i := 1; i < len(img.Code); i++ {
		img.Moved = img.Moved || img.Code[i].Addr < img.Code[i-1].Addr+img.Code[i-1].Size
	}
	first := 1 // of the sections to move
	if len(img.Code) > 0 && img.Code[0].Addr == 0 && img.awaitsLoader() {
		img.Moved, first = true, 0
	}
	if !img.Linked() && len(img.Code) > 0 {
		img.placeEmptyCode(top)
	}
	if !img.Moved {
		return nil
	}
	gap := uint64(1 << 20)
	if top < math.MaxInt32 && top+total < math.MaxInt32 {
		gap = max(1, (math.MaxInt32-top-total)/uint64(len(img.Code)))
	}
	for _, s := range img.Code[first:] {
		s.Base = top + gap
		if s.Base+s.Size < top {
			return defect.Whole(defect.ELF, "code sections overlap at the top of the address space")
		}
		top = s.Base + s.Size
	}
	return nil
}
