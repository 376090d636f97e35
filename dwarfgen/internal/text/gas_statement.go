package text

import (
	"bytes"
	"fmt"
	"iter"
)

// gasStatement is a label, a directive or an instruction.
type gasStatement struct {
	line     uint32
	from, to int    // its bytes, without the space, comment or separator after it
	name     []byte // the label, the directive or the mnemonic
	operands []byte
	isLabel  bool
}

// gasLexer splits assembly into statements. It needs to know only comments,
// separators and quotes, which are the same in AT&T's syntax and Intel's.
type gasLexer struct {
	source []byte
	// comment starts a comment anywhere in a line. Where it is not the
	// semicolon, that separates statements.
	comment byte
	at      int
	line    uint32
	err     error // the first fault
}

func (x *gasLexer) failf(line uint32, format string, args ...any) {
	if x.err == nil {
		x.err = fmt.Errorf("line %d of the text: %s", line, fmt.Sprintf(format, args...))
	}
}

func (x *gasLexer) statements() iter.Seq[gasStatement] {
	return func(yield func(gasStatement) bool) {
		for x.at < len(x.source) {
			switch c := x.source[x.at]; {
			case x.skipSpace():
			case c == '#' || c == '/' || c == x.comment: // no statement starts so
				x.skipLine()
			case c == '\n' || c == ';':
				x.advance(1)
			case !yield(x.next()):
				return
			}
		}
	}
}

func (x *gasLexer) rest() []byte { return x.source[x.at:] }

func (x *gasLexer) advance(n int) {
	n = min(n, len(x.rest()))
	x.line += uint32(bytes.Count(x.rest()[:n], []byte{'\n'}))
	x.at += n
}

// skipTo stops before the next end, or at the end of the text.
func (x *gasLexer) skipTo(end string) (found bool) {
	before, _, found := bytes.Cut(x.rest(), []byte(end))
	x.advance(len(before))
	return found
}

func (x *gasLexer) skipLine() { x.skipTo("\n") }

// skipSpace passes one blank or one block comment, if that is next.
func (x *gasLexer) skipSpace() bool {
	switch rest := x.rest(); {
	case len(rest) > 0 && rest[0] <= ' ' && rest[0] != '\n':
		x.at++
	case bytes.HasPrefix(rest, []byte("/*")):
		x.at += 2
		if line := x.line; !x.skipTo("*/") {
			x.failf(line, "a comment is not closed")
		}
		x.advance(2)
	default:
		return false
	}
	return true
}

func (x *gasLexer) next() gasStatement {
	s := gasStatement{line: x.line, from: x.at}
	s.name = x.rest()[:gasSymbolLength(x.rest())]
	x.at += len(s.name)
	s.to = x.at
	for x.skipSpace() {
	}
	if bytes.HasPrefix(x.rest(), []byte(":")) {
		x.at++
		s.to, s.isLabel = x.at, true
		return s
	}
	operands := x.at
	for !x.atEndOfStatement() {
		if !x.skipSpace() {
			x.at += gasTokenLength(x.rest())
			s.to = x.at
		}
	}
	s.operands = x.source[min(operands, s.to):s.to]
	return s
}

func (x *gasLexer) atEndOfStatement() bool {
	rest := x.rest()
	return len(rest) == 0 || rest[0] == '\n' || rest[0] == ';' || rest[0] == x.comment || bytes.HasPrefix(rest, []byte("//"))
}

// gasTokenLength measures the string or character constant that b starts with.
// Anything else counts as one byte. None goes past the end of its line.
func gasTokenLength(b []byte) int {
	n := 1
	more := func() bool { return n < len(b) && b[n] != '\n' }
	character := func() {
		if more() && b[n] == '\\' {
			n++
		}
		if more() {
			n++
		}
	}
	switch b[0] {
	case '"':
		for more() && b[n] != '"' {
			character()
		}
	case '\'':
		character()
	default:
		return 1
	}
	if more() && b[n] == b[0] { // GNU as needs no quote after a character
		n++
	}
	return n
}

// gasSymbolLength measures the name that b starts with, and its quotes if it has any.
func gasSymbolLength(b []byte) int {
	if len(b) > 0 && b[0] == '"' {
		return gasTokenLength(b)
	}
	for n, c := range b {
		if letter := c | 0x20; (letter < 'a' || letter > 'z') && (c < '0' || c > '9') && c != '_' && c != '.' && c != '$' && c < 0x80 {
			return n
		}
	}
	return len(b)
}

// gasSymbol returns the name that b starts with, without quotes.
func gasSymbol(b []byte) string { return string(bytes.Trim(b[:gasSymbolLength(b)], `"`)) }
