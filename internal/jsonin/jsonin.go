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
// The package has its own scanner because encoding/json/jsontext spends longer
// on the tokens of a long list of rows than this one does on decoding them.
package jsonin

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"reflect"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on input.
const (
	MaxSize  = 1 << 30 // bytes
	MaxDepth = 200     // lists and objects inside one another
)

// ErrLimit is wrapped by the error for input past a limit.
var ErrLimit = errors.New("over the limit")

var errTooLarge = fmt.Errorf("the file's size is %w of %d MiB", ErrLimit, MaxSize>>20)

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
type Document struct{ text string }

// Ref is a string that stays in its document, for records that come by the
// million: it is a quarter the size of a string, and the collector has no need
// to follow it. The zero Ref is absent.
type Ref uint32

// Text returns the string that r refers to, or "" for the zero Ref.
func (doc Document) Text(r Ref) string {
	if r == 0 {
		return ""
	}
	d := Decoder{Document: doc, pos: int(r - 1)}
	s, _ := d.string() // it was checked when it was read
	return s
}

// Read decodes all of r into the value that v points to. An error in the text
// is an [*Error].
func Read(r io.Reader, v any) (Document, error) {
	text, err := readText(r)
	if err != nil {
		return Document{}, err
	}
	d := &Decoder{Document: Document{text}, decoders: map[reflect.Type]*decodeFunc{}}
	if d.next() == 0 && d.pos == len(text) {
		return d.Document, d.errorf(0, "the file is empty")
	}
	if err := d.Decode(v); err != nil {
		return d.Document, err
	}
	if d.next(); d.pos < len(text) {
		return d.Document, d.unexpected("the end of the file")
	}
	return d.Document, nil
}

func readText(r io.Reader) (string, error) {
	var text strings.Builder
	if file, ok := r.(fs.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			if info.Size() > MaxSize {
				return "", errTooLarge
			}
			text.Grow(int(info.Size()))
		}
	}
	w := transform.NewWriter(&text, unicode.BOMOverride(transform.Nop))
	n, err := io.Copy(w, io.LimitReader(r, MaxSize+1))
	if err = errors.Join(err, w.Close()); err != nil {
		return "", err
	}
	if n > MaxSize {
		return "", errTooLarge
	}
	return text.String(), nil
}
