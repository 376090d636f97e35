package fault

import (
	"bytes"
	"debug/elf"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/isa/sass"
	"github.com/dwarfgen/dwarfgen/internal/lazy"
)

// maxText is the longest text of an assert that is read.
const maxText = 1 << 16

// The registers in which the driver's __assertfail takes its arguments.
const (
	textArgument     = sass.R0 + 4
	fileArgument     = sass.R0 + 6
	lineArgument     = sass.R0 + 8
	functionArgument = sass.R0 + 10
)

// assertion finds the arguments of the call into the driver. The driver has
// overwritten them, but they are constants, which the code before the call loads.
func (s *stop) assertion(lanes Lanes) *crash.Assertion {
	if lanes == 0 {
		return nil
	}
	lane := lanes.first()
	pc := s.PC[lane] - sass.Size
	site := s.Program.blockAt(pc)
	if site == nil || site.op != sass.Call {
		return nil
	}
	q := &search{stop: s, in: s.Program.decode(pc), returns: s.Returns(lane), goals: []sass.Reg{
		textArgument, textArgument + 1, fileArgument, fileArgument + 1, lineArgument, functionArgument, functionArgument + 1,
	}}
	q.explore(1<<lane, site, pc, &allRegisters)
	text := func(r sass.Reg, fits func(string) bool) string {
		low, hasLow := q.registers.read(r, lane)
		high, hasHigh := q.registers.read(r+1, lane)
		if !hasLow || !hasHigh {
			return ""
		}
		return s.text(site.graph.section.module, uint64(high)<<32|uint64(low), fits)
	}
	isFile := sourceFile().MatchString
	a := &crash.Assertion{
		Text:     text(textArgument, func(t string) bool { return !isFile(t) }),
		File:     text(fileArgument, isFile),
		Function: text(functionArgument, func(t string) bool { return !isFile(t) }),
	}
	if line, known := q.registers.read(lineArgument, lane); known {
		a.Line = int(int32(line))
	}
	if *a == (crash.Assertion{}) {
		return nil
	}
	return a
}

var sourceFile = lazy.Regexp(`^[^"()<>=&|]*\.(cu|cuh|c|cc|cpp|cxx|h|hh|hpp|inl|py)$`)

// text returns the string at a global address, or "".
//
// Without global memory there is still the module's copy of its strings. The
// driver has moved each on its own, so that only the size of its symbol says
// which is meant. Where several have that size, just one may fit its use.
func (s *stop) text(m *module, address uint64, fits func(string) bool) string {
	if text, known := s.textInMemory(address); known {
		return text
	}
	at := slices.IndexFunc(m.symbols, func(symbol elffile.Symbol) bool { return symbol.Value == address && symbol.Type() == elf.STT_OBJECT })
	if at < 0 || m.symbols[at].Section >= len(m.file.Sections) {
		return ""
	}
	symbol := m.symbols[at]
	var texts []string
	for text := range bytes.SplitSeq(m.read(symbol.Section), []byte{0}) {
		if uint64(len(text))+1 == symbol.Size {
			texts = append(texts, string(text))
		}
	}
	// Data that lies just before a string hides where it starts. So each symbol of the size must have been found.
	alike := slices.DeleteFunc(slices.Clone(m.symbols), func(other elffile.Symbol) bool {
		return other.Section != symbol.Section || other.Size != symbol.Size || other.Type() != elf.STT_OBJECT
	})
	if len(texts) != len(alike) {
		return ""
	}
	slices.Sort(texts)
	texts = slices.Compact(texts)
	if len(texts) > 1 {
		texts = slices.DeleteFunc(texts, func(t string) bool { return !fits(t) })
	}
	if len(texts) != 1 {
		return ""
	}
	return texts[0]
}

func (s *stop) textInMemory(address uint64) (string, bool) {
	var text []byte
	for len(text) < maxText {
		var next [1]byte
		if !s.read(location{sass.Global, address + uint64(len(text))}, s.Valid.first(), next[:]) {
			break
		}
		if next[0] == 0 {
			return string(text), len(text) > 0
		}
		text = append(text, next[0])
	}
	return "", false
}
