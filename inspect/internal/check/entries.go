package check

import (
	"debug/dwarf"
	"fmt"
	"maps"
	"slices"

	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
)

func unitFacts(u *model.Unit) arch.UnitFacts {
	facts := arch.UnitFacts{Place: inInfo(u.Offset).String(), Version: u.Version, Producer: u.Producer, Attributes: map[dwarf.Attr]string{}}
	for _, e := range u.Entries {
		isPointer := e.Tag == dwarf.TagPointerType || e.Tag == dwarf.TagReferenceType || e.Tag == dwarf.TagRvalueReferenceType
		if isPointer {
			facts.Pointers = appendPointer(facts.Pointers, u, e)
		}
		for _, spec := range e.Attrs {
			if _, seen := facts.Attributes[spec.Attr]; !seen {
				facts.Attributes[spec.Attr] = inInfo(e.Offset).String()
			}
		}
	}
	return facts
}

// appendPointer adds a pointer or reference type, unless it is an ordinary one.
func appendPointer(all []arch.PointerFacts, u *model.Unit, e dwarfread.Entry) []arch.PointerFacts {
	p := arch.PointerFacts{IsReference: e.Tag != dwarf.TagPointerType}
	for f := range u.Fields(e) {
		if f.Attr == dwarf.AttrAddrClass {
			p.Class = f.Number
		} else if f.Attr == dwarf.AttrByteSize && f.Number != uint64(u.AddressSize) {
			p.Bytes = f.Number
		}
	}
	if p.Class == 0 && p.Bytes == 0 {
		return all
	}
	p.Place = inInfo(e.Offset).String()
	return append(all, p)
}

func (c *checker) checkEntries() {
	checked := map[*dwarfread.Abbreviation]bool{}
	contains := map[dwarf.Offset][]dwarf.Offset{}
	for _, u := range c.program.Units {
		c.checkUnit(u)
		c.unitHasBase = c.hasBase(u)
		discarded := discardedEntries(u)
		for i, e := range u.Entries {
			if !checked[e.Abbreviation] {
				checked[e.Abbreviation] = true
				c.checkAbbreviation(u, e)
			}
			for f := range u.Fields(e) {
				if !discarded[i] {
					c.checkFieldRelocation(u, e, f)
				}
				c.checkField(u, i, f)
				if to, ok := referent(u, f); ok && f.Attr == dwarf.AttrType {
					noteContained(contains, u, e, to)
				}
			}
		}
	}
	c.checkTypeLoops(contains)
}

func (c *checker) checkUnit(u *model.Unit) {
	place := inInfo(u.Offset)
	c.needOffset(".debug_info", u.AbbrevField, ".debug_abbrev")
	if !isUnitTag(u.Root.Tag) {
		c.report(unitRoot, place, "the unit starts with %s", tagName(u.Root.Tag))
	}
	if u.Unclosed > 0 {
		c.report(unclosedList, place, "the unit ends before the null entry of %d lists of children", u.Unclosed)
	}
	if t := u.Table; t != nil && t.AddressSize != 0 && t.AddressSize != u.AddressSize {
		c.report(wrongForm, place, "the unit has addresses of %d bytes, and its line table of %d", u.AddressSize, t.AddressSize)
	}
}

func isUnitTag(tag dwarf.Tag) bool {
	return tag == dwarf.TagCompileUnit || tag == dwarf.TagPartialUnit || tag == dwarf.TagTypeUnit || tag == dwarf.TagSkeletonUnit
}

func (c *checker) checkAbbreviation(u *model.Unit, e dwarfread.Entry) {
	place := inSection{".debug_abbrev", e.At}
	for i, spec := range e.Attrs {
		if slices.ContainsFunc(e.Attrs[:i], func(s dwarfread.AttrSpec) bool { return s.Attr == spec.Attr }) {
			c.report(repeatedAttr, place, "%s has %s twice", tagName(e.Tag), attrName(spec.Attr))
		}
		if spec.Form.Version() > u.Version && !spec.GNU {
			c.report(newerForm, place, "form %#x of %s is from DWARF %d, in a unit of version %d",
				uint16(spec.Form), attrName(spec.Attr), spec.Form.Version(), u.Version)
		}
		if allowed, known := attrClasses[spec.Attr]; known && spec.Form != dw.FormIndirect && allowed&classOf(spec.Form, u.Version) == 0 {
			c.report(wrongForm, place, "%s cannot have form %#x", attrName(spec.Attr), uint16(spec.Form))
		}
	}
	if e.Has(dwarf.AttrHighpc) && !e.Has(dwarf.AttrLowpc) {
		c.report(wrongForm, place, "%s has DW_AT_high_pc and no DW_AT_low_pc", tagName(e.Tag))
	}
}

func (c *checker) checkField(u *model.Unit, index int, f dwarfread.Field) {
	e := u.Entries[index]
	if to, ok := referent(u, f); ok {
		c.checkReference(u, index, f, to)
	}
	switch f.Attr {
	case dwarf.AttrDeclFile, dwarf.AttrCallFile:
		none := f.Number == 0 && u.Version < 5
		if f.Form != dw.FormImplicitConst && !none && u.Table.File(f.Number) == nil {
			c.report(badFileNumber, inInfo(e.Offset), "%s is %d, and the unit's line table has no such file", attrName(f.Attr), f.Number)
		}
	case dwarf.AttrAddrClass:
		c.checkSpace(inInfo(e.Offset), subject{kind: "entry"}, f.Number)
	case dwarf.AttrDataLocation:
		if f.Data != nil {
			c.checkExpression(inInfo(e.Offset), subject{kind: "array's location"}, expressionKey{unit: u}, f.Data)
		}
	case dwarf.AttrDataMemberLoc:
		if f.Data != nil {
			c.checkExpression(inInfo(e.Offset), subject{kind: "member's location"}, expressionKey{unit: u, operands: 1}, f.Data)
		}
	}
}

func (c *checker) checkFieldRelocation(u *model.Unit, e dwarfread.Entry, f dwarfread.Field) {
	const info = ".debug_info"
	switch class := classOf(f.Form, u.Version); {
	case f.Form == dw.FormAddr:
		// A unit's low_pc of 0 with no high_pc is only what its lists count from.
		if f.Number != 0 || e.Parent >= 0 || e.Has(dwarf.AttrHighpc) {
			c.needAddress(info, f.Span)
		}
	case class == classAddress:
		if _, field, ok := u.Address(f.Number); ok {
			c.needAddress(".debug_addr", field)
		} else {
			c.report(badReference, inInfo(e.Offset), "address index %d lies outside .debug_addr", f.Number)
		}
	case f.Form == dw.FormStrp:
		c.needOffset(info, f.Span, ".debug_str")
	case f.Form == dw.FormLineStrp:
		c.needOffset(info, f.Span, ".debug_line_str")
	case f.Form == dw.FormStrx || f.Form >= dw.FormStrx1 && f.Form <= dw.FormStrx4:
		c.needOffset(".debug_str_offsets", u.StringField(f.Number), ".debug_str")
	case f.Form == dw.FormRefAddr:
		c.needOffset(info, f.Span, info)
	case f.Form == dw.FormSecOffset || class&classOffset != 0 && attrClasses[f.Attr]&(classOffset|classConstant) == classOffset:
		if f.Form != dw.FormLoclistx && f.Form != dw.FormRnglistx {
			c.needOffset(info, f.Span, sectionOfAttr(f.Attr, u))
			c.checkListRelocations(u, f)
		}
	}
}

func (c *checker) checkListRelocations(u *model.Unit, f dwarfread.Field) {
	kind := dwarfread.ListKind(f.Attr != dwarf.AttrRanges)
	section, _ := u.ListSection(kind)
	if !c.unplaced || sectionOfAttr(f.Attr, u) != section || !c.spend(0) {
		return
	}
	// Loading has reported a list that cannot be read.
	list, _ := u.AppendList(nil, kind, f.Number, u.Base, c.budget)
	var last dwarfread.Span
	for _, e := range list {
		if e.Anchor.Size > 0 && e.Anchor != last && (!e.FromUnit || !c.unitHasBase) {
			c.needAddress(section, e.Anchor)
		}
		last = e.Anchor
	}
}

// hasBase reports whether a unit's low_pc is an address, and not a plain 0.
func (c *checker) hasBase(u *model.Unit) bool {
	for f := range u.Fields(u.Entries[0]) {
		if f.Attr == dwarf.AttrHighpc || f.Attr == dwarf.AttrLowpc && (f.Number != 0 || c.img.Debug(".debug_info").RelocationAt(f.Offset) != nil) {
			return true
		}
	}
	return false
}

func sectionOfAttr(attr dwarf.Attr, u *model.Unit) string {
	name := ""
	switch attr {
	case dwarf.AttrStmtList:
		name = ".debug_line"
	case dwarf.AttrRanges:
		name, _ = u.ListSection(dwarfread.RangeList)
	case dwarf.AttrLocation, dwarf.AttrFrameBase:
		name, _ = u.ListSection(dwarfread.LocationList)
	}
	return name
}

// referent returns the offset in .debug_info that a field refers to.
func referent(u *model.Unit, f dwarfread.Field) (offset uint64, ok bool) {
	if f.Form == dw.FormRefAddr {
		return f.Number, true
	}
	return uint64(u.Offset) + f.Number, f.Form >= dw.FormRef1 && f.Form <= dw.FormRefUdata
}

func (c *checker) checkReference(u *model.Unit, index int, f dwarfread.Field, to uint64) {
	e := u.Entries[index]
	place := inInfo(e.Offset)
	home, i := c.program.FindEntry(dwarf.Offset(to))
	switch {
	case f.Attr == dwarf.AttrSibling:
		// The last child's sibling is the null entry.
		if next, ok := u.Sibling(index); ok && uint64(next.Offset) != to || to <= uint64(e.Offset) || to > uint64(u.End) {
			c.report(badReference, place, "DW_AT_sibling is %#x, where its next sibling does not start", to)
		}
	case home == nil || to != uint64(dwarf.Offset(to)):
		if !c.reportedAt(badReference, place) {
			c.report(badReference, place, "%s is %#x, where no entry starts", attrName(f.Attr), to)
		}
	case home != u && f.Form != dw.FormRefAddr:
		c.report(badReference, place, "%s leaves the unit in a form that may not", attrName(f.Attr))
	case !mayRefer(e.Tag, f.Attr, home.Entries[i].Tag):
		c.report(wrongReferent, place, "%s of %s leads to %s at %#x", attrName(f.Attr), tagName(e.Tag), tagName(home.Entries[i].Tag), to)
	}
}

func (c *checker) reportedAt(rule *Rule, place fmt.Stringer) bool {
	return c.counts[rule.Name] < maxFindings &&
		slices.ContainsFunc(c.Findings, func(f Finding) bool { return f.Rule == rule && f.Place == place.String() })
}

func mayRefer(from dwarf.Tag, attr dwarf.Attr, to dwarf.Tag) bool {
	switch attr {
	case dwarf.AttrType:
		return isType(to)
	case dwarf.AttrDiscr:
		return to == dwarf.TagMember
	case dwarf.AttrAbstractOrigin:
		if from == dwarf.TagInlinedSubroutine {
			return to == dwarf.TagSubprogram
		}
		return to == from || from >= dw.TagLoUser
	}
	return true
}

// noteContained records that a type holds another by value.
func noteContained(contains map[dwarf.Offset][]dwarf.Offset, u *model.Unit, e dwarfread.Entry, inner uint64) {
	switch e.Tag {
	case dwarf.TagTypedef, dwarf.TagConstType, dwarf.TagVolatileType, dwarf.TagRestrictType, dwarf.TagAtomicType, dwarf.TagArrayType:
	case dwarf.TagMember, dwarf.TagInheritance:
		if e.Parent < 0 || e.Has(dwarf.AttrDeclaration) { // a static member takes no room
			return
		}
		e = u.Entries[e.Parent]
		for (e.Tag == dwarf.TagVariant || e.Tag == dwarf.TagVariantPart) && e.Parent >= 0 {
			e = u.Entries[e.Parent]
		}
	default:
		return
	}
	contains[e.Offset] = append(contains[e.Offset], dwarf.Offset(inner))
}

// checkTypeLoops searches depth first, with a stack of its own since chains may be long.
func (c *checker) checkTypeLoops(contains map[dwarf.Offset][]dwarf.Offset) {
	onPath := map[dwarf.Offset]bool{}
	for _, start := range slices.Sorted(maps.Keys(contains)) {
		for path := []dwarf.Offset{start}; len(path) > 0; {
			outer := path[len(path)-1]
			left := contains[outer]
			onPath[outer] = len(left) > 0
			if len(left) == 0 {
				path = path[:len(path)-1]
				continue
			}
			contains[outer] = left[1:]
			if onPath[left[0]] {
				c.report(typeLoop, inInfo(left[0]), "the type contains itself, by way of %#x", outer)
			} else {
				path = append(path, left[0])
			}
		}
	}
}
