package jsonin

import (
	"bytes"
	"reflect"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dwarfgen/dwarfgen/internal/limit"
)

// Kind is the sort of a JSON value.
type Kind = jsontext.Kind

// The kinds of value. Bool stands for both true and false.
const (
	Null    = jsontext.KindNull
	Bool    = jsontext.KindTrue
	Numeral = jsontext.KindNumber
	String  = jsontext.KindString
	List    = jsontext.KindBeginArray
	Object  = jsontext.KindBeginObject
)

var kindNames = map[Kind]string{
	Null: "null", Bool: "true or false", Numeral: "a number", String: "a string", List: "a list", Object: "an object",
}

// tokenizer stands at one token of a text.
type tokenizer struct {
	text       []byte
	parser     *jsontext.Decoder
	kind       Kind
	start, end int // of the token in text
}

// tokenizerAt returns a tokenizer that stands before the value at start.
func tokenizerAt(text []byte, start int) *tokenizer {
	// Repeated keys are found by the decoder, which ignores their letter case.
	parser := jsontext.NewDecoder(bytes.NewBuffer(text[start:]), jsontext.AllowDuplicateNames(true))
	return &tokenizer{text: text, parser: parser, end: start}
}

// next moves to the next token. After an error, end is still that of the last good one.
func (t *tokenizer) next() error {
	before := t.parser.InputOffset()
	token, err := t.parser.ReadToken()
	if err != nil {
		return err
	}
	t.start = t.end
	for c := t.text[t.start]; c <= ' ' || c == ',' || c == ':'; c = t.text[t.start] {
		t.start++
	}
	t.end += int(t.parser.InputOffset() - before)
	t.kind = token.Kind()
	if t.kind == jsontext.KindFalse {
		t.kind = Bool
	}
	return nil
}

// raw returns the token as it is written.
func (t *tokenizer) raw() []byte { return t.text[t.start:t.end] }

// Decoder stands at the first token of the value that is to be read, and is
// left at its last.
type Decoder struct {
	tokenizer
	// marshal has the token in place of the tokenizer, if its data is not nil.
	marshal  marshalReader
	depth    int // the lists and objects that are open
	doc      Document
	refs     map[string]Ref
	decoders map[reflect.Type]*decodeFunc
	stores   []*listStore
}

// Peek returns the kind of the value that is to be read.
func (d *Decoder) Peek() Kind { return d.kind }

func (d *Decoder) isMarshalled() bool { return d.marshal.data != nil }

func (d *Decoder) advance() error {
	if d.isMarshalled() {
		if !d.marshal.next() {
			return errMarshalled
		}
		d.kind = d.marshal.kind
		return nil
	}
	if err := d.next(); err != nil {
		return d.syntaxError(err)
	}
	return nil
}

// finish checks that nothing follows the document's value.
func (d *Decoder) finish() error {
	if rest := d.skipSpace(d.end); rest < len(d.text) {
		return d.stray(rest, "the end of the file")
	}
	return nil
}

func (d *Decoder) expect(kind Kind) error {
	if d.kind == kind {
		return nil
	}
	return d.doc.errorf(d.start, "expected %s, found %s", kindNames[kind], kindNames[d.kind])
}

// each reads the items of a list, or the members of an object. It calls read at
// the first token of each.
func (d *Decoder) each(kind Kind, read func() error) error {
	if err := d.expect(kind); err != nil {
		return err
	}
	if d.depth == MaxDepth {
		return d.doc.errorAt(d.start, limit.Errorf("nesting is over the limit of %d levels", MaxDepth))
	}
	if d.marshal.isRepeat {
		defer d.marshal.repeat()()
	}
	d.depth++
	for left := d.length(); left != 0; left-- {
		if err := d.advance(); err != nil {
			return err
		}
		if d.kind == jsontext.KindEndArray || d.kind == jsontext.KindEndObject {
			break
		}
		if err := read(); err != nil {
			return err
		}
	}
	d.depth--
	return nil
}

// length returns the number of items in the list that starts here, or -1 if a token will end them.
func (d *Decoder) length() int {
	if d.isMarshalled() && d.kind == List {
		return int(d.marshal.size)
	}
	return -1
}

// string returns the contents of a string, which may share the document's memory.
func (d *Decoder) string() ([]byte, error) {
	if d.kind != String {
		return nil, d.expect(String)
	}
	if d.isMarshalled() {
		return d.marshal.bytes(), nil
	}
	if plain := d.text[d.start+1 : d.end-1]; bytes.IndexByte(plain, '\\') < 0 {
		return plain, nil
	}
	s, err := jsontext.AppendUnquote(nil, d.raw())
	if bytes.IndexByte(s, 0) >= 0 {
		return nil, d.doc.errorAt(d.start+bytes.Index(d.raw(), []byte(`\u0000`)), errNUL)
	}
	return s, err
}
