package sass

// distance returns the address or the distance that a branch or a call holds.
func distance(w word) uint64 {
	if w.sm < 90 {
		return uint64(w.signed(34, 48)) << 2
	}
	return uint64(w.signed(34, 48))<<10 | w.bits(16, 8)<<2
}

func conditional(w word, in *Instruction) bool {
	in.Conditions[0] = w.condition(87)
	return true
}

func branch(w word, in *Instruction) bool {
	in.Target += distance(w)
	in.Conditions[0] = w.condition(87)
	const ifAllAgree = 1
	switch mode := w.bits(32, 2); {
	case w.form() == ri:
		in.Conditions[1] = w.asUniform().condition(24)
		// All lanes agree on a uniform predicate, but may not on the others.
		if mode != ifAllAgree || in.Guard != Always || in.Conditions[0] != Always {
			in.Modifiers = Undecided
		}
	case mode != 0:
		in.Modifiers = Undecided
	}
	return true
}

func callRelative(w word, in *Instruction) bool {
	in.Conditions[0], in.Target, in.Modifiers = w.condition(87), in.Target+distance(w), Relative
	if w.form() == rr {
		in.Target = 0
	}
	return !w.bit(91)
}

func callAbsolute(w word, in *Instruction) bool {
	in.Conditions[0], in.Target = w.condition(87), 0
	if w.form() == ir {
		in.Target = distance(w)
	}
	return !w.bit(91) && int64(in.Target) >= 0
}

func diverge(w word, in *Instruction) bool {
	in.Target += uint64(w.signed(34, 30)) << 2
	return true
}

func trap(w word, _ *Instruction) bool {
	const stopsTheKernel = 3
	return w.bits(84, 3) == stopsTheKernel
}

func barrier(w word, in *Instruction) bool {
	in.Sources[0] = Operand{Kind: Immediate, Value: int64(w.bits(54, 4))}
	in.Sources[1] = Operand{Kind: Immediate, Value: int64(w.bits(42, 12))}
	switch register := (Operand{Reg: w.reg(32)}); w.form() {
	case ri:
		in.Sources[0] = register
	case ir:
		in.Sources[1] = register
	case rr: // one register has the number in its low four bits, and the threads above them
		in.Sources[0], in.Sources[1] = register, register
	}
	const sync, arrive, reduce = 0, 1, 2
	mode := w.bits(77, 3)
	if mode == arrive {
		in.Op = Arrive
	}
	return mode == sync || mode == arrive || mode == reduce
}

func clusterBarrier(w word, in *Instruction) bool {
	if w.form() == ur {
		in.Op, in.Name = ClusterWait, "UCGABAR_WAIT"
	}
	return true
}
