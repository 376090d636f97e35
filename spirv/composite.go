package spirv

import (
	"strings"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
)

// Origin says where a layout comes from.
type Origin uint8

// The origins.
const (
	// Stated is a layout that the debug information gives.
	Stated Origin = iota
	// Decorated is one that the Offset, ArrayStride and MatrixStride decorations give.
	Decorated
	// Assumed is one that the module leaves to the compiler, as it does for a
	// shader's locals. Members are then aligned to their scalars, and arrays packed.
	Assumed
)

// StructLayout is a struct, class or union as [Options] shows it to the compiler,
// which may change Size and each member's Offset. Both are in bytes.
type StructLayout struct {
	ID      ID // of the type
	Name    string
	Origin  Origin
	Size    int
	Members []MemberLayout // its bases and non-static members, in order
}

// MemberLayout is a member of a [StructLayout].
type MemberLayout struct {
	Name         string // empty for a base
	Offset, Size int
}

// Tags of DebugTypeComposite.
const tagClass, tagUnion = 0, 2

// composite is what a valueType of that kind needs to be completed. Its handle
// is a forward one, so that pointers and nested types can name it meanwhile.
type composite struct {
	in       *instruction
	storage  storage
	parts    []part
	started  bool
	complete bool
}

// field is a base or a non-static member on its way to being laid out.
type field struct {
	dwarfgen.Member
	in     *instruction
	typ    *valueType
	isBase bool
}

func (im *Importer) compositeType(in *instruction, s storage) *valueType {
	t := &valueType{handle: im.m.Forward(), kind: compositeKind, composite: &composite{in: in, storage: s}}
	if im.statesLayout(in) && !im.hasOffsets(s.core) && im.options.Struct == nil {
		t.size = im.byteSize(in, 7)
	}
	im.incomplete = append(im.incomplete, t)
	return t
}

func (im *Importer) completeTypes() {
	for i := 0; i < len(im.incomplete); i++ { // it grows meanwhile
		im.complete(im.incomplete[i])
	}
	im.incomplete = im.incomplete[:0]
}

// sized returns the underlying type, with its size worked out.
func (im *Importer) sized(t *valueType) *valueType {
	if t = t.underlying(); t.size == 0 {
		im.complete(t)
	}
	return t
}

// layoutOperand returns where a member's or base's Offset is. Size and Flags follow it.
func layoutOperand(in *instruction) int {
	i := 1
	if in.op == debugMember {
		i = 5
	}
	if in.dialect == openCL { // which also names the owner
		i++
	}
	return i
}

// statesLayout reports whether a composite's own offsets mean something.
// glslang writes zeros for all of them, and for the sizes.
func (im *Importer) statesLayout(in *instruction) bool {
	stated, known := im.stated[in.id]
	if known || in.op != debugComposite {
		return stated
	}
	flags, fields, anyOffset := im.number(in, 8), 0, false
	for i := 9; i < len(in.args); i++ {
		member := im.operand(in, i)
		if member.op != debugMember {
			continue
		}
		at := layoutOperand(member)
		if memberFlags := im.number(member, at+2); memberFlags&flagStatic == 0 {
			flags |= memberFlags & flagUnknownLayout
			anyOffset = anyOffset || im.integer(member, at) != 0
			fields++
		}
	}
	// An OpenCL struct's members may share offset 0, when all but one are empty.
	zerosAreReal := fields < 2 || im.number(in, 1) == tagUnion || im.p.isOpenCL
	stated = flags&flagUnknownLayout == 0 && (anyOffset || fields == 0 || zerosAreReal && im.integer(in, 7) != 0)
	im.stated[in.id] = stated
	return stated
}

func (im *Importer) hasOffsets(core ID) bool {
	_, has := im.p.decorations[decorated{subject{core, 1}, decorationOffset}]
	return has
}

func (im *Importer) decoratedOffset(core *instruction, member int) uint64 {
	return uint64(im.p.decorations[decorated{subject{core.id, member + 1}, decorationOffset}])
}

// contradicts reports whether the decorations, which are what the hardware goes
// by, put a field elsewhere than the debug information does.
func (im *Importer) contradicts(core *instruction, fields []field) bool {
	for i := 0; i < len(fields) && im.hasOffsets(core.id); i++ {
		if in := fields[i].in; im.integer(in, layoutOperand(in))/8 != im.decoratedOffset(core, i) {
			return true
		}
	}
	return false
}

// memberStorage returns how member i, from 0, of a core struct is stored.
func (im *Importer) memberStorage(core *instruction, i int) storage {
	if core.op != opTypeStruct {
		return storage{}
	}
	member := subject{core.id, i + 1}
	_, rowMajor := im.p.decorations[decorated{member, decorationRowMajor}]
	return storage{core: ID(core.arg(i)), matrixStride: im.p.decorations[decorated{member, decorationMatrixStride}], rowMajor: rowMajor}
}

// complete lays out and defines t, if it is a composite that still needs it.
func (im *Importer) complete(t *valueType) {
	c := t.composite
	if c == nil || c.complete {
		return
	}
	if c.started {
		im.malformed(c.in, "the type holds itself")
	}
	if !im.enter(c.in) {
		return
	}
	defer im.leave()
	c.started = true
	in, core := c.in, im.p.definition(c.storage.core)
	var (
		out    dwarfgen.Composite
		fields []field
		tag    uint32 = 1
	)
	if in.op == opTypeStruct {
		out.Name, fields = im.p.name(in), im.coreFields(in)
	} else {
		tag, out, core = im.number(in, 1), im.compositeHead(in), im.matchingStruct(in, core)
		fields = im.debugFields(in, core)
	}
	if !out.DeclaredOnly {
		im.layOut(t, &out, fields, core, tag == tagUnion)
		im.addMembers(t, &out, fields)
	}
	build := im.m.Struct
	switch tag {
	case tagClass:
		build = im.m.Class
	case tagUnion:
		build = im.m.Union
	}
	if im.err == nil {
		im.m.Define(t.handle, build(out))
	}
	c.complete = im.check(in)
	im.declareMethods(t)
}

func (im *Importer) compositeHead(in *instruction) dwarfgen.Composite {
	out := dwarfgen.Composite{Name: im.text(in, 0), Pos: im.position(in, 2), Owner: im.ownerOperand(in, 5), Templates: im.templateParameters(in)}
	im.scopeOf(in) // refuses composites that own each other
	// The translator gives the symbol of the type's name, by which gdb would then know the type.
	if linkage := im.text(in, 6); linkage != out.Name && !strings.HasPrefix(linkage, "@") && !strings.HasPrefix(linkage, "_ZTS") {
		out.LinkageName = linkage
	}
	out.DeclaredOnly = im.isDeclaredOnly(in)
	return out
}

func (im *Importer) isDeclaredOnly(in *instruction) bool {
	return len(in.args) == 9 && (im.number(in, 8)&flagForward != 0 || im.operand(in, 7) == none)
}

// bufferType returns what a buffer holds, whose own type DXC leaves opaque. That
// is its template argument, as for ConstantBuffer<T>; an array of those, as for
// StructuredBuffer<T>; or else the core struct that it is stored as.
func (im *Importer) bufferType(in *instruction, s storage) *valueType {
	core, parameter := im.p.definition(s.core), none
	if template := im.templates[in.id]; template != nil && im.p.peek(template, 1).op == debugTemplateParameter {
		parameter = im.p.peek(template, 1)
	}
	switch argument := im.untemplated(im.operand(parameter, 1)); {
	case !isDebugType(argument.op) || argument == in:
	case len(core.args) == 1 && im.p.peek(core, 0).op == opTypeRuntimeArray:
		stride, element := im.elementStorage(in, im.memberStorage(core, 0))
		return im.arrayOf(in, im.requiredType(parameter, 1, element), dimension{count: dwarfgen.UnknownCount}, stride)
	case argument.op == debugComposite && !im.isDeclaredOnly(argument) && im.matchingStruct(argument, core) == core:
		return im.typeOf(argument, s)
	}
	return im.typeOf(core, storage{})
}

// isField reports whether a listed member takes room in the object.
func (im *Importer) isField(in *instruction) bool {
	return in.op == debugInheritance || in.op == debugMember && im.number(in, layoutOperand(in)+2)&flagStatic == 0
}

// matchingStruct returns core if its members are those of the composite, or none.
func (im *Importer) matchingStruct(in, core *instruction) *instruction {
	fields := 0
	for i := 9; i < len(in.args); i++ {
		if im.isField(im.operand(in, i)) {
			fields++
		}
	}
	if core.op == opTypeStruct && len(core.args) == fields {
		return core
	}
	if fields > 0 && im.hasOffsets(core.id) && !im.statesLayout(in) {
		im.warnf(in, "the type has %d members but is stored as id %d, which has %d: its decorations are left out", fields, core.id, len(core.args))
	}
	return none
}

func (im *Importer) debugFields(owner, core *instruction) []field {
	var fields []field
	for i := 9; i < len(owner.args); i++ {
		in := im.operand(owner, i)
		if !im.isField(in) {
			continue
		}
		at, s := layoutOperand(in), im.memberStorage(core, len(fields))
		f := field{in: in, isBase: in.op == debugInheritance}
		if f.isBase {
			f.typ, f.Access = im.requiredType(in, at-1, s), accessOf(im.number(in, at+2))
		} else {
			f.Member, f.typ = im.member(in, s)
		}
		fields = append(fields, f)
	}
	return fields
}

func (im *Importer) member(in *instruction, s storage) (dwarfgen.Member, *valueType) {
	t, flags := im.requiredType(in, 1, s), im.number(in, layoutOperand(in)+2)
	return dwarfgen.Member{
		Name: im.text(in, 0), Type: t.handle, Pos: im.position(in, 2), Access: accessOf(flags),
		Static: flags&flagStatic != 0, Artificial: flags&flagArtificial != 0,
	}, t
}

// held returns a field's underlying type, with all that it holds laid out.
func (im *Importer) held(t *valueType) *valueType {
	im.complete(t.innermost())
	return t.underlying()
}

// layOut gives the fields their offsets, and the type its size.
func (im *Importer) layOut(t *valueType, out *dwarfgen.Composite, fields []field, core *instruction, isUnion bool) {
	in := t.composite.in
	l := StructLayout{ID: in.id, Name: out.Name, Origin: Assumed, Members: make([]MemberLayout, len(fields))}
	if im.statesLayout(in) && !im.contradicts(core, fields) {
		l.Origin, l.Size = Stated, im.byteSize(in, 7)
	} else if im.hasOffsets(core.id) {
		l.Origin = Decorated
	}
	end, last := 0, 0 // of the data, and of what must lie within the size
	t.align = 1
	for i := range fields {
		f := &fields[i]
		ft := im.held(f.typ)
		size := ft.size
		switch {
		case l.Origin == Stated:
			size = im.placeAsStated(f, ft)
		case l.Origin == Decorated:
			f.Offset = im.size(in, im.decoratedOffset(core, i))
		case !isUnion:
			f.Offset = im.alignUp(in, end, ft.align)
		}
		end, last = max(end, im.sum(in, f.Offset, size)), max(last, f.Offset)
		if ft.kind != arrayKind && ft.kind != compositeKind { // whose padding may lie past the end
			last = max(last, im.sum(in, f.Offset, size))
		}
		t.align, t.assumed = max(t.align, ft.align), t.assumed || ft.assumed
		l.Members[i] = MemberLayout{f.Name, f.Offset, size}
	}
	switch room := im.size(in, uint64(t.composite.storage.room)); {
	case l.Origin == Stated && l.Size >= last && (l.Size != 0 || im.p.isOpenCL):
	case l.Origin == Stated && l.Size != 0:
		im.warnf(in, "the type's members lie past its size, which is raised to hold them")
		l.Size = end
	case l.Origin == Decorated: // in a scalar layout, the next member may follow at once
		l.Size = max(room, end)
	default:
		l.Size = im.alignUp(in, end, t.align)
	}
	if im.options.Struct == nil {
		t.assumed = t.assumed || l.Origin == Assumed && len(fields) > 1
	} else {
		im.overrideLayout(in, &l, fields)
	}
	t.size, out.Size = l.Size, l.Size
}

// placeAsStated returns how many bytes the field touches.
func (im *Importer) placeAsStated(f *field, t *valueType) int {
	at := layoutOperand(f.in)
	offset, bits := im.integer(f.in, at), im.integer(f.in, at+1)
	f.Offset = im.size(f.in, offset/8)
	differs := offset%8 != 0 || bits != 8*uint64(t.size) || im.number(f.in, at+2)&flagBitField != 0
	if f.isBase || t.kind != integerKind || bits == 0 || bits > 8*uint64(t.size) || !differs {
		return t.size
	}
	f.Bits, f.BitOffset = im.size(f.in, bits), int(offset%8)
	return (f.BitOffset + f.Bits + 7) / 8
}

func (im *Importer) overrideLayout(in *instruction, l *StructLayout, fields []field) {
	im.options.Struct(l)
	if len(l.Members) != len(fields) || l.Size < 0 {
		im.fail(in, dwarfgen.ErrInvalid, "a layout must keep its members, and have a size of 0 or more")
		return
	}
	l.Size = im.size(in, uint64(l.Size))
	for i := range fields {
		fields[i].Offset = l.Members[i].Offset
	}
}

func (im *Importer) alignUp(at *instruction, n, align int) int {
	if align <= 1 || n%align == 0 {
		return n
	}
	return im.sum(at, n, align-n%align)
}

// addMembers puts the fields, and then the static members, into out.
func (im *Importer) addMembers(t *valueType, out *dwarfgen.Composite, fields []field) {
	c := t.composite
	for _, f := range fields {
		c.parts = append(c.parts, part{f.typ, f.Offset, f.Bits, f.BitOffset})
		if f.isBase {
			out.Bases = append(out.Bases, dwarfgen.Base{Type: f.typ.handle, Offset: f.Offset, Access: f.Access})
		} else {
			out.Members = append(out.Members, f.Member)
		}
	}
	for i := 9; i < len(c.in.args) && c.in.op == debugComposite; i++ {
		switch in := im.untemplated(im.operand(c.in, i)); {
		case in.op == debugMember && !im.isField(in):
			static, typ := im.member(in, storage{})
			if value := im.operand(in, layoutOperand(in)+3); im.constantOf(value).known() {
				static.HasValue, static.Value = true, im.constantOf(value).as(typ)
			} else if value != none {
				im.warnf(in, "a static member's value that is no scalar is left out")
			}
			out.Members = append(out.Members, static)
		case in != none && !im.isField(in) && in.op != debugFunction && in.op != debugDeclaration && !isDebugType(in.op):
			im.wrongOperand(c.in, i, "a member")
		}
	}
}

func (im *Importer) declareMethods(t *valueType) {
	in := t.composite.in
	for i := 9; i < len(in.args) && in.op == debugComposite && t == im.firstType[in.id]; i++ {
		if method := im.untemplated(im.operand(in, i)); method.op == debugDeclaration {
			im.declaration(method)
		}
	}
}
