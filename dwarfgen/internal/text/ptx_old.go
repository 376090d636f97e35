package text

import (
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/lazy"
	"github.com/dwarfgen/dwarfgen/linetable"
)

// ptxOldRows follows the text's own .loc directives.
type ptxOldRows struct {
	row   OldRow // that of the next instruction
	count uint64 // of the places so far
	// callAt has the call of the last directive with each position. That is the one which inlined_at means.
	callAt map[OldPosition]*OldCall
}

func (o *ptxOldRows) nextAddress() uint64 { return o.count + 1 }

// take returns the row of the next place.
func (o *ptxOldRows) take() OldRow {
	o.row.address = o.nextAddress()
	o.count++
	return o.row
}

// nvccEscape is how nvcc spells a backslash, and a byte outside ASCII. Other compilers
// escape nothing, so any other backslash is left as it is.
var nvccEscape = lazy.Regexp(`\\[23][0-7][0-7]|\\\\`)

// oldFile reads the operands of .file, which no semicolon ends.
func (s *ptxScanner) oldFile() {
	number := s.number()
	for ; s.first() == '"'; s.next() {
		if old := s.listing.Old; old != nil {
			name := s.token()[1 : len(s.token())-1]
			old.Files[number] = linetable.File{Name: string(nvccEscape().ReplaceAllFunc(name, unescape))}
		}
	}
	for s.accept(",") { // the time and the size
		s.number()
	}
}

func (s *ptxScanner) oldPosition() OldPosition {
	return OldPosition{s.number(), uint32(s.number()), uint32(s.number())}
}

// oldRow reads the operands of .loc: FILE LINE COLUMN[, function_name LABEL[+N], inlined_at FILE LINE COLUMN].
func (s *ptxScanner) oldRow() {
	row := OldRow{OldPosition: s.oldPosition(), IsSet: true}
	var call OldCall
	isInlined := false
	for s.accept(",") {
		switch {
		case s.accept("function_name"):
			call.nameLabel = s.oldExpression()
		case s.accept("inlined_at"):
			call.At, isInlined = s.oldPosition(), true
		}
	}
	if s.listing.Old == nil {
		return
	}
	if isInlined {
		call.Parent = s.old.callAt[call.At]
		row.Call = intern(s.listing.Old.calls, call)
	}
	if s.old.callAt == nil {
		s.old.callAt = map[OldPosition]*OldCall{}
	}
	s.old.row, s.old.callAt[row.OldPosition] = row, row.Call
}

// oldExpression moves past a sum of numbers and labels, and returns it.
func (s *ptxScanner) oldExpression() string {
	start := s.start
	s.accept("-")
	for s.next(); s.accept("+") || s.accept("-"); {
		s.next()
	}
	return string(s.ptxTokens.source[start:max(start, s.lastEnd)])
}

// oldSection moves past a section's name and contents.
func (s *ptxScanner) oldSection(name string) {
	old := s.listing.Old
	if old == nil || old.section(name) == nil {
		s.skipPast('}')
		return
	}
	section := old.section(name)
	for s.skipPast('{'); !s.atEnd() && !s.is("}"); {
		word := string(s.token())
		s.next()
		if s.accept(":") {
			old.labels[word] = uint64(len(section.data))
		}
		for size := slices.Index(ptxSpelling.data[:], word); size > 0; {
			section.addNumber(s.oldExpression(), size)
			if !s.accept(",") {
				break
			}
		}
	}
	s.skipPast('}')
}
