// Package text puts debug information into PTX and assembly. It finds the
// functions of a text and the places for labels, and prints the values of packages
// resolve and encode as directives. Each syntax has files of its own.
package text

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/encode"
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/resolve"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/linetable"
)

// syntax is what differs between assemblers. A value serves one text.
type syntax interface {
	// scan fills in a listing from its source.
	scan(l *Listing) error
	spelling() *spelling
	// files prints the file table. Its numbers start at 1.
	files(w *writer, files []linetable.File)
	// row prints the directives that give the next instruction its row.
	row(w *writer, row *linetable.Row)
	// sections prints the debug sections.
	sections(w *writer, all []encode.TextSection)
}

// spelling holds the words of a syntax that the shared code prints.
type spelling struct {
	labelPrefix string    // makes a label local
	data        [9]string // the directive for a number, by its size in bytes
}

// Listing is what a text holds.
type Listing struct {
	// AddressSize is in bytes, or 0 if the text does not say.
	AddressSize int
	// Processor and Lanes are zero if the text does not say.
	Processor string
	Lanes     int
	// Names is what is declared outside functions. It is nil if that is not known.
	Names resolve.Names

	source     []byte
	terminator []byte // the NULs after source
	syntax     syntax
	functions  []*Function // in the order of the text
	byName     map[string]*Function
	edits      []edit
	// Where the file table and the sections go.
	filesAt, sectionsAt int
}

// Function is a function that a text defines. Lines count from 1, and all other
// positions are byte offsets into the text.
type Function struct {
	Name                string
	FirstLine, LastLine uint32
	HadLines            bool // it came with line directives, which are cut
	Places              []Place
	End                 int           // where the label after its last instruction goes
	Names               resolve.Names // nil if not known

	isCalled bool // it is a .func of PTX
}

// Place is a line on which an instruction starts.
type Place struct {
	Line uint32
	At   int // where labels and directives go that are to precede it
	// padding is where alignment starts between the last instruction and this one, or 0.
	padding int
	// holdsRow marks an instruction that is spelled as data. GNU as would hold its
	// row back until the next real instruction, unless another row follows at once.
	holdsRow bool
}

// edit puts text in place of the bytes [from, to).
type edit struct {
	from, to int
	text     []byte
	isLines  bool // text must start a line
}

// Scan reads a text for a module's target, which must have a syntax. It keeps source.
func Scan(m *record.Module, source []byte) (*Listing, error) {
	// Text for a driver is a C string, and what we add must come before its end.
	trimmed := bytes.TrimRight(source, "\x00")
	if err := checkLineEnds(trimmed); err != nil {
		return nil, err
	}
	l := &Listing{source: trimmed, terminator: source[len(trimmed):], filesAt: len(trimmed), sectionsAt: len(trimmed), byName: map[string]*Function{}}
	switch m.Spec.Syntax {
	case arch.SyntaxPTX:
		l.syntax = &ptx{linesOnly: m.LinesOnly}
	default:
		l.syntax = newGAS(m, l)
	}
	if err := l.syntax.scan(l); err != nil {
		return nil, err
	}
	for _, f := range l.functions {
		l.byName[f.Name] = f
	}
	return l, nil
}

// checkLineEnds refuses a lone CR. It ends a line for llvm-mc and for editors, but
// not for ptxas or GNU as, so the line numbers would be in doubt.
func checkLineEnds(source []byte) error {
	for rest, found := source, true; found; {
		_, rest, found = bytes.Cut(rest, []byte("\r"))
		if len(rest) > 0 && rest[0] != '\r' && rest[0] != '\n' {
			line := 1 + bytes.Count(source[:len(source)-len(rest)], []byte("\n"))
			return fmt.Errorf("line %d of the text has a lone CR, which not all assemblers take for a line end: use LF or CRLF", line)
		}
	}
	return nil
}

// Function returns the function with a name, or nil.
func (l *Listing) Function(name string) *Function { return l.byName[name] }

// Functions returns all functions, in the order of the text.
func (l *Listing) Functions() []*Function { return l.functions }

// Text returns what package resolve needs of the function.
func (f *Function) Text() *resolve.Text {
	t := &resolve.Text{FirstLine: f.FirstLine, LastLine: f.LastLine, Names: f.Names, Lines: make([]uint32, len(f.Places))}
	for i, place := range f.Places {
		t.Lines[i] = place.Line
	}
	return t
}

// cut drops the bytes [from, to), and with them their line if nothing else is on it.
func (l *Listing) cut(from, to int) {
	end := to
	for end < len(l.source) && isBlank(l.source[end]) {
		end++
	}
	if start, startsLine := l.lineStart(from); startsLine && (end == len(l.source) || l.source[end] == '\n') {
		from, to = start, min(end+1, len(l.source))
	}
	l.edits = append(l.edits, edit{from: from, to: to})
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
