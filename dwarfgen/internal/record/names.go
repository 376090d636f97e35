package record

import "maps"

// searchedNames is how many names are found by looking at each. Most modules
// have no more, and making a map for them would take longer than all their lookups.
const searchedNames = 8

// Names finds files or kernels by name. They are added in the order of their ids, from 1.
type Names[ID ~uint32] struct {
	first [searchedNames]string
	rest  map[string]ID
}

// Find returns the id of a name, which must not be empty, or 0.
func (n *Names[ID]) Find(name string) ID {
	for i := range n.first {
		if n.first[i] == name {
			return ID(i + 1)
		}
	}
	return n.rest[name]
}

// Add gives a name its id.
func (n *Names[ID]) Add(name string, id ID) {
	if id <= searchedNames {
		n.first[id-1] = name
		return
	}
	if n.rest == nil {
		n.rest = map[string]ID{}
	}
	n.rest[name] = id
}

// Clone returns a copy that can be added to.
func (n *Names[ID]) Clone() Names[ID] { return Names[ID]{n.first, maps.Clone(n.rest)} }

// Reset forgets all names.
func (n *Names[ID]) Reset() {
	clear(n.first[:])
	clear(n.rest)
}
