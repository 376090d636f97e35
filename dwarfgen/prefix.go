package dwarfgen

import (
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
)

// PrefixMap writes the directory old, at the start of [Directory] or of a file's
// name, as replacement, so that the output does not depend on where it was built.
// It may be given several times, and the last that matches wins.
func PrefixMap(old, replacement string) Option {
	return Option{func(c *record.Config) {
		c.Prefixes = append(c.Prefixes, record.Prefix{Old: old, New: replacement})
	}}
}

// mapPrefix returns a path as the output spells it, and whether that is a change.
func mapPrefix(prefixes []record.Prefix, name string) (_ string, mapped bool) {
	const separators = `/\`
	for _, p := range slices.Backward(prefixes) {
		rest, found := strings.CutPrefix(name, strings.TrimRight(p.Old, separators))
		switch {
		case !found || name == "" || rest != "" && !strings.Contains(separators, rest[:1]):
		case rest == "":
			return p.New, true
		case p.New == "":
			return rest[1:], true
		default:
			return strings.TrimRight(p.New, separators) + rest, true
		}
	}
	return name, false
}
