package check

import (
	"debug/dwarf"
	"fmt"
	"slices"

	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

func (c *checker) checkScopes() {
	hasFunctions := map[*model.Unit]bool{}
	for _, s := range c.program.Scopes {
		hasFunctions[s.Unit] = true
		c.checkScope(s)
		c.checkApart(s.Children)
	}
	c.checkApart(c.program.Functions)

	var all []ranges.Piece[*model.Unit]
	for _, u := range c.program.Units {
		place := inInfo(u.Offset)
		for _, r := range u.Ranges {
			c.checkRange(place, subject{kind: "unit"}, r, false)
			all = append(all, ranges.Piece[*model.Unit]{Range: r, Value: u})
		}
		if hasFunctions[u] && u.Ranges == nil && !c.program.Spec().Consumers.UnboundedUnits {
			c.report(noUnitBounds, place, "the unit has functions, and neither DW_AT_high_pc nor DW_AT_ranges")
		}
		if hasFunctions[u] && !u.Entries[0].Has(dwarf.AttrStmtList) {
			c.report(noUnitLines, place, "the unit has functions and no DW_AT_stmt_list")
		}
	}
	overlaps(all, func(a, b ranges.Piece[*model.Unit]) {
		if a.Value != b.Value && a.Range != b.Range { // a linker gives copies one range
			c.report(overlappingScope, inInfo(b.Value.Offset), "the unit shares %s with the unit at %#x", c.pc(b.Low), a.Value.Offset)
		}
	})
}

func (c *checker) checkScope(s *model.Scope) {
	place, name := inInfo(s.Entry), scopeSubject(s)
	parent, parentName := s.Unit.Code, subject{kind: "unit"}
	if s.Parent != nil {
		parent, parentName = s.Parent.Code, scopeSubject(s.Parent)
	}
	sound := true
	for _, r := range s.Ranges {
		if !c.checkRange(place, name, r, true) {
			sound = false
		} else if (s.Parent != nil || s.Unit.Ranges != nil) && !parent.Covers(r) {
			c.report(outsideParent, place, "%s covers %s, which is not all inside %s", name, c.span(r), parentName)
		}
	}
	switch {
	case !sound || len(s.Code) > 0:
	case s.Kind == model.Function && c.isEmptyInTruth(s):
	case s.Kind == model.Function && len(s.Ranges) > 0:
		c.report(emptyFunction, place, "%s has the empty range %s", name, c.span(s.Ranges[0]))
	case s.Kind == model.Function:
		c.report(emptyFunction, place, "%s has no range of code", name)
	default:
		c.report(emptyScope, place, "%s covers no code", name)
	}
	if s.Kind == model.InlinedCall {
		c.checkCall(s)
	} else if s.Kind == model.Function && s.Name == "" && s.LinkageName == "" {
		c.report(functionName, place, "the function has no name")
	}
}

func (c *checker) checkCall(s *model.Scope) {
	_, index := c.program.FindEntry(s.Entry)
	for _, needed := range []dwarf.Attr{dwarf.AttrAbstractOrigin, dwarf.AttrCallFile, dwarf.AttrCallLine} {
		if !s.Unit.Entries[index].Has(needed) {
			c.report(incompleteCall, inInfo(s.Entry), "%s has no %s", scopeSubject(s), attrName(needed))
		}
	}
}

// checkRange reports a range that is reversed or leaves its code: its section,
// or the kernel that it starts in.
func (c *checker) checkRange(place fmt.Stringer, name subject, r ranges.Range, inKernel bool) (sound bool) {
	if r.High < r.Low {
		c.report(reversedRange, place, "%s has the range %s, which ends before it starts", name, c.span(r))
		return false
	}
	if end, inside := c.codeEnd(r, inKernel); !inside {
		c.report(outsideCode, place, "%s covers %s, %s", name, c.span(r), end)
		return false
	}
	return true
}

// pastCode says what a range runs past.
type pastCode struct {
	end   code
	known bool
}

func (p pastCode) String() string {
	if !p.known {
		return "where the file has no code"
	}
	return fmt.Sprintf("but that code is only %s", p.end)
}

// codeEnd reports whether r lies in code. A file with only debug sections
// gives nothing to go by.
func (c *checker) codeEnd(r ranges.Range, inKernel bool) (pastCode, bool) {
	if len(c.img.Code) == 0 || r.Empty() {
		return pastCode{}, true
	}
	s := c.img.CodeAt(r.Low)
	if s == nil {
		return pastCode{}, false
	}
	bounds := ranges.Range{Low: s.Base, High: s.Base + s.Size}
	if k := c.program.KernelAt(r.Low); k != nil && (inKernel || c.program.Spec().Container.SectionPerKernel && k.Section.Name != ".text") {
		bounds = k.Range
	}
	return pastCode{c.span(bounds), true}, r.High <= bounds.High
}

// checkApart reports scopes that share code with a sibling or themselves.
func (c *checker) checkApart(siblings []*model.Scope) {
	var pieces []ranges.Piece[*model.Scope]
	for _, s := range siblings {
		for _, r := range s.Ranges {
			pieces = append(pieces, ranges.Piece[*model.Scope]{Range: r, Value: s})
		}
	}
	overlaps(pieces, func(a, b ranges.Piece[*model.Scope]) {
		shared := c.span(ranges.Range{Low: b.Low, High: min(a.High, b.High)})
		rule := overlappingScope
		if a.Value.Kind == model.Block || b.Value.Kind == model.Block { // frames stay right; gcc writes these
			rule = overlappingBlock
		}
		if a.Value == b.Value {
			c.report(rule, inInfo(b.Value.Entry), "%s lists %s twice", scopeSubject(b.Value), shared)
		} else if !c.areCopies(a, b) {
			c.report(rule, inInfo(b.Value.Entry), "%s shares %s with %s", scopeSubject(b.Value), shared, scopeSubject(a.Value))
		}
	})
}

// kernels lists the code that should be described. A host's that no unit
// claims is the linker's, the C runtime's or a stub, and is left out.
func (c *checker) kernels() []*model.Kernel {
	if c.program.Spec().Dialect.Frames.KernelsAreOutermost {
		return c.program.Kernels
	}
	var claimed []ranges.Range
	for _, u := range c.program.Units {
		claimed = append(claimed, u.Code...)
	}
	set := ranges.Union(claimed)
	return slices.DeleteFunc(slices.Clone(c.program.Kernels), func(k *model.Kernel) bool { return len(set.Overlapping(k.Range)) == 0 })
}

// checkKernels compares the kernels with what the DWARF says of them.
func (c *checker) checkKernels() {
	type start struct {
		pc   uint64
		name string
	}
	hasSymbol, names := map[uint64]bool{}, map[start]bool{}
	for _, s := range c.img.Functions {
		hasSymbol[s.PC], names[start{s.PC, s.Name}] = true, true
	}
	for _, k := range c.kernels() {
		place, name := c.pc(k.Low), subject{"kernel", k.Name}
		if !hasSymbol[k.Low] {
			c.report(noKernelSymbol, place, "%s has no STT_FUNC symbol with a size", name)
		}
		s := c.program.ScopeAt(k.Low)
		if s == nil || k.Name == k.Section.Name {
			continue
		}
		f := s.Function
		c.checkShownName(f)
		if f.Name != k.Name && f.LinkageName != k.Name && !names[start{k.Low, f.Name}] && !names[start{k.Low, f.LinkageName}] {
			c.report(functionName, inInfo(f.Entry), "%s is described as %s", name, scopeSubject(f))
		}
	}
}

func (c *checker) checkListHeaders() {
	for _, name := range []string{".debug_rnglists", ".debug_loclists"} {
		if err := dwarfread.CheckListHeaders(name, c.img.Debug(name).Bytes()); err != nil {
			c.fault(err)
		}
	}
}

func (c *checker) checkAranges() {
	sets, err := dwarfread.Aranges(c.program.Sections.Aranges)
	if err != nil {
		c.fault(err)
	}
	units := map[uint64]*model.Unit{}
	for _, u := range c.program.Units {
		units[uint64(u.Offset)] = u
	}
	indexed := map[*model.Unit][]ranges.Range{}
	for _, set := range sets {
		place, u := inSection{".debug_aranges", set.Offset}, units[set.Unit]
		c.needOffset(place.name, set.UnitField, ".debug_info")
		if u == nil {
			c.report(arangesDiffer, place, "the set is for a unit at %#x, where none starts", set.Unit)
			continue
		}
		for _, r := range set.Ranges {
			indexed[u] = append(indexed[u], rangeOf(r))
			if !c.listsCode(r) {
				continue
			}
			c.needAddress(place.name, r.Field)
			if u.Ranges != nil && !u.Code.Covers(rangeOf(r)) {
				c.report(arangesDiffer, place, "the set lists %s, which is not all its unit's", c.span(rangeOf(r)))
			}
		}
	}
	c.checkIndexed(indexed)
}

// listsCode leaves out data, which rustc lists too, and which may be at 0 like the code.
func (c *checker) listsCode(r dwarfread.CodeRange) bool {
	relocation := c.img.Debug(".debug_aranges").RelocationAt(r.Field.Offset)
	return c.img.CodeAt(r.Low) != nil && (relocation == nil || relocation.Target == nil || relocation.Target.IsCode())
}

// checkIndexed reports functions that their unit's set leaves out.
func (c *checker) checkIndexed(indexed map[*model.Unit][]ranges.Range) {
	for u, code := range indexed {
		indexed[u] = ranges.Union(code)
	}
	for _, f := range c.program.Functions {
		set, hasSet := indexed[f.Unit]
		for _, r := range f.Code {
			if hasSet && !ranges.Set(set).Covers(r) {
				c.report(arangesDiffer, inInfo(f.Entry), ".debug_aranges leaves out %s of %s", c.span(r), scopeSubject(f))
			}
		}
	}
}
