package description

import (
	"encoding/hex"
	"fmt"
	"math"
	"strings"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/internal/jsonin"
	"github.com/dwarfgen/dwarfgen/linetable"
	"github.com/dwarfgen/dwarfgen/target"
)

// formatVersion is checked as it is read, so that a later format is refused for
// its version and not for the first key that it adds.
type formatVersion struct{}

func (*formatVersion) DecodeJSON(d *jsonin.Decoder) error {
	var version int64
	if err := d.Decode(&version); err != nil {
		return err
	}
	if version != 1 {
		return fmt.Errorf("format version %d is not supported: this program reads version 1", version)
	}
	return nil
}

// lookUp finds a fixed word, in any letter case.
func lookUp[V any](words map[string]V, what string, text []byte) (word string, value V, err error) {
	word = strings.ToLower(string(text))
	value, ok := words[word]
	if !ok {
		err = jsonin.Unknown(what, string(text), sortedKeys(words))
	}
	return word, value, err
}

type typeKind string

func (k *typeKind) UnmarshalText(text []byte) error {
	word, _, err := lookUp(typeForms.each, "kind", text)
	*k = typeKind(word)
	return err
}

type ruleKind string

func (k *ruleKind) UnmarshalText(text []byte) error {
	word, _, err := lookUp(ruleForms.each, "rule", text)
	*k = ruleKind(word)
	return err
}

type access struct{ dwarfgen.Access }

var accesses = map[string]dwarfgen.Access{"public": dwarfgen.Public, "protected": dwarfgen.Protected, "private": dwarfgen.Private}

func (a *access) UnmarshalText(text []byte) (err error) {
	_, a.Access, err = lookUp(accesses, "access", text)
	return err
}

type targetName struct{ target.Target }

func (t *targetName) UnmarshalText(text []byte) (err error) {
	t.Target, err = target.Parse(string(text))
	return err
}

type policy struct{ linetable.Policy }

func (p *policy) UnmarshalText(text []byte) (err error) {
	p.Policy, err = linetable.ParsePolicy(string(text))
	return err
}

// language is 0 if none is given.
type language dwarfgen.Language

var languages = map[string]dwarfgen.Language{
	"c": dwarfgen.C, "c99": dwarfgen.C, "opencl": dwarfgen.OpenCL, "assembly": dwarfgen.Assembly,
	"c++": dwarfgen.CPlusPlus, "cpp": dwarfgen.CPlusPlus, "cuda": dwarfgen.CPlusPlus, "hip": dwarfgen.CPlusPlus, "sycl": dwarfgen.CPlusPlus,
	"glsl": dwarfgen.C, "hlsl": dwarfgen.CPlusPlus,
	"fortran": dwarfgen.Fortran, "python": dwarfgen.Python, "go": dwarfgen.Go, "rust": dwarfgen.Rust, "julia": dwarfgen.Julia,
}

func (l *language) DecodeJSON(d *jsonin.Decoder) error {
	if d.Peek() != jsonin.String {
		return d.Decode((*uint16)(l))
	}
	var name string
	if err := d.Decode(&name); err != nil {
		return err
	}
	if code, err := jsonin.ParseNumber(name); err == nil {
		n, err := code.Uint(16)
		*l = language(n)
		return err
	}
	_, code, err := lookUp(languages, "language", []byte(name))
	*l = language(code)
	return err
}

// hexBytes is pairs of hexadecimal digits, with spaces anywhere between pairs.
type hexBytes []byte

func (h *hexBytes) UnmarshalText(text []byte) (err error) {
	*h = hexBytes{}
	for group := range strings.SplitSeq(string(text), " ") {
		if *h, err = hex.AppendDecode(*h, []byte(group)); err != nil {
			return fmt.Errorf(`expected pairs of hexadecimal digits such as "90 05", found %.40q`, group)
		}
	}
	return nil
}

// amount is a size, a count or an offset within a type.
type amount uint

// int saturates, which leaves refusing a huge amount to the module.
func (a amount) int() int { return int(min(a, math.MaxInt)) }

// constant is a number whose type is its variable's. True is 1 and false is 0.
type constant jsonin.Number

func (c *constant) DecodeJSON(d *jsonin.Decoder) error {
	if d.Peek() != jsonin.Bool {
		return d.Decode((*jsonin.Number)(c))
	}
	var truth bool
	err := d.Decode(&truth)
	*c = "0"
	if truth {
		*c = "1"
	}
	return err
}

// bits returns a whole constant, signed or not, in two's complement.
func (c constant) bits() (int64, error) {
	if n, err := jsonin.Number(c).Uint(64); err == nil {
		return int64(n), nil
	}
	return jsonin.Number(c).Int(64)
}

// integer is a constant that must be whole.
type integer int64

func (i *integer) DecodeJSON(d *jsonin.Decoder) error {
	var c constant
	if err := c.DecodeJSON(d); err != nil {
		return err
	}
	n, err := c.bits()
	*i = integer(n)
	return err
}
