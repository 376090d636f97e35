package sass

// span is a range of bits, with both its ends.
type span = [2]int

// The bits of the predicates that most instructions write and read.
var (
	flagBits      = span{81, 83}
	bothFlagBits  = span{81, 86}
	conditionBits = span{87, 90}
)

// sources decodes the first count of the usual three sources. The form says
// which of the last two lies at bit 32, where it need not be a register. Only
// the sources in the set negatable have a bit for their sign.
func (in *Instruction) sources(w word, count int, negatable uint8) bool {
	first := Operand{Reg: w.reg(24), Negated: w.bit(72)}
	plain := Operand{Reg: w.reg(64), Negated: w.bit(75)}
	free := Operand{Reg: w.reg(32), Negated: w.bit(63)}
	switch w.form() {
	case ri, ir:
		free = Operand{Kind: Immediate, Value: w.signed(32, 32)}
	case rc, cr:
		free = Operand{Kind: Constant, Bank: uint8(w.bits(54, 5)), Value: w.signed(40, 14) << 2, Negated: free.Negated}
		if w.bit(91) { // a uniform register names the bank
			return false
		}
	case ur, ru:
		free.Reg = w.uniformReg(32)
	}
	all := [3]Operand{first, free, plain}
	if w.form()&(ri|rc|ru) != 0 {
		all = [3]Operand{first, plain, free}
	}
	for i, o := range all[:count] {
		o.Negated = o.Negated && negatable>>i&1 != 0
		in.Sources[i] = o
	}
	return true
}

// soleSource decodes the source of an instruction that has one, in the place of the second.
func (in *Instruction) soleSource(w word) bool {
	known := in.sources(w, 2, 0)
	in.Sources[0], in.Sources[1] = in.Sources[1], Operand{Reg: RZ}
	return known
}

// opaque keeps an instruction's results, and drops the meaning that it was given.
func (in *Instruction) opaque() bool {
	in.Op, in.Modifiers = Other, 0
	return true
}

func move(w word, in *Instruction) bool {
	if w.form() == ri {
		in.Modifiers, in.Sources[0] = Wide, Operand{Kind: Immediate, Value: int64(w.bits(24, 64))}
		in.setResults(w, 2)
		return w.sm >= 120
	}
	in.Modifiers = w.modifier(80, Wide)
	in.setResults(w, wordsIf(in.Has(Wide)))
	const allBytes = 0xf
	if !w.uniform && w.bits(72, 4) != allBytes || in.Has(Wide) && (w.sm < 120 || w.form() == ir) {
		return false
	}
	return in.soleSource(w) && w.only(span{72, 75}, span{80, 80})
}

func readSpecial(w word, in *Instruction) bool {
	in.setResults(w, 1)
	in.Sources[0] = Operand{Kind: Special, Value: int64(w.bits(72, 8))}
	switch n := in.Sources[0].Value; {
	case n == LaneID, n == ClusterRank, n >= ThreadX && n < ThreadX+3, n >= BlockX && n < BlockX+3:
		return true
	}
	return in.opaque()
}

// readClock decodes CS2R, with which compilers also clear a pair of registers.
func readClock(w word, in *Instruction) bool {
	const zero = 0xff
	in.setResults(w, wordsIf(w.bit(80)))
	if w.bits(72, 8) == zero {
		in.Op, in.Modifiers = Move, w.modifier(80, Wide)
	}
	return true
}

func readPC(w word, in *Instruction) bool {
	in.setResults(w, 2)
	if w.form() == rr {
		return in.opaque()
	}
	in.Modifiers, in.Sources[0] = Wide, Operand{Kind: Immediate, Value: int64(in.Target) + w.signed(24, 58)}
	return w.only(span{72, 81})
}

func toUniform(w word, in *Instruction) bool {
	in.Result, in.Words, in.Flags[0] = w.uniformReg(16), 1, w.predicate(81)
	in.Sources[0].Reg = w.reg(24)
	// These variants pick one lane's value out of several.
	if in.Guard != Always || in.Flags[0] != PT || !w.only(flagBits) {
		return in.opaque()
	}
	return true
}

func loadConstant(w word, in *Instruction) bool {
	in.Sources[0] = Operand{Kind: Constant, Bank: uint8(w.bits(54, 5)), Value: w.signed(38, 16)}
	if in.Name == "LDCU" {
		in.Sources[0].Value = w.signed(37, 17)
	}
	const withoutIndex = 0x0b9
	if w.bits(0, 9) != withoutIndex {
		in.Sources[1].Reg = w.reg(24)
	}
	// Bit 91 goes with a uniform index. Anywhere else it has a register name the bank.
	indexIsUniform := w.uniform && w.bits(0, 9) != withoutIndex
	return in.sized(w, true) && w.only(span{73, 75}) && w.bit(91) == indexIsUniform
}

func choose(w word, in *Instruction) bool {
	in.Conditions[0] = w.condition(87)
	form := w.form()
	wide := form&(ri|rc|ru) != 0 || w.uniform && form == ur
	in.setResults(w, wordsIf(wide))
	switch {
	case !wide:
		return in.sources(w, 2, 0) && w.only(conditionBits)
	case w.sm < 120:
		return false
	case form == ri:
		return in.opaque()
	}
	in.Modifiers, in.Sources[0].Reg, in.Sources[1].Reg = Wide, w.reg(24), w.uniformReg(32)
	if form == rc {
		in.Sources[1].Reg = w.reg(32)
	}
	return w.only(conditionBits)
}

// carries decodes the carries into an addition, if it continues another.
func (in *Instruction) carries(w word, at ...int) {
	in.Conditions[0], in.Conditions[1] = Never, Never
	if !w.bit(74) {
		return
	}
	in.Modifiers |= Extended
	for i, at := range at {
		in.Conditions[i] = w.condition(at)
	}
}

func addThree(w word, in *Instruction) bool {
	in.setResults(w, 1, 81, 84)
	in.carries(w, 87, 77)
	return in.sources(w, 3, 0b111) && !w.bit(73) && !w.bit(76)
}

func addThreeWide(w word, in *Instruction) bool {
	known := addThree(w, in)
	in.Words, in.Modifiers = 2, in.Modifiers|Wide
	return known
}

func addTwo(w word, in *Instruction) bool {
	in.Modifiers = w.modifier(73, Wide)
	in.setResults(w, wordsIf(in.Has(Wide)), 81)
	in.carries(w, 87)
	return in.sources(w, 2, 0b11) && w.only(span{72, 74}, flagBits, conditionBits)
}

func addVector(w word, in *Instruction) bool {
	in.setResults(w, 1)
	in.Conditions[0], in.Conditions[1] = Never, Never
	if !w.only() {
		return in.opaque()
	}
	return in.sources(w, 2, 0b10)
}

func multiplyAdd(width Modifiers) func(word, *Instruction) bool {
	return func(w word, in *Instruction) bool {
		in.Modifiers = width | w.modifier(73, Signed)
		in.setResults(w, wordsIf(width == Wide))
		if width != 0 {
			in.Flags[0] = w.predicate(81)
		}
		in.carries(w, 87)
		return in.sources(w, 3, 0b100) && w.only(span{73, 75}, flagBits, conditionBits)
	}
}

func shiftAdd(w word, in *Instruction) bool {
	in.setResults(w, 1, 81)
	in.Number, in.Modifiers = uint8(w.bits(75, 5)), w.modifier(80, High)|w.modifier(73, SignExtends)
	in.carries(w, 87)
	count := 2
	if in.Has(High) && !in.Has(SignExtends) {
		count = 3
	}
	if w.form() == ri { // the second source has no bit for its sign here
		return in.sources(w, 3, 0b001) && count == 3
	}
	return in.sources(w, count, 0b011) && (in.Has(High) || !in.Has(SignExtends))
}

func shift(w word, in *Instruction) bool {
	in.setResults(w, 1)
	in.Modifiers = (Signed | Wide) ^ w.modifier(73, Signed) ^ w.modifier(74, Wide)
	in.Modifiers |= w.modifier(75, Wraps) | w.modifier(76, Right) | w.modifier(80, High)
	return in.sources(w, 3, 0) && w.only(span{73, 76}, span{80, 80})
}

func logic(w word, in *Instruction) bool {
	in.setResults(w, 1, 81)
	in.Number, in.Conditions[0] = uint8(w.bits(72, 8)), w.condition(87)
	if w.bit(80) || in.Conditions[0] != Never { // the flag is more than "the result is not 0"
		return in.opaque()
	}
	return in.sources(w, 3, 0)
}

func permute(w word, in *Instruction) bool {
	in.setResults(w, 1)
	if !w.only() {
		return in.opaque()
	}
	return in.sources(w, 3, 0)
}

func minMax(w word, in *Instruction) bool {
	if w.sm >= 120 {
		in.setResults(w, wordsIf(w.bit(74)), 81, 84)
		return in.opaque()
	}
	in.setResults(w, 1)
	in.Modifiers, in.Conditions[0] = w.modifier(73, Signed), w.condition(87)
	return in.sources(w, 2, 0)
}

func vectorMinMax(w word, in *Instruction) bool {
	in.setResults(w, 1)
	if w.sm >= 100 && w.sm < 120 {
		in.setResults(w, 1, 81, 84)
	}
	in.Modifiers, in.Conditions[0] = w.modifier(72, Signed), w.condition(87)
	if !w.only(span{72, 72}, bothFlagBits, conditionBits) {
		return in.opaque()
	}
	return in.sources(w, 2, 0)
}

func addMinMax(w word, in *Instruction) bool {
	in.setResults(w, 1)
	in.Modifiers, in.Conditions[0] = w.modifier(72, Signed), w.condition(87)
	if !w.only(span{72, 72}, conditionBits) || w.form()&(ri|ir) == 0 && w.bit(63) {
		return in.opaque()
	}
	known := in.sources(w, 3, 0)
	in.Sources[1], in.Sources[2] = in.Sources[2], in.Sources[1]
	return known
}

func absolute(w word, in *Instruction) bool {
	in.setResults(w, 1)
	return in.soleSource(w) && w.only()
}

func extend(w word, in *Instruction) bool {
	in.setResults(w, 1)
	in.Modifiers = w.modifier(73, Signed)
	if !w.only(span{73, 73}) {
		return in.opaque()
	}
	return in.sources(w, 2, 0)
}

func compare(w word, in *Instruction) bool {
	in.setResults(w, 0, 81, 84)
	in.Modifiers = w.modifier(72, Extended) | w.modifier(73, Signed) | w.modifier(80, Wide)
	in.Relation, in.Join = Relation(w.bits(76, 3)), Join(w.bits(74, 2))
	in.Conditions[0] = w.condition(87)
	if in.Has(Extended) {
		in.Conditions[1] = w.condition(68)
	} else if w.condition(68) != Always {
		return false
	}
	if in.Has(Wide) && w.form() == ir && w.bit(63) { // we have not seen how this is widened
		return in.opaque()
	}
	return in.sources(w, 2, 0) && in.Join <= Xor && !w.bit(79) && (w.sm >= 120 || !in.Has(Wide))
}

func predicateLogic(w word, in *Instruction) bool {
	in.setResults(w, 0, 81, 84)
	in.Number = uint8(w.bits(64, 3) | w.bits(72, 5)<<3)
	in.Conditions = [3]Condition{w.condition(87), w.condition(77), w.condition(68)}
	if w.bit(67) {
		in.Conditions[2] = w.asUniform().condition(68)
	}
	return true
}

func packPredicates(w word, in *Instruction) bool {
	in.setResults(w, 1)
	in.Number = uint8(w.bits(76, 2))
	return in.sources(w, 2, 0) && w.only(span{76, 77})
}

func unpackPredicates(w word, in *Instruction) bool {
	in.Number = uint8(w.bits(76, 2))
	return in.sources(w, 2, 0) && w.only(span{76, 77})
}
