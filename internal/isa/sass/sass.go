// Package sass decodes the machine instructions of NVIDIA's processors from
// sm_75 to sm_121. NVIDIA does not publish their encoding, so it was worked out
// from nvdisasm, with which the tests compare every result.
//
// The decoder gives what an analysis of addresses and control flow needs: the
// registers that an instruction writes, where it goes next, the memory that it
// accesses, and the meaning of integer arithmetic. It declines any instruction
// that it does not know.
package sass

import (
	"encoding/binary"
	"strconv"
	"strings"
)

// Size is the size of every instruction, in bytes.
const Size = 16

// SizeOn is Size for any processor, since those before sm_70 have shorter instructions.
func SizeOn(sm int) uint64 {
	if sm > 0 && sm < 70 {
		return Size / 2
	}
	return Size
}

// Processor returns the number in a name such as "sm_90a", or 0.
func Processor(name string) int {
	sm, _ := strconv.Atoi(strings.TrimRight(strings.TrimPrefix(name, "sm_"), "af"))
	return sm
}

// Known reports whether the decoder knows a processor, given as 90 for sm_90.
func Known(sm int) bool {
	switch sm {
	case 75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121:
		return true
	}
	return false
}

// Reg is a register or a predicate. Each lane has its own, but for the uniform
// ones, which a warp shares.
type Reg uint16

// The first of each kind of register, and the two that never change.
const (
	R0  Reg = 0
	UR0 Reg = 256
	P0  Reg = 512
	UP0 Reg = 520
	// Regs is one more than the last register.
	Regs = 528

	RZ = R0 + 255 // always 0, and stands for URZ too
	PT = P0 + 7   // always true, and stands for UPT too
)

// IsPredicate reports whether the register holds one bit.
func (r Reg) IsPredicate() bool { return r >= P0 }

// IsUniform reports whether a warp's lanes share the register.
func (r Reg) IsUniform() bool { return r >= UR0 && r < P0 || r >= UP0 }

// Plus returns a later word of a value that lies in several registers.
func (r Reg) Plus(words int) Reg {
	if r == RZ || int(r%UR0)+words >= int(RZ) {
		return RZ
	}
	return r + Reg(words)
}

// String names the register as nvdisasm does.
func (r Reg) String() string {
	switch {
	case r == RZ:
		return "RZ"
	case r == PT:
		return "PT"
	case r >= UP0:
		return "UP" + strconv.Itoa(int(r-UP0))
	case r >= P0:
		return "P" + strconv.Itoa(int(r-P0))
	case r >= UR0:
		return "UR" + strconv.Itoa(int(r-UR0))
	}
	return "R" + strconv.Itoa(int(r))
}

// Condition is a predicate, or its negation.
type Condition struct {
	Reg Reg
	Not bool
}

// The conditions that do not depend on a register.
var (
	Always = Condition{Reg: PT}
	Never  = Condition{Reg: PT, Not: true}
)

// OperandKind says where an operand's value comes from.
type OperandKind uint8

// The kinds of operand.
const (
	Register  OperandKind = iota // Reg
	Immediate                    // Value
	Constant                     // at the offset Value in a Bank
	Special                      // the special register with the number Value
)

// Operand is a source of an instruction.
type Operand struct {
	Kind OperandKind
	// Negated means -x, or with the modifier [Extended], ^x.
	Negated bool
	Bank    uint8
	Reg     Reg
	Value   int64
}

// The numbers of some special registers. Those for y and z follow that for x.
const (
	LaneID      = 0x00
	ThreadX     = 0x21
	BlockX      = 0x25
	ClusterRank = 0x88 // of the block within its cluster
)

// Op is what an instruction does. In the comments, a, b and c are its Sources,
// and p, q and r its Conditions.
type Op uint8

// The operations.
const (
	Declined     Op = iota // not known: it may change any register or memory
	DeclinedJump           // not known, and it may jump too
	Other                  // it changes nothing but its results, whose values are not worked out

	Move             // a
	Select           // a if p, else b
	Add              // a + b + c, with the carries p and q
	MultiplyAdd      // a*b + c, with the carry p
	ShiftAdd         // (c:a << Number) + b, with the carry p
	Shift            // c:a shifted by b
	Logic            // the function of a, b and c whose truth table is Number
	Permute          // the bytes of c:a that b picks
	MinMax           // the lesser of a + c and b if p, else the greater
	Absolute         // |a|
	Extend           // the low b bits of a
	Compare          // a against b, joined with p; q is the result for the low words
	PredicateLogic   // the function of p, q and r whose truth table is Number
	PackPredicates   // a, with the bits that b picks in its byte Number taken from P0 to P6
	UnpackPredicates // those of P0 to P6 that b picks, from byte Number of a
	ToUniform        // a, which all lanes share
	LoadConstant     // from a, at the further offset b

	Load       // from Address, if p
	Store      // to Address
	Atomic     // on Address, with or without a result
	Copy       // between Address and SharedAddress, if p; it ends some time later
	TensorCopy // as Copy, but Address is that of a descriptor, which has the true one
	Fence      // orders the accesses before and after it

	Branch         // to Target, if p
	IndirectBranch // to an address in a register, if p
	Call           // of Target, if p; Target is 0 if a register has it
	Return         // if p
	Exit           // if p
	Trap           // stops the kernel

	Diverge      // BSSY: lanes may part from here, until they meet just before Target
	Converge     // BSYNC or WARPSYNC: waits for other lanes of the warp
	Yield        // lets other lanes of the warp run, as a sleep does too
	Barrier      // waits at barrier number a, for b threads; 0 is all of the block
	Arrive       // arrives at barrier number a, and does not wait
	ClusterWait  // waits for the cluster's other blocks
	MBarrierTest // tests whether the mbarrier at Address has completed a phase
)

// Modifiers are the variants of an operation.
type Modifiers uint16

// The modifiers.
const (
	Signed      Modifiers = 1 << iota
	Wide                  // the values have 64 bits; of MultiplyAdd, only c and the result
	High                  // the result is the high word of 64 bits
	Extended              // it continues an operation on lower words
	SignExtends           // of ShiftAdd: c is the sign of a
	Right                 // of Shift
	Wraps                 // of Shift: the count is taken modulo the width
	Undecided             // of Branch: whether it is taken depends on other lanes too
	Relative              // of Call: its register or its field holds an offset, and not an address
	Volatile              // of Load: other threads may be writing to the place
	ReadOnly              // of Load: nothing writes to the place while the kernel runs
	Partial               // of Copy: the low bits of Address count bytes that are not read
	Outward               // of Copy and TensorCopy: it writes to global memory
)

// Relation is what a Compare tests: the set of the orders for which it is true.
type Relation uint8

// The orders of two numbers.
const (
	Less Relation = 1 << iota
	Equal
	Greater
)

// Join is how a Compare joins its test with a condition.
type Join uint8

// The joins.
const (
	And Join = iota
	Or
	Xor
)

// Space is an address space.
type Space uint8

// The spaces. NoSpace is that of an instruction with no address.
const (
	NoSpace Space = iota
	Generic
	Global
	Shared
	Local
)

// Address is Base*Scale + Uniform + Offset. In the generic and the global space
// Uniform is the first of a pair of registers, and so is Base unless it is Narrow.
type Address struct {
	Space         Space
	Narrow        bool
	Scale         uint8
	Base, Uniform Reg
	Offset        int32
}

// Instruction is a decoded instruction.
type Instruction struct {
	Op    Op
	Name  string    // nvdisasm's, without its modifiers
	Guard Condition // it does nothing in lanes where this is false

	// It writes Words registers from Result on, and the predicates Flags.
	Result Reg
	Words  uint8
	Flags  [2]Reg

	Sources    [3]Operand
	Conditions [3]Condition
	Modifiers  Modifiers
	Number     uint8 // see the Op
	Relation   Relation
	Join       Join

	Address, SharedAddress Address
	Bytes                  uint8 // that each lane accesses; 0 if the instruction does not say
	Target                 uint64

	// An instruction whose result comes late signals a scoreboard, and those that
	// need the result wait for it before they start. Both are sets of the six.
	Signals, Awaits uint8
}

// Has reports whether the instruction has any of some modifiers.
func (in *Instruction) Has(m Modifiers) bool { return in.Modifiers&m != 0 }

// IsConditional reports whether an instruction that directs control may go on to the next instead.
func (in *Instruction) IsConditional() bool {
	return in.Guard != Always || in.Conditions[0] != Always || in.Conditions[1] != Always || in.Has(Undecided)
}

// word is the 128 bits of an instruction, and the processor that it is for.
type word struct {
	low, high uint64
	sm        int
	// uniform is set for an instruction whose registers are all uniform.
	uniform bool
}

func (w word) bits(at, count int) uint64 {
	v := w.high >> ((at - 64) & 63)
	if at < 64 {
		v = w.low>>at | w.high<<(64-at)
	}
	return v & (1<<count - 1)
}

func (w word) bit(at int) bool { return w.bits(at, 1) != 0 }

func (w word) signed(at, count int) int64 {
	return int64(w.bits(at, count)) << (64 - count) >> (64 - count)
}

// form says which operands are immediates, constants or uniform registers.
func (w word) form() uint8 { return 1 << w.bits(9, 3) }

// only reports whether, of the bits for modifiers, none is set but those listed.
// It keeps an operation's meaning from being given to a variant that we do not know.
func (w word) only(spans ...[2]int) bool {
	const first, count = 72, 19
	rest := w.bits(first, count)
	for _, s := range spans {
		rest &^= (1<<(s[1]-s[0]+1) - 1) << (s[0] - first)
	}
	return rest == 0
}

func (w word) reg(at int) Reg {
	if w.uniform {
		return w.uniformReg(at)
	}
	return Reg(w.bits(at, 8))
}

func (w word) uniformReg(at int) Reg {
	count := 6
	if w.sm >= 100 {
		count = 8
	}
	number := w.bits(at, count)
	if number == 1<<count-1 {
		return RZ
	}
	return UR0 + Reg(number)
}

func (w word) predicate(at int) Reg {
	number := Reg(w.bits(at, 3))
	if w.uniform && P0+number != PT {
		return UP0 + number
	}
	return P0 + number
}

func (w word) condition(at int) Condition { return Condition{w.predicate(at), w.bit(at + 3)} }

// asUniform returns the word with its registers and predicates read as uniform ones.
func (w word) asUniform() word {
	w.uniform = true
	return w
}

// modifier returns m if a bit is set.
func (w word) modifier(at int, m Modifiers) Modifiers {
	if w.bit(at) {
		return m
	}
	return 0
}

// Decode decodes the instruction at the start of code, whose address is pc. The
// result's Op is [Declined] or [DeclinedJump] for one that is not known.
func Decode(sm int, code []byte, pc uint64) Instruction {
	blank := Instruction{
		Op: DeclinedJump, Guard: Always, Result: RZ, Flags: [2]Reg{PT, PT},
		Sources:    [3]Operand{{Reg: RZ}, {Reg: RZ}, {Reg: RZ}},
		Conditions: [3]Condition{Always, Always, Always},
	}
	if len(code) < Size || !Known(sm) {
		return blank
	}
	w := word{low: binary.LittleEndian.Uint64(code), high: binary.LittleEndian.Uint64(code[8:]), sm: sm}
	number := w.bits(0, 9)
	if number < firstControl || number > lastControl {
		blank.Op = Declined
	}
	o := opcodeOf(number, sm)
	if o.decode == nil || o.forms&w.form() == 0 {
		return blank
	}
	w.uniform = o.uniform
	in := blank
	in.Op, in.Name, in.Guard, in.Target = o.op, o.name, w.condition(12), pc+Size
	in.Signals, in.Awaits = 1<<w.bits(110, 3)&0x3f, uint8(w.bits(116, 6))
	if !o.decode(w, &in) {
		return blank
	}
	if in.Op != Branch && in.Op != Call && in.Op != Diverge {
		in.Target = 0
	}
	return in
}

// Writes calls visit with each register that the instruction may change. It
// visits none for one that was declined.
func (in *Instruction) Writes(visit func(Reg)) {
	for i := range int(in.Words) {
		if r := in.Result.Plus(i); r != RZ {
			visit(r)
		}
	}
	for _, p := range in.Flags {
		if p != PT {
			visit(p)
		}
	}
	if in.Op == UnpackPredicates {
		for p := P0; p < PT; p++ {
			if in.Sources[1].Value>>(p-P0)&1 != 0 {
				visit(p)
			}
		}
	}
}
