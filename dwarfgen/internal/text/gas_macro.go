package text

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/limit"
)

// A macro is expanded only to learn what it does: whether it holds code, changes the
// section or starts a function. The text keeps its use, which counts as one instruction.

// maxExpansion bounds the bytes that macros expand to. Each statement counts for at least statementCost.
const (
	maxExpansion  = 64 << 20
	statementCost = 16
)

// gasMacro is a macro of the assembler, or of the C preprocessor.
type gasMacro struct {
	line       uint32
	parameters []string
	defaults   []string
	hasRest    bool // the last parameter takes all further arguments
	body       []gasStatement
	// isRedefined says that another definition may be the one in force.
	isRedefined bool
	isExpanding bool

	isOfCPP, takesArguments bool
}

// gasUse is the use of a macro in the text itself, while it is being expanded.
type gasUse struct {
	section *gasSection // that it started in
	// isDone says that it has done something other than fill a debug section.
	isDone         bool
	changesSection bool
	// placed is the function that it has given an instruction, or nil.
	placed *gasFunction
	debug  []gasStatement // what it has put in debug sections
}

// startMacro takes the operands of .macro: NAME[,] PARAMETER[:req][:vararg][=DEFAULT]...
func (s *gasScanner) startMacro(statement *gasStatement) {
	m := &gasMacro{line: statement.line}
	length := gasSymbolLength(statement.operands)
	for _, parameter := range splitArguments(bytes.TrimLeft(statement.operands[length:], ", \t")) {
		declared, value, _ := strings.Cut(parameter, "=")
		name, qualifier, _ := strings.Cut(declared, ":")
		m.parameters, m.defaults = append(m.parameters, strings.TrimSpace(name)), append(m.defaults, strings.TrimSpace(value))
		m.hasRest = qualifier == "vararg"
	}
	s.defining, s.openMacros = m, 1
	s.define(s.macros, strings.ToLower(gasSymbol(statement.operands)), m)
}

func (s *gasScanner) define(macros map[string]*gasMacro, name string, m *gasMacro) {
	if !s.isSkipping {
		m.isRedefined = macros[name] != nil
		macros[name] = m
	}
}

// addToMacro takes a statement between .macro and .endm.
func (s *gasScanner) addToMacro(word string, statement *gasStatement) {
	switch word {
	case ".macro":
		s.openMacros++
	case ".endm", ".endmacro":
		s.openMacros--
	}
	if s.openMacros == 0 {
		s.defining = nil
		return
	}
	s.defining.body = append(s.defining.body, *statement)
	if s.use == nil && isOldLines(word, statement) {
		s.noteOldLines(word, statement)
	}
}

// defineForCPP takes the operands of #define: NAME[(PARAMETERS)] BODY.
func (s *gasScanner) defineForCPP(statement *gasStatement) {
	name := gasSymbol(statement.operands)
	m, body := &gasMacro{isOfCPP: true}, statement.operands[gasSymbolLength(statement.operands):]
	if parameters, rest, closed := bytes.Cut(body, []byte(")")); closed && body[0] == '(' {
		m.parameters, m.takesArguments, body = splitOperands(parameters[1:]), true, rest
	}
	// The body has no place of its own, so nothing in it can be cut.
	m.body = []gasStatement{{text: body}}
	s.define(s.cppMacros, name, m)
}

// splitArguments splits at commas, and at the blanks that stand between two operands.
func splitArguments(b []byte) (arguments []string) {
	const operators = "+-*/%<>&|^=!~"
	for _, field := range splitOperands(b) {
		words := strings.Fields(field)
		if len(words) < 2 || strings.ContainsAny(field, `"([`+operators) {
			words = []string{field}
		}
		arguments = append(arguments, words...)
	}
	return arguments
}

// bind returns the value of each parameter.
func (m *gasMacro) bind(operands []byte) map[string]string {
	arguments := splitArguments(operands)
	if m.isOfCPP {
		arguments = splitOperands(bytes.TrimSuffix(bytes.TrimPrefix(operands, []byte("(")), []byte(")")))
	}
	values := make(map[string]string, len(m.parameters))
	for i, value := range m.defaults {
		values[m.parameters[i]] = value
	}
	for i, argument := range arguments {
		key, value, hasKey := strings.Cut(argument, "=")
		switch {
		case hasKey && slices.Contains(m.parameters, strings.TrimSpace(key)):
			values[strings.TrimSpace(key)] = strings.TrimSpace(value)
		case m.hasRest && i == len(m.parameters)-1:
			values[m.parameters[i]] = strings.Join(arguments[i:], ",")
		case i < len(m.parameters) && argument != "" && m.isOfCPP:
			values[m.parameters[i]] = argument
		case i < len(m.parameters) && argument != "":
			values[m.parameters[i]] = strings.Trim(argument, `"`)
		}
	}
	return values
}

// substitute replaces \PARAMETER, \() and \@. It stops once the result is longer than room.
func substitute(text []byte, values map[string]string, count, room int) []byte {
	var result []byte
	for {
		before, rest, found := bytes.Cut(text, []byte(`\`))
		result = append(result, before...)
		if !found || len(result) > room {
			return result
		}
		length := gasSymbolLength(rest)
		value, isParameter := values[string(rest[:length])]
		switch {
		case isParameter:
		case bytes.HasPrefix(rest, []byte("()")):
			length = len("()")
		case bytes.HasPrefix(rest, []byte("@")):
			value, length = strconv.Itoa(count), 1
		default:
			value, length = `\`, 0
		}
		result, text = append(result, value...), rest[length:]
	}
}

// substituteForCPP replaces parameters, and joins what stands around ##.
func substituteForCPP(text []byte, values map[string]string, room int) []byte {
	var result []byte
	for len(text) > 0 && len(result) <= room {
		length := max(1, len(text)-len(bytes.TrimLeft(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")))
		if rest, joins := bytes.CutPrefix(text, []byte("##")); joins {
			result, text = bytes.TrimRight(result, " \t"), bytes.TrimLeft(rest, " \t")
		} else if value, isParameter := values[string(text[:length])]; isParameter {
			result, text = append(result, value...), text[length:]
		} else {
			result, text = append(result, text[:length]...), text[length:]
		}
	}
	return result
}

// macroOf returns the macro that a statement uses, or nil.
func (s *gasScanner) macroOf(word string, statement *gasStatement) *gasMacro {
	m := s.cppMacros[string(statement.name)]
	if m == nil || m.isExpanding || m.takesArguments && !bytes.HasPrefix(statement.operands, []byte("(")) {
		return s.macros[word]
	}
	return m
}

// useMacro follows the use of a macro, in the text or in another macro.
func (s *gasScanner) useMacro(m *gasMacro, statement *gasStatement) {
	if s.use != nil {
		s.expand(m, statement)
		return
	}
	use := &gasUse{section: s.sections.current}
	s.use = use
	if m.isRedefined && !use.section.isDebug {
		s.instruction(statement, false)
	}
	s.expand(m, statement)
	s.use = nil
	if !use.isDone && use.section.isDebug {
		s.cutOld(use.section, statement)
		return
	}
	s.debugInMacros = append(s.debugInMacros, use.debug...)
}

func (s *gasScanner) expand(m *gasMacro, use *gasStatement) {
	// A macro that uses itself ends by a condition that is not known here. Going on would add nothing new.
	if m.isExpanding {
		return
	}
	values, outerBlocks, wasSkipping := m.bind(use.operands), s.outerBlocks, s.isSkipping
	m.isExpanding, s.outerBlocks = true, len(s.blocks)
	s.expansions++
	count := s.expansions
	for i := 0; i < len(m.body) && s.err == nil; i++ {
		statement := m.body[i]
		statement.line = use.line
		switch {
		case m.isOfCPP && m.takesArguments:
			s.rescan(&statement, substituteForCPP(statement.text, values, maxExpansion-s.expanded))
		case m.isOfCPP:
			s.rescan(&statement, slices.Concat(statement.text, []byte(" "), use.operands))
		case slices.Contains(statement.text, '\\'):
			s.rescan(&statement, substitute(statement.text, values, count, maxExpansion-s.expanded))
		case s.spend(&statement, len(statement.text)):
			s.statement(&statement)
		}
	}
	m.isExpanding, s.blocks, s.outerBlocks, s.isSkipping = false, s.blocks[:s.outerBlocks], outerBlocks, wasSkipping
}

// rescan follows the statements that one of a macro's body has become.
func (s *gasScanner) rescan(original *gasStatement, text []byte) {
	if !s.spend(original, len(text)) {
		return
	}
	lexer := gasLexer{source: text, comment: s.lexer.comment, isForCPP: s.lexer.isForCPP}
	for statement := range lexer.statements() {
		statement.line, statement.from, statement.to = original.line, original.from, original.to
		s.statement(&statement)
	}
}

func (s *gasScanner) spend(statement *gasStatement, size int) bool {
	s.expanded += max(size, statementCost)
	if s.expanded > maxExpansion {
		s.failf(statement.line, "%w", limit.Errorf("what the macros expand to is over the limit of %d MiB", maxExpansion>>20))
	}
	return s.err == nil
}
