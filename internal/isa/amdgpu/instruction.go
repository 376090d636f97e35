package amdgpu

import (
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/expr"
)

// Kind is what an instruction does, as far as a wait needs to know.
type Kind uint8

// The kinds of instruction.
const (
	Unknown    Kind = iota
	Idle            // waits, sleeps or invalidates a cache
	Barrier         // waits for the rest of the workgroup
	Jump            // to Target
	Branch          // to Target, or on
	Arithmetic      // writes registers from registers
	Compare         // sets a condition from registers
	Load            // reads memory, perhaps by swapping or comparing atomically
)

// Instruction is a decoded instruction. Registers are numbered as sources are: SGPRs from 0 and VGPRs from 256.
type Instruction struct {
	Kind  Kind
	Bytes int // 0 if that is not known either
	// Unit is how its mnemonic starts: "s_", "v_", "ds_", "global_" or "flat_". It is "" for any other.
	Unit    string
	Target  int      // the distance in bytes from this instruction
	Sources []uint32 // the first register of each
	Writes  []uint32 // every register that it may write, but for a carry
	Access  Access   // of a Load
}

// Access is the place that a Load reads: Offset, plus a VGPR, plus any pair of SGPRs.
type Access struct {
	Space  arch.Space
	Size   int
	VGPR   int
	IsPair bool // the VGPR and the next hold 64 bits
	SGPR   int  // -1 for none
	Offset int64
}

// encoding has what differs between generations in the instructions of a waiting loop.
type encoding struct {
	major           int
	jump, barrier   uint32   // opcodes of SOPP
	firstBranch     uint32   // of the six conditional ones
	idle            []uint32 // of SOPP
	withLiteral     []uint32 // of VOP2, which always have one
	wide            []uint32 // of VOP2, which write a pair
	setWithLiteral  uint32   // of SOPK
	vop3, noSGPR    uint32
	loads           map[uint32]int // the size that each opcode of FLAT reads
	invalidateCache []uint32       // of MUBUF, and on gfx12 of VGLOBAL
}

var (
	gfx9Encoding = &encoding{
		major: 9, jump: 2, barrier: 10, firstBranch: 4, idle: []uint32{0, 12, 14, 15},
		withLiteral: []uint32{0x17, 0x18, 0x24, 0x25}, wide: []uint32{4}, setWithLiteral: 0x14, vop3: 0x34, noSGPR: 0x7f,
		loads:           map[uint32]int{16: 1, 17: 1, 18: 2, 19: 2, 20: 4, 21: 8, 64: 4, 65: 4, 96: 8, 97: 8},
		invalidateCache: []uint32{40, 41, 62, 63},
	}
	gfx10Encoding = &encoding{
		major: 10, jump: 2, barrier: 10, firstBranch: 4, idle: []uint32{0, 12, 14, 15, 32, 33, 35},
		withLiteral: []uint32{0x20, 0x21, 0x2c, 0x2d, 0x37, 0x38}, setWithLiteral: 0x15, vop3: 0x35, noSGPR: 0x7d,
		loads:           map[uint32]int{8: 1, 9: 1, 10: 2, 11: 2, 12: 4, 13: 8, 48: 4, 49: 4, 80: 8, 81: 8},
		invalidateCache: []uint32{113, 114},
	}
	gfx11Loads    = map[uint32]int{16: 1, 17: 1, 18: 2, 19: 2, 20: 4, 21: 8, 51: 4, 52: 4, 65: 8, 66: 8}
	gfx11Encoding = &encoding{
		major: 11, jump: 32, barrier: 61, firstBranch: 33, idle: []uint32{0, 3, 4, 5, 7, 8, 9, 53},
		withLiteral: []uint32{0x2c, 0x2d, 0x37, 0x38}, setWithLiteral: 0x13, vop3: 0x35, noSGPR: 0x7c,
		loads: gfx11Loads, invalidateCache: []uint32{43, 44},
	}
	gfx12Encoding = &encoding{
		major: 12, jump: 32, barrier: 20, firstBranch: 33, idle: []uint32{0, 3, 5, 7, 8, 9, 53, 64, 65, 66, 67, 68, 70, 71, 72, 73},
		withLiteral: []uint32{0x2c, 0x2d, 0x37, 0x38}, wide: []uint32{2, 6, 13, 14, 31}, setWithLiteral: 0x13, vop3: 0x35, noSGPR: 0x7c,
		loads: gfx11Loads, invalidateCache: []uint32{43, 44},
	}

	// gfx1250 is left out: it has longer literals, and banks of VGPRs.
	encodings = map[arch.Generation]*encoding{
		arch.GFX9: gfx9Encoding, arch.GFX908: gfx9Encoding, arch.GFX90A: gfx9Encoding, arch.GFX942: gfx9Encoding, arch.GFX950: gfx9Encoding,
		arch.GFX101: gfx10Encoding, arch.GFX103: gfx10Encoding, arch.GFX11: gfx11Encoding, arch.GFX12: gfx12Encoding,
	}

	// sharedLoads is the size that each opcode of DS reads, which is the same in all generations.
	sharedLoads = map[uint32]int{45: 4, 48: 4, 54: 4, 57: 1, 58: 1, 59: 2, 60: 2, 118: 8}
)

const literal = 255 // as a source

func bits(word uint32, high, low uint) uint32 { return word >> low & (1<<(high-low+1) - 1) }

func registers(first uint32, count int) (list []uint32) {
	for i := range uint32(count) {
		list = append(list, first+i)
	}
	return list
}

// scalarResult returns the SGPRs that a result may take. A pair starts at an even one.
func scalarResult(to uint32) []uint32 { return registers(to, int(2-to%2)) }

// Decode decodes the instruction at the start of code, if it is one that a loop which polls memory may have.
func Decode(p *arch.Processor, code []byte) Instruction {
	e := encodings[p.Generation]
	if e == nil {
		return Instruction{}
	}
	c := cursor.New(code)
	words := [3]uint32{c.U32(), c.U32(), c.U32()}
	var in Instruction
	switch top := words[0] >> 26; {
	case top < 0x20:
		in = e.vector(words[0])
	case top < 0x30:
		in = e.scalar(words[0])
	case top == e.vop3:
		in = e.longVector(words)
	case top == 0x36:
		in = e.shared(words)
	case top == 0x37 && e.major < 12, top == 0x3b && e.major == 12:
		in = e.flat(words)
	case top == 0x38 && e.major < 12 && slices.Contains(e.invalidateCache, bits(words[0], 24, 18)):
		in = Instruction{Kind: Idle, Bytes: 8}
	}
	if in.Bytes > len(code) {
		return Instruction{}
	}
	return in
}

// scalar decodes SOPP, SOPC, SOP1, SOPK and SOP2.
func (e *encoding) scalar(word uint32) Instruction {
	const sopp, sopc, sop1, sopk = 0x17f, 0x17e, 0x17d, 0xb
	first, second, to := bits(word, 7, 0), bits(word, 15, 8), bits(word, 22, 16)
	in := Instruction{Kind: Arithmetic, Bytes: wordBytes, Unit: "s_", Sources: []uint32{first, second}, Writes: scalarResult(to)}
	hasLiteral := first == literal || second == literal
	switch format := word >> 23; {
	case format == sopp:
		return e.control(word)
	case format == sopc:
		in.Kind, in.Writes = Compare, nil
	case format == sop1:
		in.Sources, hasLiteral = in.Sources[:1], first == literal
		if e.leavesLoop(second) {
			in.Kind = Unknown
		}
	case word>>28 == sopk:
		in.Sources, hasLiteral = []uint32{to}, bits(word, 27, 23) == e.setWithLiteral
		in.Kind = e.kindOfSOPK(bits(word, 27, 23))
		if in.Kind != Arithmetic {
			in.Writes = nil
		}
	case e.major == 12 && (bits(word, 29, 23) == 0x45 || bits(word, 29, 23) == 0x46): // s_fmaak_f32 and s_fmamk_f32
		hasLiteral = true
	}
	if hasLiteral {
		in.Bytes += wordBytes
	}
	return in
}

// leavesLoop reports whether an opcode of SOP1 is s_setpc_b64, s_swappc_b64, s_rfe_b64 or, on gfx12, one of the later ones.
func (e *encoding) leavesLoop(opcode uint32) bool {
	switch e.major {
	case 9:
		return 29 <= opcode && opcode <= 31
	case 10:
		return 32 <= opcode && opcode <= 34
	}
	return opcode >= 72
}

func (e *encoding) kindOfSOPK(opcode uint32) Kind {
	firstCompare, firstWait := uint32(3), uint32(23)
	switch e.major {
	case 9:
		firstCompare = 2
	case 11:
		firstWait = 24
	}
	switch {
	case opcode == 0: // s_movk_i32
		return Arithmetic
	case e.major < 12 && opcode-firstCompare < 12:
		return Compare
	case (e.major == 10 || e.major == 11) && opcode-firstWait < 4:
		return Idle
	}
	return Unknown
}

func (e *encoding) control(word uint32) Instruction {
	const branches = 6
	in := Instruction{Bytes: wordBytes, Unit: "s_"}
	switch opcode := bits(word, 22, 16); {
	case opcode == e.barrier:
		in.Kind = Barrier
	case slices.Contains(e.idle, opcode):
		in.Kind = Idle
	case opcode == e.jump:
		in.Kind, in.Target = Jump, wordBytes+wordBytes*int(int16(word))
	case opcode-e.firstBranch < branches:
		in.Kind, in.Target = Branch, wordBytes+wordBytes*int(int16(word))
	}
	return in
}

// vector decodes VOPC, VOP1 and VOP2.
func (e *encoding) vector(word uint32) Instruction {
	const vopc, vop1, move, readFirstLane = 0x3e, 0x3f, 1, 2
	const sdwa, dpp, dpp8, dpp8Inactive = 249, 250, 233, 234 // as a source, each of which has a second word
	first, to, opcode := bits(word, 8, 0), bits(word, 24, 17), bits(word, 30, 25)
	in := Instruction{Kind: Arithmetic, Bytes: wordBytes, Unit: "v_", Sources: []uint32{first, firstVGPR + bits(word, 16, 9)}}
	switch {
	case opcode == vopc:
		in.Kind = Compare
	case opcode == vop1 && bits(word, 16, 9) == readFirstLane:
		in.Sources, in.Writes = in.Sources[:1], registers(to, 1)
	case opcode == vop1 && bits(word, 16, 9) == move:
		in.Sources, in.Writes = in.Sources[:1], registers(firstVGPR+to, 1)
	case opcode == vop1:
		in.Sources, in.Writes = in.Sources[:1], registers(firstVGPR+to, 2)
	case slices.Contains(e.wide, opcode):
		in.Writes = registers(firstVGPR+to, 2)
	default:
		in.Writes = registers(firstVGPR+to, 1)
	}
	if first == sdwa || first == dpp || e.major > 9 && (first == dpp8 || first == dpp8Inactive) {
		return Instruction{Bytes: 2 * wordBytes, Unit: in.Unit}
	}
	if first == literal || slices.Contains(e.withLiteral, opcode) {
		in.Bytes += wordBytes
	}
	return in
}

// longVector decodes VOP3. Its first opcodes are the compares, and then come those of VOP2.
func (e *encoding) longVector(words [3]uint32) Instruction {
	const compares, promoted, packed = 256, 320, 896
	const dpp, dpp8, dpp8Inactive = 250, 233, 234
	opcode, to := bits(words[0], 25, 16), bits(words[0], 7, 0)
	in := Instruction{
		Kind: Arithmetic, Bytes: 2 * wordBytes, Unit: "v_", Writes: registers(firstVGPR+to, 2),
		Sources: []uint32{bits(words[1], 8, 0), bits(words[1], 17, 9), bits(words[1], 26, 18)},
	}
	switch {
	case e.major == 9 && opcode >= packed: // matrix instructions write many registers, and some are longer
		return Instruction{Unit: in.Unit}
	case e.major > 10 && slices.Contains([]uint32{dpp, dpp8, dpp8Inactive}, in.Sources[0]):
		return Instruction{Bytes: 3 * wordBytes, Unit: in.Unit}
	case opcode < compares:
		in.Kind, in.Writes = Compare, scalarResult(to)
	case opcode < promoted && !slices.Contains(e.wide, opcode-compares):
		in.Writes = in.Writes[:1]
	}
	if e.major > 9 && slices.Contains(in.Sources, literal) {
		in.Bytes += wordBytes
	}
	return in
}

func (e *encoding) shared(words [3]uint32) Instruction {
	opcode := bits(words[0], 25, 18)
	if e.major == 9 {
		opcode = bits(words[0], 24, 17)
	}
	in := Instruction{Bytes: 2 * wordBytes, Unit: "ds_"}
	access := Access{Space: arch.SpaceShared, Size: sharedLoads[opcode], VGPR: int(bits(words[1], 7, 0)), SGPR: -1, Offset: int64(bits(words[0], 15, 0))}
	return in.loading(access, bits(words[1], 31, 24))
}

// flat decodes the flat and the global instructions.
func (e *encoding) flat(words [3]uint32) Instruction {
	const flat, global = 0, 2
	in := Instruction{Bytes: 2 * wordBytes}
	opcode, segment, offsetBits := bits(words[0], 24, 18), bits(words[0], 15, 14), 13
	vgpr, sgpr, to, offset := bits(words[1], 7, 0), bits(words[1], 22, 16), bits(words[1], 31, 24), words[0]
	switch e.major {
	case 10:
		offsetBits = 12
	case 11:
		segment = bits(words[0], 17, 16)
	case 12:
		in.Bytes, opcode, segment, offsetBits = 3*wordBytes, bits(words[0], 21, 14), bits(words[0], 25, 24), 24
		vgpr, sgpr, to, offset = bits(words[2], 7, 0), bits(words[0], 6, 0), bits(words[1], 7, 0), words[2]>>8
	}
	access := Access{
		Size: e.loads[opcode], VGPR: int(vgpr), IsPair: true, SGPR: -1,
		Offset: int64(expr.SignExtend(uint64(offset)&(1<<offsetBits-1), offsetBits)),
	}
	switch {
	case segment == flat:
		in.Unit, access.Space = "flat_", arch.SpaceGeneric
	case segment != global:
		return in
	case e.major == 12 && slices.Contains(e.invalidateCache, opcode):
		return Instruction{Kind: Idle, Bytes: in.Bytes, Unit: "global_"}
	default:
		in.Unit, access.Space = "global_", arch.SpaceGlobal
		if sgpr != e.noSGPR {
			access.SGPR, access.IsPair = int(sgpr), false
		}
	}
	return in.loading(access, to)
}

// loading makes the instruction a Load into a VGPR, if the access has a size.
func (in Instruction) loading(access Access, to uint32) Instruction {
	if access.Size > 0 {
		in.Kind, in.Access, in.Writes = Load, access, registers(firstVGPR+to, (access.Size+wordBytes-1)/wordBytes)
	}
	return in
}
