package elffile

import (
	"cmp"
	"debug/elf"
	"slices"
)

// measureCode sets the CodeSize of each function.
func (f *File) measureCode(symbols []Symbol) {
	isVendorKernel := f.amdKernelTest(symbols)
	var sizeless []*Symbol
	for i := range symbols {
		s := &symbols[i]
		if s.Type() != elf.STT_FUNC && !isVendorKernel(s) {
			continue
		}
		s.CodeSize = s.Size
		if s.Size == 0 && s.Section > 0 && s.Section < len(f.Sections) {
			s.CodeSize = f.bytesFrom(s)
			sizeless = append(sizeless, s)
		}
	}
	// Only the few with no size are sorted, and those at one place become one.
	slices.SortFunc(sizeless, byPlace)
	starts := slices.CompactFunc(slices.Clone(sizeless), func(a, b *Symbol) bool { return byPlace(a, b) == 0 })
	coveredTo := make([]uint64, len(starts)) // the farthest end of a function that starts by each
	for n := 0; n < len(symbols) && len(starts) > 0; n++ {
		s := &symbols[n]
		if s.Type() != elf.STT_FUNC && !isVendorKernel(s) {
			continue
		}
		i, _ := slices.BinarySearchFunc(starts, s, byPlace)
		if i > 0 && starts[i-1].Section == s.Section {
			starts[i-1].CodeSize = min(starts[i-1].CodeSize, s.Value-starts[i-1].Value)
		}
		if i < len(starts) && starts[i].Section == s.Section {
			coveredTo[i] = max(coveredTo[i], s.Value+s.Size)
		}
	}
	for i, s := range starts {
		if i > 0 && starts[i-1].Section == s.Section {
			coveredTo[i] = max(coveredTo[i], coveredTo[i-1])
		}
		if s.Value < coveredTo[i] { // only a label within a function
			s.CodeSize = 0
		}
	}
	for _, s := range sizeless {
		i, _ := slices.BinarySearchFunc(starts, s, byPlace)
		s.CodeSize = starts[i].CodeSize
	}
}

func byPlace(a, b *Symbol) int {
	if a.Section != b.Section {
		return a.Section - b.Section
	}
	return cmp.Compare(a.Value, b.Value)
}

// bytesFrom returns how much of a symbol's section lies at or after it.
func (f *File) bytesFrom(s *Symbol) uint64 {
	in, offset := &f.Sections[s.Section], s.Value
	if f.Type == elf.ET_EXEC || f.Type == elf.ET_DYN {
		offset -= in.Addr
	}
	return in.Size - min(offset, in.Size)
}
