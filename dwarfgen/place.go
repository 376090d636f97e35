package dwarfgen

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/dwarfgen/dwarfgen/target"
)

type placeKind uint8

const (
	nowhere placeKind = iota
	inRegister
	inMemory
	indirect
	inSpill
	inFrame
	integerConstant
	floatConstant
	bytesConstant // value is a run of locationStore.bytes
	rawExpression // likewise
	// The value of these is a rarePlaceID.
	atSymbol
	inVISA
	inHalves
	inPiece
)

// place is a Location with no pointers.
type place struct {
	value    uint64
	register target.Register // for a spill: the frame pointer that it counts from, if any
	stride   uint16
	kind     placeKind
	space    target.Space
	perLane  bool
}

// placeRef is a place in one word, since live ranges are many. Its low four bits
// are a tag. The common places are in the word itself, and others in the store.
type placeRef uint64

const (
	// Tags 1 to maxShortRaw are the length of a raw expression in the other bytes.
	maxShortRaw = 7
	uniformTag  = 8 // a stride and a register, from bits 16 and 32
	perLaneTag  = 9
	storedTag   = 10 // a storedID, from bit 32
	// headTag is only in a Location, whose value lies beside it. It has a stride
	// and a register too, after a per-lane bit (7), a kind (8) and a space (12).
	headTag = 11
	tagMask = 0x0f
)

func (r placeRef) tag() placeRef { return r & tagMask }

func (p place) location(rare *rareLocation) Location {
	const noSpace = 15 // stands for every unknown one
	head := placeRef(p.register)<<32 | placeRef(p.stride)<<16 | placeRef(min(p.space, noSpace))<<12 | placeRef(p.kind)<<8 | headTag
	if p.perLane {
		head |= 1 << 7
	}
	return Location{head, p.value, rare}
}

func (l Location) place() place { return l.head.unpack(l.value) }

// unpack takes any reference but a stored one. It leaves out the bytes of a short raw expression.
func (r placeRef) unpack(value uint64) place {
	p := place{kind: inRegister, perLane: r.tag() == perLaneTag, stride: uint16(r >> 16), register: target.Register(r >> 32)}
	switch {
	case r == 0:
		return place{}
	case r.tag() <= maxShortRaw:
		return place{kind: rawExpression}
	case r.tag() == headTag:
		p.value, p.perLane, p.kind, p.space = value, r>>7&1 != 0, placeKind(r>>8&15), target.Space(r>>12&15)
	}
	return p
}

type (
	storedID    uint32
	rarePlaceID uint32
)

type rarePlace struct {
	name        string
	offset      uint64
	first, high placeRef // the halves, or what a piece is in
	piece       bitRange
}

type locationStore struct {
	bytes  []byte
	places table[storedID, place]
	rare   table[rarePlaceID, rarePlace]
}

func (s *locationStore) reset() {
	s.bytes = s.bytes[:0]
	s.places.reset()
	s.rare.reset()
}

func (s *locationStore) place(r placeRef) place {
	if r.tag() == storedTag {
		return *s.places.at(storedID(r >> 32))
	}
	return r.unpack(0)
}

func (s *locationStore) ref(p place) placeRef {
	switch {
	case p.kind != inRegister:
		return placeRef(s.places.push(p))<<32 | storedTag
	case p.perLane:
		return placeRef(p.register)<<32 | placeRef(p.stride)<<16 | perLaneTag
	}
	return placeRef(p.register)<<32 | placeRef(p.stride)<<16 | uniformTag
}

// appendBytes appends a raw expression or the bytes of a constant.
func (s *locationStore) appendBytes(b []byte, r placeRef) []byte {
	if r.tag() <= maxShortRaw {
		return binary.LittleEndian.AppendUint64(b, uint64(r>>8))[:len(b)+int(r.tag())]
	}
	return append(b, s.bytesOf(s.place(r))...)
}

func (s *locationStore) bytesOf(p place) []byte { return s.bytes[p.value>>32:][:uint32(p.value)] }

func (s *locationStore) rareOf(p place) *rarePlace { return s.rare.at(rarePlaceID(p.value)) }

// store copies l into the store.
func (s *locationStore) store(l Location) (placeRef, error) {
	r, err := s.storeWhole(l)
	if err != nil || l.rare == nil || !l.rare.isPiece {
		return r, err
	}
	id := s.rare.push(rarePlace{first: r, piece: l.rare.piece})
	return s.ref(place{kind: inPiece, value: uint64(id)}), nil
}

func (s *locationStore) storeWhole(l Location) (placeRef, error) {
	if l.head != 0 && l.head.tag() != headTag {
		return l.head, nil
	}
	p := l.place()
	switch p.kind {
	case nowhere:
		if l.rare != nil && l.rare.wrongReason != "" {
			return 0, errors.New(l.rare.wrongReason)
		}
		return 0, errors.New("the location is missing")
	case bytesConstant, rawExpression:
		if len(l.rare.bytes) == 0 || uint64(len(s.bytes))+uint64(len(l.rare.bytes)) > math.MaxUint32 {
			return 0, errors.New("a raw expression or constant is empty, or takes the module's past 4 GiB")
		}
		p.value = uint64(len(s.bytes))<<32 | uint64(len(l.rare.bytes))
		s.bytes = append(s.bytes, l.rare.bytes...)
	case atSymbol, inVISA:
		if name := l.rare.name; name == "" || strings.IndexByte(name, 0) >= 0 {
			return 0, fmt.Errorf("the name %q in a location is empty or holds NUL", name)
		}
		p.value = uint64(s.rare.push(rarePlace{name: l.rare.name, offset: p.value}))
	case inHalves:
		low, high := l.rare.low, l.rare.high
		if p.stride != 0 {
			low, high = low.Stride(int(p.stride)), high.Stride(int(p.stride))
		}
		first, errLow := s.storeWhole(low)
		second, errHigh := s.storeWhole(high)
		if err := cmp.Or(errLow, errHigh); err != nil {
			return 0, err
		}
		p.value = uint64(s.rare.push(rarePlace{first: first, high: second}))
	}
	return s.ref(p), nil
}

// same compares what two places mean, not where they are stored.
func (s *locationStore) same(x, y placeRef) bool {
	if x.tag() != storedTag || y.tag() != storedTag {
		return x == y
	}
	switch a, b := s.place(x), s.place(y); {
	case a.kind != b.kind:
		return false
	case a.kind == bytesConstant || a.kind == rawExpression:
		return bytes.Equal(s.bytesOf(a), s.bytesOf(b))
	case a.kind == atSymbol:
		return s.rareOf(a).name == s.rareOf(b).name && s.rareOf(a).offset == s.rareOf(b).offset
	default:
		return a == b
	}
}
