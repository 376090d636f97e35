package dwarfedit_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

// A machine is a way to compile and assemble testdata/kernels.c.
type machine struct {
	name, nop string
	flags     []string
}

var machines = []machine{
	{"x86-64", "nop", []string{"-target", "x86_64-linux-gnu", "-mrelax-all"}},
	{"amd", "s_nop 0", []string{"-target", "amdgcn-amd-amdhsa", "-mcpu=gfx942", "-nogpulib"}},
}

// An instruction is one of the compiler's assembly text.
type instruction struct {
	text, function string
	before         []string // the labels and directives between it and the instruction before
	position       string   // the operands of the .loc that holds for it, without flags
}

// isFenced reports whether a scope, a location or a call-frame rule may begin at the instruction.
func (in instruction) isFenced() bool {
	return slices.ContainsFunc(in.before, func(line string) bool { return !strings.HasPrefix(line, "\t.loc") })
}

type assembly struct {
	machine
	instructions []instruction
	tail         []string
}

var (
	isInstruction = regexp.MustCompile(`^\t[a-z]`)
	locOperands   = regexp.MustCompile(`^\t\.loc\t(\d+ \d+ \d+)`)
	functionType  = regexp.MustCompile(`^\t\.type\t(\w+),@function`)
)

func compile(t *testing.T, m machine, flags ...string) *assembly {
	text := testtool.Run(t, "clang", slices.Concat(m.flags,
		[]string{"-fPIC", "-fno-asynchronous-unwind-tables", "-fno-verbose-asm", "-S", "-o", "-", "testdata/kernels.c"}, flags)...)
	a := &assembly{machine: m}
	var function, position string
	for line := range strings.SplitSeq(text, "\n") {
		if match := functionType.FindStringSubmatch(line); match != nil {
			function = match[1]
		} else if match := locOperands.FindStringSubmatch(line); match != nil {
			position = match[1]
		}
		switch {
		case isInstruction.MatchString(line):
			a.instructions, a.tail = append(a.instructions, instruction{line, function, a.tail, position}), nil
		case m.name != "x86-64" || !strings.HasPrefix(line, "\t.p2align\t4"): // a rewriter does not keep the alignment of loops
			a.tail = append(a.tail, line)
		}
	}
	return a
}

// A slot is an instruction of the new code.
type slot struct {
	old   int // the old instruction that it is, or -1 for an inserted one
	place int // the old instruction whose place it takes or follows, and whose labels lie before it
}

// text spells the code. The instruction in slot i lies between the symbols at.i and end.i.
// With ownRows each instruction has a row, which keeps its position wherever it goes.
func (a *assembly) text(slots []slot, ownRows bool) string {
	var b strings.Builder
	done := 0
	passTo := func(place int) {
		for ; done < place; done++ {
			fmt.Fprintln(&b, strings.Join(a.instructions[done].before, "\n"))
		}
	}
	for i, s := range slots {
		passTo(s.place + 1)
		text, position := "\t"+a.nop, strings.Fields(a.instructions[s.place].position)[0]+" 0 0"
		if s.old >= 0 {
			text, position = a.instructions[s.old].text, a.instructions[s.old].position
		}
		if ownRows {
			fmt.Fprintf(&b, "\t.loc %s\n", position)
		}
		fmt.Fprintf(&b, "at.%d:\n%s\nend.%[1]d:\n", i, text)
	}
	passTo(len(a.instructions))
	return b.String() + strings.Join(a.tail, "\n")
}

// A build is some assembled code.
type build struct {
	object, linked string
	at, end        []uint64 // of each slot, once linked
	starts, ends   map[string]uint64
}

func (a *assembly) build(t *testing.T, slots []slot, ownRows bool) *build {
	source := testtool.WriteTemp(t, "k.s", []byte(a.text(slots, ownRows)))
	b := &build{object: source + ".o", starts: map[string]uint64{}, ends: map[string]uint64{}}
	version := "-gdwarf-" + regexp.MustCompile(`(?s)\.debug_info.*?\.short\t(\d)`).FindStringSubmatch(strings.Join(a.tail, "\n"))[1]
	testtool.Run(t, "clang", slices.Concat(a.flags, []string{version, "-c", "-o", b.object, source})...)
	b.linked = link(t, b.object)
	table := symbols(t, readFile(t, b.linked))
	for i, s := range slots {
		b.at, b.end = append(b.at, table[fmt.Sprint("at.", i)].Value), append(b.end, table[fmt.Sprint("end.", i)].Value)
		function := table[a.instructions[s.place].function]
		b.starts[function.Name], b.ends[function.Name] = function.Value, function.Value+function.Size
	}
	return b
}

func link(t *testing.T, object string) string {
	linked := filepath.Join(t.TempDir(), "k.so")
	testtool.Run(t, "ld.lld", "-shared", "-Ttext=0x10000", "-o", linked, object)
	return linked
}

// A change is a kind of random rewrite.
type change int

const (
	inserting change = iota // the assembler's DWARF is right in every respect
	editing                 // inserts, deletes, and swaps or copies between labels: it has the right frames
	shuffling               // moves and copies instructions across labels too, so only the old DWARF can judge
	rehousing               // shuffling, in a map that says that jumps keep the order
)

func (a *assembly) change(r *rand.Rand, kind change) (slots []slot) {
	all := a.instructions
	for i := 0; i < len(all); i++ {
		isInner := i > 0 && i+1 < len(all) && all[i-1].function == all[i+1].function
		switch choice := r.IntN(24); {
		case choice < 3:
			slots = append(slots, slot{i, i}, slot{-1, i})
		case kind == inserting || !isInner:
			slots = append(slots, slot{i, i})
		case choice == 3:
		case choice == 4 && r.IntN(3) == 0:
			slots = append(slots, slot{i, i}, slot{i, i})
		case choice < 8 && !all[i+1].isFenced():
			slots = append(slots, slot{i + 1, i}, slot{i, i + 1})
			i++
		default:
			slots = append(slots, slot{i, i})
		}
	}
	for n := 0; kind >= shuffling && n < len(slots)/12; n++ {
		i := r.IntN(len(slots) - 6)
		x, y := &slots[i], &slots[i+1+r.IntN(5)]
		switch {
		case all[x.place].function != all[y.place].function:
		case r.IntN(10) == 0:
			y.old = x.old
		default:
			x.old, y.old = y.old, x.old
		}
	}
	if kind >= shuffling { // and one at a function's entry
		slots = slices.Insert(slots, 0, slot{-1, 0})
	}
	return slots
}

func (a *assembly) codeMap(slots []slot, from, to *build, kind change) (kernels []elfpack.KernelMap) {
	for i, s := range slots {
		name := a.instructions[s.place].function
		if len(kernels) == 0 || kernels[len(kernels)-1].Name != name {
			kernels = append(kernels, elfpack.KernelMap{Name: name, SameOrder: kind == rehousing})
		}
		if k := &kernels[len(kernels)-1]; s.old >= 0 {
			k.Moves = append(k.Moves, elfpack.Move{From: from.at[s.old] - from.starts[name], To: to.at[i] - to.starts[name], Size: to.end[i] - to.at[i]})
		}
	}
	return kernels
}

var seeds = flag.Int("seeds", 1, "how many random rewrites of each kind to try")

func TestRandomRewritesAgreeWithTheAssembler(t *testing.T) {
	for _, m := range machines {
		for v, flags := range [][]string{{"-O2", "-gdwarf-2"}, {"-O1", "-gdwarf-3", "-fasynchronous-unwind-tables"}, {"-O2", "-gdwarf-4"}, {"-O2", "-gdwarf-5"}, {"-O0", "-gdwarf-5"}} {
			t.Run(m.name+strings.Join(flags, ""), func(t *testing.T) {
				a := compile(t, m, flags...)
				var unchanged []slot
				for i := range a.instructions {
					unchanged = append(unchanged, slot{i, i})
				}
				old := a.build(t, unchanged, false)
				before := readProgram(t, old.linked, old.at)
				for n := range 4 * *seeds {
					t.Run(fmt.Sprint(n), func(t *testing.T) {
						kind := change(n % 4)
						slots := a.change(rand.New(rand.NewPCG(uint64(v), uint64(n))), kind)
						c := comparison{T: t, assembly: a, kind: kind, slots: slots, old: old, new: a.build(t, slots, true), before: before}
						c.run(v + n + n/4)
					})
				}
			})
		}
	}
}

// A comparison judges the DWARF that was carried through one rewrite.
type comparison struct {
	*testing.T
	*assembly
	kind             change
	slots            []slot
	old, new         *build
	before, got, own *program // the old file, the result, and the assembler's DWARF for the new text
}

// run lets the bits of form choose which of the two files are linked, and whether the new one has DWARF.
func (c *comparison) run(form int) {
	oldPath, newPath := []string{c.old.object, c.old.linked}[form&1], []string{c.new.object, c.new.linked}[form>>1&1]
	bare := filepath.Join(c.TempDir(), "bare")
	testtool.Run(c, "llvm-objcopy", "--remove-section=*eh_frame*", newPath, bare) // so that its rules come from the old file
	binary := model(c, readFile(c, bare))
	if form>>2&1 == 0 {
		require.NoError(c, binary.StripDebug())
	}
	data, warnings := rewritten(c, written(c, binary), readFile(c, oldPath), c.codeMap(c.slots, c.old, c.new, c.kind)...)
	assert.NotContains(c, warnings, "dropped")
	result := testtool.WriteTemp(c, "result", data)
	if newPath == c.new.object {
		result = link(c.T, result)
	}
	testtool.Run(c, "llvm-dwarfdump", "--verify", result)
	c.got, c.own = readProgram(c.T, result, c.new.at), readProgram(c.T, c.new.linked, c.new.at)

	lost := false
	for i, s := range c.slots {
		c.checkFrames(i, s)
		if s.old >= 0 {
			lost = c.checkVariables(i, s) || lost
			c.checkRules(i, s)
		} else if c.kind == inserting {
			c.checkInserted(i, s)
		}
	}
	c.checkCallSites()
	c.checkMarks()
	assert.Equal(c, lost, strings.Contains(warnings, "optimised out"), warnings)
}

func (c *comparison) checkFrames(i int, s slot) {
	switch {
	case c.kind <= editing:
		// After a deleted instruction, the text has inserted code in that one's scope.
		if s.old >= 0 || c.slots[i-1].place == s.place {
			require.Equal(c, c.own.frames[i], c.got.frames[i], "at.%d", i)
		}
	case s.old >= 0:
		require.Equal(c, c.before.frames[s.old], c.got.frames[i], "at.%d", i)
	default:
		require.Regexp(c, `^\w+\n.*:0:0`, c.got.frames[i], "at.%d", i)
	}
}

// checkInserted checks that inserted code has the state that the next instruction finds.
func (c *comparison) checkInserted(i int, s slot) {
	if i+1 == len(c.slots) || c.instructions[s.place].function != c.instructions[s.place+1].function {
		return
	}
	require.Equal(c, c.own.rulesAt(c.new.at[i+1]), c.got.rulesAt(c.new.at[i]), "at.%d", i)
	next := c.own.variablesAt(c.new.at[i+1])
	for name, l := range c.got.variablesAt(c.new.at[i]) {
		require.True(c, l.expression == next[name].expression || l.isSingle || !c.own.isInScope(name, c.new.at[i+1]), "%s at.%d", name, i)
	}
	for name, l := range next {
		if c.got.isInScope(name, c.new.at[i]) {
			require.Equal(c, l.expression, c.got.variablesAt(c.new.at[i])[name].expression, "%s at.%d", name, i)
		}
	}
}

// order says what has run before slot i, of a fact that held over an old range.
type order struct{ isSafe, hasSetter, hasCopies bool }

// orderAt works out, instruction by instruction, whether all that may set up a fact have run, and none that may destroy it.
func (c *comparison) orderAt(i int, low, high uint64) order {
	function := c.instructions[c.slots[i].place].function
	o := order{isSafe: true, hasSetter: low <= c.old.starts[function]}
	hasRun, isSeen := map[int]bool{}, map[int]bool{}
	for j, s := range c.slots {
		if s.old < 0 || c.instructions[s.old].function != function {
			continue
		}
		end := c.old.end[s.old]
		o.hasSetter, o.hasCopies = o.hasSetter || end == low, o.hasCopies || isSeen[s.old]
		isSeen[s.old], hasRun[s.old] = true, hasRun[s.old] || j < i
		if j < i && end >= high && high < c.old.ends[function] || end <= low && !hasRun[s.old] {
			o.isSafe = c.kind == rehousing
		}
	}
	return o
}

// checkVariables reports whether the instruction has lost any.
func (c *comparison) checkVariables(i int, s slot) (lost bool) {
	old, got := c.before.variablesAt(c.old.at[s.old]), c.got.variablesAt(c.new.at[i])
	own := c.own.variablesAt(c.new.at[i])
	for name, l := range got {
		require.Equal(c, old[name].expression, l.expression, "%s at.%d", name, i)
		if c.kind <= editing {
			require.Equal(c, own[name].expression, l.expression, "%s at.%d", name, i)
		}
	}
	if c.kind == inserting {
		require.Len(c, got, len(own), "at.%d", i)
	}
	for name, l := range old {
		_, isKept := got[name]
		o := c.orderAt(i, l.low, l.high)
		inFrame := strings.Contains(l.expression, "fbreg")
		needsSetter := regexp.MustCompile(`DW_OP_b?reg`).MatchString(regexp.MustCompile(`entry_value\(.*?\)`).ReplaceAllString(l.expression, ""))
		if isKept && (!inFrame || !l.isSingle || c.kind != editing) {
			require.True(c, o.isSafe && (o.hasSetter || !needsSetter), "%s at.%d may be wrong", name, i)
		} else if !isKept {
			require.False(c, o.isSafe && o.hasSetter && (!o.hasCopies || c.kind == rehousing) && !inFrame, "%s at.%d is lost for no reason", name, i)
		}
		lost = lost || !isKept
	}
	return lost
}

func (c *comparison) checkRules(i int, s slot) {
	old, got := c.before.rulesAt(c.old.at[s.old]), c.got.rulesAt(c.new.at[i])
	if c.kind == inserting {
		require.Equal(c, c.own.rulesAt(c.new.at[i]), got, "at.%d", i)
	}
	for column, rule := range old {
		low, high := c.before.extentOfRule(c.old.at[s.old], column)
		o := c.orderAt(i, low, high)
		if got != nil && got[column] != "undefined" {
			require.Equal(c, rule, got[column], "%s at.%d", column, i)
			require.True(c, o.isSafe && o.hasSetter, "%s at.%d may be wrong", column, i)
		} else if got != nil || column == "CFA" {
			require.False(c, o.isSafe && o.hasSetter && !o.hasCopies, "%s at.%d is lost for no reason", column, i)
		}
	}
}

// checkCallSites checks that each copy of a call has a site, and that a label is at its instruction.
func (c *comparison) checkCallSites() {
	var returns []uint64
	labels := map[string]uint64{}
	for i, s := range c.slots {
		if s.old >= 0 && slices.Contains(c.before.returns, c.old.end[s.old]) {
			returns = append(returns, c.new.end[i])
		}
		for name, address := range c.before.labels {
			if _, isFound := labels[name]; !isFound && s.old >= 0 && c.old.at[s.old] == address {
				labels[name] = c.new.at[i]
				assert.Equal(c, c.new.at[i], c.got.labels[name], name)
			}
		}
	}
	assert.ElementsMatch(c, returns, c.got.returns)
}

// checkMarks checks that an instruction has the flags of its old row, and no others but those of deleted code.
func (c *comparison) checkMarks() {
	isLeft := map[int]bool{-1: true}
	for _, s := range c.slots {
		isLeft[s.old] = true
	}
	for i, s := range c.slots {
		got := c.got.marks[c.new.at[i]]
		switch {
		case s.old < 0:
			require.True(c, got == marks{} || i == 0 || c.slots[i-1].place < s.place, "at.%d", i)
		case isLeft[s.old-1]:
			require.Equal(c, c.before.marks[c.old.at[s.old]], got, "at.%d", i)
		case c.before.marks[c.old.at[s.old-1]].prologueEnd:
			require.True(c, got.prologueEnd, "at.%d", i)
		}
	}
}
