// Package expr splits DWARF expressions into operators. It knows the standard
// ones of DWARF 2 to 5 and GNU's; a target supplies its own as data.
// Package eval runs them.
package expr

import (
	"strconv"

	"github.com/dwarfgen/dwarfgen/internal/dw"
)

// Kind says what an operator does, however it is encoded: DW_OP_lit3 and
// DW_OP_const1u 3 are both Const with the argument 3.
type Kind uint8

// The kinds. Comments give the arguments.
const (
	Nop        Kind = iota
	Addr            // address
	AddrIndex       // index in .debug_addr
	Const           // value, in two's complement
	ConstIndex      // index in .debug_addr
	ConstType       // type entry; Block is the value
	Dup
	Drop
	Over
	Pick // depth
	Swap
	Rot
	Deref      // size in bytes, if given; type entry, if given
	SpaceDeref // as Deref, with the address space below the address
	Abs
	Neg
	Not
	PlusConst // addend
	And
	Div
	Minus
	Mod
	Mul
	Or
	Plus
	Shl
	Shr
	Shra
	Xor
	Eq
	Ge
	Gt
	Le
	Lt
	Ne
	Branch  // signed distance in bytes
	Skip    // signed distance in bytes
	Reg     // register
	BaseReg // register, signed offset
	RegType // register, type entry
	FrameOffset
	CallFrameCFA
	Piece           // bytes
	BitPiece        // bits, offset in bits
	ImplicitValue   // Block is the value
	ImplicitPointer // entry, signed offset
	StackValue
	EntryValue  // Block is an expression
	Convert     // type entry, or 0 for the generic type
	Reinterpret // type entry, or 0 for the generic type
	Uninitialized
	ObjectAddress
	External // needs what only a running process or another entry can give

	// The rest come from vendors.

	PushLane
	RegNumbered   // pops a register's number and pushes its location
	RegBits       // bits; pops a bit offset and a register's number, pushes those bits
	PushBits      // pops a bit count, a bit offset and a location, pushes those bits
	PieceStack    // Piece with the size on the stack
	BitPieceStack // BitPiece with the size, then the offset, on the stack
	SpaceAddress  // pops an address space and an address
	SpaceBaseReg  // register, signed offset; pops an address space
	Offset        // pops a byte count and moves the location below it
	OffsetConst   // bytes
	BitOffset     // pops a bit count and moves the location below it
	EntryReg      // register
	Undefined
	PieceEnd
	Extend     // bits, count
	SelectBits // bits, count
)

// Operand is the encoding of one of an operator's arguments.
type Operand uint8

// The encodings.
const (
	U8 Operand = iota
	U16
	U32
	U64
	S8
	S16
	S32
	S64
	ULEB
	SLEB
	address
	reference  // offset in .debug_info
	block      // ULEB128 length, then the bytes
	shortBlock // one-byte length, then the bytes
)

func (o Operand) signed() bool { return o >= S8 && o <= S64 || o == SLEB }

// Operator defines one opcode.
type Operator struct {
	Code     byte
	Sub      uint64 // when not 0, the ULEB128 number that must follow Code
	Name     string
	Kind     Kind
	Operands []Operand

	// DW_OP_lit3 and its kin carry their first argument in the opcode.
	numbered bool
	number   uint64
}

var standard = standardOperators()

func standardOperators() *[256]*Operator {
	var table [256]*Operator
	add := func(code int, name string, kind Kind, operands ...Operand) *Operator {
		table[code] = &Operator{Code: byte(code), Name: "DW_OP_" + name, Kind: kind, Operands: operands}
		return table[code]
	}
	for n := range 32 {
		suffix := strconv.Itoa(n)
		for _, o := range []*Operator{
			add(dw.OpLit0+n, "lit"+suffix, Const), add(dw.OpReg0+n, "reg"+suffix, Reg), add(dw.OpBreg0+n, "breg"+suffix, BaseReg, SLEB),
		} {
			o.numbered, o.number = true, uint64(n)
		}
	}
	addDWARF2(add)
	addLater(add)
	return &table
}

type adder func(code int, name string, kind Kind, operands ...Operand) *Operator

func addDWARF2(add adder) {
	add(dw.OpAddr, "addr", Addr, address)
	add(dw.OpDeref, "deref", Deref)
	add(dw.OpConst1u, "const1u", Const, U8)
	add(dw.OpConst1s, "const1s", Const, S8)
	add(dw.OpConst2u, "const2u", Const, U16)
	add(dw.OpConst2s, "const2s", Const, S16)
	add(dw.OpConst4u, "const4u", Const, U32)
	add(dw.OpConst4s, "const4s", Const, S32)
	add(dw.OpConst8u, "const8u", Const, U64)
	add(dw.OpConst8s, "const8s", Const, S64)
	add(dw.OpConstu, "constu", Const, ULEB)
	add(dw.OpConsts, "consts", Const, SLEB)
	add(dw.OpDup, "dup", Dup)
	add(dw.OpDrop, "drop", Drop)
	add(dw.OpOver, "over", Over)
	add(dw.OpPick, "pick", Pick, U8)
	add(dw.OpSwap, "swap", Swap)
	add(dw.OpRot, "rot", Rot)
	add(dw.OpXderef, "xderef", SpaceDeref)
	add(dw.OpAbs, "abs", Abs)
	add(dw.OpAnd, "and", And)
	add(dw.OpDiv, "div", Div)
	add(dw.OpMinus, "minus", Minus)
	add(dw.OpMod, "mod", Mod)
	add(dw.OpMul, "mul", Mul)
	add(dw.OpNeg, "neg", Neg)
	add(dw.OpNot, "not", Not)
	add(dw.OpOr, "or", Or)
	add(dw.OpPlus, "plus", Plus)
	add(dw.OpPlusUconst, "plus_uconst", PlusConst, ULEB)
	add(dw.OpShl, "shl", Shl)
	add(dw.OpShr, "shr", Shr)
	add(dw.OpShra, "shra", Shra)
	add(dw.OpXor, "xor", Xor)
	add(dw.OpBra, "bra", Branch, S16)
	add(dw.OpEq, "eq", Eq)
	add(dw.OpGe, "ge", Ge)
	add(dw.OpGt, "gt", Gt)
	add(dw.OpLe, "le", Le)
	add(dw.OpLt, "lt", Lt)
	add(dw.OpNe, "ne", Ne)
	add(dw.OpSkip, "skip", Skip, S16)
	add(dw.OpRegx, "regx", Reg, ULEB)
	add(dw.OpFbreg, "fbreg", FrameOffset, SLEB)
	add(dw.OpBregx, "bregx", BaseReg, ULEB, SLEB)
	add(dw.OpPiece, "piece", Piece, ULEB)
	add(dw.OpDerefSize, "deref_size", Deref, U8)
	add(dw.OpXderefSize, "xderef_size", SpaceDeref, U8)
	add(dw.OpNop, "nop", Nop)
}

func addLater(add adder) {
	add(dw.OpPushObjectAddress, "push_object_address", ObjectAddress)
	add(dw.OpCall2, "call2", External, U16)
	add(dw.OpCall4, "call4", External, U32)
	add(dw.OpCallRef, "call_ref", External, reference)
	add(dw.OpFormTLSAddress, "form_tls_address", External)
	add(dw.OpCallFrameCFA, "call_frame_cfa", CallFrameCFA)
	add(dw.OpBitPiece, "bit_piece", BitPiece, ULEB, ULEB)
	add(dw.OpImplicitValue, "implicit_value", ImplicitValue, block)
	add(dw.OpStackValue, "stack_value", StackValue)
	add(dw.OpImplicitPointer, "implicit_pointer", ImplicitPointer, reference, SLEB)
	add(dw.OpAddrx, "addrx", AddrIndex, ULEB)
	add(dw.OpConstx, "constx", ConstIndex, ULEB)
	add(dw.OpEntryValue, "entry_value", EntryValue, block)
	add(dw.OpConstType, "const_type", ConstType, ULEB, shortBlock)
	add(dw.OpRegvalType, "regval_type", RegType, ULEB, ULEB)
	add(dw.OpDerefType, "deref_type", Deref, U8, ULEB)
	add(dw.OpXderefType, "xderef_type", SpaceDeref, U8, ULEB)
	add(dw.OpConvert, "convert", Convert, ULEB)
	add(dw.OpReinterpret, "reinterpret", Reinterpret, ULEB)

	add(dw.OpGNUPushTLSAddress, "GNU_push_tls_address", External)
	add(dw.OpGNUUninit, "GNU_uninit", Uninitialized)
	add(dw.OpGNUImplicitPointer, "GNU_implicit_pointer", ImplicitPointer, reference, SLEB)
	add(dw.OpGNUEntryValue, "GNU_entry_value", EntryValue, block)
	add(dw.OpGNUConstType, "GNU_const_type", ConstType, ULEB, shortBlock)
	add(dw.OpGNURegvalType, "GNU_regval_type", RegType, ULEB, ULEB)
	add(dw.OpGNUDerefType, "GNU_deref_type", Deref, U8, ULEB)
	add(dw.OpGNUConvert, "GNU_convert", Convert, ULEB)
	add(dw.OpGNUReinterpret, "GNU_reinterpret", Reinterpret, ULEB)
	add(dw.OpGNUParameterRef, "GNU_parameter_ref", External, U32)
	add(dw.OpGNUAddrIndex, "GNU_addr_index", AddrIndex, ULEB)
	add(dw.OpGNUConstIndex, "GNU_const_index", ConstIndex, ULEB)
	add(dw.OpGNUVariableValue, "GNU_variable_value", External, reference)
}
