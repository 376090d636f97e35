// Package jsonin reads JSON that people write or save by hand into Go values.
// It forgives what cannot change the meaning and refuses the rest with a line,
// a column and a cause.
//
// Forgiven: a byte-order mark, UTF-16, any line ending, a struct's keys in any
// order and letter case, null for an absent key, and whole numbers written as
// 16.0, 1e3, "16" or "0x10", exact over all 64 bits. Refused: unknown and
// repeated keys, comments, trailing commas, NUL in a string, and input past
// [MaxSize] or [MaxDepth].
//
// A value may be a bool, string, integer, slice, map with string keys, pointer,
// [Opt], [Number], [Ref], [Custom], encoding.TextUnmarshaler or struct. Its
// keys come from tags such as `json:"name"` and `json:"name,required"`, and
// from its embedded structs. A [Place] field records where the object stood and
// a [Given] field which keys it had; see also [Checker].
//
// Python can hand over the same values as [Marshalled] data.
//
// Package jsontext parses. Values are filled in here and not by its Unmarshal,
// which cannot tell an object where it stood or which keys it had.
package jsonin

import (
	"io"
	"reflect"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dwarfgen/dwarfgen/internal/limit"
)

// Limits on input.
const (
	MaxSize  = 1 << 30 // bytes
	MaxDepth = 200     // lists and objects inside one another
)

// Opt is a value whose absence differs from its zero.
type Opt[T any] struct {
	Value T
	Set   bool
}

// Or returns the value, or fallback if there is none.
func (o Opt[T]) Or(fallback T) T {
	if o.Set {
		return o.Value
	}
	return fallback
}

func (Opt[T]) optional() {}

// Custom is a value that can be written in several shapes. DecodeJSON looks at
// [Decoder.Peek] and calls [Decoder.Decode] once, or returns an error, which
// gains the value's position.
type Custom interface {
	DecodeJSON(*Decoder) error
}

// Document is the text that was read. It places errors that are found later.
type Document struct {
	text []byte
	refs []string // by Ref
}

// Ref is a string that its document keeps once, for records that come by the
// million: it is a quarter the size of a string, and the collector has no need
// to follow it. The zero Ref is absent.
type Ref uint32

// Text returns the string that r refers to, or "" for the zero Ref.
func (doc Document) Text(r Ref) string { return doc.refs[r] }

// Read decodes all of r into the value that v points to. An error in the text
// is an [*Error], and one for input past a limit wraps [limit.Err].
func Read(r io.Reader, v any) (Document, error) {
	if m, isMarshalled := r.(*Marshalled); isMarshalled {
		return m.decode(v)
	}
	text, err := limit.ReadAll(r, MaxSize)
	if err != nil {
		return Document{}, err
	}
	return Parse(text, v)
}

// Parse is [Read] for a text of at most [MaxSize] bytes, which the document keeps.
func Parse(text []byte, v any) (Document, error) {
	if len(text) > 0 && text[0] >= utf8.RuneSelf { // only a byte-order mark is worth a copy
		var err error
		if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text); err != nil {
			return Document{}, err
		}
	}
	d := idleDecoders.Get().(*Decoder)
	d.tokenizer = *tokenizerAt(text, 0)
	if d.skipSpace(0) == len(text) {
		return Document{}, Document{text: text}.errorf(0, "the file is empty")
	}
	doc, err := d.document(v)
	if err == nil {
		d.release()
	}
	return doc, err
}

// document decodes all of the input.
func (d *Decoder) document(v any) (Document, error) {
	d.doc, d.refs = Document{text: d.text, refs: []string{""}}, map[string]Ref{}
	if err := d.advance(); err != nil {
		return Document{}, err
	}
	if err := d.Decode(v); err != nil {
		return Document{}, err
	}
	return d.doc, d.finish()
}

// release leaves d for another document.
func (d *Decoder) release() {
	for _, store := range d.stores {
		store.lent = 0
	}
	*d = Decoder{decoders: d.decoders, stores: d.stores, marshal: marshalReader{refs: d.marshal.refs[:0]}}
	idleDecoders.Put(d)
}

// idleDecoders holds decoders that have read a document to its end. Setting one up for its
// types, and growing its buffers for lists, costs more than reading a small document does.
var idleDecoders = sync.Pool{New: func() any { return &Decoder{decoders: map[reflect.Type]*decodeFunc{}} }}
