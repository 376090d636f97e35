package sass_test

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/isa/sass"
)

// This file brings a decoded instruction and nvdisasm's text for it into one
// spelling: the guard, the name, the sorted modifiers, and the operands without
// the predicates that are always true.

func spelling(guard, name string, modifiers, operands []string) string {
	operands = slices.DeleteFunc(operands, func(o string) bool { return o == "PT" })
	modifiers = slices.DeleteFunc(modifiers, func(m string) bool { return m == "" })
	slices.Sort(modifiers)
	return fmt.Sprint(guard, " ", name, modifiers, operands)
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func condition(c sass.Condition) string { return when(c.Not, "!") + c.Reg.String() }

func number(in *sass.Instruction, v int64) string {
	wide := in.Has(sass.Wide) && in.Op != sass.MultiplyAdd && in.Op != sass.Shift
	if wide || in.Target != 0 {
		return fmt.Sprintf("%#x", uint64(v))
	}
	return fmt.Sprintf("%#x", uint32(v))
}

var specials = map[int64]string{
	sass.LaneID: "SR_LANEID", sass.ClusterRank: "SR_CgaCtaId",
	sass.ThreadX: "SR_TID.X", sass.ThreadX + 1: "SR_TID.Y", sass.ThreadX + 2: "SR_TID.Z",
	sass.BlockX: "SR_CTAID.X", sass.BlockX + 1: "SR_CTAID.Y", sass.BlockX + 2: "SR_CTAID.Z",
}

func operand(in *sass.Instruction, o sass.Operand) string {
	sign := when(o.Negated && in.Has(sass.Extended), "~") + when(o.Negated && !in.Has(sass.Extended), "-")
	switch o.Kind {
	case sass.Immediate:
		return number(in, o.Value)
	case sass.Constant:
		return fmt.Sprintf("%sc[%#x]%s", sign, o.Bank, sum(o.Value))
	case sass.Special:
		return specials[o.Value]
	}
	return sign + o.Reg.String()
}

// sum spells what stands in brackets.
func sum(offset int64, terms ...string) string {
	terms = slices.DeleteFunc(terms, func(t string) bool { return strings.HasPrefix(t, "RZ") })
	return fmt.Sprintf("[%s]", strings.Join(append(terms, fmt.Sprintf("%#x", offset&0xffffffff)), "+"))
}

func address(a sass.Address) string {
	far := a.Space == sass.Global || a.Space == sass.Generic
	base := a.Base.String() + when(far && a.Narrow, ".U32") + when(a.Scale > 1, fmt.Sprintf(".X%d", a.Scale))
	return sum(int64(a.Offset), base, a.Uniform.String())
}

// spell spells a decoded instruction.
func spell(in *sass.Instruction) string {
	has := func(m sass.Modifiers, text string) string { return when(in.Has(m), text) }
	unsigned := when(!in.Has(sass.Signed), "U32")
	result, flag, otherFlag := in.Result.String(), in.Flags[0].String(), in.Flags[1].String()
	a, b, c := operand(in, in.Sources[0]), operand(in, in.Sources[1]), operand(in, in.Sources[2])
	p, q, r := condition(in.Conditions[0]), condition(in.Conditions[1]), condition(in.Conditions[2])
	own := number(in, int64(in.Number))
	var modifiers, operands []string
	set := func(m []string, o ...string) { modifiers, operands = m, o }
	carry := func(more ...string) {
		if in.Has(sass.Extended) {
			modifiers, operands = append(modifiers, "X"), append(operands, more...)
		}
	}
	switch in.Op {
	case sass.Move, sass.ToUniform, sass.Absolute:
		set([]string{when(in.Words == 2, "64")}, result, a)
	case sass.Select:
		set([]string{has(sass.Wide, "64")}, result, a, b, p)
	case sass.Add:
		set([]string{has(sass.Wide, "64")}, result, flag, otherFlag, a, b)
		if strings.HasSuffix(in.Name, "3") {
			operands = append(operands, c)
			carry(p, q)
		} else {
			carry(p)
		}
	case sass.MultiplyAdd:
		set([]string{has(sass.Wide, "WIDE"), has(sass.High, "HI"), unsigned}, result, flag, a, b, c)
		carry(p)
	case sass.ShiftAdd:
		set([]string{has(sass.High, "HI"), has(sass.SignExtends, "SX32")}, result, flag, a, b)
		if in.Has(sass.High) && !in.Has(sass.SignExtends) {
			operands = append(operands, c)
		}
		operands = append(operands, own)
		carry(p)
	case sass.Shift:
		set([]string{has(sass.Right, "R"), when(!in.Has(sass.Right), "L"), has(sass.Wraps, "W"), has(sass.High, "HI"), integerType(in)}, result, a, b, c)
	case sass.Logic:
		set(nil, flag, result, a, b, c, own, p)
	case sass.Permute:
		set(nil, result, a, b, c)
	case sass.MinMax:
		set([]string{unsigned}, result, flag, otherFlag, a, b, p)
		if in.Name == "VIADDMNMX" {
			operands = []string{result, a, c, b, p}
		}
	case sass.Extend:
		set([]string{unsigned}, result, a, b)
	case sass.Compare:
		relation := []string{"F", "LT", "EQ", "LE", "GT", "NE", "GE", "T"}[in.Relation]
		kind := when(integerType(in) != "S32", integerType(in))
		set([]string{relation, []string{"AND", "OR", "XOR"}[in.Join], kind, has(sass.Extended, "EX")}, flag, otherFlag, a, b, p, q)
	case sass.PredicateLogic:
		set(nil, flag, otherFlag, p, q, r, own)
	case sass.PackPredicates:
		set([]string{when(in.Number > 0, fmt.Sprint("B", in.Number))}, result, "PR", a, b)
	case sass.UnpackPredicates:
		set(nil, "PR", a+when(in.Number > 0, fmt.Sprint(".B", in.Number)), b)
	case sass.LoadConstant:
		set([]string{size(in)}, result, fmt.Sprintf("c[%#x]%s", in.Sources[0].Bank, sum(in.Sources[0].Value, b)))
	case sass.Load:
		set([]string{size(in), has(sass.ReadOnly, "CONSTANT"), has(sass.Volatile, "STRONG")}, flag, result, address(in.Address), p)
	case sass.Store:
		set([]string{size(in)}, address(in.Address), when(in.Name != "STSM", a))
	case sass.Atomic, sass.MBarrierTest:
		set([]string{size(in)}, flag, when(in.Words > 0, result), address(in.Address))
	case sass.Copy:
		set([]string{size(in), has(sass.Partial, "ZFILL")}, address(in.SharedAddress), address(in.Address), when(in.Bytes == 0, a), p)
		if in.Has(sass.Outward) {
			operands[0], operands[1] = operands[1], operands[0]
		}
	case sass.TensorCopy:
		set(nil, address(in.Address))
	case sass.Branch:
		set([]string{has(sass.Undecided, "undecided")}, p, q, number(in, int64(in.Target)))
	case sass.Call:
		set([]string{has(sass.Relative, "REL")}, p, fmt.Sprintf("%#x", in.Target))
	case sass.Diverge:
		set(nil, fmt.Sprintf("%#x", in.Target))
	case sass.IndirectBranch, sass.Return, sass.Exit:
		set(nil, p)
	case sass.Trap:
		set([]string{"TRAP"})
	case sass.Barrier, sass.Arrive:
		set([]string{when(in.Op == sass.Arrive, "ARV")}, a, when(b != "0x0", b))
	default:
		operands = []string{flag, otherFlag, when(in.Words > 0, result)}
		slices.Sort(operands)
	}
	return spelling(condition(in.Guard), in.Name, modifiers, slices.DeleteFunc(operands, func(o string) bool { return o == "" }))
}

func integerType(in *sass.Instruction) string {
	return when(in.Has(sass.Signed), "S") + when(!in.Has(sass.Signed), "U") + when(in.Has(sass.Wide), "64") + when(!in.Has(sass.Wide), "32")
}

func size(in *sass.Instruction) string {
	if in.Name == "LDSM" {
		return fmt.Sprint(in.Words)
	}
	return when(in.Has(sass.Signed), "S") + when(in.Bytes > 0 && in.Bytes != 4 && in.Name != "STSM", fmt.Sprint(8*int(in.Bytes)))
}

var (
	descriptor = regexp.MustCompile(`(, )?\bdesc\[UR(\d+|Z)\]`)
	brackets   = regexp.MustCompile(`\[([^\]]*)\]$`)
	predicate  = regexp.MustCompile(`^!?U?P[0-6T]$`)
	// hints are the modifiers that change nothing that the decoder reports.
	hints = regexp.MustCompile(`^(E|EF|EL|LU|EU|NA|LTC\d+B|SYS|GPU|SM|CTA|VC|PRIVATE|BYPASS|LUT|MMA|16|MT?88|U|32|G|S)$`)
	// sizes are the types of atomic operations, and of values in memory.
	sizes = map[string]string{
		"U8": "8", "S8": "S8", "U16": "16", "S16": "S16", "64": "64", "S64": "64", "F64": "64", "128": "128", "TRANS64": "64",
	}
)

// respell spells nvdisasm's text. The instruction says which parts are compared.
func respell(in *sass.Instruction, text string) string {
	text = descriptor.ReplaceAllStringFunc(text, func(d string) string { return when(strings.HasPrefix(d, ","), ",") })
	text = strings.NewReplacer(".reuse", "", "URZ", "RZ", "SRZ", "RZ", "UPT", "PT", "] [", "][", ",", " ").Replace(text)
	operands, guard := strings.Fields(text), "PT"
	if strings.HasPrefix(text, "@") {
		guard, operands = operands[0][1:], operands[1:]
	}
	all := strings.Split(operands[0], ".")
	name, modifiers := all[0], slices.DeleteFunc(slices.Clone(all[1:]), hints.MatchString)
	operands = operands[1:]
	if name == "HFMA2" && in.Op == sass.Move && slices.Equal(operands[1:3], []string{"-RZ", "RZ"}) {
		operands = []string{operands[0], fmt.Sprintf("0x%04x%04x", halfBits(operands[3]), halfBits(operands[4]))}
	}
	for i, o := range operands {
		operands[i] = respellOperand(in, o)
	}
	only := func(kept ...string) {
		modifiers = slices.DeleteFunc(modifiers, func(m string) bool { return !slices.Contains(kept, m) })
	}
	without := func(dropped ...string) {
		modifiers = slices.DeleteFunc(modifiers, func(m string) bool { return slices.Contains(dropped, m) })
	}
	conditions := slices.DeleteFunc(slices.Clone(operands), func(o string) bool { return !predicate.MatchString(o) })
	last := ""
	if len(operands) > 0 {
		last = operands[len(operands)-1]
	}
	switch in.Op {
	case sass.Move:
		if name == "LEPC" || name == "CS2R" && !slices.Contains(all, "32") {
			modifiers = append(modifiers, "64")
		}
	case sass.MultiplyAdd:
		without("MOV", "SHL", "IADD")
	case sass.MinMax:
		without("S32")
	case sass.PredicateLogic:
		operands = operands[:len(operands)-1] // the table of the second result
	case sass.Load, sass.Store, sass.LoadConstant, sass.Copy:
		modifiers = memoryModifiers(in, all[1:], modifiers)
		if name == "STSM" {
			modifiers, operands = nil, operands[:1]
		}
	case sass.Atomic, sass.MBarrierTest:
		modifiers = []string{sizes[all[max(slices.IndexFunc(all, func(m string) bool { return sizes[m] != "" }), 0)]]}
		operands = operands[:1+slices.IndexFunc(operands, brackets.MatchString)]
	case sass.TensorCopy:
		modifiers, operands = nil, operands[1:2]
	case sass.Branch:
		uniform := slices.Contains(all, "U")
		onlyUniform := guard == "PT" && len(conditions) == 1 && (strings.Contains(conditions[0], "U") || in.Conditions[0] == sass.Always)
		modifiers = []string{when(slices.Contains(all, "DIV") || slices.Contains(all, "CONV") || uniform && !onlyUniform, "undecided")}
		operands = append(conditions, last)
	case sass.Call:
		if len(operands) > len(conditions)+1 || !strings.HasPrefix(last, "0x") {
			last = "0x0"
		}
		only("REL")
		operands = append(conditions, last)
	case sass.Diverge:
		modifiers, operands = nil, []string{last}
	case sass.IndirectBranch, sass.Return, sass.Exit:
		modifiers, operands = nil, conditions
	case sass.Barrier, sass.Arrive:
		only("ARV")
		operands = slices.DeleteFunc(operands, predicate.MatchString)
		if len(operands) == 2 && operands[1] == "0x0" {
			operands = operands[:1]
		}
	case sass.Trap:
		operands = nil
	case sass.Other, sass.Fence, sass.Converge, sass.Yield, sass.ClusterWait:
		modifiers, operands = nil, results(in, operands)
	}
	return spelling(guard, name, modifiers, operands)
}

func memoryModifiers(in *sass.Instruction, all, modifiers []string) (kept []string) {
	for _, m := range modifiers {
		switch {
		case m == "CONSTANT" || m == "STRONG" || m == "MMIO":
			narrowed := slices.ContainsFunc(all, regexp.MustCompile(`^(CTA|SM|GPU|VC|PRIVATE)$`).MatchString)
			if m != "CONSTANT" || narrowed && in.Has(sass.Volatile) {
				m = "STRONG"
			}
			m = when(in.Op == sass.Load, m)
		case sizes[m] != "" && in.Op == sass.Store:
			m = strings.TrimPrefix(sizes[m], "S")
		case sizes[m] != "":
			m = sizes[m]
		}
		kept = append(kept, m)
	}
	if in.Name == "LDSM" && len(kept) == 0 {
		return []string{"1"}
	}
	return kept
}

// results returns the first operands, as many as the instruction has results.
// The chart of live ranges checks that it has no more.
func results(in *sass.Instruction, operands []string) []string {
	operands = slices.DeleteFunc(operands, func(o string) bool { return o == "PT" })
	count := len(slices.DeleteFunc(slices.Clone(in.Flags[:]), func(p sass.Reg) bool { return p == sass.PT }))
	if in.Words > 0 && in.Result == sass.RZ && !slices.Contains(operands[:min(count+1, len(operands))], "RZ") {
		operands = slices.Insert(operands, 0, "RZ") // nvdisasm leaves some of these out
	}
	if in.Words > 0 {
		count++
	}
	return slices.Sorted(slices.Values(operands[:min(count, len(operands))]))
}

func respellOperand(in *sass.Instruction, o string) string {
	if v, ok := parse(o); ok {
		return number(in, v)
	}
	match := brackets.FindStringSubmatch(o)
	if match == nil {
		return o
	}
	var terms []string
	var offset int64
	for term := range strings.SplitSeq(strings.ReplaceAll(match[1], ".64", ""), "+") {
		if v, ok := parse(term); ok {
			offset = v
		} else {
			terms = append(terms, term)
		}
	}
	if len(terms) == 0 && offset >= 1<<23 && offset < 1<<24 && in.Address.Offset < 0 { // with no register, it prints no sign
		offset -= 1 << 24
	}
	return strings.TrimSuffix(o, match[0]) + sum(offset, terms...)
}

func parse(text string) (int64, bool) {
	digits, isNumber := strings.CutPrefix(strings.TrimPrefix(text, "-"), "0x")
	v, err := strconv.ParseUint(digits, 16, 64)
	if strings.HasPrefix(text, "-") {
		v = -v
	}
	return int64(v), isNumber && err == nil
}

// halfBits returns the bits of a finite number of half precision.
func halfBits(text string) (bits uint16) {
	v, _ := strconv.ParseFloat(text, 64)
	if math.Signbit(v) {
		bits, v = 0x8000, -v
	}
	if v < 0x1p-14 {
		return bits | uint16(math.Round(v*0x1p24))
	}
	fraction, exponent := math.Frexp(v)
	return bits | uint16(exponent+14)<<10 | uint16(math.Round(fraction*2048))&0x3ff
}
