package value

import (
	"math"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/dw"
)

// floatFormat is a binary floating-point format with a sign bit.
type floatFormat struct {
	exponentBits, fractionBits int
	specials                   floatSpecials
}

// floatSpecials says which bit patterns are not numbers.
type floatSpecials uint8

const (
	ieeeSpecials floatSpecials = iota // the highest exponent holds infinity and NaN
	onesAreNaN                        // no infinity: OCP's E4M3
	minusZeroNaN                      // no infinity, and a bias greater by one: AMD's FNUZ
)

// floatFormatOf goes by the name where formats share a size, since DWARF does
// not tell them apart. It returns false rather than guess.
func floatFormatOf(name string, bits uint64) (floatFormat, bool) {
	name = strings.ToLower(name)
	has := func(word string) bool { return strings.Contains(name, word) }
	switch {
	case bits == 64:
		return floatFormat{11, 52, ieeeSpecials}, true
	case bits == 32:
		return floatFormat{8, 23, ieeeSpecials}, true
	case bits == 16 && dw.NamesBFloat16(name):
		return floatFormat{8, 7, ieeeSpecials}, true
	case bits == 16:
		return floatFormat{5, 10, ieeeSpecials}, true
	case bits != 8 || has("e4m3b") || has("e5m2b"): // those have another bias
	case has("e4m3") && has("fnuz"):
		return floatFormat{4, 3, minusZeroNaN}, true
	case has("e4m3"):
		return floatFormat{4, 3, onesAreNaN}, true
	case has("e5m2") && has("fnuz"):
		return floatFormat{5, 2, minusZeroNaN}, true
	case has("e5m2"):
		return floatFormat{5, 2, ieeeSpecials}, true
	}
	return floatFormat{}, false
}

func (f floatFormat) decode(raw uint64) float64 {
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

// spell gives the fewest digits that identify the value as a double or, for
// every narrower format, as a float.
func (f floatFormat) spell(raw uint64) string {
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
