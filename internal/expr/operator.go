// Package expr decodes and evaluates DWARF expressions. It knows the standard
// operators of DWARF 2 to 5 and GNU's; a target supplies its own as data.
// It shares no code with the packages that write expressions.
package expr

import "strconv"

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
			add(0x30+n, "lit"+suffix, Const), add(0x50+n, "reg"+suffix, Reg), add(0x70+n, "breg"+suffix, BaseReg, SLEB),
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
	add(0x03, "addr", Addr, address)
	add(0x06, "deref", Deref)
	add(0x08, "const1u", Const, U8)
	add(0x09, "const1s", Const, S8)
	add(0x0a, "const2u", Const, U16)
	add(0x0b, "const2s", Const, S16)
	add(0x0c, "const4u", Const, U32)
	add(0x0d, "const4s", Const, S32)
	add(0x0e, "const8u", Const, U64)
	add(0x0f, "const8s", Const, S64)
	add(0x10, "constu", Const, ULEB)
	add(0x11, "consts", Const, SLEB)
	add(0x12, "dup", Dup)
	add(0x13, "drop", Drop)
	add(0x14, "over", Over)
	add(0x15, "pick", Pick, U8)
	add(0x16, "swap", Swap)
	add(0x17, "rot", Rot)
	add(0x18, "xderef", SpaceDeref)
	add(0x19, "abs", Abs)
	add(0x1a, "and", And)
	add(0x1b, "div", Div)
	add(0x1c, "minus", Minus)
	add(0x1d, "mod", Mod)
	add(0x1e, "mul", Mul)
	add(0x1f, "neg", Neg)
	add(0x20, "not", Not)
	add(0x21, "or", Or)
	add(0x22, "plus", Plus)
	add(0x23, "plus_uconst", PlusConst, ULEB)
	add(0x24, "shl", Shl)
	add(0x25, "shr", Shr)
	add(0x26, "shra", Shra)
	add(0x27, "xor", Xor)
	add(0x28, "bra", Branch, S16)
	add(0x29, "eq", Eq)
	add(0x2a, "ge", Ge)
	add(0x2b, "gt", Gt)
	add(0x2c, "le", Le)
	add(0x2d, "lt", Lt)
	add(0x2e, "ne", Ne)
	add(0x2f, "skip", Skip, S16)
	add(0x90, "regx", Reg, ULEB)
	add(0x91, "fbreg", FrameOffset, SLEB)
	add(0x92, "bregx", BaseReg, ULEB, SLEB)
	add(0x93, "piece", Piece, ULEB)
	add(0x94, "deref_size", Deref, U8)
	add(0x95, "xderef_size", SpaceDeref, U8)
	add(0x96, "nop", Nop)
}

func addLater(add adder) {
	add(0x97, "push_object_address", External)
	add(0x98, "call2", External, U16)
	add(0x99, "call4", External, U32)
	add(0x9a, "call_ref", External, reference)
	add(0x9b, "form_tls_address", External)
	add(0x9c, "call_frame_cfa", CallFrameCFA)
	add(0x9d, "bit_piece", BitPiece, ULEB, ULEB)
	add(0x9e, "implicit_value", ImplicitValue, block)
	add(0x9f, "stack_value", StackValue)
	add(0xa0, "implicit_pointer", ImplicitPointer, reference, SLEB)
	add(0xa1, "addrx", AddrIndex, ULEB)
	add(0xa2, "constx", ConstIndex, ULEB)
	add(0xa3, "entry_value", EntryValue, block)
	add(0xa4, "const_type", ConstType, ULEB, shortBlock)
	add(0xa5, "regval_type", RegType, ULEB, ULEB)
	add(0xa6, "deref_type", Deref, U8, ULEB)
	add(0xa7, "xderef_type", SpaceDeref, U8, ULEB)
	add(0xa8, "convert", Convert, ULEB)
	add(0xa9, "reinterpret", Reinterpret, ULEB)

	add(0xe0, "GNU_push_tls_address", External)
	add(0xf0, "GNU_uninit", Uninitialized)
	add(0xf2, "GNU_implicit_pointer", ImplicitPointer, reference, SLEB)
	add(0xf3, "GNU_entry_value", EntryValue, block)
	add(0xf4, "GNU_const_type", ConstType, ULEB, shortBlock)
	add(0xf5, "GNU_regval_type", RegType, ULEB, ULEB)
	add(0xf6, "GNU_deref_type", Deref, U8, ULEB)
	add(0xf7, "GNU_convert", Convert, ULEB)
	add(0xf9, "GNU_reinterpret", Reinterpret, ULEB)
	add(0xfa, "GNU_parameter_ref", External, U32)
	add(0xfb, "GNU_addr_index", AddrIndex, ULEB)
	add(0xfc, "GNU_const_index", ConstIndex, ULEB)
	add(0xfd, "GNU_variable_value", External, reference)
}
