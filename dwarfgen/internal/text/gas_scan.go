package text

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/resolve"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/target"
)

// gasFunction is a Function and what only assembly has.
type gasFunction struct {
	Function
	places []gasPlace // one for each of Lines
	end    *gasPoint  // after its last instruction
	// startsInMacro says that one use of a macro holds its label and its first instruction.
	startsInMacro bool
	spelling      string // of its label
	hasSize       bool
	section       *gasSection
	// inner is a function in another section that lies before its .size, or nil.
	inner *gasFunction
	cfi   []gasStatement
	// cfiMacroLine is that of a macro's use that gives it .cfi directives, or 0.
	cfiMacroLine uint32
	use          *gasUse // that its label came from, or nil
}

// gasPlace is a line on which an instruction starts.
type gasPlace struct {
	row   int      // where its row goes
	label gasPoint // where its label goes
	// padding is where alignment starts between the last instruction and this one, or nil.
	padding *gasPoint
	// afterBorder says that the instruction before it in the text may not be the one before it in the code.
	afterBorder bool
	// holdsRow says that a second .loc must follow the row at once, to make the assembler write it.
	// GNU as holds a row back over data, and llvm-mc forgets one when the section changes.
	holdsRow bool
}

// gasScanner finds functions, instructions and old debug information.
type gasScanner struct {
	*gas
	lexer gasLexer
	firstError
	listing  *Listing
	sections gasSections
	// What directives have said of names so far.
	isFunction, isGlobal map[string]bool
	hasIncludes          bool // so a statement that is not known may be a macro

	here      gasPoint    // before the current statement of the text itself
	waiting   []*gasPoint // are to lie before the next one, outside any repeated block
	branchEnd *gasPoint   // of the innermost branch of the text itself

	blocks      []*gasBlock
	outerBlocks int       // how many of blocks were opened outside the current macro
	isSkipping  bool      // the current branch is sure not to be taken
	borders     int       // counts the starts and ends of branches and repeated blocks
	repeat      *gasBlock // the outermost repeated block of the text itself, or nil
	repeatStart gasPoint
	repeated    map[*gasFunction]int // the first place of each function in that block

	macros, cppMacros    map[string]*gasMacro
	defining             *gasMacro // whose body is being read
	openMacros           int
	use                  *gasUse
	expansions, expanded int

	cfiOwner, lastDescribed *gasFunction
	gasOldScan
}

var (
	// gasData has the directives that emit numbers, with their sizes.
	gasData = map[string]int{
		".byte": 1, ".2byte": 2, ".4byte": 4, ".8byte": 8, ".short": 2, ".value": 2, ".hword": 2, ".word": 2, ".int": 4, ".long": 4, ".quad": 8,
		".dc": 2, ".dc.b": 1, ".dc.w": 2, ".dc.l": 4, ".dc.a": 8, ".uleb128": unsignedLEB, ".sleb128": signedLEB,
	}
	gasOtherData = setOf(`.octa .inst .insn .float .single .double .tfloat .hfloat .bfloat16 .slong .ascii .asciz .string .string8 .string16
		.string32 .string64 .base64 .fill .zero .skip .space .nop .nops .incbin .reloc`)  // and those of .dc, .dcb and .ds
	gasPadding   = setOf(".align .balign .balignw .balignl .p2align .p2alignw .p2alignl .org")
	gasDeclarers = setOf(".globl .global .weak .extern .hidden .protected .internal .local .comm .lcomm .set .equ .equiv .eqv")
	// gasInert has the other directives that put nothing in the current section.
	gasInert = setOf(`.type .size .file .ident .version .symver .weakref .addrsig .addrsig_sym .cg_profile .gnu_attribute .tls_common .largecomm
		.att_syntax .intel_syntax .att_mnemonic .intel_mnemonic .code16 .code16gcc .code32 .code64 .arch .allow_index_reg .disallow_index_reg
		.sse_check .operand_check .bundle_align_mode .bundle_lock .bundle_unlock .altmacro .noaltmacro .macros_on .macros_off .purgem .exitm
		.print .warning .error .err .abort .fail .list .nolist .title .sbttl .eject .psize .line .func .endfunc .end .endm .endmacro .lto_discard
		.attach_to_group .linkonce .vtable_entry .vtable_inherit .memtag .pseudoprobe`)
	gasInertPrefixes = []string{".cfi_", ".amdhsa_", ".amdgcn_", ".amdgpu_", ".amd_", ".hsa_", ".end_amd", "#"}
	// gasForeign start text that is not assembly. It ends with the same word after ".end_".
	gasForeign = setOf(".amdgpu_metadata .amdgpu_pal_metadata .amd_amdgpu_hsa_metadata .amd_kernel_code_t")
)

func isData(word string) bool {
	family, _, _ := strings.Cut(word[min(1, len(word)):], ".")
	return gasData[word] != 0 || gasOtherData[word] || word != "" && word[0] == '.' && (family == "dc" || family == "dcb" || family == "ds")
}

// isInert reports whether a statement is known to put nothing in the current section.
func isInert(word string, statement *gasStatement) bool {
	return bytes.HasPrefix(statement.operands, []byte("=")) || gasInert[word] || gasDeclarers[word] ||
		word != "#include" && slices.ContainsFunc(gasInertPrefixes, func(prefix string) bool { return strings.HasPrefix(word, prefix) })
}

func (g *gas) scan(l *Listing) error {
	s := &gasScanner{
		gas: g, listing: l, sections: newGASSections(), isFunction: map[string]bool{}, isGlobal: map[string]bool{},
		repeated: map[*gasFunction]int{}, macros: map[string]*gasMacro{}, cppMacros: map[string]*gasMacro{}, gasOldScan: newGASOldScan(),
	}
	isForCPP := bytes.IndexByte(l.source, '#') >= 0 && needsCPP().Match(l.source)
	s.lexer = gasLexer{source: l.source, comment: g.comment, line: 1, isForCPP: isForCPP, visitComment: s.cutOldComment}
	l.Names, g.end = g.symbols, len(l.source)
	for statement := range s.lexer.statements() {
		at, _ := l.lineStart(statement.from)
		s.moveTo(at)
		word := strings.ToLower(string(statement.name))
		if word == ".end" && !statement.isLabel && len(s.blocks) == 0 && s.defining == nil || s.err != nil {
			g.end = at
			break
		}
		s.statement(&statement)
		if gasForeign[word] && !statement.isLabel && !s.lexer.skipTo(".end_"+word[1:]) {
			s.failf(statement.line, "%s is not closed", word)
		}
	}
	if s.err == nil {
		s.err = s.lexer.err
	}
	s.finish()
	return s.err
}

// moveTo notes where the next statement of the text itself starts.
func (s *gasScanner) moveTo(at int) {
	s.here = gasPoint{at: at, branchEnd: s.branchEnd}
	if s.repeat != nil {
		return
	}
	for _, point := range s.waiting {
		point.at, point.branchEnd = at, s.branchEnd
		if point.section == s.sections.current {
			point.section = nil
		}
	}
	s.waiting = s.waiting[:0]
}

func (s *gasScanner) finish() {
	s.dropComments()
	switch {
	case s.defining != nil:
		s.failf(s.defining.line, ".macro is not closed")
	case len(s.blocks) > 0:
		s.failf(s.blocks[0].line, "%s is not closed", s.blocks[0].name)
	}
	s.moveTo(s.end)
	for _, section := range s.sections.all {
		section.endFunction(s.lexer.line)
	}
	for _, f := range s.functions {
		// Its last instruction may be a macro from another file, which leaves the section.
		if f.end != nil && s.hasIncludes && !f.hasSize {
			f.end.section = f.section
		}
	}
	s.finishOld()
}

// statement follows one of the text, or of a macro that is being expanded.
func (s *gasScanner) statement(statement *gasStatement) {
	word, section := strings.ToLower(string(statement.name)), s.sections.current
	if statement.isLabel {
		word = ""
	}
	if s.defining != nil {
		s.addToMacro(word, statement)
		return
	}
	if section.open != nil && s.isDescribed[section.open.Name] {
		s.lastDescribed = section.open
	}
	// Code of another section is not quiet: a row that is given to it is lost.
	if f := s.lastDescribed; f != nil && (section.open == f || !section.isCode || word == "" || word[0] == '.' && !isData(word)) {
		f.Quiet = addLine(f.Quiet, statement.line)
	}
	switch macro := s.macroOf(word, statement); {
	case statement.isLabel && section.isDebug:
		s.cutOld(section, statement)
	case statement.isLabel:
		s.label(statement)
	case word == ".macro":
		s.startMacro(statement)
		s.noteEffect(statement)
	case s.block(word, statement):
	case isOldLines(word, statement):
		s.readOldLines(word, statement)
	case macro != nil && !bytes.HasPrefix(statement.operands, []byte("=")):
		s.useMacro(macro, statement)
	case s.sections.change(word, statement.operands):
		if s.use != nil {
			s.use.changesSection = true
		}
		s.noteEffect(statement)
		s.disarmOldSection(word, statement)
	case isInert(word, statement):
		s.noteEffect(statement)
		s.directive(word, statement)
	default:
		s.contents(word, statement)
	}
}

// contents takes a statement that puts something in the current section.
func (s *gasScanner) contents(word string, statement *gasStatement) {
	section, isKnown := s.sections.current, isData(word) || gasPadding[word]
	s.hasIncludes = s.hasIncludes || word == ".include" || word == "#include"
	switch {
	case section.isDebug && !isKnown && s.hasIncludes && !s.isSkipping:
		s.failf(statement.line, "%.40q stands in the debug section %s, and may hold code from another file: change the section before it", statement.text, section.name)
	case section.isDebug:
		s.cutOld(section, statement)
	case section.doubt != nil && !s.isSkipping && section.open == nil && slices.ContainsFunc(section.doubt.sections, s.matters):
		s.failf(statement.line, "the section that this lies in depends on the condition on line %d: name the section after that block", section.doubt.line)
	case gasPadding[word]:
		s.notePadding(section)
		s.noteEffect(statement)
	default:
		s.instruction(statement, isKnown)
		s.noteEffect(statement)
	}
}

// matters reports whether we would have to edit or describe what is put in a section.
func (s *gasScanner) matters(section *gasSection) bool {
	return section.isDebug || section.open != nil && s.isDescribed[section.open.Name]
}

func (s *gasScanner) notePadding(section *gasSection) {
	isAfterCode := s.use != nil && s.use.isDone || s.repeat != nil
	if section.padding == nil && section.open != nil && !isAfterCode {
		here := s.here
		section.padding = &here
	}
}

func (s *gasScanner) directive(word string, statement *gasStatement) {
	unwrapped, after := s.lexer.unwrap(statement.operands)
	section, name := s.sections.current, gasSymbol(unwrapped)
	if section.isDebug && s.use == nil {
		s.amongOld = append(s.amongOld, *statement)
	}
	switch {
	case s.isSkipping:
	case bytes.HasPrefix(statement.operands, []byte("=")):
		s.symbols.add(statement.name)
	case gasDeclarers[word]:
		s.symbols.add(statement.operands)
		s.isGlobal[name] = s.isGlobal[name] || word == ".globl" || word == ".global"
	case word == "#define":
		s.defineForCPP(statement)
	case word == ".purgem":
		delete(s.macros, strings.ToLower(name))
	case word == ".amdgcn_target":
		// After the triple come the processor and its features: "amdgcn-amd-amdhsa--gfx90a:xnack-".
		if parts := strings.SplitN(name, "-", 5); len(parts) == 5 {
			s.listing.Processor = parts[4]
		}
	case word == ".amdhsa_wavefront_size32":
		s.listing.Lanes = map[string]int{"0": 64, "1": 32}[name]
	case word == ".amdgpu_lds":
		s.symbols[name] = gasDeclaration{space: target.Shared}
		s.symbols.add(statement.operands)
	case word == ".type":
		kind := statement.operands[gasSymbolLength(statement.operands):]
		if after != nil {
			kind = after
		}
		s.isFunction[name] = bytes.Contains(bytes.ToLower(kind), []byte("func"))
	case word == ".size":
		if f := section.open; f != nil && f.Name == name {
			if last := s.functions[len(s.functions)-1]; last != f {
				f.inner = last
			}
			f.hasSize = true
			section.endFunction(statement.line)
		}
	case word == ".cfi_sections":
		s.cfiSections = append(s.cfiSections, *statement)
	case strings.HasPrefix(word, ".cfi_"):
		s.noteCFI(word, statement)
	}
}

func (s *gasScanner) noteCFI(word string, statement *gasStatement) {
	if word == ".cfi_startproc" {
		s.cfiOwner = s.sections.current.open
	}
	switch f := s.cfiOwner; {
	case f == nil:
	case s.use != nil:
		f.cfiMacroLine = statement.line
	default:
		f.cfi = append(f.cfi, *statement)
	}
}

// label starts a function, if the text or the module says that it names one.
func (s *gasScanner) label(statement *gasStatement) {
	name := gasSymbol(statement.name)
	s.noteEffect(statement)
	if s.isSkipping {
		return
	}
	if s.isDescribed[name] && !s.sections.current.isCode && s.hasIncludes && s.isFunction[name] {
		s.sections.enterNamed(".text", false) // as a macro from another file must have done
	}
	section := s.sections.current
	if section.isThreadLocal {
		s.symbols[name] = gasDeclaration{isThreadLocal: true}
	}
	if !statement.isWrapped {
		s.symbols.add(statement.name)
	}
	if s.listing.Old != nil {
		s.listing.Old.labels[name] = section.nextAddress()
	}
	if !s.startsFunction(section, name) {
		if !strings.HasPrefix(name, ".L") && name != "" && !isDigit(name[0]) {
			section.lastLabel = name
		}
		return
	}
	switch earlier := s.listing.byName[name]; {
	case s.isDescribed[name] && earlier != nil:
		s.failf(statement.line, "function %q is defined on line %d too, and only the assembler knows which it takes", name, earlier.FirstLine)
	case s.isDescribed[name] && s.repeat != nil:
		s.failf(statement.line, "function %q starts in a repeated block, where no label can go", name)
	case s.use != nil && s.use.placed != nil && s.isDescribed[s.use.placed.Name]:
		s.failf(statement.line, "one macro holds code of %q and starts %q, and no label can go between them", s.use.placed.Name, name)
	}
	f := s.openFunction(name, statement.line)
	f.use, f.spelling = s.use, string(bytes.TrimSpace(bytes.TrimSuffix(statement.text, []byte(":"))))
}

func (s *gasScanner) openFunction(name string, line uint32) *gasFunction {
	section := s.sections.current
	f := &gasFunction{section: section}
	f.Name, f.FirstLine, f.Names, f.Quiet = name, line, s.symbols, []uint32{line}
	section.endFunction(line)
	section.open, section.padding = f, nil
	s.functions = append(s.functions, f)
	s.listing.addFunction(&f.Function)
	return f
}

// adoptCode makes a function of code that lies in none and has a row to keep. A debugger
// looks for rows only where the unit has code.
func (s *gasScanner) adoptCode(line uint32) {
	section := s.sections.current
	name := section.lastLabel
	section.lastLabel = ""
	if s.listing.Old == nil || len(s.pending) == 0 || section.open != nil || !section.isCode || s.isSkipping || s.use != nil && s.use.isDone {
		return
	}
	if name == "" || s.listing.byName[name] != nil {
		name = fmt.Sprintf("<unnamed %d>", len(s.functions))
	}
	s.openFunction(name, line)
}

func (s *gasScanner) startsFunction(section *gasSection, name string) bool {
	switch open := section.open; {
	case s.isDescribed[name]:
		return section.isCode || s.isFunction[name]
	case !section.isCode, open != nil && len(open.Lines) == 0: // the latter is another name for the same code
		return false
	default:
		return s.isFunction[name] || s.isGlobal[name] && (open == nil || !s.isFunction[open.Name])
	}
}

// instruction gives the current line a place in the function that is open, if any is.
func (s *gasScanner) instruction(statement *gasStatement, isData bool) {
	s.adoptCode(statement.line)
	section := s.sections.current
	f := section.open
	afterBorder := section.lastRow.borders != s.borders
	s.noteCode(section)
	if f == nil {
		return
	}
	place := gasPlace{row: s.here.at, label: s.here, padding: section.padding, afterBorder: afterBorder, holdsRow: isData && !s.onlyLLVM}
	section.padding = nil
	// A directive that is not known is an include, or a macro from one.
	mayLeave := s.use != nil && s.use.changesSection || !isData && bytes.IndexAny(statement.name, ".#") == 0
	place.holdsRow = place.holdsRow || mayLeave
	if f.end == nil || f.end.at >= 0 {
		f.end = &gasPoint{at: -1, section: section}
		s.waiting = append(s.waiting, f.end)
	}
	n := len(f.Lines)
	if s.use != nil {
		s.use.placed = f
		f.startsInMacro = f.startsInMacro || n == 0 && f.use == s.use
		if s.use.section != section {
			place.label.section = section
		}
	}
	if n > 0 && f.Lines[n-1] == statement.line {
		return
	}
	if s.repeat != nil {
		place.label = s.repeatStart
		if _, isKnown := s.repeated[f]; !isKnown {
			s.repeated[f] = n
		}
	}
	if n == 0 && place.padding != nil { // the function starts at its symbol, even if padding follows that
		place.label, place.padding = *place.padding, nil
	}
	f.Lines, f.places = append(f.Lines, statement.line), append(f.places, place)
	if s.listing.Old != nil {
		row := section.lastRow.old
		row.address = section.nextAddress()
		f.OldRows = append(f.OldRows, row)
	}
	section.count++
}

// gasSymbols holds the symbols of a text, by name.
type gasSymbols map[string]gasDeclaration

type gasDeclaration struct {
	spelling      string
	space         target.Space // [target.DefaultSpace] if the text does not say
	isThreadLocal bool
}

// add notes the name that b starts with.
func (s gasSymbols) add(b []byte) {
	name := gasSymbol(b)
	d := s[name]
	d.spelling = string(b[:gasSymbolLength(b)])
	s[name] = d
}

func (gasSymbols) AppendHomes(homes []resolve.Home, v resolve.Value) ([]resolve.Home, error) {
	if v.IsSymbol {
		return homes, nil
	}
	return homes, fmt.Errorf("assembly has no virtual register %q", v.Name)
}

func (s gasSymbols) Symbol(name string, _ resolve.Lines) (resolve.Symbol, error) {
	switch d := s[name]; {
	case d.spelling == "":
		return resolve.Symbol{}, fmt.Errorf("the text declares no symbol %q", name)
	case d.isThreadLocal:
		return resolve.Symbol{}, fmt.Errorf("%w: symbol %q is thread-local, so it has no fixed address", arch.ErrUnreadable, name)
	default:
		return resolve.Symbol{Name: name, Space: d.space}, nil
	}
}
