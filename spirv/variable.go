package spirv

import (
	"cmp"
	"math"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
)

// variable is one of the source. It is declared anew in each copy of its function.
type variable struct {
	in        *instruction
	name      string
	typ       *valueType
	pos       dwarfgen.Pos
	scope     *scope
	parameter int // from 1; 0 for other variables
	info      dwarfgen.VariableInfo

	// For a global or a static local:
	storage   *use
	copies    []dwarfgen.Variable
	locations []dwarfgen.Location // from BindGlobal
}

type parameter struct {
	function *function
	number   int
}

// use ties a result id to a variable, or to part of one.
type use struct {
	in       *instruction
	variable *variable
	body     *body // nil for a global or a static local
	call     *call
	value    *instruction // none where the variable has no value
	typ      *valueType   // of the part, unless it is a fragment
	expression
	throughout bool   // it holds wherever the variable is in scope
	image      []byte // of a part that was cut from a constant
}

// Holding says that a result id holds a variable, or part of one.
type Holding struct {
	Name string
	Type dwarfgen.Type // of the whole variable
	Pos  dwarfgen.Pos  // of its declaration
	// Word is the instruction that says so. Unless Throughout is set, it is a
	// DebugValue, which lasts until the next one for the same bits.
	Word       Word
	Throughout bool
	// BitOffset and Bits are the part of the variable. Bits is 0 for all of it.
	BitOffset, Bits int
	// The id plus Addend is the part's value or, if IsAddress, its address.
	IsAddress bool
	Addend    int64

	use *use
}

// Holdings returns the variables that id holds, in the module's order. A
// compiler can use it to tell which values are worth tracking.
func (im *Importer) Holdings(id ID) []Holding {
	var holdings []Holding
	for _, u := range im.uses[id] {
		holdings = append(holdings, Holding{
			Name: u.variable.name, Type: u.variable.typ.handle, Pos: u.variable.pos, Word: u.in.word, Throughout: u.throughout,
			BitOffset: int(u.bitOffset), Bits: int(u.bits), IsAddress: u.isAddress, Addend: u.addend, use: u,
		})
	}
	return holdings
}

func (im *Importer) addVariable(v *variable) {
	im.variables[v.in.id] = v
	if v.scope.isCode() {
		if key := (parameter{v.scope.function, v.parameter}); im.parameters[key] {
			im.warnf(v.in, "a second parameter %d is taken for a local", v.parameter)
			v.parameter = 0
		} else if v.parameter != 0 {
			im.parameters[key] = true
		}
		v.scope.function.variables = append(v.scope.function.variables, v)
		return
	}
	v.parameter = 0
	im.globals, im.topNames[v.name] = append(im.globals, v), true
}

func (im *Importer) addUse(u *use) *use {
	if u.value.op == opUndef {
		u.value = none
	}
	if u.value != none && !u.unreadable {
		im.uses[u.value.id] = append(im.uses[u.value.id], u)
	}
	return u
}

func (im *Importer) readGlobals() {
	if im.isPlain {
		im.readPlainGlobals()
	}
	im.each(func(in *instruction) {
		if in.op == debugGlobal {
			im.readGlobal(in)
		}
	})
	im.completeTypes()
}

func (im *Importer) readGlobal(in *instruction) {
	value, flags := im.operand(in, 7), im.number(in, 8)
	v := &variable{
		in: in, name: im.text(in, 0), pos: im.position(in, 2), scope: im.scopeOperand(in, 5),
		typ: im.typeOperand(in, 1, storage{core: im.p.pointee(value).id}),
	}
	v.info.Artificial = flags&flagArtificial != 0
	if member := im.operand(in, 9); member.op == debugMember && im.listedBy[member.id] != nil {
		v.scope, v.pos = im.scopeOf(im.listedBy[member.id]), im.position(member, 2)
	}
	if !v.scope.isCode() {
		v.info.Owner, v.info.Local = im.owner(v.scope), flags&flagLocal != 0
		if linkage := im.text(in, 6); linkage != v.name {
			v.info.LinkageName = linkage
		}
	}
	im.addVariable(v)
	u := &use{in: in, variable: v, typ: v.typ, value: value, throughout: true}
	if value.op == debugExpression {
		u.value, u.expression = none, im.expressionOf(value)
	}
	u.isAddress = u.isAddress || value.op.isVariable()
	v.storage = im.addUse(u)
}

// localOf reads a DebugLocalVariable, which is stored as the core type, if that
// is not none. One that lies in no function, as glslang has HLSL's statics, is a global.
func (im *Importer) localOf(in, core *instruction) *variable {
	if v, seen := im.variables[in.id]; seen || in.op != debugLocal {
		return v
	}
	v := &variable{
		in: in, name: im.text(in, 0), typ: im.typeOperand(in, 1, storage{core: core.id}), pos: im.position(in, 2),
		scope: im.scopeOperand(in, 5), info: dwarfgen.VariableInfo{Artificial: im.number(in, 6)&(flagArtificial|flagObjectPointer) != 0},
	}
	number := in.arg(7)
	if !im.literalParameters {
		number = im.number(in, 7)
	}
	if number <= math.MaxUint16 {
		v.parameter = int(number)
	} else {
		im.warnf(in, "a parameter whose number is past %d is taken for a local", math.MaxUint16)
	}
	im.addVariable(v)
	return v
}

// readUse reads a DebugDeclare or DebugValue, and leaves its body and call to
// the caller unless the operand names the call. It may return nil.
func (im *Importer) readUse(in *instruction) *use {
	u := &use{in: in, value: im.p.peek(in, 1), throughout: in.op == debugDeclare}
	u.expression = im.expressionOf(im.operandOf(in, 2, "an expression", debugExpression))
	if u.value == none {
		im.warnf(in, "operand 1 is id %d, which is not defined: the location is left out", in.arg(1))
	} else if u.value.op.isDebug() {
		u.value = none
	}
	if u.throughout && !im.isPassedByValue(u.value) {
		if u.isAddress {
			im.warnf(in, "a location behind two pointers is left out")
			u.unreadable = true
		}
		u.isAddress = true
	}
	core := im.p.definition(u.value.typ)
	if u.isAddress {
		core = im.p.pointee(u.value)
	}
	if u.isFragment || len(in.args) > 3 {
		core = none
	}
	named := im.operandOf(in, 0, "a variable", debugLocal, debugInlinedVariable, debugGlobal)
	if named.op == debugInlinedVariable {
		u.call, named = im.callOperand(named, 1), im.operandOf(named, 0, "a variable", debugLocal)
	}
	if u.variable = im.localOf(named, core); u.variable == nil {
		return nil
	}
	if stored := u.variable.storage; stored != nil && (stored.value != none || stored.literal.known()) {
		im.warnf(in, "a second location, which a function gives global %.80q, is left out", u.variable.name)
		return nil
	}
	if !im.selectPart(u) {
		im.warnf(in, "a location for a part that variable %.80q does not have, or not at a fixed place, is left out", u.variable.name)
		u.expression = expression{unreadable: true}
	}
	return u
}

// isPassedByValue finds the parameters that glslang declares although they are no address.
func (im *Importer) isPassedByValue(value *instruction) bool {
	t := im.p.definition(value.typ)
	return value.op == opFunctionParameter && t != none && t.op != opTypeUntypedPointer && !im.isReference(value)
}

// selectPart follows the indexes, and leaves in u the bits that they and its fragment name.
func (im *Importer) selectPart(u *use) bool {
	u.typ = u.variable.typ
	if len(u.in.args) == 3 && !u.isFragment {
		return true
	}
	whole := 8 * int64(im.sized(u.typ).size)
	offset, bits, isBitField := int64(0), whole, false
	for i := 3; i < len(u.in.args); i++ {
		index := im.constantOf(im.operand(u.in, i))
		p, ok := im.partOf(u.typ, index.bits)
		if !ok || !index.known() {
			return false
		}
		u.typ, offset = p.typ, offset+8*int64(p.offset)+int64(p.bitOffset)
		bits, isBitField = cmp.Or(int64(p.bits), 8*int64(im.sized(p.typ).size)), p.bits != 0
	}
	if u.isFragment {
		if u.bitOffset+u.bits > bits && whole != 0 {
			return false
		}
		offset, bits = offset+u.bitOffset, u.bits
	}
	u.isFragment = u.isFragment || isBitField
	if u.bitOffset, u.bits = offset, bits; offset == 0 && bits == whole && bits != 0 {
		u.bits, u.isFragment = 0, false
		return true
	}
	return bits > 0 && offset+bits <= math.MaxInt32 && !u.typ.scattered
}

// declare adds v to a function, block or inlined call.
func (im *Importer) declare(in dwarfgen.Scope, v *variable) dwarfgen.Variable {
	var declared dwarfgen.Variable
	if !im.spend(v.in, 4+len(v.name)/64) {
		return declared
	}
	if v.parameter != 0 {
		declared = in.Param(v.parameter, v.name, v.typ.handle)
	} else {
		declared = in.Var(v.name, v.typ.handle)
	}
	declared.DeclaredAt(v.pos).Describe(dwarfgen.VariableInfo{Artificial: v.info.Artificial})
	if v.storage != nil && v.scope.isCode() {
		v.copies = append(v.copies, declared)
	}
	return declared
}

// BindGlobal places a variable of the module, such as a buffer or an OpenCL
// local array, for all kernels. The id is its OpVariable, and loc must mean the
// same in any code. An id that holds no variable is ignored.
func (im *Importer) BindGlobal(id ID, loc dwarfgen.Location) {
	in := im.boundID(id)
	if in != none && im.bodyIndex(in.word) >= 0 {
		im.fail(in, dwarfgen.ErrInvalid, "the id belongs to a function, so it is bound in a kernel")
	}
	for _, u := range im.uses[id] {
		if v := u.variable; u == v.storage && im.err == nil {
			im.warnIfAssumed(u)
			v.locations = append(v.locations, loc)
		}
	}
}

// boundID returns the instruction of an id that the compiler gave.
func (im *Importer) boundID(id ID) *instruction {
	if !im.usable() {
		return none
	}
	in := im.p.definition(id)
	if in == none {
		im.fail(none, dwarfgen.ErrInvalid, "id %d is not defined in the module", id)
	}
	return in
}

func (im *Importer) warnIfAssumed(u *use) {
	if u.typ.underlying().assumed && !u.isFragment {
		im.warnf(u.in, "the module gives no layout for variable %.80q, so its members are taken to be aligned to their scalars", u.variable.name)
	}
}

// placeGlobals declares the globals, and places them and the static locals.
func (im *Importer) placeGlobals() {
	for _, v := range im.globals {
		v.copies = append(v.copies, im.m.Global(v.name, v.typ.handle).DeclaredAt(v.pos).Describe(v.info))
		im.placeStatic(v)
	}
	for _, f := range im.functions {
		for _, v := range f.variables {
			if v.storage != nil {
				im.placeStatic(v)
			}
		}
	}
}

func (im *Importer) placeStatic(v *variable) {
	if len(v.locations) == 0 && v.storage != nil {
		if loc, ok := im.constantLocation(v.storage); ok {
			v.locations = append(v.locations, v.storage.piece(loc))
		}
	}
	for _, declared := range v.copies {
		for _, loc := range v.locations {
			declared.Always(loc)
		}
	}
	im.check(v.in)
}
