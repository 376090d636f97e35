package where

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/expr"
)

// maxPiecesInWords is how many pieces are named before the rest are counted.
const maxPiecesInWords = 4

// laneBits is each lane's share of a vector register.
const laneBits = 32

// Context is what an expression means something in.
type Context struct {
	Spec   *arch.Spec
	Format expr.Format
	Lanes  int // 0 if not known
	// AddressClass is the space of an address whose expression names none.
	AddressClass uint64
	// Address reads .debug_addr.
	Address func(index uint64) (uint64, bool)
	// Operands counts the values that the stack starts with.
	Operands int
}

// Meaning is what an expression comes to.
type Meaning struct {
	Operators expr.Expression
	Registers []uint64 // DWARF numbers, named or computed, each once
	Spaces    []uint64 // DWARF numbers, each once
	PieceBits uint64   // what its pieces add up to; 0 if it has none

	lanes []*trace // the first, the second and the last
}

// Explain decodes an expression and follows it for a few lanes. An error says
// why no debugger could evaluate it.
func (c *Context) Explain(code []byte) (*Meaning, error) {
	operators, err := expr.Decode(code, c.Format)
	if err != nil {
		return nil, err
	}
	return c.Follow(operators)
}

// Follow is Explain for an expression that is already decoded.
func (c *Context) Follow(operators expr.Expression) (*Meaning, error) {
	m := &Meaning{Operators: operators}
	lanes := []int{0}
	if slices.ContainsFunc(operators, func(o expr.Op) bool { return o.Kind == expr.PushLane }) && c.Lanes != 1 {
		lanes = []int{0, 1, max(c.Lanes-1, 1)}
	}
	for _, lane := range lanes {
		t := c.follow(operators, lane, c.Operands)
		if t.err != nil {
			return nil, t.err
		}
		m.lanes, m.PieceBits = append(m.lanes, t), t.bits
		m.Registers, m.Spaces = append(m.Registers, t.registers...), append(m.Spaces, t.spaces...)
	}
	for _, o := range operators { // also on the paths not taken
		if reg, ok := o.Register(); ok {
			m.Registers = append(m.Registers, reg)
		}
	}
	slices.Sort(m.Registers)
	slices.Sort(m.Spaces)
	m.Registers, m.Spaces = slices.Compact(m.Registers), slices.Compact(m.Spaces)
	return m, nil
}

// Uses reports whether the expression has an operator of a kind.
func (m *Meaning) Uses(kind expr.Kind) bool {
	return slices.ContainsFunc(m.Operators, func(o expr.Op) bool { return o.Kind == kind })
}

// Words says where the value is, as in "r12, per lane". Where words would not
// be exact it lists the operators.
func (m *Meaning) Words() string {
	first, last := m.lanes[0], m.lanes[len(m.lanes)-1]
	if len(first.pieces) == 0 {
		return "optimised out"
	}
	if mask, ok := m.laneMask(); ok {
		return "the lane's bit of " + mask
	}
	intricate := func(it item) bool { return it.kind == composite || strings.Contains(it.base, "?") }
	if first.guessed || len(first.pieces) != len(last.pieces) || slices.ContainsFunc(first.pieces, intricate) {
		return m.Operators.String()
	}
	var parts []string
	perLane := !slices.Equal(first.pieces, last.pieces)
	for i, it := range first.pieces {
		parts = append(parts, first.words(it, last.pieces[i]))
		if file, _ := first.Spec.FileOfNumber(it.reg); file != nil && it.isRegister() {
			perLane = perLane || file.Vector && !first.isOneLane(it, last.pieces[i])
		}
	}
	words := enumerate(slices.Compact(parts))
	if perLane {
		words += ", per lane"
	}
	return words
}

// laneMask names the registers of a value that is (mask >> lane) & 1.
func (m *Meaning) laneMask() (string, bool) {
	ending := []expr.Kind{expr.PushLane, expr.Shr, expr.Const, expr.And, expr.StackValue}
	at := len(m.Operators) - len(ending)
	if at < 1 || m.PieceBits != 0 || len(m.Registers) == 0 || m.Operators[at+2].Args[0] != 1 ||
		!slices.EqualFunc(m.Operators[at:], ending, func(o expr.Op, kind expr.Kind) bool { return o.Kind == kind }) {
		return "", false
	}
	names := m.registerNames()
	if offset := m.Operators[1]; offset.Kind == expr.OffsetConst {
		names[0] += fmt.Sprintf("[%d]", 8*offset.Args[0]/laneBits)
	}
	return enumerate(names), true
}

func (m *Meaning) registerNames() (names []string) {
	for _, number := range m.Registers {
		names = append(names, m.lanes[0].registerName(number))
	}
	return names
}

// isOneLane reports whether the first lane and the last read the same lane of a vector register.
func (c *Context) isOneLane(first, last item) bool {
	file, _ := c.Spec.FileOfNumber(first.reg)
	return first.isRegister() && first == last && file != nil && file.Vector && !c.Spec.Evaluation.OwnLane
}

// Mentions names the registers of an expression whose meaning is in doubt, or
// else its first number. It claims only that they have to do with the value.
func (m *Meaning) Mentions() string {
	names := m.registerNames()
	if len(names) == 0 && len(m.Operators) > 0 && m.Operators[0].Kind == expr.Const {
		names = []string{"the number " + sum(item{n: int64(m.Operators[0].Args[0])})}
	}
	if len(names) == 0 {
		return m.Operators.String()
	}
	return "names " + enumerate(names)
}

// enumerate joins parts as a sentence does, and counts the middle ones of many.
func enumerate(parts []string) string {
	if len(parts) > maxPiecesInWords {
		parts = []string{parts[0], parts[1], fmt.Sprintf("%d more", len(parts)-3), parts[len(parts)-1]}
	}
	last := len(parts) - 1
	if last == 0 {
		return parts[0]
	}
	return strings.Join(parts[:last], ", ") + " and " + parts[last]
}

func (it item) isRegister() bool { return it.kind == inRegister || it.kind == registerBits }

// words describes a piece, given where the last lane has it.
func (c *Context) words(it, last item) string {
	switch {
	case it.isRegister() && last.isRegister() && last.reg != it.reg:
		return c.registerAt(it) + " to " + c.registerName(last.reg)
	case c.isOneLane(it, last) && it.n%laneBits == 0:
		return fmt.Sprintf("%s[%d]", c.registerName(it.reg), it.n/laneBits)
	case it.isRegister():
		return c.registerAt(it)
	case it.kind == nowhere:
		return "a gap"
	case it.kind == computed && it.base == "":
		return "the constant " + sum(it)
	case it.kind == computed:
		return "the value " + sum(it)
	}
	space := c.AddressClass
	if it.hasSpace {
		space = it.space
	}
	if space == 0 {
		return "memory at " + sum(it)
	}
	if info := c.Spec.SpaceOfNumber(space); info != nil {
		return info.Names[0] + " memory at " + sum(it)
	}
	return fmt.Sprintf("%s memory at %s", cmp.Or(c.Spec.Consumers.AddressClasses[space], fmt.Sprint("space ", space)), sum(it))
}

func (c *Context) registerAt(it item) string {
	switch name := c.registerName(it.reg); {
	case it.n == 0:
		return name
	case it.n%8 == 0:
		return fmt.Sprintf("%s byte %d", name, it.n/8)
	default:
		return fmt.Sprintf("%s bit %d", name, it.n)
	}
}

func (c *Context) registerName(number uint64) string {
	return cmp.Or(RegisterName(c.Spec, number), fmt.Sprint("register ", number))
}

// RegisterName spells a DWARF register number, or returns "" if the target has none such.
func RegisterName(spec *arch.Spec, number uint64) string {
	if file, n := spec.FileOfNumber(number); file != nil {
		return file.Name(n)
	}
	if spec.Consumers.VirtualRegister != nil {
		return spec.Consumers.VirtualRegister(number)
	}
	return ""
}

// sum spells an item's base plus its number.
func sum(it item) string {
	switch {
	case it.base == "" && it.n > -256 && it.n < 256:
		return fmt.Sprint(it.n)
	case it.base == "":
		return fmt.Sprintf("%#x", uint64(it.n))
	case it.n == 0:
		return it.base
	case it.n > -4096 && it.n < 4096:
		return fmt.Sprintf("%s%+d", it.base, it.n)
	}
	return fmt.Sprintf("%s%+#x", it.base, it.n)
}
