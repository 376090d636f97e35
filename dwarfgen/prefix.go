package dwarfgen

import (
	"path"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/elfpack"
)

// PrefixMap writes the directory old, at the start of [Directory] or of a file's
// name, as replacement, so that the output does not depend on where it was built.
// It may be given several times, and the last that matches wins. It maps what [Keep] keeps too.
func PrefixMap(old, replacement string) Option {
	return Option{func(c *record.Config) {
		c.Prefixes = append(c.Prefixes, record.Prefix{Old: cleanPath(old), New: replacement})
	}}
}

// mapPrefix returns a path as the output spells it, and whether that is a change.
func mapPrefix(prefixes []record.Prefix, name string) (_ string, mapped bool) {
	if len(prefixes) == 0 {
		return name, false
	}
	const separators = `/\`
	clean := cleanPath(name)
	for _, p := range slices.Backward(prefixes) {
		rest, found := strings.CutPrefix(clean, strings.TrimRight(p.Old, separators))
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

// cleanPath drops repeated slashes and "." elements. It leaves ".." alone, which a
// symbolic link could make mean something else, and so it does a URL or a network path.
func cleanPath(name string) string {
	if name == "" || strings.Contains(name, "://") || strings.HasPrefix(name, "//") {
		return name
	}
	if !strings.Contains(name, "..") {
		return path.Clean(name)
	}
	parts := slices.DeleteFunc(strings.Split(name, "/"), func(part string) bool { return part == "" || part == "." })
	if name[0] == '/' {
		return "/" + strings.Join(parts, "/")
	}
	return strings.Join(parts, "/")
}

// pathMap returns the prefixes in the form that attaching takes, or nil for none.
func pathMap(prefixes []record.Prefix) *elfpack.PathMap {
	if len(prefixes) == 0 {
		return nil
	}
	m := &elfpack.PathMap{Path: func(name string) (string, bool) { return mapPrefix(prefixes, name) }}
	for _, p := range prefixes {
		isPutBack := slices.ContainsFunc(prefixes, func(other record.Prefix) bool { return strings.Contains(other.New, p.Old) })
		if path.IsAbs(p.Old) && p.Old != "/" && !isPutBack {
			m.Hidden = append(m.Hidden, p.Old)
		}
	}
	return m
}
