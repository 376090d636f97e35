package description

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/dwarfgen/dwarfgen/internal/jsonin"
)

// forms lists the shapes that one sort of object can take. A key that its shape
// has no use for is refused, since ignoring it would hide a mistake.
type forms struct {
	common []string // keys that every form may have
	each   map[string]form
	// last is the latest set of keys that checkByKey passed. The objects of a list mostly have the same.
	last atomic.Pointer[checkedKeys]
}

type checkedKeys struct {
	given jsonin.Given
	name  string // of their form
}

type form struct{ required, optional []string }

func keys(list string) []string { return strings.Fields(list) }

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// check checks an object whose form is named by the value of the key selector.
func (fs *forms) check(given jsonin.Given, selector, name string) error {
	if problem := fs.mismatch(given, fs.each[name], selector); problem != "" {
		return fmt.Errorf("%s %q %s", selector, name, problem)
	}
	return nil
}

// checkByKey checks an object whose form is named by one of its keys.
func (fs *forms) checkByKey(given jsonin.Given, what string) error {
	if last := fs.last.Load(); last != nil && last.given == given {
		return nil
	}
	name := fs.keyOf(given)
	f, ok := fs.each[name]
	if !ok {
		return fmt.Errorf("%s needs one of the keys %s", what, strings.Join(sortedKeys(fs.each), ", "))
	}
	if problem := fs.mismatch(given, f, name); problem != "" {
		return fmt.Errorf("%s with %q %s", what, name, problem)
	}
	fs.last.Store(&checkedKeys{given, name})
	return nil
}

// keyOf returns the first key that names a form, or "".
func (fs *forms) keyOf(given jsonin.Given) string {
	if last := fs.last.Load(); last != nil && last.given == given {
		return last.name
	}
	for key := range given.Keys() {
		if _, ok := fs.each[key]; ok {
			return key
		}
	}
	return ""
}

func (fs *forms) mismatch(given jsonin.Given, f form, selector string) string {
	for key := range given.Keys() {
		if key != selector && !slices.Contains(fs.common, key) && !slices.Contains(f.optional, key) && !slices.Contains(f.required, key) {
			return fmt.Sprintf("takes no key %q", key)
		}
	}
	for _, key := range f.required {
		if !given.Has(key) {
			return fmt.Sprintf("needs the key %q", key)
		}
	}
	return ""
}
