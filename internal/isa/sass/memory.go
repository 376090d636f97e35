package sass

// sized decodes how many bytes a load or a store moves.
func (in *Instruction) sized(w word, loads bool) bool {
	size := w.bits(73, 3)
	in.Bytes = [...]uint8{1, 1, 2, 2, 4, 8, 16, 0}[size]
	if size == 7 && w.sm == 75 && in.Name == "LDG" { // with a hint that the lanes share it
		in.Bytes = 16
	}
	if loads {
		in.setResults(w, (in.Bytes+3)/4)
	}
	if loads && in.Bytes < 4 && size&1 != 0 {
		in.Modifiers |= Signed
	}
	return in.Bytes != 0
}

// windowAddress decodes an address in shared or local memory, whose uniform
// register, if it has one, is named at a bit.
func windowAddress(w word, space Space, uniformAt int) Address {
	a := Address{Space: space, Narrow: true, Scale: 1, Base: w.reg(24), Uniform: RZ, Offset: int32(w.signed(40, 24))}
	if w.bit(91) {
		a.Uniform = w.uniformReg(uniformAt)
	}
	if space == Shared {
		a.Scale = [...]uint8{1, 4, 8, 16}[w.bits(78, 2)]
	}
	return a
}

// farBits says where an instruction keeps the parts of a generic or global address.
type farBits struct {
	uniform    int // the uniform register
	pair       int // set if the base is a pair of registers
	descriptor int // set if the uniform register describes the access, and is not added
}

// farAddress decodes a generic or global address. It is false for one of 32 bits.
func (in *Instruction) farAddress(w word, space Space, at farBits) bool {
	in.Address = Address{Space: space, Scale: 1, Base: w.reg(24), Uniform: RZ, Offset: int32(w.signed(40, 24))}
	switch {
	case !w.bit(91):
	case w.sm >= 80 && w.bit(at.descriptor):
		return w.bit(72) && w.bit(at.pair)
	default:
		in.Address.Uniform, in.Address.Narrow = w.uniformReg(at.uniform), !w.bit(at.pair)
	}
	return w.bit(72)
}

// plainAddress decodes the address of a load or a store.
func (in *Instruction) plainAddress(w word, space Space, uniformAt int) bool {
	if space == Shared || space == Local {
		in.Address = windowAddress(w, space, uniformAt)
		if space == Local && w.sm >= 80 && w.bit(76) { // the uniform register is a descriptor
			in.Address.Uniform = RZ
		}
		return true
	}
	known := in.farAddress(w, space, farBits{uniformAt, 90, 76})
	if space == Generic && !w.bit(91) {
		in.Address.Offset = int32(w.signed(32, 32))
	}
	return known
}

func load(space Space) func(word, *Instruction) bool {
	return func(w word, in *Instruction) bool {
		if space == Global {
			in.Flags[0] = w.predicate(81)
		}
		if space == Global || space == Generic {
			in.Conditions[0] = Condition{P0 + Reg(w.bits(64, 3)^7), w.bit(67)}
			in.Modifiers = ordering(w)
		}
		detectsZero := w.sm == 75 && w.bit(87)
		return in.sized(w, true) && in.plainAddress(w, space, 32) && !detectsZero
	}
}

// ordering tells the plain and the read-only loads from all the others.
func ordering(w word) Modifiers {
	plain, readOnly := w.bits(77, 4) == 0, w.bits(77, 4) == 4
	if w.sm < 80 {
		plain, readOnly = w.bits(79, 2) == 1, w.bits(79, 2) == 0
	}
	switch {
	case plain:
		return 0
	case readOnly:
		return ReadOnly
	}
	return Volatile
}

func store(space Space) func(word, *Instruction) bool {
	return func(w word, in *Instruction) bool {
		in.Sources[0].Reg = w.reg(32)
		if space == Generic && !w.bit(91) {
			in.Sources[0].Reg = w.reg(64)
		}
		return in.sized(w, false) && in.plainAddress(w, space, 64)
	}
}

// matrixRow decodes the address of LDSM or STSM, where a lane names a row of a matrix.
func (in *Instruction) matrixRow(w word, uniformAt int) bool {
	in.Address, in.Bytes = windowAddress(w, Shared, uniformAt), 16
	in.Address.Scale = 1
	return w.bits(72, 2) < 3 && w.only(span{72, 73}, span{78, 78})
}

func loadMatrix(w word, in *Instruction) bool {
	in.setResults(w, 1<<w.bits(72, 2))
	return in.matrixRow(w, 32)
}

func storeMatrix(w word, in *Instruction) bool { return in.matrixRow(w, 64) }

// integerBytes returns the size of an atomic operation's type, or 0. Before
// sm_90 the floating types are among these.
func integerBytes(w word) uint8 {
	if w.sm < 90 {
		return [...]uint8{4, 4, 8, 4, 4, 8, 8, 0}[w.bits(73, 3)]
	}
	return [...]uint8{4, 4, 8, 8, 16, 0, 0, 0}[w.bits(73, 3)]
}

func floatBytes(w word) uint8 {
	if w.bit(87) {
		return 0
	}
	return [16]uint8{0: 4, 3: 4, 9: 4, 15: 8}[w.bits(73, 4)]
}

func atomic(space Space, bytes func(word) uint8) func(word, *Instruction) bool {
	return func(w word, in *Instruction) bool {
		in.Bytes = bytes(w)
		in.setResults(w, in.Bytes/4, 81)
		if w.sm < 100 || !w.bit(91) {
			return in.farAddress(w, space, farBits{64, 70, 71}) && in.Bytes != 0
		}
		known := in.farAddress(w, space, farBits{64, 63, atomicDescriptor(w)})
		in.Address.Offset = int32(w.signed(40, 23))
		return known && in.Bytes != 0
	}
}

// isFloating reports whether an atomic operation has one of the opcodes that
// floating types were given from sm_90 on.
func isFloating(w word) bool {
	number := w.bits(0, 9)
	return number == 0x1a2 || number == 0x1a3 || number == 0x1a6
}

// atomicDescriptor returns the bit that marks an atomic operation's descriptor from sm_100 on.
func atomicDescriptor(w word) int {
	if isFloating(w) {
		return 90
	}
	return 76
}

func reduction(w word, in *Instruction) bool {
	in.Bytes = integerBytes(w)
	if isFloating(w) {
		in.Bytes = floatBytes(w)
	}
	space := Global
	if w.sm < 90 {
		space = Generic
	}
	at := farBits{64, 90, 71}
	if w.sm >= 100 {
		at.descriptor = 81
	}
	return in.farAddress(w, space, at) && in.Bytes != 0
}

func sharedAtomic(w word, in *Instruction) bool {
	in.Address, in.Bytes = windowAddress(w, Shared, 64), [...]uint8{4, 4, 8, 0, 16, 0, 0, 0}[w.bits(73, 3)]
	if w.form() == ri {
		in.setResults(w, 0, 81)
	} else {
		in.setResults(w, in.Bytes/4)
	}
	return in.Bytes != 0 && (w.sm >= 90 || in.Bytes < 16)
}

const mbarrierBytes = 8

func mbarrier(w word, in *Instruction) bool {
	in.Address, in.Bytes = windowAddress(w, Shared, 64), mbarrierBytes
	in.Address.Scale = 1
	if w.form() == ri {
		in.Op, in.Flags[0] = MBarrierTest, w.predicate(81)
	} else {
		in.setResults(w, 2)
	}
	return w.bit(91)
}

func mbarrierExchange(w word, in *Instruction) bool {
	in.setResults(w, 2)
	in.Bytes = mbarrierBytes
	in.Address = Address{Space: Shared, Narrow: true, Scale: 1, Base: RZ, Uniform: w.reg(24), Offset: int32(w.signed(40, 24))}
	return w.bits(72, 19) == 1
}

// asyncCopy decodes LDGSTS. Its one uniform register goes with either address.
func asyncCopy(w word, in *Instruction) bool {
	in.Conditions[0], in.Modifiers = w.condition(87), w.modifier(82, Partial)
	in.SharedAddress = Address{Space: Shared, Narrow: true, Scale: 1, Base: w.reg(16), Uniform: RZ, Offset: int32(w.signed(44, 20))}
	in.Address = Address{Space: Global, Scale: 1, Base: w.reg(24), Uniform: RZ, Offset: int32(w.signed(32, 12))}
	switch {
	case w.form() == ur:
		in.SharedAddress.Uniform = w.uniformReg(64)
	case !w.bit(76):
		in.Address.Uniform = w.uniformReg(64)
	}
	if w.sm >= 100 {
		in.Bytes = [...]uint8{4, 8, 16, 0}[w.bits(74, 2)]
		return in.Bytes != 0 && (w.bit(76) || w.bit(83))
	}
	in.Address.Narrow = !w.bit(70)
	return in.sized(w, false) && in.Bytes >= 4 && (w.bit(70) || in.Address.Uniform != RZ)
}

// bulkCopy decodes UBLKCP between global and shared memory. Its first source
// is the size, in units of 16 bytes.
func bulkCopy(w word, in *Instruction) bool {
	global, shared := w.reg(24), w.reg(32)
	if w.bit(74) {
		in.Modifiers, global, shared = Outward, shared, global
	}
	in.Address = Address{Space: Global, Scale: 1, Base: RZ, Uniform: global}
	in.SharedAddress = Address{Space: Shared, Narrow: true, Scale: 1, Base: RZ, Uniform: shared}
	in.Sources[0].Reg = w.reg(64)
	return w.bit(73) != w.bit(74) && w.only(span{73, 74}, span{76, 76}, span{81, 82})
}

func tensorCopy(direction Modifiers) func(word, *Instruction) bool {
	return func(w word, in *Instruction) bool {
		in.Modifiers, in.Address = direction, Address{Space: Generic, Scale: 1, Base: RZ, Uniform: w.reg(24)}
		return true
	}
}

// awaitCount decodes DEPBAR, which waits until a scoreboard has at most some
// signals left to come, and until a set of others have none.
func awaitCount(w word, in *Instruction) bool {
	in.Awaits |= uint8(w.bits(32, 6))
	if w.bit(47) && w.bits(38, 6) == 0 {
		in.Awaits |= 1 << w.bits(44, 3) & 0x3f
	}
	return true
}

func errorBarrier(w word, in *Instruction) bool {
	if w.form() == ri {
		in.Name = "CGAERRBAR"
	}
	return true
}
