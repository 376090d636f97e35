package dwarfgen

import (
	"math"

	"github.com/dwarfgen/dwarfgen/target"
	"github.com/dwarfgen/dwarfgen/visamap"
)

// appendResolved appends s, with any vISA variable in it replaced by the
// registers and spill slots that it has over each part of the span.
func (e *encoder) appendResolved(stays []stay, v *variableRecord, s stay) []stay {
	if s.from >= s.to {
		return stays
	}
	store, slot := &e.m.locations, &s.place
	if !store.isVISA(s.place) {
		slot = &s.high
	}
	if !store.isVISA(*slot) {
		return append(stays, s)
	}
	named := store.place(*slot)
	if named.perLane && named.stride == 0 && !e.inferStride(v, &named, s.piece) {
		return stays
	}
	whole := s.span
	for _, home := range e.homesOf(v, named) {
		s.span, *slot = span{max(whole.from, home.from), min(whole.to, home.to)}, home.place
		stays = e.appendResolved(stays, v, s)
	}
	return stays
}

// inferStride packs a vISA variable's elements, as the finalizer does, and
// reports whether that is certain. It is not for bytes: the finalizer spreads
// some of them out, and the stream does not say which.
func (e *encoder) inferStride(v *variableRecord, named *place, piece bitRange) bool {
	shape := e.locator.shape
	if piece.size != 0 && piece.size != 8*shape.size {
		shape = shape.part(piece)
	}
	switch shape.element {
	case 1:
		e.warnf(v.site(), ErrInvalid, "vISA variable %s holds bytes and is given no stride, so it reads as optimised out", e.m.locations.rareOf(*named).name)
		return false
	case 2: // wider elements are packed by default
		named.stride = 2
	}
	return true
}

func (s *locationStore) isVISA(r placeRef) bool {
	return r.tag() == storedTag && s.place(r).kind == inVISA
}

// homesOf returns where the debug stream puts a vISA variable within v's routine.
func (e *encoder) homesOf(v *variableRecord, named place) []stay {
	code, name := e.virtualCodeOf(v), e.m.locations.rareOf(named).name
	if code == nil {
		return nil
	}
	if code.space.object == nil || e.dialect.GeneralRegister == nil {
		e.failf(v.site(), ErrUnsupported, "vISA variable %s needs the debug stream of Intel's finalizer, and the Intel target", name)
		return nil
	}
	variable := code.space.variable(name)
	switch {
	case variable == nil:
		e.warnf(v.site(), ErrInvalid, "the debug stream has no vISA variable %s, so it reads as optimised out", name)
		return nil
	case code.space.highest > math.MaxUint16+1:
		e.warnf(v.site(), ErrLimit, "the debug stream cuts the live ranges of %s to 16 bits in code this long, so it reads as optimised out", name)
		return nil
	}
	var homes []stay
	for _, interval := range variable.Live {
		// Another routine's indexes can stray into this one's code.
		r := code.Lifetime(max(interval.First, code.indexes.First), min(interval.Last, code.indexes.End-1))
		home := stay{span: span{r.From, r.To}}
		p := place{perLane: named.perLane, stride: named.stride}
		if r.From < r.To && e.translate(v, name, interval.Place, &p, &home.span, &code.space.object.Frame) {
			home.place = e.m.locations.ref(p)
			homes = append(homes, home)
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

// translate fills in p from the stream's place, which may shorten the span
// that it holds over, and reports whether it could.
func (e *encoder) translate(v *variableRecord, name string, from visamap.Place, p *place, home *span, frame *visamap.Frame) bool {
	register := func(p visamap.Place) target.Register {
		return target.Register(e.dialect.GeneralRegister(int(p.Register))).Byte(int(p.SubRegister))
	}
	switch from.Storage {
	case visamap.GeneralRegister:
		p.kind, p.register = inRegister, register(from)
		return true
	case visamap.Memory:
		p.kind, p.value = inSpill, uint64(int64(from.Offset))
		if from.Absolute {
			return true
		}
		// The slot can be found only while the frame pointer is in its register.
		if pointers := frame.FramePointer; len(pointers) > 0 && pointers[0].Place.Storage == visamap.GeneralRegister {
			p.register = register(pointers[0].Place)
			*home = span{max(home.from, pointers[0].Code.From), min(home.to, pointers[0].Code.To)}
			return true
		}
	}
	e.warnf(v.site().at(home.from), ErrUnsupported, "%s is in neither a general register nor a known spill slot, so it reads as optimised out", name)
	return false
}
