package jsonin

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Decoder is a position in a document that is being read.
type Decoder struct {
	Document
	pos      int
	depth    int
	decoders map[reflect.Type]*decodeFunc
}

// Kind is the sort of a JSON value.
type Kind uint8

// The kinds. Invalid is text that starts no value.
const (
	Invalid Kind = iota
	Null
	Bool
	Numeral
	String
	List
	Object
)

func (k Kind) String() string {
	return [...]string{"no value", "null", "true or false", "a number", "a string", "a list", "an object"}[k]
}

// Peek returns the kind of the next value.
func (d *Decoder) Peek() Kind {
	switch c := d.next(); {
	case c == '"':
		return String
	case c == '[':
		return List
	case c == '{':
		return Object
	case c == '-' || isDigit(c):
		return Numeral
	case d.sees("true") || d.sees("false"):
		return Bool
	case d.sees("null"):
		return Null
	}
	return Invalid
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// next passes white space and returns the byte after it, or 0 at the end.
func (d *Decoder) next() byte {
	for ; d.pos < len(d.text); d.pos++ {
		if c := d.text[d.pos]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

func (d *Decoder) sees(word string) bool { return strings.HasPrefix(d.text[d.pos:], word) }

// take passes word if it is at the position.
func (d *Decoder) take(word string) bool {
	if !d.sees(word) {
		return false
	}
	d.pos += len(word)
	return true
}

func (d *Decoder) takeNull() bool { return d.next() == 'n' && d.take("null") }

// enter passes an opening bracket and reports whether an item follows.
func (d *Decoder) enter(kind Kind, opening, closing byte) (bool, error) {
	if d.next() != opening {
		return false, d.unexpected(kind.String())
	}
	if d.depth == MaxDepth {
		return false, d.errorf(d.pos, "nesting is %w of %d levels", ErrLimit, MaxDepth)
	}
	d.pos++
	if d.next() == closing {
		d.pos++
		return false, nil
	}
	d.depth++
	return true, nil
}

// another passes what follows an item and reports whether there is one more.
func (d *Decoder) another(closing byte) (bool, error) {
	switch d.next() {
	case ',':
		comma := d.pos
		d.pos++
		if d.next() == closing {
			return false, d.errorf(comma, "trailing comma: JSON allows none before '%c'", closing)
		}
		return true, nil
	case closing:
		d.pos++
		d.depth--
		return false, nil
	}
	return false, d.unexpected(fmt.Sprintf("a comma or '%c'", closing))
}

func (d *Decoder) key() (string, error) {
	if d.next() != '"' {
		return "", d.unexpected("a key in double quotes")
	}
	return d.string()
}

func (d *Decoder) colon() error {
	if d.next() != ':' {
		return d.unexpected("a colon")
	}
	d.pos++
	return nil
}

// string reads a string. One without escapes shares the document's memory.
func (d *Decoder) string() (string, error) {
	if d.next() != '"' {
		return "", d.unexpected(String.String())
	}
	text, start := d.text, d.pos+1
	for i := start; i < len(text); i++ {
		c := text[i]
		if c == '"' {
			d.pos = i + 1
			return text[start:i], nil
		}
		if c < ' ' || c == '\\' || c >= utf8.RuneSelf {
			break
		}
	}
	return d.unusualString()
}

// unusualString reads a string that has more in it than plain ASCII.
func (d *Decoder) unusualString() (string, error) {
	start := d.pos
	for i := start + 1; i < len(d.text); {
		r, size := utf8.DecodeRuneInString(d.text[i:])
		switch {
		case r == '"':
			d.pos = i + 1
			var s string
			err := json.Unmarshal([]byte(d.text[start:d.pos]), &s)
			return s, err
		case r == '\\':
			var err error
			if size, err = d.escapeSize(i); err != nil {
				return "", err
			}
		case r == '\n' || r == '\r':
			return "", d.errorf(start, "the string is not closed on its line")
		case r == 0:
			return "", d.errorf(i, "a string must not hold NUL")
		case r < ' ':
			return "", d.errorf(i, `a control character in a string must be written as \u%04x`, r)
		case r == utf8.RuneError && size == 1:
			return "", d.errorf(i, "byte %#x is not UTF-8: save the file as UTF-8", d.text[i])
		}
		i += size
	}
	return "", d.errorf(start, "the string is not closed: the file ends")
}

// escapeSize checks the escape that starts at i and returns its length.
func (d *Decoder) escapeSize(i int) (int, error) {
	const unitSize = len(`\u0000`)
	unit := func(s string) (rune, bool) {
		if len(s) < unitSize || s[:2] != `\u` {
			return 0, false
		}
		n, err := strconv.ParseUint(s[2:unitSize], 16, 16)
		return rune(n), err == nil
	}
	rest := d.text[i:]
	if len(rest) > 1 && strings.IndexByte(`"\/bfnrt`, rest[1]) >= 0 {
		return 2, nil
	}
	r, ok := unit(rest)
	switch {
	case !ok:
		return 0, d.errorf(i, `unknown escape in a string: write a backslash as \\`)
	case r == 0:
		return 0, d.errorf(i, "a string must not hold NUL")
	case !utf16.IsSurrogate(r):
		return unitSize, nil
	}
	if low, _ := unit(rest[unitSize:]); utf16.DecodeRune(r, low) == utf8.RuneError {
		return 0, d.errorf(i, "%s is half of a surrogate pair", rest[:unitSize])
	}
	return 2 * unitSize, nil
}

// unexpected is the error for finding something other than want.
func (d *Decoder) unexpected(want string) error {
	kind := d.Peek()
	rest := d.text[d.pos:]
	r, _ := utf8.DecodeRuneInString(rest)
	switch {
	case rest == "":
		return d.errorf(d.pos, "expected %s, but the file ends", want)
	case d.sees("//") || d.sees("/*") || r == '#':
		return d.errorf(d.pos, "comment: JSON allows none")
	case strings.ContainsRune("'‘’“”", r):
		return d.errorf(d.pos, `found %c: JSON strings take plain double quotes (")`, r)
	case r == 0:
		return d.errorf(d.pos, "found a NUL byte: the file must be UTF-8, or UTF-16 with a byte-order mark")
	case kind != Invalid:
		return d.errorf(d.pos, "expected %s, found %s", want, kind)
	}
	return d.errorf(d.pos, "expected %s, found %.40q", want, leadingWord(rest))
}

// leadingWord returns s up to the first white space or punctuation of JSON,
// and at least one byte.
func leadingWord(s string) string {
	if end := strings.IndexAny(s, " \t\r\n,:[]{}\""); end >= 0 {
		return s[:max(end, 1)]
	}
	return s
}
