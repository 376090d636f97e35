package dwarfedit_test

import (
	"debug/dwarf"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

// A program is what LLVM's tools and debug/dwarf say of a linked file.
type program struct {
	frames    []string // for each address that was asked for
	variables []variable
	rules     []ruleRow
	returns   []uint64 // of the call sites
	labels    map[string]uint64
	marks     map[uint64]marks // of all rows at an address
}

type marks struct{ isStmt, prologueEnd, epilogueBegin bool }

type variable struct {
	path      string
	scope     [][2]uint64
	locations []location
}

type location struct {
	low, high  uint64
	expression string
	isSingle   bool // it is one range of the scope of a variable that has no list
}

type ruleRow struct {
	low, high uint64
	rules     map[string]string // by column
}

func hexNumber(t testing.TB, text string) uint64 {
	n, err := strconv.ParseUint(strings.TrimPrefix(text, "0x"), 16, 64)
	require.NoError(t, err)
	return n
}

func readProgram(t *testing.T, path string, addresses []uint64) *program {
	p := &program{labels: map[string]uint64{}, marks: map[uint64]marks{}}
	var queries strings.Builder
	for _, address := range addresses {
		fmt.Fprintf(&queries, "%#x\n", address)
	}
	if addresses != nil {
		// Without its symbols, a function's name can come only from DWARF.
		frames, _, err := testtool.Try(t, queries.String(), "llvm-symbolizer", "--functions=short", "--basenames", "-e", path)
		require.NoError(t, err)
		p.frames = strings.Split(frames, "\n\n")
	}
	dump := testtool.Run(t, "llvm-dwarfdump", "--debug-info", "--debug-frame", path)
	entries, frames, _ := strings.Cut(dump, ".debug_frame contents:")
	data := readFile(t, path)
	p.readEntries(t, treeOf(t, data), entries)
	p.readRules(t, frames)
	for _, row := range testtool.GoRows(t, dwarfOf(t, data)) {
		if m := p.marks[row.Address]; !row.EndSequence {
			p.marks[row.Address] = marks{m.isStmt || row.IsStmt, m.prologueEnd || row.PrologueEnd, m.epilogueBegin || row.EpilogueBegin}
		}
	}
	return p
}

var (
	locationText = regexp.MustCompile(`(?s)^(0x\w+):\s+DW_TAG_(?:variable|formal_parameter).*?DW_AT_location\t\((.*?)\)(?:\n +DW_AT|\n?$)`)
	listEntry    = regexp.MustCompile(`\[(0x\w+), +(0x\w+)\): (.*)`)
	entryOffset  = regexp.MustCompile(`\(0x[0-9a-f]{8}\) |(implicit_pointer|parameter_ref) 0x\w+`)
)

func (p *program) readEntries(t *testing.T, all *tree, dump string) {
	for text := range strings.SplitSeq(dump, "\n\n") {
		match := locationText.FindStringSubmatch(text)
		if match == nil {
			continue
		}
		n := all.byOffset[dwarf.Offset(hexNumber(t, match[1]))]
		v := variable{path: all.path(n)}
		for outer := n.parent; v.scope == nil && outer.parent != nil; outer = outer.parent {
			v.scope = outer.code
		}
		text = entryOffset.ReplaceAllString(match[2], "$1")
		for _, entry := range listEntry.FindAllStringSubmatch(text, -1) {
			v.locations = append(v.locations, location{hexNumber(t, entry[1]), hexNumber(t, entry[2]), entry[3], false})
		}
		if _, isSingle := n.Val(dwarf.AttrLocation).([]byte); isSingle {
			for _, r := range v.scope {
				v.locations = append(v.locations, location{r[0], r[1], text, true})
			}
		}
		p.variables = append(p.variables, v)
	}
	const gnuCallSite = 0x4109
	for _, n := range all.nodes {
		low, hasLow := n.Val(dwarf.AttrLowpc).(uint64)
		if address, ok := n.Val(dwarf.AttrCallReturnPC).(uint64); ok {
			p.returns = append(p.returns, address)
		} else if n.Tag == gnuCallSite && hasLow {
			p.returns = append(p.returns, low)
		} else if n.Tag == dwarf.TagLabel && hasLow {
			p.labels[all.path(n)] = low
		}
	}
}

var (
	fdeText  = regexp.MustCompile(` FDE cie=\w+ pc=(\w+)\.\.\.(\w+)`)
	rowText  = regexp.MustCompile(`^  (0x\w+): (CFA=.*)`)
	ruleText = regexp.MustCompile(`(\w+)=([^,: ]+)`)
)

func (p *program) readRules(t *testing.T, dump string) {
	var high uint64
	for line := range strings.Lines(dump) {
		if match := fdeText.FindStringSubmatch(line); match != nil {
			high = hexNumber(t, match[2])
		} else if match := rowText.FindStringSubmatch(line); match != nil {
			row := ruleRow{hexNumber(t, match[1]), high, map[string]string{}}
			for _, rule := range ruleText.FindAllStringSubmatch(match[2], -1) {
				row.rules[rule[1]] = rule[2]
			}
			if last := len(p.rules) - 1; last >= 0 && p.rules[last].high == high {
				p.rules[last].high = row.low
			}
			p.rules = append(p.rules, row)
		}
	}
}

// variablesAt returns the variables that are in scope at an address and have a location there.
func (p *program) variablesAt(address uint64) map[string]location {
	found := map[string]location{}
	for _, v := range p.variables {
		for _, l := range v.locations {
			if l.low <= address && address < l.high && holds(v.scope, address) {
				found[v.path] = l
			}
		}
	}
	return found
}

func (p *program) isInScope(path string, address uint64) bool {
	return slices.ContainsFunc(p.variables, func(v variable) bool { return v.path == path && holds(v.scope, address) })
}

func (p *program) rowAt(address uint64) int {
	return slices.IndexFunc(p.rules, func(r ruleRow) bool { return r.low <= address && address < r.high })
}

func (p *program) rulesAt(address uint64) map[string]string {
	if i := p.rowAt(address); i >= 0 {
		return p.rules[i].rules
	}
	return nil
}

// extentOfRule returns the code around an address over which a column keeps its rule.
func (p *program) extentOfRule(address uint64, column string) (low, high uint64) {
	first := p.rowAt(address)
	last, rule := first, p.rules[first].rules[column]
	for first > 0 && p.rules[first-1].high == p.rules[first].low && p.rules[first-1].rules[column] == rule {
		first--
	}
	for last+1 < len(p.rules) && p.rules[last+1].low == p.rules[last].high && p.rules[last+1].rules[column] == rule {
		last++
	}
	return p.rules[first].low, p.rules[last].high
}
