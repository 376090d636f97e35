package text

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// ptxScanner reads no more of PTX than its declarations, and where statements start.
type ptxScanner struct {
	ptxTokens
	*Listing
	ptx       *ptx
	globals   *ptxNames
	hasTarget bool
}

func (p *ptx) scan(l *Listing) error {
	s := &ptxScanner{ptxTokens: ptxTokens{source: l.source, line: 1}, Listing: l, ptx: p, globals: newPTXNames(nil)}
	l.Names, l.AddressSize = s.globals, 8
	s.next()
	if !s.is(".version") && s.err == nil {
		return fmt.Errorf("the text is not PTX, which starts with .version: it starts with %.12q", l.source[s.start:])
	}
	for !s.atEnd() {
		s.moduleStatement()
	}
	s.globals.countOwners()
	if !s.hasTarget && s.err == nil {
		return errors.New("the text has no .target")
	}
	return s.err
}

func (s *ptxScanner) moduleStatement() {
	switch {
	case s.accept(".version"):
		major := s.number()
		if minor := s.token(); len(minor) == 2 && minor[0] == '.' {
			s.ptx.version = ptxVersion(10*major) + ptxVersion(minor[1]-'0')
			s.next()
		}
	case s.accept(".target"):
		s.target()
	case s.accept(".address_size"):
		s.AddressSize = int(s.number() / 8)
	case s.cutDebug():
	case s.accept(".visible"), s.accept(".extern"), s.accept(".weak"), s.accept(".common"), s.accept(";"):
	case s.is(".entry"), s.is(".func"):
		s.function()
	case s.declaration(s.globals, ptxReadable):
	default:
		s.skipPast(';')
	}
}

// target sets the option "debug", or clears it for lines only. With it ptxas
// does not optimise, and without it ptxas drops the entries.
func (s *ptxScanner) target() {
	isDebug := false
	for s.next(); s.is(","); s.next() {
		comma := s.start
		s.next()
		if s.is("debug") {
			isDebug = true
			if s.ptx.linesOnly {
				s.edits = append(s.edits, edit{from: comma, to: s.end})
			}
		}
	}
	if !isDebug && !s.ptx.linesOnly && !s.hasTarget {
		s.edits = append(s.edits, edit{from: s.lastEnd, to: s.lastEnd, text: []byte(", debug")})
	}
	s.hasTarget = true
}

// cutDebug cuts a directive of the text's own debug information, if one is next.
func (s *ptxScanner) cutDebug() bool {
	start := s.start
	switch {
	case s.accept(".file"), s.accept(".loc"):
		s.skipOperands()
	case s.accept(".section"):
		name := string(s.token())
		s.skipPast('}')
		if !strings.HasPrefix(name, ".debug_") {
			return true
		}
	case s.is("@") && strings.HasPrefix(string(s.Listing.source[start:min(start+7, len(s.Listing.source))]), "@@DWARF"):
		s.skipLine()
		s.next()
	default:
		return false
	}
	s.cut(start, s.lastEnd)
	return true
}

// skipOperands moves past those of .file or .loc, which no semicolon ends.
func (s *ptxScanner) skipOperands() {
	for {
		switch {
		case s.isNumber(), s.first() == '"', s.is("+"):
		case !s.accept(","):
			return
		default:
			s.accept("function_name")
		}
		s.next()
	}
}

// function reads a prototype or a definition.
func (s *ptxScanner) function() {
	f, names := &Function{FirstLine: s.line}, newPTXNames(s.globals)
	parameters := ptxReadable
	if s.is(".func") {
		parameters, f.isCalled = ptxCallParameter, true
	}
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
		case s.declaration(names, parameters):
		case s.isName() && f.Name == "":
			f.Name = string(s.token())
			names.owners[f.Name]++
		default:
			s.next()
		}
	}
	f.Names = names
	s.functions = append(s.functions, f)
	s.body(f, names)
	names.countOwners()
}

// body reads from a function's opening brace to past its closing one.
func (s *ptxScanner) body(f *Function, names *ptxNames) {
	s.next()
	// Where the first statement or label of the line atLine starts. What goes in
	// before it leaves the line whole.
	at, atLine := 0, uint32(0)
	// Only a function's first label stands before the prologue that ptxas adds, so
	// ours must precede any of the text's own.
	start := 0
	for depth := 1; depth > 0; {
		if s.line != atLine {
			at, _ = s.lineStart(s.start)
			atLine = s.line
		}
		switch {
		case s.atEnd():
			s.failf(f.FirstLine, "function %q is not closed", f.Name)
			return
		case s.accept("{"):
			depth++
		case s.is("}"):
			depth--
			f.End, _ = s.lineStart(s.start)
			f.LastLine = s.line
			s.next()
		case s.accept(";"):
		case s.is(".loc"):
			f.HadLines = s.cutDebug()
		case s.cutDebug():
		case s.first() == '.':
			obstacle := ptxReadable
			if s.is(".param") {
				obstacle = ptxCallParameter
			}
			if !s.declaration(names, obstacle) {
				s.skipPast(';')
				atLine = 0 // it may belong to a label on the line before
			}
		case !s.isName() && !s.is("@"):
			// After one of our .loc directives, it could pass for an operand of that.
			s.failf(s.line, "%.12q cannot start an instruction", s.token())
		default:
			start = cmp.Or(start, at)
			word := s.token()
			s.next()
			if s.accept(":") {
				names.owners[string(word)]++
				continue
			}
			if n := len(f.Places); n == 0 {
				f.Places = append(f.Places, Place{Line: atLine, At: start})
			} else if f.Places[n-1].Line != atLine {
				f.Places = append(f.Places, Place{Line: atLine, At: at})
			}
			for ; !s.atEnd() && !s.is(";"); s.next() {
				if s.isName() {
					names.use(s.token())
				}
			}
		}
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
