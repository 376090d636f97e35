package jsonin

import (
	"fmt"
	"iter"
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

func (doc Document) errorf(pos int, format string, args ...any) error {
	return doc.errorAt(pos, fmt.Errorf(format, args...))
}

// errorAt works everything out from the text, so that reading a sound document
// keeps no count of lines and no path.
func (doc Document) errorAt(pos int, err error) error {
	before := doc.text[:pos]
	return &Error{
		Line:   1 + strings.Count(before, "\n") + strings.Count(before, "\r") - strings.Count(before, "\r\n"),
		Column: 1 + utf8.RuneCountInString(before[strings.LastIndexAny(before, "\r\n")+1:]),
		Path:   doc.path(pos),
		Err:    err,
	}
}

// tokens yields the position and text of each string, bare word and
// punctuation mark from pos on. It accepts any text.
func (doc Document) tokens(pos int) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		d := Decoder{Document: doc, pos: pos}
		for d.next(); d.pos < len(d.text); d.next() {
			rest := d.text[d.pos:]
			token := leadingWord(rest)
			if token == `"` {
				end := 1
				for ; end < len(rest) && rest[end] != '"'; end++ {
					if rest[end] == '\\' {
						end++
					}
				}
				token = rest[:min(end+1, len(rest))]
			}
			if !yield(d.pos, token) {
				return
			}
			d.pos += len(token)
		}
	}
}

// member returns the position and first token of key's value in the object at
// start, or else start and "".
func (doc Document) member(start int, key string) (int, string) {
	depth, quoted := 0, `"`+key+`"`
	var beforeLast, last string
	for pos, token := range doc.tokens(start) {
		if depth == 1 && last == ":" && strings.EqualFold(beforeLast, quoted) {
			return pos, token
		}
		switch token {
		case "{", "[":
			depth++
		case "}", "]":
			depth--
		}
		if depth <= 0 {
			break
		}
		beforeLast, last = last, token
	}
	return start, ""
}

// step is a list or object that is open at some position.
type step struct {
	start int
	list  bool
	index int    // of a list's current item
	key   string // of an object's current value; "" between values
}

func (doc Document) stepsTo(end int) []step {
	var steps []step
	var last string
	for pos, token := range doc.tokens(0) {
		if pos >= end {
			break
		}
		switch top := len(steps) - 1; {
		case token == "{" || token == "[":
			steps = append(steps, step{start: pos, list: token == "["})
		case top < 0:
		case token == "}" || token == "]":
			steps = steps[:top]
		case token == ",":
			steps[top].index++
			steps[top].key = ""
		case token == ":":
			steps[top].key = strings.Trim(last, `"`)
		}
		last = token
	}
	return steps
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
				label = strconv.Itoa(s.index)
			}
			fmt.Fprintf(&path, "[%.200s]", label)
		case s.key != "":
			fmt.Fprintf(&path, ".%.200s", s.key)
		}
	}
	return strings.TrimPrefix(path.String(), ".")
}
