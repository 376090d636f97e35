package jsonin

import (
	"encoding"
	"errors"
	"math"
	"reflect"
)

// decodeFunc reads the next value into v.
type decodeFunc func(v reflect.Value) error

// Decode reads the next value into what v points to. It panics on a Go type
// that the package does not support.
func (d *Decoder) Decode(v any) error {
	value := reflect.ValueOf(v).Elem()
	return (*d.decoder(value.Type()))(value)
}

// decoder returns a pointer so that a type may contain itself.
func (d *Decoder) decoder(t reflect.Type) *decodeFunc {
	decode := d.decoders[t]
	if decode == nil {
		decode = new(decodeFunc)
		d.decoders[t] = decode
		*decode = d.newDecoder(t)
	}
	return decode
}

func (d *Decoder) newDecoder(t reflect.Type) decodeFunc {
	switch reflect.New(t).Interface().(type) {
	case *Ref:
		return d.decodeRef
	case Custom:
		return d.decodeCustom
	case encoding.TextUnmarshaler:
		return d.decodeText
	case interface{ optional() }:
		return d.optDecoder(t)
	}
	switch zero := reflect.Zero(t); {
	case zero.CanUint():
		return d.uintDecoder(t.Bits())
	case zero.CanInt():
		return d.intDecoder(t.Bits())
	}
	switch t.Kind() {
	case reflect.Bool:
		return d.decodeBool
	case reflect.String:
		return d.decodeString
	case reflect.Pointer:
		return d.pointerDecoder(t)
	case reflect.Slice:
		return d.sliceDecoder(t)
	case reflect.Map:
		return d.mapDecoder(t)
	case reflect.Struct:
		return d.newStructDecoder(t).decode
	}
	panic("jsonin: cannot decode into " + t.String())
}

// placed gives err the position pos unless it has one.
func (d *Decoder) placed(pos int, err error) error {
	if err == nil || errors.As(err, new(*Error)) {
		return err
	}
	return d.errorAt(pos, err)
}

func (d *Decoder) decodeCustom(v reflect.Value) error {
	if d.Peek() == Invalid {
		return d.unexpected("a value")
	}
	start := d.pos
	return d.placed(start, v.Addr().Interface().(Custom).DecodeJSON(d))
}

func (d *Decoder) decodeText(v reflect.Value) error {
	d.next()
	start := d.pos
	s, err := d.string()
	if err != nil {
		return err
	}
	return d.placed(start, v.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(s)))
}

func (d *Decoder) decodeBool(v reflect.Value) error {
	d.next()
	value := d.take("true")
	if !value && !d.take("false") {
		return d.unexpected(Bool.String())
	}
	v.SetBool(value)
	return nil
}

func (d *Decoder) decodeString(v reflect.Value) error {
	s, err := d.string()
	v.SetString(s)
	return err
}

func (d *Decoder) decodeRef(v reflect.Value) error {
	v.SetUint(uint64(d.pos) + 1)
	_, err := d.string()
	return err
}

func (d *Decoder) uintDecoder(bits int) decodeFunc {
	largest := uint64(math.MaxUint64) >> (64 - bits)
	return func(v reflect.Value) error {
		start := d.pos
		if n, ok := d.short(); ok && n <= largest {
			v.SetUint(n)
			return nil
		}
		n, err := rereadNumber(d, start, bits, Number.Uint)
		v.SetUint(n)
		return err
	}
}

func (d *Decoder) intDecoder(bits int) decodeFunc {
	largest := uint64(math.MaxInt64) >> (64 - bits)
	return func(v reflect.Value) error {
		start := d.pos
		if n, ok := d.short(); ok && n <= largest {
			v.SetInt(int64(n))
			return nil
		}
		n, err := rereadNumber(d, start, bits, Number.Int)
		v.SetInt(n)
		return err
	}
}

// rereadNumber goes back to start for a number that [Decoder.short] left.
func rereadNumber[T any](d *Decoder, start, bits int, convert func(Number, int) (T, error)) (n T, err error) {
	d.pos = start
	d.next()
	start = d.pos
	text, err := d.number()
	if err != nil {
		return n, err
	}
	n, err = convert(text, bits)
	return n, d.placed(start, err)
}

func (d *Decoder) optDecoder(t reflect.Type) decodeFunc {
	const valueField, setField = 0, 1
	decode := d.decoder(t.Field(valueField).Type)
	return func(v reflect.Value) error {
		if d.takeNull() {
			return nil
		}
		v.Field(setField).SetBool(true)
		return (*decode)(v.Field(valueField))
	}
}

func (d *Decoder) pointerDecoder(t reflect.Type) decodeFunc {
	decode := d.decoder(t.Elem())
	return func(v reflect.Value) error {
		v.Set(reflect.New(t.Elem()))
		return (*decode)(v.Elem())
	}
}

// sliceDecoder makes an empty list a slice that is not nil.
func (d *Decoder) sliceDecoder(t reflect.Type) decodeFunc {
	decode := d.decoder(t.Elem())
	// Lists are gathered in one buffer and copied out at their final size,
	// which saves growing each of many. A list inside its own kind finds the
	// buffer taken and makes another.
	var spare reflect.Value
	return func(v reflect.Value) error {
		items := spare
		if spare = (reflect.Value{}); !items.IsValid() {
			items = reflect.New(t).Elem()
		}
		n := 0
		more, err := d.enter(List, '[', ']')
		for ; more; more, err = d.another(']') {
			if n == items.Len() {
				items.Grow(n + 1)
				items.SetLen(items.Cap())
			}
			if err := (*decode)(items.Index(n)); err != nil {
				return err
			}
			n++
		}
		const worthCopying = 1 << 16
		filled := items.Slice(0, n)
		if n > worthCopying {
			v.Set(filled)
			return err
		}
		v.Set(reflect.MakeSlice(t, n, n))
		reflect.Copy(v, filled)
		filled.Clear()
		spare = items
		return err
	}
}

func (d *Decoder) mapDecoder(t reflect.Type) decodeFunc {
	decode := d.decoder(t.Elem())
	return func(v reflect.Value) error {
		v.Set(reflect.MakeMap(t))
		seen := map[string]bool{}
		more, err := d.enter(Object, '{', '}')
		for ; more; more, err = d.another('}') {
			start := d.pos
			key, err := d.key()
			if err != nil {
				return err
			}
			if seen[key] {
				return d.repeated(start, key)
			}
			seen[key] = true
			if err := d.colon(); err != nil {
				return err
			}
			if d.takeNull() {
				continue
			}
			item := reflect.New(t.Elem()).Elem()
			if err := (*decode)(item); err != nil {
				return err
			}
			v.SetMapIndex(reflect.ValueOf(key).Convert(t.Key()), item)
		}
		return err
	}
}

func (d *Decoder) repeated(pos int, key string) error {
	return d.errorf(pos, "repeated key %.80q: a key may appear once in an object", key)
}
