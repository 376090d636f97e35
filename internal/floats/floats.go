// Package floats spells the binary floating-point formats that GPUs use.
package floats

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/dw"
)

// Format is a binary floating-point format with a sign bit.
type Format struct {
	exponentBits, fractionBits int
	specials                   specials
}

// specials says which bit patterns are not numbers.
type specials uint8

const (
	ieeeSpecials specials = iota // the highest exponent holds infinity and NaN
	onesAreNaN                   // no infinity: OCP's E4M3
	minusZeroNaN                 // no infinity, and a bias greater by one: AMD's FNUZ
)

// Of goes by the name where formats share a size, since DWARF does
// not tell them apart. It returns false rather than guess.
func Of(name string, bits uint64) (Format, bool) {
	name = strings.ToLower(name)
	has := func(word string) bool { return strings.Contains(name, word) }
	switch {
	case bits == 64:
		return Format{11, 52, ieeeSpecials}, true
	case bits == 32:
		return Format{8, 23, ieeeSpecials}, true
	case bits == 16 && dw.NamesBFloat16(name):
		return Format{8, 7, ieeeSpecials}, true
	case bits == 16:
		return Format{5, 10, ieeeSpecials}, true
	case bits != 8 || has("e4m3b") || has("e5m2b"): // those have another bias
	case has("e4m3") && has("fnuz"):
		return Format{4, 3, minusZeroNaN}, true
	case has("e4m3"):
		return Format{4, 3, onesAreNaN}, true
	case has("e5m2") && has("fnuz"):
		return Format{5, 2, minusZeroNaN}, true
	case has("e5m2"):
		return Format{5, 2, ieeeSpecials}, true
	}
	return Format{}, false
}

func (f Format) decode(raw uint64) float64 {
	width := f.exponentBits + f.fractionBits
	sign := 1 - 2*float64(raw>>width&1)
	magnitude := raw & (1<<width - 1)
	exponent, fraction := int(magnitude>>f.fractionBits), magnitude&(1<<f.fractionBits-1)
	highest, bias := 1<<f.exponentBits-1, 1<<(f.exponentBits-1)-1
	switch {
	case f.specials == ieeeSpecials && exponent == highest && fraction == 0:
		return math.Inf(int(sign))
	case f.specials == ieeeSpecials && exponent == highest,
		f.specials == onesAreNaN && magnitude == 1<<width-1,
		f.specials == minusZeroNaN && magnitude == 0 && sign < 0:
		return math.NaN()
	case f.specials == minusZeroNaN:
		bias++
	}
	if exponent > 0 {
		fraction |= 1 << f.fractionBits
	}
	return sign * math.Ldexp(float64(fraction), max(exponent, 1)-bias-f.fractionBits)
}

// Spell gives the fewest digits that identify the value as a double or, for
// every narrower format, as a float.
func (f Format) Spell(raw uint64) string {
	value, precision := f.decode(raw), 32
	if f.fractionBits > 23 {
		precision = 64
	}
	style := byte('f')
	if size := math.Abs(value); size != 0 && (size < 1e-5 || size >= 1e9) {
		style = 'e'
	}
	return strconv.FormatFloat(value, style, -1, precision)
}

// IsWrapper reports whether a struct of this name only holds the bits of a float,
// as CUDA's and HIP's small floats do. The name then gives the format.
func IsWrapper(name string) bool {
	return slices.Contains([]string{
		"__half", "__nv_bfloat16", "__nv_fp8_e4m3", "__nv_fp8_e5m2", "__hip_bfloat16", "hip_bfloat16",
		"__hip_fp8_e4m3", "__hip_fp8_e5m2", "__hip_fp8_e4m3_fnuz", "__hip_fp8_e5m2_fnuz",
	}, name)
}
