package sass

// The opcodes of the instructions that direct control lie in this range.
const firstControl, lastControl = 0x140, 0x15f

// opcode describes the instructions that share their low nine bits.
type opcode struct {
	name    string
	op      Op
	forms   uint8 // the set of the forms that are known
	uniform bool
	// decode fills in the operands, and is false for a variant that is not known.
	// At first the instruction's Target is the address of the next one.
	decode func(word, *Instruction) bool
}

// The forms, named for the kinds of the second and third source.
const (
	rr uint8 = 2 << iota // two registers
	ri                   // a register and an immediate
	rc                   // a register and a constant
	ir
	cr
	ur // a uniform register and a register
	ru

	second   = rr | ir | cr | ur
	anyForm  = rr | ri | rc | ir | cr | ur | ru
	uniforms = rr | ri | ir
)

func lane(name string, op Op, forms uint8, decode func(word, *Instruction) bool) opcode {
	return opcode{name, op, forms, false, decode}
}

func warp(name string, op Op, forms uint8, decode func(word, *Instruction) bool) opcode {
	return opcode{name, op, forms, true, decode}
}

// opcodeOf looks an opcode up. A few have been given a new meaning over the years.
func opcodeOf(number uint64, sm int) opcode {
	switch {
	case number == 0x035 && sm >= 120:
		return lane("IADD", Add, rr|ir|ur, addTwo)
	case number == 0x036 && sm == 75:
		return lane("HMMA", Other, rr, writes(2))
	case number == 0x18e && sm < 90:
		return lane("RED", Atomic, ir, reduction)
	}
	return opcodes[number]
}

var opcodes = [1 << 9]opcode{
	// Integers.
	0x002: lane("MOV", Move, second|ri, move),
	0x003: lane("P2R", PackPredicates, ir, packPredicates),
	0x004: lane("R2P", UnpackPredicates, ir, unpackPredicates),
	0x005: lane("CS2R", Other, ir, readClock),
	0x007: lane("SEL", Select, anyForm, choose),
	0x00c: lane("ISETP", Compare, second, compare),
	0x00f: lane("VIMNMX3", Other, second, writes(1)),
	0x010: lane("IADD3", Add, second, addThree),
	0x011: lane("LEA", ShiftAdd, second|ri, shiftAdd),
	0x012: lane("LOP3", Logic, second, logic),
	0x013: lane("IABS", Absolute, second, absolute),
	0x016: lane("PRMT", Permute, anyForm, permute),
	0x017: lane("IMNMX", MinMax, second, minMax),
	0x019: lane("SHF", Shift, anyForm, shift),
	0x01a: lane("SGXT", Extend, second, extend),
	0x01b: lane("BMSK", Other, second, writes(1)),
	0x01c: lane("PLOP3", PredicateLogic, ir, predicateLogic),
	0x024: lane("IMAD", MultiplyAdd, anyForm, multiplyAdd(0)),
	0x025: lane("IMAD", MultiplyAdd, anyForm&^ri, multiplyAdd(Wide)),
	0x026: lane("IDP", Other, second, writes(1)),
	0x027: lane("IMAD", MultiplyAdd, anyForm&^ri, multiplyAdd(High)),
	0x036: lane("VIADD", Add, second, addVector),
	0x039: lane("I2IP", Other, rr, writes(1)),
	0x046: lane("VIADDMNMX", MinMax, anyForm, addMinMax),
	0x048: lane("VIMNMX", MinMax, second, vectorMinMax),
	0x100: lane("FLO", Other, second, writes(1, 81)),
	0x101: lane("BREV", Other, second, writes(1)),
	0x109: lane("POPC", Other, second, writes(1)),
	0x119: lane("S2R", Move, ir, readSpecial),
	0x14e: lane("LEPC", Move, rr|ir, readPC),
	0x182: lane("LDC", LoadConstant, cr, loadConstant),

	// Integers that a warp shares.
	0x04a: warp("UVIMNMX", MinMax, rr|ir, vectorMinMax),
	0x082: warp("UMOV", Move, ri|ir|ur, move),
	0x083: warp("UP2UR", Other, ir, writes(1)),
	0x085: warp("UIMNMX", MinMax, rr|ir, minMax),
	0x087: warp("USEL", Select, uniforms|ur, choose),
	0x08c: warp("UISETP", Compare, rr|ir, compare),
	0x090: warp("UIADD3", Add, rr|ir, addThree),
	0x091: warp("ULEA", ShiftAdd, uniforms, shiftAdd),
	0x092: warp("ULOP3", Logic, rr|ir, logic),
	0x096: warp("UPRMT", Permute, rr|ir, permute),
	0x097: warp("UIADD3", Add, rr|ir, addThreeWide),
	0x099: warp("USHF", Shift, uniforms, shift),
	0x09a: warp("USGXT", Extend, rr|ir, extend),
	0x09b: warp("UBMSK", Other, rr|ir, writes(1)),
	0x09c: warp("UPLOP3", PredicateLogic, ir, predicateLogic),
	0x0a4: warp("UIMAD", MultiplyAdd, uniforms, multiplyAdd(0)),
	0x0a5: warp("UIMAD", MultiplyAdd, rr|ir, multiplyAdd(Wide)),
	0x0a6: warp("UIMAD", MultiplyAdd, rr|ir, multiplyAdd(High)),
	0x0b9: warp("ULDC", LoadConstant, cr, loadConstant),
	0x0bb: warp("ULDC", LoadConstant, cr, loadConstant),
	0x0bd: warp("UFLO", Other, rr|ir, writes(1, 81)),
	0x0be: warp("UBREV", Other, rr|ir, writes(1)),
	0x0bf: warp("UPOPC", Other, rr|ir, writes(1)),
	0x0ca: lane("R2UR", ToUniform, rr, toUniform),
	0x1ac: warp("LDCU", LoadConstant, rc, loadConstant),
	0x1c2: lane("R2UR", ToUniform, rr, toUniform),
	0x1c3: warp("S2UR", Move, ir, readSpecial),

	// Across the lanes of a warp.
	0x006: lane("VOTE", Other, ir, writes(1, 81)),
	0x02f: lane("ELECT", Other, ir, elect),
	0x086: lane("VOTEU", Other, ir, writesUniform(81)),
	0x0cc: lane("CREDUX", Other, rr, writesUniform()),
	0x189: lane("SHFL", Other, rr|ri|ir|ru, writes(1, 81)),
	0x1a1: lane("MATCH", Other, rr, match),
	0x1c4: lane("REDUX", Other, rr, writesUniform()),

	// Floating point.
	0x008: lane("FSEL", Other, second, writes(1)),
	0x009: lane("FMNMX", Other, second, writes(1)),
	0x00a: lane("FSET", Other, second, writes(1)),
	0x00b: lane("FSETP", Other, second, writes(0, 81, 84)),
	0x020: lane("FMUL", Other, second, writes(1)),
	0x021: lane("FADD", Other, rr|ri|rc|ru, single),
	0x023: lane("FFMA", Other, anyForm, single),
	0x028: lane("DMUL", Other, second, writes(2)),
	0x029: lane("DADD", Other, rr|ri|rc|ru, writes(2)),
	0x02a: lane("DSETP", Other, rr|ri|rc|ru, writes(0, 81, 84)),
	0x02b: lane("DFMA", Other, anyForm, writes(2)),
	0x030: lane("HADD2", Other, rr|ri|rc|ru, writes(1)),
	0x031: lane("HFMA2", Other, anyForm, halfMultiplyAdd),
	0x032: lane("HMUL2", Other, second, writes(1)),
	0x033: lane("HSET2", Other, rr|ri|rc|ru, writes(1)),
	0x034: lane("HSETP2", Other, rr|ri|rc|ru, writes(0, 81, 84)),
	0x035: lane("HFMA2", Other, anyForm, halfMultiplyAdd),
	0x03e: lane("F2FP", Other, second, writes(1)),
	0x040: lane("HMNMX2", Other, second, writes(1)),
	0x043: lane("F2IP", Other, rr, writes(1)),
	0x045: lane("I2FP", Other, second, writes(1)),
	0x049: lane("FFMA2", Other, rr, writes(2)),
	0x051: warp("UFSEL", Other, rr|ir, writes(1)),
	0x053: warp("UFSETP", Other, rr|ir, writes(0, 81, 84)),
	0x054: warp("UFADD", Other, rr|ri, single),
	0x055: warp("UFFMA", Other, uniforms, single),
	0x056: warp("UFMUL", Other, rr|ir, writes(1)),
	0x05a: warp("UI2F", Other, rr, writes(1)),
	0x05c: warp("UF2I", Other, rr, writes(1)),
	0x05e: warp("UI2FP", Other, rr, writes(1)),
	0x076: lane("FMNMX3", Other, rr, writes(1)),
	0x102: lane("FCHK", Other, second, writes(0, 81)),
	0x104: lane("F2F", Other, second, writes(1)),
	0x105: lane("F2I", Other, second, writes(1)),
	0x106: lane("I2F", Other, second, writes(1)),
	0x107: lane("FRND", Other, second, writes(1)),
	0x108: lane("MUFU", Other, second, writes(1)),
	0x110: lane("F2F", Other, second, convert),
	0x111: lane("F2I", Other, second, convert),
	0x112: lane("I2F", Other, second, convert),
	0x113: lane("FRND", Other, second, writes(2)),

	// Matrices.
	0x037: lane("IMMA", Other, rr, integerMatrix),
	0x03a: lane("MOVM", Other, rr, writes(1)),
	0x03c: lane("HMMA", Other, rr, halfMatrix),
	0x03f: lane("DMMA", Other, rr, doubleMatrix),
	0x07a: lane("QMMA", Other, rr, writes(4)),
	0x1c5: lane("WARPGROUP", Other, ir, writes(0)),
	0x1f0: lane("HGMMA", Other, ir|ur, groupMatrix),
	0x1f3: lane("QGMMA", Other, ir|ur, groupMatrix),

	// Memory.
	0x03b: lane("LDSM", Load, ir, loadMatrix),
	0x044: lane("STSM", Store, ir, storeMatrix),
	0x180: lane("LD", Load, ir, load(Generic)),
	0x181: lane("LDG", Load, rr|ir, load(Global)),
	0x183: lane("LDL", Load, ir, load(Local)),
	0x184: lane("LDS", Load, ir, load(Shared)),
	0x185: lane("ST", Store, rr|ir, store(Generic)),
	0x186: lane("STG", Store, rr|ir, store(Global)),
	0x187: lane("STL", Store, rr|ir, store(Local)),
	0x188: lane("STS", Store, rr|ir, store(Shared)),
	0x18a: lane("ATOM", Atomic, rr|ir, atomic(Generic, integerBytes)),
	0x18b: lane("ATOM", Atomic, rr, atomic(Generic, integerBytes)),
	0x18c: lane("ATOMS", Atomic, rr|ir|ru, sharedAtomic),
	0x18d: lane("ATOMS", Atomic, rr|ri, sharedAtomic),
	0x18e: lane("REDG", Atomic, ir, reduction),
	0x1a2: lane("ATOM", Atomic, ir, atomic(Generic, floatBytes)),
	0x1a3: lane("ATOMG", Atomic, ir, atomic(Global, floatBytes)),
	0x1a6: lane("REDG", Atomic, ir, reduction),
	0x1a7: lane("SYNCS", Atomic, ri|ir, mbarrier),
	0x1a8: lane("ATOMG", Atomic, rr|ir, atomic(Global, integerBytes)),
	0x1a9: lane("ATOMG", Atomic, rr, atomic(Global, integerBytes)),
	0x1aa: lane("QSPC", Other, rr|ir, writes(1, 81)),
	0x1ae: lane("LDGSTS", Copy, ur|ru, asyncCopy),
	0x1b0: lane("ARRIVES", Fence, ir, writes(0)),
	0x1b2: warp("SYNCS", Atomic, ri, mbarrierExchange),
	0x1b4: warp("UTMALDG", TensorCopy, rr|ri, tensorCopy(0)),
	0x1b5: warp("UTMASTG", TensorCopy, rr, tensorCopy(Outward)),
	0x1ba: warp("UBLKCP", Copy, rr, bulkCopy),

	// Waiting for memory.
	0x02d: lane("PREEXIT", Fence, ir, writes(0)),
	0x02e: lane("ACQBULK", Fence, ir, writes(0)),
	0x11a: lane("DEPBAR", Other, ir, awaitCount),
	0x18f: lane("CCTL", Fence, ir, writes(0)),
	0x192: lane("MEMBAR", Fence, ir, writes(0)),
	0x1ab: lane("ERRBAR", Other, ri|ir, errorBarrier),
	0x1af: lane("LDGDEPBAR", Other, ir, writes(0)),
	0x1b7: warp("UTMACMDFLUSH", Other, ir, writes(0)),
	0x1c6: lane("FENCE", Fence, rr, writes(0)),

	// Control.
	0x118: lane("NOP", Other, ir, writes(0)),
	0x11b: lane("ENDCOLLECTIVE", Yield, ir, writes(0)),
	0x11c: lane("B2R", Other, rr, writes(1, 81)),
	0x11d: lane("BAR", Barrier, rr|ri|ir|cr, barrier),
	0x141: lane("BSYNC", Converge, ir, writes(0)),
	0x142: lane("BREAK", Other, ir, writes(0)),
	0x143: lane("CALL", Call, rr|ir, callAbsolute),
	0x144: lane("CALL", Call, rr|ir, callRelative),
	0x145: lane("BSSY", Diverge, ir, diverge),
	0x146: lane("YIELD", Yield, ir, writes(0)),
	0x147: lane("BRA", Branch, ri|ir, branch),
	0x148: lane("WARPSYNC", Converge, rr|ir|cr, writes(0)),
	0x149: lane("BRX", IndirectBranch, ir, conditional),
	0x14d: lane("EXIT", Exit, ir, conditional),
	0x150: lane("RET", Return, ir, conditional),
	0x152: lane("RPCMOV", Other, rr, writes(0)),
	0x153: lane("RPCMOV", Other, rr, writes(1)),
	0x155: lane("BMOV", Other, rr|ru, moveBarrier),
	0x156: lane("BMOV", Other, rr|ir, writes(0)),
	0x158: lane("BRXU", IndirectBranch, ir, conditional),
	0x15c: lane("BPT", Trap, ir, trap),
	0x15d: lane("NANOSLEEP", Yield, second, writes(0)),
	0x1c7: warp("UCGABAR_ARV", Fence, ir|ur, clusterBarrier),
	0x1c8: warp("USETMAXREG", Other, ir, setRegisterCount),
	0x1c9: warp("USETSHMSZ", Other, ir, writes(0)),
}

// writes decodes an instruction of which only the results matter: some words,
// and the predicates that are named at some bits.
func writes(words uint8, flags ...int) func(word, *Instruction) bool {
	return func(w word, in *Instruction) bool {
		in.setResults(w, words, flags...)
		return true
	}
}

func (in *Instruction) setResults(w word, words uint8, flags ...int) {
	if words > 0 {
		in.Result, in.Words = w.reg(16), words
	}
	for i, at := range flags {
		in.Flags[i] = w.predicate(at)
	}
}

// writesUniform is writes for an instruction that reads the lanes' own
// registers, and gives the warp one word.
func writesUniform(flags ...int) func(word, *Instruction) bool {
	return func(w word, in *Instruction) bool {
		in.setResults(w.asUniform(), 1, flags...)
		return true
	}
}

// single decodes arithmetic in single precision, but not its mixed variants.
func single(w word, in *Instruction) bool {
	in.setResults(w, 1)
	return w.sm < 100 || w.bits(81, 2) == 0
}

func match(w word, in *Instruction) bool {
	in.setResults(w, 1)
	if all := !w.bit(79); all {
		in.Flags[0] = w.predicate(81)
	}
	return true
}

func setRegisterCount(w word, in *Instruction) bool {
	const tryToAdd = 2
	if w.bits(72, 2) == tryToAdd {
		in.setResults(w, 0, 81)
	}
	return true
}

// moveBarrier decodes the copy of a warp's barrier to a register, or to another barrier.
func moveBarrier(w word, in *Instruction) bool {
	if w.form() == rr {
		in.setResults(w, 1)
	}
	return true
}

func elect(w word, in *Instruction) bool {
	in.Result, in.Words, in.Flags[0] = w.uniformReg(16), 1, w.predicate(81)
	return true
}

// halfMultiplyAdd knows one use of HFMA2: compilers load a constant with -0*0 + c.
func halfMultiplyAdd(w word, in *Instruction) bool {
	in.setResults(w, 1)
	const notANumber = 0x7c00
	finite := w.bits(32, 16)&notANumber != notANumber && w.bits(48, 16)&notANumber != notANumber
	if w.form() == ri && w.reg(24) == RZ && w.reg(64) == RZ && w.bit(72) && w.only([2]int{72, 72}) && finite {
		in.Op, in.Sources[0] = Move, Operand{Kind: Immediate, Value: w.signed(32, 32)}
	}
	return true
}

func convert(w word, in *Instruction) bool {
	in.setResults(w, wordsIf(w.bits(75, 2) == 3))
	return true
}

// wordsIf returns the words of a value that may have 64 bits.
func wordsIf(wide bool) uint8 {
	if wide {
		return 2
	}
	return 1
}

func integerMatrix(w word, in *Instruction) bool {
	in.setResults(w, 2*wordsIf(w.sm >= 80 && w.bit(86)))
	return true
}

func halfMatrix(w word, in *Instruction) bool {
	in.setResults(w, 2*wordsIf(w.bit(76)))
	return true
}

func doubleMatrix(w word, in *Instruction) bool {
	in.setResults(w, 4*wordsIf(w.sm >= 90 && w.bits(76, 2) != 0))
	return true
}

// groupMatrix decodes a product of 64 rows, whose sums four warps hold.
func groupMatrix(w word, in *Instruction) bool {
	columns := 8 * (w.bits(53, 5) + 1)
	in.setResults(w, uint8(columns/4)*wordsIf(w.bit(75)))
	return w.sm == 90
}
