package spirv

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/target"
)

type typeKind uint8

const (
	opaqueKind typeKind = iota
	integerKind
	floatKind
	pointerKind
	aliasKind
	arrayKind
	compositeKind
)

// valueType is a type in one layout, with what it takes to find its parts.
// Sizes are in bytes, and 0 if unknown.
type valueType struct {
	handle      dwarfgen.Type
	kind        typeKind
	size, align int
	depth       int
	signed      bool
	assumed     bool // its layout is not from the module or the compiler
	scattered   bool // a column of a row-major matrix

	element       *valueType // of an array; for an alias, the end of the chain
	count, stride int
	composite     *composite
}

// void is also what a type that cannot be read becomes.
var void = &valueType{}

func (t *valueType) underlying() *valueType {
	if t.kind == aliasKind {
		return t.element
	}
	return t
}

// innermost returns the underlying type, or for an array that of its last dimension's elements.
func (t *valueType) innermost() *valueType {
	for t = t.underlying(); t.kind == arrayKind; {
		t = t.element.underlying()
	}
	return t
}

// storage is the core type that a value is stored as, with the decorations that
// reach it from outside. The zero storage is unknown.
type storage struct {
	core         ID
	matrixStride uint32
	rowMajor     bool
	room         uint32 // the stride of the array whose element it is
}

type typeKey struct {
	id ID
	storage
}

type typeStore struct {
	types      map[typeKey]*valueType // nil while being made
	firstType  map[ID]*valueType
	stated     map[ID]bool // whether a composite gives its own layout
	incomplete []*valueType
}

func newTypeStore() typeStore {
	return typeStore{types: map[typeKey]*valueType{}, firstType: map[ID]*valueType{}, stated: map[ID]bool{}}
}

// typeOperand returns the type that operand i names.
func (im *Importer) typeOperand(in *instruction, i int, s storage) *valueType {
	named := im.untemplated(im.operand(in, i))
	if named != none && !named.isType && !isDebugType(named.op) {
		im.wrongOperand(in, i, "a type")
		return void
	}
	return im.typeOf(named, s)
}

// requiredType is typeOperand where DWARF has no room for void.
func (im *Importer) requiredType(in *instruction, i int, s storage) *valueType {
	if t := im.typeOperand(in, i, s); t != void {
		return t
	}
	return im.opaque("unknown")
}

func isDebugType(op opcode) bool {
	switch op {
	case debugMemberPointer, debugMatrix, debugVectorByID, debugCooperativeMatrix, debugDynamicArray, debugStringType, debugSubrange:
		return true
	}
	return op >= debugBasic && op <= debugComposite
}

// typeOf converts a debug or core type. It never looks inside a composite that
// states its size, so a cycle that it meets is not one through a pointer member.
func (im *Importer) typeOf(in *instruction, s storage) *valueType {
	if in == none || in.op == opTypeVoid || im.err != nil {
		return void
	}
	switch {
	case in.isType:
		s.core = in.id
	case in.op == debugComposite && s.core == 0 && im.firstType[in.id] != nil:
		return im.firstType[in.id]
	case in.op == debugComposite && im.statesLayout(in) && !im.hasOffsets(s.core), in.op == debugBasic, in.op == debugEnum:
		s = storage{}
	}
	key := typeKey{in.id, s}
	if t, seen := im.types[key]; seen {
		if t == nil {
			im.malformed(in, "the type is defined in terms of itself")
			return void
		}
		return t
	}
	if !im.spend(in, 1+len(in.args)) || !im.enter(in) {
		return void
	}
	defer im.leave()
	im.types[key] = nil
	t := im.convertType(in, s)
	if !im.check(in) || !im.checkDepth(in, t.depth) {
		t = void
	}
	im.types[key] = t
	if im.firstType[in.id] == nil {
		im.firstType[in.id] = t
	}
	return t
}

func (im *Importer) convertType(in *instruction, s storage) *valueType {
	switch in.op {
	case debugBasic:
		return im.basicType(in)
	case debugPointer:
		core := im.p.definition(s.core)
		if s = (storage{}); core.op == opTypePointer {
			s.core = ID(core.arg(1))
		}
		return im.pointerTo(im.typeOperand(in, 0, s), im.number(in, 1), im.number(in, 2))
	case debugQualifier:
		return im.qualifiedType(in, s)
	case debugTypedef:
		name, base := im.text(in, 0), im.typeOperand(in, 1, s)
		if name == "" {
			return base
		}
		return alias(im.m.Typedef(dwarfgen.Typedef{Name: name, Type: base.handle, Pos: im.position(in, 2), Owner: im.ownerOperand(in, 5)}), base)
	case debugArray:
		if im.isDynamic(in) {
			return im.dynamicArray(in)
		}
		return im.arrayType(in, s)
	case debugVector:
		return im.vectorOf(in, im.requiredType(in, 0, storage{}), im.size(in, uint64(im.number(in, 1))))
	case debugVectorByID:
		return im.vectorOf(in, im.requiredType(in, 0, storage{}), im.count(in, 1))
	case debugMatrix:
		return im.matrixOf(in, im.requiredType(in, 0, storage{}), im.count(in, 1), s)
	case debugFunctionType:
		sig := im.signature(in)
		return &valueType{handle: im.m.FunctionType(sig.result, sig.parameters...), depth: sig.depth + 1}
	case debugEnum:
		return im.enumType(in)
	case debugComposite, opTypeStruct:
		if in.op == debugComposite && im.isDeclaredOnly(in) && im.hasOffsets(s.core) {
			return im.bufferType(in, s)
		}
		return im.compositeType(in, s)
	case debugMemberPointer:
		member := im.requiredType(in, 0, storage{})
		return im.pointerLike(im.m.MemberPointer(member.handle, im.requiredType(in, 1, storage{}).handle), member)
	case debugCooperativeMatrix:
		return im.opaque("cooperative matrix") // spread over the lanes as the compiler sees fit
	case debugDynamicArray:
		return im.dynamicArray(in)
	case debugStringType:
		return im.stringType(in)
	case debugSubrange:
		im.warnf(in, "a subrange that is used as a type is left opaque")
		return im.opaque("subrange")
	}
	return im.coreType(in, s)
}

func (im *Importer) opaque(name string) *valueType { return &valueType{handle: im.m.Unspecified(name)} }

func alias(handle dwarfgen.Type, of *valueType) *valueType {
	return &valueType{handle: handle, kind: aliasKind, element: of.underlying(), depth: of.depth + 1}
}

// Encodings of DebugTypeBasic.
const (
	encodingAddress = iota + 1
	encodingBoolean
	encodingFloat
	encodingSigned
	encodingSignedChar
	encodingUnsigned
	encodingUnsignedChar
	encodingComplex
)

func (im *Importer) basicType(in *instruction) *valueType {
	name, size, encoding := im.text(in, 0), im.byteSize(in, 1), im.number(in, 2)
	if name == "void" && size == 0 {
		return void
	}
	if encoding > encodingComplex {
		im.warnf(in, "a type with unknown encoding %d is left opaque", encoding)
	}
	name = cmp.Or(name, "unknown")
	if size != 0 && (encoding == 0 || encoding > encodingComplex) {
		return im.unencoded(name, size)
	}
	if encoding == encodingFloat && in.dialect == shader {
		if format := im.constantOf(im.p.peek(in, 4)); format.known() {
			return im.floatInFormat(name, size, format.bits)
		}
	}
	return im.scalar(name, size, encoding)
}

// unencoded returns a type that has a size, but none of SPIR-V's encodings.
func (im *Importer) unencoded(name string, size int) *valueType {
	switch t := (&valueType{size: size, align: size}); {
	case slices.Contains([]string{"char8_t", "char16_t", "char32_t", "char"}, name) && size != 3 && size <= 4:
		t.handle, t.kind = im.m.UTF(name, size), integerKind
		return t
	case name == "complex":
		return im.scalar(name, size, encodingComplex)
	default:
		t.handle = im.m.Struct(dwarfgen.Composite{Name: name, Size: size})
		return t
	}
}

// floatInFormat gives the base type a name that tells its format, since DWARF
// has no other way.
func (im *Importer) floatInFormat(name string, size int, format uint64) *valueType {
	const bfloat16, e4m3, e5m2 = 0, 4214, 4215
	base := name
	switch {
	case format == bfloat16 && size == 2 && name != "__bf16":
		base = "bfloat16"
	case format == e4m3 && !strings.Contains(name, "e4m3"):
		base = "float8_e4m3"
	case format == e5m2 && !strings.Contains(name, "e5m2"):
		base = "float8_e5m2"
	}
	t := im.scalar(base, size, encodingFloat)
	if base == name || name == "" {
		return t
	}
	return alias(im.m.Typedef(dwarfgen.Typedef{Name: name, Type: t.handle}), t)
}

func (im *Importer) scalar(name string, size int, encoding uint32) *valueType {
	if size == 0 || encoding == 0 || encoding > encodingComplex {
		return im.opaque(name)
	}
	m := im.m
	build := [...]func(string, int) dwarfgen.Type{m.Address, m.Bool, m.Float, m.Signed, m.SignedChar, m.Unsigned, m.UnsignedChar, m.Complex}
	t := &valueType{handle: build[encoding-1](name, size), kind: integerKind, size: size, align: size}
	switch encoding {
	case encodingFloat:
		t.kind = floatKind
	case encodingComplex:
		t.kind, t.align = opaqueKind, size/2
	case encodingSigned, encodingSignedChar:
		t.signed = true
	}
	return t
}

const physicalStorageBuffer = 5349

// spaces holds the storage classes that are an address space.
var spaces = map[uint32]target.Space{
	0: target.Constant, 2: target.Constant, 9: target.Constant, // UniformConstant, Uniform, PushConstant
	4: target.Shared,                     // Workgroup
	6: target.Private, 7: target.Private, // Private, Function
	8: target.Generic,
	5: target.Global, 12: target.Global, physicalStorageBuffer: target.Global, // CrossWorkgroup, StorageBuffer
	5936: target.Global, 5937: target.Global, // Intel's DeviceOnly and HostOnly
}

func (im *Importer) pointerTo(to *valueType, storageClass, flags uint32) *valueType {
	space := spaces[storageClass]
	if arch.Ref(im.m.Target()).Spec().SpaceOf(arch.Space(space)) == nil {
		space = target.DefaultSpace
	}
	build := im.m.Pointer
	if flags&flagReference != 0 {
		build = im.m.Reference
	} else if flags&flagRvalue != 0 {
		build = im.m.RvalueReference
	}
	return im.pointerLike(build(to.handle, space), to)
}

func (im *Importer) pointerLike(handle dwarfgen.Type, to *valueType) *valueType {
	return &valueType{handle: handle, kind: pointerKind, size: im.p.pointerSize, align: im.p.pointerSize, depth: to.depth + 1}
}

func (im *Importer) qualifiedType(in *instruction, s storage) *valueType {
	base, qualifier := im.typeOperand(in, 0, s), im.number(in, 1)
	build := [...]func(dwarfgen.Type) dwarfgen.Type{im.m.Const, im.m.Volatile, im.m.Restrict, im.m.Atomic}
	if qualifier >= uint32(len(build)) {
		im.warnf(in, "unknown type qualifier %d is left out", qualifier)
		return base
	}
	return alias(build[qualifier](base.handle), base)
}

func (im *Importer) enumType(in *instruction) *valueType {
	base, flags := im.typeOperand(in, 1, storage{}), im.number(in, 7)
	e := dwarfgen.Enum{
		Name: im.text(in, 0), Type: base.handle, Size: cmp.Or(im.byteSize(in, 6), base.underlying().size),
		Pos: im.position(in, 2), Owner: im.ownerOperand(in, 5), Scoped: flags&flagEnumClass != 0,
	}
	t := &valueType{kind: integerKind, size: e.Size, signed: base.underlying().signed, depth: base.depth + 1}
	for i := 8; i+1 < len(in.args); i += 2 {
		value := im.constantOf(im.operand(in, i))
		if !value.known() {
			im.warnf(in, "an enumerator whose value is not a constant is left out")
			continue
		}
		if im.text(in, i+1) == "" {
			im.warnf(in, "an enumerator with no name is left out")
			continue
		}
		if e.Size == 0 {
			t.size = max(t.size, (value.width+7)/8)
		}
		e.Values = append(e.Values, dwarfgen.Enumerator{Name: im.text(in, i+1), Value: value.as(t)})
	}
	e.Size, t.align = t.size, t.size
	e.DeclaredOnly = len(e.Values) == 0 && (flags&flagForward != 0 || e.Size == 0)
	t.handle = im.m.Enum(e)
	return t
}

type signature struct {
	result     dwarfgen.Type
	parameters []dwarfgen.Type
	hasThis    bool
	depth      int
}

// signature reads a DebugTypeFunction, or none.
func (im *Importer) signature(in *instruction) signature {
	var sig signature
	im.spend(in, len(in.args))
	for i := 1; i < len(in.args); i++ {
		t := im.typeOperand(in, i, storage{})
		if sig.depth = max(sig.depth, t.depth); i == 1 {
			sig.result = t.handle
		} else {
			sig.parameters = append(sig.parameters, t.handle)
		}
	}
	if first := im.p.peek(in, 2); first.op == debugPointer {
		sig.hasThis = im.number(first, 2)&flagObjectPointer != 0
	}
	return sig
}

// templateParameters returns those of a composite or function.
func (im *Importer) templateParameters(of *instruction) []dwarfgen.TemplateParameter {
	if template := im.templates[of.id]; template != nil {
		return im.parameterList(template, 1, true)
	}
	return nil
}

func (im *Importer) parameterList(list *instruction, first int, outermost bool) []dwarfgen.TemplateParameter {
	var parameters []dwarfgen.TemplateParameter
	for i := first; i < len(list.args) && im.spend(list, 1); i++ {
		in := im.operandOf(list, i, "a template parameter", debugTemplateParameter, debugTemplateTemplate, debugTemplatePack)
		p := dwarfgen.TemplateParameter{Name: im.text(in, 0)}
		// The translator swaps the numbers of the last two kinds, so they go by shape.
		switch {
		case in == none:
			continue
		case in.op == debugTemplateParameter:
			t, value := im.typeOperand(in, 1, storage{}), im.operand(in, 2)
			c := im.constantOf(value)
			if value != none && !c.known() {
				im.warnf(in, "a template argument that is not an integer is left out")
				continue
			}
			p.Type, p.HasValue, p.Value = t.handle, c.known(), c.as(t)
		case im.p.peek(in, 1).op == opString:
			p.Template = im.text(in, 1)
		case outermost:
			p.IsPack, p.Pack = true, im.parameterList(in, 4, false)
		default:
			im.warnf(in, "a template parameter pack inside another is left out")
			continue
		}
		parameters = append(parameters, p)
	}
	return parameters
}
