package elfpack

import (
	"debug/elf"
	"fmt"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/dwarfedit"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// Keep makes later calls that attach debug information keep what the file says
// of other functions. Only what it says of the functions that are described
// anew is taken out.
func (f *File) Keep() { f.keep = true }

// Warnings returns what attaching has dropped, or has found doubtful.
func (f *File) Warnings() []error { return slices.Clone(f.warnings) }

func (f *File) warnf(format string, args ...any) {
	f.warnings = append(f.warnings, fmt.Errorf(format, args...))
}

// nameIndexes only speed up a search, and mislead once they cover a part of the units.
var nameIndexes = []string{dwarfedit.Names, dwarfedit.Pubnames, dwarfedit.Pubtypes, dwarfedit.GNUPubnames, dwarfedit.GNUPubtypes}

// join merges the new sections with what stays of the file's own, and returns the
// result, which replaces the file's debug sections. It does not change the new sections.
func (f *File) join(t *symbolTable, pending []*pendingDebug) (*pendingDebug, error) {
	p, err := f.joinUnits(t, pending)
	if err != nil || !f.hasFrames() {
		return p, err
	}
	return f.newEditor(t).withOwnFrames(p), nil
}

// joinUnits is join for all but the file's own call frames.
func (f *File) joinUnits(t *symbolTable, pending []*pendingDebug) (*pendingDebug, error) {
	hasOld := f.HasDebugInformation() && !pending[0].hasStaleCopy()
	keepsOld := f.keep && hasOld
	if len(pending) == 1 && !hasOld {
		return pending[0], nil
	}
	e := f.newEditor(t)
	for i, p := range pending {
		pending[i] = p.clone()
	}
	described, err := e.described(pending)
	switch {
	case len(pending) == 1 && !keepsOld:
		if err == nil {
			e.warnOfDropped(described)
		}
		return pending[0], nil
	case err != nil:
		return nil, err
	case keepsOld:
		old, err := e.remainder(described, pending)
		if err != nil {
			return nil, fmt.Errorf("cannot keep the binary's debug information: %w", err)
		}
		pending = slices.Insert(pending, 0, old)
	case hasOld:
		e.warnOfDropped(described)
	}
	return e.merge(pending)
}

// described returns the code that the pending sections have lines for, widened to whole functions.
func (e *editor) described(pending []*pendingDebug) (ranges.Set, error) {
	var all []ranges.Range
	functions := e.functions()
	isDescribed := make([]bool, len(functions))
	for _, p := range pending {
		code, err := e.view(p).Sequences()
		if err != nil {
			return nil, err
		}
		all = append(all, code...)
		for i, fn := range functions {
			if !code.Contains(fn.Low) {
				continue
			}
			if isDescribed[i] {
				return nil, fmt.Errorf("two of the debug files describe %q", fn.name)
			}
			all, isDescribed[i] = append(all, fn.Range), true
		}
	}
	return ranges.Union(all), nil
}

// lineSections are those that line tables are read from.
var lineSections = []string{dwarfedit.Line, dwarfedit.LineStr, dwarfedit.Str}

// warnOfDropped names the functions that have lines now, and will have none.
func (e *editor) warnOfDropped(described ranges.Set) {
	old, err := e.liftOwn(func(name string) bool { return slices.Contains(lineSections, name) })
	var covered ranges.Set
	if err == nil {
		covered, err = e.view(old).Sequences()
	}
	if err != nil {
		e.warnf("the binary's own debug information is dropped, and what it described cannot be told: %w", err)
		return
	}
	var dropped []string
	for _, fn := range e.functions() {
		if len(covered.Overlapping(fn.Range)) > 0 && !described.Contains(fn.Low) {
			dropped = append(dropped, fn.name)
		}
	}
	if dropped != nil {
		e.warnf("the binary's debug information for %s is dropped; --keep keeps it", listNames(dropped))
	}
}

// remainder returns the file's own DWARF, less its call frames and what it says of the code that the pending sections describe.
func (e *editor) remainder(code ranges.Set, pending []*pendingDebug) (*pendingDebug, error) {
	p, err := e.liftOwn(func(name string) bool { return name != frameName })
	if err != nil {
		return nil, err
	}
	p.keptPaths = pending[0].keptPaths
	dropIndexes(p)
	// Merging would add these units too, but after the new ones. A second run would then give other bytes.
	if p.isRelocated && slices.ContainsFunc(pending, (*pendingDebug).hasUnits) {
		if err := e.adopt(p); err != nil {
			return nil, err
		}
	}
	if code, err = e.view(p).WholeFunctions(e.withColdParts(code)); err != nil {
		return nil, err
	}
	return e.forget(p, e.withPadding(code))
}

func (p *pendingDebug) hasUnits() bool {
	return slices.ContainsFunc(p.sections, func(s Section) bool { return s.Name == dwarfedit.Info && len(s.Data) > 0 })
}

// adopt gives a unit to each of p's line tables that has none.
func (e *editor) adopt(p *pendingDebug) error {
	units, err := e.view(p).Adopt(int(e.enc.WordSize()))
	if err != nil {
		return err
	}
	return e.appendPieces(p, units, nil)
}

// withColdParts adds to some functions the parts that a compiler has named after them, as in
// "f.cold". Where the DWARF has only lines, nothing else says that they belong together.
func (e *editor) withColdParts(code ranges.Set) ranges.Set {
	all, byName := slices.Clone(code), e.extentsByName()
	for _, fn := range e.functions() {
		owner, _, isPart := strings.Cut(fn.name, ".cold")
		if isPart && len(byName[owner]) == 1 && code.Contains(byName[owner][0].Low) {
			all = append(all, fn.Range)
		}
	}
	return ranges.Union(all)
}

// withPadding widens each range of code over the padding that aligns the next
// function. gcc gives those bytes a row of the function before them.
func (e *editor) withPadding(code ranges.Set) ranges.Set {
	widened := slices.Clone(code)
	for i, r := range code {
		section := e.placed.At(r.High - 1)
		extents, end := e.extents[section], r.High-e.bases[section]
		if next := firstFrom(extents, end); section != 0 && next < len(extents) && extents[next].offset-end < e.sections[section].Addralign {
			widened[i].High += extents[next].offset - end
		}
	}
	return ranges.Union(widened)
}

// dropIndexes empties the sections that are derived from the units.
func dropIndexes(p *pendingDebug) {
	for i, s := range p.sections {
		if s.Name == dwarfedit.Aranges || slices.Contains(nameIndexes, s.Name) {
			p.sections[i] = Section{Name: s.Name}
		}
	}
}

// merge joins sets of sections as a linker would, and makes .debug_aranges anew if any had it.
func (e *editor) merge(pending []*pendingDebug) (*pendingDebug, error) {
	joined := new(pendingDebug)
	for _, p := range pending {
		dropIndexes(p)
		if err := e.relocateOffsets(p); err != nil {
			return nil, fmt.Errorf("cannot merge debug information: %w", err)
		}
		if err := joined.add(p); err != nil {
			return nil, err
		}
	}
	if joined.hasUnits() {
		if err := e.adopt(joined); err != nil {
			return nil, err
		}
	}
	return joined, e.renewAranges(joined)
}

// addAranges lets tools find the units of a cubin that has just been placed.
// DWARF that cannot be read gets no such help, and stays as it is.
func (f *File) addAranges(t *symbolTable) error {
	view := dwarfedit.Sections{}
	for _, name := range append([]string{dwarfedit.Info, dwarfedit.Abbrev, dwarfedit.Aranges}, lineSections...) {
		data, err := f.contents(f.sections[f.sectionNamed(name)])
		if err != nil {
			return err
		}
		view[name] = data
	}
	if needed, _ := view.HasUnitWithoutRanges(); !needed || len(view[dwarfedit.Aranges]) > 0 {
		return nil
	}
	if aranges, err := view.NewAranges(f.newEditor(t).allCode()); err == nil {
		f.setSection(dwarfedit.Aranges, elffile.Section{Type: elf.SHT_PROGBITS, Addralign: 1}, aranges.Data)
	}
	return nil
}
