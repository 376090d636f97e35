package elffile

import (
	"cmp"
	"debug/elf"
	"slices"
)

// measureCode sets the CodeSize of each function.
func (f *File) measureCode(symbols []Symbol) {
	isVendorKernel := f.amdKernelTest(symbols)
	var functions []*Symbol
	for i := range symbols {
		if s := &symbols[i]; s.Type() == elf.STT_FUNC || isVendorKernel(s) {
			s.CodeSize = s.Size
			if s.Section > 0 && s.Section < len(f.Sections) {
				functions = append(functions, s)
			}
		}
	}
	byPlace := func(a, b *Symbol) int { return cmp.Or(a.Section-b.Section, cmp.Compare(a.Value, b.Value)) }
	slices.SortFunc(functions, func(a, b *Symbol) int { return cmp.Or(byPlace(a, b), cmp.Compare(b.Size, a.Size)) })

	farthest := new(Symbol) // of the functions so far that have a size
	next := 0               // the first function that starts after the one at hand
	for _, s := range functions {
		for next < len(functions) && byPlace(functions[next], s) <= 0 {
			next++
		}
		isInside := s.Section == farthest.Section && s.Value-farthest.Value < farthest.Size
		switch {
		case s.Size != 0:
			if !isInside || s.Value+s.Size > farthest.Value+farthest.Size {
				farthest = s
			}
		case isInside: // only a label
		case next < len(functions) && functions[next].Section == s.Section:
			s.CodeSize = functions[next].Value - s.Value
		default:
			s.CodeSize = f.bytesFrom(s)
		}
	}
}

// bytesFrom returns how much of a symbol's section lies at or after it.
func (f *File) bytesFrom(s *Symbol) uint64 {
	in, offset := &f.Sections[s.Section], s.Value
	if f.Type == elf.ET_EXEC || f.Type == elf.ET_DYN {
		offset -= in.Addr
	}
	return in.Size - min(offset, in.Size)
}
