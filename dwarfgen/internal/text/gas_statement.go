package text

import (
	"bytes"
	"iter"

	"github.com/dwarfgen/dwarfgen/internal/lazy"
)

// gasStatement is a label, a directive, an instruction or a line for the C preprocessor.
type gasStatement struct {
	line uint32
	// from and to are its place in the text, without the space, comment or separator after
	// it. For a statement that comes from a macro, that is the place in the macro's body.
	from, to int
	text     []byte // all of it
	name     []byte // the label, the directive or the mnemonic; for the preprocessor, such as "#if"
	operands []byte
	isLabel  bool
	// isWrapped says that a label is the argument of a macro, as in C(name):, so its symbol is not known for sure.
	isWrapped bool
}

// gasLexer splits assembly into statements. It needs to know only comments,
// separators and quotes, which are the same in AT&T's syntax and Intel's.
type gasLexer struct {
	source []byte
	// comment starts a comment anywhere in a line. Where it is not the
	// semicolon, that separates statements.
	comment byte
	// isForCPP says that the text will go through the C preprocessor.
	isForCPP bool
	// visitComment, unless nil, is given each comment that stands where a statement could.
	visitComment func(from, to int)
	at           int
	line         uint32
	firstError
}

var (
	// needsCPP matches what is hardly a comment, and cppLine any directive once that has been seen.
	needsCPP = lazy.Regexp(`(?m)^[ \t]*#(?:define[ \t]+\w|[ \t]*(?:endif\b|include[ \t]*["<]))`)
	cppLine  = lazy.Regexp(`^#[ \t]*(if|ifdef|ifndef|elif|elifdef|elifndef|else|endif|define|undef|include|error|warning|pragma)\b`)
)

func (x *gasLexer) statements() iter.Seq[gasStatement] {
	return func(yield func(gasStatement) bool) {
		for x.at < len(x.source) {
			switch c := x.source[x.at]; {
			case x.skipSpace():
			case c == '#' && x.isForCPP && cppLine().Match(x.rest()):
				if !yield(x.nextForCPP()) {
					return
				}
			case c == '#' || c == '/' || c == x.comment: // no statement starts so
				from := x.at
				x.skipLine()
				if x.visitComment != nil {
					x.visitComment(from, x.at)
				}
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

// skipSpace passes one blank, block comment or escaped line end, if that is next.
func (x *gasLexer) skipSpace() bool {
	switch rest := x.rest(); {
	case len(rest) > 0 && rest[0] <= ' ' && rest[0] != '\n':
		x.at++
	case x.isForCPP && (bytes.HasPrefix(rest, []byte("\\\n")) || bytes.HasPrefix(rest, []byte("\\\r\n"))):
		x.skipLine()
		x.advance(1)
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
	if name, after := x.unwrap(x.source[s.from:]); bytes.HasPrefix(after, []byte(":")) {
		s.name, s.isWrapped, x.at = name, true, len(x.source)-len(after)
	}
	if bytes.HasPrefix(x.rest(), []byte(":")) {
		x.at++
		s.to, s.isLabel, s.text = x.at, true, x.source[s.from:x.at]
		return s
	}
	// The arguments of a preprocessor's macro may hold line ends and separators.
	inArguments := x.isForCPP && bytes.HasPrefix(x.rest(), []byte("("))
	x.readOperands(&s, func(depth int) bool { return inArguments && depth > 0 || !x.atEndOfStatement() })
	return s
}

// unwrap takes a start of the form MACRO(name), by which portable assembly spells a symbol
// in each system's way. For any other it returns b and nil.
func (x *gasLexer) unwrap(b []byte) (name, after []byte) {
	macro := gasSymbolLength(b)
	inner, isOpened := bytes.CutPrefix(b[macro:], []byte("("))
	if !x.isForCPP || macro == 0 || !isOpened {
		return b, nil
	}
	length := gasSymbolLength(inner)
	after, isClosed := bytes.CutPrefix(inner[length:], []byte(")"))
	if length == 0 || !isClosed {
		return b, nil
	}
	return inner[:length], after
}

func (x *gasLexer) nextForCPP() gasStatement {
	s := gasStatement{line: x.line, from: x.at}
	match := cppLine().FindSubmatch(x.rest())
	s.name = append([]byte("#"), match[1]...)
	x.at += len(match[0])
	s.to = x.at
	for x.skipSpace() {
	}
	x.readOperands(&s, func(int) bool { return x.rest()[0] != '\n' })
	return s
}

// readOperands reads on for as long as more says, which is told how many brackets are open.
func (x *gasLexer) readOperands(s *gasStatement, more func(depth int) bool) {
	start := x.at
	for depth := 0; x.at < len(x.source) && more(depth); {
		if x.skipSpace() {
			continue
		}
		switch x.source[x.at] {
		case '(':
			depth++
		case ')':
			depth--
		case '\n':
			x.line++
		}
		x.at += gasTokenLength(x.rest())
		s.to = x.at
	}
	s.text, s.operands = x.source[s.from:s.to], x.source[min(start, s.to):s.to]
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

// splitOperands splits at the commas that lie outside quotes and brackets.
func splitOperands(b []byte) (fields []string) {
	start, depth := 0, 0
	for at := 0; at < len(b); at += gasTokenLength(b[at:]) {
		switch c := b[at]; {
		case c == '(' || c == '[':
			depth++
		case c == ')' || c == ']':
			depth--
		case c == ',' && depth <= 0:
			fields, start = append(fields, string(bytes.TrimSpace(b[start:at]))), at+1
		}
	}
	if last := bytes.TrimSpace(b[start:]); len(last) > 0 {
		fields = append(fields, string(last))
	}
	return fields
}

// gasWords yields the place and length of each name, number or string in b.
func gasWords(b []byte) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for at := 0; at < len(b); {
			n := gasSymbolLength(b[at:])
			if n > 0 && !yield(at, n) {
				return
			}
			at += max(n, 1)
		}
	}
}
