package text

import "strings"

type gasSection struct {
	name   string
	isCode bool
	// open is the function that the next instruction belongs to, and last the
	// one that the last did. Each section has its own, since a cold part in another
	// section may interrupt a function.
	open, last *gasFunction
	padding    int // where alignment starts that follows the last instruction; 0 if none does
}

// isDebug leaves out .debug_gdb_scripts, which is no part of DWARF.
func (s *gasSection) isDebug() bool {
	return strings.HasPrefix(s.name, ".debug_") && s.name != ".debug_gdb_scripts"
}

func (s *gasSection) endFunction(line uint32) {
	if s.open != nil {
		s.open.LastLine, s.open = line, nil
	}
}

// gasSections follows the directives that change the section.
type gasSections struct {
	byName            map[string]*gasSection
	current, previous *gasSection
	pushed            [][2]*gasSection
}

func newGASSections() gasSections {
	text := &gasSection{name: ".text", isCode: true}
	return gasSections{byName: map[string]*gasSection{text.name: text}, current: text, previous: text}
}

// change reports whether a directive is one that changes the section.
func (s *gasSections) change(word string, operands []byte) bool {
	switch word {
	case ".text", ".data", ".bss", ".rodata", ".hsatext":
		s.enter(subsection(word, operands), word == ".text" || word == ".hsatext")
	case ".subsection":
		s.enter(subsection(s.current.name, operands), s.current.isCode)
	case ".pushsection":
		s.pushed = append(s.pushed, [2]*gasSection{s.current, s.previous})
		fallthrough
	case ".section":
		name, rest, _ := strings.Cut(string(operands), ",")
		flags, _, _ := strings.Cut(rest, "@")
		name = strings.Trim(name, "\" \t")
		s.enter(name, strings.HasPrefix(name, ".text.") || strings.Contains(flags, "x"))
	case ".previous":
		s.current, s.previous = s.previous, s.current
	case ".popsection":
		if last := len(s.pushed) - 1; last >= 0 {
			s.current, s.previous, s.pushed = s.pushed[last][0], s.pushed[last][1], s.pushed[:last]
		}
	default:
		return false
	}
	return true
}

// subsection names a numbered part of a section, which the assembler lays out by itself.
func subsection(section string, number []byte) string {
	section, _, _ = strings.Cut(section, ",")
	if len(number) == 0 || string(number) == "0" {
		return section
	}
	return section + "," + string(number)
}

func (s *gasSections) enter(name string, isCode bool) {
	if s.byName[name] == nil {
		s.byName[name] = &gasSection{name: name, isCode: isCode}
	}
	s.current, s.previous = s.byName[name], s.current
}
