package text

import (
	"bytes"
	"cmp"
	"debug/dwarf"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
	"github.com/dwarfgen/dwarfgen/internal/limit"
)

// In assembly, and in some compilers' PTX, only the debugging entries say which code
// was inlined, and what the functions are called in the source. This file reads that.

// readEntries completes the old rows of the functions, once the whole text is scanned.
func (o *Old) readEntries(functions []*Function) {
	names := o.contents(".debug_str")
	for _, call := range o.calls { // those of PTX's inlined_at
		if at, _ := evaluate(call.nameLabel, o.labels); at < uint64(len(names)) {
			name, _, _ := bytes.Cut(names[at:], []byte{0})
			call.Callee.LinkageName = string(name)
		}
	}
	o.HasLineTable = len(o.contents(".debug_line")) > 0
	r := entryReader{Old: o, functions: map[uint64]*Function{}, declared: map[dwarf.Offset]OldFunction{}}
	for _, f := range functions {
		// Directives that give the calls themselves say more than the entries.
		if slices.ContainsFunc(f.OldRows, func(row OldRow) bool { return row.Call != nil }) {
			continue
		}
		for i := range f.OldRows {
			r.rows = append(r.rows, &f.OldRows[i])
		}
		if len(f.OldRows) > 0 {
			r.functions[f.OldRows[0].address] = f
		}
	}
	slices.SortFunc(r.rows, func(a, b *OldRow) int { return cmp.Compare(a.address, b.address) })
	o.Err = r.read()
}

// entryReader gives each instruction the inlined call whose entry covers it.
type entryReader struct {
	*Old
	budget    *limit.Budget
	units     []oldUnit
	rows      []*OldRow            // by address
	functions map[uint64]*Function // by the address of their first instruction
	declared  map[dwarf.Offset]OldFunction
}

type oldUnit struct {
	*dwarfread.Unit
	base uint64 // the address that its range lists count from
}

// oldEntry is an entry with its fields decoded.
type oldEntry struct {
	*dwarf.Entry
	unit  *oldUnit
	index int32 // in the unit's Entries
}

func (u *oldUnit) entry(index int32) (oldEntry, error) {
	decoded, err := u.Decode(u.Entries[index])
	return oldEntry{decoded, u, index}, err
}

func (r *entryReader) dwarfSections(suffix string) dwarfread.Sections {
	get := func(name string) []byte {
		data := r.contents(".debug_" + name + suffix)
		r.budget.Grow(int64(len(data)))
		return data
	}
	return dwarfread.Sections{
		Info: get("info"), Abbrev: get("abbrev"), Str: get("str"), LineStr: get("line_str"), StrOffsets: get("str_offsets"),
		Addr: get("addr"), Ranges: get("ranges"), RngLists: get("rnglists"),
	}
}

// readUnits fills in r.units. A split unit takes the place of its skeleton.
func (r *entryReader) readUnits() error {
	r.budget = defect.NewBudget(0)
	sections, split := r.dwarfSections(""), r.dwarfSections(splitSuffix)
	split.Origin = len(sections.Info)
	units, err := dwarfread.Units(&sections, r.budget)
	if err != nil {
		return err
	}
	for _, unit := range units {
		root, err := unit.Decode(unit.RootEntry)
		if err != nil {
			return err
		}
		r.Directory = cmp.Or(r.Directory, valueOf[string](root, dwarf.AttrCompDir))
		if unit.SplitName() != "" {
			whole, err := unit.SplitUnit(split, r.budget)
			if err != nil {
				return err
			}
			unit = cmp.Or(whole, unit)
		}
		err = cmp.Or(unit.ReadEntries(), unit.CheckStrings())
		if err != nil {
			return err
		}
		r.units = append(r.units, oldUnit{unit, valueOf[uint64](root, dwarf.AttrLowpc)})
	}
	return nil
}

func (r *entryReader) read() error {
	err := r.readUnits()
	for i := 0; i < len(r.units) && err == nil; i++ {
		unit := &r.units[i]
		within := make([]*OldCall, 1+len(unit.Entries)) // the call that each entry's children lie in, after that of the root's parent
		for j := 0; j < len(unit.Entries) && err == nil; j++ {
			within[1+j], err = r.visit(unit, int32(j), within[1+unit.Entries[j].Parent])
		}
	}
	return err
}

// visit returns the call that an entry's children lie in.
func (r *entryReader) visit(unit *oldUnit, index int32, around *OldCall) (*OldCall, error) {
	switch e := unit.Entries[index]; e.Tag {
	case dwarf.TagCompileUnit, dwarf.TagSubprogram, dwarf.TagInlinedSubroutine:
	case dwarf.TagVariable, dwarf.TagFormalParameter:
		r.HasVariables = r.HasVariables || e.Has(dwarf.AttrLocation) || e.Has(dwarf.AttrConstValue)
		return around, nil
	default:
		return around, nil
	}
	entry, err := unit.entry(index)
	if err != nil {
		return nil, err
	}
	if entry.Tag == dwarf.TagCompileUnit {
		r.Producer = cmp.Or(r.Producer, valueOf[string](entry.Entry, dwarf.AttrProducer))
		r.Language = cmp.Or(r.Language, uint16(valueOf[int64](entry.Entry, dwarf.AttrLanguage)))
		return nil, nil
	}
	ranges, err := r.rangesOf(entry)
	if entry.Tag == dwarf.TagSubprogram {
		r.nameFunctions(entry, ranges)
		return nil, err
	}
	call := intern(r.calls, OldCall{
		Callee: r.functionOf(entry, 0), Parent: around,
		At:            positionOf(entry.Entry, dwarf.AttrCallFile, dwarf.AttrCallLine, dwarf.AttrCallColumn),
		Discriminator: valueOf[int64](entry.Entry, dw.AttrGNUDiscriminator),
	})
	for _, code := range ranges {
		i, _ := slices.BinarySearchFunc(r.rows, code.Low, func(row *OldRow, address uint64) int { return cmp.Compare(row.address, address) })
		for ; i < len(r.rows) && r.rows[i].address < code.High; i++ {
			r.rows[i].Call = call
		}
	}
	return call, err
}

// nameFunctions says what the source calls the functions of the text that an entry covers.
func (r *entryReader) nameFunctions(entry oldEntry, ranges []dwarfread.ListEntry) {
	for i, code := range ranges {
		f := r.functions[code.Low]
		if f == nil || code.Low == code.High {
			continue
		}
		f.OldSource = r.functionOf(entry, 0)
		if i > 0 { // a cold part keeps its symbol for a name, or a breakpoint on the function would stop there too
			f.OldSource = OldFunction{Name: f.Name, Declared: f.OldSource.Declared, IsLocal: true}
		}
	}
}

func (r *entryReader) rangesOf(entry oldEntry) ([]dwarfread.ListEntry, error) {
	unit := entry.unit
	for f := range unit.Fields(unit.Entries[entry.index]) {
		if f.Attr != dwarf.AttrRanges {
			continue
		}
		offset, exists := unit.ListOffset(dwarfread.RangeList, &f)
		if !exists {
			return nil, unit.Fault(defect.List, entry.Offset, "the entry names no range list that exists")
		}
		return unit.AppendList(nil, dwarfread.RangeList, offset, unit.base, r.budget)
	}
	low, high := valueOf[uint64](entry.Entry, dwarf.AttrLowpc), valueOf[uint64](entry.Entry, dwarf.AttrHighpc)
	if length, isLength := entry.Val(dwarf.AttrHighpc).(int64); isLength {
		high = low + uint64(length)
	}
	return []dwarfread.ListEntry{{Low: low, High: high}}, nil
}

// entryAt returns the entry at an offset, if there is one that can be decoded.
func (r *entryReader) entryAt(offset dwarf.Offset) (_ oldEntry, exists bool) {
	for i := range r.units {
		index, found := slices.BinarySearchFunc(r.units[i].Entries, offset, func(e dwarfread.Entry, at dwarf.Offset) int { return cmp.Compare(e.Offset, at) })
		if found {
			entry, err := r.units[i].entry(int32(index))
			return entry, err == nil
		}
	}
	return oldEntry{}, false
}

// functionOf gathers a function's names and position from an entry and from those that it completes.
func (r *entryReader) functionOf(entry oldEntry, depth int) OldFunction {
	const maxDepth = 4 // a call leads to its origin, and that to a declaration
	other := cmp.Or(valueOf[dwarf.Offset](entry.Entry, dwarf.AttrAbstractOrigin), valueOf[dwarf.Offset](entry.Entry, dwarf.AttrSpecification))
	f, isKnown := r.declared[other]
	switch {
	case other == 0:
		f = OldFunction{Owner: r.ownerOf(entry), IsLocal: true}
	case !isKnown && depth < maxDepth:
		if next, exists := r.entryAt(other); exists {
			f = r.functionOf(next, depth+1)
		}
		r.declared[other] = f
	}
	name := func(attribute dwarf.Attr) string { return valueOf[string](entry.Entry, attribute) }
	f.Name = cmp.Or(name(dwarf.AttrName), f.Name)
	f.LinkageName = cmp.Or(name(dwarf.AttrLinkageName), name(dw.AttrMIPSLinkageName), f.LinkageName)
	f.IsLocal = f.IsLocal && !valueOf[bool](entry.Entry, dwarf.AttrExternal)
	if at := positionOf(entry.Entry, dwarf.AttrDeclFile, dwarf.AttrDeclLine, dwarf.AttrDeclColumn); at.Line != 0 {
		if entry.AttrField(dwarf.AttrDeclFile) == nil {
			at.File = f.Declared.File
		}
		f.Declared = at
	}
	return f
}

var ownerTags = []dwarf.Tag{dwarf.TagNamespace, dwarf.TagClassType, dwarf.TagStructType, dwarf.TagUnionType, dwarf.TagEnumerationType}

// ownerOf returns the namespace or type that an entry lies in, or nil.
func (r *entryReader) ownerOf(entry oldEntry) *OldOwner {
	index := entry.unit.Entries[entry.index].Parent
	if index < 0 || !slices.Contains(ownerTags, entry.unit.Entries[index].Tag) {
		return nil
	}
	parent, err := entry.unit.entry(index)
	if err != nil {
		return nil
	}
	owner := OldOwner{Name: valueOf[string](parent.Entry, dwarf.AttrName), IsType: parent.Tag != dwarf.TagNamespace, Parent: r.ownerOf(parent)}
	if owner.IsType && owner.Name == "" {
		return owner.Parent
	}
	return intern(r.owners, owner)
}

// valueOf returns the zero value if the entry lacks the attribute, or has it in a form of another class.
func valueOf[T any](entry *dwarf.Entry, name dwarf.Attr) T {
	value, _ := entry.Val(name).(T)
	return value
}

func positionOf(entry *dwarf.Entry, file, line, column dwarf.Attr) OldPosition {
	return OldPosition{uint64(valueOf[int64](entry, file)), uint32(valueOf[int64](entry, line)), uint32(valueOf[int64](entry, column))}
}
