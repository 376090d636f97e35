package jsonin

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Error is a fault at one point of a document.
type Error struct {
	Line, Column int // from 1; a column is a character
	// Path leads to the value, as in kernels["saxpy"].lines[3].scope. A list's
	// item goes by its "name" if it has one. The top is "".
	Path string
	Err  error
}

func (e *Error) Error() string {
	if e.Path == "" {
		return fmt.Sprintf("line %d, column %d: %v", e.Line, e.Column, e.Err)
	}
	return fmt.Sprintf("line %d, column %d: %s: %v", e.Line, e.Column, e.Path, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// Place is where an object starts in its document.
type Place uint32

// ErrorAt returns err as an [*Error] at the value of key in the object at
// place, or at the object itself if it has no such key.
func (doc Document) ErrorAt(place Place, key string, err error) error {
	pos, _ := doc.member(int(place), key)
	return doc.errorAt(pos, err)
}

// Within returns the place of the object under key in the object at place, for
// one that was read into a map and so has no [Place] field.
func (doc Document) Within(place Place, key string) Place {
	pos, _ := doc.member(int(place), key)
	return Place(pos)
}

func (doc Document) errorf(pos int, format string, args ...any) error {
	return doc.errorAt(pos, fmt.Errorf(format, args...))
}

// errorAt works everything out from the text, so that reading a sound document
// keeps no count of lines and no path.
func (doc Document) errorAt(pos int, err error) error {
	before := doc.text[:pos]
	count := func(ending string) int { return bytes.Count(before, []byte(ending)) }
	return &Error{
		Line:   1 + count("\n") + count("\r") - count("\r\n"),
		Column: 1 + utf8.RuneCount(before[bytes.LastIndexAny(before, "\r\n")+1:]),
		Path:   doc.path(pos),
		Err:    err,
	}
}

// member returns the position and first token of key's value in the object at
// start, or else start and nil.
func (doc Document) member(start int, key string) (int, []byte) {
	t := tokenizerAt(doc.text, start)
	if t.next() != nil || t.kind != Object {
		return start, nil
	}
	for t.next() == nil && t.parser.StackDepth() > 0 {
		if t.parser.StackDepth() == 1 && t.atKey() && strings.EqualFold(t.unquoted(), key) && t.next() == nil {
			return t.start, t.raw()
		}
	}
	return start, nil
}

func (t *tokenizer) atKey() bool {
	open, count := t.parser.StackIndex(t.parser.StackDepth())
	return open == Object && count%2 == 1
}

// unquoted returns a string's contents with their escapes, which are safe to print.
func (t *tokenizer) unquoted() string { return string(t.text[t.start+1 : t.end-1]) }

// step is a list or object that is open at some position.
type step struct {
	start int
	list  bool
	index int    // of a list's current item
	key   string // of an object's current value; "" between values
}

func (doc Document) stepsTo(end int) []step {
	var steps []step
	t := tokenizerAt(doc.text[:end], 0)
	for {
		if t.sees(t.skipSpace(t.end), ",") && len(steps) > 0 {
			steps[len(steps)-1].index++
			steps[len(steps)-1].key = ""
		}
		switch {
		case t.next() != nil:
			return steps
		case t.kind == List || t.kind == Object:
			steps = append(steps, step{start: t.start, list: t.kind == List})
		case t.parser.StackDepth() < len(steps):
			steps = steps[:len(steps)-1]
		case t.atKey():
			steps[len(steps)-1].key = t.unquoted()
		}
	}
}

func (doc Document) path(end int) string {
	const shown = 12 // steps
	var path strings.Builder
	steps := doc.stepsTo(end)
	for i, s := range steps {
		switch {
		case i == shown:
			path.WriteString("...")
			return strings.TrimPrefix(path.String(), ".")
		case s.list:
			item := end
			if i+1 < len(steps) {
				item = steps[i+1].start
			}
			_, label := doc.member(item, "name")
			if len(label) <= len(`""`) || label[0] != '"' {
				label = strconv.AppendInt(nil, int64(s.index), 10)
			}
			fmt.Fprintf(&path, "[%.200s]", label)
		case s.key != "":
			fmt.Fprintf(&path, ".%.200s", s.key)
		}
	}
	return strings.TrimPrefix(path.String(), ".")
}
