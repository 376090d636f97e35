package inspect

import (
	"debug/dwarf"
	"debug/elf"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/container"
	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/target"
)

// maxAbbreviationBytes bounds what a compressed .debug_abbrev may expand to.
const maxAbbreviationBytes = 256 << 20

// Contents is what an image holds, as its tables tell without its DWARF being loaded.
type Contents struct {
	Kernels   []string // what the host can launch, by symbol
	Functions []string // the symbols of all code, kernels included
	HasCode   bool
	HasLines  bool
	// HasVariables is set if the DWARF describes variables or parameters.
	HasVariables bool
}

// Contents reads the image's sections and symbols. Only ELF files have those.
func (img Image) Contents() (Contents, error) {
	var c Contents
	if img.kernel != "" {
		c = Contents{Kernels: []string{img.kernel}, Functions: []string{img.kernel}, HasCode: true}
	}
	if img.Format != string(container.ELF) {
		return c, img.Err
	}
	defer container.Hold(img.data)()
	if err := c.read(img); err != nil {
		return Contents{}, readFault(err)
	}
	return c, nil
}

func (c *Contents) read(img Image) error {
	file, err := elffile.Read(img.data, img.Size)
	if err != nil {
		return err
	}
	if file.Truncated != nil {
		return file.Truncated
	}
	for i := range file.Sections {
		s := &file.Sections[i]
		if s.Size == 0 {
			continue
		}
		switch name := s.PlainName(); {
		case s.IsCode():
			c.HasCode = true
		case name == ".debug_line":
			c.HasLines = true
		case name == ".debug_abbrev", name == ".debug_abbrev.dwo":
			if c.HasVariables, err = describesVariables(file, s); err != nil {
				return err
			}
		}
	}
	return c.readNames(file)
}

func (c *Contents) readNames(file *elffile.File) error {
	table := file.IndexOfType(elf.SHT_SYMTAB)
	if table == 0 {
		table = file.IndexOfType(elf.SHT_DYNSYM)
	}
	symbols, err := file.Symbols(table)
	if err != nil {
		return err
	}
	var kernelName func(arch.Symbol) string
	for _, t := range target.All() {
		if t.Machine() == file.Machine {
			kernelName = arch.Ref(t).Spec().Container.KernelName
		}
	}
	for _, s := range symbols {
		if s.IsUndefined() || s.Section >= len(file.Sections) {
			continue
		}
		if s.Type() == elf.STT_FUNC || s.CodeSize > 0 {
			c.Functions = append(c.Functions, s.Name)
		}
		if kernelName == nil {
			continue
		}
		if name := kernelName(arch.Symbol{Name: s.Name, Section: file.Sections[s.Section].Name, Type: s.Type(), Other: s.Other}); name != "" {
			c.Kernels, c.Functions = append(c.Kernels, name), append(c.Functions, name)
		}
	}
	c.Kernels, c.Functions = sortedSet(c.Kernels), sortedSet(c.Functions)
	return nil
}

func sortedSet(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}

// describesVariables goes by the abbreviations, which are small beside the entries.
func describesVariables(file *elffile.File, s *elffile.Section) (bool, error) {
	data, err := file.Contents(s)
	if err != nil {
		return false, err
	}
	switch packed, err := file.Compressed(s, data); {
	case err != nil:
		return false, err
	case packed == nil:
	case packed.Size > maxAbbreviationBytes:
		return false, defect.At(defect.Limit, s.Name, 0, "the section expands past the limit of %d MiB", maxAbbreviationBytes>>20)
	default:
		if data, err = packed.Expand(); err != nil {
			return false, err
		}
	}
	return dwarfread.DeclaresTag(data, dwarf.TagVariable, dwarf.TagFormalParameter), nil
}
