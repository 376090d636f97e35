package jsonin

import (
	"fmt"
	"strings"
)

// Unknown returns the error for a name that is not among known, such as
// Unknown("scope", "bdoy", names). It offers the nearest name, or else lists a
// few.
func Unknown(what, name string, known []string) error {
	const listed = 24
	hint := "the choices are " + strings.Join(known[:min(len(known), listed)], ", ")
	switch near, ok := nearest(name, known); {
	case ok:
		hint = fmt.Sprintf("did you mean %q?", near)
	case len(known) == 0:
		hint = "none is defined"
	case len(known) > listed:
		hint += fmt.Sprintf(" and %d more", len(known)-listed)
	}
	return fmt.Errorf("unknown %s %.80q: %s", what, name, hint)
}

// nearest returns the first of the closest names, if a slip of the hand could
// explain the difference.
func nearest(name string, known []string) (best string, ok bool) {
	const longest = 80 // keeps the quadratic comparison cheap
	if len(name) > longest {
		return "", false
	}
	most := 3 // edits
	for _, candidate := range known {
		if len(candidate) > len(name)+most {
			continue
		}
		// At most one letter in three may be wrong, or "zig" would pass for "hip".
		// Names that differ only in a number, such as "c2" and "c1", are always close.
		edits := editDistance(strings.ToLower(name), strings.ToLower(candidate))
		renumbered := edits == 1 && stem(name) != "" && stem(name) == stem(candidate)
		if edits <= most && (renumbered || 3*edits <= max(len(name), len(candidate))) {
			best, ok, most = candidate, true, edits-1
		}
	}
	return best, ok
}

// stem returns a name without the digits at its end.
func stem(name string) string { return strings.TrimRight(name, "0123456789") }

// editDistance counts insertions, deletions, changes and swaps of neighbours.
func editDistance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range len(b) {
			change := old[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, old[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
