package elfpack

import (
	"cmp"
	"debug/elf"
	"fmt"
	"maps"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/elffile"
)

// A span is the addresses that one section takes.
type span struct {
	section     int
	start, size uint64
	what        string // names it in a message
}

// loadOrder returns the loaded sections: code, then data, then zeroed data.
func (f *File) loadOrder() []int {
	var order []int
	for i, s := range f.sections {
		if f.isLoaded(s) {
			order = append(order, i)
		}
	}
	rank := func(s *section) (rank int) {
		switch {
		case s.IsNoBits():
			rank = 4
		case !s.Has(elf.SHF_EXECINSTR):
			rank = 2
		}
		if s.Size == 0 {
			rank++ // at the end of its neighbour's segment, not in a gap
		}
		return rank
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(rank(f.sections[a]), rank(f.sections[b])) })
	return order
}

// planAddresses returns the address of each section, by index. Those with no
// address of their own follow each other from the base, around the others.
func (f *File) planAddresses(o Options) ([]uint64, error) {
	chosen, err := f.chosenSpans(o.KernelBases)
	if err != nil {
		return nil, err
	}
	taken, err := f.sortSpans(chosen)
	if err != nil {
		return nil, err
	}
	addresses := make([]uint64, len(f.sections))
	next, first := o.Base, true
	for _, i := range f.loadOrder() {
		if sp, ok := chosen[i]; ok {
			addresses[i] = sp.start
			continue
		}
		s := f.sections[i]
		align := s.Addralign
		if s.Has(elf.SHF_EXECINSTR) && align == 0 {
			align = f.container().CodeAlign
		}
		start := elffile.AlignUp(next, align)
		if first {
			start, first = next, false // the base is never rounded silently
		}
		for ; len(taken) > 0 && start >= next && (taken[0].start <= start || taken[0].start-start < s.Size); taken = taken[1:] {
			if end := taken[0].start + taken[0].size; end > start {
				next, start = end, elffile.AlignUp(end, align)
			}
		}
		sp := span{i, start, s.Size, fmt.Sprintf("section %q", s.Name)}
		if start < next {
			return nil, fmt.Errorf("%s does not fit below the highest address", sp.what)
		}
		if err := f.checkSpan(sp); err != nil {
			return nil, err
		}
		addresses[i], next = start, start+s.Size
	}
	return addresses, nil
}

// chosenSpans returns, by section, the addresses that the caller chose.
func (f *File) chosenSpans(bases map[string]uint64) (map[int]span, error) {
	t, err := f.symbols()
	if err != nil {
		return nil, err
	}
	chosen := map[int]span{}
	for _, name := range slices.Sorted(maps.Keys(bases)) {
		p, err := f.locate(t, name)
		if err != nil {
			return nil, err
		}
		s := f.sections[p.Section]
		sp := span{p.Section, bases[name] - p.Offset, s.Size, fmt.Sprintf("kernel %q", name)}
		switch other, shared := chosen[p.Section]; {
		case !f.isLoaded(s):
			return nil, fmt.Errorf("%s is in section %q, which is not loaded", sp.what, s.Name)
		case bases[name] < p.Offset:
			return nil, fmt.Errorf("%s cannot lie at %#x: it is %#x bytes into section %q", sp.what, bases[name], p.Offset, s.Name)
		case shared && other.start != sp.start:
			return nil, fmt.Errorf("%s and %s share section %q and cannot be moved apart", other.what, sp.what, s.Name)
		}
		chosen[p.Section] = sp
	}
	for _, sym := range t.symbols {
		if _, done := chosen[sym.Section]; !done && !sym.IsLocal() && f.sections[sym.Section].placed {
			s := f.sections[sym.Section]
			chosen[sym.Section] = span{sym.Section, s.wanted, s.Size, fmt.Sprintf("kernel %q", sym.Name)}
		}
	}
	return chosen, nil
}

// sortSpans checks the chosen spans and returns them by address.
func (f *File) sortSpans(chosen map[int]span) ([]span, error) {
	spans := slices.SortedFunc(maps.Values(chosen), func(a, b span) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.section, b.section))
	})
	for i, sp := range spans {
		if err := f.checkSpan(sp); err != nil {
			return nil, err
		}
		if i == 0 {
			continue
		}
		if before := spans[i-1]; sp.start < before.start+before.size {
			return nil, fmt.Errorf("%s at %#x overlaps %s, which takes [%#x, %#x)", sp.what, sp.start, before.what, before.start, before.start+before.size)
		}
	}
	return spans, nil
}

func (f *File) checkSpan(sp span) error {
	if !elffile.Within(sp.start, sp.size, f.enc.MaxWord()) {
		return fmt.Errorf("%s (%#x bytes at %#x) runs past %#x, the highest address of %v", sp.what, sp.size, sp.start, f.enc.MaxWord(), f.enc.Class)
	}
	// Code from New is only described: it lies wherever the caller has put it.
	if align := f.sections[sp.section].Addralign; f.source != nil && sp.start != elffile.AlignUp(sp.start, align) {
		return fmt.Errorf("%s cannot lie at %#x: its section must be aligned to %d bytes", sp.what, sp.start, align)
	}
	return nil
}

// checkAddresses accepts bases for a linked file only if it already lies there.
func (f *File) checkAddresses(o Options) error {
	addresses, err := f.planAddresses(o)
	if err != nil {
		return err
	}
	for _, i := range f.loadOrder() {
		if s := f.sections[i]; s.Addr != addresses[i] {
			return fmt.Errorf("cannot move section %q from %#x to %#x: the file is linked; start from the relocatable file", s.Name, s.Addr, addresses[i])
		}
	}
	return nil
}
