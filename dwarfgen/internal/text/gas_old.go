package text

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/linetable"
)

// This file deals with the debug information that assembly comes with.

// gasOldScan is what the scanner knows of it.
type gasOldScan struct {
	rowAt   map[int]*gasOldRow // by its place in the text
	pending []*gasOldRow       // those that wait for an instruction
	row     OldRow             // what the last of them says
	isStmt  bool               // which lasts from one .loc to the next
	// hasRows says which sections have had a row, in any subsection.
	hasRows map[gasSectionKey]bool

	cutLabels map[string]bool // those of the debug sections
	amongOld  []gasStatement  // the directives in debug sections that put nothing there
	// Of the statements in macros: those that filled a debug section, and the places of those that did anything else.
	debugInMacros []gasStatement
	hasEffect     map[int]bool
	disarmed      map[int]bool // the places of the directives that [gasScanner.disarmOldSection] has changed
}

func newGASOldScan() gasOldScan {
	return gasOldScan{
		rowAt: map[int]*gasOldRow{}, isStmt: true, hasRows: map[gasSectionKey]bool{},
		cutLabels: map[string]bool{}, hasEffect: map[int]bool{}, disarmed: map[int]bool{},
	}
}

// gasOldRow is a .loc directive of the text.
type gasOldRow struct {
	gasStatement
	isInMacro, isStmt bool
	// isWanted says that it gives a row to code that keeps its rows, and isReplaced to code that gets ours.
	isWanted, isReplaced bool
}

// gasLastRow says where the row comes from that is in force in a section.
type gasLastRow struct {
	function *gasFunction // of the last instruction, or nil
	borders  int          // the scanner's count at that instruction
	old      OldRow       // if it is the text's own, and is kept
	isBlank  bool         // it has line 0, and is ours
}

// gasStray is code that has no row, and would otherwise continue the row before it.
type gasStray struct {
	at       int
	function *gasFunction // nil for code outside functions
}

// isOldLines reports whether a statement belongs to an old line table. A .file with no
// number does not, since it only names a symbol.
func isOldLines(word string, statement *gasStatement) bool {
	switch word {
	case ".loc", ".loc_label", ".loc_mark_labels", ".stabs", ".stabn", ".stabd":
		return true
	}
	return word == ".file" && !bytes.HasPrefix(statement.operands, []byte(`"`))
}

// noteOldLines takes such a statement where it stands in the text, which may be in a macro's body.
func (s *gasScanner) noteOldLines(word string, statement *gasStatement) {
	if word != ".loc" {
		s.cut(statement)
		return
	}
	row := &gasOldRow{gasStatement: *statement, isInMacro: s.defining != nil}
	s.oldRows, s.rowAt[statement.from] = append(s.oldRows, row), row
}

// readOldLines takes such a statement where the assembler meets it.
func (s *gasScanner) readOldLines(word string, statement *gasStatement) {
	switch {
	case s.use == nil:
		s.noteOldLines(word, statement)
	case statement.to == 0:
		s.failf(statement.line, "a macro of the preprocessor holds %s, which cannot be taken out of it: preprocess the text first", word)
	}
	row := s.rowAt[statement.from]
	switch {
	case word == ".loc" && row != nil:
		s.pending = append(s.pending, row)
		if s.listing.Old != nil {
			s.readOldRow(statement.operands)
			row.isStmt = s.isStmt
		}
	case word == ".file" && s.listing.Old != nil:
		s.readOldFile(statement.operands)
	}
}

// readOldRow takes the operands FILE LINE [COLUMN] [OPTION...].
func (s *gasScanner) readOldRow(operands []byte) {
	words := strings.Fields(string(operands))
	number := func(i int) (n uint64) {
		if i < len(words) {
			n, _ = strconv.ParseUint(words[i], 0, 32)
		}
		return n
	}
	s.row = OldRow{OldPosition: OldPosition{number(0), uint32(number(1)), uint32(number(2))}, IsSet: true}
	if i := slices.Index(words, "is_stmt"); i >= 0 {
		s.isStmt = number(i+1) != 0
	}
}

// readOldFile takes the operands NUMBER ["DIRECTORY"] "NAME" [md5 SUM] [source "TEXT"].
func (s *gasScanner) readOldFile(operands []byte) {
	var file linetable.File
	var names []string
	last, old := "", s.listing.Old
	for at, length := range gasWords(operands) {
		word := operands[at : at+length]
		text := string(unescape(bytes.TrimSuffix(word[1:], []byte(`"`))))
		switch {
		case last == "md5" && s.onlyLLVM && s.version >= 5:
			digits := strings.TrimPrefix(string(word), "0x")
			sum, _ := hex.DecodeString(strings.Repeat("0", max(0, 2*len(file.MD5)-len(digits))) + digits)
			copy(file.MD5[:], sum)
		case last == "source" && s.onlyLLVM && s.version >= 5:
			file.Source = text
		case last != "source" && word[0] == '"':
			names = append(names, text)
		}
		last = string(word)
	}
	number, err := strconv.ParseUint(gasSymbol(operands), 0, 32)
	if err != nil || len(names) == 0 {
		return
	}
	file.Name = names[len(names)-1]
	if len(names) > 1 && number == 0 {
		old.Directory = names[0]
	} else if len(names) > 1 && !IsAbsolute(file.Name) {
		file.Name = path.Join(names[0], file.Name)
	}
	old.Files[number] = file
}

// noteCode works out where the row of an instruction comes from.
func (s *gasScanner) noteCode(section *gasSection) {
	f, last := section.open, &section.lastRow
	if !section.isCode && f == nil {
		return
	}
	getsOurs := f != nil && (s.hasInstructions[f.Name] || s.isDescribed[f.Name] && s.listing.Old == nil)
	keepsOwn := !getsOurs && s.listing.Old != nil
	for _, row := range s.pending {
		row.isWanted, row.isReplaced = row.isWanted || keepsOwn, row.isReplaced || !keepsOwn
	}
	if f != nil && len(s.pending) > 0 {
		f.HadLines = true
	}
	now := gasLastRow{function: f, borders: s.borders}
	switch {
	case getsOurs:
	case keepsOwn && len(s.pending) > 0:
		now.old = s.row
	case keepsOwn && last.old.IsSet && last.function == f:
		now.old = last.old
	case last.isBlank && last.borders == s.borders:
		now.isBlank = true
	case s.use != nil && (s.use.placed != nil || s.use.section != section): // no row can go here
		return
	case section.subsection != "":
		if !slices.Contains(s.straySubsections, section) {
			s.straySubsections = append(s.straySubsections, section)
		}
	case s.hasRows[section.whole()]:
		now.isBlank = true
		s.strays = append(s.strays, gasStray{s.here.at, f})
	}
	if f != nil && s.isDescribed[f.Name] || now.old.IsSet {
		s.hasRows[section.whole()], now.isBlank = true, false
	}
	*last, s.pending = now, s.pending[:0]
}

func (s *gasScanner) cut(statement *gasStatement) {
	s.listing.edits = append(s.listing.edits, s.listing.cut(statement.from, statement.to))
}

// cutOld cuts a statement of a debug section.
func (s *gasScanner) cutOld(section *gasSection, statement *gasStatement) {
	if statement.isLabel && section.name != frameSection {
		s.cutLabels[gasSymbol(statement.name)] = true
	}
	if old := s.listing.Old; old != nil && !s.isSkipping && old.section(section.name) != nil {
		assembleOld(old, old.section(section.name), statement)
	}
	switch {
	case s.use != nil && section.name == frameSection:
	case s.use != nil:
		s.use.debug = append(s.use.debug, *statement)
	case section.name == frameSection:
		s.oldFrames = append(s.oldFrames, s.listing.cut(statement.from, statement.to))
	default:
		s.cut(statement)
	}
}

// assembleOld adds a statement to a debug section's bytes.
func assembleOld(old *Old, section *oldSection, statement *gasStatement) {
	word := strings.ToLower(string(statement.name))
	if statement.isLabel {
		old.labels[gasSymbol(statement.name)] = uint64(len(section.data))
		return
	}
	for _, operand := range splitOperands(statement.operands) {
		quoted := []byte(strings.TrimSuffix(strings.TrimPrefix(operand, `"`), `"`))
		switch word {
		case ".ascii":
			section.data = append(section.data, unescape(quoted)...)
		case ".asciz", ".string":
			section.data = append(append(section.data, unescape(quoted)...), 0)
		case ".base64":
			section.data, _ = base64.StdEncoding.AppendDecode(section.data, quoted)
		default:
			if size := gasData[word]; size != 0 {
				section.addNumber(operand, size)
			}
		}
	}
}

// noteEffect notes a statement that does anything but fill a debug section.
func (s *gasScanner) noteEffect(statement *gasStatement) {
	if s.use != nil {
		s.use.isDone, s.hasEffect[statement.from] = true, true
	}
}

// disarmOldSection makes a directive that enters an old debug section enter ours for the
// line table instead, and nothing is put there. The directive cannot be cut, since
// .previous and .popsection count on it. Nor can it stay: its flags may clash with ours.
func (s *gasScanner) disarmOldSection(word string, statement *gasStatement) {
	entered := s.sections.current
	if !entered.isDebug || statement.to == 0 || !strings.HasPrefix(word, ".sect") && word != ".pushsection" {
		return
	}
	if s.use != nil && slices.Contains(s.listing.source[statement.from:statement.to], '\\') {
		return // other uses of the macro may name other sections
	}
	if entered.name != frameSection && !s.disarmed[statement.from] {
		s.disarmed[statement.from] = true
		s.listing.edits = append(s.listing.edits, edit{from: statement.from, to: statement.to, text: []byte(word + " " + gasLineSection)})
	}
}

// cutOldComment cuts a comment that stands in a debug section, or in which LLVM says where a variable is.
func (s *gasScanner) cutOldComment(from, to int) {
	words := bytes.TrimLeft(s.listing.source[from:to], "#;/ \t")
	inSection := s.sections.current.isDebug && s.sections.current.name != frameSection && s.defining == nil
	if _, isAlone := s.listing.lineStart(from); isAlone && (inSection || bytes.HasPrefix(words, []byte("DEBUG_"))) {
		s.listing.edits = append(s.listing.edits, s.listing.cut(from, to))
	}
}

// finishOld cuts what could not be decided on before the end of the text.
func (s *gasScanner) finishOld() {
	// A directive such as .set or .globl goes with a debug section if it is about a label there.
	for i := range s.amongOld {
		text := s.amongOld[i].text
		for at, length := range gasWords(text) {
			if name := gasSymbol(text[at : at+length]); name == "." || s.cutLabels[name] {
				s.cut(&s.amongOld[i])
				break
			}
		}
	}
	slices.SortStableFunc(s.debugInMacros, func(a, b gasStatement) int { return cmp.Compare(a.from, b.from) })
	for _, statement := range slices.CompactFunc(s.debugInMacros, func(a, b gasStatement) bool { return a.from == b.from }) {
		if statement.to == 0 || s.hasEffect[statement.from] {
			s.failf(statement.line, "this macro fills an old debug section with a statement that cannot be taken out of it: %.40q", statement.text)
		}
		s.cut(&statement)
	}
	for _, row := range s.oldRows {
		if row.isWanted && row.isReplaced {
			s.failf(row.line, "this .loc serves both code that keeps its lines and code that is given new ones")
		}
	}
}
