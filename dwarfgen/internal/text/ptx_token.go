package text

import (
	"bytes"
	"strconv"
)

// ptxTokens splits PTX into words, directives, strings and single characters.
// The first fault sticks, and ends the text.
type ptxTokens struct {
	source []byte
	// The current token is source[start:end], and is empty at the end of the text.
	start, end int
	line       uint32
	lastEnd    int // of the token before
	firstError
}

var isPTXWordByte = func() (is [256]bool) {
	for _, c := range "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$%" {
		is[c] = true
	}
	return is
}()

func (t *ptxTokens) failf(line uint32, format string, args ...any) {
	t.firstError.failf(line, format, args...)
	t.start, t.end = len(t.source), len(t.source)
}

func (t *ptxTokens) token() []byte    { return t.source[t.start:t.end] }
func (t *ptxTokens) is(s string) bool { return string(t.token()) == s }
func (t *ptxTokens) atEnd() bool      { return t.start == t.end }

// first returns the token's first byte, or 0 at the end.
func (t *ptxTokens) first() byte {
	if t.atEnd() {
		return 0
	}
	return t.source[t.start]
}

func (t *ptxTokens) isNumber() bool { return isDigit(t.first()) }
func (t *ptxTokens) isName() bool   { return isPTXWordByte[t.first()] && !t.isNumber() }

// accept moves past the token if it is s.
func (t *ptxTokens) accept(s string) bool {
	found := t.is(s)
	if found {
		t.next()
	}
	return found
}

// number moves past a number and returns it. It returns 0 for anything else.
func (t *ptxTokens) number() uint64 {
	if !t.isNumber() {
		return 0
	}
	n, _ := strconv.ParseUint(string(bytes.TrimSuffix(t.token(), []byte("U"))), 0, 64)
	t.next()
	return n
}

func (t *ptxTokens) next() {
	t.lastEnd = t.end
	t.skipSpace()
	t.start = t.end
	if t.end == len(t.source) {
		return
	}
	c := t.source[t.end]
	t.end++
	switch {
	case c == '"':
		length := bytes.IndexAny(t.source[t.end:], "\"\n")
		if length < 0 || t.source[t.end+length] != '"' {
			t.failf(t.line, "a string is not closed")
			return
		}
		t.end += length + 1
	case c == '.' || isPTXWordByte[c]:
		for t.end < len(t.source) && isPTXWordByte[t.source[t.end]] {
			t.end++
		}
	}
}

// skipSpace moves t.end past blanks, comments and the lines that a preprocessor leaves.
func (t *ptxTokens) skipSpace() {
	for t.end < len(t.source) {
		switch rest := t.source[t.end:]; {
		case rest[0] == '\n':
			t.line++
			t.end++
		case isBlank(rest[0]):
			t.end++
		case rest[0] != '/' && rest[0] != '#':
			return
		case rest[0] == '#' || bytes.HasPrefix(rest, []byte("//")):
			t.skipLine()
		case bytes.HasPrefix(rest, []byte("/*")):
			comment, _, closed := bytes.Cut(rest[2:], []byte("*/"))
			if !closed {
				t.failf(t.line, "a comment is not closed")
				return
			}
			t.line += uint32(bytes.Count(comment, []byte("\n")))
			t.end += len("/**/") + len(comment)
		default:
			return
		}
	}
}

// skipLine moves t.end to the end of its line.
func (t *ptxTokens) skipLine() {
	line, _, _ := bytes.Cut(t.source[t.end:], []byte("\n"))
	t.end += len(line)
}

// skipPast moves past the next token that is the character c.
func (t *ptxTokens) skipPast(c byte) {
	line := t.line
	for t.first() != c {
		if t.atEnd() {
			t.failf(line, "no %q follows", c)
			return
		}
		t.next()
	}
	t.next()
}

// endsPlainRun marks the bytes at which [ptxTokens.skipInstruction] has to look closer.
var endsPlainRun = [256]bool{';': true, '\n': true, '/': true, '#': true, '"': true, '{': true, '|': true}

// skipInstruction moves past the next semicolon. Most of a text is operands, which
// are split into tokens only if a comment or a line end lies among them. It reports
// whether the instruction has a list of operands, in braces or joined by |.
func (t *ptxTokens) skipInstruction() (hasList bool) {
	for !t.atEnd() && t.first() != ';' {
		hasList = hasList || t.first() == '{' || t.first() == '|'
		end := t.end
		for end < len(t.source) && !endsPlainRun[t.source[end]] {
			end++
		}
		t.end = end
		t.next()
	}
	t.next()
	return hasList
}
