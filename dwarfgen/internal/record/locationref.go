package record

import "github.com/dwarfgen/dwarfgen/target"

// LocationWords is a [Location] as two numbers. Go keeps those in the processor's
// registers, where it would copy a struct of five fields through memory at each call.
type LocationWords struct {
	value uint64
	rest  uint64 // from the top: Register, Stride, Space, Kind
}

// WordsOf returns a location that has no stride and no space.
func WordsOf(kind LocationKind, r target.Register, value uint64) LocationWords {
	return LocationWords{value, uint64(r)<<32 | uint64(kind)}
}

// Words returns the location as two numbers.
func (l Location) Words() LocationWords {
	return LocationWords{l.Value, uint64(l.Register)<<32 | uint64(l.Stride)<<16 | uint64(l.Space)<<8 | uint64(l.Kind)}
}

// Kind returns the location's kind.
func (w LocationWords) Kind() LocationKind { return LocationKind(w.rest) }

// Location is the inverse of [Location.Words].
func (w LocationWords) Location() Location {
	return Location{w.value, target.Register(w.rest >> 32), uint16(w.rest >> 16), target.Space(uint8(w.rest >> 8)), w.Kind()}
}

// LocationRef is the location of a live range. Nearly all are a register or a spill slot,
// which the reference itself holds. That halves the memory of a live range.
//
//	 31  30  29         28
//	| 0 | an id in Module.Locations                                        |
//	| 1 | 0 | per lane | the register                                      |
//	| 1 | 1 | per lane | the base's class (4) and number (8) | offset (17) |
type LocationRef uint32

const (
	refIsShort LocationRef = 1 << 31
	refIsSpill LocationRef = 1 << 30
	refPerLane LocationRef = 1 << 29

	refOffsetBits = 17
	// Where a register has its class, and the bits of it that a spill's base may have.
	classShift, baseBits = 25, 0xf<<25 | 0xff
)

// IsShort reports whether the reference holds its location. Two that do are equal only if their locations are.
func (r LocationRef) IsShort() bool { return r >= refIsShort }

// Short returns the reference that holds a location, or 0 if none does.
func (w LocationWords) Short() LocationRef {
	ref, register := refIsShort|LocationRef(w.Kind()/PerLane)*refPerLane, w.rest>>32
	switch kindAlone := uint32(w.rest) &^ uint32(PerLane); {
	case kindAlone == uint32(InRegister) && w.value|register/uint64(refPerLane) == 0:
		return ref | LocationRef(register)
	case kindAlone == uint32(InSpill) && w.value>>refOffsetBits|register&^baseBits == 0:
		return ref | refIsSpill | LocationRef(register>>classShift<<classShift|register&0xff<<refOffsetBits|w.value)
	}
	return 0
}

// RefTo returns the reference to a location.
func (m *Module) RefTo(l Location) LocationRef {
	if short := l.Words().Short(); short != 0 {
		return short
	}
	ref, added := m.Locations.Add(nil)
	*added = l
	return ref
}

// LocationOf returns the location of a reference.
func (m *Module) LocationOf(r LocationRef) Location {
	if !r.IsShort() {
		return *m.Locations.At(r)
	}
	perLane, rest := LocationKind(r/refPerLane%2)*PerLane, r%refPerLane
	if r&refIsSpill == 0 {
		return Location{Kind: InRegister | perLane, Register: target.Register(rest)}
	}
	base := rest>>classShift<<classShift | rest>>refOffsetBits&0xff
	return Location{Kind: InSpill | perLane, Register: target.Register(base), Value: uint64(rest % (1 << refOffsetBits))}
}
