package debugfile

import (
	"debug/elf"
	"slices"

	"github.com/dwarfgen/dwarfgen/inspect/internal/image"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
)

// This file serves the modules of crash dumps, which a driver has loaded and may have damaged.

// isLoaded reports whether a loader has given the code of img addresses that its debug file does not have.
func isLoaded(img, debug *image.Image) bool {
	hasAddress := func(s *image.Section) bool { return s.Addr != 0 }
	return arch.Ref(img.Target).Spec().Container.LoaderRelocates &&
		slices.ContainsFunc(img.Code, hasAddress) && !slices.ContainsFunc(debug.Code, hasAddress)
}

// Describe returns an image with the code of img and the DWARF of debug, which the caller knows to be of that code.
func Describe(img, debug *image.Image) (*image.Image, error) {
	if !isLoaded(img, debug) {
		return combine(img, debug), nil
	}
	moved, err := Read(loadedAs(img, debug))
	if err != nil {
		return nil, err
	}
	code := map[string][]byte{}
	for _, s := range img.Code {
		code[s.Name] = s.Data
	}
	for _, s := range moved.Code {
		s.Data = code[s.Name]
	}
	moved.Target = img.Target
	return moved, nil
}

// loadedAs returns a copy of the debug file whose sections and symbols lie where
// those of img do. It is relocatable, so that reading it gives its DWARF those addresses.
func loadedAs(img, debug *image.Image) []byte {
	type symbolKey struct{ name, section string }
	addresses, offsets := map[string]uint64{}, map[symbolKey]uint64{}
	for _, s := range img.Sections {
		addresses[s.Name] = s.Addr
	}
	// The driver moves variables one by one, and not with their section.
	for _, s := range img.Symbols {
		if s.Home != nil && s.Type() == elf.STT_OBJECT {
			offsets[symbolKey{s.Name, s.Home.Name}] = s.Value - s.Home.Addr
		}
	}
	file, raw := debug.File, slices.Clone(debug.Raw)
	header, sections := file.Header, slices.Clone(file.Sections)
	header.Type = elf.ET_REL
	for i := range sections {
		sections[i].Addr = addresses[sections[i].Name]
	}
	copy(raw, file.EncodeHeader(header))
	copy(raw[file.SectionsAt:], file.EncodeSections(sections))
	if debug.SymbolTable == nil {
		return raw
	}
	symbols := make([]elffile.Symbol, len(debug.Symbols))
	for i, s := range debug.Symbols {
		symbols[i] = *s.Symbol
		if s.Home == nil {
			continue
		}
		if offset, moved := offsets[symbolKey{s.Name, s.Home.Name}]; moved {
			symbols[i].Value = offset
		}
	}
	table, _, _ := file.EncodeSymbols(symbols)
	copy(raw[debug.SymbolTable.Offset:], table)
	return raw
}

// Loss is a part of a binary's debug information that it can do without.
type Loss struct {
	What  string // such as "call frame rules"
	takes func(debugSection string) bool
}

func describesLines(name string) bool {
	return name == ".debug_line" || name == ".debug_line_str" || name == ".debug_str"
}

// Losses are in the order in which to try them, the least first.
var Losses = []Loss{
	{"damaged sections", func(string) bool { return false }},
	{"call frame rules", func(name string) bool { return name == ".debug_frame" }},
	{"variables and inlined calls", func(name string) bool { return name != ".debug_frame" && !describesLines(name) }},
	{"variables, inlined calls and call frame rules", func(name string) bool { return !describesLines(name) }},
	{"lines and variables", func(name string) bool { return name != ".debug_frame" }},
	{"debug sections", func(string) bool { return true }},
}

// Without returns a copy of a binary that lacks the part, and any section that
// reaches past its end. It returns nil if that would change nothing.
func (l Loss) Without(raw []byte) []byte {
	file, err := elffile.Parse(raw)
	if err != nil || file.Bare {
		return nil
	}
	sections, changed := slices.Clone(file.Sections), false
	for i, s := range sections {
		name := (&image.Section{Section: s}).DebugName()
		if name != "" && l.takes(name) || i > 0 && !elffile.Within(s.Offset, s.FileSize(), file.Size) {
			sections[i], changed = elffile.Section{}, true
		}
	}
	if !changed {
		return nil
	}
	raw = slices.Clone(raw)
	copy(raw[file.SectionsAt:], file.EncodeSections(sections))
	return raw
}
