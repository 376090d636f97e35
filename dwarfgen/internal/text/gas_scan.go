package text

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/target"
)

// gasFunction is a Function and what only assembly has.
type gasFunction struct {
	Function
	// before is the function that it follows in its section, or nil.
	before *gasFunction
	// depth is the number of blocks, such as .if, that are open around it.
	depth int
	// foldedLine is that of the first instruction that has no place of its own,
	// because it follows another in a block. It is 0 if there is none.
	foldedLine uint32
	// inner is a function in another section that lies before its .size, or nil.
	inner *gasFunction
	cfi   []gasStatement
}

// gasScanner finds functions, instructions and old debug information.
type gasScanner struct {
	gasLexer
	*gas
	listing  *Listing
	sections gasSections
	// blocks holds the .if, .rept and .macro directives that are open.
	blocks     []gasStatement
	openMacros int
	// What directives have said of names so far.
	isFunction, isGlobal, isMacro map[string]bool
	// unended is the function of the last instruction, until its End is known.
	unended  *gasFunction
	cfiOwner *gasFunction
}

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

var (
	gasData = setOf(`.byte .2byte .4byte .8byte .short .value .hword .word .int .long .quad .octa .inst .insn .float .single .double
		.ascii .asciz .string .uleb128 .sleb128 .fill .zero .skip .space .nop .nops .incbin`)
	gasPadding     = setOf(".align .balign .balignw .balignl .p2align .p2alignw .p2alignl .org")
	gasBlockStarts = setOf(".macro .rept .rep .irp .irpc") // and all that start with .if
	gasBlockEnds   = setOf(".endm .endmacro .endr .endif")
	gasDeclarers   = setOf(".globl .global .weak .extern .hidden .protected .comm .lcomm .set .equ .equiv")
	// gasForeign start text that is not assembly. It ends with the same word after ".end_".
	gasForeign = setOf(".amdgpu_metadata .amdgpu_pal_metadata .amd_amdgpu_hsa_metadata .amd_kernel_code_t")
)

func (g *gas) scan(l *Listing) error {
	s := &gasScanner{
		gasLexer: gasLexer{source: l.source, comment: g.comment, line: 1}, gas: g, listing: l, sections: newGASSections(),
		isFunction: map[string]bool{}, isGlobal: map[string]bool{}, isMacro: map[string]bool{},
	}
	l.Names, l.filesAt = g.symbols, 0 // a file must be named before its first .loc
	for statement := range s.statements() {
		if s.unended != nil && len(s.blocks) <= s.unended.depth {
			s.unended.End, s.unended = s.before(statement), nil
		}
		word := strings.ToLower(string(statement.name))
		if word == ".end" && !statement.isLabel && len(s.blocks) == 0 {
			l.sectionsAt = s.before(statement)
			break
		}
		s.statement(word, statement)
	}
	if s.unended != nil {
		s.unended.End = len(l.source)
	}
	for _, section := range s.sections.all {
		section.endFunction(s.line)
	}
	if len(s.blocks) > 0 {
		s.failf(s.blocks[0].line, "%s is not closed", s.blocks[0].name)
	}
	return s.err
}

// before returns where to put lines that are to precede a statement.
func (s *gasScanner) before(statement gasStatement) int {
	at, _ := s.listing.lineStart(statement.from)
	return at
}

func (s *gasScanner) statement(word string, statement gasStatement) {
	section := s.sections.current
	switch {
	case statement.isLabel && s.openMacros > 0:
	case section.isDebug() && s.openMacros == 0 && (statement.isLabel || gasData[word] || gasPadding[word]):
		s.cutFrom(section, statement)
	case statement.isLabel:
		s.label(statement)
	case s.cutLines(word, statement), s.block(word, statement), s.openMacros > 0:
	case bytes.HasPrefix(statement.operands, []byte("=")):
		s.symbols.add(statement.name)
	case !strings.HasPrefix(word, "."), s.isMacro[word], gasData[word]:
		s.instruction(statement, gasData[word])
	case s.sections.change(word, statement.operands):
		// A directive that enters a debug section goes with it, as does one that undoes that.
		if entered := s.sections.current; entered.isDebug() {
			s.cutFrom(entered, statement)
		} else if section.isDebug() && (word == ".previous" || word == ".popsection") {
			s.cutFrom(section, statement)
		}
	default:
		s.directive(word, statement)
	}
}

// cutFrom cuts a statement of an old debug section.
func (s *gasScanner) cutFrom(section *gasSection, statement gasStatement) {
	if section.name == frameSection {
		s.oldFrames = append(s.oldFrames, statement)
	} else {
		s.listing.cut(statement.from, statement.to)
	}
}

// cutLines cuts a statement if it belongs to an old line table. A .file with no
// number stays, since it only names a symbol.
func (s *gasScanner) cutLines(word string, statement gasStatement) bool {
	isRow := word == ".loc" || word == ".loc_label" || word == ".loc_mark_labels"
	if !isRow && (word != ".file" || bytes.HasPrefix(statement.operands, []byte(`"`))) {
		return false
	}
	s.listing.cut(statement.from, statement.to)
	if f := s.sections.current.open; f != nil && isRow {
		f.HadLines = true
	}
	return true
}

// block reports whether a statement opens or closes one.
func (s *gasScanner) block(word string, statement gasStatement) bool {
	switch {
	case gasBlockStarts[word] || strings.HasPrefix(word, ".if"):
		s.blocks = append(s.blocks, statement)
		if word == ".macro" {
			s.isMacro[strings.ToLower(gasSymbol(statement.operands))] = true
			s.openMacros++
		}
	case gasBlockEnds[word] && len(s.blocks) > 0:
		last := len(s.blocks) - 1
		if bytes.EqualFold(s.blocks[last].name, []byte(".macro")) {
			s.openMacros--
		}
		s.blocks = s.blocks[:last]
		if f := s.sections.current.open; f != nil {
			f.depth = min(f.depth, last)
		}
	default:
		return false
	}
	return true
}

func (s *gasScanner) directive(word string, statement gasStatement) {
	section, name := s.sections.current, gasSymbol(statement.operands)
	switch {
	case gasPadding[word]:
		if section.padding == 0 && section.open != nil {
			section.padding = s.before(s.outermost(section.open, statement))
		}
	case gasForeign[word]:
		if !s.skipTo(".end_" + word[1:]) {
			s.failf(statement.line, "%s is not closed", word)
		}
	case gasDeclarers[word]:
		s.symbols.add(statement.operands)
		s.isGlobal[name] = s.isGlobal[name] || word == ".globl" || word == ".global"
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
		s.isFunction[name] = bytes.Contains(bytes.ToLower(kind), []byte("func"))
	case word == ".size":
		if f := section.open; f != nil && f.Name == name {
			if last := s.functions[len(s.functions)-1]; last != f {
				f.inner = last
			}
			section.endFunction(statement.line)
		}
	case word == ".cfi_sections":
		s.cfiSections = append(s.cfiSections, statement)
	case strings.HasPrefix(word, ".cfi_"):
		if word == ".cfi_startproc" {
			s.cfiOwner = section.open
		}
		if s.cfiOwner != nil {
			s.cfiOwner.cfi = append(s.cfiOwner.cfi, statement)
		}
	}
}

// label starts a function, if the text or the module says that it names one.
func (s *gasScanner) label(statement gasStatement) {
	section, name := s.sections.current, gasSymbol(statement.name)
	if section.isThreadLocal {
		s.symbols[name] = gasDeclaration{isThreadLocal: true}
	}
	s.symbols.add(statement.name)
	open := section.open
	switch {
	case !section.isCode:
		return
	case s.isDescribed[name]:
	case open != nil && len(open.Places) == 0: // another name for the same code
		return
	case s.isFunction[name]:
	case !s.isGlobal[name] || open != nil && s.isFunction[open.Name]:
		return
	}
	f := &gasFunction{Function: Function{Name: name, FirstLine: statement.line, Names: s.symbols}, before: section.last, depth: len(s.blocks)}
	section.endFunction(statement.line)
	section.open, section.padding = f, 0
	s.functions = append(s.functions, f)
	s.listing.functions = append(s.listing.functions, &f.Function)
}

// outermost returns the start of the block within f that holds a statement, or
// else the statement. A label in a block might be defined twice, or never.
func (s *gasScanner) outermost(f *gasFunction, statement gasStatement) gasStatement {
	if len(s.blocks) > f.depth {
		return s.blocks[f.depth]
	}
	return statement
}

func (s *gasScanner) instruction(statement gasStatement, isData bool) {
	section := s.sections.current
	f := section.open
	if f == nil {
		return
	}
	place := Place{Line: statement.line, At: s.before(s.outermost(f, statement)), padding: section.padding, holdsRow: isData && !s.onlyLLVM}
	s.unended, section.last, section.padding = f, f, 0
	if len(f.Places) == 0 {
		// The function starts at its symbol, even if padding follows that.
		if place.padding != 0 {
			place.At = place.padding
		}
		f.Places = append(f.Places, place)
		return
	}
	switch last := f.Places[len(f.Places)-1]; {
	case last.Line == place.Line:
	case last.At != place.At:
		f.Places = append(f.Places, place)
	case f.foldedLine == 0:
		f.foldedLine = place.Line
	}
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

func (gasSymbols) Register(name string) (uint64, error) {
	return 0, fmt.Errorf("assembly has no virtual register %q", name)
}

func (s gasSymbols) Symbol(name string) (target.Space, uint64, error) {
	switch d := s[name]; {
	case d.spelling == "":
		return 0, 0, fmt.Errorf("the text declares no symbol %q", name)
	case d.isThreadLocal:
		return 0, 0, fmt.Errorf("%w: symbol %q is thread-local, so it has no fixed address", arch.ErrUnreadable, name)
	default:
		return d.space, 0, nil
	}
}
