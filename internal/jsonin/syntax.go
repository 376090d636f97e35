package jsonin

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// The parser says which byte it did not expect. This file says what the person
// who wrote that byte is likely to have done.

var errNUL = errors.New("a string must not hold NUL")

// syntaxError explains the parser's failure to read the token after the current one.
func (d *Decoder) syntaxError(err error) error {
	pos, want := d.skipSpace(d.end), "a value"
	open, count := d.parser.StackIndex(d.parser.StackDepth())
	if open == Object && count%2 == 0 {
		want = "a key in double quotes"
	}
	if count > 0 {
		closing := map[Kind]string{List: "]", Object: "}"}[open]
		separator, name := ",", fmt.Sprintf("a comma or '%s'", closing)
		if open == Object && count%2 == 1 {
			separator, name = ":", "a colon"
		}
		if !d.sees(pos, separator) {
			return d.stray(pos, name)
		}
		after := d.skipSpace(pos + 1)
		if separator == "," && d.sees(after, closing) {
			return d.doc.errorf(pos, "trailing comma: JSON allows none before '%s'", closing)
		}
		pos = after
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok && d.sees(pos, `"`) {
		return d.stringError(pos, syntax)
	}
	return d.stray(pos, want)
}

func (d *Decoder) stringError(start int, err *jsontext.SyntacticError) error {
	pos := int(err.ByteOffset)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return d.doc.errorf(start, "the string is not closed: the file ends")
	case d.sees(pos, "\n") || d.sees(pos, "\r"):
		return d.doc.errorf(start, "the string is not closed on its line")
	case d.text[pos] == 0:
		return d.doc.errorAt(pos, errNUL)
	case d.text[pos] < ' ':
		return d.doc.errorf(pos, `a control character in a string must be written as \u%04x`, d.text[pos])
	case d.sees(pos, `\ud`) || d.sees(pos, `\uD`):
		return d.doc.errorf(pos, "%.6s is half of a surrogate pair", d.text[pos:])
	case d.text[pos] == '\\':
		return d.doc.errorf(pos, `unknown escape in a string: write a backslash as \\`)
	}
	return d.doc.errorf(pos, "byte %#x is not UTF-8: save the file as UTF-8", d.text[pos])
}

// stray is the error for the text at pos, which is not the want that must come there.
func (d *Decoder) stray(pos int, want string) error {
	r, _ := utf8.DecodeRune(d.text[pos:])
	switch {
	case pos == len(d.text):
		return d.doc.errorf(pos, "expected %s, but the file ends", want)
	case d.sees(pos, "//") || d.sees(pos, "/*") || r == '#':
		return d.doc.errorf(pos, "comment: JSON allows none")
	case strings.ContainsRune("'‘’“”", r):
		return d.doc.errorf(pos, `found %c: JSON strings take plain double quotes (")`, r)
	case r == 0:
		return d.doc.errorf(pos, "found a NUL byte: the file must be UTF-8, or UTF-16 with a byte-order mark")
	}
	if found := tokenizerAt(d.text, pos); found.next() == nil && found.start == pos {
		return d.doc.errorf(pos, "expected %s, found %s", want, kindNames[found.kind])
	}
	return d.doc.errorf(pos, "expected %s, found %.40q", want, d.word(pos))
}

func (t *tokenizer) sees(pos int, s string) bool { return bytes.HasPrefix(t.text[pos:], []byte(s)) }

func (t *tokenizer) skipSpace(pos int) int {
	return len(t.text) - len(bytes.TrimLeft(t.text[pos:], " \t\r\n"))
}

// word returns the text from pos up to white space or JSON's punctuation, and at least one byte.
func (t *tokenizer) word(pos int) []byte {
	rest := t.text[pos:]
	if end := bytes.IndexAny(rest, " \t\r\n,:[]{}\""); end >= 0 {
		return rest[:max(end, 1)]
	}
	return rest
}
