package wave

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/inspect/internal/lookup"
	"github.com/dwarfgen/dwarfgen/inspect/internal/value"
	"github.com/dwarfgen/dwarfgen/internal/lazy"
)

// pathStep matches the first name, member or index of a path.
var pathStep = lazy.Regexp(`^\s*(?:(\.|->)?\s*([^\s.\[\]*-]+)|\[\s*(-?\w+)\s*\])\s*`)

// Find returns the object at a path such as "tile[3]", "p.lo", "node->next" or
// "*out". Of variables with one name it takes the innermost. The error for a
// name that does not exist wraps [lookup.ErrNotFound].
func (f *Frame) Find(path string) (Object, error) {
	rest := strings.TrimLeft(path, "* \t")
	stars := strings.Count(path[:len(path)-len(rest)], "*")
	match := pathStep().FindStringSubmatch(rest)
	if match == nil || match[1] != "" || match[2] == "" {
		return Object{}, fmt.Errorf("%q does not start with a variable's name", path)
	}
	inReach := slices.Concat(f.Globals(), f.Variables())
	slices.Reverse(inReach)
	at := slices.IndexFunc(inReach, func(o Object) bool { return o.Name == match[2] })
	if at < 0 {
		return Object{}, fmt.Errorf("variable %q %w", match[2], lookup.ErrNotFound)
	}
	o := inReach[at]
	for rest = rest[len(match[0]):] + strings.Repeat("[0]", stars); rest != ""; rest = rest[len(match[0]):] {
		var err error
		match = pathStep().FindStringSubmatch(rest)
		switch {
		case match != nil && match[1] != "":
			o, err = o.member(match[2])
		case match != nil && match[3] != "":
			o, err = o.element(match[3])
		default:
			err = fmt.Errorf("%q is neither a member nor an index", rest)
		}
		if err != nil {
			return Object{}, err
		}
	}
	o.Name = strings.TrimSpace(path)
	return o, nil
}

// member looks through a pointer, base classes and members with no name.
func (o Object) member(name string) (Object, error) {
	whole := o
	if o.Kind() == value.KindPointer && o.Len() > 0 {
		whole = o.Part(0)
	}
	// The queue is bounded because a damaged type may hold another many times over.
	for queue, next := []Object{whole}, 0; next < min(len(queue), value.MaxParts); next++ {
		for i := uint64(0); queue[next].Kind() == value.KindStruct && i < queue[next].Len(); i++ {
			m := queue[next].Part(i)
			if m.Name == name {
				return m, nil
			}
			if (m.Name == "" || m.Name[0] == '<') && len(queue) < value.MaxParts {
				queue = append(queue, m)
			}
		}
	}
	return Object{}, fmt.Errorf("member %q %w in %s", name, lookup.ErrNotFound, whole.Type)
}

func (o Object) element(index string) (Object, error) {
	i, err := strconv.ParseInt(index, 0, 64)
	_, fixed := o.in.types.Len(o.t)
	switch {
	case err != nil:
		return o, fmt.Errorf("the index %q is no whole number", index)
	case !fixed: // each lane checks its own count
	case o.Kind() != value.KindArray && o.Kind() != value.KindPointer || o.Len() == 0:
		return o, fmt.Errorf("%s has no elements", o.Type)
	case o.Kind() == value.KindArray && uint64(i) >= o.Len():
		return o, fmt.Errorf("element %d %w in %s", i, lookup.ErrNotFound, o.Type)
	}
	return o.Part(uint64(i)), nil
}
