package jsonin

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/lazy"
)

// Number is a number as it was written, bare or in a string, for a value whose
// type depends on something else in the document. Empty means absent.
type Number string

var quotedNumber = lazy.Regexp(`^-?(0[xX][0-9a-fA-F]+|(0|[1-9][0-9]*)(\.[0-9]+)?)$`)

// ParseNumber reads the contents of a string that stands for a number.
func ParseNumber(s string) (Number, error) {
	if !quotedNumber().MatchString(s) {
		return "", fmt.Errorf(`expected a number such as 16 or "0x10", found %.40q`, s)
	}
	return Number(s), nil
}

// DecodeJSON implements [Custom].
func (n *Number) DecodeJSON(d *Decoder) (err error) {
	*n, err = d.number()
	return err
}

// Uint returns n if it is a whole number that fits in that many bits.
func (n Number) Uint(bits int) (uint64, error) {
	largest := uint64(math.MaxUint64) >> (64 - bits)
	magnitude, negative, err := n.whole()
	if err == nil && (negative || magnitude > largest) {
		err = fmt.Errorf("%.40s is out of range: 0 to %d", n, largest)
	}
	return magnitude, err
}

// Int is Uint for a signed number.
func (n Number) Int(bits int) (int64, error) {
	bound := uint64(1) << (bits - 1)
	magnitude, negative, err := n.whole()
	switch {
	case err != nil:
		return 0, err
	case negative && magnitude <= bound:
		return int64(-magnitude), nil
	case magnitude < bound:
		return int64(magnitude), nil
	}
	return 0, fmt.Errorf("%.40s is out of range: -%d to %d", n, bound, bound-1)
}

// Float returns the floating-point number of 32 or 64 bits nearest to n.
func (n Number) Float(bits int) (float64, error) {
	text := string(n)
	if n.Hex() {
		text += "p0"
	}
	f, err := strconv.ParseFloat(text, bits)
	if err != nil {
		return 0, fmt.Errorf("%.40s does not fit a float of %d bits", n, bits)
	}
	return f, nil
}

// Hex reports whether n was written in hexadecimal.
func (n Number) Hex() bool { return strings.ContainsAny(string(n), "xX") }

// whole works on the digits, since a float64 would round above 2^53.
func (n Number) whole() (magnitude uint64, negative bool, err error) {
	digits, negative := strings.CutPrefix(string(n), "-")
	base := 10
	if n.Hex() {
		digits, base = digits[len("0x"):], 16
	} else {
		digits = plainDigits(digits)
	}
	if digits == "" {
		return 0, false, fmt.Errorf("%.40s is not a whole number", n)
	}
	if magnitude, err = strconv.ParseUint(digits, base, 64); err != nil {
		return 0, false, fmt.Errorf("%.40s is out of range: it needs more than 64 bits", n)
	}
	return magnitude, negative && magnitude != 0, nil
}

// plainDigits rewrites an unsigned decimal without its point and exponent, or
// returns "" if it is not whole. One that overflows 64 bits may come back
// shortened, but still overflows.
func plainDigits(s string) string {
	const tooManyZeros = 20
	mantissa, power, _ := strings.Cut(strings.ToLower(s), "e")
	integer, fraction, _ := strings.Cut(mantissa, ".")
	digits := integer + fraction
	significant := strings.TrimRight(digits, "0")
	if significant == "" {
		return "0"
	}
	exponent, _ := strconv.ParseInt(power, 10, 32) // 0 if absent; saturates
	zeros := exponent + int64(len(integer)-len(significant))
	if zeros < 0 {
		return ""
	}
	return significant + strings.Repeat("0", int(min(zeros, tooManyZeros)))
}

// number reads a number in any spelling.
func (d *Decoder) number() (Number, error) {
	switch {
	case d.kind == String:
		s, err := d.string()
		if err != nil {
			return "", err
		}
		n, err := ParseNumber(string(s))
		return n, d.placed(d.start, err)
	case d.kind != Numeral:
		return "", d.expect(Numeral)
	case d.isMarshalled():
		return d.marshal.number()
	case !d.runsOn():
		return Number(d.raw()), nil
	case quotedNumber().Match(d.word(d.start)):
		return "", d.doc.errorf(d.start, "a hexadecimal number needs quotes: %.40q", d.word(d.start))
	}
	return "", d.doc.errorf(d.start, "%.40q is not a JSON number", d.word(d.start))
}

// runsOn reports whether the token is only the start of a word, as the parser
// takes the 0 of 0x10 to be.
func (d *Decoder) runsOn() bool {
	if d.end == len(d.text) {
		return false
	}
	c := d.text[d.end]
	return c >= '0' && c <= '9' || c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c == '.'
}

// short reads the two spellings that fill large files, 16 and "0x10", if they
// fit in 63 bits.
func (d *Decoder) short() (n uint64, ok bool) {
	const safeDigits = 18
	if d.isMarshalled() {
		return d.marshal.short()
	}
	raw := d.raw()
	if digits, isHex := bytes.CutPrefix(raw, []byte(`"0x`)); isHex {
		n, err := strconv.ParseUint(string(digits[:len(digits)-1]), 16, 63)
		return n, err == nil
	}
	for _, c := range raw {
		if c < '0' || c > '9' {
			return 0, false
		}
		n = n*10 + uint64(c-'0')
	}
	return n, len(raw) <= safeDigits && !d.runsOn()
}
