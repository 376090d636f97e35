package jsonin

import (
	"math/bits"
	"reflect"
	"slices"
	"strings"
)

// fieldSet has a bit for each field of a struct.
type fieldSet uint64

type field struct {
	key    string
	index  []int
	decode *decodeFunc
	after  guess
}

// guess is what came next the last time. Objects in a list tend to repeat their
// order and spacing, so one comparison usually passes a comma, a key and a colon.
type guess struct {
	gap   string // the text up to the field's value
	field int
}

type structDecoder struct {
	*Decoder
	fields   []field
	first    guess
	required fieldSet
	place    []int // of the Place field, or nil
}

func (d *Decoder) newStructDecoder(t reflect.Type) *structDecoder {
	s := &structDecoder{Decoder: d}
	for _, f := range reflect.VisibleFields(t) {
		if f.Type == reflect.TypeFor[Place]() {
			s.place = f.Index
		}
		key, option, _ := strings.Cut(f.Tag.Get("json"), ",")
		if key == "" {
			continue
		}
		if option == "required" {
			s.required |= 1 << len(s.fields)
		}
		s.fields = append(s.fields, field{key: key, index: f.Index, decode: d.decoder(f.Type)})
	}
	if len(s.fields) == 0 || len(s.fields) > 64 {
		panic("jsonin: " + t.String() + " must have from 1 to 64 keys")
	}
	return s
}

func (s *structDecoder) decode(v reflect.Value) error {
	s.next()
	start := s.pos
	if s.place != nil {
		fieldOf(v, s.place).SetUint(uint64(start))
	}
	var seen, given fieldSet
	more, err := s.enter(Object, '{', '}')
	for expected := &s.first; more; {
		if expected.gap == "" || seen&(1<<expected.field) != 0 || !s.take(expected.gap) {
			if more, err = s.nextField(seen, expected); !more {
				break
			}
		}
		f, bit := &s.fields[expected.field], fieldSet(1)<<expected.field
		seen |= bit
		expected = &f.after
		if s.takeNull() {
			continue
		}
		given |= bit
		if err := (*f.decode)(fieldOf(v, f.index)); err != nil {
			return err
		}
	}
	if missing := s.required &^ given; err == nil && missing != 0 {
		return s.errorf(start, "missing key %q", s.fields[bits.TrailingZeros64(uint64(missing))].key)
	}
	return err
}

// fieldOf is FieldByIndex without its checks for pointers.
func fieldOf(v reflect.Value, index []int) reflect.Value {
	for _, i := range index {
		v = v.Field(i)
	}
	return v
}

// nextField passes all up to the next value and records that in found, or else
// passes the object's end.
func (s *structDecoder) nextField(seen fieldSet, found *guess) (bool, error) {
	start := s.pos
	if seen != 0 {
		if more, err := s.another('}'); !more {
			return false, err
		}
	}
	keyStart := s.pos
	i, err := s.findField()
	if err != nil {
		return false, err
	}
	if seen&(1<<i) != 0 {
		return false, s.repeated(keyStart, s.fields[i].key)
	}
	s.next()
	*found = guess{s.text[start:s.pos], i}
	return true, nil
}

// findField passes a key and its colon.
func (s *structDecoder) findField() (int, error) {
	start := s.pos
	key, err := s.key()
	if err != nil {
		return 0, err
	}
	i := slices.IndexFunc(s.fields, func(f field) bool { return len(f.key) == len(key) && strings.EqualFold(f.key, key) })
	if i < 0 {
		keys := make([]string, len(s.fields))
		for i, f := range s.fields {
			keys[i] = f.key
		}
		return 0, s.errorAt(start, Unknown("key", key, keys))
	}
	return i, s.colon()
}
