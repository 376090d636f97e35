package dwarfgen

import (
	"cmp"
	"strings"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/visamap"
)

// Always places the variable for as long as its scope lasts.
func (v Variable) Always(loc Location) Variable {
	if variable := v.recorded(); variable != nil {
		v.m.addLiveRange(variable, &variable.Always, 0, 0, loc)
	}
	return v
}

// Live places the variable while the program counter is in [from, to). Ranges
// may come in any order. They may overlap only where they agree, or place
// different pieces of the variable. An empty range is ignored.
func (v Variable) Live(from, to Offset, loc Location) Variable {
	// Nearly all ranges are in a register or a spill slot, and of the variable that was made last. They need no more checks.
	if m, short := v.m, loc.at.Short(); m != nil && v.h == m.lastLocal && v.h.stamp != 0 && short != 0 && loc.more == nil && from <= to {
		_, live := m.recorded.LiveRanges.Add(&m.recorded.Variables.Newest().OverOffsets)
		live.From, live.To, live.Location = uint32(from), uint32(to), short
		return v
	}
	switch variable := v.recorded(); {
	case variable == nil:
	case from > to:
		v.m.failf(variable.Site(), ErrRange, "the range [%#x, %#x) is reversed", uint32(from), uint32(to))
	default:
		v.m.addLiveRange(variable, &variable.OverOffsets, uint32(from), uint32(to), loc)
	}
	return v
}

// LiveIndexes is [Variable.Live] over the code that came from the virtual
// instructions [first, end) of the variable's routine, wherever it was scheduled.
// The value must be in place before first runs, so first is the one after the write.
func (v Variable) LiveIndexes(first, end visamap.Index, loc Location) Variable {
	switch variable := v.recorded(); {
	case variable == nil:
	case first > end:
		v.m.failf(variable.Site(), ErrRange, "the range of indexes [%d, %d) is reversed", first, end)
	default:
		v.m.addLiveRange(variable, &variable.OverIndexes, uint32(first), uint32(end), loc)
	}
	return v
}

// addLiveRange adds to one of a variable's lists.
func (m *Module) addLiveRange(v *record.Variable, list *record.List[record.LiveRangeID], from, to uint32, loc Location) {
	switch always := list == &v.Always; {
	case v.InRoutine:
		if loc.at.Kind() == record.InFrame {
			m.recorded.FunctionOf(v.Scope).UsesFrame = true
		}
	case v.Scope == 0 && !always:
		m.failf(v.Site(), ErrInvalid, "a global belongs to no code, so its location must hold always")
	case v.Scope != 0 && (!always || !loc.isStatic()):
		m.failf(v.Site(), ErrInvalid, "a source function's variable can only be static or constant: place others in a scope from Inline")
	}
	_, live := m.recorded.LiveRanges.Add(list)
	live.From, live.To = from, to
	live.Location = m.recorded.RefTo(m.store(v.Site(), loc))
}

// store checks a location, and moves what does not fit in a [record.Location] to the module's operands.
func (m *Module) store(at site, l Location) record.Location {
	var more locationOperands
	if l.more != nil {
		more = *l.more
	}
	stored := l.at.Location()
	switch stored.Kind.Base() {
	case record.Nowhere:
		m.failf(at, ErrInvalid, "%s", cmp.Or(more.fault, "the location is missing"))
	case record.BytesConstant, record.Expression:
		if more.text == "" {
			m.failf(at, ErrInvalid, "a raw expression or constant is empty")
		}
		stored.Value = m.addOperands(record.Operands{Text: more.text})
	case record.AtSymbol, record.InVISA:
		if more.text == "" || strings.Contains(more.text, "\x00") {
			m.failf(at, ErrInvalid, "the name %q in a location is empty or holds NUL", more.text)
		}
		stored.Value = m.addOperands(record.Operands{Text: more.text, Offset: stored.Value})
	case record.Computed:
		register := more.low.at.Location()
		register.Stride = cmp.Or(stored.Stride, register.Stride)
		stored.Value = m.addOperands(record.Operands{Inner: register, Formula: more.formula})
	case record.InHalves:
		low, high := more.low, more.high
		if stride := int(stored.Stride); stride != 0 {
			low, high = low.Stride(stride), high.Stride(stride)
		}
		stored.Value = m.addOperands(record.Operands{Inner: m.store(at, low), High: m.store(at, high)})
	}
	if more.piece.Size == 0 {
		return stored
	}
	return record.Location{Kind: record.InPiece, Value: m.addOperands(record.Operands{Inner: stored, Piece: more.piece})}
}

func (m *Module) addOperands(operands record.Operands) uint64 {
	id, added := m.recorded.Operands.Add(nil)
	*added = operands
	return uint64(id)
}
