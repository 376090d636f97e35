package elfpack

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/target"
)

// ErrBare is wrapped by the error for the target of a file whose header names
// no machine, as tinygrad writes. See [File.Declare].
var ErrBare = fmt.Errorf("%w target: the file's header names no machine", target.ErrUnknown)

func (f *File) isBare() bool {
	return f.source != nil && f.source.Bare && f.header.Machine == elf.EM_NONE
}

// Declare says what a file with a bare header does not: its target, and where
// its kernels lie. The file becomes an executable with a symbol for each, and
// all its sections stay where they are.
//
// Each kernel needs an address, and a size or code of that size. A file's only
// kernel may lack both, and is then the whole of its only code section.
func (f *File) Declare(t target.Target, kernels []Kernel) error {
	return f.change(func() error { return f.declare(t, kernels) })
}

func (f *File) declare(t target.Target, kernels []Kernel) error {
	switch {
	case !f.isBare():
		return errors.New("the file's header names its machine already")
	case t == target.Target{}:
		return errors.New("no target was chosen")
	}
	if err := f.checkSectionTable("symbols"); err != nil {
		return err
	}
	f.header = newHeader(f.enc, t)
	f.header.Type = elf.ET_EXEC
	if f.source.IndexOfType(elf.SHT_SYMTAB) != 0 {
		return nil
	}
	var symbols []symbol
	for _, k := range kernels {
		if err := checkName("kernel", k.Name); err != nil {
			return err
		}
		s, err := f.declaredSymbol(k, len(kernels) == 1)
		if err != nil {
			return fmt.Errorf("kernel %q: %w", k.Name, err)
		}
		symbols = append(symbols, s)
	}
	return f.addSymbolTable(nil, symbols)
}

func (f *File) declaredSymbol(k Kernel, isAlone bool) (symbol, error) {
	const why = "the file has no symbols, so the kernel needs"
	holds := func(s *section) bool { return s.isCode() && (!k.HasAddress || k.Address-s.Addr < s.Size) }
	index := slices.IndexFunc(f.sections, holds)
	switch {
	case index < 0:
		return symbol{}, fmt.Errorf("no code section holds address %#x", k.Address)
	case !k.HasAddress && (!isAlone || slices.ContainsFunc(f.sections[index+1:], holds)):
		return symbol{}, errors.New(why + " an address")
	}
	in, size := f.sections[index], cmp.Or(k.Size, uint64(len(k.Code)))
	if !k.HasAddress {
		k.Address = in.Addr
	}
	switch offset := k.Address - in.Addr; {
	case size == 0 && isAlone:
		size = in.Size - offset
	case size == 0:
		return symbol{}, errors.New(why + " a size")
	case !elffile.Within(offset, size, in.Size):
		return symbol{}, fmt.Errorf("%#x bytes at %#x run past the end of section %q", size, k.Address, in.Name)
	}
	return newSymbol(k.Name, elf.STB_GLOBAL, elf.STT_FUNC, index, k.Address, size), nil
}

// declareFrom takes the target and the kernels from debug files.
func (f *File) declareFrom(files []*File) error {
	var kernels []Kernel
	for _, debug := range files {
		t, err := debug.symbols()
		if err != nil {
			return err
		}
		for _, s := range t.symbols {
			if isFunction(&s) && !s.IsLocal() {
				// A debug file that was given no address lies at 0.
				isPlaced := !debug.isMovable() && debug.sections[s.Section].Addr != 0
				kernels = append(kernels, Kernel{Name: s.Name, Size: s.CodeSize, Address: s.Value, HasAddress: isPlaced})
			}
		}
	}
	t, err := files[0].Target()
	if err != nil {
		return err
	}
	return f.declare(t, kernels)
}
