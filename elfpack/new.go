package elfpack

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/target"
)

// Kernel is machine code for [New].
type Kernel struct {
	Name string
	Code []byte
	Size uint64 // of its symbol; 0 means len(Code)
	// Address is where the kernel lies once the file is packed as ET_EXEC, if
	// HasAddress is set.
	Address    uint64
	HasAddress bool
	Functions  []Function
}

// Function is a subroutine inside a kernel's code. It gets a local symbol.
type Function struct {
	Name         string
	Offset, Size uint64 // in bytes; Offset counts from the kernel's start
}

// New models a little-endian ET_REL file that holds a copy of the kernels'
// code and a global symbol for each.
//
// Where the target has a section per kernel, each lies in ".text.<kernel>".
// Otherwise they follow each other, aligned, in one ".text", unless any has an
// address: then each gets a ".text" of its own.
func New(t target.Target, class elf.Class, kernels []Kernel) (*File, error) {
	spec := arch.Ref(t).Spec()
	switch {
	case spec == nil:
		return nil, errors.New("no target was chosen")
	case class != elf.ELFCLASS32 && class != elf.ELFCLASS64:
		return nil, fmt.Errorf("unknown ELF class %d", class)
	}
	if err := checkKernels(kernels); err != nil {
		return nil, err
	}
	enc := elffile.Encoding{Class: class, Order: binary.LittleEndian}
	f := &File{enc: enc, header: newHeader(enc, t), sections: []*section{{}}}
	locals, globals := f.addCode(kernels)
	if markers := spec.Container.Markers; markers != nil {
		for _, m := range markers(arch.Ref(t).Processor()) {
			f.addSection(m.Name, elffile.Section{Type: m.Type, Addralign: 4}, m.Data)
		}
	}
	f.addNameTable()
	if err := f.addSymbolTable(locals, globals); err != nil {
		return nil, err
	}
	return f, nil
}

func newHeader(enc elffile.Encoding, t target.Target) elffile.Header {
	h, spec := enc.NewHeader(), arch.Ref(t).Spec()
	h.Machine, h.Flags = spec.Machine, arch.Ref(t).Flags()
	h.Ident[elf.EI_OSABI] = byte(spec.Container.OSABI)
	h.Ident[elf.EI_ABIVERSION] = spec.Container.ABIVersion
	return h
}

func (f *File) addSymbolTable(locals, globals []symbol) error {
	index := f.addSection(".symtab", elffile.Section{
		Type: elf.SHT_SYMTAB, Link: uint32(f.names), Info: uint32(1 + len(locals)),
		Addralign: f.enc.WordSize(), Entsize: f.enc.SymbolSize(),
	}, nil)
	table := &symbolTable{index: index, symbols: slices.Concat([]symbol{{}}, locals, globals)}
	f.symbolTables = map[elf.SectionType]*symbolTable{elf.SHT_SYMTAB: table}
	return f.storeSymbols(table)
}

func (f *File) addNameTable() {
	for _, s := range f.sections {
		s.NameOffset = 0 // it meant nothing without a table
	}
	f.names = f.addSection(".strtab", elffile.Section{Type: elf.SHT_STRTAB, Addralign: 1}, nil)
}

func checkName(what, name string) error {
	if name == "" || strings.Contains(name, "\x00") {
		return fmt.Errorf("%s name %q is empty or holds NUL", what, name)
	}
	return nil
}

func checkKernels(kernels []Kernel) error {
	seen := make(map[string]bool, len(kernels))
	for _, k := range kernels {
		if err := checkName("kernel", k.Name); err != nil {
			return err
		}
		if seen[k.Name] {
			return fmt.Errorf("kernel %q is given twice", k.Name)
		}
		seen[k.Name] = true
		size := uint64(len(k.Code))
		if k.Size > size {
			return fmt.Errorf("kernel %q: its size %#x is past the %#x bytes of code", k.Name, k.Size, size)
		}
		for _, fn := range k.Functions {
			if err := checkName("function", fn.Name); err != nil {
				return fmt.Errorf("kernel %q: %w", k.Name, err)
			}
			if !elffile.Within(fn.Offset, fn.Size, size) {
				return fmt.Errorf("kernel %q: function %q at offset %#x runs past the %#x bytes of code", k.Name, fn.Name, fn.Offset, size)
			}
		}
	}
	return nil
}

// addCode adds the code sections and returns the symbols that lie in them.
func (f *File) addCode(kernels []Kernel) (locals, globals []symbol) {
	c := f.container()
	apart := c.SectionPerKernel || slices.ContainsFunc(kernels, func(k Kernel) bool { return k.HasAddress })
	// Growing one section kernel by kernel would copy the code five times over.
	var shared []byte
	if !apart {
		var room uint64
		for _, k := range kernels {
			room = elffile.AlignUp(room, c.CodeAlign) + uint64(len(k.Code))
		}
		shared = make([]byte, 0, room)
	}
	var index int
	for _, k := range kernels {
		if apart || index == 0 {
			name := textName
			if c.SectionPerKernel {
				name = kernelPrefix + k.Name
			}
			index = f.addSection(name, elffile.Section{
				Type: elf.SHT_PROGBITS, Flags: uint64(elf.SHF_ALLOC | elf.SHF_EXECINSTR), Addralign: c.CodeAlign,
			}, shared)
		}
		s := f.sections[index]
		start := elffile.AlignUp(s.Size, c.CodeAlign)
		s.setData(append(append(s.data, make([]byte, start-s.Size)...), k.Code...))
		s.placed, s.wanted = k.HasAddress, k.Address

		size := k.Size
		if size == 0 {
			size = uint64(len(k.Code))
		}
		globals = append(globals, newSymbol(k.Name, elf.STB_GLOBAL, elf.STT_FUNC, index, start, size))
		for _, fn := range k.Functions {
			locals = append(locals, newSymbol(fn.Name, elf.STB_LOCAL, elf.STT_FUNC, index, start+fn.Offset, fn.Size))
		}
	}
	return locals, globals
}
