package eval_test

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-delve/delve/pkg/dwarf/op"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/callframe"
	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/eval"
	"github.com/dwarfgen/dwarfgen/internal/expr"
	"github.com/dwarfgen/dwarfgen/target"
)

func formatOf(t target.Target) expr.Format {
	return expr.Format{Vendor: arch.Ref(t).Spec().Evaluation.Operators}
}

func unhex(t testing.TB, text string) []byte {
	t.Helper()
	code, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	require.NoError(t, err)
	return code
}

// patterned is lane 3 of a machine whose every byte tells where it is. Byte i
// of a register is its number plus i; a byte of memory is its address plus 16
// times its space. Registers below 128 have four bytes.
type patterned struct{}

func (patterned) Lane() uint64 { return 3 }

func (patterned) Register(number, offset uint64, into []byte) error {
	if number == 31 {
		return errors.New("no register 31")
	}
	for i := range into {
		into[i] = byte(number+offset) + byte(i)
	}
	return nil
}

func (patterned) RegisterBytes(number uint64) (int, error) {
	if number < 128 {
		return 4, nil
	}
	return 256, nil
}

func (patterned) Memory(space, address uint64, into []byte) error {
	if address < 0x1000 && address+uint64(len(into)) > 0x1000 {
		return errors.New("a hole at 0x1000")
	}
	for i := range into {
		into[i] = byte(16*space+address) + byte(i)
	}
	return nil
}

func (patterned) Relocate(address uint64) uint64       { return address + 0x20 }
func (patterned) Indexed(index uint64) (uint64, error) { return 4 * index, nil }

// BaseType takes the encoding from the offset's high nibble and the size from its low one.
func (patterned) BaseType(offset uint64) (eval.Type, error) {
	return eval.Type{Bytes: int(offset & 15), Encoding: eval.Encoding(offset >> 4 & 3)}, nil
}

func (p patterned) FrameBase() (eval.Location, error) {
	return (&eval.Machine{Host: p}).Base(eval.InRegister(6))
}
func (patterned) CFA() (eval.Location, error)           { return eval.Location{}, errors.New("no CFA") }
func (patterned) AtEntry(uint64) (eval.Location, error) { return eval.InRegister(9), nil }

func evaluate(vendor target.Target, code []byte, bytes int) ([]byte, error) {
	e, err := expr.Decode(code, formatOf(vendor))
	if err != nil {
		return nil, err
	}
	m := eval.Machine{Host: patterned{}, Budget: eval.NewBudget(1 << 20)}
	l, err := m.Evaluate(e)
	if err != nil {
		return nil, err
	}
	return m.Read(l, 8*bytes)
}

var evaluations = []struct {
	name       string
	vendor     target.Target
	code, want string
}{
	{"register", target.X86_64, "55", "05060708"},
	{"base register", target.X86_64, "72 7f", "01020304"},
	{"frame base", target.X86_64, "91 02", "08090a0b"},
	{"relocated address", target.X86_64, "03 01 00 00 00 00 00 00 00", "2122"},
	{"indexed address", target.X86_64, "a1 02", "2829"},
	{"indexed constant", target.X86_64, "a2 02 9f", "0800"},
	{"pointer", target.X86_64, "08 40 06", "40414243"},
	{"short dereference", target.X86_64, "08 40 94 02 9f", "4041000000000000"},
	{"other space", target.X86_64, "32 31 95 01 9f", "2100"},
	{"pieces", target.X86_64, "51 93 02 37 9f 93 01 9e 01 aa 93 01", "010207aa"},
	{"bit pieces", target.X86_64, "9e 01 ab 9d 04 04 9e 02 cd ef 9d 0c 04", "caef"},
	{"rot", target.X86_64, "31 32 33 17 34 24 22 34 24 22 9f", "1302"},
	{"over and pick", target.X86_64, "35 32 14 1e 15 01 22 9f", "0f"},
	{"loop", target.X86_64, "30 34 16 23 03 16 31 1c 12 28 f6 ff 13 9f", "0c"},
	{"sign extension", target.X86_64, "08 fe a8 11 a8 14 9f", "feffffff"},
	{"unsigned comparison", target.X86_64, "a4 21 01 ff a4 21 01 01 2b 9f", "01"},
	{"float arithmetic", target.X86_64, "33 a8 34 a4 34 04 00 00 00 3f 1e 1f 9f", "0000c0bf"},
	{"float to integer", target.X86_64, "a4 34 04 00 00 60 c0 a8 38 a8 12 9f", "fdff"},
	{"reinterpret", target.X86_64, "a5 04 34 a9 24 9f", "04050607"},
	{"a register's address in arithmetic", target.X86_64, "72 00 31 22 9f", "0303"},
	{"shifts by a generic amount", target.X86_64, "a4 11 01 f0 31 24 31 26 31 25 9f", "78"},
	{"signed remainder", target.X86_64, "a4 11 01 f9 a4 11 01 03 1d 9f", "ff"},
	{"generic remainder", target.X86_64, "09 f9 33 1d 9f", "00"},
	{"unsigned quotient", target.X86_64, "a4 21 01 fe a4 21 01 02 1b 9f", "7f"},
	{"unsigned magnitude", target.X86_64, "a4 21 01 fe 19 9f", "fe"},
	{"float magnitude", target.X86_64, "a4 34 04 00 00 c0 bf 19 9f", "0000c03f"},
	{"float difference and quotient", target.X86_64, "37 a8 34 31 a8 34 1c 34 a8 34 1b 9f", "0000c03f"},
	{"float sum and comparison", target.X86_64, "31 a8 38 32 a8 38 22 33 a8 38 29 9f", "01"},
	{"signed to float", target.X86_64, "a4 11 01 fe a8 34 9f", "000000c0"},
	{"zero to integer", target.X86_64, "30 a8 34 a8 24 9f", "00000000"},
	{"a large float to integer", target.X86_64, "a4 34 04 00 00 40 5f a8 28 9f", "00000000000000c0"},
	{"the lowest float to integer", target.X86_64, "a4 34 04 00 00 00 df a8 18 9f", "0000000000000080"},
	{"an unsigned offset", target.AMDGPU, "90 80 14 a4 21 01 80 e3", "8081"},
	{"a signed offset", target.AMDGPU, "08 40 a4 11 01 ff e3", "3f40"},
	{"a signed offset in bits", target.AMDGPU, "08 40 09 f4 e5", "f303"},
	{"a mask as wide as its type", target.AMDGPU, "90 80 14 90 a0 14 a4 21 01 80 ec 08 08", "0001020304050627"},

	{"lane of a VGPR", target.AMDGPU, "90 85 14 e9 03 34 1e e9 04", "11121314"},
	{"the same, in single bytes", target.AMDGPU, "90 85 14 e2 34 1e e3", "11121314"},
	{"lane of a pair", target.AMDGPU, "90 80 14 e9 03 34 1e e9 04 93 04 90 90 14 e9 03 34 1e e9 04 93 04", "0c0d0e0f1c1d1e1f"},
	{"LDS", target.AMDGPU, "10 82 02 33 e9 02", "3233"},
	{"scratch from s33", target.AMDGPU, "35 e9 09 41 10", "a1a2"},
	{"scratch from a scaled s33", target.AMDGPU, "90 41 94 04 36 25 23 10 35 e9 02", "696a"},
	{"constant and bit offsets", target.AMDGPU, "90 90 14 e4 02 3c e5 09 fc e5", "1314"},
	{"extend", target.AMDGPU, "60 e9 0b 10 03", "101110111011"},
	{"select", target.AMDGPU, "90 80 14 90 a0 14 36 e9 0c 08 04", "00212203"},
	{"closed composite", target.AMDGPU, "51 93 02 58 93 02 e9 0a e9 05 01", "020809"},
	{"register at entry", target.AMDGPU, "e9 01 e9 07 04", "090a"},

	{"lane of a GRF", target.Intel, "ed 33 25 23 17 ed 37 1a 08 20 1e fe 20 9f", "23242526"},
	{"the same, in 2022", target.Intel, "ed 33 25 23 17 eb ed 37 1a 08 20 1e 08 20 ec 9f", "23242526"},
	{"arithmetic after stack_value", target.Intel, "40 30 fe 08 9f 31 24 9f", "2000"},
	{"wider than the stack", target.Intel, "40 38 fe 50 9f", "1112131415161718191a"},
	{"only the bytes shown are read", target.Intel, "0a fc 0f 06 9f", "fcfdfeff"},
	{"pieces sized on the stack", target.Intel, "60 31 ee 61 38 38 ef", "1012"},
}

func TestEvaluate(t *testing.T) {
	for _, c := range evaluations {
		got, err := evaluate(c.vendor, unhex(t, c.code), len(c.want)/2)
		require.NoError(t, err, c.name)
		assert.Equal(t, c.want, hex.EncodeToString(got), c.name)
	}
}

var refusals = map[string]string{
	"":                              "optimised out",
	"e7":                            "optimised out",
	"93 02 51 93 02":                "optimised out",
	"51 93 02":                      "optimised out",
	"6f":                            "no register 31",
	"22":                            "takes more from its stack",
	"31 30 1b":                      "divides by zero",
	"51 31 22":                      "no plain address",
	"31 9f 32 9f":                   "several results",
	"51 93 04 52":                   "several results",
	"9e 02 01 02":                   "only 2 bytes",
	"a5 01 22 9f":                   "only 2 bytes",
	"a3 01 55 9f":                   "DW_OP_entry_value cannot be evaluated",
	"55 f0":                         "not initialised",
	"31 a8 14 31 22":                "different types",
	"31 33 e1 31 22":                "no plain address",
	"31 31 e5 31 22":                "no plain address",
	"a4 34 04 00 00 80 5f a8 28":    "to a whole number",
	"a4 34 04 00 00 80 df a8 18":    "to a whole number",
	"31 a8 34 31 a8 34 1a":          "of floating-point values",
	"31 31 a8 34 24":                "different types",
	"31 a8 34 20":                   "of a floating-point value",
	"31 a8 32":                      "floating-point type of 2 bytes",
	"31 a9 34":                      "reinterprets 8 bytes as 4",
	"31 94 09 31 22":                "wider than 64 bits",
	"31 94 00":                      "a value of 0 bits",
	"31 a8 20":                      "a type of 0 bytes",
	"31 30 1d":                      "divides by zero",
	"51 ea":                         "follows no piece",
	"97":                            "has no object",
	"2f fd ff":                      "more than 100000 operators",
	"30 2f fc ff":                   "stack grows past 1024",
	"60 eb 01 ff ff ff ff 0f":       "more than 100000 pieces",
	"60 93 04 ea 2f fa ff":          "nest more than 16",
	"93 ffffffffffffffffff01":       "impossible size",
	"90 80 14 90 80 14 30 ec 01 41": "mask of fewer than 65 bits",
}

func TestEvaluateRefuses(t *testing.T) {
	for code, want := range refusals {
		_, err := evaluate(target.AMDGPU, unhex(t, code), 4)
		assert.ErrorContains(t, err, want, code)
	}
}

func TestWithinPlacesOnlyMemoryThatNamesNoSpace(t *testing.T) {
	m := eval.Machine{Host: patterned{}}
	for code, want := range map[string]string{"31": "3132", "31 32 e1": "2122", "51": "0102", "31 93 01 31 32 e1 93 01": "3121", "52 93 01 34 93 01": "0234"} {
		e, err := expr.Decode(unhex(t, code), formatOf(target.AMDGPU))
		require.NoError(t, err)
		l, err := m.Evaluate(e)
		require.NoError(t, err)
		got, err := m.Read(l.Within(3), 16)
		require.NoError(t, err)
		assert.Equal(t, want, hex.EncodeToString(got), code)
	}
}

func TestIntegersAndObjects(t *testing.T) {
	object := eval.InSpace(2, 8)
	m := eval.Machine{Host: patterned{}, AddressSize: 4, Object: &object}
	for code, want := range map[string]int64{"35": 5, "30 31 1c": -1, "09 fe 9f": -2, "51": 0x04030201, "97 23 04 94 01": 0x2c} {
		e, err := expr.Decode(unhex(t, code), expr.Format{})
		require.NoError(t, err)
		got, err := m.Integer(e)
		require.NoError(t, err, code)
		assert.Equal(t, want, got, code)
	}
}

func TestARuleMayGiveAValueInPlaceOfAnAddress(t *testing.T) {
	// The CFA is r7 + 8. r1 is saved 4 bytes below it, r2 and r3 are that address, and r4 is lost.
	f, err := eval.FindFrame(callframe.Read(frameSection(t, "0c 07 08", "81 01 14 02 01 16 03 02 34 1c 07 04"), 8), 0x100, expr.Format{})
	require.NoError(t, err)
	m := new(eval.Machine)
	m.Host = framed{frame: f, machine: m}
	for register, want := range map[uint64]string{1: "0b0c", 2: "0b08", 3: "0b08", 4: "0000"} {
		l, err := f.AtEntry(m, register)
		require.NoError(t, err)
		got, err := m.Read(l, 16)
		assert.Equal(t, register == 4, errors.Is(err, eval.ErrOptimisedOut))
		assert.Equal(t, want, hex.EncodeToString(got), "r%d", register)
	}
}

// Delve has only signed arithmetic, so mod and shr are left out, and it shifts
// by amounts that fit.
func TestArithmeticAgreesWithDelve(t *testing.T) {
	binaries := []op.Opcode{
		op.DW_OP_and, op.DW_OP_or, op.DW_OP_xor, op.DW_OP_plus, op.DW_OP_minus, op.DW_OP_mul,
		op.DW_OP_eq, op.DW_OP_ne, op.DW_OP_lt, op.DW_OP_le, op.DW_OP_gt, op.DW_OP_ge,
	}
	unaries := []op.Opcode{op.DW_OP_neg, op.DW_OP_not, op.DW_OP_abs}
	random := rand.New(rand.NewPCG(1, 2))
	var tree func(code []byte, depth int) []byte
	tree = func(code []byte, depth int) []byte {
		switch choice := random.IntN(6); {
		case depth == 0:
			return binary.LittleEndian.AppendUint64(append(code, byte(op.DW_OP_const8s)), uint64(int64(random.Uint64())>>random.IntN(64)))
		case choice == 0:
			return append(tree(code, depth-1), byte(unaries[random.IntN(len(unaries))]))
		case choice == 1:
			by := []op.Opcode{op.DW_OP_shl, op.DW_OP_div}[random.IntN(2)]
			return append(tree(code, depth-1), byte(op.DW_OP_lit1)+byte(random.IntN(31)), byte(by))
		}
		return append(tree(tree(code, depth-1), depth-1), byte(binaries[random.IntN(len(binaries))]))
	}
	for range 3000 {
		code := tree(nil, 1+random.IntN(3))
		want, _, err := op.ExecuteStackProgram(op.DwarfRegisters{}, code, 8, nil)
		require.NoError(t, err)
		got, err := evaluate(target.X86_64, append(code, byte(op.DW_OP_stack_value)), 8)
		require.NoError(t, err)
		require.Equal(t, uint64(want), cursor.Uint(got), "% x", code)
	}
}

// frameSection holds a CIE with code factor 4 and data factor -4, and an FDE for [0x100, 0x200).
func frameSection(t testing.TB, common, own string) []byte {
	entry := func(b []byte, body string) []byte {
		return append(binary.LittleEndian.AppendUint32(b, uint32(len(unhex(t, body)))), unhex(t, body)...)
	}
	return entry(entry(nil, "ffffffff 04 00 08 00 04 7c 10"+common), "00000000 0001000000000000 0001000000000000"+own)
}

const frameRules = "41 0e 10 83 02 0a 41 30 40 00 06 09 03 08 41 0b 41 c3 0f 04 32 35 e9 02 10 04 02 e4 01"

// framed is a host that is in a frame.
type framed struct {
	patterned
	frame   *eval.Frame
	machine *eval.Machine
}

func (h framed) CFA() (eval.Location, error) { return h.frame.CFA(h.machine) }

func TestFrames(t *testing.T) {
	section := frameSection(t, "0c 07 08 08 03", frameRules)
	m := new(eval.Machine)
	firstByte := func(l eval.Location, err error) string {
		data, readErr := m.Read(l, 8)
		if errors.Join(err, readErr) != nil {
			return "none"
		}
		return hex.EncodeToString(data)
	}
	for pc, want := range map[uint64]string{ // the CFA, then registers 3 and 4
		0x103: "0f 03 none", 0x104: "17 0f none", 0x108: "a0 08 none", 0x10c: "17 0f none", 0x1ff: "52 03 53",
	} {
		f, err := eval.FindFrame(callframe.Read(section, 8), pc, formatOf(target.AMDGPU))
		require.NoError(t, err)
		m.Host = framed{frame: f, machine: m}
		assert.Equal(t, want, fmt.Sprint(firstByte(f.CFA(m)), " ", firstByte(f.AtEntry(m, 3)), " ", firstByte(f.AtEntry(m, 4))), "at %#x", pc)
	}
	_, err := eval.FindFrame(callframe.Read(section, 8), 0x200, expr.Format{})
	assert.ErrorContains(t, err, "no call frame rules cover")
	_, err = eval.FindFrame(callframe.Read(frameSection(t, "", "3f"), 8), 0x100, expr.Format{})
	assert.ErrorContains(t, err, "opcode 0x3f is unknown")
}

func FuzzExpression(f *testing.F) {
	for _, c := range evaluations {
		f.Add(unhex(f, c.code))
	}
	for code := range refusals {
		f.Add(unhex(f, code))
	}
	f.Fuzz(func(t *testing.T, code []byte) {
		for _, vendor := range []target.Target{target.Intel, target.AMDGPU} {
			e, _ := expr.Decode(code, formatOf(vendor))
			require.Equal(t, len(e) == 0, e.String() == "")
			if data, err := evaluate(vendor, code, 12); err == nil {
				require.Len(t, data, 12)
			}
		}
	})
}

func FuzzFrame(f *testing.F) {
	f.Add(frameSection(f, "0c 07 08 08 03", frameRules), uint64(0x1ff))
	f.Fuzz(func(_ *testing.T, section []byte, pc uint64) {
		if frame, err := eval.FindFrame(callframe.Read(section, 8), pc, formatOf(target.AMDGPU)); err == nil {
			m := &eval.Machine{Host: patterned{}}
			_, _ = frame.CFA(m)
			_, _ = frame.AtEntry(m, 4)
		}
	})
}
