package text

import (
	"debug/elf"
	"slices"
	"strconv"
	"strings"
)

// gasSectionKey tells apart what the assembler lays out by itself.
type gasSectionKey struct {
	name, group, unique string
	subsection          string // empty for 0
}

type gasSection struct {
	gasSectionKey
	operands                       string // with which .pushsection enters it again; empty if not known
	isCode, isThreadLocal, isDebug bool
	// doubt, unless nil, makes this a stand-in for several sections, of which a condition chooses one.
	doubt *gasDoubt
	// open is the function that the next instruction belongs to. Each section has its
	// own, since a cold part in another section may interrupt a function.
	open    *gasFunction
	padding *gasPoint // where alignment starts that follows the last instruction; nil if none does
	count   uint64    // of the places in it so far
	number  uint64    // of the sections before it
	lastRow gasLastRow
	// lastLabel is the symbol of the next instruction if that starts no function, or "".
	lastLabel string
}

// gasDoubt is a conditional block whose branches end in different sections.
type gasDoubt struct {
	line     uint32
	sections []*gasSection
}

// isDebugSection leaves out .debug_gdb_scripts, which is loaded and is no part of DWARF.
func isDebugSection(name string) bool {
	name = strings.TrimPrefix(name, ".gnu.debuglto_")
	isDWARF := strings.HasPrefix(name, ".debug_") || strings.HasPrefix(name, ".zdebug_")
	return isDWARF && name != ".debug_gdb_scripts" || name == ".stab" || name == ".stabstr"
}

func (s *gasSection) endFunction(line uint32) {
	if s.open != nil {
		s.open.LastLine, s.open = line, nil
	}
}

// whole returns the key without the subsection.
func (k gasSectionKey) whole() gasSectionKey {
	k.subsection = ""
	return k
}

// nextAddress returns the [OldRow] address of the section's next place.
func (s *gasSection) nextAddress() uint64 { return (s.number+1)<<32 + s.count }

// gasSectionState is what the directives that change the section work on.
type gasSectionState struct {
	current, previous *gasSection
	pushed            *gasSectionState // what .popsection returns to
}

// gasSections follows those directives.
type gasSections struct {
	gasSectionState
	byKey map[gasSectionKey]*gasSection
	all   []*gasSection
}

func newGASSections() gasSections {
	s := gasSections{byKey: map[gasSectionKey]*gasSection{}}
	s.enterNamed(".text", false)
	s.previous = s.current
	return s
}

// gasNamedSections are the directives that enter the section of their own name.
var gasNamedSections = setOf(".text .data .bss .rodata .tdata .tbss .data.rel .data.rel.ro .eh_frame .hsatext")

// change reports whether a directive is one that changes the section.
func (s *gasSections) change(word string, operands []byte) bool {
	switch word {
	case ".subsection":
		like := *s.current
		like.subsection = string(operands)
		s.enter(&like)
	case ".pushsection":
		before := s.gasSectionState
		s.pushed = &before
		s.enterNamed(string(operands), true)
	case ".section", ".section.s", ".sect", ".sect.s":
		s.enterNamed(string(operands), false)
	case ".struct", ".offset":
		s.enter(&gasSection{gasSectionKey: gasSectionKey{name: "*ABS*"}})
	case ".previous":
		s.current, s.previous = s.previous, s.current
	case ".popsection":
		if s.pushed != nil {
			s.gasSectionState = *s.pushed
		}
	default:
		if !gasNamedSections[word] {
			return false
		}
		s.enterNamed(word+","+string(operands), true)
		s.current.operands = word
	}
	return true
}

// enterNamed takes the operands
//
//	NAME[, SUBSECTION][, "FLAGS"[, @TYPE[, SIZE][, LINKED][, GROUP[, comdat]][, unique, N]]]
//
// of which only .pushsection may have the subsection.
func (s *gasSections) enterNamed(operands string, hasSubsection bool) {
	fields := splitOperands([]byte(operands))
	next := func() (field string) {
		if len(fields) > 0 {
			field, fields = strings.Trim(fields[0], `"`), fields[1:]
		}
		return field
	}
	section := &gasSection{operands: operands}
	section.name = next()
	if hasSubsection && len(fields) > 0 && !strings.HasPrefix(fields[0], `"`) {
		section.subsection = next()
		section.operands = strings.Join(append([]string{section.name}, fields...), ",")
	}
	if i := slices.Index(fields, "unique"); i >= 0 && i+1 < len(fields) {
		section.unique = fields[i+1]
	}
	flags := gasSectionFlags(fields)
	letters := next()
	next() // the type
	for _, flag := range [...]elf.SectionFlag{elf.SHF_MERGE, elf.SHF_LINK_ORDER} {
		if flags&flag != 0 {
			next()
		}
	}
	if flags&elf.SHF_GROUP != 0 {
		section.group = next()
	} else if strings.Contains(letters, "?") {
		section.group = s.current.group
	}
	isKind := func(kind string) bool { return strings.HasPrefix(section.name+".", kind+".") }
	section.isCode = flags&elf.SHF_EXECINSTR != 0 || slices.ContainsFunc(gasCodeSections, isKind)
	section.isThreadLocal = flags&elf.SHF_TLS != 0 || isKind(".tdata") || isKind(".tbss")
	section.isDebug = isDebugSection(section.name)
	s.enter(section)
}

// gasCodeSections hold code even if no flags are given, as do the sections whose names continue theirs.
var gasCodeSections = []string{".text", ".ltext", ".init", ".fini", ".plt", ".hsatext", ".gnu.linkonce.t", ".gnu.linkonce.lt"}

var gasFlagLetters = map[rune]elf.SectionFlag{'x': elf.SHF_EXECINSTR, 'T': elf.SHF_TLS, 'M': elf.SHF_MERGE, 'o': elf.SHF_LINK_ORDER, 'G': elf.SHF_GROUP}

// gasSectionFlags reads the flags that fields start with: letters, a number, or words such as #execinstr.
func gasSectionFlags(fields []string) (flags elf.SectionFlag) {
	if len(fields) == 0 {
		return 0
	}
	if strings.HasPrefix(fields[0], "#") {
		for _, word := range fields {
			flags |= map[string]elf.SectionFlag{"#execinstr": elf.SHF_EXECINSTR, "#tls": elf.SHF_TLS}[word]
		}
		return flags
	}
	letters := strings.Trim(fields[0], `"`)
	if digit := strings.IndexAny(letters, "0123456789"); digit >= 0 {
		if number, err := strconv.ParseUint(letters[digit:], 0, 32); err == nil {
			letters, flags = letters[:digit], elf.SectionFlag(number)
		}
	}
	for _, letter := range letters {
		flags |= gasFlagLetters[letter]
	}
	return flags
}

// enter goes to the section with the key of like. A new one takes its attributes from like.
func (s *gasSections) enter(like *gasSection) {
	key := like.gasSectionKey
	if number, err := strconv.ParseUint(key.subsection, 0, 32); err == nil {
		key.subsection = strings.TrimLeft(strconv.FormatUint(number, 10), "0")
	}
	if s.byKey[key] == nil {
		s.byKey[key] = s.add(gasSection{
			gasSectionKey: key, operands: like.operands, isCode: like.isCode, isThreadLocal: like.isThreadLocal, isDebug: like.isDebug,
		})
	}
	s.current, s.previous = s.byKey[key], s.current
}

func (s *gasSections) add(section gasSection) *gasSection {
	section.number = uint64(len(s.all))
	s.all = append(s.all, &section)
	return &section
}

// join continues after a conditional block on a line, whose branches may end in any of the states.
func (s *gasSections) join(line uint32, states []gasSectionState) {
	doubt := &gasDoubt{line: line}
	for _, state := range states {
		possible := []*gasSection{state.current}
		if earlier := state.current.doubt; earlier != nil {
			possible = append(possible, earlier.sections...)
		}
		for _, section := range possible {
			// An earlier stand-in matters only for a function that is open in it.
			if (section.doubt == nil || section.open != nil) && !slices.Contains(doubt.sections, section) {
				doubt.sections = append(doubt.sections, section)
			}
		}
	}
	s.gasSectionState = states[0]
	if !slices.ContainsFunc(states, func(state gasSectionState) bool { return state.current != s.current }) {
		return
	}
	all := func(test func(*gasSection) bool) bool {
		return !slices.ContainsFunc(doubt.sections, func(section *gasSection) bool { return !test(section) })
	}
	s.current = s.add(gasSection{
		gasSectionKey: gasSectionKey{name: s.current.name}, doubt: doubt,
		isCode:  !all(func(section *gasSection) bool { return !section.isCode }),
		isDebug: all(func(section *gasSection) bool { return section.isDebug }),
	})
}
