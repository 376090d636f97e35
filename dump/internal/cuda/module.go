package cuda

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/limit"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// cubin is a module whose sections have their load addresses. Those of kernels that never ran are at 0.
type cubin struct {
	crash.Module
	file func() *elffile.File // nil if it is damaged
	code func() []ranges.Range
}

func (m *cubin) holds(pc uint64) bool {
	return slices.ContainsFunc(m.code(), func(r ranges.Range) bool { return r.Contains(pc) })
}

// cubinAt returns the module that holds an address, or nil.
func (c *core) cubinAt(pc uint64) *elffile.File {
	for _, m := range c.cubins {
		if m.holds(pc) {
			return m.file()
		}
	}
	return nil
}

// codeAt is a [crash.Code].
func (c *core) codeAt(pc uint64) (*inspect.File, uint64, error) {
	for _, m := range c.cubins {
		if m.holds(pc) {
			file, err := m.File()
			return file, 0, err
		}
	}
	return nil, 0, fmt.Errorf("the dump has no code at %#x", pc)
}

// open reads a module's debug information. One that has none of its own takes that
// of the user's file with the same code, or of the debug file that it names.
func (c *core) open(m *cubin, image *io.SectionReader) (*inspect.File, error) {
	options := c.OpenOptions()
	loaded := m.file()
	if loaded == nil {
		return nil, errors.New("it is damaged")
	}
	if lines := loaded.Section(".debug_line"); lines == nil || lines.Size == 0 {
		given := c.Given(func(symbol string) bool { return loaded.Section(".text."+symbol) != nil })
		if at := slices.IndexFunc(given, func(file *inspect.File) bool { return sameCode(loaded, file) }); at >= 0 {
			options.Debug = given[at]
		} else if len(given) > 0 {
			c.Problem("The given file is not the code of %s, and is not used for it.", m.Name)
		}
	}
	return inspect.ReadWith(io.NewSectionReader(image, 0, image.Size()), options)
}

// sameCode reports whether a file has the instructions of every function that a module
// has loaded, but for those that the loader relocates. A file with only debug
// information has none to compare, and must have the module's build id instead.
func sameCode(loaded *elffile.File, file *inspect.File) bool {
	const instructionBytes = 16
	id, _ := loaded.BuildID()
	relocated := relocatedCode(loaded)
	for i, s := range loaded.Sections {
		if !s.Has(elf.SHF_EXECINSTR) || s.Addr == 0 {
			continue
		}
		theirs := file.Section(s.Name)
		if theirs == nil {
			return id != nil && bytes.Contains(file.Section(elffile.BuildIDSection), id)
		}
		ours, err := loaded.Contents(&s)
		if err != nil || len(ours) != len(theirs) {
			return false
		}
		for at := 0; at+instructionBytes <= len(ours); at += instructionBytes {
			if !relocated[[2]uint64{uint64(i), uint64(at)}] && !bytes.Equal(ours[at:][:instructionBytes], theirs[at:][:instructionBytes]) {
				return false
			}
		}
	}
	return true
}

// relocatedCode returns the section's index and the offset of each instruction that has a relocation.
func relocatedCode(loaded *elffile.File) map[[2]uint64]bool {
	places := map[[2]uint64]bool{}
	left := loaded.Size // tables may overlap
	for _, table := range loaded.Sections {
		if !table.IsRelocations() || int(table.Info) >= len(loaded.Sections) || table.Size > left {
			continue
		}
		left -= table.Size
		code := &loaded.Sections[table.Info]
		data, _ := loaded.Contents(&table)
		list, _ := loaded.Relocations(&table, data)
		for _, r := range list {
			if r.Offset >= code.Addr { // a loaded image may count from address 0 or from its section's start
				r.Offset -= code.Addr
			}
			places[[2]uint64{uint64(table.Info), r.Offset &^ 15}] = true
		}
	}
	return places
}

func (c *core) addModule(name string, image *io.SectionReader) error {
	if len(c.cubins) == maxModules {
		return fmt.Errorf("%w: the dump has more than %d modules", limit.Err, maxModules)
	}
	read := func() *elffile.File {
		file, err := elffile.Read(image, image.Size())
		if err != nil {
			return nil
		}
		return file
	}
	// A framework loads thousands of modules. Of those that no wave is in, only the ranges are kept.
	m := &cubin{file: sync.OnceValue(read), code: sync.OnceValue(func() []ranges.Range { return loadedCode(read()) })}
	m.Module = crash.Module{
		Name: name, Holds: m.holds,
		Binary: func() (*inspect.Container, error) { return inspect.ContainerAt(image, "") },
		Open:   func() (*inspect.File, error) { return c.open(m, image) },
	}
	c.cubins, c.Modules = append(c.cubins, m), append(c.Modules, &m.Module)
	return nil
}

func loadedCode(file *elffile.File) (code []ranges.Range) {
	if file == nil {
		return nil
	}
	for _, s := range file.Sections {
		if s.Has(elf.SHF_EXECINSTR) && s.Addr != 0 {
			code = append(code, ranges.Range{Low: s.Addr, High: s.Addr + s.Size})
		}
	}
	return code
}
