// Package text puts debug information into PTX and assembly. It finds the
// functions of a text and the places for labels, and prints the values of packages
// resolve and encode as directives. Each syntax has files of its own.
package text

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/resolve"
	"github.com/dwarfgen/dwarfgen/internal/arch"
)

// syntax is what differs between assemblers. A value serves one text.
type syntax interface {
	// scan fills in a listing from its source.
	scan(l *Listing) error
	spelling() *spelling
	// write adds the edits that put the debug information into the text.
	write(w *writer)
}

// spelling holds the words of a syntax that the shared code prints.
type spelling struct {
	labelPrefix string    // makes a label local
	data        [9]string // the directive for a number, by its size in bytes
	comments    []string  // each starts a comment that runs to the end of its line
}

// Error is a fault in one line of a text.
type Error struct {
	Line uint32
	Err  error
}

func (e *Error) Error() string { return fmt.Sprintf("line %d of the text: %v", e.Line, e.Err) }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// firstError keeps the first fault of a scan.
type firstError struct{ err error }

func (f *firstError) failf(line uint32, format string, args ...any) {
	if f.err == nil {
		f.err = &Error{line, fmt.Errorf(format, args...)}
	}
}

// Listing is what a text holds.
type Listing struct {
	// AddressSize is in bytes, or 0 if the text does not say.
	AddressSize int
	// Processor and Lanes are zero if the text does not say.
	Processor string
	Lanes     int
	// Names is what is declared outside functions.
	Names resolve.Names
	// TakesEntries says that the assembler will parse the debugging entries.
	TakesEntries bool
	// Old is the text's own debug information. It is nil unless the module keeps that.
	Old *Old

	source     []byte
	terminator []byte // the NULs after source
	syntax     syntax
	functions  []*Function // in the order of the text
	byName     map[string]*Function
	edits      []edit
}

// Function is a function that a text defines.
type Function struct {
	resolve.Text
	Name     string
	HadLines bool // it came with line directives
	// OldRows has the text's own row for each of Lines, and OldSource what the text's own
	// entries say of the function. Both are filled in only if the module keeps them.
	OldRows   []OldRow
	OldSource OldFunction

	index int // in Listing.functions
}

// edit puts text in place of the bytes [from, to).
type edit struct {
	from, to int
	text     []byte
	isLines  bool // text must start a line
}

// signature is a comment in every text that we write.
const signature = "/* Debug information attached by dwarfgen. */"

// Scan reads a text for a module's target, which must have a syntax. It keeps source.
func Scan(m *record.Module, source []byte) (*Listing, error) {
	// Text for a driver is a C string, and what we add must come before its end.
	trimmed := bytes.TrimRight(source, "\x00")
	if err := checkLineEnds(trimmed); err != nil {
		return nil, err
	}
	l := &Listing{source: trimmed, terminator: source[len(trimmed):], byName: map[string]*Function{}}
	if m.Keep {
		l.Old = newOld()
	}
	switch m.Spec.Syntax {
	case arch.SyntaxPTX:
		l.syntax = &ptx{linesOnly: m.LinesOnly}
	default:
		l.syntax = newGAS(m)
	}
	if l.isOurOutput() {
		return nil, errors.New("the text is already dwarfgen's output, whose line numbers are not those of the original: attach to the text as the compiler printed it")
	}
	if err := l.syntax.scan(l); err != nil {
		return nil, err
	}
	if l.Old != nil {
		l.Old.readEntries(l.functions)
	}
	return l, nil
}

// isOurOutput also looks for our first label, since a preprocessor removes comments.
func (l *Listing) isOurOutput() bool {
	return bytes.Contains(l.source, []byte(signature)) || bytes.Contains(l.source, []byte(l.syntax.spelling().labelPrefix+"dwarf0_1_0"))
}

// checkLineEnds refuses a lone CR. It ends a line for llvm-mc and for editors, but
// not for ptxas or GNU as, so the line numbers would be in doubt.
func checkLineEnds(source []byte) error {
	for rest, found := source, true; found; {
		_, rest, found = bytes.Cut(rest, []byte("\r"))
		if len(rest) > 0 && rest[0] != '\r' && rest[0] != '\n' {
			line := 1 + bytes.Count(source[:len(source)-len(rest)], []byte("\n"))
			return &Error{uint32(line), fmt.Errorf("line %d of the text has a lone CR, which not all assemblers take for a line end: use LF or CRLF", line)}
		}
	}
	return nil
}

func (l *Listing) addFunction(f *Function) {
	f.index = len(l.functions)
	l.functions = append(l.functions, f)
	l.byName[f.Name] = f
}

// Function returns the function with a name, or nil.
func (l *Listing) Function(name string) *Function { return l.byName[name] }

// Functions returns all functions, in the order of the text.
func (l *Listing) Functions() []*Function { return l.functions }

// addLine adds a line to a rising list, unless it is the last already.
func addLine(lines []uint32, line uint32) []uint32 {
	if n := len(lines); n > 0 && lines[n-1] == line {
		return lines
	}
	return append(lines, line)
}

// cut returns the edit that drops the bytes [from, to), and their line if nothing else
// is on it. A comment after them goes too: compilers repeat the file's name there.
func (l *Listing) cut(from, to int) edit {
	line, _, _ := bytes.Cut(l.source[to:], []byte("\n"))
	rest := bytes.TrimSpace(line)
	isComment := bytes.HasPrefix(rest, []byte("/*")) && bytes.Index(rest, []byte("*/")) == len(rest)-2
	for _, start := range l.syntax.spelling().comments {
		isComment = isComment || bytes.HasPrefix(rest, []byte(start))
	}
	if len(rest) > 0 && !isComment {
		return edit{from: from, to: to}
	}
	if start, startsLine := l.lineStart(from); startsLine {
		return edit{from: start, to: min(to+len(line)+1, len(l.source))}
	}
	return edit{from: from, to: to + len(bytes.TrimSuffix(line, []byte("\r")))}
}

// lineStart returns where the line of an offset starts, if only blanks lie
// between. Otherwise it returns the offset.
func (l *Listing) lineStart(at int) (start int, found bool) {
	for start = at; start > 0 && isBlank(l.source[start-1]); {
		start--
	}
	if start == 0 || l.source[start-1] == '\n' {
		return start, true
	}
	return at, false
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\f' || c == '\v' }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// Summary names the first few functions, to end a message with.
func (l *Listing) Summary() string {
	const most = 8
	if len(l.functions) == 0 {
		return ", nor any other"
	}
	var names []string
	for _, f := range l.functions[:min(len(l.functions), most)] {
		names = append(names, strconv.Quote(f.Name))
	}
	if len(l.functions) > most {
		names = append(names, "...")
	}
	return ": it has " + strings.Join(names, ", ")
}
