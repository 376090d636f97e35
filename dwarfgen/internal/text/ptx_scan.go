package text

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// ptxFunction is a Function and what only PTX has.
type ptxFunction struct {
	Function
	ptxNames
	isCalled bool   // it is a .func
	opening  OldRow // the text's own first row, if that precedes the code. ptxas gives it to the prologue.
	before   int    // where a declaration can go that precedes it
	hasLists bool   // an instruction has a list of operands
	// located has the registers that locations name, if it matters: see [ptxFunction.addMoves].
	located map[string]bool
	// places says, for each of Lines, where our labels and directives go. One more
	// follows for the end of the code.
	places     []int
	statements []ptxStatement
	// These two are filled in when they are first needed.
	instructions []ptxInstruction
	copies       map[string][]ptxCopy
}

// ptxStatement is an instruction, or a directive that lists labels or functions.
type ptxStatement struct {
	at         int
	line       uint32
	afterLabel bool
	block      *ptxBlock
}

// ptxScanner reads no more of PTX than its declarations, and where statements start.
type ptxScanner struct {
	ptxTokens
	*ptx
	listing          *Listing
	hasTarget        bool
	old              ptxOldRows
	lastStatementEnd int // in the module
	room             ptxRoom
}

// ptxRoom is empty slices with room for the instructions of the functions that are still to come.
type ptxRoom struct {
	lines      []uint32
	places     []int
	statements []ptxStatement
}

// takeRoom takes the unused capacity from a slice.
func takeRoom[T any](s *[]T) []T {
	room := (*s)[len(*s):]
	*s = slices.Clip(*s)
	return room
}

func (p *ptx) scan(l *Listing) error {
	p.source = l.source
	p.globals.init(p, nil)
	s := &ptxScanner{ptxTokens: ptxTokens{source: l.source, line: 1}, ptx: p, listing: l}
	count := bytes.Count(l.source, []byte(";"))
	s.room = ptxRoom{make([]uint32, 0, count), make([]int, 0, count), make([]ptxStatement, 0, count)}
	l.Names, l.AddressSize = &p.globals, 8
	s.next()
	if !s.is(".version") && s.err == nil {
		return fmt.Errorf("the text is not PTX, which starts with .version: it starts with %.12q", l.source[s.start:])
	}
	for !s.atEnd() {
		s.moduleStatement()
	}
	if !s.hasTarget && s.err == nil {
		return errors.New("the text has no .target")
	}
	l.TakesEntries = !p.linesOnly
	return s.err
}

func (s *ptxScanner) moduleStatement() {
	switch {
	case s.is(".version") && s.hasTarget:
		s.failf(s.line, "a second module starts here, and ptxas takes one at a time: attach to each by itself")
	case s.is(".version"):
		s.readVersion()
	case s.is(".target"):
		s.target()
	case s.accept(".address_size"):
		s.listing.AddressSize = int(s.number() / 8)
	case s.cutDebug():
	case s.accept(";"):
	case s.accept(".visible"), s.accept(".extern"), s.accept(".weak"), s.accept(".common"):
		return
	case s.is(".entry"), s.is(".func"):
		s.function()
	case s.declaration(&s.globals, &s.globals.top, false):
	default:
		s.skipPast(';')
	}
	s.lastStatementEnd = s.lastEnd
}

// readVersion takes a placeholder too, which some compilers fill in just before
// they assemble. It is taken to stand for a recent version.
func (s *ptxScanner) readVersion() {
	line := s.line
	s.next()
	s.version = math.MaxInt
	if s.isNumber() {
		major := s.number()
		if minor := s.token(); len(minor) == 2 && minor[0] == '.' && isDigit(minor[1]) {
			s.version = ptxVersion(10*major) + ptxVersion(minor[1]-'0')
			s.next()
		}
	}
	s.skipPlaceholder(line)
}

// skipPlaceholder moves to the next directive or comma, or past the end of a line.
func (s *ptxScanner) skipPlaceholder(line uint32) {
	for !s.atEnd() && s.line == line && !s.is(",") && (s.first() != '.' || s.start == s.lastEnd) {
		s.next()
	}
}

// target adds the option "debug", without which ptxas drops the entries. With it ptxas
// does not optimise, so a text that has the option keeps it even with lines only.
func (s *ptxScanner) target() {
	isDebug := false
	for more := true; more; more = s.is(",") {
		s.next()
		isDebug = isDebug || s.is("debug")
		line := s.line
		s.next()
		s.skipPlaceholder(line)
	}
	if isDebug {
		s.linesOnly = false
	} else if !s.linesOnly && !s.hasTarget {
		s.listing.edits = append(s.listing.edits, edit{from: s.lastEnd, to: s.lastEnd, text: []byte(", debug")})
	}
	s.hasTarget = true
}

// function reads a prototype or a definition.
func (s *ptxScanner) function() {
	f := &ptxFunction{isCalled: s.is(".func"), before: s.lastStatementEnd}
	f.init(s.ptx, f)
	f.FirstLine, f.Names = s.line, &f.ptxNames
	for s.next(); !s.is("{"); {
		switch {
		case s.atEnd():
			s.failf(f.FirstLine, "the function has no body")
			return
		case s.accept(";"):
			return
		case s.accept(".pragma"):
			s.skipPast(';')
		case s.accept(".attribute"):
			s.skipBrackets()
		case s.declaration(&f.ptxNames, &f.top, true):
		case s.isName() && f.Name == "":
			f.Name = string(s.token())
		default:
			s.next()
		}
	}
	for line := f.FirstLine; line <= s.line; line++ {
		f.Quiet = append(f.Quiet, line)
	}
	s.functions = append(s.functions, f)
	s.listing.addFunction(&f.Function)
	s.old.row = OldRow{}
	s.body(f)
}

// body reads from a function's opening brace to past its closing one.
func (s *ptxScanner) body(f *ptxFunction) {
	s.next()
	f.Lines, f.places, f.statements = s.room.lines, s.room.places, s.room.statements
	defer func() { s.room = ptxRoom{takeRoom(&f.Lines), takeRoom(&f.places), takeRoom(&f.statements)} }()
	// Where the first statement or label of the line atLine starts. What goes in
	// before it leaves the line whole.
	at, atLine := 0, uint32(0)
	// Only a function's first label stands before the prologue that ptxas adds, so
	// ours must precede any of the text's own.
	start := 0
	afterLabel := false
	for block := &f.top; block != nil; {
		if s.line != atLine {
			at, _ = s.listing.lineStart(s.start)
			atLine = s.line
		}
		statement := ptxStatement{at: s.start, line: s.line, afterLabel: afterLabel, block: block}
		switch {
		case s.isName() || s.first() == '@' && !s.isOldData():
			start = cmp.Or(start, at)
			afterLabel = s.label(f, block)
			if !afterLabel {
				s.instruction(f, statement, at, start)
				continue
			}
		case s.atEnd():
			s.failf(f.FirstLine, "function %q is not closed", f.Name)
			return
		case s.accept("{"):
			block = &ptxBlock{parent: block, firstLine: statement.line}
		case s.is("}"):
			block.lastLine = s.line
			block = block.parent
			if block == nil {
				end, _ := s.listing.lineStart(s.start)
				f.places, f.LastLine = append(f.places, end), s.line
			}
			s.next()
		case s.accept(";"):
			continue
		case s.is(".loc"):
			s.cutDebug()
			if !f.HadLines && len(f.Lines) == 0 {
				f.opening = s.old.row
			}
			f.HadLines = true
		case s.cutDebug(), s.declaration(&f.ptxNames, block, false):
		case s.first() == '.':
			if s.is(".branchtargets") || s.is(".calltargets") {
				f.statements = append(f.statements, statement)
			}
			s.skipPast(';')
			atLine = 0 // it may belong to a label on the line before
		default:
			// After one of our .loc directives, it could pass for an operand of that.
			s.failf(s.line, "%.12q cannot start an instruction", s.token())
		}
		f.Quiet = addLine(f.Quiet, statement.line)
	}
}

// label moves past a label and reports true. Otherwise it moves past one token.
func (s *ptxScanner) label(f *ptxFunction, block *ptxBlock) bool {
	from, to := s.start, s.end
	s.next()
	if !s.accept(":") {
		return false
	}
	d := &ptxDeclaration{name: string(s.ptxTokens.source[from:to]), at: from, isLabel: true}
	f.declare(d, block)
	if old := s.listing.Old; old != nil {
		old.labels[d.name] = s.old.nextAddress()
	}
	return true
}

// instruction moves past the rest of one. The first of a line gets a place, at lineStart.
func (s *ptxScanner) instruction(f *ptxFunction, statement ptxStatement, lineStart, codeStart int) {
	f.statements = append(f.statements, statement)
	f.hasLists = s.skipInstruction() || f.hasLists
	n := len(f.Lines)
	if n > 0 && f.Lines[n-1] == statement.line {
		return
	}
	if n == 0 {
		lineStart = codeStart
	}
	f.Lines, f.places = append(f.Lines, statement.line), append(f.places, lineStart)
	if s.listing.Old != nil {
		f.OldRows = append(f.OldRows, s.old.take())
	}
}

// skipBrackets moves past an opening bracket of any kind and its match.
func (s *ptxScanner) skipBrackets() {
	for depth := 0; !s.atEnd(); {
		switch s.first() {
		case '(', '[', '{':
			depth++
		case ')', ']', '}':
			depth--
		}
		s.next()
		if depth <= 0 {
			return
		}
	}
}

// isOldData reports whether a line of data for a debug section is next, as PTX 1 and 2 spell it.
func (s *ptxScanner) isOldData() bool {
	return bytes.HasPrefix(s.ptxTokens.source[s.start:], []byte("@@DWARF"))
}

// cutDebug cuts a directive of the text's own debug information, if one is next.
func (s *ptxScanner) cutDebug() bool {
	start := s.start
	switch {
	case s.accept(".file"):
		s.oldFile()
	case s.accept(".loc"):
		s.oldRow()
	case s.accept(".section"):
		name := string(s.token())
		s.oldSection(name)
		if !strings.HasPrefix(name, ".debug_") && !strings.HasPrefix(name, ".nv_debug_") {
			return true
		}
	case s.isOldData():
		s.skipLine()
		s.next()
	default:
		return false
	}
	if s.err == nil {
		s.listing.edits = append(s.listing.edits, s.listing.cut(start, s.lastEnd))
	}
	return true
}
