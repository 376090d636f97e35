package dwarfedit

import (
	"cmp"
	"debug/dwarf"
	"encoding/binary"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
	"github.com/dwarfgen/dwarfgen/internal/leb"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// A unitWriter writes one unit. An entry keeps its attributes, in their order, and
// each keeps its form if that can hold the new value.
type unitWriter struct {
	*writer
	*unit
	data  []byte // the old section that holds the unit
	out   *fragment
	files *fileTable // nil if the files keep their numbers

	oldBase                   uint64       // what the old lists count from
	newBase                   ranges.Range // the root's new code if that is one range, from which new lists count
	rangeLists, locationLists listTable
	// unlinks is set for a skeleton unit whose split file no longer fits the code.
	unlinks bool

	// The entry that is being written.
	entry  dwarfread.Entry
	fields []dwarfread.Field
	specs  []byte   // its attributes and forms, as its abbreviation has them
	body   fragment // its fields
	scope  *scope   // its own code, or that of the entry around it
	// callShift is what a call site's addresses have moved by, in the copy that is being written.
	callShift uint64
	siblingAt int // the offset in body of DW_AT_sibling, or -1

	expression fragment // scratch space
	list       []dwarfread.ListEntry
	valid      []ranges.Range
}

func (w *writer) writeUnits() {
	for _, u := range w.units {
		if w.err == nil && !w.leavesOut(u.first) {
			(&unitWriter{writer: w, unit: u, data: w.Sections[u.section], out: w.section(u.section)}).write()
		}
	}
	if len(w.abbreviations) > 0 {
		w.section(Abbrev).addBytes(0)
	}
}

func (s *source) leavesOut(entry int) bool { return s.isUnused != nil && s.isUnused[entry] }

func (w *unitWriter) write() {
	if offset, found := lineTableOf(w.Unit); found {
		w.files = w.keptFiles[offset]
	}
	w.oldBase = baseOf(w.Unit)
	if name := w.SplitName(); name != "" && !w.fitsSplitFile() {
		w.unlinks = true
		w.drop("the types and variables in %q are dropped, since that file describes the old code; only the lines are kept", name)
	}
	w.current, w.newOffset = w.first, len(w.out.Data)
	end := w.out.beginRecord(w.OffsetSize)
	w.useMacroStrings()
	w.writeHeader()
	w.writeTree(0, nil)
	end()
	w.rangeLists.close()
	w.locationLists.close()
}

// fitsSplitFile reports whether the split file of a skeleton unit still holds. It takes
// its addresses from .debug_addr, but has distances from them, and before DWARF 5 offsets into .debug_ranges.
func (w *unitWriter) fitsSplitFile() bool {
	fields := w.AppendFields(nil, w.RootEntry)
	code := w.oldCode(w.RootEntry, fields)
	return !w.RootEntry.Has(dw.AttrGNURangesBase) && !slices.ContainsFunc(code, func(r ranges.Range) bool {
		_, ok := w.m.whole(r)
		return !ok
	})
}

func (w *unitWriter) writeHeader() {
	const signatureSize = 8
	w.out.addNumber(uint64(w.Version), 2)
	unitType := w.Type
	if w.unlinks {
		unitType = dw.UTCompile
	}
	if w.Version >= 5 {
		w.out.addBytes(unitType, byte(w.Unit.AddressSize))
	}
	w.out.addField(0, w.OffsetSize, Abbrev)
	if w.Version < 5 {
		w.out.addBytes(byte(w.Unit.AddressSize))
	}
	header := w.data[:w.RootEntry.Offset]
	switch unitType {
	case dw.UTSkeleton, dw.UTSplitCompile:
		w.out.addNumber(w.SplitID, signatureSize)
	case dw.UTType, dw.UTSplitType:
		typeField := len(header) - w.OffsetSize
		w.out.addBytes(header[typeField-signatureSize : typeField]...)
		if !w.addReference(w.out, w.unit, cursor.Uint(header[typeField:]), w.OffsetSize) {
			w.out.addNumber(0, w.OffsetSize)
		}
	}
}

// writeTree writes the entry with an index in the unit, and its children. Outer is
// the code of the innermost function or block around it.
func (w *unitWriter) writeTree(index int, outer *scope) {
	e := w.Entries[index]
	if !isCallSite(e.Tag) {
		w.writeEntry(index, outer, true)
		return
	}
	// A call site is known by the last byte of its instruction, or else by the first.
	// It is written once for each copy of that instruction.
	site, isKnown := uint64(0), false
	for f := range w.Fields(e) {
		if f.Attr == dwarf.AttrCallReturnPC || f.Attr == dwarf.AttrLowpc {
			site, isKnown = w.addressOf(e, &f)-1, true
		} else if f.Attr == dwarf.AttrCallPC && !isKnown {
			site, isKnown = w.addressOf(e, &f), true
		}
	}
	copies := w.m.copies(site)
	if !isKnown || len(copies) == 0 {
		w.callShift = 0
		w.writeEntry(index, outer, true)
		if isKnown {
			w.markDeleted(index)
		}
		return
	}
	// The values of its parameters hold only where the call's state is as it was.
	steady := ranges.Union(w.appendValid(nil, ranges.Range{Low: site, High: site + 1}, false))
	for _, to := range copies {
		w.callShift = to - site
		w.writeEntry(index, outer, steady.Contains(to))
	}
}

func isCallSite(tag dwarf.Tag) bool { return tag == dwarf.TagCallSite || tag == dw.TagGNUCallSite }

// markDeleted marks an entry and all within it.
func (w *unitWriter) markDeleted(index int) {
	w.fates[w.first+index] = isDeleted
	for child := range w.ChildIndexes(index) {
		w.markDeleted(child)
	}
}

// namingAttributes are all that stays of an entry whose code is deleted, if others refer to it.
var namingAttributes = []dwarf.Attr{
	dwarf.AttrName, dwarf.AttrLinkageName, dw.AttrMIPSLinkageName, dwarf.AttrExternal, dwarf.AttrDeclaration,
	dwarf.AttrAbstractOrigin, dwarf.AttrSpecification,
}

func (w *unitWriter) writeEntry(index int, outer *scope, withChildren bool) {
	e := w.Entries[index]
	if !w.spend(1) {
		return
	}
	w.current, w.entry, w.scope, w.siblingAt = w.first+index, e, outer, -1
	w.fields, w.specs = w.AppendFields(w.fields[:0], e), w.specs[:0]
	w.body.reset()
	w.settleScope(index)
	isBare := w.fates[w.current] == isDeleted && hasCodeAttribute(e)
	for i := range w.fields {
		// The first pass writes what is lost too, to learn what it used.
		w.isLost = isBare && !slices.Contains(namingAttributes, w.fields[i].Attr)
		w.isNaming = (isBare || isCallSite(e.Tag)) && (w.fields[i].Attr == dwarf.AttrAbstractOrigin || w.fields[i].Attr == dwarf.AttrCallOrigin)
		if !w.isLost || w.isUnused == nil {
			w.writeAttribute(&w.fields[i])
		}
	}
	w.isLost, w.isNaming = false, false
	if isBare && e.Tag == dwarf.TagSubprogram && !e.Has(dwarf.AttrDeclaration) {
		w.addSpec(dwarf.AttrDeclaration, dw.FormFlag)
		w.body.addBytes(1)
	}

	hasChildren := e.HasChildren && withChildren
	for child := range w.ChildIndexes(index) {
		hasChildren = withChildren && !w.leavesOut(w.first+child)
		if hasChildren {
			break
		}
	}
	w.entryOffsets[w.current] = len(w.out.Data)
	w.out.addULEB(w.abbreviationCode(hasChildren))
	siblingAt, hasSibling := len(w.out.Data)+w.siblingAt, w.siblingAt >= 0
	w.out.add(&w.body)

	if hasChildren {
		inner := w.scope
		if index == 0 {
			inner = nil
		}
		for child := range w.ChildIndexes(index) {
			if !w.leavesOut(w.first + child) {
				w.writeTree(child, inner)
			}
		}
		w.out.addBytes(0)
	}
	if hasSibling {
		putNumber(w.out.Data[siblingAt:][:4], uint64(len(w.out.Data)-w.newOffset))
	}
}

// addSpec gives the entry an attribute, whose field the caller adds to body.
func (w *unitWriter) addSpec(name dwarf.Attr, form dw.Form) {
	w.specs = binary.AppendUvarint(binary.AppendUvarint(w.specs, uint64(name)), uint64(form))
}

// abbreviationCode returns the code for the entry's shape. All units share one table.
func (w *unitWriter) abbreviationCode(hasChildren bool) uint64 {
	tag := w.entry.Tag
	if w.unlinks && tag == dwarf.TagSkeletonUnit {
		tag = dwarf.TagCompileUnit
	}
	children := byte(0)
	if hasChildren {
		children = 1
	}
	attributes := len(w.specs)
	w.specs = append(binary.AppendUvarint(w.specs, uint64(tag)), children)
	code, known := w.abbreviations[string(w.specs)]
	if !known {
		code = uint64(len(w.abbreviations) + 1)
		w.abbreviations[string(w.specs)] = code
		table := w.writer.section(Abbrev)
		table.addULEB(code)
		table.addBytes(slices.Concat(w.specs[attributes:], w.specs[:attributes], []byte{0, 0})...)
	}
	return code
}

func (w *unitWriter) addressOf(e dwarfread.Entry, f *dwarfread.Field) uint64 {
	address, _, err := w.AddressOf(e, f)
	w.fail(err)
	return address
}

// field returns an attribute of the entry that is being written, or nil.
func (w *unitWriter) field(name dwarf.Attr) *dwarfread.Field { return findIn(w.fields, name) }

func findIn(fields []dwarfread.Field, name dwarf.Attr) *dwarfread.Field {
	for i := range fields {
		if fields[i].Attr == name {
			return &fields[i]
		}
	}
	return nil
}

func (w *unitWriter) writeAttribute(f *dwarfread.Field) {
	switch f.Attr {
	case dwarf.AttrSibling:
		w.siblingAt = len(w.body.Data)
		w.addSpec(f.Attr, dw.FormRef4)
		w.body.addNumber(0, 4)
	case dwarf.AttrLowpc, dwarf.AttrHighpc, dwarf.AttrRanges:
		w.writeCodeAttribute(f)
	case dwarf.AttrEntrypc:
		w.writeEntryPC(f)
	case dwarf.AttrCallPC, dwarf.AttrCallReturnPC:
		w.writeAddress(f, w.addressOf(w.entry, f)+w.callShift)
	case dwarf.AttrDeclFile, dwarf.AttrCallFile:
		w.writeFile(f)
	case dwarf.AttrLoclistsBase, dwarf.AttrRnglistsBase, dw.AttrGNURangesBase: // the new lists are reached by offset
	case dw.AttrLLVMStmtSequence: // the rows are written anew
	case dw.AttrGNULocviews: // it goes with the location
	case dwarf.AttrDwoName, dw.AttrGNUDwoName, dw.AttrGNUDwoID:
		if !w.unlinks {
			w.writeValue(f)
		}
	case dwarf.AttrStartScope:
		if _, isOffset := f.Constant(); isOffset && sectionOf(f, w.Version) == "" && w.scope != nil && w.scope.isChanged {
			w.drop("DW_AT_start_scope is dropped where the code changed")
			return
		}
		w.writeValue(f)
	default:
		w.writeValue(f)
	}
}

func (w *unitWriter) writeFile(f *dwarfread.Field) {
	w.use(int(f.Number), true)
	if w.files == nil {
		w.writeValue(f)
		return
	}
	w.addSpec(f.Attr, dw.FormUdata)
	w.body.addULEB(w.files.number(f.Number))
}

// isPlainForm reports whether a form holds nothing that can refer to another place.
func isPlainForm(form dw.Form) bool {
	return form == dw.FormData1 || form == dw.FormData2 || form == dw.FormFlag || form == dw.FormFlagPresent ||
		form == dw.FormUdata || form == dw.FormSdata || form == dw.FormString
}

// writeValue writes an attribute by the class of its form alone.
func (w *unitWriter) writeValue(f *dwarfread.Field) {
	if w.Paths != nil && w.writeMappedString(f) {
		return
	}
	start, form := len(w.body.Data), f.Code()
	if isPlainForm(f.Form) {
		w.addSpec(f.Attr, form)
		w.body.addBytes(w.data[f.Offset:][:f.Size]...)
		return
	}
	var relocated []Field
	if f.Size >= 4 {
		relocated = w.relocatedIn(w.unit.section, f.Offset, f.Offset+f.Size)
	}
	into := sectionOf(f, w.Version)
	if len(relocated) == 1 && !f.IsBlock() {
		into = cmp.Or(relocated[0].Into, into)
	}
	var ok bool
	switch {
	case f.IsBlock() && f.Form != dw.FormData16:
		w.writeBlock(f)
		return
	case f.Form == dw.FormLoclistx || into == Loc || into == Loclists:
		w.writeLocationList(f)
		return
	case f.Form == dw.FormRnglistx || into == Ranges || into == Rnglists:
		w.writeRangeList(f.Attr, w.moveCode(w.rangeList(f), false).new)
		return
	case f.IsAddress() && len(relocated) == 0:
		if address, isLeft := w.m.pointer(w.addressOf(w.entry, f)); isLeft {
			w.writeAddress(f, address)
		}
		return
	case f.Form >= dw.FormRef1 && f.Form <= dw.FormRefUdata:
		form, ok = dw.FormRef4, w.addReference(&w.body, w.unit, f.Number, 4)
	case into != "":
		ok = w.addMoved(&w.body, Field{Size: f.Size, Into: into}, f.Number)
		if !ok && into != Info {
			w.drop("attribute %#x is dropped, since its place in %s cannot be found again", uint32(f.Attr), into)
		}
	default:
		ok = w.copyWithFields(&w.body, w.data[:f.Offset+f.Size], f.Offset, relocated)
	}
	if !ok {
		w.body.Data = w.body.Data[:start]
		return
	}
	w.addSpec(f.Attr, form)
	switch f.Form {
	case dw.FormImplicitConst:
		w.specs = leb.AppendSigned(w.specs, int64(f.Number))
	case dw.FormStrx, dw.FormStrx1, dw.FormStrx2, dw.FormStrx3, dw.FormStrx4:
		if w.isRecording {
			w.stringSlots[w.StringField(f.Number).Offset] = true
		}
	}
}

// writeAddress gives an attribute a new address. It keeps an index into .debug_addr
// if the element there has moved to the same address.
func (w *unitWriter) writeAddress(f *dwarfread.Field, address uint64) {
	if f.IsAddress() && f.Form != dw.FormAddr {
		if element, ok := w.m.pointer(w.addressOf(w.entry, f)); ok && element == address {
			w.addSpec(f.Attr, f.Code())
			w.body.addBytes(w.data[f.Offset:][:f.Size]...)
			return
		}
	}
	w.addSpec(f.Attr, dw.FormAddr)
	w.addAddress(&w.body.Piece, address, w.Unit.AddressSize)
}

// writeOffset gives the entry an attribute that holds an offset into a section.
func (w *unitWriter) writeOffset(name dwarf.Attr, section string, offset int) {
	form := dw.FormSecOffset
	switch {
	case w.Version >= 4:
	case w.OffsetSize == 8:
		form = dw.FormData8
	default:
		form = dw.FormData4
	}
	w.addSpec(name, form)
	w.body.addField(uint64(offset), w.OffsetSize, section)
}
