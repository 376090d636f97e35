package text

import (
	"slices"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/resolve"
	"github.com/dwarfgen/dwarfgen/internal/lazy"
)

// Only the assembler knows which branch of a conditional block it takes, and how often
// it repeats a block. A row can go anywhere. A label can go in a branch, if something
// defines it when the branch is not taken. No label can go in a repeated block.

// gasPoint is a place in the text for a label or a row.
type gasPoint struct {
	at int
	// branchEnd is the place after the innermost branch around this one, or nil.
	// If that branch is not taken, a label here is given the address of that place.
	branchEnd *gasPoint
	// section, unless nil, has to be entered first, because a macro has left it.
	section *gasSection
}

// gasBlock is a conditional or repeated block that is open.
type gasBlock struct {
	line              uint32
	name              string
	isRepeat, isOfCPP bool
	entry             gasSectionState
	entryFunction     *gasFunction
	outcomes          []gasSectionState // of the branches so far that may be taken
	isSettled         bool              // one of those is sure to be taken
	wasSkipping       bool              // the whole block lies in a branch that is not taken
	outerEnd          *gasPoint         // the end of the branch around the block
}

var (
	gasRepeats    = setOf(".rept .rep .irp .irpc .irep .irepc")
	gasBranches   = setOf(".else .elsec .elseif #else #elif #elifdef #elifndef")
	gasBlockEnds  = setOf(".endif .endc .endr #endif")
	gasConditions = setOf(`.if .ifb .ifnb .ifc .ifnc .ifdef .ifndef .ifnotdef .ifeq .ifne .ifeqs .ifnes .ifge .ifgt .ifle .iflt
		#if #ifdef #ifndef`)
)

// block reports whether a statement opens or closes a block, or starts a branch.
func (s *gasScanner) block(word string, statement *gasStatement) bool {
	if gasRepeats[word] || gasConditions[word] {
		s.openBlock(word, statement)
		return true
	}
	if !gasBranches[word] && !gasBlockEnds[word] {
		return false
	}
	isOfCPP := word[0] == '#'
	if !isOfCPP {
		s.dropComments()
	}
	if len(s.blocks) == s.outerBlocks {
		return true
	}
	b := s.blocks[len(s.blocks)-1]
	switch {
	case b.isOfCPP != isOfCPP:
		if slices.ContainsFunc(s.blocks, func(b *gasBlock) bool { return b.isOfCPP }) {
			s.failf(statement.line, "%s crosses the %s of line %d, so no label can go in either", word, b.name, b.line)
		}
	case b.isRepeat && gasBlockEnds[word]:
		s.blocks = s.blocks[:len(s.blocks)-1]
		s.endRepeat(b)
	case b.isRepeat:
	case gasBranches[word]:
		s.endBranch(b)
		s.startBranch(b, word, statement)
	default:
		s.endBranch(b)
		s.blocks, s.isSkipping = s.blocks[:len(s.blocks)-1], b.wasSkipping
		if !b.isSettled {
			b.outcomes = append(b.outcomes, b.entry)
		}
		s.sections.join(b.line, b.outcomes)
	}
	return true
}

// dropComments closes the innermost blocks of the preprocessor. Those that a block of the
// assembler outlasts were opened by comments such as "# if it is zero".
func (s *gasScanner) dropComments() {
	for n := len(s.blocks); n > s.outerBlocks && s.blocks[n-1].isOfCPP; n-- {
		s.endBranch(s.blocks[n-1])
		s.blocks, s.isSkipping = s.blocks[:n-1], s.blocks[n-1].wasSkipping
	}
}

func (s *gasScanner) openBlock(word string, statement *gasStatement) {
	b := &gasBlock{
		line: statement.line, name: word, isRepeat: gasRepeats[word], isOfCPP: word[0] == '#',
		entry: s.sections.gasSectionState, entryFunction: s.sections.current.open, wasSkipping: s.isSkipping, outerEnd: s.branchEnd,
	}
	s.blocks = append(s.blocks, b)
	switch {
	case !b.isRepeat:
		s.startBranch(b, word, statement)
	case s.use == nil && s.repeat == nil:
		s.repeat, s.repeatStart = b, s.here
		s.borders++
	}
}

func (s *gasScanner) startBranch(b *gasBlock, word string, statement *gasStatement) {
	s.sections.gasSectionState = b.entry
	if s.sections.current.open == nil { // the branch before has ended the function
		s.sections.current.open = b.entryFunction
	}
	holds, isKnown := evaluateCondition(word, statement.operands)
	s.isSkipping = b.wasSkipping || b.isSettled || isKnown && !holds
	b.isSettled = b.isSettled || !s.isSkipping && isKnown
	if s.use == nil {
		s.borders++
		if s.repeat == nil {
			s.branchEnd = &gasPoint{at: -1}
		}
	}
}

func (s *gasScanner) endBranch(b *gasBlock) {
	if !s.isSkipping {
		b.outcomes = append(b.outcomes, s.sections.gasSectionState)
	}
	if s.use == nil {
		s.borders++
		if s.repeat == nil {
			s.waiting = append(s.waiting, s.branchEnd)
			s.branchEnd = b.outerEnd
		}
	}
}

func (s *gasScanner) endRepeat(b *gasBlock) {
	if s.use == nil {
		s.borders++
	}
	if b != s.repeat {
		return
	}
	for f, first := range s.repeated {
		if len(f.Lines)-first > 1 {
			f.Repeats = append(f.Repeats, resolve.Range{From: record.Offset(first), To: record.Offset(len(f.Lines))})
		}
	}
	s.repeat = nil
	clear(s.repeated)
}

// evaluateCondition knows the conditions that hold no symbol, and those that ask for the format of the object file.
func evaluateCondition(word string, operands []byte) (holds, isKnown bool) {
	switch word {
	case ".else", ".elsec", "#else":
		return true, true
	case "#ifdef", "#elifdef", "#ifndef", "#elifndef":
		holds, isKnown = cppFormats[string(operands)]
		return holds != strings.HasSuffix(word, "ndef"), isKnown
	case "#if", "#elif":
		return evaluateForCPP(cppDefined().ReplaceAllString(string(operands), "$1$2"))
	case ".if", ".ifne", ".ifeq", ".elseif":
		number, err := strconv.ParseInt(strings.Trim(string(operands), "() \t"), 0, 64)
		return (number != 0) != (word == ".ifeq"), err == nil
	case ".ifb", ".ifnb":
		return (len(operands) == 0) == (word == ".ifb"), !slices.Contains(operands, '\\')
	case ".ifc", ".ifnc":
		a, b, _ := strings.Cut(string(operands), ",")
		return (strings.TrimSpace(a) == strings.TrimSpace(b)) == (word == ".ifc"), !strings.ContainsAny(string(operands), `\'"`)
	}
	return false, false
}

// cppFormats says which macros are defined when the object file is ELF. Portable assembly
// has branches for other formats, whose directives mean nothing here.
var cppFormats = map[string]bool{"__ELF__": true, "__APPLE__": false, "__MACH__": false, "_WIN32": false, "_WIN64": false, "__CYGWIN__": false}

var cppDefined = lazy.Regexp(`\bdefined\s*(?:\(\s*(\w+)\s*\)|\b(\w+))`)

// evaluateForCPP takes numbers and the names in cppFormats, joined by ||, && and ! with no brackets between.
func evaluateForCPP(condition string) (holds, isKnown bool) {
	for _, operator := range [...]string{"||", "&&"} {
		if !strings.Contains(condition, operator) || strings.ContainsAny(condition, "(?") {
			continue
		}
		deciding, allAreKnown := operator == "||", true
		for operand := range strings.SplitSeq(condition, operator) {
			holds, isKnown = evaluateForCPP(operand)
			if isKnown && holds == deciding {
				return deciding, true
			}
			allAreKnown = allAreKnown && isKnown
		}
		return !deciding, allAreKnown
	}
	term, isNegated := strings.CutPrefix(strings.Trim(condition, "() \t"), "!")
	holds, isKnown = cppFormats[term]
	if !isKnown {
		holds, isKnown = evaluateCondition(".if", []byte(term))
	}
	return holds != isNegated, isKnown
}
