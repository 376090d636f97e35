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
	prefix string // the key in quotes, and a colon
	index  []int
	decode *decodeFunc
	// follower is the field that came after this one last time. Objects in a
	// list tend to repeat their order.
	follower int
}

type structDecoder struct {
	*Decoder
	fields   []field
	leader   int // the field that came first last time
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
		s.fields = append(s.fields, field{key: key, prefix: `"` + key + `":`, index: f.Index, decode: d.decoder(f.Type)})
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
		v.FieldByIndex(s.place).SetUint(uint64(start))
	}
	var seen, given fieldSet
	guess := &s.leader
	more, err := s.enter(Object, '{', '}')
	for ; more; more, err = s.another('}') {
		keyStart, i := s.pos, *guess
		if !s.take(s.fields[i].prefix) {
			if i, err = s.findField(); err != nil {
				return err
			}
			*guess = i
		}
		f := &s.fields[i]
		if seen&(1<<i) != 0 {
			return s.repeated(keyStart, f.key)
		}
		seen |= 1 << i
		guess = &f.follower
		if s.takeNull() {
			continue
		}
		given |= 1 << i
		if err := (*f.decode)(v.FieldByIndex(f.index)); err != nil {
			return err
		}
	}
	if missing := s.required &^ given; err == nil && missing != 0 {
		return s.errorf(start, "missing key %q", s.fields[bits.TrailingZeros64(uint64(missing))].key)
	}
	return err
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
