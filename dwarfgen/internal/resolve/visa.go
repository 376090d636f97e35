package resolve

import (
	"math"
	"slices"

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
	for _, home := range l.homesOf(named, l.extentOf(named, &b)) {
		b.Range = Range{max(whole.From, home.From), min(whole.To, home.To)}
		*slot = home.location
		l.gatherWithoutVISA(b)
	}
}

// extentOf returns how many bytes of the registers hold a vISA variable of b, in all its lanes.
func (l *locator) extentOf(named record.Location, b *bounded) uint64 {
	layout, lanes := l.layout.OfPiece(b.piece), uint64(max(l.target.Lanes, 1))
	if !named.IsPerLane() || layout.Element == 0 {
		return layout.Used
	}
	if b.high.Kind != record.Nowhere {
		lanes /= 2
	}
	return layout.Used / layout.Element * max(layout.Element, uint64(named.Stride)) * lanes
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
// Its value takes size bytes of the registers.
func (l *locator) homesOf(named record.Location, size uint64) []bounded {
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
			homes = l.appendOutsideCalls(homes, home, interval.Place, size, code.space.object.Frame.CallerSaves)
		default:
			l.Warnf(at.At(home.From), record.Unsupported, "%s is in neither a general register nor a known spill slot, so it reads as optimised out", name)
		}
	}
	return homes
}

// appendOutsideCalls appends home without the code around calls, where one of its
// registers has been saved and the callee may overwrite it. The save slots cannot be
// used in its place: IGC of 2022 records wrong ones, and a stream does not tell its version.
func (l *locator) appendOutsideCalls(homes []bounded, home bounded, at visamap.Place, size uint64, saves []visamap.Save) []bounded {
	if at.Storage != visamap.GeneralRegister {
		return append(homes, home)
	}
	start := uint64(at.Register)*uint64(l.target.Processor.RegisterBytes) + uint64(at.SubRegister)
	end := start + size
	isOurs := func(r visamap.SavedRegister) bool {
		return uint64(r.Start) < end && start < uint64(r.Start)+uint64(r.Size)
	}
	for i, save := range saves {
		saved := Range{save.Offset, everywhere.To}
		if i+1 < len(saves) {
			saved.To = saves[i+1].Offset
		}
		if saved.From >= home.To || saved.To <= home.From || !slices.ContainsFunc(save.Registers, isOurs) {
			continue
		}
		if before := home; before.From < saved.From {
			before.To = saved.From
			homes = append(homes, before)
		}
		home.From = saved.To
	}
	if home.From < home.To {
		homes = append(homes, home)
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
		// A leaf function's slots are marked absolute too, but count from its frame pointer.
		pointers := frame.FramePointer
		if len(pointers) == 0 {
			return from.Absolute
		}
		// The slot can be found only while the frame pointer is in its register.
		if pointers[0].Place.Storage == visamap.GeneralRegister {
			location.Register = register(pointers[0].Place)
			home.Range = Range{max(home.From, pointers[0].Code.From), min(home.To, pointers[0].Code.To)}
			return true
		}
	}
	return false
}
