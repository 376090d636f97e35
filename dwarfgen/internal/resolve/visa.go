package resolve

import (
	"math"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/target"
	"github.com/dwarfgen/dwarfgen/visamap"
)

// gatherWithoutVISA adds b to l.all, with any vISA variable in it replaced by the
// registers and spill slots that Intel's finalizer gave it.
func (l *locator) gatherWithoutVISA(b bounded) {
	if b.From >= b.To {
		return
	}
	slot := &b.location
	if slot.Kind.Base() != record.InVISA {
		slot = &b.high
	}
	if slot.Kind.Base() != record.InVISA {
		l.all = append(l.all, b)
		return
	}
	named, whole := *slot, b.Range
	if named.IsPerLane() && named.Stride == 0 && !l.inferStride(&named, b.piece) {
		return
	}
	for _, home := range l.homesOf(named) {
		b.Range = Range{max(whole.From, home.From), min(whole.To, home.To)}
		*slot = home.location
		l.gatherWithoutVISA(b)
	}
}

// inferStride packs a vISA variable's elements, as the finalizer does, and
// reports whether that is certain. It is not for bytes: the finalizer spreads
// some of them out, and the stream does not say which.
func (l *locator) inferStride(named *record.Location, piece record.Piece) bool {
	switch l.layout.OfPiece(piece).Element {
	case 1:
		l.Warnf(l.variable.Site(), record.Invalid, "vISA variable %s holds bytes and is given no stride, so it reads as optimised out", l.m.OperandsOf(*named).Text)
		return false
	case 2: // wider elements are packed by default
		named.Stride = 2
	}
	return true
}

// homesOf returns where the debug stream puts a vISA variable within the current routine.
func (l *locator) homesOf(named record.Location) []bounded {
	code, name, at := l.virtualCode(), l.m.OperandsOf(named).Text, l.variable.Site()
	if code == nil {
		return nil
	}
	if code.space.object == nil || l.m.Spec.Dialect.GeneralRegister == nil {
		l.Failf(at, record.Unsupported, "vISA variable %s needs the debug stream of Intel's finalizer, and the Intel target", name)
		return nil
	}
	variable := code.space.variable(name)
	switch {
	case variable == nil:
		l.Warnf(at, record.Invalid, "the debug stream has no vISA variable %s, so it reads as optimised out", name)
		return nil
	case code.space.highest > math.MaxUint16+1:
		l.Warnf(at, record.PastLimit, "the debug stream cuts the live ranges of %s to 16 bits in code this long, so it reads as optimised out", name)
		return nil
	}
	var homes []bounded
	for _, interval := range variable.Live {
		// Another routine's indexes can stray into this one's code.
		lifetime := code.Lifetime(max(interval.First, code.indexes.First), min(interval.Last, code.indexes.End-1))
		home := bounded{Range: Range(lifetime), location: record.Location{Kind: named.Kind & record.PerLane, Stride: named.Stride}}
		switch {
		case home.From >= home.To:
		case l.translate(&home, interval.Place, &code.space.object.Frame):
			homes = append(homes, home)
		default:
			l.Warnf(at.At(home.From), record.Unsupported, "%s is in neither a general register nor a known spill slot, so it reads as optimised out", name)
		}
	}
	return homes
}

func (s *indexSpace) variable(name string) *visamap.Variable {
	if s.variables == nil {
		s.variables = make(map[string]*visamap.Variable, len(s.object.Variables))
		for i := range s.object.Variables {
			s.variables[s.object.Variables[i].Name] = &s.object.Variables[i]
		}
		for _, entry := range s.entries {
			if entry.Index != visamap.Unmapped {
				s.highest = max(s.highest, entry.Index)
			}
		}
	}
	return s.variables[name]
}

// translate completes home from the stream's place, which may shorten its range,
// and reports whether it could.
func (l *locator) translate(home *bounded, from visamap.Place, frame *visamap.Frame) bool {
	register := func(p visamap.Place) target.Register {
		return target.Register(l.m.Spec.Dialect.GeneralRegister(int(p.Register))).Byte(int(p.SubRegister))
	}
	switch location := &home.location; from.Storage {
	case visamap.GeneralRegister:
		location.Kind |= record.InRegister
		location.Register = register(from)
		return true
	case visamap.Memory:
		location.Kind |= record.InSpill
		location.Value = uint64(int64(from.Offset))
		if from.Absolute {
			return true
		}
		// The slot can be found only while the frame pointer is in its register.
		if pointers := frame.FramePointer; len(pointers) > 0 && pointers[0].Place.Storage == visamap.GeneralRegister {
			location.Register = register(pointers[0].Place)
			home.Range = Range{max(home.From, pointers[0].Code.From), min(home.To, pointers[0].Code.To)}
			return true
		}
	}
	return false
}
