package sass

import "math/bits"

// MostInputs is the most that a Formula has.
const MostInputs = 8

// Values are the values of a Formula's inputs. A predicate's is 0 or 1.
type Values [MostInputs]uint32

// Formula gives one word or predicate that an instruction writes, from its inputs.
type Formula struct {
	Result Reg
	Inputs []Operand // each is one word or predicate; Eval applies their signs
	Eval   func(v *Values) uint32
	// Linear is the set of the inputs x for which the result is k*x + m modulo
	// 2^32, where k and m do not depend on x. If k is odd, the result gives x.
	Linear uint8
	// Added is the set of the inputs that are copied or added, as a pointer would be.
	Added uint8
	// Selects is set if the result is the second input where the first is true,
	// and else the third. It is then known without the input that is not chosen.
	Selects bool
}

// word returns one word of a source that has several.
func (o Operand) word(index int) Operand {
	switch o.Kind {
	case Register:
		o.Reg = o.Reg.Plus(index)
	case Immediate:
		o.Value >>= 32 * index
	default:
		o.Value += 4 * int64(index)
	}
	return o
}

func (c Condition) operand() Operand { return Operand{Reg: c.Reg} }

func (c Condition) holds(predicate uint32) bool { return predicate != 0 != c.Not }

func bit(b bool) uint32 {
	if b {
		return 1
	}
	return 0
}

func pair(low, high uint32) uint64 { return uint64(high)<<32 | uint64(low) }

// term returns what a source adds to a sum. Hardware negates by inverting and
// adding 1, so that -0 carries.
func (in *Instruction) term(o Operand, v uint32) uint64 {
	if !o.Negated {
		return uint64(v)
	}
	return uint64(^v) + uint64(bit(!in.Has(Extended)))
}

// Formulas returns those of the instruction's results that are worked out. They
// hold in the lanes where the Guard is true. All read the registers as they
// were before the instruction.
func (in Instruction) Formulas() []Formula {
	a, b, c := in.Sources[0], in.Sources[1], in.Sources[2]
	p, q, r := in.Conditions[0], in.Conditions[1], in.Conditions[2]
	result := func(eval func(*Values) uint32, inputs ...Operand) Formula {
		return Formula{Result: in.Result, Inputs: inputs, Eval: eval}
	}
	switch in.Op {
	case Move, ToUniform, Select, LoadConstant:
		return in.copies()
	case Add:
		return in.sum()
	case MultiplyAdd:
		return in.product()
	case ShiftAdd:
		return in.shiftedSum()
	case Shift:
		return []Formula{result(in.shifted, a, b, c)}
	case Logic:
		f := result(func(v *Values) uint32 { return truthTable(in.Number, v[0], v[1], v[2]) }, a, b, c)
		return []Formula{f, {Result: in.Flags[0], Inputs: f.Inputs, Eval: func(v *Values) uint32 { return bit(f.Eval(v) != 0) }}}
	case Permute:
		return []Formula{result(permuted, a, b, c)}
	case MinMax:
		return []Formula{result(func(v *Values) uint32 {
			if sum := v[0] + v[2]; in.order(uint64(sum), uint64(v[1])) == Less == p.holds(v[3]) {
				return sum
			}
			return v[1]
		}, a, b, c, p.operand())}
	case Absolute:
		return []Formula{result(func(v *Values) uint32 { return uint32(max(int32(v[0]), -int32(v[0]))) }, a)}
	case Extend:
		return []Formula{result(in.extended, a, b)}
	case Compare:
		return in.comparison()
	case PredicateLogic:
		return []Formula{{Result: in.Flags[0], Inputs: []Operand{p.operand(), q.operand(), r.operand()}, Eval: func(v *Values) uint32 {
			return truthTable(in.Number, bit(p.holds(v[0])), bit(q.holds(v[1])), bit(r.holds(v[2]))) & 1
		}}}
	case PackPredicates:
		return in.packed()
	case UnpackPredicates:
		var formulas []Formula
		in.Writes(func(to Reg) {
			at := 8*int(in.Number) + int(to-P0)
			formulas = append(formulas, Formula{Result: to, Inputs: []Operand{a}, Eval: func(v *Values) uint32 { return v[0] >> at & 1 }})
		})
		return formulas
	}
	return nil
}

func (in *Instruction) copies() (formulas []Formula) {
	if in.Op == LoadConstant && (in.Sources[1].Reg != RZ || in.Bytes < 4) {
		return nil
	}
	for i := range int(in.Words) {
		f := Formula{Result: in.Result.Plus(i), Inputs: []Operand{in.Sources[0].word(i)}, Eval: func(v *Values) uint32 { return v[0] }}
		if in.Op != ToUniform { // which takes the value of only one lane
			f.Linear = 1
		}
		f.Added = 1
		if p := in.Conditions[0]; in.Op == Select {
			f.Inputs, f.Linear, f.Added, f.Selects = []Operand{p.operand(), f.Inputs[0], in.Sources[1].word(i)}, 0, 0, true
			f.Eval = func(v *Values) uint32 { return v[2-v[0]&1] }
			if p.Not {
				f.Inputs[1], f.Inputs[2] = f.Inputs[2], f.Inputs[1]
			}
		}
		formulas = append(formulas, f)
	}
	return formulas
}

func (in *Instruction) sum() []Formula {
	a, b, c := in.Sources[0], in.Sources[1], in.Sources[2]
	p, q := in.Conditions[0], in.Conditions[1]
	inputs := []Operand{a, b, c, p.operand(), q.operand()}
	total := func(v *Values) uint64 {
		return in.term(a, v[0]) + in.term(b, v[1]) + in.term(c, v[2]) + uint64(bit(p.holds(v[3]))+bit(q.holds(v[4])))
	}
	low := Formula{Result: in.Result, Inputs: inputs, Linear: 0b111, Added: 0b111, Eval: func(v *Values) uint32 { return uint32(total(v)) }}
	if !in.Has(Wide) {
		return []Formula{
			low,
			{Result: in.Flags[0], Inputs: inputs, Eval: func(v *Values) uint32 { return bit(total(v)>>32 >= 1) }},
			{Result: in.Flags[1], Inputs: inputs, Eval: func(v *Values) uint32 { return bit(total(v)>>32 >= 2) }},
		}
	}
	inverted := func(o Operand, v uint32) uint32 { return v ^ -bit(o.Negated) }
	return []Formula{low, {
		Result: in.Result.Plus(1), Inputs: append(inputs, a.word(1), b.word(1), c.word(1)), Linear: 0b111 << 5,
		Eval: func(v *Values) uint32 {
			return uint32(total(v)>>32) + inverted(a, v[5]) + inverted(b, v[6]) + inverted(c, v[7])
		},
	}}
}

func (in *Instruction) product() []Formula {
	c, p := in.Sources[2], in.Conditions[0]
	inputs := []Operand{in.Sources[0], in.Sources[1], c, p.operand(), c.word(1)}
	total := func(v *Values) (sum, carry uint64) {
		product := uint64(v[0]) * uint64(v[1])
		if in.Has(Signed) {
			product = uint64(int64(int32(v[0])) * int64(int32(v[1])))
		}
		addend, carryIn := pair(v[2], v[4]), bit(p.holds(v[3]))
		if c.Negated {
			addend, carryIn = ^addend, carryIn+bit(!in.Has(Extended))
		}
		return bits.Add64(product, addend, uint64(carryIn))
	}
	part := func(shift int) func(*Values) uint32 {
		return func(v *Values) uint32 {
			sum, _ := total(v)
			return uint32(sum >> shift)
		}
	}
	low := Formula{Result: in.Result, Inputs: inputs[:4], Linear: 0b111, Added: 0b100, Eval: part(0)}
	high := Formula{Result: in.Result, Inputs: inputs, Linear: 1 << 4, Eval: part(32)}
	formulas := []Formula{high}
	switch {
	case in.Has(Wide):
		high.Result = in.Result.Plus(1)
		formulas = []Formula{low, high}
	case !in.Has(High):
		return []Formula{low}
	}
	if in.Has(Signed) { // we have not seen what it carries
		return formulas
	}
	return append(formulas, Formula{Result: in.Flags[0], Inputs: inputs, Eval: func(v *Values) uint32 {
		_, carry := total(v)
		return uint32(carry)
	}})
}

func (in *Instruction) shiftedSum() []Formula {
	a, b, p := in.Sources[0], in.Sources[1], in.Conditions[0]
	inputs := []Operand{a, b, in.Sources[2], p.operand()}
	total := func(v *Values) uint64 {
		shifted := pair(v[0], v[2])
		if in.Has(SignExtends) {
			shifted = uint64(int32(v[0]))
		}
		shifted <<= in.Number
		if in.Has(High) {
			shifted >>= 32
		}
		return in.term(a, uint32(shifted)) + in.term(b, v[1]) + uint64(bit(p.holds(v[3])))
	}
	return []Formula{
		{Result: in.Result, Inputs: inputs, Linear: 0b10, Added: 0b10, Eval: func(v *Values) uint32 { return uint32(total(v)) }},
		{Result: in.Flags[0], Inputs: inputs, Eval: func(v *Values) uint32 { return bit(total(v)>>32 != 0) }},
	}
}

func (in *Instruction) shifted(v *Values) uint32 {
	width := 32 * uint32(wordsIf(in.Has(Wide)))
	value, count := pair(v[0], v[2]), min(v[1], width)
	if in.Has(Wraps) {
		count = v[1] % width
	}
	switch {
	case !in.Has(Right):
		value <<= count
	case in.Has(Signed):
		value = uint64(int64(value) >> count)
	default:
		value >>= count
	}
	if in.Has(High) {
		value >>= 32
	}
	return uint32(value)
}

// truthTable applies a function of three bits to each bit of three words.
func truthTable(table uint8, a, b, c uint32) (result uint32) {
	for row := range uint32(8) {
		if table>>row&1 != 0 {
			result |= (a ^ (row>>2&1 - 1)) & (b ^ (row>>1&1 - 1)) & (c ^ (row&1 - 1))
		}
	}
	return result
}

func permuted(v *Values) (result uint32) {
	for i := range 4 {
		choice := v[1] >> (4 * i)
		chosen := uint8(pair(v[0], v[2]) >> (8 * (choice & 7)))
		if choice&8 != 0 { // only its sign
			chosen = uint8(int8(chosen) >> 7)
		}
		result |= uint32(chosen) << (8 * i)
	}
	return result
}

func (in *Instruction) extended(v *Values) uint32 {
	drop := 32 - min(v[1], 32)
	if in.Has(Signed) {
		return uint32(int32(v[0]<<drop) >> drop)
	}
	return v[0] << drop >> drop
}

func (in *Instruction) order(a, b uint64) Relation {
	if in.Has(Signed) {
		sign := uint64(1) << (32*wordsIf(in.Has(Wide)) - 1)
		a, b = a^sign, b^sign
	}
	switch {
	case a < b:
		return Less
	case a > b:
		return Greater
	}
	return Equal
}

func (in *Instruction) comparison() (formulas []Formula) {
	a, b, p, q := in.Sources[0], in.Sources[1], in.Conditions[0], in.Conditions[1]
	inputs := []Operand{a, b, p.operand(), q.operand()}
	if in.Has(Wide) {
		inputs = append(inputs, a.word(1), b.word(1))
	}
	for i, flag := range in.Flags {
		formulas = append(formulas, Formula{Result: flag, Inputs: inputs, Eval: func(v *Values) uint32 {
			order := in.order(pair(v[0], v[4]), pair(v[1], v[5]))
			test := in.Relation&order != 0
			if in.Has(Extended) && order == Equal {
				test = q.holds(v[3])
			}
			// The second result is of the opposite test.
			left, right := bit(test)^uint32(i), bit(p.holds(v[2]))
			return [...]uint32{And: left & right, Or: left | right, Xor: left ^ right}[in.Join]
		}})
	}
	return formulas
}

func (in *Instruction) packed() []Formula {
	mask := uint32(in.Sources[1].Value) & 0xff
	if mask>>(PT-P0) != 0 {
		return nil
	}
	inputs := []Operand{in.Sources[0]}
	for p := P0; p < PT; p++ {
		if mask>>(p-P0)&1 != 0 {
			inputs = append(inputs, Operand{Reg: p})
		} else {
			inputs = append(inputs, Operand{Reg: RZ})
		}
	}
	return []Formula{{Result: in.Result, Inputs: inputs, Eval: func(v *Values) uint32 {
		result := v[0] &^ (mask << (8 * in.Number))
		for i, predicate := range v[1:] {
			result |= predicate << (8*int(in.Number) + i)
		}
		return result
	}}}
}
