package check

import (
	"debug/dwarf"
	"errors"
	"fmt"

	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/inspect/internal/where"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/expr"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

const (
	// maxAliases bounds the typedefs and qualifiers passed on the way to a size.
	maxAliases = 32
	// maxMeanings bounds the memory of expressions already explained.
	maxMeanings = 1 << 14
)

// expressionKey is an expression and all that its meaning depends on.
type expressionKey struct {
	code            string
	unit            *model.Unit // nil in a call frame
	addressSize     int         // of a call frame
	lanes, operands int
}

// explained is what the checks need of an expression.
type explained struct {
	operators              expr.Expression
	registers, spaces      []uint64
	pieceBits              uint64
	usesFrameBase, usesCFA bool
	err                    error
}

func (c *checker) explain(key expressionKey, code []byte) *explained {
	if !c.spend(len(code)) {
		return &explained{}
	}
	key.code = string(code)
	if x := c.meanings[key]; x != nil {
		return x
	}
	context := c.program.Context(key.unit, key.lanes)
	context.Operands = key.operands
	if key.unit == nil {
		context.Format.AddressSize = key.addressSize
	}
	m, err := context.Explain(code)
	x := &explained{err: err}
	if err == nil {
		x = &explained{m.Operators, m.Registers, m.Spaces, m.PieceBits, m.Uses(expr.FrameOffset), m.Uses(expr.CallFrameCFA), nil}
	}
	if len(c.meanings) == maxMeanings {
		clear(c.meanings)
	}
	c.meanings[key] = x
	return x
}

func (c *checker) checkExpression(place fmt.Stringer, name subject, key expressionKey, code []byte) *explained {
	x := c.explain(key, code)
	if errors.Is(x.err, expr.ErrUnknownOperator) {
		c.report(unknownOperator, place, "%s: %v", name, x.err)
	} else if x.err != nil {
		c.report(badExpression, place, "%s: %v", name, x.err)
	}
	for _, number := range x.spaces {
		c.checkSpace(place, name, number)
	}
	spec := c.program.Spec()
	if predates := spec.Consumers.PredatesRegisterNumbers; predates != nil && predates(c.img.Header) {
		return x
	}
	for _, number := range x.registers {
		if file, n := spec.FileOfNumber(number); file != nil && file.Lanes != 0 && key.lanes != 0 && file.Lanes != key.lanes {
			c.report(unknownRegister, place, "%s uses %s as numbered for %d lanes, in code for %d", name, file.Name(n), file.Lanes, key.lanes)
		} else if where.RegisterName(spec, number) == "" {
			c.report(unknownRegister, place, "%s uses register %d, which %s does not have", name, number, c.Target)
		} else if file != nil && c.Target.Processor() != "" && spec.Lacks != nil && spec.Lacks(arch.Ref(c.Target).Processor(), arch.NewRegister(file.Class, n)) {
			c.report(unknownRegister, place, "%s uses %s, which %s does not have", name, file.Name(n), c.Target.Processor())
		}
	}
	return x
}

func (c *checker) checkSpace(place fmt.Stringer, name subject, number uint64) {
	if spec := c.program.Spec(); number != 0 && spec.SpaceOfNumber(number) == nil && spec.Consumers.AddressClasses[number] == "" {
		c.report(unknownSpace, place, "%s uses address space %d, which %s does not have", name, number, c.Target)
	}
}

func (c *checker) checkVariables() {
	sizes := map[dwarf.Offset]uint64{}
	for _, u := range c.program.Units {
		for _, v := range u.Variables {
			c.checkVariable(v, sizes)
		}
	}
	for _, s := range c.program.Scopes {
		name := subject{"the frame base of", s.Name}
		c.checkList(inInfo(s.Entry), name, s.FrameBase, s)
		for _, loc := range s.FrameBase {
			c.checkExpression(inInfo(s.Entry), name, expressionKey{unit: s.Unit, lanes: s.Lanes}, loc.Expr)
		}
		for _, v := range s.Variables {
			if !v.Omitted {
				c.checkVariable(v, sizes)
			}
		}
	}
}

func (c *checker) checkVariable(v *model.Variable, sizes map[dwarf.Offset]uint64) {
	place, name := inInfo(v.Entry), subject{"variable", v.Name}
	key := expressionKey{unit: v.Unit, lanes: v.Unit.Lanes}
	if v.Scope != nil {
		key.lanes = v.Scope.Lanes
	}
	if !v.Typed && v.Name != "" {
		c.report(noType, place, "%s has no type", name)
	}
	c.checkList(place, name, v.Locations, v.Scope)
	for _, loc := range v.Locations {
		x := c.checkExpression(place, name, key, loc.Expr)
		switch {
		case x.usesFrameBase && (v.Scope == nil || len(v.Scope.Function.FrameBase) == 0):
			c.report(noFrameBase, place, "%s uses DW_OP_fbreg, and its function has no DW_AT_frame_base", name)
		case !c.hasCallFrames() && (x.usesCFA || x.usesFrameBase && c.explain(key, v.Scope.Function.FrameBase[0].Expr).usesCFA):
			c.report(noFrameBase, place, "%s is found from the call frame, and the file describes none", name)
		}
		facts := arch.LocationFacts{
			Spec: c.program.Spec(), Bytes: c.sizeOf(v.Type, sizes), Operators: x.operators, Registers: x.registers, Spaces: x.spaces,
			Alone: loc.Everywhere, AddressClass: v.AddressClass, Producer: v.Unit.Producer,
		}
		c.noteUsers(v, x.registers)
		if c.program.Spec().Dialect.RegisterSpace != 0 {
			facts.Unrelocated, facts.PointeeClass = loc.Everywhere && !c.isRelocated(v), c.numberOfType(v.Type, dwarf.AttrAddrClass)
		}
		for _, demand := range c.program.Spec().Consumers.Demands {
			if demand.BrokenBy == nil {
				continue
			}
			if fault := demand.BrokenBy(facts); fault != "" {
				c.report(ruleOf(demand), place, "%s %s", name, fault)
			}
		}
		if facts.Bytes > 0 && (x.pieceBits+7)/8 > facts.Bytes {
			c.report(oversizedPieces, place, "the pieces of %s add up to %d bits, and its type has %d bytes", name, x.pieceBits, facts.Bytes)
		}
	}
	if v.Const == nil || v.Scope == nil || len(v.Locations) > 0 {
		return
	}
	if _, isBlock := v.Const.Val.([]byte); isBlock {
		c.report(unlistedConstant, place, "the DW_AT_const_value of %s is a block", name)
	}
}

// noteUsers records that a variable's function uses some registers.
func (c *checker) noteUsers(v *model.Variable, registers []uint64) {
	for _, number := range registers {
		if file, _ := c.program.Spec().FileOfNumber(number); file == nil || v.Scope == nil {
			continue
		}
		if user, isUsed := c.users[number]; isUsed && user != v.Scope.Function {
			c.users[number] = nil
		} else {
			c.users[number] = v.Scope.Function
		}
	}
}

func (c *checker) hasCallFrames() bool {
	return len(c.program.Sections.Frame) > 0 || c.img.EHFrame() != nil
}

// checkList checks the ranges of a location list. They may leave their scope,
// where debuggers ignore them, but not its kernel.
func (c *checker) checkList(place fmt.Stringer, name subject, list model.Locations, scope *model.Scope) {
	var pieces []ranges.Piece[string]
	home := c.homeOf(scope)
	for _, loc := range list {
		if home != nil && !loc.Everywhere && loc.Low == 0 && home.Low != 0 && home.Contains(loc.High-1) {
			c.report(startsAtZero, place, "%s has a range from address 0 to %s", name, c.pc(loc.High))
			loc.Low = home.Low
		}
		if loc.Everywhere || !c.checkRange(place, name, loc.Range, true) || loc.Empty() {
			continue
		}
		if home != nil && !home.Contains(loc.Low) {
			c.report(outsideCode, place, "%s covers %s, outside its own %s", name, c.span(loc.Range), subject{"kernel", home.Name})
		}
		if len(list) > 1 {
			pieces = append(pieces, ranges.Piece[string]{Range: loc.Range, Value: string(loc.Expr)})
		}
	}
	overlaps(pieces, func(a, b ranges.Piece[string]) {
		if a.Value != b.Value {
			c.report(doubleLocation, place, "%s has two locations at %s", name, c.span(ranges.Range{Low: b.Low, High: min(a.High, b.High)}))
		}
	})
}

// homeOf returns the kernel that holds all of a scope's function, or nil.
func (c *checker) homeOf(s *model.Scope) *model.Kernel {
	if s == nil || len(s.Function.Code) == 0 {
		return nil
	}
	bounds := s.Function.Code.Bounds()
	if k := c.program.KernelAt(bounds.Low); k != nil && bounds.High <= k.High {
		return k
	}
	return nil
}

// sizeOf returns the size that a type states, or 0.
func (c *checker) sizeOf(typ dwarf.Offset, sizes map[dwarf.Offset]uint64) uint64 {
	size, known := sizes[typ]
	if !known {
		size = c.numberOfType(typ, dwarf.AttrByteSize)
		sizes[typ] = size
	}
	return size
}

// isRelocated reports whether the operand of a variable's first operator has a relocation.
func (c *checker) isRelocated(v *model.Variable) bool {
	u, index := c.program.FindEntry(v.Entry)
	if u == nil {
		return false
	}
	for f := range u.Fields(u.Entries[index]) {
		if f.Attr == dwarf.AttrLocation {
			return c.img.Debug(".debug_info").RelocationAt(f.Offset+f.Size-len(f.Data)+1) != nil
		}
	}
	return false
}

// numberOfType returns a type's constant attribute, looking through aliases, or else 0.
func (c *checker) numberOfType(typ dwarf.Offset, attr dwarf.Attr) uint64 {
	for range maxAliases {
		u, index := c.program.FindEntry(typ)
		if u == nil {
			break
		}
		e := u.Entries[index]
		typ = 0
		for f := range u.Fields(e) {
			if to, ok := referent(u, f); ok && isAlias(e.Tag) && f.Attr == dwarf.AttrType {
				typ = dwarf.Offset(to)
			} else if f.Attr == attr && classOf(f.Form, u.Version)&classConstant != 0 {
				return f.Number
			}
		}
	}
	return 0
}

func isAlias(tag dwarf.Tag) bool {
	return tag == dwarf.TagTypedef || tag == dwarf.TagConstType || tag == dwarf.TagVolatileType
}
