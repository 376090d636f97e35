package jsonin

import (
	"iter"
	"math/bits"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// fieldSet has a bit for each field of a struct.
type fieldSet uint64

// Given is a struct field that records which keys the object had, null aside.
type Given struct {
	set fieldSet
	of  *shape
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
	typ    reflect.Type
	decode *decodeFunc // nil until the key is met
	// next is the field that followed this one last time. The objects of a list
	// tend to repeat their order, so it is tried first.
	next int
}

// shape is what reflection tells of a struct.
type shape struct {
	fields   []field
	required fieldSet
	place    []int // of the Place field, or nil
	given    []int // likewise
	checks   bool
}

// shapes holds a *shape for each reflect.Type. Working them out costs more than
// reading a small document does.
var shapes sync.Map

func shapeOf(t reflect.Type) *shape {
	if known, ok := shapes.Load(t); ok {
		return known.(*shape)
	}
	s := &shape{checks: reflect.PointerTo(t).Implements(reflect.TypeFor[Checker]())}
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
		s.fields = append(s.fields, field{key: key, index: f.Index, typ: f.Type})
	}
	if len(s.fields) == 0 || len(s.fields) > 64 {
		panic("jsonin: " + t.String() + " must have from 1 to 64 keys")
	}
	shapes.Store(t, s)
	return s
}

type structDecoder struct {
	*Decoder
	shape
	shared *shape // the same, but never changed
	first  int    // the field that came first last time
}

func (d *Decoder) newStructDecoder(t reflect.Type) *structDecoder {
	s := &structDecoder{Decoder: d, shape: *shapeOf(t), shared: shapeOf(t)}
	s.fields = slices.Clone(s.fields) // decoding changes them
	return s
}

func (s *structDecoder) decode(v reflect.Value) error {
	start, expected := s.start, &s.first
	var seen, given fieldSet
	err := s.each(Object, func() error {
		if err := s.findField(expected); err != nil {
			return err
		}
		f, bit := &s.fields[*expected], fieldSet(1)<<*expected
		if seen&bit != 0 {
			return s.repeated(f.key)
		}
		seen |= bit
		expected = &f.next
		if err := s.advance(); err != nil || s.kind == Null {
			return err
		}
		given |= bit
		if f.decode == nil {
			f.decode = s.decoder(f.typ)
		}
		return (*f.decode)(fieldOf(v, f.index))
	})
	if err != nil {
		return err
	}
	return s.complete(v, start, given)
}

func (s *structDecoder) complete(v reflect.Value, start int, given fieldSet) error {
	if missing := s.required &^ given; missing != 0 {
		return s.doc.errorf(start, "missing key %q", s.fields[bits.TrailingZeros64(uint64(missing))].key)
	}
	if s.place != nil {
		fieldOf(v, s.place).SetUint(uint64(start))
	}
	if s.given != nil {
		*fieldOf(v, s.given).Addr().Interface().(*Given) = Given{given, s.shared}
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

// findField sets index, which holds a guess, to the field that the current key names.
func (s *structDecoder) findField(index *int) error {
	key, err := s.string()
	if err != nil || string(key) == s.fields[*index].key {
		return err
	}
	for i := range s.fields {
		// With equal lengths, no letter beyond ASCII folds to one of a key's.
		if own := s.fields[i].key; len(own) == len(key) && strings.EqualFold(own, string(key)) {
			*index = i
			return nil
		}
	}
	keys := make([]string, len(s.fields))
	for i, f := range s.fields {
		keys[i] = f.key
	}
	return s.doc.errorAt(s.start, Unknown("key", string(key), keys))
}
