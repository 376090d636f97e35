package description

import (
	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/internal/jsonin"
	"github.com/dwarfgen/dwarfgen/target"
)

func (in *body) addLocal(v *local) {
	s, t := in.scope(v.Scope, v.Place), in.typeOf(v.Type, v.Place, "type")
	var out dwarfgen.Variable
	if v.Argument.Set {
		out = s.Param(int(v.Argument.Value), v.Name, t)
	} else {
		out = s.Var(v.Name, t)
	}
	in.fillVariable(&v.variable, out, s.file, dwarfgen.VariableInfo{})
}

func (b *builder) addGlobal(v *global) {
	info := dwarfgen.VariableInfo{LinkageName: v.LinkageName, Owner: b.owner(v.Owner, v.Place), Local: v.Local}
	b.fillVariable(&v.variable, b.m.Global(v.Name, b.typeOf(v.Type, v.Place, "type")), noFile, info)
}

func (b *builder) fillVariable(v *variable, out dwarfgen.Variable, file dwarfgen.File, info dwarfgen.VariableInfo) {
	info.Artificial = v.Artificial
	out.DeclaredAt(b.pos(&v.position, file)).Describe(info)
	b.blame(v.Place, "")
	b.addAttributes(v.Attributes, func(a dwarfgen.Attribute) { out.AddAttribute(a) })
	context := locationContext{typ: v.Type}
	for i := range v.Locations {
		l := &v.Locations[i]
		switch where := b.location(l, context); {
		case l.Has("from"):
			out.Live(dwarfgen.Offset(l.From), dwarfgen.Offset(l.To), where)
		case l.Has("first"):
			span := b.span(l.First, l.Count, l.Place)
			out.LiveIndexes(span.First, span.End, where)
		default:
			out.Always(where)
		}
		b.blame(l.Place, "")
	}
}

// locationContext is what a location's meaning depends on.
type locationContext struct {
	typ     string // the variable's
	perLane bool   // the default of "per_lane"
}

// location converts all of l but its range.
func (b *builder) location(l *location, context locationContext) dwarfgen.Location {
	out := b.wholeLocation(l, context)
	if f := l.Formula; f != nil {
		out = dwarfgen.Computed(out, dwarfgen.Formula{
			Scale: f.Scale.Value, Offset: f.Offset, Divisor: f.Divisor.Value, Size: f.Size.int(), Signed: f.Signed,
		})
	}
	if l.Stride.Set {
		out = out.Stride(l.Stride.Value)
	}
	switch p := l.Piece; {
	case p == nil:
		return out
	case p.Has("bits"):
		return out.BitPiece(p.BitOffset.int(), p.Bits.int())
	default:
		return out.Piece(p.Offset.int(), p.Size.int())
	}
}

func (b *builder) wholeLocation(l *location, context locationContext) dwarfgen.Location {
	inRegister, inSpill, inVISA := dwarfgen.Uniform, dwarfgen.UniformSpill, dwarfgen.UniformVISA
	if l.PerLane.Or(context.perLane) {
		inRegister, inSpill, inVISA = dwarfgen.PerLane, dwarfgen.PerLaneSpill, dwarfgen.PerLaneVISA
	}
	switch key := locationForms.keyOf(l.Given); key {
	case "register":
		return inRegister(b.registerAtByte(l, l.Register, key))
	case "lane_mask":
		return dwarfgen.LaneMask(b.register(l.LaneMask, l.Place, key))
	case "address":
		space := b.space(l.Space, l.Place)
		if l.PerLane.Set && l.PerLane.Value != (space == target.Private) {
			b.failf(l.Place, "per_lane", "memory is per lane in the private space, and nowhere else")
		}
		return dwarfgen.Memory(space, l.Address)
	case "pointer":
		return dwarfgen.Indirect(b.space(l.Space, l.Place), inRegister(b.registerAtByte(l, l.Pointer, key)), l.Offset)
	case "symbol":
		if l.Offset < 0 {
			b.failf(l.Place, "offset", "an offset from a symbol cannot be negative")
		}
		return dwarfgen.SymbolIn(b.space(l.Space, l.Place), l.Symbol, uint64(l.Offset))
	case "frame":
		return dwarfgen.Frame(l.Frame)
	case "spill":
		if l.Has("base") {
			return inSpill(l.Spill).From(b.register(l.Base, l.Place, "base"))
		}
		return inSpill(l.Spill)
	case "visa":
		return inVISA(l.VISA)
	case "halves":
		return b.halves(l)
	case "constant":
		return b.constant(l, context)
	case "bytes":
		return dwarfgen.ConstantBytes(l.Bytes)
	default:
		return dwarfgen.Raw(l.Expression)
	}
}

func (b *builder) register(name string, at jsonin.Place, key string) target.Register {
	r, err := b.m.Target().ParseRegister(name)
	b.fail(at, key, err)
	return r
}

func (b *builder) registerAtByte(l *location, name, key string) target.Register {
	r := b.register(name, l.Place, key)
	if l.Byte == 0 {
		return r
	}
	if r != r.Byte(0) {
		b.failf(l.Place, "byte", "%s already says where in the register the value starts", name)
	}
	return r.Byte(int(l.Byte))
}

func (b *builder) halves(l *location) dwarfgen.Location {
	if len(l.Halves) != 2 || l.Halves[0].hasRange() || l.Halves[1].hasRange() {
		b.failf(l.Place, "halves", "expected two locations, with no range of their own")
		return dwarfgen.Location{}
	}
	context := locationContext{perLane: true}
	return dwarfgen.Halves(b.location(&l.Halves[0], context), b.location(&l.Halves[1], context))
}

// constant goes by the type and not by the spelling, since 2 and 2.0 are one number.
func (b *builder) constant(l *location, context locationContext) dwarfgen.Location {
	if !b.isFloat(context.typ, l.Piece) {
		value, err := l.Constant.bits()
		b.fail(l.Place, "constant", err)
		return dwarfgen.Constant(value)
	}
	number := jsonin.Number(l.Constant)
	if number.Hex() {
		b.failf(l.Place, "constant", `%s could be a float's value or its bits: write it in decimal, or use "bytes"`, number)
	}
	value, err := number.Float(64)
	b.fail(l.Place, "constant", err)
	return dwarfgen.ConstantFloat(value)
}
