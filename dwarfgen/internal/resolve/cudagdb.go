package resolve

import (
	"debug/dwarf"
	"fmt"
	"slices"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/target"
)

// This file holds what cuda-gdb needs beyond right DWARF, and warns of what it cannot read.

// frameBaseOf returns what DW_OP_fbreg counts from in a routine, or nothing for
// the CFA. A routine that does not use its frame base gets the stack pointer as
// one, so that [locator.asPiece] can find spill slots through it.
func (l *locator) frameBaseOf(f *record.Function) record.Location {
	stack := target.Register(l.m.Spec.Dialect.StackPointer)
	if f.FrameBase.Kind != record.Nowhere || f.UsesFrame || stack == 0 {
		return f.FrameBase
	}
	return record.Location{Kind: record.Indirect | record.PerLane, Space: target.Private, Register: stack}
}

// asPiece returns a location as cuda-gdb can read it for a piece of a variable.
// cuda-gdb ignores the address class of a piece. It does know that DW_OP_fbreg gives
// an address in local memory, so a piece there is rewritten to use the frame base.
func (l *locator) asPiece(at record.Location, isFirst bool) record.Location {
	dialect := &l.m.Spec.Dialect
	if !dialect.PiecesAreGeneric {
		return at
	}
	kind, space, pointer := at.Kind.Base(), at.Space, at.Register
	if kind == record.InSpill {
		space = target.Private
		if pointer == 0 {
			pointer = target.Register(dialect.StackPointer)
		}
	}
	switch {
	case space != target.Private && space != target.Shared && space != target.Param:
		return at
	case space == target.Private && kind == record.AtSymbol && isFirst: // ptxas rewrites it to DW_OP_fbreg
		return at
	case space == target.Private && l.routine != nil && pointer != 0 && at.Stride == 0:
		if base := l.frameBaseOf(l.routine); base.Space == space && base.Register == pointer {
			return record.Location{Kind: record.InFrame, Value: at.Value - base.Value}
		}
	}
	l.expression.Caveat = fmt.Errorf("cuda-gdb cannot read a piece in %v memory, but only in a register, global memory or the frame", space)
	return at
}

// classOutsideMemory returns the address class for a variable that is never in memory.
// Such a variable still needs a class if it holds a pointer: without one, cuda-gdb
// ignores the class of the pointer's type.
func (l *locator) classOutsideMemory() uint64 {
	v, dialect := l.variable, &l.m.Spec.Dialect
	kind := l.layout.Kind
	mayHoldPointer := kind == record.PointerShape || kind == record.CompositeShape || kind == record.ArrayShape
	if dialect.RegisterSpace == 0 || !mayHoldPointer && !l.m.Spec.Virtual {
		return 0
	}
	// The compiler may give the class itself, and a raw expression may lead into any memory.
	if v.Extra != 0 && slices.ContainsFunc(l.m.Extras.At(v.Extra).Attributes, isAttribute(dialect.VariableSpace)) {
		return 0
	}
	for _, list := range [...]record.List[record.LiveRangeID]{v.Always, v.OverOffsets, v.OverIndexes} {
		for _, live := range l.m.LiveRanges.In(list) {
			if kind := l.m.LocationOf(live.Location).Kind; !l.m.Spec.Virtual && (kind == record.Expression || kind == record.ShortExpression) {
				return 0
			}
		}
	}
	return dialect.RegisterSpace
}

func isAttribute(name dwarf.Attr) func(record.Item) bool {
	return func(item record.Item) bool { return item.Kind > record.CloseItem && dwarf.Attr(item.Name) == name }
}

// warnOfUnreadDescriptor reports an array whose descriptor has no generic address,
// since cuda-gdb heeds no address class when it works out a type.
func (l *locator) warnOfUnreadDescriptor() {
	spec := l.m.Spec
	if l.layout.Kind != record.DescriptorShape || !spec.Dialect.PiecesAreGeneric {
		return
	}
	if !l.inMemory || l.space != 0 && l.space != spec.SpaceOf(arch.SpaceGlobal).Number && l.space != spec.SpaceOf(arch.SpaceGeneric).Number {
		l.Warnf(l.variable.Site(), record.Unsupported, "cuda-gdb reads a descriptor only at a global or generic address: place it by a generic pointer")
	}
}

// warnOfOtherCFA reports a called routine whose CFA does not count from the stack pointer.
func (r *Resolver) warnOfOtherCFA(f *record.Function) {
	stack := r.m.Spec.Dialect.StackPointer
	if i := slices.IndexFunc(r.rules, func(rule placedRule) bool { return rule.Kind == arch.RuleCFA && rule.Register != stack }); i >= 0 && stack != 0 {
		r.Warnf(f.Site().At(r.rules[i].from), record.Unsupported, "cuda-gdb may show wrong callers unless the CFA counts from %v", target.Register(stack))
	}
}

// warnOfLostCallers reports a DWARF version with which the debugger finds no callers.
func (r *Resolver) warnOfLostCallers() {
	last := r.m.Spec.Dialect.Frames.LastVersion
	if last == 0 || r.m.Version <= last {
		return
	}
	for _, f := range r.m.Functions.All() {
		if f.Kernel != 0 && !r.isLaunched(f) {
			r.Warnf(record.Site{}, record.Unsupported, "with DWARF %d, cuda-gdb shows no callers of %q or any other function: use version %d", r.m.Version, f.Name, last)
			return
		}
	}
}

// warnOfConstantPointers reports pointer types that hold an offset into a constant bank.
func (r *Resolver) warnOfConstantPointers() {
	spec, decls := r.m.Spec, &r.m.Decls
	if !spec.Evaluation.GlobalConstants || r.m.LinesOnly {
		return
	}
	for id, decl := range decls.All() {
		if decl.Shape.Kind != record.PointerShape {
			continue
		}
		items := decls.ItemsOf(id)
		if i := slices.IndexFunc(items, isAttribute(spec.Dialect.PointerSpace)); i >= 0 && items[i].Value == spec.SpaceOf(arch.SpaceConstant).Number {
			r.Warnf(record.Site{}, record.Unsupported, "cuda-gdb cannot follow a pointer into constant memory, since it takes the offset for a global address")
			return
		}
	}
}
