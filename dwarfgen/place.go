package dwarfgen

import (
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

// place is a Location as the module stores it, with no pointers.
type place struct {
	value    uint64
	register target.Register // for a spill: the frame pointer that it counts from, if any
	stride   uint16
	kind     placeKind
	space    target.Space
	perLane  bool
	// spilledRegister marks a spill slot that is laid out like a register.
	spilledRegister bool
}

type rarePlaceID uint32

type rarePlace struct {
	name        string
	offset      uint64
	first, high place // the halves, or what a piece is in
	piece       bitRange
}

type locationStore struct {
	bytes []byte
	rare  table[rarePlaceID, rarePlace]
}

func (s *locationStore) reset() {
	s.bytes = s.bytes[:0]
	s.rare.reset()
}

func (s *locationStore) bytesOf(p *place) []byte {
	return s.bytes[p.value>>32:][:uint32(p.value)]
}

func (s *locationStore) rareOf(p *place) *rarePlace { return s.rare.at(rarePlaceID(p.value)) }

// store copies l into p and the store.
func (s *locationStore) store(p *place, l *Location) error {
	*p = l.place
	switch l.kind {
	case nowhere:
		if l.rare != nil && l.rare.wrongReason != "" {
			return errors.New(l.rare.wrongReason)
		}
		return errors.New("the location is missing")
	case bytesConstant, rawExpression:
		if len(l.bytes) == 0 || uint64(len(s.bytes))+uint64(len(l.bytes)) > math.MaxUint32 {
			return errors.New("a raw expression or constant is empty, or takes the module's past 4 GiB")
		}
		p.value = uint64(len(s.bytes))<<32 | uint64(len(l.bytes))
		s.bytes = append(s.bytes, l.bytes...)
	}
	if l.rare == nil {
		return nil
	}
	return s.storeRare(p, l.rare)
}

func (s *locationStore) storeRare(p *place, l *rareLocation) error {
	switch p.kind {
	case atSymbol, inVISA:
		if l.name == "" || strings.IndexByte(l.name, 0) >= 0 {
			return fmt.Errorf("the name %q in a location is empty or holds NUL", l.name)
		}
		id, rare := s.rare.add()
		rare.name, rare.offset, p.value = l.name, p.value, uint64(id)
	case inHalves:
		id, rare := s.rare.add()
		p.value = uint64(id)
		if err := errors.Join(s.store(&rare.first, &l.low), s.store(&rare.high, &l.high)); err != nil {
			return err
		}
		if p.stride != 0 {
			rare.first.stride, rare.high.stride = p.stride, p.stride
		}
	}
	if l.isPiece {
		id, rare := s.rare.add()
		rare.first, rare.piece = *p, l.piece
		*p = place{kind: inPiece, value: uint64(id)}
	}
	return nil
}
