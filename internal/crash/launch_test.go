package crash

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dwarfgen/dwarfgen/inspect"
)

func noCode(uint64) (*inspect.File, uint64, error) { return nil, 0, errors.New("no code") }

func texts(kernel, data string, sizes ...int) (list []string) {
	slots, offset := []Slot{}, 0
	for _, size := range sizes {
		slots, offset = append(slots, Slot{Offset: offset, Size: size}), offset+size
	}
	l := Launch{Kernel: kernel}
	l.SetArguments([]byte(data), slots, noCode, 0)
	for _, a := range l.Arguments {
		list = append(list, a.Text)
	}
	return list
}

func TestArgumentsAreTypedByTheMangledName(t *testing.T) {
	const ones = "\xff\xff\xff\xff\xff\xff\xff\xff"
	// template <typename T> void k(T, unsigned, bool, __half, __nv_bfloat16, Pair<int, float*>, int (*)(int, int), double), for short
	assert.Equal(t, []string{"-1", "4294967295", "true", "1.5", "-2.25", "{7, 0xffffffffffffffff}", "0x10", "0.5"},
		texts("_Z1kIsEvT_jb6__half13__nv_bfloat164PairIiPfEPFiiiEd", ones[:6]+"\x01\x00\x3e\x10\xc0"+"\x07\x00\x00\x00\x00\x00\x00\x00"+ones+
			"\x10\x00\x00\x00\x00\x00\x00\x00"+"\x00\x00\x00\x00\x00\x00\xe0\x3f", 2, 4, 1, 2, 2, 16, 8, 8))
	assert.Equal(t, []string{"0x3f000000", "250"}, texts("triton_kernel", "\x00\x00\x00\x3f\xfa\x00\x00\x00", 4, 4))
	assert.Equal(t, []string{"0xffffffff", "0xffffffff"}, texts("_Z1ki", ones, 4, 4), "the name has another number of parameters")
	assert.Equal(t, []string{"0xffffffffffffffff"}, texts("_Z1kii", ones, 4, 8), "the layout is longer than the bytes")
}

func TestPointersWithinAStruct(t *testing.T) {
	a := Argument{Offset: 4, Bytes: []byte("\x01\x00\x00\x00" + "\x00\x10\x00\x00\x12\x7f\x00\x00" + "\x40\x00\x00\x00\x00\x00\x00\x00")}
	assert.Equal(t, map[int]uint64{8: 0x7f12_0000_1000}, a.Pointers(-1))
	assert.Equal(t, map[int]uint64{8: 0x7f12_0000_1000, 16: 0x40}, a.Pointers(16))
	assert.Empty(t, Argument{Type: "long", Bytes: a.Bytes[4:12]}.Pointers(-1))
}

func TestParametersOfANameLieAtMultiplesOfTheirSize(t *testing.T) {
	for kernel, want := range map[string][][2]int{ // offsets and sizes
		"_Z1kci":     {{0, 1}, {4, 4}},                   // char, int
		"_Z1kbPfsd":  {{0, 1}, {8, 8}, {16, 2}, {24, 8}}, // bool, float*, short, double
		"_Z1khsbl":   {{0, 1}, {2, 2}, {4, 1}, {8, 8}},   // unsigned char, short, bool, long
		"_Z1kPKifc":  {{0, 8}, {8, 4}, {12, 1}},          // const int*, float, char
		"_Z1ki4Pair": nil,                                // int, Pair
		"_Z1kM1Si":   nil,                                // int S::*
		"_Z1kv":      nil,
		"k":          nil,
	} {
		var got [][2]int
		for _, s := range NaturalSlots(kernel) {
			got = append(got, [2]int{s.Offset, s.Size})
		}
		assert.Equal(t, want, got, kernel)
	}
}
