package jsonin

import (
	"encoding"
	"errors"
	"reflect"
)

// decodeFunc reads the value at the decoder into v.
type decodeFunc func(v reflect.Value) error

// Decode reads the value at the decoder into what v points to. It panics on a Go type
// that the package does not support.
func (d *Decoder) Decode(v any) error {
	value := reflect.ValueOf(v).Elem()
	return (*d.decoder(value.Type()))(value)
}

// decoder returns a pointer to a function that replaces itself at its first call.
// So a type may contain itself, and a small document pays only for the types that it has.
func (d *Decoder) decoder(t reflect.Type) *decodeFunc {
	decode := d.decoders[t]
	if decode == nil {
		decode = new(decodeFunc)
		d.decoders[t] = decode
		*decode = func(v reflect.Value) error {
			*decode = d.newDecoder(t)
			return (*decode)(v)
		}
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
		return d.decodeUint
	case zero.CanInt():
		return d.decodeInt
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
	return d.doc.errorAt(pos, err)
}

func (d *Decoder) decodeCustom(v reflect.Value) error {
	start := d.start
	return d.placed(start, v.Addr().Interface().(Custom).DecodeJSON(d))
}

func (d *Decoder) decodeText(v reflect.Value) error {
	s, err := d.string()
	if err != nil {
		return err
	}
	return d.placed(d.start, v.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText(s))
}

func (d *Decoder) decodeBool(v reflect.Value) error {
	v.SetBool(string(d.raw()) == "true" || d.marshal.code == typeTrue)
	return d.expect(Bool)
}

func (d *Decoder) decodeString(v reflect.Value) error {
	s, err := d.string()
	v.SetString(string(s))
	return err
}

func (d *Decoder) decodeRef(v reflect.Value) error {
	s, err := d.string()
	ref, known := d.refs[string(s)]
	if !known {
		ref = Ref(len(d.doc.refs))
		d.doc.refs = append(d.doc.refs, string(s))
		d.refs[d.doc.Text(ref)] = ref
	}
	v.SetUint(uint64(ref))
	return err
}

func (d *Decoder) decodeUint(v reflect.Value) error {
	if n, ok := d.short(); ok && !v.OverflowUint(n) {
		v.SetUint(n)
		return nil
	}
	text, err := d.number()
	if err != nil {
		return err
	}
	n, err := text.Uint(v.Type().Bits())
	v.SetUint(n)
	return d.placed(d.start, err)
}

func (d *Decoder) decodeInt(v reflect.Value) error {
	if n, ok := d.short(); ok && !v.OverflowInt(int64(n)) {
		v.SetInt(int64(n))
		return nil
	}
	text, err := d.number()
	if err != nil {
		return err
	}
	n, err := text.Int(v.Type().Bits())
	v.SetInt(n)
	return d.placed(d.start, err)
}

func (d *Decoder) optDecoder(t reflect.Type) decodeFunc {
	const valueField, setField = 0, 1
	decode := d.decoder(t.Field(valueField).Type)
	return func(v reflect.Value) error {
		if d.kind == Null {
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
	lent := d.newListStore(t)
	return func(v reflect.Value) error {
		if length := d.length(); length > 0 {
			lent.lend(v, length)
			n := 0
			return d.each(List, func() error {
				n++
				return (*decode)(v.Index(n - 1))
			})
		}
		items := spare
		spare = reflect.Value{}
		if !items.IsValid() {
			items = reflect.New(t).Elem()
		}
		n := 0
		err := d.each(List, func() error {
			if n == items.Len() {
				items.Grow(n + 1)
				items.SetLen(items.Cap())
			}
			n++
			return (*decode)(items.Index(n - 1))
		})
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
		return d.each(Object, func() error {
			name, err := d.string()
			if err != nil {
				return err
			}
			key := string(name)
			if seen[key] {
				return d.repeated(key)
			}
			seen[key] = true
			if err := d.advance(); err != nil || d.kind == Null {
				return err
			}
			item := reflect.New(t.Elem()).Elem()
			err = (*decode)(item)
			v.SetMapIndex(reflect.ValueOf(key).Convert(t.Key()), item)
			return err
		})
	}
}

func (d *Decoder) repeated(key string) error {
	return d.doc.errorf(d.start, "repeated key %.80q: a key may appear once in an object", key)
}
