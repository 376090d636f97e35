package text

import (
	"slices"
	"strings"
)

// gasSectionKey tells apart what the assembler lays out by itself.
type gasSectionKey struct {
	name       string
	group      string // of a code section: its group's name and any "unique, N"
	subsection string // empty for 0
}

type gasSection struct {
	gasSectionKey
	isCode, isThreadLocal bool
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
	all               map[gasSectionKey]*gasSection
	current, previous *gasSection
	pushed            [][2]*gasSection
}

func newGASSections() gasSections {
	text := &gasSection{gasSectionKey: gasSectionKey{name: ".text"}, isCode: true}
	return gasSections{all: map[gasSectionKey]*gasSection{text.gasSectionKey: text}, current: text, previous: text}
}

// change reports whether a directive is one that changes the section.
func (s *gasSections) change(word string, operands []byte) bool {
	switch word {
	case ".text", ".data", ".bss", ".rodata", ".hsatext":
		s.enter(gasSectionKey{name: word, subsection: string(operands)}, word == ".text" || word == ".hsatext", false)
	case ".subsection":
		s.enter(gasSectionKey{s.current.name, s.current.group, string(operands)}, s.current.isCode, s.current.isThreadLocal)
	case ".pushsection":
		s.pushed = append(s.pushed, [2]*gasSection{s.current, s.previous})
		fallthrough
	case ".section":
		s.enterNamed(string(operands))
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

// enterNamed takes the operands NAME[, SUBSECTION][, "FLAGS"[, @TYPE[, GROUP, comdat][, unique, N]]].
func (s *gasSections) enterNamed(operands string) {
	fields := strings.Split(operands, ",")
	for i, field := range fields {
		fields[i] = strings.Trim(field, "\" \t")
	}
	next := func() (field string) {
		if len(fields) > 0 {
			field, fields = fields[0], fields[1:]
		}
		return field
	}
	key, flags := gasSectionKey{name: next()}, next()
	if strings.Trim(flags, "0123456789") == "" && flags != "" {
		key.subsection, flags = flags, next()
	}
	isKind := func(kind string) bool { return strings.HasPrefix(key.name+".", kind+".") }
	isCode := isKind(".text") || strings.Contains(flags, "x")
	if next(); isCode {
		key.group = strings.Join(slices.DeleteFunc(fields, func(field string) bool { return field == "comdat" }), ",")
	}
	s.enter(key, isCode, isKind(".tdata") || isKind(".tbss") || strings.Contains(flags, "T"))
}

func (s *gasSections) enter(key gasSectionKey, isCode, isThreadLocal bool) {
	key.subsection = strings.TrimLeft(key.subsection, "0")
	if s.all[key] == nil {
		s.all[key] = &gasSection{gasSectionKey: key, isCode: isCode, isThreadLocal: isThreadLocal}
	}
	s.current, s.previous = s.all[key], s.current
}
