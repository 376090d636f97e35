package jsonin

import (
	"iter"
	"math/bits"
	"reflect"
	"slices"
	"strings"
)

// fieldSet has a bit for each field of a struct.
type fieldSet uint64

// Given is a struct field that records which keys the object had, null aside.
type Given struct {
	set fieldSet
	of  *structDecoder
}

// Keys yields the keys in the order of the struct's fields.
func (g Given) Keys() iter.Seq[string] {
	return func(yield func(string) bool) {
		for set := g.set; set != 0; set &= set - 1 {
			if !yield(g.of.fields[bits.TrailingZeros64(uint64(set))].key) {
				return
			}
		}
	}
}

// Has reports whether the object had key.
func (g Given) Has(key string) bool {
	for given := range g.Keys() {
		if given == key {
			return true
		}
	}
	return false
}

// Checker is a struct with rules across its keys. Check runs as soon as the
// object is read, and its error gains the object's position.
type Checker interface{ Check() error }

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
	given    []int // likewise
	checks   bool
}

func (d *Decoder) newStructDecoder(t reflect.Type) *structDecoder {
	s := &structDecoder{Decoder: d, checks: reflect.PointerTo(t).Implements(reflect.TypeFor[Checker]())}
	for _, f := range reflect.VisibleFields(t) {
		switch f.Type {
		case reflect.TypeFor[Place]():
			s.place = f.Index
		case reflect.TypeFor[Given]():
			s.given = f.Index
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
	if err != nil {
		return err
	}
	return s.finish(v, start, given)
}

func (s *structDecoder) finish(v reflect.Value, start int, given fieldSet) error {
	if missing := s.required &^ given; missing != 0 {
		return s.errorf(start, "missing key %q", s.fields[bits.TrailingZeros64(uint64(missing))].key)
	}
	if s.place != nil {
		fieldOf(v, s.place).SetUint(uint64(start))
	}
	if s.given != nil {
		*fieldOf(v, s.given).Addr().Interface().(*Given) = Given{given, s}
	}
	if s.checks {
		return s.placed(start, v.Addr().Interface().(Checker).Check())
	}
	return nil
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
